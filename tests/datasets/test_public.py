"""The public importers, on simulated walks written in the documented layouts."""

import csv
import re
import shutil

import numpy as np
import pytest

from benchmarks import downloads
from benchmarks.downloads import Session
from testbed.harness import invoke, invoke_json
from treadid import core
from treadid.datasets.format import load_dataset
from treadid.datasets.public.downloads import find_downloads

FORCES_AND_COP = [0, 1, 2, 6, 7]


@pytest.fixture(scope="module")
def trials():
    return list(downloads.invent(downloads.forceid_sessions(3, ["preferred", "fast"])))


@pytest.fixture(scope="module")
def slow_rate_trials():
    return list(downloads.invent(downloads.gaitrec_sessions(3), rate_hz=250))


@pytest.fixture(scope="module")
def raw_forceid(trials, tmp_path_factory):
    return downloads.write_forceid(tmp_path_factory.mktemp("raw"), trials=trials, kind="raw")


def expected_curves(trials, rate_hz=2000, cropped=lambda loads: loads):
    """What the device makes of the same steps, left foot first."""
    return np.array(
        [
            [
                core.normalise(
                    downloads.stance_of(cropped(trial.steps[trial.sides.index(side)]), rate_hz),
                    rate_hz,
                    mirror=side == "R",
                ).curves
                for side in "LR"
            ]
            for trial in trials
        ]
    )


def imported(source, tmp_path):
    (summary,) = invoke_json("dataset", source, "--out", tmp_path / "out.npz")
    return load_dataset(tmp_path / "out.npz"), summary


def assert_close(curves, expected, share=0.002):
    error = np.abs(curves - expected).max(axis=(0, 1, 3))
    np.testing.assert_array_less(error, share * np.ptp(expected, axis=(0, 1, 3)))


def edit(path, change):
    with path.open(newline="") as file:
        rows = list(csv.reader(file))
    change(rows)
    with path.open("w", newline="") as file:
        csv.writer(file).writerows(rows)


def put(row, column, value):
    return lambda rows: rows[row].__setitem__(column, value)


def assert_refused(source, tmp_path, *causes):
    result = invoke("dataset", source, "--out", tmp_path / "out.npz")
    assert result.exit_code == 1
    assert len(result.stderr.splitlines()) == 1
    assert all(cause in result.stderr for cause in causes), result.stderr
    assert not (tmp_path / "out.npz").exists()


@pytest.mark.parametrize(
    ("kind", "suffix", "indexed"),
    [("raw", "csv", True), ("raw", "xlsx", False), ("pro", "csv", False), ("pro", "xlsx", True)],
)
def test_forceid_gives_the_curves_of_the_device(trials, tmp_path, kind, suffix, indexed):
    trials = trials[:4] if (kind, suffix) == ("raw", "xlsx") else trials
    folder = tmp_path / "download"
    downloads.write_forceid(folder / "v6", trials=trials, kind=kind, suffix=suffix, indexed=indexed)
    dataset, summary = imported(folder, tmp_path)
    assert summary["excluded"] == []
    assert_close(dataset.curves, expected_curves(trials))
    assert dataset.person.tolist() == [str(trial.session.person) for trial in trials]
    assert dataset.session.tolist() == [str(trial.session.day) for trial in trials]
    assert dataset.values_of("day").tolist() == dataset.session.tolist()
    assert dataset.speed[:2].tolist() == ["preferred", "fast"]
    assert dataset.footwear[:4].tolist() == ["athletic"] * 2 + ["flat canvas"] * 2
    assert dataset.same_footwear.tolist() == [trial.session.person == 2 for trial in trials]
    assert [foot[0].upper() for foot in dataset.first_foot] == [t.sides[0] for t in trials]
    assert (dataset.stance_s is not None) == (kind == "raw")


@pytest.mark.parametrize(
    "signs",
    [
        pytest.param(lambda trial: [1] * 8, id="reaction"),
        pytest.param(lambda trial: [-1, -1, 1, -1, -1, -1, 1, 1], id="only Fz turned over"),
        pytest.param(lambda trial: [1, -1, 1, 1, -1, 1, -1, 1], id="applied, z down"),
        pytest.param(lambda trial: [1, 1, 1, *[0.001] * 5], id="metres"),
        pytest.param(
            lambda trial: [1] * 8 if trial.session.day % 2 else [-1, -1, 1, -1, -1, 1, -1, -1],
            id="both directions",
        ),
    ],
)
def test_forceid_signs_and_units_come_from_the_signal(trials, tmp_path, signs):
    folder = downloads.write_forceid(tmp_path / "download", trials=trials, kind="pro", signs=signs)
    assert_close(imported(folder, tmp_path)[0].curves, expected_curves(trials), share=0.02)


def test_naming_a_table_chooses_the_processed_set(trials, raw_forceid, tmp_path):
    folder = shutil.copytree(raw_forceid, tmp_path / "download")
    downloads.write_forceid(folder, trials=trials, kind="pro")
    assert imported(folder, tmp_path)[0].stance_s is not None
    assert imported(folder / "Fz_FP1_pro.csv", tmp_path)[0].stance_s is None


