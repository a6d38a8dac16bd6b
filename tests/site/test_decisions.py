"""Each decision stands across doors, whatever a stale door, a restore or a clock does."""

import json
import random
import time
from contextlib import closing
from datetime import date, timedelta

import pytest

from testbed.gallery import enrol, match, names, noise_pass
from testbed.harness import invoke, invoke_json, wait_until
from testbed.postgres import sql
from testbed.site import sync, view
from tests.door.hall import CARDS, Hall, add_members
from treadid.console.credentials import Credentials, Password
from treadid.errors import SiteError
from treadid.gallery.store import Store
from treadid.site import Sync, admin


@pytest.fixture
def doors(site):
    """Two doors that know Ann, whose walk is being learnt."""
    north, south = site.door("north"), site.door("south")
    at(north, "people", "add", "Ann", "--learn")
    sync(north, south)
    return north, south


def at(door, *command):
    return invoke_json(*command, "--home", door.home)


def finish_learning(door):
    with door.acting_as("door", "door"):
        door.add_passes(door.named("Ann").id, [noise_pass(seed) for seed in range(3)])


def test_a_door_that_finishes_learning_does_not_undo_an_end_date(doors):
    north, south = doors
    at(north, "people", "end", "Ann", "2020-01-01")
    finish_learning(south)
    sync(north, south, north)
    for door in doors:
        assert (door.named("Ann").last_day, door.named("Ann").card_only) == (
            date(2020, 1, 1),
            False,
        )


def test_nor_a_withdrawn_consent(site, doors):
    north, south = doors
    at(north, "people", "card-only", "Ann")
    finish_learning(south)
    sync(south, north, south)
    for door in doors:
        assert (door.named("Ann").passes, door.named("Ann").card_only) == (0, True)
    assert site.column("SELECT slot FROM treadid.facts WHERE kind = 'pass'") == []


def test_a_new_password_does_not_undo_a_demotion(doors):
    north, south = doors
    Credentials(north).add_operator("Olga", "administrator", Password(salt="", digest="old"))
    sync(north, south)
    Credentials(north).set_role("Olga", "viewer")
    Credentials(south).set_password(Password(salt="", digest="new"), "Olga")
    sync(north, south, north)
    for door in doors:
        (olga,) = Credentials(door).operators()
        assert (olga.role, olga.password.digest) == ("viewer", "new")


@pytest.mark.parametrize("order", [1, -1])
def test_of_two_end_dates_set_apart_the_later_decision_stands(doors, order):
    for door, last_day in zip(doors, ("2080-01-01", "2090-01-01"), strict=True):
        at(door, "people", "end", "Ann", last_day)
    sync(*doors[::order], *doors)
    assert [door.named("Ann").last_day.year for door in doors] == [2090] * 2


def test_a_list_at_a_stale_door_adds_no_twin_and_overrules_nothing(doors, tmp_path):
    north, south = doors
    (members := tmp_path / "members.csv").write_text("name,card\nBob,102\nCy,103\n")
    at(north, "people", "import", members)
    at(north, "people", "card", "Bob", "--remove", 1)
    at(north, "people", "forget", "Cy", "--yes")
    at(south, "people", "import", members)
    sync(south, north, south)
    for door in doors:
        assert (names(door), door.cards.holder("102")) == (["Ann", "Bob"], None)


@pytest.mark.parametrize("own_key", [False, True])
def test_one_card_added_at_two_doors_does_not_survive_its_removal(site, doors, own_key):
    north, south = doors
    if own_key:  # it hashes with a key that north has not heard of
        lone = site.device("lone")
        lone.cards.panel_number("anyone")
        lone.db.run("UPDATE card_keys SET made_at = 0")
        south = site.door("west", lone)
    for door in (north, south):
        door.cards.add(door.named("Ann").id, "101")
    sync(north, south, north)
    at(north, "people", "card", "Ann", "--remove", 1)
    sync(north, south)
    assert [door.cards.holder("101") for door in (north, south)] == [None, None]


def test_a_bar_on_a_duplicate_outlives_its_merging_at_another_door(site, doors):
    north, south = doors
    twin = enrol(north, "Ann Lee")
    sync(north, south)
    south.events.append(match(south.set_allowed_in(twin.id, False)))
    sync(south)
    at(north, "people", "merge", "Ann Lee", "Ann", "--yes")
    sync(north, south, south, north)
    assert view(north) == view(south)
    assert [(one.name, one.passes, one.allowed_in) for one in north.people()] == [("Ann", 1, False)]
    assert [event["person"] for event in at(north, "site", "events")] == ["Ann"]


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(6))
def test_merges_in_any_direction_at_any_door_lose_no_pass_event_or_bar(site, seed):
    chance, doors = random.Random(seed), [site.door(name) for name in ("north", "south", "east")]
    passes, barred_passes, events = set(), set(), 0
    for number in range(40):
        door = chance.choice(doors)
        people, roll = door.people(), chance.random()
        if len(people) < 2:
            passes.add(door.passes(enrol(door, f"Entry {number}", number).id)[0].id)
        elif roll < 0.35:
            door.merge_people(*(person.id for person in chance.sample(people, 2)))
        elif roll < 0.45:
            person = door.set_allowed_in(chance.choice(people).id, False)
            barred_passes |= {stored.id for stored in door.passes(person.id)}
        elif roll < 0.6:
            events += bool(door.events.append(match(chance.choice(people))))
        else:
            sync(door, chance.choice(doors))
    sync(*doors * 4)
    assert view(doors[0]) == view(doors[1]) == view(doors[2])
    # An entry that two doors merged into different ones leaves its passes with both.
    held = [(stored.id, one) for one in doors[0].people() for stored in doors[0].passes(one.id)]
    assert {pass_id for pass_id, _ in held} == passes
    assert {pass_id for pass_id, holder in held if not holder.allowed_in} >= barred_passes
    assert len(site.column("SELECT id FROM treadid.events")) == events


