"""How the service runs and stops: its threads, the signals that end it, and systemd's watchdog."""

import os
import signal
import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

# What a thread does. It should return soon after the event is set.
Work = Callable[[threading.Event], None]

_STOP_WAIT_S = 10


class ServiceThread(threading.Thread):
    """A background thread that can be asked to stop, and that keeps the error that ends it."""

    def __init__(self, name: str, work: Work) -> None:
        super().__init__(name=name, daemon=True)
        self.failure: Exception | None = None
        self._work = work
        self._stopping = threading.Event()

    def run(self) -> None:
        try:
            self._work(self._stopping)
        except Exception as error:
            self.failure = error

    def stop(self) -> None:
        self._stopping.set()
        self.join(_STOP_WAIT_S)


@contextmanager
def stop_on_signals() -> Iterator[threading.Event]:
    """Yield an event that Ctrl-C, SIGTERM and SIGHUP set, in place of ending the process.

    The service can then finish its log, and leave the relay off.
    """
    stopping = threading.Event()
    previous = {
        number: signal.signal(number, lambda *_: stopping.set())
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
        if signal.getsignal(number) != signal.SIG_IGN  # as under nohup
    }
    try:
        yield stopping
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)


class Systemd:
    """Notifies systemd as sd_notify(3) describes. Outside systemd it does nothing."""

    def __init__(self) -> None:
        address = os.environ.get("NOTIFY_SOCKET", "")
        self._address = "\0" + address[1:] if address.startswith("@") else address
        self.is_present = bool(address)
        watched = os.environ.get("WATCHDOG_PID", str(os.getpid())) == str(os.getpid())
        # Half the watchdog's timeout, which comes in microseconds.
        self._interval_s = int(os.environ.get("WATCHDOG_USEC", 0)) / 2e6 if watched else 0
        self._next_ping_at = 0.0
        self._status: str | None = None

    def notify(self, state: str) -> None:
        if not self.is_present:
            return
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as sender:
            # Deciding must not wait for systemd. If messages go missing, the watchdog shows it.
            sender.setblocking(False)
            with suppress(OSError):
                sender.sendto(state.encode(), self._address)

    def set_status(self, status: str) -> None:
        """Set the line that `systemctl status` shows. hw/pi/upgrade.sh checks upgrades by it."""
        if status != self._status:
            self._status = status
            self.notify(f"STATUS={status}")

    def feed_watchdog(self) -> None:
        """Tell systemd that the service is alive. If the calls stop, systemd restarts it."""
        if self._interval_s and time.monotonic() >= self._next_ping_at:
            self._next_ping_at = time.monotonic() + self._interval_s
            self.notify("WATCHDOG=1")
