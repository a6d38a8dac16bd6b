"""Rebuild the model that comes with treadid. docs/reference/model-card.md has the command."""

from collections.abc import Collection
from dataclasses import replace
from importlib.resources import files
from pathlib import Path

import click
import numpy as np

from treadid.cli.output import note
from treadid.errors import DatasetError
from treadid.files import write_atomically
from treadid.model.runtime import SHIPPED_FILE, Model
from treadid_export.model_file import export_model, trace
from treadid_training.default.corpus import CREDITS, Corpus
from treadid_training.default.recipe import fit, some_people
from treadid_training.provenance import provenance
from treadid_training.runs import Run

# The walks show every channel and a change of pace, the contacts a change of pace, and the insoles
# many people in several sessions. The invented walkers are made from the walks.
SHARES = {"walks": 0.2, "contacts": 0.2, "insoles": 0.7}
INVENTED_SHARE = 0.8
# An insole is no plate, and the walks' publisher smoothed them, so neither is like a new floor.
# The invented walkers take what is left of the walks' share.
CENTRE_SHARES = {"walks": 0.05, "contacts": 0.6, "insoles": 0.0}
# More moments are odd on a floor that the model has not met, and its noise rests on many steps.
SETTINGS = {"limit": 1.4, "shrinkage": 0.15}


def fit_without(data: Path | Corpus, people: Collection[str] = (), seed: int = 0) -> Model:
    """Return the shipped model as it would be had it never met these people."""
    corpus = data if isinstance(data, Corpus) else Corpus(data / "walks" / "index.csv")
    sources = [
        replace(source.subset(kept), share=SHARES[name], centre_share=CENTRE_SHARES[name])
        for name, source in corpus.sources().items()
        if (kept := ~np.isin(source.person, list(people))).any()
    ]
    aside = np.concatenate([some_people(source.person, seed) for source in sources])
    trained = fit(sources, INVENTED_SHARE, aside, Run("default", seed, settings=SETTINGS))
    datasets = [
        dataset.subset(kept)
        for dataset in (corpus.walks, corpus.insoles)
        if (kept := ~np.isin(dataset.person, list(people))).any()
    ]
    contacts = sum(contact.person not in people for contact in corpus.contacts)
    trained_on = {
        "dataset": "; ".join(CREDITS),
        "people": sum(len(np.unique(source.person)) for source in sources),
        "passes": sum(map(len, datasets)) + contacts,
        "simulated": False,
        "fingerprints": " ".join(provenance([dataset])["fingerprints"] for dataset in datasets),
        "seed": seed,
    }
    info = trained.info.model_copy(update={"trained_on": trained_on})
    example = corpus.walks.subset(np.arange(0, len(corpus.walks), 5))
    return export_model(trace(trained.network, info.inputs, example), info).model


@click.command()
@click.argument("index", type=click.Path(exists=True, dir_okay=False, path_type=Path))
def rebuild(index: Path) -> None:
    """Fit the shipped model to the walks in INDEX and the data beside them, and replace it."""
    try:
        model = fit_without(Corpus(index))
    except DatasetError as error:
        raise click.ClickException(str(error)) from error
    path = Path(str(files("treadid.model").joinpath(SHIPPED_FILE)))
    with write_atomically(path) as file:
        file.write(model.content)
    note(f"Wrote {path}: {len(model.content):,} bytes, sha256 {model.hash}")


if __name__ == "__main__":
    rebuild()
