"""`treadid demo`: simulated walkers enrol and come back another day, over a real serial port."""

import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from pathlib import Path

from treadid.decision import Decision
from treadid.demo.venue import CONSENT, ENROLLED, ENROLMENT_CROSSINGS, STRANGER, Venue
from treadid.gait.step import Pass, Rejection
from treadid.gait.tracker import GaitTracker
from treadid.recognition.enrolment import Enrolment, passes_to_enrol
from treadid.recognition.recogniser import Recogniser
from treadid.settings import Settings
from treadid.signals import RecordedLoads
from treadid.simulator.bridge import Bridge
from treadid.simulator.walker import name_of
from treadid.sources import open_source, watch
from treadid.sources.source import require_connected

_ARRIVALS = (2, 1, STRANGER, 3, 1, 2)
SPEED = 10  # times real time


def run_demo(
    venue: Venue, on_enrolled: Callable[[Enrolment], None]
) -> Iterator[tuple[str | None, Decision]]:
    """Yield who really walked, or None for a stranger, with each crossing's answer."""
    with ExitStack() as stack:
        home = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="treadid-demo-")))
        recogniser = stack.enter_context(Recogniser.open(home))
        bridge = stack.enter_context(Bridge(home / "bridge", SPEED))
        source = stack.enter_context(closing(open_source(str(bridge.link), Settings())))
        tracker = GaitTracker()
        updates = watch(source, tracker)

        def cross(loads: RecordedLoads) -> list[Pass | Rejection]:
            bridge.play(loads)
            results: list[Pass | Rejection] = []
            while not results or tracker.busy:
                results += next(updates).results
                require_connected(source)
            return results

        for number in ENROLLED:
            crossings = [cross(loads) for loads in venue.enrolment_crossings(number)]
            passes = [one for results in crossings for one in passes_to_enrol(results)]
            on_enrolled(recogniser.enroll(name_of(number), passes, CONSENT))
        decider = recogniser.new_decider()
        for seed, number in enumerate(_ARRIVALS, ENROLMENT_CROSSINGS):
            results = cross(venue.crossing(number, seed, day=1))
            decisions = [decider.decide(result) for result in results]
            answer = next((one for one in decisions if one.person), decisions[-1])
            yield name_of(number) if number in ENROLLED else None, answer
