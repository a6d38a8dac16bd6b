"""Runs the graphs that project steps, and score and search templates.

export/treadid_export/scoring_graphs.py defines them.

The model of gait behind every score: probabilistic linear discriminant analysis (PLDA).

A step's embedding is `centre + person + asymmetry + noise` for the left foot, and the same with
the asymmetry subtracted for the right. After `project` the dimensions are independent, so each
needs only a 2 x 2 covariance over the two feet. Such arrays are shaped (..., 2, 2, dimensions).
docs/reference/model-card.md has the equations.

Fits the PLDA to a gallery. Each estimate is drawn towards the model's prior.

So an empty gallery has the prior, and a large one its own statistics.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from importlib.resources import files
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from treadid.model.inputs import Floats32
from treadid.model.metadata import ModelInfo
from treadid.model.runtime import open_session
from treadid.scoring.embeddings import (
    EmbeddedSteps,
    covered_values,
    group_sums,
    joined,
    part_numbers,
)
from treadid.signals import Floats

Graph = Literal["project", "score", "search"]


def run(graph: Graph, feeds: dict[str, NDArray[Any]]) -> list[NDArray[Any]]:
    session, outputs = _session(graph)
    return session.run(outputs, feeds)


@cache
def _session(graph: Graph) -> tuple[Any, list[str]]:
    session = open_session(files("treadid.scoring").joinpath(f"graphs/{graph}.onnx").read_bytes())
    return session, [output.name for output in session.get_outputs()]


# The steps of one visit share a pace, shoes and a mood, so no number of them shows the person
# exactly. What they share varies by these fractions of the noise and of the spread between people.
VISIT_NOISE, VISIT_SPREAD = 0.4, 0.07
CEILING = 1.25  # no ratio exceeds a stranger's by more than this many times the right person's lead
OVERCONFIDENCE = 0.42  # times the root of the dimensions
NO_STEP = 1e-6  # stands for a count of zero, whose noise is infinite
SAME_FOOT, OTHER_FOOT = np.eye(2)[..., None], np.eye(2)[::-1, :, None]


class Comparison(NamedTuple):
    """How a probe of some number of steps is scored against each kind of template."""

    feeds: dict[str, Floats32]  # for the `score` and `search` graphs
    # What the model expects of each kind's log-likelihood ratio.
    stranger_mean: Floats
    stranger_deviation: Floats
    genuine_lead: Floats  # of the right person's mean over a stranger's

    def standardised(self, ratios: NDArray[Any], kinds: NDArray[np.intp]) -> Floats:
        """Return ratios in standard deviations above a stranger's, on a scale without a ceiling.

        A ratio is much like a cosine, which cannot rise far above that of the right person. So a
        high one is stretched as a cosine is, by Fisher's transform.
        """
        ceiling = CEILING * self.genuine_lead[kinds]
        lead = (ratios - self.stranger_mean[kinds]) / ceiling
        stretched = np.where(lead > 0, np.arctanh(lead.clip(0, 0.999)), lead)
        return stretched * ceiling / self.stranger_deviation[kinds]

    def ratios(self, standardised: Floats, kind: int) -> Floats:
        """Undo `standardised`."""
        ceiling = CEILING * self.genuine_lead[kind]
        stretched = standardised * self.stranger_deviation[kind] / ceiling
        return self.stranger_mean[kind] + ceiling * np.minimum(np.tanh(stretched), stretched)


@dataclass(frozen=True, eq=False)
class Plda:
    projection: Floats32  # (values, dimensions)
    offset: Floats32
    # Variances in each dimension. All of them together add up to 1, a projected step's length.
    noise: Floats
    person: Floats
    asymmetry: Floats

    @cached_property
    def overconfidence(self) -> float:
        """The factor by which ratios overstate the evidence: dimensions are not independent."""
        return OVERCONFIDENCE * len(self.noise) ** 0.5

    def project(self, embeddings: NDArray[Any]) -> Floats32:
        """Return each step as a unit vector, which keeps an odd step from deciding a match."""
        steps = embeddings.astype(np.float32)
        feeds = {"steps": steps, "projection": self.projection, "offset": self.offset}
        return run("project", feeds)[0]

    def gains(self, counts: NDArray[Any]) -> Floats:
        """Return what turns the mean of (left, right) steps into the best guess at the person."""
        return _product(self._between, _inverse(self._between + self._error(counts)))

    def comparison(self, enrolled: NDArray[Any], probe: tuple[float, float]) -> Comparison:
        """`enrolled` is (kinds, 2): the left and right steps behind each kind of template."""
        known = _product(self.gains(enrolled), self._between)
        stranger = self._between + self._error(np.array(probe))
        genuine = stranger - known
        precision = _inverse(genuine)
        constants = np.log(_determinant(stranger) / _determinant(genuine)).sum(axis=-1)
        feeds = {
            "precisions": _without_cross_terms(precision),
            "stranger_precision": _without_cross_terms(_inverse(stranger)),
            "constants": constants.astype(np.float32),
        }
        pull = _product(precision, known)
        variance = _trace(_product(pull, _product(precision, stranger)))
        return Comparison(feeds, constants / 2 - _trace(pull), np.sqrt(variance), _trace(pull))

    @property
    def _between(self) -> Floats:
        person, asymmetry = self.person, self.asymmetry
        return SAME_FOOT * (person + asymmetry) + OTHER_FOOT * (person - asymmetry)

    def _error(self, counts: NDArray[Any]) -> Floats:
        """Return the covariance of the mean of one visit's steps about the person.

        A count below 1 is a step that was seen in part. What is missing of it is unknown, and so
        varies as much as any step does.
        """
        counts = np.maximum(counts, NO_STEP)[..., None, None]
        noise = (VISIT_NOISE + 1 / np.maximum(counts, 1)) * self.noise
        unseen = np.maximum(1 / counts - 1, 0) * (self.noise + self.person + self.asymmetry)
        return SAME_FOOT * (noise + unseen) + VISIT_SPREAD * self._between


def _product(one: Floats, other: Floats) -> Floats:
    return np.einsum("...ijk,...jlk->...ilk", one, other)


def _trace(matrices: Floats) -> Floats:
    return np.einsum("...iik->...", matrices)


def _determinant(matrices: Floats) -> Floats:
    return matrices[..., 0, 0, :] * matrices[..., 1, 1, :] - matrices[..., 0, 1, :] ** 2


def _inverse(symmetric: Floats) -> Floats:
    adjugate = symmetric[..., ::-1, ::-1, :] * (SAME_FOOT - OTHER_FOOT)
    return adjugate / _determinant(symmetric)[..., None, None, :]


def _without_cross_terms(symmetric: Floats) -> Floats32:
    """Return a quadratic form's coefficients of left^2, right^2 and (left + right)^2."""
    left, right, cross = symmetric[..., 0, 0, :], symmetric[..., 1, 1, :], symmetric[..., 0, 1, :]
    return np.concatenate([left - cross, right - cross, cross], axis=-1, dtype=np.float32)


