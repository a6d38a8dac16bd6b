"""Reading recordings of force plates, in any supported format, as loads in the floor's frame.

`reader` opens a file and hands it to its module in `formats`, which is where a new format goes.
Formats with named columns share the code in `tabular`. Every format then takes the same steps:

1. Take an excerpt of the file's numbers in which someone stands on each plate (`stream`).
2. From the excerpt, work out the units and signs (`physics`) and the axes and the plates' places
   (`geometry`). The result is each plate's `wiring`, a map from the file's columns to its loads.
3. Apply the wirings to the whole file, a block at a time (`stream`).
4. Repair spikes and short gaps, and reject steps that have a dead channel (`mending`).

`options` holds the user's choices and the readers' notes, `units` the known units, and `limits` the
sizes and rates that are accepted.

The command line imports this module for its flags, so NumPy is loaded only when a file is read.
"""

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
    from treadid.recordings import reader

    return reader.read_whole(path, options or ReadOptions())


def read_blocks(path: str | os.PathLike[str], options: ReadOptions | None = None) -> "Stream":
    """Open a file of any length, to be read block by block in bounded memory.

    Raises RecordingError, either at once or when the iteration reaches a damaged block.
    """
    from treadid.recordings import reader

    return reader.open_stream(path, options or ReadOptions())


def distinct(files: Iterable[str], options: ReadOptions) -> list[str]:
    """Return one file for each recording, dropping walk_FP2.csv if walk_FP1.csv reads it too."""
    from treadid.recordings import reader

    return reader.one_file_each(files, options)
