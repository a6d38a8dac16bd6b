"""The C3D container: its header, its parameters and its analog samples. `c3d` interprets them.

treadid has its own parser because no library suits. The PyPI package c3d raises an error when a
parameter is repeated, as in many real files, and it yields samples one frame at a time in Python.
ezc3d holds the whole file in memory, and has no wheel for a Pi. The tests check this parser against
both.

Only the parameters about forces are ever looked up, since the others hold names and birth dates.
"""

import math
import struct
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from treadid.core.wire import wrapped
from treadid.errors import RecordingError
from treadid.recordings.options import FileReading
from treadid.recordings.stream import CHUNK_VALUES, Piece
from treadid.signals import Floats

# The codes of the processor types, which decide the number formats.
_INTEL, _DEC, _MIPS = 84, 85, 86

_BLOCK_BYTES = 512
_MOST_READ_BYTES = 2**22
_LAST_HEADER_FRAME = 65535  # the largest frame number that fits in the header's 16 bits


class _Parameter(NamedTuple):
    size: int  # of an element, in bytes; -1 for text
    dimensions: list[int]
    stored: bytes


_ABSENT = _Parameter(0, [], b"")


class _Header(NamedTuple):
    points: int
    analog_words: int  # in a frame
    first_frame: int
    last_frame: int
    longest_gap: int
    scale: bytes  # a float, which is negative if the samples are floats
    data_block: int
    scans_per_frame: int
    frame_rate: bytes


