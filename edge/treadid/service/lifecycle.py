"""A background thread whose failure is not lost.

Ctrl-C and SIGTERM as a request to stop, so that the log is written and the relay left off.

The service manager's notification protocol, as in sd_notify(3). Silent outside systemd.
"""

import contextlib
import os
import signal
import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager


class ServiceThread:
    """Runs `work(stopping)`, which should return soon after that event is set."""

    def __init__(self, name: str, work: Callable[[threading.Event], None]) -> None:
        self._work = work
        self._stopping = threading.Event()
        self._failure: Exception | None = None
        self._thread = threading.Thread(target=self._run, name=name, daemon=True)
        self._thread.start()

    def check(self) -> None:
        """Raise whatever ended the thread: a restart is safer than half a service."""
        if self._failure is not None:
            raise self._failure

    def stop(self, wait_s: float = 10) -> None:
        self._stopping.set()
        self._thread.join(wait_s)

    def _run(self) -> None:
        try:
            self._work(self._stopping)
        except Exception as error:
            self._failure = error


@contextmanager
def stop_on_signals() -> Iterator[threading.Event]:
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


class Notifier:
    def __init__(self) -> None:
        address = os.environ.get("NOTIFY_SOCKET", "")
        self._address = "\0" + address[1:] if address.startswith("@") else address
        watched = os.environ.get("WATCHDOG_PID", str(os.getpid())) == str(os.getpid())
        self._interval_s = int(os.environ.get("WATCHDOG_USEC", 0)) / 2e6 if watched else 0
        self._next_ping = 0.0
        self._status: str | None = None

    @property
    def managed(self) -> bool:
        return bool(self._address)

    def send(self, state: str) -> None:
        if not self._address:
            return
        with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as sender:
            sender.setblocking(False)
            # If the manager misses this, its watchdog says so; the samples must not wait.
            with contextlib.suppress(OSError):
                sender.sendto(state.encode(), self._address)

    def set_status(self, status: str) -> None:
        """The Pi's installer reads this to tell whether an upgrade works."""
        if status != self._status:
            self._status = status
            self.send(f"STATUS={status}")

    def keep_alive(self) -> None:
        """Call this from the loop whose stalling should restart the service."""
        if self._interval_s and time.monotonic() >= self._next_ping:
            self._next_ping = time.monotonic() + self._interval_s
            self.send("WATCHDOG=1")
