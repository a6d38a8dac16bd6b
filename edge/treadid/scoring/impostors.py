"""What strangers score, and so the threshold that keeps them to a given rate.

A door has no strangers to learn from. But a member who is left out of a fit is a stranger to it,
so members take turns at that. A door needs rates far rarer than they can show, so their scores are
summed up as a normal distribution, which strangers' higher scores follow closely. Scores are first
standardised by what the PLDA expects, so that one distribution serves templates and probes of any
number of steps.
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

FOLDS = 6
MOST_HELD_OUT, MOST_TEMPLATES = 150, 200  # more would add time, and little certainty
# The left and right steps at each look that a crossing gets. A stranger is named if any passes.
LOOKS = ((1, 1), (2, 1), (2, 2), (3, 3), (4, 4))
LONE_LOOKS = ((1, 0), (0, 1))  # each is a crossing of its own
# The prior counts for as many pairs as it was measured on, within these limits. A site moves the
# middle more than the spread, and few pairs show it.
FEWEST_PRIOR_PAIRS, MOST_PRIOR_PAIRS, MIDDLE_TRUST = 10, 25, 0.5
SAME_WEIGHT_PAIRS = 3  # beside the gallery's own, this many pairs are taken to weigh the same
CAUTION = 0.6  # standard errors added to the distribution's middle and spread
RARE_PAIRS = 3  # the rarest score that is fitted has this many pairs above it
FITTED_DEVIATIONS = 1.0  # how far below that score the fit reaches
LIKE_WEIGHT = 0.25  # the gap in log weight over which likeness in gait fades
TAIL_GAIN = 0.5  # pairs who are alike anyway gain this share of what the average pair does
WEIGHT_SAMPLES = 64

_NORMAL = NormalDist()
DEVIATES = np.linspace(-9, 9, 361)
_LOG_TAIL = np.log([math.erfc(deviate / math.sqrt(2)) / 2 for deviate in DEVIATES])


class HeldOutScores(NamedTuple):
    """Standardised scores of members who were left out, each against every other member."""

    crossings: Floats  # the best look of each
    lone_steps: Floats


def fit_tails(held_out: HeldOutScores, pairs: int, prior: Prior) -> tuple[Tail, Tail]:
    """Weigh a prior against the scores of this many pairs of people."""
    trust = min(max(math.comb(prior.people, 2), FEWEST_PRIOR_PAIRS), MOST_PRIOR_PAIRS)
    crossings, lone_steps = (
        _tail_of(scores, pairs, expected, trust)
        for scores, expected in zip(held_out, prior.strangers, strict=True)
    )
    return crossings, lone_steps


def _tail_of(scores: Floats, pairs: int, prior: Tail, trust: int) -> Tail:
    # Quantiles hardly move for one duplicate, however high that pair scores.
    rarest = -_NORMAL.inv_cdf(min(max(RARE_PAIRS / pairs, 0.002), 0.1))
    deviates = rarest - np.linspace(0, FITTED_DEVIATIONS, 12)
    spread, middle = np.polyfit(deviates, np.quantile(scores, list(map(_NORMAL.cdf, deviates))), 1)
    middle = np.average([prior.middle, middle], weights=[trust * MIDDLE_TRUST, pairs])
    spread = np.average([prior.spread, max(spread, 0)], weights=[trust, pairs - 1])
    return Tail(middle=middle, spread=spread)


def cautious(tail: Tail, pairs: int) -> Tail:
    """Allow for the chance that these few pairs of people are less alike than most."""
    error = CAUTION * tail.spread / math.sqrt(pairs + FEWEST_PRIOR_PAIRS)
    return Tail(middle=tail.middle + error, spread=tail.spread + error)


def held_out_scores(
    fit: Callable[[Sequence[EmbeddedSteps]], Plda], people: Sequence[EmbeddedSteps], sided: bool
) -> HeldOutScores:
    folds, by_fold, weight_gaps = min(FOLDS, len(people)), [], []
    for fold in range(min(folds, math.ceil(MOST_HELD_OUT * folds / len(people)))):
        members = [own for place, own in enumerate(people) if place % folds != fold]
        enrolled, left_out = evenly_spaced(members, MOST_TEMPLATES), people[fold::folds]
        looks = _looks(Templates(fit(members), enrolled, sided, 0), left_out, LOOKS + LONE_LOOKS)
        by_fold.append(looks.reshape(len(looks), -1))
        weight_gaps.append(np.subtract.outer(_weights(left_out), _weights(enrolled)).ravel())
    looks, gaps = np.hstack(by_fold), np.concatenate(weight_gaps)
    crossings, lone_steps = looks[: len(LOOKS)].max(axis=0), looks[len(LOOKS) :]
    gain = _gain_at_equal_weight(crossings, gaps)
    return HeldOutScores(crossings + gain, (lone_steps + gain)[np.isfinite(lone_steps)])


def _weights(people: Sequence[EmbeddedSteps]) -> Floats:
    return np.array([own["log_weight"].mean() for own in people])


def _gain_at_equal_weight(scores: Floats, weight_gaps: Floats) -> Floats:
    """Return how much more each pair's gait would score if the two weighed the same.

    People of one weight walk a little more alike, and it is they whom weight does not turn away.
    """
    unlike = 1 - np.exp(-((weight_gaps / LIKE_WEIGHT) ** 2))
    centred = unlike - unlike.mean()
    return TAIL_GAIN * max(-centred @ scores / (centred @ centred + 1), 0) * unlike


def _looks(
    templates: Templates, strangers: Sequence[EmbeddedSteps], looks: Sequence[tuple[int, int]]
) -> Floats:
    """Return (looks, strangers, members). It is minus infinity where a look has no step."""
    steps, owner = joined(strangers)
    foot, projected = 2 * owner + steps["foot"], templates.plda.project(steps["embedding"])
    order = np.argsort(foot, kind="stable")
    place = np.empty_like(order)
    place[order] = np.arange(len(order)) - np.searchsorted(foot[order], foot[order])
    scores = np.full((len(looks), len(strangers), len(templates.person)), -np.inf)
    for look, by_row in zip(looks, scores, strict=True):
        taken = place < np.take(look, steps["foot"])
        counts = np.bincount(foot[taken], minlength=2 * len(strangers)).reshape(-1, 2)
        sums = group_sums(projected[taken], foot[taken], counts.size).reshape(len(counts), 2, -1)
        feet = sums / counts.clip(1)[..., None].astype(np.float32)
        for kind in {(left, right) for left, right in counts.tolist()} - {(0, 0)}:
            theirs = (counts == kind).all(axis=1)
            ratios = templates.gait_ratios(feet[theirs], kind)
            by_row[theirs] = templates.comparison(kind).standardised(ratios, templates.kinds)
    return templates.best_by_person(scores)


def weight_ratios(log_weight: Floats, variance: Floats) -> tuple[Floats, Floats]:
    """Return what body weight adds to members' scores against each other, as a histogram."""
    table = weight.log_ratio(log_weight[:, None, None], weight.mixtures(log_weight, variance))
    others = ~np.eye(len(table), dtype=bool)
    # Few members may differ in weight by chance, though the people who pass their door do not.
    weights = np.where(others, 0.5, SAME_WEIGHT_PAIRS / len(table))
    shares, edges = np.histogram(table, WEIGHT_SAMPLES, weights=weights)
    return edges[1:], shares / shares.sum()


def level_reached(rate: float, by_gait: Floats, by_weight: tuple[Floats, Floats]) -> float:
    """Return the score that this share of strangers reach, with their gait and weight together.

    `by_gait` is the gait score at each of `DEVIATES` above the middle of a `Tail`.
    """
    ratios, shares = by_weight
    gait_alone = np.interp(-_NORMAL.inv_cdf(rate), DEVIATES, by_gait)
    levels = np.linspace(gait_alone + ratios.min(), gait_alone + ratios.max(), 32)
    rates = np.exp(np.interp(levels[:, None] - ratios, by_gait, _LOG_TAIL)) @ shares
    return float(np.interp(-math.log(rate), -np.log(rates), levels))
