"""Reads the source on a thread that does nothing slow: a serial port holds only 62 ms."""

import contextlib
import queue
import threading
import time
from typing import NamedTuple
from uuid import UUID

from treadid.gait.step import Pass, Rejection
from treadid.gait.tracker import GaitTracker
from treadid.service.broadcast import Broadcast, LiveView
from treadid.service.faults import SHUTTING, Faults
from treadid.signals import Layout
from treadid.sources.pipeline import watch
from treadid.sources.source import Source

MAX_UNDECIDED = 64


class Arrival(NamedTuple):
    news: Pass | Rejection | frozenset[UUID]  # or the crossings that are under way from now on
    at: float  # monotonic
    during_fault: bool  # which may be over by the time that the walk is judged


class Acquisition:
    def __init__(self, source: Source, faults: Faults, broadcast: Broadcast) -> None:
        self.health = source.health
        self.layout: Layout | None = None
        self.turned_at = time.monotonic()
        # When it is full the reader waits, and the source counts what that loses.
        self.arrivals: queue.Queue[Arrival] = queue.Queue(MAX_UNDECIDED)
        self._source = source
        self._faults = faults
        self._view = LiveView(broadcast)
        self._tracker = GaitTracker(on_step=self._view.add_step)

    def work(self, stopping: threading.Event) -> None:
        under_way: frozenset[UUID] = frozenset()
        for update in watch(self._source, self._tracker):
            self._faults.report("source", self.health.fault)  # before the door sees the walks
            for block in update.blocks:
                self.layout = block.layout
                self._view.add_block(block)
            news: list[Pass | Rejection | frozenset[UUID]] = [*update.outcomes]
            # A short crossing may begin and end within one read.
            if update.outcomes or self._tracker.under_way != under_way:
                news.append(under_way := self._tracker.under_way)
            for item in news:
                arrival = Arrival(item, time.monotonic(), self._faults.any_of(*SHUTTING))
                self._hand_over(arrival, stopping)
            # Drawing waits for a later read, so as not to compete with a decision.
            if self.layout and not update.outcomes and (tare := self._tracker.tare) is not None:
                self._view.publish(self.layout, tare)
            self.turned_at = time.monotonic()
            if stopping.is_set():
                return

    def _hand_over(self, arrival: Arrival, stopping: threading.Event) -> None:
        while not stopping.is_set():
            with contextlib.suppress(queue.Full):
                return self.arrivals.put(arrival, timeout=0.1)
