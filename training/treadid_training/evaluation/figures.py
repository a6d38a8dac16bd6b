"""Accuracy figures over folds, with bootstrap confidence intervals.

Intervals come from resampling each fold's people, not its searches: one person's searches succeed
and fail together. The draws depend only on how many people each fold has. So two models that made
the same searches are resampled alike, and their figures can be subtracted draw by draw.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from treadid.scoring.accuracy import Trials, det, eer, f1_by_person, missed_at, named_at_fpir
from treadid.signals import Floats

RESAMPLES = 1000
_THRESHOLDS = 500  # a resample counts its errors at this many thresholds at most
_INTERVAL = (2.5, 97.5)  # percentiles
# A gap is the false non-match rate less the false match rate, in percent. The folds' DET curves are
# averaged at each of these gaps.
_GAPS = np.geomspace(100, 0.01, 120)
_DET_GAPS = np.r_[_GAPS, 0, -_GAPS[::-1]]

Tally = Floats  # (people, 2): each person's number of right searches, and of all searches


@dataclass(frozen=True)
class Figure:
    """One measure of accuracy in percent, as a mean over folds."""

    mean: float
    interval: tuple[float, float] | None = None  # 95%; none without two people to resample
    range: tuple[float, float] | None = None  # over folds
    folds: tuple[float, ...] = ()
    searches: int | None = None
    resampled: Floats | None = field(default=None, repr=False, compare=False)  # each draw's mean

    @classmethod
    def of(cls, folds: Sequence[float], resampled: Floats | None, searches: int | None) -> "Figure":
        interval = (
            None if resampled is None else tuple(np.percentile(resampled, _INTERVAL).tolist())
        )
        ends = min(folds), max(folds)
        return cls(float(np.mean(folds)), interval, ends, tuple(folds), searches, resampled)

    def minus(self, other: "Figure") -> "Figure":
        """Return the difference from a figure of the same searches."""
        own, theirs = self.resampled, other.resampled
        resampled = None if own is None or theirs is None else own - theirs
        return Figure.of(np.subtract(self.folds, other.folds).tolist(), resampled, self.searches)

    def __float__(self) -> float:
        return self.mean

    def __str__(self) -> str:
        interval = f"95% interval {span(self.interval)}" if self.interval else "no interval"
        searches = f", {self.searches:,} searches" if self.searches else ""
        return f"{self.mean:z.1f} ({interval}{searches})"


class Det(NamedTuple):
    """A detection error trade-off curve in percent: the mean over folds, and its 95% band."""

    false_match: Floats
    false_non_match: Floats
    low: Floats
    high: Floats


def span(ends: tuple[float, float] | None) -> str:
    """Return an interval or a range as text."""
    return f"{ends[0]:z.1f} to {ends[1]:z.1f}" if ends else ""


def tally(trials: Trials) -> Tally:
    right = np.bincount(trials.truth, trials.correct, len(trials.people))
    return np.column_stack([right, np.bincount(trials.truth, minlength=len(trials.people))])


def share_right(folds: Sequence[Tally]) -> Figure:
    """Return the share of searches that were right."""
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
    # Macro F1 is a mean over people, so each is tallied as one search that is right by their F1.
    tallies = [np.column_stack([f1, np.ones_like(f1)]) for f1 in map(f1_by_person, folds)]
    return replace(share_right(tallies), searches=sum(len(trials.truth) for trials in folds))


def _eer_figure(folds: Sequence[Trials]) -> Figure:
    resampled = [missed[:, 0] for missed in _resampled_misses(folds, np.zeros(1))]
    return _figure(list(map(eer, folds)), resampled, list(map(tally, folds)))


def _named_figure(folds: Sequence[Trials]) -> Figure:
    """Return the share named rightly, at the threshold that names 1% of strangers.

    A query's best score against another person stands for a stranger's score. Each resample has a
    threshold of its own: the 99th percentile of those scores, among the people that it drew.
    """
    resampled = []
    for trials, own, drawn in _resamples(folds):
        levels = -_thresholds(-trials.best_other)[::-1]  # rising, and densest at the high end
        # (resamples, levels): how many of the strangers' scores are at or below each level
        reached = drawn @ _counts_below([one.best_other for one in own], levels, "right")
        searches = reached[:, -1]
        # The percentile's rank is seldom whole, so interpolate between the two scores beside it.
        place = 0.99 * (searches[:, None] - 1)
        lower, upper = (levels[(reached > end(place)).argmax(1)] for end in (np.floor, np.ceil))
        thresholds = lower + place[:, 0] % 1 * (upper - lower)
        right = [one.genuine[one.correct] for one in own]
        too_low = _counts_below(right, thresholds, "right")
        named = np.array([[len(scores)] for scores in right]) - too_low  # (people, resamples)
        resampled.append(100 * (drawn * named.T).sum(axis=1) / searches)
    return _figure(list(map(named_at_fpir, folds)), resampled, list(map(tally, folds)))


MEASURES: dict[str, Callable[[Sequence[Trials]], Figure]] = {
    "rank1": rank1_figure,
    "eer": _eer_figure,
    "named_at_fpir_1": _named_figure,
    "macro_f1": f1_figure,
}


def det_with_band(folds: Sequence[Trials]) -> Det:
    """Average the folds' curves along lines that are parallel to that of equal errors.

    The mean curve then crosses that line at the mean of the folds' equal error rates.
    """
    missed = np.mean([missed_at(_DET_GAPS, *det(trials)) for trials in folds], axis=0)
    false_match = _false_matches(missed)
    edges = np.percentile(np.mean(list(_resampled_misses(folds, _DET_GAPS)), 0), _INTERVAL, axis=0)
    low, high = (np.interp(false_match, _false_matches(edge), edge) for edge in edges)
    return Det(false_match, missed, np.minimum(low, missed), np.maximum(high, missed))


def _false_matches(missed: Floats) -> Floats:
    """Return a curve's false match rates, given its false non-match rates at _DET_GAPS."""
    # The running maximum stops rounding from making the rate fall where the curve is vertical.
    return np.maximum.accumulate((missed - _DET_GAPS).clip(0))


