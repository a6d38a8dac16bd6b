"""What an evaluation found: its figures and its scores."""

import dataclasses
import os
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from treadid.datasets.cells import natural_order, write_table
from treadid.datasets.format import Dataset
from treadid.scoring.metrics import Trials
from treadid_training.figures import MEASURES, Det, Figure, det_with_band
from treadid_training.splits import PAPERS, Split

PathLike = str | os.PathLike[str]
FEWEST_SEARCHES = 100  # to find the threshold that one in a hundred passes


@dataclass(frozen=True, eq=False, repr=False)
class Measured:
    """The searches of each fold. Every figure is in percent."""

    name: str
    dataset: Dataset
    priors: int | None  # None is all
    folds: list[Trials]
    histories: list[list[Any]] = field(default_factory=list)  # each fold's epochs
    steps: int = 2
    split: Split = PAPERS
    seed: int = 0
    retrained: bool = True  # for each fold, rather than one model for all
    people_trained_on: int = 0
    cautions: tuple[str, ...] = ()

    @cached_property
    def figures(self) -> dict[str, Figure]:
        """rank1, eer, named_at_fpir_1 and macro_f1, each with mean, interval and searches."""
        return {name: measure(self.folds) for name, measure in MEASURES.items()}

    @property
    def searches(self) -> int:
        return sum(len(trials.truth) for trials in self.folds)

    @property
    def gallery_size(self) -> int:
        return max(len(trials.people) for trials in self.folds)

    @property
    def genuine_scores(self) -> NDArray[Any]:
        """Each query against its own person. Higher is closer."""
        return np.concatenate([trials.genuine for trials in self.folds])

    @property
    def impostor_scores(self) -> NDArray[Any]:
        """Each query against everyone else in its gallery."""
        return np.concatenate([trials.impostor for trials in self.folds])

    @cached_property
    def det(self) -> Det:
        """The detection error trade-off: false_match, false_non_match, and its low and high."""
        return det_with_band(self.folds)

    @property
    def warnings(self) -> list[str]:
        warnings = list(self.cautions)
        if self.people_trained_on:
            warnings.append(
                f"the model was trained on {self.people_trained_on} of these people, so the "
                "figures flatter it. Evaluate its recipe instead, or use other data."
            )
        if self.dataset.simulated:
            warnings.append("these walkers are simulated, and say nothing of real accuracy.")
        if (fewest := min(len(trials.truth) for trials in self.folds)) < FEWEST_SEARCHES:
            warnings.append(
                f"a gallery has only {fewest} searches, too few to find the threshold for 1%, "
                "so named_at_fpir_1 flatters."
            )
        return warnings

    @property
    def conditions(self) -> str:
        """What must stand beside every figure."""
        sizes = sorted({len(trials.people) for trials in self.folds})
        gallery = f"{sizes[0]} to {sizes[-1]}" if len(sizes) > 1 else sizes[0]
        priors = "1 prior" if self.priors == 1 else f"{self.priors or 'all'} priors"
        steps = "one step" if self.steps == 1 else "two steps"
        apart = "other sessions" if self.split else "later sessions"
        sessions = f"queries from {apart}" if self._across_sessions() else "sessions not kept apart"
        split = f", {self.split}" if self.split else ""
        met = f", {self.people_trained_on} people met in training" if self.people_trained_on else ""
        enrolled = f"gallery of {gallery}, {priors} a person"
        return f"{self.dataset.label}, {enrolled}, {steps}, {sessions}{split}{met}"

    def by(self, label: str) -> dict[str, Self]:
        """Return the same for the queries of each value of a label."""
        values, parts = self.dataset.values_of(label), {}
        for value in sorted(set(values.tolist()), key=natural_order):
            folds = [trials.take(values[trials.query_row] == value) for trials in self.folds]
            if folds := [trials for trials in folds if len(trials.truth)]:
                parts[value] = dataclasses.replace(
                    self, name=f"{label} {value}", folds=folds, histories=[]
                )
        return parts

    def predictions(self) -> list[dict[str, Any]]:
        """Return a dict for each search: its rows of the dataset, the name given, the scores."""
        rows = []
        for fold, trials in enumerate(self.folds):
            columns = {
                "fold": np.full(len(trials.truth), fold),
                "round": trials.round,
                "foot": self._feet(trials),
                "query_row": trials.query_row,
                "prior_row": trials.prior_row,
                "person": trials.people[trials.truth],
                "predicted": trials.people[trials.predicted],
                "correct": trials.correct.astype(int),
                "own_score": trials.genuine,
                "best_other_score": trials.best_other,
            }
            searches = zip(*(column.tolist() for column in columns.values()), strict=True)
            rows += [dict(zip(columns, search, strict=True)) for search in searches]
        return rows

    def save_predictions(self, path: PathLike) -> None:
        """Write `predictions` as CSV."""
        write_table(Path(path), self.predictions())

    def __repr__(self) -> str:
        lines = [f"{self.name} on {self.conditions}"]
        lines += [f"  {name:17}{figure}" for name, figure in self.figures.items()]
        return "\n".join([*lines, *(f"Warning: {warning}" for warning in self.warnings)])

    def _feet(self, trials: Trials) -> NDArray[np.str_]:
        if self.dataset.steps == 1 and self.dataset.first_foot is not None:
            return self.dataset.first_foot[trials.query_row]
        feet = ["left", "right"] if self.steps == 1 else ["both"]
        return np.repeat(feet, len(trials.truth) // len(feet))

    def _across_sessions(self) -> bool:
        session = self.dataset.session
        return session is not None and all(
            np.all(session[trials.query_row] != session[trials.prior_row]) for trials in self.folds
        )
