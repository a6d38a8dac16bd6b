import math
import random
import subprocess
import time
from contextlib import ExitStack, suppress
from dataclasses import replace

import pytest

from testbed.gallery import PASSPHRASE, decrypted, enrol, match, names, noise_pass, pieces
from testbed.postgres import sql
from testbed.site import sync, view
from treadid.decision import Decision
from treadid.errors import GalleryError, SiteError
from treadid.gait.step import Pass
from treadid.gallery import steps
from treadid.gallery.backup import write_backup
from treadid.gallery.restore import restore_backup
from treadid.gallery.site_state import SiteState
from treadid.site import link
from treadid.site.link import Link


@pytest.fixture
def doors(site):
    """Two doors that both know Annabel."""
    north, south = site.door("north"), site.door("south")
    enrol(north, "Annabel", 1, 2)
    sync(north, south)
    return north, south


def ann(store):
    return store.named("Annabel")


def test_every_kind_of_change_travels(doors):
    north, south = doors
    person = ann(south)
    south.remove_passes(person.id, [south.passes(person.id)[0].id])
    south.add_passes(person.id, [noise_pass(3, simulated=True)], "confirmed")
    south.set_suspended(person.id, True)
    south.set_allowed_in(person.id, False)
    south.rename(person.id, "Zoë O'Neil")
    expected = view(south)
    sync(south, north)
    assert view(north) == view(south) == expected
    assert north.passes(person.id)[1].pass_.simulated


def test_the_server_holds_no_name_step_or_key(site, postgres, doors):
    doors[0].give_consent(ann(doors[0]).id, "signed form")
    doors[0].events.append(match(ann(doors[0]), noise_pass(1)), keep_steps=True)
    sync(doors[0])
    dump = subprocess.check_output([postgres.programs / "pg_dump", site.url], text=True).lower()
    assert ann(doors[0]).id in dump
    for text in ("Annabel", "annabel", "signed form", site.key_file.read_text().strip()):
        assert text.lower() not in dump
        assert text.encode().hex() not in dump
    assert not any(piece.hex() in dump for piece in pieces(noise_pass(1)))


def test_a_removal_beats_whatever_a_stale_door_did(site, doors):
    north, south = doors
    person = ann(north)
    north.events.append(match(person))
    sync(north)
    north.forget(person.id)
    sync(north)
    south.add_passes(person.id, [noise_pass(5)])
    south.events.append(match(south.rename(person.id, "Annabella")))
    with Link(south) as stale:  # as if the removal came between its reading and its writing
        for _ in range(2):
            sent = stale._push_facts().numbers
            south.db.run_many("UPDATE facts SET unsent = 0 WHERE number = ?", zip(sent))
        stale._push_events()
    assert site.column(f"SELECT kind FROM treadid.facts WHERE subject = '{person.id}'") == [
        "forgotten"
    ]
    assert site.column("SELECT id FROM treadid.events") == []
    sync(south)
    assert (names(south), south.events.page()) == ([], [])
    assert b"Annabel" not in decrypted(south.home)


def test_a_restored_door_stays_shut_until_it_has_heard_of_removals(site, doors, tmp_path):
    north, south = doors
    bob = enrol(south, "Bob")
    south.events.append(match(bob))
    sync(south, north)
    write_backup(south, tmp_path / "old.backup", PASSPHRASE)
    north.forget(ann(north).id)
    north.set_suspended(north.rename(bob.id, "Robert").id, True)
    sync(north)
    blank = site.device("blank")
    restore_backup(blank.home, tmp_path / "old.backup", PASSPHRASE)
    assert not blank.site.membership().may_open()
    sync(blank, north)
    assert blank.site.membership().may_open()
    assert view(blank) == view(north)
    assert [(person.name, person.suspended) for person in north.people()] == [("Robert", True)]
    assert len(site.column("SELECT id FROM treadid.events")) == 1


def test_a_stale_door_cannot_lift_a_suspension_it_never_saw(doors):
    north, south = doors
    north.set_suspended(ann(north).id, True)
    sync(north, south)
    south.set_suspended(ann(south).id, False)
    for suspended in (False, True):
        north.set_suspended(ann(north).id, suspended)
        sync(north)
    sync(south, north)
    assert (ann(north).suspended, ann(south).suspended) == (True, True)
    south.set_suspended(ann(south).id, False)
    sync(south, north)
    assert not ann(north).suspended


def test_a_change_whose_reply_was_lost_is_not_made_again(doors):
    north, south = doors
    person = north.rename(ann(north).id, "First")
    with Link(north) as killed:
        killed._push_facts()
    south.rename(person.id, "Second")
    sync(south, north, south)
    assert names(north) == names(south) == ["Second"]


def test_a_device_brings_its_gallery_and_namesakes_are_told_apart(site, doors):
    lone = site.device("lone")
    other = enrol(lone, "ANNABEL", 7)
    lone.events.append(match(other))
    site.door("east", lone)
    sync(*doors)
    assert names(doors[0]) == ["Annabel", f"ANNABEL ({other.id[:8]})"]
    assert view(lone) == view(doors[0])
    assert len(site.column("SELECT id FROM treadid.events")) == 1


