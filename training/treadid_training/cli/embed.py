"""`treadid embed`"""

from pathlib import Path
from typing import Any

import click

from treadid.cli.options import json_option
from treadid.cli.output import print_json
from treadid.files import refuse_overwriting, write_atomically
from treadid_training.cli import options

EMBEDDINGS_VERSION = 1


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
    import numpy as np

    from treadid.api import research
    from treadid.model.runtime import load_model
    from treadid_training.loading import load_one, select

    refuse_overwriting([out], [dataset, model])
    chosen, loaded = select(load_one(dataset), where).dataset, load_model(model)
    embeddings = research.embed(chosen, loaded)
    about: dict[str, Any] = {
        "version": EMBEDDINGS_VERSION,
        "model": loaded.hash,
        **chosen.columns(),
    }
    with write_atomically(out) as file:
        np.savez(file, embeddings=embeddings, **about)
    passes, dimensions = embeddings.shape
    if as_json:
        print_json({"file": str(out), "passes": passes, "dimensions": dimensions})
    else:
        click.echo(f"Wrote {out}: {passes} embeddings of {dimensions} dimensions.")
