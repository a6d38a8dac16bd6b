"""Enrolment by walking, guided from the console. Nothing is stored until the operator saves."""

import threading
import time
import uuid
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field
from uuid import UUID

from treadid.errors import GalleryError, TreadidError
from treadid.gait.step import Pass, Rejection
from treadid.gallery.audit import current_actor
from treadid.gallery.cards import BadCardNumber
from treadid.gallery.names import clean_consent, clean_name
from treadid.recognition.capture import OfferedCrossing, SupervisedEnrolment
from treadid.recognition.enrolment import Advice, Enrolment, passes_to_enrol, restrictions_of
from treadid.recognition.passes import count_steps
from treadid.recognition.recogniser import Recogniser
from treadid.service.broadcast import Broadcast, Message
from treadid.service.messages import EXPLANATIONS, iso_time

# No walk opens the door meanwhile, so an enrolment that was left open must end by itself. Walks do
# not prolong it: people who cannot get in keep trying.
TIME_LIMIT_S = 600
MAX_WALKS = 50
MAX_PASSES_A_WALK = 20
LONE_STEP = "lone_step"
FEEDBACK = {**EXPLANATIONS, LONE_STEP: "Only one step was good. Walk over the whole floor."}
OPEN_DRAFT = "enrolment.open"  # in the gallery, so that a restart can tell that one was lost
# These outlast the enrolment, so they leave out the name of its person, who may be forgotten.
NOTICES = {
    "saved": "The enrolment was saved by {operator}.",
    "cancelled": "The enrolment was cancelled by {operator}. Nothing was saved.",
    "expired": f"The enrolment ran out after {TIME_LIMIT_S // 60} minutes. Nothing was saved.",
    "forgotten": "The person being enrolled was forgotten meanwhile. Nothing was saved.",
    "lost": "treadid restarted during an enrolment. Nothing was saved.",
}
TOO_FEW = "These are too few walks, so this person will often not be recognised."


class WrongMoment(TreadidError):
    """An enrolment is already under way, or none is, or it is not as the caller saw it."""


@dataclass
class Draft:
    supervised: SupervisedEnrolment
    consent: str
    person_id: str | None  # of someone who is enrolled already, and may be renamed meanwhile
    started_by: str
    id: str = field(default_factory=lambda: str(uuid.uuid4()))
    # What the crossings that are under way have given so far. Each becomes a walk when it ends.
    on_floor: dict[UUID | None, list[Pass | Rejection]] = field(default_factory=dict)
    card: str | None = field(default=None, repr=False)  # that the operator has accepted
    accepted_card: int | None = None  # the number under which it was offered
    offered_card: str | None = field(default=None, repr=False)  # the last that was nobody's
    cards_shown: int = 0
    card_problem: str | None = None  # with the card that was presented last
    started_at: float = field(default_factory=time.monotonic)
    expires_at: float = field(default_factory=lambda: time.time() + TIME_LIMIT_S)

    def usable_walk(self, number: int) -> OfferedCrossing:
        if (walk := self.supervised.walks.get(number)) is None or not walk.passes:
            raise WrongMoment(f"walk {number} was discarded, or has no good steps. Look again")
        return walk


