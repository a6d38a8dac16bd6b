"""Moving a gallery's rows from the tables of format 2 into those of format 3."""

import time
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from typing import Any

from treadid.gallery.audit import AuditEntry, AuditLog
from treadid.gallery.clock import Clock
from treadid.gallery.database import Database
from treadid.gallery.facts import Fact, Rank, loosens
from treadid.gallery.merge import GALLERY, Facts
from treadid.gallery.migrations import old_formats
from treadid.gallery.migrations.old_formats import GALLERY_RANK, forgetting, old_fact

_SET_ASIDE = (
    *("state", "people", "forgotten", "passes", "blobs", "events", "cards", "accounts", "audit"),
    *("removed", "outbox"),
)
_DERIVED = ("templates", "mentions", "tallies", "person_tallies")
# For each topic: the kind of entry in format 2's outbox that may concern it, and the action in the
# audit log that does.
_QUEUED_AS = {
    "name": ("name", "renamed"),
    "barred": ("allowed_in", "barred"),
    "suspended": ("suspended", "suspended"),
    "last_day": ("membership", "end_date_set"),
    "entry": ("membership", "entry_set"),
    "consent": ("membership", "entry_set"),
    "consent_note": ("membership", "consent_noted"),
    "role": ("account", "account_changed"),
    "password": ("account", "account_changed"),
}
_EVENT_COLUMNS = """number, id, time, kind, decision, review, reviewed_at, pass_id, score,
    threshold, steps, crossing, direction, reason, action, panel, simulated, week, days_enrolled,
    version, sent_version"""


def set_aside(db: Database) -> None:
    """Rename format 2's tables to `old_...`, and drop its indexes, triggers and derived tables."""
    for kind, name in db.rows(
        "SELECT type, name FROM sqlite_schema WHERE type != 'table' AND sql IS NOT NULL"
    ):
        db.run(f"DROP {kind} IF EXISTS {name}")
    for table in _DERIVED:
        db.run(f"DROP TABLE {table}")
    for table in _SET_ASIDE:
        db.run(f"ALTER TABLE {table} RENAME TO old_{table}")


def move_rows(db: Database) -> None:
    """Fill the new tables from those that were set aside, and then drop those."""
    db.run("INSERT INTO state SELECT revision, scoring_revision, 0, 0, 0 FROM old_state")
    # Start from the last time in either log, so that a leap of the clock since then is not taken as
    # confirmed.
    logged = (db.value(f"SELECT max(time) FROM {log}") for log in ("old_events", "old_audit"))
    last_seen = max(filter(None, logged), default=time.time())
    db.run("INSERT INTO clock VALUES (?, 0, ?)", last_seen, min(last_seen, time.time()))
    clock = Clock(db)
    facts, old = Facts(db, clock), _OldGallery(db)
    facts.merge(old.common_facts())
    for person in list(db.records("SELECT * FROM old_people ORDER BY number")):
        facts.merge(old.facts_of(person))
    _move_model(db, old)
    _move_events(db, old)
    audit = AuditLog(db, clock)
    for row in db.records("SELECT * FROM old_audit ORDER BY number"):
        audit.add(AuditEntry(person=None, **row))
    unwiped = "old_forgotten.revision > scrubbed_revision"
    if db.value(f"SELECT 1 FROM old_forgotten, old_state WHERE {unwiped}"):
        db.run("UPDATE state SET erased_revision = revision")
    db.run("UPDATE site SET seen = 0")
    for table in _SET_ASIDE:
        db.run(f"DROP TABLE old_{table}")


def _move_model(db: Database, old: "_OldGallery") -> None:
    """Keep the chosen model, but not format 2's "adaptations".

    Those were fitted to people, and so are personal data. They go when `old_blobs` is dropped.
    """
    db.run("DELETE FROM scoring WHERE name != 'model'")
    if (number := db.value("SELECT data_blob FROM scoring")) is not None:
        db.run("UPDATE scoring SET data_blob = ?", db.put_blob(old.take_blob(number)))


def _move_events(db: Database, old: "_OldGallery") -> None:
    """Copy the events, except blanked rows and those of people whose erasure was cut short."""
    columns = {"named": "person_id", "claimed": "claimed_id", "actual": "actual_id"}
    columns |= {"withheld": "withheld_id"}
    numbers = [f"(SELECT number FROM people WHERE id = {old_id})" for old_id in columns.values()]
    known = [f"({name} IS NULL OR {name} IN (SELECT id FROM people))" for name in columns.values()]
    db.run(
        f"""INSERT INTO events ({_EVENT_COLUMNS}, {", ".join(columns)})
            SELECT {_EVENT_COLUMNS}, {", ".join(numbers)} FROM old_events
            WHERE id IS NOT NULL AND {" AND ".join(known)}"""
    )
    # Format 2 logged a card or an alarm as a rejected crossing.
    db.run("UPDATE events SET decision = NULL WHERE kind IN ('card', 'alarm')")
    with_steps = """SELECT number, old_events.steps_blob FROM old_events JOIN events USING (number)
        WHERE old_events.steps_blob IS NOT NULL"""
    for number, old_blob in db.rows(with_steps):
        blob = db.put_blob(old.take_blob(old_blob))
        db.run("UPDATE events SET steps_blob = ? WHERE number = ?", blob, number)