def test_two_entries_merged_each_into_the_other_become_one(doors):
    north, south = doors
    for name in ("Bob", "Robert"):
        enrol(north, name, len(name))
    sync(north, south)
    at(north, "people", "merge", "Bob", "Robert", "--yes")
    at(south, "people", "merge", "Robert", "Bob", "--yes")
    sync(*doors * 3)
    assert view(north) == view(south)
    assert [person.passes for person in north.people()] == [0, 2]


def test_a_restored_server_revives_no_card_and_no_door(site, postgres, doors):
    north, south = doors
    stolen = site.door("stolen")
    north.cards.add(north.named("Ann").id, "101")
    sync(north, south)
    dump = postgres.dump(site.url)
    at(north, "people", "card", "Ann", "--remove", 1)
    admin.revoke_door(site.url, "stolen")
    sync(north)
    postgres.load(site.url, dump)
    sync(north, south)
    revoked = site.column("SELECT name FROM treadid.doors WHERE revoked")
    assert (north.cards.holder("101"), south.cards.holder("101"), revoked) == (
        None,
        None,
        ["stolen"],
    )
    with pytest.raises(SiteError, match="revoked"):
        sync(stolen)


def test_a_door_whose_clock_was_always_behind_goes_by_its_sites(site, set_clock):
    north = site.door("north")
    add_members(north)
    at(north, "people", "end", "Cy", date.today() - timedelta(days=1))
    sync(north)
    set_clock(-3)
    with Store.open(site.door("south").home) as south:
        hall = Hall(south)
        hall.card("Cy")
    assert hall.doors == ["expired"]


def test_the_site_confirms_a_leap_that_is_true_and_no_other(site, set_clock):
    set_clock(-100)
    north = site.device("north")
    north.events.append(match(enrol(north, "Ann")))
    set_clock(0)
    assert north.events.prune(90) == 0
    site.door("north", north)
    assert north.events.prune(90) == 1
    north.events.append(match(north.named("Ann")))
    set_clock(365)
    sync(north)
    assert north.events.prune(90) == 0


def test_the_server_deletes_no_event_by_its_own_clock_alone(site, set_clock):
    set_clock(-365)  # to the door, it is the server that has leapt
    north = site.door("north")
    north.events.append(match(enrol(north, "Ann")), at=time.time())
    sync(north, north)
    assert len(site.column("SELECT id FROM treadid.events")) == 1


def test_a_cards_last_use_is_known_at_every_door(site):
    north, south = site.door("north"), site.door("south")
    add_members(north)
    assert at(north, "people", "card", "Cy")[0]["last_used"] is None
    Hall(north).card("Cy")
    sync(north, south)
    (card,) = south.cards.of(south.cards.holder(CARDS["Cy"]).id)
    assert card.used_at == pytest.approx(north.events.page()[0].time, abs=5)


@pytest.mark.slow
def test_a_hung_server_is_a_fault(site, postgres, monkeypatch):
    monkeypatch.setattr("treadid.site.sync.HEARTBEAT_S", 0.1)
    monkeypatch.setattr("treadid.site.sync.HUNG_S", 1)
    north = site.door("north")
    sql(site.url, "UPDATE treadid.site SET max_offline_s = 2")
    with closing(Sync(north)) as running:
        wait_until(lambda: north.site.membership().max_offline_s == 2)
        with postgres.hung():
            wait_until(lambda: not running.may_open())
            assert "stopped answering" in str(running.fault)
            assert "stays shut" in running.status().fault
        wait_until(lambda: running.may_open() and running.fault is None)


def test_an_export_has_the_events_of_every_door_or_says_that_it_cannot(postgres, doors, tmp_path):
    north, south = doors
    for door in doors:
        door.events.append(match(door.named("Ann")))
    south.events.append(match(enrol(south, "Bob")))
    sync(south, north)
    export = ("people", "export", "Ann", "--out", tmp_path / "ann.json", "--home", north.home)

    def doors_exported(*options):
        invoke_json(*export, *options)
        return sorted(one.get("door", "") for one in json.loads(export[4].read_text())["events"])

    assert doors_exported() == ["north", "south"]
    postgres.crash()
    try:
        assert "would lack the other doors' events" in invoke(*export).stderr
        assert doors_exported("--this-door-only") == ["north"]
    finally:
        postgres.start()
