"""Reads passes from files and live sources.

The public API calls any such input "walks": see `Walks`.
"""

import os
from collections.abc import Iterable, Iterator
from contextlib import closing

from treadid.gait.analysis import track
from treadid.gait.provenance import Provenance, warn_of_note
from treadid.gait.step import Pass, Rejection
from treadid.home import resolve_home
from treadid.recordings import ReadOptions, read_blocks

PathLike = str | os.PathLike[str]
# A recording or its path, a pass, a rejection, or any iterable of those.
Walks = PathLike | Pass | Rejection | Iterable["Walks"]


def read_walks(path: PathLike, options: ReadOptions | None = None) -> list[Pass | Rejection]:
    """Return a recording's passes and lone good steps, and a Rejection for each failed crossing.

    A recording with no crossing gives one Rejection. Whatever is assumed or repaired is a
    RecordingWarning. Raises RecordingError.
    """
    return list(iter_walks(path, options))


def live_walks(source: str, home: PathLike | None = None) -> Iterator[Pass | Rejection]:
    """Yield walks from a serial port or a source URL as they happen, reconnecting as needed.

    The plates are those of the settings in `home`. Raises SourceError or SettingsError.
    """
    from treadid.settings import load_settings
    from treadid.sources import open_source, read_passes

    with closing(open_source(source, load_settings(resolve_home(home)))) as stream:
        yield from read_passes(stream)


def iter_walks(walks: Walks, options: ReadOptions | None = None) -> Iterator[Pass | Rejection]:
    """Yield the passes and rejections of any `walks`, and warn once of each of their notes."""
    return _with_warnings(iter_walks_quietly(walks, options))


def iter_walks_quietly(walks: Walks, options: ReadOptions | None) -> Iterable[Pass | Rejection]:
    """As `iter_walks`, but without warnings, for a caller that reports the notes itself."""
    if isinstance(walks, str | os.PathLike):
        stream = read_blocks(walks, options)
        return track(stream, provenance=Provenance(os.fspath(walks), stream.notes))
    if isinstance(walks, Pass | Rejection):
        return [walks]
    return (result for some in walks for result in iter_walks_quietly(some, options))


def _with_warnings(stream: Iterable[Pass | Rejection]) -> Iterator[Pass | Rejection]:
    files: dict[Provenance, None] = {}
    for result in stream:
        if file := result.provenance:
            files[file] = None
            file.tell(warn_of_note)
        yield result
    for file in files:  # some repairs are noted only at a file's end
        file.tell(warn_of_note)
