"""Enrolment by walking, guided from the console. Nothing is stored until the operator saves."""

import threading
import time
import uuid
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

from treadid.errors import GalleryError, TreadidError
from treadid.gait.step import Pass, Rejection
from treadid.gallery.card_numbers import BadCardNumber
from treadid.gallery.names import clean_consent, clean_name
from treadid.recognition.enrolment import ENOUGH_PASSES, Advice, Enrolment, passes_to_enrol
from treadid.recognition.recogniser import Recogniser
from treadid.recognition.walks import count_steps
from treadid.service.broadcast import Broadcast, Message
from treadid.service.messages import EXPLANATIONS, iso_time

# No walk opens the door meanwhile, so an enrolment that was left open must end by itself. Walks do
# not prolong it: people who cannot get in keep trying.
TIME_LIMIT_S = 600
MAX_WALKS = 50
MAX_PASSES_A_WALK = 20
NEARLY_DONE = 0.85
LONE_STEP = "lone_step"
FEEDBACK = {**EXPLANATIONS, LONE_STEP: "Only one step was good. Walk over the whole floor."}
OPEN_DRAFT = "enrolment.open"  # in the gallery, so that a restart can tell that one was lost
NOTICES = {
    "expired": f"The enrolment ran out after {TIME_LIMIT_S // 60} minutes. Nothing was saved.",
    "forgotten": "The person being enrolled was forgotten meanwhile. Nothing was saved.",
    "lost": "treadid restarted during an enrolment. Nothing was saved.",
}
TOO_FEW = "These are too few walks, so this person will often not be recognised."


class WrongMoment(TreadidError):
    """An enrolment is already under way, or none is, or another one is."""


class DraftWalk(NamedTuple):
    time: float
    outcomes: list[Pass | Rejection]  # of one crossing

    @property
    def passes(self) -> list[Pass]:
        return [outcome for outcome in self.outcomes if isinstance(outcome, Pass)]


@dataclass
class Draft:
    name: str
    consent: str
    person_id: str | None  # of someone who is enrolled already, and may be renamed meanwhile
    id: str = field(default_factory=lambda: str(uuid.uuid4()))
    walks: dict[int, DraftWalk] = field(default_factory=dict)  # by number, from 1
    counted: int = 0
    card: str | None = field(default=None, repr=False)  # that the operator has accepted
    offered_card: str | None = field(default=None, repr=False)  # the last that was nobody's
    cards_shown: int = 0
    card_problem: str | None = None  # with the card that was presented last
    started_at: float = field(default_factory=time.monotonic)
    expires_at: float = field(default_factory=lambda: time.time() + TIME_LIMIT_S)

    @property
    def labels(self) -> dict[Pass, str]:
        return {some: f"Walk {n}" for n, walk in self.walks.items() for some in walk.passes}

    def add(self, outcome: Pass | Rejection) -> None:
        for walk in self.walks.values():
            if outcome.crossing_id and outcome.crossing_id == walk.outcomes[0].crossing_id:
                if len(walk.outcomes) < MAX_PASSES_A_WALK:
                    walk.outcomes.append(outcome)
                return
        if len(self.walks) < MAX_WALKS:
            self.counted += 1
            self.walks[self.counted] = DraftWalk(time.time(), [outcome])


