"""Reading the log. It holds people's numbers, and their names are looked up when it is read."""

from collections.abc import Collection
from datetime import date, timedelta
from functools import cache
from typing import Any, Literal, NamedTuple

from treadid.errors import GalleryError
from treadid.gait.step import Pass
from treadid.gallery.database import Database
from treadid.gallery.erasure import PEOPLE_COLUMNS
from treadid.gallery.fact_table import FactTable
from treadid.gallery.filters import among, where
from treadid.gallery.names import search_key
from treadid.gallery.records import is_displaced, is_lesson_of
from treadid.gallery.steps import decode_crossing

# Release 0.2 logged a crossing again when its answer changed, and marked the first `superseded`.
Kind = Literal["walk", "superseded", "card", "alarm"]
# Migration 003 defines these. `named` includes every match that nothing has checked.
Outcome = Literal[
    "named",
    "misnamed",
    "stranger_named",
    "missed",
    "stranger_unknown",
    "unknown",
    "rejected",
    "card_refused",  # its walk did not confirm it, and nobody has said whose walk that was
    "card_in_doubt",  # the door could not tell which walk was the card's
]
Check = Literal["card", "review"]

FIRST_DAY = date(1970, 1, 1)
# The event whose id is the statement's first value.
THE_EVENT = "substr(events.id, 1, 13) = substr(?1, 1, 13) AND events.id = ?1"
NUMBER = "(SELECT number FROM people WHERE id = ?)"
WALKER = "iif(review IS NULL, ifnull(named, claimed), actual)"


class Event(NamedTuple):
    number: int  # rises as events are logged; for paging
    id: str
    time: float  # seconds since 1970
    decision: str | None  # None for a card or an alarm
    person_id: str | None  # who was named
    person: str | None
    claimed_id: str | None  # whose card was shown
    claimed: str | None
    actual_id: str | None  # who the operator says it was
    actual: str | None
    review: Literal["confirmed", "corrected"] | None
    pass_id: str | None  # a pass that the gallery gained from it, and may have lost since
    score: float | None
    threshold: float | None
    steps: int
    crossing: int
    direction: str | None
    reason: str | None
    action: str | None  # what the door did, as a code
    kind: Kind
    panel: str | None  # what the access panel made of it
    outcome: Outcome | None  # None if it does not count as a walk
    checked_by: Check | None
    simulated: bool
    has_steps: bool
    in_template: bool = False  # the gallery still uses a pass that it taught

    @property
    def taught_id(self) -> str | None:
        """The person who gained a pass from this event, by its review or else by its card."""
        return (self.actual_id or self.claimed_id) if self.pass_id else None


# A forgotten person's events are left out until they have been deleted.
WITH_PEOPLE = """events
    LEFT JOIN people named_one ON named_one.number = named
    LEFT JOIN people claimed_one ON claimed_one.number = claimed
    LEFT JOIN people actual_one ON actual_one.number = actual
    LEFT JOIN people withheld_one ON withheld_one.number = withheld
    WHERE named_one.number IS named AND claimed_one.number IS claimed
        AND actual_one.number IS actual AND withheld_one.number IS withheld"""
SELECT_EVENTS = f"""
    SELECT events.number, events.id, time, decision, named_one.id AS person_id,
        named_one.name AS person, claimed_one.id AS claimed_id, claimed_one.name AS claimed,
        actual_one.id AS actual_id, actual_one.name AS actual, review, pass_id, score, threshold,
        steps, crossing, direction, reason, action, kind, panel, outcome, checked_by, simulated,
        steps_blob IS NOT NULL
    FROM {WITH_PEOPLE}"""
# An event as it goes to another gallery or to a site, where people are known by their UUIDs.
PLAIN_COLUMNS = (
    *("id", "time", "kind", "decision", "review", "reviewed_at", "pass_id", "score", "threshold"),
    *("steps", "crossing", "direction", "reason", "action", "panel", "simulated", "week"),
    *("days_enrolled", "tried", "version"),
)
PEOPLE_IDS = ("person_id", "claimed_id", "actual_id", "withheld_id")
SELECT_PORTABLE = f"""
    SELECT events.number, steps_blob, events.{", ".join(PLAIN_COLUMNS)},
        named_one.id AS person_id, claimed_one.id AS claimed_id, actual_one.id AS actual_id,
        withheld_one.id AS withheld_id
    FROM {WITH_PEOPLE}"""


def week_of(time: float) -> int:
    """Return the Monday on or before a time by the local calendar, in days since 1970."""
    return week_holding(date.fromtimestamp(time))


def week_holding(day: date) -> int:
    return (day - timedelta(days=day.weekday()) - FIRST_DAY).days


