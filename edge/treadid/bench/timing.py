"""Timing in short turns, so that a busy machine slows every job alike."""

import statistics
import time
from collections.abc import Callable, Mapping
from operator import itemgetter

Job = Callable[[], object]
Figures = dict[str, float | None]  # keyed as in `treadid bench --json`

TURN_S = 0.02
RACE_RUNS = 5
ROUNDS_A_RUN = 10


def median_ms(jobs: Mapping[str, Job], rounds: int = 25) -> dict[str, float]:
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


def race(name: str, ours: Job, peer: Job | None) -> Figures:
    """Time treadid against the peer in several runs.

    Return the times of the run with the median speed-up, and the least and greatest speed-up.
    """
    if peer is None:
        unknown = dict.fromkeys(["peer_ms", "speedup", "least_speedup", "most_speedup"])
        figures: Figures = {**median_ms({"ms": ours}), **unknown}
    else:
        runs = [median_ms({"ms": ours, "peer_ms": peer}, ROUNDS_A_RUN) for _ in range(RACE_RUNS)]
        runs = [run | {"speedup": run["peer_ms"] / run["ms"]} for run in runs]
        runs.sort(key=itemgetter("speedup"))
        span = {"least_speedup": runs[0]["speedup"], "most_speedup": runs[-1]["speedup"]}
        figures = {**runs[RACE_RUNS // 2], **span}
    return {f"{name}_{key}": value for key, value in figures.items()}
