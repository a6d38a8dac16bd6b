"""Steps that look sound, but may hold some of the load of a crowd or of wheels."""

import math

from treadid.core import MAX_STANCE_S
from treadid.gait import pairing, reasons
from treadid.gait.course import Extent, apart_m, between, dot
from treadid.gait.pending import PendingStep

LONGEST_DOUBT_S = 1.0  # feet parted from a crowd's are doubted in turn, but a treadmill goes on
ROLLS_ON_S = 1.5  # for so long, wheels are taken to keep their speed and heading
# From a trolley's wheels to the feet of whoever pushes it, in place and in time.
LED_WITHIN_M, LED_WITHIN_S = 1.8, 0.8


class Doubts:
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
