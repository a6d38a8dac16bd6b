"""People's templates under one PLDA, and the scores of probes against them.

Each template is a row of a table: an estimate of the person's left and right step, and of their
body weight. Everyone has one row for all their steps together. Someone with several ways of walking
also has a row for each way. Where the floor cannot tell left from right, every row is there a
second time with its feet swapped. `scorer.py` explains the score.
"""

from collections.abc import Sequence
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from treadid.model.inputs import Floats32
from treadid.scoring import weight
from treadid.scoring.embeddings import (
    Counts,
    EmbeddedSteps,
    Probe,
    foot_averaging,
    group_sums,
    joined,
)
from treadid.scoring.plda import Comparison, Plda, run_graph
from treadid.signals import Floats

Rows = NDArray[np.int64]

# A template's weight is mostly that of the latest passes: a pass counts e times less for each such
# span by which it is older than the person's newest.
_WEIGHT_MEMORY_DAYS = 14
_CHUNK_PEOPLE = 1000  # bounds the memory that a large gallery takes while it is prepared
# The search's one-byte templates stay within 7 bits, because x86 processors without VNNI would
# overflow when they add up larger products.
_ROUGH_LEVELS = 63
# The scale and zero point that turn a probe's projected values, which lie within ±1, into bytes.
QUERY_STEP, QUERY_ZERO = 1 / 127, 128


class Templates:
    """A table of templates. Thread-safe.

    `sided` says whether left feet need only be compared with left feet. `today` counts days from
    1970, and sets how far weights may have drifted.
    """

    def __init__(
        self, plda: Plda, people: Sequence[EmbeddedSteps], sided: bool, today: float
    ) -> None:
        chunks = [
            _averages_of(plda, people[first : first + _CHUNK_PEOPLE], first, today)
            for first in range(0, len(people), _CHUNK_PEOPLE)
        ]
        if not sided:
            chunks += [c._replace(feet=c.feet[:, ::-1], counts=c.counts[:, ::-1]) for c in chunks]
        rows = _Averages(*map(np.concatenate, zip(*chunks, strict=True)))
        self.plda, self._people = plda, len(people)
        self.person = rows.person  # whose each row is, as an index into `people`
        self.most_rows = int(np.bincount(rows.person).max())  # that any one person has
        self.log_weight, self.weight_variance = rows.log_weight, rows.weight_variance
        # Rows with the same (left, right) counts share their covariances, and are of one "kind".
        # A complex number holds each pair of counts, so that `unique` can sort the pairs quickly.
        kinds, self.kinds = np.unique(_rounded(rows.counts) @ [1, 1j], return_inverse=True)
        self._counts = [(kind.real, kind.imag) for kind in kinds.tolist()]
        self.means = rows.feet  # (rows, 2, dimensions), shrunk towards the centre below
        for kind, gains in enumerate(plda.gains(np.array(self._counts)).astype(np.float32)):
            own = self.kinds == kind
            self.means[own] = np.einsum("ijk,njk->nik", gains, rows.feet[own])
        self._comparisons: dict[Counts, Comparison] = {}
        self._weight_terms: dict[float, Floats] = {}

    def score(self, probe: Probe, rows: Rows) -> Floats:
        """Return a probe's score against each of these rows."""
        feet = probe.foot_means(self.plda.project(probe.embeddings))
        ratios = self.gait_ratios(feet, probe.counts, rows)[0]
        terms = self.weight_terms(probe.weight_error)[rows]
        return self.combined(ratios, probe.log_weight, terms)

    def search(self, probe: Probe, count: int) -> tuple[Rows, Floats]:
        """Return the `count` rows whose gait is closest to a probe, in no order, and their scores.

        One graph ranks all the rows roughly, and then scores the best few just as `score` would.
        """
        foot_shares, counts = foot_averaging(probe.feet, probe.shares)
        feeds = self._search_index | self.comparison(counts).feeds
        feeds["steps"], feeds["foot_shares"] = probe.embeddings, foot_shares
        feeds["count"] = _as_array(min(count, len(self.person)))
        rows, ratios = run_graph("search", feeds)
        terms = self.weight_terms(probe.weight_error).take(rows, axis=0)
        return rows, self.combined(ratios[0], probe.log_weight, terms)

    def combined(self, ratios: Floats32, log_weight: Floats | float, enrolled: Floats) -> Floats:
        """Return the score: the evidence of gait plus that of body weight.

        `ratios` come from `gait_ratios`, and `enrolled` holds the same rows of `weight_terms`.
        """
        return ratios / self.plda.overconfidence + weight.log_ratio(log_weight, enrolled)

    def gait_ratios(self, feet: Floats32, counts: Counts, rows: Rows | None = None) -> Floats32:
        """Return the PLDA's log-likelihood ratios, shaped (probes, rows).

        `feet` holds each probe's mean projected left and right step, of `counts` steps.
        """
        chosen = np.arange(len(self.person)) if rows is None else rows
        feeds: dict[str, NDArray[Any]]
        feeds = {"feet": feet, "rows": chosen, "means": self.means, "kinds": self.kinds}
        return run_graph("score", feeds | self.comparison(counts).feeds)[0]

    def weight_terms(self, probe_error: float) -> Floats:
        """Return each row's `weight.mixtures`, for probes whose weight has this standard error."""
        if probe_error not in self._weight_terms:
            variance = self.weight_variance + probe_error**2
            self._weight_terms[probe_error] = weight.mixtures(self.log_weight, variance)
        return self._weight_terms[probe_error]

    def comparison(self, counts: Counts) -> Comparison:
        """Return the PLDA's terms for a probe of this many (left, right) steps."""
        if counts not in self._comparisons:
            self._comparisons[counts] = self.plda.comparison(np.array(self._counts), counts)
        return self._comparisons[counts]

    def step_counts(self, row: int) -> Counts:
        """Return how many (left, right) steps a row was made from."""
        return self._counts[self.kinds[row]]

    def best_by_person(self, by_row: NDArray[Any]) -> NDArray[Any]:
        """Turn scores shaped (..., rows) into each person's best, shaped (..., people)."""
        order = np.argsort(self.person, kind="stable")
        starts = np.searchsorted(self.person[order], np.arange(self._people))
        return np.maximum.reduceat(by_row[..., order], starts, axis=-1)

    def prepare(self) -> None:
        """Build the search index in advance, so that the first search need not wait."""
        self._search_index  # noqa: B018

    @cached_property
    def _search_index(self) -> dict[str, NDArray[Any]]:
        """The inputs of the `search` graph that do not depend on the probe.

        The rough ranking is the gait ratio of a probe with one whole step of each foot, with the
        probe's squared terms taken at their expected values. What remains is linear in the probe:
        one product with a matrix of bytes, then a scale and a bias for each row.
        """
        plda, feeds, dimensions = self.plda, self.comparison((1, 1)).feeds, self.means.shape[2]
        precisions = feeds["precisions"].reshape(-1, 3, dimensions)
        foot_variance = plda.within + plda.between + plda.asymmetry
        squares = [foot_variance, foot_variance, 4 * plda.between + 2 * plda.within]
        constants = (feeds["constants"] - (precisions * squares).sum(axis=(1, 2))) / 2
        templates = np.empty((2 * dimensions, len(self.person)), np.int8)
        scale, bias = np.empty((2, len(self.person)), np.float32)
        for first in range(0, len(self.person), _CHUNK_PEOPLE):
            rows = slice(first, first + _CHUNK_PEOPLE)
            means, precision = self.means[rows], precisions[self.kinds[rows]]
            linear = precision[:, :2] * means + precision[:, 2:] * means.sum(1, keepdims=True)
            linear, means = linear.reshape(len(means), -1), means.reshape(len(means), -1)
            step = np.abs(linear).max(axis=1).clip(1e-20) / _ROUGH_LEVELS
            levels = np.rint(linear / step[:, None])
            templates[:, rows], scale[rows] = levels.T, step * QUERY_STEP
            bias[rows] = constants[self.kinds[rows]] - np.vecdot(linear, means) / 2
            bias[rows] -= scale[rows] * QUERY_ZERO * levels.sum(axis=1)
        return {
            "projection": plda.projection,
            "offset": plda.offset,
            "rough_templates": templates,
            "rough_scale": scale,
            "rough_bias": bias,
            "means": self.means,
            "kinds": self.kinds,
        }


