"""OSDP over RS-485, always through its secure channel. treadid can be either end of a line.

`OsdpReader` polls a card reader, as a panel would. `Panel` is polled by the building's panel, to
which treadid looks like a card reader.

libosdp's own threads run only every 20 ms, and hide a port that has been lost. So they are not
used: each end refreshes the library itself, as soon as bytes arrive.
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

from treadid.door.cards import BadRead, ShownCard
from treadid.door.equipment.errors import EquipmentError
from treadid.door.outcomes import LIGHT_S, Light, PanelAnswer
from treadid.settings.sections import OsdpSettings, PanelSettings, ReaderSettings

# libosdp would leave a silent reader alone for five minutes. After this long it is an error
# instead, so that the line is opened again.
READER_TIMEOUT_S = 3.0
PANEL_TIMEOUT_S = 3.0  # a panel polls several times a second
# A credential that the panel has not fetched within this is withdrawn. Otherwise it would open the
# door for whoever stands there when the panel comes back.
FETCH_S = 1.0
ANSWER_S = 3.0  # once it is fetched, the panel has this long to answer by setting the lamp

# A reader saves up cards while nobody polls it, and hands them over once it is connected again.
# Their bearers have gone by then, so cards are ignored until none has come for this long.
_SETTLE_S = 0.5
_COLOURS = {
    Light.MATCH: osdp.LEDColor.Green,
    Light.UNKNOWN: osdp.LEDColor.Red,
    Light.WALK_AGAIN: osdp.LEDColor.Amber,
}
_LED_TICKS_A_SECOND = 10
_CAPABILITIES = [
    (osdp.Capability.CardDataFormat, 1, 1),
    (osdp.Capability.LEDControl, 4, 1),
    (osdp.Capability.AudibleControl, 1, 1),
    (osdp.Capability.Readers, 0, 1),
]
# The status reports for no tampering and no loss of power. There are no inputs or outputs.
_ALL_IS_WELL = {osdp.StatusReportType.Local: bytes(2), osdp.StatusReportType.Reader: bytes(1)}

_KEY_BYTES = 16
_INSTALL_KEY = bytes(range(0x30, 0x40))  # published in the standard, and so no secret
_REFRESH_S = 0.02
# libosdp's messages about a bad packet come with its bytes, which may be a card's.
_LOG_LEVEL = osdp.LogLevel.Emergency


class OsdpReader:
    """A `Reader` that treadid polls. It is `connected` once its secure channel has settled."""

    def __init__(self, settings: ReaderSettings, home: Path) -> None:
        self.connected = False
        self._address = settings.address
        self._line = _Line(settings, home, "reader")
        self._bus = osdp.ControlPanel([self._line.info], _LOG_LEVEL)
        self._secure_at = time.monotonic()  # when it last spoke over the secure channel
        self._unsettled_at = self._secure_at  # when `_SETTLE_S` last started over

    def read(self) -> ShownCard | None:
        self._line.wait()
        self._line.refresh(self._bus)
        self._check_link(time.monotonic())
        event = self._bus.get_event(self._address, timeout=-1)
        if not isinstance(event, osdp.events.CardRead):
            return None
        if not self.connected:
            self._unsettled_at = time.monotonic()  # more may be saved up
            return None
        if not event.bits:
            raise BadRead("the reader reported a card without a number. Check its card format")
        return ShownCard.from_bits(_unpack(event.data, event.bits))

    def show(self, light: Light) -> None:
        lit = commands.TemporaryLEDParams(
            on_color=_COLOURS[light], on_count=1, timer_count=round(LIGHT_S * _LED_TICKS_A_SECOND)
        )
        if self.connected:
            self._bus.submit_command(self._address, commands.LED(temporary=lit))

    def close(self) -> None:
        self._line.close(self._bus)

    def _check_link(self, now: float) -> None:
        """Update `connected`, and raise if the secure channel has been down for too long."""
        heard_at = self._line.heard_at
        secure = self._bus.is_online(self._address) and self._bus.is_sc_active(self._address)
        if secure and heard_at is not None:
            self._secure_at = heard_at
        else:
            self._unsettled_at = now
        self.connected = now - self._unsettled_at > _SETTLE_S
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


@dataclass
class _Delivery:
    """One credential on its way to the panel."""

    event_id: str
    until: float  # the deadline: first for fetching it, and then for the answer
    answer: PanelAnswer | None = None


class Panel:
    """An open line to the building's panel, for one thread. It carries one credential at a time.

    Call `wait` and `serve` in turn, and `send` only while it is not `busy`.
    """

    def __init__(self, settings: PanelSettings, home: Path) -> None:
        self._line = _Line(settings, home, "panel")
        self._bus = osdp.PeripheralDevice(
            self._line.info,
            osdp.PDCapabilities([*_CAPABILITIES]),
            _LOG_LEVEL,
            _reply,
            self._fetched,
        )
        self._opened_at = time.monotonic()
        self._delivery: _Delivery | None = None
        self._answers: list[tuple[str, PanelAnswer]] = []

    @property
    def connected(self) -> bool:
        heard_at = self._line.heard_at
        polled = heard_at is not None and time.monotonic() - heard_at < PANEL_TIMEOUT_S
        return polled and self._bus.is_sc_active()

    @property
    def fault(self) -> str | None:
        """Why it is not connected. It is None until the panel has had time to connect."""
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
        """Whether a credential is waiting for the panel to fetch it."""
        return self._delivery is not None and self._delivery.answer is None

    def send(self, event_id: str, bits: str, decided_at: float) -> None:
        due_at = decided_at + FETCH_S
        self._delivery = _Delivery(event_id, due_at)
        card = osdp.events.CardRead(data=_pack(bits), bits=len(bits))
        if not (self.connected and time.monotonic() < due_at and self._bus.submit_event(card)):
            self._withdraw()

    def wait(self) -> None:
        self._line.wait()

    def serve(self) -> None:
        """Reply to whatever the panel has sent."""
        if self._delivery and time.monotonic() > self._delivery.until:
            self._withdraw()
        self._line.refresh(self._bus)
        while (command := self._bus.get_command(timeout=-1)) is not None:
            if isinstance(command, commands.LED) and not self.busy:
                self._answer(_answer_in(command))

    def take_answers(self) -> list[tuple[str, PanelAnswer]]:
        """Return the answers since the last call, each with the id of its event."""
        answers, self._answers = self._answers, []
        return answers

    def close(self) -> None:
        self._withdraw()
        self._line.close(self._bus)

    def _fetched(self, _: osdp.events.Event, status: osdp.CompletionStatus) -> None:
        if self._delivery and status == osdp.CompletionStatus.Ok:
            self._delivery.until = time.monotonic() + ANSWER_S
            self._answer(PanelAnswer.SENT)

    def _withdraw(self) -> None:
        if self.busy:
            self._bus.flush_events()
            self._answer(PanelAnswer.NOT_HEARD)
        self._delivery = None

    def _answer(self, answer: PanelAnswer | None) -> None:
        # Red may just be the lamp going back to rest. So GRANTED can replace DENIED, but nothing
        # replaces GRANTED.
        delivery = self._delivery
        if delivery and answer and delivery.answer not in (answer, PanelAnswer.GRANTED):
            delivery.answer = answer
            self._answers.append((delivery.event_id, answer))


def _answer_in(command: commands.LED) -> PanelAnswer | None:
    """Read the panel's answer off the lamp, green or red. OSDP has no message for the answer."""
    blocks = (command.temporary, command.permanent)
    colours = [lit.on_color for lit in blocks if lit and lit.control_code.name == "Set"]
    answers = {osdp.LEDColor.Green: PanelAnswer.GRANTED, osdp.LEDColor.Red: PanelAnswer.DENIED}
    return answers.get(colours[0]) if colours else None


