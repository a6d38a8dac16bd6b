"""Measures the scorer's prior: what a door assumes of embeddings until its gallery shows better.

The prior holds the mean embedding, the three covariances of the PLDA, and the distribution of
impostor scores. docs/reference/model-card.md says how the scorer uses them.
"""

import math
from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from treadid.datasets.format import Dataset
from treadid.model.metadata import Covariance, ModelInfo, Prior, Tail
from treadid.scoring.embeddings import (
    FULL_COVERAGE,
    EmbeddedSteps,
    Network,
    evenly_spaced,
    part_numbers,
    steps_of_dataset,
)
from treadid.scoring.impostors import HeldOutScores, fit_tails, held_out_scores
from treadid.scoring.plda import Decomposition, Observations, decompose, fit_plda
from treadid.signals import Floats

# Each covariance is shrunk towards a diagonal one, which counts for this many observations: of
# steps for the noise, and of people for the person and for the asymmetry.
_DIAGONAL_OBSERVATIONS = (200, 30, 30)
# The most weight that the measured covariance gets, since a door is never quite like the lab.
_MOST_DATA_WEIGHT = 0.6
# Impostor scores have a standard deviation this many times larger on a floor new to the model.
_NEW_SITE_DEVIATION_GAIN = 1.15
# The least standard deviation of impostor scores that a prior may state. A few held-out people may
# show less by chance, but no whole lab that was tried has.
_LEAST_DEVIATION = 1.55
# A model of whole passes has no asymmetry, as it embeds both feet as one. A covariance cannot be
# zero, so it gets this share of the covariance between people.
_NO_ASYMMETRY = 1e-3
_ENROLLED_STEPS = 6  # of each held-out person, as at a door
_MOST_PEOPLE = 500  # so many of a lab's people are scored against each other
_MOST_PASSES = 20_000  # embedding more would hardly change a covariance, and would take gigabytes


class EmbeddedLab(NamedTuple):
    """The embedded steps of one lab's people."""

    steps: EmbeddedSteps
    person: NDArray[Any]  # whose each step is
    measured: NDArray[np.bool_]  # for each value of an embedding, whether this lab measured it
    centre_importance: float = 1  # how much the lab counts in the mean embedding
    real: bool = True  # invented steps count in the mean, but not in the covariances

    @classmethod
    def of(cls, network: Network, dataset: Dataset) -> "EmbeddedLab":
        """Embed a dataset or, if it is very large, some of its people."""
        if (one_in := math.ceil(len(dataset) / _MOST_PASSES)) > 1:
            people = dataset.people
            kept = evenly_spaced(people.tolist(), max(len(people) // one_in, _MOST_PEOPLE))
            dataset = dataset.subset(np.isin(dataset.person, kept))
        steps = steps_of_dataset(network, dataset)
        person = np.repeat(dataset.person, steps.shape[1])
        return cls(steps.ravel(), person, np.any(steps["embedding"], axis=(0, 1)))


def with_prior(
    info: ModelInfo, labs: Sequence[EmbeddedLab], held_out: Sequence[EmbeddedLab]
) -> ModelInfo:
    """Return `info` with its prior: the mean and covariances of `labs`, and the impostor scores.

    Those scores are of `held_out`, who must be embedded by a network that was not trained on them.
    """
    prior = _mean_and_covariances(info, labs)
    info = info.model_copy(update={"prior": prior})
    labs_of_two = [lab for lab in held_out if len(np.unique(lab.person)) > 1]
    sizes = [len(np.unique(lab.person)) for lab in labs_of_two]
    if not sizes:
        return info
    by_lab = [_impostor_scores(info, lab) for lab in labs_of_two]
    scores = HeldOutScores(*map(np.concatenate, zip(*by_lab, strict=True)))
    pairs = min(len(scores.crossings), sum(math.comb(size, 2) for size in sizes))
    tails = tuple(
        Tail(middle=one.middle, spread=max(_NEW_SITE_DEVIATION_GAIN * one.spread, _LEAST_DEVIATION))
        for one in fit_tails(scores, pairs, prior)
    )
    prior = prior.model_copy(update={"strangers": tails, "people": sum(sizes)})
    return info.model_copy(update={"prior": prior})


def _mean_and_covariances(info: ModelInfo, labs: Sequence[EmbeddedLab]) -> Prior:
    weights = np.array([lab.measured * lab.centre_importance for lab in labs])
    means = [lab.steps["embedding"].mean(axis=0, dtype=np.float64) for lab in labs]
    centre = (weights * means).sum(axis=0) / weights.sum(axis=0).clip(1e-9)
    real, part_of = [lab for lab in labs if lab.real], part_numbers(info.parts, len(centre))
    measured = np.array([lab.measured for lab in real])
    # Regroup the labs' decompositions by term. The first, the centre, is not needed.
    _, *terms = zip(*map(_decomposed, real), strict=True)
    noise, person, asymmetry = (
        _shrunk_covariance(by_lab, measured, part_of, observations)
        for by_lab, observations in zip(terms, _DIAGONAL_OBSERVATIONS, strict=True)
    )
    if not info.inputs.one_step:
        asymmetry = _NO_ASYMMETRY * person
    covariances = (Covariance.of(noise), Covariance.of(person), Covariance.of(asymmetry))
    return Prior(centre=tuple(centre.round(6).tolist()), covariances=covariances)


def _decomposed(lab: EmbeddedLab) -> Decomposition:
    """Split a lab's embeddings, about their own mean, into noise, person and asymmetry."""
    people, owner = np.unique(lab.person, return_inverse=True)
    values = lab.steps["embedding"].astype(np.float64) * lab.measured
    return decompose(values - values.mean(axis=0), lab.steps, owner, len(people))


def _shrunk_covariance(
    by_lab: Sequence[Observations],
    measured: NDArray[np.bool_],
    part_of: NDArray[np.intp],
    diagonal_observations: int,
) -> Floats:
    """Return the labs' pooled covariance, shrunk towards a diagonal one.

    For a value with f degrees of freedom, the data has the weight f / (f + diagonal_observations),
    up to _MOST_DATA_WEIGHT, and the diagonal has the rest. The diagonal has one variance for each
    of the embedding's parts. `measured` is (labs, values).
    """
    freedom = [lab.freedom for lab in by_lab] @ measured
    scatter = np.sum([lab.rows.T @ lab.rows for lab in by_lab], axis=0)
    variances = np.bincount(part_of, scatter.diagonal()) / np.bincount(part_of, freedom).clip(1)
    # Values that no lab measured get the mean variance of the others.
    variances[variances <= 0] = variances[variances > 0].mean() if variances.any() else 1
    data_weight = np.minimum(freedom / (freedom + diagonal_observations), _MOST_DATA_WEIGHT)
    scale = np.sqrt(data_weight / freedom.clip(1))
    return scatter * scale * scale[:, None] + np.diag((1 - data_weight) * variances[part_of])


def _impostor_scores(info: ModelInfo, lab: EmbeddedLab) -> HeldOutScores:
    """Score a lab's people against each other, as a door's scorer does with its members."""
    names = np.unique(lab.person)[:_MOST_PEOPLE]
    people = [lab.steps[lab.person == name][:_ENROLLED_STEPS] for name in names]
    for steps in people:
        steps["embedding"][:, ~lab.measured] = 0  # the fit then leaves those values out
    fit = partial(fit_plda, info, len(lab.measured), FULL_COVERAGE)
    return held_out_scores(fit, people, sided=True)
