import time
from collections import Counter

import pytest

from tests.recognition.walkers import STRANGER, one_crossing, pass_of, passes_of
from treadid.recognition.recogniser import Recogniser
from treadid.service.broadcast import Broadcast
from treadid.service.enrolling import TIME_LIMIT_S, Enrolling, WrongMoment


@pytest.fixture
def recogniser(home):
    with Recogniser.open(home) as recogniser:
        recogniser.enroll("Ada", passes_of(0), "form 1")
        yield recogniser


@pytest.fixture
def enrolling(recogniser):
    return Enrolling(recogniser, Broadcast(Counter()))


def walk(enrolling, *passes):
    for some in passes:
        assert enrolling.offer(some, single_plate=False)
    return enrolling.state


def test_walks_keep_their_numbers_and_a_passer_by_is_left_out(enrolling):
    enrolling.start("Di", "form 2")
    first, *rest = passes_of(STRANGER)
    assert "too few" in walk(enrolling, first)["warning"]
    walk(enrolling, pass_of(STRANGER, 8), pass_of(0, 9), *one_crossing(*rest))
    state = enrolling.discard(2)
    assert [(w["number"], w["usable"]) for w in state["walks"]] == [
        (1, True),
        (3, False),
        (4, True),
    ]
    assert "Ada's" in state["walks"][1]["feedback"]
    assert state["walks"][0]["time"] <= state["walks"][2]["time"]
    assert state["warning"] is None
    saved = enrolling.save(force=False)
    assert (saved.passes, saved.left_out) == (3, ("Walk 3: It looks like Ada's walk.",))
    assert enrolling.state["ended"] == "saved"


def test_an_enrolment_that_expires_says_so(enrolling):
    enrolling.start("Di", "form 2")
    enrolling.expire(time.monotonic() + TIME_LIMIT_S + 1)
    assert (enrolling.state["active"], enrolling.state["ended"]) == (False, "expired")
    with pytest.raises(WrongMoment, match="ran out"):
        enrolling.save(force=False)


def test_an_enrolment_lost_in_a_restart_says_so_once(enrolling, recogniser):
    draft_id = enrolling.start("Di", "form 2")["id"]
    first, second = (Enrolling(recogniser, Broadcast(Counter())).state for _ in range(2))
    assert (first["ended"], first["id"], second["ended"]) == ("lost", draft_id, None)


def test_an_enrolment_follows_a_rename(enrolling, recogniser):
    enrolling.start("ada", "form 1")
    walk(enrolling, pass_of(0, 9))
    recogniser.store.rename(recogniser.store.named("Ada").id, "Ava")
    saved = enrolling.save(force=False)
    assert (saved.person, saved.passes, recogniser.store.count_people()) == ("Ava", 4, 1)


@pytest.mark.parametrize("name", ["Ada", "Twin"])
def test_a_forgotten_name_is_shown_no_longer(enrolling, recogniser, name):
    enrolling.start(name, "form 2")
    assert "Ada" in str(walk(enrolling, pass_of(0, 9)))
    recogniser.store.forget(recogniser.store.named("Ada").id)
    enrolling.expire(time.monotonic())
    assert "Ada" not in str(enrolling.state)
    assert enrolling.state.get("ended") == ("forgotten" if name == "Ada" else None)


def test_a_stale_page_cannot_act_on_a_later_enrolment(enrolling):
    stale_id = enrolling.start("Di", "form 2")["id"]
    enrolling.cancel(stale_id)
    enrolling.start("Ed", "form 3")
    for act in (enrolling.cancel, lambda draft_id: enrolling.save(False, draft_id)):
        with pytest.raises(WrongMoment, match="another is under way"):
            act(stale_id)


def test_a_new_consent_note_is_kept_beside_the_first(enrolling, recogniser):
    enrolling.start("Ada", "form 7")
    walk(enrolling, pass_of(0, 9))
    enrolling.save(force=False)
    recogniser.enroll("Ada", [pass_of(0, 8)])  # with no note
    assert recogniser.store.named("Ada").consent == "form 1; form 7"


def test_a_card_that_is_presented_joins_only_if_the_operator_accepts_it(enrolling, recogniser):
    cards = recogniser.store.cards
    enrolling.start("Ada", "form 1")
    for card in ("1:1", "212:7041"):
        enrolling.offer_card(card)
    with pytest.raises(WrongMoment, match="another card"):
        enrolling.accept_card(1)
    enrolling.accept_card(enrolling.state["offered_card"])
    enrolling.offer_card("1:2")
    assert cards.holder("212:7041") is None
    enrolling.save(force=False)
    assert [cards.holder(card) for card in ("1:1", "1:2")] == [None, None]

    enrolling.start("Di", "form 2")
    enrolling.offer_card("212:7041")
    assert (enrolling.state["cards"], enrolling.state["card_problem"]) == (
        0,
        "That card is someone else's.",
    )
    enrolling.offer_card("98765432")
    enrolling.accept_card(1)
    assert "98765432" not in str(walk(enrolling, *passes_of(STRANGER)))
    enrolling.save(force=False)
    assert [cards.holder(card).name for card in ("212:7041", "98765432")] == ["Ada", "Di"]
