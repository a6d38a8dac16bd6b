"""Takes walks, cards and the equipment's news from any thread, and lets the door's rules act on
them one at a time, on a thread of its own."""

import contextlib
import queue
import threading
from collections.abc import Callable, Collection
from functools import partial
from typing import Literal, NamedTuple
from uuid import UUID

from treadid.decision import Decision
from treadid.door.alarms import DoorState
from treadid.door.attempt import Claim
from treadid.door.cards import ShownCard
from treadid.door.rules import MAX_DELAY_S, Door, waiver_of
from treadid.door.verdicts import PanelAnswer
from treadid.errors import GalleryError, TreadidError
from treadid.gallery.card_numbers import BadCardNumber
from treadid.gallery.records import Person
from treadid.service.acting import Acting, DoorParts
from treadid.service.faults import SHUTTING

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
    def __init__(self, parts: DoorParts) -> None:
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
