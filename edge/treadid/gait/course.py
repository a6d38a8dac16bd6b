"""Where a crossing has got to on the floor, and where it can go next."""

import math
from functools import cached_property

import numpy as np

from treadid import core
from treadid.gait import reasons
from treadid.gait.pending import PendingStep, Vector
from treadid.plates import level_axes
from treadid.signals import Floats, Plate

BEHIND_M = 0.35  # a foot that lands further behind the last is a follower's
SPREAD_M = 1.0  # the axles of one vehicle lie within this, and the feet of two people together
LEAD_M, FASTEST_M_S = 0.75, 2.2  # a foot lands at most this lead beyond where this speed takes it
USUAL_M_S = 1.25
CLEAR_TRAVEL_M = 0.45  # a shorter way from the first foot says little of the heading or the speed
MISSED_STEP_M = 0.9  # the least that two steps cover, the first of which missed the floor
HALF_FOOT_M = 0.15
GAPLESS = 0.96  # of the rectangle around the plates
CORNERS = np.array([[-0.5, -0.5], [-0.5, 0.5], [0.5, -0.5], [0.5, 0.5]])

# The forces of such a contact do not point the way that anyone went.
AIMLESS = (reasons.TWO_PEOPLE, reasons.NOT_A_WALK, reasons.STANDING, reasons.JUMPING)


class Extent:
    """Where a layout's plates lie, if all of them are placed."""

    def __init__(self, plates: tuple[Plate, ...]) -> None:
        self.known = all(map(core.is_placed, plates))
        self._plates = plates

    @cached_property
    def _corners_m(self) -> Floats:
        """Each plate's corners, (plates, 4, 2)."""
        return np.array(
            [
                CORNERS * np.array(plate.size_m) @ level_axes(plate.yaw_rad) + plate.centre_m
                for plate in self._plates
            ]
        )

    @cached_property
    def is_gapless(self) -> bool:
        sides_m = np.ptp(self._corners_m @ level_axes(self._plates[0].yaw_rad).T, axis=(0, 1))
        area_m2 = np.array([plate.size_m for plate in self._plates]).prod(axis=1).sum()
        return bool(area_m2 > GAPLESS * sides_m.prod())

    def ahead_m(self, point_m: Vector, way: Vector) -> float:
        """Return how far the furthest corner of a plate lies beyond a point."""
        return float((self._corners_m @ way).max()) - dot(point_m, way)

    def span_under_m(self, foot_m: Vector, way: Vector) -> tuple[float, float]:
        """Return where the plates that a foot may touch begin and end, along a way from it."""
        along_m = self._corners_m @ way - dot(foot_m, way)
        touched = (along_m.min(axis=1) < HALF_FOOT_M) & (along_m.max(axis=1) > -HALF_FOOT_M)
        return along_m[touched].min(initial=0), along_m[touched].max(initial=0)


class Course:
    """Follows the feet of one crossing. Where their places are unknown, anything is possible."""

    def __init__(self, first: PendingStep) -> None:
        self._first = self._before_last = self.last = first
        self._heading: Vector | None = None
        self._speed_m_s = USUAL_M_S

    def extend(self, foot: PendingStep) -> None:
        if foot.start_s < self.last.start_s and not foot.whole and self.last.whole:
            return  # a graze in the middle of a stance
        if self.last.wheeled and not foot.wheeled:
            return  # wheels keep their own course, beside the feet that they spoil
        self._before_last, self.last = self.last, foot
        if foot.whole:
            self._heading = foot.forward
        start_m, elapsed_s = self._first.place_m, foot.middle_s - self._first.middle_s
        if start_m is None or foot.place_m is None or elapsed_s <= 0:
            return
        x_m, y_m = between(start_m, foot.place_m)
        if (travel_m := math.hypot(x_m, y_m)) > CLEAR_TRAVEL_M:
            self._speed_m_s = min(travel_m / elapsed_s, FASTEST_M_S)
            self._heading = self._heading or (x_m / travel_m, y_m / travel_m)

    def reaches(self, place_m: Vector | None, start_s: float, crowd: bool) -> bool:
        """Whether the same person, or one of a crowd, can have put a foot down there and then."""
        # A heel that grazes the floor's end is over before the foot behind it.
        origin = self.last if start_s > self.last.start_s else self._before_last
        if place_m is None or origin.place_m is None:
            return True
        way_m = between(origin.place_m, place_m)
        away_m = math.hypot(*way_m)
        spread = origin.wheeled or (crowd and start_s < origin.end_s)
        if away_m < (SPREAD_M if spread else BEHIND_M):
            return True
        if self._heading and dot(way_m, self._heading) < 0:
            return False
        return away_m < LEAD_M + FASTEST_M_S * max(start_s - origin.start_s, 0)

    def miss_m(self, foot: PendingStep) -> float:
        """Return how far a foot fell from where this walker was expected by then."""
        if foot.place_m is None or self.last.place_m is None:
            return 0.0
        x_m, y_m = between(self.last.place_m, foot.place_m)
        expected_m = self._speed_m_s * (foot.middle_s - self.last.middle_s)
        if self._heading is None:
            return abs(math.hypot(x_m, y_m) - expected_m)
        return math.hypot(x_m - expected_m * self._heading[0], y_m - expected_m * self._heading[1])

    def may_resume(self, extent: Extent) -> bool:
        """Whether the walker may yet come back onto the floor, after a step that missed it."""
        last = self.last
        if not extent.known or last.place_m is None:
            return True
        if last.reason in AIMLESS and extent.is_gapless:
            return False
        heading = self._heading or (None if last.reason in AIMLESS else last.forward)
        return heading is None or extent.ahead_m(last.place_m, heading) > MISSED_STEP_M


def apart_m(one: PendingStep, other: PendingStep) -> float:
    """Return the distance between two contacts. Where it is unknown, they may be side by side."""
    return math.dist(one.place_m, other.place_m) if one.place_m and other.place_m else 0.0


def between(here_m: Vector, there_m: Vector) -> Vector:
    return there_m[0] - here_m[0], there_m[1] - here_m[1]


def dot(one: Vector, other: Vector) -> float:
    return one[0] * other[0] + one[1] * other[1]
