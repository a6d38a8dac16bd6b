"""The three labs' steps that the shipped model may be fitted to.

Rebuild the model that comes with treadid. docs/reference/model-card.md has the command.
"""

from collections.abc import Collection
from dataclasses import replace
from importlib.resources import files
from pathlib import Path
from typing import NamedTuple

import click
import numpy as np

from treadid.cli.output import note
from treadid.datasets.archive import import_index
from treadid.datasets.format import load_dataset
from treadid.errors import DatasetError
from treadid.files import write_atomically
from treadid.gait.features import features_of
from treadid.gait.step import Pass, Step
from treadid.model.runtime import SHIPPED_FILE, Model
from treadid.recordings import ReadOptions
from treadid.signals import FX, FY, FZ, LOADS, MX, MY
from treadid_export.model_file import export_model, trace
from treadid_training.data import provenance
from treadid_training.recipes.default.network import FRAMES
from treadid_training.recipes.default.recipe import fit, some_people
from treadid_training.recipes.default.steps import Source
from treadid_training.runs import Run

CREDITS = (
    "Schreiber and Moissenet 2019, doi:10.1038/s41597-019-0124-4",
    "Baines, Schwab and van Soest 2018, doi:10.1371/journal.pone.0197428",
    "PhysioNet, Gait in Parkinson's Disease 1.0.0 (Hausdorff et al.)",
)


class Labelled(NamedTuple):
    person: str
    walk: Pass


class Corpus:
    """`index` is walks/index.csv. baines12.npz and curves/insoles165.npz lie beside its folder."""

    def __init__(self, index: Path) -> None:
        self.index, data = index, index.resolve().parent.parent
        walks = import_index(index, ReadOptions()).dataset
        # The very slow walks are one person's, with stances of 2 s, and would swamp the rest.
        self.walks = walks.subset(np.asarray(walks.speed) != "very-slow")
        self.contacts = _contacts(data / "baines12.npz")
        self.insoles = load_dataset(data / "curves" / "insoles165.npz")

    def sources(self) -> dict[str, Source]:
        """A change of pace counts as noise, and so does an insole's change of session."""
        contacts = features_of([contact.walk for contact in self.contacts], FRAMES)
        contacts.curves[:, :, FX] = np.nan
        return {
            "walks": Source.of(self.walks, self.walks.person),
            "contacts": Source.of(contacts, np.array([c.person for c in self.contacts])),
            "insoles": Source.of(
                self.insoles, self.insoles.person, self.insoles.values_of("session")
            ),
        }


def _contacts(path: Path) -> list[Labelled]:
    """Return the whole steps of a plate that has Fy and four vertical sensors, but no Fx.

    Their sides are not given. Everyone's centre of pressure runs outwards as a right foot's does.
    """
    if not path.exists():
        raise DatasetError(f"{path} is missing; docs/reference/model-card.md lists the data")
    with np.load(path) as file:
        data = dict(file)
    (x_m, y_m), rate_hz, contacts = data["sensors_m"].T, float(data["rate_hz"]), []
    for row in np.flatnonzero(data["whole"] & (data["pace"] != "unlisted")):
        samples = slice(*data["bounds"][row : row + 2])
        sensors_n = data["fz"][samples]
        loads = np.zeros((len(sensors_n), len(LOADS)))
        loads[:, FY], loads[:, FZ] = data["fy"][samples], sensors_n.sum(axis=1)
        loads[:, MX], loads[:, MY] = sensors_n @ y_m, -sensors_n @ x_m
        start_s, end_s = data["contact"][row] / rate_hz
        step = Step(1, rate_hz, start_s, end_s, loads[:, FZ].max(), "right", loads)
        walk = Pass((replace(step, side_known=False),))
        contacts.append(Labelled(str(data["person"][row]), walk))
    return contacts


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
