"""simulate, record and demo, as a user runs them."""

import contextlib
import csv
import json
import math
import os
import signal
import subprocess
import sys

import pytest

from testbed.harness import invoke, invoke_json, json_lines, spawn, wait_until
from treadid.recordings import read_recording
from treadid.recordings.formats.tread import write_recording
from treadid.simulator import Bridge, Walker


@contextlib.contextmanager
def simulating(link, *flags):
    with spawn("simulate", "--link", link, "--speed", "inf", "--json", *flags) as process:
        try:
            wait_until(lambda: link.exists() or process.poll() is not None)
            yield process
        finally:
            process.terminate()


@pytest.mark.slow
def test_real_walks_give_the_same_decisions_replayed_as_from_their_files(tmp_path, data):
    with (data / "walks" / "index.csv").open() as index:
        rows = list(csv.DictReader(index))
    for row in rows:
        if row["speed"] == "preferred":
            invoke_json("enroll", row["person"], data / "walks" / row["file"], "--force")
    people, files = zip(
        *[(row["person"], data / "walks" / row["file"]) for row in rows if row["speed"] == "fast"],
        strict=True,
    )
    filed = invoke_json("identify", *files, "--candidates", 1)
    with simulating(tmp_path / "port", "--replay", *files):
        live = invoke_json("run", "--source", tmp_path / "port", "--passes", 12, "--candidates", 1)

    def answer(line):
        keys = ("decision", "person", "steps", "direction", "reason")
        return [line[key] for key in keys], line["candidates"][0]["person"]

    assert list(map(answer, live)) == list(map(answer, filed))
    for one, other in zip(live, filed, strict=True):
        assert one["score"] == pytest.approx(other["score"], abs=0.02 * abs(other["threshold"]))
    assert all(line["simulated"] for line in live)
    right = [answer(line)[1] == person for line, person in zip(live, people, strict=True)]
    assert len(right) == 12
    assert sum(right) >= 9


def test_a_simulated_walker_enrols_live_and_is_recorded_and_identified(tmp_path):
    link, file = tmp_path / "port", tmp_path / "walk.tread"
    with simulating(link, "--walker", 2) as simulator:
        assert invoke_json("enroll", "Ann", "--source", link)[0]["passes"] >= 3
        first = json.loads(simulator.stdout.readline())
    assert (first["name"], simulator.returncode, os.path.lexists(link)) == ("Walker 2", 0, False)
    with simulating(link, "--walker", 2, "--walker", 3, "--seed", 20):
        (saved,) = invoke_json("record", file, "--source", link, "--passes", 2)
    assert (saved["passes"], saved["lost_samples"]) == (2, 0)
    assert [line["person"] for line in invoke_json("identify", file)] == ["Ann", None]
    assert "already exists" in invoke("record", file, "--source", link).stderr


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_recording_is_kept(tmp_path, stop):
    file = tmp_path / "walk.tread"
    with Bridge(tmp_path / "port", math.inf) as bridge:
        bridge.play(Walker(1).walk())
        with spawn("record", file, "--source", bridge.link, "--json") as recorder:
            wait_until(lambda: file.exists() and file.stat().st_size > 400_000)
            recorder.send_signal(stop)
            (saved,) = json_lines(recorder.communicate()[0])
    assert (recorder.returncode, saved["passes"]) == (0, 1)
    assert len(read_recording(file).loads) >= saved["seconds"] * 2000 - 1


def test_a_failed_recording_leaves_no_file(tmp_path):
    assert invoke("record", tmp_path / "walk.tread", "--source", tmp_path / "absent").exit_code == 1
    assert not (tmp_path / "walk.tread").exists()


def test_simulate_refuses_bad_files_before_it_makes_a_port(tmp_path):
    link, good = tmp_path / "port", tmp_path / "good.tread"
    write_recording(good, Walker(1).walk())
    result = invoke("simulate", "--link", link, "--replay", good, tmp_path / "absent.c3d")
    assert (result.exit_code, "absent.c3d" in result.stderr) == (1, True)
    assert invoke("simulate", "--link", link, good).exit_code == 2
    assert invoke("simulate", "--link", link, "--speed", "nan").exit_code == 2
    assert invoke("simulate", "--link", link, "--replay").exit_code == 2
    assert not os.path.lexists(link)


@pytest.mark.slow
def test_the_demo_names_its_walkers_but_not_the_stranger_and_leaves_nothing(tmp_path, home):
    result = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "treadid", "demo", "--json"],
        capture_output=True,
        text=True,
        check=True,
        env=os.environ | {"TMPDIR": str(tmp_path)},
    )
    lines = json_lines(result.stdout)
    assert [line["person"] for line in lines] == [line["truth"] for line in lines]
    assert {line["truth"] for line in lines} == {"Walker 1", "Walker 2", "Walker 3", None}
    assert all(line["simulated"] and line["time"] for line in lines)
    assert "These walkers are simulated" in result.stderr
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert imported & {"serial", "torch", "scipy"} == {"serial"}
    assert not home.exists()
    assert not list(tmp_path.glob("treadid*"))
