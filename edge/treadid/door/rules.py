"""The door's rules: the one place that decides whether the door opens, and why not.

`Door.judge` lists the rules in order. To add one:

1. Give it an `Outcome` in outcomes.py, and a line in `Door.judge`.
2. If it has a setting, add that to `DoorSettings` in settings/sections.py.
3. If it needs to know something else that is new, add a field to `Conditions`.
   `_Responder._conditions` in service/doorkeeper.py fills those in.
4. A new outcome has these defaults. To change one, edit the place in brackets:
   - it shows the light for a refusal (`light_for` in outcomes.py);
   - it is logged at once, without waiting for a card to overturn it (`_CURED_BY_CARD`);
   - no template learns from the crossing (`_FIT_TO_LEARN`);
   - its event has no `advice` of its own (`EXPLANATIONS` in service/messages.py, which is used
     only for an event without a `reason`).
5. Describe the rule in docs/door/rules.md, and its outcome in console/static/parts/decisions.js.
   A test fails until both name the outcome.
"""

from typing import NamedTuple

from treadid.door.alarms import Alarms
from treadid.door.attempts import Attempt, Attempts, Verify, Waiver
from treadid.door.lockout import Lockout, Try, mean_force_n
from treadid.door.outcomes import OPENINGS, RELEASES, Light, Outcome, light_for
from treadid.gallery.people import Person
from treadid.settings import Settings

MAX_DELAY_S = 5.0  # after that the walker may have left, and someone else may stand at the door
# A template may learn only from an attempt with one of these outcomes.
_FIT_TO_LEARN = (*OPENINGS, Outcome.NO_DIRECTION)
# These refusals of a crossing are not final while a card may still come.
_CURED_BY_CARD = (Outcome.NO_MATCH, Outcome.NEEDS_CLAIM, Outcome.LOCKED_OUT, Outcome.NO_DIRECTION)


class Conditions(NamedTuple):
    """What the rules need to know of the gallery and the service, when an attempt is judged."""

    # Who would be let in. It is None for nobody, and if the card has been taken from its holder.
    person: Person | None
    now: float  # monotonic
    calendar_now: float
    gallery_fault: bool
    floor_fault: bool
    enrolling: bool  # an enrolment is using the floor
    cards_alone: bool  # an operator has let every member's card open without a crossing
    is_visitor: bool  # the card was never a member's, and such cards go on to the panel
    site_in_contact: bool  # false if the door is revoked, or has not heard its site for too long
    panel_listening: bool
    restored: bool  # the gallery comes from a backup, and no operator has confirmed it yet


