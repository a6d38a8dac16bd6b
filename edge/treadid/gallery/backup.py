"""Backups: gallery, settings and key files in one SQLCipher file, under a passphrase."""

import shutil
import tempfile
import unicodedata
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from treadid.errors import GalleryError, SettingsError
from treadid.gallery import ledger, schema
from treadid.gallery.database import Database, connect
from treadid.gallery.failures import Unreadable, explained
from treadid.gallery.files import locked, replacing
from treadid.gallery.store import Store

SETTINGS = "settings.toml"
MIN_PASSPHRASE_LENGTH = 8
MAX_PASSPHRASE_LENGTH = 1000
DRAFT_ENDING = ".backup.part"
CACHE_KIB = 32_768  # holds the index of a million events' ids, which is written in no order


@dataclass(frozen=True)
class Summary:
    people: int
    passes: int
    events: int
    missing_files: list[str]  # that the settings name, and that could not be read


def read_passphrase(path: Path) -> str:
    try:
        return clean_passphrase(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise GalleryError(f"cannot read the passphrase: {path}: {error.strerror}") from error
    except UnicodeDecodeError:
        raise GalleryError(f"{path} is not UTF-8 text. Save the passphrase as UTF-8") from None


def clean_passphrase(passphrase: str) -> str:
    """Make a passphrase the same whether it was typed or saved, and on whatever system."""
    passphrase = " ".join(unicodedata.normalize("NFC", passphrase).split())
    if not MIN_PASSPHRASE_LENGTH <= len(passphrase) <= MAX_PASSPHRASE_LENGTH:
        raise GalleryError(
            f"the passphrase has {len(passphrase)} characters. "
            f"Use {MIN_PASSPHRASE_LENGTH} to {MAX_PASSPHRASE_LENGTH}"
        )
    if any(unicodedata.category(character) in ("Cc", "Cs") for character in passphrase):
        raise GalleryError("the passphrase holds an unprintable character. Use plain UTF-8 text")
    return passphrase


def write_backup(store: Store, path: Path, passphrase: str) -> Summary:
    """Copy the gallery as it is at one instant. Nobody waits meanwhile, and no file is replaced.

    From then on the ledger in the same folder is kept up to date, so that a backup from there
    brings nobody back even on a blank device.
    """
    passphrase = clean_passphrase(passphrase)
    if store.count_people():
        store.cards.ensure_key()  # made later, it would give other panel numbers after a restore
    try:
        with ExitStack() as stack:
            with locked(path.parent):
                _clear_abandoned_drafts(path.parent)
                if path.exists() or (path.parent / f".{path.name}{DRAFT_ENDING}").exists():
                    raise GalleryError(f"{path} exists already. Choose another name")
                held = stack.enter_context(ExitStack())  # until the draft has its name
                draft = stack.enter_context(replacing(path, DRAFT_ENDING))
                held.enter_context(locked(draft))
            summary = _copy(store, draft, passphrase)
        with suppress(GalleryError):  # a full disk is no reason to lose the backup
            ledger.note_backup(store.db, path)
        ledger.write(store.db, path.parent)
    except OSError as error:
        raise GalleryError(
            f"cannot write a backup in {path.parent}: {error.strerror}. "
            "Check the folder and its disk"
        ) from error
    return summary


@contextmanager
def open_backup(path: Path, passphrase: str) -> Iterator[Database]:
    """Open a backup of any format as it is."""
    if not path.is_file():
        raise GalleryError(f"there is no backup at {path}. Check the name")
    with closing(Database(path, clean_passphrase(passphrase))) as backup:
        yield backup


@contextmanager
def checked_backup(path: Path, passphrase: str) -> Iterator[Database]:
    """Check every page first, so that a bad backup changes nothing, and migrate a copy."""
    with ExitStack() as stack:
        try:
            backup = stack.enter_context(open_backup(path, passphrase))
            is_outdated = schema.is_outdated(backup, path)
            backup.verify()
            if not backup.value("SELECT 1 FROM sqlite_schema WHERE name = 'backup'"):
                raise Unreadable
        except Unreadable:
            raise GalleryError(
                f"the passphrase does not open {path}: it is the wrong one, or the file is "
                "damaged or is no backup. Try again, or use another backup"
            ) from None
        if is_outdated:
            folder = stack.enter_context(tempfile.TemporaryDirectory())
            copy = Path(shutil.copyfile(path, Path(folder, path.name)))
            backup = stack.enter_context(open_backup(copy, passphrase))
            schema.migrate(backup, "a copy of the backup")
        yield backup


def files_of_settings(home: Path) -> list[Path] | None:
    """Return None if the settings have an error, which must not stop a backup or a restore."""
    from treadid.settings import load_settings

    try:
        return load_settings(home).secret_files()
    except SettingsError:
        return None


def _clear_abandoned_drafts(folder: Path) -> None:
    """A draft is locked while it is written, so one that is not was left by a kill."""
    for draft in folder.glob(f".*{DRAFT_ENDING}"):
        with suppress(BlockingIOError, FileNotFoundError), locked(draft, wait=False):
            draft.unlink()


def _copy(store: Store, draft: Path, passphrase: str) -> Summary:
    settings, (files, missing) = store.home / SETTINGS, _read_files(store.home)
    with explained(store.db.path, draft.parent), closing(connect(draft, passphrase)) as backup:
        backup.execute("PRAGMA journal_mode = MEMORY")
        backup.execute(f"PRAGMA cache_size = -{CACHE_KIB}")
        backup.execute("ATTACH ? AS gallery KEY ?", (str(store.db.path), store.db.key))
        backup.execute("BEGIN")
        backup.execute("SELECT sqlcipher_export('main', 'gallery')").fetchall()
        backup.execute(f"PRAGMA main.user_version = {len(schema.MIGRATIONS)}")
        backup.execute("DELETE FROM main.backups")
        backup.execute("CREATE TABLE main.backup (written_at REAL NOT NULL, settings BLOB)")
        backup.execute(
            "INSERT INTO main.backup VALUES (?, ?)",
            (store.clock.now(), settings.read_bytes() if settings.exists() else None),
        )
        backup.executemany("INSERT INTO main.files VALUES (?, ?)", files.items())
        backup.execute("COMMIT")
        people, passes, events = backup.execute(
            """SELECT count(*), ifnull(sum(passes), 0), (SELECT count(*) FROM main.events)
               FROM main.people"""
        ).fetchone()
        return Summary(people, passes, events, missing)


def _read_files(home: Path) -> tuple[dict[str, bytes], list[str]]:
    """Return the files that the settings name, and those that could not be read."""
    if (paths := files_of_settings(home)) is None:
        return {}, [f"the files that {SETTINGS} names, as it has an error"]
    files, missing = {}, []
    for path in paths:
        try:
            files[str(path)] = (home / path).read_bytes()
        except OSError:
            missing.append(str(home / path))
    return files, missing
