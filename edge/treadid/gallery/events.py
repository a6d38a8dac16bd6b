"""The door's log of attempts and alarms: reading, appending, reviews and retention.

A row refers to people by number, and their names are looked up when it is read. So a rename or an
erasure need not rewrite the log.
"""

import math
import os
import uuid
from collections.abc import Collection, Iterator, Sequence
from datetime import date, datetime, timedelta, tzinfo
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

# "walk" is an attempt with a crossing. Only release 0.2 wrote `superseded`, for the first entry of
# a crossing that it logged again with another answer.
EventKind = Literal["walk", "superseded", "card", "alarm"]
# How recognition fared on a crossing, whatever the door then did. The events' column `outcome`
# works it out: see migrations/003.sql.
CrossingResult = Literal[
    "named",  # a match that was right, or that no card or review has checked
    "misnamed",  # a member was taken for another member
    "stranger_named",  # a stranger was taken for a member
    "missed",  # a member was not recognised
    "stranger_unknown",  # a stranger was rightly not recognised
    "unknown",  # not recognised, with no card or review to say who walked
    "rejected",  # the crossing could not be scored
    "card_refused",  # the crossing did not confirm the card, and nobody has said who walked
    "card_in_doubt",  # the door could not tell which crossing belonged to the card
]
Check = Literal["card", "review"]  # what shows who really walked

PRUNED_AT_ONCE = 500

_FIRST_DAY = date(1970, 1, 1)
# Matches the event whose id is the statement's first value. The index is on the id's prefix.
_THE_EVENT = "substr(events.id, 1, 13) = substr(?1, 1, 13) AND events.id = ?1"
_NUMBER = "(SELECT number FROM people WHERE id = ?)"
# The person who seems to have walked: as reviewed, or else as named, or else as claimed.
_WALKER = "iif(review IS NULL, ifnull(named, claimed), actual)"


class Event(NamedTuple):
    number: int  # rises as events are logged; for paging
    id: str
    time: float  # seconds since 1970
    decision: str | None  # "match", "unknown" or "rejected"; None for a card or an alarm
    person_id: str | None  # who was named
    person: str | None
    claimed_id: str | None  # whose card was shown
    claimed: str | None
    actual_id: str | None  # who the operator says it was
    actual: str | None
    review: (
        Literal["confirmed", "corrected"] | None
    )  # whether the operator agreed with the decision
    pass_id: str | None  # a pass that was learnt from it, and may have been removed since
    score: float | None
    threshold: float | None
    steps: int
    crossing: int
    direction: str | None
    reason: str | None
    action: str | None  # what the door did: the value of a `door.outcomes.Outcome`
    kind: EventKind
    panel: str | None  # what the access panel made of it
    result: CrossingResult | None  # None if it is left out of the tallies
    checked_by: Check | None
    simulated: bool
    has_steps: bool
    in_template: bool = False  # a pass that was learnt from it is still in use

    @property
    def taught_id(self) -> str | None:
        """The person who gained a pass from this event, by its review or else by its card."""
        return (self.actual_id or self.claimed_id) if self.pass_id else None


# The conditions hide a forgotten person's events until `erasure.wipe` has deleted them.
_WITH_PEOPLE = """events
    LEFT JOIN people named_one ON named_one.number = named
    LEFT JOIN people claimed_one ON claimed_one.number = claimed
    LEFT JOIN people actual_one ON actual_one.number = actual
    LEFT JOIN people withheld_one ON withheld_one.number = withheld
    WHERE named_one.number IS named AND claimed_one.number IS claimed
        AND actual_one.number IS actual AND withheld_one.number IS withheld"""
