"""Gives each contact to the crossing that it belongs to, and ends crossings in their time.

Several crossings may be open at once on placed plates. What comes out depends on the contacts and
the landings alone, and not on how often `advance` is called between their changes.
"""

import math
from collections.abc import Callable, Iterable

from treadid.core import Change, Contact, Landing
from treadid.gait import reasons
from treadid.gait.course import Extent
from treadid.gait.crossing import Crossing, Outcome
from treadid.gait.doubts import Doubts
from treadid.gait.footprint import Footprint
from treadid.gait.pending import PendingStep
from treadid.gait.provenance import Provenance
from treadid.gait.stairs import Stairs
from treadid.signals import Layout

LONE_STEP_WAIT_S = 0.25  # by then a walker's next foot is down, and a runner's too
CROSSING_GAP_S = 1.5  # two steps may fall between plates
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
        self._doubts = Doubts(self._extent)
        self._stairs = Stairs(layout.plates)
        self._due_s = math.inf  # nothing can be settled before this

    @property
    def busy(self) -> bool:
        return bool(self.open or self._landings)

    def follow(self, change: Change) -> list[Outcome]:
        """Take the detector's next change, after all that fell due before it."""
        outcomes = self.advance(change.next_sample / self._layout.rate_hz)
        for contact in change.contacts:
            outcomes += self.add(contact)
        if change.rezeroed:
            for crossing in self.open:
                crossing.blame_the_zero()
        self._landings, self._due_s = change.landings, -math.inf
        return outcomes

    def add(self, contact: Contact) -> list[Outcome]:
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

    def advance(self, time_s: float) -> list[Outcome]:
        """Settle what has fallen due before this time, in the order in which it did."""
        outcomes: list[Outcome] = []
        while self._due_s < time_s:
            dues_s = [self._next_due_s(crossing) for crossing in self.open]
            self._due_s = min(dues_s, default=math.inf)
            if self._due_s < time_s:
                crossing = self.open[dues_s.index(self._due_s)]
                outcomes += crossing.stop_waiting() if crossing.waiting else self._close(crossing)
        return outcomes

    def end(self) -> list[Outcome]:
        """Settle everything. Time may start again afterwards."""
        outcomes = [outcome for crossing in self.open[:] for outcome in self._close(crossing)]
        self._doubts, self._landings = Doubts(self._extent), []
        self._stairs.restart()
        return outcomes

    def _assign(self, pending: PendingStep) -> list[Outcome]:
        outcomes: list[Outcome] = []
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

    def _close(self, crossing: Crossing) -> list[Outcome]:
        self.open.remove(crossing)
        outcomes = crossing.close()
        last = crossing.course.last
        if crossing.has_walker or last.wheeled:
            return outcomes
        # Steps that wheels or a crowd spoilt are answered once, by the wheels or the crowd's last.
        crowd = self._crowd() if crossing.is_crowd else None
        return [] if crowd or self._doubts.wheels_were_near(last) else outcomes


def judge(contacts: Iterable[Contact], layout: Layout) -> list[Outcome]:
    """Return what finished contacts, in the order in which they ended, come to."""
    crossings, outcomes = Crossings(layout), []
    for contact in contacts:
        outcomes += crossings.advance(contact.start_sample / layout.rate_hz)
        outcomes += crossings.add(contact)
    return outcomes + crossings.end()
