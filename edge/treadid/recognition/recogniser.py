"""Keeps the roster in step with a gallery that other threads and processes change.

Catching up is quick: it applies who was forgotten, suspended or renamed, and embeds a few people.
Anything longer is a rebuild, made beside the roster in use: fitting the scorer again after people's
steps have changed, or embedding everyone after a change of model.

Enrol, identify and verify against the gallery.
"""

import os
import threading
import time
from collections import deque
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from typing import NamedTuple, Self

from treadid.decision import Decision
from treadid.errors import DuplicateWalker, GalleryError, ModelError
from treadid.gait.step import Pass, Rejection
from treadid.gallery.clock import DAY_S
from treadid.gallery.names import quoted
from treadid.gallery.people import Person
from treadid.gallery.store import Revision, Store
from treadid.gallery.templates import TemplateEntry
from treadid.home import resolve_home
from treadid.model.runtime import Model, ModelLike, load_model
from treadid.recognition.decider import RIVALS, Decider, likeliest_of
from treadid.recognition.enrolment import (
    MAX_ENROLLED_PASSES,
    Advice,
    Assessment,
    Enrolment,
    OtherWalker,
    provenances_of,
    restrictions_of,
)
from treadid.recognition.learning import Learning
from treadid.recognition.passes import crossings_of
from treadid.recognition.roster import Roster, member_of
from treadid.settings import load_settings

QUICK_PEOPLE = 8  # as many as a walker may wait for, at a few milliseconds each
SAVED_AT_ONCE = 200  # the door cannot log while templates are being written
# Enrolment's checks keep the last fit until this share of people have changed. Fitting for each
# newcomer would make the time to enrol a crowd grow with its square.
TOLERATED_CHANGE = 0.05

# Wraps the people who are about to be embedded, to show progress.
Progress = Callable[[list[TemplateEntry]], Iterable[TemplateEntry]]


class _State(NamedTuple):
    roster: Roster
    revision: Revision  # of the gallery whose people it holds
    scoring: int  # the revision of its model, which may lag

    @property
    def superseded(self) -> bool:
        return self.scoring != self.revision.scoring

    @property
    def needs_rebuild(self) -> bool:
        return self.superseded or bool(self.roster.waiting)