# How many of the gallery's own observations the prior counts for. The size of a variance is soon
# learnt, but the shape of a covariance has far more numbers in it.
CENTRE_PRIOR_PEOPLE = 0.5
SIZE_PRIOR_STEPS, SHAPE_PRIOR_STEPS = 4, 200
SIZE_PRIOR_PEOPLE, SHAPE_PRIOR_PEOPLE_A_VALUE = 3, 0.55
# A stumble, or another's step enrolled by mistake, counts as this many typical squared residuals.
LARGEST_RESIDUAL = 2
# Of the noise, the person and the asymmetry, for a model that has no prior.
USUAL_VARIANCES = (1, 1, 0.3)
# The difference between a person's feet is small, so much of what few steps show of it is noise.
ASYMMETRY_TRUST = 0.75
# Steps that were enrolled in one go can repeat more closely than anyone walks from day to day. So
# the noise is at least this share of the spread between people.
LEAST_NOISE = 0.2


class Observations(NamedTuple):
    """Rows whose scatter estimates one covariance."""

    rows: Floats
    freedom: int  # their degrees of freedom


class Decomposition(NamedTuple):
    centre: Floats
    noise: Observations
    person: Observations
    asymmetry: Observations


def decompose(
    values: Floats, steps: EmbeddedSteps, owner: NDArray[np.intp], people: int
) -> Decomposition:
    """Split steps' values, which are about the prior's centre, into the terms of the model."""
    foot, share = 2 * owner + steps["foot"], steps["share"][:, None].astype(np.float64)
    counts = np.bincount(foot, minlength=2 * people)
    means = group_sums(values * share, foot, 2 * people) / group_sums(share, foot, 2 * people).clip(
        1e-9
    )
    residuals = ((values - means[foot]) * np.sqrt(share))[counts[foot] > 1]
    if len(residuals):
        squares = np.vecdot(residuals, residuals)[:, None] + 1e-30
        residuals *= np.sqrt(np.minimum(1, LARGEST_RESIDUAL * np.median(squares) / squares))
    feet, feet_seen = means.reshape(people, 2, -1), (counts.reshape(people, 2) > 0).sum(axis=1)
    persons = feet.sum(axis=1) / feet_seen[:, None]
    centre = persons.sum(axis=0) / (people + CENTRE_PRIOR_PEOPLE)
    asymmetries = (feet[:, 0] - feet[:, 1])[feet_seen == 2] / 2
    return Decomposition(
        centre,
        Observations(residuals, len(values) - int(np.count_nonzero(counts))),
        Observations(persons - centre, people),
        Observations(asymmetries, len(asymmetries)),
    )


