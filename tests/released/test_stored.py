"""What users stored with each release opens whole. Sites are in tests/site/test_released.py."""

import json
import shutil
from contextlib import closing
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from testbed.gallery import decrypted
from testbed.harness import invoke, invoke_json, spawn
from tests.released.summary import as_far_as, summed_loads
from treadid import Gallery, core, read_walks
from treadid.console.credentials import Credentials
from treadid.datasets.format import load_dataset
from treadid.gallery.backup import open_backup
from treadid.gallery.database import Database
from treadid.gallery.key import read_key
from treadid.gallery.personal_data import personal_data
from treadid.gallery.steps import decode_pass, encode_pass
from treadid.gallery.store import Store
from treadid.recordings import read_recording
from treadid.recordings.formats.tread import write_recording
from treadid.settings import load_settings
from treadid.signals import ChannelSet, Plate


def expected_of(stored):
    return json.loads((stored / "expected.json").read_text(), object_hook=without_has_moments)


def without_has_moments(fields):
    """An exported step now says only its `channels`, which release 0.1 told by this key."""
    if "has_moments" in fields:
        fields.setdefault("channels", "six_axis" if fields["has_moments"] else "forces")
        del fields["has_moments"]
    return fields


STORED, STORED_0_2 = (Path(__file__).with_name(name) for name in ("0.1", "0.2"))
EXPECTED, EXPECTED_0_2 = expected_of(STORED), expected_of(STORED_0_2)
SECRET = "correct horse battery"  # every password, and the backups' passphrase


@pytest.fixture(params=[STORED, STORED_0_2], ids=lambda folder: folder.name)
def stored(request):
    return request.param


def assert_same(then, now):
    """Compare as JSON, and leave out the keys that were added since."""
    assert as_far_as(then, json.loads(json.dumps(now))) == then


def assert_holds_0_1(store):
    people = summed_loads([personal_data(store, person.id) for person in store.people()])
    for person in people:
        del person["events"][:-1]  # those logged since
    assert_same(EXPECTED["people"], people)
    assert [event.decision for event in store.events.page()[-4:]] == ["unknown", *["match"] * 3]
    (first,) = Credentials(store).operators()
    assert (first.role, first.password.matches(SECRET)) == ("administrator", True)


def as_upgraded(then):
    """A card or an alarm is no rejected walk, and a refused card says nothing of who walked."""
    if isinstance(then, list):
        is_refusal = then[1:3] == ["missed", "card"]  # in a tally
        return (
            [then[0], "card_refused", None, *then[3:]] if is_refusal else [*map(as_upgraded, then)]
        )
    if not isinstance(then, dict):
        return then
    changes = {}
    if then.get("kind") in ("card", "alarm"):
        changes = {"decision": None, "checked_by": None}
    elif then.get("action") == "claim_mismatch":
        changes = {"outcome": "card_refused", "checked_by": None}
    return {key: changes.get(key, as_upgraded(value)) for key, value in then.items()}


def assert_holds_0_2(store, then):
    """`then` is EXPECTED_0_2, or its `backup`, `site` or `door`."""
    people, then = store.people(), as_upgraded(then)
    assert_same(then["people"], summed_loads([personal_data(store, one.id) for one in people]))
    for person in people:
        assert_same(then["batches"][person.name], [b._asdict() for b in store.batches(person.id)])
    holders = {number: store.cards.holder(number) for number in then["cards"]}
    assert {number: holder and holder.name for number, holder in holders.items()} == then["cards"]
    assert_same(then["accounts"], [account._asdict() for account in store.accounts.all()])
    events = store.events.page(limit=None)
    assert_same(then["events"], [event._asdict() | {"outcome": event.result} for event in events])
    for key, tallies in then["tallies"].items():
        assert sorted(map(tuple, tallies), key=str) == sorted(
            map(tuple, store.tallies.by(key, 0)), key=str
        )
    # Entries may have been added since, and a restore numbers them anew.
    audit = {entry.time: entry._asdict() for entry in store.audit.page(limit=None)}
    for entry in then["audit"]:
        assert_same(entry, audit[entry["time"]] | {"number": entry["number"]})


def assert_whole(home, stored=STORED, from_backup=False):
    expected = expected_of(stored)
    with Store.open(home) as store:
        if stored == STORED:
            assert_holds_0_1(store)
        else:
            assert_holds_0_2(store, expected["backup"] if from_backup else expected)
        assert Credentials(store).token(expected["token"]).scope == "full"
        operators = Credentials(store).operators()
        assert (operators[0].name, operators[0].role) == ("admin", "administrator")
        assert all(operator.password.matches(SECRET) for operator in operators)
    with Gallery(home) as gallery:
        assert gallery.identify(stored / "walk.tread")[-1].person == "Zoë"
    settings = load_settings(home)
    assert (settings.door.name, settings.door.relay_pin) == ("North", 17)
    assert [plate.type for plate in settings.plates] == ["kistler"] * 2


