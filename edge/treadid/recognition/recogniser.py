"""Enrol, identify and verify against the gallery."""

import os
from collections.abc import Collection, Mapping, Sequence
from typing import Self

from treadid.decision import Decision
from treadid.errors import DuplicateWalker, GalleryError
from treadid.gait.step import Pass, Rejection
from treadid.gallery.names import quoted
from treadid.gallery.records import Person
from treadid.gallery.store import Store
from treadid.home import resolve_home
from treadid.model.runtime import Model, ModelLike, load_model
from treadid.recognition.assessment import Assessment
from treadid.recognition.enrolment import (
    MAX_ENROLLED_PASSES,
    Advice,
    Enrolment,
    OtherWalker,
    provenances_of,
    restrictions_of,
)
from treadid.recognition.follower import Follower
from treadid.recognition.learning import Learning
from treadid.recognition.roster import Roster
from treadid.recognition.roster_cache import Progress, RosterCache
from treadid.recognition.verdict import RIVALS, likeliest_of
from treadid.recognition.walks import walks_of
from treadid.settings import load_settings


class Recogniser:
    """Thread-safe. Every call sees the gallery's people as they are then, whoever changed them."""

    def __init__(self, store: Store, stranger_percent: float, progress: Progress = iter) -> None:
        self.store = store
        self.stranger_percent = stranger_percent
        self._rosters = RosterCache(store, progress)

    @classmethod
    def open(cls, home: str | os.PathLike[str] | None = None, progress: Progress = iter) -> Self:
        settings = load_settings(resolve_home(home))
        return cls(Store.open(home), settings.recognition.stranger_percent, progress)

    def close(self) -> None:
        self.store.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @property
    def model(self) -> Model:
        return self._rosters.recent().model

    def use_model(self, model: ModelLike | None) -> None:
        """Switch to a model, or with None to the shipped one. A failure changes nothing."""
        self._rosters.use_model(None if model is None else load_model(model))

    def refresh(self) -> None:
        """Embed, fit and index whatever is due, so that the next walker need not wait for it."""
        self._rosters.refresh()

    def defer_rebuilds(self) -> None:
        """Leave long work to `refresh`, which the caller must then run often on another thread.

        Until it is done, decisions use the earlier model and fit, and name no `waiting_people`.
        """
        self._rosters.deferred = True

    @property
    def rebuilding(self) -> bool:
        return self._rosters.rebuilding

    @property
    def waiting_people(self) -> int:
        return self._rosters.waiting_people

    def roster(self) -> Roster:
        return self._rosters.current()

    def follow(self) -> Follower:
        return Follower(self._rosters.current, self.stranger_percent, self.store.named)

    def identify(self, outcome: Pass | Rejection, candidates: int = 0) -> Decision:
        """Decide on one pass alone."""
        return self.follow().decide(outcome, candidates)

    def verify(self, name: str, outcome: Pass | Rejection) -> Decision:
        """Decide whether one pass is that of the person claimed."""
        return self.follow().verify(name, outcome)

    def verify_crossing(self, person_id: str, walks: Sequence[Pass], share: float = 1) -> Decision:
        """Decide whether a crossing is the claimed person's, at a share of the stranger rate."""
        follower = Follower(self._rosters.current, share * self.stranger_percent, self.store.named)
        return follower.decide_crossing(walks, person_id)

    def likeliest(self, walks: Sequence[Pass]) -> tuple[str, float] | None:
        """Return the member who most probably made a crossing, and that probability."""
        roster = self.roster()
        return likeliest_of(roster.closest_to(walks, RIVALS), len(roster))

    def assess(
        self, passes: Sequence[Pass], name: str, vouched: Collection[Pass] = (), margin: float = 0
    ) -> Advice:
        """Say what enrolling these passes under a name would come to, storing nothing."""
        return self._assess(passes, self.store.find(name), vouched, margin)

    def enroll(
        self,
        name: str,
        passes: Sequence[Pass],
        consent: str | None = None,
        force: bool = False,
        *,
        labels: Mapping[Pass, str] | None = None,
        card: str | None = None,
        vouched: Collection[Pass] = (),
    ) -> Enrolment:
        """Add a person, or passes or a card to one. Copies and others' walks are left out.

        `labels` say where passes came from, and those `vouched` for are never taken for another's.
        Raises DuplicateWalker or OtherWalker unless forced, and RecordingError for a guessed axis
        or unit even then.
        """
        files = provenances_of(passes)
        for file in files:
            file.refuse_guesses()
        if not passes and not (card and self.store.find(name)):
            raise GalleryError(
                "there is no good pass to enrol", in_shell="`treadid inspect FILE` shows why"
            )
        # Assessed before the write lock is taken, and again under it if the gallery has moved on:
        # the same walker may just have been enrolled under another name.
        assessed_at, advice = self.store.revision(), self.assess(passes, name, vouched)
        with self.store.transaction():
            person = self.store.find(name)
            if self.store.revision() != assessed_at:
                advice = self._assess(passes, person, vouched)
            _refuse(advice, person, force)
            if person is None:
                person = self.store.add_person(name, consent)
            elif consent is not None:
                self.store.give_consent(person.id, consent)
            if card:
                self.store.cards.add(person.id, card)
            self.store.add_passes(person.id, advice.kept)
        self._rosters.recent()  # embeds them, and keeps that for the next start
        numbered = enumerate(walks_of(passes), 1)
        labels = labels or {some: f"Walk {number}" for number, walk in numbered for some in walk}
        return Enrolment(
            person.name,
            person.passes + len(advice.kept),
            advice.enough,
            advice.message,
            advice.looks_like,
            tuple(f"{labels[out.walk[0]]}: {out.why}" for out in advice.left_out),
            restrictions_of(person, self.store.clock.now()),
            tuple(line for file in files for line in file.named_notes),
        )

    def learning(self) -> Learning:
        return Learning(self.store, self._rosters.latest(), self.stranger_percent)

    def _assess(
        self,
        passes: Sequence[Pass],
        person: Person | None,
        vouched: Collection[Pass],
        margin: float = 0,
    ) -> Advice:
        held = self.store.passes(person.id) if person else []
        earlier = [stored.walk for stored in held if stored.origin == "enrolled"]
        person_id = person.id if person else None
        roster = self._rosters.recent()
        assessment = Assessment(roster, self.stranger_percent, person_id, earlier, margin)
        return assessment.advise(passes, vouched)


def _refuse(advice: Advice, person: Person | None, force: bool) -> None:
    if not (advice.kept or person):
        raise GalleryError(f"there is no good pass to enrol. {advice.left_out[0].why}")
    if person and person.enrolled_passes >= MAX_ENROLLED_PASSES and advice.left_out:
        raise GalleryError(
            f"a person can have at most {MAX_ENROLLED_PASSES} enrolled passes",
            in_shell="`treadid people batches` takes some out",
        )
    if advice.duplicate and not force:
        raise DuplicateWalker(
            f"this walker is already enrolled as {quoted(advice.looks_like or '')}. Enrol "
            "under that name, or force it if it really is someone else"
        )
    if person and advice.other_walker and not force:
        raise OtherWalker(
            f"this is not how {quoted(person.name)} walked when enrolled. Choose another name, or "
            "force it if it really is them"
        )
