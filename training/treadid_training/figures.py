"""A figure over folds, with its confidence interval.

Intervals come from resampling each fold's people, not its searches: one person's searches succeed
and fail together.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from treadid.scoring.metrics import Trials, det, eer, f1_by_person, named_at_fpir
from treadid.signals import Floats

RESAMPLES = 1000
THRESHOLDS = 500
INTERVAL = (2.5, 97.5)
DET_FALSE_MATCHES = np.geomspace(0.1, 60, 200)

Tally = Floats  # (people, 2): how many of each one's searches were right, and how many there were


@dataclass(frozen=True)
class Figure:
    """In percent."""

    mean: float
    interval: tuple[float, float] | None = None  # 95%; none without two people to resample
    range: tuple[float, float] | None = None  # over folds
    folds: tuple[float, ...] = ()
    searches: int | None = None

    def __float__(self) -> float:
        return self.mean

    def __str__(self) -> str:
        interval = f"95% interval {span(self.interval)}" if self.interval else "no interval"
        searches = f", {self.searches:,} searches" if self.searches else ""
        return f"{self.mean:.1f} ({interval}{searches})"


class Det(NamedTuple):
    """In percent: the mean over folds, and its 95% band."""

    false_match: Floats
    false_non_match: Floats
    low: Floats
    high: Floats


def span(ends: tuple[float, float] | None) -> str:
    return f"{ends[0]:.1f} to {ends[1]:.1f}" if ends else ""


def tally(trials: Trials) -> Tally:
    right = np.bincount(trials.truth, trials.correct, len(trials.people))
    return np.column_stack([right, np.bincount(trials.truth, minlength=len(trials.people))])


def share_right(folds: Sequence[Tally]) -> Figure:
    random = np.random.default_rng(0)
    values, resampled = [], []
    for counts in (counts[counts[:, 1] > 0] for counts in folds):
        right, searches = (_draw(random, len(counts)) @ counts).T
        resampled.append(100 * right / searches)
        values.append(float(100 * counts[:, 0].sum() / counts[:, 1].sum()))
    return _figure(values, resampled, folds)


def rank1_figure(folds: Sequence[Trials]) -> Figure:
    return share_right([tally(trials) for trials in folds])


def f1_figure(folds: Sequence[Trials]) -> Figure:
    tallies = [np.column_stack([f1, np.ones_like(f1)]) for f1 in map(f1_by_person, folds)]
    return replace(share_right(tallies), searches=_searches(folds))


def eer_figure(folds: Sequence[Trials]) -> Figure:
    resampled = [np.maximum(*errors).min(axis=1) for errors in _resampled_errors(folds)]
    return _figure(list(map(eer, folds)), resampled, list(map(tally, folds)))


def det_with_band(folds: Sequence[Trials]) -> Det:
    def missed(false_match: Floats, false_non_match: Floats) -> Floats:
        """At each rate, the fewest misses of any threshold that keeps to it."""
        return false_non_match[np.searchsorted(-false_match, -DET_FALSE_MATCHES)]

    resampled = [list(map(missed, *errors)) for errors in _resampled_errors(folds)]
    low, high = np.percentile(np.mean(resampled, axis=0), INTERVAL, axis=0)
    return Det(
        DET_FALSE_MATCHES, np.mean([missed(*det(trials)) for trials in folds], axis=0), low, high
    )


def _resampled_errors(folds: Sequence[Trials]) -> Iterator[tuple[Floats, Floats]]:
    """Yield each fold's false match and false non-match rates, (resamples, rising thresholds).

    Each person's errors are counted once, at a ladder of thresholds, and then only summed.
    """
    random = np.random.default_rng(0)
    for trials in folds:
        ladder = np.quantile(trials.scores, np.linspace(0, 1, THRESHOLDS))
        ladder = np.unique(
            np.r_[ladder, np.quantile(trials.genuine, np.linspace(0, 1, THRESHOLDS)), np.inf]
        )
        own = [trials.take(trials.truth == person) for person in np.unique(trials.truth)]
        # (people, thresholds): how many scores lie below each
        genuine = np.array([np.searchsorted(np.sort(one.genuine), ladder) for one in own], float)
        impostor = np.array([np.searchsorted(np.sort(one.impostor), ladder) for one in own], float)
        drawn = _draw(random, len(own))
        missed, turned_away = drawn @ genuine, drawn @ impostor
        yield 100 * (1 - turned_away / turned_away[:, -1:]), 100 * missed / missed[:, -1:]


def named_figure(folds: Sequence[Trials]) -> Figure:
    random = np.random.default_rng(0)
    resampled = []
    for trials in folds:
        person = np.unique(trials.truth, return_inverse=True)[1]
        stranger, named = trials.others.max(axis=1), []
        for drawn in _draw(random, person.max() + 1):
            times = drawn[person]
            threshold = np.percentile(stranger.repeat(times), 99)
            named.append(np.average(trials.correct & (trials.genuine > threshold), weights=times))
        resampled.append(100 * np.array(named))
    return _figure(list(map(named_at_fpir, folds)), resampled, list(map(tally, folds)))


MEASURES: dict[str, Callable[[Sequence[Trials]], Figure]] = {
    "rank1": rank1_figure,
    "eer": eer_figure,
    "named_at_fpir_1": named_figure,
    "macro_f1": f1_figure,
}


def _draw(random: np.random.Generator, people: int) -> NDArray[np.int64]:
    """Return (resamples, people): how many times each is drawn."""
    return random.multinomial(people, np.full(people, 1 / people), RESAMPLES)


def _searches(folds: Sequence[Trials]) -> int:
    return sum(len(trials.truth) for trials in folds)


def _figure(values: list[float], resampled: list[Floats], folds: Sequence[Tally]) -> Figure:
    low, high = np.percentile(np.mean(resampled, axis=0), INTERVAL).tolist()
    # Every resample of one person is the same, which would pass for certainty.
    varies = any(np.count_nonzero(counts[:, 1]) > 1 for counts in folds)
    return Figure(
        float(np.mean(values)),
        (low, high) if varies else None,
        (min(values), max(values)),
        tuple(values),
        round(sum(counts[:, 1].sum() for counts in folds)),
    )
