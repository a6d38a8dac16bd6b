"""Finds each foot's contact in the plates' loads, as they stream in. It tares them too."""

import enum
import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from treadid.core._native import ffi, lib
from treadid.core.limits import LONGEST_FED_GAP_S, THRESHOLD_N, check_rate
from treadid.signals import Floats, Plate


class ContactFlag(enum.IntFlag):
    """What happened during a contact. csrc/treadid.h describes each flag."""

    CUT_START = lib.TID_CUT_START
    CUT_END = lib.TID_CUT_END
    LOST = lib.TID_LOST
    SATURATED = lib.TID_SATURATED
    TOO_LONG = lib.TID_TOO_LONG
    SEPARATED = lib.TID_SEPARATED


@dataclass(frozen=True, eq=False)
class Contact:
    """A time for which the floor bore one foot, before any judgement."""

    plate: int  # from 0: the one under the middle of the foot
    first_sample: int  # of `loads`, a margin before the stance
    start_sample: int
    end_sample: int  # one past the stance
    loads: Floats  # (samples, 6), tared, about that plate's centre; a lost sample repeats the last
    nearby_fz_n: Floats  # what the floor bore near the foot over the same time, the foot included
    flags: ContactFlag
    threshold_n: float
    floor: Any = field(repr=False)  # the `tid_floor` around its plate
    outlines: Any = field(repr=False)  # keeps alive the C array that `floor` points into


class Landing(NamedTuple):
    """A foot that is down, and whose contact is still to come."""

    start_sample: int
    plate: int  # from 0: the one that it came down on
    heel_m: tuple[float, float] | None  # on the floor; None on an unplaced plate


class Change(NamedTuple):
    """A moment at which feet landed or lifted."""

    next_sample: int
    contacts: list[Contact]  # those that ended at this moment
    landings: list[Landing]  # all the feet that are down from then on
    rezeroed: bool  # what had been taken for a foot proved to be a jump of the zero


def is_placed(plate: Plate) -> bool:
    """Whether the plate's position and size are known, and it measures the centre of pressure.

    Only then can a foot be followed onto it and off it, as on one floor with the other plates.
    """
    return plate.centre_m is not None and plate.size_m is not None and plate.channels.has_cop


def _outline_of(plate: Plate) -> tuple[object, ...]:
    """Return the fields of a plate's `tid_outline`."""
    size_m = plate.size_m if plate.size_m and plate.channels.has_cop else (math.inf, math.inf)
    x_axis = math.cos(plate.yaw_rad), math.sin(plate.yaw_rad)
    return is_placed(plate), plate.centre_m or (0, 0), x_axis, (size_m[0] / 2, size_m[1] / 2)


