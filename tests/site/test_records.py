"""Cards, accounts and end dates across a site."""

import subprocess
import time
from datetime import date

import pytest

from testbed.gallery import LONG_AGO, enrol
from testbed.postgres import sql
from testbed.site import sync
from treadid.errors import SiteError

CARD, OTHER_CARD = "13900673", "13900674"
SOONER, LATER = date(2090, 1, 1), date(2099, 1, 1)


@pytest.fixture
def doors(site):
    north, south = site.door("north"), site.door("south")
    north.cards.add(enrol(north, "Ann").id, CARD)
    sync(north, south)
    return north, south


def holder(store, card=CARD):
    person = store.cards.holder(card)
    return person and person.name


def test_cards_accounts_and_memberships_travel_and_so_do_their_removals(doors):
    north, south = doors
    ann = south.named("Ann")
    south.set_last_day(ann.id, SOONER)
    south.set_entry(ann.id, "card_only")
    south.set_consent_note(ann.id, "form 7")
    south.accounts.add("Vi", "viewer", "a hash")
    sync(south, north)
    assert (holder(north), holder(south)) == ("Ann", "Ann")
    assert north.named("Ann") == south.named("Ann") != ann
    assert north.cards.panel_number(ann.id) == south.cards.panel_number(ann.id)
    assert north.accounts.all() == south.accounts.all() != []
    north.accounts.remove("Vi")
    north.cards.remove(ann.id, north.cards.of(ann.id)[0].id)
    sync(north, south)
    assert (holder(south), south.accounts.all()) == (None, [])


def test_a_door_that_joins_with_cards_of_its_own_shares_them(site, doors):
    lone = site.device("lone")
    lone.cards.add(enrol(lone, "Bob").id, OTHER_CARD)
    site.door("west", lone)
    sync(*doors)
    for store in (lone, *doors):
        assert (holder(store), holder(store, OTHER_CARD)) == ("Ann", "Bob")


def test_a_stale_door_cannot_bring_back_a_card_or_move_an_end_date(site, doors):
    north, south = doors
    ann = north.named("Ann")
    north.set_last_day(ann.id, LATER)
    sync(north, south)
    north.cards.remove(ann.id, north.cards.of(ann.id)[0].id)
    north.set_last_day(ann.id, SOONER)
    sync(north)
    south.db.run("DELETE FROM site")  # as `site leave` does
    site.door("south again", south)
    sync(north)
    assert [(holder(door), door.named("Ann").last_day) for door in doors] == [(None, SOONER)] * 2


def test_one_card_given_to_two_people_at_two_doors_names_nobody(doors):
    for door, name in zip(doors, ("Bob", "Cy"), strict=True):
        door.cards.add(door.add_person(name).id, OTHER_CARD)
    sync(*doors, *doors)
    assert [holder(door, OTHER_CARD) for door in doors] == [None, None]


def test_an_end_date_is_no_bar_at_a_door_that_knows_end_dates(doors):
    north, south = doors
    north.set_last_day(north.named("Ann").id, LONG_AGO)
    sync(north, south, north)
    assert [(d.named("Ann").has_ended(time.time()), d.named("Ann").allowed_in) for d in doors] == [
        (True, True)
    ] * 2


def test_the_server_holds_no_card_or_account_and_forgets_them_with_the_person(
    site, postgres, doors
):
    north, _ = doors
    north.accounts.add("Vivian", "viewer", "a hash")
    sync(north)
    dump = subprocess.check_output([postgres.programs / "pg_dump", site.url], text=True)
    (digest,) = north.db.rows("SELECT digest FROM cards")[0]
    for text in (CARD, "Vivian", str(digest)):
        assert text not in dump
        assert text.encode().hex() not in dump
    ann, vivian = north.named("Ann").id, north.accounts.find("Vivian").id
    north.forget(ann)
    north.accounts.remove("Vivian")
    sync(north)
    theirs = f"SELECT kind FROM treadid.facts WHERE subject IN ('{ann}', '{vivian}')"
    assert site.column(theirs) == ["forgotten"] * 2


def test_the_server_cannot_hand_a_card_to_someone_else(site, doors):
    north, south = doors
    north.cards.add(north.add_person("Bob").id, OTHER_CARD)
    sync(north)
    bob = north.named("Bob").id
    sql(
        site.url,
        """UPDATE treadid.facts SET subject = %s WHERE subject = %s""",
        *(north.named("Ann").id, bob),
    )
    with pytest.raises(SiteError, match="altered"):
        sync(south)
