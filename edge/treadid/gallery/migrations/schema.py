"""The gallery's format, as numbered SQL files that are applied in order."""

import logging
from collections.abc import Iterator
from pathlib import Path

from sqlcipher3 import dbapi2 as sqlite

from treadid.errors import GalleryError
from treadid.gallery.audit import AuditLog
from treadid.gallery.clock import Clock
from treadid.gallery.database import Database
from treadid.gallery.migrations import format_3
from treadid.gallery.names import search_key

MIGRATIONS = sorted(Path(__file__).parent.glob("*.sql"))

logger = logging.getLogger(__name__)


def is_outdated(db: Database) -> bool:
    """Say whether a file needs migrating. Raises GalleryError if its format is too new."""
    version = db.value("PRAGMA user_version")
    if version > len(MIGRATIONS):
        raise GalleryError(
            f"{db.path} has format {version}, and this treadid reads up to {len(MIGRATIONS)}. "
            "Upgrade treadid"
        )
    return version < len(MIGRATIONS)


def migrate(db: Database, name: str) -> None:
    """Bring a file up to the latest format in one transaction. Log that, unless the file is new."""
    latest = len(MIGRATIONS)
    with db.writing(), db.connection() as connection:
        # Read under the lock: another process may have just done the work.
        if (earlier := db.value("PRAGMA user_version")) >= latest:
            return
        if earlier:
            logger.warning("Upgrading %s from format %d to %d...", name, earlier, latest)
        connection.create_function("search_key", 1, search_key)
        for version, script in enumerate(MIGRATIONS[earlier:], earlier + 1):
            if version == 3:
                format_3.set_aside(db)
            for statement in _statements(script):
                db.run(statement)
            if version == 3:
                format_3.move_rows(db)
        db.run(f"PRAGMA user_version = {latest}")
        if earlier:
            AuditLog(db, Clock(db)).record("upgraded", f"from format {earlier} to {latest}")
    if earlier:
        logger.warning("Upgraded %s. An earlier treadid cannot open format %d.", name, latest)


def _statements(script: Path) -> Iterator[str]:
    """Yield a script's statements one by one. `executescript` would commit the transaction."""
    statement = ""
    for part in script.read_text(encoding="utf-8").split(";"):
        statement += f"{part};"
        if sqlite.complete_statement(statement):
            yield statement
            statement = ""
