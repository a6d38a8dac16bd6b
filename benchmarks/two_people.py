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
    walks = [
        walk_over(strides, FLOORS[floor], RATE_HZ, random, route)
        for strides, route in zip(people, routes, strict=True)
    ]
    return overlaid(walks, [0, random.uniform(*delays_s)])


def overlaid(
    walks: list[SimulatedCrossing], starts_s: Iterable[float]
) -> tuple[RecordedLoads, list[SimulatedCrossing]]:
    """Return the walks on one floor, and each alone with its feet on the common clock."""
    delayed = [(round(at_s * RATE_HZ), walk) for at_s, walk in zip(starts_s, walks, strict=True)]
    samples = max(delay + len(walk.recording.loads) for delay, walk in delayed)
    loads, later = np.zeros((samples, *walks[0].recording.loads.shape[1:])), []
    for delay, walk in delayed:
        loads[delay : delay + len(walk.recording.loads)] += walk.recording.loads
        later.append(walk._replace(feet=[(start + delay, foot) for start, foot in walk.feet]))
    return RecordedLoads(walks[0].recording.layout, loads), later


def owner_of(step: Step, walks: list[SimulatedCrossing], recording: RecordedLoads) -> int | None:
    """Return whose foot the step is, or None if it holds more than any one person gave."""
    first = round(step.start_s * RATE_HZ - (len(step.loads) - step_samples(step)) / 2)
    plate = recording.layout.plates[step.plate - 1]
    reach_m = np.array(plate.size_m) / 2 + HALF_FOOT_M
    fz_n, found = step.loads[:, FZ], []
    samples = first + np.arange(len(fz_n))
    for person, walk in enumerate(walks):
        feet_n = [
            np.interp(samples - start, np.arange(len(foot.force_n)), foot.force_n[:, FZ], 0, 0)
            for start, foot in walk.feet
        ]
        for (_, foot), true_n in zip(walk.feet, feet_n, strict=True):
            # The tip of a foot is all in double support, and may hold some of the other foot.
            own_n = true_n if step.whole else sum(feet_n)
            excess = (fz_n - own_n).clip(0).sum() / fz_n.sum()
            away_m = np.abs(foot.cop_m.mean(axis=0) - plate.centre_m)  # for two who are in step
            if excess < MOST_EXCESS and all(away_m < reach_m) and (true_n > 0).mean() > 0.5:
                found.append((np.abs(fz_n - true_n).sum() / fz_n.sum() + away_m[0], person))
    return min(found)[1] if found else None


def step_samples(step: Step) -> int:
    return round((step.end_s - step.start_s) * RATE_HZ)


def verdict(
    recording: RecordedLoads, walks: list[SimulatedCrossing], recogniser: Recogniser
) -> str:
    outcomes, decider = list(track(blocks_of(recording))), recogniser.follow()
    owners, blends = defaultdict(set), set()
    for walk in outcomes:
        if isinstance(walk, Pass):
            people, line = owners[walk.crossing], decider.decide(walk)
            people |= {owner_of(step, walks, recording) for step in walk.steps}
            if len(people) > 1 or None in people:
                named = line.person and not line.repeated
                blends.add("named blend" if named else "blend without a name")
    if blends:
        return max(blends)
    if len(set().union(*owners.values())) == 2:
        return "two crossings"
    if any(getattr(outcome, "reason", None) == reasons.TWO_PEOPLE for outcome in outcomes):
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
            counts = Counter(verdict(*trial, recogniser) for trial in tried)
            print(f"{floor:6}{way:9}{dict(counts.most_common())}", flush=True)


if __name__ == "__main__":
    main()
