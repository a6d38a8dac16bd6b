"""What lies around a step, and can reject it although it looks good by itself.

That is the extent of the floor, the heights of its plates, and any wheels or other people that
were near the foot.
"""

import math
from collections.abc import Iterable, Sequence
from functools import cached_property

import numpy as np

from treadid import core
from treadid.gait import limits, pairing, reasons
from treadid.gait.gate import PendingStep, Vector
from treadid.gait.pairing import between, dot
from treadid.plates import level_axes
from treadid.signals import Floats, Plate

_UNIT_CORNERS = np.array([[-0.5, -0.5], [-0.5, 0.5], [0.5, -0.5], [0.5, 0.5]])


class Extent:
    """The area that a layout's plates cover. Use it only if `known`: all plates are placed."""

    def __init__(self, plates: tuple[Plate, ...]) -> None:
        self.known = all(map(core.is_placed, plates))
        self._plates = plates

    @cached_property
    def _corners_m(self) -> Floats:
        """Each plate's corners, (plates, 4, 2)."""
        return np.array(
            [
                _UNIT_CORNERS * np.array(plate.size_m) @ level_axes(plate.yaw_rad) + plate.centre_m
                for plate in self._plates
            ]
        )

    @cached_property
    def is_gapless(self) -> bool:
        """Whether the plates fill the rectangle around them."""
        sides_m = np.ptp(self._corners_m @ level_axes(self._plates[0].yaw_rad).T, axis=(0, 1))
        area_m2 = np.array([plate.size_m for plate in self._plates]).prod(axis=1).sum()
        return bool(area_m2 > limits.GAPLESS_SHARE * sides_m.prod())

    def ahead_m(self, point_m: Vector, way: Vector) -> float:
        """Return how far the furthest corner of a plate lies beyond a point."""
        return float((self._corners_m @ way).max()) - dot(point_m, way)

    def span_under_m(self, foot_m: Vector, way: Vector) -> tuple[float, float]:
        """Return where the plates that a foot may touch begin and end, from it along `way`."""
        along_m = self._corners_m @ way - dot(foot_m, way)
        reach_m = limits.HALF_FOOT_M
        touched = (along_m.min(axis=1) < reach_m) & (along_m.max(axis=1) > -reach_m)
        return along_m[touched].min(initial=0), along_m[touched].max(initial=0)


class Stairs:
    """Finds steps up or down by the plates' heights, as their curves look much like level ones."""

    def __init__(self, plates: Sequence[Plate]) -> None:
        rises_m = [_rises_in_reach_m(plate, plates) for plate in plates]
        self._on_other_level = [
            {at for at, rise_m in own.items() if rise_m > limits.LEAST_RISER_M} for own in rises_m
        ]
        # A plate whose neighbours all lie on other levels is a stair, wherever the next foot falls.
        self._is_tread = [min(own.values(), default=0) > limits.LEAST_RISER_M for own in rises_m]
        self._lifted_s: dict[int, float] = {}  # when a foot last left each plate

    def restart(self) -> None:
        self._lifted_s.clear()

    def changes_level(self, foot: PendingStep, landings: Iterable[core.Landing]) -> bool:
        """Take the next contact to end. Return whether its walker was going up or down."""
        plate, since_s = foot.contact.plate, foot.start_s - limits.LONGEST_FLIGHT_S
        self._lifted_s[plate] = foot.end_s
        before = {at for at, lifted_s in self._lifted_s.items() if lifted_s > since_s}
        after = {landing.plate for landing in landings}
        return self._is_tread[plate] or bool(self._on_other_level[plate] & (before | after))


