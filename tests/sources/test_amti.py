"""The AccuSway source, against a stand-in plate on a pseudo-terminal."""

import itertools
import os
import select
import termios
import threading
import tty
from contextlib import closing

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.hw.rig import SIGNS, joined, read_samples, read_until, results, write_settings
from treadid.errors import SettingsError, SourceError
from treadid.gait.step import Rejection
from treadid.settings import Settings
from treadid.simulator import Walker
from treadid.sources import open_source
from treadid.sources.converter import Converter
from treadid.sources.devices import amti
from treadid.sources.source import SourceHealth

# Four sensors, 7 inches out along each axis, each with x, y and z. In lb and lb*in for a count.
CORNERS = [(7, 7), (-7, 7), (-7, -7), (7, -7)]
MATRIX = np.hstack(
    [np.vstack([np.eye(3), np.cross([x, y, 0], np.eye(3)).T]) for x, y in CORNERS]
) * np.tile([0.02, 0.02, 0.125], 4)
SI = np.repeat([4.448222, 0.1129848], 3)
PLATE = {"type": "accusway", "size_m": [0.5, 0.6], "matrix": MATRIX.tolist(), "matrix_units": "lb"}


def readings_of(loads):
    return np.rint(loads[:, 0] * SIGNS / SI @ np.linalg.pinv(MATRIX).T).astype(int) + 2048


def wire(readings):
    return (readings | np.arange(12) << 12).astype("<u2").tobytes()


EMPTY = wire(np.full((5, 12), 2048))


class Plate(threading.Thread):
    """Hears a command only if the host's port is at its own speed."""

    def __init__(self, samples=b"", speed=termios.B57600, streaming=False, zeroed=b"\x54"):
        super().__init__(daemon=True)
        self.samples, self.speed, self.streaming, self.zeroed = samples, speed, streaming, zeroed
        self.commands, self.on = [], True
        self._line, self._host_end = os.openpty()
        tty.setraw(self._host_end)
        self.url = f"amti:{os.ttyname(self._host_end)}"

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.on = False
        self.join()
        os.close(self._line)
        os.close(self._host_end)

    def run(self):
        while self.on:
            if select.select([self._line], [], [], 0.01)[0]:
                command = os.read(self._line, 1)
                if termios.tcgetattr(self._host_end)[5] == self.speed:
                    self._obey(command)
            elif self.streaming and select.select([], [self._line], [], 0)[1]:
                piece, self.samples = self.samples[:480] or EMPTY, self.samples[480:]
                os.write(self._line, piece)

    def _obey(self, command):
        self.commands.append(command[0])
        self.streaming = command == b"\x51"
        if command in b"\x66\x76":
            self.speed = termios.B115200
        replies = {b"\x52": b"", b"\x53": self.zeroed + bytes(range(12)), b"\x51": b"\x55"}
        os.write(self._line, replies.get(command, command))


@pytest.fixture
def settings(home):
    lines = [f"{key} = {value!r}" for key, value in PLATE.items()]
    return write_settings(home, "\n".join(["[[plates]]", *lines]))


def decode(*pieces):
    converter = Converter.from_settings(Settings(plates=[PLATE]), 200, np.ones(12))
    health = SourceHealth()
    stream = amti.AccuswayStream(converter, health)
    return [block for piece in pieces for block in stream.feed(piece)], health


@pytest.mark.parametrize(
    ("option", "rate_hz", "command"),
    [("", 100, 0x66), ("?rate=200", 200, 0x76), ("?rate=50", 50, 0x72)],
)
def test_a_step_arrives_in_si_units(settings, option, rate_hz, command):
    loads = Walker(1).walk(plates=1, rate_hz=rate_hz).loads
    with (
        Plate(wire(readings_of(loads))) as plate,
        closing(open_source(plate.url + option, settings)) as source,
    ):
        blocks = read_samples(source, len(loads))
    assert plate.commands == [0x52, command, 0x53, 0x51]
    assert blocks[0].layout.rate_hz == rate_hz
    np.testing.assert_allclose(joined(blocks)[: len(loads)], loads, atol=1.2)
    (lone_step,) = results(blocks)
    assert len(lone_step.steps) == 1


def test_a_plate_left_streaming_at_the_faster_speed_is_taken_over(settings):
    with (
        Plate(speed=termios.B115200, streaming=True) as plate,
        closing(open_source(plate.url, settings)) as source,
    ):
        assert not joined(read_samples(source, 10)).any()
    assert plate.commands == [0x52, 0x66, 0x53, 0x51]


@pytest.mark.slow
def test_it_starts_again_after_a_power_cut(settings):
    with Plate() as plate, closing(open_source(plate.url, settings)) as source:
        source.read()
        plate.streaming, plate.speed = False, termios.B57600
        read_until(source, lambda _: source.health.fault)
        assert "stopped sending" in source.health.fault
        assert read_samples(source, 1)[0].restarted
        assert (source.health.reconnects, source.health.fault) == (1, None)


@given(st.lists(st.integers(0, 24 * 20), max_size=8), st.integers(0, 2**32))
def test_the_cuts_between_reads_do_not_matter(cuts, seed):
    readings = np.random.default_rng(seed).integers(1, 4095, (20, 12))
    data = bytearray(wire(readings))
    data[24 * 3 + 1] |= 0xF0  # the trigger input
    edges = [0, *sorted(cuts), len(data)]
    blocks, health = decode(*(bytes(data[a:b]) for a, b in itertools.pairwise(edges)))
    np.testing.assert_array_equal(joined(blocks, "counts"), readings - 2048)
    assert health.lost_samples == health.skipped_bytes == 0


@pytest.mark.parametrize("dropped_bytes", [1, 2, 23, 25])
def test_a_step_with_dropped_bytes_is_rejected(dropped_bytes):
    loads = Walker(1).walk(plates=1, rate_hz=200).loads
    data, at = wire(readings_of(loads)), 24 * int(loads[:, 0, 2].argmax()) + 5
    blocks, health = decode(data[:at] + data[at + dropped_bytes :])
    assert health.lost_samples >= 1
    (rejection,) = results(blocks)
    assert isinstance(rejection, Rejection)
    assert rejection.reason == "lost_samples"


def test_readings_at_either_end_are_saturated():
    readings = np.full((4, 12), 2048)
    readings[1, 2], readings[2, 11], readings[3, 0] = 4095, 0, 4094
    assert joined(decode(wire(readings))[0], "saturated")[:, 0].tolist() == [0, 1, 1, 0]


@pytest.mark.parametrize(
    ("plate", "message"),
    [
        ({"speed": termios.B9600}, "no AccuSway answers"),
        ({"zeroed": b"\x64"}, "two plates"),
        ({"zeroed": b"?"}, "did not zero"),
    ],
)
def test_a_failed_handshake_names_its_cause(settings, plate, message):
    with Plate(**plate) as stand_in, pytest.raises(SourceError, match=message):
        open_source(stand_in.url, settings)


@pytest.mark.parametrize(
    ("url", "message"),
    [
        ("amti:", "names no port"),
        ("amti:{absent}", "there is no port"),
        ("amti:{absent}?rate=60", "one of 50, 100, 200"),
        ("amti:{absent}?baud=1", "no option 'baud'. This source takes rate"),
    ],
)
def test_a_wrong_address_is_refused(settings, tmp_path, url, message):
    with pytest.raises(SourceError, match=message):
        open_source(url.format(absent=tmp_path / "absent"), settings)


def test_it_needs_its_matrix(tmp_path):
    with pytest.raises(SettingsError, match="init --plates accusway"):
        open_source(f"amti:{tmp_path}/port", Settings())
