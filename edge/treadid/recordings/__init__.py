"""File readers. NumPy is imported only when a file is read."""

import os
from collections.abc import Iterable
from typing import TYPE_CHECKING

from treadid.recordings.options import Guess, ReadOptions

if TYPE_CHECKING:
    from treadid.recordings.stream import Stream
    from treadid.signals import RecordedLoads

__all__ = ["Guess", "ReadOptions", "distinct", "read_blocks", "read_recording"]


def read_recording(
    path: str | os.PathLike[str], options: ReadOptions | None = None
) -> "RecordedLoads":
    """Read a whole file. Raises RecordingError, naming the file, the cause and the remedy."""
    from treadid.recordings import reader as opening

    return opening.collect(opening.open_recording(path, options), path)


def read_blocks(path: str | os.PathLike[str], options: ReadOptions | None = None) -> "Stream":
    """Follow a file of any length in bounded memory. Damage is raised when it is reached."""
    from treadid.recordings import reader as opening

    return opening.open_recording(path, options)


def distinct(files: Iterable[str], options: ReadOptions) -> list[str]:
    """Leave out each file that is read with an earlier one, as another plate of its set."""
    from treadid.recordings import reader as opening

    return opening.distinct(files, options)
