"""The random numbers that each end adds to the secure channel's handshake, read off the wire."""

import json
import re
import sys
from contextlib import closing
from subprocess import PIPE

import pytest

from testbed.harness import Child, wait_until
from testbed.osdp_ends import AccessPanel, CardReader

# Each follows its security block and its code. A reader sends its 8-byte identity first.
CHALLENGES = {
    "reader": re.compile(rb"\x03\x11.\x76(.{8})", re.DOTALL),
    "panel": re.compile(rb"\x03\x12.\x76.{8}(.{8})", re.DOTALL),
}
DOOR = """
import json, os, sys
from pathlib import Path
from treadid.door.equipment.osdp import OsdpReader, Panel
from treadid.settings import Settings

table, keys, afterwards = sys.argv[1:]
settings = getattr(Settings(**{table: json.loads(keys)}), table)
end = (OsdpReader if table == "reader" else Panel)(settings, Path())
exec(afterwards)
print("open", flush=True)
while True:
    if table == "reader":
        end.read()
    else:
        end.wait()
        end.serve()
"""


def first_challenge(table, link, afterwards=""):
    """Return that of a new process, which runs `afterwards` once it has opened the line."""
    with closing((CardReader if table == "reader" else AccessPanel)(link)) as far_end:
        command = [sys.executable, "-c", DOOR, table, json.dumps(far_end.table), afterwards]
        with Child(command, stdout=PIPE) as door:
            assert door.stdout.readline()
            if table == "panel":
                far_end.switch_on()
            found = wait_until(lambda: CHALLENGES[table].search(far_end.cable.carried))
            door.kill()
    return found[1].hex()


@pytest.mark.slow
@pytest.mark.parametrize("table", CHALLENGES)
def test_two_processes_send_different_challenges(table, tmp_path):
    assert first_challenge(table, tmp_path / "one") != first_challenge(table, tmp_path / "two")


@pytest.mark.parametrize("table", CHALLENGES)
def test_a_challenge_is_made_of_the_systems_latest_randomness_alone(table, tmp_path):
    """If that is all zeros, so is the challenge: no seed or earlier state has a part in it."""
    assert first_challenge(table, tmp_path / "line", "os.urandom = bytes") == "00" * 8
