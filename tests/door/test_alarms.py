import pytest

CONTACT = {"pin": 26, "held_open_s": 20}


def alarms(hall, order):
    hall.play(order)
    return [event["door"] for event in hall.events if event["kind"] == "alarm"]


@pytest.mark.parametrize(
    ("door", "order", "count"),
    [
        ({}, "Ada 1s stranger 3s", 1),
        ({}, "Ada stranger stranger 3s", 2),
        ({}, "Ada two_people 3s", 1),
        ({}, "Ada 6s stranger 3s", 0),
        ({}, "stranger Ada 3s", 1),
        ({}, "stranger 6s Ada 3s", 0),
        ({}, "stranger stranger- Ada 3s", 0),
        ({}, "Ada not_a_walk 3s", 0),
        ({}, "Ada Ben 3s", 0),
        ({}, "Ada stranger- 3s", 0),
        ({}, "Ada running 3s", 0),  # perhaps her own last step
        ({}, "#Cy Cy 3s", 0),
        ({}, "#Cy Cy stranger 3s", 1),
        ({"tailgating_s": 0}, "Ada stranger 3s", 0),
        ({"two_factor": True}, "#Ada Ada Ben 11s", 1),
        ({"two_factor": True}, "#Ada Ada Ben 8s #Ben 11s", 0),
        ({"two_factor": True}, "Ada stranger #Ada 11s", 1),
        ({"two_factor": True}, "stranger Ada #Ada 11s", 1),
        ({"two_factor": True}, "#Cy 6s Cy stranger 11s", 1),
        ({"two_factor": True}, "Ada Ben #Ada #Ben 11s", 0),
        ({"two_factor": True}, "#Ada Ada stranger 3s stranger- 11s", 0),  # it had shut
    ],
)
def test_tailgating(hall, door, order, count):
    assert alarms(hall(door=door), order) == ["tailgating"] * count


@pytest.mark.parametrize(
    ("contact", "order", "expected"),
    [
        ({}, "shut Ada open 3s shut 30s", []),
        ({}, "shut Ada open 60s shut", ["held_open"]),
        ({}, "open 30s", ["held_open"]),  # as found at the start
        ({}, "shut open shut 11s", ["forced"]),
        ({}, "shut Ada 20s open shut 11s", ["forced"]),
        ({}, "shut Ada open shut 6s open shut 11s", ["forced"]),  # one opening, one use
        ({}, "shut open shut 3s stranger- 11s", []),  # on the way out
        ({"exit_pin": 16}, "shut exit open shut 11s", []),
        ({"exit_pin": 16}, "shut open", ["forced"]),
        ({}, "shut Ada open 10s stranger 3s shut", ["tailgating"]),
        ({}, "shut Ada open shut stranger 3s", []),
    ],
)
def test_the_contact(hall, contact, order, expected):
    assert alarms(hall(contact=CONTACT | contact), order) == expected


def test_nobody_follows_through_a_door_that_the_panel_kept_shut(hall):
    hall = hall(door={"relay_pin": None}, panel={"port": "a", "key_file": "b"}, contact=CONTACT)
    hall.play("shut Ada")
    hall.keeper.panel_answered(hall.events[0]["id"], "denied")
    assert alarms(hall, "1s stranger 3s open 11s") == ["forced"]
