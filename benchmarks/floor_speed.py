"""Times finding steps on 16 plates at 1000 Hz, and how long a pass waits for its answer."""

import tempfile
import time

import numpy as np

from treadid.gait.analysis import analyse
from treadid.gait.step import Pass
from treadid.gait.tracker import GaitTracker
from treadid.recognition.recogniser import Recogniser
from treadid.signals import FZ, Block, RecordedLoads
from treadid.simulator import Walker
from treadid.simulator.crossing import NOISE, walk_over
from treadid.simulator.floors import FLOORS

RATE_HZ = 1000
CROSSING_EVERY_S = 5  # a busy door
CROSSINGS = 12
BLOCKS_MS = (10, 100, 10_000)
RUNS = 5
ANSWERS = 30


def busy_minute() -> RecordedLoads:
    crossings = [Walker(seed).cross(FLOORS["grid"], rate_hz=RATE_HZ) for seed in range(CROSSINGS)]
    shape = (CROSSINGS, CROSSING_EVERY_S * RATE_HZ, *crossings[0].loads.shape[1:])
    loads = NOISE * np.random.default_rng(0).standard_normal(shape)
    for lap, crossing in zip(loads, crossings, strict=True):
        lap[: len(crossing.loads)] = crossing.loads[: len(lap)]
    return RecordedLoads(crossings[0].layout, np.concatenate(loads))


def times_real_time(recording: RecordedLoads, size: int) -> float:
    firsts = range(0, len(recording.loads), size)
    blocks = [Block(recording.layout, at, recording.loads[at : at + size]) for at in firsts]
    times_s = []
    for _ in range(RUNS):
        tracker, started_s = GaitTracker(), time.process_time()
        for block in blocks:
            tracker.feed(block)
        times_s.append(time.process_time() - started_s)
    return len(recording.loads) / RATE_HZ / float(np.median(times_s))


def delays_ms(floor: str, recogniser: Recogniser) -> list[float]:
    """Return the times from a pass's second foot lifting to its decision, work included."""
    delays = []
    for seed in range(ANSWERS):
        random = np.random.default_rng(seed)
        footfalls = Walker(seed).footfalls(random, rate_hz=RATE_HZ)
        recording, feet = walk_over(footfalls, FLOORS[floor], RATE_HZ, random)
        lifts = [start + np.flatnonzero(foot.force_n[:, FZ])[-1] for start, foot in feet]
        tracker, decider = GaitTracker(), recogniser.new_decider()
        for sample, loads in enumerate(recording.loads):
            started_s = time.thread_time()
            for result in tracker.feed(Block(recording.layout, sample, loads[None])):
                decider.decide(result)
                work_s = time.thread_time() - started_s
                if isinstance(result, Pass) and len(result.steps) == 2:
                    end = result.steps[1].end_s * RATE_HZ
                    lift = (
                        min(lifts, key=lambda at: abs(at - end)) if result.steps[1].whole else end
                    )
                    delays.append(1000 * ((sample - lift) / RATE_HZ + work_s))
    return delays


def main() -> None:
    recording = busy_minute()
    for size_ms in BLOCKS_MS:
        speed = times_real_time(recording, size_ms * RATE_HZ // 1000)
        print(f"16 plates in blocks of {size_ms} ms: {speed:.0f} times real time")
    with tempfile.TemporaryDirectory() as home, Recogniser.open(home) as recogniser:
        recogniser.enroll("Walker", analyse(Walker(0).walk()).passes)
        for floor in ("two", "four", "long", "grid"):
            median, slow, worst = np.percentile(delays_ms(floor, recogniser), [50, 95, 100])
            print(
                f"{floor}: ms after lifting: median {median:.0f}, 95% {slow:.0f}, all {worst:.0f}"
            )


if __name__ == "__main__":
    main()
