"""`treadid.Recording`, its measures, and embeddings of it."""

import os

import numpy as np
import pytest
from scipy.signal import butter, filtfilt

import treadid
from testbed import writers
from testbed.cohort import read_csv
from testbed.harness import invoke, invoke_json
from treadid.signals import FZ
from treadid.simulator import Walker


def recording_of(walk, **options):
    return treadid.Recording.from_arrays(walk.loads, writers.RATE_HZ, **options)


def saved(folder, walk):
    return writers.save(folder, writers.c3d(walk))


def test_a_recording_has_its_plates_signals_and_rejected_steps(tmp_path):
    walk = writers.walk()
    recording = treadid.Recording.read(saved(tmp_path, walk), treadid.ReadOptions(end_s=1.3))
    assert [plate.size_m for plate in recording.plates] == [pytest.approx((0.6, 0.6))] * 2
    np.testing.assert_allclose(recording.loads, walk.loads[:650], atol=0.01)
    assert recording.time_s[-1] == pytest.approx(1.298)
    assert [step.reason for step in recording.steps] == [None, "cut_off"]
    assert [walk.steps for walk in recording] == [(recording.steps[0],)]
    assert "step 1: plate 2" in repr(recording)
    assert "cut_off" in repr(recording)


@pytest.mark.parametrize(("axes", "channels"), [(slice(3), "forces"), (slice(2, 3), "fz")])
def test_arrays_may_hold_fewer_channels(axes, channels):
    walk = writers.walk()
    recording = treadid.Recording.from_arrays(walk.loads[..., axes], writers.RATE_HZ)
    assert [plate.channels for plate in recording.plates] == [channels] * 2
    for step, wanted in zip(recording.steps, recording_of(walk).steps, strict=True):
        np.testing.assert_allclose(step.curves()[FZ], wanted.curves()[FZ], atol=0.01)
    assert recording.measures()[0]["cop_path_m"] is None


@pytest.mark.parametrize(
    ("loads", "rate_hz", "cause"),
    [
        (np.zeros((100, 6)), 500, r"shape \(100, 6\)"),
        ([[["a"]]], 500, "not an array of numbers"),
        ({"Fz1": [1, 2], "Fz2": [1]}, 500, "differ in length"),
        ({"speed": [1, 2]}, 500, "no force columns"),
        (np.zeros((100, 2, 6)), None, "rate_hz"),
        (np.zeros((100, 2, 6)), "500", "rate_hz"),
    ],
)
def test_bad_arrays_are_refused_with_the_cause(loads, rate_hz, cause):
    with pytest.raises(treadid.RecordingError, match=cause):
        treadid.Recording.from_arrays(loads, rate_hz)


def test_the_threshold_and_the_cut_off_shape_the_curves():
    usual, low, smooth = (
        recording_of(writers.walk(), **chosen).steps[0]
        for chosen in ({}, {"threshold_n": 20}, {"cutoff_hz": 6})
    )
    assert low.curves()[FZ, -1] == pytest.approx(20, abs=5)
    assert usual.curves()[FZ, -1] == pytest.approx(50, abs=5)
    bend = [np.abs(np.diff(step.curves()[FZ], 2)).max() for step in (usual, smooth)]
    assert bend[1] < 0.7 * bend[0]
    with pytest.raises(treadid.DatasetError, match="10 to 100 N"):
        recording_of(writers.walk(), threshold_n=500)


@pytest.mark.parametrize("offset_m", [(0, 0.2), (0, 0.3)])
def test_a_kept_step_reaches_the_dataset_and_a_dropped_one_does_not(tmp_path, offset_m):
    saved(tmp_path, writers.walk(offset_m=offset_m))
    (tmp_path / "good.c3d").write_bytes(writers.c3d(writers.walk(4))["walk.c3d"])

    def people(keep, drop):
        rows = f"file,person,keep,drop\nwalk.c3d,A,{keep},\ngood.c3d,B,,{drop}\n"
        (tmp_path / "index.csv").write_text(rows)
        return treadid.build_dataset(tmp_path).person.tolist()

    assert people("", "") == ["B"]
    assert people("0 1", "") == ["A", "B"]
    assert people("0 1", "1") == ["A"]