class Parameters:
    """A file's parameters, looked up by names such as "ANALOG:RATE". A missing one is empty."""

    def __init__(self, section: bytes, reading: FileReading) -> None:
        """Parse the section. Raises ValueError, IndexError or struct.error if it is damaged."""
        self._reading = reading
        self._processor = section[3]
        self.order = _byte_order(section)
        records = list(self._records(section))
        groups = {-group: name for group, name, _ in records if group < 0}
        self._copies: dict[str, list[_Parameter]] = defaultdict(list)
        for group, name, body in records:
            if group in groups:
                size, count = struct.unpack_from("bB", body)
                dimensions = list(body[2 : 2 + count])
                stored = body[2 + count :][: abs(size) * math.prod(dimensions)]
                if stored.strip(b" "):
                    self._copies[f"{groups[group]}:{name}"].append(
                        _Parameter(size, dimensions, stored)
                    )

    def _records(self, section: bytes) -> Iterator[tuple[int, str, bytes]]:
        """Yield each record's group number, name and body. A group's own number is negative."""
        at = 4
        while at + 2 <= len(section):
            length, group = struct.unpack_from("bb", section, at)
            if not length or not group:
                return
            link = at + 2 + abs(length)
            (onward,) = struct.unpack_from(f"{self.order}H", section, link)
            name = section[at + 2 : link].decode("latin-1").upper()
            at = link + onward if onward else len(section)
            yield group, name, section[link + 2 : at]

    def _get(self, name: str) -> _Parameter:
        """Return a parameter. If its copies differ, use the first, or with --as-stated the last."""
        copies = self._copies.get(name) or [_ABSENT]
        # A copy that holds only zeros was never filled in.
        copies = [copy for copy in copies if any(copy.stored)] or copies
        unalike = len({copy.stored.rstrip(b" \0") for copy in copies}) > 1
        fault = f"{name} is stored more than once, unalike. The first is used, and not the last"
        return copies[0] if not unalike or self._reading.may_repair(fault) else copies[-1]

    def floats(self, stored: bytes) -> NDArray[np.float32]:
        """Decode 32-bit floats in the format of the file's processor."""
        if self._processor != _DEC:
            return np.frombuffer(stored, f"{self.order}f4")
        # DEC swaps the two halves of a float, and biases its exponent by two more.
        return np.frombuffer(stored, "<u2").reshape(-1, 2)[:, ::-1].copy().view("<f4").ravel() / 4

    def numbers(self, name: str) -> Floats:
        """Return a parameter flattened, first index fastest, whatever type it was stored as."""
        size, _, stored = self._get(name)
        if size not in (1, 2, 4):
            return np.empty(0)
        stored = stored[: len(stored) // size * size]
        if size == 4:
            return self.floats(stored).astype(np.float64)
        return np.frombuffer(stored, "u1" if size == 1 else f"{self.order}i2").astype(np.float64)

    def number(self, name: str, default: float = 0.0) -> float:
        values = self.numbers(name)
        return float(values[0]) if len(values) and np.isfinite(values[0]) else default

    def dimensions(self, name: str) -> list[int]:
        return self._get(name).dimensions

    def rows(self, name: str) -> int:
        """Return a parameter's first dimension. For text, that is the length of each string."""
        return next(iter(self.dimensions(name)), 0)

    def text(self, name: str, index: int = 0) -> str:
        """Return a text parameter, or the string at `index` if it is a list of them."""
        width = self.rows(name)
        stored = self._get(name).stored[index * width : (index + 1) * width]
        return stored.decode("latin-1").strip("\0 ")


class C3dFile:
    """An open C3D file. A frame holds marker points, then one or more scans of every channel."""

    def __init__(self, path: Path, reading: FileReading) -> None:
        self._path = path
        try:
            with path.open("rb") as file:
                opening = file.read(_BLOCK_BYTES)
                file.seek(max(opening[0] - 1, 0) * _BLOCK_BYTES)
                section = file.read(255 * _BLOCK_BYTES)
            header = _Header(*struct.unpack_from(f"{_byte_order(section)}2x5H4s2H4s", opening))
            # Some writers count too few blocks, so the parameters may run on up to the data.
            blocks = max(section[2], header.data_block - opening[0])
            self.parameters = Parameters(section[: blocks * _BLOCK_BYTES], reading)
            if opening[1:2] != b"P" or len(section) < section[2] * _BLOCK_BYTES:
                raise ValueError("no whole header")
        except (ValueError, IndexError, struct.error) as error:
            raise RecordingError(
                "it is no C3D file, or its header is truncated or damaged. Copy or export it again"
            ) from error
        self._header = header
        self.is_float = self.parameters.floats(header.scale)[0] < 0
        self._start = (header.data_block - 1) * _BLOCK_BYTES
        self._point_words = 4 * header.points
        self._word_bytes = 4 if self.is_float else 2
        self._frame_rate_hz = float(self.parameters.floats(header.frame_rate)[0])
        self._frame_rate_hz = self._frame_rate_hz or self.parameters.number("POINT:RATE")
        used = int(self.parameters.number("ANALOG:USED"))
        analog_words = self._analog_words(used)
        if analog_words != header.analog_words:
            reading.note("The header miscounts a frame's samples, so ANALOG:USED sizes the frames.")
        self._scans_per_frame = header.scans_per_frame
        self.channels = analog_words // max(self._scans_per_frame, 1)
        if used > 0 and analog_words % used == 0:
            # Old writers give the header's scans per frame as zero, or as the number of channels.
            self.channels, self._scans_per_frame = used, analog_words // used
        self._frame_words = self._point_words + analog_words
        self._frame_bytes = self._frame_words * self._word_bytes

    def _analog_words(self, channels: int) -> int:
        """Return how many analog values a frame holds.

        Some headers wrongly give the number of channels or of scans, so the header is checked
        against the file's size.
        """
        stated, scans = self._header.analog_words, self._header.scans_per_frame
        if channels <= 0 or not stated or self._fills_file(stated):
            return stated
        ratio = self.parameters.number("ANALOG:RATE") / (self._frame_rate_hz or np.inf)
        by_rates = round(ratio) if 0 < ratio <= _LAST_HEADER_FRAME else 0
        if stated == channels and scans == by_rates > 0:
            return channels * scans
        sizes = (channels * count for count in (scans, by_rates) if count)
        return next(filter(self._fills_file, sizes), stated)

    def _fills_file(self, analog_words: int) -> bool:
        """Whether the declared frames, at this size, end in the file's last block."""
        frame_bytes = (self._point_words + analog_words) * self._word_bytes
        end = self._start + (self._declared_frames() or 0) * frame_bytes
        return -frame_bytes <= self._path.stat().st_size - end <= _BLOCK_BYTES

    def rate_hz(self) -> float | None:
        by_frames_hz = self._frame_rate_hz * self._scans_per_frame
        rate_hz = self.parameters.number("ANALOG:RATE") or by_frames_hz
        return round(rate_hz, 3) if rate_hz > 0 else None

    def first_time_s(self) -> float:
        """Return when the first frame was taken. A cropped trial keeps its frame numbers."""
        skipped = max(self._header.first_frame - 1, 0)
        return skipped / self._frame_rate_hz if self._frame_rate_hz > 0 else 0.0

    def samples(self) -> int:
        return self._frames() * self._scans_per_frame if self.channels else 0

    def pieces(
        self, channels: Sequence[int], unsigned: bool, scale: Callable[[Floats], Floats]
    ) -> Iterator[Piece]:
        """Yield the chosen channels in pieces of (samples, channels), passed through `scale`."""
        scans = np.arange(self._scans_per_frame)[:, None]
        places = self._point_words + scans * self.channels + channels
        integer = f"{self.parameters.order}{'u' if unsigned else 'i'}2"
        frames = self._frames()
        piece_frames = min(CHUNK_VALUES // places.size, _MOST_READ_BYTES // self._frame_bytes) + 1

        def read(first: int, every: int) -> Floats:
            with self._path.open("rb") as file:
                file.seek(self._start + first * self._frame_bytes)
                stored = file.read(min(piece_frames, frames - first) * self._frame_bytes)
            words = (
                self.parameters.floats(stored) if self.is_float else np.frombuffer(stored, integer)
            )
            chosen = words.reshape(-1, self._frame_words).take(places.ravel(), axis=1)
            return scale(chosen.reshape(-1, len(channels))[::every].astype(np.float64))

        return (partial(read, first) for first in range(0, frames, piece_frames))

    def _frames(self) -> int:
        """Return how many frames to read. Raises RecordingError if the file is truncated."""
        if self._start < _BLOCK_BYTES or not self._frame_bytes:
            raise RecordingError("its C3D header is damaged. Copy or export it again")
        present = max(self._path.stat().st_size - self._start, 0) // self._frame_bytes
        declared = self._declared_frames()
        if declared is None:
            return present
        # Some writers number frames from 0, yet give the count as the last number: one too many.
        if present < declared - (self._header.first_frame == 0):
            raise RecordingError(
                f"it is truncated: {present:,} of its {declared:,} frames are there. "
                "Copy or export it again"
            )
        return min(declared, present)

    def _declared_frames(self) -> int | None:
        """Return how many frames the file claims to hold, or None if it does not say.

        Files with more than 65,535 frames give the number in one of several parameters.
        """
        first, last = self._header.first_frame, self._header.last_frame
        start, end = (
            self.parameters.numbers(f"TRIAL:ACTUAL_{name}_FIELD") for name in ("START", "END")
        )
        # Each is a frame number in two 16-bit words, the low one first.
        if len(start) == len(end) == 2 and np.isfinite([start, end]).all() and end[1] > 0:
            return max(int((end % 65536 - start % 65536) @ [1, 65536]) + 1, 0)
        count = max(
            self.parameters.number("POINT:LONG_FRAMES"), self.parameters.number("POINT:FRAMES")
        )
        if count > _LAST_HEADER_FRAME:
            return int(count)
        return None if last == _LAST_HEADER_FRAME else max(last - first + 1, 0)


class Analog:
    """Some of a file's analog channels, with the file's offsets and scales applied."""

    def __init__(self, file: C3dFile, channels: Sequence[int]) -> None:
        self._file, self._channels = file, channels
        offsets = self._per_channel("ANALOG:OFFSET", 0.0)
        # Writers of 16-bit offset-binary data often omit FORMAT, but have mid-scale offsets.
        self._unsigned = file.parameters.text("ANALOG:FORMAT").upper().startswith("UNSIGNED")
        self._unsigned |= bool(np.all(np.abs(offsets) > 32000))
        self._offsets = offsets % 65536 if self._unsigned else offsets
        general_scale = file.parameters.number("ANALOG:GEN_SCALE", 1.0)
        self._scales = self._per_channel("ANALOG:SCALE", 1.0) * general_scale

    def _per_channel(self, name: str, default: float) -> Floats:
        # Past 255 channels a parameter continues under a second name.
        stored = [self._file.parameters.numbers(key) for key in (name, f"{name}2")]
        return np.concatenate([*stored, np.full(self._file.channels, default)])[self._channels]

    def _scaled(self, words: Floats) -> Floats:
        return (words - self._offsets) * self._scales

    def pieces(self) -> Iterator[Piece]:
        return self._file.pieces(self._channels, self._unsigned, self._scaled)

    def saturation(
        self, plates: Sequence[Sequence[int]], values: Floats
    ) -> NDArray[np.bool_] | None:
        """Mark (samples, plates) where a channel of the plate was at its converter's limit.

        `plates` lists each plate's columns in `values`. Returns None if no sample is saturated.
        """
        low, high = (0, 65535) if self._unsigned else (-32767, 32767)
        if np.all(np.abs(self._offsets - 2048) < 200):  # probably a 12-bit converter
            words = values / self._scales + self._offsets
            if words.min() > -0.5 and words.max() < 4095.5:
                low, high = 0, 4095
        at_limit = np.zeros(values.shape, bool)
        for limit in (low - 1, low, high):
            at_limit |= values == self._scaled(np.array([limit], float))
        # Require two samples in a row, since some writers scale each peak to touch the limit.
        at_limit[1:] &= at_limit[:-1] & (self._scales != 0)
        at_limit[0] = False
        if not self._file.is_float:
            at_limit |= wrapped(values / np.where(self._scales, self._scales, 1.0))
        if not at_limit.any():
            return None
        return np.column_stack([at_limit[:, columns].any(axis=1) for columns in plates])


def _byte_order(section: bytes) -> str:
    if section[3] not in (_INTEL, _DEC, _MIPS):
        raise ValueError("unknown processor")
    return ">" if section[3] == _MIPS else "<"
