import subprocess
import sys

import pytest

from testbed.harness import ROOT


@pytest.mark.slow
def test_kills_lose_nothing_and_bring_nobody_back():
    command = [sys.executable, "-m", "benchmarks.kills", "--kills", "12", "--seed", "1"]
    result = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert result.stdout.splitlines()[-1].startswith("12 kills")
