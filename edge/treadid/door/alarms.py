"""Tailgating, and a door that is held open or forced. Alarms only report: they shut nothing."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from treadid.door.attempts import Attempt, Crossing
from treadid.door.outcomes import Outcome, PanelAnswer
from treadid.settings import Settings

REMEMBERED_S = 130.0  # longer than `claim_window_s` and `tailgating_s` can be together
FOLLOW_S = 2.0  # from the floor to a door that stands open
PULL_S = 15.0  # from an opening to the door's moving; a controller unlocks for less
SWING_S = 2.0  # a door may bounce, or be caught, as it shuts
LEAVE_S = 10.0  # from the door's moving to the plates, for someone on the way out


class DoorState(NamedTuple):
    open: bool
    exit_requested: bool


@dataclass
class Opening:
    attempt: Attempt
    at: float
    until: float  # when the way is taken to be shut again
    has_shut: bool = False  # as the contact saw
    refused: bool = False  # by the panel, which leaves nothing to follow through


class Alarms:
    def __init__(self, settings: Settings) -> None:
        self._door, self._contact = settings.door, settings.contact
        self._openings: list[Opening] = []
        self._crossings: list[Crossing] = []  # of people who have not been let in so far
        self._entry_until = self._exit_until = -math.inf
        self._was_open: bool | None = None  # a door found open at the start was not forced
        self._held_at = self._forced_at = math.inf

    def admitted(self, attempt: Attempt, now: float) -> None:
        self._openings.append(Opening(attempt, now, now + self._door.tailgating_s))
        self._entry_until = now + max(PULL_S, self._door.pulse_s)

    def panel_answered(self, answer: PanelAnswer, now: float) -> None:
        """Call it where only the panel opens the door."""
        for opening in self._openings[-1:]:
            opening.refused = answer in (PanelAnswer.DENIED, PanelAnswer.NOT_HEARD)
        if answer == PanelAnswer.GRANTED:  # in shadow mode, also to those whom treadid refuses
            self._entry_until = max(self._entry_until, now + PULL_S)

    def crossed(self, crossing: Crossing) -> None:
        """Note a crossing, in case it was just ahead of an opening or just behind one."""
        direction = crossing.decision and crossing.decision.direction
        if crossing.is_usable and direction and crossing.leads_away(self._door.direction):
            self._forced_at = math.inf if self._contact.exit_pin is None else self._forced_at
        towards = crossing.is_usable and direction == self._door.direction
        is_new = crossing not in self._crossings and not crossing.during_fault
        if self._door.tailgating_s and is_new and (towards or crossing.is_two_people):
            self._crossings.append(crossing)

    def due(self, contact: DoorState | None, waiting: list[Attempt], now: float) -> list[Outcome]:
        """`waiting` are the attempts that a card may still let in."""
        alarms = self._watch(contact, now) if contact else []
        self._openings = [one for one in self._openings if now - one.until < REMEMBERED_S]
        excused = [attempt.crossing for attempt in waiting]
        for crossing in list(self._crossings):
            is_settled = crossing not in excused and now - crossing.at >= FOLLOW_S
            if crossing.admitted or crossing.gone or now - crossing.at > REMEMBERED_S:
                self._crossings.remove(crossing)
            elif is_settled and any(self._lets_through(one, crossing) for one in self._openings):
                self._crossings.remove(crossing)
                alarms.append(Outcome.TAILGATING)
        return alarms

    def _lets_through(self, opening: Opening, crossing: Crossing) -> bool:
        attempt, margin_s = opening.attempt, self._door.tailgating_s
        walked_at = attempt.crossing.at if attempt.crossing else attempt.at
        until = opening.until if opening.has_shut else max(opening.until, walked_at + margin_s)
        is_other = crossing.person_id is None or crossing.person_id != attempt.person_id
        return is_other and not opening.refused and walked_at - margin_s <= crossing.at <= until

    def _watch(self, contact: DoorState, now: float) -> list[Outcome]:
        opening = self._openings[-1] if self._openings else None
        if contact.exit_requested:
            self._exit_until = now + PULL_S
        if contact.open and not self._was_open:
            self._held_at = now + self._contact.held_open_s
            is_refused = opening is not None and opening.refused
            expected = now <= self._exit_until or (now <= self._entry_until and not is_refused)
            if self._was_open is not None and not expected:
                # Without an exit switch, only a walk away from the door shows that it was an exit.
                wait_s = LEAVE_S if self._contact.exit_pin is None else 0
                self._forced_at = min(self._forced_at, now + wait_s)
        if not contact.open:
            self._held_at = math.inf
        if opening and now <= opening.until and contact.open:
            opening.until = max(opening.until, now + FOLLOW_S)
        if opening and self._was_open and not contact.open:  # the lock has caught again
            self._entry_until = min(self._entry_until, opening.at + self._door.pulse_s + SWING_S)
            for one in self._openings:
                one.until, one.has_shut = min(one.until, now), True
        self._was_open = contact.open
        alarms = []
        if now >= self._forced_at:
            self._forced_at = math.inf
            alarms.append(Outcome.FORCED)
        if now >= self._held_at:
            self._held_at = math.inf
            alarms.append(Outcome.HELD_OPEN)
        return alarms
