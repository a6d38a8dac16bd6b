"""Where a crossing has got to on the floor, and where it can go next.

One way over the floor: joins its contacts into passes, or else gives one rejection.

Gives each contact to the crossing that it belongs to, and ends crossings in their time.

Several crossings may be open at once on placed plates. What comes out depends on the contacts and
the landings alone, and not on how often `advance` is called between their changes.
"""

import math
from collections.abc import Callable, Iterable
from dataclasses import replace
from uuid import uuid4

from treadid.core import Change, Contact, Landing
from treadid.gait import pairing, reasons
from treadid.gait.gate import PendingStep, Vector
from treadid.gait.limits import CROSSING_GAP_S, LONE_STEP_WAIT_S
from treadid.gait.pairing import between, dot
from treadid.gait.provenance import Provenance
from treadid.gait.step import Footprint, Pass, Rejection, Result, Side, Step
from treadid.gait.surroundings import Extent, Interference, Stairs
from treadid.signals import Layout

BEHIND_M = 0.35  # a foot that lands further behind the last is a follower's
SPREAD_M = 1.0  # the axles of one vehicle lie within this, and the feet of two people together
LEAD_M, FASTEST_M_S = 0.75, 2.2  # a foot lands at most this lead beyond where this speed takes it
USUAL_M_S = 1.25
CLEAR_TRAVEL_M = 0.45  # a shorter way from the first foot says little of the heading or the speed
MISSED_STEP_M = 0.9  # the least that two steps cover, the first of which missed the floor

# The forces of such a contact do not point the way that anyone went.
AIMLESS = (reasons.TWO_PEOPLE, reasons.NOT_A_WALK, reasons.STANDING, reasons.JUMPING)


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


KEPT_REJECTED_STEPS = 16
SAME_WEIGHT = 0.8
GRAZE = 0.5  # of the walker's weight: too light to be a follower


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

    def offer(self, pending: PendingStep) -> list[Result] | None:
        """Take a contact, and return what it completes. Return None if it is of another walk."""
        if walk := self._pair(pending):
            self._note(pending)
            return [walk]
        return self.add(pending) if self._continues(pending) else None

    def add(self, pending: PendingStep) -> list[Result]:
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

    def stop_waiting(self) -> list[Result]:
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

    def close(self) -> list[Result]:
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


MOST_MISS_M = 0.5  # from where a walker was expected; the next in a queue is further
LONGEST_STEP_S = 0.75  # of most walkers
SHORTEST_CONTACT_S = 0.05  # anything briefer is a knock, or a plate ringing


