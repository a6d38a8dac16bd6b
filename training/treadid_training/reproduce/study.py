"""A study's folder: which data and seed it is of, and the results of its finished cells."""

import json
import zipfile
import zlib
from collections import defaultdict
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import numpy as np

from treadid.datasets.format import Dataset
from treadid.errors import DatasetError, TreadidError
from treadid.files import write_atomically
from treadid.scoring.accuracy import Trials
from treadid.signals import CHANNELS
from treadid_training.evaluation.figures import Figure, Tally, f1_figure, rank1_figure, tally
from treadid_training.evaluation.folds import make_folds
from treadid_training.recipes import PAPER_NETWORKS
from treadid_training.recipes.interface import Epoch
from treadid_training.reproduce.grid import ALL_CHANNELS, SUBSETS, Cell, Experiment, subset_of

# The experiments of Table 3 are also tested with this many passes enrolled. None is all.
MORE_ENROLLED = (2, 3, 5, 10, None)

_VERSION = 1
_MANIFEST_FILE = "study.json"
# The names under which the fields of `Trials` are stored, in their order.
_TRIAL_KEYS = ("people", "scores", "truth", "query_row", "prior_row", "round")


@dataclass(frozen=True, eq=False)
class CellResult:
    trials: dict[int | None, Trials]  # by the number of enrolled passes
    history: list[Epoch]


@dataclass(frozen=True, eq=False)
class Summary:
    """What the tables need of one experiment. A whole grid's scores would not fit in memory."""

    experiment: Experiment
    tallies: dict[int, Tally]  # by fold, with one pass enrolled
    f1: Figure
    by_enrolled: dict[int | None, Figure]  # rank-1, by the number of enrolled passes
    epochs: int  # the mean over folds

    @property
    def accuracy(self) -> Figure:
        return self.by_enrolled[1]

    @property
    def gallery_size(self) -> int:
        return max(map(len, self.tallies.values()))


@dataclass(frozen=True, eq=False)
class Study:
    """A folder of results, all from one dataset and one seed."""

    folder: Path
    dataset: Dataset
    seed: int

    def check(self) -> None:
        """Raise unless the folder is unused, or holds this very study."""
        path = self.folder / _MANIFEST_FILE
        if not path.exists():
            return
        try:
            stored = json.loads(path.read_bytes())
            if stored["version"] > _VERSION:
                raise TreadidError(f"{self.folder} is from a newer treadid; upgrade to resume it")
        except (ValueError, KeyError, TypeError) as error:
            raise TreadidError(f"{path} is damaged; choose another --out") from error
        for key, value in self._manifest().items():
            if stored.get(key) != value:
                raise TreadidError(
                    f"{self.folder} is a study of another {key}; choose another --out"
                )

    def begin(self) -> None:
        """Mark the folder as this study's."""
        with write_atomically(self.folder / _MANIFEST_FILE) as file:
            file.write(json.dumps(self._manifest()).encode())

    def cells(self, experiments: list[Experiment], most_folds: int | None) -> list[Cell]:
        """Return the experiments' cells. A subset that is too small raises DatasetError here."""
        subsets = dict.fromkeys(experiment.subset for experiment in experiments)
        folds = {subset: range(self._count_folds(subset))[:most_folds] for subset in subsets}
        return [Cell(one, fold) for one in experiments for fold in folds[one.subset]]

    def finished(self) -> list[Cell]:
        paths = (self.folder / "cells").glob("*.npz")
        return [cell for path in paths if (cell := Cell.named(path.stem))]

    def checkpoint_path(self, cell: Cell) -> Path:
        return self.folder / "cells" / f"{cell.name}.pt"

    def save(self, cell: Cell, result: CellResult) -> None:
        """Store a cell's result, and delete its checkpoint."""
        arrays: dict[str, Any] = {
            f"{key}_{enrolled}": getattr(trials, field.name)
            for enrolled, trials in result.trials.items()
            for key, field in zip(_TRIAL_KEYS, fields(Trials), strict=True)
        }
        with write_atomically(self._result_path(cell)) as file:
            np.savez_compressed(file, history=result.history, **arrays)
        self.checkpoint_path(cell).unlink(missing_ok=True)

    def load(self, cell: Cell) -> CellResult:
        path = self._result_path(cell)
        try:
            with np.load(path) as arrays:
                trials = {
                    enrolled: Trials(*(arrays[f"{key}_{enrolled}"] for key in _TRIAL_KEYS))
                    for enrolled in (1, *MORE_ENROLLED)
                    if f"scores_{enrolled}" in arrays
                }
                return CellResult(trials, [Epoch(*row) for row in arrays["history"].tolist()])
        except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, ValueError) as error:
            raise TreadidError(f"{path} is damaged; delete it and run again") from error

    def summaries(self) -> list[Summary]:
        """Sum up each experiment that has finished cells, in the order of the paper's tables."""
        folds = defaultdict(list)
        for cell in sorted(self.finished()):
            folds[cell.experiment].append(cell.fold)
        return [self._summary(one, folds[one]) for one in sorted(folds, key=_table_order)]

    def _summary(self, experiment: Experiment, folds: list[int]) -> Summary:
        results = [self.load(Cell(experiment, fold)) for fold in folds]
        trials = {
            enrolled: [result.trials[enrolled] for result in results]
            for enrolled in results[0].trials
            if all(enrolled in result.trials for result in results)
        }
        return Summary(
            experiment,
            tallies=dict(zip(folds, map(tally, trials[1]), strict=True)),
            f1=f1_figure(trials[1]),
            by_enrolled={enrolled: rank1_figure(trials[enrolled]) for enrolled in trials},
            epochs=round(np.mean([len(result.history) for result in results])),
        )

    def _result_path(self, cell: Cell) -> Path:
        return self.folder / "cells" / f"{cell.name}.npz"

    def _manifest(self) -> dict[str, object]:
        return {"version": _VERSION, "dataset": self.dataset.digest(), "seed": self.seed}

    def _count_folds(self, subset: str) -> int:
        data = subset_of(self.dataset, subset)
        try:
            folds = make_folds(data, self.seed)
            for fold in folds:
                fold.check(enrolled=1)
        except DatasetError as error:
            raise DatasetError(f"subset {subset}: {error}") from error
        return len(folds)


def _table_order(experiment: Experiment) -> tuple[int, ...]:
    recipe, subset, channel, batch_size, epochs = experiment
    inputs = (ALL_CHANNELS, *CHANNELS)
    return (
        SUBSETS.index(subset),
        inputs.index(channel),
        list(PAPER_NETWORKS).index(recipe),
        -epochs,
        -batch_size,
    )
