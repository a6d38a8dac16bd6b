"""Undoing a review gives the template back as it was, and the log says truly what is in it."""

import pytest

from tests.recognition.walkers import STRANGER, pass_of
from treadid.decision import Decision
from treadid.gallery.clock import DAY_S
from treadid.gallery.people import CLAIMED_BY_NAME, LearntFrom
from treadid.gallery.personal_data import personal_data
from treadid.recognition.enrolment import MAX_ENROLLED_PASSES
from treadid.recognition.learning import MAX_CONFIRMED_PASSES
from treadid.recognition.review import review_event, undo_review

FULL = 3 + MAX_CONFIRMED_PASSES


@pytest.fixture
def store(recogniser):
    return recogniser.store


@pytest.fixture
def ada(store):
    return store.named("Ada").id


def log(store, walk, **options):
    return store.events.append(Decision("unknown", walk=walk), keep_steps=True, **options).id


def reviewed(recogniser, count):
    events = [log(recogniser.store, pass_of(0, 9)) for _ in range(count)]
    for event_id in events:
        assert review_event(recogniser, event_id, "Ada").in_template
    return events


def template(store, person_id):
    return [(one.time, one.origin, one.event, one.batch) for one in store.passes(person_id)]


def in_template(store, events):
    return [store.events.get(event_id).in_template for event_id in events]


@pytest.mark.parametrize("order", [(0, 1, 2), (2, 1, 0), (1, 2, 0)])
def test_undo_on_a_full_template_brings_back_what_the_review_pushed_out(
    recogniser, store, ada, order
):
    earlier = reviewed(recogniser, MAX_CONFIRMED_PASSES)
    before, score = template(store, ada), recogniser.identify(pass_of(0, 8)).score
    later = reviewed(recogniser, 3)
    assert in_template(store, earlier) == [False] * 3 + [True] * 7
    for place in order:
        assert store.get(ada).passes == sum(batch.passes for batch in store.batches(ada)) == FULL
        undo_review(recogniser, later[place])
    assert template(store, ada) == before
    assert (store.get(ada).passes, in_template(store, earlier + later)) == (
        FULL,
        [True] * 10 + [False] * 3,
    )
    assert recogniser.identify(pass_of(0, 8)).score == pytest.approx(score, abs=1e-6)


def test_a_pass_whose_review_was_undone_while_it_was_pushed_out_stays_out(recogniser, store, ada):
    first, *_, last = reviewed(recogniser, MAX_CONFIRMED_PASSES + 1)
    undo_review(recogniser, first)
    undo_review(recogniser, last)
    assert first not in [one.event for one in store.passes(ada, displaced_too=True)]


@pytest.mark.parametrize("is_removed", [False, True])
def test_undo_puts_back_nothing_that_a_removed_card_taught(recogniser, store, ada, is_removed):
    card, walk = store.cards.add(ada, "1:2"), pass_of(0, 9)
    store.add_passes(ada, [walk], "confirmed", {walk: LearntFrom(DAY_S, "first", card.digest)})
    last = reviewed(recogniser, MAX_CONFIRMED_PASSES)[-1]
    if is_removed:
        store.cards.remove(ada, card.id)
    undo_review(recogniser, last)
    assert len(store.passes(ada, displaced_too=True)) == FULL - is_removed


@pytest.mark.slow
def test_pushed_out_passes_are_few_exported_and_erased_with_the_rest(recogniser, store, ada):
    reviewed(recogniser, 3 * MAX_CONFIRMED_PASSES)
    assert len(personal_data(store, ada)["passes"]) == FULL + MAX_CONFIRMED_PASSES
    store.withdraw_consent(ada)
    assert (store.passes(ada, displaced_too=True), store.get(ada).passes) == ([], 0)


def test_undo_brings_back_the_enrolled_passes_that_made_way_for_a_new_way_of_walking(
    recogniser, store, ada
):
    for day in range(MAX_ENROLLED_PASSES - 3):
        walk = pass_of(0, day % 4)
        store.add_passes(
            ada, [walk], "enrolled", {walk: LearntFrom(day * DAY_S, f"{day}", CLAIMED_BY_NAME)}
        )
    before, event_id = template(store, ada), log(store, pass_of(STRANGER, 1))
    assert review_event(recogniser, event_id, "Ada").in_template
    assert store.get(ada).enrolled_passes < MAX_ENROLLED_PASSES
    undo_review(recogniser, event_id)
    assert (template(store, ada), store.get(ada).enrolled_passes) == (before, MAX_ENROLLED_PASSES)


def test_a_pass_that_an_earlier_release_learnt_is_still_its_events_once_put_back(
    recogniser, store, ada
):
    old = log(store, pass_of(0, 9))
    store.events.review(old, ada, *store.add_passes(ada, [pass_of(0, 9)], "confirmed"))
    last = reviewed(recogniser, MAX_CONFIRMED_PASSES)[-1]
    assert in_template(store, [old]) == [False]
    undo_review(recogniser, last)
    assert in_template(store, [old]) == [True]
    undo_review(recogniser, old)
    assert store.get(ada).passes == FULL - 1


def test_undoing_a_confirmation_leaves_what_the_card_had_taught(recogniser, store, ada):
    walk = pass_of(0, 9)
    event_id = log(store, walk, claimed_id=ada)
    lessons = {walk: LearntFrom(store.clock.now(), event_id, "card")}
    store.events.set_pass(event_id, *store.add_passes(ada, [walk], "confirmed", lessons))
    before = template(store, ada)
    review_event(recogniser, event_id, "Ada")
    assert undo_review(recogniser, event_id).in_template
    assert template(store, ada) == before
    assert not review_event(recogniser, event_id, None).in_template
    assert store.get(ada).passes == 3


@pytest.mark.parametrize("how", ["batch", "consent"])
def test_an_event_is_not_in_a_template_that_has_lost_its_pass(recogniser, store, ada, how):
    events = reviewed(recogniser, 1)
    if how == "batch":
        store.remove_batch(ada, store.batches(ada)[-1].id)
    else:
        store.withdraw_consent(ada)
    assert in_template(store, events) == [False]