class EventQueries:
    def __init__(self, db: Database, facts: FactTable) -> None:
        self._db = db
        self._facts = facts

    def get(self, event_id: str) -> Event | None:
        rows = self._db.rows(f"{SELECT_EVENTS} AND {THE_EVENT}", event_id)
        return self._events(rows)[0] if rows else None

    def existing(self, event_id: str) -> Event:
        if (event := self.get(event_id)) is None:
            raise GalleryError("that event is no longer in the log. Reload it")
        return event

    def page(self, **criteria: Any) -> list[Event]:
        """Return events, last logged first. `select` has the criteria."""
        return self._events(self.select("*", **criteria))

    def select(
        self,
        columns: str,
        *,
        event_id: str | None = None,
        decision: str | None = None,
        kind: Kind | None = None,
        outcomes: Collection[Outcome] | None = None,
        checked_by: Check | None = None,
        reviewed: bool | None = None,
        simulated: bool | None = None,
        person_id: str | None = None,
        search: str | None = None,
        mentioning: str | None = None,
        first_week: date | None = None,
        last_week: date | None = None,
        since: float | None = None,
        until: float | None = None,
        before: int | None = None,
        limit: int | None = 100,
    ) -> list[Any]:
        """Return SQL over the fields of a page of events. `before` is the previous page's last.

        `person_id` is who walked: as reviewed, else named or claimed. `search` is part of their
        name, and `mentioning` is any of those people. Weeks are those that the tallies count by.
        """
        filters = {
            THE_EVENT: event_id,  # it comes first, as it is about the statement's first value
            "decision = ?": decision,
            "kind = ?": kind,
            **among("outcome", outcomes),
            "checked_by = ?": checked_by,
            "(review IS NOT NULL) = ?": reviewed,
            "simulated = ?": simulated,
            f"{NUMBER} = {WALKER}": person_id,
            f"{WALKER} IN (SELECT number FROM people WHERE instr(search_key, ?))": (
                search and search_key(search)
            ),
            "week >= ?": first_week and week_holding(first_week),
            "week <= ?": last_week and week_holding(last_week),
            f"{NUMBER} IN ({', '.join(PEOPLE_COLUMNS)})": mentioning,
            # The plus keeps SQLite off the index of times, whose rows it would sort for each page.
            "+time >= ?": since,
            "+time < ?": until,
            "events.number < ?": before,
        }
        condition, values = where(filters)
        page = f"{SELECT_EVENTS} AND {condition} ORDER BY events.number DESC LIMIT ?"
        return self._db.rows(
            f"SELECT {columns} FROM ({page})", *values, -1 if limit is None else limit
        )

    def walks(self, event_id: str) -> list[Pass]:
        """Return the passes of an event's crossing, if they were kept."""
        with self._db.reading():
            blob = self._db.value(f"SELECT steps_blob FROM events WHERE {THE_EVENT}", event_id)
            data = self._db.blob(blob)
        return [] if data is None else decode_crossing(data)

    def card_was_misused(self, person_id: str, since: float) -> bool:
        """Whether a person's card came with a walk that was refused, or reviewed as another's."""
        misused = "iif(review IS NULL, outcome = 'card_refused', actual IS NOT claimed)"
        found = f"SELECT 1 FROM events WHERE time >= ? AND claimed = {NUMBER} AND {misused} LIMIT 1"
        return bool(self._db.rows(found, since, person_id))

    def untried(self, limit: int) -> list[Event]:
        """Return members' checked crossings that have not yet been tried as an impostor's."""
        due = "steps_blob IS NOT NULL AND walker IS NOT NULL AND kind = 'walk' AND NOT tried"
        rows = self._db.rows(f"{SELECT_EVENTS} AND {due} ORDER BY time LIMIT ?", limit)
        return self._events(rows)

    def unsent(self, limit: int) -> list[dict[str, Any]]:
        """Return the oldest events that the site lacks, or has in an earlier version."""
        unsent = f"{SELECT_PORTABLE} AND sent_version < version ORDER BY events.number LIMIT ?"
        return list(self._db.records(unsent, limit))

    def count_unsent(self) -> int:
        return self._db.value("SELECT count(*) FROM events WHERE sent_version < version")

    def _events(self, rows: list[Any]) -> list[Event]:
        """A pass can leave a template in many ways, so its event asks the template itself."""
        passes_of = cache(self._facts.passes_of)

        def in_template(event: Event) -> bool:
            person_id = event.taught_id
            facts = (stored.fact for stored in passes_of(person_id)) if person_id else ()
            return any(
                is_lesson_of(fact.item, fact.value, event.id, event.pass_id)
                for fact in facts
                if not is_displaced(fact.value)
            )

        events = (Event._make((*row[:-2], bool(row[-2]), bool(row[-1]), False)) for row in rows)
        return [
            event._replace(in_template=True) if in_template(event) else event for event in events
        ]
