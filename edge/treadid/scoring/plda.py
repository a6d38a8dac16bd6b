"""The gait half of the score: probabilistic linear discriminant analysis (PLDA), and its fit.

The PLDA takes a step's embedding to be a sum of independent normal terms:

    left step  = centre + person + asymmetry + noise
    right step = centre + person - asymmetry + noise

`person` has the between-person covariance. `asymmetry` is how that person's feet differ. `noise`
has the within-person covariance: it is how one person's steps vary. `fit_plda` estimates the centre
and the three covariances from a gallery.

`Plda.project` turns embeddings onto axes along which those terms are independent. Each dimension
can then be treated by itself, with a 2 x 2 covariance over the left and the right foot. With its
variances b (between), a (asymmetry) and w (within):

    S    = [[b + a, b - a], [b - a, b + a]]      how people's two feet vary about the centre
    E(n) = w * diag(0.4 + 1 / n) + 0.07 * S      the error of a mean of n (left, right) steps
    G    = S (S + E(n))^-1                       the gain for a person with n enrolled steps

If their enrolled steps have the mean m, their template is G m: the mean, shrunk towards the centre
because it holds some noise. A probe that is the mean q of r steps has, with U = S + E(r),

    gait = sum over the dimensions of  log Normal(q; G m, U - G S) - log Normal(q; 0, U)

The first density is the genuine one, and the second the impostor's. `Plda.comparison` prepares
the terms that do not depend on q or m, and an ONNX graph does the rest. Arrays of 2 x 2 matrices
are shaped (..., 2, 2, dimensions).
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
    Counts,
    EmbeddedSteps,
    covered_values,
    group_sums,
    joined,
    part_numbers,
)
from treadid.signals import Floats

# The steps of one visit share a pace, shoes and a mood, so no number of them shows the person
# exactly. What they share varies by these fractions of the within- and between-person covariance.
VISIT_WITHIN, VISIT_BETWEEN = 0.4, 0.07
_OVERCONFIDENCE = 0.42  # multiplied by the square root of the number of dimensions
# The highest gait ratio is taken to be: impostor mean + _CEILING * (genuine mean - impostor mean).
_CEILING = 1.25
_NO_STEP = 1e-6  # stands in for a count of zero, which would divide by zero
_SAME_FOOT, _OTHER_FOOT = np.eye(2)[..., None], np.eye(2)[::-1, :, None]

# A fit is an average of the gallery and the model's prior. These say how many of the gallery's own
# observations the prior counts for. The overall size of a covariance is soon learnt, but its shape
# has far more numbers in it, and so needs more.
_CENTRE_PRIOR_PEOPLE = 0.5
_SIZE_PRIOR_STEPS, _SHAPE_PRIOR_STEPS = 4, 200
_SIZE_PRIOR_PEOPLE, _SHAPE_PRIOR_PEOPLE_PER_VALUE = 3, 0.55
# The within-person, between-person and asymmetry variances, for a model that carries no prior.
_DEFAULT_VARIANCES = (1, 1, 0.3)
# A squared residual counts for at most this many times the median one. That limits the effect of a
# stumble, or of another person's step that was enrolled by mistake.
_LARGEST_RESIDUAL = 2
# Only this share of the measured asymmetry is kept. The difference between a person's feet is
# small, so much of what a few steps show of it is noise.
_ASYMMETRY_TRUST = 0.75
# The within-person covariance is at least this share of the between-person one, by their traces.
# Steps that were enrolled in one go can repeat more closely than anyone walks from day to day.
_LEAST_WITHIN = 0.2


class Comparison(NamedTuple):
    """What is needed to score a probe of a given number of steps against each kind of template.

    Templates are of one kind when they hold the same numbers of left and right steps.
    """

    feeds: dict[str, Floats32]  # inputs of the `score` and `search` graphs
    # What the PLDA expects of the gait ratios, for each kind of template.
    impostor_mean: Floats
    impostor_deviation: Floats
    genuine_lead: Floats  # the mean genuine ratio, less `impostor_mean`

    def standardised(self, ratios: NDArray[Any], kinds: NDArray[np.intp]) -> Floats:
        """Return gait ratios in standard deviations above the impostors' mean.

        Projected steps have unit length, so a ratio has a ceiling, as a cosine does, and high ones
        bunch up below it. Fisher's transform (arctanh) stretches them out to a normal shape.
        """
        ceiling = _CEILING * self.genuine_lead[kinds]
        lead = (ratios - self.impostor_mean[kinds]) / ceiling
        stretched = np.where(lead > 0, np.arctanh(lead.clip(0, 0.999)), lead)
        return stretched * ceiling / self.impostor_deviation[kinds]

    def ratios(self, standardised: Floats, kind: int) -> Floats:
        """Turn standardised scores back into gait ratios."""
        ceiling = _CEILING * self.genuine_lead[kind]
        stretched = standardised * self.impostor_deviation[kind] / ceiling
        return self.impostor_mean[kind] + ceiling * np.minimum(np.tanh(stretched), stretched)


@dataclass(frozen=True, eq=False)
class Plda:
    """A fitted PLDA: the projection, and the three variances in each projected dimension."""

    projection: Floats32  # (embedding values, dimensions)
    offset: Floats32  # subtracts the centre
    # Over all the dimensions these add up to 1, the squared length of a projected step.
    within: Floats
    between: Floats
    asymmetry: Floats

    @cached_property
    def overconfidence(self) -> float:
        """The factor by which gait ratios overstate the evidence."""
        return _OVERCONFIDENCE * len(self.within) ** 0.5

    def project(self, embeddings: NDArray[Any]) -> Floats32:
        """Project steps and scale each to unit length, so that no odd step decides a match."""
        steps = embeddings.astype(np.float32)
        feeds = {"steps": steps, "projection": self.projection, "offset": self.offset}
        return run_graph("project", feeds)[0]

    def gains(self, counts: NDArray[Any]) -> Floats:
        """Return G, which turns the mean of this many (left, right) steps into a template."""
        people = self._people_covariance
        return _product(people, _inverse(people + self._error_of_mean(counts)))

    def comparison(self, enrolled: NDArray[Any], probe: Counts) -> Comparison:
        """Prepare to score probes that hold this many (left, right) steps.

        `enrolled` is shaped (kinds, 2): the left and right steps behind each kind of template.
        """
        explained = _product(self.gains(enrolled), self._people_covariance)  # G S
        impostor = self._people_covariance + self._error_of_mean(np.array(probe))  # U
        genuine = impostor - explained
        precision = _inverse(genuine)
        constants = np.log(_determinant(impostor) / _determinant(genuine)).sum(axis=-1)
        feeds = {
            "precisions": _without_cross_terms(precision),
            "stranger_precision": _without_cross_terms(_inverse(impostor)),
            "constants": constants.astype(np.float32),
        }
        # The ratio is a quadratic form in normal vectors, so its mean and variance are traces.
        signal = _product(precision, explained)
        variance = _trace(_product(signal, _product(precision, impostor)))
        return Comparison(feeds, constants / 2 - _trace(signal), np.sqrt(variance), _trace(signal))

    @property
    def _people_covariance(self) -> Floats:
        """S, the covariance of the left and the right foot from person to person."""
        between, asymmetry = self.between, self.asymmetry
        return _SAME_FOOT * (between + asymmetry) + _OTHER_FOOT * (between - asymmetry)

    def _error_of_mean(self, counts: NDArray[Any]) -> Floats:
        """Return E, the covariance of the mean of one visit's steps about the person's true gait.

        A count below 1 is a partly seen step. What is missing of it is unknown, and so varies as
        much as any step of anybody does. A foot with no step has so large an error that it drops
        out of the score.
        """
        counts = np.maximum(counts, _NO_STEP)[..., None, None]
        noise = (VISIT_WITHIN + 1 / np.maximum(counts, 1)) * self.within
        unseen = np.maximum(1 / counts - 1, 0) * (self.within + self.between + self.asymmetry)
        return _SAME_FOOT * (noise + unseen) + VISIT_BETWEEN * self._people_covariance


def run_graph(
    name: Literal["project", "score", "search"], feeds: dict[str, NDArray[Any]]
) -> list[NDArray[Any]]:
    """Run one of the ONNX graphs that `treadid_export/scoring_graphs.py` defines."""
    session, outputs = _session(name)
    return session.run(outputs, feeds)


@cache
def _session(name: str) -> tuple[Any, list[str]]:
    session = open_session(files("treadid.scoring").joinpath(f"graphs/{name}.onnx").read_bytes())
    return session, [output.name for output in session.get_outputs()]


class Observations(NamedTuple):
    """Rows whose scatter estimates one covariance."""

    rows: Floats
    freedom: int  # their degrees of freedom


class Decomposition(NamedTuple):
    """Some people's steps, split into the terms of the PLDA."""

    centre: Floats
    within: Observations  # each step, less the mean of that person's same foot
    between: Observations  # each person's mean, less the centre
    asymmetry: Observations  # half the difference between each person's feet


