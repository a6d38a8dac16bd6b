"""The system's randomness for libosdp, whose wheel draws its challenges from the C library's rand.

A seed would give only 32 bits, so this replaces the generator's whole state instead. glibc keeps
that in a table of the caller's, and each draw adds a word to the next one of the table. After a
refill, the next 63 draws are therefore as random as the table. A handshake takes 8.

An RS-485 line and its key, for either end of OSDP.

libosdp's own threads turn every 20 ms and swallow a lost port, so each end calls `refresh` itself,
as soon as bytes arrive.

An OSDP card reader, which treadid polls as its control panel, over the secure channel only.

treadid as a reader of the building's panel: an OSDP peripheral, over the secure channel only.
"""

import ctypes
import os
import select
import termios
import time
from dataclasses import dataclass
from pathlib import Path

import osdp
import serial
from osdp import commands

from treadid.door.cards import ShownCard
from treadid.door.equipment.gpio import LIGHT_S
from treadid.door.errors import BadRead, EquipmentError
from treadid.door.outcomes import Light, PanelAnswer
from treadid.settings.sections import OsdpSettings, PanelSettings, ReaderSettings

STATE_BYTES = 256  # the most that glibc uses
HEADER_BYTES = 4  # glibc's note of the generator's kind and position

# Loaded by its own name, since another C library's rand would ignore the table.
_glibc = ctypes.CDLL("libc.so.6")
_glibc.malloc.restype = ctypes.POINTER(ctypes.c_ubyte * STATE_BYTES)
# It is never freed, because rand may still be called while Python shuts down.
_state = _glibc.malloc(ctypes.c_size_t(STATE_BYTES)).contents
_glibc.initstate(0, _state, ctypes.c_size_t(STATE_BYTES))


def refill_rand() -> None:
    """Make the next 63 results of rand depend on nothing but the system's randomness."""
    table_bytes = STATE_BYTES - HEADER_BYTES
    ctypes.memmove(ctypes.byref(_state, HEADER_BYTES), os.urandom(table_bytes), table_bytes)


KEY_BYTES = 16
INSTALL_KEY = bytes(range(0x30, 0x40))  # published in the standard
TURN_S = 0.02
# libosdp's messages about a bad packet come with its bytes, which may be a card's.
LOG_LEVEL = osdp.LogLevel.Emergency


class Line(osdp.Channel):
    def __init__(self, settings: OsdpSettings, home: Path, table: str) -> None:
        assert settings.key_file is not None
        key = read_key(home / settings.key_file, table)
        self.info = osdp.PDInfo(
            settings.address, self, key, flags=[osdp.LibFlag.EnforceSecure], baud_rate=settings.baud
        )
        self.heard_at: float | None = None
        self._failure: Exception | None = None
        self._port = serial.Serial(
            settings.port, settings.baud, timeout=0, write_timeout=1, exclusive=True
        )

    def wait(self) -> None:
        """Wait a turn, or less if bytes come. Raises OSError once the port is lost."""
        if self._failure:
            raise OSError(str(self._failure)) from self._failure
        select.select([self._port], [], [], TURN_S)

    def refresh(self, bus: osdp.ControlPanel | osdp.PeripheralDevice) -> None:
        """Let libosdp read and write. Any turn may begin a handshake, which needs randomness."""
        refill_rand()
        bus.ctx.refresh()

    # These three are called from C, which no exception can cross.

    def read(self, max_bytes: int) -> bytes:
        try:
            data = self._port.read(max_bytes)
        except OSError as error:
            self._failure, data = error, b""
        if data:
            self.heard_at = time.monotonic()
        return data

    def write(self, buf: bytes) -> int:
        try:
            self._port.write(buf)
        except OSError as error:
            self._failure = error
        return len(buf)

    def flush(self) -> None:
        try:
            self._port.reset_input_buffer()
        except (OSError, termios.error) as error:
            self._failure = error

    def close(self, bus: osdp.ControlPanel | osdp.PeripheralDevice) -> None:
        self._port.close()
        # Only `teardown` frees a bus, which a dead reader would have us make anew all day long,
        # and it insists on a thread to stop.
        bus.start()
        bus.teardown()
        del self.info, self._port  # libosdp never lets go of its channel


