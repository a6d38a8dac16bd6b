"""The console's live stream: a queue for each listener, and the traces and footprints to draw.

Publishing never waits, so a listener that is slow or stuck cannot hold up the door.
"""

import math
import threading
from collections import Counter, deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from treadid.gait.limits import CROSSING_GAP_S
from treadid.gait.step import Footprint
from treadid.signals import FZ, Block, Floats, Layout

Message = dict[str, Any]

BACKLOG_MESSAGES = 256  # about 12 s of traces

_TRACE_RATE_HZ = 100
_TRACE_MESSAGE_S = 0.05
_MAX_WAITING = 256  # more blocks than one message takes, however short the reads are
_USUAL_PLATE_M = (0.5, 0.6)  # the size at which a plate of unknown size is drawn
_ROLL_M = 0.2  # how far the centre of pressure travels under a whole foot


class Listener:
    """One client's queue. When it is full, the oldest message is dropped and counted."""

    def __init__(self, wake: Callable[[], object], wants_traces: bool) -> None:
        self.wake = wake
        self.wants_traces = wants_traces
        self.backlog: deque[Message] = deque(maxlen=BACKLOG_MESSAGES)
        self.missed = 0


class Broadcast:
    """Copies each message to every listener. Any thread may publish."""

    def __init__(self, drops: Counter[str]) -> None:
        self._drops = drops
        self._listeners: list[Listener] = []
        self._lock = threading.Lock()

    def __len__(self) -> int:
        return len(self._listeners)

    @property
    def wants_traces(self) -> bool:
        return any(listener.wants_traces for listener in self._listeners)

    @contextmanager
    def listen(self, wake: Callable[[], object], wants_traces: bool = False) -> Iterator[Listener]:
        """Register a listener. `wake` runs on the publishing thread and must not block."""
        listener = Listener(wake, wants_traces)
        with self._lock:
            self._listeners = [*self._listeners, listener]
        try:
            yield listener
        finally:
            with self._lock:
                self._listeners = [other for other in self._listeners if other is not listener]

    def publish(self, kind: str, fields: Message) -> None:
        message = {"type": kind, **fields}
        with self._lock:
            for listener in self._listeners:
                if kind in ("trace", "step") and not listener.wants_traces:
                    continue
                if len(listener.backlog) == BACKLOG_MESSAGES:
                    listener.missed += 1
                    self._drops["stream"] += 1
                listener.backlog.append(message)
                listener.wake()

    def take(self, listener: Listener) -> Message | None:
        """Return the next message, after a `missed` message if any were dropped before it."""
        with self._lock:
            if listener.missed:
                missed, listener.missed = listener.missed, 0
                return {"type": "missed", "messages": missed}
            return listener.backlog.popleft() if listener.backlog else None


def plates_of(layout: Layout | None) -> list[Message]:
    """Return the plates for drawing. Those without a known place are laid in a row."""
    return [
        {
            "centre_m": plate.centre_m or (0.0, index * _USUAL_PLATE_M[1]),
            "size_m": plate.size_m or _USUAL_PLATE_M,
            "yaw_rad": plate.yaw_rad,
        }
        for index, plate in enumerate(layout.plates if layout else ())
    ]


class LiveView:
    """Turns samples and steps into `trace` and `step` messages, while anyone is watching.

    Adding is cheap. All the work is left to `publish`, which the caller runs when it has time.
    """

    def __init__(self, broadcast: Broadcast) -> None:
        self._broadcast = broadcast
        self._blocks: deque[Block] = deque(maxlen=_MAX_WAITING)
        self._footprints: deque[Footprint] = deque(maxlen=_MAX_WAITING)
        self._last_step_end_s = math.inf

    def add_block(self, block: Block) -> None:
        if self._broadcast.wants_traces:
            self._blocks.append(block)

    def add_step(self, footprint: Footprint) -> None:
        if self._broadcast.wants_traces:
            self._footprints.append(footprint)

    def publish(self, layout: Layout, tare: Floats) -> None:
        while self._footprints:
            self._publish_step(self._footprints.popleft(), plates_of(layout))
        if sum(len(block.loads) for block in self._blocks) >= _TRACE_MESSAGE_S * layout.rate_hz:
            self._publish_trace(layout, tare)

    def _publish_trace(self, layout: Layout, tare: Floats) -> None:
        every = max(1, round(layout.rate_hz / _TRACE_RATE_HZ))
        blocks = [block for block in self._blocks if block.layout == layout]
        self._blocks.clear()
        if blocks:
            # Keep the samples whose number is a multiple of `every`, wherever a block begins.
            fz_n = [block.loads[-block.first_sample % every :: every, :, FZ] for block in blocks]
            rows = np.nan_to_num(np.concatenate(fz_n) - tare[:, FZ]).T.round().tolist()
            self._broadcast.publish("trace", {"rate_hz": layout.rate_hz / every, "fz_n": rows})

    def _publish_step(self, footprint: Footprint, plates: list[Message]) -> None:
        step, path_m = footprint.step, footprint.path_m()
        if step.plate > len(plates):
            return  # the layout has changed since
        forward, placed = np.array(footprint.forward), len(path_m) >= 2
        if not placed:
            path_m = np.outer([-1e-3, 1e-3], forward)  # only the heading is known
        cop_m = np.nan_to_num(path_m + plates[step.plate - 1]["centre_m"])
        # If only part of the step was seen, the foot's centre lies towards the unseen part.
        first, last = step.seen
        centre_m = (cop_m[0] + cop_m[-1]) / 2 + forward * _ROLL_M * (1 - last - first) / 2
        # `abs` is for a source that has restarted, and counts its samples from zero again.
        follows = abs(step.start_s - self._last_step_end_s) <= CROSSING_GAP_S
        self._last_step_end_s = step.end_s
        self._broadcast.publish(
            "step",
            {
                "follows": follows,
                "plate": step.plate,
                "side": step.side,
                "side_known": step.side_known,
                "reason": step.reason,
                "whole": step.whole,
                "placed": placed,
                "cop_m": cop_m.round(4).tolist(),
                "centre_m": centre_m.round(4).tolist(),
                "forward": forward.round(4).tolist(),
            },
        )
