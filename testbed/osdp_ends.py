"""libosdp as a card reader and as a building's panel, each behind a pseudo-terminal."""

import os
import time
import tty
from contextlib import suppress
from pathlib import Path

import osdp

KEY = bytes.fromhex("8f3a61c07be2945d10fa47b38c65d92e")
WRONG_KEY = KEY[::-1]


class Cable(osdp.Channel):
    """treadid opens `link`. While it is `cut`, nothing passes either way."""

    def __init__(self, link):
        self.link, self.cut, self.carried = Path(link), False, b""
        self._fd, self._far_end = os.openpty()
        tty.setraw(self._far_end)
        os.set_blocking(self._fd, False)
        self.link.symlink_to(os.ttyname(self._far_end))

    def read(self, max_bytes):
        with suppress(BlockingIOError):
            data = os.read(self._fd, max_bytes)
            self.carried += data
            return b"" if self.cut else data
        return b""

    def write(self, buf):
        self.carried += buf
        with suppress(BlockingIOError):
            if not self.cut:
                os.write(self._fd, buf)
        return len(buf)

    def flush(self):
        pass

    def unplug(self):
        self.link.unlink()
        os.close(self._fd)
        os.close(self._far_end)


class End:
    def __init__(self, link, key):
        self.cable = Cable(link)
        flags = [osdp.LibFlag.EnforceSecure] if key else []
        self.info = osdp.PDInfo(0, self.cable, key, flags=flags)
        self.bus = None
        key_file = self.cable.link.with_suffix(".key")
        key_file.write_text(f"{KEY.hex().upper()}\r\n", encoding="utf-8-sig")
        self.table = {"port": str(link), "key_file": str(key_file)}

    def close(self):
        if self.bus:
            self.bus.teardown()
            self.bus = None
        if self.cable.link.is_symlink():
            self.cable.unplug()


class CardReader(End):
    def __init__(self, link, key=KEY, saved_up=None):
        super().__init__(link, key)
        self.table["type"], self.colours = "osdp", []
        capabilities = osdp.PDCapabilities([(osdp.Capability.LEDControl, 4, 1)])
        self.bus = osdp.PeripheralDevice(
            self.info, capabilities, osdp.LogLevel.Emergency, self._obey
        )
        if saved_up:
            self.present(*saved_up)
        self.bus.start()

    def present(self, data, bits):
        assert self.bus.submit_event(osdp.events.CardRead(data=data, bits=bits))

    def _obey(self, command):
        if isinstance(command, osdp.commands.LED):
            self.colours.append(command.temporary.on_color.name)


class AccessPanel(End):
    """Notes each credential with the time at which it heard it."""

    def __init__(self, link, key=KEY):
        super().__init__(link, key)
        self.heard, self.heard_at = [], []

    def switch_on(self):
        """libosdp leaves a reader that was absent alone for minutes, so treadid comes first."""
        if self.bus:
            self.bus.teardown()
        self.bus = osdp.ControlPanel([self.info], osdp.LogLevel.Emergency, self._hear)
        self.bus.start()

    def light(self, colour):
        lit = osdp.commands.TemporaryLEDParams(
            on_color=osdp.LEDColor[colour], on_count=1, timer_count=10
        )
        assert self.bus.submit_command(0, osdp.commands.LED(temporary=lit))

    def _hear(self, _, event):
        if isinstance(event, osdp.events.CardRead):
            self.heard_at.append(time.monotonic())
            self.heard.append((event.data, event.bits))
        return 0
