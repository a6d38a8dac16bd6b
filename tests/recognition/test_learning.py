"""What cards and reviews teach. Simulated walkers show the rules, and not accuracy."""

import time
from datetime import date
from uuid import uuid4

import pytest

from tests.recognition.walkers import STRANGER, lone, pass_of, verify, walker
from treadid.gait.analysis import analyse
from treadid.gallery.clock import DAY_S
from treadid.gallery.people import LearntFrom
from treadid.recognition.impostor_trials import try_impostors
from treadid.recognition.learning import MAX_CONFIRMED_PASSES, SURE_FACTOR, SUSPECT_DAYS
from treadid.recognition.review import review_event, undo_review
from treadid.simulator import Walker
from treadid.simulator.floors import FLOORS

LONG_AGO_DAYS = 60


def origins(recogniser, person_id):
    return [stored.origin for stored in recogniser.store.passes(person_id)]


def time_of(day):
    return time.time() + (day - LONG_AGO_DAYS) * DAY_S


def arrive(recogniser, person_id, *walk, day=0, card="a card"):
    """Have the door learn from a crossing that came with a person's card."""
    with recogniser.store.transaction():
        lesson = LearntFrom(time_of(day), str(uuid4()), card)
        pass_id = recogniser.learning().from_card(person_id, walk, lesson)
    recogniser.refresh()
    return pass_id


def confirms(recogniser, person_id, walk, share=1):
    return recogniser.verify_crossing(person_id, [walk], share).decision == "match"


@pytest.fixture
def ada(recogniser):
    return recogniser.store.named("Ada").id


@pytest.fixture
def learner(recogniser):
    return recogniser.store.add_person("Di", entry="learning").id


def test_a_crossing_beyond_doubt_joins_a_template_and_reversibly(recogniser, ada):
    walk = pass_of(0, 9)
    before = recogniser.identify(walk)
    pass_id = arrive(recogniser, ada, walk)
    assert recogniser.identify(walk).score > before.score
    recogniser.store.remove_passes(ada, [pass_id])
    assert recogniser.identify(walk).score == pytest.approx(before.score, abs=1e-6)


@pytest.mark.slow
def test_confirmed_passes_are_one_a_day_bounded_and_never_displace_enrolled_ones(recogniser, ada):
    days = range(MAX_CONFIRMED_PASSES + 2)
    confirmed = [arrive(recogniser, ada, pass_of(0, 9), day=day) for day in days]
    assert arrive(recogniser, ada, pass_of(0, 8), day=days[-1]) is None
    kept = recogniser.store.passes(ada)
    assert [stored.origin for stored in kept[-3:]] == ["enrolled"] * 3
    assert [stored.id for stored in kept[:-3]] == confirmed[2:]


def test_a_walk_that_does_not_confirm_the_card_teaches_nothing(recogniser, ada):
    assert [arrive(recogniser, ada, pass_of(STRANGER, day), day=day) for day in (1, 2)] == [
        None
    ] * 2
    assert origins(recogniser, ada) == ["enrolled"] * 3


def test_a_template_cannot_be_walked_over_to_someone_else(recogniser, ada):
    recogniser.store.add_passes(ada, [pass_of(STRANGER, 1)] * MAX_CONFIRMED_PASSES, "confirmed")
    assert [recogniser.identify(pass_of(n, 9)).person for n in (0, STRANGER)] == ["Ada", None]


@pytest.mark.parametrize("days", [2, 10])
def test_a_thief_s_lucky_accepts_make_the_next_no_easier(recogniser, ada, days):
    recogniser.stranger_percent = 20  # so that luck is quick to find

    def tries_of(thief):
        return [analyse(thief.walk(seed)).passes[0] for seed in range(8)]

    thieves = (tries_of(Walker(seed, mass_kg=52)) for seed in range(100, 140))
    tries = next(
        tries
        for tries in thieves
        if 2 <= sum(confirms(recogniser, ada, walk) for walk in tries) < len(tries)
    )
    lucky = [walk for walk in tries if confirms(recogniser, ada, walk)][:2]
    assert not any(confirms(recogniser, ada, walk, SURE_FACTOR) for walk in lucky)
    before = [recogniser.verify_crossing(ada, [walk]).score for walk in tries]
    for day in range(days):
        arrive(recogniser, ada, lucky[day % 2], day=day)
    after = [recogniser.verify_crossing(ada, [walk]).score for walk in tries]
    assert after == pytest.approx(before)
    assert origins(recogniser, ada) == ["enrolled"] * 3


