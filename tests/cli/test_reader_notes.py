"""What a reader assumed or repaired is said wherever a file is used, and a guess enrols nobody."""

import warnings
from dataclasses import replace

import numpy as np
import pytest

import treadid
from testbed import writers
from testbed.harness import invoke, invoke_json, json_lines, spawn, wait_until
from tests.recognition.walkers import walker
from treadid.recordings.formats.tread import write_recording
from treadid.signals import FZ

Z_UP = treadid.ReadOptions(vertical="z-up")


@pytest.fixture
def repaired(tmp_path):
    """Two crossings. The spike comes after both, so its note comes after the last pass."""
    first, second = (walker(0).walk(seed, rate_hz=500) for seed in (1, 2))
    empty = np.zeros((1000, 2, 6))
    loads = np.vstack([first.loads, empty, second.loads, empty, empty])
    loads[-100, 0, FZ] = 8000
    write_recording(tmp_path / "spike.tread", replace(first, loads=loads))
    return tmp_path / "spike.tread"


@pytest.fixture
def guessed(tmp_path):
    """Forces alone, which cannot show whether z points up."""
    loads = writers.walk().loads[..., :3]
    names = ["time", *(f"F{axis}{plate}" for plate in (1, 2) for axis in "xyz")]
    rows = writers.numbers(np.arange(len(loads)) / writers.RATE_HZ, loads.reshape(-1, 6))
    return writers.save(tmp_path, {"forces.csv": writers.lines([names, *rows], ",")})


@pytest.mark.parametrize("command", [["enroll", "Ada"], ["identify"], ["verify", "Ada"]])
def test_a_command_says_a_repair_once_and_gives_it_to_scripts(repaired, command):
    invoke_json("enroll", "Ada", repaired)
    result = invoke(*command, repaired, "--json")
    assert result.stderr.count(f"Note: {repaired}: A lone spike") == 1
    lines = json_lines(result.stdout)
    assert len(lines) == (1 if "enroll" in command else 2)
    assert all("A lone spike" in line["notes"][0] for line in lines)
    assert invoke_json(*command, repaired, "--keep-spikes")[0]["notes"] == []


def test_a_replay_says_its_repairs(repaired, tmp_path):
    link = tmp_path / "port"
    flags = ["--link", link, "--speed", "inf", "--json"]
    with spawn("simulate", *flags, "--replay", repaired) as simulator:
        try:
            assert f"Note: {repaired}: A lone spike" in simulator.stderr.readline()
            wait_until(link.exists)
            invoke_json("run", "--source", link, "--passes", 1)
            assert "A lone spike" in json_lines(simulator.stdout.readline())[0]["notes"][0]
        finally:
            simulator.terminate()


@pytest.mark.parametrize("read", [str, treadid.read_walks, treadid.Recording.read])
@pytest.mark.parametrize("use", ["enroll", "identify", "verify", "embed"])
def test_python_warns_once_and_puts_the_note_on_the_result(repaired, read, use):
    with treadid.Gallery() as gallery:
        gallery.enroll("Ada", repaired, options=treadid.ReadOptions(keep_spikes=True))
        uses = {
            "enroll": lambda walks: [gallery.enroll("Ada", walks)],
            "identify": gallery.identify,
            "verify": lambda walks: gallery.verify("Ada", walks),
            "embed": treadid.embed,
        }
        with pytest.warns(treadid.RecordingWarning, match="A lone spike") as caught:
            results = uses[use](read(repaired))
    assert len(caught) == 1
    if use != "embed":
        assert all("A lone spike" in result.notes[0] for result in results)


@pytest.mark.parametrize(
    "command", [["enroll", "Ada"], ["enroll", "Ada", "--force"], ["simulate", "--replay"]]
)
def test_a_command_enrols_nobody_on_a_guess(guessed, command, tmp_path):
    link = ["--link", tmp_path / "port"] if "simulate" in command else []
    result = invoke(*command, guessed, *link)
    assert result.exit_code == 1
    (error,) = result.stderr.splitlines()
    assert all(words in error for words in (str(guessed), "assumed to point up", "--vertical z-up"))
    assert invoke_json("people", "list") == []


def test_a_guess_in_a_file_without_a_pass_stops_nothing(repaired, data):
    jump = data / "labs" / "cmj.txt"
    result = invoke("enroll", "Ada", repaired, jump, "--json")
    (line,) = json_lines(result.stdout)
    assert line["passes"] == 2
    assert line["notes"][-1].startswith(f"{jump}: The z axis is assumed")
    assert f"Left out {jump}: That was a jump" in result.stderr


def test_a_flag_settles_a_guess_and_without_it_identify_says_the_guess(guessed):
    assert invoke_json("enroll", "Ada", guessed, "--vertical", "z-up")[0]["passes"] == 1
    (line,) = invoke_json("identify", guessed)
    assert "assumed to point up" in line["notes"][0]


def test_a_bare_array_is_in_treadids_own_frame_and_named_columns_are_not():
    forces = writers.walk().loads[..., :3]
    named = {f"F{'xyz'[axis]}{at + 1}": forces[:, at, axis] for at, axis in np.ndindex(2, 3)}
    with treadid.Gallery() as gallery:
        for loads in (named, -forces):
            with pytest.warns(treadid.RecordingWarning, match="assumed to point up"):
                recording = treadid.Recording.from_arrays(loads, writers.RATE_HZ)
            with pytest.raises(treadid.RecordingError, match="guess"):
                gallery.enroll("Ada", recording)
        enrolment = gallery.enroll("Ada", treadid.Recording.from_arrays(forces, writers.RATE_HZ))
    assert (enrolment.passes, enrolment.notes) == (1, ())


ROUTES = {
    "path": lambda path, options: path,
    "passes": treadid.read_walks,
    "recording": treadid.Recording.read,
    "pass made by hand": lambda *file: treadid.Pass(tuple(treadid.Recording.read(*file).steps)),
}


@pytest.mark.filterwarnings("ignore::treadid.RecordingWarning")
@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("method", ["enroll", "enroll_live"])
def test_python_enrols_nobody_on_a_guess(guessed, route, method):
    with treadid.Gallery() as gallery:
        enrol = getattr(gallery, method)
        with pytest.raises(treadid.RecordingError, match=r"forces\.csv: .*ReadOptions\(vertical="):
            enrol("Ada", ROUTES[route](guessed, None), force=True)
        assert gallery.people() == {}
        assert enrol("Ada", ROUTES[route](guessed, Z_UP), options=Z_UP).passes == 1


def test_python_takes_reading_options_wherever_it_takes_a_path(guessed):
    with treadid.Gallery() as gallery, warnings.catch_warnings():
        warnings.simplefilter("error", treadid.RecordingWarning)
        gallery.enroll("Ada", [guessed], options=Z_UP)
        decisions = [
            *gallery.identify(guessed, options=Z_UP),
            *gallery.follow([guessed], options=Z_UP),
            *gallery.verify("Ada", guessed, options=Z_UP),
        ]
        assert len(treadid.embed(guessed, options=Z_UP)) == 1
    assert [(decision.person, decision.notes) for decision in decisions] == [("Ada", [])] * 3
