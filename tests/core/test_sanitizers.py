import subprocess

import pytest

from testbed.harness import ROOT, require_tool

FLAGS = "-std=c11 -g -O1 -fopenmp-simd -Wall -Wextra -Wpedantic -Wconversion -Werror"
SANITIZERS = "-fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all"


def compile_c(*arguments, folder):
    flags = [*FLAGS.split(), *SANITIZERS.split(), f"-I{ROOT / 'csrc'}"]
    subprocess.run([require_tool("gcc"), *flags, *arguments], cwd=folder, check=True)


@pytest.mark.slow
def test_c_under_address_and_undefined_behaviour_sanitizers(tmp_path):
    compile_c("-c", *ROOT.glob("csrc/*.c"), folder=tmp_path)
    tests = sorted(ROOT.glob("tests/core/*.c"))
    assert tests
    for test in tests:
        compile_c(test, *tmp_path.glob("*.o"), "-lm", "-o", test.stem, folder=tmp_path)
        result = subprocess.run([tmp_path / test.stem], capture_output=True, text=True)
        assert (result.returncode, result.stdout, result.stderr) == (0, "ok\n", ""), test.name
