"""Each way of installing, into an empty environment outside the checkout."""

import shutil
import subprocess
import sys
import tarfile
import tomllib

import pytest
from packaging.requirements import Requirement

from testbed.harness import ROOT, json_lines, require_tool, skip_unless_in_ci


def run(*command, cwd):
    result = subprocess.run(command, cwd=cwd, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def copy_of_tracked_files(folder):
    """Commit them afresh, so that uncommitted edits are tested and stray files are not."""
    git = require_tool("git")
    if not (ROOT / ".git").exists():
        skip_unless_in_ci("this is not a git checkout")
    for name in run(git, "ls-files", "-z", cwd=ROOT).split("\0"):
        if (ROOT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
    identity = ["-c", "user.name=test", "-c", "user.email=test@localhost"]
    for arguments in (["init"], ["add", "."], [*identity, "commit", "--no-gpg-sign", "-m", "Copy"]):
        run(git, *arguments, cwd=folder)
    return folder


@pytest.mark.slow
@pytest.mark.parametrize("route", ["wheel", "sdist", "git"])
def test_installs_without_torch_and_runs_the_demo(route, tmp_path):
    checkout = copy_of_tracked_files(tmp_path / "checkout")
    if route == "git":
        target = f"git+{checkout.as_uri()}"
    else:
        build = [sys.executable, "-m", "build", "--no-isolation", f"--{route}"]
        run(*build, "--outdir", tmp_path / "dist", cwd=checkout)
        (target,) = (tmp_path / "dist").iterdir()
    if route == "sdist":
        with tarfile.open(target) as sdist:
            carried = {name.partition("/")[2] for name in sdist.getnames()}
        assert {"CITATION.cff", "examples/cross_pace.py"} <= carried
    run(sys.executable, "-m", "venv", "--without-pip", "venv", cwd=tmp_path)
    pip = [sys.executable, "-m", "pip", "--python", "venv"]
    run(*pip, "install", "--no-compile", target, cwd=tmp_path)
    shutil.rmtree(checkout)

    treadid = tmp_path / "venv/bin/treadid"
    decisions = json_lines(run(treadid, "demo", "--json", cwd=tmp_path))
    assert any(line["person"] == line["truth"] is not None for line in decisions)

    (package,) = tmp_path.glob("venv/lib/*/site-packages/treadid")
    assert not (package.parent / "torch").exists()
    resources = run("git", "ls-files", cwd=ROOT / "edge/treadid").splitlines()
    assert [name for name in resources if not (package / name).exists()] == []

    refusal = subprocess.run(
        [treadid, "train", "x.npz", "--out", "x"], capture_output=True, text=True
    )
    assert refusal.returncode == 1
    assert "[train]" in refusal.stderr


def test_no_sqlite_with_the_wal_reset_bug_can_be_installed():
    """sqlcipher3 0.6.2 and 0.6.3 bundle SQLite 3.51.1."""
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    (needed,) = (
        one for one in map(Requirement, project["dependencies"]) if one.name == "sqlcipher3"
    )
    assert list(needed.specifier.filter(["0.6.2", "0.6.3", "0.6.4"])) == ["0.6.4"]
