"""From a source's counts to blocks of loads."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from treadid import core
from treadid.plates import LEVERS_M
from treadid.settings import Settings
from treadid.signals import Block, Floats, Layout


def named(inputs: tuple[int, ...]) -> str:
    *others, last = (str(channel + 1) for channel in inputs)
    return f"inputs {', '.join(others)} and {last}" if others else f"input {last}"


@dataclass(frozen=True, eq=False, kw_only=True)
class RawBlock(Block):
    """A block that still has the readings behind it, which a check of the wiring needs."""

    counts: NDArray[Any]  # (samples, channels)
    converter: "Converter"


@dataclass(frozen=True, eq=False)
class Converter:
    layout: Layout
    matrix: Floats  # (plates * 6, channels): loads for each count
    zero: Floats | None = None  # (plates, 6)
    # When the settings describe the plates, not the stream: the volts of a count on each channel.
    volts: Floats | None = None

    @classmethod
    def from_settings(
        cls, settings: Settings, rate_hz: float, scales: ArrayLike, simulated: bool = False
    ) -> Self:
        """`scales` holds each channel's volts a count. Raises SettingsError."""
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
        saturated: NDArray[np.bool_] | None = None,
    ) -> RawBlock:
        """Convert (samples, channels). Unless given, saturation is read from int16 counts."""
        loads, at_limit = core.calibrate(counts, self.matrix)
        if self.zero is not None:
            loads -= self.zero
        saturated = at_limit if saturated is None else saturated
        return RawBlock(
            self.layout, first_sample, loads, saturated, restarted, counts=counts, converter=self
        )

    @property
    def wired(self) -> bool:
        return self.volts is not None

    @cached_property
    def newtons(self) -> Floats:
        """What a count on each channel is worth to each plate, (plates, channels)."""
        each_plate = self.matrix.reshape(len(self.layout.plates), 6, -1)
        return np.linalg.norm(each_plate / LEVERS_M[:, None], axis=1)

    def plates_on(self, channels: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """Return, for a mask over channels in the last axis, the mask of plates that use one."""
        return channels @ (self.newtons > 0).T
