"""The user's options for reading a recording, and the notes that a reader gives back."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

from treadid.errors import RecordingError
from treadid.recordings.units import FORCE_UNITS, LENGTH_UNITS, MOMENT_UNITS, unit_size

VERTICALS = ("z-up", "z-down", "y-up", "y-down", "x-up", "x-down")
# The values of signals.ChannelSet, repeated because importing that module loads NumPy.
CHANNEL_SETS = ("six_axis", "forces", "fz_cop", "fz")
_LARGEST_PLATE_M = 5.0


@dataclass(frozen=True)
class ReadOptions:
    """How to read a recording. No option overrides a rate, unit, size or centre in the file.

    rate_hz, force_unit, moment_unit, length_unit: for a file that leaves them out.
    start_s, end_s: read only this time range. Times still count from the file's first sample.
    plates: read only these, numbered from 1. The others read as empty.
    plate_size_m: every plate's size along the file's two level axes. For a tile of load cells, it
        is the distance between the cells.
    plate_centres_m: each plate's centre along those axes. A single centre applies to every plate,
        and is measured from the point that the plate's moments are about.
    vertical: the file's vertical axis, such as "z-down" or "y-up".
    tilted: whether to believe corners that slope. By default the forces decide.
    keep_spikes: leave lone spikes as they are.
    alone: do not join walk_FP1.csv to walk_FP2.csv.
    as_stated: trust the file's header, time stamps and channels even where its loads contradict
        them, and fill no gap.
    channels: use at most these channels of each plate: "forces", "fz_cop" or "fz".
    """

    rate_hz: float | None = None
    force_unit: str | None = None
    moment_unit: str | None = None
    length_unit: str | None = None
    start_s: float = 0.0
    end_s: float | None = None
    plates: Sequence[int] = ()
    plate_size_m: tuple[float, float] | None = None
    plate_centres_m: Sequence[tuple[float, float]] = ()
    vertical: str | None = None
    tilted: bool | None = None
    keep_spikes: bool = False
    alone: bool = False
    as_stated: bool = False
    channels: str | None = None

    def __post_init__(self) -> None:
        for unit, units in [
            (self.force_unit, FORCE_UNITS),
            (self.moment_unit, MOMENT_UNITS),
            (self.length_unit, LENGTH_UNITS),
        ]:
            if unit is not None and unit_size(unit, units) is None:
                raise RecordingError(f"unknown unit {unit!r}. Use one of: {', '.join(units)}")
        for what, name, names in [
            ("vertical", self.vertical, VERTICALS),
            ("channels", self.channels, CHANNEL_SETS),
        ]:
            if name not in (None, *names):
                raise RecordingError(f"unknown {what} {name!r}. Use one of: {', '.join(names)}")
        if not 0 <= self.start_s < (math.inf if self.end_s is None else self.end_s):
            raise RecordingError("the time range is empty. Start at 0 s or later, before the end")
        size_m = (1, 1) if self.plate_size_m is None else self.plate_size_m
        if len(size_m) != 2 or not all(0 < side_m < _LARGEST_PLATE_M for side_m in size_m):
            raise RecordingError("a plate's size is two lengths in metres, such as 0.4 0.6")
        if not all(len(at) == 2 and all(map(math.isfinite, at)) for at in self.plate_centres_m):
            raise RecordingError("a plate's centre is two coordinates in metres, such as 0.2 0.3")

    def wants(self, plate: int) -> bool:
        """Whether to read the plate at this index, which counts from 0."""
        return not len(self.plates) or plate + 1 in self.plates


class Guess(str):
    """A note that an axis or a unit had to be guessed. It names the flag that would settle it.

    A wrong guess swaps the feet or scales the forces, so nobody is enrolled from a recording that
    has one.
    """

    __slots__ = ()


@dataclass(frozen=True)
class FileReading:
    """The state of reading one recording: the user's options, and the notes made so far.

    A note tells the user of something that was assumed or repaired.
    """

    options: ReadOptions
    notes: list[str] = field(default_factory=list)

    def note(self, text: str) -> None:
        if text not in self.notes:
            self.notes.append(text)

    def guess(self, text: str) -> None:
        self.note(Guess(text))

    def may_repair(self, fault: str) -> bool:
        """Return whether a fault may be repaired, and if so note it. --as-stated forbids it."""
        if not self.options.as_stated:
            self.note(f"{fault} (--as-stated).")
        return not self.options.as_stated

    def mended_unit(self, what: str, stated: float, shown: float) -> float:
        """Return the size of unit to use: the one the signal shows, if that repair is allowed."""
        factor = max(stated / shown, shown / stated)
        fault = f"The unit of the {what} is out by a factor of {factor:g}, and is mended"
        return shown if shown != stated and self.may_repair(fault) else stated

    def sample_rate_hz(self, stated_hz: float | None) -> float:
        """Return the rate that the file states, or else the one that the user gave."""
        given_hz = self.options.rate_hz
        if stated_hz and given_hz and not math.isclose(stated_hz, given_hz):
            self.note(f"The file states {stated_hz:g} Hz, so --rate is not used.")
        if rate_hz := stated_hz or given_hz:
            return rate_hz
        raise RecordingError(
            "it states no sample rate and has no time column in seconds. "
            "Give the rate with --rate HZ"
        )