@pytest.mark.parametrize(
    ("name", "change", "cause"),
    [
        ("Mx_FP2_raw", lambda rows: rows.insert(2, rows.pop(3)), "misaligned"),
        ("Cy_FP1_raw", lambda rows: rows.pop(), "misaligned"),
        ("Fz_FP1_raw", put(4, 500, "12 N"), "'12 N'"),
        ("Fz_FP1_raw", put(4, 3, "Q"), "its speed is 'Q'"),
        ("Fz_FP1_raw", lambda rows: rows.append(rows[1]), "misaligned"),
        ("Fz_FP2_raw", lambda rows: [row.pop(4) for row in rows], "should be the side"),
        ("Metadata", lambda rows: rows.pop(), "ID 3 is not in"),
    ],
)
def test_damaged_forceid_is_refused_with_the_cause(raw_forceid, tmp_path, name, change, cause):
    folder = shutil.copytree(raw_forceid, tmp_path / "download")
    edit(folder / f"{name}.csv", change)
    assert_refused(folder, tmp_path, cause, name)


@pytest.mark.parametrize(
    ("name", "change", "reason", "cause"),
    [
        ("Fx_FP1_raw", lambda rows: rows[4].pop(20), "misaligned", "it has"),
        ("Fy_FP2_raw", put(4, 500, "NaN"), "unreadable", "sample 496 is blank or NaN"),
        ("Cx_FP2_raw", put(4, 500, ""), "unreadable", "it is blank or NaN during the stance"),
    ],
)
def test_a_damaged_trial_is_listed_with_its_file_and_row(
    trials, raw_forceid, tmp_path, name, change, reason, cause
):
    folder = shutil.copytree(raw_forceid, tmp_path / "download")
    edit(folder / f"{name}.csv", change)
    dataset, summary = imported(folder, tmp_path)
    (left_out,) = summary["excluded"]
    assert left_out["reason"] == reason
    assert f"{name}.csv, row 5: {cause}" in left_out["detail"]
    assert_close(dataset.curves, expected_curves(trials[:3] + trials[4:]))


def test_missing_channel_is_named(raw_forceid, tmp_path):
    folder = shutil.copytree(raw_forceid, tmp_path / "download")
    (folder / "My_FP2_raw.csv").unlink()
    assert_refused(folder, tmp_path, "lacks My_FP2_raw.csv")


def test_half_a_workbook_is_refused(trials, tmp_path):
    folder = downloads.write_forceid(tmp_path / "download", trials[:1], kind="pro", suffix="xlsx")
    path = folder / "Fx_FP1_pro.xlsx"
    path.write_bytes(path.read_bytes()[:2000])
    assert_refused(folder, tmp_path, "Fx_FP1_pro.xlsx is not a whole workbook")


def test_a_trial_without_a_stance_is_listed_and_the_rest_kept(trials, raw_forceid, tmp_path):
    def empty_plate(rows):
        rows[2][5:] = [cell and "0" for cell in rows[2][5:]]

    folder = shutil.copytree(raw_forceid, tmp_path / "download")
    edit(folder / "Fz_FP2_raw.csv", empty_plate)
    dataset, summary = imported(folder, tmp_path)
    assert [(e["file"], e["reason"]) for e in summary["excluded"]] == [
        ("ID 1 session 1 trial 1 F", "no_steps")
    ]
    assert_close(dataset.curves, expected_curves(trials[:1] + trials[2:]))


@pytest.mark.parametrize("gutenberg", [False, True])
def test_gaitrec_and_gutenberg(slow_rate_trials, tmp_path, gutenberg):
    folder = downloads.write_gaitrec(tmp_path / "download", slow_rate_trials, gutenberg)
    dataset, summary = imported(folder, tmp_path)
    assert summary["excluded"] == []
    assert dataset.channels == ("Fx", "Fy", "Fz", "Cx", "Cy")
    expected = expected_curves(slow_rate_trials, 250, lambda loads: downloads.above(loads, 25))
    assert_close(dataset.curves, expected[:, :, FORCES_AND_COP], 0.01)
    assert dataset.session[:4].tolist() == ["1", "2", "3", "4"]
    assert dataset.speed[:4].tolist() == ["preferred", "slow", "preferred", "fast"]
    assert dataset.footwear[:4].tolist() == ["barefoot", "shoe", "shoe", "shoe"]
    assert dataset.values_of("day").tolist() == [str(t.session.day) for t in slow_rate_trials]


