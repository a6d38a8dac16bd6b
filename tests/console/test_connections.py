"""Connections that say nothing are bounded in number and in time."""

import select
import socket
from contextlib import ExitStack

import pytest

from testbed.harness import wait_until
from tests.console.support import stalled_browser
from treadid.console import connections


def connect(stack, rig):
    return stack.enter_context(socket.create_connection(("127.0.0.1", rig.settings.console.port)))


def count_open(clients):
    poll = select.poll()
    for client in clients:
        poll.register(client, select.POLLRDHUP)
    return len(clients) - len(poll.poll(0))


def test_idle_connections_make_way_for_new_ones_but_a_stream_does_not(
    rig, api, monkeypatch, caplog
):
    monkeypatch.setattr(connections, "IDLE_S", 3600)
    with ExitStack() as stack:
        stream = stack.enter_context(stalled_browser(api))
        assert stream.recv(12) == b"HTTP/1.1 101"
        idle = [connect(stack, rig) for _ in range(2 * connections.MAX_CONNECTIONS)]
        assert rig.anonymous().get("health")["ok"]
        wait_until(lambda: count_open(idle) < connections.MAX_CONNECTIONS)
        assert count_open([stream, idle[-1]]) == 2
    assert "Traceback" not in caplog.text


@pytest.mark.parametrize("tls", [False, True])
def test_a_connection_that_stalls_is_closed(start, certificate, monkeypatch, tls):
    monkeypatch.setattr(connections, "IDLE_S", 0.1)
    monkeypatch.setattr(connections, "SWEEP_S", 0.05)
    files = {"tls_certificate": certificate[0], "tls_key": certificate[1]}
    rig = start(console=files if tls else {})
    beginnings = [
        b"",
        b"GET /api/v1/hea",
        b"POST /api/v1/session HTTP/1.1\r\nHost: door\r\nContent-Length: 9\r\n"
        b"Content-Type: application/json\r\n\r\n{",
    ]
    with ExitStack() as stack:
        clients = []
        for beginning in [b"", b"\x16\x03\x01"] if tls else beginnings:
            clients.append(connect(stack, rig))
            clients[-1].sendall(beginning)
        wait_until(lambda: count_open(clients) == 0, timeout_s=20)
