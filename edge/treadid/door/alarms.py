"""Raises the alarms: tailgating, and a door that is held open or forced. They shut nothing."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from treadid.door.attempts import Attempt, Crossing
from treadid.door.outcomes import Outcome, PanelAnswer
from treadid.settings import Settings

_REMEMBERED_S = 130.0  # longer than `claim_window_s` and `tailgating_s` can be together
_FOLLOW_S = 2.0  # the time to walk from the floor through a door that stands open
_PULL_S = 15.0  # the door may be pulled this long after an opening; a controller unlocks for less
_SWING_S = 2.0  # a door may bounce, or be caught, as it shuts
_LEAVE_S = 10.0  # someone on the way out reaches the plates within this of opening the door


class DoorState(NamedTuple):
    """What the door contact and the exit switch read."""

    open: bool
    exit_requested: bool


@dataclass
class _Opening:
    """The time for which the door was open to one person, and so to anyone who followed."""

    attempt: Attempt
    at: float
    until: float  # when the door is taken to be shut again
    has_shut: bool = False  # the door contact has seen it shut
    refused: bool = False  # the panel kept it shut, so nobody can have followed


class Alarms:
    """Follows the door's openings and the crossings. `due` returns the alarms that they cause."""

    def __init__(self, settings: Settings) -> None:
        self._door, self._door_contact = settings.door, settings.contact
        self._openings: list[_Opening] = []
        self._crossings: list[Crossing] = []  # of people who have not been let in so far
        # Until these times, a door that opens is taken to be someone entering or leaving.
        self._entry_until = self._exit_until = -math.inf
        self._was_open: bool | None = None  # a door found open at the start was not forced
        self._held_at = self._forced_at = math.inf  # when each alarm falls due

    def admitted(self, attempt: Attempt, now: float) -> None:
        self._openings.append(_Opening(attempt, now, now + self._door.tailgating_s))
        self._entry_until = now + max(_PULL_S, self._door.pulse_s)

    def panel_answered(self, answer: PanelAnswer, now: float) -> None:
        """Note the panel's answer to the latest opening. Call it only if no relay has opened."""
        if self._openings:
            self._openings[-1].refused = answer in (PanelAnswer.DENIED, PanelAnswer.NOT_HEARD)
        if answer == PanelAnswer.GRANTED:  # in shadow mode, also to those whom treadid refuses
            self._entry_until = max(self._entry_until, now + _PULL_S)

    def crossed(self, crossing: Crossing) -> None:
        """Note a crossing, in case it was just ahead of an opening or just behind one."""
        direction = crossing.decision and crossing.decision.direction
        is_leaving = direction and crossing.leads_away(self._door.direction)
        if is_leaving and self._door_contact.exit_pin is None:
            self._forced_at = math.inf  # it was this walker who opened the door, on the way out
        towards = crossing.is_usable and direction == self._door.direction
        is_new = crossing not in self._crossings and not crossing.during_fault
        if self._door.tailgating_s and is_new and (towards or crossing.is_two_people):
            self._crossings.append(crossing)

    def due(self, state: DoorState | None, waiting: list[Attempt], now: float) -> list[Outcome]:
        """Return the alarms to raise now.

        `state` is None without a door contact. `waiting` are the attempts that a card may still let
        in. Their walkers are not taken for tailgaters while they wait.
        """
        alarms = self._watch_door(state, now) if state else []
        self._openings = [one for one in self._openings if now - one.until < _REMEMBERED_S]
        excused = [attempt.crossing for attempt in waiting]
        for crossing in list(self._crossings):
            is_settled = crossing not in excused and now - crossing.at >= _FOLLOW_S
            if crossing.admitted or crossing.may_have_left or now - crossing.at > _REMEMBERED_S:
                self._crossings.remove(crossing)
            elif is_settled and any(self._lets_through(one, crossing) for one in self._openings):
                self._crossings.remove(crossing)
                alarms.append(Outcome.TAILGATING)
        return alarms

    def _lets_through(self, opening: _Opening, crossing: Crossing) -> bool:
        """Return whether a crossing's walker can have got in by an opening for someone else."""
        attempt, margin_s = opening.attempt, self._door.tailgating_s
        walked_at = attempt.crossing.at if attempt.crossing else attempt.at
        until = opening.until if opening.has_shut else max(opening.until, walked_at + margin_s)
        is_other = crossing.person_id is None or crossing.person_id != attempt.person_id
        return is_other and not opening.refused and walked_at - margin_s <= crossing.at <= until

    def _watch_door(self, state: DoorState, now: float) -> list[Outcome]:
        """Follow the door's movements, and return FORCED and HELD_OPEN when they fall due."""
        opening = self._openings[-1] if self._openings else None
        if state.exit_requested:
            self._exit_until = now + _PULL_S
        if state.open and not self._was_open:
            self._held_at = now + self._door_contact.held_open_s
            is_refused = opening is not None and opening.refused
            expected = now <= self._exit_until or (now <= self._entry_until and not is_refused)
            if self._was_open is not None and not expected:
                # Without an exit switch, only a crossing away from the door shows an exit.
                wait_s = _LEAVE_S if self._door_contact.exit_pin is None else 0
                self._forced_at = min(self._forced_at, now + wait_s)
        if not state.open:
            self._held_at = math.inf
        if opening and now <= opening.until and state.open:
            opening.until = max(opening.until, now + _FOLLOW_S)
        if opening and self._was_open and not state.open:  # the lock has caught again
            self._entry_until = min(self._entry_until, opening.at + self._door.pulse_s + _SWING_S)
            for one in self._openings:
                one.until, one.has_shut = min(one.until, now), True
        self._was_open = state.open
        alarms = []
        if now >= self._forced_at:
            self._forced_at = math.inf
            alarms.append(Outcome.FORCED)
        if now >= self._held_at:
            self._held_at = math.inf
            alarms.append(Outcome.HELD_OPEN)
        return alarms