class _OldGallery:
    """Reads the tables that were set aside, and turns their rows into facts."""

    def __init__(self, db: Database) -> None:
        self._db = db
        # The ranks of a value that the site has too, and of a default that it may never have had.
        self._synced = GALLERY_RANK._replace(restricted_us=db.value("SELECT seen FROM site") or 0)
        self._unsynced = GALLERY_RANK
        if db.value("SELECT 1 FROM sqlite_schema WHERE name = 'backup'"):
            written_at = int(db.value("SELECT written_at FROM backup"))
            self._synced = self._unsynced = Rank(routine=written_at)
        self._passes = self._by_person("SELECT * FROM old_passes WHERE id IS NOT NULL")
        self._cards = self._by_person("SELECT * FROM old_cards WHERE id IS NOT NULL")
        self._removed_passes = self._by_person(
            "SELECT pass_id AS id, person_id FROM old_outbox WHERE kind = 'remove_pass'"
        )
        self._lost_cards = self._by_person("SELECT * FROM old_audit WHERE action = 'card_removed'")
        queued = (
            "SELECT kind, ifnull(record_id, person_id), min(offer) FROM old_outbox GROUP BY 1, 2"
        )
        self._is_offer = {(kind, subject): offer for kind, subject, offer in db.rows(queued)}
        since_sync = """SELECT action, person_id, max(time) FROM old_audit
            WHERE time > ifnull((SELECT synced_at FROM site), 0) AND via != 'door' GROUP BY 1, 2"""
        self._changed_at = {(action, who): at for action, who, at in db.rows(since_sync)}

    def common_facts(self) -> Iterator[Fact]:
        """Yield the facts that are about no member."""
        db = self._db
        gone = db.rows("SELECT id FROM old_forgotten UNION SELECT id FROM old_removed")
        yield from (forgetting(subject) for (subject,) in gone)
        for kind, table in (("card_key", "card_keys"), ("account", "old_accounts")):
            for row in list(db.records(f"SELECT * FROM {table}")):
                rank = partial(self._rank, row["id"])
                yield from old_formats.record_facts(kind, row["id"], row, rank)
        if db.value("SELECT 1 FROM old_audit WHERE action = 'import_begun'"):
            yield old_fact(GALLERY, "takes_lists", True, Rank())

    def facts_of(self, person: dict[str, Any]) -> Iterator[Fact]:
        person_id = person["id"]
        rank = partial(self._rank, person_id)
        yield from old_formats.person_facts(person, person["passes"] > 0, rank)
        for card in self._cards[person_id]:
            yield from old_formats.record_facts("card", card["id"], card, rank)
        if self._lost_cards[person_id]:
            yield old_fact(person_id, old_formats.UNKNOWN_CARD, None, Rank())
        for row in self._passes[person_id]:
            yield old_formats.pass_fact(row, self.take_blob(row["steps_blob"]))
        for row in self._removed_passes[person_id]:
            yield old_formats.pass_fact(row, None)

    def take_blob(self, number: int) -> bytes:
        """Return an old blob and delete it. Its copy can then reuse its pages in the file."""
        return self._db.value("DELETE FROM old_blobs WHERE number = ? RETURNING data", number)

    def _rank(self, subject: str, topic: str, value: Any) -> Rank:
        """Rank a value. One that was waiting to be sent to the site outranks the site's own."""
        kind, action = _QUEUED_AS.get(topic, ("", ""))
        is_offer = self._is_offer.get((kind, subject))
        changed_at = self._changed_at.get((action, subject))
        # The outbox queued a person's end date, way of getting in and consent as one "membership".
        # Only the audit log tells which of them had changed. An "offer" was a value that the site
        # was to take only if it had none.
        is_queued_with_others = kind == "membership" and not (is_offer or changed_at)
        if is_offer is None or is_queued_with_others:
            # A default value does not show that the site had ever set the topic.
            is_default = (topic, value) in (("last_day", None), ("entry", "walk"))
            return self._unsynced if is_default else self._synced
        at = changed_at or time.time()
        if is_offer or (topic != "entry" and loosens(topic, value, None)):
            return self._synced.after_loosening(at)
        return self._synced.after_restriction(at)

    def _by_person(self, query: str) -> dict[str, list[dict[str, Any]]]:
        rows = defaultdict(list)
        for row in self._db.records(query):
            rows[row["person_id"]].append(row)
        return rows
