import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.core import oracle
from treadid import core
from treadid.errors import TreadidError


def stance_with_margins(rate_hz, seed=0, stance_s=0.7):
    loads = oracle.contact_loads(rate_hz, seed, stance_s)
    first, last = np.flatnonzero(loads[:, 2] >= 50)[[0, -1]]
    margin = round(0.01 * rate_hz)
    return loads[first - margin : last + 1 + margin]


@given(
    rate_hz=st.sampled_from([100, 240, 450, 960, 1000, 1500, 2000, 4000]),
    seed=st.integers(0, 10_000),
    stance_s=st.floats(0.12, 2),
    frames=st.sampled_from([101, 300]),
)
def test_equals_scipy(rate_hz, seed, stance_s, frames):
    loads = stance_with_margins(rate_hz, seed, stance_s)
    curves, start_s, end_s = core.normalise(loads, rate_hz, frames)
    expected, expected_start_s, expected_end_s = oracle.normalise(loads, rate_hz, frames)
    assert np.all(np.abs(curves - expected).max(axis=1) <= 1e-6 * np.ptp(expected, axis=1))
    assert (start_s, end_s) == pytest.approx((expected_start_s, expected_end_s), abs=1e-7)
    assert curves[2, [0, -1]] == pytest.approx(50)


@pytest.mark.parametrize(
    ("rate_hz", "threshold_n", "cutoff_hz"), [(50, 50, 30), (60, 50, 30), (1000, 20, 12)]
)
def test_takes_low_rates_and_other_methods(rate_hz, threshold_n, cutoff_hz):
    loads = oracle.contact_loads(rate_hz)
    method = {"threshold_n": threshold_n, "cutoff_hz": cutoff_hz}
    expected = oracle.normalise(loads, rate_hz, **method)[0]
    np.testing.assert_allclose(core.normalise(loads, rate_hz, **method).curves, expected, atol=1e-4)


def test_mirroring_negates_the_sideways_channels():
    loads = stance_with_margins(2000)
    signs = np.array([-1, 1, 1, 1, -1, -1, -1, 1])[:, None]
    mirrored = core.normalise(loads, 2000, mirror=True).curves
    np.testing.assert_array_equal(mirrored, signs * core.normalise(loads, 2000).curves)


@pytest.mark.parametrize("samples", [2, 3, 40, 1000])
@pytest.mark.parametrize("fz_n", [0, 700])
def test_a_flat_signal_stays_flat(samples, fz_n):
    loads = np.tile([1.0, 2, fz_n, 3, 4, 5], (samples, 1))
    curves, start_s, end_s = core.normalise(loads, 2000)
    np.testing.assert_allclose(curves.T, np.tile([1, 2, fz_n, 3, 4, 5, 0, 0], (300, 1)), atol=1e-8)
    assert (start_s, end_s) == (0, (samples - 1) / 2000)


def test_refuses_what_c_cannot_read():
    with pytest.raises(TreadidError, match="40 Hz is not supported"):
        core.normalise(np.zeros((100, 6)), 40)
    with pytest.raises(ValueError, match="shaped"):
        core.normalise(np.zeros((100, 3)), 2000)