def test_the_gallery_and_settings_open_and_name_without_enrolling_again(home, stored):
    shutil.copytree(stored / "home", home)
    assert_whole(home, stored)


def test_the_equipment_of_0_2_is_kept(home):
    shutil.copytree(STORED_0_2 / "home", home)
    settings = load_settings(home)
    assert (settings.reader.type, settings.panel.port) == ("osdp", "/dev/ttyUSB2")
    assert settings.mqtt.host == "broker.example"


def opened_as_it_is(home):
    return closing(Database(home / "gallery.db", f"x'{read_key(home / 'gallery.key')}'"))


def put_scoring(db, name, data):
    """Store a row as formats 1 and 2 did."""
    with db.writing():
        blob = db.value("INSERT INTO blobs (data) VALUES (?) RETURNING number", data)
        db.run("INSERT OR REPLACE INTO scoring VALUES (?, ?)", name, blob)


def assert_holds_nothing_fitted(db):
    assert db.rows("SELECT name FROM scoring WHERE name != 'model'") == []
    assert db.rows("SELECT stamp FROM templates") == []
    owned = """SELECT steps_blob FROM facts UNION SELECT steps_blob FROM events
        UNION SELECT data_blob FROM scoring"""
    assert db.rows(f"SELECT number FROM blobs EXCEPT SELECT * FROM ({owned})") == []


