"""`treadid demo --web`: the real service and console, with simulated walkers and no relay."""

import itertools
import secrets
import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from pathlib import Path

from treadid.console.credentials import Credentials
from treadid.console.server import WebServer
from treadid.decision import Decision
from treadid.demo.venue import CONSENT, ENROLLED, ENROLMENT_CROSSINGS, STRANGER, Venue
from treadid.gait.analysis import analyse
from treadid.recognition.recogniser import Recogniser
from treadid.service.daemon import Service, open_service
from treadid.service.enrolment import WrongMoment
from treadid.service.lifecycle import stop_on_signals
from treadid.settings import Settings
from treadid.settings.sections import ConsoleSettings, DoorSettings
from treadid.signals import RecordedLoads
from treadid.simulator import Bridge, Walker
from treadid.simulator.crossing import Direction, Route
from treadid.simulator.walker import name_of

_PAUSE_S = 2.5
_POLL_S = 0.02
_LEAVER_EVERY = 5  # every fifth passer-by walks away from the door
_ENROLMENT_SPEEDS = (1.0, 1.02, 1.25, 0.85)  # relative to the walker's usual pace
_DOOR = DoorSettings(name="Demo door", direction="+y", open_on_simulated=True, lockout_s=60)


def run_web_demo(
    venue: Venue,
    port: int,
    on_ready: Callable[[str, str], None],
    report: Callable[[Decision, float, str | None], None],
) -> None:
    """Run until interrupted. `on_ready` gets the console's address and password.

    `report` gets each decision, its time, and who really walked: None for a stranger.
    """
    settings = Settings(door=_DOOR, console=ConsoleSettings(enabled=True, port=port))
    password = secrets.token_hex(6)
    with ExitStack() as stack:
        stopping = stack.enter_context(stop_on_signals())
        home = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="treadid-demo-")))
        with Recogniser.open(home) as recogniser:
            Credentials(recogniser.store).set_password(password)
            regulars = {number: _enrol(recogniser, venue, number) for number in ENROLLED}
        bridge = stack.enter_context(Bridge(home / "bridge"))
        service = stack.enter_context(
            open_service(home, settings, str(bridge.link), make_console=WebServer)
        )
        passers_by = _PassersBy(service, bridge, venue, regulars)
        service.start_thread("passers_by", passers_by.work)
        on_ready(f"http://127.0.0.1:{port}/", password)
        service.run(lambda decision, at: report(decision, at, passers_by.truth()), stopping)


def _enrol(recogniser: Recogniser, venue: Venue, number: int) -> str:
    """Enrol a regular, and return their id in the gallery."""
    passes = [one for loads in venue.enrolment_crossings(number) for one in analyse(loads).passes]
    return recogniser.store.named(recogniser.enroll(name_of(number), passes, CONSENT).person).id


class _PassersBy:
    """Sends the regulars and a stranger over the plates, and a newcomer for each enrolment."""

    def __init__(
        self, service: Service, bridge: Bridge, venue: Venue, regulars: dict[int, str]
    ) -> None:
        self._service = service
        self._bridge = bridge
        self._venue = venue
        self._person_ids = regulars  # by walker's number
        self._walking = STRANGER
        self._newcomers = itertools.count(STRANGER + 1)
        self._seeds = itertools.count(ENROLMENT_CROSSINGS)

    def truth(self) -> str | None:
        """Return the name of whoever is walking, or None if they are not enrolled."""
        person = self._service.store.get(self._person_ids.get(self._walking, ""))
        return person.name if person else None

    def work(self, stopping: threading.Event) -> None:
        passers_by = self._passers_by()
        while not stopping.is_set():
            if self._service.enrolling.state["active"]:
                self._enrol_newcomer(stopping)
                passers_by = self._passers_by()
            else:
                done = self._play(*next(passers_by))
                while not (done.wait(_POLL_S) or stopping.is_set()):
                    self._discard_crossings()  # an enrolment may begin while this one crosses

    def _passers_by(self) -> Iterator[tuple[int, RecordedLoads]]:
        arrivals = itertools.count(1)
        while True:
            newest_first = list(reversed(self._person_ids))
            for number in (*newest_first, STRANGER, *newest_first):
                leaves = next(arrivals) % _LEAVER_EVERY == 0
                yield number, self._crossing(number, "-y" if leaves else "+y")

    def _crossing(
        self, number: int, direction: Direction = "+y", speed: float = 1.0
    ) -> RecordedLoads:
        seed, route = next(self._seeds), Route(direction)
        loads = Walker(number).cross(self._venue.floor, seed, speed=speed, route=route)
        return self._venue.measured(loads)

    def _enrol_newcomer(self, stopping: threading.Event) -> None:
        """Have whoever is enrolling cross until there is enough, and wait until it is closed."""
        enrolling = self._service.enrolling
        if (name := enrolling.state.get("person")) is None:
            return
        number = self._number_of(name) or next(self._newcomers)
        speeds = itertools.cycle(_ENROLMENT_SPEEDS)
        done = None
        while (state := enrolling.state).get("person") == name and not stopping.wait(_POLL_S):
            if not state["enough"] and (done is None or done.is_set()):
                done = self._play(number, self._crossing(number, speed=next(speeds)))
        if person := self._service.store.find(name):
            self._person_ids[number] = person.id
        while done and not done.is_set() and not stopping.wait(_POLL_S):
            pass  # until the newcomer has left the plates

    def _number_of(self, name: str) -> int | None:
        person = self._service.store.find(name)
        numbers = {person_id: number for number, person_id in self._person_ids.items()}
        return numbers.get(person.id) if person else None

    def _discard_crossings(self) -> None:
        with suppress(WrongMoment):
            for crossing in self._service.enrolling.state.get("walks", ()):
                self._service.enrolling.discard(crossing["number"])

    def _play(self, number: int, loads: RecordedLoads) -> threading.Event:
        self._walking = number
        return self._bridge.play(loads, _PAUSE_S).done
