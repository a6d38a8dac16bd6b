import numpy as np
import pytest

from treadid.errors import DatasetError
from treadid_training.fitting.whitening import mean_and_scale, whitening_matrix

PERSON = np.repeat(np.arange(6), 9)


@pytest.mark.parametrize("shrinkage", [0, 0.3])
def test_whitening_inverts_the_shrunk_covariance_within_people(shrinkage):
    random = np.random.default_rng(0)
    vectors = random.normal(size=(54, 4)) @ random.normal(size=(4, 4)) + 10 * PERSON[:, None]
    within = np.mean([np.cov(vectors[one == PERSON].T, bias=True) for one in range(6)], axis=0)
    within += shrinkage * np.trace(within) / 4 * np.eye(4)
    matrix = whitening_matrix(vectors, PERSON, shrinkage)
    np.testing.assert_allclose(matrix @ matrix.T, np.linalg.inv(within))


def test_copies_of_one_pass_cannot_be_whitened():
    with pytest.raises(DatasetError, match="two different passes"):
        whitening_matrix(np.eye(6)[PERSON], PERSON, 0.3)


def test_rounding_in_a_constant_feature_is_not_magnified():
    values = np.array([[50, 0, 1], [50.000004, 0, 3]], np.float32)
    mean, scale = mean_and_scale(values)
    np.testing.assert_allclose((values - mean) / scale, [[0, 0, -1], [0, 0, 1]], atol=1e-6)
