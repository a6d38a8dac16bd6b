"""Fits the PLDA to a gallery. Each estimate is drawn towards the model's prior.

So an empty gallery has the prior, and a large one its own statistics.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from treadid.model.metadata import ModelInfo
from treadid.scoring.coverage import covered_values, part_numbers
from treadid.scoring.plda import Plda
from treadid.scoring.steps import Steps, joined, totals
from treadid.signals import Floats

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


class Sample(NamedTuple):
    centre: Floats
    noise: Observations
    person: Observations
    asymmetry: Observations


def sample_of(values: Floats, steps: Steps, owner: NDArray[np.intp], people: int) -> Sample:
    """Split steps' values, which are about the prior's centre, into the terms of the model."""
    foot, share = 2 * owner + steps["foot"], steps["share"][:, None].astype(np.float64)
    counts = np.bincount(foot, minlength=2 * people)
    means = totals(values * share, foot, 2 * people) / totals(share, foot, 2 * people).clip(1e-9)
    residuals = ((values - means[foot]) * np.sqrt(share))[counts[foot] > 1]
    if len(residuals):
        squares = np.vecdot(residuals, residuals)[:, None] + 1e-30
        residuals *= np.sqrt(np.minimum(1, LARGEST_RESIDUAL * np.median(squares) / squares))
    feet, feet_seen = means.reshape(people, 2, -1), (counts.reshape(people, 2) > 0).sum(axis=1)
    persons = feet.sum(axis=1) / feet_seen[:, None]
    centre = persons.sum(axis=0) / (people + CENTRE_PRIOR_PEOPLE)
    asymmetries = (feet[:, 0] - feet[:, 1])[feet_seen == 2] / 2
    return Sample(
        centre,
        Observations(residuals, len(values) - int(np.count_nonzero(counts))),
        Observations(persons - centre, people),
        Observations(asymmetries, len(asymmetries)),
    )


def fit_plda(info: ModelInfo, width: int, coverage: int, people: Sequence[Steps]) -> Plda:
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
        sample = sample_of(values, steps, owner, len(people))
        centre[used] += sample.centre
        # The prior gives proportions. How large embeddings are at this site, the gallery shows.
        expected_square = sum(matrix.diagonal()[used].mean() for matrix in expected)
        scale = (np.square(values).mean() + 1e-30) / expected_square
    else:
        nothing = Observations(np.empty((0, used.sum())), 0)
        sample = Sample(centre, nothing, nothing, nothing)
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
