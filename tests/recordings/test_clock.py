"""Missing rows, uneven times and a file's own clock."""

import numpy as np
import pytest

from testbed import writers
from testbed.writers import RATE_HZ
from tests.recordings.test_lab_tables import plates
from tests.recordings.test_text import edited
from treadid.errors import RecordingError
from treadid.gait.analysis import analyse
from treadid.signals import FZ


def sampled_at(walk, times_s, name="time", unit_s=1.0, first_s=0.0, counted=False):
    own_s = writers.count(walk) / RATE_HZ
    times_s = times_s[times_s <= own_s[-1]]
    names = [column for names, _ in plates(walk.loads) for column in names]
    columns = [np.interp(times_s, own_s, load) for load in walk.loads.reshape(-1, 12).T]
    if counted:
        names, columns = [*names, "sample"], [*columns, np.arange(len(times_s))]
    stamps = [f"{(first_s + time_s) / unit_s:.6f}" for time_s in times_s]
    rows = [[stamp, *row] for stamp, row in zip(stamps, writers.numbers(*columns), strict=True)]
    return {"walk.csv": writers.lines([[name, *names], *rows], ",")}


def uneven_times(steps_ms, shares=None):
    steps_s = np.random.default_rng(0).choice(steps_ms, 2000, p=shares) / 1000
    return np.append(0, np.cumsum(steps_s))


@pytest.mark.parametrize("name", ["table", "vicon", "opensim", "cortex"])
def test_short_gaps_are_filled(walk, read, name):
    def damage(rows):
        rows[640][3] = "#N/A"
        del rows[600], rows[420:422], rows[350]

    files = getattr(writers, name)(walk)
    mended = read(edited(files, damage))
    np.testing.assert_allclose(mended.loads[..., :3], read(files).loads[..., :3], atol=5)
    assert "is filled in, and 4 more later" in mended.notes[-2]
    assert np.isnan(read(edited(files, damage), as_stated=True).loads).any()


def test_a_missing_row_is_one_note_for_all_plates(walk, read):
    (note,) = read(edited(writers.table(walk), lambda rows: rows.pop(350))).notes
    assert note.startswith("A missing sample on plates 1, 2 at ")


@pytest.mark.parametrize(
    ("steps_ms", "shares"),
    [
        (range(4, 31), None),
        (range(7, 14), None),
        ([10, 20, 30], [0.85, 0.1, 0.05]),
        ([1, 2, 4], None),
    ],
)
@pytest.mark.parametrize(
    "clock", [{}, {"name": "time_ms", "unit_s": 0.001, "first_s": 1.7e9}, {"counted": True}]
)
def test_uneven_rows_are_resampled(walk, read, steps_ms, shares, clock):
    recording = read(sampled_at(walk, uneven_times(steps_ms, shares), **clock))
    assert ["resampled" in note for note in recording.notes if "clock" not in note] == [True]
    assert analyse(recording).pairs == [[0, 1]]
    times_s = writers.count(recording) / recording.layout.rate_hz
    wanted_n = np.interp(times_s, writers.count(walk) / RATE_HZ, walk.loads[:, 0, FZ])
    assert np.abs(recording.loads[:, 0, FZ] - wanted_n).mean() < 3


@pytest.mark.parametrize("repeated", [False, True])
def test_a_blank_or_repeated_stamp_leaves_uneven_rows_uneven(walk, read, repeated):
    def damage(rows):
        rows[5][0] = rows[4][0] if repeated else ""

    files = sampled_at(walk, uneven_times(range(4, 31)))
    recording = read(edited(files, damage))
    assert "resampled" in recording.notes[0]
    np.testing.assert_allclose(recording.loads, read(files).loads, atol=5)


def test_a_long_wait_among_uneven_rows_is_still_a_loss(walk, read):
    times_s, step = uneven_times(range(4, 31)), analyse(walk).steps[0]
    kept = np.abs(times_s - step.start_s - 0.2) > 0.06
    assert analyse(read(sampled_at(walk, times_s[kept]))).steps[0].reason == "lost_samples"


def test_uneven_rows_that_are_too_few_are_refused(walk, read):
    with pytest.raises(RecordingError, match="its rate is 30 Hz"):
        read(sampled_at(walk, uneven_times(range(20, 50))))


@pytest.mark.parametrize(("first_s", "name", "unit_s"), [(-0.5, "time", 1), (3, "t_ms", 0.001)])
def test_a_files_own_clock_is_kept_and_noted(walk, read, first_s, name, unit_s):
    recording = read(sampled_at(walk, writers.count(walk) / RATE_HZ, name, unit_s, first_s))
    assert recording.first_time_s == pytest.approx(first_s)
    (note,) = recording.notes
    assert f"begins at {float(first_s)} s" in note


def test_vicons_frame_numbers_give_its_clock(walk, read):
    # Frame 100, sub frame 3, at five samples a frame.
    assert read(writers.vicon(walk)).first_time_s == pytest.approx((99 * 5 + 3) / RATE_HZ)