class GuidedEnrolment:
    """One person enrols at a time, and their walks are not decided or logged.

    `offer` and `floor_changed` are for one thread, and the rest for any. A `draft_id` makes sure
    that the caller means the enrolment that is under way.
    """

    def __init__(self, recogniser: Recogniser, broadcast: Broadcast) -> None:
        self._recogniser = recogniser
        self._store = recogniser.store
        self._broadcast = broadcast
        self._draft: Draft | None = None
        # A crossing is never split. All of it belongs to the enrolment that was open when it
        # began, or with None to the door.
        self._owners: dict[UUID | None, Draft | None] = {}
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
        supervised = SupervisedEnrolment(self._recogniser, clean_name(name))
        person_id = person.id if person else None
        draft = Draft(supervised, clean_consent(consent), person_id, started_by=current_actor()[0])
        with self._lock:
            if self._draft:
                raise WrongMoment("someone is enrolling already. Save or cancel that first")
            self._store.secrets.set(OPEN_DRAFT, draft.id)
            return self._show(draft)

    def offer(self, outcome: Pass | Rejection, single_plate: bool) -> bool:
        """Take part of a crossing if it is an enrolment's, and return whether it is."""
        if (draft := self._owners.setdefault(outcome.crossing_id, self._draft)) is None:
            return False
        if isinstance(outcome, Pass) and not passes_to_enrol([outcome], single_plate):
            outcome = Rejection(LONE_STEP, crossing_id=outcome.crossing_id)
        with self._lock:
            so_far = draft.on_floor.setdefault(outcome.crossing_id, [])
            if len(so_far) < MAX_PASSES_A_WALK:
                so_far.append(outcome)
        return True

    def floor_changed(self, under_way: Collection[UUID]) -> None:
        """Take the crossings that are under way from now on. Any other has ended."""
        draft = self._draft
        self._owners = {crossing: self._owners.get(crossing, draft) for crossing in under_way}
        if draft is None:
            return
        with self._lock, suppress(TreadidError):  # which housekeeping reports
            if self._draft is not draft:
                return
            earlier = draft.on_floor
            own = (crossing for crossing, owner in self._owners.items() if owner is draft)
            draft.on_floor = {crossing: earlier.get(crossing, []) for crossing in own}
            ended = [earlier[crossing] for crossing in earlier if crossing not in under_way]
            for outcomes in ended:
                if outcomes and len(draft.supervised.walks) < MAX_WALKS:
                    draft.supervised.add(outcomes)
            if ended:
                self._show(draft)
            elif draft.on_floor and not self.state["walking"]:  # no walk needs judging yet
                self._publish(self.state | {"walking": True})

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
            draft.card, draft.accepted_card, draft.offered_card = draft.offered_card, number, None
            return self._show(draft)

    def confirm(self, number: int, draft_id: str | None = None) -> Message:
        """Take the operator's word that a walk is the person's."""
        with self._lock:
            draft = self._current(draft_id)
            draft.supervised.confirm(draft.usable_walk(number).number)
            return self._show(draft)

    def discard(self, number: int, draft_id: str | None = None) -> Message:
        with self._lock:
            draft = self._current(draft_id)
            draft.supervised.discard(number)
            return self._show(draft)

    def save(
        self,
        force: bool,
        draft_id: str | None = None,
        walks: Collection[int] | None = None,
        card: int | None = None,
    ) -> Enrolment:
        """Store the walks that count and the accepted card.

        Given `walks`, store just those, and the card only if its number is given too.
        """
        with self._lock:
            self._show(self._current(draft_id))  # the person may just have been renamed, or gone
            draft = self._current(draft_id)
            if card not in (None, draft.accepted_card):
                raise WrongMoment("another card has been accepted since. Look again")
            chosen = None if walks is None else list(map(draft.usable_walk, sorted(set(walks))))
            their_card = draft.card if walks is None or card else None
            done = draft.supervised.enrol(draft.consent, force, their_card, chosen)
            self._end(draft, "saved")
            return done

    def cancel(self, draft_id: str | None = None) -> None:
        """If no enrolment is open, do nothing, or refuse if the caller meant a certain one."""
        with self._lock:
            if self._draft or draft_id:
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
        self._described_at, supervised = self._store.revision(), draft.supervised
        if draft.person_id:
            if (person := self._store.get(draft.person_id)) is None:
                return self._end(draft, "forgotten")
            supervised.name = person.name
        member = self._store.find(supervised.name)
        state = _describe(draft, supervised.review()) | {
            "already_enrolled": member is not None,
            "restrictions": restrictions_of(member, self._store.clock.now()),
        }
        self._draft = draft
        return self._publish(state)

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
    notice = how and NOTICES[how].format(operator=current_actor()[0])
    return {"active": False, "id": draft_id, "ended": how, "notice": notice}


def _describe(draft: Draft, advice: Advice) -> Message:
    supervised = draft.supervised
    enough = advice.enough and bool(advice.kept)
    return {
        "active": True,
        "id": draft.id,
        "person": supervised.name,
        "started_by": draft.started_by,
        "expires_at": draft.expires_at,
        "walks": [_feedback(walk, advice) for walk in supervised.walks.values()],
        "walking": bool(draft.on_floor),
        "cards": int(draft.card is not None),
        "accepted_card": draft.accepted_card,
        "offered_card": draft.cards_shown if draft.offered_card else None,
        "card_problem": draft.card_problem,
        "progress": advice.progress if advice.kept else 0,
        "enough": enough,
        "advice": _next_step(supervised, advice),
        "warning": TOO_FEW if advice.kept and not enough else None,
        "looks_like": advice.looks_like,
        "duplicate": advice.duplicate,
        "other_walker": advice.other_walker,
    }


def _next_step(supervised: SupervisedEnrolment, advice: Advice) -> str:
    if len(supervised.walks) >= MAX_WALKS:
        return "No more walks are taken. Save, or discard some."
    if advice.kept:
        return advice.message
    if any(walk.doubt for walk in supervised.walks.values()):
        return "Confirm the walks that were theirs, and discard the others."
    return "Cross the plates at your usual pace."


def _feedback(walk: OfferedCrossing, advice: Advice) -> Message:
    first, passes = walk.outcomes[0], walk.passes
    steps = count_steps(some for some in passes if some in advice.kept)
    if walk.doubt:
        feedback = walk.doubt
    elif steps:
        feedback = "One good step." if steps == 1 else f"{steps} good steps."
    elif isinstance(first, Rejection) and not passes:
        feedback = FEEDBACK[first.reason]
    else:
        feedback = next(f"Left out. {out.why}" for out in advice.left_out if passes[0] in out.walk)
    return {
        "number": walk.number,
        "time": iso_time(walk.time),
        "weight_kg": walk.weight and round(walk.weight.kg, 1),
        "usable": steps > 0,
        "in_doubt": walk.doubt is not None,
        "confirmed": walk.confirmed,
        "feedback": feedback,
    }
