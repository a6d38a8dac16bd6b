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
    "contact",  # the door contact
    "retention",
    "mqtt",
    "console",
    "backup",
    "site",
    "clock",
]
# A fault in these shuts the door to everyone.
GALLERY: tuple[Component, ...] = ("gallery", "integrity")
# A fault in these shuts it to everyone who needs a crossing to get in.
SHUTTING: tuple[Component, ...] = ("source", *GALLERY)

logger = logging.getLogger(__name__)


class Faults:
    """One message for each failing component, logged when it appears and when it clears."""

    def __init__(self) -> None:
        self._messages: dict[Component, str] = {}
        self._checks: dict[Component, Callable[[], str | None]] = {}
        self._lock = threading.Lock()

    def add_check(self, component: Component, check: Callable[[], str | None]) -> None:
        """Have `current` call `check`. It is for a thread that cannot report while it is stuck."""
        self._checks = {**self._checks, component: check}

    def report(self, component: Component, message: str | None) -> None:
        """Set the component's fault, or clear it with None."""
        with self._lock:
            if self._messages.get(component) == message:
                return
            if message is None:
                del self._messages[component]
            else:
                self._messages[component] = message
        logger.warning("%s: %s", component, message or "working again")

    @contextmanager
    def watch(self, component: Component) -> Iterator[None]:
        """Report an error in the block as a fault, and clear the fault if the block succeeds."""
        try:
            yield
        except (TreadidError, OSError) as error:
            self.report(component, str(error))
        else:
            self.report(component, None)

    def current(self) -> dict[Component, str]:
        for component, check in self._checks.items():
            self.report(component, check())
        with self._lock:
            return dict(self._messages)

    def any_of(self, *components: Component) -> bool:
        """Return whether any of these has a fault. It runs no checks, and takes no lock."""
        return any(component in self._messages for component in components)
