"""Sends two people over a floor at once, and counts the crossings that blend their steps."""

import argparse
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import product

import numpy as np

from benchmarks.real_steps import gaitrec_people
from testbed.real_steps import RATE_HZ, footfalls_of
from treadid.gait import reasons
from treadid.gait.analysis import blocks_of, track
from treadid.gait.step import Pass, Step
from treadid.recognition.recogniser import Recogniser
from treadid.signals import FZ, ChannelSet, RecordedLoads
from treadid.simulator.crossing import HALF_FOOT_M, Footfall, Route, SimulatedCrossing, walk_over
from treadid.simulator.floors import FLOORS

ABREAST_M = 0.22  # each one's line, from the middle of the floor
# The two routes, and the range of the second person's delay in seconds.
WAYS = {
    "behind": (Route("+y"), Route("+y"), (0.5, 2.0)),
    "beside": (Route("+y", 0.03, line_m=-ABREAST_M), Route("+y", 0.03, line_m=ABREAST_M), (0, 0.5)),
    "meeting": (Route("+y", 0.03, line_m=ABREAST_M), Route("-y", 0.03, line_m=-ABREAST_M), (0, 2)),
}
WEIGHTS = (0.75, 1.25)  # times the one that gaitrec140's curves are given
MOST_EXCESS = 0.1  # of a step's impulse, beyond what one true foot gave


def together(
    people: list[Iterator[Footfall]], floor: str, way: str, random: np.random.Generator
) -> tuple[RecordedLoads, list[SimulatedCrossing]]:
    *routes, delays_s = WAYS[way]
    crossings = [
        walk_over(strides, FLOORS[floor], RATE_HZ, random, route)
        for strides, route in zip(people, routes, strict=True)
    ]
    return overlaid(crossings, [0, random.uniform(*delays_s)])


def overlaid(
    crossings: list[SimulatedCrossing], starts_s: Iterable[float]
) -> tuple[RecordedLoads, list[SimulatedCrossing]]:
    """Return the crossings on one floor, and each alone with its feet on the common clock."""
    delayed = [
        (round(at_s * RATE_HZ), crossing)
        for at_s, crossing in zip(starts_s, crossings, strict=True)
    ]
    samples = max(delay + len(crossing.recording.loads) for delay, crossing in delayed)
    loads, later = np.zeros((samples, *crossings[0].recording.loads.shape[1:])), []
    for delay, crossing in delayed:
        loads[delay : delay + len(crossing.recording.loads)] += crossing.recording.loads
        later.append(
            crossing._replace(feet=[(start + delay, foot) for start, foot in crossing.feet])
        )
    return RecordedLoads(crossings[0].recording.layout, loads), later


def owner_of(
    step: Step, crossings: list[SimulatedCrossing], recording: RecordedLoads
) -> int | None:
    """Return whose foot the step is, or None if it holds more than any one person gave."""
    first = round(step.start_s * RATE_HZ - (len(step.loads) - step_samples(step)) / 2)
    plate = recording.layout.plates[step.plate - 1]
    reach_m = np.array(plate.size_m) / 2 + HALF_FOOT_M
    fz_n, found = step.loads[:, FZ], []
    samples = first + np.arange(len(fz_n))
    for person, crossing in enumerate(crossings):
        feet_n = [
            np.interp(samples - start, np.arange(len(foot.force_n)), foot.force_n[:, FZ], 0, 0)
            for start, foot in crossing.feet
        ]
        for (_, foot), true_n in zip(crossing.feet, feet_n, strict=True):
            # The tip of a foot is all in double support, and may hold some of the other foot.
            own_n = true_n if step.whole else sum(feet_n)
            excess = (fz_n - own_n).clip(0).sum() / fz_n.sum()
            away_m = np.abs(foot.cop_m.mean(axis=0) - plate.centre_m)  # for two who are in step
            if excess < MOST_EXCESS and all(away_m < reach_m) and (true_n > 0).mean() > 0.5:
                found.append((np.abs(fz_n - true_n).sum() / fz_n.sum() + away_m[0], person))
    return min(found)[1] if found else None


def step_samples(step: Step) -> int:
    return round((step.end_s - step.start_s) * RATE_HZ)


def classify(
    recording: RecordedLoads, crossings: list[SimulatedCrossing], recogniser: Recogniser
) -> str:
    """Say what became of two people who crossed at once. A blend holds steps of both."""
    results, decider = list(track(blocks_of(recording))), recogniser.new_decider()
    owners, blends = defaultdict(set), set()
    for result in results:
        if isinstance(result, Pass):
            people, line = owners[result.crossing], decider.decide(result)
            people |= {owner_of(step, crossings, recording) for step in result.steps}
            if len(people) > 1 or None in people:
                named = line.person and not line.repeated
                blends.add("named blend" if named else "blend without a name")
    if blends:
        return max(blends)
    if len(set().union(*owners.values())) == 2:
        return "two crossings"
    if any(getattr(result, "reason", None) == reasons.TWO_PEOPLE for result in results):
        return "two_people"
    return "one crossing" if owners else "another rejection"


def enrol(recogniser: Recogniser, fold: int) -> dict[str, list[Pass]]:
    """Give everyone a weight, enrol three of their passes, and return the others."""
    people = gaitrec_people(fold)
    for (name, own), weight in zip(people.items(), np.linspace(*WEIGHTS, len(people)), strict=True):
        own[:] = [Pass(tuple(replace(s, loads=weight * s.loads) for s in w.steps)) for w in own]
        steps = [tuple(replace(s, channels=ChannelSet.FORCES) for s in w.steps) for w in own[:3]]
        recogniser.enroll(name, list(map(Pass, steps)), force=True)
    return {name: own[3:] for name, own in people.items()}


def trials(
    people: list[list[Pass]], floor: str, way: str, count: int
) -> Iterator[tuple[RecordedLoads, list[SimulatedCrossing]]]:
    for seed in range(count):
        random = np.random.default_rng(seed)
        pair = random.choice(len(people), 2, replace=False)
        yield together(
            [footfalls_of(people[at], random, RATE_HZ) for at in pair], floor, way, random
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=100, help="for each floor and way")
    parser.add_argument("--fold", type=int, default=3, help="of gaitrec140")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as home, Recogniser.open(home) as recogniser:
        people = list(enrol(recogniser, options.fold).values())
        for floor, way in product(("two", "four", "long"), WAYS):
            tried = trials(people, floor, way, options.trials)
            counts = Counter(classify(*trial, recogniser) for trial in tried)
            print(f"{floor:6}{way:9}{dict(counts.most_common())}", flush=True)


if __name__ == "__main__":
    main()
