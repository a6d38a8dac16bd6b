"""A gallery's scorer for steps of one coverage: its PLDA and its thresholds."""

import math
from collections.abc import Sequence
from functools import cached_property, partial

import numpy as np

from treadid.model.metadata import ModelInfo, Tail
from treadid.scoring import impostors, weight
from treadid.scoring.embeddings import Counts, EmbeddedSteps, Probe, evenly_spaced, is_sided, whole
from treadid.scoring.plda import fit_plda
from treadid.scoring.templates import Templates
from treadid.signals import Floats

MOST_FITTED = 1000  # people; more would hardly change the fit
# Thresholds aim a little below the rate, since a crossing may have more steps than members showed.
AIM = 0.85


class Scorer:
    """It depends on nothing but its arguments, so doors that share a gallery score alike.

    `people` must come in an order that every door agrees on. Thread-safe.
    """

    def __init__(
        self,
        info: ModelInfo,
        width: int,
        coverage: int,
        people: Sequence[EmbeddedSteps],
        today: float,
    ) -> None:
        self._info, self._today = info, today
        self._sided = is_sided(info, coverage)
        self._fit = partial(fit_plda, info, width, coverage)
        self.people = [whole(own) for own in evenly_spaced(people, MOST_FITTED)]
        self.plda = self._fit(self.people)
        self._by_weight: dict[float, tuple[Floats, Floats]] = {}
        self._thresholds: dict[tuple[Counts, Counts, float, float], float] = {}

    def templates(self, people: Sequence[EmbeddedSteps]) -> Templates:
        return Templates(self.plda, people, self._sided, self._today)

    @cached_property
    def _tails(self) -> list[Tail]:
        """Of strangers' crossings, then of their lone steps."""
        prior, pairs = self._info.prior, math.comb(len(self.people), 2)
        tails = prior.strangers
        if pairs:
            held_out = impostors.held_out_scores(self._fit, self.people, self._sided)
            pairs = min(pairs, len(held_out.crossings))
            tails = impostors.fit_tails(held_out, pairs, prior)
        return [impostors.cautious(tail, pairs) for tail in tails]

    def prepare(self) -> None:
        """Do the long part of finding thresholds now, so that the first walk need not."""
        self._tails, self._weight_sample  # noqa: B018

    def threshold(self, templates: Templates, row: int, probe: Probe, rate: float) -> float:
        """Return the score that at most this share of strangers' crossings reach against a row."""
        key = (templates.row_counts(row), probe.counts, probe.weight_error, rate)
        if (threshold := self._thresholds.get(key)) is None:
            tail = self._tail(probe)
            standardised = tail.middle + tail.spread * impostors.DEVIATES
            ratios = templates.comparison(probe.counts).ratios(standardised, templates.kinds[row])
            by_weight = self._weights(probe.weight_error)
            threshold = impostors.level_reached(
                AIM * rate, ratios / self.plda.overconfidence, by_weight
            )
            self._thresholds[key] = threshold
        return threshold

    def deviations(self, templates: Templates, probe: Probe) -> Floats:
        """Return how far each row's score lies above that of a stranger of the same weight."""
        same_weight = weight.log_ratio(
            templates.log_weight[:, None], templates.weights(probe.weight_error)
        )
        scores = templates.score(probe, np.arange(len(same_weight))) - same_weight
        comparison = templates.comparison(probe.counts)
        standardised = comparison.standardised(self.plda.overconfidence * scores, templates.kinds)
        tail = self._tail(probe)
        return (standardised - tail.middle) / tail.spread

    def _tail(self, probe: Probe) -> Tail:
        # A model of pairs counts a pass as one step, and it is an ordinary look.
        return self._tails[probe.is_lone and self._info.inputs.one_step]

    @cached_property
    def _weight_sample(self) -> tuple[Floats, Floats]:
        """Some members' log weights with their variances. With no members, any one weight."""
        if not self.people:
            return np.zeros(1), np.array([weight.STRIDE_ERROR**2])
        members = self.templates(evenly_spaced(self.people, impostors.MOST_TEMPLATES))
        rows = np.unique(members.person, return_index=True)[1]
        return members.log_weight[rows], members.weight_variance[rows]

    def _weights(self, error: float) -> tuple[Floats, Floats]:
        if error not in self._by_weight:
            log_weight, variance = self._weight_sample
            self._by_weight[error] = impostors.weight_ratios(log_weight, variance + error**2)
        return self._by_weight[error]


def rate_for_each(stranger_percent: float, people: int) -> float:
    """Return how often a stranger may pass for one member, if they are tried against so many."""
    return -math.expm1(math.log1p(-stranger_percent / 100) / people)
