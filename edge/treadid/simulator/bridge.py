"""A bridge on a pseudo-terminal, playing whatever it is given."""

import contextlib
import math
import queue
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

import numpy as np

from treadid.gait.crossings import CROSSING_GAP_S
from treadid.settings.root import Wiring
from treadid.signals import Recording
from treadid.simulator.faults import FaultSchedule, Incident
from treadid.simulator.take import Digitiser, Take, describing, take_of, wired
from treadid.simulator.terminal import Stopped, Terminal
from treadid.simulator.transmitter import FRAME_S, Transmitter
from treadid.simulator.walker import NOISE, RATE_HZ, walkway

LEAD_IN_S = 1.0  # of empty floor, from which a reader takes its tare
PAUSE_S = CROSSING_GAP_S + 0.5  # of empty floor, which ends a crossing and decides a lone step
IDLE_S = 0.25
NOISE_SAMPLES = 5000
LONG_PAUSE_S = 60.0  # at infinite speed it goes in the longest frames, so that days take minutes


@dataclass
class Playback:
    """A recording's progress through the bridge."""

    started: threading.Event = field(default_factory=threading.Event)
    done: threading.Event = field(default_factory=threading.Event)  # the pause after it included
    # Once started: when its first sample came, in seconds of signal and by `time.monotonic`.
    start_s: float = 0.0
    clock_s: float = 0.0


class Bridge:
    """Plays recordings in a thread while it is entered, and an empty floor between them.

    It starts once a reader has opened `link`, waits for a slow reader, and pauses when there is
    none. Recordings play at `speed` times real time, which may be infinite; with nothing to play,
    it idles in real time. Given `wiring`, it sends volts like the firmware, instead of loads.
    The stream always marks itself simulated.
    """

    def __init__(
        self,
        link: Path,
        speed: float = 1.0,
        faults: FaultSchedule | None = None,
        on_incident: Callable[[Incident], object] = lambda incident: None,
        wiring: Wiring | None = None,
    ) -> None:
        self.link = Path(link)
        self.speed = speed
        self._faults = faults or FaultSchedule(kinds=())
        self._on_incident = on_incident
        self._wiring = wiring
        self._queue: queue.SimpleQueue[tuple[Take, float, Playback]] = queue.SimpleQueue()
        self._first: Digitiser | None = None
        self._noise = np.empty((0, 0, 6))
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._run, name="bridge", daemon=True)

    def __enter__(self) -> Self:
        self._terminal = Terminal(self.link, self._stop)
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stop.set()
        self._thread.join()

    def play(self, recording: Recording, pause_s: float = PAUSE_S) -> Playback:
        """Queue a recording, at its own rate and geometry, and `pause_s` of empty floor."""
        take, playback = take_of(recording, self._wiring), Playback()
        self._first = self._first or take.digitiser
        self._queue.put((take, pause_s, playback))
        return playback

    def wait(self) -> None:
        """Wait until another thread, or an interrupt, ends the bridge."""
        self._stop.wait()

    def _run(self) -> None:
        with contextlib.suppress(Stopped), contextlib.ExitStack() as cleanup:
            cleanup.callback(self._terminal.unplug)
            self._terminal.wait_for_reader()
            idle = wired(RATE_HZ, self._wiring) if self._wiring else describing(walkway())
            line = Transmitter(self._terminal, self._first or idle, self._faults, self._on_incident)
            self._send_floor(line, LEAD_IN_S, self.speed)
            while True:
                if self._queue.empty():
                    self._send_floor(line, IDLE_S, min(self.speed, 1.0))
                else:
                    self._send_take(line, *self._queue.get())

    def _send_take(self, line: Transmitter, take: Take, pause_s: float, playback: Playback) -> None:
        if take.digitiser.description != line.digitiser.description:
            line.boot(take.digitiser)
            self._send_floor(line, LEAD_IN_S, self.speed)
        # A reboot cuts a stance as the edge of its file does; joined to the floor it looks whole.
        if take.starts_loaded:
            line.boot(take.digitiser)
        playback.start_s, playback.clock_s = line.played_s, line.due_s
        playback.started.set()
        line.send(take.loads, self.speed)
        if take.ends_loaded:
            line.boot(take.digitiser)
        self._send_floor(line, pause_s, self.speed)
        playback.done.set()

    def _send_floor(self, line: Transmitter, seconds: float, speed: float) -> None:
        if self._noise.shape[1] != line.digitiser.plates:
            shape = (NOISE_SAMPLES, line.digitiser.plates, 6)
            self._noise = NOISE * np.random.default_rng(0).standard_normal(shape)
        frame_s = seconds if seconds > LONG_PAUSE_S and math.isinf(speed) else FRAME_S
        for left in range(round(seconds * line.rate_hz), 0, -NOISE_SAMPLES):
            line.send(self._noise[:left], speed, frame_s)
