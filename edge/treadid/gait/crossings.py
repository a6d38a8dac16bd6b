"""Gives each contact to the crossing that it belongs to, and ends crossings in their time.

Several crossings may be open at once on placed plates. What comes out depends on the contacts and
the landings alone, and not on how often `advance` is called between their changes.
"""

import math
from collections.abc import Callable, Iterable

from treadid.core import Contact, Landing
from treadid.gait import pairing, reasons
from treadid.gait.course import Extent
from treadid.gait.crossing import Crossing, Outcome
from treadid.gait.footprint import Footprint
from treadid.gait.pending import PendingStep
from treadid.signals import Layout

LONE_STEP_WAIT_S = 0.25  # by then a walker's next foot is down, and a runner's too
CROSSING_GAP_S = 1.5  # two steps may fall between plates
SHORTEST_CONTACT_S = 0.05  # anything briefer is a knock, or a plate ringing
LONGEST_DOUBT_S = 1.0  # feet parted from a crowd's are doubted in turn, but a treadmill goes on


class Crossings:
    """Takes one layout's contacts in the order in which they end."""

    def __init__(
        self, layout: Layout, on_step: Callable[[Footprint], None] | None = None, counted: int = 0
    ) -> None:
        self.counted = counted
        self.open: list[Crossing] = []
        self._landings: list[Landing] = []
        self._layout = layout
        self._extent = Extent(layout.plates)
        self._on_step = on_step
        self._crowd_seen_s = -math.inf  # when two people were last seen at once
        self._crowded: PendingStep | None = None  # a step that overlaps this may be either's
        self._due_s = math.inf  # nothing can be settled before this

    @property
    def landings(self) -> list[Landing]:
        """The feet that are down. Any of them may keep a crossing open."""
        return self._landings

    @landings.setter
    def landings(self, landings: list[Landing]) -> None:
        self._landings, self._due_s = landings, -math.inf

    def add(self, contact: Contact) -> list[Outcome]:
        if contact.end_sample - contact.start_sample < SHORTEST_CONTACT_S * self._layout.rate_hz:
            return []
        pending = PendingStep(contact, self._layout)
        crowded = pending.reason == reasons.TWO_PEOPLE
        inherited = self._crowded is not None and pairing.shares_doubt(self._crowded, pending)
        if inherited:
            pending.reason = reasons.TWO_PEOPLE
        outcomes = self._assign(pending)
        if crowded or (pending.reason == reasons.TWO_PEOPLE and not inherited):
            self._crowd_seen_s = pending.end_s
        doubted = pending.parted and pending.reason == reasons.TWO_PEOPLE
        if crowded or (doubted and pending.end_s < self._crowd_seen_s + LONGEST_DOUBT_S):
            self._crowded = pending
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
        self._crowd_seen_s, self._crowded, self.landings = -math.inf, None, []
        return [outcome for crossing in self.open[:] for outcome in self._close(crossing)]

    def _assign(self, pending: PendingStep) -> list[Outcome]:
        within_reach = [
            crossing
            for crossing in self.open
            if crossing.course.reaches(pending.place_m, pending.start_s)
        ]
        # Only the likeliest is asked: a foot that it turns down is not thereby another's.
        likeliest = min(within_reach, key=lambda each: each.course.miss_m(pending), default=None)
        if likeliest and (outcomes := likeliest.offer(pending)) is not None:
            return outcomes
        # Without places, only one crossing can be followed.
        outcomes = self._close(likeliest) if likeliest and not self._extent.known else []
        if pending.reason == reasons.TWO_PEOPLE:
            for crossing in self.open:
                if crossing.is_crowd:
                    return outcomes + crossing.add(pending)
        self.counted += 1
        self.open.append(Crossing(self.counted, pending, self._layout.simulated, self._on_step))
        return outcomes + self.open[-1].add(pending)

    def _next_due_s(self, crossing: Crossing) -> float:
        """Return when its waiting step goes alone or else it ends, unless a foot puts that off."""
        if waiting := crossing.waiting:
            due_s = waiting.end_s + LONE_STEP_WAIT_S
        elif crossing.course.may_resume(self._extent):
            due_s = crossing.end_s + CROSSING_GAP_S
        else:
            due_s = crossing.end_s + LONE_STEP_WAIT_S
        for landing in self._landings:
            start_s = landing.start_sample / self._layout.rate_hz
            if start_s <= due_s and crossing.course.reaches(landing.heel_m, start_s):
                return math.inf
        return due_s

    def _close(self, crossing: Crossing) -> list[Outcome]:
        self.open.remove(crossing)
        return crossing.close()


def judge(contacts: Iterable[Contact], layout: Layout) -> list[Outcome]:
    """Return what finished contacts, in the order in which they ended, come to."""
    crossings, outcomes = Crossings(layout), []
    for contact in contacts:
        outcomes += crossings.advance(contact.start_sample / layout.rate_hz)
        outcomes += crossings.add(contact)
    return outcomes + crossings.end()
