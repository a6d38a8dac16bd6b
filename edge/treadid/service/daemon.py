"""Puts the service together and runs its deciding loop.

Samples go from `Acquisition` to this loop, which decides and reports at once; everything slower
is the `Doorkeeper`'s or `Housekeeping`'s. Each has its own thread, as have MQTT, the console and
the equipment.
"""

import os
import queue
import sys
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from treadid.decision import Decision
from treadid.door.equipment.gpio import Outputs
from treadid.door.rules import is_late
from treadid.errors import TreadidError
from treadid.recognition.decider import rejected
from treadid.recognition.recogniser import Recogniser
from treadid.service.acquisition import Acquisition, Arrival
from treadid.service.broadcast import Broadcast, Message
from treadid.service.doorkeeper import DoorContext, Doorkeeper, News
from treadid.service.enrolment import GuidedEnrolment
from treadid.service.equipment import ContactLink, PanelLink, ReaderLink
from treadid.service.faults import SHUTTING, Faults
from treadid.service.housekeeping import Housekeeping
from treadid.service.lifecycle import Notifier, ServiceThread
from treadid.service.messages import GALLERY_FAULT
from treadid.settings import Settings
from treadid.site import start_sync
from treadid.sources import open_source

if TYPE_CHECKING:
    from treadid.service.mqtt import MqttLink

TICK_S = 0.25
# A decision gives up the interpreter at each query, and beside a busy thread waits this long to
# get it back. Python's own 5 ms would add up.
SWITCH_S = 0.0005
QUEUES = ("door", "log", "claims", "mqtt", "stream")


class Console(Protocol):
    """What the service needs of the console, which lies in the layer above it."""

    def introduction(self) -> Iterator[str]: ...
    def work(self, stopping: threading.Event) -> None: ...
    def close(self) -> None: ...


Opener = Callable[[Path], Recogniser]
ConsoleMaker = Callable[["Service"], Console]
Report = Callable[[Decision, float], None]


@contextmanager
def open_service(
    home: Path,
    settings: Settings,
    source_url: str,
    open_recogniser: Opener = Recogniser.open,
    make_console: ConsoleMaker | None = None,
) -> Iterator["Service"]:
    """Start every part that the settings ask for, or raise having stopped them all."""
    with ExitStack() as cleanup:
        cleanup.callback(sys.setswitchinterval, sys.getswitchinterval())
        sys.setswitchinterval(SWITCH_S)
        yield Service(home, settings, source_url, open_recogniser, make_console, cleanup)