def test_the_upgrade_leaves_no_adaptation_and_no_template_in_any_page(home):
    shutil.copytree(STORED_0_2 / "home", home)
    with opened_as_it_is(home) as db:
        put_scoring(db, "previous_adaptation", b"fitted to everyone, earlier" * 9)
        adaptations = db.rows(
            "SELECT data FROM scoring JOIN blobs ON number = data_blob WHERE name != 'model'"
        )
        templates = db.rows("SELECT vector FROM templates WHERE length(vector)")
    assert (len(adaptations), bool(templates)) == (2, True)
    before, marks = decrypted(home), []
    for (data,) in adaptations + templates:
        runs = (data[at : at + 32] for at in range(0, len(data) - 32, len(data) // 8))
        # A run may span two pages, or be little but zeros.
        found = [run for run in runs if run in before and len(set(run)) > 8]
        assert found
        marks += found
    with Store.open(home) as store:
        assert_holds_nothing_fitted(store.db)
    after = decrypted(home)
    assert [mark for mark in marks if mark in after] == []


def test_the_upgrade_keeps_the_model_that_was_chosen(home, stored):
    shutil.copytree(stored / "home", home)
    model = (stored / "model.onnx").read_bytes()
    with opened_as_it_is(home) as db:
        put_scoring(db, "model", model)
    with Store.open(home) as store:
        assert store.scoring.model() == model
        assert_holds_nothing_fitted(store.db)


def test_a_restore_leaves_out_the_adaptation_of_0_2(home, tmp_path, monkeypatch):
    monkeypatch.setenv("TREADID_BACKUP_PASSPHRASE", SECRET)
    (released,) = STORED_0_2.rglob("*.backup")
    backup = Path(shutil.copy(released, tmp_path))
    with open_backup(backup, SECRET) as db:
        put_scoring(db, "adaptation", b"fitted to everyone")
    invoke_json("restore", backup)
    with Store.open(home) as store:
        assert_holds_nothing_fitted(store.db)


def test_stored_settings_do_not_keep_the_unsafe_defaults_of_mqtt(home, stored):
    shutil.copytree(stored / "home", home)
    mqtt = load_settings(home).mqtt.model_copy(update={"host": "broker.example"})
    assert (mqtt.uses_tls, mqtt.lockout_button) == (True, False)


def test_the_backup_restores_onto_a_blank_device(home, stored, tmp_path, monkeypatch):
    monkeypatch.setenv("TREADID_BACKUP_PASSPHRASE", SECRET)
    (backup,) = stored.rglob("*.backup")
    invoke_json("restore", shutil.copy(backup, tmp_path))
    assert_whole(home, stored, from_backup=True)


def test_the_recording_has_the_same_steps(stored):
    (found,) = invoke_json("inspect", stored / "walk.tread")
    assert_same(expected_of(stored)["inspect"], found | {"file": "walk.tread"})


def test_the_dataset_keeps_every_value_and_the_model_scores_it_as_before(stored):
    dataset = load_dataset(stored / "dataset.npz")
    with np.load(stored / "dataset.npz") as arrays:
        np.testing.assert_array_equal(dataset.curves, arrays["curves"])
        np.testing.assert_array_equal(dataset.person, arrays["person"])
    (figures,) = invoke_json("evaluate", stored / "dataset.npz", "--model", stored / "model.onnx")
    for key in ("rank1", "eer", "named_at_fpir_1", "gallery_size", "people_trained_on"):
        assert figures[key] == expected_of(stored)["evaluate"][key]


def test_what_an_earlier_version_could_hold_is_written_in_the_current_one(tmp_path):
    load_dataset(STORED / "dataset.npz").save(tmp_path / "dataset.npz")
    with np.load(tmp_path / "dataset.npz") as arrays:
        assert arrays["version"] == 2
    write_recording(tmp_path / "walk.tread", read_recording(STORED / "walk.tread"))
    assert (tmp_path / "walk.tread").read_bytes().startswith(b"\x89treadid\x02\x00")


def test_a_users_own_model_still_names(home, stored):
    shutil.copytree(stored / "home", home)
    invoke_json("model", "use", stored / "model.onnx")
    assert_whole(home, stored)


@pytest.mark.slow
def test_the_checkpoint_exports(tmp_path):
    exported = invoke("export", STORED_0_2 / "checkpoint.pt", "--out", tmp_path / "model.onnx")
    assert exported.exit_code == 0, exported.output


def test_a_bridge_with_released_firmware_is_understood(stored):
    description, samples, status = core.FrameDecoder().feed((stored / "wire.bin").read_bytes())
    channels = ChannelSet.SIX_AXIS if stored == STORED else ChannelSet.FZ_COP
    plate = Plate((1.0, 2.0), (0.5, 0.25), 1.5, channels)
    assert description == core.Description(7, 400.0, (0.5,) * 6, True, (plate,))
    assert (samples.first_sample, samples.counts.ravel().tolist()) == (100, list(range(-60, 60)))
    assert status == core.Status(7, 120, 2, 9)


@pytest.mark.parametrize(
    "change",
    [
        {},
        {"channels": ChannelSet.FORCES},
        {"channels": ChannelSet.FZ_COP},
        {"side_known": False},
        {"seen": (0.25, 1.0), "whole_stance_s": 0.7},
    ],
)
def test_stored_steps_keep_what_was_measured(change):
    (walk,) = read_walks(STORED / "walk.tread")
    step = replace(walk.steps[1], **change)
    data = encode_pass(replace(walk, steps=(walk.steps[0], step)))
    read = decode_pass(data).steps[1]
    assert vars(read) | {"loads": None} == vars(step) | {"loads": None, "provenance": None}


@pytest.mark.slow
def test_a_migration_says_that_it_ran_and_runs_once(home, stored):
    shutil.copytree(stored / "home", home)
    first, second = (spawn("people", "list").communicate()[1] for _ in range(2))
    earlier = 1 if stored == STORED else 2
    assert f"from format {earlier} to 3" in first
    assert second == ""
    assert invoke_json("people", "audit", "--limit", 1)[0]["action"] == "upgraded"


def decided(store):
    holders = {number: store.cards.holder(number) for number in EXPECTED_0_2["cards"]}
    return store.people(), holders, store.accounts.all()


@pytest.mark.parametrize("ledger", ["of 0.2", "of the upgraded gallery", "none"])
def test_a_backup_of_0_2_undoes_nothing_that_came_after_it(home, tmp_path, monkeypatch, ledger):
    """A blank device has only the ledger to go by. The gallery itself needs none."""
    monkeypatch.setenv("TREADID_BACKUP_PASSPHRASE", SECRET)
    shutil.copytree(STORED_0_2 / "home", home)
    stick = shutil.copytree(STORED_0_2 / "stick", tmp_path / "stick")
    (backup,) = stick.glob("*.backup")
    with Store.open(home) as store:
        if ledger != "of 0.2":
            for path in stick.glob("*.txt"):
                path.unlink()
        if ledger == "of the upgraded gallery":
            invoke_json("backup", stick / "new.backup")
        expected = decided(store)
    target = home if ledger == "none" else tmp_path / "blank"
    invoke_json("restore", backup, "--home", target)
    with Store.open(target) as restored:
        assert decided(restored) == expected


def test_a_list_does_not_bring_back_what_was_decided_before_the_upgrade(home, tmp_path):
    shutil.copytree(STORED_0_2 / "home", home)
    members = tmp_path / "members.csv"
    members.write_text("name,card,end date\nShortened,2004,2099-12-31\nZoë,3002,\n")
    assert invoke("people", "import", members).exit_code == 1
    with Store.open(home) as store:
        assert (store.named("Shortened").last_day.year, store.cards.holder("3002")) == (2021, None)


def test_a_new_number_for_a_card_from_before_the_upgrade_replaces_it_once_accepted(home, tmp_path):
    shutil.copytree(STORED_0_2 / "home", home)
    members = tmp_path / "members.csv"
    members.write_text("id,name,card\n1,Listed Yes,2001\n")
    invoke_json("people", "import", members)
    members.write_text("id,name,card\n1,Listed Yes,2999\n")
    assert invoke("people", "import", members).exit_code == 1
    invoke_json("people", "import", members, "--accept", 2)
    with Store.open(home) as store:
        assert (store.cards.holder("2001"), store.cards.holder("2999").name) == (None, "Listed Yes")
