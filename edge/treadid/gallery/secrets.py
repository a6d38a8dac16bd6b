"""Small named texts of this device alone, such as the hashes of its password and tokens."""

import uuid

from treadid.gallery.database import Database
from treadid.gallery.merge import Facts
from treadid.gallery.people import is_forgotten

PASSING = ("backup.", "door.", "enrolment.")  # names of a state, such as a lock-out


class Secrets:
    def __init__(self, db: Database, facts: Facts) -> None:
        self._db = db
        self._facts = facts

    def get(self, name: str) -> str | None:
        return self._db.value("SELECT value FROM secrets WHERE name = ?", name)

    def set(self, name: str, value: str) -> None:
        self._db.run("INSERT OR REPLACE INTO secrets VALUES (?, ?)", name, value)

    def delete(self, name: str) -> bool:
        """Return whether it existed."""
        return self._db.run("DELETE FROM secrets WHERE name = ?", name) > 0

    def revoke(self, name: str) -> None:
        """Delete a secret so that no restore brings it back."""
        with self._db.writing():
            if (value := self.get(name)) is not None:
                self._facts.decide(_id_of(name, value), forgotten=True)
                self.delete(name)

    def starting_with(self, prefix: str) -> dict[str, str]:
        return dict(self._db.rows("SELECT * FROM secrets WHERE instr(name, ?) = 1", prefix))

    def take_from(self, backup: "Secrets") -> None:
        """Copy a backup's secrets, unless this device has been given some of its own."""
        if not self._lasting():
            for name, value in backup._lasting().items():
                if not is_forgotten(self._db, _id_of(name, value)):
                    self.set(name, value)

    def _lasting(self) -> dict[str, str]:
        everything = self.starting_with("").items()
        return {name: value for name, value in everything if not name.startswith(PASSING)}


def _id_of(name: str, value: str) -> str:
    return str(uuid.uuid5(uuid.NAMESPACE_OID, f"{name} {value}"))
