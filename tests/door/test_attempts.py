"""Each order of walks and cards, and what the door makes of it."""

from collections import Counter

import pytest

TWO_FACTOR = {"two_factor": True, "tailgating_s": 0}
OPEN, NO_CARD, NO_WALK = "opened", "needs_claim", "no_walk"
MISMATCH, NO_MATCH, DOUBT = "claim_mismatch", "no_match", "in_doubt"
ADA_IN, BEN_IN = ("Ada", "Ada", OPEN), ("Ben", "Ben", OPEN)
DI_IN, NOBODY = ("Di", None, OPEN), (None, None, NO_MATCH)


@pytest.fixture(params=["before_floor", "at_door"])
def busy(request, hall):
    return hall(door=TWO_FACTOR, reader={"place": request.param})


@pytest.mark.parametrize(
    ("order", "doors"),
    [
        ("#Ada Ada", [OPEN]),
        ("Ada #Ada", [OPEN]),
        ("#Ada Ada?", [OPEN]),  # too unlike her to be named, but near enough for her card
        ("Ada? #Ada", [OPEN]),
        # Each opens once.
        ("#Ada Ada Ada", [OPEN, NO_CARD]),
        ("#Ada #Ada Ada Ada", [OPEN, NO_CARD]),
        ("Ada #Ada #Ada", [OPEN]),
        ("Ada #Ada 4s #Ada", [OPEN, NO_WALK]),
        # Neither waits for long.
        ("#Ada 11s Ada", [NO_WALK, NO_CARD]),
        ("Ada 11s #Ada", [NO_CARD, NO_WALK]),
        ("#Nobody stranger", ["unknown_card"]),
        ("#Ada running", [NO_WALK]),
        # Someone else's card.
        ("#Ada stranger", [MISMATCH]),
        ("stranger #Ada", [MISMATCH]),
        ("#Ada Ben", [NO_WALK, NO_CARD]),
        ("Ben #Ada", [NO_CARD, NO_WALK]),
        ("#Ada Ben #Ben", [OPEN, NO_WALK]),
        # A card is spent on one crossing, and a crossing tries one card.
        ("#Ada stranger stranger Ada?", [MISMATCH, NO_MATCH, NO_MATCH]),
        ("Ben? #Ada #Ben", [DOUBT, NO_MATCH, NO_WALK]),
        ("#Ada #Ben Ben?", [DOUBT, NO_WALK, NO_MATCH]),
        # The walker may have left.
        ("Ada Ada- #Ada", [NO_CARD, "wrong_way", NO_WALK]),
        ("Ada stranger- #Ada", [NO_CARD, NO_MATCH, NO_WALK]),
        ("Ada running #Ada", [NO_CARD, NO_WALK]),
        ("Ada- #Ada Ben- Ada", ["wrong_way", "wrong_way", OPEN]),
        # But not as someone else, or on wheels.
        ("Ada Ben- #Ada", ["wrong_way", OPEN]),
        ("Ada not_a_walk #Ada", [OPEN, NO_MATCH]),
        # Queues.
        ("Ada Ben #Ada #Ben", [OPEN, OPEN]),
        ("Ada Ben #Ben #Ada", [OPEN, OPEN]),
        ("Ada Ben? #Ada #Ben", [OPEN, OPEN]),
        ("Ada? Ben #Ada", [OPEN, NO_CARD]),
        ("Ada? Ben? #Ben #Ada", [OPEN, OPEN]),
        ("stranger Ada? #Ada", [OPEN, NO_MATCH]),
        ("stranger #Ada Ada", [OPEN, NO_MATCH]),
        ("#Ada #Ben Ada? Ben?", [OPEN, OPEN]),
        ("#Ada #Ben Ben Ada", [OPEN, OPEN]),
        # A card that needs no walk.
        ("#Cy", [OPEN]),
        ("#Cy Cy", [OPEN]),
        ("Cy #Cy", [OPEN]),
        ("#Cy Cy Cy", [OPEN, NO_MATCH]),
        ("#Cy Ada #Ada", [OPEN, OPEN]),
        ("Ada? Cy #Cy #Ada", [OPEN, OPEN]),
    ],
)
def test_order_wherever_the_reader_stands(hall, order, doors):
    hall = hall(door=TWO_FACTOR)
    assert Counter(hall.play(f"{order} 11s")) == Counter(doors)
    assert len(hall.rows) == len(doors)
    assert len(hall.pulses) == doors.count(OPEN)


