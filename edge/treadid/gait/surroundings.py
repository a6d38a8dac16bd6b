"""Steps up or down. Their curves look much like level ones, so the plates' heights tell.

Steps that look sound, but may hold some of the load of a crowd or of wheels.
"""

import math
from collections.abc import Iterable, Sequence
from functools import cached_property

import numpy as np

from treadid import core
from treadid.core import MAX_STANCE_S, Landing
from treadid.gait import pairing, reasons
from treadid.gait.gate import PendingStep, Vector
from treadid.gait.limits import LONGEST_FLIGHT_S
from treadid.gait.pairing import apart_m, between, dot
from treadid.plates import level_axes
from treadid.signals import Floats, Plate

HALF_FOOT_M = 0.15


GAPLESS = 0.96  # of the rectangle around the plates


CORNERS = np.array([[-0.5, -0.5], [-0.5, 0.5], [0.5, -0.5], [0.5, 0.5]])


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


LEAST_RISER_M = 0.05  # level plates differ by under a centimetre
MOST_RISE_M = 0.6  # two steep risers; a plate any higher is in a handrail
STAIR_REACH_M = 1.25  # between the centres of two plates that one step joins


class Stairs:
    """Follows which levels of one layout bear a foot."""

    def __init__(self, plates: Sequence[Plate]) -> None:
        rises_m = [_rises_in_reach_m(plate, plates) for plate in plates]
        self._other_level = [
            {at for at, rise_m in own.items() if rise_m > LEAST_RISER_M} for own in rises_m
        ]
        # A plate whose neighbours all lie on other levels is a stair, wherever the next foot falls.
        self._is_tread = [min(own.values(), default=0) > LEAST_RISER_M for own in rises_m]
        self._lifted_s: dict[int, float] = {}

    def restart(self) -> None:
        self._lifted_s.clear()

    def bear(self, foot: PendingStep, landings: Iterable[Landing]) -> bool:
        """Take the next contact to end. Return whether its walker was changing level."""
        plate, since_s = foot.contact.plate, foot.start_s - LONGEST_FLIGHT_S
        self._lifted_s[plate] = foot.end_s
        before = {at for at, lifted_s in self._lifted_s.items() if lifted_s > since_s}
        after = {landing.plate for landing in landings}
        return self._is_tread[plate] or bool(self._other_level[plate] & (before | after))


def _rises_in_reach_m(plate: Plate, plates: Sequence[Plate]) -> dict[int, float]:
    """Return the rise or fall to each other plate that the next foot could land on."""
    rises_m = {
        at: plate.riser_m(other)
        for at, other in enumerate(plates)
        if other is not plate and plate.centre_m and other.centre_m
        if math.dist(plate.centre_m, other.centre_m) < STAIR_REACH_M
    }
    return {at: rise_m for at, rise_m in rises_m.items() if rise_m < MOST_RISE_M}


LONGEST_DOUBT_S = 1.0  # feet parted from a crowd's are doubted in turn, but a treadmill goes on
ROLLS_ON_S = 1.5  # for so long, wheels are taken to keep their speed and heading
# From a trolley's wheels to the feet of whoever pushes it, in place and in time.
LED_WITHIN_M, LED_WITHIN_S = 1.8, 0.8


class Interference:
    """Remembers the last few seconds' contacts of two people, and of wheels."""

    def __init__(self, extent: Extent) -> None:
        self._extent = extent
        self._crowded: list[PendingStep] = []
        self._axles: list[PendingStep] = []
        self.crowd_seen_s = -math.inf  # when two people were last seen at once

    def judge(self, pending: PendingStep) -> None:
        """Change a contact's reason by what was around it."""
        if pending.crowded and self.wheels_were_near(pending):
            # Its company was no person, and did no harm if it kept to other plates.
            if self._extent.known and not pending.parted:
                pending.disregard_company()
            if not (pending.whole or pending.overhangs):
                pending.reason = reasons.NOT_A_WALK
        if pending.whole or pending.overhangs:
            if any(self.is_run_over(pending, axle) for axle in self._axles):
                pending.reason = reasons.NOT_A_WALK
            elif any(overlaps(pending, crowded) for crowded in self._crowded):
                pending.reason = reasons.TWO_PEOPLE

    def is_run_over(self, foot: PendingStep, axle: PendingStep) -> bool:
        """Whether wheels that keep their course were on a foot's plates while it was down."""
        if not (self._extent.known and foot.place_m and axle.place_m):
            return False  # then any load but its own is company
        if foot.start_s > axle.end_s + ROLLS_ON_S:
            return False
        speed_m_s = axle.shape.wheeled_m / axle.stance_s
        ahead_m = dot(between(foot.place_m, axle.place_m), axle.forward)
        way_m = [
            ahead_m + speed_m_s * (at_s - axle.middle_s) for at_s in (foot.start_s, foot.end_s)
        ]
        first_m, last_m = self._extent.span_under_m(foot.place_m, axle.forward)
        return min(way_m) < last_m and max(way_m) > first_m

    def wheels_were_near(self, pending: PendingStep) -> bool:
        return any(
            pending.start_s < axle.end_s + LED_WITHIN_S and apart_m(axle, pending) < LED_WITHIN_M
            for axle in self._axles
        )

    def note(self, pending: PendingStep, inherited: bool) -> None:
        """Take a judged contact. `inherited` says that its reason came from `judge`."""
        if pending.wheeled:
            self._axles = [*recent(self._axles, pending), pending]
        elif pending.reason == reasons.TWO_PEOPLE:
            if not inherited:
                self.crowd_seen_s = pending.end_s
            spreads = pending.parted and pending.end_s < self.crowd_seen_s + LONGEST_DOUBT_S
            if spreads or pending.crowded:
                self._crowded = [*recent(self._crowded, pending), pending]


def recent(contacts: list[PendingStep], latest: PendingStep) -> list[PendingStep]:
    return [each for each in contacts if each.end_s > latest.end_s - MAX_STANCE_S]


def overlaps(foot: PendingStep, crowded: PendingStep) -> bool:
    near = foot.start_s < crowded.end_s and apart_m(crowded, foot) < pairing.STEP_RANGE_M[1]
    return near and (not foot.whole or pairing.outweighs(crowded, foot))
