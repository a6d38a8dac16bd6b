"""Estimates the distribution of impostor scores, from which `scorer.py` sets the thresholds.

A door has no strangers to learn from. But a member who is left out of a fit is a stranger to that
fit, so the members take turns at it (`held_out_scores`). A threshold is needed at rates far rarer
than their scores can show, so a normal distribution is fitted to the higher ones, which follow it
closely (`fit_tails`). The scores are first standardised by what the PLDA expects of them, so that
one distribution serves templates and probes of any number of steps.

That covers gait. What body weight adds to an impostor's score is a histogram (`weight_histogram`).
"""

import math
from collections.abc import Callable, Sequence
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from treadid.model.metadata import Prior, Tail
from treadid.scoring import weight
from treadid.scoring.embeddings import EmbeddedSteps, evenly_spaced, group_sums, joined
from treadid.scoring.plda import Plda
from treadid.scoring.templates import Templates
from treadid.signals import Floats

_FOLDS = 6
# How many members are left out, and how many others each is compared with. More would add time,
# and little certainty.
_MOST_HELD_OUT_PEOPLE, MOST_COMPARED_PEOPLE = 150, 200
# A crossing is scored again after each pass, and each such scoring is a "look". A stranger is named
# if any look passes, so an impostor's score is the best of these numbers of (left, right) steps.
_CROSSING_LOOKS = ((1, 1), (2, 1), (2, 2), (3, 3), (4, 4))
_LONE_LOOKS = ((1, 0), (0, 1))  # each of these counts as a crossing of its own

# The model's prior counts for as many pairs of people as it was measured on, within these limits.
_FEWEST_PRIOR_PAIRS, _MOST_PRIOR_PAIRS = 10, 25
# The prior's mean counts for only this share of those pairs. The mean differs more from site to
# site than the standard deviation does, and a few of the site's own pairs are enough to show it.
_PRIOR_MEAN_TRUST = 0.5
_SAFETY_STANDARD_ERRORS = 0.6  # added to the distribution's mean and to its standard deviation
# The distribution is fitted only to a range of the higher scores.
_PAIRS_ABOVE_FIT = 3  # the range ends at the score that this many pairs exceed
_FITTED_DEVIATIONS = 1.0  # the width of the range, in standard deviations

# People of similar weight walk a little more alike. The effect fades over this gap in log weight.
_SIMILAR_WEIGHT_GAP = 0.25
# The high-scoring pairs, which set the threshold, show this share of the average pair's effect.
_TAIL_WEIGHT_EFFECT = 0.5
_EQUAL_WEIGHT_PAIRS = 3  # imagined pairs of equal weight, which are added to the gallery's own
_HISTOGRAM_BINS = 64

_NORMAL = NormalDist()


class HeldOutScores(NamedTuple):
    """The standardised gait scores of members who were left out, against the other members."""

    crossings: Floats  # the best look of each
    lone_steps: Floats


class Histogram(NamedTuple):
    scores: Floats  # the upper edge of each bin
    shares: Floats  # they add up to 1


def held_out_scores(
    fit: Callable[[Sequence[EmbeddedSteps]], Plda], people: Sequence[EmbeddedSteps], sided: bool
) -> HeldOutScores:
    """Leave the people out of the fit a fold at a time, and score them against those in it."""
    folds, by_fold, weight_gaps = min(_FOLDS, len(people)), [], []
    for fold in range(min(folds, math.ceil(_MOST_HELD_OUT_PEOPLE * folds / len(people)))):
        members = [own for place, own in enumerate(people) if place % folds != fold]
        enrolled, left_out = evenly_spaced(members, MOST_COMPARED_PEOPLE), people[fold::folds]
        looks = _score_looks(Templates(fit(members), enrolled, sided, today=0), left_out)
        by_fold.append(looks.reshape(len(looks), -1))
        gaps = np.subtract.outer(_log_weights(left_out), _log_weights(enrolled))
        weight_gaps.append(gaps.ravel())
    looks = np.hstack(by_fold)
    crossings, lone_steps = looks[: len(_CROSSING_LOOKS)].max(axis=0), looks[len(_CROSSING_LOOKS) :]
    gain = _gain_at_equal_weight(crossings, np.concatenate(weight_gaps))
    return HeldOutScores(crossings + gain, (lone_steps + gain)[np.isfinite(lone_steps)])


