"""Sites that the releases made, and their doors, upgraded one at a time."""

import re
import shutil
import subprocess
from contextlib import contextmanager
from datetime import date

import pytest

from testbed.gallery import names
from testbed.harness import invoke, invoke_json
from testbed.postgres import PASSWORD, sql
from testbed.site import sync, view
from tests.released.summary import summed_loads
from tests.released.test_stored import (
    EXPECTED,
    EXPECTED_0_2,
    STORED,
    STORED_0_2,
    as_upgraded,
    assert_same,
)
from treadid.gallery.personal_data import personal_data
from treadid.gallery.store import Store
from treadid.site import admin

OLD_SCHEMA = "SELECT nspname FROM pg_namespace WHERE nspname = 'treadid_old'"


@contextmanager
def loaded(postgres, stored):
    """Yield the URL of a dumped site's owner. Its doors can log in with the tests' password."""
    url, dump = postgres.new_database(), (stored / "site.sql").read_text()
    (site_role,) = set(re.findall(r"treadid_site_\w+", dump))
    doors = set(re.findall(r"treadid_door_\w+", dump))
    sql(url, f"CREATE ROLE {site_role}")
    for role in doors:
        sql(url, f"CREATE ROLE {role} LOGIN PASSWORD '{PASSWORD}' IN ROLE {site_role}")
    load = [postgres.programs / "psql", "--set=ON_ERROR_STOP=1", "--file", stored / "site.sql", url]
    subprocess.run(load, check=True, capture_output=True)
    try:
        yield url
    finally:
        sql(url, f"DROP OWNED BY CURRENT_USER CASCADE; DROP ROLE {', '.join([site_role, *doors])}")


def join(owner, stored, name, home):
    url = admin.add_door(owner, name)
    invoke_json("site", "join", url, "--key-file", stored / "site.key", "--home", home)
    return Store.open(home)


def assert_has_people(store, then):
    """A site has never carried the audit log, nor brought events to a door."""
    people = summed_loads([personal_data(store, person.id) for person in store.people()])
    shared = [{k: v for k, v in one.items() if k not in ("events", "changes")} for one in then]
    assert_same(shared, people)


def holders(store, numbers):
    return {number: getattr(store.cards.holder(number), "name", None) for number in numbers}


def test_a_site_of_0_1_comes_whole_to_a_new_door(postgres, home):
    with loaded(postgres, STORED) as owner:
        # The stored events age with the calendar, and this site would drop them after 90 days.
        sql(owner, "UPDATE treadid.site SET retention_days = 36500")
        assert "treadid site upgrade" in invoke("site", "add-door", "south", owner).stderr
        assert invoke_json("site", "upgrade", owner) == [{"upgraded": True}]
        assert invoke_json("site", "upgrade", owner) == [{"upgraded": False}]
        with join(owner, STORED, "south", home) as store:
            assert_has_people(store, EXPECTED["people"])
        logged = [(event["kind"], event["person"]) for event in invoke_json("site", "events")]
        assert logged == [("walk", name) for name in (None, "Suspended", "Barred", "Zoë")]


def test_a_site_of_0_2_comes_whole_to_the_first_door_and_through_it_to_the_next(postgres, tmp_path):
    then = EXPECTED_0_2["site"]
    with loaded(postgres, STORED_0_2) as owner:
        invoke_json("site", "upgrade", owner)
        for name in ("first", "next"):
            with join(owner, STORED_0_2, name, tmp_path / name) as store:
                assert sql(owner, OLD_SCHEMA) == []
                assert_has_people(store, then["people"])
                assert holders(store, then["cards"]) == then["cards"]
                assert_same(then["accounts"], [one._asdict() for one in store.accounts.all()])
                for person in store.people():
                    sizes = [batch["passes"] for batch in then["batches"][person.name]]
                    assert [batch.passes for batch in store.batches(person.id)] == sizes
        assert_same(
            as_upgraded(then["log"]), invoke_json("site", "events", "--home", tmp_path / "next")
        )
        assert sql(owner, "SELECT name FROM treadid.doors WHERE revoked") == [("west",)]


