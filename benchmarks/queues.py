"""Sends queues over a floor in single file, and compares each person with their crossing alone."""

import argparse
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from benchmarks.real_steps import STANCE_S
from benchmarks.two_people import enrol, overlaid, owner_of
from testbed.real_steps import RATE_HZ, footfalls_of
from testbed.soles import SOLES
from treadid.gait.analysis import blocks_of, results_of
from treadid.gait.step import Pass, Rejection
from treadid.gait.tracker import GaitTracker
from treadid.recognition.recogniser import Recogniser
from treadid.signals import RecordedLoads
from treadid.simulator.crossing import Route, SimulatedCrossing, walk_over
from treadid.simulator.floors import FLOORS

LENGTHS = (3, 8)
STANCES_S = (0.6, 0.75)


def paced(real: Pass, stance_s: float) -> Pass:
    """Return the same pass, walked faster or slower."""
    slower = stance_s / STANCE_S
    return Pass(
        tuple(
            replace(
                s, rate_hz=s.rate_hz / slower, start_s=s.start_s * slower, end_s=s.end_s * slower
            )
            for s in real.steps
        )
    )


def walked(passes: list[Pass], floor: str, random: np.random.Generator) -> SimulatedCrossing:
    stance_s, sole = random.uniform(*STANCES_S), SOLES[random.integers(len(SOLES))]
    footfalls = footfalls_of([paced(real, stance_s) for real in passes], random, RATE_HZ)
    return walk_over(footfalls, FLOORS[floor], RATE_HZ, random, Route("+y", sole=sole))


def at_middle_s(crossing: SimulatedCrossing) -> float:
    """Return when the body passes the middle of the floor. It is over each foot in mid-stance."""
    places_m = [foot.cop_m[:, 1].mean() for _, foot in crossing.feet]
    samples = [start + len(foot.cop_m) / 2 for start, foot in crossing.feet]
    return float(np.interp(0, places_m, samples)) / RATE_HZ


def in_file(
    crossings: list[SimulatedCrossing], headway_s: float, by_first_foot: bool = False
) -> tuple[RecordedLoads, list[SimulatedCrossing]]:
    """Return the crossings as one queue, and each alone with its feet on the common clock.

    The headway is between the bodies in the middle of the floor, or else between the first feet.
    """
    starts_s = headway_s * np.arange(len(crossings), dtype=float)
    if not by_first_foot:
        starts_s -= [at_middle_s(crossing) for crossing in crossings]
    return overlaid(crossings, starts_s - starts_s.min())


def queues(
    people: list[list[Pass]], floor: str, count: int
) -> Iterator[tuple[list[int], list[SimulatedCrossing]]]:
    for seed in range(count):
        random = np.random.default_rng(seed)
        members = random.choice(len(people), random.integers(*LENGTHS, endpoint=True), False)
        yield members.tolist(), [walked(people[at], floor, random) for at in members]


def tally(
    recording: RecordedLoads,
    crossings: list[SimulatedCrossing],
    names: list[str],
    recogniser: Recogniser,
) -> Counter[str]:
    counts, decider = Counter(people=len(crossings)), recogniser.new_decider()
    owners, steps, answers = defaultdict(set), set(), {}
    for result in results_of(GaitTracker(), blocks_of(recording)):
        if isinstance(result, Rejection):
            counts[result.reason] += 1
        else:
            owners[result.crossing] |= {
                owner_of(step, crossings, recording) for step in result.steps
            }
            steps |= {(step.start_s, step.plate) for step in result.steps}
            answers[result.crossing] = decider.decide(result).person
    counts["steps"] = len(steps)
    counts["blends"] = sum(len(people) > 1 or None in people for people in owners.values())
    for person, name in enumerate(names):
        own = [number for number, people in owners.items() if person in people]
        counts["one own crossing"] += len(own) == 1 and owners[own[0]] == {person}
        counts["split"] += len(own) > 1
        counts["named"] += any(answers[number] == name for number in own)
        counts["misnamed"] += any(answers[number] not in (name, None) for number in own)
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
            for members, crossings in queues(list(people.values()), options.floor, options.queues):
                names = [list(people)[at] for at in members]
                for crossing, name in zip(crossings, names, strict=True):
                    rows["alone"] += tally(crossing.recording, [crossing], [name], recogniser)
                for headway_s in options.headways:
                    for between, by_first_foot in (("bodies", False), ("first feet", True)):
                        queue = in_file(crossings, headway_s, by_first_foot)
                        rows[f"{headway_s} s, {between}"] += tally(*queue, names, recogniser)
    for row, counts in rows.items():
        print(f"{row:19}{dict(counts.most_common())}")


if __name__ == "__main__":
    main()
