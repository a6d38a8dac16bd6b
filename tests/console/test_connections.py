"""Connections that are idle or stall are limited in number and in time, and hold up no stop."""

import itertools
import select
import socket
import time
from contextlib import ExitStack, suppress

import pytest
from websockets import CloseCode

from testbed.harness import wait_until
from tests.console.support import listen, stalled_browser
from treadid.console import connections


def connect(stack, rig):
    return stack.enter_context(socket.create_connection(("127.0.0.1", rig.settings.console.port)))


def count_open(clients):
    poll = select.poll()
    for client in clients:
        poll.register(client, select.POLLRDHUP)
    return len(clients) - len(poll.poll(0))


@pytest.mark.slow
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
def test_a_connection_that_stalls_is_closed(start, certificate, monkeypatch, tls, caplog):
    monkeypatch.setattr(connections, "IDLE_S", 0.1)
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
    assert "Traceback" not in caplog.text


@pytest.mark.slow
def test_a_download_that_is_not_read_is_cut_off(rig, api, monkeypatch, caplog):
    monkeypatch.setattr(connections, "STALL_S", 0.2)
    monkeypatch.setattr(connections, "IDLE_S", 3600)
    endless = itertools.repeat(b"x" * 100_000)
    monkeypatch.setattr(rig.store.events, "as_csv", lambda *_, **criteria: endless)
    with ExitStack() as stack:
        client = connect(stack, rig)
        client.sendall(
            "GET /api/v1/events.csv HTTP/1.1\r\nHost: door\r\n"
            f"Authorization: {api.headers['Authorization']}\r\n\r\n".encode()
        )
        assert client.recv(12) == b"HTTP/1.1 200"

        def has_ended_after_a_pause():
            time.sleep(1)
            return not all(client.recv(1 << 20) for _ in range(500))

        with suppress(ConnectionResetError):
            wait_until(has_ended_after_a_pause)
    assert "Traceback" not in caplog.text


def test_stopping_cuts_a_stream_and_logs_nothing(rig, api, caplog):
    _, code = listen(api, "", rig.close, last=None)
    assert code == CloseCode.ABNORMAL_CLOSURE
    assert "Traceback" not in caplog.text
