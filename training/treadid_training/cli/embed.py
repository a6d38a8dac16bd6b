"""`treadid embed`"""

from pathlib import Path

import click

from treadid.cli.options import json_option
from treadid.cli.output import print_json
from treadid.files import refuse_overwriting
from treadid_training.cli import options


@click.command()
@options.dataset_argument
@click.option("--model", type=options.FILE, help="An ONNX model.  [default: the shipped model]")
@click.option("--out", type=options.FILE, required=True, help="The .npz file to write.")
@options.where_option
@json_option
def embed(
    dataset: Path, model: Path | None, out: Path, where: tuple[str, ...], as_json: bool
) -> None:
    """Write a dataset's embeddings, with its labels, row for row."""
    from treadid.api import research
    from treadid.datasets.format import load_dataset

    refuse_overwriting([out], [dataset])
    embeddings = research.embed(load_dataset(dataset), model, out=out, where=where)
    passes, dimensions = embeddings.shape
    if as_json:
        print_json({"file": str(out), "passes": passes, "dimensions": dimensions})
    else:
        click.echo(f"Wrote {out}: {passes} embeddings of {dimensions} dimensions.")
