"""Timing that a busy machine disturbs evenly.

The usual stack, which the training extra supplies through an entry point.

The measures that time a function. Each returns its figures by their `--json` names.

The measures that time the `treadid` command from outside, as its users meet it.

Which measures run, and at what size.
"""

import os
import platform
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from functools import partial
from importlib.metadata import entry_points
from operator import itemgetter
from pathlib import Path
from statistics import fmean
from typing import IO, Protocol

import numpy as np

from treadid import core
from treadid.bench import workload
from treadid.errors import TreadidError
from treadid.gait.crossings import judge
from treadid.gait.features import features_of
from treadid.gait.step import Pass, Rejection, Step
from treadid.gait.tracker import GaitTracker
from treadid.gallery.store import Store
from treadid.gallery.templates import TemplateEntry
from treadid.model.inputs import Floats32
from treadid.recognition.probes import probe_of
from treadid.recognition.recogniser import Recogniser
from treadid.recognition.roster import SHORTLIST_ROWS_A_PERSON, Roster
from treadid.recordings.formats.tread import write_recording
from treadid.scoring.embeddings import FULL_COVERAGE, Probe
from treadid.scoring.scorer import Scorer
from treadid.settings import Settings
from treadid.signals import Floats
from treadid.simulator import Bridge
from treadid.sources.devices.bridge import BridgeStream
from treadid.sources.source import SourceHealth

Job = Callable[[], object]

ROUNDS = 25
TURN_S = 0.02


def median_ms(jobs: Mapping[str, Job], rounds: int = ROUNDS) -> dict[str, float]:
    """Let the jobs take short turns, and return the median time of one call of each."""
    times_s: dict[str, list[float]] = {name: [] for name in jobs}
    for job in jobs.values():
        job()  # a first call loads code and fills caches
    for _ in range(rounds):
        for name, job in jobs.items():
            turn_ends_s = time.perf_counter() + TURN_S
            while (began_s := time.perf_counter()) < turn_ends_s:
                job()
                times_s[name].append(time.perf_counter() - began_s)
    return {name: 1000 * statistics.median(times) for name, times in times_s.items()}


class PlainStack(Protocol):
    def preprocess(self, stances: Sequence[Floats]) -> Floats:
        """Return (steps, 8, 300) from each stance's loads with their margins."""

    def decide(self, stances: Sequence[Floats]) -> int:
        """Return the nearest person's row, by the paper's network."""

    def decide_alike(self, steps: Sequence[Step]) -> int:
        """Return the nearest person's row, by treadid's own network and a plain product."""


def load_peer(rate_hz: float, templates: Floats32) -> PlainStack | None:
    """`templates` are the gallery's, a row a person."""
    try:
        return entry_points(group="treadid.bench")["peer"].load()(rate_hz, templates)
    except ModuleNotFoundError:
        return None


Figures = dict[str, float | None]
RUNS, RUN_ROUNDS = 5, 10
READ_BYTES = 1 << 16
SEARCH_QUERIES = 20
EXACT_ROWS = 1000  # scored at a time


@contextmanager
def crowded_home(crowd: workload.Population, people: int) -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="treadid-bench-") as folder:
        with Store.open(folder) as store:
            crowd.enrol(store, people)
        yield Path(folder)