def fit_plda(info: ModelInfo, width: int, coverage: int, people: Sequence[EmbeddedSteps]) -> Plda:
    """Fit to the values that steps of this coverage have. There need be no people."""
    prior, used = info.prior, covered_values(info.parts, width, coverage)
    centre = np.array(prior.centre) if prior.centre else np.zeros(width)
    if prior.covariances:
        expected = [covariance.matrix() for covariance in prior.covariances]
    else:
        expected = [variance * np.eye(width) for variance in USUAL_VARIANCES]
    scale = 1.0
    if people:
        steps, owner = joined(people)
        values = steps["embedding"].astype(np.float64)
        # Values that are zero for everyone, as twist is on some plates, were never measured.
        used = used & values.any(axis=0) if values[:, used].any() else used
        values = (values - centre)[:, used]
        sample = decompose(values, steps, owner, len(people))
        centre[used] += sample.centre
        # The prior gives proportions. How large embeddings are at this site, the gallery shows.
        expected_square = sum(matrix.diagonal()[used].mean() for matrix in expected)
        scale = (np.square(values).mean() + 1e-30) / expected_square
    else:
        nothing = Observations(np.empty((0, used.sum())), 0)
        sample = Decomposition(centre, nothing, nothing, nothing)
    part = part_numbers(info.parts, width)[used]
    noise, person, asymmetry = (scale * matrix[used][:, used] for matrix in expected)
    people_prior = SHAPE_PRIOR_PEOPLE_A_VALUE * len(part)
    within = _covariance(sample.noise, noise, part, SIZE_PRIOR_STEPS, SHAPE_PRIOR_STEPS)
    between = _covariance(sample.person, person, part, SIZE_PRIOR_PEOPLE, people_prior)
    apart = _covariance(sample.asymmetry, asymmetry, part, SIZE_PRIOR_PEOPLE, people_prior)
    within += max(LEAST_NOISE * between.trace() - within.trace(), 0) * noise / noise.trace()
    axes, diagonals = _diagonalise(within, between, ASYMMETRY_TRUST * apart)
    projection = np.zeros((width, len(axes)), np.float32)
    projection[used] = axes
    return Plda(projection, (-centre @ projection).astype(np.float32), *diagonals)


def _covariance(
    seen: Observations,
    expected: Floats,
    part: NDArray[np.intp],
    size_prior: int,
    shape_prior: float,
) -> Floats:
    """Draw a covariance towards the expected one, with its parts resized to what was seen."""
    scatter = seen.rows.T @ seen.rows
    traces, expected_traces = (np.bincount(part, m.diagonal())[part] for m in (scatter, expected))
    resize = np.sqrt((traces / expected_traces + size_prior) / (seen.freedom + size_prior))
    target = expected * resize * resize[:, None]
    return (scatter + shape_prior * target) / (seen.freedom + shape_prior)


def _diagonalise(noise: Floats, person: Floats, asymmetry: Floats) -> tuple[Floats, Floats]:
    """Return axes along which noise and feet are independent, and the three variances on each."""
    whiten = np.linalg.inv(np.linalg.cholesky(noise)).T
    between, rotation = np.linalg.eigh(whiten.T @ (person + asymmetry) @ whiten)
    axes = whiten @ rotation
    apart = (axes * (asymmetry @ axes)).sum(axis=0)
    scale = 1 / ((1 + between) * len(axes))
    return axes * np.sqrt(scale), np.array([np.ones_like(apart), between - apart, apart]) * scale
