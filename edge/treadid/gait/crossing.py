"""One way over the floor: joins its contacts into passes, or else gives one rejection."""

import math
from collections.abc import Callable
from dataclasses import replace
from uuid import uuid4

from treadid.gait import pairing, reasons
from treadid.gait.course import Course
from treadid.gait.footprint import Footprint
from treadid.gait.pending import PendingStep, Vector
from treadid.gait.step import Pass, Rejection, Side, Step

KEPT_REJECTED_STEPS = 16
SAME_WEIGHT = 0.8
GRAZE = 0.5  # of the walker's weight: too light to be a follower

Outcome = Pass | Rejection


class Crossing:
    def __init__(
        self,
        number: int,
        first: PendingStep,
        simulated: bool,
        on_step: Callable[[Footprint], None] | None,
    ) -> None:
        self.id = uuid4()
        self.course = Course(first)
        self.end_s = first.end_s
        self._number = number
        self._simulated = simulated
        self._on_step = on_step
        self._plates: set[int] = set()
        self._passed = False
        self._direction: str | None = None
        self._rejected: tuple[Step, ...] = ()
        self._reasons: set[str | None] = set()
        self._densest: PendingStep | None = None  # the heaviest that looked like two people's
        self._latest: PendingStep | None = None  # the last that may pair with the next
        self._latest_whole: PendingStep | None = None

    @property
    def waiting(self) -> PendingStep | None:
        """The latest step, if it has had no partner yet."""
        return self._latest if self._latest and self._latest.step is None else None

    @property
    def has_walker(self) -> bool:
        return self._passed or self._latest_whole is not None

    @property
    def reason(self) -> str | None:
        """What it would be rejected for, were it to end now."""
        return None if self.has_walker else reasons.most_telling(self._reasons)

    @property
    def is_crowd(self) -> bool:
        return self.reason == reasons.TWO_PEOPLE

    def reaches(self, place_m: Vector | None, start_s: float) -> bool:
        return self.course.reaches(place_m, start_s, self.is_crowd)

    def offer(self, pending: PendingStep) -> list[Outcome] | None:
        """Take a contact, and return what it completes. Return None if it is of another walk."""
        if walk := self._pair(pending):
            self._note(pending)
            return [walk]
        return self.add(pending) if self._continues(pending) else None

    def add(self, pending: PendingStep) -> list[Outcome]:
        """Take a contact that completes no pass."""
        latest, waiting, outcomes = self._latest, self.waiting, []
        # A graze in the middle of a stance must not come between that foot and the next.
        grazes = latest is not None and latest.whole and pending.start_s < latest.start_s
        if pending.whole or (pending.overhangs and not grazes):
            outcomes = self.stop_waiting()
            self._latest = pending
        else:
            if waiting and self._is_second_person(pending):
                self.reject_waiting(waiting, reasons.TWO_PEOPLE)
            self._reject(pending)
        self._note(pending)
        return outcomes

    def stop_waiting(self) -> list[Outcome]:
        """A whole step is a pass by itself. Part of one says too little."""
        waiting = self.waiting
        if waiting is None:
            return []
        if waiting.reason:
            self.reject_waiting(waiting, waiting.reason)
            return []
        return [self._pass((self._settle(waiting),), pairing.direction_of(waiting, None))]

    def blame_the_zero(self) -> None:
        """Note that a load on the floor has proved to be an offset, and so no second person."""
        if reasons.TWO_PEOPLE in self._reasons:
            self._reasons.add(reasons.NOT_A_WALK)

    def close(self) -> list[Outcome]:
        outcomes = self.stop_waiting()
        if self._passed:
            return outcomes
        rejection = Rejection(
            reasons.most_telling(self._reasons),
            self._rejected,
            self._number,
            simulated=self._simulated,
            crossing_id=self.id,
            provenance=self.course.last.provenance,
        )
        return [rejection]

    def _note(self, pending: PendingStep) -> None:
        self.end_s = max(self.end_s, pending.end_s)
        self.course.extend(pending)
        self._plates.add(pending.contact.plate)
        if pending.whole:
            self._latest_whole = pending

    def _continues(self, pending: PendingStep) -> bool:
        """Whether a contact that completes no pass is still the same walk.

        The passes of a crossing are fused into one answer, so a doubt starts a new crossing.
        """
        earlier = self._latest_whole
        if earlier is None:
            # Until a step is good, it is all one attempt. But one of two people is not both.
            crowd = self._densest and pairing.outweighs(self._densest, pending)
            wheels = reasons.NOT_A_WALK in self._reasons
            return not (self._passed or (pending.whole and (crowd or wheels)))
        if self._is_second_person(pending):
            return not self._passed  # they are owed an answer too
        offset_m = pairing.offset_m(earlier, pending, earlier.forward)
        if offset_m and earlier.placed and pending.placed:
            returns = offset_m[1] < pairing.STEP_RANGE_M[0]
        else:
            returns = pending.contact.plate in self._plates
        if pending.reason:
            grazes = pending.shape.crest_n < GRAZE * earlier.shape.support_n
            return grazes or not returns or pending.start_s < self.end_s
        return (
            not returns
            and pairing.weight_ratio(pending, earlier) > SAME_WEIGHT
            and pairing.is_on_course(earlier, pending)
        )

    def _is_second_person(self, pending: PendingStep) -> bool:
        own = self._latest_whole
        crowded = pending.reason == reasons.TWO_PEOPLE
        return crowded and (own is None or pairing.outweighs(pending, own))

    def _pair(self, second: PendingStep) -> Pass | None:
        first = self._latest
        if first is None or not pairing.is_next(first, second):
            return None
        if first.whole and second.whole:
            first_fault, second.reason = pairing.pair_faults(first, second)
            if first_fault and self.waiting:
                self.reject_waiting(first, first_fault)
            paired = not first_fault and not second.reason
        elif second.whole:
            # Part of a foot shows too little to tie a whole one to the steps before it.
            tied = first.overhangs and self._continues(second)
            paired = tied and pairing.admit_overhanging(first, second)
        else:
            paired = first.whole and second.overhangs and pairing.admit_overhanging(second, first)
        if not paired:
            return None
        pairing.choose_sides(first, second)
        if first.step and first.side_known and not first.step.side_known:
            side: Side = "left" if first.is_left else "right"
            first.step = replace(first.step, side=side, side_known=True)
        self._latest = second
        steps = first.step or self._settle(first), self._settle(second)
        return self._pass(steps, pairing.direction_of(first, second))

    def reject_waiting(self, waiting: PendingStep, reason: str) -> None:
        waiting.reason, self._latest = reason, None
        if self._latest_whole is waiting:
            self._latest_whole = None
        self._reject(waiting)

    def _reject(self, pending: PendingStep) -> None:
        self._rejected = (*self._rejected, self._settle(pending))[-KEPT_REJECTED_STEPS:]
        self._reasons.add(pending.reason)
        densest = self._densest or pending
        if (
            pending.reason == reasons.TWO_PEOPLE
            and pending.shape.throng_n >= densest.shape.throng_n
        ):
            self._densest = pending

    def _pass(self, steps: tuple[Step, ...], direction: str | None) -> Pass:
        self._passed, self._direction = True, self._direction or direction
        return Pass(steps, self._number, self._direction, self._simulated, self.id)

    def _settle(self, pending: PendingStep) -> Step:
        step = pending.step = pending.as_step()
        if self._on_step:
            edge_m = pending.shape.edge_m
            self._on_step(Footprint(step, pending.forward, edge_m if edge_m < math.inf else None))
        return step
