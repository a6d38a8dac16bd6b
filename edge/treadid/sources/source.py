"""What every live source offers: blocks to read, and an account of its health."""

from dataclasses import dataclass, field
from typing import Protocol

from treadid.errors import SourceError
from treadid.sources.converter import RawBlock


@dataclass
class SourceHealth:
    """Counts since the source was opened, and what is wrong with it."""

    connected: bool = False
    samples: int = 0
    lost_samples: int = 0
    filled_samples: int = 0  # of the lost ones, those that were filled in
    bad_frames: int = 0
    skipped_bytes: int = 0
    reconnects: int = 0
    restarts: int = 0
    fault: str | None = None  # what is wrong now, with its remedy
    _faults: dict[str, str] = field(default_factory=dict, repr=False)

    def report(self, component: str, fault: str | None) -> None:
        """Note what is wrong with one component, or None once it works.

        If several components have a fault, the attribute `fault` is the newest.
        """
        if fault == self._faults.get(component):
            return
        # A new dictionary, so that a copy of this object does not change with it.
        self._faults = {other: text for other, text in self._faults.items() if other != component}
        if fault:
            self._faults[component] = fault
        self.fault = next(reversed(self._faults.values()), None)

    def fault_besides(self, component: str) -> str | None:
        """Return the oldest fault of any other component."""
        return next((text for other, text in self._faults.items() if other != component), None)


class Source(Protocol):
    health: SourceHealth

    def read(self) -> list[RawBlock]:
        """Return what has arrived, waiting about 0.1 s at most; an empty list is normal."""

    def close(self) -> None: ...


def require_connected(source: Source) -> Source:
    """Return the source, or raise its fault as a SourceError if it has been lost."""
    if not source.health.connected:
        raise SourceError(str(source.health.fault))
    return source
