"""The parameter section of a C3D file, as its writers really leave it: with names that repeat.

No library will do. `c3d` raises on a repeated parameter from inside its constructor, with no hook
to get past it, and yields samples a frame at a time in Python. `ezc3d` holds the whole file in
memory, and has no wheel for a Pi. The tests check this parser against both.

Only force parameters are ever looked up: the others hold names and birth dates.
"""

import math
import struct
from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from treadid.recordings.options import FileReading
from treadid.signals import Floats

_INTEL, _DEC, _MIPS = 84, 85, 86


class _Parameter(NamedTuple):
    size: int  # of an element, in bytes; -1 for text
    dimensions: list[int]
    stored: bytes


_ABSENT = _Parameter(0, [], b"")


def byte_order(section: bytes) -> str:
    if section[3] not in (_INTEL, _DEC, _MIPS):
        raise ValueError("unknown processor")
    return ">" if section[3] == _MIPS else "<"


class Parameters:
    def __init__(self, section: bytes, reading: FileReading) -> None:
        """Raises ValueError, IndexError or struct.error if the section is damaged."""
        self._reading = reading
        self._processor = section[3]
        self.order = byte_order(section)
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
        """Yield each record's group, which is negative for the group itself, its name and body."""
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
        copies = self._copies.get(name) or [_ABSENT]
        # A copy that holds only zeros was never filled in.
        copies = [copy for copy in copies if any(copy.stored)] or copies
        unalike = len({copy.stored.rstrip(b" \0") for copy in copies}) > 1
        fault = f"{name} is stored more than once, unalike. The first is used, and not the last"
        return copies[0] if not unalike or self._reading.repairs(fault) else copies[-1]

    def floats(self, stored: bytes) -> NDArray[np.float32]:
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
        return next(iter(self.dimensions(name)), 0)

    def text(self, name: str, index: int = 0) -> str:
        width = self.rows(name)
        stored = self._get(name).stored[index * width : (index + 1) * width]
        return stored.decode("latin-1").strip("\0 ")