def _race(name: str, ours: Job, peer: Job | None) -> Figures:
    """Return the times of the run with the median speed-up, and the range over all runs."""
    if peer is None:
        unknown = dict.fromkeys(["peer_ms", "speedup", "least_speedup", "most_speedup"])
        figures: Figures = {**median_ms({"ms": ours}), **unknown}
    else:
        runs = [median_ms({"ms": ours, "peer_ms": peer}, RUN_ROUNDS) for _ in range(RUNS)]
        runs = [run | {"speedup": run["peer_ms"] / run["ms"]} for run in runs]
        runs.sort(key=itemgetter("speedup"))
        span = {"least_speedup": runs[0]["speedup"], "most_speedup": runs[-1]["speedup"]}
        figures = {**runs[RUNS // 2], **span}
    return {f"{name}_{key}": value for key, value in figures.items()}


def _pass(seed: int = 0) -> Pass:
    recording = workload.walk(seed)
    (walk,) = judge(workload.contacts_of(recording), recording.layout)
    assert isinstance(walk, Pass)
    return walk


def preprocess(peer: PlainStack | None) -> Figures:
    recording = workload.walk()
    stances = [contact.loads for contact in workload.contacts_of(recording)]
    rate_hz = recording.layout.rate_hz
    return _race(
        "preprocess",
        lambda: [core.normalise(loads, rate_hz) for loads in stances],
        partial(peer.preprocess, stances) if peer else None,
    )


def decision(peer: PlainStack | None, home: Path) -> Figures:
    """From two finished contacts, through the quality gate, to a name."""
    recording = workload.walk()
    contacts, walk = workload.contacts_of(recording), _pass()
    stances, steps = [contact.loads for contact in contacts], walk.steps
    with Recogniser.open(home) as recogniser:
        model = recogniser.model
        features = features_of([walk], model.frames)

        def gate() -> Pass | Rejection:
            return judge(contacts, recording.layout)[0]

        def decide() -> object:
            return recogniser.identify(gate())

        parts: dict[str, Job] = {
            "decision_gate_ms": gate,
            "decision_curves_ms": partial(features_of, [walk], model.frames),
            "decision_network_ms": partial(model.embed, features),
        }
        return (
            _race("decision", decide, partial(peer.decide, stances) if peer else None)
            | _race("same_network", decide, partial(peer.decide_alike, steps) if peer else None)
            | median_ms(parts, RUN_ROUNDS)
        )


def stream(duration_s: int) -> Figures:
    wire = workload.stream(duration_s)

    def bytes_to_steps() -> None:
        bridge, health, tracker = BridgeStream(Settings()), SourceHealth(), GaitTracker()
        for at in range(0, len(wire), READ_BYTES):
            for block in bridge.feed(wire[at : at + READ_BYTES], health):
                tracker.feed(block)

    stream_ms = median_ms({"stream": bytes_to_steps}, rounds=7)["stream"]
    return {"stream_ms": stream_ms, "stream_times_real_time": 1000 * duration_s / stream_ms}


def refit(crowd: workload.Population, people: int) -> Figures:
    """All that a door does after its people change, for every kind of floor."""
    members = enumerate(crowd.members(people))
    entries = [
        TemplateEntry(str(n), str(n), workload.PASSES_EACH, 0, 1, m.to_bytes()) for n, m in members
    ]
    roster = Roster(crowd.model).updated(entries)
    return {**median_ms({"refit_ms": lambda: roster.refitted(today=0).prepare()}, rounds=3)}


def search(crowd: workload.Population, people: int) -> Figures:
    """The peer is the least that NumPy must do: one product with the templates' mean steps."""
    model, members = crowd.model, [member.steps for member in crowd.members(people)]
    templates = Scorer(model.info, model.step_values, FULL_COVERAGE, members, 0).templates(members)
    probes = [probe for seed in range(SEARCH_QUERIES) if (probe := probe_of(model, _pass(seed)))]
    means = templates.means.reshape(people, -1)

    def feet(probe: Probe) -> Floats32:
        return probe.foot_means(templates.plda.project(probe.embeddings))

    def agrees(probe: Probe) -> bool:
        """Whether the two closest gaits are among those that the search scores exactly."""
        exact = np.concatenate(
            [
                templates.gait_ratios(feet(probe), probe.counts, rows)[0]
                for rows in np.array_split(np.arange(people), -(-people // EXACT_ROWS))
            ]
        )
        return bool(np.isin(exact.argsort()[-2:], ours(probe)[0]).all())

    ours = partial(templates.search, count=2 * SHORTLIST_ROWS_A_PERSON)
    query = feet(probes[0]).ravel()
    figures = _race("search", partial(ours, probes[0]), lambda: (means @ query).argpartition(-2))
    return figures | {"search_agreement_percent": 100 * fmean(map(agrees, probes))}


def opening(home: Path) -> Figures:
    """From a closed gallery to its first decision."""
    walk = _pass()

    def open_and_decide() -> None:
        with Recogniser.open(home) as recogniser:
            recogniser.identify(walk)

    return {**median_ms({"open_ms": open_and_decide}, rounds=3)}


TREADID = [sys.executable, "-m", "treadid"]
SETTLE_S = 3


def start_up(home: Path) -> Figures:
    recording = home / "walk.tread"
    write_recording(recording, workload.walk())

    def run(*arguments: str | Path) -> None:
        subprocess.run([*TREADID, *arguments], check=True, stdout=subprocess.DEVNULL)

    jobs = {
        "help_ms": lambda: run("--help"),
        "identify_ms": lambda: run("identify", recording, "--home", home),
    }
    return {**median_ms(jobs, rounds=5)}


@contextmanager
def _running(home: Path) -> Iterator[tuple[Bridge, int, IO[bytes]]]:
    """Yield a real-time bridge, and the process id and output of a `run` that reads it."""
    with Bridge(home / "bridge") as bridge:
        command = [*TREADID, "run", "--json", "--source", str(bridge.link), "--home", str(home)]
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as run:
            assert run.stdout
            try:
                bridge.play(workload.walk())
                _next_line(run.stdout)
                yield bridge, run.pid, run.stdout
            finally:
                run.terminate()


def _next_line(output: IO[bytes]) -> float:
    if not output.readline():
        raise TreadidError("`treadid run` stopped during the benchmark. Try `treadid demo`")
    return time.monotonic()


def latency(home: Path, passes: int) -> Figures:
    """From the second foot's last loaded sample to the decision's line, in real time."""
    delays_ms = []
    with _running(home) as (bridge, _, output):
        for seed in range(passes):
            recording = workload.walk(seed)
            lifted_s = workload.contacts_of(recording)[-1].end_sample / recording.layout.rate_hz
            playback = bridge.play(recording, pause_s=0)
            delays_ms.append(1000 * (_next_line(output) - playback.clock_s - lifted_s))
    median, p99 = np.percentile(delays_ms, [50, 99]).tolist()
    return {"latency_median_ms": median, "latency_p99_ms": p99}


def idle(home: Path, duration_s: float) -> Figures:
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


def _usage(pid: int) -> tuple[float, float]:
    """Return a process's CPU time in seconds and its resident memory in MB."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    user_ticks, system_ticks, pages = int(fields[11]), int(fields[12]), int(fields[21])
    cpu_s = (user_ticks + system_ticks) / os.sysconf("SC_CLK_TCK")
    return cpu_s, pages * os.sysconf("SC_PAGE_SIZE") / 1e6


LATENCY_PASSES = 100
IDLE_S = 30


@dataclass(frozen=True)
class Sizes:
    decision_people: int
    search_people: int
    stream_s: int

    @classmethod
    def scaled(cls, scale: float) -> "Sizes":
        walks = max(1, round(12 * scale))
        return cls(round(1000 * scale), round(100_000 * scale), walks * workload.WALK_EVERY_S)


def measure(sizes: Sizes, full: bool, announce: Callable[[str], object]) -> dict[str, object]:
    figures: dict[str, object] = {"machine": platform.machine(), **asdict(sizes)}
    announce("Simulating a gallery")
    crowd = workload.Population()
    peer = load_peer(workload.walk().layout.rate_hz, crowd.gaits(sizes.decision_people))
    with crowded_home(crowd, sizes.decision_people) as home:
        announce("Timing preprocessing and decisions")
        figures |= preprocess(peer) | decision(peer, home)
        announce("Timing a refit, the stream and the search")
        figures |= refit(crowd, sizes.decision_people)
        figures |= stream(sizes.stream_s)
        figures |= search(crowd, sizes.search_people)
        announce("Timing start-up")
        figures |= start_up(home)
        if full:
            announce(f"Watching an idle `run` for {IDLE_S} s")
            figures |= idle(home, IDLE_S)
            announce(f"Timing {LATENCY_PASSES} live passes, about 2 s each")
            figures |= latency(home, LATENCY_PASSES)
    if full:
        announce(f"Storing {sizes.search_people:,} people, then opening their gallery")
        with crowded_home(crowd, sizes.search_people) as home:
            figures |= opening(home)
    return figures
