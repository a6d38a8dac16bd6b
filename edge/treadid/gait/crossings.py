"""Groups contacts into crossings, and each crossing's steps into passes.

`Crossings` gives each contact to the crossing that it belongs to, and ends crossings when their
time is up. A `_Crossing` joins its own contacts into passes, or else gives one rejection, and its
`_Course` says where its next foot can land.

If all plates are "placed" (`core.is_placed`), it is known where on the floor each foot fell. Then
several crossings may be open at once. Otherwise only one can be followed.

The results depend on the contacts and the landings alone, and not on how often `advance` is called
between them.
"""

import math
from collections.abc import Callable, Iterable
from dataclasses import replace
from uuid import UUID, uuid4

from treadid.core import Change, Contact, Landing
from treadid.gait import limits, pairing, reasons
from treadid.gait.gate import PendingStep, Vector
from treadid.gait.pairing import between, dot
from treadid.gait.provenance import Provenance
from treadid.gait.step import Footprint, Pass, Rejection, Result, Side, Step
from treadid.gait.surroundings import Extent, Interference, Stairs
from treadid.signals import Layout

# The forces of a contact with one of these reasons do not point the way that anyone went.
_WITHOUT_HEADING = (reasons.TWO_PEOPLE, reasons.NOT_A_WALK, reasons.STANDING, reasons.JUMPING)


