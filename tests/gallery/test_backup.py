import os
import shutil

import pytest

from testbed.gallery import PAGE, PASSPHRASE, damage_page, decrypted, enrol, match, names
from testbed.harness import invoke, invoke_json
from treadid.errors import GalleryError
from treadid.gallery.backup import last_backup_time, read_passphrase, rotate_backups, write_backup
from treadid.gallery.migrations import schema
from treadid.gallery.personal_data import personal_data
from treadid.gallery.restore import restore_backup
from treadid.gallery.store import Store

SETTINGS = "# Zoë's door\n"


@pytest.fixture
def backup(home, tmp_path):
    """A backup of the home's gallery, which holds Annabel and Bob."""
    path = tmp_path / "stick" / "door.backup"
    path.parent.mkdir()
    with Store.open(home) as store:
        store.events.append(match(enrol(store, "Annabel", 1, 2)))
        store.events.append(match(enrol(store, "Bob", 3)))
        store.set_allowed_in(store.named("Bob").id, False)
        store.scoring.set_model(b"onnx")
        store.secrets.set("token", "hash")
        (home / "settings.toml").write_text(SETTINGS)
        write_backup(store, path, PASSPHRASE)
    return path


def contents(home):
    with Store.open(home) as store:
        people = [personal_data(store, person.id) for person in store.people()]
        return people, store.scoring.model(), store.secrets.get("token")


def test_a_blank_device_gets_everything_from_the_passphrase_alone(backup, home, tmp_path):
    blank = tmp_path / "blank"
    blank.mkdir()
    (blank / "settings.toml").write_text("# from init\n")
    passphrase_file = tmp_path / "passphrase.txt"
    passphrase_file.write_bytes(b"\xef\xbb\xbf" + PASSPHRASE.encode() + b"\r\n")
    (line,) = invoke_json("restore", backup, "--passphrase-file", passphrase_file, "--home", blank)
    assert (line["people"], line["events"], line["whole_device"]) == (2, 2, True)
    assert contents(blank) == contents(home)
    assert (blank / "settings.toml").read_text() == SETTINGS
    assert (blank / "settings.before-restore.toml").read_text() == "# from init\n"
    assert (blank / "gallery.key").read_text() != (home / "gallery.key").read_text()
    assert b"Annabel" not in backup.read_bytes()


def test_a_lock_out_on_a_blank_device_does_not_cost_it_its_password(backup, tmp_path):
    with Store.open(tmp_path / "blank") as blank:
        blank.secrets.set("door.locked_out", "yes")
        restore_backup(blank.home, backup, PASSPHRASE)
        assert blank.secrets.starting_with("") == {"door.locked_out": "yes", "token": "hash"}


def test_a_restore_undoes_nothing_that_came_later(backup, home):
    with Store.open(home) as store:
        store.forget(store.named("Annabel").id)
        store.set_suspended(store.rename(store.named("Bob").id, "Robert").id, True)
        enrol(store, "Cy")
        store.scoring.set_model(b"newer")
        store.secrets.delete("token")
    before = contents(home)
    done = restore_backup(home, backup, PASSPHRASE)
    assert (done.people, done.events, done.already_here, done.forgotten) == (0, 0, 1, 1)
    assert contents(home) == before
    assert b"Annabel" not in decrypted(home)


def test_an_old_backup_brings_nobody_back_on_a_blank_device(backup, home, tmp_path):
    with Store.open(home) as store:
        store.forget(store.named("Annabel").id)
        rotate_backups(store, backup.parent, PASSPHRASE, keep=3)
    restore_backup(tmp_path / "blank", backup, PASSPHRASE)
    with Store.open(tmp_path / "blank") as store:
        assert names(store) == ["Bob"]
        assert [event.person for event in store.events.page()] == ["Bob"]


def test_a_namesake_keeps_their_name(backup, tmp_path):
    with Store.open(tmp_path / "other") as store:
        bob = enrol(store, "bob")
        restore_backup(store.home, backup, PASSPHRASE)
        assert store.named("Bob").id == bob.id
        assert names(store)[2].startswith("Bob (")


@pytest.mark.parametrize(
    "disaster",
    [
        lambda home: (home / "gallery.key").unlink(),
        lambda home: (home / "gallery.key").write_text("junk"),
        lambda home: damage_page(home / "gallery.db", 1),
    ],
    ids=["lost key", "spoilt key", "damaged page"],
)
def test_starting_afresh_keeps_the_wreck_and_the_removals(backup, home, disaster):
    with Store.open(home) as store:
        store.forget(store.named("Annabel").id)
    disaster(home)
    wreck = (home / "gallery.db").read_bytes()
    with pytest.raises(GalleryError, match="--start-afresh"):
        restore_backup(home, backup, PASSPHRASE)
    done = restore_backup(home, backup, PASSPHRASE, start_afresh=True)
    assert (done.set_aside / "gallery.db").read_bytes() == wreck
    with Store.open(home) as store:
        assert names(store) == ["Bob"]


