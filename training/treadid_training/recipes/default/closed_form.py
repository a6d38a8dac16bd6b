"""Solves the layers of the `default` network that are not trained. Read network.py first.

The layers are set in the order in which a step meets them, since each needs those before it:

1. `typical_fz`: the mean shape of Fz, by which a step's loads are scaled.
2. `typical_slopes` and `slopes_by_pace`: the slopes that are expected at a step's pace.
3. `whiten`: makes the noise equally large in every direction.
4. `limits`: where the whitened values level off.

Noise here is all that varies among the steps of one person's foot. It is estimated robustly, so
that a few odd steps do not decide it. A lab is one dataset, and a list here has an item for each.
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
    FZ_PART,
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

# This share of the covariance of all the invented steps counts as noise too. Its directions are
# those in which other labs' people differ most from the invented ones.
_POPULATION_AS_NOISE = 0.05
_ROBUST_SHRINKAGE = 0.05  # of the covariance by which `_robust_covariance` finds the odd steps
# Added to the variance of the pace in the regression on it. Data whose paces vary much less than
# this then gives an effect near zero.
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
    hard heel strike, cannot decide a match. `shrinkage` is explained at `_inverse_root`.
    """
    fz_by_lab = [lab.curves[:, INPUTS.channels.index("Fz")] for lab in labs]
    shapes = [(fz / fz.mean(dim=1, keepdim=True)).mean(dim=0) for fz in fz_by_lab]
    typical_fz = np.average(shapes, axis=0, weights=[lab.importance for lab in labs])
    network.typical_fz[:] = torch.from_numpy(typical_fz)

    slopes = [in_batches(network.slopes, lab.curves) for lab in labs]
    paces = [pace_of(lab.stance_s) for lab in labs]
    importance = _set_typical_slopes(network, labs, slopes, paces)
    terms = [in_batches(network.terms, *pair).numpy() for pair in zip(slopes, paces, strict=True)]
    del slopes  # a third of a gigabyte, for a large dataset

    matrix = _whitening(labs, terms, importance, shrinkage)
    if any(pace.any() for pace in paces):  # some lab gave stance times
        matrix[0, 0] = _PACE_GAIN
    network.whiten.weight[:] = torch.from_numpy(matrix)

    limits = limit * _usual_sizes(matrix, terms, importance)
    network.limits[:] = torch.from_numpy(limits * np.where(PART_OF == FZ_PART, 1, _OTHER_LIMIT))


def person_noise(
    vectors: NDArray[Any], person: NDArray[Any], conditions: NDArray[np.intp], shrinkage: float
) -> Floats:
    """Return the covariance from step to step, plus that from one condition to another.

    `conditions` has a column for each kind of change, such as of day or of shoes. Each kind has a
    covariance of its own, and these are averaged. So a change that few people show counts as much
    as one that all do.
    """
    _, residuals = _means_and_residuals(vectors, group_numbers(person, *conditions.T))
    drifts = [_drifts(vectors, person, condition) for condition in conditions.T]
    by_kind = [_robust_covariance(drift, shrinkage) for drift in drifts if len(drift)]
    return _robust_covariance(residuals, shrinkage) + sum(by_kind) / max(len(by_kind), 1)


def _set_typical_slopes(
    network: GaitNetwork, labs: Sequence[LabSteps], slopes: list[Tensor], paces: list[Tensor]
) -> Floats:
    """Fit `slopes = typical_slopes + pace * slopes_by_pace` for each signal.

    Returns (labs, SIGNALS): each lab's importance for each signal, or 0 if it lacks the signal.
    """
    lab_importance = np.array([lab.importance for lab in labs])
    by_signal = np.zeros((len(labs), len(SIGNALS)))
    for number in range(len(SIGNALS)):  # one at a time, to keep the temporary arrays small
        of_signal = [of_lab[:, number] for of_lab in slopes]
        measured = [of_lab.isfinite().all(dim=1).any().item() for of_lab in of_signal]
        importance = by_signal[:, number] = lab_importance * measured
        by_pace = _regressed_on_pace(labs, of_signal, paces, importance > 0)
        at_usual_pace = [
            (of_lab.nanmean(dim=0) - pace.mean() * by_pace).nan_to_num().numpy()
            for of_lab, pace in zip(of_signal, paces, strict=True)
        ]
        typical = importance @ at_usual_pace / max(importance.sum(), 1e-9)
        network.typical_slopes[number] = torch.from_numpy(typical)
        network.slopes_by_pace[number] = by_pace
    return by_signal