class Crossings:
    """Takes one layout's contacts in the order in which they end, and returns their results.

    The first crossing has the number `counted` + 1.
    """

    def __init__(
        self,
        layout: Layout,
        on_step: Callable[[Footprint], None] | None = None,
        counted: int = 0,
        provenance: Provenance | None = None,
    ) -> None:
        self.counted = counted
        self._open: list[_Crossing] = []
        self._landings: list[Landing] = []
        self._layout = layout
        self._extent = Extent(layout.plates)
        self._on_step = on_step
        self._provenance = provenance
        self._interference = Interference(self._extent)
        self._stairs = Stairs(layout.plates)
        self._due_s = math.inf  # nothing can be settled before this time

    @property
    def busy(self) -> bool:
        """Whether a foot is down or a crossing is open."""
        return bool(self._open or self._landings)

    @property
    def under_way(self) -> frozenset[UUID]:
        """The ids of the open crossings."""
        return frozenset(crossing.id for crossing in self._open)

    def follow(self, change: Change) -> list[Result]:
        """Take the detector's next change, after settling all that fell due before it."""
        results = self.advance(change.next_sample / self._layout.rate_hz)
        for contact in change.contacts:
            results += self.add(contact)
        if change.rezeroed:
            for crossing in self._open:
                crossing.note_zero_jump()
        self._landings, self._due_s = change.landings, -math.inf
        return results

    def add(self, contact: Contact) -> list[Result]:
        """Judge a finished contact, alone and in its surroundings, and give it to a crossing."""
        samples = contact.end_sample - contact.start_sample
        if samples < limits.SHORTEST_CONTACT_S * self._layout.rate_hz:
            return []
        pending = PendingStep(contact, self._layout, self._provenance)
        if self._stairs.changes_level(pending, self._landings):
            pending.reason = reasons.STAIRS
        own_reason = pending.reason
        self._interference.revise(pending)
        revised = pending.reason != own_reason
        if pending.wheeled:
            for crossing in self._open:
                if crossing.waiting and self._interference.is_run_over(crossing.waiting, pending):
                    crossing.reject_waiting(crossing.waiting, reasons.NOT_A_WALK)
        results = self._assign(pending)
        self._interference.remember(pending, revised)
        self._due_s = -math.inf
        return results

    def advance(self, time_s: float) -> list[Result]:
        """Settle what has fallen due before this time, in the order in which it did."""
        results: list[Result] = []
        while self._due_s < time_s:
            dues_s = [self._next_due_s(crossing) for crossing in self._open]
            self._due_s = min(dues_s, default=math.inf)
            if self._due_s < time_s:
                crossing = self._open[dues_s.index(self._due_s)]
                results += crossing.stop_waiting() if crossing.waiting else self._close(crossing)
        return results

    def end(self) -> list[Result]:
        """Settle everything. Time may start again afterwards."""
        results = [result for crossing in self._open[:] for result in self._close(crossing)]
        self._interference, self._landings = Interference(self._extent), []
        self._stairs.restart()
        return results

    def _assign(self, pending: PendingStep) -> list[Result]:
        results: list[Result] = []
        if likeliest := self._likeliest(pending):
            if (taken := likeliest.offer(pending)) is not None:
                return taken
            if not self._extent.known:  # then only one crossing can be followed
                results = self._close(likeliest)
        shared = self._of_two_people() if pending.reason == reasons.TWO_PEOPLE else None
        return results + (shared or self._begin(pending)).add(pending)

    def _likeliest(self, pending: PendingStep) -> "_Crossing | None":
        """Return the open crossing that a contact fits best.

        Only that one is offered the contact. If it refuses, the runners-up are not tried.
        """
        able = [each for each in self._open if each.reaches(pending.place_m, pending.start_s)]
        if self._extent.known and pending.wheeled:
            wheels = [each for each in able if each.course.last.wheeled]
            able = wheels or [each for each in able if not each.has_walker]
        elif self._extent.known and pending.whole:
            able = [each for each in able if not each.course.last.wheeled]
            if len(self._open) > 1:  # among other people, a walker is known by keeping their pace
                able = [each for each in able if each.course.miss_m(pending) < limits.MOST_MISS_M]
        if len(able) > 1:
            able.sort(key=lambda each: each.course.miss_m(pending))
        return able[0] if able else None

    def _of_two_people(self) -> "_Crossing | None":
        return next((each for each in self._open if each.is_two_people), None)

    def _begin(self, pending: PendingStep) -> "_Crossing":
        self.counted += 1
        self._open.append(_Crossing(self.counted, pending, self._layout.simulated, self._on_step))
        return self._open[-1]

    def _next_due_s(self, crossing: "_Crossing") -> float:
        """Return when a crossing's waiting step gives up on a partner, or else when it ends.

        The time is infinite while a foot that may belong to the crossing, and that landed before
        then, is still down.
        """
        waiting = crossing.waiting
        due_s = (waiting or crossing).end_s + limits.LONE_STEP_WAIT_S
        landed_s = math.inf
        for landing in self._landings:
            start_s = landing.start_sample / self._layout.rate_hz
            # A load that stays may prove to be a jump of the zero, and then it was no second
            # person. So a crossing that was rejected for two people waits to see.
            stays = start_s < due_s - limits.USUAL_LONGEST_STANCE_S and crossing.is_two_people
            if stays or crossing.reaches(landing.heel_m, start_s):
                landed_s = min(landed_s, start_s)
        if due_s < landed_s and not waiting and self._may_resume(crossing):
            due_s = crossing.end_s + limits.CROSSING_GAP_S
        return due_s if due_s < landed_s else math.inf

    def _may_resume(self, crossing: "_Crossing") -> bool:
        """Whether a crossing should wait for its walker to come back onto the plates."""
        # If two people were seen after its last contact, those were its walker's last steps. Once
        # the floor is empty, the walker has left with the other person.
        has_left = not self._landings and self._interference.two_people_seen_s > crossing.end_s
        return not has_left and crossing.course.may_resume(self._extent)

    def _close(self, crossing: "_Crossing") -> list[Result]:
        self._open.remove(crossing)
        results = crossing.close()
        last = crossing.course.last
        if crossing.has_walker or last.wheeled:
            return results
        # Two people, or wheels and whoever leads them, must be rejected only once. So this
        # rejection is dropped if another crossing of the same people, or of the wheels, gives one.
        another_follows = crossing.is_two_people and self._of_two_people()
        return [] if another_follows or self._interference.wheels_were_near(last) else results


def judge(contacts: Iterable[Contact], layout: Layout) -> list[Result]:
    """Return the results of finished contacts, which are given in the order in which they ended."""
    crossings, results = Crossings(layout), []
    for contact in contacts:
        results += crossings.advance(contact.start_sample / layout.rate_hz)
        results += crossings.add(contact)
    return results + crossings.end()


