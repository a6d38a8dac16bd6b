"""The model of gait behind every score: probabilistic linear discriminant analysis (PLDA).

A step's embedding is `centre + person + asymmetry + noise` for the left foot, and the same with
the asymmetry subtracted for the right. After `project` the dimensions are independent, so each
needs only a 2 x 2 covariance over the two feet. Such arrays are shaped (..., 2, 2, dimensions).
docs/reference/model-card.md has the equations.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from treadid.model.inputs import Floats32
from treadid.scoring import matching
from treadid.signals import Floats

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
        return matching.run("project", feeds)[0]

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
