"""Carries the door's verdicts out: log, then relay or panel, then lights and listeners.

Nothing opens until its event is on disk, so a door that cannot log cannot open.
"""

import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Literal

from treadid.decision import Decision
from treadid.door.cards import credential
from treadid.door.gpio import Outputs
from treadid.door.pairing import Claim
from treadid.door.rules import Attempt, Door, Facts, without_walk
from treadid.door.verdicts import PANEL_LIGHTS, RELEASES, Light, PanelAnswer, Verdict, light_for
from treadid.errors import TreadidError
from treadid.gallery.event_queries import Kind
from treadid.gallery.events import Event
from treadid.gallery.records import Person
from treadid.recognition.recogniser import Recogniser
from treadid.recognition.review import review_event
from treadid.service.broadcast import Message
from treadid.service.equipment import PanelLink, ReaderLink
from treadid.service.faults import Faults
from treadid.service.messages import event_message, unlogged_message
from treadid.settings import Settings


@dataclass(frozen=True)
class DoorParts:
    """What the door's thread works with."""

    settings: Settings
    recogniser: Recogniser
    outputs: Outputs
    faults: Faults
    drops: Counter[str]
    site_in_contact: Callable[[], bool]
    announce: Callable[[Literal["event", "event_changed"], Message], None]
    reader: ReaderLink | None = None
    panel: PanelLink | None = None
    clock: Callable[[], float] = time.monotonic