def read_key(path: Path, table: str) -> bytes:
    try:
        key = bytes.fromhex(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise EquipmentError(
            f"cannot read {path} ({error.strerror}). Check key_file in [{table}]"
        ) from error
    except ValueError:
        key = b""
    if len(key) != KEY_BYTES or key == INSTALL_KEY or len(set(key)) == 1:
        raise EquipmentError(
            f"{path} does not hold 32 hexadecimal digits that are the site's own. "
            f"Make a key with: openssl rand -hex {KEY_BYTES}"
        )
    return key


def pack(bits: str) -> bytes:
    """OSDP sends a card's bits from the top of the first byte down."""
    size = -(-len(bits) // 8)
    return int(bits.ljust(size * 8, "0"), 2).to_bytes(size)


def unpack(data: bytes, bits: int) -> str:
    return "".join(f"{byte:08b}" for byte in data)[:bits]


# libosdp would leave a silent reader alone for five minutes, so it is given up and opened anew.
READER_TIMEOUT_S = 3.0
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
        if now - self._secure_at < READER_TIMEOUT_S:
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


PANEL_TIMEOUT_S = 3.0  # a panel polls several times a second
# A credential that the panel has not fetched by then is withdrawn, or it would open for whoever
# stands at the door when the panel is back.
FETCH_S = 1.0
ANSWER_S = 3.0
CAPABILITIES = [
    (osdp.Capability.CardDataFormat, 1, 1),
    (osdp.Capability.LEDControl, 4, 1),
    (osdp.Capability.AudibleControl, 1, 1),
    (osdp.Capability.Readers, 0, 1),
]
# No tampering and no loss of power. It has no inputs or outputs to report on.
ALL_IS_WELL = {osdp.StatusReportType.Local: bytes(2), osdp.StatusReportType.Reader: bytes(1)}


@dataclass
class Errand:
    """One credential on its way to the panel."""

    event_id: str
    until: float
    answer: PanelAnswer | None = None


class Panel:
    """One opening of the line, for one thread. It carries one credential at a time."""

    def __init__(self, settings: PanelSettings, home: Path) -> None:
        self._line = Line(settings, home, "panel")
        self._bus = osdp.PeripheralDevice(
            self._line.info, osdp.PDCapabilities([*CAPABILITIES]), LOG_LEVEL, _obey, self._fetched
        )
        self._opened_at = time.monotonic()
        self._errand: Errand | None = None
        self._answers: list[tuple[str, PanelAnswer]] = []

    @property
    def connected(self) -> bool:
        heard_at = self._line.heard_at
        polled = heard_at is not None and time.monotonic() - heard_at < PANEL_TIMEOUT_S
        return polled and self._bus.is_sc_active()

    @property
    def fault(self) -> str | None:
        """Why it is not connected, once the panel has had time to connect."""
        now, heard_at = time.monotonic(), self._line.heard_at
        if self.connected or now - self._opened_at < PANEL_TIMEOUT_S:
            return None
        if heard_at is not None and now - heard_at < PANEL_TIMEOUT_S:
            return (
                "the panel talks, but has no secure channel to treadid. Check that it holds the "
                "key in key_file, and address and baud in [panel]"
            )
        return "the panel does not poll treadid. Check the wiring, and that the panel has its key"

    @property
    def busy(self) -> bool:
        return self._errand is not None and self._errand.answer is None

    def send(self, event_id: str, bits: str, decided_at: float) -> None:
        due_at = decided_at + FETCH_S
        self._errand = Errand(event_id, due_at)
        card = osdp.events.CardRead(data=pack(bits), bits=len(bits))
        if not (self.connected and time.monotonic() < due_at and self._bus.submit_event(card)):
            self._withdraw()

    def wait(self) -> None:
        self._line.wait()

    def serve(self) -> None:
        """Reply to whatever the panel has sent."""
        if self._errand and time.monotonic() > self._errand.until:
            self._withdraw()
        self._line.refresh(self._bus)
        while (command := self._bus.get_command(timeout=-1)) is not None:
            if isinstance(command, commands.LED) and not self.busy:
                self._answer(answer_in(command))

    def take_answers(self) -> list[tuple[str, PanelAnswer]]:
        """Return what has become of credentials since the last call, by their events' ids."""
        answers, self._answers = self._answers, []
        return answers

    def close(self) -> None:
        self._withdraw()
        self._line.close(self._bus)

    def _fetched(self, _: osdp.events.Event, status: osdp.CompletionStatus) -> None:
        if self._errand and status == osdp.CompletionStatus.Ok:
            self._errand.until = time.monotonic() + ANSWER_S
            self._answer(PanelAnswer.SENT)

    def _withdraw(self) -> None:
        if self.busy:
            self._bus.flush_events()
            self._answer(PanelAnswer.NOT_HEARD)
        self._errand = None

    def _answer(self, answer: PanelAnswer | None) -> None:
        # Red may only be the lamp's return to rest, so green can follow it, but not the reverse.
        errand = self._errand
        if errand and answer and errand.answer not in (answer, PanelAnswer.GRANTED):
            errand.answer = answer
            self._answers.append((errand.event_id, answer))


def answer_in(command: commands.LED) -> PanelAnswer | None:
    """OSDP has no message for the panel's decision: it sets the reader's lamp to green or red."""
    blocks = (command.temporary, command.permanent)
    colours = [lit.on_color for lit in blocks if lit and lit.control_code.name == "Set"]
    answers = {osdp.LEDColor.Green: PanelAnswer.GRANTED, osdp.LEDColor.Red: PanelAnswer.DENIED}
    return answers.get(colours[0]) if colours else None


def _obey(command: commands.Command) -> commands.Command | None:
    if isinstance(command, commands.Keyset | commands.Comset):
        raise osdp.NakError(osdp.NakCode.Record)  # the settings say these, and outlast a restart
    if isinstance(command, commands.Status):
        return commands.Status(type=command.type, report=ALL_IS_WELL.get(command.type, b""))
    return None
