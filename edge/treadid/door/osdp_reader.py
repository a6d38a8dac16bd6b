"""An OSDP card reader, which treadid polls as its control panel, over the secure channel only."""

import time
from pathlib import Path

import osdp

from treadid.door.cards import ShownCard
from treadid.door.errors import BadRead, EquipmentError
from treadid.door.gpio import LIGHT_S
from treadid.door.osdp_line import LOG_LEVEL, Line, unpack
from treadid.door.verdicts import Light
from treadid.settings.access import ReaderSettings

# libosdp would leave a silent reader alone for five minutes, so it is given up and opened anew.
PATIENCE_S = 3.0
# A reader hands over the cards that it saved up while nobody polled it. Their holders have gone.
STALE_S = 0.5
COLOURS = {
    Light.MATCH: osdp.LEDColor.Green,
    Light.UNKNOWN: osdp.LEDColor.Red,
    Light.WALK_AGAIN: osdp.LEDColor.Amber,
}
TICKS_A_SECOND = 10


class OsdpReader:
    def __init__(self, settings: ReaderSettings, home: Path) -> None:
        self.connected = False
        self._address = settings.address
        self._line = Line(settings, home, "reader")
        self._bus = osdp.ControlPanel([self._line.info], LOG_LEVEL)
        self._secure_at = self._doubted_at = time.monotonic()

    def read(self) -> ShownCard | None:
        self._line.wait()
        self._line.refresh(self._bus)
        self._check_link(time.monotonic())
        event = self._bus.get_event(self._address, timeout=-1)
        if not isinstance(event, osdp.events.CardRead):
            return None
        if not self.connected:
            self._doubted_at = time.monotonic()  # more may be saved up
            return None
        if not event.bits:
            raise BadRead("the reader reported a card without a number. Check its card format")
        return ShownCard.from_bits(unpack(event.data, event.bits))

    def show(self, light: Light) -> None:
        lit = osdp.commands.TemporaryLEDParams(
            on_color=COLOURS[light], on_count=1, timer_count=round(LIGHT_S * TICKS_A_SECOND)
        )
        if self.connected:
            self._bus.submit_command(self._address, osdp.commands.LED(temporary=lit))

    def close(self) -> None:
        self._line.close(self._bus)

    def _check_link(self, now: float) -> None:
        heard_at = self._line.heard_at
        secure = self._bus.is_online(self._address) and self._bus.is_sc_active(self._address)
        if secure and heard_at is not None:
            self._secure_at = heard_at
        else:
            self._doubted_at = now
        self.connected = now - self._doubted_at > STALE_S
        if now - self._secure_at < PATIENCE_S:
            return
        if secure or heard_at is None:
            raise EquipmentError(
                "the reader does not answer. Check its power and wiring, and address and baud in "
                "[reader]"
            )
        raise EquipmentError(
            "the reader answers, but not over a secure channel. Check that it holds the key in "
            "key_file, and baud in [reader]"
        )
