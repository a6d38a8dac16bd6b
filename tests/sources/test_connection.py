import time
from contextlib import closing

import numpy as np
import pytest

from testbed.harness import wait_until
from treadid.errors import SourceError
from treadid.settings import Settings
from treadid.simulator import Bridge, walkway
from treadid.sources import open_source
from treadid.sources.connection import Reconnecting
from treadid.sources.converter import Converter
from treadid.sources.source import SourceHealth

BLOCK = Converter(walkway(), np.eye(12)).block(0, np.zeros((10, 12)))


class Device:
    """Delivers a block a read while `talking`, and counts the connections that are open."""

    def __init__(self, talking):
        self.talking, self.open, self.opened = talking, 0, 0

    def connect(self, health):
        self.open += 1
        self.opened += 1
        return self

    def read(self):
        time.sleep(0.01)
        return [BLOCK] if self.talking else []

    def close(self):
        self.open -= 1


def test_a_source_that_falls_silent_is_reopened_until_it_talks():
    device = Device(talking=True)
    source = Reconnecting("the device", device.connect, patience_s=0.05)
    source.start()
    assert source.read() == [BLOCK]
    device.talking = False
    wait_until(lambda: source.read() or device.opened == 3)
    assert not source.health.connected
    assert "the device sent no samples" in source.health.fault
    device.talking = True
    wait_until(source.read)
    health = source.health
    assert (health.connected, health.fault, health.reconnects, health.samples) == (
        True,
        None,
        1,
        20,
    )
    source.close()
    assert device.open == 0


def test_a_source_that_never_talks_is_an_error_and_is_closed():
    device = Device(talking=False)
    with pytest.raises(SourceError, match="sent no samples"):
        Reconnecting("the device", device.connect, patience_s=0.05).start()
    assert (device.opened, device.open) == (1, 0)


def test_a_source_that_is_absent_at_first_can_be_waited_for(tmp_path):
    with closing(open_source(str(tmp_path / "port"), Settings(), wait=True)) as source:
        assert "no samples yet" in source.health.fault
        assert source.read() == []
        assert "there is no port" in source.health.fault
        with Bridge(tmp_path / "port"):
            wait_until(source.read)
        health = source.health
        assert (health.connected, health.fault, health.reconnects) == (True, None, 0)


def test_one_parts_recovery_does_not_hide_anothers_fault():
    health = SourceHealth()
    health.report("channels", "an input is dead")
    health.report("line", "the port is gone")
    assert health.fault == "the port is gone"
    health.report("line", None)
    assert health.fault == "an input is dead"
