"""Solves the `default` network's first layers: a typical step, and a whitening of the noise.

Noise here is all that varies among one person's steps. It is estimated robustly, so that a few odd
steps do not decide it.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.fft import idct
from torch import Tensor

from treadid.scoring.embeddings import group_sums
from treadid.signals import Floats
from treadid_training.recipes.default.network import (
    INPUTS,
    PART_OF,
    SIGNAL_OF,
    SIGNALS,
    TERMS,
    GaitNetwork,
    in_batches,
    pace_of,
)
from treadid_training.recipes.default.steps import LabSteps, group_numbers

# This share of the covariance between invented walkers counts as noise too. Those are the
# directions in which other labs' people differ most from the invented ones.
_POPULATION_AS_NOISE = 0.05
_ROBUST_SHRINKAGE = 0.05  # of the whitening that tells a stumble from a steady step
# The ridge of the regression on pace, as a variance of log stance times. Paces that vary less
# than this teach little.
_PACE_RIDGE = 0.004
# The embedding's first value is the pace, log(stance time / usual), times this gain. So a stance
# 25% longer moves it by about 1, as much as step-to-step noise moves a whitened value. A higher
# gain would count against people who hurry to the door.
_PACE_GAIN = 4.0
# Fz repeats best, so the other signals' values level off sooner, at this share of `limit`.
_OTHER_LIMIT = 0.53


def solve(network: GaitNetwork, labs: Sequence[LabSteps], shrinkage: float, limit: float) -> None:
    """Set the layers that are not trained.

    Whitened values level off at `limit` times their usual size, so that one odd event, such as a
    hard heel strike, cannot decide a match.
    """
    fz = [lab.curves[:, INPUTS.channels.index("Fz")] for lab in labs]
    shapes = [(some / some.mean(dim=1, keepdim=True)).mean(dim=0) for some in fz]
    typical_fz = np.average(shapes, axis=0, weights=[lab.importance for lab in labs])
    network.typical_fz[:] = torch.from_numpy(typical_fz)
    slopes = [in_batches(network.slopes, lab.curves) for lab in labs]
    paces = [pace_of(lab.stance_s) for lab in labs]
    importance = _set_typical_slopes(network, labs, slopes, paces)
    terms = [in_batches(network.terms, *some).numpy() for some in zip(slopes, paces, strict=True)]
    del slopes  # a third of a gigabyte, for a large dataset

    # The matrix turns terms (columns) into the embedding's values (rows). The first of each is the
    # pace, which is only scaled, and is dropped if no lab gave stance times. Then each signal has
    # TERMS columns, of which it uses the first `signal.terms`, and as many rows as it uses.
    matrix = np.zeros(network.whiten.weight.shape)
    matrix[0, 0] = _PACE_GAIN * any(pace.any() for pace in paces)
    for number, signal in enumerate(SIGNALS.values()):
        if not importance[:, number].any():  # no lab measured this signal
            continue
        rows = 1 + np.flatnonzero(SIGNAL_OF[1:] == number)
        columns = 1 + number * TERMS + np.arange(signal.terms)
        noises = [
            _lab_noise(lab, some[:, columns].astype(np.float64))
            for lab, some in zip(labs, terms, strict=True)
        ]
        white = _inverse_root(np.average(noises, axis=0, weights=importance[:, number]), shrinkage)
        # Go back from cosine terms to time, so that an odd or unseen instant moves only few values.
        in_time = white @ idct(np.eye(signal.terms), norm="ortho")
        matrix[np.ix_(rows, columns)] = in_time.T
    network.whiten.weight[:] = torch.from_numpy(matrix)

    # A whitened value's usual size is the root mean square over the labs, and over its part of the
    # embedding. Part 0 is that of Fz.
    squares = np.array([np.vecdot(matrix @ (some.T @ some), matrix) / len(some) for some in terms])
    total_importance = importance.sum(axis=0)[SIGNAL_OF].clip(1e-9)
    by_value = (importance[:, SIGNAL_OF] * squares).sum(axis=0) / total_importance
    sizes = np.sqrt(np.bincount(PART_OF, by_value) / np.bincount(PART_OF)).clip(1e-3)[PART_OF]
    network.limits[:] = torch.from_numpy(limit * sizes * np.where(PART_OF == 0, 1, _OTHER_LIMIT))


def person_noise(
    vectors: NDArray[Any], person: NDArray[Any], conditions: NDArray[np.intp], shrinkage: float
) -> Floats:
    """Return the covariance from step to step, plus that from one condition to another.

    `conditions` has a column for each kind of change, such as of shoes. The kinds count alike, so
    one that few people show is learnt as well as one that all do.
    """
    _, residuals = _means_and_residuals(vectors, group_numbers(person, *conditions.T))
    drifts = [_drifts(vectors, person, condition) for condition in conditions.T]
    by_kind = [_robust_covariance(some, shrinkage) for some in drifts if len(some)]
    return _robust_covariance(residuals, shrinkage) + sum(by_kind) / max(len(by_kind), 1)


def _set_typical_slopes(
    network: GaitNetwork, labs: Sequence[LabSteps], slopes: list[Tensor], paces: list[Tensor]
) -> Floats:
    """Set each signal's typical slopes, and how they change with the pace.

    Returns (labs, SIGNALS): each lab's importance for each signal, or 0 if it lacks the signal.
    """
    of_labs = np.array([lab.importance for lab in labs])
    by_signal = np.zeros((len(labs), len(SIGNALS)))
    for number in range(len(SIGNALS)):  # one at a time, since each line below makes a copy
        of_signal = [some[:, number] for some in slopes]
        importance = of_labs * [some.isfinite().all(dim=1).any().item() for some in of_signal]
        by_pace = _regressed_on_pace(labs, of_signal, paces, importance > 0)
        means = [
            (some.nanmean(dim=0) - pace.mean() * by_pace).nan_to_num().numpy()
            for some, pace in zip(of_signal, paces, strict=True)
        ]
        typical = importance @ means / max(importance.sum(), 1e-9)
        network.typical_slopes[number] = torch.from_numpy(typical)
        network.slopes_by_pace[number], by_signal[:, number] = by_pace, importance
    return by_signal


def _regressed_on_pace(
    labs: Sequence[LabSteps], slopes: list[Tensor], paces: list[Tensor], measured: NDArray[Any]
) -> Tensor:
    """Regress one signal's slopes on the pace, within each real person."""
    covariance, variance = np.zeros(slopes[0].shape[1]), 0.0
    for lab, some, pace, has_it in zip(labs, slopes, paces, measured, strict=True):
        if not lab.invented:
            usual, _ = _means_and_residuals(pace.numpy(), lab.person_foot)
            change = pace.numpy() - usual[lab.person_foot]
            covariance += change[:, 0] @ some.nan_to_num().numpy() / len(change)
            variance += has_it * np.square(change).mean()
    return torch.from_numpy(covariance / (variance + _PACE_RIDGE)).float()


