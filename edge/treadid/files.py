"""Writing a file so that a failure, a kill or a power cut leaves the old one as it was."""

import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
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
