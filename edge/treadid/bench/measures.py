"""What `treadid bench` times: the figures that tell whether a device is fast enough for a door."""

import os
import platform
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from importlib.metadata import entry_points
from pathlib import Path
from typing import IO, Protocol

import numpy as np

from treadid import core
from treadid.bench import workload
from treadid.bench.timing import Figures, median_ms, race
from treadid.errors import TreadidError
from treadid.gait.crossings import judge
from treadid.gait.tracker import GaitTracker
from treadid.gallery.embeddings import PersonEntry
from treadid.recognition.recogniser import Recogniser
from treadid.recognition.roster import Roster
from treadid.recordings.formats.tread import write_recording
from treadid.settings import Settings
from treadid.signals import Floats
from treadid.simulator import Bridge
from treadid.sources.devices.bridge import BridgeStream
from treadid.sources.source import SourceHealth

PEOPLE = 1000
STREAM_CROSSINGS = 12
READ_BYTES = 1 << 16
LATENCY_PASSES = 100
SETTLE_S = 3
IDLE_S = 30
TREADID = [sys.executable, "-m", "treadid"]


class Peer(Protocol):
    """The same work done with SciPy and torch. The `train` extra supplies it."""

    def preprocess(self, stances: Sequence[Floats]) -> Floats:
        """Return (steps, 8, 300) from each stance's loads with their margins."""

    def decide(self, stances: Sequence[Floats]) -> int:
        """Return the nearest person's row, by the paper's network."""


def measure(scale: float, full: bool, announce: Callable[[str], object]) -> dict[str, object]:
    """Run the measures, with the gallery's size and the stream's length multiplied by `scale`."""
    people = round(PEOPLE * scale)
    stream_s = max(1, round(STREAM_CROSSINGS * scale)) * workload.CROSSING_EVERY_S
    figures: dict[str, object] = {
        "machine": platform.machine(),
        "decision_people": people,
        "stream_s": stream_s,
    }
    announce("Simulating a gallery")
    population, peer = workload.Population(), _load_peer(people)
    with population.temporary_home(people) as home:
        announce("Timing preprocessing and decisions")
        figures |= _preprocess(peer) | _decision(peer, home)
        announce("Timing a refit, the stream and start-up")
        figures |= _refit(population, people) | _stream(stream_s) | _start_up(home)
        if full:
            announce(f"Watching an idle `run` for {IDLE_S} s")
            figures |= _idle(home, IDLE_S)
            announce(f"Timing {LATENCY_PASSES} live passes, about 2 s each")
            figures |= _latency(home, LATENCY_PASSES)
    return figures


def _load_peer(people: int) -> Peer | None:
    rate_hz = workload.two_steps().layout.rate_hz
    try:
        return entry_points(group="treadid.bench")["peer"].load()(rate_hz, people)
    except ModuleNotFoundError:
        return None


def _preprocess(peer: Peer | None) -> Figures:
    """Time the filtering and resampling of two steps."""
    recording = workload.two_steps()
    stances = [contact.loads for contact in workload.contacts_of(recording)]
    rate_hz = recording.layout.rate_hz
    return race(
        "preprocess",
        lambda: [core.normalise(loads, rate_hz) for loads in stances],
        partial(peer.preprocess, stances) if peer else None,
    )


def _decision(peer: Peer | None, home: Path) -> Figures:
    """Time the way from two finished contacts, through the quality gate, to a name."""
    recording = workload.two_steps()
    contacts = workload.contacts_of(recording)
    with Recogniser.open(home) as recogniser:
        return race(
            "decision",
            lambda: recogniser.identify(judge(contacts, recording.layout)[0]),
            partial(peer.decide, [contact.loads for contact in contacts]) if peer else None,
        )


def _refit(population: workload.Population, people: int) -> Figures:
    """Time fitting the scorer for every kind of floor, which a door does when its people change."""
    entries = [
        PersonEntry(str(number), str(number), workload.PASSES_EACH, 0, 1, member.to_bytes())
        for number, member in enumerate(population.members(people))
    ]
    roster = Roster(population.model).updated(entries)
    return {**median_ms({"refit_ms": lambda: roster.refitted(today=0).prepare()}, rounds=3)}


def _stream(duration_s: int) -> Figures:
    """Time the way from a bridge's bytes to judged steps."""
    wire = workload.stream(duration_s)

    def bytes_to_steps() -> None:
        bridge, health, tracker = BridgeStream(Settings()), SourceHealth(), GaitTracker()
        for at in range(0, len(wire), READ_BYTES):
            for block in bridge.feed(wire[at : at + READ_BYTES], health):
                tracker.feed(block)

    stream_ms = median_ms({"stream": bytes_to_steps}, rounds=7)["stream"]
    return {"stream_ms": stream_ms, "stream_times_real_time": 1000 * duration_s / stream_ms}


def _start_up(home: Path) -> Figures:
    """Time two short commands, from starting Python to its exit."""
    recording = home / "walk.tread"
    write_recording(recording, workload.two_steps())

    def run(*arguments: str | Path) -> None:
        subprocess.run([*TREADID, *arguments], check=True, stdout=subprocess.DEVNULL)

    jobs = {
        "help_ms": lambda: run("--help"),
        "identify_ms": lambda: run("identify", recording, "--home", home),
    }
    return {**median_ms(jobs, rounds=5)}


def _latency(home: Path, passes: int) -> Figures:
    """Time the delay from the second foot's last loaded sample to the printed decision."""
    delays_ms = []
    with _running(home) as (bridge, _, output):
        for seed in range(passes):
            recording = workload.two_steps(seed)
            lifted_s = workload.contacts_of(recording)[-1].end_sample / recording.layout.rate_hz
            playback = bridge.play(recording, pause_s=0)
            delays_ms.append(1000 * (_next_line(output) - playback.clock_s - lifted_s))
    median, p99 = np.percentile(delays_ms, [50, 99]).tolist()
    return {"latency_median_ms": median, "latency_p99_ms": p99}


def _idle(home: Path, duration_s: float) -> Figures:
    """Measure what `treadid run` costs while nobody walks."""
    with _running(home) as (_, pid, _):
        time.sleep(SETTLE_S)
        cpu_before_s, before_mb = _usage(pid)
        time.sleep(duration_s)
        cpu_s, memory_mb = _usage(pid)
    return {
        "idle_cpu_percent": 100 * (cpu_s - cpu_before_s) / duration_s,
        "idle_memory_mb": memory_mb,
        "idle_growth_mb": memory_mb - before_mb,
    }


@contextmanager
def _running(home: Path) -> Iterator[tuple[Bridge, int, IO[bytes]]]:
    """Yield a real-time bridge, and the process id and output of a `run` that reads it."""
    with Bridge(home / "bridge") as bridge:
        command = [*TREADID, "run", "--json", "--source", str(bridge.link), "--home", str(home)]
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as run:
            assert run.stdout
            try:
                bridge.play(workload.two_steps())
                _next_line(run.stdout)
                yield bridge, run.pid, run.stdout
            finally:
                run.terminate()


def _next_line(output: IO[bytes]) -> float:
    if not output.readline():
        raise TreadidError("`treadid run` stopped during the benchmark. Try `treadid demo`")
    return time.monotonic()


def _usage(pid: int) -> tuple[float, float]:
    """Return a process's CPU time in seconds and its resident memory in MB."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    user_ticks, system_ticks, pages = int(fields[11]), int(fields[12]), int(fields[21])
    cpu_s = (user_ticks + system_ticks) / os.sysconf("SC_CLK_TCK")
    return cpu_s, pages * os.sysconf("SC_PAGE_SIZE") / 1e6
