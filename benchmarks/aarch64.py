"""The cross-built wheel on an emulated Pi 4. Too large for CI: run `make -C hw/pi check`."""

import csv
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from testbed.harness import DATA, json_lines
from treadid.recordings.formats.tread import write_recording
from treadid.simulator import Walker

ARM_PYTHON = os.environ["ARM_PYTHON"].split()
ARM_SITE = Path(os.environ["ARM_SITE"])

# Imports are slow under emulation, so one process runs every command.
RUN_COMMANDS = """
import json, sys
from treadid.cli.main import treadid
for words in json.load(sys.stdin):
    treadid([*words, "--json"], standalone_mode=False)
"""
IMPORT_EVERYTHING = """
import importlib, pkgutil, platform, treadid
extras = {"daqhats", "evdev", "gpiod", "osdp", "psycopg"}
for module in pkgutil.walk_packages(treadid.__path__, "treadid."):
    try:
        if not module.name.endswith("__main__"):
            importlib.import_module(module.name)
    except Exception as error:
        if getattr(error.__cause__ or error, "name", None) not in extras:
            raise
print(platform.machine(), treadid.__file__)
"""


def run(python, program, folder, given=""):
    env = os.environ | {"TREADID_HOME": str(folder / "home")}
    if python == ARM_PYTHON:
        env["PYTHONPATH"] = str(ARM_SITE)
    folder.mkdir(exist_ok=True)
    options = {"env": env, "cwd": folder, "input": given, "stdout": subprocess.PIPE, "text": True}
    return subprocess.run([*python, "-c", program], check=True, **options).stdout


def compare(enrolments, queries, folder):
    """Enrol and identify on each machine, from nothing. Return the decisions, which must agree."""
    commands = [["enroll", "--force", name, *files] for name, files in enrolments.items()]
    given = json.dumps([*commands, ["identify", "--candidates", "1", *queries]], default=str)
    here, arm = (
        json_lines(run(python, RUN_COMMANDS, folder / name, given))[len(commands) :]
        for name, python in (("x86-64", [sys.executable]), ("aarch64", ARM_PYTHON))
    )
    scores = [[line.pop("score") or 0 for line in lines] for lines in (here, arm)]
    # A threshold is computed from the gallery's scores, so it carries their rounding.
    thresholds = [[line.pop("threshold") for line in lines] for lines in (here, arm)]
    assert thresholds[1] == pytest.approx(thresholds[0], abs=1e-4)
    for line in here + arm:
        line["candidates"] = [candidate["person"] for candidate in line.get("candidates") or []]
    assert arm == here
    worst = max(abs(a - b) for a, b in zip(*scores, strict=True))
    span = max(scores[0]) - min(scores[0])
    print(f"{len(here)} decisions agree; scores that span {span:.3g} differ by {worst:.2g} at most")
    assert worst < 1e-3 * span
    return {line["decision"] for line in here}


def test_every_module_finds_its_dependencies(tmp_path):
    machine, path = run(ARM_PYTHON, IMPORT_EVERYTHING, tmp_path).split()
    assert machine == "aarch64"
    assert Path(path).is_relative_to(ARM_SITE)


def test_the_filter_uses_neon():
    (library,) = ARM_SITE.glob("treadid/core/_native*.so")
    command = ["aarch64-linux-gnu-objdump", "--disassemble=tid_normalise_stance", library]
    code = subprocess.check_output(command, text=True)
    vector, scalar = (
        len(re.findall(form, code)) for form in (r"fml[as]\tv\d+\.2d", r"fm(add|sub)")
    )
    print(f"tid_normalise_stance has {vector} NEON multiply-adds and {scalar} scalar ones")
    assert vector >= 16, "two sections, both ways, over eight channels in lanes of two"


def test_simulated_walkers_get_the_same_decisions(tmp_path):
    def saved(walker, seed, **how):
        path = tmp_path / f"{walker}-{seed}.tread"
        write_recording(path, Walker(walker).walk(seed, **how))
        return path

    enrolments = {f"Walker {w}": [saved(w, seed) for seed in range(3)] for w in range(1, 5)}
    queries = [saved(walker, seed) for walker in range(1, 9) for seed in (8, 9)]
    queries += [saved(1, 10, plates=1), saved(2, 10, offset_m=(0.35, 0))]
    assert compare(enrolments, queries, tmp_path) == {"match", "unknown", "rejected"}


@pytest.mark.skipif(not DATA.is_dir(), reason=f"real walks are not at {DATA}")
def test_real_walks_get_the_same_decisions(tmp_path):
    with (DATA / "walks" / "index.csv").open() as index:
        walks = list(csv.DictReader(index))
    enrolments, queries = {}, [DATA / "walks" / walk["file"] for walk in walks]
    for walk, path in zip(walks, queries, strict=True):
        if walk["speed"] == "preferred" and walk["expect"] == "pass":
            enrolments.setdefault(walk["person"], []).append(path)
    # The enrolled walks are among the queries, so the comparison is sure to include names.
    assert "match" in compare(enrolments, queries, tmp_path)
