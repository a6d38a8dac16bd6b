import struct
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from testbed import writers
from testbed.writers import assert_same_walk, c3d
from treadid.errors import RecordingError
from treadid.recordings import read_recording

angles = st.floats(-np.pi, np.pi)


def padded_matrices(rows, columns):
    return np.float32([np.pad(writers.MIXING, [(0, rows - 6), (0, columns - 6)]).T] * 2)


@pytest.mark.parametrize("kinds", [(1, 1), (2, 2), (3, 3), (4, 4), (3, 4)])
@pytest.mark.parametrize("unit", ["mm", "m"])
def test_each_plate_type_gives_the_loads_on_the_floor(walk, read, kinds, unit):
    recording = read(c3d(walk, kinds, unit=unit))
    np.testing.assert_allclose(recording.loads, walk.loads[: len(recording.loads)], atol=0.01)
    for plate, expected in zip(recording.layout.plates, walk.layout.plates, strict=True):
        assert plate.centre_m == pytest.approx(expected.centre_m, abs=1e-6)
        assert plate.size_m == pytest.approx((0.6, 0.6))


@pytest.mark.parametrize(
    "quirk",
    [
        {"storage": "i2", "offset": -1500},
        {"storage": "i2", "order": ">"},
        {"order": ">"},
        {"storage": "u2", "offset": 32768, "changes": {"ANALOG:FORMAT": "UNSIGNED"}},
        {"storage": "u2", "offset": 32767},
        {"offset": 32768},
        {"sign": -1},
        {"z_down": False, "kinds": (1, 1)},
        {"changes": {"ANALOG:RATE": None}},
        {"changes": {"FORCE_PLATFORM:TYPE": np.int16([1, 1])}},
        {"changes": {"POINT:UNITS": None}},
        {"changes": {"POINT:UNITS": "m"}},
        {"changes": {"POINT:RATE": np.float32(59.94)}},
        {
            "changes": {
                "FORCE_PLATFORM:USED": np.float32(2),
                "FORCE_PLATFORM:TYPE": np.uint8([2, 2]),
            }
        },
        {"changes": {"FORCE_PLATFORM:ORIGIN": np.float32([[-2, 1, 40]] * 2)}},
        {"changes": {"FORCE_PLATFORM:CORNERS": None}},
        {"kinds": (3, 4), "changes": {"FORCE_PLATFORM:CAL_MATRIX": padded_matrices(8, 8)}},
        {"kinds": (4, 4), "changes": {"FORCE_PLATFORM:CAL_MATRIX": padded_matrices(6, 8)}},
    ],
    ids=lambda quirk: str(quirk)[:70],
)
def test_writers_quirks_leave_the_walk_unchanged(walk, read, quirk):
    recording = read(c3d(walk, **quirk))
    assert recording.layout.rate_hz == writers.RATE_HZ
    assert_same_walk(recording, walk)


def test_moments_in_newton_metres_although_points_are_in_millimetres(walk, read):
    shrunk = replace(walk, loads=walk.loads * [1, 1, 1, 0.001, 0.001, 0.001])
    flush = {"FORCE_PLATFORM:ORIGIN": np.zeros((2, 3), np.float32)}
    lever = np.cross([0.002, -0.001, -0.04], walk.loads[..., :3] @ writers.plate_axes(0).T)
    shrunk.loads[..., 3:] -= lever @ writers.plate_axes(0)  # undo the writer's sensor offset
    assert_same_walk(read(c3d(shrunk, yaws_rad=(0, 0), changes=flush)), walk)


def test_moments_keep_their_stated_unit_beside_points_in_centimetres(walk, read):
    axes = [writers.plate_axes(yaw_rad) for yaw_rad in (0, np.pi)]
    corners_m = [writers.corners(walk, plate, axes[plate]) for plate in (0, 1)]
    changes = {
        "POINT:UNITS": "cm",
        "FORCE_PLATFORM:CORNERS": 100 * np.float32(corners_m),
        "FORCE_PLATFORM:ORIGIN": np.float32([[0.2, -0.1, -4]] * 2),
        "ANALOG:UNITS": (["N"] * 3 + ["Nmm"] * 3) * 2,
    }
    assert_same_walk(read(c3d(walk, changes=changes)), walk)


def test_a_plate_without_channels_is_empty(read):
    walk = writers.walk(plates=3)
    channels = np.int16([range(1, 7), range(7, 13), [0] * 6])
    files = c3d(walk, (2, 2, 2), (0, 0, 0), changes={"FORCE_PLATFORM:CHANNEL": channels})
    walk.loads[:, 2] = 0
    assert_same_walk(read(files), walk)


def test_a_plate_that_was_not_exported_is_skipped_unless_it_is_asked_for(read):
    walk = writers.walk(plates=3)
    channels = np.int16([range(30, 36), range(7, 13), range(13, 19)])
    files = c3d(walk, (2, 2, 2), (0, 0, 0), changes={"FORCE_PLATFORM:CHANNEL": channels})
    walk.loads[:, 0] = 0
    assert_same_walk(recording := read(files), walk)
    assert recording.notes == ("Plate 1 has no data in the file, so it is skipped (--plates).",)
    assert read(files, plates=[2, 3]).notes == ()
    with pytest.raises(RecordingError, match="plate 1 needs 6 analog channels"):
        read(files, plates=[1, 2])