def fit_plda(info: ModelInfo, width: int, coverage: int, people: Sequence[EmbeddedSteps]) -> Plda:
    """Fit a PLDA to people's steps, using only the embedding values that this coverage gives.

    Each estimate is drawn towards the model's prior. So a gallery of nobody gets the prior, and a
    large one gets its own statistics.
    """
    prior, used = info.prior, covered_values(info.parts, width, coverage)
    centre = np.array(prior.centre) if prior.centre else np.zeros(width)
    if prior.covariances:
        expected = [covariance.matrix() for covariance in prior.covariances]
    else:
        expected = [variance * np.eye(width) for variance in _DEFAULT_VARIANCES]
    scale = 1.0
    if people:
        steps, owner = joined(people)
        values = steps["embedding"].astype(np.float64)
        # Values that are zero for everyone, as twist is on some plates, were never measured.
        used = used & values.any(axis=0) if values[:, used].any() else used
        values = (values - centre)[:, used]
        seen = decompose(values, steps, owner, len(people))
        centre[used] += seen.centre
        # The prior gives only proportions, so it is scaled to the size of this site's embeddings.
        expected_square = sum(matrix.diagonal()[used].mean() for matrix in expected)
        scale = (np.square(values).mean() + 1e-30) / expected_square
    else:
        nothing = Observations(np.empty((0, used.sum())), 0)
        seen = Decomposition(centre, nothing, nothing, nothing)

    part = part_numbers(info.parts, width)[used]
    prior_within, prior_between, prior_asymmetry = (scale * m[used][:, used] for m in expected)
    shape_people = _SHAPE_PRIOR_PEOPLE_PER_VALUE * len(part)
    within = _covariance(seen.within, prior_within, part, _SIZE_PRIOR_STEPS, _SHAPE_PRIOR_STEPS)
    between = _covariance(seen.between, prior_between, part, _SIZE_PRIOR_PEOPLE, shape_people)
    asymmetry = _covariance(seen.asymmetry, prior_asymmetry, part, _SIZE_PRIOR_PEOPLE, shape_people)
    shortfall = max(_LEAST_WITHIN * between.trace() - within.trace(), 0)
    within += shortfall * prior_within / prior_within.trace()

    axes, variances = _diagonalise(within, between, _ASYMMETRY_TRUST * asymmetry)
    projection = np.zeros((width, len(axes)), np.float32)
    projection[used] = axes
    return Plda(projection, (-centre @ projection).astype(np.float32), *variances)


