from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.core import oracle
from treadid import core
from treadid.core import ContactFlag

RATE_HZ = 2000


def detect(loads, tare=None, saturated=None):
    detector = core.StanceDetector(RATE_HZ, loads.shape[1], tare)
    return detector.feed(0, loads, saturated) + detector.flush()


def one_plate(*parts):
    return np.concatenate(parts)[:, None]


def level(fz_n, duration_s):
    return np.tile([0.0, 0, fz_n, 0, 0, 0], (round(duration_s * RATE_HZ), 1))


def contacts_in_bytes(chunks, matrix):
    decoder, detector = core.FrameDecoder(), core.StanceDetector(RATE_HZ, 2)
    return [
        (contact.plate, contact.start_sample, core.normalise(contact.loads, RATE_HZ)[0].tobytes())
        for chunk in chunks
        for samples in decoder.feed(chunk)
        for contact in detector.feed(samples.first_sample, *core.calibrate(samples.counts, matrix))
    ]


@given(cuts=st.lists(st.integers(0, 99_000), max_size=300), bytewise_from=st.integers(0, 99_000))
def test_identical_however_the_bytes_are_chunked(cuts, bytewise_from):
    loads = np.hstack(
        [oracle.contact_loads(RATE_HZ, 1), np.roll(oracle.contact_loads(RATE_HZ, 2), 900, 0)]
    )
    wire = core.encode_samples(1, 0, (loads * 10 + 200).astype(np.int16))
    edges = sorted([0, *cuts, *range(bytewise_from, bytewise_from + 300), len(wire)])
    matrix = np.eye(12) / 10
    whole = contacts_in_bytes([wire], matrix)
    assert [plate for plate, *_ in whole] == [0, 1]
    assert contacts_in_bytes([wire[a:b] for a, b in pairwise(edges)], matrix) == whole


@given(seed=st.integers(0, 1000), plates=st.integers(1, 3), channels=st.integers(1, 24))
def test_calibration_is_a_matrix_product(seed, plates, channels):
    random = np.random.default_rng(seed)
    matrix = random.normal(size=(plates * 6, channels)) * random.integers(0, 2, channels)
    counts = random.integers(-30_000, 30_000, (20, channels)).astype(np.int16)
    loads, saturated = core.calibrate(counts, matrix)
    np.testing.assert_allclose(loads.reshape(20, -1), counts @ matrix.T, atol=1e-8)
    assert saturated is None


def test_saturation_marks_only_the_plate_that_uses_the_channel():
    counts = np.zeros((2, 12), np.int16)
    counts[1, 8] = -32768
    assert core.calibrate(counts, np.eye(12))[1].tolist() == [[False, False], [False, True]]


def test_a_contact_is_the_stance_with_its_margins():
    loads = oracle.contact_loads(RATE_HZ)
    first, last = np.flatnonzero(loads[:, 2] >= 50)[[0, -1]]
    (contact,) = detect(one_plate(loads), tare=np.zeros((1, 6)))
    assert (contact.start_sample, contact.end_sample, contact.flags) == (first, last + 1, 0)
    np.testing.assert_allclose(contact.loads, loads[first - 20 : last + 21], atol=0.1)


def test_a_spike_is_no_contact_and_a_dip_does_not_split_one():
    empty, down = level(0, 0.5), level(600, 0.3)
    (contact,) = detect(one_plate(empty, level(900, 0.004), empty, down, empty[:15], down, empty))
    assert contact.end_sample - contact.start_sample == 1215


@pytest.mark.parametrize("offset_n", [-300, -25, 70])
def test_learns_the_empty_reading(offset_n):
    loads = oracle.contact_loads(RATE_HZ)
    (expected,), (contact,) = detect(one_plate(loads)), detect(one_plate(loads + offset_n))
    np.testing.assert_allclose(contact.loads, expected.loads, atol=0.5)


def test_follows_drift_far_past_the_threshold():
    loads = one_plate(*[level(0, 8), level(600, 0.7)] * 30, level(0, 1))
    loads[:, 0, 2] += np.linspace(0, 130, len(loads))
    peaks_n = [contact.loads[:, 2].max() for contact in detect(loads)]
    assert peaks_n == pytest.approx([600] * 30, abs=3)


def test_recovers_from_a_box_left_on_the_plate_and_taken_away():
    step = level(600, 0.7)
    loads = one_plate(
        level(0, 1), level(600, 35), step + level(600, 0.7), level(600, 1), level(0, 1), step
    )
    box, *steps = detect(loads)
    assert box.flags == ContactFlag.TOO_LONG
    assert [contact.loads[:, 2].max() for contact in steps] == pytest.approx([600, 600])


def test_flags_what_went_wrong():
    loads = one_plate(oracle.contact_loads(RATE_HZ))
    assert [c.flags for c in detect(loads[1800:])] == [ContactFlag.CUT_START]
    assert [c.flags for c in detect(loads[:1800])] == [ContactFlag.CUT_END]
    saturated = np.arange(len(loads))[:, None] == 1800
    assert [c.flags for c in detect(loads, saturated=saturated)] == [ContactFlag.SATURATED]
    loads[1800, 0, 4] = np.nan
    assert [c.flags for c in detect(loads)] == [ContactFlag.LOST]


@pytest.mark.parametrize("gap", [1, 400, 700, 10**9])
def test_every_part_of_a_stance_with_a_gap_is_lost(gap):
    loads = one_plate(oracle.contact_loads(RATE_HZ))
    detector = core.StanceDetector(RATE_HZ, 1)
    contacts = detector.feed(0, loads[:1500]) + detector.feed(1500 + gap, loads[1500:])
    assert contacts
    assert all(ContactFlag.LOST in contact.flags for contact in contacts)
