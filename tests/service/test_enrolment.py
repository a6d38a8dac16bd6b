import time
from collections import Counter
from functools import cache
from itertools import permutations

import pytest

from tests.recognition.walkers import STRANGER, one_crossing, pass_of, passes_of
from treadid.errors import GalleryError
from treadid.gait.analysis import analyse
from treadid.recognition.recogniser import Recogniser
from treadid.service.broadcast import Broadcast
from treadid.service.enrolment import TIME_LIMIT_S, ConsoleEnrolment, WrongMoment
from treadid.simulator import Walker
from treadid.simulator.floors import FLOORS


@pytest.fixture
def recogniser(home):
    with Recogniser.open(home) as recogniser:
        recogniser.enroll("Ada", passes_of(0), "form 1")
        yield recogniser


@pytest.fixture
def enrolling(recogniser):
    return ConsoleEnrolment(recogniser, Broadcast(Counter()))


def walk(enrolling, *passes):
    for some in passes:
        enrolling.floor_changed({some.crossing_id})
        assert enrolling.offer(some, single_plate=False)
    enrolling.floor_changed(())
    return enrolling.state


def usable(state):
    return [each["number"] for each in state["walks"] if each["usable"]]


@cache
def simulated(number, seed, **options):
    return analyse(Walker(number, **options).walk(seed)).passes[0]


def test_walks_keep_their_numbers_and_a_passer_by_is_left_out(enrolling):
    enrolling.start("Di", "form 2")
    first, *rest = passes_of(STRANGER)
    assert "too few" in walk(enrolling, first)["warning"]
    walk(enrolling, pass_of(STRANGER, 8), pass_of(0, 9), *one_crossing(*rest))
    walk(enrolling, pass_of(STRANGER, 7))
    state = enrolling.discard(2)
    assert [(w["number"], w["usable"]) for w in state["walks"]] == [
        (1, True),
        (3, False),
        (4, True),
        (5, True),
    ]
    assert "Ada's" in state["walks"][1]["feedback"]
    assert state["walks"][0]["time"] <= state["walks"][2]["time"]
    assert state["warning"] is None
    saved = enrolling.save(force=False)
    assert (saved.passes, saved.left_out) == (4, ("Walk 3: It looks like Ada's walk.",))
    assert enrolling.state["ended"] == "saved"


def test_a_passer_by_stays_in_doubt_until_the_operator_confirms_the_walk(enrolling):
    enrolling.start("Di", "form 2")
    walked = [simulated(4, 0), simulated(4, 1), simulated(10, 0), simulated(4, 2)]
    assert usable(walk(enrolling, *walked)) == [1, 2, 4]
    for number in (1, 2, 4):
        state = enrolling.discard(number)
        assert 3 not in usable(state)
    with pytest.raises(GalleryError, match="in doubt"):
        enrolling.save(force=True)
    assert usable(enrolling.confirm(3)) == [3]
    assert usable(walk(enrolling, simulated(4, 3), simulated(10, 1))) == [3, 6]


@pytest.mark.slow
def test_hardly_any_passer_by_counts_after_one_walk_of_a_newcomer(enrolling):
    pairs, kept = list(permutations(range(1, 11), 2)), 0
    for newcomer, passer_by in pairs:
        enrolling.start("Di", "form 2")
        state = walk(enrolling, simulated(newcomer, 0), simulated(passer_by, 1))
        assert not state["enough"]
        kept += 2 in usable(state)
        enrolling.cancel()
    assert kept <= 0.05 * len(pairs)


def test_of_two_weights_neither_counts_until_the_operator_says_whose_walk_is_whose(enrolling):
    enrolling.start("Di", "form 2")
    heavier, lighter = ([simulated(4, n, mass_kg=kg) for n in range(2)] for kg in (64, 53))
    state = walk(enrolling, heavier[0], lighter[0], lighter[1])
    assert [each["weight_kg"] for each in state["walks"]] == pytest.approx([64, 53, 53], abs=1.5)
    assert (usable(state), state["enough"]) == ([], False)
    enrolling.confirm(1)
    assert usable(walk(enrolling, heavier[1])) == [1, 4]


@pytest.mark.parametrize(
    ("walkers", "counting"),
    [("NPNNN", [3, 4, 5]), ("PNNNN", [4, 5]), ("NPP", []), ("PPNN", []), ("NNPN", [1, 2, 4])],
)
def test_of_a_newcomer_and_a_passer_by_only_the_more_frequent_counts(enrolling, walkers, counting):
    enrolling.start("Di", "form 2")
    numbers = {"N": STRANGER, "P": 6}
    walked = [pass_of(numbers[who], seed) for seed, who in enumerate(walkers, 1)]
    assert usable(walk(enrolling, *walked)) == counting


def test_the_newcomer_counts_again_once_the_passer_by_is_discarded(enrolling):
    enrolling.start("Di", "form 2")
    walk(enrolling, pass_of(STRANGER, 1), pass_of(6, 2))
    assert usable(enrolling.discard(2)) == []
    assert usable(walk(enrolling, pass_of(STRANGER, 2))) == [3]


