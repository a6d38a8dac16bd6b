"""People in single file, and when each one's crossing is over."""

import itertools
from collections import defaultdict

import numpy as np
import pytest

from benchmarks import queues, two_people
from benchmarks.real_steps import gaitrec_people
from testbed.real_steps import RATE_HZ
from testbed.steps import stream, summary, timeline
from treadid.gait.analysis import analyse
from treadid.gait.step import Pass
from treadid.signals import FZ
from treadid.simulator.crossing import EMPTY_FLOOR_S

PROMPT_S = 0.4


@pytest.fixture(scope="module")
def people(data):
    return list(gaitrec_people(3, equal_weights=False).values())


def steps_by_crossing(passes):
    steps = defaultdict(dict)
    for walk in passes:
        steps[walk.crossing] |= {step.start_s: step for step in walk.steps}
    return [list(each.values()) for _, each in sorted(steps.items())]


@pytest.mark.parametrize("floor", ["four", "grid"])
def test_each_in_a_queue_gets_the_crossing_that_they_would_alone(people, floor):
    for _, walks in queues.queues(people, floor, 4):
        recording, _ = queues.in_file(walks, 1.5)
        results = stream(recording, [])
        assert all(isinstance(result, Pass) for result in results)
        for steps, walk in zip(steps_by_crossing(results), walks, strict=True):
            (alone,) = steps_by_crossing(analyse(walk.recording).passes)
            peaks_n = [[step.peak_n for step in each if step.whole] for each in (steps, alone)]
            np.testing.assert_allclose(*peaks_n, rtol=0.02)


@pytest.mark.slow
def test_most_in_a_close_queue_are_told_apart_and_none_are_blended(people):
    count = apart = 0
    for _, alone in queues.queues(people, "four", 10):
        recording, walks = queues.in_file(alone, 1.0)
        owners = [
            {two_people.owner_of(step, walks, recording) for step in steps}
            for steps in steps_by_crossing(analyse(recording).passes)
        ]
        assert all(len(each) == 1 and None not in each for each in owners)
        count, apart = count + len(walks), apart + len(set().union(*owners))
    assert apart > 0.85 * count


@pytest.mark.parametrize("headway_s", [0.3, 0.8, 1.5])
def test_a_queue_comes_out_alike_in_any_blocks_and_from_a_file(people, headway_s):
    for _, walks in queues.queues(people, "four", 3):
        recording, _ = queues.in_file(walks, headway_s)
        whole = stream(recording, [])
        for size in (7, 50, 333):
            cut = stream(recording, range(0, len(recording.loads), size))
            assert summary(cut) == summary(whole)
        passes = [result for result in whole if isinstance(result, Pass)]
        assert summary(analyse(recording).passes) == summary(passes)


def test_a_crossing_is_over_soon_after_its_walker_has_left_though_another_follows(people):
    for _, walks in queues.queues(people, "four", 3):
        recording, walks = queues.in_file(walks, 1.5)
        for span, walk in zip(timeline(recording), walks, strict=True):
            steps = analyse(walk.recording).steps
            delay_s = walk.feet[0][0] / RATE_HZ - EMPTY_FLOOR_S
            assert span.began_s < delay_s + min(step.end_s for step in steps) + 0.1
            assert span.ended_s < delay_s + max(step.end_s for step in steps) + PROMPT_S


def test_two_abreast_get_one_prompt_rejection(people):
    rejected = 0
    for recording, _ in two_people.trials(people, "four", "beside", 12):
        spans = timeline(recording)
        results = list(itertools.chain.from_iterable(span.results for span in spans))
        rejections = [each.reason for each in results if not isinstance(each, Pass)]
        assert rejections in ([], ["two_people"])
        rejected += len(rejections)
        last_s = np.flatnonzero(recording.loads[..., FZ].max(axis=1) > 50)[-1] / RATE_HZ
        assert max(span.ended_s for span in spans) < last_s + PROMPT_S
    assert rejected >= 10


@pytest.mark.slow
def test_a_walker_whose_feet_are_separated_badly_is_not_two_people(people):
    for seed in range(100):
        walk = queues.walked(people[seed % len(people)], "four", np.random.default_rng(seed))
        results = stream(walk.recording, [])
        assert {(type(each), each.crossing) for each in results} == {(Pass, 1)}, seed
