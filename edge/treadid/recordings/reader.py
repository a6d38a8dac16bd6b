"""Opening a recording of any format, to follow it block by block or to hold it whole.

What is done to a stream whatever its format: a choice of its parts, and their mending.
"""

import math
import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from treadid.errors import RecordingError
from treadid.plates import measured
from treadid.recordings import limits, mending
from treadid.recordings.formats import tread
from treadid.recordings.options import FileReading, ReadOptions
from treadid.recordings.stream import Stream
from treadid.signals import Block, ChannelSet, Layout, Plate, RecordedLoads

PathLike = str | os.PathLike[str]

_PROGRESS_FROM_SAMPLES = 1_000_000


def open_recording(path: PathLike, options: ReadOptions | None) -> Stream:
    """Raises RecordingError, naming the file, here or as the blocks are read."""
    reading = FileReading(options or ReadOptions())
    with blamed_on(path):
        return _blaming(edited(_open(_files(path), reading), reading), path)


def read_arrays(
    loads: Any, rate_hz: float, options: ReadOptions | None, name: str
) -> RecordedLoads:
    from treadid.recordings.formats import arrays

    reading = FileReading(options or ReadOptions())
    with blamed_on(name):
        stream = edited(arrays.read(loads, rate_hz, reading), reading)
    return collect(_blaming(stream, name), name)


def _blaming(stream: Stream, name: PathLike) -> Stream:
    def blocks() -> Iterator[Block]:
        while True:
            with blamed_on(name):
                block = next(stream.blocks, None)
            if block is None:
                return
            yield block

    return replace(stream, blocks=blocks())


def collect(stream: Stream, name: PathLike) -> RecordedLoads:
    plates, blocks, samples = len(stream.layout.plates), [], 0
    with blamed_on(name):
        limits.check_length(stream.samples, plates)
    for block in _with_progress(stream):
        blocks.append(block)
        samples += len(block.loads)
        with blamed_on(name):
            limits.check_length(samples, plates)
    first = blocks[0].first_sample
    loads, saturated = np.empty((samples, plates, 6)), np.zeros((samples, plates), bool)
    while blocks:  # each is let go once it is copied
        block = blocks.pop()
        rows = slice(block.first_sample - first, block.first_sample - first + len(block.loads))
        loads[rows] = block.loads
        saturated[rows] = False if block.saturated is None else block.saturated
    marked = saturated if saturated.any() else None
    return RecordedLoads(
        stream.layout, loads, marked, first, tuple(stream.notes), stream.first_time_s
    )


def distinct(files: Iterable[str], options: ReadOptions) -> list[str]:
    """Leave out each file that is read with an earlier one, as another plate of its set."""
    from treadid.recordings.tabular import sets

    kept, joined = [], set[Path]()
    for file in files:
        if Path(file) not in joined:
            kept.append(file)
            with suppress(RecordingError, OSError):  # reading it will say what is wrong
                if len(sets.members(Path(file), is_qualisys=True)) > 1:
                    joined.update(open_recording(file, options).files)
    return kept


@contextmanager
def blamed_on(name: PathLike) -> Iterator[None]:
    try:
        # Damaged numbers overflow on their way to the checks that refuse them.
        with np.errstate(all="ignore"):
            yield
    except RecordingError as error:
        raise RecordingError(f"{name}: {error}") from error
    except OSError as error:
        raise RecordingError(f"{name}: {error.strerror}. Check the path") from error


def _files(path: PathLike) -> list[Path]:
    """Split "left.csv+right.csv". The later names may start from the first one's folder."""
    if Path(path).exists():
        return [Path(path)]
    first, *others = map(Path, os.fspath(path).split("+"))
    files = [first, *(first.parent / f if (first.parent / f).exists() else f for f in others)]
    return files if all(file.is_file() for file in files) else [Path(path)]


def _open(files: list[Path], reading: FileReading) -> Stream:
    """The content decides the format. A reader is imported only when a file needs it."""
    path = files[0]
    limits.check_file(path)
    with path.open("rb") as file:
        opening = file.read(512)
    # A C3D header opens with a block number and "P", and is padded with zeros.
    is_c3d = (opening[1:2] == b"P" and b"\0\0" in opening) or path.suffix.lower() == ".c3d"
    if not is_c3d and not opening.startswith(tread.MAGIC):
        from treadid.recordings.formats import text

        return text.read(files, reading)
    if len(files) > 1:
        raise RecordingError("only tables can be joined. Give this recording by itself")
    if is_c3d:
        from treadid.recordings.formats import c3d

        return c3d.read(path, reading)
    return tread.read(path, reading)


def _with_progress(stream: Stream) -> Iterator[Block]:
    if stream.samples < _PROGRESS_FROM_SAMPLES or not sys.stderr.isatty():
        yield from stream.blocks
        return
    from rich.console import Console
    from rich.progress import Progress

    with Progress(console=Console(stderr=True), transient=True) as progress:
        task = progress.add_task("Reading", total=stream.samples)
        for block in stream.blocks:
            progress.advance(task, len(block.loads))
            yield block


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