class Crossings:
    """Takes one layout's contacts in the order in which they end."""

    def __init__(
        self,
        layout: Layout,
        on_step: Callable[[Footprint], None] | None = None,
        counted: int = 0,
        provenance: Provenance | None = None,
    ) -> None:
        self.counted = counted
        self.open: list[Crossing] = []
        self._landings: list[Landing] = []
        self._layout = layout
        self._extent = Extent(layout.plates)
        self._on_step = on_step
        self._provenance = provenance
        self._doubts = Interference(self._extent)
        self._stairs = Stairs(layout.plates)
        self._due_s = math.inf  # nothing can be settled before this

    @property
    def busy(self) -> bool:
        return bool(self.open or self._landings)

    def follow(self, change: Change) -> list[Result]:
        """Take the detector's next change, after all that fell due before it."""
        outcomes = self.advance(change.next_sample / self._layout.rate_hz)
        for contact in change.contacts:
            outcomes += self.add(contact)
        if change.rezeroed:
            for crossing in self.open:
                crossing.blame_the_zero()
        self._landings, self._due_s = change.landings, -math.inf
        return outcomes

    def add(self, contact: Contact) -> list[Result]:
        if contact.end_sample - contact.start_sample < SHORTEST_CONTACT_S * self._layout.rate_hz:
            return []
        pending = PendingStep(contact, self._layout, self._provenance)
        if self._stairs.bear(pending, self._landings):
            pending.reason = reasons.STAIRS
        own_reason = pending.reason
        self._doubts.judge(pending)
        inherited = pending.reason != own_reason
        if pending.wheeled:
            for crossing in self.open:
                if crossing.waiting and self._doubts.is_run_over(crossing.waiting, pending):
                    crossing.reject_waiting(crossing.waiting, reasons.NOT_A_WALK)
        outcomes = self._assign(pending)
        self._doubts.note(pending, inherited)
        self._due_s = -math.inf
        return outcomes

    def advance(self, time_s: float) -> list[Result]:
        """Settle what has fallen due before this time, in the order in which it did."""
        outcomes: list[Result] = []
        while self._due_s < time_s:
            dues_s = [self._next_due_s(crossing) for crossing in self.open]
            self._due_s = min(dues_s, default=math.inf)
            if self._due_s < time_s:
                crossing = self.open[dues_s.index(self._due_s)]
                outcomes += crossing.stop_waiting() if crossing.waiting else self._close(crossing)
        return outcomes

    def end(self) -> list[Result]:
        """Settle everything. Time may start again afterwards."""
        outcomes = [outcome for crossing in self.open[:] for outcome in self._close(crossing)]
        self._doubts, self._landings = Interference(self._extent), []
        self._stairs.restart()
        return outcomes

    def _assign(self, pending: PendingStep) -> list[Result]:
        outcomes: list[Result] = []
        if likeliest := self._likeliest(pending):
            if (taken := likeliest.offer(pending)) is not None:
                return taken
            if not self._extent.known:  # without places, only one crossing can be followed
                outcomes = self._close(likeliest)
        crowd = self._crowd() if pending.reason == reasons.TWO_PEOPLE else None
        return outcomes + (crowd or self._begin(pending)).add(pending)

    def _likeliest(self, pending: PendingStep) -> Crossing | None:
        """Return the one crossing to ask. A foot that it turns down is not thereby another's."""
        able = [each for each in self.open if each.reaches(pending.place_m, pending.start_s)]
        if self._extent.known and pending.wheeled:
            wheels = [each for each in able if each.course.last.wheeled]
            able = wheels or [each for each in able if not each.has_walker]
        elif self._extent.known and pending.whole:
            able = [each for each in able if not each.course.last.wheeled]
            if len(self.open) > 1:  # among other people, a walker is known by keeping their pace
                able = [each for each in able if each.course.miss_m(pending) < MOST_MISS_M]
        if len(able) > 1:
            able.sort(key=lambda each: each.course.miss_m(pending))
        return able[0] if able else None

    def _crowd(self) -> Crossing | None:
        return next((each for each in self.open if each.is_crowd), None)

    def _begin(self, pending: PendingStep) -> Crossing:
        self.counted += 1
        self.open.append(Crossing(self.counted, pending, self._layout.simulated, self._on_step))
        return self.open[-1]

    def _next_due_s(self, crossing: Crossing) -> float:
        """Return when its waiting step goes alone or else it ends, unless a foot puts that off."""
        waiting = crossing.waiting
        due_s = (waiting or crossing).end_s + LONE_STEP_WAIT_S
        landed_s = math.inf  # when the first foot landed that may be this crossing's
        for landing in self._landings:
            start_s = landing.start_sample / self._layout.rate_hz
            # A load that stays may prove to be a jump of the zero, and so no second person.
            stays = start_s < due_s - LONGEST_STEP_S and crossing.is_crowd
            if stays or crossing.reaches(landing.heel_m, start_s):
                landed_s = min(landed_s, start_s)
        if due_s < landed_s and not waiting and self._may_resume(crossing):
            due_s = crossing.end_s + CROSSING_GAP_S
        return due_s if due_s < landed_s else math.inf

    def _may_resume(self, crossing: Crossing) -> bool:
        # A walker whose steps were lost in a crowd has left with it.
        went_with_crowd = not self._landings and self._doubts.crowd_seen_s > crossing.end_s
        return not went_with_crowd and crossing.course.may_resume(self._extent)

    def _close(self, crossing: Crossing) -> list[Result]:
        self.open.remove(crossing)
        outcomes = crossing.close()
        last = crossing.course.last
        if crossing.has_walker or last.wheeled:
            return outcomes
        # Steps that wheels or a crowd spoilt are answered once, by the wheels or the crowd's last.
        crowd = self._crowd() if crossing.is_crowd else None
        return [] if crowd or self._doubts.wheels_were_near(last) else outcomes


def judge(contacts: Iterable[Contact], layout: Layout) -> list[Result]:
    """Return what finished contacts, in the order in which they ended, come to."""
    crossings, outcomes = Crossings(layout), []
    for contact in contacts:
        outcomes += crossings.advance(contact.start_sample / layout.rate_hz)
        outcomes += crossings.add(contact)
    return outcomes + crossings.end()
