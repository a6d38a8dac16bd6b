from datetime import date

import pytest

from testbed.gallery import PASSPHRASE, enrol, match, noise_pass, still_there, ways_to
from testbed.harness import invoke, invoke_json
from treadid.errors import GalleryError
from treadid.gallery.audit import system_user
from treadid.gallery.backup import write_backup
from treadid.gallery.personal_data import personal_data
from treadid.gallery.restore import restore_backup
from treadid.gallery.store import Store


def acts(store):
    return [(e.actor, e.via, e.action, e.person) for e in reversed(store.audit.page())]


def test_each_change_is_put_down_to_whoever_made_it(store):
    ann = store.add_person("Ann")
    event = store.events.append(match(ann))
    with store.acting_as("Olga", "console"):
        store.set_allowed_in(ann.id, False)
        store.events.review(event.id, None)
        store.accounts.add("Vic", "viewer", "hash")
    with store.acting_as("door", "door"):
        store.add_passes(ann.id, [noise_pass(1)], "confirmed")  # routine, so not audited
    assert acts(store) == [
        (system_user(), "command", "added", "Ann"),
        ("Olga", "console", "barred", "Ann"),
        ("Olga", "console", "corrected", "Ann"),
        ("Olga", "console", "account_added", None),
    ]
    assert [entry.detail for entry in store.audit.page(actions=["account_added"])] == [
        "Vic, viewer"
    ]


def test_a_change_that_fails_leaves_no_entry(store):
    ann, _ = store.add_person("Ann"), store.add_person("Bob")
    with pytest.raises(GalleryError), store.transaction():  # noqa: PT012
        store.set_suspended(ann.id, True)
        store.rename(ann.id, "Bob")
    assert [entry.action for entry in store.audit.page()] == ["added", "added"]


def test_forgetting_clears_the_person_and_keeps_the_acts(store, home):
    ann = store.rename(enrol(store, "Annabel").id, "Bella")
    store.set_consent_note(ann.id, "form 4711")
    store.cards.add(ann.id, "5")
    digest = store.db.value("SELECT digest FROM cards")
    ways = ways_to(store, [text.encode() for text in ("Annabel", "Bella", "form 4711", digest)])
    store.forget(ann.id)
    assert {(e.person_id, e.person, e.detail) for e in store.audit.page()} == {(None, None, None)}
    assert [entry.action for entry in store.audit.page(limit=2)] == ["forgot", "card_added"]
    assert still_there(home, ways) == []


def test_an_account_is_found_whatever_its_case_and_keeps_its_id(store):
    first = store.accounts.add("Vic", "viewer", "old")
    store.accounts.set_role(" VIC ", "administrator")
    store.accounts.set_password("vic", "new")
    assert store.accounts.all() == [first._replace(role="administrator", password_hash="new")]
    store.accounts.remove("vic")
    assert store.accounts.find("Vic") is None
    with pytest.raises(GalleryError, match="no account is called"):
        store.accounts.remove("vic")


def test_every_command_that_changes_anyone_leaves_an_entry(store, tmp_path):
    enrol(store, "Ann")
    members, password = tmp_path / "members.csv", "a long password\n"
    members.write_text("name\nCy\n")
    for command, typed, action in (
        ("people add Bob", None, "added"),
        ("people rename Bob Rob", None, "renamed"),
        ("people card Rob --add", "4711\n", "card_added"),
        ("people card Rob --remove 1", None, "card_removed"),
        ("people card-only Ann", None, "entry_set"),
        ("people end Ann 2030-01-31", None, "end_date_set"),
        ("people bar Ann", None, "barred"),
        ("people bar Ann --undo", None, "unbarred"),
        ("people suspend Ann", None, "suspended"),
        ("people suspend Ann --undo", None, "resumed"),
        ("people id Ann 7", None, "id_set"),
        ("people consent Ann signed", None, "consent_given"),
        (f"people export Ann --out {tmp_path / 'ann.json'}", None, "exported"),
        ("clock --confirm", None, "clock_confirmed"),
        ("people batches Ann --remove 1", None, "batch_removed"),
        (f"people import {members}", None, "imported"),
        ("people consent Cy --withdraw", None, "consent_withdrawn"),
        ("people merge Cy Rob --yes", None, "merged"),
        ("people forget Rob --yes", None, "forgot"),
        ("console password", password, "password_set"),
        ("console operator add Vic --role viewer", password, "account_added"),
        ("console operator role Vic administrator", None, "account_changed"),
        ("console operator remove Vic", None, "account_removed"),
        ("console token add till --scope claims", None, "token_added"),
        ("console token remove till", None, "token_removed"),
    ):
        invoke(*command.split(), input=typed)
        (entry,) = invoke_json("people", "audit", "--limit", "1")
        assert (entry["actor"], entry["via"], entry["action"]) == (system_user(), "command", action)


def test_a_backup_and_an_export_hold_cards_dates_accounts_and_changes(store, tmp_path):
    ann = store.set_last_day(enrol(store, "Ann").id, date(2030, 1, 31))
    card = store.cards.add(ann.id, "4711")
    store.accounts.add("Ann", "viewer", "hash")
    write_backup(store, tmp_path / "door.backup", PASSPHRASE)
    restore_backup(tmp_path / "blank", tmp_path / "door.backup", PASSPHRASE)
    with Store.open(tmp_path / "blank") as restored:
        assert restored.cards.holder("4711") == ann
        assert restored.accounts.all() == store.accounts.all()
        assert [act for act in acts(restored) if act[2] != "restored"] == acts(store)
        export = personal_data(restored, ann.id)
    assert (export["end_date"], export["account"]["role"]) == ("2030-01-31", "viewer")
    assert [one["id"] for one in export["cards"]] == [card.id]
    changes = [change["action"] for change in export["changes"]]
    assert changes == ["card_added", "end_date_set", "enrolled", "added"]
