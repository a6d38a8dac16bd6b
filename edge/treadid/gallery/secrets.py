"""Named texts that belong to this device and never sync, such as its tokens' hashes."""

import uuid

from treadid.gallery.database import Database
from treadid.gallery.merge import Facts
from treadid.gallery.people import is_forgotten

# Secrets with these prefixes hold a temporary state, such as a lock-out. No restore copies them.
_TRANSIENT = ("backup.", "door.", "enrolment.")


class Secrets:
    def __init__(self, db: Database, facts: Facts) -> None:
        self._db = db
        self._facts = facts

    def get(self, name: str) -> str | None:
        return self._db.value("SELECT value FROM secrets WHERE name = ?", name)

    def set(self, name: str, value: str) -> None:
        self._db.run("INSERT OR REPLACE INTO secrets VALUES (?, ?)", name, value)

    def delete(self, name: str) -> bool:
        """Delete a secret, and return whether it existed."""
        return self._db.run("DELETE FROM secrets WHERE name = ?", name) > 0

    def revoke(self, name: str) -> None:
        """Delete a secret so that no restore brings it back."""
        with self._db.writing():
            if (value := self.get(name)) is not None:
                self._facts.change(_id_of(name, value), forgotten=True)
                self.delete(name)

    def starting_with(self, prefix: str) -> dict[str, str]:
        return dict(self._db.rows("SELECT * FROM secrets WHERE instr(name, ?) = 1", prefix))

    def take_from(self, backup: "Secrets") -> None:
        """Copy a backup's secrets, except revoked ones, unless this device has its own already."""
        if not self._lasting():
            for name, value in backup._lasting().items():
                if not is_forgotten(self._db, _id_of(name, value)):
                    self.set(name, value)

    def _lasting(self) -> dict[str, str]:
        everything = self.starting_with("").items()
        return {name: value for name, value in everything if not name.startswith(_TRANSIENT)}


def _id_of(name: str, value: str) -> str:
    """Return the UUID under which a revoked secret is listed as forgotten."""
    return str(uuid.uuid5(uuid.NAMESPACE_OID, f"{name} {value}"))
