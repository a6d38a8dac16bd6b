"""A program written against a release finds its commands, flags, names and arguments."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from testbed.harness import ROOT

# CHANGELOG.md has the upgrade step for each.
REMOVED = {
    "Step.has_moments",
    "treadid adapt",
    "treadid adapt --home",
    "treadid adapt --json as a switch",
    "treadid adapt --undo as a switch",
}


def facts(checkout):
    path = os.pathsep.join(str(checkout / part) for part in ("edge", "training", "export"))
    script = [sys.executable, "-P", Path(__file__).with_name("surface.py")]
    done = subprocess.run(script, env=os.environ | {"PYTHONPATH": path}, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    lines = set(done.stdout.decode().splitlines())
    required = {line for line in lines if line.endswith(" is required")}
    return lines - required, required


@pytest.mark.slow
def test_nothing_is_gone_and_nothing_more_is_required(each_release):
    (offered, required), (offers, requires) = facts(each_release.folder), facts(ROOT)
    assert "treadid people rename" in offered
    # The first release lacks this name, which shows that the facts come from the release itself.
    assert ("Recording" in offers - offered) == (each_release.name == "0.1")
    assert sorted(offered - offers - REMOVED) == []
    owners = {line: re.sub(r"(\(\w+\)| \S+) is required", "", line) for line in requires - required}
    assert sorted(line for line, owner in owners.items() if owner in offered) == []
