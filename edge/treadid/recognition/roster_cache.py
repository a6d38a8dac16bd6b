"""Keeps the roster in step with a gallery that other threads and processes change.

Catching up is quick: it applies who was forgotten, suspended or renamed, and embeds a few people.
Anything longer is a rebuild, made beside the roster in use: fitting the scorer again after people's
steps have changed, or embedding everyone after a change of model.
"""

import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from treadid.errors import ModelError
from treadid.gallery.clock import DAY_S
from treadid.gallery.store import Revision, Store
from treadid.gallery.templates import Entry
from treadid.model.runtime import Model
from treadid.recognition.members import member_of
from treadid.recognition.roster import Roster

QUICK_PEOPLE = 8  # as many as a walker may wait for, at a few milliseconds each
SAVED_AT_ONCE = 200  # the door cannot log while templates are being written
# Enrolment's checks keep the last fit until this share of people have changed. Fitting for each
# newcomer would make the time to enrol a crowd grow with its square.
TOLERATED_CHANGE = 0.05

# Wraps the people who are about to be embedded, to show progress.
Progress = Callable[[list[Entry]], Iterable[Entry]]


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
        self._unsaved: deque[tuple[_State, list[Entry]]] = deque()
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

    def _embed(self, state: _State, entries: Iterable[Entry]) -> list[Entry]:
        embedded = [self._embedded(state.roster.model, entry) for entry in entries]
        self._unsaved.append((state, embedded))
        return embedded

    def _embedded(self, model: Model, entry: Entry, strict: bool = False) -> Entry:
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

    def _save(self, stamp: str, entries: Sequence[Entry], wait: bool) -> None:
        for start in range(0, len(entries), SAVED_AT_ONCE):
            self._store.templates.save(stamp, entries[start : start + SAVED_AT_ONCE], wait)


def _needs_fit(roster: Roster, tolerated_change: float) -> bool:
    """A new day needs one too, since weights may have drifted further."""
    return len(roster.changed) > tolerated_change * len(roster) or roster.fitted_on != _today()


def _today() -> int:
    return int(time.time() // DAY_S)
