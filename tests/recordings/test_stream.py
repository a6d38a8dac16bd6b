"""A long file is followed in pieces, and gives what it would if it were held whole."""

import tracemalloc
from dataclasses import replace

import numpy as np
import pytest

import treadid
from testbed import writers
from testbed.harness import invoke
from tests.recordings.test_text import edited
from treadid import tables
from treadid.api.walks import iter_walks
from treadid.recordings import limits, read_recording, reader, stream
from treadid.recordings.formats import c3d_file
from treadid.recordings.tabular import sheet


@pytest.fixture
def in_small_pieces(monkeypatch):
    def shrink():
        for module in (tables, sheet):
            monkeypatch.setattr(module, "CHUNK_CHARS", 30_000)
        for module in (stream, c3d_file):
            monkeypatch.setattr(module, "CHUNK_VALUES", 3000)
        monkeypatch.setattr(stream, "_OPENING_VALUES", 6000)
        monkeypatch.setattr(limits, "_BLOCK_S", 0.5)

    return shrink


def laps(walk, count, waiting=0):
    empty = np.resize(walk.loads[:50], (waiting, 2, 6))
    return replace(walk, loads=np.concatenate([empty, *[walk.loads] * count]))


@pytest.mark.parametrize("name", ["c3d", "table", "vicon", "amti", "opensim", "file_a_plate"])
def test_pieces_give_the_same_although_the_walker_comes_late(walk, read, in_small_pieces, name):
    files = getattr(writers, name)(laps(walk, 2, waiting=1500))
    whole = read(files)
    in_small_pieces()
    pieced = read(files)
    assert pieced.layout.rate_hz == whole.layout.rate_hz
    np.testing.assert_allclose(pieced.loads[..., :3], whole.loads[..., :3], atol=1e-6)
    for ours, theirs in zip(*(writers.analyse(one).steps for one in (pieced, whole)), strict=True):
        assert (ours.side, ours.ok) == (theirs.side, True)
        np.testing.assert_allclose(ours.curves()[6:], theirs.curves()[6:], atol=0.001)


def test_spikes_and_gaps_are_found_wherever_a_piece_ends(walk, read, in_small_pieces):
    long = laps(walk, 2)
    long.loads[5:-5:7, 0, 2] += 5000
    long.loads[[249, 250, 749, 1000], 1] = np.nan
    files = edited(writers.table(long), lambda rows: rows.__delitem__(slice(1500, 1503)))
    whole = read(files)
    in_small_pieces()
    np.testing.assert_array_equal(read(files).loads, whole.loads)
    assert read(files).notes == whole.notes


def test_damage_late_in_a_file_is_named_by_its_line(walk, read, in_small_pieces):
    in_small_pieces()
    with pytest.raises(treadid.RecordingError, match="line 2001, column 4 holds 'x1'"):
        read(edited(writers.table(laps(walk, 3)), lambda rows: rows[2000].__setitem__(3, "x1")))


@pytest.mark.slow
@pytest.mark.parametrize("name", ["c3d", "table"])
def test_memory_does_not_grow_with_the_length(walk, tmp_path, in_small_pieces, name):
    def peak_bytes(count):
        path = writers.save(tmp_path, getattr(writers, name)(laps(walk, count, waiting=500)))
        tracemalloc.start()
        try:
            assert sum(1 for _ in iter_walks(path)) >= count
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    in_small_pieces()
    # Both are longer than the opening, in which the plates' empty reading is looked for.
    assert peak_bytes(45) - peak_bytes(20) < 25 * walk.loads.nbytes / 4


def test_running_out_of_memory_is_one_line(walk, tmp_path, monkeypatch):
    path = writers.save(tmp_path, writers.c3d(walk))
    assert len(read_recording(path).loads)
    monkeypatch.setattr(reader, "_collect", lambda *_: np.empty(2**58))
    result = invoke("inspect", path)
    assert result.exit_code == 1
    assert result.stderr.startswith("Error: there is not enough memory")
    assert len(result.stderr.splitlines()) == 1