def _resampled_misses(folds: Sequence[Trials], gaps: Floats) -> Iterator[Floats]:
    """Yield each fold's false non-match rates at these gaps, as (resamples, gaps).

    Each person's errors are counted once, at fixed thresholds. A resample then only sums them.
    """
    for trials, own, drawn in _resamples(folds):
        corners = _thresholds(trials.genuine)
        levels = np.unique(np.r_[-np.inf, corners, np.nextafter(corners, np.inf), np.inf])
        missed = drawn @ _counts_below([one.genuine for one in own], levels)
        rejected = drawn @ _counts_below([one.impostor for one in own], levels)
        curves = 100 * (1 - rejected / rejected[:, -1:]), 100 * missed / missed[:, -1:]
        yield np.array([missed_at(gaps, *curve) for curve in zip(*curves, strict=True)])


def _draw(random: np.random.Generator, people: int) -> NDArray[np.int64]:
    """Return (resamples, people): how many times each resample draws each person."""
    return random.multinomial(people, np.full(people, 1 / people), RESAMPLES)


def _resamples(folds: Sequence[Trials]) -> Iterator[tuple[Trials, list[Trials], NDArray[np.int64]]]:
    """Yield for each fold: its searches, those searches split by person, and the people's draws."""
    random = np.random.default_rng(0)
    for trials in folds:
        own = [trials.take(trials.truth == person) for person in np.unique(trials.truth)]
        yield trials, own, _draw(random, len(own))


def _thresholds(scores: NDArray[Any]) -> NDArray[Any]:
    """Return some scores as rising thresholds, densest at the low end, where the errors are."""
    ranks = np.geomspace(1, len(scores), _THRESHOLDS).round().astype(int)
    return np.unique(np.sort(scores)[ranks - 1])


def _counts_below(people: Sequence[NDArray[Any]], thresholds: Floats, side: Any = "left") -> Floats:
    """Count each person's scores below each threshold, and return (people, thresholds).

    With the side "right", a score that equals a threshold counts too.
    """
    return np.array([np.searchsorted(np.sort(own), thresholds, side) for own in people], float)


def _figure(values: list[float], resampled: list[Floats], folds: Sequence[Tally]) -> Figure:
    # With one person every resample is the same, and an interval of zero width would mislead.
    varies = any(np.count_nonzero(counts[:, 1]) > 1 for counts in folds)
    searches = round(sum(counts[:, 1].sum() for counts in folds))
    return Figure.of(values, np.mean(resampled, axis=0) if varies else None, searches)