def _regressed_on_pace(
    labs: Sequence[LabSteps], slopes: list[Tensor], paces: list[Tensor], measured: NDArray[Any]
) -> Tensor:
    """Return how one signal's slopes change with the pace, from the real labs only.

    This is cov(change, slopes) / (var(change) + _PACE_RIDGE), with both summed over the labs.
    `change` is a step's pace less the mean of that person's foot, so that it shows what a change
    of pace does, and not how slow people differ from fast ones.
    """
    covariance, variance = np.zeros(slopes[0].shape[1]), 0.0
    for lab, of_lab, pace, has_signal in zip(labs, slopes, paces, measured, strict=True):
        if not lab.invented:
            usual, _ = _means_and_residuals(pace.numpy(), lab.person_foot)
            change = pace.numpy() - usual[lab.person_foot]
            covariance += change[:, 0] @ of_lab.nan_to_num().numpy() / len(change)
            variance += has_signal * np.square(change).mean()
    return torch.from_numpy(covariance / (variance + _PACE_RIDGE)).float()


def _whitening(
    labs: Sequence[LabSteps], terms: list[NDArray[Any]], importance: Floats, shrinkage: float
) -> Floats:
    """Return the matrix that turns a step's terms (columns) into its whitened values (rows).

    Row 0 and column 0 are the pace's, and are left at zero. After them each signal has a block of
    its own: the first `signal.terms` of its TERMS columns, and as many rows.
    """
    matrix = np.zeros((len(SIGNAL_OF), terms[0].shape[1]))
    for number, signal in enumerate(SIGNALS.values()):
        if not importance[:, number].any():  # no lab measured this signal
            continue
        rows = 1 + np.flatnonzero(SIGNAL_OF[1:] == number)
        columns = 1 + number * TERMS + np.arange(signal.terms)
        noises = [
            _lab_noise(lab, of_lab[:, columns].astype(np.float64))
            for lab, of_lab in zip(labs, terms, strict=True)
        ]
        white = _inverse_root(np.average(noises, axis=0, weights=importance[:, number]), shrinkage)
        # Go back from cosine terms to time, so that an odd or unseen instant moves only few values.
        in_time = white @ idct(np.eye(signal.terms), norm="ortho")
        matrix[np.ix_(rows, columns)] = in_time.T
    return matrix


def _usual_sizes(matrix: Floats, terms: list[NDArray[Any]], importance: Floats) -> Floats:
    """Return each whitened value's usual size: the root mean square of its part of the embedding.

    Each lab counts by its importance for the value's signal.
    """
    # (labs, values): the mean over a lab's steps of (matrix @ terms) ** 2
    squares = np.array([np.vecdot(matrix @ (t.T @ t), matrix) / len(t) for t in terms])
    total_importance = importance.sum(axis=0)[SIGNAL_OF].clip(1e-9)
    by_value = (importance[:, SIGNAL_OF] * squares).sum(axis=0) / total_importance
    return np.sqrt(np.bincount(PART_OF, by_value) / np.bincount(PART_OF)).clip(1e-3)[PART_OF]


def _lab_noise(lab: LabSteps, terms: Floats) -> Floats:
    noise = person_noise(terms, lab.person_foot, lab.conditions, _ROBUST_SHRINKAGE)
    return noise + _POPULATION_AS_NOISE * np.cov(terms.T) if lab.invented else noise


def _drifts(vectors: NDArray[Any], person: NDArray[Any], condition: NDArray[np.intp]) -> Floats:
    """Return each person's mean in each condition, less their mean over those conditions."""
    group = group_numbers(person, condition)
    first_rows = np.unique(group, return_index=True)[1]
    means, _ = _means_and_residuals(vectors, group)
    return _means_and_residuals(means, group_numbers(person[first_rows]))[1]


def _means_and_residuals(vectors: NDArray[Any], group: NDArray[np.intp]) -> tuple[Floats, Floats]:
    """Return each group's mean, and each vector less its group's mean.

    Residuals in a group of n are scaled by sqrt(n / (n - 1)), so that their covariance is unbiased.
    Those that are zero, as in a group of one, are left out.
    """
    counts = np.bincount(group)[:, None]
    means = group_sums(vectors.astype(np.float64, copy=False), group, len(counts)) / counts.clip(1)
    residuals = (vectors - means[group]) * np.sqrt(counts / np.maximum(counts - 1, 1))[group]
    return means, residuals[np.linalg.norm(residuals, axis=1) > 1e-9]


def _robust_covariance(residuals: Floats, shrinkage: float) -> Floats:
    """Return a covariance in which a stumble counts no more than a steady step.

    Each residual is weighted by 1 / d ** 2, where d is its Mahalanobis length under the plain
    covariance. This is one iteration of Tyler's estimator.
    """
    if not len(residuals):
        return np.zeros((residuals.shape[1],) * 2)
    plain = residuals.T @ residuals / len(residuals)
    weights = 1 / np.square(residuals @ _inverse_root(plain, shrinkage)).sum(axis=1)
    return residuals.T * weights @ residuals / weights.sum()


def _inverse_root(covariance: Floats, shrinkage: float) -> Floats:
    """Return the symmetric matrix (covariance + shrinkage * mean variance * I) ** -1/2.

    The shrinkage limits the gain in directions in which the data happens not to vary.
    """
    variances, axes = np.linalg.eigh(covariance)
    return axes / np.sqrt(variances.clip(0) + shrinkage * variances.mean() + 1e-18) @ axes.T
