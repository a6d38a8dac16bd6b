"""People who do not aim are enrolled and named."""

import pytest

from benchmarks import floors
from tests.recognition.walkers import NAMES, STRANGER, walker
from treadid.gait.analysis import analyse
from treadid.simulator.floors import FLOORS


def answer(recogniser, recording):
    decider = recogniser.follow()
    return [decider.decide(walk) for walk in analyse(recording).passes][-1]


@pytest.mark.parametrize("floor", ["four", "long", "grid"])
def test_those_enrolled_on_aimed_plates_need_not_enrol_again(recogniser, floor):
    for number, name in [*enumerate(NAMES), (STRANGER, None)]:
        recording = walker(number).cross(FLOORS[floor], seed=7, rate_hz=500)
        assert answer(recogniser, recording).person == name


@pytest.fixture(scope="module")
def cohort(data):
    (cohort,) = floors.gaitrec(data, folds=[3])
    people = dict(list(cohort.people.items())[:12])
    return floors.Cohort(people, {tuple(people): None}, cohort.channels)


@pytest.mark.parametrize("floor", ["four", "long"])
def test_real_steps_are_enrolled_and_named_wherever_they_fall(cohort, floor):
    counts = floors.measure_row(floor, cohort, floor, repeats=3)
    assert counts["no answer"] <= 1
    assert counts["first"] >= 0.94 * counts["crossings"]
    assert counts["named"] >= 0.7 * counts["crossings"]
    assert counts["stranger"] == 0
