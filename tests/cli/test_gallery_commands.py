import json
from dataclasses import replace

import numpy as np
import pytest

from testbed.harness import invoke, invoke_json, json_lines
from tests.recognition.walkers import recorded, walker
from treadid import Recording, read_walks
from treadid.model import runtime
from treadid.recordings import read_recording
from treadid.recordings.formats.tread import write_recording
from treadid.signals import FZ
from treadid.simulator import Bridge
from treadid.simulator.floors import FLOORS

AWKWARD = "[red]Zoë O'Neil =1+1"


@pytest.fixture
def walks(tmp_path):
    """Enrols one walker, and returns another of their walks and a stranger's."""
    invoke_json("enroll", AWKWARD, *(recorded(tmp_path, 0, seed) for seed in range(3)))
    return recorded(tmp_path, 0, 9), recorded(tmp_path, 3, 9)


def assert_one_line_error(result, words):
    assert result.exit_code == 1
    assert len(result.stderr.splitlines()) == 1
    assert words in result.stderr


def test_identify_keeps_the_contract(walks):
    known, stranger = invoke_json("identify", *walks, "--candidates", 2)
    expected = {"file": str(walks[0]), "decision": "match", "person": AWKWARD, "reason": None}
    assert known.items() >= (expected | {"steps": 2, "crossing": 1, "direction": "+y"}).items()
    assert known["candidates"] == [{"person": AWKWARD, "score": known["score"]}]
    assert (stranger["decision"], stranger["person"]) == ("unknown", None)


def test_names_stay_text_for_people_too(walks):
    assert AWKWARD in invoke("identify", walks[0]).stdout
    assert AWKWARD in invoke("people", "list").stdout


def test_a_bad_file_fails_the_command_but_not_the_other_files(walks):
    result = invoke("identify", "absent.c3d", walks[0], "--json")
    assert_one_line_error(result, "absent.c3d")
    assert [line["decision"] for line in json_lines(result.stdout)] == ["match"]


def test_a_bad_file_enrols_nobody(walks):
    assert_one_line_error(invoke("enroll", "Di", walks[1], "absent.c3d"), "absent.c3d")
    assert len(invoke_json("people", "list")) == 1


def test_a_lone_step_is_enrolled_only_on_request(tmp_path):
    one_plate = recorded(tmp_path, 1, 0, plates=1)
    assert_one_line_error(invoke("enroll", "Di", one_plate), "--one-step")
    assert invoke_json("enroll", "Di", one_plate, "--one-step")[0]["passes"] == 1


def test_a_duplicate_needs_force(walks):
    assert_one_line_error(invoke("enroll", "Twin", walks[0]), "--force")
    assert invoke_json("enroll", "Twin", walks[0], "--force")[0]["looks_like"] == AWKWARD


def test_enrols_live_until_there_is_enough(tmp_path):
    with Bridge(tmp_path / "port", speed=20) as bridge:
        for seed, speed in enumerate([1, 1, 1.25, 1]):
            bridge.play(walker(1).walk(seed, speed=speed))
        (line,) = invoke_json("enroll", "Di", "--source", bridge.link, "--consent", "form 12")
    assert (line["passes"], line["enough"]) == (3, True)
    assert invoke_json("people", "list")[0]["consent"] == "form 12"


def test_verify(walks):
    lines = invoke_json("verify", AWKWARD, *walks)
    assert [line["decision"] for line in lines] == ["match", "unknown"]


def test_people(walks, tmp_path):
    assert invoke_json("people", "rename", AWKWARD, "Ada")[0]["person"] == "Ada"
    invoke_json("people", "suspend", "Ada")
    assert invoke_json("identify", walks[0])[0]["reason"] == "suspended"
    invoke_json("people", "suspend", "Ada", "--undo")
    assert not invoke_json("people", "bar", "Ada")[0]["allowed_in"]
    assert invoke_json("identify", walks[0])[0]["person"] == "Ada"
    invoke_json("people", "export", "Ada", "--out", tmp_path / "ada.json")
    assert len(json.loads((tmp_path / "ada.json").read_text())["passes"]) == 3
    assert invoke("people", "forget", "Ada").exit_code == 2
    invoke_json("people", "forget", "Ada", "--yes")
    assert invoke_json("people", "list") == []


def test_a_wrong_key_gets_one_line_and_loses_nothing(walks, tmp_path, monkeypatch):
    key = tmp_path / "other.key"
    key.write_text("0" * 64)
    key.chmod(0o600)
    with monkeypatch.context() as patch:
        patch.setenv("TREADID_KEY_FILE", str(key))
        assert_one_line_error(invoke("identify", walks[0]), "wrong key")
    assert invoke_json("identify", walks[0])[0]["person"] == AWKWARD


