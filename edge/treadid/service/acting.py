"""Carries the door's verdicts out: log, then relay or panel, then lights and listeners.

Nothing opens until its event is on disk, so a door that cannot log cannot open.
"""

import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Literal

from treadid.decision import Decision
from treadid.door.attempt import Attempt, Claim
from treadid.door.cards import ShownCard, own_number_bits
from treadid.door.gpio import Outputs
from treadid.door.rules import Door, Facts
from treadid.door.verdicts import (
    OPENINGS,
    PANEL_LIGHTS,
    RELEASES,
    Light,
    PanelAnswer,
    Verdict,
    light_for,
)
from treadid.errors import TreadidError
from treadid.gait.step import Pass
from treadid.gallery.event_queries import Kind
from treadid.gallery.events import Event
from treadid.gallery.records import BY_NAME, Lesson, Person
from treadid.recognition.recogniser import Recogniser
from treadid.service.broadcast import Message
from treadid.service.enrolling import Enrolling
from treadid.service.equipment import PanelLink, ReaderLink
from treadid.service.faults import GALLERY, Faults
from treadid.service.messages import event_message, iso_time, unlogged_message
from treadid.settings import Settings

News = Literal["event", "event_changed", "panel", "greeting"]


@dataclass(frozen=True)
class DoorParts:
    """What the door's thread works with."""

    settings: Settings
    recogniser: Recogniser
    outputs: Outputs
    faults: Faults
    drops: Counter[str]
    site_in_contact: Callable[[], bool]
    announce: Callable[[News, Message], None]
    enrolling: Enrolling
    reader: ReaderLink | None = None
    panel: PanelLink | None = None
    clock: Callable[[], float] = time.monotonic