class Door:
    """The rules, and what they remember: recent attempts, lock-outs and the state of the alarms.

    For each attempt that is due, the caller calls `judge`, logs the outcome, asks `is_too_late`,
    and only then acts. It ends with `remember`.
    """

    def __init__(self, settings: Settings, verify: Verify) -> None:
        self.settings = settings.door
        self.attempts = Attempts(settings, verify, self._remember_bearer)
        self.alarms = Alarms(settings)
        # The lock-out of gait alone has the key None. Each person's cards have one of their own,
        # or else a thief could cross again and again until he passed for the card's holder.
        self.lockouts: dict[str | None, Lockout] = {}
        # A door with neither relay nor panel counts as having a relay, so its log says "opened".
        self._has_relay = settings.door.relay_pin is not None or settings.panel.port is None
        self._takes_cards = settings.takes_cards

    def judge(self, attempt: Attempt, conditions: Conditions) -> Outcome:
        """Return the outcome of the first rule that keeps the door shut, or else how it opens."""
        settings, person, is_visitor = self.settings, conditions.person, conditions.is_visitor
        claim, crossing = attempt.claim, attempt.crossing
        is_unknown_card = claim is not None and claim.person_id is None
        # A card needs no crossing only if it had a waiver when it was shown, and still has one.
        # If the card or its holder was removed since, `person` is None. The earlier waiver is then
        # kept, so that the refusal is NOT_ALLOWED even if the floor has a fault.
        waiver_when_shown = claim and claim.waiver
        waiver_now = person and waiver_of(person, conditions.calendar_now, conditions.cards_alone)
        by_card_alone = is_unknown_card or bool(waiver_when_shown and (waiver_now or not person))
        decision = None if by_card_alone else attempt.decision  # gait's, if the door relies on it
        floor_fault = conditions.floor_fault or bool(crossing and crossing.during_fault)
        needs_card = settings.two_factor or waiver_now in ("card_only", "cards_alone")
        is_barred = person is None or person.suspended or not person.allowed_in
        by_panel_alone = is_visitor or not self._has_relay
        refusals = (
            (conditions.gallery_fault or (floor_fault and not by_card_alone), Outcome.FAULT),
            (is_unknown_card and not is_visitor, Outcome.UNKNOWN_CARD),
            (not (claim or attempt.person_id), Outcome.NO_MATCH),
            (decision and decision.simulated and not settings.open_on_simulated, Outcome.SIMULATED),
            (is_barred and not is_visitor, Outcome.NOT_ALLOWED),
            (person and person.has_ended(conditions.calendar_now), Outcome.EXPIRED),
            (attempt.in_doubt, Outcome.IN_DOUBT),
            (conditions.enrolling and not (by_card_alone or decision), Outcome.ENROLLING),
            (not (by_card_alone or (crossing and crossing.is_usable)), Outcome.NO_WALK),
            (decision and claim and not attempt.is_confirmed, Outcome.CLAIM_MISMATCH),
            (settings.direction is None, Outcome.NO_DIRECTION),
            (decision and decision.direction != settings.direction, Outcome.WRONG_WAY),
            (needs_card and not claim, Outcome.NEEDS_CLAIM),
            (self._is_locked_out(attempt, conditions.now), Outcome.LOCKED_OUT),
            (not conditions.site_in_contact, Outcome.SITE_OFFLINE),
            (is_late(conditions.now - attempt.at), Outcome.TOO_LATE),
            (settings.trial or conditions.restored, Outcome.WOULD_OPEN),
            (by_panel_alone and not conditions.panel_listening, Outcome.FAULT),
        )
        opening = Outcome.SENT_TO_PANEL if by_panel_alone else Outcome.OPENED
        return next((outcome for applies, outcome in refusals if applies), opening)

    def is_too_late(self, attempt: Attempt, outcome: Outcome, now: float) -> bool:
        """Return whether logging an opening took too long to act on it, as on a failing SD card."""
        return outcome in RELEASES and is_late(now - attempt.at)

    def waits_for_card(self, attempt: Attempt, outcome: Outcome, now: float) -> bool:
        """Return whether a card may still overturn a refusal, which is then not logged yet."""
        curable = outcome in _CURED_BY_CARD and self._takes_cards
        return curable and self.attempts.may_get_card(attempt, now)

    def light(self, attempt: Attempt, outcome: Outcome, waits_for_card: bool) -> Light | None:
        """Return the light to show for an attempt that has just been judged, if any."""
        crossing = attempt.crossing
        if self.settings.shadow:  # the lights show the panel's answers instead
            return None
        if attempt.claim or crossing is None:
            return light_for(outcome)
        if not crossing.is_usable:
            return None if crossing.is_wheels else Light.WALK_AGAIN
        # At a door that needs cards, the light comes when the card is shown.
        return None if waits_for_card and self.settings.two_factor else light_for(outcome)

    def remember(self, attempt: Attempt, outcome: Outcome, now: float) -> None:
        """Give an attempt its outcome, and pass that on to the alarms and the lock-outs."""
        was_admitted, crossing = attempt.is_admitted, attempt.crossing
        attempt.outcome = outcome
        self.attempts.mark_judged(attempt)
        if attempt.is_admitted and not was_admitted:
            self.alarms.admitted(attempt, now)
        if crossing is None:
            return
        crossing.admitted |= attempt.is_admitted
        crossing.walker_known |= attempt.is_admitted
        self.alarms.crossed(crossing)
        if outcome != Outcome.FAULT:
            self._count_try(None, attempt, named=bool(crossing.person_id) or attempt.is_confirmed)
        if attempt.is_confirmed or outcome == Outcome.CLAIM_MISMATCH:
            self._count_try(attempt.person_id, attempt, named=attempt.is_confirmed)

    def may_learn(self, attempt: Attempt) -> bool:
        """Return whether a template may learn from an attempt whose walker is certain."""
        claim, crossing, decision = attempt.claim, attempt.crossing, attempt.decision
        if not (claim and crossing and decision and crossing.is_usable):
            return False
        is_real = not decision.simulated or self.settings.open_on_simulated
        return is_real and attempt.outcome in _FIT_TO_LEARN and claim.waiver != "cards_alone"

    def lockout(self, person_id: str | None) -> Lockout:
        """Return the lock-out of a person's cards, or for None that of gait alone."""
        return self.lockouts.setdefault(person_id, Lockout(self.settings))

    def forget_idle_lockouts(self, now: float) -> None:
        for person_id, lockout in list(self.lockouts.items()):
            if lockout.is_idle(now):
                self.lockouts.pop(person_id, None)

    def _remember_bearer(self, attempt: Attempt) -> None:
        """Note the crossing of someone whose card was judged without it."""
        if crossing := attempt.crossing:
            crossing.admitted |= attempt.is_admitted
            self.alarms.crossed(crossing)
            self._count_try(None, attempt, named=attempt.person_id is not None or crossing.admitted)

    def _count_try(self, person_id: str | None, attempt: Attempt, named: bool) -> None:
        """Count a crossing in the lock-out of `person_id`, if it is usable and not leaving."""
        settings, crossing = self.settings, attempt.crossing
        # Where gait alone cannot open the door, it needs no lock-out.
        is_needless = person_id is None and (settings.two_factor or settings.direction is None)
        if crossing is None or crossing.decision is None or is_needless:
            return
        if crossing.is_usable and not crossing.leads_away(settings.direction):
            latest = Try(crossing.at, named, mean_force_n(crossing.decision))
            self.lockout(person_id).count(crossing.id, latest)

    def _is_locked_out(self, attempt: Attempt, now: float) -> bool:
        """Look up the lock-out that applies: the holder's for a card, or else gait alone's."""
        if attempt.claim and attempt.claim.person_id is None:
            return False
        lockout = self.lockouts.get(attempt.person_id if attempt.claim else None)
        return lockout is not None and lockout.remaining_s(now) > 0


def is_late(delay_s: float) -> bool:
    return delay_s > MAX_DELAY_S


def waiver_of(person: Person, calendar_now: float, cards_alone: bool) -> Waiver | None:
    """Return why a person's card opens without a crossing, or None if it needs one."""
    if cards_alone:
        return "cards_alone"
    if person.entry != "walk":
        return person.entry
    return "grace" if person.in_grace(calendar_now) else None