@pytest.mark.parametrize("mark", ".-")
def test_days_are_numbered_by_date_and_not_by_session(tmp_path, mark):
    dates = ["02.01.2015 09:00:00", "30.12.2014", "02.01.2015 17:30:00", "01.02.2015", "NaN", ""]
    trials = downloads.invent([Session(1, day) for day in range(len(dates))], rate_hz=250)
    folder = downloads.write_gaitrec(tmp_path / "download", trials)
    for row, text in enumerate(dates, 1):
        edit(folder / "GRF_metadata.csv", put(row, 16, text.replace(".", mark)))
    edit(folder / "GRF_metadata.csv", lambda rows: rows.pop())
    dataset, summary = imported(folder, tmp_path)
    assert dataset.values_of("day").tolist() == ["2", "1", "2", "3", "unknown", "unknown"]
    assert dataset.footwear.tolist() == ["barefoot"] * 5 + ["unknown"]
    assert "2 of the sessions, first of subject 1 session 5" in summary["notes"][0]


def test_another_pair_of_one_kind_is_other_footwear(raw_forceid, tmp_path):
    dataset, _ = imported(raw_forceid, tmp_path)
    worn = [np.unique(dataset.footwear[dataset.person == person]).tolist() for person in "23"]
    assert worn == [["athletic"], ["athletic", "athletic, another pair"]]


def test_each_download_under_a_folder_is_found_and_named(slow_rate_trials, raw_forceid, tmp_path):
    folder = tmp_path / "all"
    downloads.write_gaitrec(folder / "a" / "unzipped", slow_rate_trials[:2], gutenberg=True)
    downloads.write_gaitrec(folder / "b", slow_rate_trials[:3])
    shutil.copytree(raw_forceid, folder / "c")
    (folder / "metadata.csv").write_text("of something else")
    datasets = [download.load() for download in find_downloads(folder)]
    named = [(dataset.name, len(dataset)) for dataset in datasets]
    assert named == [("GaitRec", 3), ("Gutenberg", 2), ("ForceID A", 12)]
    assert_refused(folder, tmp_path, "GaitRec in", "Gutenberg in", "one of them")
    shutil.copytree(folder / "b", folder / "copy")
    assert_refused(folder, tmp_path, "are both of GaitRec")


@pytest.mark.parametrize(
    ("name", "change", "cause"),
    [
        ("GRF_F_AP_RAW_right", lambda rows: rows.insert(1, rows.pop(2)), "misaligned"),
        ("GRF_F_V_RAW_left", put(0, 1, "VISIT"), "should begin SUBJECT_ID, SESSION_ID"),
        ("GRF_metadata", put(0, 13, "PACE"), "no column SPEED"),
    ],
)
def test_damaged_gaitrec_is_refused(slow_rate_trials, tmp_path, name, change, cause):
    folder = downloads.write_gaitrec(tmp_path / "download", slow_rate_trials)
    edit(folder / f"{name}.csv", change)
    assert_refused(folder, tmp_path, cause, name)


def test_gaitrec_is_imported_past_bad_trials_and_stray_files(slow_rate_trials, tmp_path):
    def blank(row):
        return lambda rows: rows[row].__setitem__(slice(3, None), ["NaN"] * 405)

    folder = downloads.write_gaitrec(tmp_path / "download", slow_rate_trials)
    clean, _ = imported(folder, tmp_path)
    for path in folder.glob("*RAW*"):
        edit(path, lambda rows: rows.append(rows[1]))
        edit(path, blank(6))
    edit(folder / "GRF_F_V_RAW_left.csv", put(2, 50, "NaN"))
    edit(folder / "GRF_COP_AP_RAW_right.csv", blank(4))
    (folder / "GRF_F_V_PRO_left.csv").write_text("SUBJECT_ID,SESSION_ID,TRIAL_ID,F_V_PRO_1\n")
    dataset, summary = imported(folder, tmp_path)
    reasons = [left_out["reason"] for left_out in summary["excluded"]]
    assert reasons == ["unreadable", "unreadable", "no_steps", "duplicate"]
    kept = clean.subset(~np.isin(np.arange(len(clean)), [1, 3, 5]))
    np.testing.assert_equal((dataset.curves, dataset.columns()), (kept.curves, kept.columns()))


@pytest.mark.parametrize(
    "resaved",
    [
        pytest.param(lambda text: text.replace("NaN", ""), id="blank tails"),
        pytest.param(lambda text: text.replace(",NaN", ""), id="ragged"),
        pytest.param(lambda text: re.sub(r"(\w+_\w+)", r'"\1"', text).replace("NaN", "NA"), id="R"),
        pytest.param(lambda text: text.replace(",", ";").replace(".", ","), id="German"),
    ],
)
def test_gaitrec_reads_the_same_however_it_was_saved(slow_rate_trials, tmp_path, resaved):
    folder = downloads.write_gaitrec(tmp_path / "download", slow_rate_trials[:2])
    clean, _ = imported(folder, tmp_path)
    for path in folder.glob("*RAW*"):
        path.write_text(resaved(path.read_text()), "utf-8-sig", newline="\r\n")
    assert imported(folder, tmp_path)[0].digest() == clean.digest()


def test_gaitrec_in_body_weights_is_refused(tmp_path):
    (tmp_path / "GRF_F_V_PRO_left.csv").write_text("SUBJECT_ID,SESSION_ID,TRIAL_ID,F_V_PRO_1\n")
    assert_refused(tmp_path, tmp_path, "Download the RAW files")