class StanceDetector:
    """Finds contacts in a stream of loads, the same however it is cut into blocks.

    Placed plates are one floor, on which a foot is joined over a seam, and two feet on one plate
    are separated. If `plates` is a number, it stands for that many unplaced plates.

    `tare`, (plates, 6), is the empty reading to start from. Without it the first quiet samples
    supply one. Either way it follows drift.
    """

    def __init__(
        self,
        rate_hz: float,
        plates: Sequence[Plate] | int,
        tare: Floats | None = None,
        threshold_n: float = THRESHOLD_N,
    ) -> None:
        check_rate(rate_hz)
        plates = [Plate()] * plates if isinstance(plates, int) else plates
        count = len(plates)
        self._shape = (count, 6)
        self._longest_fed_gap = round(LONGEST_FED_GAP_S * rate_hz)
        self._started = False
        # C keeps pointers to the next four arrays, so they must live as long as the detector.
        self._outlines = ffi.new("tid_outline[]", [_outline_of(plate) for plate in plates])
        self._plates = ffi.new("tid_plate[]", count)
        self._feet = ffi.new("tid_foot[]", lib.tid_detector_feet(count))
        self._history = np.empty(lib.tid_detector_history(rate_hz, count))
        self._floors = [ffi.new("tid_floor *", (self._outlines, count, i)) for i in range(count)]
        self._state = ffi.new("tid_detector *")
        self._contact = ffi.new("tid_contact *")
        self._landings = ffi.new("tid_landing[]", len(self._feet))
        lib.tid_detector_init(
            self._state,
            rate_hz,
            threshold_n,
            count,
            self._outlines,
            ffi.NULL if tare is None else np.reshape(tare, count * 6).tolist(),
            self._plates,
            self._feet,
            ffi.from_buffer("double[]", self._history),
        )

    @property
    def tare(self) -> Floats:
        """What the empty plates read now, (plates, 6)."""
        return np.array([list(plate.tare.zero) for plate in self._plates])

    def feed(
        self, first_sample: int, loads: Floats, saturated: NDArray[np.bool_] | None = None
    ) -> list[Contact]:
        """Take untared loads, (samples, plates, 6), and return the contacts that they finish."""
        changes = self.follow(first_sample, loads, saturated)
        return [contact for change in changes for contact in change.contacts]

    def follow(
        self, first_sample: int, loads: Floats, saturated: NDArray[np.bool_] | None = None
    ) -> list[Change]:
        """Take loads as `feed` does, and return each moment at which feet landed or lifted."""
        if loads.shape[1:] != self._shape:
            raise ValueError(f"loads shaped {loads.shape} do not suit {self._shape[0]} plates")
        if saturated is not None and saturated.shape != loads.shape[:2]:
            raise ValueError(f"saturation shaped {saturated.shape} does not suit the loads")
        if not self._started:
            lib.tid_detector_seek(self._state, first_sample, False)
            self._started = True
        changes = self._skip_to(first_sample) if first_sample != self._state.next else []
        return changes + self._feed(loads, saturated)

    def flush(self) -> list[Contact]:
        """End the stream, and return the open contacts as cut off. The tare is kept."""
        lib.tid_detector_flush(self._state)
        self._started = False
        return self._take()

    def _skip_to(self, sample: int) -> list[Change]:
        """Pass over a gap in the stream, marking every open contact as having lost samples."""
        gap = sample - self._state.next
        if 0 < gap <= self._longest_fed_gap:
            return self._feed(np.full((gap, *self._shape), np.nan), None)
        changes = self._feed(np.full((1, *self._shape), np.nan), None)
        lib.tid_detector_flush(self._state)
        changes.append(self._change())
        lib.tid_detector_seek(self._state, sample, True)
        return changes

    def _feed(self, loads: Floats, saturated: NDArray[np.bool_] | None) -> list[Change]:
        changes = []
        loads = np.ascontiguousarray(loads, np.float64)
        if saturated is not None:
            saturated = np.ascontiguousarray(saturated, np.bool_)
        done = 0
        while done < len(loads):
            done += lib.tid_detector_feed(
                self._state,
                ffi.from_buffer("double[]", loads[done:]),
                ffi.NULL if saturated is None else ffi.from_buffer("bool[]", saturated[done:]),
                len(loads) - done,
            )
            if self._state.changed:
                changes.append(self._change())
        return changes

    def _change(self) -> Change:
        landings = []
        for foot in self._landings[0 : lib.tid_detector_landings(self._state, self._landings)]:
            placed = self._outlines[foot.plate].placed
            heel_m = (foot.heel_m.x, foot.heel_m.y) if placed else None
            landings.append(Landing(foot.start, foot.plate, heel_m))
        return Change(self._state.next, self._take(), landings, self._state.rezeroed)

    def _take(self) -> list[Contact]:
        contacts = []
        found = self._contact
        while lib.tid_detector_take(self._state, found):
            loads = np.empty((found.last - found.first, 6))
            nearby_fz_n = np.empty(len(loads))
            lib.tid_detector_copy(
                self._state,
                found,
                ffi.from_buffer("double[]", loads),
                ffi.from_buffer("double[]", nearby_fz_n),
            )
            contacts.append(
                Contact(
                    found.plate,
                    found.first,
                    found.start,
                    found.end,
                    loads,
                    nearby_fz_n,
                    ContactFlag(found.flags),
                    self._state.threshold_n,
                    self._floors[found.plate],
                    self._outlines,
                )
            )
        return contacts