@pytest.mark.parametrize(
    "repeats",
    [
        {"again": {"ANALOG:GEN_SCALE": np.float32(0.5), "POINT:UNITS": "mm"}},
        {
            "changes": {"FORCE_PLATFORM:USED": np.int16(0)},
            "again": {"FORCE_PLATFORM:USED": np.int16(2)},
        },
        {
            "changes": {"FORCE_PLATFORM:TYPE": None},
            "again": {"FORCE_PLATFORM:TYPE": np.int16([2, 2])},
        },
    ],
)
def test_parameters_and_groups_may_be_stored_twice(walk, read, repeats):
    assert_same_walk(recording := read(c3d(walk, **repeats)), walk)
    assert recording.notes == ()


@pytest.mark.parametrize("label", ["{q}{a}{p}", "{q}{p}{A}", "{p}:{q}{a}"])
@pytest.mark.parametrize("sign", [1, -1])
def test_labelled_channels_stand_in_for_the_plate_group(walk, read, label, sign):
    labels = [label.format(q=q, a=a, A=a.upper(), p=p) for p in "12" for q in "FM" for a in "xyz"]
    changes = {f"FORCE_PLATFORM:{name}": None for name in ("USED", "TYPE", "CHANNEL", "CORNERS")}
    changes |= {"ANALOG:LABELS": labels, "ANALOG:UNITS": (["N"] * 3 + ["Nmm"] * 3) * 2}
    recording = read(c3d(walk, sign=sign, yaws_rad=(0, 0), changes=changes))
    # The file no longer says how deep its sensors are, which moves the moments.
    curves, wanted = (writers.curves_of(one)[:, :3] for one in (recording, walk))
    np.testing.assert_allclose(curves, wanted, atol=2)
    assert "from the channels' labels" in recording.notes[0]


def test_kistlers_polynomial_corrects_the_centre_of_pressure(walk, tmp_path, ezc3d):
    # Of the size that Kistler gives, in millimetres.
    terms = np.float32([1e-16, -3e-12, 4e-7, -2e-12, 3e-7, -0.02])
    polynomials = np.array([[terms, -terms / 2], [terms / 3, terms]])
    paths = {}
    for name, changes in [("plain", {}), ("corrected", {"FORCE_PLATFORM:FPCOPPOLY": polynomials})]:
        changes |= {"POINT:USED": np.int16(1), "POINT:RATE": np.float32(100), "POINT:LABELS": ["M"]}
        changes |= {"POINT:SCALE": np.float32(-1), "ANALOG:LABELS": list(map(str, range(16)))}
        paths[name] = writers.save(
            tmp_path, {f"{name}.c3d": c3d(walk, (3, 3), changes=changes)["walk.c3d"]}
        )

    def points_mm(name, plate):
        loads = read_recording(paths[name]).loads[:, plate]
        loads = loads[loaded]
        return 1000 * np.column_stack([-loads[:, 4], loads[:, 3]]) / loads[:, [2]]

    platforms = ezc3d.c3d(str(paths["corrected"]), extract_forceplat_data=True)["data"]["platform"]
    for plate, platform in enumerate(platforms):
        loaded = np.flatnonzero(np.abs(platform["force"][2]) > 100)
        expected = platform["center_of_pressure"].T[loaded] - 1000 * writers.centre(walk, plate)
        np.testing.assert_allclose(points_mm("corrected", plate), expected[:, :2], atol=0.01)
        assert np.abs(points_mm("plain", plate) - expected[:, :2]).max() > 0.5


def test_an_upright_plate_listed_first_is_not_the_floor(read):
    walk = writers.walk(plates=3)
    walk.loads[:, 0] = np.random.default_rng(0).normal(size=(len(walk.loads), 6))
    corners_m = np.float32([writers.corners(walk, n, writers.plate_axes(0)) for n in range(3)])
    corners_m[0] = corners_m[0] @ writers.Y_UP.T
    files = c3d(walk, (2, 2, 2), (0, 0, 0), changes={"FORCE_PLATFORM:CORNERS": 1000 * corners_m})
    assert_same_walk(read(files), walk)


def test_moment_channels_that_hold_only_zeros_are_no_moments(walk, read):
    scales = np.float32([0.03] * 3 + [0] * 3)
    recording = read(c3d(walk, changes={"ANALOG:SCALE": np.tile(scales, 2)}))
    assert [plate.channels.has_cop for plate in recording.layout.plates] == [False, False]