class Service:
    def __init__(
        self,
        home: Path,
        settings: Settings,
        source_url: str,
        open_recogniser: Opener,
        make_console: ConsoleMaker | None,
        cleanup: ExitStack,
    ) -> None:
        self.settings = settings
        self.started_at = time.monotonic()
        self.faults = Faults()
        self.drops = Counter(dict.fromkeys(QUEUES, 0))
        self.decisions = Counter(match=0, unknown=0, rejected=0)
        self.broadcast = Broadcast(self.drops)
        self.mqtt: MqttLink | None = None
        self._notifier = Notifier()
        self._cleanup = cleanup
        self._workers: list[ServiceThread] = []

        # First of all: a killed predecessor may have left the relay on.
        self._outputs = cleanup.enter_context(closing(Outputs(settings.door)))
        self.recogniser = cleanup.enter_context(open_recogniser(home))
        self.store = self.recogniser.store
        self.recogniser.refresh()
        self.recogniser.defer_rebuilds()
        self._follower = self.recogniser.follow()
        self.enrolling = GuidedEnrolment(self.recogniser, self.broadcast)
        self.housekeeping = Housekeeping(settings, self.recogniser, self.faults)
        self.site = cleanup.enter_context(closing(start_sync(self.store)))
        faults = self.faults
        self.reader = ReaderLink(settings, home, faults) if settings.reader.type else None
        self.panel = PanelLink(settings, home, faults) if settings.panel.port else None
        self.contact = None if settings.contact.pin is None else ContactLink(settings, home, faults)
        self.doorkeeper = Doorkeeper(self._parts())
        if settings.mqtt.host:
            self._start_mqtt()
        self.start(ServiceThread("door", self.doorkeeper.work))
        self._start_equipment()
        # The port is opened after the slow imports, which would overflow its buffer.
        self.console = self._open_console(make_console) if make_console else None
        # With nobody at a terminal to read an error, absent plates are a fault to report.
        unattended = self.console is not None or self._notifier.managed
        source = cleanup.enter_context(closing(open_source(source_url, settings, wait=unattended)))
        self.acquisition = Acquisition(source, self.faults, self.broadcast)
        self._turned_at = time.monotonic()
        self.faults.probe("deciding", self._why_not_deciding)
        self.start(ServiceThread("acquisition", self.acquisition.work))
        self.start(ServiceThread("housekeeping", self.housekeeping.work))
        if self.console:
            self.start(ServiceThread("console", self.console.work))

    def introduction(self) -> Iterator[str]:
        """Yield what an operator should know on starting."""
        door, trial = self.settings.door, self.doorkeeper.trial
        yield f"Listening to the plates. People enrolled: {self.store.count_people()}."
        if door.relay_pin is not None:
            yield "Trial mode: the relay stays off." if trial else "The relay is armed."
        if door.shadow:
            yield "Shadow mode: the panel hears every card, and decides alone."
        elif self.panel:
            yield "Trial mode: the panel hears nothing." if trial else "The panel hears of matches."
        if door.two_factor and self.settings.reader.place is None:
            yield "Set place in [reader], so that the door can tell more surely whose a walk is."
        if self.doorkeeper.cards_alone_until:
            yield "Cards alone open the door for now. To end that: treadid cards-alone --end"
        if trial == "restore":
            yield "The gallery was restored. Check its people, then run: treadid restore --confirm"
        if door.open_on_simulated and not trial:
            yield "Warning: open_on_simulated lets a simulated stream open the door."
        if caution := self.recogniser.model.caution:
            yield f"Warning: {caution}"
        if self.console:
            yield from self.console.introduction()

    def equipment(self) -> Message:
        """Describe the reader, the panel and the door contact. One that is not set up is None."""
        links = {"reader": self.reader, "panel": self.panel, "contact": self.contact}
        return {part: link and link.state() for part, link in links.items()}

    def shut_by(self) -> list[str]:
        """Return what keeps the door from deciding on walks now. Not all of it is a fault."""
        shutting = (*SHUTTING, "deciding")
        causes: set[str] = {part for part in self.faults.current() if part in shutting}
        if self.acquisition.layout is None:  # no sample has come yet
            causes.add("source")
        if self.enrolling.state["active"]:
            causes.add("enrolment")
        return sorted(causes)

    def run(self, report: Report, stopping: threading.Event, candidates: int = 0) -> None:
        """Decide on each walk until `stopping` is set. `report` gets each decision first."""
        self._notifier.send("READY=1")
        read_at = self.acquisition.turned_at
        while not stopping.is_set():
            self._turned_at = time.monotonic()
            try:
                arrival = self.acquisition.arrivals.get(timeout=TICK_S)
            except queue.Empty:
                pass
            else:
                self._decide(arrival, report, candidates)
            self._tick()
            if self.acquisition.turned_at != read_at:  # so the watchdog covers both loops
                read_at = self.acquisition.turned_at
                self._notifier.keep_alive()
        self._notifier.send("STOPPING=1")
        self.doorkeeper.catch_up()  # while the panel is still served

    def start(self, worker: ServiceThread) -> None:
        """Watch over a thread, and stop it before the parts that were started earlier."""
        self._workers.append(worker)
        self._cleanup.callback(worker.stop)

    def _decide(self, arrival: Arrival, report: Report, candidates: int) -> None:
        if isinstance(outcome := arrival.news, frozenset):
            self.doorkeeper.floor_changed(outcome, arrival.at)
            return self.enrolling.floor_changed(outcome)
        layout = self.acquisition.layout
        single_plate = layout is not None and len(layout.plates) == 1
        try:
            if self.enrolling.offer(outcome, single_plate):
                return
            decision = self._follower.decide(outcome, candidates)
        except TreadidError as error:
            self.faults.report("gallery", str(error))
            decision = rejected(outcome, GALLERY_FAULT, candidates)
        self.decisions[decision.decision] += 1
        report(decision, time.time())
        self.doorkeeper.walked(decision, arrival.at, arrival.during_fault)

    def _tick(self) -> None:
        for worker in self._workers:
            worker.check()
        self.enrolling.expire(time.monotonic())
        self.faults.report("site", self.site.fault)
        shut_by = self.shut_by()
        self._notifier.set_status(f"Shut: {', '.join(shut_by)}" if shut_by else "Deciding")
        if self.mqtt:
            state = {
                "trial": self.doorkeeper.trial is not None,
                "shadow": self.settings.door.shadow,
                "cards_alone": self.doorkeeper.cards_alone_until is not None,
                "locked_out": self.doorkeeper.locked_out_s > 0,
                "cards_locked_out": sum(bool(it.person_id) for it in self.doorkeeper.lockouts()),
                "door_open": self.contact and self.contact.door_open,
                "deciding": not shut_by,
                "faults": sorted(self.faults.current()),
            }
            self.mqtt.publish_state(state)

    def _why_not_deciding(self) -> str | None:
        loops = {
            "reading the plates": self.acquisition.turned_at,
            "deciding on a walk": self._turned_at,
            "writing to the log": self.doorkeeper.turned_at,
        }
        for job, turned_at in loops.items():
            if is_late(time.monotonic() - turned_at):
                return f"the door is stuck {job}, so walks come too late. If this lasts, restart it"
        if self.recogniser.waiting_people:
            return "some members cannot be named until their templates are rebuilt. Wait for that"
        return None

    def _announce(self, news: News, message: Message) -> None:
        if news != "greeting":
            self.broadcast.publish("event" if news == "event" else "event_changed", message)
        if self.mqtt and news != "event_changed":
            self.mqtt.publish(news, message)

    def _parts(self) -> DoorContext:
        return DoorContext(
            self.settings,
            self.recogniser,
            self._outputs,
            self.faults,
            self.drops,
            self.site.may_open,
            self._announce,
            self.enrolling,
            self.reader,
            self.panel,
        )

    def _start_equipment(self) -> None:
        if self.reader:
            self.start(
                ServiceThread("reader", partial(self.reader.work, self.doorkeeper.claim_card))
            )
        if self.panel:
            self.start(
                ServiceThread("panel", partial(self.panel.work, self.doorkeeper.panel_answered))
            )
        if self.contact:
            self.start(
                ServiceThread(
                    "contact", partial(self.contact.work, self.doorkeeper.contact_changed)
                )
            )

    def _start_mqtt(self) -> None:
        from treadid.service.mqtt import MqttLink

        self.mqtt = MqttLink(self.settings, self.store, self.faults, self.drops)
        self.mqtt.start(self.doorkeeper)
        self._cleanup.callback(self.mqtt.close)

    def _open_console(self, make_console: ConsoleMaker) -> Console | None:
        """A backup holds no certificate, and a restored door should work before it has one."""
        settings, home = self.settings.console, self.store.home
        for file in filter(None, (settings.tls_certificate, settings.tls_key)):
            if not os.access(home / file, os.R_OK):
                fault = f"cannot read {home / file}. Put it back or correct [console], and restart"
                self.faults.report("console", fault)
                return None
        return self._cleanup.enter_context(closing(make_console(self)))
