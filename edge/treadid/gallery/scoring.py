"""The site's model, as opaque bytes."""

from treadid.gallery.database import Database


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
