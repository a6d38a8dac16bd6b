"""Reading the log. It holds people's numbers, and their names are looked up when it is read.

Writing the log of attempts and alarms: appending, reviews and retention.
"""

import math
import os
import uuid
from collections.abc import Collection, Sequence
from datetime import date, timedelta
from functools import cache
from typing import Any, Literal, NamedTuple

from treadid.decision import Decision
from treadid.errors import GalleryError
from treadid.gait.step import Pass
from treadid.gallery.audit import AuditLog
from treadid.gallery.clock import DAY_S, Clock
from treadid.gallery.database import Database, among, where
from treadid.gallery.erasure import PEOPLE_COLUMNS
from treadid.gallery.facts import FactTable
from treadid.gallery.names import search_key
from treadid.gallery.people import existing_person, is_displaced, number_of, was_learnt_from
from treadid.gallery.steps import decode_crossing, encode_crossing

# Release 0.2 logged a crossing again when its answer changed, and marked the first `superseded`.
EventKind = Literal["walk", "superseded", "card", "alarm"]
# Migration 003 defines these. `named` includes every match that nothing has checked.
CrossingResult = Literal[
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
    kind: EventKind
    panel: str | None  # what the access panel made of it
    outcome: CrossingResult | None  # None if it does not count as a walk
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
        kind: EventKind | None = None,
        outcomes: Collection[CrossingResult] | None = None,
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
                was_learnt_from(fact.item, fact.value, event.id, event.pass_id)
                for fact in facts
                if not is_displaced(fact.value)
            )

        events = (Event._make((*row[:-2], bool(row[-2]), bool(row[-1]), False)) for row in rows)
        return [
            event._replace(in_template=True) if in_template(event) else event for event in events
        ]


__all__ = ["Event", "EventLog"]

PRUNED_AT_ONCE = 500


def new_event_id(at: float) -> str:
    """Return a UUID of version 7, which begins with the time in milliseconds."""
    octets = bytearray(max(int(at * 1000), 0).to_bytes(6) + os.urandom(10))
    octets[6], octets[8] = 0x70 | octets[6] & 0x0F, 0x80 | octets[8] & 0x3F
    return str(uuid.UUID(bytes=bytes(octets)))