def test_overruling_leaves_the_original_and_names_a_wrong_step(tmp_path):
    recording = recording_of(writers.walk())
    assert [step.reason for step in recording.overrule(drop=[1]).steps] == [None, "dropped"]
    assert all(step.ok for step in recording.steps)
    result = invoke("inspect", saved(tmp_path, writers.walk()), "--keep", 2)
    assert result.exit_code == 1
    assert "no step 2" in result.stderr


def test_the_measures_of_a_known_curve():
    share = np.linspace(0, 1, 201)
    channels = {
        "Fx": np.interp(share, [0, 0.1, 0.5, 1], [0, -20, 40, 0]),
        "Fy": np.interp(share, [0, 0.25, 0.5, 0.75, 1], [0, -100, 0, 120, 0]),
        "Fz": np.interp(share, [0, 0.25, 0.5, 0.75, 1], [0, 800, 500, 700, 0]),
        "Cx": 0.06 * share,
        "Cy": 0.08 * share,
    }
    dataset = treadid.Dataset(
        curves=np.tile(list(channels.values()), (1, 2, 1, 1)),
        channels=tuple(channels),
        person=["A"],
        first_foot=["right"],
        stance_s=[[0.8, 0.75]],
        step_s=[0.6],
        body_weight_n=[500],
    )
    left, right = dataset.measures()
    assert (right["step_s"], right["double_support_s"]) == (None, None)
    assert left == pytest.approx(
        {
            "person": "A",
            "row": 0,
            "side": "left",
            "stance_s": 0.8,
            "first_peak_n": 800,
            "valley_n": 500,
            "second_peak_n": 700,
            "first_peak_s": 0.2,
            "loading_rate_n_per_s": 4000,
            "braking_peak_n": 100,
            "propulsive_peak_n": 120,
            "medial_peak_n": 40,
            "lateral_peak_n": 20,
            "vertical_impulse_n_s": 400,
            "braking_impulse_n_s": 20,
            "propulsive_impulse_n_s": 24,
            "cop_path_m": 0.1,
            "step_s": 0.6,
            "double_support_s": 0.15,
            "body_weight_n": 500,
            "body_weight_from": "impulses",
            "first_peak_bw": 1.6,
            "valley_bw": 1.0,
            "second_peak_bw": 1.4,
            "loading_rate_bw_per_s": 8,
            "braking_peak_bw": 0.2,
            "propulsive_peak_bw": 0.24,
            "medial_peak_bw": 0.08,
            "lateral_peak_bw": 0.04,
            "vertical_impulse_bw_s": 0.8,
            "braking_impulse_bw_s": 0.04,
            "propulsive_impulse_bw_s": 0.048,
        }
    )


def test_both_commands_write_the_same_tidy_tables(tmp_path):
    walk = writers.walk(first_foot="left")
    (tmp_path / "index.csv").write_text("file,person,load\nwalk.c3d,A,bag\n")
    flags = ["--measures", tmp_path / "m.csv", "--curves", tmp_path / "c.csv"]
    tables = []
    for command in (
        ["inspect", saved(tmp_path, walk)],
        ["dataset", tmp_path, "--out", tmp_path / "out.npz"],
    ):
        invoke_json(*command, *flags)
        measures, curves = read_csv(tmp_path / "m.csv"), read_csv(tmp_path / "c.csv")
        assert [row["side"] for row in measures] == ["left", "right"]
        assert [float(row["stance_percent"]) for row in curves[299:301]] == [100, 0]
        assert measures[0]["step_s"] == measures[0]["double_support_s"] == ""
        added = [measures[1][name] for name in ("step_s", "double_support_s", "first_peak_bw")]
        tables.append([float(value) for value in added + [row["fz_n"] for row in curves]])
        fz_n = walk.loads[:, 0, FZ] - walk.loads[:50, 0, FZ].mean()
        impulse_n_s = fz_n[fz_n > 50].sum() / writers.RATE_HZ
        assert float(measures[0]["vertical_impulse_n_s"]) == pytest.approx(impulse_n_s, rel=0.005)
    assert (measures[0]["person"], curves[0]["load"]) == ("A", "bag")
    np.testing.assert_allclose(*tables, rtol=1e-5)


