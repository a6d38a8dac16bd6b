"""Erasing, so that not even the gallery's key finds what is gone.

With secure_delete, SQLite zeroes what is deleted and every page that it frees. But a page that
stays in use can keep a copy of a row that once moved out of it. So personal data lies in the clear
only in the small tables of `CLEAR_TABLES`, which `wipe` empties and fills again. They hold the keys
that everything else is sealed with, and the only link from a person to their number.

An erasure takes effect at once, and `wipe` follows it. If a kill or a power cut comes between the
two, the next process to open the gallery wipes.
"""

import time

from treadid.errors import GalleryBusy
from treadid.gallery import ledger
from treadid.gallery.database import WRITER_WAIT_S, Database, not_waiting, seal, unseal
from treadid.gallery.facts import Owner
from treadid.gallery.templates import drop_template

CLEAR_TABLES = ("people", "cards", "blob_keys")
PEOPLE_COLUMNS = ("named", "claimed", "actual", "withheld")  # of an event
REBUILD_CACHE_KIB = 65_536  # holds the indexes of 100,000 people, which are written in no order


def erase_person(db: Database, owner: Owner, heir: Owner | None) -> None:
    """Delete a person, inside the caller's transaction. An `heir` gets their events and audit."""
    person, heir_number = owner.number, heir and heir.number
    db.delete_with_blobs("facts", "steps_blob", "person = ?", person)
    db.run("DELETE FROM cards WHERE person = ?", person)
    db.run("DELETE FROM people WHERE number = ?", person)
    # What an operator did stays on record, or forgetting someone would hide it.
    for number, sealed in db.rows("SELECT number, detail FROM audit WHERE person = ?", person):
        detail = heir and sealed and seal(heir.key, unseal(owner.key, sealed))
        db.run(
            "UPDATE audit SET person = ?, detail = ? WHERE number = ?", heir_number, detail, number
        )
    db.run("UPDATE departed SET heir = ? WHERE heir = ?", heir_number, person)
    db.run("INSERT INTO departed VALUES (?, ?)", person, heir_number)
    _erase_what_was_learnt(db, person)


def erase_gait(db: Database, person: int) -> None:
    """Delete what is left of someone's walks once their passes have gone."""
    theirs = f"steps_blob IS NOT NULL AND ? IN ({', '.join(PEOPLE_COLUMNS)})"
    db.run(
        f"DELETE FROM blobs WHERE number IN (SELECT steps_blob FROM events WHERE {theirs})", person
    )
    db.run(f"UPDATE events SET steps_blob = NULL WHERE {theirs}", person)
    _erase_what_was_learnt(db, person)


def wipe(db: Database, wait_s: float = WRITER_WAIT_S) -> None:
    """Remove what the erasures since the last time have left.

    Raises Busy if a writer, or a reader of the old state, is in the way.
    """
    due, rebuilt, wiped = db.peek(
        "SELECT erased_revision, rebuilt_revision, wiped_revision FROM state"
    )
    if wiped >= due:
        return
    ledger.write(db, db.path.parent)
    # A long backup can put off the last part many times; this, the slow part, is done once.
    if rebuilt < due:
        _clear_log(db, wait_s)
        for table in CLEAR_TABLES:
            db.give_way()
            _rebuild(db, table, wait_s)
        _note(db, "rebuilt_revision", due, wait_s)
    _empty_write_ahead_log(db, wait_s)
    _note(db, "wiped_revision", due, wait_s)


def _erase_what_was_learnt(db: Database, person: int) -> None:
    drop_template(db, person)
    db.run("UPDATE state SET erased_revision = ?", db.next_revision())


def _clear_log(db: Database, wait_s: float) -> None:
    """Delete the events of the departed, or hand them on. The search holds no writer up."""
    if not (departed := [person for (person,) in db.rows("SELECT person FROM departed")]):
        return
    among = f"IN ({', '.join(map(str, departed))})"
    theirs = " OR ".join(f"{column} {among}" for column in PEOPLE_COLUMNS)
    heirless = f"""SELECT 1 FROM departed
        WHERE heir IS NULL AND person IN ({", ".join(PEOPLE_COLUMNS)})"""
    to_heirs = ", ".join(
        f"{column} = ifnull((SELECT heir FROM departed WHERE person = {column}), {column})"
        for column in PEOPLE_COLUMNS
    )

    # The counts stay, or forgetting someone would hide how often the door was wrong about them.
    keep_count = f"""INSERT INTO nameless_tallies
        SELECT week, outcome, ifnull(checked_by, ''), simulated, 1 FROM events
        WHERE number = ? AND outcome IS NOT NULL AND EXISTS ({heirless})
        ON CONFLICT DO UPDATE SET walks = walks + 1"""

    def clear(row: tuple[int]) -> None:
        db.run(keep_count, *row)
        if not db.run(f"DELETE FROM events WHERE number = ? AND EXISTS ({heirless})", *row):
            db.run(f"UPDATE events SET {to_heirs}, version = version + 1 WHERE number = ?", *row)

    db.in_slices(db.rows(f"SELECT number FROM events WHERE {theirs}"), clear, wait_s)
    with db.writing(wait_s):
        db.run(f"DELETE FROM departed WHERE person {among}")


def _rebuild(db: Database, table: str, wait_s: float) -> None:
    """Free, and so zero, every page of a table and its indexes."""
    with db.writing(wait_s):
        usual_cache = db.value("PRAGMA cache_size")
        db.run(f"PRAGMA cache_size = -{REBUILD_CACHE_KIB}")
        db.run(f"CREATE TEMP TABLE kept AS SELECT * FROM {table}")
        db.run(f"DELETE FROM {table}")
        db.run(f"INSERT INTO {table} SELECT * FROM kept")
        db.run("DROP TABLE kept")
        db.run(f"PRAGMA cache_size = {usual_cache}")


def _note(db: Database, column: str, revision: int, wait_s: float) -> None:
    with db.writing(wait_s):
        db.run(f"UPDATE state SET {column} = max({column}, ?)", revision)


def _empty_write_ahead_log(db: Database, wait_s: float) -> None:
    """Try again and again: a checkpoint that waited for a reader would hold up every writer."""
    deadline = time.monotonic() + wait_s
    db.give_way()
    with db.connection() as connection, not_waiting(connection):
        while connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
            if time.monotonic() >= deadline:
                raise GalleryBusy("another process is still reading the gallery as it was")
            time.sleep(0.02)