def test_a_step_across_a_gap_between_plates_is_not_weighed(enrolling):
    enrolling.start("Di", "form 2")
    for seed in range(6):
        state = walk(enrolling, *analyse(Walker(6).cross(FLOORS["gaps"], seed)).passes)
    assert len(usable(state)) >= 5
    assert [each["feedback"] for each in state["walks"] if "weighs" in each["feedback"]] == []


def test_a_walker_of_another_weight_does_not_join_a_member_unasked(enrolling):
    enrolling.start("Ada", "form 1")
    (offered,) = walk(enrolling, simulated(0, 9, mass_kg=62))["walks"]
    assert offered["in_doubt"]
    assert "52 kg when they were enrolled" in offered["feedback"]


def test_a_doubt_does_not_keep_the_name_of_a_forgotten_member(enrolling, recogniser):
    enrolling.start("Di", "form 2")
    assert "Ada" in str(walk(enrolling, pass_of(STRANGER, 1), pass_of(0, 9)))
    recogniser.store.forget(recogniser.store.named("Ada").id)
    enrolling.expire(time.monotonic())
    assert ("Ada" in str(enrolling.state), usable(enrolling.state)) == (False, [1])


def test_saving_named_walks_stores_just_those_whatever_came_since(enrolling, recogniser):
    enrolling.start("Di", "form 2")
    own = pass_of(STRANGER, 1)
    walk(enrolling, own, pass_of(6, 1), pass_of(6, 2))
    enrolling.discard(2)
    with pytest.raises(WrongMoment, match="walk 2 was discarded"):
        enrolling.save(False, crossings=[1, 2])
    enrolling.offer_card("1:1")
    enrolling.accept_card(1)
    with pytest.raises(WrongMoment, match="another card"):
        enrolling.save(False, crossings=[1], card=2)
    enrolling.save(False, crossings=[1])
    di = recogniser.store.named("Di")
    (stored,) = recogniser.store.passes(di.id)
    assert (stored.pass_.steps[0].peak_n, di.cards) == (pytest.approx(own.steps[0].peak_n), 0)


@pytest.mark.parametrize("act", ["save", "cancel", "expire", "discard", "restart"])
def test_a_crossing_is_not_split_by_what_an_operator_does_in_its_course(enrolling, act):
    enrolling.start("Di", "form 2")
    walk(enrolling, pass_of(STRANGER, 1))
    first, rest = one_crossing(pass_of(STRANGER, 2), pass_of(STRANGER, 4))
    assert enrolling.offer(first, single_plate=False)
    enrolling.floor_changed({first.crossing_id})
    assert (enrolling.state["walking"], len(enrolling.state["walks"])) == (True, 1)
    if act == "save":
        assert enrolling.save(force=False).passes == 1
    elif act == "expire":
        enrolling.expire(time.monotonic() + TIME_LIMIT_S + 1)
    elif act == "discard":
        enrolling.discard(1)
    else:
        enrolling.cancel()
    if act == "restart":
        enrolling.start("Ed", "form 3")
    enrolling.floor_changed({first.crossing_id})
    assert enrolling.offer(rest, single_plate=False)  # so the door does not hear of it
    enrolling.floor_changed(())
    listed = [each["feedback"] for each in enrolling.state.get("walks", ())]
    assert listed == (["4 good steps."] if act == "discard" else [])
    assert enrolling.offer(pass_of(STRANGER, 5), single_plate=False) == enrolling.active


def test_a_crossing_that_began_before_an_enrolment_stays_the_doors(enrolling):
    (under_way,) = one_crossing(pass_of(0, 9))
    enrolling.floor_changed({under_way.crossing_id})
    enrolling.start("Di", "form 2")
    assert not enrolling.offer(under_way, single_plate=False)
    enrolling.floor_changed(())
    assert enrolling.state["walks"] == []


def test_cancelling_what_another_operator_has_saved_is_refused(enrolling, recogniser):
    draft_id = enrolling.start("Di", "form 2")["id"]
    walk(enrolling, pass_of(STRANGER, 1))
    with recogniser.store.acting_as("Vic", "console"):
        enrolling.save(force=False)
    with pytest.raises(WrongMoment, match="saved by Vic"):
        enrolling.cancel(draft_id)


def test_an_enrolment_that_expires_says_so(enrolling):
    enrolling.start("Di", "form 2")
    enrolling.expire(time.monotonic() + TIME_LIMIT_S + 1)
    assert (enrolling.state["active"], enrolling.state["ended"]) == (False, "expired")
    with pytest.raises(WrongMoment, match="ran out"):
        enrolling.save(force=False)


def test_an_enrolment_lost_in_a_restart_says_so_once(enrolling, recogniser):
    draft_id = enrolling.start("Di", "form 2")["id"]
    first, second = (ConsoleEnrolment(recogniser, Broadcast(Counter())).state for _ in range(2))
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
