"""Helpers that tests of every part share."""

import json
import os
import shutil
import socket
import subprocess
import sys
import time
from pathlib import Path

import pytest
from click.testing import CliRunner

from treadid.cli.main import treadid

ROOT = Path(__file__).resolve().parents[1]
DATA = ROOT.parent / "shared" / "data"
TREADID = [sys.executable, "-m", "treadid"]
PATIENCE_S = 120  # only stops a hang: it times nothing


def invoke(*args, **options):
    """Run a command in this process. A traceback fails the test."""
    return CliRunner().invoke(treadid, list(map(str, args)), catch_exceptions=False, **options)


def invoke_json(*args):
    """Run a command that must succeed, and return its `--json` lines."""
    result = invoke(*args, "--json")
    assert result.exit_code == 0, result.output
    return json_lines(result.stdout)


class Child(subprocess.Popen):
    """A process that cannot outlive its `with` block, or keep a failed test waiting."""

    def __exit__(self, failure, *details):
        try:
            if failure is None and self.poll() is None:
                self.communicate(timeout=PATIENCE_S)
        finally:
            self.kill()
            super().__exit__(failure, *details)


def spawn(*args, **options):
    """Start a command as a process of its own."""
    options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True} | options
    return Child([*TREADID, *map(str, args)], **options)


def json_lines(text):
    return [json.loads(line) for line in text.splitlines()]


def skip_unless_in_ci(reason):
    """Skip the test. In CI, where nothing may be missing, fail it."""
    give_up = pytest.fail if os.environ.get("CI") == "true" else pytest.skip
    give_up(reason)


def require_tool(name, path=None):
    """Return a program's path. Without it the test skips, or in CI fails."""
    found = shutil.which(name, path=path)
    if found is None:
        skip_unless_in_ci(f"{name} is not installed; `make test` installs it on Debian")
    return found


def free_port():
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return listener.getsockname()[1]


def wait_until(condition, timeout_s=PATIENCE_S):
    """Return the condition's first true value."""
    deadline = time.monotonic() + timeout_s
    while not (value := condition()):
        assert time.monotonic() < deadline, "the condition never became true"
        time.sleep(0.02)
    return value
