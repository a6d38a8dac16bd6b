"""`treadid dataset` on a lab's own recordings."""

import csv
import shutil
from pathlib import Path

import numpy as np
import pytest

from testbed import writers
from testbed.harness import invoke, invoke_json
from treadid.datasets.format import load_dataset
from treadid.recordings import read_recording
from treadid.recordings.formats.tread import write_recording
from treadid.simulator import Walker

PATTERN = "{person}/{session}/*.c3d"
PEOPLE = ["=cmd", "Zoë, B"]


@pytest.fixture(scope="module")
def archive(tmp_path_factory):
    root = tmp_path_factory.mktemp("archive")
    for seed, person in enumerate(PEOPLE):
        for day in (1, 2):
            (folder := root / person / f"day{day}").mkdir(parents=True)
            writers.save(folder, writers.c3d(writers.walk(seed, day=day)))
    folder = root / PEOPLE[0] / "day1"
    content = (folder / "walk.c3d").read_bytes()
    (folder / "walk_copy.C3D").write_bytes(content)
    (folder / "._walk.c3d").write_bytes(b"\0")
    (folder / "broken.c3d").write_bytes(content[:9000])
    (folder / "astride.c3d").write_bytes(writers.c3d(writers.walk(offset_m=(0, 0.3)))["walk.c3d"])
    (root / "stray.c3d").write_bytes(content)
    return root


def run(source, out, *flags):
    (summary,) = invoke_json("dataset", source, "--out", out, *flags)
    return load_dataset(out), summary


def test_a_folder_is_imported_past_bad_trials(archive, tmp_path):
    dataset, summary = run(archive, tmp_path / "lab.npz", "--pattern", PATTERN)
    assert dataset.person.tolist() == [PEOPLE[0]] * 2 + [PEOPLE[1]] * 2
    assert dataset.session.tolist() == ["day1", "day2"] * 2
    assert dataset.speed is None
    expected = writers.curves_of(read_recording(archive / dataset.recording[3]))
    np.testing.assert_array_equal(dataset.curves[3], expected)
    reasons = {Path(left["file"]).stem: left["reason"] for left in summary["excluded"]}
    assert reasons == {"broken": "unreadable", "astride": "partial_foot", "walk_copy": "duplicate"}
    assert summary["unmatched"] == 1


def test_the_drafted_index_gives_the_same_dataset_and_holds_no_formula(archive, tmp_path):
    dataset, summary = run(archive, tmp_path / "lab.npz", "--pattern", PATTERN)
    again, second = run(summary["index"], tmp_path / "again.npz")
    np.testing.assert_array_equal(again.curves, dataset.curves)
    np.testing.assert_array_equal(again.person, dataset.person)
    assert [left["reason"] for left in second["excluded"]] == ["excluded"] * 3
    with Path(summary["index"]).open(encoding="utf-8-sig") as file:
        assert not [cell for row in csv.reader(file) for cell in row if cell.startswith("=")]


def test_an_edited_index_is_never_overwritten(archive, tmp_path):
    def draft():
        return Path(run(archive, tmp_path / "lab.npz", "--pattern", PATTERN)[1]["index"])

    index = draft()
    assert draft() == index
    index.write_text("edited")
    assert draft() != index
    assert index.read_text() == "edited"


@pytest.fixture
def lab(archive, tmp_path):
    for name, day in [("a", "day1"), ("b", "day2")]:
        shutil.copy(archive / PEOPLE[1] / day / "walk.c3d", tmp_path / f"{name}.c3d")
    return tmp_path


@pytest.mark.parametrize(
    "text",
    [
        "file,person,session,footwear\na.c3d,Zoë,1,boots\nb.c3d,Zoë,2,boots\n",
        "\ufeffWalks, 2024\r\n\r\nPerson ;FILE;Session;Shoes;kg\r\n"
        "Zoë ;a.c3d;1.0;Boots;7,5\r\n;;;;\r\nZOE\u0308;.\\b.c3d;2;boots;7,5",
        'sep=\t\n"file"\t"person"\t"session"\t"footwear"\t\ra.c3d\tZoë\t1\tboots\t\rb.c3d\tZoë\t2\tboots',
    ],
)
def test_an_index_reads_the_same_however_it_was_saved(lab, text):
    (lab / "index.csv").write_bytes(text.encode())
    dataset, _ = run(lab, lab / "out.npz")
    assert dataset.person.tolist() == ["Zoë", "Zoë"]
    assert dataset.session.tolist() == ["1", "2"]
    assert dataset.same_footwear.tolist() == [True, True]


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"file,who\na.c3d,Ann\n", "both 'file' and 'person'"),
        (b"file,person\n", "lists no recordings"),
        (b"file,person\na.c3d,Ann\nb.c3d,\n", "row 3 has no person"),
        (b"file,person\na.c3d,Lee, Ann\n", "row 2 has more cells"),
        (b"file,person,session\na.c3d,Ann,1\nb.c3d,Ann,\n", "row 3 has no session"),
        (b"file,person\na.c3d,Zo\x81\n", "Save it as CSV (UTF-8)"),
        (b'file,person\na.c3d,"Ann\nb.c3d,Bob\n', "quote in row 2"),
        (b"file,person\nc.c3d,Ann\n", "c.c3d: No such file"),
    ],
)
def test_a_bad_index_is_refused_and_the_old_dataset_kept(lab, content, cause):
    (lab / "index.csv").write_bytes(content)
    (lab / "out.npz").write_text("old")
    result = invoke("dataset", lab / "index.csv", "--out", lab / "out.npz")
    assert (result.exit_code, (lab / "out.npz").read_text()) == (1, "old")
    assert cause in result.stderr


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ([], "--pattern"),
        (["--pattern", "*/*/*.c3d"], "does not say where {person} is"),
        (["--pattern", "{person}/{day}/*.c3d"], "unknown field {day}"),
        (["--pattern", "{person}/*.c3d"], "it holds files such as"),
    ],
)
def test_a_wrong_pattern_is_explained(archive, tmp_path, flags, cause):
    result = invoke("dataset", archive, "--out", tmp_path / "out.npz", *flags)
    assert result.exit_code == 1
    assert cause in result.stderr