def test_a_learner_is_enrolled_by_five_walks_that_agree_on_several_days(recogniser, learner):
    arrive(recogniser, learner, pass_of(1, 9))  # Ben borrowed the card
    for day in range(1, 6):
        assert recogniser.identify(pass_of(STRANGER, 9)).person is None
        arrive(recogniser, learner, pass_of(STRANGER, day), day=day)
    assert origins(recogniser, learner) == ["enrolled"] * 5
    assert [recogniser.identify(pass_of(n, 9)).person for n in (STRANGER, 1)] == ["Di", "Ben"]
    assert not recogniser.store.get(learner).card_only


def test_any_number_of_walks_on_two_days_enrol_nobody(recogniser, learner):
    for seed in range(10):
        arrive(recogniser, learner, pass_of(STRANGER, seed), day=seed // 5)
    assert set(origins(recogniser, learner)) == {"candidate"}


def test_learning_goes_on_while_new_paces_turn_up(recogniser, learner):
    speeds = [1, 1, 1, 1, 1.25, 1, 1.25]
    for day, speed in enumerate(speeds):
        assert recogniser.store.get(learner).learning
        arrive(recogniser, learner, pass_of(STRANGER, day, speed), day=day)
    assert not recogniser.store.get(learner).learning
    assert all(confirms(recogniser, learner, pass_of(STRANGER, 20, speed)) for speed in (1, 1.25))


def test_a_member_who_borrows_the_card_is_not_learnt_as_its_holder(recogniser, learner):
    for day in range(7):
        arrive(recogniser, learner, pass_of(0, 7 + day), day=day)
    assert "enrolled" not in origins(recogniser, learner)


def test_nothing_is_kept_of_a_member_who_wants_only_a_card(recogniser):
    member = recogniser.store.add_person("Di", entry="card_only").id
    assert arrive(recogniser, member, pass_of(STRANGER, 1)) is None
    assert origins(recogniser, member) == []


def test_lone_steps_enrol_a_member_only_when_they_make_five_strides(recogniser, learner):
    for day in range(10):
        assert recogniser.store.get(learner).card_only
        arrive(recogniser, learner, lone(pass_of(STRANGER, day), day % 2), day=day)
    assert not recogniser.store.get(learner).card_only


def test_the_passes_of_one_crossing_agree_only_as_one_walk(recogniser, learner):
    for day in range(4):
        passes = analyse(walker(STRANGER).cross(FLOORS["four"], day)).passes
        arrive(recogniser, learner, *passes, day=day)
    assert len(origins(recogniser, learner)) > 5
    assert recogniser.store.get(learner).card_only


def test_a_lost_card_takes_with_it_what_it_taught_since_then(recogniser, learner, ada):
    store = recogniser.store
    lost, kept = (store.cards.add(ada, number) for number in ("1:1", "1:2"))
    taught = [
        arrive(recogniser, ada, pass_of(0, 9), day=day, card=card.digest)
        for day, card in enumerate((lost, lost, kept, lost))
    ]
    assert store.remove_lost_card(ada, lost.id, date.fromtimestamp(time_of(1))) == 2
    confirmed = [one.id for one in store.passes(ada) if one.origin == "confirmed"]
    assert (confirmed, store.cards.of(ada)) == ([taught[0], taught[2]], [kept])

    stolen = store.cards.add(learner, "1:3")
    for day in range(5):
        arrive(recogniser, learner, pass_of(STRANGER, day), day=day, card=stolen.digest)
    assert recogniser.identify(pass_of(STRANGER, 9)).person == "Di"
    store.remove_lost_card(learner, stolen.id, date.fromtimestamp(time_of(0)))
    assert recogniser.identify(pass_of(STRANGER, 9)).person is None
    assert store.get(learner).learning


def changed_pass(seed):
    """Ada's weight, on another gait altogether."""
    return analyse(Walker(77, mass_kg=52).walk(seed)).passes[0]


def test_that_was_her_teaches_a_new_way_of_walking_until_it_is_undone(recogniser, ada):
    refusal = recogniser.verify_crossing(ada, [changed_pass(1)])
    assert refusal.decision == "unknown"
    event = recogniser.store.events.append(refusal, claimed_id=ada, keep_steps=True)
    assert review_event(recogniser, event.id, "Ada").pass_id
    assert confirms(recogniser, ada, changed_pass(2))
    assert confirms(recogniser, ada, pass_of(0, 9))
    undo_review(recogniser, event.id)
    assert not confirms(recogniser, ada, changed_pass(2))


@pytest.mark.parametrize("walker_name", ["not reviewed", None, "Ben", "Ada"])
def test_a_card_that_may_be_in_other_hands_teaches_nothing_for_a_while(
    recogniser, ada, walker_name
):
    refusal = recogniser.verify_crossing(ada, [pass_of(STRANGER, 1)])
    event = recogniser.store.events.append(refusal, at=time_of(0), claimed_id=ada)
    if walker_name != "not reviewed":
        review_event(recogniser, event.id, walker_name)
    is_learnt = arrive(recogniser, ada, pass_of(0, 9), day=SUSPECT_DAYS - 1) is not None
    assert is_learnt == (walker_name == "Ada")
    assert arrive(recogniser, recogniser.store.named("Ben").id, pass_of(1, 9), day=1)
    assert arrive(recogniser, ada, pass_of(0, 9), day=SUSPECT_DAYS + 1)


def test_a_slip_in_a_review_does_not_let_one_member_in_as_another(recogniser, ada):
    event = recogniser.store.events.append(recogniser.identify(pass_of(1, 9)), keep_steps=True)
    assert review_event(recogniser, event.id, "Ada").pass_id is None


def test_learning_an_enrolled_member_anew_is_a_grace_period_that_ends(recogniser, ada):
    person = recogniser.store.set_entry(ada, "learning")
    assert (person.entry, person.in_grace(time.time())) == ("walk", True)
    assert not person.in_grace(time.time() + 15 * DAY_S)
    for day in range(5):
        assert not confirms(recogniser, ada, changed_pass(9))
        arrive(recogniser, ada, changed_pass(day), day=LONG_AGO_DAYS + day)
    assert confirms(recogniser, ada, changed_pass(9))
    assert not recogniser.store.set_entry(ada, "walk").in_grace(time.time())


def test_calling_a_walker_a_stranger_can_be_undone(recogniser):
    events = recogniser.store.events
    event = events.append(recogniser.identify(pass_of(0, 9)), keep_steps=True)
    review_event(recogniser, event.id, None)
    assert undo_review(recogniser, event.id).has_steps
    assert review_event(recogniser, event.id, "Ada").pass_id


def test_each_checked_crossing_is_tried_once_as_an_impostor_s_and_a_twin_shows(recogniser, ada):
    def trials():
        try_impostors(recogniser)
        counts = {row.result: row.crossings for row in store.tallies.by("week", 0)}
        return [counts.get(outcome, 0) for outcome in outcomes]

    def log(seed, **checked):
        store.events.append(verify(recogniser, "Ada", pass_of(0, seed)), keep_steps=True, **checked)

    store = recogniser.store
    outcomes = ("other_card_passed", "other_card_refused", "left_out_named", "left_out_unknown")
    log(7)
    log(8, claimed_id=ada)
    assert trials() == trials() == [0, 2, 0, 1]
    recogniser.enroll("Twin", [pass_of(0, seed) for seed in (4, 5, 6)], force=True)
    store.events.append(
        recogniser.new_decider().decide_crossing([pass_of(0, 9)]), keep_steps=True, claimed_id=ada
    )
    store.events.review(store.events.page(limit=1)[0].id, ada)
    assert trials() == [1, 4, 1, 1]
