"""Runs the console on an event loop of its own, so that no browser can hold up the door."""

import asyncio
import ipaddress
import socket
import ssl
import threading
from collections.abc import Iterator
from pathlib import Path

import anyio.to_thread
import uvicorn

from treadid.console import connections
from treadid.console.app import App
from treadid.errors import SettingsError
from treadid.service.daemon import Service
from treadid.settings.sections import ConsoleSettings

_THREADS = 16  # enough that a few writes waiting for the gallery leave room for the reads
_STOP_GRACE_S = 0.5  # how long a request may go on being answered once the service stops


class WebServer:
    """The console's server. It takes its port when made, so that a wrong one stops the start."""

    def __init__(self, service: Service) -> None:
        self._settings = service.settings.console
        self._tls = _tls_context(self._settings, service.store.home)
        self._listener = connections.Listener(_listen(self._settings))
        self._app = App(service, self._listener)
        self._config = _uvicorn_config(self._app, self._tls)
        self._config.load()  # its imports are slow, so they are done before the plates are opened

    def introduction(self) -> Iterator[str]:
        """Yield the console's address, and any warnings, for the operator who starts it."""
        address = ipaddress.ip_address(self._listener.getsockname()[0])
        host = socket.gethostname() if address.is_unspecified else self._settings.host
        host = f"[{host}]" if ":" in host else host
        yield f"Console: {'https' if self._tls else 'http'}://{host}:{self._settings.port}/"
        if not address.is_loopback and not self._tls:
            yield "Warning: the network can read the console's traffic. Set tls_certificate."
        if not self._app.state.access.credentials.operators():
            yield "Nobody can log in until you run: treadid console password"

    def work(self, stopping: threading.Event) -> None:
        """Serve until `stopping` is set."""
        _Server(self._config, self._listener, stopping).run([self._listener])

    def close(self) -> None:
        self._listener.close()


class _Server(uvicorn.Server):
    """uvicorn's server, which also cuts idle connections and stops with the service."""

    def __init__(
        self, config: uvicorn.Config, listener: connections.Listener, stopping: threading.Event
    ) -> None:
        super().__init__(config)
        self._listener = listener
        self._stopping = stopping

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        anyio.to_thread.current_default_thread_limiter().total_tokens = _THREADS
        await super().startup(sockets)

    async def on_tick(self, counter: int) -> bool:
        """Return whether to stop. uvicorn calls this ten times a second."""
        self._listener.cut_idle()
        return await super().on_tick(counter) or self._stopping.is_set()

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        """Cut the connections that do not end by themselves, and wait for every handler.

        uvicorn's own time limit would leave a handler's thread at work as the gallery is closed.
        """
        self._listener.cut_all(only_streams=True)
        asyncio.get_running_loop().call_later(_STOP_GRACE_S, self._listener.cut_all)
        await super().shutdown(sockets)


def _uvicorn_config(app: App, tls: ssl.SSLContext | None) -> uvicorn.Config:
    return uvicorn.Config(
        app,
        # These are named because uvicorn would choose by what else happens to be installed.
        loop="asyncio",
        http="h11",
        ws="websockets-sansio",
        lifespan="off",
        ssl_context_factory=(lambda *_: tls) if tls else None,
        # asyncio accepts this many connections at a time. With more, a flood would be accepted
        # faster than the listener can close what is over its limit.
        backlog=1,
        timeout_keep_alive=round(connections.IDLE_S),
        # Logins are throttled by the client's address, so no header may replace it.
        proxy_headers=False,
        server_header=False,
        ws_max_size=1024,  # the stream's clients have nothing to send
        ws_per_message_deflate=False,
        ws_ping_interval=connections.STALL_S,
        ws_ping_timeout=connections.STALL_S / 2,
        # Only our own faults belong in the journal. A malformed request is just answered with 400.
        log_config=None,
        log_level="error",
        access_log=False,
    )


def _listen(settings: ConsoleSettings) -> socket.socket:
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    try:
        return socket.create_server((settings.host, settings.port), family=family)
    except (OSError, TypeError) as error:  # TypeError: the host is no name at all
        cause = str(getattr(error, "strerror", error)).partition(" (while")[0]
        raise SettingsError(
            f"the console cannot listen on {settings.host}, port {settings.port}: {cause}. "
            "Stop what is using that port, or choose another host or port"
        ) from error


def _tls_context(settings: ConsoleSettings, home: Path) -> ssl.SSLContext | None:
    if settings.tls_certificate is None or settings.tls_key is None:
        return None
    certificate, key = home / settings.tls_certificate, home / settings.tls_key
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    try:
        context.load_cert_chain(certificate, key, password="")  # so that it never prompts
    except OSError as error:
        raise SettingsError(
            f"cannot load {certificate} with the key {key} ({error.strerror}). Set tls_certificate "
            "and tls_key in [console] to a PEM certificate and its unencrypted key"
        ) from error
    return context