def _lab_noise(lab: LabSteps, terms: Floats) -> Floats:
    noise = person_noise(terms, lab.person_foot, lab.conditions, _ROBUST_SHRINKAGE)
    return noise + _POPULATION_AS_NOISE * np.cov(terms.T) if lab.invented else noise


def _drifts(vectors: NDArray[Any], person: NDArray[Any], condition: NDArray[np.intp]) -> Floats:
    """Return how each person's mean in each condition departs from their mean over conditions."""
    group = group_numbers(person, condition)
    first_rows = np.unique(group, return_index=True)[1]
    means, _ = _means_and_residuals(vectors, group)
    return _means_and_residuals(means, group_numbers(person[first_rows]))[1]


def _means_and_residuals(vectors: NDArray[Any], group: NDArray[np.intp]) -> tuple[Floats, Floats]:
    """Return the groups' means, and the residuals that are not zero, with Bessel's correction."""
    counts = np.bincount(group)[:, None]
    means = group_sums(vectors.astype(np.float64, copy=False), group, len(counts)) / counts.clip(1)
    residuals = (vectors - means[group]) * np.sqrt(counts / np.maximum(counts - 1, 1))[group]
    return means, residuals[np.linalg.norm(residuals, axis=1) > 1e-9]


def _robust_covariance(residuals: Floats, shrinkage: float) -> Floats:
    """Take one step of Tyler's estimator, in which a stumble counts no more than a steady step."""
    if not len(residuals):
        return np.zeros((residuals.shape[1],) * 2)
    plain = residuals.T @ residuals / len(residuals)
    weights = 1 / np.square(residuals @ _inverse_root(plain, shrinkage)).sum(axis=1)
    return residuals.T * weights @ residuals / weights.sum()


def _inverse_root(covariance: Floats, shrinkage: float) -> Floats:
    """Return the symmetric inverse root, with `shrinkage` of the mean variance added throughout."""
    variances, axes = np.linalg.eigh(covariance)
    return axes / np.sqrt(variances.clip(0) + shrinkage * variances.mean() + 1e-18) @ axes.T