@pytest.mark.parametrize(
    ("order", "rows"),
    [
        ("Ada #Ada", [ADA_IN]),
        ("#Ada Ben", [(None, "Ben", OPEN), ("Ada", None, NO_WALK)]),
        ("#Ada Ada?", [ADA_IN]),
        ("Ada? #Ada", [ADA_IN]),
    ],
)
@pytest.mark.parametrize("reader", [{}, {"type": "keyboard", "port": "unused"}])
def test_order_where_gait_alone_opens(hall, order, rows, reader):
    hall = hall(reader=reader)
    hall.play(f"{order} 11s")
    assert (hall.rows, len(hall.pulses)) == (rows, 1)


@pytest.mark.parametrize("headway_s", [1.0, 1.5, 2.5])
@pytest.mark.parametrize(
    ("people", "rows"),
    [
        ("Ada#Ada Ben#Ben Di#Di", [ADA_IN, BEN_IN, DI_IN]),
        ("Di#Di Ada?#Ada Ben?#Ben", [DI_IN, ADA_IN, BEN_IN]),
        ("Ada?#Ada Di#Di Ben#Ben", [ADA_IN, DI_IN, BEN_IN]),
        ("stranger Ada#Ada", [NOBODY, ADA_IN]),
        ("Ada?#Ada stranger", [ADA_IN, NOBODY]),
        ("Ben Ada#Ada", [(None, "Ben", NO_CARD), ADA_IN]),
        ("stranger#Ada Ben#Ben", [("Ada", None, MISMATCH), BEN_IN]),
        ("Ben#Ben Ada!#Ada", [BEN_IN, ("Ada", None, MISMATCH)]),
        ("not_a_walk#Cy Ada?#Ada", [("Cy", None, OPEN), ADA_IN]),
        ("not_a_walk Ada?#Ada", [NOBODY, ADA_IN]),  # she pushes a trolley
    ],
)
def test_each_person_of_a_queue_gets_one_row_and_it_is_theirs(busy, people, rows, headway_s):
    assert Counter(busy.queue(people, headway_s)) == Counter(rows)
    assert all(person_id == walker_id for person_id, walker_id in busy.learnt)


def test_a_stranger_who_steps_on_just_after_her_card_does_not_spend_it(hall):
    hall = hall(door=TWO_FACTOR, reader={"place": "before_floor"})
    hall.play("#Ada 1s stranger 2s Ada 11s")
    assert Counter(hall.rows) == Counter([ADA_IN, NOBODY])


def test_a_refused_card_is_tried_on_nobody_who_follows(busy):
    rows = busy.queue("stranger#Ada stranger stranger", headway_s=4)
    assert rows == [("Ada", None, MISMATCH), NOBODY, NOBODY]
    assert len(busy.tried) == 1


def test_the_cards_that_a_crossing_is_tried_against_share_one_chance(hall):
    hall = hall(door=TWO_FACTOR, reader={"place": "at_door"})
    hall.play("stranger stranger stranger #Ada #Ben #Ada #Ben")
    shares = Counter()
    for _, crossing_id, share in hall.tried:
        shares[crossing_id] += share
    assert len(shares) == 3
    assert max(shares.values()) <= 1


def test_another_member_s_crossing_is_not_filed_under_a_card_that_waits(hall):
    hall = hall(door=TWO_FACTOR)
    hall.play("#Ada Ben 11s")
    assert Counter(hall.rows) == Counter([("Ada", None, NO_WALK), (None, "Ben", NO_CARD)])
    hall.store.forget(hall.ids["Ada"])
    assert [(event.person, event.result) for event in hall.store.events.page()] == [
        ("Ben", "named")
    ]


def test_in_doubt_nobody_is_blamed_and_nothing_is_kept(busy):
    for _ in range(8):
        busy.queue("stranger Ada!#Ada", headway_s=1)
    assert Counter(busy.rows) == {("Ada", None, DOUBT): 8, NOBODY: 16}
    assert not any(event.has_steps for event in busy.store.events.page())
    assert (busy.keeper.lockouts(), busy.learnt) == ([], [])
    assert "walk_again" in busy.lights


def test_a_card_that_is_refused_for_certain_keeps_its_steps_for_review(busy):
    busy.queue("Ada!#Ada")
    (event,) = busy.store.events.page()
    assert (event.has_steps, event.result, busy.lights) == (True, "card_refused", ["unknown"])


