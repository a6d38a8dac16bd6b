"""Tables as they leave a researcher's own script: with extra, empty or oddly named columns."""

import numpy as np
import pytest
from scipy.ndimage import uniform_filter1d

from testbed import writers
from testbed.writers import RATE_HZ, assert_same_walk
from treadid.errors import RecordingError
from treadid.gait.analysis import analyse

FORCES, MOMENTS = ["Fx", "Fy", "Fz"], ["Mx", "My", "Mz"]


def table(*groups, time="time", seconds=1.0, rate_hz=RATE_HZ):
    """A file from pairs of names and their columns."""
    names = [time, *(name for names, _ in groups for name in names)]
    times = np.arange(len(groups[0][1])) / rate_hz / seconds
    rows = writers.numbers(times, *(columns for _, columns in groups))
    return {"walk.txt": writers.lines([names, *rows], "\t")}


def plates(loads, names=FORCES + MOMENTS):
    return [([f"{name}{n + 1}" for name in names], loads[:, n, : len(names)]) for n in (0, 1)]


@pytest.mark.parametrize(
    ("name", "seconds"),
    [("time_sec", 1), ("Time, s", 1), ("% time", 1), ("Temps (s)", 1), ("t (milliseconds)", 1e-3)],
)
def test_ways_to_name_the_time(walk, read, name, seconds):
    assert read(table(*plates(walk.loads), time=name, seconds=seconds)).layout.rate_hz == RATE_HZ


def test_the_cores_highest_rate_is_read(walk, read):
    assert read(table(*plates(walk.loads), rate_hz=50_000)).layout.rate_hz == 50_000


def test_a_plate_and_a_unit_in_one_bracket(walk, read):
    groups = [
        ([f"{name} (plate {n + 1}, {unit})" for name in names], walk.loads[:, n, at : at + 3])
        for n in (0, 1)
        for names, unit, at in [(FORCES, "N", 0), (MOMENTS, "Nm", 3)]
    ]
    np.testing.assert_allclose(read(table(*groups)).loads, walk.loads, atol=1e-3)


EXTRAS = {
    "total": lambda force: (FORCES, force.sum(axis=1)),
    "filtered": lambda force: (FORCES, uniform_filter1d(force[:, 0], 15, axis=0)),
    "joint": lambda force: ([f"knee_{name}" for name in FORCES], 2 * force[:, 0]),
}


@pytest.mark.parametrize("extra", EXTRAS)
def test_forces_that_an_analyst_added_are_no_plate(walk, read, extra):
    recording = read(table(*plates(walk.loads), EXTRAS[extra](walk.loads[..., :3])))
    np.testing.assert_allclose(recording.loads, walk.loads, atol=1e-3)


def test_two_feet_that_land_alike_are_still_two_plates(walk, read):
    both = np.stack([walk.loads[:, 0], walk.loads[:, 0] * [-1, 1, 1, 1, -1, -1]], axis=1)
    assert len(read(table(*plates(both))).layout.plates) == 2


def test_an_unplugged_plate_does_not_decide_which_way_is_up(walk, read):
    stuck = FORCES, np.tile([2500.0, 0, 0], (len(walk.loads), 1))
    assert_same_walk(read(table(*plates(walk.loads), stuck)), walk)


def test_an_accelerometer_is_no_centre_of_pressure(walk, read):
    shaking = ["Ax1", "Ay1", "Az1"], np.random.default_rng(0).normal(size=(len(walk.loads), 3))
    recording = read(table(*plates(walk.loads, FORCES), shaking))
    assert [plate.channels.has_cop for plate in recording.layout.plates] == [False, False]


@pytest.mark.parametrize("filler", [0, np.nan])
@pytest.mark.parametrize("names", [MOMENTS, ["COPx", "COPy"]])
def test_columns_that_only_keep_their_places_are_no_moments(walk, read, names, filler):
    loads = walk.loads.copy()
    loads[..., 3:] = filler
    recording = read(table(*plates(loads, FORCES + names)))
    assert [plate.channels.has_cop for plate in recording.layout.plates] == [False, False]
    np.testing.assert_allclose(recording.loads[..., :3], walk.loads[..., :3], atol=1e-3)


def test_moments_may_be_blank_while_a_plate_is_empty(walk, read):
    loads = walk.loads.copy()
    loads[loads[..., 2] < 5, 3:] = np.nan
    assert_same_walk(read(table(*plates(loads))), walk)


def test_blank_opening_rows_are_lost_samples_and_keep_their_time(walk, read):
    loads = walk.loads.copy()
    loads[:20] = np.nan
    np.testing.assert_allclose(read(table(*plates(loads))).loads, loads, atol=1e-3)


@pytest.mark.parametrize("filler", [0, np.nan, 1e4])
def test_an_offset_far_from_the_labs_origin_leaves_the_path_alone(walk, read, filler):
    groups = []
    for n in (0, 1):
        force, _, point, _ = writers.vectors(walk, n)
        in_lab = (point + writers.centre(walk, n) + [2, 3, 0])[:, :2]
        point = np.where(force[:, 2:] > 20, in_lab, filler)
        groups += [(FORCES, force + np.array([0, 0, 15])), (["COPx (m)", "COPy (m)"], point)]
    path_m, wanted_m = (writers.curves_of(r)[:, 6:] for r in (read(table(*groups)), walk))
    assert np.abs(path_m - wanted_m).max() < 0.04


def test_kilograms_are_asked_for(walk, read):
    files = table(*plates(walk.loads / 9.80665, FORCES))
    with pytest.raises(RecordingError, match="--force-unit"):
        read(files)
    assert analyse(read(files, force_unit="kgf")).pairs == [[0, 1]]


def test_a_light_touch_in_stated_newtons_is_no_error(walk, read):
    files = table(*plates(walk.loads / 10, [f"{name} (N)" for name in FORCES]))
    assert analyse(read(files)).rejection.reason == "too_light"
