import pytest

from testbed.service import ARMED
from tests.console.support import Checked


@pytest.fixture(autouse=True)
def quick_hashing(monkeypatch):
    monkeypatch.setattr("treadid.console.credentials.SCRYPT_ROUNDS", 1)


@pytest.fixture
def rig(start):
    return start(console={}, door=ARMED)


@pytest.fixture
def api(rig):
    """A client with a token of full scope, whose answers must fit the OpenAPI document."""
    return Checked(rig.client())
