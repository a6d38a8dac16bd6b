"""Ways to lose people, or get back the wrong ones, around backups."""

import os
import shutil
from datetime import date
from pathlib import Path

import pytest

from testbed.gallery import PASSPHRASE, enrol, names
from testbed.harness import invoke, invoke_json
from treadid.errors import GalleryError
from treadid.gallery import restore
from treadid.gallery.backup import check_mounted, rotate_backups, write_backup
from treadid.gallery.restore import restore_backup
from treadid.gallery.store import Store

OLD_NAME = "treadid-20010101T000000Z.backup"


@pytest.fixture
def stick(tmp_path, monkeypatch):
    monkeypatch.setenv("TREADID_BACKUP_PASSPHRASE", PASSPHRASE)
    (tmp_path / "stick").mkdir()
    return tmp_path / "stick"


@pytest.fixture
def backup(home, stick):
    with Store.open(home) as store:
        for number, name in enumerate(("Ann", "Bob", "Cy", "Di", "Ed"), 1):
            store.cards.add(enrol(store, name).id, str(number))
        for name in ("Olga", "Vic"):
            store.accounts.add(name, "administrator", "hash")
        (home / "settings.toml").write_text("# from the backup\n")
        write_backup(store, stick / OLD_NAME, PASSPHRASE)
    return stick / OLD_NAME


def test_what_was_taken_away_after_the_last_backup_stays_away(backup, store, tmp_path):
    ann, bob, cy, di, ed = store.people()
    store.forget(ann.id)
    store.set_allowed_in(bob.id, False)
    store.set_suspended(cy.id, True)
    store.set_last_day(di.id, date(2020, 1, 1))
    store.cards.remove(di.id, store.cards.of(di.id)[0].id)
    store.accounts.remove("Vic")
    for allowed_in in (False, True):
        store.set_allowed_in(ed.id, allowed_in)
    blank = tmp_path / "blank"
    notice = " ".join(invoke("restore", backup, "--home", blank).stderr.split())
    assert "under an hour old" in notice
    assert "trial mode" in notice
    with Store.open(blank) as restored:
        assert restored.people() == store.people()
        assert [restored.cards.holder(number) for number in "145"] == [None, None, ed]
        assert restored.cards.panel_number(ed.id) == store.cards.panel_number(ed.id)
        assert [account.name for account in restored.accounts.all()] == ["Olga"]
        assert restored.unconfirmed_restore()
        invoke_json("restore", "--confirm", "--home", blank)
        assert restored.unconfirmed_restore() is None


def test_a_change_stands_if_the_backup_folder_cannot_take_it(backup, store, stick, caplog):
    (stick / "decisions.txt").unlink()
    (stick / "decisions.txt").mkdir()
    assert not store.set_allowed_in(store.named("Bob").id, False).allowed_in
    assert "A restore could undo this change" in caplog.text


@pytest.mark.parametrize("key_elsewhere", [False, True])
def test_a_lost_gallery_is_not_replaced_by_an_empty_one(
    backup, home, tmp_path, monkeypatch, key_elsewhere
):
    if key_elsewhere:
        monkeypatch.setenv("TREADID_KEY_FILE", str((home / "gallery.key").rename(tmp_path / "key")))
        Store.open(home).close()
    (home / "gallery.db").unlink()
    with pytest.raises(GalleryError, match=r"gallery\.db is missing"):
        Store.open(home)
    assert restore_backup(home, backup, PASSPHRASE).people == 5


@pytest.mark.slow
def test_an_emptier_backup_never_pushes_out_the_last_full_one(backup, store, stick, tmp_path):
    older = shutil.copy(backup, stick / OLD_NAME.replace("2001", "2000"))
    with Store.open(tmp_path / "emptied") as emptied:
        rotate_backups(emptied, stick, PASSPHRASE, keep=1).unlink()
    assert (backup.exists(), older.exists()) == (True, False)
    store.forget(store.named("Ann").id)
    rotate_backups(store, stick, PASSPHRASE, keep=1)
    assert not backup.exists()


def test_no_scheduled_backup_lands_on_the_card_in_place_of_a_disk(store, stick, monkeypatch):
    def refused(folder):
        with pytest.raises(GalleryError, match="not to be mounted"):
            rotate_backups(store, folder, PASSPHRASE, keep=1)
        return not list(stick.iterdir())

    assert refused(stick / "treadid")
    with monkeypatch.context() as under_mnt:
        under_mnt.setattr("treadid.gallery.backup.MOUNT_FOLDERS", [stick.parent])
        under_mnt.setattr("treadid.gallery.backup._disk", lambda _: "card")
        assert refused(stick)
    with monkeypatch.context() as mounted:
        mounted.setattr("treadid.gallery.backup._disk", lambda path: path == stick)
        check_mounted(store, stick)
    assert refused(stick)


def test_the_next_backup_clears_what_a_killed_one_left(store, stick):
    for name in (f".{OLD_NAME}.part", ".mine.backup.part"):
        (stick / name).write_text("half")
    (line,) = invoke_json("backup", stick)
    assert list(map(str, stick.iterdir())) == [line["file"]]


@pytest.mark.parametrize("earlier", [None, "# from init\n"])
def test_a_failed_restore_leaves_the_settings_as_they_were(backup, tmp_path, monkeypatch, earlier):
    """The commit itself fails here, as it does when the disk fills at the very end."""
    blank, copy_files = tmp_path / "blank", restore._Restore._copy_files
    Store.open(blank).close()
    if earlier:
        (blank / "settings.toml").write_text(earlier)

    def doomed(restoring, *arguments, **options):
        copy_files(restoring, *arguments, **options)
        restoring._store.db.run("ROLLBACK")

    monkeypatch.setattr(restore._Restore, "_copy_files", doomed)
    with pytest.raises(GalleryError):
        restore_backup(blank, backup, PASSPHRASE)
    assert [path.read_text() for path in blank.glob("*.toml")] == [earlier] * bool(earlier)


@pytest.fixture
def modes_bind(monkeypatch):
    """Let file modes count for root too, as far as treadid asks."""
    monkeypatch.setattr(os, "access", lambda path, how: bool(Path(path).stat().st_mode >> 6 & how))


@pytest.mark.usefixtures("modes_bind")
def test_a_read_only_home_is_backed_up_with_its_log_and_left_alone(store, stick, tmp_path):
    enrol(store, "Ann")
    home = shutil.copytree(store.home, tmp_path / "pulled", ignore=shutil.ignore_patterns("*-shm"))
    for path in (*home.iterdir(), home):
        path.chmod(0o500)
    before = {path: path.read_bytes() for path in home.iterdir()}
    (line,) = invoke_json("backup", stick, "--home", home)
    assert (line["people"], len(list(stick.iterdir()))) == (1, 1)
    assert {path: path.read_bytes() for path in home.iterdir()} == before
    home.chmod(0o700)


def test_read_only_companions_do_not_outlast_a_read_only_gallery(store, tmp_path):
    enrol(store, "Ann")
    home = shutil.copytree(store.home, tmp_path / "copy")
    for path in home.glob("gallery.db-*"):
        path.chmod(0o400)
    with Store.open(home) as mended:
        assert {path.stat().st_mode & 0o777 for path in home.glob("gallery.db*")} == {0o600}
        enrol(mended, "Bob")
        assert names(mended) == ["Ann", "Bob"]
