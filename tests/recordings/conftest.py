import pytest

from testbed import writers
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
