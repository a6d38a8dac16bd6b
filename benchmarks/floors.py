"""Lays real steps on simulated floors, and counts the crossings that are answered and named.

Each person enrols with five crossings of a floor and is then sought in five others, once while
enrolled and once as a stranger. No model has seen the people whom it is tested on.
"""

import argparse
import csv
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

import numpy as np

from benchmarks import door
from benchmarks.door import GAITREC_FOLDS
from benchmarks.real_steps import gaitrec_people, two_paces
from testbed.real_steps import RATE_HZ, footfalls_of, lay
from treadid.gait.analysis import analyse
from treadid.gait.step import Pass
from treadid.recognition.recogniser import Recogniser
from treadid.recordings import read_recording
from treadid.signals import ChannelSet, Layout, Plate, RecordedLoads
from treadid.simulator.crossing import EMPTY_FLOOR_S, Route, measure
from treadid.simulator.floors import FLOORS
from treadid.simulator.foot import SOLES, plate_loads
from treadid.simulator.tiles import on_tiles

CROSSINGS = 5
GAITREC_ENROLLED = 3
TILES = {"cells 320": 320.0, "cells 80": 80.0}
ROWS = ("aimed", *FLOORS, *TILES)

Crossings = list[list[Pass]]


@dataclass(frozen=True)
class Cohort:
    """Each person's passes to enrol and to seek, and the model for each group that is tested."""

    people: dict[str, tuple[list[Pass], list[Pass]]]
    models: dict[tuple[str, ...], Path | None]
    channels: ChannelSet  # those that were measured, not invented


def unmet_models(people: Sequence[str], folder: Path) -> dict[tuple[str, ...], Path | None]:
    models = {}
    for fold, (tested, model) in enumerate(door.unmet_models(people)):
        models[tuple(tested)] = path = folder / f"without-{fold}.onnx"
        path.write_bytes(model.content)
    return models


def walks(folder: Path) -> Iterator[Cohort]:
    """Enrolled at the preferred pace and sought at a fast one, each with one real stride."""
    people = {name: tuple(own) for name, own in two_paces().items()}
    yield Cohort(people, unmet_models(list(people), folder), ChannelSet.SIX_AXIS)


def gaitrec(_: Path, folds=GAITREC_FOLDS, equal_weights=True) -> Iterator[Cohort]:
    """Every crossing chains different real steps. The shipped model was not fitted to them."""
    for fold in folds:
        people = {
            name: (own[:GAITREC_ENROLLED], own[GAITREC_ENROLLED:])
            for name, own in gaitrec_people(fold, equal_weights).items()
        }
        yield Cohort(people, {tuple(people): None}, ChannelSet.FORCES)


def aimed(passes: list[Pass], random: np.random.Generator) -> RecordedLoads:
    """One of the passes, with a plate under each foot."""
    plate = Plate((0, 0), (1, 1))
    first, second = islice(footfalls_of(passes, random, RATE_HZ), 2)
    feet = [
        (round((EMPTY_FLOOR_S + delay_s) * RATE_HZ), plate_loads(stride.foot, [plate]) * on)
        for stride, delay_s, on in ((first, 0, [[1], [0]]), (second, first.step_s, [[0], [1]]))
    ]
    return measure(feet, Layout(RATE_HZ, (Plate(),) * 2, simulated=True), random)


def cross(row: str, passes: list[Pass], seed: int, channels: ChannelSet) -> list[Pass]:
    random = np.random.default_rng(seed)
    route = Route(sole=SOLES[seed % len(SOLES)])
    if row == "aimed":
        recording = aimed(passes, random)
    elif row in TILES:
        recording = on_tiles(lay(passes, FLOORS["four"], random, route), TILES[row])
    else:
        recording = lay(passes, FLOORS[row], random, route)
    found = analyse(recording).passes
    steps = {s: replace(s, channels=s.channels & channels) for walk in found for s in walk.steps}
    return [replace(walk, steps=tuple(steps[step] for step in walk.steps)) for walk in found]


