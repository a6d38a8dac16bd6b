"""Standardising features, and shrinking the directions in which one person's passes differ."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from treadid.errors import DatasetError
from treadid.scoring.embeddings import group_sums
from treadid.signals import Floats

_CHUNK_ROWS = 4096  # a large dataset would not fit in memory as float64


def mean_and_scale(values: NDArray[Any]) -> tuple[Floats, Floats]:
    """Return each feature's mean and standard deviation over the first axis."""
    mean = values.mean(axis=0, dtype=np.float64)
    squares = sum(np.square(values[rows] - mean).sum(axis=0) for rows in _chunks(len(values)))
    scale = np.sqrt(squares / len(values))
    # Some features are constant by construction: Fz at 50 N, the first point of the COP. What
    # varies there is rounding, which must not be blown up to unit variance.
    constant = scale <= 1e-5 * np.abs(mean) + 1e-9
    return mean, np.where(constant, np.maximum(np.abs(mean), 1.0), scale)


def whitening_matrix(vectors: NDArray[Any], person: NDArray[Any], shrinkage: float) -> Floats:
    """Return W such that `vectors @ W` varies alike in every direction within a person.

    W = (C + shrinkage * mean variance * I) ** -1/2, where C is the covariance within a person. The
    shrinkage limits the gain in directions in which these few passes happen not to vary. W is
    symmetric, so each value keeps its meaning, and a left foot's can be compared with a right's.
    """
    variances, directions = np.linalg.eigh(_within_person_covariance(vectors, person))
    if variances.mean() < 1e-12:
        raise DatasetError("no one has two different passes; record each person more than once")
    return directions / np.sqrt(variances + shrinkage * variances.mean()) @ directions.T


def _within_person_covariance(vectors: NDArray[Any], person: NDArray[Any]) -> Floats:
    """Return the covariance of each vector about its own person's mean."""
    _, index, passes = np.unique(person, return_inverse=True, return_counts=True)
    means = group_sums(vectors, index, len(passes)).astype(np.float64) / passes[:, None]
    residuals = (vectors[rows] - means[index[rows]] for rows in _chunks(len(vectors)))
    return np.asarray(sum(some.T @ some for some in residuals)) / len(vectors)


def _chunks(rows: int) -> list[slice]:
    return [slice(start, start + _CHUNK_ROWS) for start in range(0, rows, _CHUNK_ROWS)]
