"""`treadid run`, `console` and `demo --web` as processes of their own."""

import json
import os
import re
import signal
import socket
import subprocess
import sys
import threading
from datetime import datetime

import pytest

from testbed.harness import PATIENCE_S, free_port, invoke, json_lines, spawn, wait_until
from testbed.service import (
    ADA,
    ARMED,
    BEN,
    NEWCOMER,
    SPEED,
    STRANGER,
    Client,
    enrol_regulars,
    passes_of,
    walk_of,
)
from treadid.demo.venue import ENROLLED
from treadid.gallery.store import Store
from treadid.service.daemon import open_service
from treadid.settings import Settings
from treadid.simulator import Bridge
from treadid.simulator.walker import name_of

MANAGER = f"@treadid-test-{os.getpid()}"  # the socket on which a test plays systemd


@pytest.fixture
def bridge(home, tmp_path):
    enrol_regulars(home)
    with Bridge(tmp_path / "bridge", SPEED) as playing:
        yield playing


@pytest.mark.slow
def test_run_prints_and_logs_n_decisions_and_loads_no_integration(bridge, home):
    for walker in (ADA, STRANGER, BEN, ADA):
        bridge.play(walk_of(walker))
    command = ["run", "--source", bridge.link, "--passes", "3", "--candidates", "1", "--json"]
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "treadid", *command],
        capture_output=True,
        text=True,
        check=True,
    )
    lines = json_lines(done.stdout)
    assert [line["person"] for line in lines] == ["Ada", None, "Ben"]
    assert all(datetime.fromisoformat(line["time"]).tzinfo for line in lines)
    assert lines[0]["candidates"][0]["person"] == "Ada"
    with Store.open(home) as store:
        assert [event.person for event in store.events.page()] == ["Ben", None, "Ada"]
    imported = set(re.findall(r"\| +(\w+)$", done.stderr, re.MULTILINE))
    assert "numpy" in imported
    assert not imported & {"fastapi", "uvicorn", "paho", "gpiozero", "prometheus_client", "psycopg"}
    assert "Ada" not in done.stderr  # the journal would outlive `forget`