def test_starting_afresh_leaves_a_sound_gallery_alone(backup, home):
    assert restore_backup(home, backup, PASSPHRASE, start_afresh=True).set_aside is None


@pytest.mark.parametrize(
    "spoil",
    [
        lambda path: os.truncate(path, path.stat().st_size - PAGE),
        lambda path: os.truncate(path, 0),
        lambda path: damage_page(path, 24),
        lambda path: path.write_text("some other file"),
    ],
    ids=["truncated", "empty", "damaged", "text"],
)
def test_a_bad_backup_changes_nothing(backup, tmp_path, spoil):
    spoil(backup)
    with pytest.raises(GalleryError, match="damaged or is no backup"):
        restore_backup(tmp_path / "blank", backup, PASSPHRASE, start_afresh=True)
    assert not (tmp_path / "blank").exists()


def test_an_older_backup_is_migrated_and_a_newer_refused(backup, tmp_path, monkeypatch):
    written = backup.read_bytes()
    script = tmp_path / "002.sql"
    script.write_text("UPDATE secrets SET value = upper(value);")
    with monkeypatch.context() as later:
        later.setattr(schema, "MIGRATIONS", [*schema.MIGRATIONS, script])
        restore_backup(tmp_path / "upgraded", backup, PASSPHRASE)
        with Store.open(tmp_path / "upgraded") as store:
            assert (names(store), store.secrets.get("token")) == (["Annabel", "Bob"], "HASH")
            write_backup(store, tmp_path / "newer.backup", PASSPHRASE)
    assert backup.read_bytes() == written
    with pytest.raises(GalleryError, match="Upgrade treadid"):
        restore_backup(tmp_path / "blank", tmp_path / "newer.backup", PASSPHRASE)


def test_rotation_keeps_the_newest_and_touches_nothing_else(store, tmp_path):
    folder = tmp_path / "backups"
    assert last_backup_time(folder) is None
    folder.mkdir()
    dated = [f"treadid-{year}0101T000000Z.backup" for year in (2001, 2998, 2999)]
    for name in (*dated, "mine.backup", f".{dated[0]}.part"):
        (folder / name).touch()
    newest = rotate_backups(store, folder, PASSPHRASE, keep=2)
    assert {path.name for path in folder.iterdir()} == {newest.name, dated[2], "mine.backup"}
    assert last_backup_time(folder) == newest.stat().st_mtime


def test_a_damaged_gallery_rotates_no_good_backup_away(backup, home):
    good = shutil.copy(backup, backup.with_name("treadid-20010101T000000Z.backup"))
    with Store.open(home) as store:  # a page that opening does not read
        root = store.db.value("SELECT rootpage FROM sqlite_schema WHERE name = 'blobs'")
    damage_page(home / "gallery.db", root - 1)
    with Store.open(home) as store, pytest.raises(GalleryError, match=r"gallery\.db is damaged"):
        rotate_backups(store, backup.parent, PASSPHRASE, keep=1)
    assert set(backup.parent.glob("*backup*")) == {backup, good}


def test_the_commands_say_what_is_wrong(backup, tmp_path, monkeypatch):
    def error(*args):
        result = invoke(*args)
        assert (result.exit_code, result.stdout) == (1, "")
        return result.stderr

    assert "--passphrase-file" in error("backup", tmp_path)
    monkeypatch.setenv("TREADID_BACKUP_PASSPHRASE", "short")
    assert "has 5 characters" in error("backup", tmp_path)
    monkeypatch.setenv("TREADID_BACKUP_PASSPHRASE", "not the passphrase")
    assert "the wrong one" in error("restore", backup)
    assert "no backup at" in error("restore", tmp_path / "absent")
    assert "exists already" in error("backup", backup)
    assert "No such file" in error("backup", tmp_path / "unmounted" / "door.backup")
    assert "No such file" in error("backup", f"{tmp_path}/unmounted/")
    assert "no gallery in" in error("backup", tmp_path, "--home", tmp_path / "typo")
    assert invoke_json("backup", tmp_path)[0]["passes"] == 3


def test_a_passphrase_is_the_same_in_either_unicode_form(tmp_path):
    (tmp_path / "saved").write_text("Zoe\u0308's passphrase\n")
    assert read_passphrase(tmp_path / "saved") == "Zo\u00eb's passphrase"
