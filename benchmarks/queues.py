"""Sends queues over a floor in single file, and compares each person with their walk alone."""

import argparse
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from benchmarks.real_steps import STANCE_S
from benchmarks.two_people import enrol, overlaid, owner_of
from testbed.real_steps import RATE_HZ, footfalls_of
from treadid.gait.analysis import blocks_of, results_of
from treadid.gait.step import Pass, Rejection
from treadid.gait.tracker import GaitTracker
from treadid.recognition.recogniser import Recogniser
from treadid.signals import RecordedLoads
from treadid.simulator.crossing import Route, SimulatedCrossing, walk_over
from treadid.simulator.floors import FLOORS
from treadid.simulator.foot import SOLES

LENGTHS = (3, 8)
STANCES_S = (0.6, 0.75)


def paced(walk: Pass, stance_s: float) -> Pass:
    slower = stance_s / STANCE_S
    return Pass(
        tuple(
            replace(
                s, rate_hz=s.rate_hz / slower, start_s=s.start_s * slower, end_s=s.end_s * slower
            )
            for s in walk.steps
        )
    )


def walked(passes: list[Pass], floor: str, random: np.random.Generator) -> SimulatedCrossing:
    stance_s, sole = random.uniform(*STANCES_S), SOLES[random.integers(len(SOLES))]
    strides = footfalls_of([paced(walk, stance_s) for walk in passes], random, RATE_HZ)
    return walk_over(strides, FLOORS[floor], RATE_HZ, random, Route("+y", sole=sole))


def at_middle_s(walk: SimulatedCrossing) -> float:
    """Return when the body passes the middle of the floor. It is over each foot in mid-stance."""
    places_m = [foot.cop_m[:, 1].mean() for _, foot in walk.feet]
    samples = [start + len(foot.cop_m) / 2 for start, foot in walk.feet]
    return float(np.interp(0, places_m, samples)) / RATE_HZ


def in_file(
    walks: list[SimulatedCrossing], headway_s: float, by_first_foot: bool = False
) -> tuple[RecordedLoads, list[SimulatedCrossing]]:
    """The headway is between the bodies in the middle of the floor, or else the first feet."""
    starts_s = headway_s * np.arange(len(walks), dtype=float)
    if not by_first_foot:
        starts_s -= [at_middle_s(walk) for walk in walks]
    return overlaid(walks, starts_s - starts_s.min())


def queues(
    people: list[list[Pass]], floor: str, count: int
) -> Iterator[tuple[list[int], list[SimulatedCrossing]]]:
    for seed in range(count):
        random = np.random.default_rng(seed)
        members = random.choice(len(people), random.integers(*LENGTHS, endpoint=True), False)
        yield members.tolist(), [walked(people[at], floor, random) for at in members]


def tally(
    recording: RecordedLoads,
    walks: list[SimulatedCrossing],
    names: list[str],
    recogniser: Recogniser,
) -> Counter[str]:
    counts, decider = Counter(people=len(walks)), recogniser.follow()
    owners, steps, answers = defaultdict(set), set(), {}
    for walk in results_of(GaitTracker(), blocks_of(recording)):
        if isinstance(walk, Rejection):
            counts[walk.reason] += 1
        else:
            owners[walk.crossing] |= {owner_of(step, walks, recording) for step in walk.steps}
            steps |= {(step.start_s, step.plate) for step in walk.steps}
            answers[walk.crossing] = decider.decide(walk).person
    counts["steps"] = len(steps)
    counts["blends"] = sum(len(people) > 1 or None in people for people in owners.values())
    for person, name in enumerate(names):
        own = [crossing for crossing, people in owners.items() if person in people]
        counts["one own crossing"] += len(own) == 1 and owners[own[0]] == {person}
        counts["split"] += len(own) > 1
        counts["named"] += any(answers[crossing] == name for crossing in own)
        counts["misnamed"] += any(answers[crossing] not in (name, None) for crossing in own)
    return counts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--queues", type=int, default=50, help="for each fold")
    parser.add_argument("--folds", nargs="+", type=int, default=(3, 4), help="of gaitrec140")
    parser.add_argument("--floor", choices=FLOORS, default="four")
    parser.add_argument("--headways", nargs="+", type=float, default=(1.5, 1.0), help="in seconds")
    options = parser.parse_args()
    rows: dict[str, Counter[str]] = defaultdict(Counter)
    for fold in options.folds:
        with tempfile.TemporaryDirectory() as home, Recogniser.open(home) as recogniser:
            people = enrol(recogniser, fold)
            for members, walks in queues(list(people.values()), options.floor, options.queues):
                names = [list(people)[at] for at in members]
                for walk, name in zip(walks, names, strict=True):
                    rows["alone"] += tally(walk.recording, [walk], [name], recogniser)
                for headway_s in options.headways:
                    for between, by_first_foot in (("bodies", False), ("first feet", True)):
                        queue = in_file(walks, headway_s, by_first_foot)
                        rows[f"{headway_s} s, {between}"] += tally(*queue, names, recogniser)
    for row, counts in rows.items():
        print(f"{row:19}{dict(counts.most_common())}")


if __name__ == "__main__":
    main()
