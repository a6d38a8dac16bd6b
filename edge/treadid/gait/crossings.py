"""Joins contacts into passes, and passes into crossings.

What comes out depends on the contacts alone. `advance` only brings forward what the next contact
would have settled anyway, so it does not matter how often it is called.
"""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from uuid import UUID, uuid4

from treadid.core import Contact
from treadid.gait import pairing, reasons
from treadid.gait.footprint import Footprint
from treadid.gait.pending import PendingStep
from treadid.gait.step import Pass, Rejection, Side, Step
from treadid.signals import Layout

LONE_STEP_WAIT_S = 0.25
CROSSING_GAP_S = 1.5  # two steps may fall between plates
SHORTEST_CONTACT_S = 0.05  # anything briefer is a knock, or a plate ringing
LONGEST_DOUBT_S = 1.0  # feet parted from a crowd's are doubted in turn, but a treadmill goes on
KEPT_REJECTED_STEPS = 16
SAME_WEIGHT = 0.8
GRAZE = 0.5  # of the walker's weight: too light to be a follower

Outcome = Pass | Rejection


@dataclass
class Crossing:
    number: int
    end_s: float
    id: UUID = field(default_factory=uuid4)
    plates: set[int] = field(default_factory=set)
    passed: bool = False
    direction: str | None = None
    rejected: tuple[Step, ...] = ()
    latest: PendingStep | None = None  # the last that may pair with the next
    latest_whole: PendingStep | None = None

    @property
    def waiting(self) -> PendingStep | None:
        """The latest, if it has had no partner yet."""
        return self.latest if self.latest and self.latest.step is None else None


