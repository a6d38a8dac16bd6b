"""What is wrong with the service now. Any thread may report or read."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Literal

from treadid.errors import TreadidError

Component = Literal[
    "source",
    "gallery",
    "integrity",
    "log",
    "deciding",
    "reader",
    "panel",
    "contact",
    "retention",
    "mqtt",
    "console",
    "backup",
    "site",
    "clock",
]
GALLERY: tuple[Component, ...] = (
    "gallery",
    "integrity",
)  # neither a card nor a walk can be trusted
SHUTTING: tuple[Component, ...] = ("source", *GALLERY)  # no walk can be

logger = logging.getLogger(__name__)


class Faults:
    """One message for each failing part, logged when it appears and when it clears."""

    def __init__(self) -> None:
        self._messages: dict[Component, str] = {}
        self._probes: dict[Component, Callable[[], str | None]] = {}
        self._lock = threading.Lock()

    def probe(self, part: Component, fault: Callable[[], str | None]) -> None:
        """Have whoever asks work a fault out, where the part may be too stuck to report it."""
        self._probes = {**self._probes, part: fault}

    def report(self, part: Component, message: str | None) -> None:
        """Set the part's fault, or clear it with None."""
        with self._lock:
            if self._messages.get(part) == message:
                return
            if message is None:
                del self._messages[part]
            else:
                self._messages[part] = message
        logger.warning("%s: %s", part, message or "working again")

    @contextmanager
    def watch(self, part: Component) -> Iterator[None]:
        """Turn an error in the block into the part's fault; clear the fault if there is none."""
        try:
            yield
        except (TreadidError, OSError) as error:
            self.report(part, str(error))
        else:
            self.report(part, None)

    def current(self) -> dict[Component, str]:
        for part, fault in self._probes.items():
            self.report(part, fault())
        with self._lock:
            return dict(self._messages)

    def any_of(self, *parts: Component) -> bool:
        return any(part in self._messages for part in parts)