def decompose(
    values: Floats, steps: EmbeddedSteps, owner: NDArray[np.intp], people: int
) -> Decomposition:
    """Split steps into the terms of the PLDA.

    `values` are the embeddings of `steps` less the prior's centre, and `owner` says whose each is.
    """
    foot, share = 2 * owner + steps["foot"], steps["share"][:, None].astype(np.float64)
    counts = np.bincount(foot, minlength=2 * people)
    sums, shares = (group_sums(rows, foot, 2 * people) for rows in (values * share, share))
    means = sums / shares.clip(1e-9)
    residuals = ((values - means[foot]) * np.sqrt(share))[counts[foot] > 1]
    if len(residuals):
        squares = np.vecdot(residuals, residuals)[:, None] + 1e-30
        residuals *= np.sqrt(np.minimum(1, _LARGEST_RESIDUAL * np.median(squares) / squares))
    feet, feet_seen = means.reshape(people, 2, -1), (counts.reshape(people, 2) > 0).sum(axis=1)
    persons = feet.sum(axis=1) / feet_seen[:, None]
    centre = persons.sum(axis=0) / (people + _CENTRE_PRIOR_PEOPLE)
    asymmetries = (feet[:, 0] - feet[:, 1])[feet_seen == 2] / 2
    return Decomposition(
        centre,
        Observations(residuals, len(values) - int(np.count_nonzero(counts))),
        Observations(persons - centre, people),
        Observations(asymmetries, len(asymmetries)),
    )


