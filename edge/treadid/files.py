"""Writing files so that a failure, a kill or a power cut leaves either the old content or the new.

The content goes into a hidden draft beside the file, which is synced and then renamed over it.
`write_atomically` is for any file that a user names. `replacing` and `write_private` are for the
files that treadid keeps itself, such as the gallery and its key.
"""

import fcntl
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import BinaryIO

from treadid.errors import TreadidError


@contextmanager
def write_atomically(path: Path, private: bool = False) -> Iterator[BinaryIO]:
    """Yield a file that takes the place of `path` once the block has ended without error.

    A file that is replaced keeps its permissions, unless `private` restricts it to its owner. A
    link is followed, and missing folders are made. A device or a pipe is written to directly.
    """
    if path.exists() and not path.is_file():
        with path.open("wb") as stream:
            yield stream
        return
    path = Path(os.path.realpath(path))
    path.parent.mkdir(parents=True, exist_ok=True)
    # No lock is held, so the process ID keeps two writers' drafts apart.
    with _draft(path, f".{os.getpid()}.partial", 0o600 if private else 0o666) as file:
        if path.exists() and not private:
            os.fchmod(file.fileno(), path.stat().st_mode)
        yield file


@contextmanager
def replacing(path: Path, ending: str = ".part") -> Iterator[Path]:
    """Yield the path of an empty private draft, which replaces `path` if the block succeeds.

    The caller must hold a lock that keeps other writers of `path` away. The draft is always called
    .NAME plus `ending`, so the next attempt clears one that a killed process left behind.
    """
    with _draft(path, ending, 0o600) as file:
        if os.geteuid() == 0:
            # After `sudo treadid ...`, the service's own user must still be able to read the file.
            with suppress(PermissionError):
                folder = path.parent.stat()
                os.fchown(file.fileno(), folder.st_uid, folder.st_gid)
        yield Path(file.name)


def write_private(path: Path, content: str | bytes) -> None:
    """Replace a file's content atomically, so that only its owner can read it."""
    with replacing(path) as draft:
        draft.write_bytes(content.encode() if isinstance(content, str) else content)


@contextmanager
def _draft(path: Path, ending: str, mode: int) -> Iterator[BinaryIO]:
    """Yield a new file beside `path`. Make it durable and rename it, or on an error remove it."""
    draft = path.with_name(f".{path.name}{ending}")
    draft.unlink(missing_ok=True)
    try:
        with open(draft, "xb", opener=partial(os.open, mode=mode)) as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
        sync_folder(path.parent)
    finally:
        draft.unlink(missing_ok=True)


def make_folder(folder: Path) -> None:
    """Make a private folder and any missing parents, so that they survive a power cut."""
    new = [path for path in (folder, *folder.parents) if not path.exists()]
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    for path in new:
        sync_folder(path.parent)


def sync_folder(folder: Path) -> None:
    """Make the names in a folder survive a power cut."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


@contextmanager
def locked(path: Path, wait: bool = True) -> Iterator[None]:
    """Hold an exclusive lock on a file or folder, against others who use this function.

    If another holds it and `wait` is false, raise BlockingIOError.
    """
    descriptor = os.open(path, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
        yield
    finally:
        os.close(descriptor)


def refuse_overwriting(
    outputs: Iterable[Path | None],
    inputs: Sequence[Path | None],
    error: type[TreadidError] = TreadidError,
) -> None:
    """Raise `error` if an output is the same file as one of the inputs."""
    for out in filter(None, outputs):
        if out.exists() and any(path and path.exists() and out.samefile(path) for path in inputs):
            raise error(f"{out} is an input; write to another file")
