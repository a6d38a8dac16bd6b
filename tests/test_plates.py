import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from treadid import plates


def test_bertecs_worked_example():
    loads = plates.six_channel((0, 0, -0.015)) @ [-145.0, 223.5, 714.8, 92.9, -17.3, 0]
    assert plates.centre_of_pressure(loads) == pytest.approx([0.027, 0.125], abs=5e-4)


@given(st.lists(st.floats(-500, 500), min_size=8, max_size=8))
def test_kistler_equals_the_sum_over_its_four_sensors(channels):
    fx12, fx34, fy14, fy23, *fz = channels
    forces = np.column_stack([[fx12, 0, fx34, 0], [fy14, fy23, 0, 0], fz])
    sensors_m = [[0.12, 0.2, 0.05], [-0.12, 0.2, 0.05], [-0.12, -0.2, 0.05], [0.12, -0.2, 0.05]]
    expected = np.hstack([forces.sum(axis=0), np.cross(sensors_m, forces).sum(axis=0)])
    np.testing.assert_allclose(plates.kistler(0.12, 0.2, -0.05) @ channels, expected, atol=1e-9)


def test_a_turned_plate_gives_the_reaction_on_the_floor():
    # Someone stands 0.1 m along the plate's x and pushes along it. That x is the floor's y.
    force = np.array([50.0, 0, 700])
    loads = plates.to_floor(np.pi / 2) @ np.hstack([force, np.cross([0.1, 0, 0], force)])
    assert loads[:3] == pytest.approx([0, -50, 700])
    assert plates.centre_of_pressure(loads) == pytest.approx([0, 0.1])


def test_the_centre_of_pressure_takes_any_leading_axes_and_can_be_kept_finite():
    loads = np.zeros((2, 3, 6))
    loads[0] = [0, 0, 500, 100, -50, 0]
    loads[1] = [0, 0, 0, 2, 1, 0]
    assert plates.centre_of_pressure(loads, 10).tolist() == [[[0.1, 0.2]] * 3, [[-0.1, 0.2]] * 3]