class Crossings:
    """Takes one layout's contacts in the order in which they end."""

    def __init__(
        self, layout: Layout, on_step: Callable[[Footprint], None] | None = None, counted: int = 0
    ) -> None:
        self.counted = counted
        self.open: Crossing | None = None
        self._layout = layout
        self._on_step = on_step
        self._crowd_seen_s = -math.inf  # when two people were last seen at once
        self._crowded_until_s = -math.inf  # a step that begins before this may be either's

    def add(self, contact: Contact) -> list[Outcome]:
        if contact.end_sample - contact.start_sample < SHORTEST_CONTACT_S * self._layout.rate_hz:
            return []
        pending = PendingStep(contact, self._layout)
        outcomes = self.advance(pending.start_s)
        crowded = pending.reason == reasons.TWO_PEOPLE
        inherited = pending.start_s < self._crowded_until_s and (pending.whole or pending.overhangs)
        if inherited:
            pending.reason = reasons.TWO_PEOPLE
        outcomes += self._leave_part_behind(pending)
        crossing = self.open
        if crossing and (walk := self._pair(crossing, pending)):
            outcomes.append(walk)
        else:
            if crossing and not continues(crossing, pending):
                outcomes += self._close()
            crossing = self.open or self._begin(pending)
            outcomes += self._add_unpaired(crossing, pending)
        crossing.end_s = max(crossing.end_s, pending.end_s)
        crossing.plates.add(contact.plate)
        if pending.whole:
            crossing.latest_whole = pending
        if crowded or (pending.reason == reasons.TWO_PEOPLE and not inherited):
            self._crowd_seen_s = pending.end_s
        doubted = pending.parted and pending.reason == reasons.TWO_PEOPLE
        if crowded or (doubted and pending.end_s < self._crowd_seen_s + LONGEST_DOUBT_S):
            self._crowded_until_s = pending.end_s
        return outcomes

    def advance(self, time_s: float) -> list[Outcome]:
        """Settle what can be, given that no contact still to come began before this time."""
        crossing = self.open
        if crossing is None:
            return []
        if time_s > crossing.end_s + CROSSING_GAP_S:
            return self._close()
        if crossing.latest and time_s > crossing.latest.end_s + LONE_STEP_WAIT_S:
            return self._stop_waiting(crossing)
        return []

    def end(self) -> list[Outcome]:
        """Settle everything. Time may start again afterwards."""
        self._crowd_seen_s = self._crowded_until_s = -math.inf
        return self._close()

    def _close(self) -> list[Outcome]:
        crossing, self.open = self.open, None
        if crossing is None:
            return []
        outcomes = self._stop_waiting(crossing)
        if not crossing.passed:
            steps = crossing.rejected
            reason = reasons.most_telling(step.reason for step in steps)
            outcomes.append(
                Rejection(reason, steps, crossing.number, None, self._layout.simulated, crossing.id)
            )
        return outcomes

    def _begin(self, pending: PendingStep) -> Crossing:
        self.counted += 1
        self.open = Crossing(self.counted, pending.end_s)
        return self.open

    def _leave_part_behind(self, pending: PendingStep) -> list[Outcome]:
        """Part of a foot shows too little to tie a whole one to the steps before it."""
        crossing = self.open
        if not (crossing and crossing.latest and crossing.latest.overhangs and pending.whole):
            return []
        if continues(crossing, pending):
            return []
        part, crossing.latest = crossing.waiting, None
        outcomes = self._close()
        self._begin(pending).latest = part
        return outcomes

    def _pair(self, crossing: Crossing, second: PendingStep) -> Pass | None:
        first = crossing.latest
        if first is None or not pairing.is_next(first, second):
            return None
        if first.whole and second.whole:
            first_fault, second.reason = pairing.pair_faults(first, second)
            if first_fault and crossing.waiting:
                self._reject_waiting(crossing, first, first_fault)
            paired = not first_fault and not second.reason
        else:
            part, whole = (second, first) if first.whole else (first, second)
            paired = whole.whole and part.overhangs and pairing.admit_overhanging(part, whole)
        if not paired:
            return None
        pairing.choose_sides(first, second)
        if first.step and first.side_known and not first.step.side_known:
            side: Side = "left" if first.is_left else "right"
            first.step = replace(first.step, side=side, side_known=True)
        crossing.latest = second
        steps = first.step or self._settle(first), self._settle(second)
        return self._pass(crossing, steps, pairing.direction_of(first, second))

    def _add_unpaired(self, crossing: Crossing, pending: PendingStep) -> list[Outcome]:
        latest, waiting = crossing.latest, crossing.waiting
        # A graze in the middle of a stance must not come between that foot and the next.
        grazes = latest is not None and latest.whole and pending.start_s < latest.start_s
        if pending.whole or (pending.overhangs and not grazes):
            outcomes = self._stop_waiting(crossing)
            crossing.latest = pending
            return outcomes
        if pending.reason == reasons.TWO_PEOPLE and waiting:
            self._reject_waiting(crossing, waiting, reasons.TWO_PEOPLE)
        self._reject(crossing, pending)
        return []

    def _reject_waiting(self, crossing: Crossing, waiting: PendingStep, reason: str) -> None:
        waiting.reason, crossing.latest = reason, None
        if crossing.latest_whole is waiting:
            crossing.latest_whole = None
        self._reject(crossing, waiting)

    def _reject(self, crossing: Crossing, pending: PendingStep) -> None:
        crossing.rejected = (*crossing.rejected, self._settle(pending))[-KEPT_REJECTED_STEPS:]

    def _stop_waiting(self, crossing: Crossing) -> list[Outcome]:
        """A whole step is a pass by itself. Part of one says too little."""
        waiting = crossing.waiting
        if waiting is None:
            return []
        if waiting.reason:
            self._reject_waiting(crossing, waiting, waiting.reason)
            return []
        return [self._pass(crossing, (self._settle(waiting),), pairing.direction_of(waiting, None))]

    def _pass(self, crossing: Crossing, steps: tuple[Step, ...], direction: str | None) -> Pass:
        crossing.passed, crossing.direction = True, crossing.direction or direction
        return Pass(steps, crossing.number, crossing.direction, self._layout.simulated, crossing.id)

    def _settle(self, pending: PendingStep) -> Step:
        step = pending.step = pending.as_step()
        if self._on_step:
            edge_m = pending.shape.edge_m
            self._on_step(Footprint(step, pending.forward, edge_m if edge_m < math.inf else None))
        return step


def continues(crossing: Crossing, pending: PendingStep) -> bool:
    """Whether a contact that completes no pass is still the same walk.

    The passes of a crossing are fused into one answer, so a doubt starts a new crossing.
    """
    earlier = crossing.latest_whole
    if earlier is None:
        # Until a step is good, it is all one attempt. But one of two people is not both.
        crowded = any(step.reason == reasons.TWO_PEOPLE for step in crossing.rejected)
        return not (crossing.passed or (crowded and pending.whole))
    if pending.reason == reasons.TWO_PEOPLE:
        return not crossing.passed  # the second person is owed an answer too
    offset_m = pairing.offset_m(earlier, pending, earlier.forward)
    if offset_m and earlier.placed and pending.placed:
        returns = offset_m[1] < pairing.STEP_RANGE_M[0]
    else:
        returns = pending.contact.plate in crossing.plates
    if pending.reason:
        grazes = pending.shape.crest_n < GRAZE * earlier.shape.support_n
        return grazes or not returns or pending.start_s < crossing.end_s
    return (
        not returns
        and pairing.weight_ratio(pending, earlier) > SAME_WEIGHT
        and pairing.is_on_course(earlier, pending)
    )


def judge(contacts: Iterable[Contact], layout: Layout) -> list[Outcome]:
    """Return what finished contacts, in the order in which they ended, come to."""
    crossings = Crossings(layout)
    outcomes = [outcome for contact in contacts for outcome in crossings.add(contact)]
    return outcomes + crossings.end()
