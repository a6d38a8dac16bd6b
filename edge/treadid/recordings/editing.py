"""What is done to a stream whatever its format: a choice of its parts, and their mending."""

import math
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from treadid.errors import RecordingError
from treadid.plates import measured
from treadid.recordings import limits, mending
from treadid.recordings.options import FileReading, ReadOptions
from treadid.recordings.stream import Stream
from treadid.signals import Block, ChannelSet, Layout, Plate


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
            replace(block, layout=layout, loads=block.loads * measured(wanted)) for block in blocks
        )
    if options.start_s or options.end_s is not None:
        end_s = math.inf if options.end_s is None else options.end_s
        start, end = (min(time_s * layout.rate_hz, 2**62) for time_s in (options.start_s, end_s))
        blocks = _between(blocks, round(start), round(end))
        samples = min(samples, round(end)) - round(start)
    if not options.keep_spikes:
        blocks = mending.without_spikes(blocks, reading)
    if not options.as_stated:
        blocks = mending.bridged(blocks, layout.rate_hz, reading)
        blocks = mending.without_spoilt_steps(blocks, layout, reading)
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
            "or more. Change --start or --end, which count from its first sample"
        )
