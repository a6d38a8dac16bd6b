"""Finding the gallery in a home folder, or making one on first use."""

import os
import shutil
import stat
import tempfile
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from treadid.errors import GalleryBusy, GalleryError, GalleryUnreadable
from treadid.files import locked, make_folder, replacing, sync_folder, write_private
from treadid.gallery import ledger, schema
from treadid.gallery.database import Database, connect, explained
from treadid.gallery.erasure import wipe
from treadid.gallery.key import KEY, key_path, read_key, write_new_key

GALLERY = "gallery.db"
COMPANIONS = ("-wal", "-shm")
KEY_ELSEWHERE = "gallery.key-elsewhere"  # like the key, it shows that a gallery was made here
UNFINISHED = ".unfinished"  # unless this does too: then its making was cut short


def open_gallery(home: Path, replace_lost: bool = False) -> Database:
    """A gallery that was here and is gone is an error, unless a restore is to `replace_lost`."""
    path, key_file = home / GALLERY, key_path(home)
    try:
        make_folder(home)
        if not path.exists() or (home / UNFINISHED).exists():
            with locked(home):
                _create(path, key_file, replace_lost)
        db = _open(path, key_file)
    except OSError as error:
        raise GalleryError(
            f"cannot open the gallery: {error.filename or home}: {error.strerror}. "
            "Check the folder, its owner and the disk"
        ) from error
    with suppress(OSError):
        if key_file != home / KEY and not (home / KEY_ELSEWHERE).exists():
            with locked(home):
                write_private(home / KEY_ELSEWHERE, f"{key_file}\n")
    # A busy or full disk must not keep the gallery shut; the wipe stays due.
    with suppress(GalleryError, OSError):
        wipe(db, wait_s=0)
    return db


@contextmanager
def opened_for_reading(home: Path, scratch: Path) -> Iterator[Database]:
    """Open the gallery or, since even reading needs to write, a copy of a read-only one."""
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
        for name in (GALLERY, *(GALLERY + ending for ending in COMPANIONS), KEY, KEY_ELSEWHERE):
            with suppress(FileNotFoundError):
                (home / name).rename(folder / name)
    return folder


def _raw_key(key_file: Path) -> str:
    """Spell the key so that SQLCipher uses it as it is, without its slow key derivation."""
    return f"x'{read_key(key_file)}'"


def _open(path: Path, key_file: Path) -> Database:
    db = Database(path, _raw_key(key_file))
    _make_companions_writable(path)
    # A power cut in a checkpoint can garble the salt on the first page, and with it the key. Even a
    # connection that fails on that finishes the checkpoint as it closes, so the next one works.
    with suppress(GalleryUnreadable):
        db.value("PRAGMA user_version")
    if schema.is_outdated(db, path):
        schema.migrate(db, f"the gallery in {path.parent}")
        with suppress(GalleryError, OSError):
            ledger.retire_withdrawn(db)
    return db


def _make_companions_writable(path: Path) -> None:
    """SQLite gives them the gallery's mode, so they stay read-only after it has ceased to be."""
    for companion in (Path(f"{path}{ending}") for ending in COMPANIONS):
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
    home = path.parent
    unfinished = home / UNFINISHED
    if not path.exists():
        relics = [home / name for name in (KEY, KEY_ELSEWHERE) if (home / name).exists()]
        if relics and not (replace_lost or unfinished.exists()):
            raise GalleryUnreadable(
                f"{path} is missing, though {relics[0].name} shows that there was one. Put it "
                f"back, or run: treadid restore BACKUP. To start anew, delete {relics[0]}"
            )
        write_private(unfinished, "")
        if not key_file.exists():
            write_new_key(key_file)
        key = _raw_key(key_file)
        for ending in COMPANIONS:  # a deleted gallery's log would be replayed into the new one
            Path(f"{path}{ending}").unlink(missing_ok=True)
        sync_folder(home)
        with replacing(path) as draft:
            _fill(draft, key)
    unfinished.unlink(missing_ok=True)
    sync_folder(home)