class Acting:
    def __init__(self, parts: DoorParts, door: Door) -> None:
        self.verdicts: Counter[Verdict] = Counter()
        self._parts = parts
        self._settings = parts.settings
        self._door = door
        self._store = parts.recogniser.store

    @contextmanager
    def guarded(self) -> Iterator[None]:
        """Turn a failure of the gallery into a fault, which the next logged event clears."""
        try:
            yield
        except TreadidError as error:
            self._report(error)

    def answer(self, attempt: Attempt) -> None:
        """Judge an attempt that is due and, unless it is to wait for a card, log it and act."""
        door, clock = self._door, self._parts.clock
        # A card that follows an opening by gait alone only joins its event.
        opened_as = attempt.verdict if attempt.is_admitted else None
        verdict, event, bits, waits = Verdict.FAULT, None, None, False
        with self._logging(attempt.decision, _kind(attempt), Verdict.FAULT):
            # Nobody can be barred or forgotten between the verdict and its entry in the log.
            with self._store.transaction():
                facts = self._facts(attempt)
                judged = opened_as or door.judge(attempt, facts)
                if not (waits := door.waits_for_card(attempt, judged, clock())):
                    bits = self._credential(attempt) if judged in RELEASES else None
                    logged = self._log(attempt, judged, facts.is_visitor)
            final = opened_as or door.in_time(attempt, judged, clock())
            if waits:
                verdict = judged
            elif logged:  # unless its person has been forgotten since the decision
                event = (
                    logged if final == judged else self._store.events.set_action(logged.id, final)
                )
                verdict = final
        if event and verdict in RELEASES and not opened_as:
            if verdict == Verdict.OPENED:
                self._parts.outputs.pulse_relay()
            if self._parts.panel and bits:
                self._parts.panel.send(event.id, bits)
        self._show(self._light(attempt, verdict, waits))
        door.note(attempt, verdict, clock())
        if event:
            self._tell_of(attempt, event)
        elif not waits:
            attempt.told = verdict

    def give_up(self, attempt: Attempt) -> None:
        """Log a crossing that has waited for a card in vain."""
        if attempt.verdict and attempt.told is None:
            with self._logging(attempt.decision, "walk", Verdict.FAULT):
                if event := self._log(attempt, attempt.verdict):
                    self._tell_of(attempt, event)

    def pass_on(self, attempt: Attempt, claim: Claim) -> None:
        """In shadow mode, give the panel a card whatever treadid makes of it.

        The panel decides alone there, so not even a full disk may keep a card from it.
        """
        panel, wiegand_bits = self._parts.panel, self._settings.panel.wiegand_bits
        with self.guarded():
            if attempt.verdict is None and attempt.event_id is None:
                self._log(attempt, Verdict.AWAITING_WALK)
        if panel and panel.connected and (bits := claim.card and claim.card.as_bits(wiegand_bits)):
            panel.send(attempt.event_id or "", bits)

    def finish(self, attempt: Attempt, is_certain: bool) -> None:
        """Keep the rest of an attempt's crossing, and learn from it if its walker is certain."""
        store, claim, crossing = self._store, attempt.claim, attempt.crossing
        walk = crossing.decision.walks if crossing and crossing.decision else ()
        if not (walk and attempt.event_id):
            return
        with self._parts.faults.watch("log"):
            learnt_from = None
            with store.transaction():
                # Its person may have been forgotten, or an operator have had their say, by now.
                if (event := store.events.get(attempt.event_id)) is None or event.review:
                    return
                if event.has_steps and len(walk) > 1:
                    store.events.extend_steps(event.id, walk)
                if claim and event.claimed_id and is_certain and self._door.may_learn(attempt):
                    learnt_from = self._learn(claim, event, event.claimed_id, walk)
            # Listeners read the gallery when they hear of this, so it is committed first.
            if learnt_from:
                self._parts.announce("event_changed", event_message(learnt_from))

    def log_alarm(self, alarm: Verdict) -> None:
        with self._logging(None, "alarm", alarm):
            if event := self._store.events.append(None, action=alarm, kind="alarm"):
                self._tell(event_message(event))

    def record_answer(self, event_id: str, answer: PanelAnswer) -> None:
        event = self._store.events.set_panel(event_id, answer)
        if event is None or event.action != Verdict.OPENED:  # otherwise the door is open anyway
            self._light_up(PANEL_LIGHTS.get(answer))
            self._door.alarms.panel_answered(answer, self._parts.clock())
        if event:
            self._parts.announce("panel", event_message(event))

    @contextmanager
    def _logging(self, decision: Decision | None, kind: Kind, door: Verdict) -> Iterator[None]:
        """If the block cannot log, report that, and tell the listeners of the event even so."""
        try:
            yield
        except TreadidError as error:
            self._report(error)
            self._parts.drops["log"] += 1
            self._tell(unlogged_message(decision, time.time(), kind, door))

    def _report(self, error: TreadidError) -> None:
        self._parts.faults.report("log", f"{error}. The door stays shut until a walk can be logged")

    def _facts(self, attempt: Attempt) -> Facts:
        parts, store, claim = self._parts, self._store, attempt.claim
        card = claim.card if claim and claim.person_id is None else None
        takes_visitors = self._settings.panel.pass_unknown_cards
        return Facts(
            person=self._entrant(attempt),
            now=parts.clock(),
            calendar_now=store.clock.now(),
            gallery_fault=parts.faults.any_of(*GALLERY),
            floor_fault=parts.faults.any_of("source"),
            enrolling=parts.enrolling.active,
            cards_alone=store.cards_alone_until() is not None,
            is_visitor=bool(takes_visitors and card and self._is_visitors(card)),
            site_in_contact=parts.site_in_contact(),
            panel_listening=parts.panel is not None and parts.panel.connected,
            restored=store.unconfirmed_restore() is not None,
        )

    def _is_visitors(self, card: ShownCard) -> bool:
        fits = card.as_bits(self._settings.panel.wiegand_bits) is not None
        return fits and self._store.cards.is_new(card.text)

    def _entrant(self, attempt: Attempt) -> Person | None:
        if (claim := attempt.claim) and claim.card:
            holder = self._store.cards.holder(claim.card.text)
            return holder if holder and holder.id == claim.person_id else None
        return self._store.get(attempt.person_id) if attempt.person_id else None

    def _credential(self, attempt: Attempt) -> str | None:
        """Return the bits that the panel hears: the card shown, or else the person's own number."""
        if not (self._parts.panel and self._parts.panel.connected):
            return None
        card = attempt.claim.card if attempt.claim else None
        if bits := card and card.as_bits(self._settings.panel.wiegand_bits):
            return bits
        person_id = attempt.person_id
        return own_number_bits(self._store.cards.panel_number(person_id)) if person_id else None

    def _log(self, attempt: Attempt, verdict: Verdict, is_visitor: bool = False) -> Event | None:
        store, claim, decision = self._store, attempt.claim, attempt.decision
        is_named = decision is not None and decision.decision == "match"
        # A refused card's walk may be its holder's, whose gait has changed. A review can say so.
        is_wanted = is_named or verdict == Verdict.CLAIM_MISMATCH
        waiver = "visitor" if is_visitor else claim.waiver if claim else None
        with store.transaction():
            event = store.events.append(
                decision,
                at=store.clock.now() - (self._parts.clock() - attempt.at),
                action=verdict,
                claimed_id=claim.person_id if claim else None,
                keep_steps=is_wanted or self._settings.log.keep_unknown_steps,
                kind=_kind(attempt),
                reason=waiver if verdict in OPENINGS else None,
                amends=attempt.event_id,
            )
            if claim and claim.card and claim.person_id:
                store.cards.note_use(claim.person_id, claim.card.text)
        attempt.event_id = event and event.id
        return event

    def _learn(
        self, claim: Claim, event: Event, person_id: str, walk: Sequence[Pass]
    ) -> Event | None:
        """Return the event as it now stands, if it taught anything."""
        cards = self._store.cards.with_number(person_id, claim.card.text) if claim.card else []
        if claim.card and not cards:  # it has been reported lost since
            return None
        lesson = Lesson(event.time, event.id, cards[0].digest if cards else BY_NAME)
        pass_id = self._parts.recogniser.learning().from_card(person_id, walk, lesson)
        return self._store.events.set_pass(event.id, pass_id) if pass_id else None

    def _light(self, attempt: Attempt, verdict: Verdict, waits: bool) -> Light | None:
        crossing = attempt.crossing
        if attempt.claim or crossing is None:
            return light_for(verdict)
        if not crossing.is_usable:
            return None if crossing.is_wheels else Light.WALK_AGAIN
        # At a door that needs cards, it is the card that gets the answer.
        return None if waits and self._settings.door.two_factor else light_for(verdict)

    def _show(self, light: Light | None) -> None:
        if not self._settings.door.shadow:  # there the lights are the panel's
            self._light_up(light)

    def _light_up(self, light: Light | None) -> None:
        if light:
            self._parts.outputs.show(light)
            if self._parts.reader:
                self._parts.reader.show(light)

    def _tell_of(self, attempt: Attempt, event: Event) -> None:
        message, told, attempt.told = event_message(event), attempt.told, attempt.verdict
        if told == attempt.verdict:
            return self._parts.announce("event_changed", message)
        self._tell(message)
        if told is None and self._settings.mqtt.greeting and attempt.decision:
            self._greet(attempt.decision, event)

    def _tell(self, message: Message) -> None:
        if message["id"]:
            self._parts.faults.report("log", None)
        self.verdicts[message["door"]] += 1
        self._parts.announce("event", message)

    def _greet(self, decision: Decision, event: Event) -> None:
        if guess := self._parts.recogniser.likeliest(decision.walks):
            name, probability = guess
            message = {"likeliest": name, "probability": probability, "time": iso_time(event.time)}
            shown = {"direction": event.direction, "simulated": event.simulated}
            self._parts.announce("greeting", message | shown)


def _kind(attempt: Attempt) -> Kind:
    return "walk" if attempt.decision else "card"
