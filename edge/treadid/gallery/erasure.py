"""Erasing a person's data so that it cannot be recovered, even with the gallery's key.

With secure_delete, SQLite zeroes deleted rows and freed pages. But a page that stays in use can
keep a stale copy of a row that once moved out of it. So unsealed personal data is kept only in the
small tables of `CLEAR_TABLES`, which `wipe` empties and fills again. They hold the keys that seal
everything else, and the only link from a person to their number.

An erasure takes effect at once, and `wipe` then removes its traces. If a kill or a power cut comes
between the two, the next process to open the gallery wipes.
"""

import time

from treadid.errors import GalleryBusy
from treadid.gallery import ledger
from treadid.gallery.database import WRITER_WAIT_S, Database, not_waiting, seal, unseal
from treadid.gallery.embeddings import drop_embeddings
from treadid.gallery.facts import Owner

CLEAR_TABLES = ("people", "cards", "blob_keys")
# The columns of `events` that hold a person's number.
PEOPLE_COLUMNS = ("named", "claimed", "actual", "withheld")
# Enough for the indexes of 100,000 people, whose pages are written in random order.
_REBUILD_CACHE_KIB = 65_536


def erase_person(db: Database, owner: Owner, heir: Owner | None) -> None:
    """Delete a person, inside the caller's transaction.

    If they were merged into an `heir`, that person gets their events and audit entries.
    """
    person, heir_number = owner.number, heir and heir.number
    db.delete_with_blobs("facts", "steps_blob", "person = ?", person)
    db.run("DELETE FROM cards WHERE person = ?", person)
    db.run("DELETE FROM people WHERE number = ?", person)
    # Audit entries stay, without the person. Otherwise an operator could hide a change by
    # forgetting the person whom it was about.
    for number, sealed in db.rows("SELECT number, detail FROM audit WHERE person = ?", person):
        detail = heir and sealed and seal(heir.key, unseal(owner.key, sealed))
        db.run(
            "UPDATE audit SET person = ?, detail = ? WHERE number = ?", heir_number, detail, number
        )
    db.run("UPDATE departed SET heir = ? WHERE heir = ?", heir_number, person)
    db.run("INSERT INTO departed VALUES (?, ?)", person, heir_number)
    _drop_embeddings_and_mark_for_wipe(db, person)


def erase_gait(db: Database, person: int) -> None:
    """Delete the steps kept with a person's events, and their cached embeddings."""
    theirs = f"steps_blob IS NOT NULL AND ? IN ({', '.join(PEOPLE_COLUMNS)})"
    db.run(
        f"DELETE FROM blobs WHERE number IN (SELECT steps_blob FROM events WHERE {theirs})", person
    )
    db.run(f"UPDATE events SET steps_blob = NULL WHERE {theirs}", person)
    _drop_embeddings_and_mark_for_wipe(db, person)


def wipe(db: Database, wait_s: float = WRITER_WAIT_S) -> None:
    """Remove the traces of all erasures since the last wipe, from the file and from its log.

    Raises GalleryBusy if a writer, or a reader of the earlier state, is in the way.
    """
    # Three revisions: of the last erasure, and of the last that each of the two stages covered.
    due, rebuilt, wiped = db.peek(
        "SELECT erased_revision, rebuilt_revision, wiped_revision FROM state"
    )
    if wiped >= due:
        return
    ledger.write(db, db.path.parent)
    # The first stage is recorded by itself, so that it is not repeated. It is slow, and the second
    # stage fails for as long as a backup is reading the gallery.
    if rebuilt < due:
        _clear_events(db, wait_s)
        for table in CLEAR_TABLES:
            db.give_way()
            _rebuild(db, table, wait_s)
        _mark_done(db, "rebuilt_revision", due, wait_s)
    _empty_write_ahead_log(db, wait_s)
    _mark_done(db, "wiped_revision", due, wait_s)


def _drop_embeddings_and_mark_for_wipe(db: Database, person: int) -> None:
    drop_embeddings(db, person)
    db.run("UPDATE state SET erased_revision = ?", db.next_revision())


def _clear_events(db: Database, wait_s: float) -> None:
    """Delete the events of erased people, or hand them to their heirs.

    The events are found outside any transaction, so that the search blocks no writer.
    """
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

    # A deleted event stays counted, without its person. Otherwise forgetting someone would hide how
    # often the door was wrong about them.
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
    """Empty a table and fill it again, so that SQLite frees and zeroes all its old pages."""
    with db.writing(wait_s):
        usual_cache = db.value("PRAGMA cache_size")
        db.run(f"PRAGMA cache_size = -{_REBUILD_CACHE_KIB}")
        db.run(f"CREATE TEMP TABLE kept AS SELECT * FROM {table}")
        db.run(f"DELETE FROM {table}")
        db.run(f"INSERT INTO {table} SELECT * FROM kept")
        db.run("DROP TABLE kept")
        db.run(f"PRAGMA cache_size = {usual_cache}")


def _mark_done(db: Database, column: str, revision: int, wait_s: float) -> None:
    with db.writing(wait_s):
        db.run(f"UPDATE state SET {column} = max({column}, ?)", revision)


def _empty_write_ahead_log(db: Database, wait_s: float) -> None:
    """Truncate the write-ahead log, which holds pages as they were before the erasure.

    This polls, because a checkpoint that waited for a reader would block every writer meanwhile.
    """
    deadline = time.monotonic() + wait_s
    db.give_way()
    with db.connection() as connection, not_waiting(connection):
        while connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
            if time.monotonic() >= deadline:
                raise GalleryBusy("another process is still reading the gallery as it was")
            time.sleep(0.02)
