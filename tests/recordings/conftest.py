import importlib.util
import platform

import pytest

from testbed import writers
from testbed.harness import skip_unless_in_ci
from treadid.recordings import ReadOptions, read_recording


@pytest.fixture(scope="session")
def walk():
    return writers.walk()


@pytest.fixture
def read(tmp_path):
    """Save a writer's files and read them back."""
    return lambda files, **flags: read_recording(
        writers.save(tmp_path, files), ReadOptions(**flags)
    )


@pytest.fixture(scope="session")
def ezc3d():
    """The library that the C3D reader is checked against. It has wheels for x86_64 only."""
    if platform.machine() == "x86_64" and not importlib.util.find_spec("ezc3d"):
        skip_unless_in_ci("ezc3d is not installed; `make test` installs it")
    return pytest.importorskip("ezc3d")
