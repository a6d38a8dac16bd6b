"""The console's listening socket, which limits how many connections stay open and for how long.

Each connection takes a file descriptor, and without a free one the plates' serial port cannot be
reopened. uvicorn's own limits do not help: they apply only once a whole request has arrived, so
they miss a client that sends nothing or stalls in its TLS handshake.
"""

import contextlib
import socket
import time
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from starlette.types import Scope

MAX_CONNECTIONS = 128
IDLE_S = 20.0  # how long a connection may stay open without a request from a known caller
STALL_S = 30  # how long a client may take to send a body, or to read a piece of an answer

_Ends = tuple[Any, Any]  # the client's address and ours, which identify a connection


@dataclass
class _Connection:
    client: socket.socket
    idle_since: float
    held_for: str | None = None  # "http" or "websocket" while a known caller is being answered

    def cut(self) -> None:
        """End the connection. The event loop owns the socket, and closes it on seeing the end."""
        with contextlib.suppress(OSError):
            self.client.shutdown(socket.SHUT_RDWR)


class Listener(socket.socket):
    """Takes over a listening socket, and keeps track of the connections that it accepts.

    When there are too many, the one that has been idle longest is cut to make room.
    """

    def __init__(self, listening: socket.socket) -> None:
        super().__init__(fileno=listening.detach())
        self._connections: dict[_Ends, _Connection] = {}

    def listen(self, backlog: int = 0, /) -> None:
        """Do nothing, so that the kernel's queue keeps its length whatever uvicorn's backlog is."""

    def accept(self) -> tuple[socket.socket, Any]:
        client, address = super().accept()
        ends = address[:2], client.getsockname()[:2]
        self._connections[ends] = _Connection(client, time.monotonic())
        self.cut_idle()
        return client, address

    @contextlib.contextmanager
    def hold(self, request: Scope) -> Iterator[None]:
        """Keep a request's connection from counting as idle while the request is answered."""
        if (connection := self._connection_of(request)) is None:
            yield
            return
        connection.held_for = request["type"]
        try:
            yield
        finally:
            connection.held_for, connection.idle_since = None, time.monotonic()

    def cut(self, request: Scope) -> None:
        if connection := self._connection_of(request):
            connection.cut()

    def cut_idle(self) -> None:
        """Cut the connections that have been idle too long, and any that are over the limit."""
        now, connections = time.monotonic(), self._connections
        for ends in [ends for ends, each in connections.items() if each.client.fileno() < 0]:
            del connections[ends]
        idle = [ends for ends, each in connections.items() if not each.held_for]
        for ends in sorted(idle, key=lambda ends: connections[ends].idle_since):
            if len(connections) > MAX_CONNECTIONS or now >= connections[ends].idle_since + IDLE_S:
                connections.pop(ends).cut()

    def cut_all(self, only_streams: bool = False) -> None:
        for connection in self._connections.values():
            if connection.held_for == "websocket" or not only_streams:
                connection.cut()

    def _connection_of(self, request: Scope) -> _Connection | None:
        """Return a request's connection, or None if it has already ended."""
        return self._connections.get((request["client"], request["server"]))
