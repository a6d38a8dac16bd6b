"""Turns a source's counts into blocks of loads."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from treadid import core
from treadid.plates import LEVERS_M
from treadid.settings import Settings
from treadid.signals import FZ, Block, Floats, Layout


@dataclass(frozen=True, eq=False, kw_only=True)
class RawBlock(Block):
    """A block that also has the readings behind its loads, for the checks of single inputs."""

    counts: NDArray[Any]  # (samples, channels)
    converter: "Converter"

    @property
    def seconds(self) -> float:
        return len(self.counts) / self.layout.rate_hz


@dataclass(frozen=True, eq=False)
class Converter:
    """How one source's channels give the loads of its plates."""

    layout: Layout
    matrix: Floats  # (plates * 6, channels): loads for each count
    # These two are given when the settings describe the plates, and not when the stream does.
    zero: Floats | None = None  # (plates, 6): the empty plates' loads, if not all 0
    volts: Floats | None = None  # (channels,): the volts of a count

    @classmethod
    def from_settings(
        cls, settings: Settings, rate_hz: float, scales: ArrayLike, simulated: bool = False
    ) -> Self:
        """Return the converter for the plates in the settings. Raises SettingsError.

        `scales` holds the volts of a count on each channel.
        """
        volts = np.asarray(scales, np.float64)
        wiring = settings.wiring(len(volts))
        layout = Layout(rate_hz, wiring.plates, simulated)
        zero = wiring.zero if wiring.zero.any() else None
        return cls(layout, wiring.matrix * volts, zero, volts)

    def block(
        self,
        first_sample: int,
        counts: NDArray[Any],
        restarted: bool = False,
        railed: NDArray[np.bool_] | None = None,
    ) -> RawBlock:
        """Convert counts, (samples, channels), to a block of loads.

        `railed` marks the counts that are at an end of their range. Int16 counts need none.
        """
        loads, saturated = core.calibrate(counts, self.matrix)
        if self.zero is not None:
            loads -= self.zero
        if railed is not None:
            saturated = railed @ (self.newtons > 0).T
        return RawBlock(
            self.layout, first_sample, loads, saturated, restarted, counts=counts, converter=self
        )

    @property
    def wired(self) -> bool:
        """Whether the settings describe the plates, rather than the stream itself."""
        return self.volts is not None

    @property
    def zero_fz_n(self) -> Floats:
        """What is subtracted from each plate's Fz."""
        return np.zeros(len(self.layout.plates)) if self.zero is None else self.zero[:, FZ]

    @cached_property
    def newtons(self) -> Floats:
        """The force on each plate that one count on each channel stands for, (plates, channels)."""
        each_plate = self.matrix.reshape(len(self.layout.plates), 6, -1)
        return np.linalg.norm(each_plate / LEVERS_M[:, None], axis=1)

    def inputs(self, plate: int) -> NDArray[np.intp]:
        """Return the channels that a plate uses. Plates and channels count from 0."""
        return np.flatnonzero(self.newtons[plate])

    def plate_matrix(self, plate: int) -> Floats:
        """Return one plate's loads for a count on each channel, (6, channels)."""
        return self.matrix[6 * plate : 6 * plate + 6]

    def fz_n(self, counts: Floats) -> Floats:
        """Return each plate's Fz, (..., plates), without subtracting its zero."""
        return counts @ self.matrix[FZ::6].T

    def is_wired_as(self, other: "Converter") -> bool:
        """Return whether both have the same plates on the same channels."""
        return self is other or (
            self.layout == other.layout and np.array_equal(self.matrix, other.matrix)
        )


class SampleCounter:
    """Makes blocks for a device that does not number its samples, counting from 0."""

    def __init__(self, converter: Converter) -> None:
        self.converter = converter
        self.next_sample = 0

    def block(self, counts: NDArray[Any], railed: NDArray[np.bool_], lost: int = 0) -> RawBlock:
        """Convert the next counts, which come after `lost` samples that never arrived."""
        first_sample = self.next_sample + lost
        self.next_sample = first_sample + len(counts)
        return self.converter.block(first_sample, counts, first_sample == 0, railed)


def name_inputs(inputs: Iterable[int]) -> str:
    """Return words such as "inputs 1, 2 and 5" for channels that count from 0."""
    *others, last = (str(channel + 1) for channel in inputs)
    return f"inputs {', '.join(others)} and {last}" if others else f"input {last}"
