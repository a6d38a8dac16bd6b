"""The paper's experiments: network by subset by input by batch size, each over every fold."""

import itertools
import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from treadid.errors import DatasetError
from treadid_training.recipes import PAPER_NETWORKS

if TYPE_CHECKING:
    from treadid.datasets.format import Dataset

# AS is all speeds, and PS the preferred speed. AF is all footwear, and SF only the people who wore
# the same footwear in every session.
SUBSETS = ("AS-AF", "AS-SF", "PS-AF", "PS-SF")
BATCH_SIZES = (512, 256, 128, 64, 32)
ALL_CHANNELS = "all"
_PREFERRED = ("preferred", "p")


class Experiment(NamedTuple):
    """One point of the grid. The defaults are the paper's benchmark."""

    recipe: str = "paper-fcnn"
    subset: str = SUBSETS[0]
    channel: str = ALL_CHANNELS
    batch_size: int = BATCH_SIZES[0]
    epochs: int = 1000

    @property
    def is_main(self) -> bool:
        """Whether it belongs in the paper's Table 3."""
        return self.channel == ALL_CHANNELS and self.batch_size == BATCH_SIZES[0]

    def data(self, dataset: "Dataset") -> "Dataset":
        dataset = subset_of(dataset, self.subset)
        return dataset if self.channel == ALL_CHANNELS else dataset.with_channels([self.channel])


class Cell(NamedTuple):
    """One fold of an experiment, which is one training run."""

    experiment: Experiment
    fold: int

    @property
    def name(self) -> str:
        return "_".join(map(str, (*self.experiment, self.fold)))

    @staticmethod
    def named(name: str) -> "Cell | None":
        """Return the cell that has this `name`, or None if it is no cell's."""
        match = re.fullmatch(r"(paper-\w+)_([A-Z-]+)_([a-zA-Z]+)_(\d+)_(\d+)_(\d+)", name)
        if not match:
            return None
        recipe, subset, channel, batch_size, epochs, fold = match.groups()
        return Cell(Experiment(recipe, subset, channel, int(batch_size), int(epochs)), int(fold))


def experiments_of(
    dataset: "Dataset",
    full: bool,
    recipes: Sequence[str],
    subsets: Sequence[str],
    channels: Sequence[str],
    batch_sizes: Sequence[int],
    epochs: int,
) -> list[Experiment]:
    """Return every combination of the axes' values, those of Table 3 first.

    An axis left empty takes the benchmark's value, or with `full` all that the data allows.
    """
    # This refuses a channel that the dataset lacks.
    dataset.with_channels(sorted(set(channels) - {ALL_CHANNELS}) or dataset.channels)
    most = None if full else 1  # the benchmark's value is the first on each axis
    combinations = itertools.product(
        recipes or list(PAPER_NETWORKS)[:most],
        subsets or [subset for subset in SUBSETS if not lacking(dataset, subset)][:most],
        channels or [ALL_CHANNELS, *(dataset.channels if len(dataset.channels) > 1 else ())][:most],
        batch_sizes or list(BATCH_SIZES)[:most],
    )
    experiments = [Experiment(*values, epochs) for values in dict.fromkeys(combinations)]
    return sorted(experiments, key=lambda experiment: not experiment.is_main)


def lacking(dataset: "Dataset", subset: str) -> str | None:
    """Return what the dataset lacks to form a subset, in words, or None."""
    if subset.startswith("PS") and not any(_preferred(dataset)):
        return "a 'speed' of preferred"
    if subset.endswith("SF") and (dataset.same_footwear is None or not dataset.same_footwear.any()):
        return "a 'same_footwear' of true"
    return None


def subset_of(dataset: "Dataset", subset: str) -> "Dataset":
    if lack := lacking(dataset, subset):
        raise DatasetError(f"no pass of {dataset.name} has {lack}; choose another --subset")
    if subset.startswith("PS"):
        dataset = dataset.subset(_preferred(dataset))
    if subset.endswith("SF") and dataset.same_footwear is not None:
        dataset = dataset.subset(dataset.same_footwear)
    return dataset


def _preferred(dataset: "Dataset") -> list[bool]:
    speeds = () if dataset.speed is None else dataset.speed
    return [str(speed).lower() in _PREFERRED for speed in speeds]