_SELECT_EVENTS = f"""
    SELECT events.number, events.id, time, decision, named_one.id AS person_id,
        named_one.name AS person, claimed_one.id AS claimed_id, claimed_one.name AS claimed,
        actual_one.id AS actual_id, actual_one.name AS actual, review, pass_id, score, threshold,
        steps, crossing, direction, reason, action, kind, panel, outcome, checked_by, simulated,
        steps_blob IS NOT NULL
    FROM {_WITH_PEOPLE}"""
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
    FROM {_WITH_PEOPLE}"""


# SQLite writes the lines of a CSV file, because it can do so without holding up the door's threads.
_CSV_PAGE = 2000  # events; Python then needs a few milliseconds to add their local times
_TEXT = '"%w"'  # in SQLite's printf, %w doubles any double quotes
_BARE = "%s"
# A leading apostrophe keeps a spreadsheet from running a name as a formula.
_SAFE_NAME = "iif({0} GLOB '[-=+@]*', char(39) || {0}, {0})"
# The columns after `time`, each with its format and its SQL.
_CSV_CELLS = {
    "decision": (_TEXT, "decision"),
    "person": (_TEXT, _SAFE_NAME.format("person")),
    "score": (_BARE, "score"),
    "threshold": (_BARE, "threshold"),
    "steps": (_BARE, "steps"),
    "direction": (_TEXT, "direction"),
    "reason": (_TEXT, "reason"),
    "door": (_TEXT, "action"),
    "claimed": (_TEXT, _SAFE_NAME.format("claimed")),
    "review": (_TEXT, "review"),
    "actual": (_TEXT, _SAFE_NAME.format("actual")),
    "simulated": (_BARE, "iif(simulated, 'True', 'False')"),
    "id": (_TEXT, "id"),
    "kind": (_TEXT, "kind"),
    "panel": (_TEXT, "panel"),
}
_CSV_FORMATS = ",".join(form for form, _ in _CSV_CELLS.values())
_CSV_VALUES = ", ".join(f"ifnull({value}, '')" for _, value in _CSV_CELLS.values())
# No cell can hold a line break: names have no control characters, and the rest are codes.
_CSV_LINES = (
    f"min(number), group_concat(printf('%.6f,{_CSV_FORMATS}', time, {_CSV_VALUES}), char(10))"
)


def week_of(time: float) -> int:
    """Return the week of a time: its Monday by the local calendar, in days since 1970."""
    return _week_holding(date.fromtimestamp(time))


def _week_holding(day: date) -> int:
    return (day - timedelta(days=day.weekday()) - _FIRST_DAY).days


def new_event_id(at: float) -> str:
    """Return a UUID of version 7, which begins with the time in milliseconds."""
    octets = bytearray(max(int(at * 1000), 0).to_bytes(6) + os.urandom(10))
    octets[6], octets[8] = 0x70 | octets[6] & 0x0F, 0x80 | octets[8] & 0x3F
    return str(uuid.UUID(bytes=bytes(octets)))


class EventLog:
    def __init__(self, db: Database, facts: FactTable, audit: AuditLog, clock: Clock) -> None:
        self._db = db
        self._facts = facts
        self._audit = audit
        self._clock = clock

    def get(self, event_id: str) -> Event | None:
        rows = self._db.rows(f"{_SELECT_EVENTS} AND {_THE_EVENT}", event_id)
        return self._events(rows)[0] if rows else None

    def existing(self, event_id: str) -> Event:
        """As `get`, but raise GalleryError if there is no such event."""
        if (event := self.get(event_id)) is None:
            raise GalleryError("that event is no longer in the log. Reload it")
        return event

    def page(self, **criteria: Any) -> list[Event]:
        """Return events, newest first. The criteria are those of `_select`."""
        return self._events(self._select("*", **criteria))

    def as_csv(self, zone: tzinfo, **criteria: Any) -> Iterator[bytes]:
        """Yield a CSV file of events in pieces, so that no log is too long for the memory.

        The first query runs before the header is yielded, so a caller can still report its failure.
        """
        ((last, lines),) = self._select(_CSV_LINES, **criteria, limit=_CSV_PAGE)
        header = ",".join(f'"{name}"' for name in ("time", *_CSV_CELLS))
        # Excel takes a file for UTF-8 only if it begins with the byte order mark.
        yield f"{header}\r\n".encode("utf-8-sig")
        while lines:
            yield "".join([_with_local_time(line, zone) for line in lines.split("\n")]).encode()
            ((last, lines),) = self._select(_CSV_LINES, **criteria, before=last, limit=_CSV_PAGE)

    def passes(self, event_id: str) -> list[Pass]:
        """Return the passes of an event's crossing, if they were kept."""
        with self._db.reading():
            blob = self._db.value(f"SELECT steps_blob FROM events WHERE {_THE_EVENT}", event_id)
            data = self._db.blob(blob)
        return [] if data is None else decode_crossing(data)

    def card_was_misused(self, person_id: str, since: float) -> bool:
        """Say whether a person's card came with a crossing that failed, or was someone else's."""
        misused = "iif(review IS NULL, outcome = 'card_refused', actual IS NOT claimed)"
        theirs = f"SELECT 1 FROM events WHERE time >= ? AND claimed = {_NUMBER}"
        return bool(self._db.rows(f"{theirs} AND {misused} LIMIT 1", since, person_id))

    def untried(self, limit: int) -> list[Event]:
        """Return the oldest crossings of known members that no impostor trial has used yet."""
        due = "steps_blob IS NOT NULL AND walker IS NOT NULL AND kind = 'walk' AND NOT tried"
        rows = self._db.rows(f"{_SELECT_EVENTS} AND {due} ORDER BY time LIMIT ?", limit)
        return self._events(rows)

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
        """Log an event and return it, or None if someone in it has been forgotten meanwhile.

        `action` is the door's outcome. A card or an alarm has no `decision`. An attempt has only
        one event, so a card or a crossing that joins it later gives that event's id as `amends`.
        """
        named_id, withheld_id = decision and decision.person_id, decision and decision.withheld_id
        # `withheld` is a suspended person, who was recognised but whom the door does not name.
        people = {"named": named_id, "claimed": claimed_id, "withheld": withheld_id}
        with self._db.writing():
            now = self._clock.note()
            at = now if at is None else at
            numbers = {role: who and number_of(self._db, who) for role, who in people.items()}
            if any(people[role] and not numbers[role] for role in people):
                return None
            row = {"kind": kind, "action": action, **numbers, **_columns_of(decision)}
            row["reason"] = reason or row["reason"]
            earlier = self.get(amends) if amends else None
            if not (earlier and earlier.review):  # a review has set this for who really walked
                row["days_enrolled"] = self._days_enrolled(claimed_id, at)
            if earlier:
                self._drop_steps(_THE_EVENT, earlier.id)
            row["steps_blob"] = self._store_steps(decision, keep_steps)
            if earlier:
                return self._correct(earlier.id, **row)
            event_id = new_event_id(at)
            row |= {"id": event_id, "time": at, "week": week_of(at), "panel": panel}
            self._db.insert("events", row)
            return self.get(event_id)

    def review(self, event_id: str, actual_id: str | None, pass_id: str | None = None) -> Event:
        """Record who really walked; None is a stranger. This confirms or corrects the decision."""
        with self._db.writing():
            actual = number_of(self._db, actual_id)
            if actual_id is not None and actual is None:
                raise GalleryError("that person is not in the gallery. Choose another")
            event = self.existing(event_id)
            review = "confirmed" if actual_id == event.person_id else "corrected"
            self._audit_review(review, event, actual_id)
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
        """Undo a review. `pass_id` is a pass that the event's card taught, if that one stays."""
        with self._db.writing():
            if (event := self.get(event_id)) and (event.review or event.pass_id):
                self._audit_review("review_undone", event, event.actual_id)
                cleared = dict.fromkeys(("actual", "review", "reviewed_at"))
                days = self._days_enrolled(event.claimed_id, event.time)
                self._correct(event_id, **cleared, pass_id=pass_id, days_enrolled=days)

    def extend_steps(self, event_id: str, passes: Sequence[Pass]) -> None:
        """Replace an event's kept passes with those of its whole crossing, once that has ended."""
        with self._db.writing():
            if self._drop_steps(_THE_EVENT, event_id):
                blob = self._db.put_blob(encode_crossing(passes))
                self._db.run(
                    f"UPDATE events SET steps_blob = ?2 WHERE {_THE_EVENT}", event_id, blob
                )

    def set_pass(self, event_id: str, pass_id: str) -> Event | None:
        """Note that the door has learnt from an event."""
        return self._correct(event_id, pass_id=pass_id)

    def mark_tried(self, event_id: str) -> None:
        """Record that an impostor trial has used an event's crossing."""
        self._db.run(f"UPDATE events SET tried = 1 WHERE {_THE_EVENT}", event_id)

    def set_action(self, event_id: str, action: str) -> Event | None:
        """Correct what the log says the door did."""
        return self._correct(event_id, action=action)

    def set_panel(self, event_id: str, answer: str) -> Event | None:
        """Record the access panel's answer to an event."""
        return self._correct(event_id, panel=answer)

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
        """Delete the steps of crossings that were reviewed as a stranger's over `after_s` ago."""
        reviewed_by = self._clock.read().confirmed - after_s
        return self._drop_steps("actual IS NULL AND reviewed_at < ?", reviewed_by)

    def oldest_time(self) -> float | None:
        return self._db.value("SELECT min(time) FROM events")

    def _select(
        self,
        columns: str,
        *,
        event_id: str | None = None,
        decision: str | None = None,
        kind: EventKind | None = None,
        results: Collection[CrossingResult] | None = None,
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
        """Select `columns` from a page of events. `before` is the previous page's last number.

        `person_id` is who walked: as reviewed, or else as named or claimed. `search` is part of
        that person's name. `mentioning` is anyone whom the event refers to. Weeks run from Monday,
        as in the tallies.
        """
        filters = {
            _THE_EVENT: event_id,  # first, because it refers to its value as ?1
            "decision = ?": decision,
            "kind = ?": kind,
            **among("outcome", results),
            "checked_by = ?": checked_by,
            "(review IS NOT NULL) = ?": reviewed,
            "simulated = ?": simulated,
            f"{_NUMBER} = {_WALKER}": person_id,
            f"{_WALKER} IN (SELECT number FROM people WHERE instr(search_key, ?))": (
                search and search_key(search)
            ),
            "week >= ?": first_week and _week_holding(first_week),
            "week <= ?": last_week and _week_holding(last_week),
            f"{_NUMBER} IN ({', '.join(PEOPLE_COLUMNS)})": mentioning,
            # The plus keeps SQLite off the index of times, whose rows it would sort for each page.
            "+time >= ?": since,
            "+time < ?": until,
            "events.number < ?": before,
        }
        condition, values = where(filters)
        page = f"{_SELECT_EVENTS} AND {condition} ORDER BY events.number DESC LIMIT ?"
        return self._db.rows(
            f"SELECT {columns} FROM ({page})", *values, -1 if limit is None else limit
        )

    def _events(self, rows: list[Any]) -> list[Event]:
        """Turn rows of `_SELECT_EVENTS` into events.

        A pass can leave a template in many ways, so `in_template` is looked up and never stored.
        """
        passes_of = cache(self._facts.passes_of)

        def in_template(event: Event) -> bool:
            person_id = event.taught_id
            facts = (stored.fact for stored in passes_of(person_id)) if person_id else ()
            return any(
                was_learnt_from(fact.item, fact.value, event.id, event.pass_id)
                for fact in facts
                if not is_displaced(fact.value)
            )

        # The last two columns, `simulated` and `has_steps`, come from SQLite as 0 or 1.
        events = (Event._make((*row[:-2], bool(row[-2]), bool(row[-1]), False)) for row in rows)
        return [
            event._replace(in_template=True) if in_template(event) else event for event in events
        ]

    def _store_steps(self, decision: Decision | None, keep_steps: bool) -> int | None:
        """Store a decision's passes if they are to be kept, and return their blob's number."""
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
        """Change some columns, and raise the event's version so that it goes to the site again."""
        changes = ", ".join(f"{name} = ?{place}" for place, name in enumerate(columns, 2))
        with self._db.writing():
            self._db.run(
                f"UPDATE events SET {changes}, version = version + 1 WHERE {_THE_EVENT}",
                event_id,
                *columns.values(),
            )
            return self.get(event_id)

    def _audit_review(self, action: str, event: Event, actual_id: str | None) -> None:
        about = actual_id or event.person_id or event.claimed_id
        detail = "" if actual_id else "put down to a stranger"
        self._audit.record(action, detail, about)

    def _days_enrolled(self, person_id: str | None, at: float) -> int | None:
        """Return the days from a person's last enrolment before `at`, or from their being added."""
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


def _with_local_time(line: str, zone: tzinfo) -> str:
    """Finish a line of CSV, whose first cell SQLite wrote in seconds since 1970."""
    seconds, _, rest = line.partition(",")
    local = datetime.fromtimestamp(float(seconds), zone).isoformat("T", "milliseconds")
    return f'"{local}",{rest}\r\n'


def _finite(value: float | None) -> float | None:
    """Return None for a value that is not finite, which JSON could not show or send to a site."""
    return float(value) if value is not None and math.isfinite(value) else None