class Interference:
    """Rejects steps that may hold some of the load of wheels or of other people.

    To do so it remembers the last few seconds' contacts of wheels, and of two people at once.
    """

    def __init__(self, extent: Extent) -> None:
        self._extent = extent
        self._two_people: list[PendingStep] = []
        self._axles: list[PendingStep] = []
        self.two_people_seen_s = -math.inf  # when a contact last showed two people by itself

    def revise(self, pending: PendingStep) -> None:
        """Change a contact's reason according to what was on the floor around it."""
        if pending.shows_two_people and self.wheels_were_near(pending):
            # The other load was wheels and no person. It did no harm if it kept to other plates.
            if self._extent.known and not pending.separated:
                pending.disregard_other_load()
            if not (pending.whole or pending.overhangs):
                pending.reason = reasons.NOT_A_WALK
        if pending.whole or pending.overhangs:
            if any(self.is_run_over(pending, axle) for axle in self._axles):
                pending.reason = reasons.NOT_A_WALK
            elif any(_is_spoilt(pending, suspect) for suspect in self._two_people):
                pending.reason = reasons.TWO_PEOPLE

    def remember(self, pending: PendingStep, revised: bool) -> None:
        """Keep a contact that may spoil later ones. It is `revised` if `revise` set its reason."""
        if pending.wheeled:
            self._axles = _recent(self._axles, pending)
        elif pending.reason == reasons.TWO_PEOPLE:
            if not revised:
                self.two_people_seen_s = pending.end_s
            soon_after = pending.end_s < self.two_people_seen_s + limits.LONGEST_SPOILING_S
            if pending.shows_two_people or (pending.separated and soon_after):
                self._two_people = _recent(self._two_people, pending)

    def is_run_over(self, foot: PendingStep, axle: PendingStep) -> bool:
        """Whether wheels that kept their course were on a foot's plates while it was down."""
        if not (self._extent.known and foot.place_m and axle.place_m):
            return False  # without places, the gate has already counted all other load against it
        if foot.start_s > axle.end_s + limits.WHEELS_ROLL_ON_S:
            return False
        speed_m_s = axle.shape.wheeled_m / axle.stance_s
        ahead_m = dot(between(foot.place_m, axle.place_m), axle.forward)
        way_m = [
            ahead_m + speed_m_s * (at_s - axle.middle_s) for at_s in (foot.start_s, foot.end_s)
        ]
        first_m, last_m = self._extent.span_under_m(foot.place_m, axle.forward)
        return min(way_m) < last_m and max(way_m) > first_m

    def wheels_were_near(self, pending: PendingStep) -> bool:
        """Whether a contact may be the foot of someone who pushes or pulls wheels."""
        return any(
            pending.start_s < axle.end_s + limits.WHEELS_LED_WITHIN_S
            and _apart_m(axle, pending) < limits.WHEELS_LED_WITHIN_M
            for axle in self._axles
        )


def _rises_in_reach_m(plate: Plate, plates: Sequence[Plate]) -> dict[int, float]:
    """Return the rise or fall to each other plate that the next foot could land on."""
    rises_m = {
        at: plate.riser_m(other)
        for at, other in enumerate(plates)
        if other is not plate and plate.centre_m and other.centre_m
        if math.dist(plate.centre_m, other.centre_m) < limits.STAIR_REACH_M
    }
    return {at: rise_m for at, rise_m in rises_m.items() if rise_m < limits.MOST_RISE_M}


def _recent(contacts: list[PendingStep], latest: PendingStep) -> list[PendingStep]:
    """Return the contacts that a later one can still overlap, with the latest added."""
    return [each for each in (*contacts, latest) if each.end_s > latest.end_s - core.MAX_STANCE_S]


def _is_spoilt(foot: PendingStep, suspect: PendingStep) -> bool:
    """Whether a foot may hold some of the load of an earlier contact that showed two people."""
    near = foot.start_s < suspect.end_s and _apart_m(suspect, foot) < limits.LONGEST_STEP_M
    return near and (not foot.whole or pairing.outweighs(suspect, foot))


def _apart_m(one: PendingStep, other: PendingStep) -> float:
    """Return the distance between two contacts, or 0 if it is unknown: they may be side by side."""
    return math.dist(one.place_m, other.place_m) if one.place_m and other.place_m else 0.0
