import subprocess
import sys

import pytest

from testbed.harness import invoke
from treadid.cli.main import COMMANDS


def run_python(program):
    return subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)


@pytest.mark.parametrize("command", [name for section in COMMANDS.values() for name in section])
def test_every_listed_command_has_help(command):
    result = invoke(command, "--help")
    assert result.exit_code == 0
    assert f"treadid {command}" in result.stdout


def test_help_imports_nothing_heavy():
    result = run_python("""
import sys
from treadid.cli.main import treadid
treadid(["--help"], standalone_mode=False)
sys.exit(str({"numpy", "rich", "onnxruntime", "pydantic"} & set(sys.modules)))
""")
    assert result.stderr == "set()\n"


def test_wrong_usage_exits_with_2():
    assert invoke("identfy").exit_code == invoke("enroll", "Ada").exit_code == 2
