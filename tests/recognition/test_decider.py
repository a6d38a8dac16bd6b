from dataclasses import replace

import pytest

from tests.recognition.walkers import STRANGER, lone, one_crossing, pass_of, walker
from treadid.gait.analysis import analyse
from treadid.recognition.decider import KEPT_PASSES, LONE_LOOK_FACTOR
from treadid.recognition.probes import crossing_probe
from treadid.simulator.floors import FLOORS


def lines(recogniser, passes):
    decider = recogniser.new_decider()
    return [decider.decide(walk) for walk in passes]


def test_the_passes_of_a_crossing_are_fused(recogniser):
    passes = one_crossing(pass_of(0, 8), pass_of(0, 9))
    alone = [recogniser.identify(walk).score for walk in passes]
    first, second = lines(recogniser, passes)
    assert first.score == alone[0]
    assert second.score > max(alone)  # more steps are more evidence
    assert [(line.person, line.repeated) for line in (first, second)] == [
        ("Ada", False),
        ("Ada", True),
    ]
    assert second.walks == tuple(passes)


@pytest.mark.parametrize("by_hand", [False, True])
def test_crossings_of_different_files_never_fuse(recogniser, by_hand):
    passes = [pass_of(0, 9), pass_of(STRANGER, 9), pass_of(1, 9)]
    if by_hand:
        passes = [replace(walk, crossing_id=None) for walk in passes]
    assert {walk.crossing for walk in passes} == {1}
    assert lines(recogniser, passes) == [recogniser.identify(walk) for walk in passes]


def test_people_side_by_side_keep_their_own_crossings(recogniser):
    ada, ben = (one_crossing(pass_of(number, 8), pass_of(number, 9)) for number in (0, 1))
    together = lines(recogniser, [ada[0], ben[0], ada[1], ben[1]])
    assert (together[::2], together[1::2]) == (lines(recogniser, ada), lines(recogniser, ben))


def test_no_later_line_names_someone_else(recogniser):
    passes = one_crossing(pass_of(0, 9), *[pass_of(1, 9)] * 9)
    answers = lines(recogniser, passes)
    assert [line.person for line in answers] == ["Ada"] * 10
    assert [line.repeated for line in answers] == [False] + [True] * 9
    assert all(line.score >= line.threshold for line in answers)


def test_a_crossing_is_named_once_the_evidence_suffices(recogniser):
    answers = lines(recogniser, one_crossing(pass_of(STRANGER, 9), *[pass_of(1, 9)] * 6))
    named = [line for line in answers if line.person]
    assert (answers[0].person, answers[-1].person) == (None, "Ben")
    assert [line.repeated for line in named] == [False] + [True] * (len(named) - 1)


@pytest.mark.parametrize("change", ["suspend", "forget"])
def test_an_answer_is_not_repeated_for_someone_who_has_gone(recogniser, change):
    first, second = one_crossing(pass_of(0, 8), pass_of(0, 9))
    decider = recogniser.new_decider()
    ada = decider.decide(first).person_id
    if change == "forget":
        recogniser.store.forget(ada)
    else:
        recogniser.store.set_suspended(ada, True)
    line = decider.decide(second, candidates=3)
    assert (line.decision, line.person, line.person_id) == ("unknown", None, None)
    assert line.withheld_id == (ada if change == "suspend" else None)


def test_a_claim_is_checked_against_the_whole_crossing(recogniser):
    ada, ben = (recogniser.store.named(name).id for name in ("Ada", "Ben"))
    walks = lines(recogniser, one_crossing(pass_of(STRANGER, 9), *[pass_of(1, 9)] * 6))[-1].walks
    assert recogniser.verify_crossing(ben, walks[:1]).person is None
    checked = recogniser.verify_crossing(ben, walks)
    assert (checked.person, checked.repeated) == ("Ben", False)
    assert recogniser.verify_crossing(ada, walks).person is None
    assert recogniser.verify_crossing("gone", walks).reason == "nobody_enrolled"


def test_a_step_that_two_passes_share_counts_once(recogniser):
    passes = analyse(walker(0).cross(FLOORS["grid"], seed=7, rate_hz=500)).passes
    whole = {step.start_s for walk in passes for step in walk.steps if step.whole}
    assert len(passes) >= 3
    assert crossing_probe(recogniser.model, passes).shares.count(1) == len(whole)


def test_a_look_at_a_lone_step_uses_up_some_of_the_stranger_rate(recogniser):
    decider = recogniser.new_decider()
    crossing = one_crossing(lone(pass_of(STRANGER, 8)), pass_of(STRANGER, 9))
    last = [decider.decide(walk) for walk in crossing][-1]
    probe = crossing_probe(recogniser.model, crossing)
    (hit,) = recogniser.roster().search(probe, 1)
    assert last.threshold == pytest.approx(hit.threshold(probe, LONE_LOOK_FACTOR, 3))
    assert last.threshold > hit.threshold(probe, 1, 3)


def test_a_crossing_that_never_ends_gets_no_new_chances(recogniser):
    stranger = [pass_of(STRANGER, 9)] * KEPT_PASSES
    answers = lines(recogniser, one_crossing(*stranger, *[pass_of(1, 9)] * 30))
    assert {line.score for line in answers[KEPT_PASSES - 1 :]} == {answers[-1].score}
