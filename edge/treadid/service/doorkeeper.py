"""Carries the door's verdicts out: log, then relay or panel, then lights and listeners.

Nothing opens until its event is on disk, so a door that cannot log cannot open.

Takes walks, cards and the equipment's news from any thread, and lets the door's rules act on
them one at a time, on a thread of its own.
"""

import contextlib
import queue
import threading
import time
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Literal, NamedTuple
from uuid import UUID

from treadid.decision import Decision
from treadid.door.alarms import DoorState
from treadid.door.attempts import Attempt, Claim
from treadid.door.cards import ShownCard, own_number_bits
from treadid.door.equipment.gpio import Outputs
from treadid.door.outcomes import (
    OPENINGS,
    PANEL_LIGHTS,
    RELEASES,
    Light,
    Outcome,
    PanelAnswer,
    light_for,
)
from treadid.door.rules import MAX_DELAY_S, Conditions, Door, waiver_of
from treadid.errors import GalleryError, TreadidError
from treadid.gait.step import Pass
from treadid.gallery.cards import BadCardNumber
from treadid.gallery.events import Event, EventKind
from treadid.gallery.people import CLAIMED_BY_NAME, LearntFrom, Person
from treadid.recognition.recogniser import Recogniser
from treadid.service.broadcast import Message
from treadid.service.enrolment import GuidedEnrolment
from treadid.service.equipment import PanelLink, ReaderLink
from treadid.service.faults import GALLERY, SHUTTING, Faults
from treadid.service.messages import event_message, iso_time, unlogged_message
from treadid.settings import Settings

News = Literal["event", "event_changed", "panel", "greeting"]


@dataclass(frozen=True)
class DoorContext:
    """What the door's thread works with."""

    settings: Settings
    recogniser: Recogniser
    outputs: Outputs
    faults: Faults
    drops: Counter[str]
    site_in_contact: Callable[[], bool]
    announce: Callable[[News, Message], None]
    enrolling: GuidedEnrolment
    reader: ReaderLink | None = None
    panel: PanelLink | None = None
    clock: Callable[[], float] = time.monotonic


