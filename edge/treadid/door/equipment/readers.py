"""From the `[reader]` table to the module that reads it, whose library is loaded only then."""

from pathlib import Path
from typing import Protocol

from treadid.door.cards import ShownCard
from treadid.door.outcomes import Light
from treadid.settings.sections import ReaderSettings


class Reader(Protocol):
    """One opening of a card reader, for one thread."""

    @property
    def connected(self) -> bool: ...

    def read(self) -> ShownCard | None:
        """Return the next card, waiting a small part of a second at most."""

    def show(self, light: Light) -> None: ...

    def close(self) -> None: ...


def open_reader(settings: ReaderSettings, home: Path) -> Reader:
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
