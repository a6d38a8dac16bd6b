"""One fold of cross-validation: train without its people, then search among them."""

import dataclasses
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import NDArray

from treadid.datasets.format import Dataset
from treadid.errors import DatasetError
from treadid.scoring.accuracy import (
    PAPER_FOLDS,
    Compare,
    Rows,
    Trials,
    Vectors,
    folds_of,
    nearest_enrolled,
    search,
)
from treadid_training.runs import Run
from treadid_training.splits import PAPERS, Split

if TYPE_CHECKING:
    from treadid_training.checkpoint import Checkpoint


@dataclass(frozen=True, eq=False)
class Fold:
    dataset: Dataset
    test_rows: Rows
    validation_people: NDArray[np.str_] | None = None  # None leaves the choice to the recipe

    @classmethod
    def of_everyone(cls, dataset: Dataset, seed: int) -> "Fold":
        return cls(dataset, np.random.default_rng(seed).permutation(len(dataset)))

    @property
    def test(self) -> Dataset:
        return self.dataset.subset(self.test_rows)

    def check(self, priors: int | None, split: Split = PAPERS) -> None:
        """Raise now what the search would raise after hours of training."""
        self.search(np.zeros((len(self.test_rows), 1)), nearest_enrolled, priors, split)

    def train(self, run: Run, path: Path | None = None) -> "Checkpoint":
        """The recipe is handed no pass of a test person, so it cannot fit anything to them."""
        from treadid_training.training import train

        others = ~np.isin(self.dataset.person, self.dataset.person[self.test_rows])
        if not others.any():
            raise DatasetError("too few people: all are in one fold, and none is left to train on")
        run = dataclasses.replace(run, validation_people=self.validation_people)
        return train([self.dataset.subset(others)], run, path)

    def search(
        self, embeddings: Vectors, compare: Compare, priors: int | None, split: Split = PAPERS
    ) -> Trials:
        """Search with the embeddings of `test`. The trials' rows are the whole dataset's."""
        test, rows = self.test, self.test_rows
        trials = search(
            test, embeddings, compare, priors, split.rounds(test, rows, priors) if split else None
        )
        return dataclasses.replace(
            trials, query_row=rows[trials.query_row], prior_row=rows[trials.prior_row]
        )


def make_folds(dataset: Dataset, seed: int) -> list[Fold]:
    tests = folds_of(dataset, seed)
    if dataset.fold is not None or len(tests) < PAPER_FOLDS:
        return [Fold(dataset, rows) for rows in tests]
    # As in the paper, each fold validates on as many people as it tests, and they take turns.
    groups = [np.unique(dataset.person[rows]) for rows in tests]
    return [
        Fold(dataset, rows, np.concatenate(groups[i + 1 :] + groups[:i])[: len(groups[i])])
        for i, rows in enumerate(tests)
    ]