def fit_tails(held_out: HeldOutScores, pairs: int, prior: Prior) -> tuple[Tail, Tail]:
    """Return the distributions for crossings and for lone steps.

    Each is an average of the model's prior and a fit to the scores of this many pairs of people.
    """
    prior_pairs = min(max(math.comb(prior.people, 2), _FEWEST_PRIOR_PAIRS), _MOST_PRIOR_PAIRS)
    crossings, lone_steps = (
        _fit_tail(scores, pairs, expected, prior_pairs)
        for scores, expected in zip(held_out, prior.strangers, strict=True)
    )
    return crossings, lone_steps


def with_safety_margin(tail: Tail, pairs: int) -> Tail:
    """Raise and widen a distribution, in case its few pairs of people are less alike than most."""
    margin = _SAFETY_STANDARD_ERRORS * tail.spread / math.sqrt(pairs + _FEWEST_PRIOR_PAIRS)
    return Tail(middle=tail.middle + margin, spread=tail.spread + margin)


def weight_histogram(log_weight: Floats, variance: Floats) -> Histogram:
    """Return what body weight adds to the scores of these members against each other."""
    table = weight.log_ratio(log_weight[:, None, None], weight.mixtures(log_weight, variance))
    # Each pair is in the table twice, so it counts half each time. The diagonal stands for pairs
    # of equal weight: a few members may all differ by chance, but some stranger will match one.
    counts = np.where(np.eye(len(table), dtype=bool), _EQUAL_WEIGHT_PAIRS / len(table), 0.5)
    shares, edges = np.histogram(table, _HISTOGRAM_BINS, weights=counts)
    return Histogram(edges[1:], shares / shares.sum())


def _fit_tail(scores: Floats, pairs: int, prior: Tail, prior_pairs: int) -> Tail:
    # A line is fitted to the scores' quantiles against those of a standard normal. Quantiles hardly
    # move when one person is enrolled twice, however high that pair scores.
    highest = -_NORMAL.inv_cdf(min(max(_PAIRS_ABOVE_FIT / pairs, 0.002), 0.1))
    deviates = highest - np.linspace(0, _FITTED_DEVIATIONS, 12)
    quantiles = np.quantile(scores, list(map(_NORMAL.cdf, deviates)))
    deviation, mean = np.polyfit(deviates, quantiles, 1)
    return Tail(
        middle=np.average([prior.middle, mean], weights=[prior_pairs * _PRIOR_MEAN_TRUST, pairs]),
        spread=np.average([prior.spread, max(deviation, 0)], weights=[prior_pairs, pairs - 1]),
    )


def _score_looks(templates: Templates, strangers: Sequence[EmbeddedSteps]) -> Floats:
    """Return standardised gait scores, shaped (looks, strangers, members).

    A look takes a stranger's first steps of each foot. If they have none, it scores minus infinity.
    """
    looks = _CROSSING_LOOKS + _LONE_LOOKS
    steps, owner = joined(strangers)
    foot, projected = 2 * owner + steps["foot"], templates.plda.project(steps["embedding"])
    order = np.argsort(foot, kind="stable")
    place = np.empty_like(order)  # of each step among those of the same person's same foot
    place[order] = np.arange(len(order)) - np.searchsorted(foot[order], foot[order])
    scores = np.full((len(looks), len(strangers), len(templates.person)), -np.inf)
    for look, by_row in zip(looks, scores, strict=True):
        taken = place < np.take(look, steps["foot"])
        counts = np.bincount(foot[taken], minlength=2 * len(strangers)).reshape(-1, 2)
        sums = group_sums(projected[taken], foot[taken], counts.size).reshape(len(counts), 2, -1)
        feet = sums / counts.clip(1)[..., None].astype(np.float32)
        # Strangers who have the same numbers of steps are scored together.
        for shown in {(left, right) for left, right in counts.tolist()} - {(0, 0)}:
            theirs = (counts == shown).all(axis=1)
            ratios = templates.gait_ratios(feet[theirs], shown)
            by_row[theirs] = templates.comparison(shown).standardised(ratios, templates.kinds)
    return templates.best_by_person(scores)


def _log_weights(people: Sequence[EmbeddedSteps]) -> Floats:
    return np.array([own["log_weight"].mean() for own in people])


def _gain_at_equal_weight(scores: Floats, weight_gaps: Floats) -> Floats:
    """Return how much more each pair's gait would score if the two people weighed the same.

    The impostors who matter are those whom body weight does not turn away, and they also walk a
    little more like the member. The size of that effect is a regression of score on weight gap.
    """
    unlike = 1 - np.exp(-((weight_gaps / _SIMILAR_WEIGHT_GAP) ** 2))
    centred = unlike - unlike.mean()
    return _TAIL_WEIGHT_EFFECT * max(-centred @ scores / (centred @ centred + 1), 0) * unlike
