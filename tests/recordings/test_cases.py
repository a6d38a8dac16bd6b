"""Real walks in the layouts that users have. `index.csv` says what each should give."""

import csv
import json
import re

import numpy as np
import pytest

import treadid
from testbed.harness import DATA, invoke_json
from testbed.steps import index
from treadid.signals import CHANNELS, FZ, MX, MZ

INDEXES = [DATA / folder / "index.csv" for folder in ("cases", "cases-2")]
FLAGS = {"motionmonitor": ["--rate", 1000], "z-down": ["--vertical", "z-down"]}
NOTES = {
    "plate-not-exported": "Plate 3 has no data",
    "z-down": "z axis is assumed to point up",
    "analog-only": "labels and units",
    "ramp": r"tilted by 4\.8 degrees",
    "steep-ramp": r"tilted by 10\.0 degrees",
    "file-per-plate": "one recording",
    "spike": "spike on plate 1",
    "stacked-timestamps": "bunched",
    "z-down-treadmill": "point down",
    "header-channel-count": "miscounts",
    "corner-cells": "cells, and summed",
    "file-clock": r"clock begins at 12\.5 s",
    "dropped-row": r"at 0\.300 s is filled in",
    "uneven-stamps": "resampled",
    "type3-no-origin": "moments are left out",
    "mot-row-count": "272 of the 422",
    "wii-corners": "sum of its four corners",
}
RESHAPED = {"crouch", "curve", "walk-and-stop", "long-treadmill", "z-down-treadmill"}


def read_index(index):
    header, *rows = csv.reader(index.read_text("utf-8").splitlines())
    # The third column is prose, whose commas are not always quoted.
    rows = [[*row[:2], ",".join(row[2:-6]), *row[-6:]] for row in rows]
    return [dict(zip(header, row, strict=True), path=index.parent / row[0]) for row in rows]


ROWS = [row for index in INDEXES if index.exists() for row in read_index(index)]


def each(rows):
    return pytest.mark.parametrize("row", rows, ids=lambda row: row["file"])


def source_of(row):
    walks = re.findall(r"\d{7}_C\d_\d\d", row["source"])
    return DATA / "walks" / f"{walks[row['file'].endswith('_b.csv')]}.c3d"


def test_the_cases_are_there(data):
    """The tests below take their parameters from the indexes, and without them would not run."""
    assert {row["path"].parent for row in ROWS} == {index.parent for index in INDEXES}
    assert set(NOTES) | set(FLAGS) | RESHAPED <= {row["kind"] for row in ROWS}


@each(ROWS)
def test_inspect_finds_the_contacts_sides_and_passes(row):
    (line,) = invoke_json("inspect", row["path"], *FLAGS.get(row["kind"], []))
    steps, contacts = line["steps"], np.array(json.loads(row["contacts"]))
    found = np.array([[s["plate"], s["start_s"], s["end_s"], s["peak_n"]] for s in steps])
    np.testing.assert_allclose(found[:, :3], contacts[:, :3], atol=0.011)
    np.testing.assert_allclose(found[:, 3], contacts[:, 3], rtol=0.005)
    if row["expect"] == "pass":
        assert line["passes"] == [[first, first + 1] for first in range(len(steps) - 1)]
        assert [step["side"] for step in steps if step["side_known"]] == row["sides"].split()
    else:
        assert not line["passes"]
        assert {step["reason"] for step in steps} <= {"standing", "cut_off"}


@each([row for row in ROWS if row["kind"] in NOTES])
def test_inspect_says_what_it_assumed_or_repaired(row):
    (line,) = invoke_json("inspect", row["path"])
    assert re.search(NOTES[row["kind"]], "\n".join(line["notes"]))


@each([row for row in ROWS if row["kind"] not in RESHAPED])
def test_the_forces_are_those_of_the_walk_it_was_made_from(row):
    options = treadid.ReadOptions(vertical="z-down" if row["kind"] == "z-down" else None)
    case = treadid.Recording.read(row["path"], options)
    forces = slice(MX) if case.plates[0].channels.has_shear else [FZ]
    for step, wanted in zip(case.steps, treadid.Recording.read(source_of(row)).steps, strict=True):
        error_n = np.abs(step.curves() - wanted.curves())[forces].mean(axis=1)
        # A lower rate moves the ends of a stance by up to a sample.
        np.testing.assert_array_less(error_n, 1000 / case.rate_hz + 0.5)


def test_the_files_own_clock_is_given(data):
    clocks = {"cases-2/23-file-clock.mot": 12.5, "cases-2/28-mot-row-count.mot": 0}
    for name, first_time_s in (clocks | {"labs/sydney_walk04.c3d": 2.34}).items():
        assert invoke_json("inspect", data / name)[0]["first_time_s"] == first_time_s


def test_ordinary_walks_have_no_notes(data):
    assert (paths := list(data.glob("walks/*.c3d")))
    assert not any(treadid.Recording.read(path).notes for path in paths)


def test_no_real_file_is_said_to_have_a_dead_channel(data):
    for row in index(data / "labs"):
        if row["expect"] != "error":
            notes = treadid.Recording.read(data / "labs" / row["file"]).notes
            assert not [note for note in notes if "dead" in note], row["file"]


def test_fz_alone_enrols_and_is_identified(data):
    case = data / "cases" / "10-vertical-only.csv"
    invoke_json("enroll", "Ada", case)
    invoke_json("enroll", "Ben", data / "walks" / "2014014_C4_05.c3d")
    assert invoke_json("identify", case)[-1]["person"] == "Ada"


def test_a_spike_leaves_the_score_of_the_clean_walk(data):
    walks = data / "walks"
    invoke_json("enroll", "Ada", walks / "2014001_C3_01.c3d", walks / "2014001_C3_02.c3d")
    spiked, clean = invoke_json(
        "identify", data / "cases" / "16-spike.csv", walks / "2014001_C3_05.c3d"
    )
    assert spiked["score"] == pytest.approx(clean["score"], rel=0.01)


@pytest.mark.parametrize("names", [["FP1"], ["FP2"], ["FP1", "FP2"]])
def test_one_file_a_plate_enrols_one_pass(data, names):
    files = [data / "cases" / f"15-file-per-plate_{name}.csv" for name in names]
    assert invoke_json("enroll", "Ada", *files)[0]["passes"] == 1


def test_a_dataset_puts_moments_about_one_point(data, tmp_path):
    def imported(files, *flags):
        (tmp_path / "index.csv").write_text("file,person\n" + "".join(f"{f},A\n" for f in files))
        (line,) = invoke_json("dataset", tmp_path, "--out", tmp_path / "out.npz", *flags)
        return treadid.load_dataset(tmp_path / "out.npz"), line["notes"]

    rows = [row for row in ROWS if row["kind"] == "moment-origins"]
    mixed, notes = imported([row["path"] for row in rows])
    wanted, _ = imported(map(source_of, rows), "--moments-about", "foot")
    assert "14-moment-origins_b.csv are about an origin" in notes[0]
    assert mixed.channels == CHANNELS
    assert np.abs(mixed.curves - wanted.curves)[:, :, MX : MZ + 1].max() < 3
