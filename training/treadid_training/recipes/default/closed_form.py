"""How one person's passes vary, estimated so that a few odd passes do not set the answer.

The network's starting point: a typical step, and a whitening of how one person's steps vary.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.fft import idct

from treadid.scoring.embeddings import group_sums
from treadid.signals import Floats
from treadid_training.recipes.default.network import (
    PART_OF,
    SIGNAL_OF,
    SIGNALS,
    TERMS,
    GaitNetwork,
    in_batches,
    pace_of,
)
from treadid_training.recipes.default.steps import Source, group_numbers

DRIFT_WEIGHT = 1.0  # of the change with the day, pace or shoes, beside the noise from step to step


def person_noise(
    vectors: NDArray[Any], person: NDArray[Any], conditions: NDArray[np.intp], shrinkage: float
) -> Floats:
    """Return the covariance from step to step, plus that from one condition to another.

    `conditions` has a column for each kind of change, such as of shoes. The kinds count alike, so
    one that few people show is learnt as well as one that all do.
    """
    _, residuals = about_means(vectors, group_numbers(person, *conditions.T))
    drifts = [_drifts(vectors, person, condition) for condition in conditions.T]
    by_kind = [_covariance(some, shrinkage) for some in drifts if len(some)]
    return _covariance(residuals, shrinkage) + DRIFT_WEIGHT * sum(by_kind) / max(len(by_kind), 1)


def _drifts(vectors: NDArray[Any], person: NDArray[Any], condition: NDArray[np.intp]) -> Floats:
    """Return how each person's mean in each condition departs from their mean over conditions."""
    group = group_numbers(person, condition)
    first_rows = np.unique(group, return_index=True)[1]
    return about_means(about_means(vectors, group)[0], group_numbers(person[first_rows]))[1]


def whitener(covariance: Floats, shrinkage: float) -> Floats:
    """Return the symmetric inverse root, with `shrinkage` of the mean variance added throughout."""
    variances, axes = np.linalg.eigh(covariance)
    return axes / np.sqrt(variances.clip(0) + shrinkage * variances.mean() + 1e-18) @ axes.T


def about_means(vectors: NDArray[Any], group: NDArray[np.intp]) -> tuple[Floats, Floats]:
    """Return the groups' means, and the residuals that are not zero, unbiased in size."""
    counts = np.bincount(group)[:, None]
    means = group_sums(vectors.astype(np.float64, copy=False), group, len(counts)) / counts.clip(1)
    residuals = (vectors - means[group]) * np.sqrt(counts / np.maximum(counts - 1, 1))[group]
    return means, residuals[np.linalg.norm(residuals, axis=1) > 1e-9]


def _covariance(residuals: Floats, shrinkage: float) -> Floats:
    """One step of Tyler's estimator: a stumble counts for as much as a steady step, and no more."""
    if not len(residuals):
        return np.zeros((residuals.shape[1],) * 2)
    plain = residuals.T @ residuals / len(residuals)
    weights = 1 / np.square(residuals @ whitener(plain, shrinkage)).sum(axis=1)
    return residuals.T * weights @ residuals / weights.sum()


# Other labs' people differ most from invented ones where these differ from each other, so a little
# of that spread counts as noise too.
POPULATION_AS_NOISE = 0.05
ROBUST_SHRINKAGE = 0.05  # for telling a stumble from a steady step
# Where people's paces vary less than this, as a variance of log stance times, they teach little.
LEAST_PACE_VARIANCE = 0.004
# The pace counts as one more value, at this size for each factor e. People hurry to doors.
PACE_GAIN = 4.0
# Fz repeats best, so the other parts' values level off at this share of its limit.
OTHER_LIMIT = 0.53