class _Averages(NamedTuple):
    """The averages of the steps behind each row."""

    person: NDArray[np.intp]
    feet: Floats32  # (rows, 2, dimensions): the mean projected step of each foot
    counts: Floats  # (rows, 2): the steps behind those means
    log_weight: Floats
    weight_variance: Floats  # of the measurement, plus the drift until today


def _averages_of(
    plda: Plda, people: Sequence[EmbeddedSteps], first_person: int, today: float
) -> _Averages:
    """Average each person's steps: all of them together, and those of each way of walking."""
    steps, owner = joined(people)
    ways = steps["way"].max().item() + 1
    way, share = owner * ways + steps["way"], steps["share"]
    # A step's body weight counts by its share, its precision and how recent it is.
    newest = np.maximum.reduceat(steps["day"], np.searchsorted(owner, np.arange(len(people))))
    age = ((newest[owner] - steps["day"]) / _WEIGHT_MEMORY_DAYS).astype(np.float64).clip(max=500)
    trust = share / steps["weight_error"] ** 2 * np.exp(-age)
    weighings = [np.ones(len(steps)), steps["log_weight"], steps["weight_error"] ** 2, steps["day"]]
    foot, cells = 2 * way + steps["foot"], len(people) * ways
    sums = (
        group_sums(plda.project(steps["embedding"]) * share[:, None], foot, 2 * cells),
        group_sums(share.astype(np.float64), foot, 2 * cells),
        group_sums(np.transpose(trust * weighings), way, cells),
    )
    feet, counts, weighed = (some.reshape(len(people), ways, -1) for some in sums)
    # A way gets a row only if the person has other steps too. Way 0 becomes the row of them all.
    has_way = counts.any(axis=2)
    has_row = has_way & (has_way.sum(axis=1, keepdims=True) > 1)
    for some in (feet, counts, weighed):
        some[:, 0] = some.sum(axis=1)
    has_row[:, 0] = True
    counts, weighed = counts[has_row], weighed[has_row]
    means = feet[has_row].reshape(len(counts), 2, -1) / counts.clip(1e-9)[..., None].astype("f4")
    log_weight, variance, day = weighed[:, 1:].T / weighed[:, 0]
    variance += weight.drift_variance(today - day)
    return _Averages(first_person + np.nonzero(has_row)[0], means, counts, log_weight, variance)


def _rounded(counts: Floats) -> Floats:
    """Round counts to values about a fifth apart, so that there are few kinds of template."""
    return np.where(counts > 0, 2 ** (np.round(4 * np.log2(counts.clip(0.01))) / 4), 0)


@lru_cache
def _as_array(count: int) -> Rows:
    """Cached, because making a small array is a measurable share of a search's time."""
    return np.array([count], np.int64)
