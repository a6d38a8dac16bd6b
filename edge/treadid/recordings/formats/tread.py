"""treadid's own recording format, which `treadid record` writes.

After the magic bytes and a 16-bit version come chunks: a 32-bit length, a CRC-32, and that many
bytes. The first chunk is the layout as JSON. Each later one is a 64-bit position and then, for
each sample and plate, six float32 loads and a saturation byte. Everything is little-endian.
Nothing is ever rewritten, so a kill loses at most the chunk that was being written.
"""

import itertools
import json
import os
import struct
import zlib
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any, BinaryIO, Self

import numpy as np

from treadid.core import MAX_RATE_HZ
from treadid.errors import RecordingError
from treadid.files import write_atomically
from treadid.plates import measured
from treadid.recordings import limits, mending
from treadid.recordings.options import FileReading
from treadid.recordings.stream import Chunks, Stream, in_rows_of, with_gaps
from treadid.signals import Block, ChannelSet, Layout, Plate, RecordedLoads

MAGIC = b"\x89treadid"
# Version 2 names each plate's channels. Version 1 said only whether it had moments.
_FORMAT_VERSION = 2
_LONGEST_GAP_S = 60.0  # a longer outage is shortened to this
_RESTART_GAP_S = 1.0  # the gap that is left where the source's sample counter began anew

_VERSION = struct.Struct("<H")
_CHUNK = struct.Struct("<II")
_POSITION = struct.Struct("<Q")
_SAMPLE = np.dtype([("loads", "<f4", 6), ("saturated", "u1")])
_CHUNK_SAMPLES = 4096
_EXAMINED_BLOCKS = 60  # how many blocks are searched for dead channels
_MAX_CHUNK_BYTES = _POSITION.size + _CHUNK_SAMPLES * limits.MAX_PLATES * _SAMPLE.itemsize
_DAMAGED = "the recording is damaged. Copy it again"


class RecordingWriter:
    """Append a live stream to a new file. If no block ever comes, no file is left."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self._path = Path(path)
        try:
            self._file = self._path.open("xb")
        except FileExistsError as error:
            raise RecordingError(f"{path} already exists. Choose another name") from error
        self._layout: Layout | None = None
        self._next_sample = 0  # the sample that the source's own counter should give next
        self.samples = 0  # how many the file covers, including lost ones

    def write(self, block: Block) -> None:
        """Append a block. If it is refused with RecordingError, the file stays valid."""
        if self._layout is None:
            self._layout, self._next_sample = block.layout, block.first_sample
            self._file.write(_header(block.layout))
        if block.layout != self._layout:
            raise RecordingError(
                f"the source changed its rate or plates, so {self._path} ends here. "
                "Record the rest to another file"
            )
        position = self.samples + self._gap_before(block)
        limits.check_length(position + len(block.loads), len(block.layout.plates))
        self._file.writelines(_sample_chunks(position, block))
        self._file.flush()
        self.samples = position + len(block.loads)
        self._next_sample = block.first_sample + len(block.loads)

    def _gap_before(self, block: Block) -> int:
        """Return how many lost samples to leave before this block."""
        gap = block.first_sample - self._next_sample
        if self.samples and (block.restarted or gap < 0):
            return round(_RESTART_GAP_S * block.layout.rate_hz)
        return min(gap, round(_LONGEST_GAP_S * block.layout.rate_hz))

    def close(self) -> None:
        with self._file:
            os.fsync(self._file.fileno())
        if not self.samples:
            self._path.unlink()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def write_recording(path: str | os.PathLike[str], recording: RecordedLoads) -> None:
    """Write a whole recording at once, replacing any file at `path`."""
    with write_atomically(Path(path)) as file:
        file.write(_header(recording.layout))
        file.writelines(_sample_chunks(0, recording))


def read(path: Path, reading: FileReading) -> Stream:
    """Open a .tread file. Its loads are already in the floor's frame and in SI units."""
    with path.open("rb") as file:
        file.seek(len(MAGIC))
        if (version := int.from_bytes(file.read(_VERSION.size), "little")) > _FORMAT_VERSION:
            raise RecordingError(
                f"it is in version {version} of treadid's format, and this treadid reads up to "
                f"{_FORMAT_VERSION}. Upgrade treadid"
            )
        layout = _layout(next(_chunks(file), b""))
        start = file.tell()
    most_bytes_a_sample = _CHUNK.size + _POSITION.size + len(layout.plates) * _SAMPLE.itemsize
    fewest_samples = (path.stat().st_size - start) // most_bytes_a_sample
    if not reading.options.as_stated:
        opening = itertools.islice(_blocks(path, start, layout), _EXAMINED_BLOCKS)
        layout = mending.layout_without_dead(opening, layout, reading)
    return Stream(layout, _blocks(path, start, layout), fewest_samples)


