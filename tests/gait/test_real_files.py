import json

import numpy as np
import pytest

from benchmarks import plate_edge
from testbed.harness import DATA
from testbed.steps import (
    analysed,
    has_pass,
    index,
    reasons_of,
    stream,
    summary,
    unplaced,
    whole_steps,
)
from treadid.errors import RecordingError
from treadid.gait.analysis import analyse, blocks_of, track
from treadid.gait.features import features_of
from treadid.gait.reasons import most_telling
from treadid.recordings import read_recording
from treadid.signals import CY, FX, FY, MX

ROWS = [
    pytest.param(folder / row["file"], row, id=row["file"])
    for folder in (DATA / "walks", DATA / "labs")
    if folder.is_dir()
    for row in index(folder)
]


def test_the_indexes_list_files(data):
    """Without its data the next test has no cases, and so could not fail."""
    assert {case.values[0].parent for case in ROWS} == {data / "walks", data / "labs"}


@pytest.mark.parametrize(("path", "row"), ROWS)
def test_each_file_gives_what_its_index_expects(path, row):
    if row["expect"] == "error":
        with pytest.raises(RecordingError):
            read_recording(path)
        return
    # The indexes describe each plate by itself.
    analysis = analyse(unplaced(read_recording(path)))
    assert row["expect"] in ("either", "pass" if has_pass(analysis) else "no-pass")
    if "contacts" in row:
        listed = np.array(json.loads(row["contacts"]))
        for step in analysis.steps:
            if step.ok:
                times_s = listed[listed[:, 0] == step.plate, 1:3]
                assert np.abs(times_s - [step.start_s, step.end_s]).max(axis=1).min() <= 0.015


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("sydney_walk04.c3d", [None, None, "partial_foot"]),
        ("sydney_walk03_straddle.c3d", [None, "across_plates", "across_plates"]),
        ("sydney_walk06_straddle.c3d", [None, "across_plates", "across_plates"]),
        ("opensim_walk2.c3d", ["partial_foot", None]),
        ("opensim_walk5.c3d", ["partial_foot", None]),
        ("bmc_walk1.forces", [None, None, None, "cut_off"]),
        ("s26_A_standing.c3d", ["standing", "standing"]),
        ("bioware_standing.c3d", ["standing"]),
        ("running.mot", ["running", "running"]),
        ("cmj.txt", ["jumping", "jumping"]),
        ("s21_jump_type4.c3d", ["jumping", "jumping", "saturated", "saturated"]),
    ],
)
def test_reasons_name_what_happened(data, name, expected):
    recording = read_recording(data / "labs" / name)
    assert reasons_of(unplaced(recording)) == expected
    if not {"partial_foot", "across_plates"} & set(expected):
        assert most_telling(reasons_of(recording)) == most_telling(expected)


@pytest.mark.parametrize(
    ("name", "sides"),
    [("s10_type2_walk.c3d", "lr"), ("moco_walk_2000hz.mot", "rlr")],
)
def test_sides_agree_with_the_markers_and_column_names(data, name, sides):
    steps = analysed(data / "labs" / name).steps
    assert "".join(step.side[0] for step in steps if step.ok) == sides


def test_every_whole_step_is_in_the_walkers_frame(data):
    steps = whole_steps(data)
    assert len(steps) > 80
    for step in steps:
        curves = step.curves()
        assert curves[FY, 30:120].mean() < curves[FY, 180:270].mean()
        assert curves[FX, 60:240].mean() > 0
        assert curves[CY, 200:].mean() > curves[CY, 30:100].mean()


@pytest.mark.parametrize(
    ("original", "copy"),
    [
        ("s10_type2_walk.c3d", "s10_type4_walk.c3d"),
        ("qualisys_amti_walk.c3d", "resaved_vicon.csv"),
        ("qualisys_amti_walk.c3d", "resaved_qualisys_f_1.tsv"),
    ],
)
def test_copies_of_a_walk_give_the_same_curves(data, original, copy):
    one, other = (features_of(analysed(data / "labs" / name).passes) for name in (original, copy))
    difference = np.abs(one.curves - other.curves).max(axis=(0, 1, 3))
    weight_n = one.body_weight_n[0]
    assert difference[:MX].max() < 0.01 * weight_n
    assert difference[MX : MX + 3].max() < 0.01 * weight_n  # N*m: on a lever of a metre
    assert difference[-2:].max() < 0.005


def test_body_weight_agrees_with_the_scales(data):
    errors_kg = [
        features_of(analysed(data / "walks" / row["file"]).passes).body_weight_n[0] / 9.81
        - float(row["mass_kg"])
        for row in index(data / "walks")
        if row["expect"] == "pass"
    ]
    assert np.sqrt(np.mean(np.square(errors_kg))) < 2


@pytest.mark.parametrize(
    "name",
    [
        "coda_type4_offset.c3d",
        "sydney_walk06_straddle.c3d",
        "motek_treadmill_walk.c3d",
        "s21_jump_type4.c3d",
    ],
)
def test_a_stream_gives_the_results_of_the_file(data, name):
    recording = read_recording(data / "labs" / name)
    live = stream(recording, range(0, len(recording.loads), 37))
    assert summary(live) == summary(track(blocks_of(recording)))


@pytest.mark.slow
def test_steps_cut_by_an_edge_are_caught_and_whole_ones_kept(data):
    rates = {
        kind: np.mean(rejected)
        for kind, rejected in plate_edge.trials(whole_steps(data), repeats=2).items()
    }
    assert rates["cut"] >= 0.95
    assert all(rates[f"cut: {sole.__name__}"] >= 0.95 for sole in plate_edge.SOLES)
    assert rates["whole, as recorded"] <= 0.02
    assert rates["whole, close to an edge"] <= 0.02
