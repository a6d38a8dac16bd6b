"""What a reader assumes or repairs is noted, and the flag in the note overrules it."""

import re
from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from testbed import writers
from testbed.harness import invoke, invoke_json
from testbed.writers import RATE_HZ, assert_same_walk, c3d
from tests.recordings.test_text import edited
from treadid.errors import RecordingError
from treadid.gait.analysis import analyse
from treadid.recordings import Guess, read_blocks
from treadid.recordings.formats.tread import write_recording
from treadid.signals import FX, FZ, MY

Z_DOWN = writers.plate_axes(0.0)


def sides(recording):
    return [step.side for step in analyse(recording).steps]


def only_forces(files):
    def drop_moments(rows):
        rows[:] = [row[:4] + row[7:10] for row in rows]

    return edited(files, drop_moments)


def on_split_belts(walk, strides=4):
    """Repeat a walk's two steps on two plates, whose belts carry each foot backwards."""
    first, second = analyse(walk).steps
    period = 2 * round((second.start_s - first.start_s) * RATE_HZ)
    loads = np.zeros((len(walk.loads) + (strides - 1) * period, 2, 6))
    for step in (first, second):
        force, _, point, torque = writers.vectors(walk, step.plate - 1)
        point[:, 1] -= 1.2 * (writers.count(walk) / RATE_HZ - (step.start_s + step.end_s) / 2)
        one = np.hstack([force, np.cross(point, force) + torque]) * (force[:, [FZ]] > 10)
        for start in range(0, strides * period, period):
            loads[start : start + len(one), step.plate - 1] += one
    return replace(walk, loads=loads)


@pytest.mark.parametrize("name", ["c3d", "table", "commented"])
def test_a_sound_file_has_no_notes(walk, read, name):
    assert read(getattr(writers, name)(walk)).notes == ()


@pytest.mark.parametrize("name", ["c3d", "table", "commented", "vicon", "cortex", "visual3d"])
def test_a_stated_rate_is_kept(walk, read, name):
    recording = read(getattr(writers, name)(walk), rate_hz=1000)
    assert recording.layout.rate_hz == RATE_HZ
    assert "The file states 500 Hz, so --rate is not used." in recording.notes


def test_forces_alone_cannot_show_which_way_z_points(walk, tmp_path):
    path = writers.save(tmp_path, only_forces(writers.table(walk, axes=Z_DOWN, scales=(-1, -1))))
    (assumed,), (told,) = (
        invoke_json("inspect", path, *flags) for flags in ([], ["--vertical", "z-down"])
    )
    (note,) = assumed["notes"]
    assert "assumed to point up" in note
    assert f"Note: {note}" in invoke("inspect", path).stdout
    assert [step["side"] for step in assumed["steps"]] == sides(walk)[::-1]
    assert ([step["side"] for step in told["steps"]], told["notes"]) == (sides(walk), [])


def guesses(recording):
    return [note for note in recording.notes if isinstance(note, Guess)]


@pytest.mark.parametrize(
    "flags", [{"vertical": "z-up"}, {"vertical": "z-down"}, {"channels": "fz"}]
)
def test_the_sign_of_z_is_a_guess_until_a_flag_settles_it(walk, read, flags):
    files = only_forces(writers.table(walk))
    (guess,) = guesses(read(files))
    assert "--vertical z-up or --vertical z-down" in guess
    assert not guesses(read(files, **flags))


def test_without_shear_z_is_a_guess_only_where_the_feet_show_their_sides(walk, read):
    loads = walk.loads * [0, 0, 1, 1, 1, 0]
    files = writers.table(replace(walk, loads=loads))
    centres_m = [plate.centre_m for plate in walk.layout.plates]
    unsized = read(files, plate_centres_m=centres_m)
    assert not any(step.side_known for step in analyse(unsized).steps)
    assert not guesses(unsized)
    assert guesses(read(files, plate_centres_m=centres_m, plate_size_m=(0.5, 0.6)))


