"""Three `treadid run` processes, each behind its own serial port, and a server that crashes."""

import json
import math
import os
from contextlib import ExitStack

import psycopg
import pytest

from testbed.harness import invoke_json, spawn, wait_until
from testbed.site import view
from treadid.gait.analysis import analyse
from treadid.model.runtime import Model
from treadid.recognition.recogniser import Recogniser
from treadid.simulator import Bridge, Walker

SETTINGS = '[door]\ndirection = "+y"\nopen_on_simulated = true\ntailgating_s = 0\n'
WALKERS = {f"Walker {n}": Walker(n, mass_kg=kg) for n, kg in ((1, 55), (2, 110), (3, 80))}


class Device(ExitStack):
    def __init__(self, site, name):
        super().__init__()
        self.store = site.door(name)
        (self.store.home / "settings.toml").write_text(SETTINGS)
        self.port = site.folder / f"{name}.tty"
        self.process = None

    def start(self):
        self.bridge = self.enter_context(Bridge(self.port, speed=math.inf))
        arguments = ("run", "--source", self.port, "--home", self.store.home, "--json")
        # As a service, it waits for a bridge that a busy machine keeps silent for its first 3 s.
        service = os.environ | {"NOTIFY_SOCKET": str(self.port.with_suffix(".absent"))}
        self.process = self.enter_context(spawn(*arguments, stderr=None, env=service))
        self.callback(self.process.kill)

    def kill(self):
        assert self.process.poll() is None
        self.close()

    def enroll(self, name):
        passes = [analyse(WALKERS[name].walk(seed=seed)).passes[0] for seed in range(5)]
        with Recogniser.open(self.store.home) as recogniser:
            recogniser.enroll(name, passes)

    def walk(self, name):
        """Return who was named, and whether the door (in trial mode) would have opened."""
        logged = len(self.store.events.page())
        self.bridge.play(WALKERS[name].walk(seed=50))
        line = json.loads(self.process.stdout.readline())
        wait_until(lambda: len(self.store.events.page()) > logged)
        return line["person"], self.store.events.page()[0].action == "would_open"


@pytest.fixture
def devices(site):
    with ExitStack() as stack:
        yield [stack.enter_context(Device(site, name)) for name in ("north", "south", "east")]


def enrolled(device):
    return [person.name for person in device.store.people() if person.passes == 5]


def stalled_doors(site):
    return len(site.column("SELECT DISTINCT pid FROM pg_locks WHERE NOT granted"))


def stall_writes(site):
    """Return a connection whose locks stop every door in the middle of sending."""
    blocker = psycopg.connect(site.url)
    blocker.execute("LOCK treadid.facts, treadid.events IN SHARE MODE")
    return blocker


@pytest.mark.slow
def test_three_doors_converge_through_an_outage_and_kills(site, postgres, devices):
    north, south, east = devices
    east.store.scoring.set_model(Model.shipped().content + b"\x32\x04east")  # another doc_string
    for device in devices:
        device.start()
    north.enroll("Walker 1")
    wait_until(lambda: enrolled(south) == enrolled(east) == ["Walker 1"])
    assert south.walk("Walker 1") == east.walk("Walker 1") == ("Walker 1", True)
    wait_until(lambda: len(site.column("SELECT id FROM treadid.events")) == 2)
    # A door that still had something to send would be stalled below with that in its batch.
    wait_until(lambda: not any(sum(device.store.site.count_unsent()) for device in devices))

    # The doors are killed while their batches are with the server, which then commits them.
    with stall_writes(site):
        east.enroll("Walker 2")
        assert [device.walk("Walker 1") for device in (north, south)] == [("Walker 1", True)] * 2
        wait_until(lambda: stalled_doors(site) == 3)
        for device in (south, east):
            device.kill()
    wait_until(lambda: enrolled(north) == ["Walker 1", "Walker 2"])
    assert south.store.site.count_unsent()[1] == 1
    assert east.store.site.count_unsent()[0] == 8  # name, date and entry, and five passes

    # The server crashes with a batch half done. The doors go on alone.
    blocker = stall_writes(site)
    assert north.walk("Walker 2") == ("Walker 2", True)
    wait_until(lambda: stalled_doors(site))
    postgres.crash()
    blocker.close()
    try:
        for device in (south, east):
            device.start()
        invoke_json("people", "forget", "Walker 1", "--yes", "--home", north.store.home)
        south.enroll("Walker 3")
        assert south.walk("Walker 1") == ("Walker 1", True)
        assert south.walk("Walker 2") == (None, False)
        assert east.walk("Walker 2") == ("Walker 2", True)
    finally:
        postgres.start()

    wait_until(lambda: all(enrolled(device) == ["Walker 2", "Walker 3"] for device in devices))
    assert [device.walk("Walker 1") for device in devices] == [(None, False)] * 3
    assert south.walk("Walker 2") == ("Walker 2", True)
    wait_until(lambda: all(device.store.site.count_unsent() == (0, 0) for device in devices))
    assert view(north.store) == view(south.store) == view(east.store)
    logged = [event.id for device in devices for event in device.store.events.page()]
    assert len(logged) == 7  # all but the five that named Walker 1
    assert sorted(site.column("SELECT id::text FROM treadid.events")) == sorted(logged)
