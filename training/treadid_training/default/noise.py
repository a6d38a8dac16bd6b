"""How one person's passes vary, estimated so that a few odd passes do not set the answer."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from treadid.scoring.steps import totals
from treadid.signals import Floats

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


def group_numbers(*labels: NDArray[Any]) -> NDArray[np.intp]:
    """Number the distinct combinations of labels from 0."""
    numbers = np.zeros(len(labels[0]), np.intp)
    for label in labels:
        values, own = np.unique(label, return_inverse=True)
        numbers = np.unique(numbers * len(values) + own, return_inverse=True)[1]
    return numbers


def about_means(vectors: NDArray[Any], group: NDArray[np.intp]) -> tuple[Floats, Floats]:
    """Return the groups' means, and the residuals that are not zero, unbiased in size."""
    counts = np.bincount(group)[:, None]
    means = totals(vectors.astype(np.float64, copy=False), group, len(counts)) / counts.clip(1)
    residuals = (vectors - means[group]) * np.sqrt(counts / np.maximum(counts - 1, 1))[group]
    return means, residuals[np.linalg.norm(residuals, axis=1) > 1e-9]


def _covariance(residuals: Floats, shrinkage: float) -> Floats:
    """One step of Tyler's estimator: a stumble counts for as much as a steady step, and no more."""
    if not len(residuals):
        return np.zeros((residuals.shape[1],) * 2)
    plain = residuals.T @ residuals / len(residuals)
    weights = 1 / np.square(residuals @ whitener(plain, shrinkage)).sum(axis=1)
    return residuals.T * weights @ residuals / weights.sum()
