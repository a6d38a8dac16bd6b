import subprocess
import sys

import pytest

from testbed.harness import ROOT


@pytest.mark.parametrize("machine", ["x86_64", "aarch64"])
def test_cibuildwheel_plans_one_wheel_for_each_machine(machine):
    options = ["--print-build-identifiers", "--platform", "linux", "--archs", machine]
    planned = subprocess.check_output([sys.executable, "-m", "cibuildwheel", *options], cwd=ROOT)
    assert planned.decode().split() == [f"cp311-manylinux_{machine}"]
