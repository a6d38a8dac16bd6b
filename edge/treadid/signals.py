"""Plate signals, as every reader and live source delivers them.

Loads are Fx Fy Fz Mx My Mz in N and N*m: the ground's reaction on the walker, in the floor's
frame (right-handed, z up), with moments about the centre of each plate's surface. They are
calibrated, but neither tared nor filtered.
"""

from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]

LOADS = ("Fx", "Fy", "Fz", "Mx", "My", "Mz")
CHANNELS = (*LOADS, "Cx", "Cy")
FX, FY, FZ, MX, MY, MZ, CX, CY = range(8)
GRAVITY_M_S2 = 9.80665


class ChannelSet(StrEnum):
    """What a plate measures. The loads that it lacks are zero."""

    SIX_AXIS = "six_axis"
    FORCES = "forces"  # Fx Fy Fz
    FZ_COP = "fz_cop"  # Fz Mx My, as load cells give
    FZ = "fz"

    @classmethod
    def of(cls, *, shear: bool, cop: bool) -> "ChannelSet":
        if shear:
            return cls.SIX_AXIS if cop else cls.FORCES
        return cls.FZ_COP if cop else cls.FZ

    @cached_property
    def has_shear(self) -> bool:
        return self in (ChannelSet.SIX_AXIS, ChannelSet.FORCES)

    @cached_property
    def has_cop(self) -> bool:
        return self in (ChannelSet.SIX_AXIS, ChannelSet.FZ_COP)

    def __or__(self, other: "ChannelSet") -> "ChannelSet":
        """Return the channels that either has."""
        shear, cop = self.has_shear or other.has_shear, self.has_cop or other.has_cop
        return ChannelSet.of(shear=shear, cop=cop)

    def __and__(self, other: "ChannelSet") -> "ChannelSet":
        """Return the channels that both have."""
        if self is other:
            return self
        shear, cop = self.has_shear and other.has_shear, self.has_cop and other.has_cop
        return ChannelSet.of(shear=shear, cop=cop)


@dataclass(frozen=True)
class Plate:
    """Where a plate lies on the floor, as far as the source says."""

    centre_m: tuple[float, float] | None = None
    size_m: tuple[float, float] | None = None  # along the plate's own x and y
    yaw_rad: float = 0.0  # from the floor's x axis to the plate's, anticlockwise from above
    channels: ChannelSet = ChannelSet.SIX_AXIS
    height_m: float | None = None  # of the surface's centre, along the true vertical
    slope: tuple[float, float] = (0.0, 0.0)  # the surface's rise a metre, along the floor's x and y

    def riser_m(self, other: "Plate") -> float:
        """Return the difference in height that neither plate's slope explains, as on stairs.

        It is 0 on a ramp, where a level floor meets a ramp, between plates at one height however
        they tilt, and if a height is unknown.
        """
        if self.height_m is None or other.height_m is None:
            return 0.0
        apart_m = np.subtract(other.centre_m or (0, 0), self.centre_m or (0, 0))
        rises_m = np.array([self.slope, other.slope, (0, 0)]) @ apart_m
        rise_m = other.height_m - self.height_m
        return float(max(rise_m - rises_m.max(), rises_m.min() - rise_m, 0.0))


@dataclass(frozen=True)
class Layout:
    """What a stream or a recording says of itself."""

    rate_hz: float
    plates: tuple[Plate, ...]
    simulated: bool = False


@dataclass(frozen=True, eq=False)
class Block:
    """Consecutive samples. A jump in `first_sample` between blocks means lost samples."""

    layout: Layout
    first_sample: int
    loads: Floats  # (samples, plates, 6); NaN marks a lost sample
    saturated: NDArray[np.bool_] | None = None  # (samples, plates)
    restarted: bool = False  # the counter began anew, so nothing earlier connects to this block


@dataclass(frozen=True, eq=False)
class RecordedLoads:
    """All the loads of a file, or of a simulated crossing, held in memory."""

    layout: Layout
    loads: Floats  # (samples, plates, 6); NaN marks a lost sample
    saturated: NDArray[np.bool_] | None = None  # (samples, plates)
    first_sample: int = 0  # of the file, if only a later part was read
    notes: tuple[str, ...] = ()  # what the reader assumed or repaired; some may be a Guess
    first_time_s: float = 0.0  # of the file's first sample, on its own clock
