"""How one person's passes vary, estimated so that a few odd passes do not set the answer."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from treadid.signals import Floats

SESSION_WEIGHT = 1.0  # of the drift between sessions, beside the noise within one


def person_noise(
    vectors: NDArray[Any], person: NDArray[Any], session: NDArray[Any] | None, shrinkage: float
) -> Floats:
    """Return the covariance within a session, plus some of that from one session to the next."""
    visit = group_numbers(person) if session is None else group_numbers(person, session)
    means, residuals = about_means(vectors, visit)
    first_rows = np.unique(visit, return_index=True)[1]
    _, drifts = about_means(means, group_numbers(person[first_rows]))
    return _covariance(residuals, shrinkage) + SESSION_WEIGHT * _covariance(drifts, shrinkage)


def whitener(covariance: Floats, shrinkage: float) -> Floats:
    """Return the symmetric inverse root, with `shrinkage` of the mean variance added throughout."""
    variances, axes = np.linalg.eigh(covariance)
    return axes / np.sqrt(variances.clip(0) + shrinkage * variances.mean() + 1e-18) @ axes.T


def group_numbers(*labels: NDArray[Any]) -> NDArray[np.intp]:
    """Number the distinct combinations of labels from 0."""
    columns = [np.unique(label, return_inverse=True)[1] for label in labels]
    return np.unique(np.transpose(columns), axis=0, return_inverse=True)[1].ravel()


def about_means(vectors: NDArray[Any], group: NDArray[np.intp]) -> tuple[Floats, Floats]:
    """Return the groups' means, and the residuals that are not zero, unbiased in size."""
    counts = np.bincount(group)[:, None]
    means = np.zeros((len(counts), vectors.shape[1]))
    np.add.at(means, group, vectors / counts[group])
    residuals = (vectors - means[group]) * np.sqrt(counts / np.maximum(counts - 1, 1))[group]
    return means, residuals[np.linalg.norm(residuals, axis=1) > 1e-9]


def _covariance(residuals: Floats, shrinkage: float) -> Floats:
    """One step of Tyler's estimator: a stumble counts for as much as a steady step, and no more."""
    if not len(residuals):
        return np.zeros((residuals.shape[1],) * 2)
    plain = residuals.T @ residuals / len(residuals)
    weights = 1 / np.square(residuals @ whitener(plain, shrinkage)).sum(axis=1)
    return residuals.T * weights @ residuals / weights.sum()
