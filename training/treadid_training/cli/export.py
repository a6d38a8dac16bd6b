"""`treadid export`"""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from treadid.cli.options import json_option
from treadid.cli.output import note, print_json
from treadid_training.cli import options

if TYPE_CHECKING:
    from treadid_training.results import Training


@click.command()
@click.argument("source", type=click.Path(path_type=Path))
@click.option("--out", type=options.FILE, required=True, help="The .onnx file to write.")
@click.option("--int8", is_flag=True, help="Store the large matrices in 8 bits.")
@click.option(
    "--dataset", type=options.FILE, help="For your own ONNX file: people whom it has not met."
)
@options.where_option
@options.channels_option
@options.seed_option
@json_option
def export(as_json: bool, **keywords: Any) -> None:
    """Write a model that a door can use, and check that it embeds as its source does.

    SOURCE is a checkpoint, a run's folder, or with --dataset an ONNX file of your own.
    """
    from treadid_training import api

    result = api.export(**keywords)
    for warning in result.warnings:
        note(f"Warning: {warning}")
    if as_json:
        print_json(model_json(result, keywords["out"]))
    else:
        click.echo(describe_model(result, keywords["out"]))


def model_json(result: "Training", out: Path) -> dict[str, Any]:
    return {
        "model": str(out),
        "recipe": result.recipe,
        "epochs": len(result.history),
        "bytes": len(result.model.content),
        "export_error": result.export_error,
        "warnings": result.warnings,
    }


def describe_model(result: "Training", out: Path) -> str:
    return (
        f"Wrote {out}: {result.summary}. Its embeddings differ from the original's by "
        f"{result.export_error:.1e} of their length at most."
    )