class Acting:
    def __init__(self, parts: DoorContext, door: Door) -> None:
        self.verdicts: Counter[Outcome] = Counter()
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
        verdict, event, bits, waits = Outcome.FAULT, None, None, False
        with self._logging(attempt.decision, _kind(attempt), Outcome.FAULT):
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
            if verdict == Outcome.OPENED:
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
            with self._logging(attempt.decision, "walk", Outcome.FAULT):
                if event := self._log(attempt, attempt.verdict):
                    self._tell_of(attempt, event)

    def pass_on(self, attempt: Attempt, claim: Claim) -> None:
        """In shadow mode, give the panel a card whatever treadid makes of it.

        The panel decides alone there, so not even a full disk may keep a card from it.
        """
        panel, wiegand_bits = self._parts.panel, self._settings.panel.wiegand_bits
        with self.guarded():
            if attempt.verdict is None and attempt.event_id is None:
                self._log(attempt, Outcome.AWAITING_WALK)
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

    def log_alarm(self, alarm: Outcome) -> None:
        with self._logging(None, "alarm", alarm):
            if event := self._store.events.append(None, action=alarm, kind="alarm"):
                self._tell(event_message(event))

    def record_answer(self, event_id: str, answer: PanelAnswer) -> None:
        event = self._store.events.set_panel(event_id, answer)
        if event is None or event.action != Outcome.OPENED:  # otherwise the door is open anyway
            self._light_up(PANEL_LIGHTS.get(answer))
            self._door.alarms.panel_answered(answer, self._parts.clock())
        if event:
            self._parts.announce("panel", event_message(event))

    @contextmanager
    def _logging(self, decision: Decision | None, kind: EventKind, door: Outcome) -> Iterator[None]:
        """If the block cannot log, report that, and tell the listeners of the event even so."""
        try:
            yield
        except TreadidError as error:
            self._report(error)
            self._parts.drops["log"] += 1
            self._tell(unlogged_message(decision, time.time(), kind, door))

    def _report(self, error: TreadidError) -> None:
        self._parts.faults.report("log", f"{error}. The door stays shut until a walk can be logged")

    def _facts(self, attempt: Attempt) -> Conditions:
        parts, store, claim = self._parts, self._store, attempt.claim
        card = claim.card if claim and claim.person_id is None else None
        takes_visitors = self._settings.panel.pass_unknown_cards
        return Conditions(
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

    def _log(self, attempt: Attempt, verdict: Outcome, is_visitor: bool = False) -> Event | None:
        store, claim, decision = self._store, attempt.claim, attempt.decision
        is_named = decision is not None and decision.decision == "match"
        # A refused card's walk may be its holder's, whose gait has changed. A review can say so.
        is_wanted = is_named or verdict == Outcome.CLAIM_MISMATCH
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
        lesson = LearntFrom(event.time, event.id, cards[0].digest if cards else CLAIMED_BY_NAME)
        pass_id = self._parts.recogniser.learning().from_card(person_id, walk, lesson)
        return self._store.events.set_pass(event.id, pass_id) if pass_id else None

    def _light(self, attempt: Attempt, verdict: Outcome, waits: bool) -> Light | None:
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


def _kind(attempt: Attempt) -> EventKind:
    return "walk" if attempt.decision else "card"


MAX_JOBS = 256
MAX_WAITING_CLAIMS = 16  # so that a flood of claims cannot crowd out the walks
TICK_S, IDLE_TICK_S = 0.1, 0.25
LONGEST_WAIT_S = 120  # more than any claim's window
LOCKED_OUT = "door.locked_out"  # a secret's name; a person's id follows it for their cards


class NobodyClaimed(TreadidError):
    """A claim names nobody in the gallery."""


class TooManyClaims(TreadidError):
    """Claims arrive faster than they can be checked."""


class RunningLockout(NamedTuple):
    person_id: str | None  # whose cards; None for gait alone
    remaining_s: float


class Doorkeeper:
    def __init__(self, parts: DoorContext) -> None:
        self._parts = parts
        self._store, self._clock = parts.recogniser.store, parts.clock
        self.door = Door(parts.settings, self._verify)
        self._acting = Acting(parts, self.door)
        self.verdicts = self._acting.verdicts
        self.turned_at = self._clock()
        self._jobs: queue.Queue[tuple[float, Callable[[], object]]] = queue.Queue(MAX_JOBS)
        self._contact: DoorState | None = None
        self._read_modes()
        # Pulling the plug must not end a lock-out, so one that was running starts over.
        self._saved_lockouts = set(self._store.secrets.starting_with(LOCKED_OUT))
        for name in self._saved_lockouts:
            self.door.lockout(name.removeprefix(LOCKED_OUT) or None).begin(self._clock())

    @property
    def trial(self) -> Literal["settings", "restore"] | None:
        """Why the door is in trial mode, if it is."""
        return "settings" if self.door.settings.trial else "restore" if self._restored else None

    @property
    def locked_out_s(self) -> float:
        """How long gait alone is still locked out."""
        return dict(self.lockouts()).get(None, 0.0)

    def lockouts(self) -> list[RunningLockout]:
        now = self._clock()
        known = [
            RunningLockout(who, it.remaining_s(now))
            for who, it in self.door.lockouts.copy().items()
        ]
        return [lockout for lockout in known if lockout.remaining_s > 0]

    def end_lockout(self, person_id: str | None) -> None:
        self.door.lockouts.pop(person_id, None)

    def end_lockouts(self) -> None:
        self.door.lockouts.clear()

    def floor_changed(self, under_way: Collection[UUID], at: float) -> None:
        self._submit(partial(self.door.pairing.floor_changed, under_way, at), at)

    def walked(self, decision: Decision, at: float, during_fault: bool) -> None:
        self._submit(partial(self.door.pairing.walked, decision, at, during_fault), at)

    def claim(self, name: str) -> None:
        """Take a card reader's word for who is at the door, until a walk settles it."""
        at = self._accept_claim()
        if not self._claim(self._store.find(name), at, None):
            raise NobodyClaimed("the claim names nobody in the gallery. Send the name as enrolled")

    def claim_card(self, card: ShownCard | str) -> None:
        """As `claim`, for the card's holder. An enrolment that is under way hears of it too."""
        card, at = ShownCard(card) if isinstance(card, str) else card, self._accept_claim()
        enrolling, settings = self._parts.enrolling, self._parts.settings
        try:
            is_known = self._claim(self._store.cards.holder(card.text), at, card)
        except BadCardNumber:
            if not enrolling.active:
                raise
            is_known = False
        except GalleryError:  # the card is still owed its light, or in shadow mode the panel
            self._claim(None, at, card)
            raise
        enrolling.offer_card(card.text)
        has_use = enrolling.active or settings.door.shadow or settings.panel.pass_unknown_cards
        if not (is_known or has_use):
            raise NobodyClaimed("that card is nobody's. Give it to a member first")

    def panel_answered(self, event_id: str, answer: PanelAnswer) -> None:
        self._submit(partial(self._acting.record_answer, event_id, answer))

    def contact_changed(self, contact: DoorState) -> None:
        self._submit(partial(self._on_contact, contact))

    def catch_up(self) -> None:
        """Wait for what has been submitted, for as long as it could still open the door."""
        done = threading.Event()
        self._submit(done.set)
        done.wait(MAX_DELAY_S)

    def work(self, stopping: threading.Event) -> None:
        """Handle jobs until asked to stop, and then those that are left."""
        with self._store.acting_as("door", "door"):
            while not (stopping.is_set() and self._jobs.empty()):
                self.turn(TICK_S if self.door.pairing.attempts else IDLE_TICK_S)
            self.door.pairing.floor_changed((), self._clock())
            with self._acting.guarded():
                self._settle(self._clock() + LONGEST_WAIT_S)  # log what is still waiting

    def turn(self, wait_s: float) -> bool:
        """Handle the next job, if one comes in time, and what has fallen due. Say if more wait."""
        at = self._clock()
        with contextlib.suppress(queue.Empty), self._acting.guarded():
            at, job = self._jobs.get(timeout=wait_s)
            job()
        # While jobs wait, time stands still, or what they are about to settle might expire.
        now = self._clock() if self._jobs.empty() else at
        with self._acting.guarded():
            self._settle(now)
            self._raise_alarms(now)
            self._save_lockouts(now)
        with contextlib.suppress(TreadidError):  # a gallery that cannot be read is reported already
            self._read_modes()
        self.turned_at = self._clock()
        return not self._jobs.empty()

    def _submit(self, job: Callable[[], object], at: float | None = None) -> None:
        """Never waits. With the queue full the job is dropped, and the door stays shut."""
        try:
            self._jobs.put_nowait((self._clock() if at is None else at, job))
        except queue.Full:
            self._parts.drops["door"] += 1

    def _accept_claim(self) -> float:
        if self._jobs.qsize() >= MAX_WAITING_CLAIMS:
            raise TooManyClaims("claims are arriving too fast. Send one for each card shown")
        return self._clock()

    def _claim(self, person: Person | None, at: float, card: ShownCard | None) -> bool:
        claim = Claim(None, at, card)
        if person:
            cards_alone = self._store.cards_alone_until() is not None
            waiver = waiver_of(person, self._store.clock.now(), cards_alone)
            claim = Claim(person.id, at, card, waiver)
        self._submit(partial(self._on_claim, claim), at)
        return person is not None

    def _verify(self, person_id: str, decision: Decision, rate_share: float) -> Decision:
        try:
            return self._parts.recogniser.verify_crossing(person_id, decision.walks, rate_share)
        except TreadidError as error:
            self._parts.faults.report("gallery", str(error))
            return decision

    def _on_claim(self, claim: Claim) -> None:
        attempt = self.door.pairing.shown(claim)
        if self.door.settings.shadow:
            with self._acting.guarded():
                self._answer_due(claim.at)
            self._acting.pass_on(attempt, claim)

    def _on_contact(self, contact: DoorState) -> None:
        self._contact = contact

    def _answer_due(self, now: float) -> None:
        pairing = self.door.pairing
        # A fault may show only some steps after it began, so it voids the crossings that wait.
        if self._parts.faults.any_of(*SHUTTING) or self._parts.enrolling.active:
            pairing.floor_lost(now)
        while due := pairing.advance(now):
            self._acting.answer(due[0])

    def _settle(self, now: float) -> None:
        self._answer_due(now)
        for attempt in self.door.pairing.given_up(now):
            self._acting.give_up(attempt)
        for attempt, is_certain in self.door.pairing.finished(now):
            self._acting.finish(attempt, is_certain)

    def _raise_alarms(self, now: float) -> None:
        unanswered = [attempt for attempt in self.door.pairing.attempts if attempt.told is None]
        for alarm in self.door.alarms.due(self._contact, unanswered, now):
            self._acting.log_alarm(alarm)

    def _read_modes(self) -> None:
        """Keep what the status shows, which must not wait for the gallery."""
        self._restored = self._store.unconfirmed_restore() is not None
        self.cards_alone_until = self._store.cards_alone_until()

    def _save_lockouts(self, now: float) -> None:
        self.door.forget_idle_lockouts(now)
        running = {LOCKED_OUT + (lockout.person_id or "") for lockout in self.lockouts()}
        for name in running - self._saved_lockouts:
            self._store.secrets.set(name, "yes")
        for name in self._saved_lockouts - running:
            self._store.secrets.delete(name)
        self._saved_lockouts = running
