"""Opening a recording: choosing its format, then applying the user's selection and the repairs."""

import math
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from treadid.errors import RecordingError
from treadid.plates import measured
from treadid.progress import track
from treadid.recordings import limits, mending
from treadid.recordings.formats import tread
from treadid.recordings.options import FileReading, ReadOptions
from treadid.recordings.stream import Stream
from treadid.signals import Block, ChannelSet, Layout, Plate, RecordedLoads

PathLike = str | os.PathLike[str]

_PROGRESS_FROM_SAMPLES = 1_000_000


def read_whole(path: PathLike, options: ReadOptions) -> RecordedLoads:
    """Read all of a file into memory."""
    with errors_naming(path):
        return _collect(_open(path, options))


def open_stream(path: PathLike, options: ReadOptions) -> Stream:
    """Open a file to be read block by block."""
    with errors_naming(path):
        stream = _open(path, options)

    def blocks() -> Iterator[Block]:
        # The yield is outside the `with`, whose NumPy error state must not reach the caller.
        while True:
            with errors_naming(path):
                block = next(stream.blocks, None)
            if block is None:
                return
            yield block

    return replace(stream, blocks=blocks())


def read_arrays(loads: Any, rate_hz: float, options: ReadOptions, name: str) -> RecordedLoads:
    """Read numbers that are already in memory. Errors call them by `name`."""
    from treadid.recordings.formats import arrays

    reading = FileReading(options)
    with errors_naming(name):
        return _collect(_selected_and_mended(arrays.read(loads, rate_hz, reading), reading))


def one_file_each(files: Iterable[str], options: ReadOptions) -> list[str]:
    """Leave out each file that is read together with an earlier one, as another plate of it."""
    from treadid.recordings.formats import text

    kept, joined = [], set[Path]()
    for file in files:
        if Path(file) not in joined:
            kept.append(file)
            with suppress(RecordingError, OSError):  # the error is reported when the file is read
                if len(text.set_members(Path(file), is_qualisys=True)) > 1:
                    joined.update(open_stream(file, options).files)
    return kept


@contextmanager
def errors_naming(name: PathLike) -> Iterator[None]:
    """Put the recording's name at the start of any error, and turn OSError into RecordingError."""
    try:
        # Damaged numbers overflow on their way to the checks that refuse them.
        with np.errstate(all="ignore"):
            yield
    except RecordingError as error:
        raise RecordingError(f"{name}: {error}") from error
    except OSError as error:
        raise RecordingError(f"{name}: {error.strerror}. Check the path") from error


def _open(path: PathLike, options: ReadOptions) -> Stream:
    reading = FileReading(options)
    return _selected_and_mended(_read_format(_joined_files(path), reading), reading)


def _joined_files(path: PathLike) -> list[Path]:
    """Return the files that a path such as "left.csv+right.csv" joins, or else just the path.

    The names after the first may be relative to the first one's folder.
    """
    if Path(path).exists():
        return [Path(path)]
    first, *others = map(Path, os.fspath(path).split("+"))
    files = [first, *(first.parent / f if (first.parent / f).exists() else f for f in others)]
    return files if all(file.is_file() for file in files) else [Path(path)]


def _read_format(files: list[Path], reading: FileReading) -> Stream:
    """Hand a file to the module of its format, which its first bytes identify.

    The C3D and text readers are imported only when needed, to keep the start of a command quick.
    """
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


def _selected_and_mended(stream: Stream, reading: FileReading) -> Stream:
    """Keep the plates, channels and time range that the user chose, and repair the loads."""
    options, layout = reading.options, stream.layout
    limits.check_plates(len(layout.plates), options.plates)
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
        blocks = mending.gaps_filled(blocks, layout.rate_hz, reading)
        blocks = mending.without_spoilt_steps(blocks, layout, reading)
    return replace(stream, layout=layout, blocks=blocks, samples=samples, notes=reading.notes)


def _of_chosen_plates(block: Block, layout: Layout, options: ReadOptions) -> Block:
    """Return the block with the plates that were not chosen reading zero."""
    chosen = np.array([options.wants(plate) for plate in range(len(layout.plates))])
    saturated = None if block.saturated is None else block.saturated & chosen
    return Block(layout, block.first_sample, np.where(chosen[:, None], block.loads, 0.0), saturated)


def _between(blocks: Iterator[Block], start: int, end: int) -> Iterator[Block]:
    """Yield the samples from `start` up to `end`. Raises RecordingError if there are none."""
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


def _collect(stream: Stream) -> RecordedLoads:
    """Join a stream's blocks into one array, with a progress bar if the file is long."""
    plates, blocks, samples = len(stream.layout.plates), [], 0
    limits.check_length(stream.samples, plates)
    unread: Iterable[Block] = stream.blocks
    if stream.samples >= _PROGRESS_FROM_SAMPLES:
        unread = track(unread, "Reading", stream.samples // limits.block_rows(stream.layout))
    for block in unread:
        blocks.append(block)
        samples += len(block.loads)
        limits.check_length(samples, plates)  # `stream.samples` may have been too low an estimate
    first = blocks[0].first_sample
    loads, saturated = np.empty((samples, plates, 6)), np.zeros((samples, plates), bool)
    while blocks:  # free each block once it is copied, so that the file is not in memory twice
        block = blocks.pop()
        rows = slice(block.first_sample - first, block.first_sample - first + len(block.loads))
        loads[rows] = block.loads
        saturated[rows] = False if block.saturated is None else block.saturated
    marked = saturated if saturated.any() else None
    return RecordedLoads(
        stream.layout, loads, marked, first, tuple(stream.notes), stream.first_time_s
    )
