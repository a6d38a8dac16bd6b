"""A real service in this process, fed by the simulated bridge, with mock pins."""

import http.client
import json
import threading
import time
from contextlib import ExitStack
from functools import cache
from typing import NamedTuple

from gpiozero import Device

from testbed.harness import free_port, wait_until
from treadid.console.credentials import Credentials
from treadid.console.server import WebServer
from treadid.door.attempts import State
from treadid.gait.analysis import analyse
from treadid.recognition.recogniser import Recogniser
from treadid.service.daemon import open_service
from treadid.settings import Settings
from treadid.simulator import Bridge, Walker

# Seeds of walkers who are far apart: these tests are of the service, not of the model's accuracy.
ADA, BEN, STRANGER, NEWCOMER = 1, 3, 9, 8
RELAY_PIN = 17
ARMED = {"trial": False, "direction": "+y", "relay_pin": RELAY_PIN, "open_on_simulated": True}
AWKWARD_NAMES = ("<script>alert(1)</script>", "=1+1", "a/#", "Zoë O'Neil", "'; DROP TABLE people--")
PASSWORD = "correct horse battery"
SPEED = 40  # times real time


@cache
def walk_of(walker, seed=10, **options):
    return Walker(walker).walk(seed, **options)


@cache
def passes_of(walker):
    return [walk for seed in range(3) for walk in analyse(walk_of(walker, seed)).passes]


def enrol_regulars(home):
    with Recogniser.open(home) as recogniser:
        recogniser.enroll("Ada", passes_of(ADA))
        recogniser.enroll("Ben", passes_of(BEN))


class Rig(ExitStack):
    """Keyword arguments are tables of the settings file."""

    def __init__(self, home, link, **tables):
        super().__init__()
        if "console" in tables:
            tables["console"] = {"enabled": True, "port": free_port(), **tables["console"]}
        # Walks are played far faster than people walk, so each would be behind the last.
        tables["door"] = {"tailgating_s": 0, **tables.get("door", {})}
        self.settings, self.decisions, self.decided_at = Settings.model_validate(tables), [], []
        with ExitStack() as stack:
            self.bridge = stack.enter_context(Bridge(link, SPEED))
            console = WebServer if "console" in tables else None
            self.service = stack.enter_context(
                open_service(home, self.settings, str(link), make_console=console)
            )
            self.store = self.service.store
            self._listener = stack.enter_context(self.service.broadcast.listen(lambda: None))
            stopping = threading.Event()
            loop = threading.Thread(target=self.service.run, args=(self._report, stopping))
            loop.start()
            stack.callback(loop.join)
            stack.callback(stopping.set)
            self.push(stack.pop_all())

    def _report(self, decision, _):
        self.decided_at.append(time.monotonic())
        self.decisions.append(decision)

    def next_message(self, kind):
        while True:
            message = wait_until(lambda: self.service.broadcast.take(self._listener))
            if message["type"] == kind:
                return message

    def cross(self, walker, **options):
        """Have someone walk over the plates, and return the event."""
        self.bridge.play(walk_of(walker, **options))
        return self.next_message("event")

    def cross_and_wait(self, walker, **options):
        """Have someone walk over the plates, and wait until that crossing awaits a card."""
        attempts = self.service.doorkeeper.door.attempts
        earlier = list(attempts.recent)
        self.bridge.play(walk_of(walker, **options))
        wait_until(
            lambda: any(
                it.state == State.AWAITING_CARD and it.crossing.ended_at and it not in earlier
                for it in attempts.recent
            )
        )

    def client(self, scope="full"):
        token = Credentials(self.store).add_token(f"{scope} {free_port()}", scope)
        return Client(self.settings.console.port, {"Authorization": f"Bearer {token}"})

    def anonymous(self):
        return Client(self.settings.console.port, {})


def switched_on(pin, active=True):
    """Return how many times a mock pin has been switched on."""
    return sum(state.state == active for state in Device.pin_factory.pin(pin).states[1:])


class Answer(NamedTuple):
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)


class Client(NamedTuple):
    port: int
    headers: dict

    def __call__(self, method, path, body=None, **headers):
        """Send a request. A path without a leading slash is the API's; a dict goes as JSON."""
        headers = self.headers | {name.replace("_", "-"): value for name, value in headers.items()}
        if isinstance(body, dict):
            body, headers = json.dumps(body), {"Content-Type": "application/json"} | headers
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=60)
        try:
            path = path if path.startswith("/") else f"/api/v1/{path}"
            connection.request(method, path, body, headers)
            response = connection.getresponse()
            return Answer(response.status, response.headers, response.read())
        finally:
            connection.close()

    def get(self, path):
        answer = self("GET", path)
        assert answer.status == 200, answer.body
        return answer.json