def _reply(command: commands.Command) -> commands.Command | None:
    """Reply to a command from the panel. None acknowledges it."""
    if isinstance(command, commands.Keyset | commands.Comset):
        # Key, address and baud rate come from the settings, so a change would not last.
        raise osdp.NakError(osdp.NakCode.Record)
    if isinstance(command, commands.Status):
        return commands.Status(type=command.type, report=_ALL_IS_WELL.get(command.type, b""))
    return None


class _Line(osdp.Channel):
    """A serial port and its key, as libosdp needs them at either end."""

    def __init__(self, settings: OsdpSettings, home: Path, table: str) -> None:
        assert settings.key_file is not None
        key = _read_key(home / settings.key_file, table)
        self.info = osdp.PDInfo(
            settings.address, self, key, flags=[osdp.LibFlag.EnforceSecure], baud_rate=settings.baud
        )
        self.heard_at: float | None = None
        self._failure: Exception | None = None
        self._port = serial.Serial(
            settings.port, settings.baud, timeout=0, write_timeout=1, exclusive=True
        )

    def wait(self) -> None:
        """Wait until bytes come or the next refresh is due. Raise OSError if the port is lost."""
        if self._failure:
            raise OSError(str(self._failure)) from self._failure
        select.select([self._port], [], [], _REFRESH_S)

    def refresh(self, bus: osdp.ControlPanel | osdp.PeripheralDevice) -> None:
        """Let libosdp read and write. Any call may begin a handshake, which needs randomness."""
        _refill_rand()
        bus.ctx.refresh()

    # libosdp calls these three from C, where they must not raise. They keep the error for `wait`.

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
        # With a dead reader, a new bus is made every few seconds, so each must be freed. Only
        # `teardown` does that, and it fails unless the bus has a thread to stop.
        bus.start()
        bus.teardown()
        del self.info, self._port  # libosdp never frees a channel, so leave this one empty


