import pytest

from tests.recognition.walkers import STRANGER, lone, pass_of, walker
from treadid.gait.analysis import analyse
from treadid.recognition.learning import MAX_CONFIRMED_PASSES
from treadid.recognition.review import review_event, undo_review
from treadid.simulator.floors import FLOORS


def origins(recogniser, person_id):
    return [stored.origin for stored in recogniser.store.passes(person_id)]


def test_only_confirmed_passes_join_a_template_and_reversibly(recogniser):
    walk = pass_of(0, 9, speed=0.9)
    before = recogniser.identify(walk)
    assert recogniser.store.named("Ada").passes == 3
    pass_id = recogniser.confirm(before.person_id, walk)
    assert recogniser.identify(walk).score > before.score
    recogniser.store.remove_pass(before.person_id, pass_id)
    assert recogniser.identify(walk).score == pytest.approx(before.score, abs=1e-6)


def test_confirmed_passes_are_bounded_and_never_displace_enrolled_ones(recogniser):
    ada = recogniser.store.named("Ada").id
    confirmed = [recogniser.confirm(ada, pass_of(0, 9)) for _ in range(MAX_CONFIRMED_PASSES + 2)]
    kept = recogniser.store.passes(ada)
    assert [stored.origin for stored in kept[:3]] == ["enrolled"] * 3
    assert [stored.id for stored in kept[3:]] == confirmed[2:]


def test_a_far_pass_never_joins(recogniser):
    ada = recogniser.store.named("Ada").id
    assert [recogniser.confirm(ada, pass_of(STRANGER, seed)) for seed in (1, 2, 9)] == [None] * 3
    assert origins(recogniser, ada) == ["enrolled"] * 3


def test_a_template_cannot_be_walked_over_to_someone_else(recogniser):
    ada = recogniser.store.named("Ada").id
    recogniser.store.add_passes(ada, [pass_of(STRANGER, 1)] * MAX_CONFIRMED_PASSES, "confirmed")
    assert [recogniser.identify(pass_of(n, 9)).person for n in (0, STRANGER)] == ["Ada", None]


@pytest.fixture
def learner(recogniser):
    return recogniser.store.add_person("Di", entry="learning").id


def test_three_agreeing_walks_enrol_a_member_with_a_card(recogniser, learner):
    for walk in (pass_of(STRANGER, 1), pass_of(1, 9), pass_of(STRANGER, 2)):
        recogniser.confirm(learner, walk)
    assert recogniser.identify(pass_of(STRANGER, 9)).person is None
    assert recogniser.confirm(learner, pass_of(STRANGER, 4))
    assert origins(recogniser, learner) == ["enrolled"] * 3
    assert [recogniser.identify(pass_of(n, 9)).person for n in (STRANGER, 1)] == ["Di", "Ben"]
    assert not recogniser.store.get(learner).card_only


def test_a_member_who_borrows_the_card_is_not_learnt_as_its_holder(recogniser, learner):
    for seed in (7, 8, 9):
        recogniser.confirm(learner, pass_of(0, seed))
    assert "enrolled" not in origins(recogniser, learner)


def test_nothing_is_kept_of_a_member_who_wants_only_a_card(recogniser):
    member = recogniser.store.add_person("Di", entry="card_only").id
    assert recogniser.confirm(member, pass_of(STRANGER, 1)) is None
    assert origins(recogniser, member) == []


def test_calling_a_walker_a_stranger_can_be_undone(recogniser):
    events = recogniser.store.events
    event = events.append(recogniser.identify(pass_of(0, 9)), keep_steps=True)
    review_event(recogniser, event.id, None)
    assert undo_review(recogniser, event.id).has_steps
    assert review_event(recogniser, event.id, "Ada").pass_id


def test_lone_steps_enrol_a_member_only_when_they_make_three_strides(recogniser, learner):
    for seed in range(1, 7):
        assert recogniser.store.get(learner).card_only
        recogniser.confirm(learner, lone(pass_of(STRANGER, seed), seed % 2))
    assert not recogniser.store.get(learner).card_only


def test_the_passes_of_one_crossing_agree_only_as_one_walk(recogniser, learner):
    passes = analyse(walker(STRANGER).cross(FLOORS["four"], 0)).passes
    for walk in [*passes, pass_of(STRANGER, 1)]:
        recogniser.confirm(learner, walk)
    assert len(passes) >= 2
    assert recogniser.store.get(learner).card_only
