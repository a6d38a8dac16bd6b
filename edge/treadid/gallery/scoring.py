"""The site's model and its adaptation, as opaque bytes."""

from treadid.errors import GalleryError
from treadid.gallery.database import Database


class ModelStore:
    def __init__(self, db: Database) -> None:
        self._db = db

    def model(self) -> bytes | None:
        """Return the ONNX file, or None for the shipped model."""
        return self._read("model")

    def adaptation(self) -> bytes | None:
        return self._read("adaptation")

    def set_model(self, model: bytes | None) -> None:
        """Change the model. An adaptation fits one model only, so it goes."""
        with self._db.writing():
            if model != self.model():
                self._delete("model", "adaptation", "previous_adaptation")
                self._write("model", model)

    def set_adaptation(self, adaptation: bytes | None, fitted_at: int) -> None:
        """Store an adaptation fitted to the gallery as it was at revision `fitted_at`."""
        with self._db.writing():
            if self._db.value(
                "SELECT 1 FROM state WHERE max(erased_revision, scoring_revision) > ?", fitted_at
            ):
                raise GalleryError(
                    "someone was forgotten, or the scoring changed, during the fit. Run it again"
                )
            self._delete("previous_adaptation")
            previous = self.adaptation()
            self._delete("adaptation")
            self._write("previous_adaptation", previous)
            self._write("adaptation", adaptation)

    def undo_adaptation(self) -> None:
        """Go back to the adaptation before this one, which may be none."""
        with self._db.writing():
            if not self._db.value("SELECT 1 FROM scoring WHERE name = 'previous_adaptation'"):
                raise GalleryError("there is no adaptation to undo. `treadid adapt` fits one")
            previous = self._read("previous_adaptation")
            self._delete("adaptation", "previous_adaptation")
            self._write("adaptation", previous)

    def drop_adaptations(self) -> None:
        """Erase both adaptations. The wipe that follows erases the templates made with them."""
        with self._db.writing():
            if self._db.value("SELECT count(data_blob) FROM scoring WHERE name != 'model'"):
                self._db.run("UPDATE state SET adapted_templates = 1")
                self._delete("adaptation", "previous_adaptation")
                self._write("adaptation", None)

    def _read(self, name: str) -> bytes | None:
        with self._db.reading():
            number = self._db.value("SELECT data_blob FROM scoring WHERE name = ?", name)
            return self._db.blob(number)

    def _write(self, name: str, data: bytes | None) -> None:
        blob = None if data is None else self._db.put_blob(data)
        self._db.run("INSERT INTO scoring VALUES (?, ?)", name, blob)
        self._db.run("UPDATE state SET scoring_revision = ?", self._db.next_revision())

    def _delete(self, *names: str) -> None:
        for name in names:
            self._db.delete_with_blobs("scoring", "data_blob", "name = ?", name)
