"""Writing the log of attempts and alarms: appending, reviews and retention."""

import math
import os
import uuid
from collections.abc import Sequence
from typing import Any

from treadid.decision import Decision
from treadid.errors import GalleryError
from treadid.gait.step import Pass
from treadid.gallery.audit import AuditLog
from treadid.gallery.clock import DAY_S, Clock
from treadid.gallery.database import Database
from treadid.gallery.event_queries import THE_EVENT, Event, EventQueries, Kind, week_of
from treadid.gallery.fact_table import FactTable
from treadid.gallery.records import existing_person, number_of
from treadid.gallery.steps import encode_crossing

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
        kind: Kind = "walk",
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
