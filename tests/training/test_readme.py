import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from testbed.harness import ROOT


@pytest.mark.slow
def test_the_readme_trains_the_papers_network_and_names_someone_over_a_serial_port(data, tmp_path):
    blocks = re.findall(r"```sh\n(.*?)```", (ROOT / "README.md").read_text("utf-8"), re.S)
    (commands,) = (block for block in blocks if "paper-fcnn" in block)
    (tmp_path / "walks").symlink_to(data / "walks")
    for name, trial in (("walk1", 1), ("walk2", 2), ("query", 5)):
        (tmp_path / f"{name}.c3d").symlink_to(data / "walks" / f"2014001_C3_0{trial}.c3d")
    (tmp_path / "other.c3d").symlink_to(data / "walks" / "2014014_C4_05.c3d")
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(
        ["bash", "-e", "-c", f"trap 'kill $(jobs -p) 2>/dev/null || true' EXIT\n{commands}"],
        cwd=tmp_path,
        env=os.environ | {"PATH": path},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    assert "Walker 1" in done.stdout.splitlines()[-1]