def test_reviews_reach_the_one_log_and_old_events_leave_it(site, doors):
    north, _ = doors
    event = north.events.append(Decision("unknown", score=-math.inf))
    north.events.append(Decision("rejected"), at=time.time() - 91 * 86_400)
    sync(north)
    north.events.review(event.id, ann(north).id)
    sync(north)
    assert site.column("SELECT review FROM treadid.events") == ["corrected"]
    north.events.set_action(event.id, "fault")
    sync(north)
    assert site.column("SELECT action FROM treadid.events") == ["fault"]


def test_doors_mend_a_server_that_was_restored_from_a_dump(site, postgres, doors):
    north, south = doors
    bob = enrol(north, "Bob")
    sync(north)
    dump = subprocess.check_output([postgres.programs / "pg_dump", "--schema=treadid", site.url])
    north.forget(ann(north).id)
    north.set_suspended(bob.id, True)
    north.events.append(match(enrol(north, "Cy")))
    sync(north)
    sql(site.url, "DROP SCHEMA treadid CASCADE")
    subprocess.run(
        [postgres.programs / "psql", site.url], input=dump, check=True, capture_output=True
    )
    enrol(south, "Di", *range(10))  # takes the server's revision past what north remembers
    sync(south, north, south)
    assert view(north) == view(south)
    assert [(p.name, p.suspended) for p in south.people()] == [("Bob", 1), ("Cy", 0), ("Di", 0)]
    assert len(site.column("SELECT id FROM treadid.events")) == 1


def test_steps_moved_to_another_person_are_refused_but_removals_still_arrive(site, doors):
    north, south = doors
    bob = enrol(north, "Bob")
    enrol(north, "Cy")
    north.forget(ann(north).id)
    sync(north)
    sql(site.url, "UPDATE treadid.facts SET subject = %s WHERE kind = 'pass'", bob.id)
    with pytest.raises(SiteError, match="altered or damaged"):
        sync(south)
    assert [(person.name, person.passes) for person in south.people()] == [("Bob", 0), ("Cy", 0)]


def test_steps_from_a_newer_treadid_never_enter_the_gallery(doors, monkeypatch):
    north, south = doors
    with monkeypatch.context() as later:
        later.setattr(steps, "VERSION", steps.VERSION + 1)
        (step, _) = noise_pass(1).steps
        north.add_passes(north.add_person("Bob").id, [Pass((replace(step, side_known=False),))])
        sync(north)
    with pytest.raises(GalleryError, match="newer treadid"):
        sync(south)
    assert [(person.name, person.passes) for person in south.people()] == [
        ("Annabel", 2),
        ("Bob", 0),
    ]


class Cut(Exception):
    pass


def change_something(store, chance, forgotten, logged):
    people = store.people()
    free = [name for name in "ABCDEFGHIJKLMNOP" if name not in names(store)]
    person = chance.choice(people) if people else None
    roll = chance.random()
    if free and (person is None or roll < 0.25):
        enrol(store, chance.choice(free), chance.randrange(100))
    elif free and roll < 0.4:
        store.rename(person.id, chance.choice(free))
    elif roll < 0.55:
        chance.choice([store.set_suspended, store.set_allowed_in])(person.id, chance.random() < 0.5)
    elif roll < 0.65:
        store.add_passes(person.id, [noise_pass(chance.randrange(100))])
    elif roll < 0.75 and person.passes:
        store.remove_passes(person.id, [chance.choice(store.passes(person.id)).id])
    elif roll < 0.82:
        store.forget(person.id)
        forgotten.add(person.id)
    else:
        logged[store.events.append(match(person)).id] = person.id


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(2))
def test_random_changes_and_cut_syncs_converge(site, monkeypatch, seed):
    chance, forgotten, logged = random.Random(seed), set(), {}
    monkeypatch.setattr(link, "PEOPLE_A_BATCH", 2)
    monkeypatch.setattr(link, "SMALL_BATCH", 2)
    monkeypatch.setattr(link, "PASSES_A_BATCH", 2)
    monkeypatch.setattr(link, "EVENTS_A_BATCH", 2)
    monkeypatch.setattr(link, "PASSES_A_PAGE", 2)
    stores = [site.door(name) for name in ("north", "south", "east")]

    def sometimes_cut(function):
        def cut_or_call(*arguments):
            if chance.random() < 0.15:
                raise Cut
            return function(*arguments)

        return cut_or_call

    with ExitStack() as stack:
        links = [stack.enter_context(Link(store)) for store in stores]
        patch = stack.enter_context(monkeypatch.context())
        for module, name in (
            (SiteState, "note_check_in"),
            (SiteState, "note_round"),
            (Link, "_pull_passes"),
            (Link, "_push_events"),
        ):
            patch.setattr(module, name, sometimes_cut(getattr(module, name)))
        for _ in range(150):
            change_something(chance.choice(stores), chance, forgotten, logged)
            if chance.random() < 0.3:
                with suppress(Cut):
                    chance.choice(links).sync()
    sync(*stores, *stores)
    assert view(stores[0]) == view(stores[1]) == view(stores[2]) != []
    assert len(set(names(stores[0]))) == len(names(stores[0]))
    assert forgotten
    assert not forgotten & {person.id for person in stores[0].people()}
    expected = [event_id for event_id, who in logged.items() if who not in forgotten]
    assert sorted(site.column("SELECT id::text FROM treadid.events")) == sorted(expected)
    assert [store.site.count_unsent() for store in stores] == [(0, 0)] * 3