class _Crossing:
    """One person's way over the floor. It gives their passes, or else one rejection."""

    def __init__(
        self,
        number: int,
        first: PendingStep,
        simulated: bool,
        on_step: Callable[[Footprint], None] | None,
    ) -> None:
        self.id = uuid4()
        self.course = _Course(first)
        self.end_s = first.end_s
        self._number = number
        self._simulated = simulated
        self._on_step = on_step
        self._plates: set[int] = set()
        self._has_pass = False
        self._direction: str | None = None
        self._rejected: tuple[Step, ...] = ()
        self._reasons: set[str | None] = set()
        self._heaviest_of_two: PendingStep | None = None  # of those rejected as two people's
        self._latest: PendingStep | None = None  # the last contact that may pair with the next
        self._latest_whole: PendingStep | None = None

    @property
    def waiting(self) -> PendingStep | None:
        """The latest step, if it has had no partner yet."""
        return self._latest if self._latest and self._latest.step is None else None

    @property
    def has_walker(self) -> bool:
        """Whether it has had a good step."""
        return self._has_pass or self._latest_whole is not None

    @property
    def is_two_people(self) -> bool:
        """Whether it would be rejected as two people, were it to end now."""
        return not self.has_walker and reasons.most_telling(self._reasons) == reasons.TWO_PEOPLE

    def reaches(self, place_m: Vector | None, start_s: float) -> bool:
        return self.course.reaches(place_m, start_s, self.is_two_people)

    def offer(self, pending: PendingStep) -> list[Result] | None:
        """Take a contact and return the passes it completes, or refuse it and return None."""
        if completed := self._pair(pending):
            self._note(pending)
            return [completed]
        return self.add(pending) if self._continues(pending) else None

    def add(self, pending: PendingStep) -> list[Result]:
        """Take a contact that completes no pass."""
        latest, waiting, results = self._latest, self.waiting, []
        # A graze in the middle of a stance must not come between that foot and the next.
        grazes = latest is not None and latest.whole and pending.start_s < latest.start_s
        if pending.whole or (pending.overhangs and not grazes):
            results = self.stop_waiting()
            self._latest = pending
        else:
            if waiting and self._is_second_person(pending):
                self.reject_waiting(waiting, reasons.TWO_PEOPLE)
            self._reject(pending)
        self._note(pending)
        return results

    def stop_waiting(self) -> list[Result]:
        """Give up on a partner for the waiting step.

        A whole step becomes a pass by itself. Part of a step shows too little, and is rejected.
        """
        waiting = self.waiting
        if waiting is None:
            return []
        if waiting.reason:
            self.reject_waiting(waiting, waiting.reason)
            return []
        return [self._pass((self._settle(waiting),), pairing.direction_of(waiting, None))]

    def reject_waiting(self, waiting: PendingStep, reason: str) -> None:
        waiting.reason, self._latest = reason, None
        if self._latest_whole is waiting:
            self._latest_whole = None
        self._reject(waiting)

    def note_zero_jump(self) -> None:
        """Note that a load on the floor has proved to be an offset, and so no second person."""
        if reasons.TWO_PEOPLE in self._reasons:  # NOT_A_WALK comes before it in `most_telling`
            self._reasons.add(reasons.NOT_A_WALK)

    def close(self) -> list[Result]:
        """Return its last lone step, or its rejection if it never gave a pass."""
        results = self.stop_waiting()
        if self._has_pass:
            return results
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
        """Whether a contact that completes no pass still belongs to this crossing.

        The passes of a crossing are fused into one answer, so if in doubt it begins a new one.
        """
        earlier = self._latest_whole
        if earlier is None:
            # Bad contacts stay with the crossing until it has a good step. But a good step that
            # follows two people, or wheels, is one person's, and so begins their own crossing.
            heaviest = self._heaviest_of_two
            two_people = heaviest and pairing.outweighs(heaviest, pending)
            wheels = reasons.NOT_A_WALK in self._reasons
            return not (self._has_pass or (pending.whole and (two_people or wheels)))
        if self._is_second_person(pending):
            # Once the walker has a pass, the second person needs a crossing to be rejected in.
            return not self._has_pass
        offset_m = pairing.offset_m(earlier, pending, earlier.forward)
        if offset_m and earlier.placed and pending.placed:
            advances = offset_m[1] >= limits.SHORTEST_STEP_M
        else:
            advances = pending.contact.plate not in self._plates
        if pending.reason:
            grazes = pending.shape.crest_n < limits.GRAZE_WEIGHT_SHARE * earlier.shape.support_n
            return grazes or advances or pending.start_s < self.end_s
        same_weight = pairing.weight_ratio(pending, earlier) > limits.SAME_WEIGHT_RATIO
        return advances and same_weight and pairing.is_on_course(earlier, pending)

    def _is_second_person(self, pending: PendingStep) -> bool:
        """Whether a contact shows two people, and this crossing's walker cannot explain it."""
        own = self._latest_whole
        two_people = pending.reason == reasons.TWO_PEOPLE
        return two_people and (own is None or pairing.outweighs(pending, own))

    def _pair(self, second: PendingStep) -> Pass | None:
        """Return the pass that a contact makes with the latest step, if they make one."""
        first = self._latest
        if first is None or not pairing.is_next(first, second):
            return None
        if first.whole and second.whole:
            first_reason, second.reason = pairing.pair_reasons(first, second)
            if first_reason and self.waiting:
                self.reject_waiting(first, first_reason)
            paired = not first_reason and not second.reason
        elif second.whole:
            # Part of a foot is too little to show that the whole step after it is the same
            # walker's, so that step must also fit the crossing's earlier whole step.
            fits = first.overhangs and self._continues(second)
            paired = fits and pairing.admit_overhanging(first, second)
        else:
            paired = first.whole and second.overhangs and pairing.admit_overhanging(second, first)
        if not paired:
            return None
        pairing.choose_sides(first, second)
        # The first step may be in an earlier pass, which could not tell its side as this one can.
        if first.step and first.side_known and not first.step.side_known:
            side: Side = "left" if first.is_left else "right"
            first.step = replace(first.step, side=side, side_known=True)
        self._latest = second
        steps = first.step or self._settle(first), self._settle(second)
        return self._pass(steps, pairing.direction_of(first, second))

    def _reject(self, pending: PendingStep) -> None:
        self._rejected = (*self._rejected, self._settle(pending))[-limits.MOST_REJECTED_STEPS :]
        self._reasons.add(pending.reason)
        heaviest_n = (self._heaviest_of_two or pending).shape.nearby_peak_n
        if pending.reason == reasons.TWO_PEOPLE and pending.shape.nearby_peak_n >= heaviest_n:
            self._heaviest_of_two = pending

    def _pass(self, steps: tuple[Step, ...], direction: str | None) -> Pass:
        self._has_pass, self._direction = True, self._direction or direction
        return Pass(steps, self._number, self._direction, self._simulated, self.id)

    def _settle(self, pending: PendingStep) -> Step:
        """Make the final step of a contact, and report it to `on_step`."""
        step = pending.step = pending.as_step()
        if self._on_step:
            edge_m = pending.shape.edge_m
            self._on_step(Footprint(step, pending.forward, edge_m if edge_m < math.inf else None))
        return step


