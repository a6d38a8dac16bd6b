import subprocess
from contextlib import ExitStack, closing

import pytest
from gpiozero import Device
from gpiozero.pins.mock import MockFactory

from testbed.harness import require_tool
from testbed.service import Rig, enrol_regulars
from tests.service.broker import SECRET, USER, Broker, Watcher


@pytest.fixture
def pins(monkeypatch):
    factory = MockFactory()
    monkeypatch.setattr(Device, "pin_factory", factory)
    yield factory
    factory.reset()


@pytest.fixture
def start(home, tmp_path, pins, monkeypatch):
    """Starts a service that knows Ada and Ben, with the settings given."""
    monkeypatch.setattr("treadid.door.rules.MAX_DELAY_S", 600)  # the machine may be busy
    enrol_regulars(home)
    with ExitStack() as stack:
        yield lambda **tables: stack.enter_context(Rig(home, tmp_path / "bridge", **tables))


@pytest.fixture(scope="session")
def certificate(tmp_path_factory):
    """A self-signed certificate for 127.0.0.1 and its key, made as docs/door/console.md says."""
    folder = tmp_path_factory.mktemp("tls")
    command = (
        "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 825 "
        "-subj /CN=treadid -addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out cert.pem"
    )
    openssl = [require_tool("openssl"), *command.split()]
    subprocess.run(openssl, cwd=folder, check=True, capture_output=True)
    return folder / "cert.pem", folder / "key.pem"


@pytest.fixture
def broker(tmp_path, certificate):
    with ExitStack() as stack:
        made = Broker(tmp_path, certificate)
        stack.callback(made.kill)
        yield made


@pytest.fixture
def watcher(broker):
    with closing(Watcher(broker.port)) as watching:
        yield watching


@pytest.fixture
def mqtt(broker, tmp_path):
    """The `[mqtt]` table for that broker, with the password as Notepad would save it."""
    (tmp_path / "password").write_text(f"{SECRET}\r\n", encoding="utf-8-sig")
    account = {"username": USER, "password_file": str(tmp_path / "password")}
    return {"host": "127.0.0.1", "port": broker.port, **account}


@pytest.fixture
def plug(tmp_path):
    with ExitStack() as stack:
        yield lambda kind, **how: stack.enter_context(
            closing(kind(tmp_path / kind.__name__, **how))
        )


@pytest.fixture
def patient(monkeypatch):
    """For tests in which nothing should time out, however busy the machine."""
    for name in ("FETCH_S", "ANSWER_S", "PANEL_TIMEOUT_S", "READER_TIMEOUT_S"):
        monkeypatch.setattr(f"treadid.door.equipment.osdp.{name}", 20)