class Enrolling:
    """Thread-safe. One person enrols at a time, and their walks are not decided or logged.

    A `draft_id` makes sure that the caller means the enrolment that is under way.
    """

    def __init__(self, recogniser: Recogniser, broadcast: Broadcast) -> None:
        self._recogniser = recogniser
        self._store = recogniser.store
        self._broadcast = broadcast
        self._draft: Draft | None = None
        self._described_at = self._store.revision()
        self._lock = threading.Lock()
        lost_id = self._store.secrets.get(OPEN_DRAFT)
        self.state = _ended(lost_id, "lost" if lost_id else None)
        if lost_id:
            self._store.secrets.delete(OPEN_DRAFT)

    @property
    def active(self) -> bool:
        return self._draft is not None

    def start(self, name: str, consent: str) -> Message:
        person = self._store.find(name)
        draft = Draft(clean_name(name), clean_consent(consent), person.id if person else None)
        with self._lock:
            if self._draft:
                raise WrongMoment("someone is enrolling already. Save or cancel that first")
            self._store.secrets.set(OPEN_DRAFT, draft.id)
            return self._show(draft)

    def offer(self, outcome: Pass | Rejection, single_plate: bool) -> bool:
        """Take a walk if someone is enrolling, and return whether anyone is."""
        if self._draft is None:
            return False
        if isinstance(outcome, Pass) and not passes_to_enrol([outcome], single_plate):
            outcome = Rejection(LONE_STEP, crossing_id=outcome.crossing_id)
        with self._lock:
            if draft := self._draft:
                draft.add(outcome)
                self._show(draft)
            return draft is not None

    def offer_card(self, card: str) -> None:
        """Show the operator that a card was presented. It may be a passer-by's, so they decide."""
        if self._draft is None:
            return
        with self._lock:
            if draft := self._draft:
                draft.card_problem = self._why_not(draft, card)
                if draft.card_problem is None:
                    draft.offered_card, draft.cards_shown = card, draft.cards_shown + 1
                self._show(draft)

    def accept_card(self, number: int, draft_id: str | None = None) -> Message:
        """Take the card that was on offer under this number, in place of any earlier one."""
        with self._lock:
            draft = self._current(draft_id)
            if draft.offered_card is None or number != draft.cards_shown:
                raise WrongMoment("another card has been shown since. Have theirs shown again")
            draft.card, draft.offered_card = draft.offered_card, None
            return self._show(draft)

    def discard(self, number: int, draft_id: str | None = None) -> Message:
        with self._lock:
            draft = self._current(draft_id)
            draft.walks.pop(number, None)
            return self._show(draft)

    def save(self, force: bool, draft_id: str | None = None) -> Enrolment:
        with self._lock:
            self._show(self._current(draft_id))  # the person may just have been renamed, or gone
            draft = self._current(draft_id)
            labels = draft.labels
            done = self._recogniser.enroll(
                draft.name, list(labels), draft.consent, force, labels=labels, card=draft.card
            )
            self._end(draft, "saved")
            return done

    def cancel(self, draft_id: str | None = None) -> None:
        with self._lock:
            if self._draft:
                self._end(self._current(draft_id), "cancelled")

    def expire(self, now: float) -> None:
        """Call often. It also keeps the names in `state` current."""
        # A save holds the lock for as long as it takes, and the caller has walks to decide.
        if self._draft is None or not self._lock.acquire(blocking=False):
            return
        try:
            with suppress(GalleryError):  # which housekeeping reports
                if (draft := self._draft) and now > draft.started_at + TIME_LIMIT_S:
                    self._end(draft, "expired")
                elif draft and self._store.revision() != self._described_at:
                    self._show(draft)
        finally:
            self._lock.release()

    def _why_not(self, draft: Draft, card: str) -> str | None:
        """Return why a card cannot become this person's, or None if it can."""
        try:
            holder = self._store.cards.holder(card)
        except BadCardNumber:
            return "That card could not be read. Present it again."
        return "That card is someone else's." if holder and holder.id != draft.person_id else None

    def _current(self, draft_id: str | None) -> Draft:
        if self._draft is None:
            raise WrongMoment(f"nobody is enrolling. {self.state['notice'] or 'Start again'}")
        if draft_id not in (None, self._draft.id):
            raise WrongMoment("that enrolment has ended, and another is under way")
        return self._draft

    def _show(self, draft: Draft) -> Message:
        self._described_at = self._store.revision()
        if draft.person_id:
            if (person := self._store.get(draft.person_id)) is None:
                return self._end(draft, "forgotten")
            draft.name = person.name
        advice = self._recogniser.assess(list(draft.labels), draft.name)
        enrolled = self._store.find(draft.name) is not None
        self._draft = draft
        return self._publish(_describe(draft, advice, enrolled))

    def _end(self, draft: Draft, how: str) -> Message:
        self._draft = None
        with suppress(GalleryError):  # at worst, the next start reports a loss
            self._store.secrets.delete(OPEN_DRAFT)
        return self._publish(_ended(draft.id, how))

    def _publish(self, state: Message) -> Message:
        self.state = state
        self._broadcast.publish("enrolment", state)
        return state


def _ended(draft_id: str | None, how: str | None) -> Message:
    return {"active": False, "id": draft_id, "ended": how, "notice": NOTICES.get(how or "")}


def _describe(draft: Draft, advice: Advice, already_enrolled: bool) -> Message:
    steps = count_steps(advice.kept)
    enough = advice.enough and steps > 0
    return {
        "active": True,
        "id": draft.id,
        "person": draft.name,
        "already_enrolled": already_enrolled,
        "expires_at": draft.expires_at,
        "walks": [_feedback(number, walk, advice) for number, walk in draft.walks.items()],
        "cards": int(draft.card is not None),
        "offered_card": draft.cards_shown if draft.offered_card else None,
        "card_problem": draft.card_problem,
        "progress": 1.0 if enough else min(NEARLY_DONE, steps / 2 / ENOUGH_PASSES),
        "enough": enough,
        "advice": advice.message if steps else "Cross the plates at your usual pace.",
        "warning": TOO_FEW if steps and not enough else None,
        "looks_like": advice.looks_like,
        "duplicate": advice.duplicate,
        "other_walker": advice.other_walker,
    }


def _feedback(number: int, walk: DraftWalk, advice: Advice) -> Message:
    first, passes = walk.outcomes[0], walk.passes
    steps = count_steps(some for some in passes if some in advice.kept)
    if steps:
        feedback = "One good step." if steps == 1 else f"{steps} good steps."
    elif isinstance(first, Rejection) and not passes:
        feedback = FEEDBACK[first.reason]
    else:
        feedback = next(f"Left out. {why}" for out, why in advice.left_out if passes[0] in out)
    return {
        "number": number,
        "time": iso_time(walk.time),
        "usable": steps > 0,
        "feedback": feedback,
    }