def test_passes_of_one_recording_share_it_and_keep_the_simulated_mark(tmp_path):
    write_recording(tmp_path / "ann_FAST_01.tread", Walker(1).walk(plates=3))
    dataset, _ = run(tmp_path, tmp_path / "out.npz", "--pattern", "**/{person}_{speed}_??.tread")
    assert dataset.recording.tolist() == ["ann_FAST_01.tread"] * 2
    assert dataset.speed.tolist() == ["fast"] * 2
    assert dataset.simulated


def test_the_real_walks_give_every_person(data, tmp_path):
    dataset, summary = run(data / "walks" / "index.csv", tmp_path / "walks.npz")
    assert (len(dataset), len(dataset.people)) == (33, 12)
    # This one begins with 718 N already on a plate, so it holds only one whole step.
    assert [(left["file"], left["reason"]) for left in summary["excluded"]] == [
        ("2014001_C3_04.c3d", "cut_off")
    ]


def imported_from(folder, *files):
    (folder / "index.csv").write_text("file,person\n" + "".join(f"{file},W\n" for file in files))
    (summary,) = invoke_json("dataset", folder / "index.csv", "--out", folder / "lab.npz")
    return summary


def test_a_walk_and_its_export_to_text_count_once(tmp_path):
    walk = writers.walk()
    writers.save(tmp_path, writers.c3d(walk) | writers.vicon(walk))
    summary = imported_from(tmp_path, "walk.c3d", "walk.csv")
    assert [(row["file"], row["reason"]) for row in summary["excluded"]] == [
        ("walk.csv", "duplicate")
    ]


def test_paths_typed_on_windows_may_differ_in_letter_case(tmp_path):
    (tmp_path / "Zo\u00e9").mkdir()
    writers.save(tmp_path / "Zo\u00e9", writers.c3d(writers.walk()))
    assert imported_from(tmp_path, "ZOE\u0301\\Walk.C3D")["passes"] == 1


@pytest.mark.parametrize(
    "sessions",
    [
        ("31/01/2024", "02/11/2024"),
        ("1/31/24", "11/2/24"),
        ("31.01.2024", "2.11.2024"),
        ("31-Jan-24", "2-Nov-24"),
        ("January 31, 2024", "November 2, 2024"),
        ("2024/1/31", "2024/11/2"),
    ],
)
def test_dates_that_a_spreadsheet_respelt_keep_their_order(lab, sessions):
    (lab / "index.csv").write_text("file;person;session\na.c3d;A;{}\nb.c3d;A;{}".format(*sessions))
    dataset, summary = run(lab, lab / "out.npz")
    assert (dataset.session.tolist(), summary["notes"]) == (["2024-01-31", "2024-11-02"], [])


@pytest.mark.parametrize(
    ("label", "values", "doubt"),
    [
        ("session", ["01/03/2024", "02/01/2024"], "the day or the month first"),
        ("footwear", ["boots", "boots."], "two values of footwear"),
        ("load", ["5 kg", "5kg"], "two values of load"),
    ],
)
def test_doubtful_labels_are_kept_with_a_warning(lab, label, values, doubt):
    (lab / "index.csv").write_text("file,person,{}\na.c3d,A,{}\nb.c3d,A,{}".format(label, *values))
    dataset, summary = run(lab, lab / "out.npz")
    assert dataset.values_of(label).tolist() == values
    assert doubt in summary["notes"][0]


@pytest.mark.parametrize("path", ["day 1", "day 1/a.c3d", "D:\\lab\\a.c3d"])
def test_an_index_may_have_both_file_and_path(lab, path):
    if path.startswith("day"):
        (lab / "day 1").mkdir()
        (lab / "a.c3d").rename(lab / "day 1" / "a.c3d")
    (lab / "index.csv").write_text(f"path,file,person\n{path},a.c3d,A\n,b.c3d,A\n")
    assert run(lab, lab / "out.npz")[0].recording.tolist() == ["a.c3d", "b.c3d"]