class Acting:
    def __init__(self, parts: DoorParts, door: Door) -> None:
        self.verdicts: Counter[Verdict] = Counter()
        self._parts = parts
        self._door = door
        self._store = parts.recogniser.store

    @contextmanager
    def guarded(self) -> Iterator[None]:
        """Turn a failure of the gallery into a fault, which the next logged event clears."""
        try:
            yield
        except TreadidError as error:
            self._report(error)

    def carry_out(self, attempt: Attempt) -> None:
        claim, decision = attempt.own_claim, attempt.decision
        kind: Kind = (
            "card" if claim and claim.card_only and decision.decision != "match" else "walk"
        )
        verdict, event, bits = Verdict.FAULT, None, None
        with self._logging(decision, kind):
            # Nobody can be barred or forgotten between the verdict and its entry in the log.
            with self._store.transaction():
                judged = self._door.judge(attempt, self._facts(attempt))
                bits = self._credential(attempt) if judged in RELEASES else None
                logged = self._append(attempt, judged, kind)
                self._note_card(attempt.claim)
            final = self._door.in_time(attempt, judged, self._parts.clock())
            if logged and final != judged:
                logged = self._store.events.set_action(logged.id, final)
            if logged:  # unless its person has been forgotten since the decision
                verdict, event = final, logged
        if event and verdict in RELEASES:
            self._parts.outputs.pulse_relay()
            if self._parts.panel and bits:
                self._parts.panel.send(event.id, bits)
        self._show(light_for(verdict, attempt.by_card_alone or decision.decision != "rejected"))
        self._door.note(attempt, verdict, event.id if event else None, self._parts.clock())
        if event:
            self._tell(event_message(event))
            self._learn(attempt, verdict, event)

    def log_card(self, verdict: Verdict, claim: Claim | None) -> None:
        """Log a card that came to nothing."""
        if verdict == Verdict.UNKNOWN_CARD:
            self._show(Light.UNKNOWN)
        self._log_without_walk("card", verdict, claim)

    def log_alarm(self, alarm: Verdict) -> None:
        self._log_without_walk("alarm", alarm, None)

    def record_answer(self, event_id: str, answer: PanelAnswer) -> None:
        if self._parts.settings.door.relay_pin is None:  # otherwise the door is open anyway
            self._show(PANEL_LIGHTS.get(answer))
            self._door.alarms.panel_answered(answer)
        if event := self._store.events.set_panel(event_id, answer):
            self._parts.announce("event_changed", event_message(event))

    @contextmanager
    def _logging(self, decision: Decision, kind: Kind) -> Iterator[None]:
        """If the block cannot log, report that, and tell the listeners of the event even so."""
        try:
            yield
        except TreadidError as error:
            self._report(error)
            self._parts.drops["log"] += 1
            self._tell(unlogged_message(decision, time.time(), kind))
        else:
            self._parts.faults.report("log", None)

    def _report(self, error: TreadidError) -> None:
        self._parts.faults.report("log", f"{error}. The door stays shut until a walk can be logged")

    def _log_without_walk(self, kind: Kind, verdict: Verdict, claim: Claim | None) -> None:
        decision, event = without_walk(verdict), None
        with self._logging(decision, kind), self._store.transaction():
            events, claimed_id = self._store.events, claim.person_id if claim else None
            self._note_card(claim)
            event = events.append(decision, action=verdict, claimed_id=claimed_id, kind=kind)
        if event:
            self._tell(event_message(event))

    def _facts(self, attempt: Attempt) -> Facts:
        parts = self._parts
        return Facts(
            person=self._entrant(attempt),
            now=parts.clock(),
            calendar_now=self._store.clock.now(),
            fault=parts.faults.shut_the_door,
            site_in_contact=parts.site_in_contact(),
            panel_listening=parts.panel is not None and parts.panel.connected,
            trial=self._store.unconfirmed_restore() is not None,
        )

    def _entrant(self, attempt: Attempt) -> Person | None:
        if (claim := attempt.own_claim) and claim.card:
            holder = self._store.cards.holder(claim.card.text)
            return holder if holder and holder.id == claim.person_id else None
        return self._store.get(attempt.person_id) if attempt.person_id else None

    def _credential(self, attempt: Attempt) -> str | None:
        panel = self._parts.panel
        if not (panel and panel.connected and attempt.person_id):
            return None
        card = attempt.own_claim.card if attempt.own_claim else None
        own_number = self._store.cards.panel_number(attempt.person_id)
        return credential(card, own_number, self._parts.settings.panel.wiegand_bits)

    def _append(self, attempt: Attempt, verdict: Verdict, kind: Kind) -> Event | None:
        decision, claim = attempt.decision, attempt.claim
        if claim and not (attempt.own_claim or self._store.get(claim.person_id)):
            claim = None  # forgotten while it waited, which must not hide someone else's walk
        keep_unknown = self._parts.settings.log.keep_unknown_steps and kind == "walk"
        return self._store.events.append(
            decision,
            at=self._store.clock.now() - (self._parts.clock() - attempt.at),
            action=verdict,
            claimed_id=claim.person_id if claim else None,
            keep_steps=decision.decision == "match" or keep_unknown,
            kind=kind,
            supersedes=attempt.walk.event_id if attempt.walk else None,
        )

    def _note_card(self, claim: Claim | None) -> None:
        if claim and claim.card:
            self._store.cards.note_use(claim.person_id, claim.card.text)

    def _show(self, light: Light | None) -> None:
        if light:
            self._parts.outputs.show(light)
            if self._parts.reader:
                self._parts.reader.show(light)

    def _tell(self, message: Message) -> None:
        self.verdicts[message["door"]] += 1
        self._parts.announce("event", message)

    def _learn(self, attempt: Attempt, verdict: Verdict, event: Event) -> None:
        """Let a walk that a card vouched for join its template, or begin one."""
        walk, recogniser = self._door.vouched_walk(attempt, verdict), self._parts.recogniser
        if walk is None:
            return
        with self._parts.faults.watch("log"), self._store.transaction():
            # Its person may have been renamed or forgotten since the event was logged.
            if (current := self._store.events.get(event.id)) and current.claimed_id:
                if attempt.confirmed:
                    review_event(recogniser, event.id, current.person)  # so it can be undone
                else:
                    recogniser.confirm(current.claimed_id, walk)
