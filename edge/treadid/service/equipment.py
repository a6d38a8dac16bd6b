"""Keeps the card reader, the panel and the door contact going, each on a thread of its own."""

import contextlib
import queue
import threading
import time
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import Generic, ParamSpec

from treadid.door.alarms import DoorState
from treadid.door.cards import ShownCard
from treadid.door.equipment.gpio import DoorContact
from treadid.door.equipment.readers import open_reader
from treadid.door.errors import BadRead, explained
from treadid.door.outcomes import Light, PanelAnswer
from treadid.errors import TreadidError
from treadid.service.broadcast import Message
from treadid.service.faults import Component, Faults
from treadid.settings import Settings

RETRY_S = 1.0
BAD_READ_S = 60.0  # how long garbage stays a fault, unless a good card comes first
CONTACT_TURN_S = 0.04  # longer than a switch bounces

News = ParamSpec("News")


class DeviceLink(ABC, Generic[News]):
    """Reports its device's failure as a fault, and opens it again for as long as it takes."""

    part: Component

    def __init__(self, settings: Settings, home: Path, faults: Faults) -> None:
        self.connected = False
        self._settings = settings
        self._home = home
        self._faults = faults

    def work(self, tell: Callable[News, None], stopping: threading.Event) -> None:
        """Serve the device until asked to stop, and `tell` whatever it has to say."""
        while not stopping.is_set():
            try:
                with explained(self.part):
                    self._serve(tell, stopping)
            except TreadidError as error:
                self.connected = False
                self._faults.report(self.part, str(error))
            stopping.wait(RETRY_S)

    @abstractmethod
    def state(self) -> Message: ...

    @abstractmethod
    def _serve(self, tell: Callable[News, None], stopping: threading.Event) -> None: ...


class ReaderLink(DeviceLink[[ShownCard]]):
    part: Component = "reader"

    def __init__(self, settings: Settings, home: Path, faults: Faults) -> None:
        super().__init__(settings, home, faults)
        self._cards = self._bad_reads = 0
        self._lights: deque[Light] = deque(maxlen=1)

    def show(self, light: Light) -> None:
        self._lights.append(light)

    def state(self) -> Message:
        return {
            "type": self._settings.reader.type,
            "connected": self.connected,
            "cards": self._cards,
            "bad_reads": self._bad_reads,
        }

    def _serve(self, tell: Callable[[ShownCard], None], stopping: threading.Event) -> None:
        garbled_until = 0.0
        with closing(open_reader(self._settings.reader, self._home)) as reader:
            while not stopping.is_set():
                if self._lights:
                    reader.show(self._lights.pop())
                try:
                    card = reader.read()
                except BadRead as error:
                    card, garbled_until = None, time.monotonic() + BAD_READ_S
                    self._faults.report("reader", str(error))
                    self._bad_reads += 1
                self.connected = reader.connected
                if card:
                    with contextlib.suppress(TreadidError):  # the door reports these itself
                        tell(card)
                    self._cards, garbled_until = self._cards + 1, 0.0
                if self.connected and time.monotonic() > garbled_until:
                    self._faults.report("reader", None)


class PanelLink(DeviceLink[[str, PanelAnswer]]):
    part: Component = "panel"

    def __init__(self, settings: Settings, home: Path, faults: Faults) -> None:
        super().__init__(settings, home, faults)
        self._sent = 0
        self._credentials: queue.SimpleQueue[tuple[str, str, float]] = queue.SimpleQueue()

    def send(self, event_id: str, bits: str) -> None:
        """Never waits. Call it only while `connected`."""
        self._credentials.put((event_id, bits, time.monotonic()))

    def state(self) -> Message:
        return {"connected": self.connected, "sent": self._sent}

    def _serve(self, tell: Callable[[str, PanelAnswer], None], stopping: threading.Event) -> None:
        from treadid.door.equipment.osdp import Panel

        panel = Panel(self._settings.panel, self._home)
        try:
            while not stopping.is_set() or panel.busy or not self._credentials.empty():
                panel.wait()
                if not (panel.busy or self._credentials.empty()):
                    panel.send(*self._credentials.get())
                panel.serve()
                self.connected = panel.connected
                if self.connected or panel.fault:
                    self._faults.report("panel", panel.fault)
                for event_id, answer in panel.take_answers():
                    self._sent += answer == PanelAnswer.SENT
                    tell(event_id, answer)
        finally:
            self.connected = False
            panel.close()
            for event_id, answer in panel.take_answers():
                tell(event_id, answer)
            while not self._credentials.empty():
                tell(self._credentials.get()[0], PanelAnswer.NOT_HEARD)


class ContactLink(DeviceLink[[DoorState]]):
    part: Component = "contact"
    _steady: DoorState | None = None

    @property
    def door_open(self) -> bool | None:
        return self._steady.open if self._steady and self.connected else None

    def state(self) -> Message:
        return {"open": self.door_open}

    def _serve(self, tell: Callable[[DoorState], None], stopping: threading.Event) -> None:
        with closing(DoorContact(self._settings.contact)) as switches:
            self._faults.report("contact", None)
            last = None
            while not stopping.wait(CONTACT_TURN_S):
                earlier, last = last, switches.read()
                if earlier == last != self._steady:
                    self._steady = last
                    tell(last)
                self.connected = True
