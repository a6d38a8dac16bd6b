"""The model that the gallery uses, and a cache of each person's steps as that model embeds them.

The cache saves embedding everyone again at each start. Its rows are in the table `templates`, but
the templates themselves are made from them in memory: see `scoring/templates.py`. Each row has a
"stamp", which identifies the model that made it. The gallery never looks inside the embeddings or
the stamp.
"""

from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

from treadid.errors import GalleryBusy
from treadid.gallery.database import WRITER_WAIT_S, Database, unseal


class PersonEntry(NamedTuple):
    """One person, with what recognition needs to know about them."""

    id: str
    name: str
    passes: int
    suspended: int  # 0 or 1
    revision: int  # of the person's last change
    # The embeddings of their passes, packed by `recognition.roster.Member`. None means that they
    # have yet to be made under this stamp. Empty means that there are none to make, because the
    # person has no enrolled pass that the model can use.
    packed: bytes | None


@dataclass(frozen=True)
class Changes:
    """The people who have changed or gone since some revision of the gallery."""

    revision: int  # pass it as `since` next time
    entries: list[PersonEntry]
    forgotten: list[str]  # UUIDs


class EmbeddingCache:
    def __init__(self, db: Database) -> None:
        self._db = db

    def load(self, stamp: str, since: int = 0) -> Changes:
        """Return the people added, changed or forgotten after a revision; by default, everyone."""
        # To read everyone, the plus keeps SQLite off the index of revisions, through which it would
        # visit the pages out of order.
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
                PersonEntry._make((*row, key and unseal(key, sealed))) for *row, key, sealed in rows
            ]
            gone = self._db.rows("SELECT id FROM forgotten WHERE revision > ?", since)
        return Changes(revision, entries, [row[0] for row in gone])

    def save(self, stamp: str, entries: Iterable[PersonEntry], wait: bool = True) -> None:
        """Cache embeddings for the next start, except those of people who have changed since.

        Without `wait`, it gives up as soon as another writer is in the way. That loses nothing,
        because embeddings can be made again.
        """

        def keep(entry: PersonEntry) -> None:
            unchanged = "SELECT number FROM people WHERE id = ? AND revision = ?"
            person = self._db.value(unchanged, entry.id, entry.revision)
            if person is not None and entry.packed is not None:
                drop_embeddings(self._db, person)
                blob = self._db.put_blob(entry.packed)
                self._db.run("INSERT INTO templates VALUES (?, ?, ?)", person, stamp, blob)

        with suppress(GalleryBusy):
            self._db.in_slices(entries, keep, WRITER_WAIT_S if wait else 0)


class ModelStore:
    """The model that an operator chose in place of the shipped one."""

    def __init__(self, db: Database) -> None:
        self._db = db

    def model(self) -> bytes | None:
        """Return the ONNX file, or None for the shipped model."""
        with self._db.reading():
            number = self._db.value("SELECT data_blob FROM scoring WHERE name = 'model'")
            return self._db.blob(number)

    def set_model(self, model: bytes | None) -> None:
        """Store an ONNX file, or with None go back to the shipped model."""
        with self._db.writing():
            if model != self.model():
                self._db.delete_with_blobs("scoring", "data_blob", "name = 'model'")
                blob = None if model is None else self._db.put_blob(model)
                self._db.run("INSERT INTO scoring VALUES ('model', ?)", blob)
                self._db.run("UPDATE state SET scoring_revision = ?", self._db.next_revision())


def drop_embeddings(db: Database, person: int) -> None:
    """Delete the cached embeddings of the person with this number."""
    db.delete_with_blobs("templates", "vector_blob", "person = ?", person)
