"""The demo: simulated walkers enrol and come back another day, all over a serial port."""

import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from pathlib import Path

from treadid.decision import Decision
from treadid.demo.venue import CONSENT, ENROLLED, ENROLMENT_WALKS, STRANGER, Venue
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

ARRIVALS = (2, 1, STRANGER, 3, 1, 2)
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

        def cross(walk: RecordedLoads) -> list[Pass | Rejection]:
            bridge.play(walk)
            outcomes: list[Pass | Rejection] = []
            while not outcomes or tracker.busy:
                outcomes += next(updates).outcomes
                require_connected(source)
            return outcomes

        for number in ENROLLED:
            crossings = [cross(walk) for walk in venue.enrolment_walks(number)]
            passes = [walk for outcomes in crossings for walk in passes_to_enrol(outcomes)]
            on_enrolled(recogniser.enroll(name_of(number), passes, CONSENT))
        decider = recogniser.follow()
        for seed, number in enumerate(ARRIVALS, ENROLMENT_WALKS):
            lines = [decider.decide(outcome) for outcome in cross(venue.walk(number, seed, day=1))]
            answer = next((line for line in lines if line.person), lines[-1])
            yield name_of(number) if number in ENROLLED else None, answer