class EventLog(EventQueries):
    def __init__(self, db: Database, facts: FactTable, audit: AuditLog, clock: Clock) -> None:
        super().__init__(db, facts)
        self._audit = audit
        self._clock = clock

    def append(
        self,
        decision: Decision | None,
        *,
        at: float | None = None,
        action: str | None = None,
        claimed_id: str | None = None,
        keep_steps: bool = False,
        kind: EventKind = "walk",
        reason: str | None = None,
        panel: str | None = None,
        amends: str | None = None,
    ) -> Event | None:
        """Log an event, unless it concerns someone who has been forgotten since it happened.

        A card or an alarm has no `decision`. An attempt has one event, so whatever joins it later
        `amends` that one.
        """
        named_id, withheld_id = decision and decision.person_id, decision and decision.withheld_id
        people = {"named": named_id, "claimed": claimed_id, "withheld": withheld_id}
        with self._db.writing():
            now = self._clock.note()
            at = now if at is None else at
            numbers = {role: who and number_of(self._db, who) for role, who in people.items()}
            if any(people[role] and not numbers[role] for role in people):
                return None
            row = {"kind": kind, "action": action, **numbers, **_columns_of(decision)}
            row["reason"] = reason or row["reason"]
            if amends and (earlier := self.get(amends)):
                self.drop_steps(amends)
                if not earlier.review:
                    row["days_enrolled"] = self._days_enrolled(claimed_id, at)
                return self._correct(amends, **row, steps_blob=self._kept(decision, keep_steps))
            event_id = new_event_id(at)
            row |= {"id": event_id, "time": at, "week": week_of(at), "panel": panel}
            row["days_enrolled"] = self._days_enrolled(claimed_id, at)
            self._db.insert("events", row | {"steps_blob": self._kept(decision, keep_steps)})
            return self.get(event_id)

    def review(self, event_id: str, actual_id: str | None, pass_id: str | None = None) -> Event:
        """Record who really walked; None is a stranger. This confirms or corrects the decision."""
        with self._db.writing():
            actual = number_of(self._db, actual_id)
            if actual_id is not None and actual is None:
                raise GalleryError("that person is not in the gallery. Choose another")
            event = self.existing(event_id)
            review = "confirmed" if actual_id == event.person_id else "corrected"
            self._note(review, event, actual_id)
            reviewed = self._correct(
                event_id,
                actual=actual,
                pass_id=pass_id,
                review=review,
                reviewed_at=self._clock.now(),
                days_enrolled=self._days_enrolled(actual_id, event.time),
            )
            return reviewed or event

    def clear_review(self, event_id: str, pass_id: str | None = None) -> None:
        """`pass_id` is of a pass that the event's card taught, if that stays."""
        with self._db.writing():
            if (event := self.get(event_id)) and (event.review or event.pass_id):
                self._note("review_undone", event, event.actual_id)
                cleared = dict.fromkeys(("actual", "review", "reviewed_at"))
                days = self._days_enrolled(event.claimed_id, event.time)
                self._correct(event_id, **cleared, pass_id=pass_id, days_enrolled=days)

    def extend_steps(self, event_id: str, walks: Sequence[Pass]) -> None:
        """Keep a whole crossing, in place of the passes that it had when it was answered."""
        with self._db.writing():
            if self._drop_steps(THE_EVENT, event_id):
                blob = self._db.put_blob(encode_crossing(walks))
                self._db.run(f"UPDATE events SET steps_blob = ?2 WHERE {THE_EVENT}", event_id, blob)

    def set_pass(self, event_id: str, pass_id: str) -> Event | None:
        """Note that the door has learnt from an event."""
        return self._correct(event_id, pass_id=pass_id)

    def mark_tried(self, event_id: str) -> None:
        self._db.run(f"UPDATE events SET tried = 1 WHERE {THE_EVENT}", event_id)

    def set_action(self, event_id: str, action: str) -> Event | None:
        """Correct what the log says the door did."""
        return self._correct(event_id, action=action)

    def set_panel(self, event_id: str, answer: str) -> Event | None:
        return self._correct(event_id, panel=answer)

    def drop_steps(self, event_id: str) -> None:
        self._drop_steps(THE_EVENT, event_id)

    def prune(self, retention_days: float) -> int:
        """Delete older events with their steps, a slice at a time, and return how many."""
        oldest = self._clock.read().confirmed - retention_days * DAY_S
        count = self._db.value("SELECT count(*) FROM events WHERE time < ?", oldest)
        delete = """DELETE FROM events WHERE number IN (
            SELECT number FROM events WHERE time < ? ORDER BY time LIMIT ?)"""
        self._db.in_slices(
            range(0, count, PRUNED_AT_ONCE), lambda _: self._db.run(delete, oldest, PRUNED_AT_ONCE)
        )
        self._db.run("DELETE FROM nameless_tallies WHERE week < ?", week_of(max(oldest, 0)))
        return count

    def prune_steps(self, days: float) -> int:
        """Delete the steps of older events but keep the events, and return how many had any."""
        return self._drop_steps("time < ?", self._clock.read().confirmed - days * DAY_S)

    def prune_strangers_steps(self, after_s: float) -> int:
        """Delete the steps of walks that were put down to a stranger some time ago."""
        reviewed_by = self._clock.read().confirmed - after_s
        return self._drop_steps("actual IS NULL AND reviewed_at < ?", reviewed_by)

    def oldest_time(self) -> float | None:
        return self._db.value("SELECT min(time) FROM events")

    def mark_sent(self, events: list[dict[str, Any]]) -> None:
        """Note that the site has these versions of some `unsent` events."""
        self._db.run_many(
            "UPDATE events SET sent_version = ? WHERE number = ? AND id = ?",
            [(event["version"], event["number"], event["id"]) for event in events],
        )

    def mark_all_unsent(self) -> None:
        self._db.run("UPDATE events SET sent_version = 0 WHERE sent_version > 0")

    def _kept(self, decision: Decision | None, keep_steps: bool) -> int | None:
        if not (keep_steps and decision and decision.walk):
            return None
        return self._db.put_blob(encode_crossing(decision.walks or [decision.walk]))

    def _drop_steps(self, where: str, value: object) -> int:
        def drop(row: tuple[int]) -> None:
            theirs = "SELECT steps_blob FROM events WHERE number = ?"
            self._db.run(f"DELETE FROM blobs WHERE number = ({theirs})", *row)
            self._db.run("UPDATE events SET steps_blob = NULL WHERE number = ?", *row)

        due = f"SELECT number FROM events WHERE steps_blob IS NOT NULL AND {where}"
        return self._db.in_slices(self._db.rows(due, value), drop)

    def _correct(self, event_id: str, **columns: object) -> Event | None:
        changes = ", ".join(f"{name} = ?{place}" for place, name in enumerate(columns, 2))
        with self._db.writing():
            self._db.run(
                f"UPDATE events SET {changes}, version = version + 1 WHERE {THE_EVENT}",
                event_id,
                *columns.values(),
            )
            return self.get(event_id)

    def _note(self, action: str, event: Event, actual_id: str | None) -> None:
        about = actual_id or event.person_id or event.claimed_id
        detail = "" if actual_id else "put down to a stranger"
        self._audit.record(action, detail, about)

    def _days_enrolled(self, person_id: str | None, at: float) -> int | None:
        """Count from their last enrolment before the walk, or else from when they were added."""
        if person_id is None:
            return None
        passes = (stored.fact.value for stored in self._facts.passes_of(person_id))
        times = [one["time"] for one in passes if one["origin"] == "enrolled" and one["time"] <= at]
        enrolled_at = max(times) if times else existing_person(self._db, person_id).enrolled_at
        return int(max(at - enrolled_at, 0) // DAY_S)


def _columns_of(decision: Decision | None) -> dict[str, Any]:
    if decision is None:
        return {"steps": 0, "crossing": 0, "simulated": False, "reason": None}
    return {
        "decision": decision.decision,
        "score": _finite(decision.score),
        "threshold": _finite(decision.threshold),
        "steps": decision.steps,
        "crossing": decision.crossing,
        "direction": decision.direction,
        "reason": decision.reason,
        "simulated": bool(decision.simulated),
    }


def _finite(value: float | None) -> float | None:
    """JSON has no infinity, so an event that held one could never be shown or sent to a site."""
    return float(value) if value is not None and math.isfinite(value) else None
