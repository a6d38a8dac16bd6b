"""Measures what the scorer assumes of a site until its gallery shows better."""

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

# A shapeless covariance counts for this many steps of noise, people, and people's asymmetries.
SHAPE_PRIORS = (200, 30, 30)
MOST_TRUST = 0.6  # in the shape of the data's covariances: a door is never quite like the lab
# Strangers' scores spread further on a floor that the model has not met. No lab that was tried has
# shown less than this, though a few held-out people may by chance.
NEW_SITE_SPREAD, LEAST_SPREAD = 1.15, 1.55
# A model of pairs embeds both feet as one, so they cannot differ. Zero is no covariance.
NO_ASYMMETRY = 1e-3
ENROLLED_STEPS = 6  # of each held-out person, as at a door
MOST_PEOPLE = 500  # whose pairs are compared
MOST_PASSES = 20_000  # more would hardly change a covariance, and would take gigabytes


class Lab(NamedTuple):
    """The embedded steps of one lab's people."""

    steps: EmbeddedSteps
    person: NDArray[Any]
    measured: NDArray[np.bool_]  # which values its plates gave
    centre_share: float = 1  # how much it says of where a new site's people will lie
    real: bool = True  # invented steps say nothing of how people differ

    @classmethod
    def of(cls, network: Network, dataset: Dataset) -> "Lab":
        if (one_in := math.ceil(len(dataset) / MOST_PASSES)) > 1:
            people = dataset.people
            kept = evenly_spaced(people.tolist(), max(len(people) // one_in, MOST_PEOPLE))
            dataset = dataset.subset(np.isin(dataset.person, kept))
        steps = steps_of_dataset(network, dataset)
        person = np.repeat(dataset.person, steps.shape[1])
        return cls(steps.ravel(), person, np.any(steps["embedding"], axis=(0, 1)))


def with_prior(info: ModelInfo, labs: Sequence[Lab], held_out: Sequence[Lab]) -> ModelInfo:
    """`held_out` people were embedded by a network that had never met them."""
    shares = np.array([lab.measured * lab.centre_share for lab in labs])
    means = [lab.steps["embedding"].mean(axis=0, dtype=np.float64) for lab in labs]
    centre = (shares * means).sum(axis=0) / shares.sum(axis=0).clip(1e-9)
    real, part = [lab for lab in labs if lab.real], part_numbers(info.parts, len(centre))
    samples, says = list(map(_sample, real)), np.array([lab.measured for lab in real])
    _, *terms = zip(*samples, strict=True)
    noise, person, asymmetry = (
        _pooled(seen, says, part, shape_prior)
        for seen, shape_prior in zip(terms, SHAPE_PRIORS, strict=True)
    )
    if not info.inputs.one_step:
        asymmetry = NO_ASYMMETRY * person
    covariances = (Covariance.of(noise), Covariance.of(person), Covariance.of(asymmetry))
    prior = Prior(centre=tuple(centre.round(6).tolist()), covariances=covariances)
    info = info.model_copy(update={"prior": prior})
    labs_of_two = [lab for lab in held_out if len(np.unique(lab.person)) > 1]
    sizes = [len(np.unique(lab.person)) for lab in labs_of_two]
    if not sizes:
        return info
    by_lab = [_stranger_scores(info, lab) for lab in labs_of_two]
    scores = HeldOutScores(*map(np.concatenate, zip(*by_lab, strict=True)))
    pairs = min(len(scores.crossings), sum(math.comb(size, 2) for size in sizes))
    tails = tuple(
        Tail(middle=tail.middle, spread=max(NEW_SITE_SPREAD * tail.spread, LEAST_SPREAD))
        for tail in fit_tails(scores, pairs, prior)
    )
    prior = prior.model_copy(update={"strangers": tails, "people": sum(sizes)})
    return info.model_copy(update={"prior": prior})


def _sample(lab: Lab) -> Decomposition:
    people, owner = np.unique(lab.person, return_inverse=True)
    values = lab.steps["embedding"].astype(np.float64) * lab.measured
    return decompose(values - values.mean(axis=0), lab.steps, owner, len(people))


def _pooled(
    seen: Sequence[Observations], says: NDArray[np.bool_], part: NDArray[np.intp], shape_prior: int
) -> Floats:
    """Pool the labs, and draw that towards a covariance in which a part's values vary alike."""
    freedom = [some.freedom for some in seen] @ says
    scatter = np.sum([some.rows.T @ some.rows for some in seen], axis=0)
    sizes = np.bincount(part, scatter.diagonal()) / np.bincount(part, freedom).clip(1)
    # A part that no data showed is taken to be typical of those that it did.
    sizes[sizes <= 0] = sizes[sizes > 0].mean() if sizes.any() else 1
    trust = np.minimum(freedom / (freedom + shape_prior), MOST_TRUST)
    weights = np.sqrt(trust / freedom.clip(1))
    return scatter * weights * weights[:, None] + np.diag((1 - trust) * sizes[part])


def _stranger_scores(info: ModelInfo, lab: Lab) -> HeldOutScores:
    """Score a lab's people against each other, as a door's scorer does with its members."""
    names = np.unique(lab.person)[:MOST_PEOPLE]
    people = [lab.steps[lab.person == name][:ENROLLED_STEPS] for name in names]
    for steps in people:
        steps["embedding"][:, ~lab.measured] = 0  # the fit then leaves those values out
    fit = partial(fit_plda, info, len(lab.measured), FULL_COVERAGE)
    return held_out_scores(fit, people, sided=True)
