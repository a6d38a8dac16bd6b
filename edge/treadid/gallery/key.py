"""The key of the gallery's file: 32 random bytes, kept in a file as 64 hex digits."""

import os
import re
from pathlib import Path

from treadid.errors import GalleryUnreadable

KEY = "gallery.key"
_CREDENTIAL = "treadid-key"


def key_path(home: Path) -> Path:
    """Return `TREADID_KEY_FILE`, else the systemd credential, else the file in the home folder."""
    if chosen := os.environ.get("TREADID_KEY_FILE"):
        return Path(chosen).expanduser()
    if (folder := os.environ.get("CREDENTIALS_DIRECTORY")) and Path(folder, _CREDENTIAL).exists():
        return Path(folder, _CREDENTIAL)
    return home / KEY


def read_key(path: Path) -> str:
    """Return the key's hex digits. Raises GalleryUnreadable if the file is absent or no key."""
    try:
        key = path.read_text(encoding="utf-8-sig", errors="replace").strip()
    except FileNotFoundError:
        raise GalleryUnreadable(
            f"the gallery's key is not at {path}. Put it back, point TREADID_KEY_FILE at it, "
            "or run: treadid restore --start-afresh BACKUP"
        ) from None
    if not re.fullmatch(r"[0-9a-fA-F]{64}", key):
        raise GalleryUnreadable(
            f"{path} is not a gallery key, which is 64 hex digits. Put the key back, "
            "or run: treadid restore --start-afresh BACKUP"
        )
    return key