@pytest.mark.parametrize("old_door_is_first", [True, False])
def test_a_door_of_0_2_keeps_its_unsent_decisions_and_hears_the_sites(
    postgres, tmp_path, old_door_is_first
):
    shutil.copytree(STORED_0_2 / "door", tmp_path / "south")
    role = EXPECTED_0_2["site"]["doors"]["south"]["role"]
    with loaded(postgres, STORED_0_2) as owner, Store.open(tmp_path / "south") as south:
        south.db.run("UPDATE site SET url = ?", postgres.url(role, owner.rpartition("/")[2]))
        assert "treadid site upgrade" in invoke("site", "sync", "--home", south.home).stderr
        invoke_json("site", "upgrade", owner)
        if old_door_is_first:
            sync(south)
        with join(owner, STORED_0_2, "new", tmp_path / "new") as new:
            new.set_allowed_in(new.named("Barred").id, True)
            sync(new, south, new)
            assert view(new) == view(south)
            assert holders(new, EXPECTED_0_2["door"]["cards"]) == EXPECTED_0_2["door"]["cards"]
            assert [one.name for one in new.people(standing="barred")] == ["Listed No"]
            last_days = [new.named(name).last_day for name in ("Card Only", "Listed Yes")]
            assert last_days == [date(2022, 1, 31), date(2023, 5, 31)]


@pytest.mark.slow
def test_an_upgraded_site_refuses_an_old_door_until_that_is_upgraded(
    postgres, each_release, tmp_path
):
    owner, old, key = postgres.new_database(), tmp_path / "old", tmp_path / "site.key"
    shutil.copytree(STORED / "home", old)
    each_release.run("site", "create", owner, "--key-file", key)
    (door,) = each_release.run("site", "add-door", "old", owner)
    each_release.run("site", "join", door["url"], "--key-file", key, "--home", old)
    invoke_json("site", "upgrade", owner)
    each_release.run("people", "forget", "Barred", "--yes", "--home", old)
    each_release.run("people", "bar", "Zoë", "--home", old)
    refused = each_release.attempt("site", "sync", "--home", old)
    assert refused.returncode == 1
    assert "Install the same version of treadid as the site's other doors" in refused.stderr
    with join(owner, tmp_path, "new", tmp_path / "new") as new, Store.open(old) as upgraded:
        assert names(new) == ["Barred", "Suspended", "Zoë"]
        sync(upgraded, new)
        assert view(new) == view(upgraded)
        assert [(one.name, one.allowed_in, one.passes) for one in new.people()] == [
            ("Suspended", True, 5),
            ("Zoë", False, 5),
        ]


@pytest.mark.slow
def test_an_old_doors_unsent_change_of_entry_moves_no_end_date(postgres, build_release, tmp_path):
    owner, old, run = postgres.new_database(), tmp_path / "old", build_release("0.2").run
    key = ("--key-file", tmp_path / "site.key")
    run("site", "create", owner, *key)
    run("people", "add", "Ann", "--home", old)
    run("people", "end", "Ann", "2090-01-01", "--home", old)
    run("site", "join", run("site", "add-door", "old", owner)[0]["url"], *key, "--home", old)
    run("people", "card-only", "Ann", "--undo", "--home", old)
    invoke_json("site", "upgrade", owner)
    with join(owner, tmp_path, "new", tmp_path / "new") as new:
        new.set_last_day(new.named("Ann").id, date(2020, 1, 1))
        with Store.open(old) as upgraded:
            sync(new, upgraded, new)
            for door in (new, upgraded):
                assert (door.named("Ann").last_day.year, door.named("Ann").entry) == (2020, "walk")


@pytest.mark.slow
def test_two_lone_doors_that_differ_on_a_person_agree_on_the_stricter_word(
    site, build_release, tmp_path
):
    for name, barred in (("north", "Zoë"), ("south", "Card Only")):
        shutil.copytree(STORED_0_2 / "home", tmp_path / name)
        build_release("0.2").run("people", "bar", barred, "--home", tmp_path / name)
    north, south = site.door("north"), site.door("south")
    sync(north, south)
    assert view(north) == view(south)
    assert [one.name for one in north.people(standing="barred")] == ["Barred", "Card Only", "Zoë"]
