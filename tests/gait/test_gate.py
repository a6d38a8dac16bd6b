import dataclasses

import numpy as np
import pytest

from benchmarks import crouch
from testbed.harness import ROOT
from testbed.steps import (
    alone,
    at_rate,
    forces_only,
    has_pass,
    on_one_plate,
    overlaid,
    real_passes,
    reasons_of,
    unplaced,
    with_loads,
    without_geometry,
)
from treadid.gait.analysis import analyse
from treadid.gait.reasons import ADVICE
from treadid.recordings import read_recording
from treadid.signals import FZ, MX, ChannelSet, Layout, Plate, RecordedLoads
from treadid.simulator import Walker

RATE_HZ = 1000
CHANNEL_SIZES = np.array([0.5, 0.5, 1, 0.2, 0.2, 0.1])


@pytest.fixture
def walk():
    """Stances from 0.4 s to about 1.05 s, and from about 0.95 s to 1.6 s."""
    return Walker(1).walk(rate_hz=RATE_HZ)


@pytest.fixture(scope="module")
def real(data):
    recordings = real_passes(data)
    assert len(recordings) > 40
    return recordings


def child(recording):
    """A third of the weight, on shorter feet, with quicker steps."""
    small = with_loads(recording, recording.loads * 0.35 * [1, 1, 1, 0.7, 0.7, 0.7])
    return at_rate(small, recording.layout.rate_hz * 1.25)


