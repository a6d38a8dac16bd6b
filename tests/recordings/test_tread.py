from dataclasses import replace

import numpy as np
import pytest

from treadid.errors import RecordingError
from treadid.recordings import limits, read_recording
from treadid.recordings.formats import tread
from treadid.signals import Block


@pytest.fixture
def path(tmp_path):
    return tmp_path / "walk.tread"


def record(path, walk, block_samples=100):
    with tread.RecordingWriter(path) as writer:
        for first in range(0, len(walk.loads), block_samples):
            writer.write(
                Block(walk.layout, 5000 + first, walk.loads[first : first + block_samples])
            )
    return path.read_bytes()


def test_layout_loads_saturation_and_the_simulated_mark_survive(path, walk):
    saturated = walk.loads[..., 2] > 600
    tread.write_recording(path, replace(walk, saturated=saturated))
    recording = read_recording(path)
    assert recording.layout == walk.layout
    assert recording.layout.simulated
    np.testing.assert_allclose(recording.loads, walk.loads, rtol=1e-6)
    np.testing.assert_array_equal(recording.saturated, saturated)


def test_gaps_and_restarts_become_lost_samples(path, walk):
    loads = walk.loads[:10]
    with tread.RecordingWriter(path) as writer:
        writer.write(Block(walk.layout, 100, loads, restarted=True))
        writer.write(Block(walk.layout, 113, loads))
        writer.write(Block(walk.layout, 123, loads, restarted=True))
        writer.write(Block(walk.layout, 10**9, loads))
    present = ~np.isnan(read_recording(path).loads[:, 0, 0])
    edges = np.flatnonzero(np.diff(present, prepend=False, append=False))
    assert np.diff(edges).tolist() == [10, 3, 10, 500, 10, 60 * 500, 10]


def test_each_block_is_readable_before_the_writer_closes(path, walk):
    with tread.RecordingWriter(path) as writer:
        writer.write(Block(walk.layout, 0, walk.loads[:10]))
        assert len(read_recording(path).loads) == 10


@pytest.mark.parametrize("tail", [b"", bytes(9000)], ids=["kill", "power cut"])
def test_an_interrupted_recording_loses_only_its_last_block(path, walk, tail):
    whole = record(path, replace(walk, loads=walk.loads[:500]))
    for missing in (1, 20, 5000, 5010, 5015):
        path.write_bytes(whole[:-missing].rstrip(b"\0")[: len(whole) - missing - 1] + tail)
        np.testing.assert_allclose(read_recording(path).loads, walk.loads[:400], rtol=1e-6)


def test_damage_in_the_middle_is_refused(path, walk):
    content = bytearray(record(path, walk))
    content[3000] ^= 1
    path.write_bytes(content)
    with pytest.raises(RecordingError, match="damaged"):
        read_recording(path)


def test_a_newer_version_is_refused(path, walk):
    content = bytearray(record(path, walk))
    content[len(tread.MAGIC)] = 3
    path.write_bytes(content)
    with pytest.raises(RecordingError, match=r"version 3.*Upgrade"):
        read_recording(path)


def test_the_writer_never_overwrites_and_leaves_no_empty_file(path):
    tread.RecordingWriter(path).close()
    assert not path.exists()
    path.write_text("kept")
    with pytest.raises(RecordingError, match="already exists"):
        tread.RecordingWriter(path)
    assert path.read_text() == "kept"


def test_the_writer_stops_before_a_file_becomes_unreadable(path, walk, monkeypatch):
    monkeypatch.setattr(limits, "MAX_PLATE_SAMPLES", 30)
    with tread.RecordingWriter(path) as writer:
        writer.write(Block(walk.layout, 0, walk.loads[:10]))
        with pytest.raises(RecordingError, match="changed its rate"):
            writer.write(Block(replace(walk.layout, rate_hz=1000), 10, walk.loads[:1]))
        with pytest.raises(RecordingError, match="limit"):
            writer.write(Block(walk.layout, 10, walk.loads[:10]))
    assert len(read_recording(path).loads) == 10
