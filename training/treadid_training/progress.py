"""The status line, which shows on stderr what a long command is doing."""

import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

Progress = Callable[[str], None]

_LOG_EVERY_S = 10


@contextmanager
def status_line() -> Iterator[Progress]:
    """Yield a function that shows a line of text.

    On a terminal each line replaces the last. A log gets only one every few seconds.
    """
    from rich.console import Console
    from rich.text import Text

    console = Console(stderr=True)
    logged_at_s = -math.inf

    def show(text: str) -> None:
        nonlocal logged_at_s
        if console.is_terminal:
            status.update(Text(text))
        elif time.monotonic() - logged_at_s > _LOG_EVERY_S:
            console.out(text, highlight=False)
            logged_at_s = time.monotonic()

    with console.status("starting") as status:
        yield show


def prefixed(progress: Progress, prefix: str) -> Progress:
    return lambda text: progress(f"{prefix}: {text}")
