"""The firmware's driver for load cells, on the host against ads131m08_model.c."""

import numpy as np
import pytest

from testbed.hw.firmware import CELLS_RATE_HZ, RAIL, HostBoard, assert_unbroken_pattern

A, B = slice(0, 8), slice(8, 16)
STARTING_SCANS = 7


@pytest.fixture(scope="module")
def board(tmp_path_factory):
    return HostBoard(tmp_path_factory.mktemp("board"), "ads131m08")


# The data sheet leaves open how long after a synchronising pulse the first result comes.
@pytest.mark.parametrize("lag_us", range(0, 1200, 150))
def test_every_conversion_of_both_chips_arrives_once(board, lag_us):
    stream = board(500, [(0, f"lag-us-{lag_us}")])
    assert len(stream.scans) == pytest.approx(0.5 * CELLS_RATE_HZ, abs=12)
    assert (stream.counts[:STARTING_SCANS] == RAIL).all()
    assert_unbroken_pattern(stream.counts[STARTING_SCANS:])
    assert (stream.statuses[-1].dead_adcs, stream.statuses[-1].overruns) == (0, 0)


def test_it_describes_load_cells_and_sends_frames_that_a_host_can_fill_in(board):
    stream = board(1100)
    (description,) = set(stream.descriptions)
    assert (description.rate_hz, description.load_cells) == (CELLS_RATE_HZ, True)
    assert not description.simulated
    assert len(stream.descriptions) == 5
    samples_frames = stream.stats.frames - len(stream.descriptions) - len(stream.statuses)
    assert len(stream.scans) / samples_frames / CELLS_RATE_HZ <= 0.005


def test_counts_times_the_scale_are_the_volts_at_the_pins(board):
    volts = np.linspace(-0.012, 0.012, 16)
    stream = board.replay(np.tile(volts, (50, 1)))
    read = stream.counts[-1] * np.array(stream.descriptions[0].scales)
    np.testing.assert_allclose(read, volts.clip(-1.2 / 128, 1.2 / 128), atol=3e-7)


def test_one_chip_works_undisturbed_without_the_other(board):
    stream = board(1000, [(0, "unplug-b")])
    assert_unbroken_pattern(stream.counts[STARTING_SCANS:, A])
    assert (stream.counts[:, B] == RAIL).all()
    assert stream.statuses[-1].dead_adcs == 0b10


@pytest.mark.parametrize(
    "events",
    [
        [(200, "unplug-a"), (330, "plug-a")],
        [(200, "plug-b")],  # its supply dipped, so it answers with a gain of 1
        [(200, "glitch-a")],
        [(0, "unplug-b"), (300, "plug-b")],
    ],
)
def test_a_failed_chip_is_reported_and_recovers_with_no_false_reading(board, events):
    stream = board(600, events)
    failed = (stream.counts == RAIL).any(axis=1)
    assert failed[STARTING_SCANS:].any()
    assert not failed[round((events[-1][0] + 20) * CELLS_RATE_HZ / 1000) :].any()
    for run in np.split(stream.counts, np.flatnonzero(np.diff(failed)) + 1):
        if not (run == RAIL).any():
            assert_unbroken_pattern(run)
    assert any(status.dead_adcs and status.sample > 100 for status in stream.statuses)
    assert stream.statuses[-1].dead_adcs == 0


@pytest.mark.parametrize(
    ("event", "dead"),
    [
        ((0, "cut-din-a"), A),
        ((0, "cut-drdy-b"), B),
        ((100, "cut-clock"), slice(None)),
        ((100, "stick-spi"), slice(None)),
    ],
)
def test_a_cut_wire_gives_no_reading_and_does_not_hang_the_bridge(board, event, dead):
    stream = board(1000, [event])
    assert (stream.counts[90:, dead] == RAIL).all()
    assert stream.statuses[-1].dead_adcs
    assert stream.scans[-1] > 780