def _covariance(
    seen: Observations,
    prior: Floats,
    part: NDArray[np.intp],
    size_count: int,
    shape_count: float,
) -> Floats:
    """Estimate a covariance from observations, drawn towards the prior one.

    First the prior is resized to the observations, in each part of the embedding separately. Then
    the two are averaged. The prior counts for `size_count` observations in the first stage, and for
    `shape_count` in the second.
    """
    scatter = seen.rows.T @ seen.rows
    traces, prior_traces = (np.bincount(part, m.diagonal())[part] for m in (scatter, prior))
    resize = np.sqrt((traces / prior_traces + size_count) / (seen.freedom + size_count))
    resized = prior * resize * resize[:, None]
    return (scatter + shape_count * resized) / (seen.freedom + shape_count)


def _diagonalise(within: Floats, between: Floats, asymmetry: Floats) -> tuple[Floats, Floats]:
    """Return axes that make `within` and `between + asymmetry` diagonal, and the three variances.

    The axes are scaled so that a step varies equally along each, and has an expected length of 1.
    """
    whiten = np.linalg.inv(np.linalg.cholesky(within)).T
    of_foot, rotation = np.linalg.eigh(whiten.T @ (between + asymmetry) @ whiten)
    axes = whiten @ rotation
    of_asymmetry = (axes * (asymmetry @ axes)).sum(axis=0)
    variances = np.array([np.ones_like(of_foot), of_foot - of_asymmetry, of_asymmetry])
    scale = 1 / ((1 + of_foot) * len(axes))
    return axes * np.sqrt(scale), variances * scale


# Algebra on stacks of 2 x 2 matrices. The trace is also summed over the dimensions.


def _product(one: Floats, other: Floats) -> Floats:
    return np.einsum("...ijk,...jlk->...ilk", one, other)


def _trace(matrices: Floats) -> Floats:
    return np.einsum("...iik->...", matrices)


def _determinant(symmetric: Floats) -> Floats:
    return symmetric[..., 0, 0, :] * symmetric[..., 1, 1, :] - symmetric[..., 0, 1, :] ** 2


def _inverse(symmetric: Floats) -> Floats:
    adjugate = symmetric[..., ::-1, ::-1, :] * (_SAME_FOOT - _OTHER_FOOT)
    return adjugate / _determinant(symmetric)[..., None, None, :]


def _without_cross_terms(symmetric: Floats) -> Floats32:
    """Return a quadratic form's coefficients of left^2, right^2 and (left + right)^2."""
    left, right, cross = symmetric[..., 0, 0, :], symmetric[..., 1, 1, :], symmetric[..., 0, 1, :]
    return np.concatenate([left - cross, right - cross, cross], axis=-1, dtype=np.float32)
