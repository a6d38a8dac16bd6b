import os
import signal
import time

import pytest
from hypothesis import settings

from testbed.harness import DATA, skip_unless_in_ci

pytest_plugins = ["tests.released.program", "tests.service.fixtures"]

os.environ["ORT_DISABLE_TELEMETRY"] = "1"
# The suite already runs a process on every core.
os.environ.setdefault("OMP_NUM_THREADS", "1")

# A shell ignores these for a job in the background, and every child would inherit that.
for number in (signal.SIGINT, signal.SIGQUIT, signal.SIGHUP):
    if signal.getsignal(number) == signal.SIG_IGN:
        signal.signal(number, lambda *_: None)

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    """The folder of real walks."""
    if not DATA.is_dir():
        skip_unless_in_ci(f"real walks are not at {DATA}")
    return DATA


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """An unused home folder, so that no test touches the developer's own gallery."""
    monkeypatch.setenv("TREADID_HOME", str(tmp_path / "home"))
    monkeypatch.delenv("TREADID_KEY_FILE", raising=False)
    return tmp_path / "home"


@pytest.fixture
def set_clock(monkeypatch):
    """A function that puts this process's clock some days ahead of the true time, or behind it."""
    true_time = time.time
    return lambda days: monkeypatch.setattr(time, "time", lambda: true_time() + days * 86_400)