def test_forces_that_may_be_pounds_are_a_guess_until_their_unit_is_known(walk, read):
    child = replace(walk, loads=walk.loads * 300 / walk.loads[..., FZ].max())
    (guess,) = guesses(read(writers.table(child)))
    assert "--force-unit" in guess
    assert not guesses(read(writers.table(child), force_unit="N"))
    assert not any(guesses(read(write(child))) for write in (writers.vicon, writers.opensim, c3d))


def test_a_stream_tells_its_guesses_at_once_and_its_repairs_at_the_end(walk, tmp_path):
    spiked = replace(walk, loads=walk.loads.copy())
    spiked.loads[-20, 0, FZ] += 5000
    stream = read_blocks(writers.save(tmp_path, only_forces(writers.table(spiked))))
    (guess,) = guesses(stream)
    assert sum(len(block.loads) for block in stream) == len(walk.loads)
    assert guesses(stream) == [guess]
    assert "spike" in stream.notes[-1]


@pytest.mark.parametrize("lab", [None, writers.Y_UP])
@pytest.mark.parametrize(
    ("degrees", "raised_m"), [(0, 0.17), (0, -0.2), (0, 0.003), (10, 0), (5, 0.15)]
)
def test_corners_tell_stairs_from_a_ramp(walk, read, tmp_path, lab, degrees, raised_m):
    slope = Rotation.from_euler("x", degrees, True).as_matrix()
    corners_m = np.array([writers.corners(walk, at, Z_DOWN) for at in (0, 1)]) @ slope.T
    corners_m[1, :, 2] += raised_m
    in_lab_mm = np.float32(1000 * corners_m @ (np.eye(3) if lab is None else lab).T)
    recording = read(c3d(walk, yaws_rad=(0, 0), changes={"FORCE_PLATFORM:CORNERS": in_lab_mm}))
    first, second = recording.layout.plates
    assert second.height_m == pytest.approx(corners_m[1, :, 2].mean(), abs=1e-5)
    assert first.riser_m(second) == second.riser_m(first) == pytest.approx(abs(raised_m), abs=1e-5)
    write_recording(tmp_path / "walk.tread", recording)
    assert read_blocks(tmp_path / "walk.tread").layout == recording.layout


@pytest.mark.parametrize("axes", [None, Z_DOWN, writers.plate_axes(np.pi / 2)])
@pytest.mark.parametrize("sign", [1, -1])
def test_a_treadmill_table_shows_which_way_z_points(walk, read, axes, sign):
    recording = read(writers.table(on_split_belts(walk), axes=axes, scales=(sign, sign)))
    assert sides(recording) == sides(walk) * 4
    assert len(analyse(recording).pairs) == 7
    assert any("point down" in note for note in recording.notes) == (axes is not None)


@pytest.mark.parametrize("axes", [None, Z_DOWN])
@pytest.mark.parametrize("dip", [0.1, 0.2, 0.3])
def test_a_fast_walkers_deep_dip_is_no_swing_over_a_belt(walk, read, axes, dip):
    loads = walk.loads.copy()
    for step in analyse(walk).steps:
        middle_s, stance_s = (step.start_s + step.end_s) / 2, step.end_s - step.start_s
        plate = loads[:, step.plate - 1]
        rows = np.abs(writers.count(walk) / RATE_HZ - middle_s) < dip * stance_s / 2
        plate[rows] *= 0.33 * plate[:, FZ].max() / plate[rows, FZ, None]
    recording = read(writers.table(replace(walk, loads=loads), axes=axes))
    np.testing.assert_allclose(recording.loads, loads, atol=0.01)
    assert not guesses(recording)


