"""Writing a file so that a failure, a kill or a power cut leaves the old one as it was.

Writing files so that a power cut leaves the old content or the new, and locking folders.
"""

import fcntl
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from treadid.errors import TreadidError


@contextmanager
def write_atomically(path: Path, private: bool = False) -> Iterator[BinaryIO]:
    """Yield a file that takes the place of `path` once the block has ended without error.

    Only a regular file is ever replaced, and keeps its permissions unless it is `private`. A link
    is followed, and a device or a pipe is written to.
    """
    if path.exists() and not path.is_file():
        with path.open("wb") as stream:
            yield stream
        return
    path = Path(os.path.realpath(path))
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.parent / f".{path.name}.{os.getpid()}.partial"
    try:
        partial.unlink(missing_ok=True)
        partial.touch(0o600 if private else 0o666, exist_ok=False)
        with partial.open("wb") as file:
            if path.exists() and not private:
                partial.chmod(path.stat().st_mode)
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
        sync_folder(path.parent)
    finally:
        partial.unlink(missing_ok=True)


def sync_folder(folder: Path) -> None:
    """Make the names in a folder survive a power cut."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def refuse_overwriting(
    outputs: Iterable[Path | None],
    inputs: Sequence[Path | None],
    error: type[TreadidError] = TreadidError,
) -> None:
    for out in filter(None, outputs):
        if out.exists() and any(path and path.exists() and out.samefile(path) for path in inputs):
            raise error(f"{out} is an input; write to another file")


@contextmanager
def replacing(path: Path, ending: str = ".part") -> Iterator[Path]:
    """Yield an empty private file, which durably takes the place of `path` if all goes well.

    The caller holds a lock that keeps other writers of `path` away. The draft's name is fixed, so
    that what a killed process left behind is cleared by the next attempt.
    """
    draft = path.with_name(f".{path.name}{ending}")
    draft.unlink(missing_ok=True)
    _create_private(draft)
    try:
        yield draft
        with draft.open("rb") as written:
            os.fsync(written.fileno())
        draft.replace(path)
        sync_folder(path.parent)
    finally:
        draft.unlink(missing_ok=True)


def make_folder(folder: Path) -> None:
    """Make a private folder whose name, and its parents', will survive a power cut."""
    new = [path for path in (folder, *folder.parents) if not path.exists()]
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    for path in new:
        sync_folder(path.parent)


def write_private(path: Path, content: str | bytes) -> None:
    with replacing(path) as draft:
        draft.write_bytes(content.encode() if isinstance(content, str) else content)


@contextmanager
def locked(path: Path, wait: bool = True) -> Iterator[None]:
    """Keep out others that lock the same file or folder. Without `wait`, raise BlockingIOError."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
        yield
    finally:
        os.close(descriptor)


def _create_private(path: Path) -> None:
    descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
    try:
        # After `sudo treadid ...`, the service's own user must still be able to read the file.
        with suppress(PermissionError):
            folder = path.parent.stat()
            if os.geteuid() == 0:
                os.fchown(descriptor, folder.st_uid, folder.st_gid)
    finally:
        os.close(descriptor)