def test_home_and_json_may_come_before_the_command(walks, home, tmp_path):
    assert json_lines(invoke("--json", "--home", home, "people", "list").stdout)[0]["passes"] == 3
    assert invoke("--json", "--home", tmp_path / "other", "people", "list").stdout == ""


def test_enrolment_names_the_files_that_it_leaves_out(tmp_path):
    own, other = [recorded(tmp_path, 1, seed) for seed in range(2)], recorded(tmp_path, 4, 0)
    result = invoke("enroll", "Di", own[0], other, own[1], *[own[0]] * 4, "--json")
    (line,) = json_lines(result.stdout)
    assert (line["passes"], line["enough"]) == (2, False)
    assert f"Left out {other}: It looks like someone else's walk." in result.stderr
    assert result.stderr.count(f"Left out {own[0]}: It is a copy") == 4
    assert_one_line_error(invoke("enroll", "Di", other), "--force")


@pytest.mark.slow
def test_people_who_do_not_aim_are_enrolled_and_get_one_answer(tmp_path):
    def crossed(number, seed):
        path = tmp_path / f"{number}-{seed}.tread"
        write_recording(path, walker(number).cross(FLOORS["four"], seed))
        return path

    for number in (0, 2):
        (line,) = invoke_json("enroll", number, *(crossed(number, seed) for seed in range(3)))
        assert (line["passes"] > 3, line["left_out"]) == (True, [])
    lines = invoke_json("identify", crossed(2, 9))
    assert len(lines) > 1
    assert lines[-1]["person"] == "2"
    assert [line["person"] for line in lines if line["person"] and not line["repeated"]] == ["2"]

    with Bridge(tmp_path / "port", speed=20) as bridge:
        bridge.play(read_recording(crossed(2, 9)))
        live = invoke_json("run", "--source", bridge.link, "--passes", len(lines))
    for filed, replayed in zip(lines, live, strict=True):
        assert replayed.pop("notes") == filed.pop("notes") == []
        filed = {key: value for key, value in filed.items() if key != "file"}
        assert replayed == pytest.approx(filed | {"time": replayed["time"]}, abs=0.01)


@pytest.fixture
def one_of_three_failed(tmp_path):
    """A file of three crossings, in the second of which the amplifier clipped."""
    first, second, third = (walker(0).walk(seed, rate_hz=500) for seed in (9, 10, 11))
    second.loads[..., FZ] = second.loads[..., FZ].clip(max=400)
    empty = np.zeros((1000, 2, 6))
    loads = np.vstack([first.loads, empty, second.loads, empty, third.loads])
    write_recording(tmp_path / "three.tread", replace(first, loads=loads))
    return tmp_path / "three.tread"


def test_a_failed_crossing_has_its_line_in_a_file_as_it_has_live(
    walks, one_of_three_failed, tmp_path
):
    with Bridge(tmp_path / "port", speed=50) as bridge:
        bridge.play(read_recording(one_of_three_failed))
        live = invoke_json("run", "--source", bridge.link, "--passes", 3)
    identified = invoke_json("identify", one_of_three_failed)
    for lines in (live, identified, invoke_json("verify", AWKWARD, one_of_three_failed)):
        assert [(line["crossing"], line["decision"], line["reason"]) for line in lines] == [
            (1, "match", None),
            (2, "rejected", "saturated"),
            (3, "match", None),
        ]


def test_enrolment_names_the_crossing_that_failed(one_of_three_failed):
    (line,) = invoke_json("enroll", "Di", one_of_three_failed)
    assert line["passes"] == 2
    (left_out,) = line["left_out"]
    assert left_out.startswith(f"{one_of_three_failed}, crossing 2: A channel reached the end")


def test_a_recording_keeps_the_crossing_that_failed(one_of_three_failed):
    recording = Recording.read(one_of_three_failed)
    for walks in (read_walks(one_of_three_failed), recording, recording.overrule(drop=[0])):
        assert [getattr(each, "reason", None) for each in walks] == [None, "saturated", None]


def test_a_model_with_unreliable_thresholds_says_so_when_it_is_put_in(walks, monkeypatch):
    assert "Warning" not in invoke("model", "show").stderr
    monkeypatch.setattr(runtime, "TRUSTED_PEOPLE", 10_000)
    for command in (["model", "use", "--shipped"], ["model", "show"], ["identify", walks[0]]):
        assert "may name far more strangers" in invoke(*command).stderr


def test_enrols_from_a_long_treadmill_trial(data):
    (line,) = invoke_json("enroll", "Di", data / "cases" / "13-long-treadmill.c3d")
    assert line["passes"] == 100
    assert "at most 100" in line["left_out"][0]
