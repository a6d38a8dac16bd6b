"""People's templates under one PLDA, and the scores of probes against them.

A person has a row for all their steps together. One who has several ways of walking has a row for
each as well. Where the side of a foot is unknown, every row is there again with its feet swapped.
"""

from collections.abc import Sequence
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from treadid.model.inputs import Floats32
from treadid.scoring import plda, weight
from treadid.scoring.embeddings import (
    Counts,
    EmbeddedSteps,
    Probe,
    foot_averaging,
    group_sums,
    joined,
)
from treadid.scoring.plda import Comparison, Plda
from treadid.signals import Floats

Rows = NDArray[np.int64]

WEIGHT_MEMORY_DAYS = 14  # a person's weight is mostly that of their latest passes
CHUNK_PEOPLE = 1000  # bounds the memory that a large gallery takes while it is prepared
# Rough templates stay within 7 bits, or x86 processors without VNNI would overflow their sums.
ROUGH_LEVELS = 63
QUERY_STEP, QUERY_ZERO = 1 / 127, 128  # a projected value, which is within 1, as a byte


class _Rows(NamedTuple):
    person: NDArray[np.intp]
    feet: Floats32  # (rows, 2, dimensions): the mean of each foot's steps
    counts: Floats
    log_weight: Floats
    weight_variance: Floats


class Templates:
    """Thread-safe. `today` counts days from 1970, and sets how far weights may have drifted."""

    def __init__(
        self, plda: Plda, people: Sequence[EmbeddedSteps], sided: bool, today: float
    ) -> None:
        chunks = [
            _rows_of(plda, people[first : first + CHUNK_PEOPLE], first, today)
            for first in range(0, len(people), CHUNK_PEOPLE)
        ]
        if not sided:
            chunks += [c._replace(feet=c.feet[:, ::-1], counts=c.counts[:, ::-1]) for c in chunks]
        rows = _Rows(*map(np.concatenate, zip(*chunks, strict=True)))
        self.plda, self.people, self.person = plda, len(people), rows.person
        self.most_rows = int(np.bincount(rows.person).max())  # of one person
        self.log_weight, self.weight_variance = rows.log_weight, rows.weight_variance
        # Rows of one kind have as many steps of each foot, and so the same covariance.
        kinds, self.kinds = np.unique(_rounded(rows.counts) @ [1, 1j], return_inverse=True)
        self._counts = [(kind.real, kind.imag) for kind in kinds.tolist()]
        self.means = rows.feet
        for kind, gains in enumerate(plda.gains(np.array(self._counts)).astype(np.float32)):
            own = self.kinds == kind
            self.means[own] = np.einsum("ijk,njk->nik", gains, rows.feet[own])
        self._comparisons: dict[Counts, Comparison] = {}
        self._weights: dict[float, Floats] = {}

    def prepare(self) -> None:
        """Build the index now, so that the first search need not."""
        self._index  # noqa: B018

    def row_counts(self, row: int) -> Counts:
        return self._counts[self.kinds[row]]

    def comparison(self, counts: Counts) -> Comparison:
        if counts not in self._comparisons:
            self._comparisons[counts] = self.plda.comparison(np.array(self._counts), counts)
        return self._comparisons[counts]

    def gait_ratios(self, feet: Floats32, counts: Counts, rows: Rows | None = None) -> Floats32:
        """Return the PLDA's log-likelihood ratios, (probes, rows), of projected mean feet."""
        chosen = np.arange(len(self.person)) if rows is None else rows
        feeds: dict[str, NDArray[Any]]
        feeds = {"feet": feet, "rows": chosen, "means": self.means, "kinds": self.kinds}
        return plda.run("score", feeds | self.comparison(counts).feeds)[0]

    def weights(self, error: float) -> Floats:
        """Return each row's body weight, ready to be compared with one of this standard error."""
        if error not in self._weights:
            self._weights[error] = weight.mixtures(self.log_weight, self.weight_variance + error**2)
        return self._weights[error]

    def combined(self, ratios: Floats32, log_weight: Floats | float, enrolled: Floats) -> Floats:
        """Return the score: the evidence of gait and that of body weight, added."""
        return ratios / self.plda.overconfidence + weight.log_ratio(log_weight, enrolled)

    def score(self, probe: Probe, rows: Rows) -> Floats:
        feet = probe.foot_means(self.plda.project(probe.embeddings))
        ratios = self.gait_ratios(feet, probe.counts, rows)[0]
        return self.combined(ratios, probe.log_weight, self.weights(probe.weight_error)[rows])

    def search(self, probe: Probe, count: int) -> tuple[Rows, Floats]:
        """Return the `count` rows whose gait is closest, in no order, and their scores."""
        foot_shares, counts = foot_averaging(probe.feet, probe.shares)
        feeds = self._index | self.comparison(counts).feeds
        feeds["steps"], feeds["foot_shares"] = probe.embeddings, foot_shares
        feeds["count"] = _as_array(min(count, len(self.person)))
        rows, ratios = plda.run("search", feeds)
        weights = self.weights(probe.weight_error).take(rows, axis=0)
        return rows, self.combined(ratios[0], probe.log_weight, weights)

    def best_by_person(self, by_row: NDArray[Any]) -> NDArray[Any]:
        """Turn (..., rows) into (..., people)."""
        order = np.argsort(self.person, kind="stable")
        starts = np.searchsorted(self.person[order], np.arange(self.people))
        return np.maximum.reduceat(by_row[..., order], starts, axis=-1)

    @cached_property
    def _index(self) -> dict[str, NDArray[Any]]:
        """What the `search` graph reads. It ranks roughly as for a probe of two whole steps."""
        feeds, dimensions = self.comparison((1, 1)).feeds, self.means.shape[2]
        precisions = feeds["precisions"].reshape(-1, 3, dimensions)
        # A probe's squares are taken at their expected values.
        plda = self.plda
        foot_variance = plda.noise + plda.person + plda.asymmetry
        squares = [foot_variance, foot_variance, 4 * plda.person + 2 * plda.noise]
        constants = (feeds["constants"] - (precisions * squares).sum(axis=(1, 2))) / 2
        templates = np.empty((2 * dimensions, len(self.person)), np.int8)
        scale, bias = np.empty((2, len(self.person)), np.float32)
        for first in range(0, len(self.person), CHUNK_PEOPLE):
            rows = slice(first, first + CHUNK_PEOPLE)
            means, precision = self.means[rows], precisions[self.kinds[rows]]
            linear = precision[:, :2] * means + precision[:, 2:] * means.sum(1, keepdims=True)
            linear, means = linear.reshape(len(means), -1), means.reshape(len(means), -1)
            step = np.abs(linear).max(axis=1).clip(1e-20) / ROUGH_LEVELS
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


