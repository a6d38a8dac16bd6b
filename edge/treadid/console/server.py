"""Listens for the console on an event loop of its own, so that no browser can hold up the door."""

import asyncio
import ipaddress
import logging
import socket
import ssl
import threading
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from aiohttp import web

from treadid.console import guards, pages
from treadid.console.access import ACCESS, Access
from treadid.console.connections import CONNECTIONS, Connections
from treadid.console.credentials import Credentials
from treadid.console.handling import SERVICE
from treadid.console.routes.index import ENDPOINTS
from treadid.errors import SettingsError
from treadid.service.daemon import Service
from treadid.settings.sections import ConsoleSettings

THREADS = 16  # so that a few writes that wait for the gallery leave room for the reads
STOP_POLL_S = 0.1


def make_app(service: Service) -> web.Application:
    app = web.Application(middlewares=[guards.explain_errors, guards.refuse_other_sites])
    app[SERVICE] = service
    app[ACCESS] = Access(Credentials(service.store))
    app[CONNECTIONS] = Connections()
    app.on_response_prepare.append(guards.add_safety_headers)
    app.add_routes([*(endpoint.route() for endpoint in ENDPOINTS), *pages.routes()])
    return app


class WebServer:
    """Takes its port at once, so that a mistake stops the start, and serves in `work`."""

    def __init__(self, service: Service) -> None:
        self._service = service
        self._settings = service.settings.console
        self._tls = _tls_context(self._settings, service.store.home)
        self._socket = _listen(self._settings)
        self._app = make_app(service)

    def introduction(self) -> Iterator[str]:
        address = ipaddress.ip_address(self._socket.getsockname()[0])
        host = socket.gethostname() if address.is_unspecified else self._settings.host
        host = f"[{host}]" if ":" in host else host
        yield f"Console: {'https' if self._tls else 'http'}://{host}:{self._settings.port}/"
        if not address.is_loopback and not self._tls:
            yield "Warning: the network can read the console's traffic. Set tls_certificate."
        if not self._app[ACCESS].credentials.operators():
            yield "Nobody can log in until you run: treadid console password"

    def work(self, stopping: threading.Event) -> None:
        asyncio.run(self._serve(stopping))

    def close(self) -> None:
        self._socket.close()

    async def _serve(self, stopping: threading.Event) -> None:
        # A malformed request is answered with 400; it needs no traceback in the journal too.
        logging.getLogger("aiohttp.server").addFilter(guards.is_our_fault)
        runner = web.AppRunner(
            self._app, access_log=None, shutdown_timeout=0.5, auto_decompress=False
        )
        await runner.setup()
        assert runner.server
        asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(THREADS, "console"))
        try:
            async with asyncio.TaskGroup() as tasks:
                accepting = self._app[CONNECTIONS].serve(self._socket, runner.server, self._tls)
                serving = tasks.create_task(accepting)
                while not stopping.is_set():
                    await asyncio.sleep(STOP_POLL_S)
                serving.cancel()
        finally:
            await runner.cleanup()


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
        context.load_cert_chain(certificate, key, password="")  # never wait at a prompt
    except OSError as error:
        raise SettingsError(
            f"cannot load {certificate} with the key {key} ({error.strerror}). Set tls_certificate "
            "and tls_key in [console] to a PEM certificate and its unencrypted key"
        ) from error
    return context
