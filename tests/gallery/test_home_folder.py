import os
import sys

import pytest

from testbed.gallery import PAGE, damage_page, enrol, names
from treadid.errors import GalleryError
from treadid.gallery.migrations import schema
from treadid.gallery.personal_data import personal_data
from treadid.gallery.store import Store


@pytest.fixture
def filled(home):
    with Store.open(home) as store:
        enrol(store, "Ann", 1, 2)
    return home


def test_a_new_home_is_private(store, home):
    enrol(store, "Ann")
    assert home.stat().st_mode & 0o777 == 0o700
    assert {path.stat().st_mode & 0o777 for path in home.iterdir()} == {0o600}


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can write in another user's home")
def test_what_root_writes_belongs_to_the_homes_owner(home):
    home.mkdir()
    os.chown(home, 4321, 4321)
    with Store.open(home) as store:
        store.forget(enrol(store, "Ann").id)
        assert {path.stat().st_uid for path in home.iterdir()} == {4321}


def test_a_home_may_have_any_name(tmp_path):
    home = tmp_path / "50% of 'Zoë'?mode=ro#"
    with Store.open(home) as store:
        enrol(store, "Ann")
    assert (home / "gallery.db").stat().st_size > 0


@pytest.mark.parametrize(
    ("key", "cause"),
    [(None, "key is not at"), ("ab" * 32, "wrong key"), ("", "64 hex"), ("x'; --", "64 hex")],
)
def test_a_bad_key_is_named_and_changes_nothing(filled, key, cause, capfd):
    key_file = filled / "gallery.key"
    key_file.unlink()
    if key is not None:
        key_file.write_text(key)
    before = {path: path.read_bytes() for path in filled.iterdir()}
    with pytest.raises(GalleryError, match=cause):
        Store.open(filled)
    assert {path: path.read_bytes() for path in filled.iterdir()} == before
    assert capfd.readouterr().err == ""


def test_a_key_saved_by_another_editor_works(filled):
    key_file = filled / "gallery.key"
    key_file.write_bytes(b"\xef\xbb\xbf" + key_file.read_bytes().strip().upper() + b"\r\n")
    with Store.open(filled) as store:
        assert names(store) == ["Ann"]


@pytest.mark.parametrize("variable", ["TREADID_KEY_FILE", "CREDENTIALS_DIRECTORY"])
def test_the_key_may_live_elsewhere(filled, tmp_path, monkeypatch, variable):
    moved = (filled / "gallery.key").rename(tmp_path / "treadid-key")
    monkeypatch.setenv(variable, str(moved if variable == "TREADID_KEY_FILE" else tmp_path))
    with Store.open(filled) as store:
        assert names(store) == ["Ann"]
    assert not (filled / "gallery.key").exists()


def test_a_newer_format_is_refused(filled):
    with Store.open(filled) as store:
        store.db.run("PRAGMA user_version = 99")
    with pytest.raises(GalleryError, match=r"format 99.*Upgrade"):
        Store.open(filled)


def test_a_migration_applies_whole_or_not_at_all(filled, tmp_path, monkeypatch):
    script = tmp_path / "002.sql"
    monkeypatch.setattr(schema, "MIGRATIONS", [*schema.MIGRATIONS, script])
    script.write_text("UPDATE people SET name = name || '!'; SELECT * FROM absent;")
    with pytest.raises(GalleryError, match="absent"):
        Store.open(filled)
    script.write_text("UPDATE people SET name = name || '?';")
    for _ in range(2):
        with Store.open(filled) as store:
            assert names(store) == ["Ann?"]


def read_everything(home):
    with Store.open(home) as store:
        people = store.people()
        return people, [personal_data(store, person.id) for person in people]


def test_damage_to_any_page_is_reported_or_harmless(filled, capfd):
    path = filled / "gallery.db"
    whole, expected = path.read_bytes(), read_everything(filled)
    reported = []
    for number in range(len(whole) // PAGE):
        path.write_bytes(whole)
        damage_page(path, number)
        try:
            assert read_everything(filled) == expected
        except GalleryError as error:
            reported.append(str(error))
    assert len(reported) >= 10
    assert all("damaged" in message and "treadid restore" in message for message in reported)
    assert capfd.readouterr().err == ""


@pytest.mark.parametrize("size", [0, 10, PAGE, 10 * PAGE + 7])
def test_a_truncated_gallery_is_not_taken_for_an_empty_one(filled, size):
    os.truncate(filled / "gallery.db", size)
    with pytest.raises(GalleryError, match="damaged"):
        read_everything(filled)


def test_a_gallery_removed_while_open_stops_answering(store, home):
    (home / "gallery.db").unlink()
    with pytest.raises(GalleryError, match="removed or replaced"):
        store.revision()


def test_a_file_in_the_place_of_the_home_is_named():
    with pytest.raises(GalleryError, match="File exists"):
        Store.open(sys.executable)
