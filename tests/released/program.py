"""The releases themselves, built from the repository's history."""

import functools
import os
import subprocess
import sys
from typing import NamedTuple

import pytest

from testbed.harness import ROOT, json_lines, require_tool, skip_unless_in_ci

COMMITS = {"0.1": "1a0600c", "0.2": "1a46cfb"}


class Release(NamedTuple):
    name: str
    folder: os.PathLike

    def attempt(self, *args):
        """Run a command, and return the finished process."""
        command = [sys.executable, "-m", "treadid", *map(str, args), "--json"]
        return subprocess.run(command, cwd=self.folder / "edge", capture_output=True, text=True)

    def run(self, *args):
        """Run a command that must succeed, and return its `--json` lines."""
        done = self.attempt(*args)
        assert done.returncode == 0, done.stderr
        return json_lines(done.stdout)


@pytest.fixture(scope="session")
def build_release(tmp_path_factory):
    """A function that returns the release of a name, and builds it the first time."""

    @functools.cache
    def build(name):
        git = [require_tool("git"), "-C", ROOT, "archive", COMMITS[name]]
        archive = subprocess.run(git, capture_output=True)
        if archive.returncode:
            skip_unless_in_ci(f"this checkout lacks the history that holds release {name}")
        folder = tmp_path_factory.mktemp("release")
        subprocess.run(["tar", "-x"], input=archive.stdout, cwd=folder, check=True)
        # With its metadata beside its code, a release loads its own entry points and not ours.
        build = ["build_ext", "--inplace", "egg_info", "--egg-base", "edge"]
        command = [sys.executable, "setup.py", "--quiet", *build]
        subprocess.run(command, cwd=folder, check=True, capture_output=True)
        return Release(name, folder)

    return build


@pytest.fixture(scope="session")
def release(build_release):
    """The first release."""
    return build_release("0.1")


@pytest.fixture(params=COMMITS)
def each_release(request, build_release):
    return build_release(request.param)
