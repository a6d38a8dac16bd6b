"""Train and test one cell of the grid, and keep its result."""

import contextlib
import dataclasses
import threading
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from treadid.datasets.format import Dataset
from treadid.errors import DatasetError
from treadid.files import write_atomically
from treadid.scoring.accuracy import Trials, nearest_enrolled
from treadid_training.folds import make_folds
from treadid_training.reproduce.grid import Cell, Experiment
from treadid_training.runs import Run
from treadid_training.trained import Epoch

MORE_PRIORS = (2, 3, 5, 10, None)
TRIAL_FIELDS = [field.name for field in dataclasses.fields(Trials)]
# torch has one random generator a process, so a Dask worker's threads must take turns.
_ONE_AT_A_TIME = threading.Lock()


@dataclass(frozen=True, eq=False)
class Outcome:
    trials: dict[int | None, Trials]  # by the number of priors; None is all
    history: list[Epoch]

    def save(self, path: Path) -> None:
        arrays: dict[str, Any] = {
            f"{name}_{priors}": getattr(trials, name)
            for priors, trials in self.trials.items()
            for name in TRIAL_FIELDS
        }
        with write_atomically(path) as file:
            np.savez_compressed(file, history=self.history, **arrays)


def load_outcome(path: Path) -> Outcome:
    with np.load(path) as arrays:
        trials = {
            priors: Trials(*(arrays[f"{name}_{priors}"] for name in TRIAL_FIELDS))
            for priors in (1, *MORE_PRIORS)
            if f"scores_{priors}" in arrays
        }
        return Outcome(trials, [Epoch(*row) for row in arrays["history"].tolist()])


def run_for(experiment: Experiment, seed: int, device: str) -> Run:
    settings = {"batch_size": experiment.batch_size, "epochs": experiment.epochs}
    return Run(experiment.recipe, seed, device, settings)


def run_cell(
    cell: Cell,
    dataset: Dataset,
    seed: int,
    device: str,
    checkpoint: Path | None = None,
    progress: Callable[[str], None] = lambda text: None,
) -> Outcome:
    fold = make_folds(cell.experiment.data(dataset), seed)[cell.fold]
    run = dataclasses.replace(run_for(cell.experiment, seed, device), progress=progress)
    with _ONE_AT_A_TIME:
        trained = fold.train(run, checkpoint).trained
    embeddings = trained.embed(fold.test)
    trials: dict[int | None, Trials] = {1: fold.search(embeddings, nearest_enrolled, 1)}
    for priors in MORE_PRIORS if cell.experiment.is_main else ():
        with contextlib.suppress(DatasetError):  # not everyone has that many passes
            trials[priors] = fold.search(embeddings, nearest_enrolled, priors)
    return Outcome(trials, trained.history)
