"""An RS-485 line and its key, for either end of OSDP.

libosdp's own threads turn every 20 ms and swallow a lost port, so each end calls `refresh` itself,
as soon as bytes arrive.
"""

import select
import termios
import time
from pathlib import Path

import osdp
import serial

from treadid.door.errors import EquipmentError
from treadid.door.osdp_random import refill_rand
from treadid.settings.access import OsdpSettings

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
