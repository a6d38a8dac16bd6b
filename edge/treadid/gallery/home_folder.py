"""The gallery's files in a home folder: opening them, making them, and moving them aside."""

import os
import shutil
import stat
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from treadid.errors import GalleryBusy, GalleryError, GalleryUnreadable
from treadid.files import locked, make_folder, replacing, sync_folder, write_private
from treadid.gallery.database import Database, connect, explained
from treadid.gallery.erasure import wipe
from treadid.gallery.key import KEY, key_path, read_key
from treadid.gallery.migrations import old_formats, schema

GALLERY = "gallery.db"
_COMPANIONS = ("-wal", "-shm")  # the endings of the files that SQLite keeps beside it
# A key in the home folder shows that a gallery was made there, so that a lost gallery is not
# quietly replaced by an empty one. This file shows the same when the key is kept elsewhere.
_KEY_ELSEWHERE = "gallery.key-elsewhere"
# This file exists while a gallery is being made. A key beside it is no sign of a lost gallery.
_UNFINISHED = ".unfinished"


def open_gallery(home: Path, replace_lost: bool = False) -> Database:
    """Open the gallery in a home folder, making it on first use and migrating an old one.

    If there are signs of a gallery that has gone missing, that is an error. A restore passes
    `replace_lost` to get an empty one in its place.
    """
    path, key_file = home / GALLERY, key_path(home)
    try:
        make_folder(home)
        if not path.exists() or (home / _UNFINISHED).exists():
            with locked(home):
                _create(path, key_file, replace_lost)
        db = _open(path, key_file)
    except OSError as error:
        raise GalleryError(
            f"cannot open the gallery: {error.filename or home}: {error.strerror}. "
            "Check the folder, its owner and the disk"
        ) from error
    with suppress(OSError):
        if key_file != home / KEY and not (home / _KEY_ELSEWHERE).exists():
            with locked(home):
                write_private(home / _KEY_ELSEWHERE, f"{key_file}\n")
    # Finish any erasure that was cut short. If the gallery is busy or the disk is full, it must
    # open all the same, and the next opening tries again.
    with suppress(GalleryError, OSError):
        wipe(db, wait_s=0)
    return db


@contextmanager
def opened_for_reading(home: Path, scratch: Path) -> Iterator[Database]:
    """Open the gallery, or a temporary copy in `scratch` if its files are read-only.

    SQLite needs to write beside a file in WAL mode even to read it.
    """
    files = [path for path in (home / GALLERY, home / f"{GALLERY}-wal") if path.exists()]
    if all(os.access(path, os.W_OK) for path in (home, *files)):
        with closing(open_gallery(home)) as db:
            yield db
        return
    with tempfile.TemporaryDirectory(prefix=".treadid-", dir=scratch) as folder:
        changed_at = [path.stat().st_mtime_ns for path in files]
        for path in files:
            shutil.copyfile(path, Path(folder, path.name))
        if changed_at != [path.stat().st_mtime_ns for path in files]:
            raise GalleryBusy(f"{home} changed while it was read. Run this as the user who owns it")
        with closing(_open(Path(folder, GALLERY), key_path(home))) as db:
            yield db


def set_aside_if_unreadable(home: Path) -> Path | None:
    """Move a gallery that is damaged, or whose key is lost, into a new folder and return that."""
    try:
        with closing(open_gallery(home, replace_lost=True)) as db:
            db.verify()
        return None
    except GalleryUnreadable:
        pass
    folder = Path(tempfile.mkdtemp(prefix="unreadable-", dir=home))
    with locked(home):
        for name in (GALLERY, *(GALLERY + ending for ending in _COMPANIONS), KEY, _KEY_ELSEWHERE):
            with suppress(FileNotFoundError):
                (home / name).rename(folder / name)
    return folder


def _raw_key(key_file: Path) -> str:
    """Return the key in the form that SQLCipher uses as it is, without slow key derivation."""
    return f"x'{read_key(key_file)}'"


def _open(path: Path, key_file: Path) -> Database:
    db = Database(path, _raw_key(key_file))
    _make_companions_writable(path)
    # A power cut during a checkpoint can garble the salt on the first page, so that the key seems
    # wrong. The connection that fails on this still finishes the checkpoint as it closes, and the
    # next one works.
    with suppress(GalleryUnreadable):
        db.value("PRAGMA user_version")
    if schema.is_outdated(db):
        schema.migrate(db, f"the gallery in {path.parent}")
        with suppress(GalleryError, OSError):
            old_formats.replace_withdrawn(db)
    return db


def _make_companions_writable(path: Path) -> None:
    """Make the -wal and -shm files writable if the gallery is.

    SQLite creates them with the gallery's mode. If the gallery was read-only for a time, they would
    stay so.
    """
    for companion in (Path(f"{path}{ending}") for ending in _COMPANIONS):
        with suppress(OSError):
            if not (mode := companion.stat().st_mode) & stat.S_IWUSR:
                companion.chmod(mode | path.stat().st_mode & stat.S_IWUSR)


def _fill(draft: Path, key: str) -> None:
    """Make an empty file into an empty gallery."""
    with explained(draft.parent), closing(connect(draft, key)) as connection:
        connection.execute("PRAGMA journal_mode = WAL")
    with closing(Database(draft, key)) as db:
        schema.migrate(db, "")
        db.run("PRAGMA wal_checkpoint(TRUNCATE)")


def _create(path: Path, key_file: Path, replace_lost: bool) -> None:
    """Make the key and the gallery, or finish doing so. The caller has locked the folder."""
    home = path.parent
    unfinished = home / _UNFINISHED
    if not path.exists():
        signs = [home / name for name in (KEY, _KEY_ELSEWHERE) if (home / name).exists()]
        if signs and not (replace_lost or unfinished.exists()):
            raise GalleryUnreadable(
                f"{path} is missing, though {signs[0].name} shows that there was one. Put it "
                f"back, or run: treadid restore BACKUP. To start anew, delete {signs[0]}"
            )
        write_private(unfinished, "")
        if not key_file.exists():
            write_private(key_file, os.urandom(32).hex() + "\n")
        key = _raw_key(key_file)
        # SQLite would replay a deleted gallery's write-ahead log into the new one.
        for ending in _COMPANIONS:
            Path(f"{path}{ending}").unlink(missing_ok=True)
        sync_folder(home)
        with replacing(path) as draft:
            _fill(draft, key)
    unfinished.unlink(missing_ok=True)
    sync_folder(home)
