"""What every live source offers."""

from dataclasses import dataclass, field
from typing import Protocol

from treadid.errors import SourceError
from treadid.signals import Block


@dataclass
class SourceHealth:
    """Counts since the source was opened."""

    connected: bool = False
    samples: int = 0
    lost_samples: int = 0
    bridged_samples: int = 0  # of the lost ones, those that were filled in
    bad_frames: int = 0
    skipped_bytes: int = 0
    reconnects: int = 0
    restarts: int = 0
    fault: str | None = None  # what is wrong now, with its remedy
    _faults: dict[str, str] = field(default_factory=dict, repr=False)

    def report(self, part: str, fault: str | None) -> None:
        """Note what is wrong with one part, or None. `fault` is that of the last to go wrong."""
        if fault == self._faults.get(part):
            return
        self._faults = {other: text for other, text in self._faults.items() if other != part}
        if fault:
            self._faults[part] = fault
        self.fault = next(reversed(self._faults.values()), None)

    def fault_besides(self, part: str) -> str | None:
        return next((text for other, text in self._faults.items() if other != part), None)


class Source(Protocol):
    health: SourceHealth

    def read(self) -> list[Block]:
        """Return what has arrived, waiting about 0.1 s at most; an empty list is normal."""

    def close(self) -> None: ...


def require_connected(source: Source) -> Source:
    if not source.health.connected:
        raise SourceError(str(source.health.fault))
    return source
