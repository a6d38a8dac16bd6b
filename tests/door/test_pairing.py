"""Each order of walks and cards, and what the door makes of it."""

import pytest

TWO_FACTOR = {"two_factor": True, "tailgating_s": 0}
OPEN, WAIT, MISMATCH, NO_MATCH = "opened", "needs_claim", "claim_mismatch", "no_match"


@pytest.mark.parametrize(
    ("order", "doors"),
    [
        ("#Ada Ada", [OPEN]),
        ("Ada #Ada", [WAIT, OPEN]),
        ("#Ada Ada?", [OPEN]),  # too unlike her to be named, but near enough for her card
        ("Ada? #Ada", [NO_MATCH, OPEN]),
        # Each opens once.
        ("#Ada Ada Ada", [OPEN, WAIT]),
        ("#Ada #Ada Ada Ada", [OPEN, WAIT]),
        ("Ada #Ada #Ada 11s", [WAIT, OPEN, "no_walk"]),
        # Neither waits for long.
        ("#Ada 11s Ada", ["no_walk", WAIT]),
        ("Ada 11s #Ada 11s", [WAIT, "no_walk"]),
        ("#Nobody stranger", ["unknown_card", NO_MATCH]),
        ("#Ada running 11s", [NO_MATCH, "no_walk"]),
        # Someone else's card.
        ("#Ada stranger 11s", [MISMATCH]),
        ("#Ada Ben 11s", [MISMATCH]),
        ("Ben #Ada 11s", [WAIT, "no_walk"]),
        ("#Ada stranger Ben Ada", [MISMATCH, MISMATCH, OPEN]),
        ("#Ada Ben #Ben", [MISMATCH, OPEN]),
        # A walk that names nobody cannot try card after card.
        ("Ben? #Ada #Ben", [NO_MATCH, MISMATCH]),
        ("#Ada #Ben Ben?", [MISMATCH]),
        # The walker may have left.
        ("Ada Ada- #Ada 11s", [WAIT, "wrong_way", "no_walk"]),
        ("Ada stranger- #Ada 11s", [WAIT, NO_MATCH, "no_walk"]),
        ("Ada running #Ada 11s", [WAIT, NO_MATCH, "no_walk"]),
        ("Ada- #Ada Ben- Ada", ["wrong_way", "wrong_way", OPEN]),
        # Queues.
        ("Ada Ben #Ada #Ben", [WAIT, WAIT, OPEN, OPEN]),
        ("Ada Ben #Ben #Ada", [WAIT, WAIT, OPEN, OPEN]),
        ("Ada Ben? #Ada #Ben", [WAIT, NO_MATCH, OPEN, OPEN]),
        ("Ada? Ben #Ada 11s", [NO_MATCH, WAIT, "no_walk"]),  # nothing says that it was hers
        ("stranger Ada? #Ada", [NO_MATCH, NO_MATCH, OPEN]),
        ("#Ada #Ben Ada? Ben?", [OPEN, OPEN]),
        ("#Ada #Ben Ben Ada", [OPEN, OPEN]),
        ("#Ada #Ben stranger Ben?", [MISMATCH, OPEN]),
        # A card that needs no walk.
        ("#Cy 11s", [OPEN]),
        ("#Cy Cy", [OPEN, "already_opened"]),
        ("Cy #Cy", [NO_MATCH, OPEN]),
        ("#Cy Ada #Ada", [OPEN, WAIT, OPEN]),
    ],
)
def test_order(hall, order, doors):
    hall = hall(door=TWO_FACTOR)
    assert hall.play(order) == doors
    assert len(hall.pulses) == doors.count(OPEN)


@pytest.mark.parametrize(
    ("order", "doors"),
    [
        ("Ada #Ada", [OPEN, "already_opened"]),
        ("#Ada Ben", [OPEN]),  # someone else's card is no bar on gait alone
        ("#Ada Ada?", [OPEN]),
    ],
)
def test_order_where_gait_alone_opens(hall, order, doors):
    assert hall().play(order) == doors


def test_a_crossing_counts_once_in_the_log_however_many_passes_and_cards_it_takes(hall):
    hall = hall(door=TWO_FACTOR)
    first = hall.walk("Ada", named=False)
    hall.walk("Ada", named=False, same_as=first)
    hall.walk("Ada", same_as=first)
    hall.walk("Ada", same_as=first, repeated=True)
    hall.card("Ada")
    hall.walk("Ada", same_as=first, repeated=True)
    assert hall.doors == [NO_MATCH, WAIT, OPEN]
    assert [event.kind for event in hall.store.events.page()] == [
        "walk",
        "superseded",
        "superseded",
    ]


def test_a_walk_from_before_a_fault_showed_waits_for_no_card(hall):
    hall = hall(door=TWO_FACTOR)
    hall.walk("Ada")
    for fault in ("a channel is dead", None):
        hall.faults.report("source", fault)
        hall.wait(1)
    assert hall.play("#Ada 11s") == [WAIT, "no_walk"]


def test_a_card_that_is_withdrawn_while_it_waits_opens_nothing(hall):
    hall = hall(door=TWO_FACTOR)
    hall.card("Ada")
    hall.store.cards.remove(hall.ids["Ada"], hall.store.cards.of(hall.ids["Ada"])[0].id)
    assert hall.play("Ada") == ["not_allowed"]


def test_a_card_only_member_s_own_walk_is_offered_for_learning_and_not_kept(hall):
    hall = hall(door=TWO_FACTOR, log={"keep_unknown_steps": True})
    hall.play("#Cy Cy 11s #Cy Ada 11s #Cy Cy- 11s")
    assert hall.learnt == [(hall.ids["Cy"], hall.ids["Cy"])]
    assert (hall.events[1]["kind"], hall.events[1]["has_steps"]) == ("card", False)
