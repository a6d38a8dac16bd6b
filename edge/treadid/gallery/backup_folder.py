"""Dated backups in a folder: that it is on its own disk, and which old ones may go."""

import logging
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from treadid.errors import GalleryError
from treadid.gallery.backup import open_backup, write_backup
from treadid.gallery.files import make_folder
from treadid.gallery.store import Store

DATED_NAME = "treadid-%Y%m%dT%H%M%SZ.backup"
DATED_PATTERN = "treadid-????????T??????Z.backup"
MOUNT_FOLDERS = (Path("/mnt"), Path("/media"), Path("/run/media"))
OWN_DISK = "backup.own_disk"  # the secret that names a folder once seen on another disk

logger = logging.getLogger(__name__)


def dated_path(folder: Path) -> Path:
    return folder / datetime.now(UTC).strftime(DATED_NAME)


def dated_backups(folder: Path) -> list[Path]:
    """Return them newest first, by their names."""
    return sorted(folder.glob(DATED_PATTERN), reverse=True)


def last_backup_time(folder: Path) -> float | None:
    return max((path.stat().st_mtime for path in dated_backups(folder)), default=None)


def is_unmounted(folder: Path) -> bool:
    """Say whether a folder lies where disks are mounted, and yet on the system's own."""
    for_mounts = any(map(folder.resolve().is_relative_to, MOUNT_FOLDERS))
    return for_mounts and _disk(folder) == _disk(Path("/"))


def check_mounted(store: Store, folder: Path) -> None:
    """Refuse a folder that looks meant for another disk, but would be on the gallery's own."""
    folder, home = folder.resolve(), store.home.resolve()
    existing = next(path for path in (folder, *folder.parents) if path.exists())
    was_apart = store.secrets.get(OWN_DISK) == str(folder)
    if _disk(existing) != _disk(home):
        if not was_apart:
            store.secrets.set(OWN_DISK, str(folder))
    elif was_apart or not (
        folder.is_relative_to(home) or (folder.exists() and not is_unmounted(folder))
    ):
        raise GalleryError(
            f"{folder} would be on the same disk as the gallery, so its own disk seems not to be "
            "mounted. Mount it, or choose a folder that exists and is not under /mnt or /media"
        )


def rotate_backups(store: Store, folder: Path, passphrase: str, keep: int) -> Path:
    """Write a dated backup and, once it is safe, delete all but the `keep` newest.

    The last backup of anyone who vanished from the gallery, without being forgotten, stays too.
    """
    path = dated_path(folder)
    check_mounted(store, folder)
    make_folder(folder)
    summary = write_backup(store, path, passphrase)
    # The new one is left out of the sorting: with the clock behind, it would look the oldest.
    older = [other for other in dated_backups(folder) if other != path]
    known = {
        row[0] for row in store.db.rows("SELECT id FROM people UNION SELECT id FROM forgotten")
    }
    for surplus in older[max(keep - 1, 0) :]:
        if lost := _people_in(surplus, passphrase, path) - known:
            known |= lost
            logger.warning("%s is kept: it may be the last copy of people who are gone", surplus)
        else:
            surplus.unlink()
    for file in summary.missing_files:
        logger.warning("%s lacks a file that could not be read: %s", path, file)
    return path


def _people_in(backup: Path, passphrase: str, newest: Path) -> set[str]:
    with suppress(GalleryError), open_backup(backup, passphrase) as opened:
        return {row[0] for row in opened.rows("SELECT id FROM people")}
    # It is damaged, or has an earlier passphrase. Its size is then all that can be known.
    return {"someone"} if backup.stat().st_size > newest.stat().st_size else set()


def _disk(path: Path) -> int:
    return path.stat().st_dev
