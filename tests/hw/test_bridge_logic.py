"""The firmware's logic and AD7606 driver, on the host against ad7606_model.c."""

import numpy as np
import pytest

from testbed.hw.firmware import RAIL, HostBoard, expected_counts
from treadid.core import Description, Samples, Status

WATCHDOG_BIT = 3
A, B = slice(0, 8), slice(8, 16)


@pytest.fixture(scope="module")
def board(tmp_path_factory):
    return HostBoard(tmp_path_factory.mktemp("board"), "ad7606")


def test_every_scan_arrives_and_the_line_keeps_up(board):
    stream = board(3000)
    assert 5980 <= len(stream.scans) <= 6000
    np.testing.assert_array_equal(stream.counts, expected_counts(range(len(stream.scans))))
    assert {(status.dead_adcs, status.overruns) for status in stream.statuses} == {(0, 0)}
    assert stream.led == ["on"]


def test_it_describes_itself_first_and_four_times_a_second(board):
    stream = board(2100)
    assert stream.messages[0] == Description(0xB007, 2000, (10 / 32768,) * 16, simulated=False)
    assert stream.descriptions == [stream.messages[0]] * 9


def test_the_scale_follows_the_range_strap(board):
    assert board(10, [(0, "strap-5v")]).descriptions[0].scales == (5 / 32768,) * 16


def test_one_adc_works_without_the_other(board):
    stream = board(1100, [(0, "unplug-b")])
    np.testing.assert_array_equal(stream.counts[:, A], expected_counts(stream.scans)[:, A])
    assert (stream.counts[:, B] == RAIL).all()
    assert [type(message) for message in stream.messages[:3]] == [Description, Status, Samples]
    assert {status.dead_adcs for status in stream.statuses} == {0b10}
    assert stream.led == ["on", "off", "on", "off"]


@pytest.mark.parametrize(
    ("events", "dead", "alive", "bit"),
    [
        ([(100, "unplug-a"), (330, "plug-a")], A, B, 0b01),
        ([(100, "unplug-b"), (101, "plug-b")], B, A, 0b10),
        ([(100, "stick-busy-b")], B, A, 0b10),
    ],
)
def test_a_failed_adc_is_reported_and_recovers_with_no_false_reading(
    board, events, dead, alive, bit
):
    stream = board(600, events)
    counts, expected = stream.counts, expected_counts(stream.scans)
    failed = (counts[:, dead] == RAIL).all(axis=1)
    np.testing.assert_array_equal(counts[:, alive], expected[:, alive])
    np.testing.assert_array_equal(counts[~failed], expected[~failed])
    first, last = stream.scans[failed][[0, -1]]
    assert 199 <= first <= 200
    assert last <= 2 * events[-1][0] + 200
    assert (stream.statuses[0].dead_adcs, stream.statuses[0].sample) == (bit, first // 10 * 10)
    assert stream.statuses[-1].dead_adcs == 0


def test_stuck_spi_is_reported_and_does_not_hang_the_bridge(board):
    stream = board(1000, [(100, "stick-spi")])
    assert stream.statuses[-1].dead_adcs == 0b11
    assert stream.scans[-1] > 1950
    assert (stream.counts[201:] == RAIL).all()


def test_the_queue_rides_out_a_short_stall(board):
    stream = board(1500, [(100, "block-uart"), (240, "free-uart")])
    np.testing.assert_array_equal(stream.counts, expected_counts(range(len(stream.scans))))
    assert stream.scans[-1] > 2950


def test_an_overrun_is_counted_and_leaves_a_gap_in_the_counter(board):
    stream = board(1500, [(100, "block-uart"), (400, "free-uart")])
    assert 250 < stream.stats.lost_samples < 350
    assert stream.statuses[-1].overruns == stream.stats.lost_samples
    np.testing.assert_array_equal(stream.counts, expected_counts(stream.scans))


@pytest.mark.parametrize("event", ["block-uart", "stop-timer"])
def test_the_watchdog_bites_when_samples_stop_flowing(board, event):
    assert board(700, [(100, event)], exit_code=WATCHDOG_BIT).scans[-1] < 200