@pytest.mark.parametrize(
    ("people", "light"),
    [
        ("Ada#Ada", "match"),
        ("Ada?#Ada", "match"),
        ("stranger#Ada", "unknown"),
        ("running#Ada", "walk_again"),
        ("not_a_walk#Ada", "walk_again"),
    ],
)
def test_a_card_gets_its_light_within_a_second(busy, people, light):
    busy.queue(people)
    assert busy.lights[-1] == light
    assert busy.lit_at[-1] <= busy.last_act_at + 1


def test_two_people_side_by_side_are_both_told_at_once_to_walk_again(busy):
    place = busy.settings.reader.place
    busy.play("#Ada #Ben 4s two_people" if place == "before_floor" else "two_people #Ada #Ben")
    assert Counter(busy.rows) >= Counter([("Ada", None, DOUBT), ("Ben", None, DOUBT)])
    assert set(busy.lights) == {"walk_again"}


def test_a_card_at_the_door_with_nobody_on_the_floor_is_answered_at_once(hall):
    hall = hall(door=TWO_FACTOR, reader={"place": "at_door"})
    assert (hall.play("#Ada"), hall.lights) == ([NO_WALK], ["walk_again"])


@pytest.mark.parametrize("place", ["before_floor", "at_door"])
@pytest.mark.parametrize("told", [True, False])
@pytest.mark.parametrize(
    ("people", "is_learnt"),
    [
        ("Di#Di", True),
        ("Di#Di Ada#Ada", True),
        ("Ben?#Ben Di#Di", True),
        ("Di#Di Ben-", True),
        ("Di#Di stranger", None),  # a follower who is still on the floor cannot be at the door
        ("stranger Di#Di", None),  # nor can whoever was on it have been at a reader before it
        ("Di#Di not_a_walk", None),
        ("Di#Di Cy#Cy", None),
        ("Cy#Cy", False),
    ],
)
@pytest.mark.parametrize("headway_s", [1.0, 2.5])
def test_a_learner_is_learnt_only_from_her_own_crossing(
    hall, place, told, people, is_learnt, headway_s
):
    hall = hall(door=TWO_FACTOR, reader={"place": place} if told else {})
    hall.queue(people, headway_s, place)
    learnt = [walker_id for person_id, walker_id in hall.learnt if person_id == hall.ids["Di"]]
    assert learnt in ([], [hall.ids["Di"]])
    assert is_learnt is None or bool(learnt) == is_learnt
    assert told or is_learnt is not None or not learnt


def test_a_follower_who_has_crossed_before_the_learner_shows_her_card_is_not_learnt(hall):
    hall = hall(door=TWO_FACTOR, reader={"place": "at_door"})
    hall.play("Di 2s stranger #Di 11s")
    assert (hall.learnt, Counter(hall.rows)) == ([], Counter([DI_IN, NOBODY]))


def test_a_crossing_has_one_answer_however_many_passes_it_takes(hall):
    hall = hall()
    first = hall.walk("Ada", named=False, ends=False)
    hall.walk("Ada", named=False, same_as=first, ends=False)
    hall.walk("Ada", same_as=first, ends=False)
    hall.walk("Ada", same_as=first, repeated=True)
    hall.play("#Ada 11s")
    assert (hall.doors, hall.rows, hall.lights) == ([OPEN], [ADA_IN], ["match"] * 2)


def test_a_walk_from_before_a_fault_showed_waits_for_no_card(hall):
    hall = hall(door=TWO_FACTOR)
    hall.walk("Ada")
    for fault in ("a channel is dead", None):
        hall.faults.report("source", fault)
        hall.wait(1)
    assert hall.play("#Ada 11s") == [NO_CARD, NO_WALK]


def test_a_card_that_is_withdrawn_while_it_waits_opens_nothing(hall):
    hall = hall(door=TWO_FACTOR)
    hall.card("Ada")
    hall.store.cards.remove(hall.ids["Ada"], hall.store.cards.of(hall.ids["Ada"])[0].id)
    assert hall.play("Ada") == ["not_allowed"]


def test_nothing_is_logged_of_a_card_only_member_s_walk(hall):
    hall = hall(door=TWO_FACTOR, log={"keep_unknown_steps": True})
    hall.play("#Cy Cy 11s Cy #Cy 11s")
    described = [(one["kind"], one["decision"], one["has_steps"]) for one in hall.events]
    assert described == [("card", None, False)] * 2
