"""Counts how often enrolment and learning keep a person's own crossings, and turn away another's.

Each crossing is another real pass of gaitrec140, laid on a simulated floor. Nobody else is
enrolled, and all weigh and step alike, so only their gait tells them apart.
"""

import argparse
import tempfile
from collections import defaultdict
from itertools import chain

import numpy as np

from benchmarks.floors import GAITREC_FOLDS, ROWS, cross, gaitrec
from treadid.model.runtime import Model
from treadid.recognition.capture import SupervisedEnrolment
from treadid.recognition.enrolment import Assessment, passes_to_enrol
from treadid.recognition.recogniser import Recogniser
from treadid.recognition.roster import Roster


def crossings_of_people(row, folds):
    """Yield the usable crossings of each person who has at least four."""
    for cohort in gaitrec(folds):
        for number, (earlier, later) in enumerate(cohort.people.values()):
            found = (
                cross(row, [real], 1000 * number + place, cohort.channels)
                for place, real in enumerate(earlier + later)
            )
            if len(crossings := list(filter(None, map(passes_to_enrol, found)))) >= 4:
                yield crossings


def trials(roster, own, other):
    """Yield the name of each trial, and whether it happened. `other` is an intruder."""

    def advice(crossings, earlier=()):
        assessment = Assessment(roster, 1, None, list(chain(*earlier)))
        return assessment.advise(list(chain(*crossings)))

    kept = advice(own).kept
    yield from (("own walk left out", crossing[0] not in kept) for crossing in own)
    yield "intruder left out", other[0][0] not in advice([*own[:3], other[0]]).kept
    yield "own walks refused under their name", advice(own[3:], own[:3]).other_walker
    yield "another's refused under it", advice(other[:3], own[:3]).other_walker


def console_trials(recogniser, own, other):
    """As `trials`, for crossings that come one by one while an operator watches."""

    def counted(crossings):
        supervised = SupervisedEnrolment(recogniser, "Newcomer")
        for crossing in crossings:
            supervised.add(crossing)
            supervised.review()
        return len(supervised.counted)

    yield "console: three own walks need a click", counted(own[:3]) < 3
    yield "console: passer-by after one counts", counted([own[0], other[0]]) == 2


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--floors", nargs="+", choices=ROWS, default=["aimed", "four"])
    parser.add_argument("--folds", nargs="+", type=int, default=GAITREC_FOLDS)
    options = parser.parse_args()
    roster = Roster(Model.shipped())
    for row in options.floors:
        people, outcomes = list(crossings_of_people(row, options.folds)), defaultdict(list)
        for place, own in enumerate(people):
            other = people[place - 1]
            with tempfile.TemporaryDirectory() as home, Recogniser.open(home) as recogniser:
                watched = list(console_trials(recogniser, own, other))
            for what, happened in (*trials(roster, own, other), *watched):
                outcomes[what].append(happened)
        for what, happened in outcomes.items():
            print(f"{row:8}{what:40}{100 * np.mean(happened):5.1f}% of {len(happened)}", flush=True)


if __name__ == "__main__":
    main()
