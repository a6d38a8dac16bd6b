"""SQLite's failures, as a cause and a remedy."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from sqlcipher3 import dbapi2 as sqlite

from treadid.errors import GalleryError


class Unreadable(GalleryError):
    """The file is damaged, or its key is wrong or missing."""


class Busy(GalleryError):
    """Another thread or process is in the way."""


@contextmanager
def explained(path: Path, written: Path | None = None) -> Iterator[None]:
    """Blame the gallery at `path`, or for a lack of space the place being `written`."""
    try:
        yield
    except (sqlite.ProgrammingError, sqlite.IntegrityError):
        raise  # a bug, and nothing that the user could put right
    except (sqlite.DatabaseError, MemoryError) as error:
        raise _explain(error, path, written or path) from error


def _explain(error: Exception, path: Path, written: Path) -> GalleryError:
    text = str(error)
    if "disk is full" in text:
        return GalleryError(f"the disk that holds {written} is full. Free some space and try again")
    if "I/O error" in text:
        return GalleryError(f"the disk that holds {written} is full or failing. Check it")
    if "is locked" in text:
        return Busy(f"another process has kept {path} busy for too long. Try again")
    if "readonly" in text or "unable to open" in text:
        files = (Path(f"{written}{ending}") for ending in ("", "-wal", "-shm"))
        shut = [str(file) for file in files if file.exists() and not os.access(file, os.W_OK)]
        return GalleryError(
            f"{', '.join(shut) or written} cannot be written. "
            "Check the owner, the mode, the folder and the disk"
        )
    if "not a database" in text:
        return Unreadable(
            f"the key does not open {path}: it is the wrong key, or the file is damaged. "
            "Check TREADID_KEY_FILE, or run: treadid restore --start-afresh BACKUP"
        )
    # SQLCipher reports a page that fails its authentication in any of these ways.
    if "malformed" in text or "SQL logic error" in text or isinstance(error, MemoryError):
        return damaged(path)
    return GalleryError(f"{path} could not be used: {text}. Try again, or restore a backup")


def damaged(path: Path) -> GalleryError:
    return Unreadable(f"{path} is damaged. Run: treadid restore --start-afresh BACKUP")