def tally(
    enrolled: dict[str, Crossings], sought: dict[str, Crossings], model: Path | None
) -> Counter[str]:
    counts: Counter[str] = Counter()
    with tempfile.TemporaryDirectory() as home, Recogniser.open(home) as recogniser:
        recogniser.use_model(model)

        def enrol(name: str) -> None:
            passes = [walk for walks in enrolled[name] for walk in walks if len(walk.steps) == 2]
            if passes:
                recogniser.enroll(name, passes, force=True)

        def lines(walks: list[Pass]) -> list:
            decider = recogniser.follow()
            return [decider.decide(walk, 1) for walk in walks]

        for name in enrolled:
            enrol(name)
        for name, crossings in sought.items():
            for walks in crossings:
                answer = lines(walks)[-1] if walks else None
                counts["crossings"] += 1
                if answer is None or not answer.candidates:
                    counts["no answer"] += 1
                else:
                    counts["first"] += answer.candidates[0].person == name
                    counts["named"] += answer.person == name
            if person := recogniser.store.find(name):
                recogniser.store.forget(person.id)
            counts["stranger"] += sum(any(line.person for line in lines(w)) for w in crossings)
            enrol(name)
    return counts


def measure_row(row: str, cohort: Cohort, enrolled_on: str, repeats: int) -> Counter[str]:
    enrolled, sought = {}, {}
    for number, (name, (earlier, later)) in enumerate(cohort.people.items()):
        seeds = range(1000 * number, 1000 * number + CROSSINGS + repeats)
        enrolled[name] = [
            cross(enrolled_on, earlier, s, cohort.channels) for s in seeds[:CROSSINGS]
        ]
        sought[name] = [cross(row, later, seed, cohort.channels) for seed in seeds[CROSSINGS:]]
    return tally_unmet(enrolled, sought, cohort.models)


def measure_files(index: Path, folder: Path) -> Iterator[tuple[str, Counter[str]]]:
    """Take another generator's crossings of the walks: `file`, `layout`, `person` and `role`."""
    found = defaultdict(lambda: defaultdict(lambda: defaultdict(list)))
    with index.open(encoding="utf-8") as file:
        for row in csv.DictReader(file):
            passes = analyse(read_recording(index.parent / row["file"])).passes
            found[row["layout"]][row["role"]][row["person"]].append(passes)
    models = unmet_models(list(two_paces()), folder)
    for layout, roles in found.items():
        yield layout, tally_unmet(roles["enrol"], roles["query"], models)


def tally_unmet(
    enrolled: dict[str, Crossings],
    sought: dict[str, Crossings],
    models: dict[tuple[str, ...], Path | None],
) -> Counter[str]:
    counts: Counter[str] = Counter()
    for tested, model in models.items():
        counts += tally(enrolled, {name: sought[name] for name in tested}, model)
    return counts


def report(row: str, counts: Counter[str]) -> None:
    keys = ("no answer", "first", "named", "stranger")
    shares = "".join(f"  {key} {100 * counts[key] / counts['crossings']:5.1f}" for key in keys)
    print(f"{row:10}{counts['crossings']:5} crossings, %:{shares}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", help="walks, gaitrec, or the index.csv of crossings in files")
    parser.add_argument("--floors", nargs="+", choices=ROWS, default=ROWS)
    parser.add_argument("--enrol-aimed", action="store_true", help="enrol from aimed walks instead")
    parser.add_argument(
        "--repeats", type=int, default=CROSSINGS, help="crossings to seek a person in"
    )
    parser.add_argument("--folds", nargs="+", type=int, default=GAITREC_FOLDS, help="of gaitrec")
    parser.add_argument("--equal-weights", action="store_true", help="of gaitrec's people")
    options = parser.parse_args()
    sources = {
        "walks": walks,
        "gaitrec": lambda folder: gaitrec(folder, options.folds, options.equal_weights),
    }
    with tempfile.TemporaryDirectory() as folder:
        models = Path(folder)
        if options.data not in sources:
            for layout, counts in measure_files(Path(options.data), models):
                report(layout, counts)
            return
        cohorts = list(sources[options.data](models))
        for row in options.floors:
            enrolled_on = "aimed" if options.enrol_aimed else row
            each = (measure_row(row, cohort, enrolled_on, options.repeats) for cohort in cohorts)
            report(row, sum(each, Counter()))


if __name__ == "__main__":
    main()
