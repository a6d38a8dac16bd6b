"""A dataset states a side only where the plates showed it."""

import copy
from dataclasses import replace

import numpy as np
import pytest

import treadid
from testbed import writers
from testbed.cohort import read_csv
from testbed.harness import invoke
from treadid.datasets.recording import with_steps
from treadid.signals import FZ, MX, MY

pytestmark = pytest.mark.filterwarnings("ignore")


def without_shear(walk):
    """Return a recording of Fz and the centre of pressure, on plates that could lie anywhere."""
    columns = {}
    for plate, loads in enumerate(walk.loads.swapaxes(0, 1), 1):
        loads = loads - loads[:50].mean(axis=0)
        fz_n = np.maximum(loads[:, FZ], 20)
        columns[f"Fz{plate}"] = loads[:, FZ]
        columns[f"COPx{plate} (m)"] = -loads[:, MY] / fz_n
        columns[f"COPy{plate} (m)"] = loads[:, MX] / fz_n
    return treadid.Recording.from_arrays(columns, writers.RATE_HZ)


@pytest.fixture(scope="module")
def mixed():
    walks = [writers.walk(seed, first_foot="right") for seed in (1, 2)]
    recordings = without_shear(walks[0]), treadid.Recording.from_arrays(walks[1].loads, 500)
    return [(recording, {"person": at}) for at, recording in enumerate(recordings)]


def test_the_command_leaves_an_unknown_side_blank_and_says_so(data, tmp_path):
    (tmp_path / "index.csv").write_text(f"file,person\n{data}/cases-2/31-unknown-side.csv,A\n")
    flags = ["--measures", tmp_path / "m.csv", "--curves", tmp_path / "c.csv"]
    result = invoke("dataset", tmp_path, "--out", tmp_path / "out.npz", *flags)
    assert "side is left blank" in result.stderr
    assert treadid.load_dataset(tmp_path / "out.npz").first_foot.tolist() == [""]
    assert {row["side"] for name in "mc" for row in read_csv(tmp_path / f"{name}.csv")} == {""}
    # The file's contacts begin at 0.055 and 0.733 s, and the first ends at 0.877 s.
    second = read_csv(tmp_path / "m.csv")[1]
    assert float(second["step_s"]) == pytest.approx(0.678, abs=0.01)
    assert float(second["double_support_s"]) == pytest.approx(0.144, abs=0.01)


def test_known_and_unknown_sides_share_a_dataset(mixed, tmp_path):
    dataset = treadid.build_dataset(mixed)
    assert dataset.first_foot.tolist() == ["", "right"]
    assert [row["side"] for row in dataset.measures()] == [None, None, "left", "right"]
    assert any("in 1 of the 2 rows" in note for note in dataset.notes)

    treadid.build_dataset(mixed, single_steps=True, out=tmp_path / "steps.npz")
    steps = treadid.load_dataset(tmp_path / "steps.npz")
    assert steps.first_foot.tolist() == ["", "", "right", "left"]
    parted = dataset.single_steps().subset(np.array([0, 1, 3, 2]))
    np.testing.assert_equal((parted.curves, parted.columns()), (steps.curves, steps.columns()))


def test_tables_do_not_mirror_a_foot_that_is_only_guessed_to_be_the_right(mixed, tmp_path):
    recording = mixed[0][0]
    walk = writers.walk(1, first_foot="right")
    right, left = treadid.Recording.from_arrays(walk.loads, 500).steps
    unmirrored_m = np.concatenate([-right.curves()[6], left.curves()[6]])
    for source in (recording, treadid.build_dataset(mixed[:1])):
        source.save_curves(tmp_path / "c.csv")
        cx_m = [float(row["cx_m"]) for row in read_csv(tmp_path / "c.csv")]
        assert np.corrcoef(cx_m, unmirrored_m)[0, 1] > 0.5


@pytest.mark.parametrize(("known", "first_foot"), [(True, "right"), (False, "")])
def test_a_kept_step_is_as_sure_of_its_side_as_its_neighbour(mixed, known, first_foot):
    recording = copy.copy(mixed[1][0])
    good, doubtful = recording.steps
    steps = [
        replace(good, side_known=known),
        replace(doubtful, side="right", side_known=not known, reason="partial_foot"),
    ]
    recording.analysis = with_steps(recording.analysis, steps)
    kept = recording.overrule(keep=[1])
    assert [step.side_known for step in kept.steps] == [known, known]
    assert treadid.build_dataset([(kept, {"person": "A"})]).first_foot.tolist() == [first_foot]
