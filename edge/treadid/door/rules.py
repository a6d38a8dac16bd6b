"""The one place that says whether the relay is pulsed or the panel is told, and why not.

The caller has each attempt that is due judged, logs the verdict, asks whether that is `in_time`
still, and only then acts on it.
"""

from typing import NamedTuple

from treadid.door.alarms import Alarms
from treadid.door.attempts import Attempt, Attempts, Verify, Waiver
from treadid.door.lockout import Lockout, Try, weight_n
from treadid.door.outcomes import OPENINGS, RELEASES, Outcome
from treadid.gallery.people import Person
from treadid.settings import Settings

MAX_DELAY_S = 5.0  # after that the walker may have left, and someone else may stand at the door
# Only an attempt that gets this far through the rules is fit for a template.
TRUSTED = (*OPENINGS, Outcome.NO_DIRECTION)
CURED_BY_CARD = (Outcome.NO_MATCH, Outcome.NEEDS_CLAIM, Outcome.LOCKED_OUT, Outcome.NO_DIRECTION)


def is_late(delay_s: float) -> bool:
    return delay_s > MAX_DELAY_S


def waiver_of(person: Person, calendar_now: float, cards_alone: bool) -> Waiver | None:
    """Return why someone's card needs no walk, if it needs none."""
    if cards_alone:
        return "cards_alone"
    if person.entry != "walk":
        return person.entry
    return "grace" if person.in_grace(calendar_now) else None


class Conditions(NamedTuple):
    """How things stand at the moment of a verdict."""

    person: Person | None  # of `Attempt.person_id`; None also if the card is no longer theirs
    now: float
    calendar_now: float
    gallery_fault: bool = False
    floor_fault: bool = False
    enrolling: bool = False
    cards_alone: bool = False
    is_visitor: bool = False  # the card was never a member's, and such cards go on to the panel
    site_in_contact: bool = True
    panel_listening: bool = True
    restored: bool = False


