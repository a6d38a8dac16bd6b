"""Which measures run, and at what size."""

import platform
from collections.abc import Callable
from dataclasses import asdict, dataclass

from treadid.bench import commands, in_process, workload
from treadid.bench.peer import load_peer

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
    with in_process.crowded_home(crowd, sizes.decision_people) as home:
        announce("Timing preprocessing and decisions")
        figures |= in_process.preprocess(peer) | in_process.decision(peer, home)
        announce("Timing a refit, the stream and the search")
        figures |= in_process.refit(crowd, sizes.decision_people)
        figures |= in_process.stream(sizes.stream_s)
        figures |= in_process.search(crowd, sizes.search_people)
        announce("Timing start-up")
        figures |= commands.start_up(home)
        if full:
            announce(f"Watching an idle `run` for {IDLE_S} s")
            figures |= commands.idle(home, IDLE_S)
            announce(f"Timing {LATENCY_PASSES} live passes, about 2 s each")
            figures |= commands.latency(home, LATENCY_PASSES)
    if full:
        announce(f"Storing {sizes.search_people:,} people, then opening their gallery")
        with in_process.crowded_home(crowd, sizes.search_people) as home:
            figures |= in_process.opening(home)
    return figures
