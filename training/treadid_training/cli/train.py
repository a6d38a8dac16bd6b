"""`treadid train`"""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from treadid.cli.options import json_option
from treadid.cli.output import note, print_json, print_table
from treadid_training.cli import options
from treadid_training.cli.evaluate import figures_json
from treadid_training.cli.export import describe_model, model_json
from treadid_training.recipes import RECIPES

if TYPE_CHECKING:
    from collections.abc import Sequence

    from treadid_training.held_out import Finding

HEADLINE = "named_at_fpir_1"


@click.command()
@click.argument(
    "dataset", metavar="DATASET...", nargs=-1, required=True, type=click.Path(path_type=Path)
)
@click.option(
    "--recipe", type=click.Choice(list(RECIPES)), help="[default: that of --from, or default]"
)
@click.option(
    "--out", type=options.FOLDER, required=True, help="Folder for the checkpoint and model.onnx."
)
@click.option("--from", "start", type=click.Path(path_type=Path), help="Fine-tune this checkpoint.")
@click.option(
    "--report",
    type=options.FOLDER,
    help="Hold out 15% of the people, and compare with the shipped model on them in this folder.",
)
@options.where_option
@options.channels_option
@options.seed_option
@options.device_option
@options.settings_options
@json_option
def train(as_json: bool, **keywords: Any) -> None:
    """Train a model on one dataset or several. Run it again to resume.

    A DATASET is an .npz file, or a folder with downloads of GaitRec, Gutenberg or ForceID A.
    """
    from treadid_training import api

    result = api.train(**keywords)
    out = keywords["out"] / api.MODEL_FILE
    for warning in result.warnings:
        note(f"Warning: {warning}")
    if as_json:
        print_json(model_json(result, out) | {"held_out": list(map(_line, result.held_out))})
    else:
        click.echo(describe_model(result, out))
        _print_findings(result.held_out)
    options.note_report(keywords["report"])


def _line(finding: "Finding") -> dict[str, Any]:
    about = {"dataset": finding.dataset, "queries": finding.queries, "lack": finding.lack or None}
    if not (measured := finding.measured):
        return about
    return about | {"gallery_size": measured.gallery_size} | figures_json(measured)


def _print_findings(findings: "Sequence[Finding]") -> None:
    from treadid_training.figures import span

    rows = []
    for finding in findings:
        if (new := finding.measured) and new.against:
            difference = new.differences[HEADLINE]
            figures = (new.figures[HEADLINE], new.against.figures[HEADLINE], difference)
            means = (f"{figure.mean:z.1f}" for figure in figures)
            rows.append((*finding[:2], new.gallery_size, *means, span(difference.interval)))
    if rows:
        click.echo(f"\n{HEADLINE} in percent, on held-out people with one prior each:")
        columns = ("data", "queries", "gallery", "new", "shipped", "difference", "95% interval")
        print_table(columns, rows)