def test_a_thread_that_dies_ends_the_service(bridge, home):
    with open_service(home, Settings(), str(bridge.link)) as service:
        service.start_thread("broken", lambda stopping: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            service.run(print, threading.Event())


def test_ctrl_c_interrupts_a_slow_start(home, monkeypatch):
    def refresh(_):
        signal.raise_signal(signal.SIGINT)
        pytest.fail("the start went on")

    monkeypatch.setattr("treadid.recognition.recogniser.Recogniser.refresh", refresh)
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell may ignore it
    try:
        assert invoke("run", "--source", "unused").exit_code != 0
    finally:
        signal.signal(signal.SIGINT, previous)


@pytest.mark.slow
def test_systemd_hears_ready_the_watchdog_and_stopping(bridge):
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind("\0" + MANAGER[1:])
        manager.settimeout(60)
        environment = os.environ | {"NOTIFY_SOCKET": MANAGER, "WATCHDOG_USEC": "1000000"}
        with spawn("run", "--source", bridge.link, env=environment) as process:
            try:
                heard = [manager.recv(100)]
                while heard.count(b"WATCHDOG=1") < 2 or b"STATUS=Deciding" not in heard:
                    heard.append(manager.recv(100))
            finally:
                process.terminate()
            assert heard[0] == b"READY=1"
            while manager.recv(100) != b"STOPPING=1":
                pass
            assert process.wait() == 0


@pytest.mark.parametrize(
    ("settings", "complaint"),
    [
        ("", "there is no port at"),
        ("[console]\nenabled = true\nport = {taken}", "Address already in use"),
        (
            "[console]\ntls_certificate = '.'\ntls_key = '.'\nenabled = true",
            "cannot load",
        ),
        ("[mqtt]\ntopic = 'a/#'", "mqtt.topic"),
        ("[door]\ntrial = false", "direction"),
    ],
)
def test_a_start_that_fails_says_why_in_one_line(home, tmp_path, settings, complaint):
    home.mkdir()
    with socket.create_server(("127.0.0.1", 0)) as other:
        (home / "settings.toml").write_text(settings.format(taken=other.getsockname()[1]))
        result = invoke("run", "--source", tmp_path / "absent")
    assert result.exit_code == 1
    assert complaint in result.stderr
    assert len(result.stderr.splitlines()) == 1


@pytest.mark.slow
def test_with_a_console_absent_plates_are_a_fault_until_they_come(home, tmp_path):
    enrol_regulars(home)
    port, link = free_port(), tmp_path / "bridge"
    (home / "settings.toml").write_text(f"[console]\nenabled = true\nport = {port}")
    with spawn("run", "--source", link, "--passes", "1", "--json") as process:
        while "Console:" not in (line := process.stderr.readline()):
            assert line, "it has ended"
        wait_until(lambda: Client(port, {})("GET", "health").json["faults"] == ["source"])
        with Bridge(link, SPEED) as bridge:
            bridge.play(walk_of(ADA))
            assert json.loads(process.stdout.readline())["person"] == "Ada"


@pytest.mark.slow
def test_under_systemd_silent_plates_are_a_fault_until_they_speak(home, tmp_path):
    link, (cable, port) = tmp_path / "bridge", os.openpty()
    link.symlink_to(os.ttyname(port))
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind("\0" + MANAGER[1:])
        manager.settimeout(PATIENCE_S)
        with spawn("run", "--source", link, env=os.environ | {"NOTIFY_SOCKET": MANAGER}) as process:
            assert any(line.startswith("source: ") for line in process.stderr)
            assert [manager.recv(100) for _ in range(2)] == [b"READY=1", b"STATUS=Shut: source"]
            link.unlink()
            os.close(cable)
            os.close(port)
            with Bridge(link, SPEED):
                while manager.recv(100) != b"STATUS=Deciding":
                    pass
                process.terminate()


def test_a_model_with_unreliable_thresholds_says_so_at_the_start(start, monkeypatch):
    service = start().service
    assert "strangers" not in " ".join(service.introduction())
    monkeypatch.setattr("treadid.model.runtime.TRUSTED_PEOPLE", 10**6)
    assert "far more strangers" in " ".join(service.introduction())


def test_a_missing_certificate_or_library_is_a_fault_but_the_door_works(start, monkeypatch):
    monkeypatch.setitem(sys.modules, "evdev", None)
    monkeypatch.delitem(sys.modules, "treadid.door.equipment.keyboard", raising=False)
    console, reader = {"tls_certificate": "a", "tls_key": "b"}, {"type": "keyboard", "port": "c"}
    rig = start(door=ARMED, console=console, reader=reader)
    assert rig.cross(ADA)["door"] == "opened"
    assert "treadid[readers]" in wait_until(lambda: rig.service.faults.current().get("reader"))
    assert "cannot read" in rig.service.faults.current()["console"]


@pytest.mark.slow
def test_health_says_when_the_door_is_not_deciding(start, monkeypatch):
    rig = start(console={})
    with monkeypatch.context() as briefly, rig.store.transaction():  # the log waits for this
        rig.bridge.play(walk_of(ADA))
        briefly.setattr("treadid.door.rules.MAX_DELAY_S", 1)
        wait_until(lambda: "to the log" in rig.service.faults.current().get("deciding", ""))
        assert rig.anonymous()("GET", "health").status == 503
    wait_until(lambda: rig.anonymous()("GET", "health").status == 200)


@pytest.mark.slow
def test_health_says_when_members_wait_for_their_templates(start, monkeypatch):
    monkeypatch.setattr("treadid.recognition.recogniser.QUICK_PEOPLE", 0)
    service, may_embed = start().service, threading.Event()
    monkeypatch.setattr(
        service.recogniser._rosters, "_progress", lambda it: may_embed.wait() and it
    )
    try:
        service.store.add_passes(service.store.add_person("Cy").id, passes_of(NEWCOMER))
        assert "rebuilt" in wait_until(service.faults.current)["deciding"]
    finally:
        may_embed.set()
    wait_until(lambda: not service.shut_by())


@pytest.mark.slow
def test_the_web_demo_serves_its_console_and_leaves_the_home_alone(home):
    port = free_port()
    with spawn("demo", "--web", "--port", port, "--json") as process:
        try:
            notes = process.stderr.readline() + process.stderr.readline()
            login = {"password": re.search(r"password (\w+)", notes)[1]}
            assert Client(port, {})("POST", "session", login).status == 204
            first = json.loads(process.stdout.readline())
        finally:
            process.terminate()
        assert process.wait() == 0
    assert "simulated" in notes
    assert first["person"] == first["truth"] == name_of(ENROLLED[-1])
    assert not home.exists()