@pytest.mark.parametrize(("about", "degrees"), [("x", 3), ("x", -12), ("y", 6)])
@pytest.mark.parametrize("lab", [None, writers.Y_UP])
def test_loads_on_tilted_plates_are_turned_to_the_true_vertical(walk, read, about, degrees, lab):
    files = c3d(walk, slope=Rotation.from_euler(about, degrees, True).as_matrix(), lab=lab)
    recording, as_level = read(files), read(files, tilted=False)
    force_n = walk.loads[: len(recording.loads), :, :3]
    np.testing.assert_allclose(recording.loads[..., :3], force_n, atol=0.01)
    assert sides(recording) == sides(walk)
    assert f"tilted by {abs(degrees):.1f} degrees, so" in recording.notes[0]
    assert np.abs(as_level.loads[..., :3] - force_n).max() > 25


def test_corners_that_slope_over_level_loads_are_doubted(walk, read):
    slope = Rotation.from_euler("x", 8, True).as_matrix()
    axes = [writers.plate_axes(yaw_rad) @ slope.T for yaw_rad in (0, np.pi)]
    corners_m = np.float32([writers.corners(walk, plate, axes[plate]) for plate in (0, 1)])
    files = c3d(walk, changes={"FORCE_PLATFORM:CORNERS": 1000 * corners_m})
    assert_same_walk(recording := read(files), walk)
    assert recording.notes[0].endswith("taken to be level (--tilted).")
    assert read(files, tilted=True).notes[0].endswith("true vertical (--level).")


@pytest.mark.parametrize("name", ["table", "c3d", "vicon"])
@pytest.mark.parametrize(
    ("channel", "size", "share_of_stance"),
    [
        (FZ, 8000, 0.3),
        (FZ, -8000, 0.7),
        (FZ, 900, 0.5),
        (FX, 3000, 0.5),
        (MY, 400, 0.5),
        (FZ, 8000, -0.1),
    ],
)
def test_a_lone_spike_is_removed(walk, read, name, channel, size, share_of_stance):
    step = analyse(walk).steps[0]
    sample = round(RATE_HZ * (step.start_s + share_of_stance * (step.end_s - step.start_s)))
    spiked = replace(walk, loads=walk.loads.copy())
    spiked.loads[sample, step.plate - 1, channel] += size
    files = getattr(writers, name)(spiked)
    assert_same_walk(recording := read(files), walk)
    assert f"plate {step.plate} at {sample / RATE_HZ:.3f} s is removed" in recording.notes[-1]
    kept = read(files, keep_spikes=True).loads[sample, step.plate - 1, channel]
    assert kept == pytest.approx(spiked.loads[sample, step.plate - 1, channel], abs=1)


@pytest.mark.parametrize("rate_hz", [50, 100, 2000])
def test_a_heel_strike_is_no_spike(read, rate_hz):
    walk = writers.Walker(5, mass_kg=110).walk(speed=1.4, rate_hz=rate_hz)
    assert read(c3d(walk, changes={"ANALOG:RATE": np.float32(rate_hz)})).notes == ()


@pytest.mark.parametrize(("late", "apart_s"), [(3, 1e-4), (12, 2e-5), (6, 0)])
def test_an_unbroken_counter_outweighs_bunched_stamps(walk, read, late, apart_s):
    stamps_s = writers.count(walk) / RATE_HZ + np.random.default_rng(0).uniform(
        0, 1e-4, len(walk.loads)
    )
    for first in (250, 480):
        stamps_s[first : first + late] = stamps_s[first + late] - apart_s * np.arange(late, 0, -1)
    files = writers.dflow(walk, stamps_s)
    recording = read(files)
    assert (recording.layout.rate_hz, len(recording.loads)) == (RATE_HZ, len(walk.loads))
    assert_same_walk(recording, walk)
    assert "bunched" in " ".join(recording.notes)
    if apart_s:
        assert np.isnan(read(files, as_stated=True).loads).any()


def test_a_break_in_the_counter_is_still_a_loss(walk, read):
    files = edited(writers.dflow(walk), lambda rows: rows.__delitem__(slice(400, 404)))
    assert np.isnan(read(files).loads).any(axis=(1, 2)).sum() == 4