def _read_key(path: Path, table: str) -> bytes:
    try:
        key = bytes.fromhex(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise EquipmentError(
            f"cannot read {path} ({error.strerror}). Check key_file in [{table}]"
        ) from error
    except ValueError:
        key = b""
    if len(key) != _KEY_BYTES or key == _INSTALL_KEY or len(set(key)) == 1:
        raise EquipmentError(
            f"{path} does not hold 32 hexadecimal digits that are the site's own. "
            f"Make a key with: openssl rand -hex {_KEY_BYTES}"
        )
    return key


def _pack(bits: str) -> bytes:
    """Pack ones and zeros as OSDP sends them, from the top bit of the first byte down."""
    size = -(-len(bits) // 8)
    return int(bits.ljust(size * 8, "0"), 2).to_bytes(size)


def _unpack(data: bytes, bits: int) -> str:
    return "".join(f"{byte:08b}" for byte in data)[:bits]


# libosdp's wheel takes the challenges of the secure channel from the C library's rand, which is
# predictable. A seed would add only 32 bits, so the generator's whole state is replaced instead.
# glibc keeps that state in a table that the caller supplies, and each draw adds one word of the
# table to the next. After a refill, the next 63 draws are therefore as random as the table. A
# handshake takes 8.
_STATE_BYTES = 256  # the most that glibc uses
_HEADER_BYTES = 4  # where glibc notes the generator's kind and position

# glibc is loaded by name, so that this fails with a C library whose rand would ignore the table.
_glibc = ctypes.CDLL("libc.so.6")
_glibc.malloc.restype = ctypes.POINTER(ctypes.c_ubyte * _STATE_BYTES)
# It is never freed, because rand may still be called while Python shuts down.
_state = _glibc.malloc(ctypes.c_size_t(_STATE_BYTES)).contents
_glibc.initstate(0, _state, ctypes.c_size_t(_STATE_BYTES))


def _refill_rand() -> None:
    """Make the next 63 results of rand depend on nothing but the system's randomness."""
    table_bytes = _STATE_BYTES - _HEADER_BYTES
    ctypes.memmove(ctypes.byref(_state, _HEADER_BYTES), os.urandom(table_bytes), table_bytes)