class Door:
    def __init__(self, settings: Settings, verify: Verify) -> None:
        self.settings = settings.door
        self.pairing = Attempts(settings, verify, self._note_accounted)
        self.alarms = Alarms(settings)
        # Gait alone is under None. Each person's cards have their own, or a stolen card could try
        # walk after walk until one passed for its holder's.
        self.lockouts: dict[str | None, Lockout] = {}
        self._has_relay = settings.door.relay_pin is not None or settings.panel.port is None
        self._takes_cards = settings.takes_cards

    def lockout(self, person_id: str | None) -> Lockout:
        return self.lockouts.setdefault(person_id, Lockout(self.settings))

    def judge(self, attempt: Attempt, facts: Conditions) -> Outcome:
        """Return the first rule that keeps the door shut, or how it opens."""
        settings, person = self.settings, facts.person
        claim, crossing, decision = attempt.claim, attempt.crossing, attempt.decision
        waiver = person and waiver_of(person, facts.calendar_now, facts.cards_alone)
        is_unknown_card = claim is not None and claim.person_id is None
        by_card_alone = is_unknown_card or bool(claim and claim.waiver and (waiver or not person))
        walk = None if by_card_alone else decision  # the walk that the door would rely on
        floor_fault = facts.floor_fault or bool(crossing and crossing.during_fault)
        needs_card = settings.two_factor or waiver in ("card_only", "cards_alone")
        is_barred = person is None or person.suspended or not person.allowed_in
        by_panel_alone = facts.is_visitor or not self._has_relay
        refusals = (
            (facts.gallery_fault or (floor_fault and not by_card_alone), Outcome.FAULT),
            (is_unknown_card and not facts.is_visitor, Outcome.UNKNOWN_CARD),
            (not (claim or attempt.person_id), Outcome.NO_MATCH),
            (walk and walk.simulated and not settings.open_on_simulated, Outcome.SIMULATED),
            (is_barred and not facts.is_visitor, Outcome.NOT_ALLOWED),
            (person and person.has_ended(facts.calendar_now), Outcome.EXPIRED),
            (attempt.in_doubt, Outcome.IN_DOUBT),
            (facts.enrolling and not (by_card_alone or walk), Outcome.ENROLLING),
            (not (by_card_alone or (crossing and crossing.is_usable)), Outcome.NO_WALK),
            (walk and claim and not attempt.is_confirmed, Outcome.CLAIM_MISMATCH),
            (settings.direction is None, Outcome.NO_DIRECTION),
            (walk and walk.direction != settings.direction, Outcome.WRONG_WAY),
            (needs_card and not claim, Outcome.NEEDS_CLAIM),
            (self._is_locked_out(attempt, facts.now), Outcome.LOCKED_OUT),
            (not facts.site_in_contact, Outcome.SITE_OFFLINE),
            (is_late(facts.now - attempt.at), Outcome.TOO_LATE),
            (settings.trial or facts.restored, Outcome.WOULD_OPEN),
            (by_panel_alone and not facts.panel_listening, Outcome.FAULT),
        )
        opening = Outcome.SENT_TO_PANEL if by_panel_alone else Outcome.OPENED
        return next((verdict for applies, verdict in refusals if applies), opening)

    def in_time(self, attempt: Attempt, verdict: Outcome, now: float) -> Outcome:
        """Judge again once the verdict is logged, which on a failing SD card can take long."""
        return Outcome.TOO_LATE if verdict in RELEASES and is_late(now - attempt.at) else verdict

    def waits_for_card(self, attempt: Attempt, verdict: Outcome, now: float) -> bool:
        """Whether a refusal is not yet the attempt's answer, and so not yet to be logged."""
        curable = verdict in CURED_BY_CARD and self._takes_cards
        return curable and self.pairing.may_get_card(attempt, now)

    def note(self, attempt: Attempt, verdict: Outcome, now: float) -> None:
        """Remember a verdict, for the rules that look back."""
        was_admitted, crossing = attempt.is_admitted, attempt.crossing
        attempt.verdict = verdict
        self.pairing.judged(attempt)
        if attempt.is_admitted and not was_admitted:
            self.alarms.admitted(attempt, now)
        if crossing is None:
            return
        crossing.admitted |= attempt.is_admitted
        crossing.vouched |= attempt.is_admitted
        self.alarms.crossed(crossing)
        if verdict != Outcome.FAULT:
            self._count(None, attempt, named=bool(crossing.person_id) or attempt.is_confirmed)
        if attempt.is_confirmed or verdict == Outcome.CLAIM_MISMATCH:
            self._count(attempt.person_id, attempt, named=attempt.is_confirmed)

    def may_learn(self, attempt: Attempt) -> bool:
        """Whether a template may learn from an attempt, given that its walker is certain."""
        claim, crossing, decision = attempt.claim, attempt.crossing, attempt.decision
        if not (claim and crossing and decision and crossing.is_usable):
            return False
        is_real = not decision.simulated or self.settings.open_on_simulated
        return is_real and attempt.verdict in TRUSTED and claim.waiver != "cards_alone"

    def forget_idle_lockouts(self, now: float) -> None:
        for person_id, lockout in list(self.lockouts.items()):
            if lockout.is_idle(now):
                self.lockouts.pop(person_id, None)

    def _note_accounted(self, attempt: Attempt) -> None:
        if crossing := attempt.crossing:
            crossing.admitted |= attempt.is_admitted
            self.alarms.crossed(crossing)
            self._count(None, attempt, named=attempt.person_id is not None or crossing.admitted)

    def _count(self, person_id: str | None, attempt: Attempt, named: bool) -> None:
        settings, crossing = self.settings, attempt.crossing
        no_gait_alone = settings.two_factor or settings.direction is None
        if crossing is None or crossing.decision is None or (person_id is None and no_gait_alone):
            return
        if crossing.is_usable and not crossing.leads_away(settings.direction):
            latest = Try(crossing.at, named, weight_n(crossing.decision))
            self.lockout(person_id).count(crossing.id, latest)

    def _is_locked_out(self, attempt: Attempt, now: float) -> bool:
        """A card passes a lock-out of gait alone, and may have one of its own."""
        if attempt.claim and attempt.claim.person_id is None:
            return False
        lockout = self.lockouts.get(attempt.person_id if attempt.claim else None)
        return lockout is not None and lockout.remaining_s(now) > 0