class _Course:
    """Where a crossing has got to, and where its next foot can land.

    On plates that are not placed, the next foot can land anywhere.
    """

    def __init__(self, first: PendingStep) -> None:
        self._first = self._before_last = self.last = first
        self._heading: Vector | None = None
        self._speed_m_s = limits.USUAL_SPEED_M_S

    def extend(self, foot: PendingStep) -> None:
        """Move on to the crossing's next contact, and learn its heading and speed from it."""
        if foot.start_s < self.last.start_s and not foot.whole and self.last.whole:
            return  # a graze in the middle of a stance
        if self.last.wheeled and not foot.wheeled:
            return  # the course follows the wheels, and not the feet beside them
        self._before_last, self.last = self.last, foot
        if foot.whole:
            self._heading = foot.forward
        start_m, elapsed_s = self._first.place_m, foot.middle_s - self._first.middle_s
        if start_m is None or foot.place_m is None or elapsed_s <= 0:
            return
        x_m, y_m = between(start_m, foot.place_m)
        if (travel_m := math.hypot(x_m, y_m)) > limits.CLEAR_TRAVEL_M:
            self._speed_m_s = min(travel_m / elapsed_s, limits.FASTEST_CROSSING_M_S)
            self._heading = self._heading or (x_m / travel_m, y_m / travel_m)

    def reaches(self, place_m: Vector | None, start_s: float, two_people: bool) -> bool:
        """Whether the walker, or either of `two_people`, can have put a foot there at that time."""
        # A heel that grazes the floor's end lifts before the foot behind it does. That foot then
        # comes out of order, and is measured from the one before the graze.
        origin = self.last if start_s > self.last.start_s else self._before_last
        if place_m is None or origin.place_m is None:
            return True
        way_m = between(origin.place_m, place_m)
        away_m = math.hypot(*way_m)
        is_group = origin.wheeled or (two_people and start_s < origin.end_s)
        if away_m < (limits.GROUP_SIZE_M if is_group else limits.MOST_BEHIND_M):
            return True
        if self._heading and dot(way_m, self._heading) < 0:
            return False
        elapsed_s = max(start_s - origin.start_s, 0)
        return away_m < limits.MOST_LEAD_M + limits.FASTEST_CROSSING_M_S * elapsed_s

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
        if last.reason in _WITHOUT_HEADING and extent.is_gapless:
            return False
        heading = self._heading or (None if last.reason in _WITHOUT_HEADING else last.forward)
        return heading is None or extent.ahead_m(last.place_m, heading) > limits.MISSED_STEP_M
