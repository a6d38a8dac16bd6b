"""The audit log of who changed what. An entry is written in the transaction of its change."""

import getpass
import os
import uuid
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, NamedTuple

from treadid.gallery.clock import Clock
from treadid.gallery.database import Database, among, seal, unseal, where
from treadid.gallery.facts import Via
from treadid.gallery.names import search_key

_IMPORT_BEGUN = "SELECT number FROM audit WHERE action = 'import_begun'"

_actor: ContextVar[tuple[str, Via] | None] = ContextVar("actor", default=None)


@contextmanager
def acting_as(actor: str, via: Via) -> Iterator[None]:
    """Attribute this thread's or task's changes to someone. The default is `system_user`."""
    token = _actor.set((actor, via))
    try:
        yield
    finally:
        _actor.reset(token)


def current_actor() -> tuple[str, Via]:
    """Return who is making changes in this thread or task, and through what."""
    return _actor.get() or (system_user(), "command")


def system_user() -> str:
    """Return the name of the user who runs this process, or who called sudo to run it."""
    try:
        return os.environ.get("SUDO_USER") or getpass.getuser()
    except (KeyError, OSError):  # a container may run as a user who has no name
        return f"user {os.getuid()}"


class AuditEntry(NamedTuple):
    number: int  # rises as entries are written; for paging
    id: str
    time: float
    actor: str
    via: Via
    action: str
    person_id: str | None  # None if the change was about nobody, or they have been forgotten
    person: str | None
    detail: str | None


class AuditLog:
    def __init__(self, db: Database, clock: Clock) -> None:
        self._db = db
        self._clock = clock

    def record(self, action: str, detail: str = "", person_id: str | None = None) -> None:
        """Log a change by the current actor.

        Give `person_id` whenever `detail` says something about a person, so that forgetting them
        erases it.
        """
        actor, via = current_actor()
        entry_id, now = str(uuid.uuid4()), self._clock.now()
        self.add(AuditEntry(0, entry_id, now, actor, via, action, person_id, None, detail))

    def add(self, entry: AuditEntry) -> None:
        """Write a ready-made entry, such as a backup's.

        If its person is not in this gallery, the entry is stored without them and without its
        detail.
        """
        person, detail = None, entry.detail.encode() if entry.detail else None
        with self._db.writing():
            if entry.person_id is not None:
                found = "SELECT number, key FROM people WHERE id = ?"
                ((person, key),) = self._db.rows(found, entry.person_id) or [(None, None)]
                detail = detail and key and seal(key, detail)
            row = {name: getattr(entry, name) for name in ("id", "time", "actor", "via", "action")}
            self._db.insert("audit", row | {"person": person, "detail": detail})

    def page(
        self,
        before: int | None = None,
        limit: int | None = 50,
        person_id: str | None = None,
        actions: Collection[str] | None = None,
        *,
        actor: str | None = None,
        since: float | None = None,
        until: float | None = None,
        from_lists: bool | None = None,
        of_import: int | None = None,
    ) -> list[AuditEntry]:
        """Return entries, newest first. `before` is the number of the previous page's last.

        `of_import` is the number of an entry about an import, and selects the changes that the rows
        of that list made.
        """
        # An import's entries lie between its own `import_begun` and the next one, if there is one.
        own_start = f"({_IMPORT_BEGUN} AND number <= ? ORDER BY number DESC)"
        next_start = f"ifnull(({_IMPORT_BEGUN} AND number > ? ORDER BY number), 1 << 62)"
        filters = {
            "audit.number < ?": before,
            "person = (SELECT number FROM people WHERE id = ?)": person_id,
            **among("action", actions),
            "actor = ?": actor,
            "time >= ?": since,
            "time < ?": until,
            "(via = 'list') = ?": True if of_import is not None else from_lists,
            f"audit.number > {own_start}": of_import,
            f"audit.number < {next_start}": of_import,
        }
        condition, values = where(filters)
        rows = self._db.rows(
            f"""SELECT audit.number, audit.id, time, actor, via, action, people.id, name,
                   iif(people.number IS person, detail, NULL), key
               FROM audit LEFT JOIN people ON people.number = person
               WHERE {condition}
               ORDER BY audit.number DESC LIMIT ifnull(?, -1)""",
            *values,
            limit,
        )
        return list(map(_entry, rows))

    def actors(self) -> list[str]:
        """Return everyone who has made a change, those who have since been removed included."""
        actors = [actor for (actor,) in self._db.rows("SELECT DISTINCT actor FROM audit")]
        return sorted(actors, key=search_key)


def _entry(row: Any) -> AuditEntry:
    *fields, detail, key = row
    text = detail and (unseal(key, detail) if key else detail).decode()
    return AuditEntry._make((*fields, text))