def _chunk(body: bytes) -> bytes:
    return _CHUNK.pack(len(body), zlib.crc32(body)) + body


def _header(layout: Layout) -> bytes:
    return MAGIC + _VERSION.pack(_FORMAT_VERSION) + _chunk(json.dumps(asdict(layout)).encode())


def _sample_chunks(position: int, source: Block | RecordedLoads) -> Iterator[bytes]:
    for first in range(0, len(source.loads), _CHUNK_SAMPLES):
        rows = slice(first, first + _CHUNK_SAMPLES)
        samples = np.zeros(source.loads[rows].shape[:2], _SAMPLE)
        samples["loads"] = source.loads[rows]
        if source.saturated is not None:
            samples["saturated"] = source.saturated[rows]
        yield _chunk(_POSITION.pack(position + first) + samples.tobytes())


def _blocks(path: Path, start: int, layout: Layout) -> Iterator[Block]:
    first, kept = 0, np.array([measured(plate.channels) for plate in layout.plates])
    for values in in_rows_of(limits.block_rows(layout), _samples(path, start, len(layout.plates))):
        saturated = values[..., -1] > 0
        yield Block(layout, first, values[..., :-1] * kept, saturated if saturated.any() else None)
        first += len(values)
    if not first:
        raise RecordingError("it ends before its first sample. Record or copy it again")


def _samples(path: Path, start: int, plates: int) -> Chunks:
    """Yield (samples, plates, 7): the loads, and then whether they are saturated."""
    first = 0
    with path.open("rb") as file:
        file.seek(start)
        for numbers, samples in _batches(file, plates):
            values = np.dstack([samples["loads"], samples["saturated"]]).astype(np.float64)
            yield from with_gaps(values, numbers, first)
            first = numbers[-1] + 1


def _batches(file: BinaryIO, plates: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield sample positions and their samples, joining the tiny chunks of a live source."""
    numbers: list[np.ndarray] = []
    pending, length = [], 0
    for body in _chunks(file):
        if len(body) % (plates * _SAMPLE.itemsize) != _POSITION.size:
            raise RecordingError(_DAMAGED)
        (position,) = _POSITION.unpack_from(body)
        samples = np.frombuffer(body, _SAMPLE, offset=_POSITION.size).reshape(-1, plates)
        if not len(samples) or not 0 <= position - length <= _LONGEST_GAP_S * MAX_RATE_HZ:
            raise RecordingError(_DAMAGED)
        length = position + len(samples)
        numbers.append(np.arange(position, length))
        pending.append(samples)
        if length - numbers[0][0] >= _CHUNK_SAMPLES:
            yield np.concatenate(numbers), np.concatenate(pending)
            numbers, pending = [], []
    if pending:
        yield np.concatenate(numbers), np.concatenate(pending)


def _chunks(file: BinaryIO) -> Iterator[bytes]:
    """Yield the body of each chunk. Raises RecordingError if one is damaged.

    Only the last chunk may be bad, and it is skipped: a kill cuts it short, or a power cut fills it
    with zeros.
    """
    while len(head := file.read(_CHUNK.size)) == _CHUNK.size:
        size, checksum = _CHUNK.unpack(head)
        if size > _MAX_CHUNK_BYTES:
            raise RecordingError(_DAMAGED)
        body = file.read(size)
        if size and len(body) == size and zlib.crc32(body) == checksum:
            yield body
        elif file.read(_MAX_CHUNK_BYTES).strip(b"\0"):
            raise RecordingError(_DAMAGED)
        else:
            return


def _layout(body: bytes) -> Layout:
    """Parse the first chunk, of either version."""

    def pair(values: Any) -> tuple[float, float] | None:
        return None if values is None else (float(values[0]), float(values[1]))

    try:
        stored = json.loads(body)
        plates = tuple(
            Plate(
                pair(plate["centre_m"]),
                pair(plate["size_m"]),
                float(plate["yaw_rad"]),
                ChannelSet(
                    plate.get("channels") or ChannelSet.of(shear=True, cop=plate["has_moments"])
                ),
                None if plate.get("height_m") is None else float(plate["height_m"]),
                pair(plate.get("slope")) or (0.0, 0.0),
            )
            for plate in stored["plates"]
        )
        layout = Layout(float(stored["rate_hz"]), plates, bool(stored["simulated"]))
    except (ValueError, LookupError, TypeError) as error:
        raise RecordingError("its header is truncated or damaged. Copy it again") from error
    if not plates:
        raise RecordingError(_DAMAGED)
    limits.check_rate(layout.rate_hz)
    return layout
