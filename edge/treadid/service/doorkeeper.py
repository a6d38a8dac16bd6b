"""Takes walks, cards and the equipment's news from any thread, and lets the door's rules act on
them one at a time, on a thread of its own."""

import contextlib
import queue
import threading
from collections.abc import Callable
from functools import partial
from typing import Literal, NamedTuple

from treadid.decision import Decision
from treadid.door.alarms import DoorState
from treadid.door.cards import ShownCard
from treadid.door.pairing import Claim
from treadid.door.rules import MAX_DELAY_S, Door
from treadid.door.verdicts import PanelAnswer, Verdict
from treadid.errors import TreadidError
from treadid.gallery.records import Person
from treadid.service.acting import Acting, DoorParts

MAX_JOBS = 256
MAX_WAITING_CLAIMS = 16  # so that a flood of claims cannot crowd out the walks
TICK_S = 0.25
LOCKED_OUT = "door.locked_out"  # a secret's name; a person's id follows it for their cards


class NobodyClaimed(TreadidError):
    """A claim names nobody in the gallery."""


class TooManyClaims(TreadidError):
    """Claims arrive faster than they can be checked."""


class RunningLockout(NamedTuple):
    person_id: str | None  # whose cards; None for gait alone
    remaining_s: float


class Doorkeeper:
    def __init__(self, parts: DoorParts, offer_card: Callable[[str], bool]) -> None:
        self._parts = parts
        self._store, self._clock = parts.recogniser.store, parts.clock
        self._offer_card = offer_card
        self.door = Door(parts.settings, self._verify)
        self._acting = Acting(parts, self.door)
        self.verdicts = self._acting.verdicts
        self.turned_at = self._clock()
        self._jobs: queue.Queue[Callable[[], object]] = queue.Queue(MAX_JOBS)
        self._contact: DoorState | None = None
        self._restored = self._store.unconfirmed_restore() is not None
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

    def walked(self, decision: Decision, at: float, during_fault: bool) -> None:
        self._submit(partial(self._on_walk, decision, at, during_fault))

    def claim(self, name: str) -> None:
        """Take a card reader's word for who is at the door, until a walk settles it."""
        at = self._accept_claim()
        if not self._claim(self._store.find(name), at, None):
            raise NobodyClaimed("the claim names nobody in the gallery. Send the name as enrolled")

    def claim_card(self, card: ShownCard | str) -> None:
        """As `claim`, for the card's holder. An enrolment that is under way takes the card."""
        card, at = ShownCard(card) if isinstance(card, str) else card, self._accept_claim()
        if self._offer_card(card.text):
            return
        if not self._claim(self._store.cards.holder(card.text), at, card):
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
                self.turn(TICK_S)
        self._log_cards_without_walk(float("inf"))

    def turn(self, wait_s: float) -> None:
        """Handle the next job, if one comes in time, and then whatever has fallen due."""
        with contextlib.suppress(queue.Empty):
            job = self._jobs.get(timeout=wait_s)
            with self._acting.guarded():
                job()
        if self._parts.faults.shut_the_door:
            self.door.pairing.drop_walks()  # a fault may show only some steps after it began
        if self._jobs.empty():  # or what is about to be settled might expire
            self._log_cards_without_walk(self._clock())
            self._raise_alarms()
        with self._acting.guarded():
            self._save_lockouts()
        with contextlib.suppress(TreadidError):  # a gallery that cannot be read is reported already
            self._restored = self._store.unconfirmed_restore() is not None
        self.turned_at = self._clock()

    def _submit(self, job: Callable[[], object]) -> None:
        """Never waits. With the queue full the job is dropped, and the door stays shut."""
        try:
            self._jobs.put_nowait(job)
        except queue.Full:
            self._parts.drops["door"] += 1

    def _accept_claim(self) -> float:
        if self._jobs.qsize() >= MAX_WAITING_CLAIMS:
            raise TooManyClaims("claims are arriving too fast. Send one for each card shown")
        return self._clock()

    def _claim(self, person: Person | None, at: float, card: ShownCard | None) -> bool:
        if person is None:
            self._submit(partial(self._acting.log_card, Verdict.UNKNOWN_CARD, None))
        else:
            self._submit(partial(self._on_claim, Claim(person.id, at, card, person.card_only)))
        return person is not None

    def _verify(self, person_id: str, decision: Decision) -> Decision:
        return self._parts.recogniser.verify_crossing(person_id, decision.walks)

    def _on_walk(self, decision: Decision, at: float, during_fault: bool) -> None:
        if attempt := self.door.walked(decision, at, during_fault):
            self._acting.carry_out(attempt)

    def _on_claim(self, claim: Claim) -> None:
        if attempt := self.door.claimed(claim):
            self._acting.carry_out(attempt)

    def _on_contact(self, contact: DoorState) -> None:
        self._contact = contact
        self._raise_alarms()

    def _log_cards_without_walk(self, now: float) -> None:
        for claim in self.door.cards_without_walk(now):
            self._acting.log_card(Verdict.NO_WALK, claim)

    def _raise_alarms(self) -> None:
        for alarm in self.door.alarms.due(self._contact, self._clock()):
            self._acting.log_alarm(alarm)

    def _save_lockouts(self) -> None:
        running = {LOCKED_OUT + (lockout.person_id or "") for lockout in self.lockouts()}
        for name in running - self._saved_lockouts:
            self._store.secrets.set(name, "yes")
        for name in self._saved_lockouts - running:
            self._store.secrets.delete(name)
        self._saved_lockouts = running
