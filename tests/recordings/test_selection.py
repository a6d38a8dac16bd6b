"""The channels that a file has, and the parts of it that a user asks for."""

from dataclasses import replace

import numpy as np
import pytest

from testbed import writers
from testbed.harness import invoke, invoke_json
from testbed.writers import RATE_HZ, assert_same_walk
from tests.recordings.test_text import edited
from treadid.gait.analysis import analyse
from treadid.recordings import read_recording
from treadid.recordings.formats import tread
from treadid.recordings.options import CHANNEL_SETS
from treadid.signals import FZ, LOADS, MZ, ChannelSet

KEPT = {"six_axis": LOADS, "forces": LOADS[:3], "fz_cop": LOADS[2:5], "fz": LOADS[2:3]}


def with_columns(walk, names, filler=None, rate_hz=RATE_HZ):
    """A table of these loads. The others are left out, or else hold the filler."""
    header, columns = ["time"], [[f"{n / rate_hz:.6f}" for n in writers.count(walk)]]
    for plate, at in np.ndindex(2, 6):
        if LOADS[at] in names or filler is not None:
            header.append(f"{LOADS[at]}{plate + 1}")
            loads = walk.loads[:, plate, at]
            columns.append(loads.round(3) if LOADS[at] in names else [filler] * len(loads))
    return {"walk.csv": writers.lines([header, *zip(*columns, strict=True)], ",")}


def test_the_flag_offers_every_set():
    assert set(CHANNEL_SETS) == set(ChannelSet) == set(KEPT)


@pytest.mark.parametrize("channels", KEPT)
@pytest.mark.parametrize("filler", [None, "", "0", "NaN"])
def test_a_tables_channels_are_those_with_values(walk, read, channels, filler):
    recording = read(with_columns(walk, KEPT[channels], filler))
    assert [plate.channels for plate in recording.layout.plates] == [channels] * 2
    expected = walk.loads * np.isin(LOADS, KEPT[channels])
    np.testing.assert_allclose(recording.loads, expected, atol=1e-3)
    assert analyse(recording).pairs == [[0, 1]]


@pytest.mark.parametrize("channels", KEPT)
@pytest.mark.parametrize("name", ["c3d", "table"])
def test_fewer_channels_can_be_asked_for(walk, read, tmp_path, name, channels):
    recording = read(getattr(writers, name)(walk), channels=channels)
    expected = walk.loads[: len(recording.loads)] * np.isin(LOADS, KEPT[channels])
    np.testing.assert_allclose(recording.loads, expected, atol=0.01)
    assert [plate.channels for plate in recording.layout.plates] == [channels] * 2
    tread.write_recording(tmp_path / "walk.tread", recording)
    assert read_recording(tmp_path / "walk.tread").layout == recording.layout


@pytest.mark.parametrize("kind", [1, 2, 3])
def test_a_c3d_whose_shear_is_exactly_zero_has_none(walk, read, kind):
    cells = replace(walk, loads=walk.loads * np.isin(LOADS, KEPT["fz_cop"]))
    recording = read(writers.c3d(cells, (kind, kind), (0, 0)))
    assert [plate.channels for plate in recording.layout.plates] == ["fz_cop"] * 2
    np.testing.assert_allclose(recording.loads, cells.loads[: len(recording.loads)], atol=0.01)


@pytest.mark.parametrize("filler", ["", "0"])
def test_an_empty_mz_column_is_an_absent_one(walk, read, filler):
    absent, empty = (read(with_columns(walk, LOADS[:MZ], fill)) for fill in (None, filler))
    assert (empty.layout, empty.notes) == (absent.layout, absent.notes)
    np.testing.assert_array_equal(empty.loads, absent.loads)
    curves, wanted = (np.delete(writers.curves_of(one), MZ, 1) for one in (empty, walk))
    np.testing.assert_allclose(curves, wanted, atol=0.01)


@pytest.mark.parametrize("rate_hz", [50, 80])
def test_fz_alone_at_a_low_rate_enrols_and_is_identified(tmp_path, rate_hz):
    def saved(person, seed):
        walk = writers.Walker(person).walk(seed, rate_hz=rate_hz)
        content = with_columns(walk, ["Fz"], rate_hz=rate_hz)["walk.csv"]
        return writers.save(tmp_path, {f"{person}-{seed}.csv": content})

    for person in (0, 1):
        invoke_json("enroll", person, *(saved(person, seed) for seed in range(3)), "--force")
    (line,) = invoke_json("identify", saved(1, 9), "--candidates", 1)
    assert (line["steps"], line["candidates"][0]["person"]) == (2, "1")
    (report,) = invoke_json("inspect", saved(1, 9))
    assert (report["rate_hz"], report["channels"]) == (rate_hz, ["fz", "fz"])
    assert not any(step["side_known"] for step in report["steps"])


@pytest.mark.parametrize(
    "order",
    [
        lambda plate: [*plate[6:], *plate[3:6], *plate[:3]],
        lambda plate: [plate[at] for at in (2, 0, 1, 5, 4, 3, 7, 6, 8)],
        lambda plate: plate[::-1],
    ],
    ids=["quantities", "axes", "reversed"],
)
@pytest.mark.parametrize("counters_last", [False, True])
def test_vicons_columns_may_be_in_any_order(walk, read, order, counters_last):
    def reorder(rows):
        for row in rows:
            if len(row) == 29:
                signals = order(row[11:20]) + order(row[2:11])
                row[:] = signals + row[:2] if counters_last else row[:2] + signals

    files = writers.vicon(walk)
    np.testing.assert_allclose(read(edited(files, reorder)).loads, read(files).loads, atol=1e-9)


@pytest.mark.parametrize("name", ["c3d", "table"])
def test_a_time_range_keeps_the_files_own_times(walk, tmp_path, name):
    twice = replace(walk, loads=np.tile(walk.loads, (2, 1, 1)))
    path = writers.save(tmp_path, getattr(writers, name)(twice))
    half_s = len(walk.loads) / RATE_HZ
    steps = invoke_json("inspect", path)[0]["steps"]
    for flag, wanted in [("--end", steps[:2]), ("--start", steps[2:])]:
        part = invoke_json("inspect", path, flag, half_s)[0]["steps"]
        assert [step["start_s"] for step in part] == [step["start_s"] for step in wanted]
    assert "no sample in that time range" in invoke("inspect", path, "--start", 99).stderr


def test_plates_are_chosen_by_their_own_numbers(tmp_path):
    path = writers.save(tmp_path, writers.c3d(writers.walk(plates=3), (2, 2, 2), (0, 0, 0)))
    (report,) = invoke_json("inspect", path, "--plates", "2,3")
    assert [step["plate"] for step in report["steps"]] == [2, 3]
    assert "no plate 4" in invoke("inspect", path, "--plates", "4").stderr


def test_a_plates_size_shows_a_foot_over_its_edge(walk, read):
    files = writers.table(walk)
    assert_same_walk(read(files, plate_size_m=(0.5, 0.6)), walk)
    narrow = read(files, plate_size_m=(0.5, 0.12))
    assert narrow.layout.plates[0].size_m == (0.5, 0.12)
    assert not any(step.ok and step.whole for step in analyse(narrow).steps)
    assert narrow.loads[..., FZ].max() > 300
