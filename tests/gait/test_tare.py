import numpy as np
import pytest

from testbed.steps import stream, with_loads
from treadid.gait.analysis import analyse, opening_tare
from treadid.gait.features import features_of
from treadid.gait.step import Pass
from treadid.signals import FZ, MX, RecordedLoads
from treadid.simulator import Walker
from treadid.simulator.crossing import EMPTY_FLOOR_S
from treadid.simulator.floors import FLOORS

RATE_HZ = 500
OFFSET = np.array([[5, -8, 70, 2, -3, 1], [-4, 9, -45, 1, 1, -2]], float)


@pytest.fixture
def walk():
    return Walker(1).walk(rate_hz=RATE_HZ)


@pytest.mark.parametrize("start_s", [0, 0.35, 0.42, 0.7, 1.0])
@pytest.mark.parametrize("scale", [0, 1, 6])
def test_the_empty_reading_is_found_wherever_the_file_begins(walk, start_s, scale):
    loads = walk.loads[round(start_s * RATE_HZ) :] + scale * OFFSET
    np.testing.assert_allclose(opening_tare(with_loads(walk, loads)), scale * OFFSET, atol=0.5)


def test_someone_who_stands_throughout_is_not_an_offset(walk):
    walk.loads[:] = [0, 0, 350, 0, 0, 0]
    assert not opening_tare(walk).any()


def test_an_unused_plate_with_a_large_offset_is_not_a_bystander():
    recording = Walker(1).walk(plates=3, rate_hz=RATE_HZ)
    recording.loads[:, 2] = [0, 0, 400, 0, 0, 0]
    assert [step.reason for step in analyse(recording).steps] == [None, None]


def test_saturated_and_lost_samples_are_not_the_empty_reading(walk):
    loads = walk.loads[round(0.7 * RATE_HZ) :].copy()
    saturated = np.zeros(loads.shape[:2], bool)
    loads[-100:-50], saturated[-100:-50] = -3000, True
    loads[-50:] = np.nan
    np.testing.assert_allclose(
        opening_tare(RecordedLoads(walk.layout, loads, saturated)), 0, atol=0.5
    )


@pytest.mark.parametrize("jump_n", [-400, -60, -15, 15, 35, 90])
def test_walks_either_side_of_a_jump_give_the_same_curves(walk, jump_n):
    pause = np.zeros((8 * RATE_HZ, 2, 6))
    loads = np.vstack([walk.loads, pause, walk.loads]) + OFFSET
    loads[len(walk.loads) + 50 :, :, FZ] += jump_n
    analysis = analyse(with_loads(walk, loads))
    assert [step.reason for step in analysis.steps] == [None] * 4
    before, after = features_of(analysis.passes).curves
    np.testing.assert_allclose(after, before, atol=4)


def jumped(seed, jump_n, after_s):
    """A crossing, with one plate's zero jumping so long after the first foot lands."""
    walk, empty = Walker(seed).cross(FLOORS["four"], rate_hz=RATE_HZ), 8 * RATE_HZ
    loads = np.pad(walk.loads, [(empty, empty), (0, 0), (0, 0)])
    loads[empty + round((EMPTY_FLOOR_S + after_s) * RATE_HZ) :, seed % 4, FZ] += jump_n
    return with_loads(walk, loads)


@pytest.mark.parametrize("jump_n", [60, 200, 500])
def test_a_zero_that_jumps_gives_no_result_and_spares_the_next_walker(jump_n):
    for seed in range(4):
        results = stream(jumped(seed, jump_n, -2), [])
        assert {(type(each), each.crossing) for each in results} == {(Pass, 1)}


@pytest.mark.parametrize("after_s", [-0.5, 0.5])
def test_a_zero_that_jumps_beside_a_walker_is_no_second_person(after_s):
    for seed in range(8):
        results = stream(jumped(seed, 300, after_s), [])
        assert "two_people" not in [getattr(each, "reason", None) for each in results]


def test_a_child_who_sways_is_not_taken_for_a_jump(walk):
    loads = np.zeros((8 * RATE_HZ, 2, 6))
    loads[RATE_HZ:, 0, FZ] = 300
    loads[RATE_HZ:, 0, MX] = (
        300 * 0.003 * np.sin(2 * np.pi * 0.3 * np.arange(7 * RATE_HZ) / RATE_HZ)
    )
    assert [each.reason for each in stream(with_loads(walk, loads), [])] == ["standing"]


def test_a_dead_converter_does_not_become_the_tare(walk):
    loads = np.vstack([walk.loads, np.full((2 * RATE_HZ, 2, 6), -2500), walk.loads])
    analysis = analyse(RecordedLoads(walk.layout, loads, loads[..., FZ] == -2500))
    assert [step.reason for step in analysis.steps] == [None] * 4


def test_drift_is_followed(walk):
    lap = np.vstack([walk.loads, np.zeros((5 * RATE_HZ, 2, 6))])
    loads = np.tile(lap, (40, 1, 1))
    loads += np.linspace(0, 1.5, len(loads))[:, None, None] * OFFSET  # 100 N in five minutes
    curves = features_of(analyse(with_loads(walk, loads)).passes).curves
    assert len(curves) == 40
    np.testing.assert_allclose(curves[-1], curves[0], atol=7)