class RosterCache:
    def __init__(self, store: Store, progress: Progress = iter) -> None:
        self.deferred = False  # if so, only `refresh` rebuilds or writes
        self._store = store
        self._progress = progress
        self._state: _State | None = None
        self._unsaved: deque[tuple[_State, list[TemplateEntry]]] = deque()
        self._catching_up = threading.Lock()
        self._rebuilding = threading.Lock()

    @property
    def waiting_people(self) -> int:
        return len(self._state.roster.waiting) if self._state else 0

    @property
    def rebuilding(self) -> bool:
        return self._state is not None and self._state.needs_rebuild

    def current(self, tolerated_change: float = 0) -> Roster:
        """Not for use after a write in an open transaction, which might yet be rolled back."""
        state = self._caught_up()
        due = state.needs_rebuild or self._unsaved or _needs_fit(state.roster, tolerated_change)
        return self._completed(tolerated_change) if due and not self.deferred else state.roster

    def recent(self) -> Roster:
        """As `current`, but its scorer may not have been fitted to the last few changes."""
        return self.current(TOLERATED_CHANGE)

    def latest(self) -> Roster:
        """As `recent`, but inside a transaction it is the roster that was last in use."""
        if self._store.db.in_transaction:
            return (self._state or self._empty()).roster
        return self.recent()

    def refresh(self) -> None:
        self._completed(0).prepare()

    def use_model(self, model: Model | None) -> None:
        """Embed everyone with a model, or the shipped one, and only then switch to it."""
        roster = Roster(model or Model.shipped())
        entries = self._progress(self._store.templates.load(roster.stamp).entries)
        embedded = [self._embedded(roster.model, entry, strict=True) for entry in entries]
        self._save(roster.stamp, embedded, wait=True)
        self._store.scoring.set_model(model.content if model else None)

    def _caught_up(self) -> _State:
        state = self._state
        if state is None or state.revision != self._store.revision():
            with self._catching_up:
                state = self._state = self._advanced(self._state or self._empty())
        return state

    def _completed(self, tolerated_change: float) -> Roster:
        with self._rebuilding:
            while (state := self._caught_up()).needs_rebuild:
                self._rebuild(self._advanced(self._empty()) if state.superseded else state)
            # Only once, as a busy gallery may change all the time.
            if _needs_fit(state.roster, tolerated_change):
                self._rebuild(state)
                state = self._caught_up()
            while self._unsaved:
                made_in, entries = self._unsaved.popleft()
                # Templates of an earlier model must not replace those of the present one.
                if made_in.scoring == self._store.revision().scoring:
                    self._save(made_in.roster.stamp, entries, wait=False)
            return state.roster

    def _empty(self) -> _State:
        with self._store.snapshot():
            scoring = self._store.revision().scoring
            content = self._store.scoring.model()
        model = Model.from_bytes(content) if content else Model.shipped()
        return _State(Roster(model, _today()), Revision(0, scoring), scoring)

    def _advanced(self, state: _State) -> _State:
        """Apply the gallery's changes. If many need embedding, they are left waiting."""
        roster = state.roster
        with self._store.snapshot():
            revision = self._store.revision()
            changes = self._store.templates.load(roster.stamp, state.revision.gallery)
        if revision == state.revision:
            return state
        entries = changes.entries
        missing = [entry for entry in entries if entry.vector is None and entry.passes]
        entries = [entry if entry.passes else entry._replace(vector=b"") for entry in entries]
        if 0 < len(missing) <= QUICK_PEOPLE:
            entries += self._embed(state, missing)
        return _State(roster.updated(entries, changes.forgotten), revision, state.scoring)

    def _rebuild(self, state: _State) -> None:
        roster = state.roster
        if waiting := list(roster.waiting.values()):
            roster = roster.updated(self._embed(state, self._progress(waiting)))
        roster = roster.refitted(_today())
        if self.deferred:
            roster.prepare()
        with self._catching_up:  # what changed meanwhile is caught up before any use
            self._state = state._replace(roster=roster)

    def _embed(self, state: _State, entries: Iterable[TemplateEntry]) -> list[TemplateEntry]:
        embedded = [self._embedded(state.roster.model, entry) for entry in entries]
        self._unsaved.append((state, embedded))
        return embedded

    def _embedded(self, model: Model, entry: TemplateEntry, strict: bool = False) -> TemplateEntry:
        passes = self._store.passes(entry.id)
        try:
            member = member_of(model, passes)
            if member is None and any(stored.origin == "enrolled" for stored in passes):
                raise ModelError("the model can use none of their passes. Choose another model")
        except ModelError as error:
            if strict:
                raise ModelError(f"{entry.name} cannot be embedded: {error}") from error
            member = None  # enrolled at a door with other plates: unknown here, but no outage
        return entry._replace(vector=member.to_bytes() if member else b"")

    def _save(self, stamp: str, entries: Sequence[TemplateEntry], wait: bool) -> None:
        for start in range(0, len(entries), SAVED_AT_ONCE):
            self._store.templates.save(stamp, entries[start : start + SAVED_AT_ONCE], wait)


def _needs_fit(roster: Roster, tolerated_change: float) -> bool:
    """A new day needs one too, since weights may have drifted further."""
    return len(roster.changed) > tolerated_change * len(roster) or roster.fitted_on != _today()


def _today() -> int:
    return int(time.time() // DAY_S)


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

    def follow(self) -> Decider:
        return Decider(self._rosters.current, self.stranger_percent, self.store.named)

    def identify(self, outcome: Pass | Rejection, candidates: int = 0) -> Decision:
        """Decide on one pass alone."""
        return self.follow().decide(outcome, candidates)

    def verify(self, name: str, outcome: Pass | Rejection) -> Decision:
        """Decide whether one pass is that of the person claimed."""
        return self.follow().verify(name, outcome)

    def verify_crossing(self, person_id: str, walks: Sequence[Pass], share: float = 1) -> Decision:
        """Decide whether a crossing is the claimed person's, at a share of the stranger rate."""
        decider = Decider(self._rosters.current, share * self.stranger_percent, self.store.named)
        return decider.decide_crossing(walks, person_id)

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
        numbered = enumerate(crossings_of(passes), 1)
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
