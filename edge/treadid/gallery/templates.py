"""A cache of each person's embedded steps, and the changes that keep a copy in memory current.

The site's model, as opaque bytes.
"""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

from treadid.errors import GalleryBusy
from treadid.gallery.database import WRITER_WAIT_S, Database, unseal


class TemplateEntry(NamedTuple):
    id: str
    name: str
    passes: int
    suspended: int  # 0 or 1
    revision: int  # of the person's last change
    vector: bytes | None  # None if there is none with this stamp


@dataclass(frozen=True)
class Changes:
    revision: int  # pass it as `since` next time
    entries: list[TemplateEntry]
    forgotten: list[str]


class Templates:
    def __init__(self, db: Database) -> None:
        self._db = db

    def load(self, stamp: str, since: int = 0) -> Changes:
        """Return the people added, changed or forgotten after a revision; by default, everyone."""
        # Reading everyone through the revision index would visit the pages out of order.
        where = "revision > ?" if since else "+revision > ?"
        with self._db.reading():
            revision = self._db.value("SELECT revision FROM state")
            rows = self._db.stream(
                f"""SELECT id, name, passes, suspended, revision, blob_keys.key, sealed FROM people
                    LEFT JOIN templates ON person = people.number AND stamp = ?
                    LEFT JOIN blob_keys ON blob_keys.number = vector_blob
                    LEFT JOIN blobs ON blobs.number = vector_blob WHERE {where}""",
                stamp,
                since,
            )
            entries = [
                TemplateEntry._make((*row, key and unseal(key, sealed)))
                for *row, key, sealed in rows
            ]
            gone = self._db.rows("SELECT id FROM forgotten WHERE revision > ?", since)
        return Changes(revision, entries, [row[0] for row in gone])

    def save(self, stamp: str, entries: Iterable[TemplateEntry], wait: bool = True) -> None:
        """Keep templates for the next start, but none whose person has since changed.

        They are only a cache: if someone else is writing and `wait` is off, the rest are not kept.
        """

        def keep(entry: TemplateEntry) -> None:
            unchanged = "SELECT number FROM people WHERE id = ? AND revision = ?"
            person = self._db.value(unchanged, entry.id, entry.revision)
            if person is not None and entry.vector is not None:
                drop_template(self._db, person)
                blob = self._db.put_blob(entry.vector)
                self._db.run("INSERT INTO templates VALUES (?, ?, ?)", person, stamp, blob)

        with suppress(GalleryBusy):
            self._db.in_slices(entries, keep, WRITER_WAIT_S if wait else 0)


def drop_template(db: Database, person: int) -> None:
    db.delete_with_blobs("templates", "vector_blob", "person = ?", person)


class ModelStore:
    def __init__(self, db: Database) -> None:
        self._db = db

    def model(self) -> bytes | None:
        """Return the ONNX file, or None for the shipped model."""
        with self._db.reading():
            number = self._db.value("SELECT data_blob FROM scoring WHERE name = 'model'")
            return self._db.blob(number)

    def set_model(self, model: bytes | None) -> None:
        with self._db.writing():
            if model != self.model():
                self._db.delete_with_blobs("scoring", "data_blob", "name = 'model'")
                blob = None if model is None else self._db.put_blob(model)
                self._db.run("INSERT INTO scoring VALUES ('model', ?)", blob)
                self._db.run("UPDATE state SET scoring_revision = ?", self._db.next_revision())