def low_rate(recording):
    thinning = int(recording.layout.rate_hz // 100)
    thinned = with_loads(recording, recording.loads[::thinning])
    return at_rate(thinned, recording.layout.rate_hz / thinning)


def noisy(recording):
    noise = np.random.default_rng(0).standard_normal(recording.loads.shape)
    return with_loads(recording, recording.loads + 8 * CHANNEL_SIZES * noise)


def wrong_outline(recording):
    """Moments about a point a metre away, as a wrong origin gives."""
    loads = recording.loads.copy()
    loads[..., MX:] += np.cross([1.0, 0, 0], loads[..., :MX])
    return with_loads(recording, loads)


UNUSUAL = {
    "child": child,
    "heavy": lambda walk: with_loads(walk, walk.loads * 1.8),
    "slower": lambda walk: at_rate(walk, walk.layout.rate_hz / 1.4),
    "spares a leg": lambda walk: with_loads(walk, walk.loads * [[1], [0.7]]),
    "shuffles": lambda walk: with_loads(walk, walk.loads * [0.3, 0.3, 1, 1, 1, 1]),
    "100 Hz": low_rate,
    "noisy": noisy,
    "12 bits": lambda walk: with_loads(
        walk, np.round(walk.loads / CHANNEL_SIZES / 2.5) * CHANNEL_SIZES * 2.5
    ),
    "no geometry": without_geometry,
    "no moments": forces_only,
    "moments of the wrong sign": lambda walk: with_loads(walk, walk.loads * [1, 1, 1, -1, -1, -1]),
    "wrong outline": wrong_outline,
}


@pytest.mark.parametrize("change", UNUSUAL)
def test_real_crossings_pass_when_unusual_but_whole(real, change):
    assert [reasons_of(UNUSUAL[change](walk)) for walk in real] == [[None, None]] * len(real)


def test_patients_pass(data):
    """GaitRec holds people with injured hips, knees, ankles and heels."""
    layout = Layout(150.0, (Plate(channels=ChannelSet.FORCES),) * 2)
    passes = right_sides = 0
    curves = np.load(data / "curves" / "gaitrec140.npz")["curves"]
    for left, right in 750 * curves:
        loads = np.zeros((300, 2, 6))
        loads[30:131, 0, :3] = left.T
        loads[114:215, 1, :3] = right.T * [-1, 1, 1]
        analysis = analyse(RecordedLoads(layout, loads))
        passes += has_pass(analysis)
        right_sides += analysis.steps[0].side == "left"
    assert passes == len(curves)
    assert right_sides >= 0.99 * len(curves)


def test_a_crouch_is_no_partial_foot_on_any_plates(data):
    for plates, reasons in crouch.trials(crouch.real_recordings(data), repeats=3).items():
        assert reasons.count("partial_foot") <= 0.02 * len(reasons), plates
        assert reasons.count(None) >= 0.93 * len(reasons), plates


def test_a_low_second_peak_on_a_lighter_foot_is_no_crouch(data):
    """Where no edge is known, missing toes can look like a crouch until the other foot is seen."""
    lopsided = read_recording(data / "cases" / "03-crouch.mot")
    usual = without_geometry(read_recording(data / "walks" / "2014007_C4_04.c3d"))
    for recording, reason in [(lopsided, "partial_foot"), (usual, None)]:
        assert reasons_of(with_loads(recording, recording.loads * [[0.76], [1]])) == [None, reason]


@pytest.mark.parametrize("mass_kg", [16, 30, 70, 160])
@pytest.mark.parametrize("speed", [0.4, 1.0, 1.5])
def test_simulated_walkers_of_any_size_and_speed_pass(mass_kg, speed):
    for seed in range(5):
        recording = Walker(seed, mass_kg).walk(speed=speed, rate_hz=RATE_HZ)
        assert reasons_of(recording) == [None, None]


@pytest.mark.parametrize("name", ["opensim_walk2.c3d", "opensim_walk5.c3d"])
def test_a_missing_heel_shows_without_geometry(data, name):
    recording = without_geometry(read_recording(data / "labs" / name))
    assert reasons_of(recording) == ["partial_foot", None]


def test_without_geometry_a_much_lighter_foot_is_partial(walk):
    lighter = with_loads(walk, walk.loads * [[0.65], [1]])
    assert reasons_of(without_geometry(lighter)) == ["partial_foot", None]


def test_a_foot_over_the_side():
    recording = Walker(1).walk(first_foot="right", offset_m=(0.2, 0))
    assert reasons_of(recording) == ["partial_foot", None]


def test_a_foot_across_two_unplaced_plates():
    assert "across_plates" in reasons_of(unplaced(Walker(1).walk(offset_m=(0, 0.3))))


@pytest.mark.parametrize("shift_m", [0.3, 0.38])
def test_feet_astride_the_edges_are_not_taken_for_two_people_or_a_jump(shift_m):
    walks = (Walker(seed).walk(8, offset_m=(0, shift_m), rate_hz=500) for seed in range(30))
    given = {reason for walk in walks for reason in reasons_of(unplaced(walk))}
    assert "across_plates" in given
    assert not given & {"two_people", "jumping"}


@pytest.mark.parametrize(("stance_s", "reason"), [(0.75, None), (1.2, "two_feet")])
def test_on_fz_alone_a_hump_is_two_feet_only_if_there_is_time_for_two(stance_s, reason):
    """Many older people load a foot this gradually."""
    loads = np.zeros((round(500 * stance_s), 6))
    loads[:, FZ] = 800 * np.sin(np.linspace(0, np.pi, len(loads))).clip(0) ** 0.65
    assert reasons_of(alone(loads, 500, Plate(channels=ChannelSet.FZ))) == [reason]


def test_two_feet_on_one_unplaced_plate(walk):
    assert reasons_of(unplaced(on_one_plate(walk))) == ["two_feet"]
    assert reasons_of(forces_only(on_one_plate(walk))) == ["two_feet"]


def test_no_real_pair_of_feet_is_taken_for_one(real):
    assert not any(analyse(unplaced(on_one_plate(walk))).passes for walk in real)


def test_cut_off_at_either_end(walk):
    assert reasons_of(with_loads(walk, walk.loads[600:])) == ["cut_off", None]
    assert reasons_of(with_loads(walk, walk.loads[:1300])) == [None, "cut_off"]


@pytest.mark.parametrize("filler", [np.nan, 0])
def test_lost_samples(walk, filler):
    walk.loads[700:705] = filler
    assert reasons_of(walk) == ["lost_samples", None]


def test_neither_side_of_a_long_run_of_zeros_is_a_step(walk):
    walk.loads[480:520] = 0
    assert reasons_of(walk) == ["partial_foot", "partial_foot", None]


def test_saturation_that_the_source_marks(walk):
    saturated = np.zeros(walk.loads.shape[:2], bool)
    saturated[1300, 1] = True
    assert reasons_of(dataclasses.replace(walk, saturated=saturated)) == [None, "saturated"]


@pytest.mark.parametrize(("load", "share"), [(FZ, 0.95), (1, 0.6), (MX, 0.6)])
def test_saturation_that_only_the_signal_shows(walk, load, share):
    channel = walk.loads[:, 0, load]
    limit = share * np.abs(channel).max()
    channel[:] = channel.clip(-limit, limit)
    assert reasons_of(walk) == ["saturated", None]


def test_something_too_light(walk):
    assert set(reasons_of(with_loads(walk, walk.loads * 100 / walk.loads.max()))) == {"too_light"}


def test_a_knock_is_no_step(walk):
    walk.loads[750:770, 1, FZ] += 80
    assert [step.plate for step in analyse(walk).steps] == [1, 2]


def test_someone_standing_on_another_plate():
    recording = Walker(1).walk(plates=3, rate_hz=RATE_HZ)
    recording.loads[350:, 2] = [0, 0, 700, 0, 0, 0]
    analysis = analyse(recording)
    assert analysis.rejection.reason == "two_people"


def test_two_people_meeting():
    one, other = Walker(1).walk(), Walker(2).walk(direction="-y")
    one.loads[:, 1] = other.loads[:, 0] = 0
    assert reasons_of(overlaid(one, other, 0.1)) == ["two_people"] * 2


@pytest.mark.parametrize(
    "other",
    [
        Walker(1, mass_kg=75).walk(first_foot="right", direction="-y"),
        Walker(2, mass_kg=30).walk(first_foot="right"),
        Walker(1, mass_kg=75).walk(first_foot="left"),
    ],
    ids=["opposite ways", "other weight", "same foot"],
)
def test_two_peoples_feet_make_no_pass(other):
    one = Walker(1, mass_kg=75).walk(first_foot="left")
    second, stranger = analyse(one).steps[1], analyse(other).steps[0]
    # The stranger's first foot lands just where and when the walker's second would have.
    loads = np.zeros_like(other.loads)
    loads[:, 1] = other.loads[:, stranger.plate - 1]
    one.loads[:, 1] = 0
    recording = overlaid(one, with_loads(other, loads), second.start_s - stranger.start_s)
    assert reasons_of(recording) == ["two_people"] * 2


@pytest.mark.parametrize(
    ("seed", "plates", "delay_s"), [(536, 2, 1.004), (607, 3, 1.425)], ids=["heavier", "longer"]
)
def test_a_step_that_a_stranger_shares_joins_no_pass(seed, plates, delay_s):
    one = Walker(seed).walk(rate_hz=250, plates=plates)
    other = Walker(seed + 5000).walk(rate_hz=250, plates=plates, direction="-y")
    shared = analyse(unplaced(overlaid(one, other, delay_s))).steps[plates - 1]
    assert shared.end_s > analyse(one).steps[-1].end_s + 0.3
    assert shared.reason == "two_people"


def test_every_reason_is_documented():
    page = (ROOT / "docs/reference/steps.md").read_text(encoding="utf-8")
    assert [reason for reason in ADVICE if f"| `{reason}` |" not in page] == []
