"""Passes from a file or a live source."""

import os
from collections.abc import Iterable, Iterator
from contextlib import closing

from treadid.gait.analysis import track
from treadid.gait.step import Pass, Rejection
from treadid.home import resolve_home
from treadid.recordings import ReadOptions, read_blocks

PathLike = str | os.PathLike[str]
# A recording or its path, what `read_walks` or `live_walks` gives, one item of that, or several.
Walks = PathLike | Pass | Rejection | Iterable["Walks"]


def read_walks(path: PathLike, options: ReadOptions | None = None) -> list[Pass | Rejection]:
    """Return a recording's passes and lone good steps, and a Rejection for each failed crossing.

    A recording with no crossing gives one Rejection. Raises RecordingError.
    """
    return list(stream_walks(path, options))


def stream_walks(path: PathLike, options: ReadOptions | None = None) -> Iterator[Pass | Rejection]:
    """Yield what `read_walks` lists, in bounded memory. Damage is raised when it is reached."""
    return track(read_blocks(path, options))


def live_walks(source: str, home: PathLike | None = None) -> Iterator[Pass | Rejection]:
    """Yield walks from a serial port or a source URL as they happen, reconnecting as needed.

    The plates are those of the settings in `home`. Raises SourceError or SettingsError.
    """
    from treadid.settings import load_settings
    from treadid.sources import open_source, walks

    with closing(open_source(source, load_settings(resolve_home(home)))) as stream:
        yield from walks(stream)


def outcomes_of(walks: Walks) -> Iterable[Pass | Rejection]:
    if isinstance(walks, str | os.PathLike):
        return stream_walks(walks)
    if isinstance(walks, Pass | Rejection):
        return [walks]
    return (outcome for some in walks for outcome in outcomes_of(some))
