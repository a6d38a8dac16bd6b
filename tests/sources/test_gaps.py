from dataclasses import replace

import numpy as np
import pytest

from tests.hw.rig import joined, results
from treadid import Gallery, read_walks
from treadid.recordings import read_recording
from treadid.signals import FZ
from treadid.simulator import Walker
from treadid.sources.connection import GapFiller
from treadid.sources.converter import Converter
from treadid.sources.source import SourceHealth

WALK = Walker(1).walk()


def through_filler(recording, at, lost=10, sizes=(10**6,)):
    """Lose some samples, and return the blocks that come out and how many were filled in."""
    converter = Converter(recording.layout, np.eye(6 * len(recording.layout.plates)))
    counts, health = recording.loads.reshape(len(recording.loads), -1), SourceHealth()
    filler, blocks = GapFiller(health), []
    for start, end in [(0, at), (at + lost, len(counts))]:
        for first in range(start, end, sizes[0]):
            blocks += filler.feed(
                [converter.block(first, counts[first : min(first + sizes[0], end)])]
            )
    return blocks, health.filled_samples


@pytest.mark.parametrize("size", [3, 10, 500])
def test_a_lost_frame_is_filled_in_however_the_stream_is_cut(size):
    blocks, filled = through_filler(WALK, 1500, sizes=(size,))
    assert filled == 10
    np.testing.assert_allclose(joined(blocks), WALK.loads, atol=2)
    assert len(results(blocks)[-1].steps) == 2


def test_blocks_that_overlap_are_passed_on_as_they_are():
    blocks, filled = through_filler(WALK, 1500, lost=-10)
    assert ([block.first_sample for block in blocks], filled) == ([0, 1490], 0)


def test_a_longer_gap_is_not():
    blocks, filled = through_filler(WALK, 1500, lost=11)
    assert (filled, len(joined(blocks))) == (0, len(WALK.loads) - 11)


def test_nor_is_a_gap_that_may_hide_a_blow():
    loads = WALK.loads.copy()
    loads[1495:1515, 0, FZ] += 300 * np.hanning(20)
    assert through_filler(replace(WALK, loads=loads), 1500)[1] == 0


@pytest.mark.parametrize("name", ["qualisys_amti_walk.c3d", "bts_6plates_walk.c3d"])
def test_filling_leaves_the_answer_to_a_real_unfiltered_walk_alone(data, name):
    recording = read_recording(data / "labs" / name)
    frame = round(0.005 * recording.layout.rate_hz)
    loaded = np.flatnonzero(recording.loads[..., FZ].max(axis=1) > 100)
    with Gallery() as gallery:
        gallery.enroll("Walker", read_walks(data / "labs" / name))

        def score(blocks):
            (walk, *_) = [each for each in results(blocks) if len(each.steps) == 2]
            return gallery.identify([replace(walk, crossing_id=None)])[-1].score

        whole = score(through_filler(recording, 0, lost=0)[0])
        tried = [through_filler(recording, at, frame) for at in loaded[:: len(loaded) // 30]]
        scores = [score(blocks) for blocks, filled in tried if filled]
    assert len(scores) > 0.8 * len(tried)
    assert scores == pytest.approx([whole] * len(scores), rel=0.002)
