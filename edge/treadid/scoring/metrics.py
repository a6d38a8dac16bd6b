"""Accuracy figures of a set of searches, all in percent."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from treadid.signals import Floats

Indexes = NDArray[np.intp]


@dataclass(frozen=True, eq=False)
class Trials:
    """Searches of one gallery, a row a search."""

    people: NDArray[np.str_]
    scores: NDArray[Any]  # (searches, people); higher is closer
    truth: Indexes  # into `people`
    query_row: Indexes  # into the dataset
    prior_row: Indexes  # the first of the true person's priors
    round: Indexes

    @cached_property
    def genuine(self) -> NDArray[Any]:
        return self.scores[np.arange(len(self.truth)), self.truth]

    @property
    def impostor(self) -> NDArray[Any]:
        return self.scores[self._is_other()]

    @cached_property
    def rival(self) -> Indexes:
        """Who scores best with each query's own person out of the gallery."""
        return np.where(self._is_other(), self.scores, -np.inf).argmax(axis=1)

    @cached_property
    def best_other(self) -> NDArray[Any]:
        return self.scores[np.arange(len(self.truth)), self.rival]

    @cached_property
    def correct(self) -> NDArray[np.bool_]:
        """A tie counts as wrong, or a model that scores everyone alike would get some right."""
        return self.genuine > self.best_other

    @property
    def predicted(self) -> Indexes:
        return np.where(self.correct, self.truth, self.rival)

    def take(self, searches: NDArray[Any]) -> "Trials":
        columns = (self.scores, self.truth, self.query_row, self.prior_row, self.round)
        return Trials(self.people, *(column[searches] for column in columns))

    def _is_other(self) -> NDArray[np.bool_]:
        return np.arange(len(self.people)) != self.truth[:, None]


def rank1(trials: Trials) -> float:
    return 100 * float(trials.correct.mean())


def macro_f1(trials: Trials) -> float:
    return 100 * float(f1_by_person(trials).mean())


def f1_by_person(trials: Trials) -> Floats:
    """Return the F1 score, from 0 to 1, of each person who was queried."""
    size = len(trials.people)
    hits = np.bincount(trials.truth[trials.correct], minlength=size)
    either = np.bincount(np.concatenate([trials.truth, trials.predicted]), minlength=size)
    queried = np.unique(trials.truth)
    return 2 * hits[queried] / either[queried]


def cmc(trials: Trials) -> Floats:
    """Return how often the right person is among the best 1, 2, ... candidates."""
    beaten_by = (trials.scores >= trials.genuine[:, None]).sum(axis=1) - 1
    return 100 * np.bincount(beaten_by, minlength=len(trials.people)).cumsum() / len(beaten_by)


def det(trials: Trials) -> tuple[Floats, Floats]:
    """Return the false match and false non-match rates as the threshold rises."""
    genuine, impostor = np.sort(trials.genuine), np.sort(trials.impostor)
    # Only at a genuine score, and just past it, does the curve turn a corner.
    thresholds = np.unique([genuine, np.nextafter(genuine, np.inf)])
    false_match = 1 - np.searchsorted(impostor, thresholds) / len(impostor)
    false_non_match = np.searchsorted(genuine, thresholds) / len(genuine)
    return 100 * np.r_[1, false_match, 0], 100 * np.r_[0, false_non_match, 1]


def eer(trials: Trials) -> float:
    """Return the equal error rate: where the DET curve crosses its diagonal."""
    return float(missed_at(0, *det(trials)))


def missed_at(gaps: Floats | float, false_match: Floats, false_non_match: Floats) -> Any:
    """Return a DET curve's false non-match rate where it exceeds the false match rate by `gaps`."""
    return np.interp(gaps, false_non_match - false_match, false_non_match)


def named_at_fpir(trials: Trials, fpir_percent: float = 1.0) -> float:
    """Return how often the right name is given, if a stranger gets a name this often."""
    threshold = np.percentile(trials.best_other, 100 - fpir_percent)
    return 100 * float(np.mean(trials.correct & (trials.genuine > threshold)))