@pytest.mark.parametrize(
    ("quirk", "note"),
    [
        ({"changes": {"POINT:UNITS": "m"}}, "corners is out by a factor of 1000"),
        ({"changes": {"FORCE_PLATFORM:TYPE": np.int16([1, 1])}}, "has the channels of type 2"),
        ({"changes": {"ANALOG:UNITS": (["N"] * 3 + ["Nm"] * 3) * 2}}, "moments is out"),
        ({"again": {"ANALOG:GEN_SCALE": np.float32(0.6)}}, "stored more than once"),
    ],
)
def test_a_header_that_the_loads_contradict_is_mended_unless_believed(walk, read, quirk, note):
    files = c3d(walk, **quirk)
    mended, believed = read(files), read(files, as_stated=True)
    assert_same_walk(mended, walk)
    assert re.search(rf"{note}.* \(--as-stated\)\.$", mended.notes[0])
    assert not any("--as-stated" in text for text in believed.notes)
    assert np.abs(believed.loads - mended.loads).max() > 5


def test_either_sign_of_origin_is_too_usual_for_a_note(walk, read):
    files = c3d(walk, changes={"FORCE_PLATFORM:ORIGIN": np.float32([[-2, 1, 40]] * 2)})
    assert_same_walk(mended := read(files), walk)
    assert mended.notes == ()
    assert np.abs(read(files, as_stated=True).loads - mended.loads).max() > 5


@pytest.mark.parametrize("name", ["walk_FP{}.csv", "Plate {} monday.txt", "w-forceplate{}.csv"])
def test_one_file_a_plate_is_one_recording(walk, read, name):
    files = writers.file_a_plate(walk, name)
    assert_same_walk(recording := read(files), walk)
    assert recording.notes == (f"Read as one recording: {', '.join(files)} (--alone).",)
    assert len(read(files, alone=True).layout.plates) == 1


def test_files_of_any_names_are_joined_on_request(walk, tmp_path):
    last = writers.save(tmp_path, writers.file_a_plate(walk, "trial{}.csv"))
    assert invoke_json("inspect", last)[0]["plates"] == 1
    assert invoke_json("inspect", tmp_path / "trial1.csv", last)[0]["passes"] == [[0, 1]]
    assert invoke_json("enroll", "Ada", tmp_path / "trial1.csv+trial2.csv")[0]["passes"] == 1


def test_a_set_that_is_named_twice_is_one_walk(walk, tmp_path):
    writers.save(tmp_path, files := writers.file_a_plate(walk))
    paths = [tmp_path / name for name in files]
    assert invoke_json("enroll", "Ada", *paths)[0]["passes"] == 1
    assert len(invoke_json("identify", *paths)) == 1


def test_files_of_different_lengths_are_no_set(walk, read):
    files = writers.file_a_plate(walk)
    files["walk_FP1.csv"] = "".join(files["walk_FP1.csv"].splitlines(True)[:-50])
    with pytest.raises(RecordingError, match="differ in rate or length"):
        read(files)


def test_moments_about_a_corner_are_noted_and_can_be_moved(walk, read):
    moved = replace(walk, loads=walk.loads.copy())
    moved.loads[..., 3:] += np.cross([0.25, 0.3, 0], walk.loads[..., :3])
    files = writers.table(moved)
    assert all(note.endswith("(--plate-centre).") for note in read(files).notes)
    assert len(read(files).notes) == 2
    assert_same_walk(read(files, plate_centres_m=[(0.25, 0.3)]), walk)


def test_a_centre_of_pressure_without_a_free_moment_is_noted(walk, read):
    (text,) = writers.cortex(walk).values()
    whole, lacking = (read({"walk.forces": text.replace("MZ2", n)}).notes for n in ("MZ2", "EMG"))
    (note,) = set(lacking) - set(whole)
    assert note.startswith("Plate 2 has no Mz")


def test_a_jumps_impacts_do_not_show_which_way_z_points(data):
    assert guesses(read_blocks(data / "labs" / "bioware_dropjump.c3d"))
