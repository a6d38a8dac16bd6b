import struct
import zlib

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from treadid import core
from treadid.signals import ChannelSet, Plate

COUNTS = np.random.default_rng(0).integers(-32768, 32768, (200, 16)).astype(np.int16)
FRAME_BYTES = 342


def frame(kind, payload, boot_id=7, sample=0, version=2):
    """A frame built from docs/reference/protocol.md alone."""
    header = b"\xa5\x5a" + struct.pack("<BBHII", version, kind, len(payload), boot_id, sample)
    body = header + struct.pack("<H", zlib.crc32(header) & 0xFFFF) + payload
    return body + struct.pack("<I", zlib.crc32(body))


def scans_in(messages):
    return {
        message.first_sample + row: scan.tolist()
        for message in messages
        for row, scan in enumerate(message.counts)
    }


def test_frames_are_as_documented():
    samples = frame(2, b"\x10\x00" + COUNTS[:10].astype("<i2").tobytes(), sample=99)
    assert core.encode_samples(7, 99, COUNTS[:10]) == samples
    assert len(samples) == FRAME_BYTES

    status, wire = core.Status(7, 5, 2, 9), frame(3, struct.pack("<HI", 2, 9), sample=5)
    assert core.encode_status(status) == wire
    assert core.FrameDecoder().feed(wire) == [status]

    plate = Plate((1.0, 2.0), (0.5, 0.25), 1.5)
    description = core.Description(7, 2000.0, (0.5,) * 6, True, (plate,))
    wire = frame(1, struct.pack("<fBBH6f5fB", 2000, 6, 1, 1, *[0.5] * 6, 1, 2, 0.5, 0.25, 1.5, 1))
    assert core.encode_description(description) == wire
    assert core.FrameDecoder().feed(wire) == [description]


@pytest.mark.parametrize(
    ("channels", "flags", "since_version"),
    [("six_axis", 1, 1), ("forces", 0, 1), ("fz_cop", 3, 2), ("fz", 2, 2)],
)
def test_channels_are_sent_in_the_current_version_and_read_in_any(channels, flags, since_version):
    plate = Plate((1.0, 2.0), (0.5, 0.25), 1.5, ChannelSet(channels))
    description = core.Description(7, 50.0, (0.5,) * 6, False, (plate,))
    payload = struct.pack("<fBBH6f5fB", 50, 6, 1, 0, *[0.5] * 6, 1, 2, 0.5, 0.25, 1.5, flags)
    assert core.encode_description(description) == frame(1, payload)
    for version in range(since_version, 3):
        assert core.FrameDecoder().feed(frame(1, payload, version=version)) == [description]


def test_bare_load_cells_are_described_in_the_second_version():
    description = core.Description(7, 400.0, (0.5,), load_cells=True)
    wire = frame(1, struct.pack("<fBBHf", 400, 1, 0, 2, 0.5), version=2)
    assert core.encode_description(description) == wire
    assert core.FrameDecoder().feed(wire) == [description]


def test_unknown_geometry_stays_unknown():
    description = core.Description(
        1, 100.0, (1.0,) * 6, False, (Plate(channels=ChannelSet.FORCES),)
    )
    assert core.FrameDecoder().feed(core.encode_description(description)) == [description]


@given(st.lists(st.tuples(st.integers(0, 6000), st.integers(0, 400), st.binary(max_size=30))))
def test_damage_never_yields_a_wrong_sample(edits):
    wire = core.encode_samples(7, 0, COUNTS)
    originals = [wire[at : at + FRAME_BYTES] for at in range(0, len(wire), FRAME_BYTES)]
    for at, dropped, inserted in edits:
        wire = wire[:at] + inserted + wire[at + dropped :]
    scans = scans_in(core.FrameDecoder().feed(wire + bytes(FRAME_BYTES)))
    assert all(scan == COUNTS[sample].tolist() for sample, scan in scans.items())
    assert all(10 * number in scans for number, whole in enumerate(originals) if whole in wire)


@given(kind=st.integers(0, 5), payload=st.binary(max_size=80))
def test_a_nonsense_payload_with_a_right_crc_does_not_derail_it(kind, payload):
    status = core.Status(7, 5)
    messages = core.FrameDecoder().feed(frame(kind, payload) + core.encode_status(status))
    assert messages[-1] == status


def test_counts_losses_and_repeats():
    frames = [core.encode_samples(7, at, COUNTS[at : at + 10]) for at in range(0, 40, 10)]
    decoder = core.FrameDecoder()
    messages = decoder.feed(frames[0] * 2 + frames[1][:-1] + b"x" + frames[2] + frames[3])
    assert sorted(scans_in(messages)) == [*range(10), *range(20, 40)]
    assert decoder.stats == core.LinkStats(4, 1, FRAME_BYTES, 10, 10, None)


def test_the_counter_outlasts_its_32_bits():
    decoder = core.FrameDecoder()
    decoder.feed(core.encode_samples(7, 2**32 - 10, COUNTS[:10]))
    (samples,) = decoder.feed(core.encode_samples(7, 0, COUNTS[:10]))
    assert (samples.first_sample, samples.restarted) == (2**32, False)


@pytest.mark.parametrize("boot_id", [7, 8])
def test_notices_a_reboot_even_under_the_same_id(boot_id):
    decoder = core.FrameDecoder()
    decoder.feed(core.encode_samples(7, 50_000, COUNTS[:10]))
    (samples,) = decoder.feed(core.encode_samples(boot_id, 0, COUNTS[:10]))
    assert (samples.first_sample, samples.restarted) == (0, True)


def test_names_a_version_that_it_cannot_read():
    decoder = core.FrameDecoder()
    assert decoder.feed(frame(3, bytes(6), version=3)) == []
    assert decoder.stats.foreign_version == 3
