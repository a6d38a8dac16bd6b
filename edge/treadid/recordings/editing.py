"""What is done to a stream whatever its format: a choice of its parts, and lone spikes."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from treadid.errors import RecordingError
from treadid.recordings import limits, physics
from treadid.recordings.options import FileReading, ReadOptions
from treadid.recordings.stream import MEASURED_LOADS, Stream
from treadid.signals import FZ, MX, Block, ChannelSet, Floats, Layout, Plate

_SMALLEST_SPIKE = np.array([200.0] * 3 + [50.0] * 3)  # N and N*m
_TIMES_ITS_NEIGHBOURS = 4  # a heel strike or a ringing plate moves the samples around it too
_NEIGHBOURS = 2  # on each side
_CUBIC = np.array([-1, 4, 0, 4, -1]) / 6  # the middle of five samples, from the other four


def edited(stream: Stream, reading: FileReading) -> Stream:
    options, layout = reading.options, stream.layout
    limits.check_plates(len(layout.plates), options)
    blocks, samples = stream.blocks, stream.samples
    if len(options.plates):
        plates = [
            plate if options.wants(at) else Plate(channels=plate.channels)
            for at, plate in enumerate(layout.plates)
        ]
        layout = replace(layout, plates=tuple(plates))
        blocks = (_of_chosen_plates(block, layout, options) for block in blocks)
    if options.channels:
        wanted = ChannelSet(options.channels)
        plates = [replace(plate, channels=plate.channels & wanted) for plate in layout.plates]
        layout = replace(layout, plates=tuple(plates))
        blocks = (
            replace(block, layout=layout, loads=block.loads * MEASURED_LOADS[wanted])
            for block in blocks
        )
    if options.start_s or options.end_s is not None:
        end_s = math.inf if options.end_s is None else options.end_s
        start, end = (min(time_s * layout.rate_hz, 2**62) for time_s in (options.start_s, end_s))
        blocks = _between(blocks, round(start), round(end))
        samples = min(samples, round(end)) - round(start)
    if not options.keep_spikes:
        blocks = _without_spikes(blocks, reading)
    return replace(stream, layout=layout, blocks=blocks, samples=samples, notes=reading.notes)


def _of_chosen_plates(block: Block, layout: Layout, options: ReadOptions) -> Block:
    chosen = np.array([options.wants(plate) for plate in range(len(layout.plates))])
    saturated = None if block.saturated is None else block.saturated & chosen
    return Block(layout, block.first_sample, np.where(chosen[:, None], block.loads, 0.0), saturated)


def _between(blocks: Iterator[Block], start: int, end: int) -> Iterator[Block]:
    reached, found = 0, False
    for block in blocks:
        rows = slice(max(start - block.first_sample, 0), end - block.first_sample)
        reached = block.first_sample + len(block.loads)
        if len(loads := block.loads[rows]):
            found = True
            saturated = None if block.saturated is None else block.saturated[rows]
            yield Block(block.layout, block.first_sample + rows.start, loads, saturated)
        if reached >= end:
            break
    if not found:
        raise RecordingError(
            f"it has no sample in that time range, and lasts {reached / block.layout.rate_hz:g} s "
            "or more. Change --start or --end"
        )


def _without_spikes(blocks: Iterator[Block], reading: FileReading) -> Iterator[Block]:
    spikes: dict[int, tuple[float, int]] = {}  # by plate: the time of the first, and how many
    before = None
    for block, following in itertools.pairwise(itertools.chain(blocks, [None])):
        assert block is not None
        after = following.loads[:_NEIGHBOURS] if following else None
        padded = _padded(before, block.loads, after)
        before = padded[-2 * _NEIGHBOURS : -_NEIGHBOURS]
        rows, plates = _lone_spikes(padded)
        if len(rows):
            around = padded[rows[:, None] + np.arange(len(_CUBIC)), plates[:, None]]
            block.loads[rows, plates] = _CUBIC @ around
            if block.saturated is not None:
                block.saturated[rows, plates] = False
        for row, plate in zip(rows.tolist(), plates.tolist(), strict=True):
            time_s, count = spikes.get(
                plate, ((block.first_sample + row) / block.layout.rate_hz, 0)
            )
            spikes[plate] = time_s, count + 1
        yield block
    for plate, (time_s, count) in sorted(spikes.items()):
        more = f", and {count - 1} more later" if count > 1 else ""
        reading.note(
            f"A lone spike on plate {plate + 1} at {time_s:.3f} s is removed{more} (--keep-spikes)."
        )


def _padded(before: Floats | None, loads: Floats, after: Floats | None) -> Floats:
    """Return the loads between their neighbours. At the ends of the file, they are reflected."""
    joined = np.concatenate([part for part in (before, loads, after) if part is not None])
    lacking = [_NEIGHBOURS - (0 if part is None else len(part)) for part in (before, after)]
    return np.pad(joined, [lacking, (0, 0), (0, 0)], "reflect") if any(lacking) else joined


def _lone_spikes(padded: Floats) -> tuple[np.ndarray, np.ndarray]:
    """Return the row and the plate of each sample that leaves its calm neighbours and returns."""
    steps = np.diff(padded, axis=0)
    large = np.abs(steps) > _SMALLEST_SPIKE
    if not large.any():
        return np.empty(0, int), np.empty(0, int)
    row, plate, channel = np.nonzero(large[1:-2] & large[2:-1])
    earlier, out, back, later = (steps[row + offset, plate, channel] for offset in range(4))
    calm = np.max(np.abs([earlier, out + back, later]), axis=0)
    lone = np.minimum(np.abs(out), np.abs(back)) > _TIMES_ITS_NEIGHBOURS * calm
    # The centre of pressure of an empty plate is wild by nature, and so are moments made from it.
    lone &= (channel < MX) | (padded[row + 1, plate, FZ] > physics.LOADED_N)
    row, plate = np.unique([row[lone], plate[lone]], axis=1)
    return row, plate
