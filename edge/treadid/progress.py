"""A progress bar for long loops."""

import sys
from collections.abc import Iterable
from typing import TypeVar

_Item = TypeVar("_Item")


def track(items: Iterable[_Item], description: str, total: int | None = None) -> Iterable[_Item]:
    """Return the items, with a bar on stderr as they are taken, if stderr is a terminal.

    `total` is how many there are. It is needed only if they have no length.
    """
    if not sys.stderr.isatty():
        return items
    from rich import console, progress

    stderr = console.Console(stderr=True)
    return progress.track(items, description, total, console=stderr, transient=True)
