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
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from benchmarks import door
from benchmarks.door import GAITREC_FOLDS
from benchmarks.real_steps import gaitrec_people, two_paces
from testbed.real_steps import RATE_HZ, footfalls_of, lay
from testbed.soles import SOLES
from treadid.decision import Decision
from treadid.gait.analysis import analyse
from treadid.gait.step import Pass
from treadid.recognition.enrolment import passes_to_enrol
from treadid.recognition.recogniser import Recogniser
from treadid.recordings import read_recording
from treadid.signals import ChannelSet, Layout, Plate, RecordedLoads
from treadid.simulator.crossing import EMPTY_FLOOR_S, Route, measure
from treadid.simulator.floors import FLOORS
from treadid.simulator.foot import plate_loads
from treadid.simulator.tiles import on_tiles

CROSSINGS = 5
GAITREC_ENROLLED = 3
TILES = {"cells 320": 320.0, "cells 80": 80.0}
ROWS = ("aimed", *FLOORS, *TILES)

Crossings = list[list[Pass]]
# For each group of people, the file of a model that has not met them. None is the shipped model.
Models = dict[tuple[str, ...], Path | None]


class Visits(NamedTuple):
    """Each person's crossings, by name."""

    enrolled: dict[str, Crossings]
    sought: dict[str, Crossings]


@dataclass(frozen=True)
class Cohort:
    """Each person's passes to enrol and to seek, and the model for each group that is tested."""

    people: dict[str, tuple[list[Pass], list[Pass]]]
    models: Models
    channels: ChannelSet  # those that were really measured; the model is shown no others


def unmet_models(people: Sequence[str], folder: Path) -> Models:
    models = {}
    for fold, (tested, model) in enumerate(door.unmet_models(people)):
        models[tuple(tested)] = path = folder / f"without-{fold}.onnx"
        path.write_bytes(model.content)
    return models


def walks(folder: Path) -> Iterator[Cohort]:
    """Enrolled at the preferred pace and sought at a fast one, each with one real stride."""
    people = {name: tuple(own) for name, own in two_paces().items()}
    yield Cohort(people, unmet_models(list(people), folder), ChannelSet.SIX_AXIS)


def gaitrec(folds=GAITREC_FOLDS, equal_weights=True) -> Iterator[Cohort]:
    """Every crossing chains different real steps. The shipped model was not fitted to them."""
    for fold in folds:
        people = {
            name: (own[:GAITREC_ENROLLED], own[GAITREC_ENROLLED:])
            for name, own in gaitrec_people(fold, equal_weights).items()
        }
        yield Cohort(people, {tuple(people): None}, ChannelSet.FORCES)


def aimed(passes: list[Pass], random: np.random.Generator) -> RecordedLoads:
    """Return a recording of one of the passes, with a plate under each foot."""
    plate = Plate((0, 0), (1, 1))
    first, second = islice(footfalls_of(passes, random, RATE_HZ), 2)
    feet = [
        (round((EMPTY_FLOOR_S + delay_s) * RATE_HZ), plate_loads(stride.foot, [plate]) * on)
        for stride, delay_s, on in ((first, 0, [[1], [0]]), (second, first.step_s, [[0], [1]]))
    ]
    return measure(feet, Layout(RATE_HZ, (Plate(),) * 2, simulated=True), random)


def cross(row: str, passes: list[Pass], seed: int, channels: ChannelSet) -> list[Pass]:
    """Lay real passes on the floor of a row, and return the passes that treadid finds there."""
    random = np.random.default_rng(seed)
    route = Route(sole=SOLES[seed % len(SOLES)])
    if row == "aimed":
        recording = aimed(passes, random)
    elif row in TILES:
        recording = on_tiles(lay(passes, FLOORS["four"], random, route), TILES[row])
    else:
        recording = lay(passes, FLOORS[row], random, route)
    found = analyse(recording).passes
    steps = {s: replace(s, channels=s.channels & channels) for pass_ in found for s in pass_.steps}
    return [replace(pass_, steps=tuple(steps[step] for step in pass_.steps)) for pass_ in found]


def cross_floor(row: str, cohort: Cohort, enrolled_on: str, repeats: int = CROSSINGS) -> Visits:
    """Have each person cross one floor to enrol, and then the floor of `row` to be sought."""
    visits = Visits({}, {})
    for number, (name, (earlier, later)) in enumerate(cohort.people.items()):
        seeds = range(1000 * number, 1000 * number + CROSSINGS + repeats)
        visits.enrolled[name] = [
            cross(enrolled_on, earlier, seed, cohort.channels) for seed in seeds[:CROSSINGS]
        ]
        visits.sought[name] = [
            cross(row, later, seed, cohort.channels) for seed in seeds[CROSSINGS:]
        ]
    return visits


def tally(visits: Visits, models: Models, stranger_percent: float = 1) -> Counter[str]:
    """Count the answers to each group's crossings, under the model that has not met that group.

    Each person is sought while enrolled, and again after being forgotten, as a stranger.
    """
    counts: Counter[str] = Counter()
    for tested, model in models.items():
        with tempfile.TemporaryDirectory() as home, Recogniser.open(home) as recogniser:
            recogniser.stranger_percent = stranger_percent
            recogniser.use_model(model)
            for name, crossings in visits.enrolled.items():
                _enrol(recogniser, name, crossings)
            for name in tested:
                for crossing in visits.sought[name]:
                    answer = _decisions(recogniser, crossing)[-1] if crossing else None
                    counts["crossings"] += 1
                    if answer is None or not answer.candidates:
                        counts["no answer"] += 1
                    else:
                        counts["first"] += answer.candidates[0].person == name
                        counts["named"] += answer.person == name
                if person := recogniser.store.find(name):
                    recogniser.store.forget(person.id)
                for crossing in visits.sought[name]:
                    decisions = _decisions(recogniser, crossing)
                    counts["stranger"] += any(decision.person for decision in decisions)
                _enrol(recogniser, name, visits.enrolled[name])
    return counts


def _enrol(recogniser: Recogniser, name: str, crossings: Crossings) -> None:
    if passes := passes_to_enrol(chain.from_iterable(crossings)):
        recogniser.enroll(name, passes, force=True)


def _decisions(recogniser: Recogniser, crossing: list[Pass]) -> list[Decision]:
    decider = recogniser.new_decider()
    return [decider.decide(pass_, candidates=1) for pass_ in crossing]


def measure_files(index: Path, folder: Path) -> Iterator[tuple[str, Counter[str]]]:
    """Tally crossings that another program simulated from the walks' people.

    Their index has the columns `file`, `layout`, `person` and `role`.
    """
    found = defaultdict(lambda: defaultdict(lambda: defaultdict(list)))
    with index.open(encoding="utf-8") as file:
        for row in csv.DictReader(file):
            passes = analyse(read_recording(index.parent / row["file"])).passes
            found[row["layout"]][row["role"]][row["person"]].append(passes)
    models = unmet_models(list(two_paces()), folder)
    for layout, roles in found.items():
        yield layout, tally(Visits(roles["enrol"], roles["query"]), models)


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
        "gaitrec": lambda _: gaitrec(options.folds, options.equal_weights),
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
            each = (
                tally(cross_floor(row, cohort, enrolled_on, options.repeats), cohort.models)
                for cohort in cohorts
            )
            report(row, sum(each, Counter()))


if __name__ == "__main__":
    main()
