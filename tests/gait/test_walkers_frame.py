"""Lab axes, plate rotation, direction, leading foot and offsets must not change the curves."""

import functools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from testbed.steps import forces_only, turned, with_loads, with_plates, without_geometry
from treadid.gait.analysis import analyse
from treadid.gait.features import features_of
from treadid.recordings import read_recording
from treadid.signals import FX, FY, MX, MY, MZ, Plate
from treadid.simulator import Walker

FILES = [
    "labs/qualisys_amti_walk.c3d",
    "labs/auc_type4_walk.c3d",
    "labs/s10_type2_walk.c3d",
    "labs/s26_B_walk2.c3d",
    "labs/moco_walk_2000hz.mot",
    "walks/2014001_C1_03.c3d",
]
read = functools.cache(read_recording)
angles = st.floats(-np.pi, np.pi)
offsets = st.lists(st.floats(-300, 300), min_size=12, max_size=12)


def curves_of(recording):
    passes = analyse(recording).passes
    assert passes
    assert all(len(walk.steps) == 2 for walk in passes)
    return features_of(passes).curves


@given(
    name=st.sampled_from(FILES),
    knowledge=st.sampled_from([lambda recording: recording, without_geometry, forces_only]),
    lab_rad=angles,
    half_turns=st.integers(0, 1),
    shift_m=st.tuples(st.floats(-9, 9), st.floats(-9, 9)),
    offset=offsets,
)
def test_lab_axes_and_offsets(data, name, knowledge, lab_rad, half_turns, shift_m, offset):
    recording = knowledge(read(data / name))
    changed = turned(recording, lab_rad, half_turns * np.pi, shift_m)
    changed = with_loads(changed, changed.loads + np.reshape(offset, (2, 6)))
    np.testing.assert_allclose(curves_of(changed), curves_of(recording), atol=0.5)


@given(name=st.sampled_from(FILES), first_rad=angles, second_rad=angles)
def test_plates_turned_against_each_other_by_unknown_angles(data, name, first_rad, second_rad):
    recording = without_geometry(read(data / name))
    loads = turned(recording, first_rad).loads
    loads[:, 1] = turned(recording, second_rad).loads[:, 1]
    changed = with_loads(recording, loads)
    np.testing.assert_allclose(curves_of(changed), curves_of(recording), atol=1e-3)


@pytest.mark.parametrize("name", FILES)
def test_a_mirrored_walk_swaps_the_feet(data, name):
    recording = without_geometry(read(data / name))
    signs = np.ones(6)
    signs[[FX, MY, MZ]] = -1
    mirrored = curves_of(with_loads(recording, recording.loads * signs))
    np.testing.assert_allclose(mirrored[:, ::-1], curves_of(recording), atol=1e-3)


@given(
    seed=st.integers(0, 10_000),
    first_foot=st.sampled_from(["left", "right"]),
    direction=st.sampled_from(["+y", "-y"]),
    quarter_turns=st.integers(0, 3),
)
def test_direction_and_leading_foot(seed, first_foot, direction, quarter_turns):
    walk = Walker(seed).walk(first_foot=first_foot, direction=direction, rate_hz=500)
    (found,) = analyse(turned(walk, quarter_turns * np.pi / 2)).passes
    anticlockwise = ["+y", "-x", "-y", "+x"]
    assert found.direction == anticlockwise[(anticlockwise.index(direction) + quarter_turns) % 4]
    assert found.steps[0].side == first_foot != found.steps[1].side

    forwards = Walker(seed).walk(first_foot=first_foot, rate_hz=500)
    # The two differ by the plates' noise, and by where on a plate a foot lands.
    forces = features_of([found]).curves[:, :, :MX]
    np.testing.assert_allclose(forces, curves_of(forwards)[:, :, :MX], atol=4)


def test_a_treadmill_does_not_reverse_the_walker():
    walk = Walker(1).walk(rate_hz=500)
    belt_m = -1.2 * (np.arange(len(walk.loads)) / 500 - 1)
    walk.loads[..., MX] += belt_m[:, None] * walk.loads[..., 2]
    (found,) = analyse(with_plates(walk, [Plate()] * 2)).passes
    assert found.direction == "+y"
    assert found.steps[0].curves()[FY, :120].mean() < 0
