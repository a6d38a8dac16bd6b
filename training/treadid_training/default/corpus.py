"""The three labs' steps that the shipped model may be fitted to."""

from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np

from treadid.datasets.archive import import_index
from treadid.datasets.format import load_dataset
from treadid.errors import DatasetError
from treadid.gait.features import features_of
from treadid.gait.step import Pass, Step
from treadid.recordings import ReadOptions
from treadid.signals import FX, FY, FZ, LOADS, MX, MY
from treadid_training.default.network import FRAMES
from treadid_training.default.sources import Source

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