def solve(network: GaitNetwork, sources: Sequence[Source], shrinkage: float, limit: float) -> None:
    """Set the layers that are not trained.

    Whitened values level off at `limit` times their usual size, so that one odd moment, such as a
    hard heel strike, cannot decide a match.
    """
    shares = np.array([source.share for source in sources])
    fz = [(s.curves[:, 0] / s.curves[:, 0].mean(dim=1, keepdim=True)).mean(dim=0) for s in sources]
    network.typical_fz[:] = torch.from_numpy(np.average(fz, axis=0, weights=shares))
    slopes = [in_batches(network.slopes, source.curves) for source in sources]
    paces = [pace_of(source.stance_s) for source in sources]
    # (sources, signals): a source has no say in a signal that it lacks.
    says = np.zeros((len(sources), len(SIGNALS)))
    for number in range(len(SIGNALS)):  # one at a time, since each step below makes a copy
        of_signal = [some[:, number] for some in slopes]
        say = shares * [some.isfinite().all(dim=1).any().item() for some in of_signal]
        by_pace = _by_pace(sources, of_signal, paces, say > 0)
        means = [
            (some.nanmean(dim=0) - pace.mean() * by_pace).nan_to_num().numpy()
            for some, pace in zip(of_signal, paces, strict=True)
        ]
        says[:, number], network.slopes_by_pace[number] = say, by_pace
        network.typical_slopes[number] = torch.from_numpy(say @ means / max(say.sum(), 1e-9))
    terms = [in_batches(network.terms, *some).numpy() for some in zip(slopes, paces, strict=True)]
    del slopes  # a third of a gigabyte, for a large dataset
    matrix = np.zeros(network.whiten.weight.shape)
    matrix[0, 0] = PACE_GAIN * any(pace.any() for pace in paces)
    for number, signal in enumerate(SIGNALS.values()):
        if not says[:, number].any():
            continue
        own = 1 + number * TERMS + np.arange(signal.terms)
        noises = [
            _noise(s, some[:, own].astype(np.float64))
            for s, some in zip(sources, terms, strict=True)
        ]
        white = whitener(np.average(noises, axis=0, weights=says[:, number]), shrinkage)
        # Back from terms to moments of the stance: it is moments that go wrong, or are not seen.
        in_time = white @ idct(np.eye(signal.terms), norm="ortho")
        matrix[np.ix_(1 + np.flatnonzero(SIGNAL_OF[1:] == number), own)] = in_time.T
    network.whiten.weight[:] = torch.from_numpy(matrix)
    squares = np.array([np.vecdot(matrix @ (some.T @ some), matrix) / len(some) for some in terms])
    by_value = (says[:, SIGNAL_OF] * squares).sum(axis=0) / says.sum(axis=0)[SIGNAL_OF].clip(1e-9)
    sizes = np.sqrt(np.bincount(PART_OF, by_value) / np.bincount(PART_OF)).clip(1e-3)[PART_OF]
    network.limits[:] = torch.from_numpy(limit * sizes * np.where(PART_OF, OTHER_LIMIT, 1))


def _by_pace(
    sources: Sequence[Source],
    slopes: Sequence[torch.Tensor],
    paces: Sequence[torch.Tensor],
    measured: NDArray[Any],
) -> torch.Tensor:
    """Regress one signal's slopes on the pace, within each real person."""
    covariance, variance = np.zeros(slopes[0].shape[1]), 0.0
    for source, some, pace, has_it in zip(sources, slopes, paces, measured, strict=True):
        if not source.invented:
            change = pace.numpy() - about_means(pace.numpy(), source.identity)[0][source.identity]
            covariance += change[:, 0] @ some.nan_to_num().numpy() / len(change)
            variance += has_it * np.square(change).mean()
    return torch.from_numpy(covariance / (variance + LEAST_PACE_VARIANCE)).float()


def _noise(source: Source, terms: Floats) -> Floats:
    noise = person_noise(terms, source.identity, source.conditions, ROBUST_SHRINKAGE)
    return noise + POPULATION_AS_NOISE * np.cov(terms.T) if source.invented else noise