@given(
    yaws_rad=st.tuples(angles, angles),
    lab=st.tuples(angles, angles, angles),
    kind=st.sampled_from([2, 3, 4]),
    unit=st.sampled_from(["mm", "m"]),
    sign=st.sampled_from([1, -1]),
    offset_n=st.floats(-70, 70),
)
def test_axes_units_and_offsets_never_change_the_curves(
    walk, tmp_path_factory, yaws_rad, lab, kind, unit, sign, offset_n
):
    drifted = replace(walk, loads=walk.loads + offset_n * np.array([0.3, -0.2, 1, 0.1, 0.05, 0.02]))
    axes = Rotation.from_euler("zyx", lab).as_matrix()
    files = c3d(drifted, (kind, kind), yaws_rad, axes, unit, sign=sign)
    assert_same_walk(read_recording(writers.save(tmp_path_factory.mktemp("c3d"), files)), walk)


@pytest.mark.parametrize("stated", [True, False])
def test_frames_past_the_headers_limit_are_read(walk, read, stated):
    long = replace(walk, loads=np.resize(walk.loads, (70_000, 2, 6)))
    fields = {
        "TRIAL:ACTUAL_START_FIELD": np.int16([1, 0]),
        "TRIAL:ACTUAL_END_FIELD": np.int16([70_000 - 65_536, 1]),
    }
    assert len(read(c3d(long, scans=1, changes=fields if stated else {})).loads) == 70_000


def test_a_channel_at_its_converters_limit_is_marked(walk, read):
    content = bytearray(c3d(walk, storage="i2", scans=1)["walk.c3d"])
    frames = np.frombuffer(content, "<i2", offset=2560).reshape(-1, 16)
    frames[300:310, 4 + 8] = -32768
    saturated = read({"walk.c3d": bytes(content)}).saturated
    assert np.argwhere(saturated).tolist() == [[sample, 1] for sample in range(301, 310)]


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"FORCE_PLATFORM:USED": np.int16(0)}, "no force plates"),
        ({"FORCE_PLATFORM:TYPE": np.int16([2, 6])}, "plate 2 is of C3D type 6"),
        ({"FORCE_PLATFORM:CHANNEL": np.int16([range(9, 15)] * 2)}, "analog channels"),
        ({"FORCE_PLATFORM:TYPE": np.int16([4, 4]), "FORCE_PLATFORM:CAL_MATRIX": None}, "matrix"),
        ({"ANALOG:GEN_SCALE": np.float32(0.001)}, "too little for a person"),
        ({"ANALOG:GEN_SCALE": np.float32(0.05), "FORCE_PLATFORM:CAL_MATRIX": None}, "too little"),
        ({"ANALOG:GEN_SCALE": np.float32(500)}, "too much for a person"),
        ({"FORCE_PLATFORM:TYPE": np.int16([3, 3])}, "8 analog channels"),
        ({"ANALOG:RATE": np.float32(40)}, "40 Hz"),
        ({"FORCE_PLATFORM:USED": np.int16(33)}, "limit is 32"),
    ],
)
def test_unusable_plates_are_refused_with_the_cause(walk, read, changes, cause):
    with pytest.raises(RecordingError, match=cause):
        read(c3d(walk, changes=changes))


@pytest.mark.parametrize("storage", ["f4", "i2"])
@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize(("words", "scans"), [(12, 5), (5, 5), (12, 0)])
def test_a_header_that_miscounts_a_frame_shifts_nothing(walk, read, storage, order, words, scans):
    files = c3d(walk, storage=storage, order=order)
    content = bytearray(files["walk.c3d"])
    struct.pack_into(f"{order}H", content, 4, words)
    struct.pack_into(f"{order}H", content, 18, scans)
    mended = read({"walk.c3d": bytes(content)})
    np.testing.assert_array_equal(mended.loads, read(files).loads)
    assert "miscounts" in mended.notes[0]


@pytest.mark.parametrize("blocks", [0, 1])
def test_parameters_are_followed_past_their_counted_blocks(walk, read, blocks):
    content = bytearray(c3d(walk, (4, 4))["walk.c3d"])
    content[514] = blocks
    assert_same_walk(read({"walk.c3d": bytes(content)}), walk)


@pytest.mark.parametrize("origin", [None, np.float32([[0, 0, -45]] * 2)])
def test_type_3_without_its_sensors_places_gives_forces(walk, read, origin):
    files = c3d(walk, (3, 3), changes={"FORCE_PLATFORM:ORIGIN": origin})
    recording = read(files)
    assert [plate.channels for plate in recording.layout.plates] == ["forces"] * 2
    wanted = walk.loads[: len(recording.loads)] * [1, 1, 1, 0, 0, 0]
    np.testing.assert_allclose(recording.loads, wanted, atol=0.01)
    assert (len(recording.notes), read(files, channels="forces").notes) == (2, ())


def test_without_corners_the_steps_show_that_z_is_up(walk, read):
    files = c3d(walk, (1, 1), (0, 0), z_down=False, changes={"FORCE_PLATFORM:CORNERS": None})
    assert_same_walk(recording := read(files), walk)
    assert "point up" in recording.notes[0]


def test_plates_without_samples_are_an_error(walk, read):
    content = bytearray(c3d(walk)["walk.c3d"])
    content[4:6] = bytes(2)
    with pytest.raises(RecordingError, match="no analog samples"):
        read({"walk.c3d": bytes(content)})