def _rows_of(plda: Plda, people: Sequence[EmbeddedSteps], first: int, today: float) -> _Rows:
    steps, owner = joined(people)
    ways = steps["way"].max().item() + 1
    way, share = owner * ways + steps["way"], steps["share"]
    newest = np.maximum.reduceat(steps["day"], np.searchsorted(owner, np.arange(len(people))))
    age = ((newest[owner] - steps["day"]) / WEIGHT_MEMORY_DAYS).astype(np.float64).clip(max=500)
    trust = share / steps["weight_error"] ** 2 * np.exp(-age)
    weighings = [np.ones(len(steps)), steps["log_weight"], steps["weight_error"] ** 2, steps["day"]]
    foot, cells = 2 * way + steps["foot"], len(people) * ways
    sums = (
        group_sums(plda.project(steps["embedding"]) * share[:, None], foot, 2 * cells),
        group_sums(share.astype(np.float64), foot, 2 * cells),
        group_sums(np.transpose(trust * weighings), way, cells),
    )
    feet, counts, weighed = (some.reshape(len(people), ways, -1) for some in sums)
    has_way = counts.any(axis=2)
    has_row = has_way & (has_way.sum(axis=1, keepdims=True) > 1)
    for some in (feet, counts, weighed):  # way 0 becomes the person as a whole
        some[:, 0] = some.sum(axis=1)
    has_row[:, 0] = True
    counts, weighed = counts[has_row], weighed[has_row]
    means = feet[has_row].reshape(len(counts), 2, -1) / counts.clip(1e-9)[..., None].astype("f4")
    log_weight, variance, day = weighed[:, 1:].T / weighed[:, 0]
    variance += weight.drift_variance(today - day)
    return _Rows(first + np.nonzero(has_row)[0], means, counts, log_weight, variance)


def _rounded(counts: Floats) -> Floats:
    """Round to steps of about a fifth, which keeps the kinds of template few."""
    return np.where(counts > 0, 2 ** (np.round(4 * np.log2(counts.clip(0.01))) / 4), 0)


@lru_cache
def _as_array(count: int) -> Rows:
    return np.array([count], np.int64)