def test_times_and_body_weights_agree_with_scipy_and_the_scales(data):
    dataset = treadid.build_dataset(data / "walks")
    seconds = [row for row in dataset.measures() if row["step_s"]]
    assert len(seconds) == len(dataset)
    for row in seconds[::4]:
        recording = treadid.Recording.read(data / "walks" / row["recording"])
        fz_n = filtfilt(*butter(4, 30, fs=recording.rate_hz), recording.loads[..., FZ].T)
        down = sorted((recording.time_s[own > 50][[0, -1]].tolist(), own.max()) for own in fz_n)
        ((first_on_s, first_off_s), _), ((second_on_s, _), peak_n) = down
        assert row["step_s"] == pytest.approx(second_on_s - first_on_s, abs=0.003)
        assert row["double_support_s"] == pytest.approx(first_off_s - second_on_s, abs=0.003)
        weight_n = float(row["mass_kg"]) * 9.81
        assert row["body_weight_from"] == "mass_kg"
        peak_bw = max(row["first_peak_bw"], row["second_peak_bw"])
        assert peak_bw == pytest.approx(peak_n / weight_n, rel=0.01)
        assert recording.measures()[1]["body_weight_n"] == pytest.approx(weight_n, rel=0.05)


@pytest.mark.parametrize(
    ("column", "value", "weight_n", "doubt"),
    [
        ("Body mass (kg)", "70,5", 691.4, ""),
        ("mass", "70.5 KG", 691.4, ""),
        ("weight_lb", "155", 689.5, ""),
        ("mass_kg", "155", 1520.0, "far from the weight on the plates"),
        ("mass_kg", "heavy", None, "not a number above zero"),
        ("mass_kg", "", None, ""),
        ("bag_mass_kg", "5", None, ""),
    ],
)
@pytest.mark.filterwarnings("ignore")
def test_a_stated_mass_scales_the_measures_but_never_reaches_a_model(
    column, value, weight_n, doubt
):
    walk = Walker(1, mass_kg=75).walk(rate_hz=writers.RATE_HZ)
    dataset = treadid.build_dataset([(recording_of(walk), {"person": "A", column: value})])
    assert dataset.body_weight_n[0] == pytest.approx(75 * 9.81, rel=0.02)
    row = dataset.measures()[0]
    assert row["body_weight_n"] == pytest.approx(weight_n or dataset.body_weight_n[0], abs=0.5)
    assert (row["body_weight_from"] == "impulses") == (weight_n is None)
    notes = [note for note in dataset.notes if "of the rows" in note]
    assert [doubt in note for note in notes] == [True] * bool(doubt)


@pytest.mark.filterwarnings("ignore:.*their plates' centres")
def test_a_pass_embeds_alike_from_a_file_a_recording_and_a_dataset(tmp_path):
    recordings = [recording_of(writers.walk(seed)) for seed in (3, 4)]
    labelled = [(recording, {"person": at}) for at, recording in enumerate(recordings)]
    embeddings = treadid.embed(recordings)
    assert not np.allclose(*embeddings, atol=0.1)
    # A dataset's 300 frames are resampled to the model's, which costs a little.
    table = writers.save(tmp_path, writers.table(writers.walk(3)))
    for walks in ([table, *recordings[1].passes], treadid.build_dataset(labelled)):
        np.testing.assert_allclose(treadid.embed(walks), embeddings, atol=0.01)
    lone = [treadid.Pass((step,)) for recording in recordings for step in recording.steps]
    steps = treadid.build_dataset(labelled, single_steps=True)
    np.testing.assert_allclose(treadid.embed(steps), treadid.embed(lone), atol=0.01)
    with pytest.raises(treadid.ModelError, match="no good step"):
        treadid.embed(recordings[0].overrule(drop=[0, 1]))
    with pytest.raises(treadid.DatasetError, match="with its labels"):
        treadid.build_dataset(recordings)


def test_names_that_are_not_utf8_are_plotted_and_written(tmp_path):
    name = os.fsdecode(b"caf\xe9")
    path = saved(tmp_path, writers.walk()).rename(tmp_path / f"{name}.c3d")
    plot, measures = tmp_path / f"{name}.png", tmp_path / f"{name}.csv"
    assert invoke("inspect", path, "--plot", plot, "--measures", measures).exit_code == 0
    assert plot.read_bytes().startswith(b"\x89PNG")
    assert len(read_csv(measures)) == 2
