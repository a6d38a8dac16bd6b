"""What every card reader does, and which module reads each `type` of `[reader]`."""

from pathlib import Path
from typing import Protocol

from treadid.door.cards import ShownCard
from treadid.door.outcomes import Light
from treadid.settings.sections import ReaderSettings


class Reader(Protocol):
    """An open card reader, for one thread. After an EquipmentError, close it and open another."""

    @property
    def connected(self) -> bool: ...

    def read(self) -> ShownCard | None:
        """Return the next card, or None within a fraction of a second. It may raise BadRead."""

    def show(self, light: Light) -> None: ...

    def close(self) -> None: ...


def open_reader(settings: ReaderSettings, home: Path) -> Reader:
    """Open the reader. Each type needs an optional library, which is imported only here."""
    match settings.type:
        case "osdp":
            from treadid.door.equipment.osdp import OsdpReader

            return OsdpReader(settings, home)
        case "wiegand":
            from treadid.door.equipment.wiegand import WiegandReader

            return WiegandReader(settings)
        case _:
            from treadid.door.equipment.keyboard import KeyboardReader

            return KeyboardReader(settings)
