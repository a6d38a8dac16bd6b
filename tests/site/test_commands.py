import time
from contextlib import closing

import psycopg
import pytest

from testbed.gallery import enrol, match, names
from testbed.harness import free_port, invoke, invoke_json, wait_until
from testbed.postgres import sql
from testbed.site import Site, sync, view
from treadid.gallery.store import Store
from treadid.site import Sync, admin
from treadid.site.membership import leave
from treadid.site.server import Revoked

ODD_NAME = 'Zoë\'s "door"; --'


def error(*args):
    result = invoke("site", *args)
    assert result.exit_code == 1
    (line,) = result.stderr.splitlines()
    return line


def test_a_site_from_creation_to_leaving(postgres, home, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    owner = postgres.new_database()
    assert invoke_json("site", "status") == [{"joined": False}]
    invoke_json("site", "create", owner)
    assert (tmp_path / "site.key").stat().st_mode & 0o777 == 0o600
    assert "holds a site already" in error("create", owner)
    url = invoke("site", "add-door", ODD_NAME, owner).stdout
    assert "has a door called" in error("add-door", ODD_NAME, owner)
    with Store.open(home) as store:
        store.events.append(match(enrol(store, "Ann")))
    monkeypatch.setenv("TREADID_SITE_URL", url)
    assert invoke_json("site", "join") == [{"door": ODD_NAME, "people": 1}]
    (status,) = invoke_json("site", "status")
    assert (status["may_open"], status["fault"], status["unsent_events"]) == (True, None, 0)
    assert [(door["name"], door["this_door"]) for door in status["doors"]] == [(ODD_NAME, True)]
    (event,) = invoke_json("site", "events")
    assert (event["door"], event["person"]) == (ODD_NAME, "Ann")
    assert all(ODD_NAME in invoke("site", command).stdout for command in ("status", "sync"))
    invoke_json("site", "leave", "--yes")
    assert "not a door" in error("sync")
    assert invoke_json("people", "list")[0]["person"] == "Ann"


def test_a_wrong_url_key_or_schema_leaves_the_gallery_whole(site, postgres, home, tmp_path):
    with Store.open(home) as store:
        enrol(store, "Ann")
        before = view(store)
    url, key = admin.add_door(site.url, "north"), ("--key-file", site.key_file)
    password = url.split(":")[2].partition("@")[0]
    (other_key := tmp_path / "other.key").write_text("ab" * 32)
    causes = {
        "not a site's URL": ("mysql://localhost/site", *key),
        "Give postgresql://": (f"{url}?nonsense", *key),
        "Connection refused": (url.replace(f":{postgres.port}/", f":{free_port()}/"), *key),
        "password authentication failed": (url.replace(password, "wrong"), *key),
        "does not exist": (f"{url}_typo", *key),
        "holds no site": (postgres.new_database(), *key),
        "not a door's": (site.url, *key),
        "not this site's key": (url, "--key-file", other_key),
        "cannot read the site key": (url, "--key-file", tmp_path / "absent"),
        "64 hex digits": (url, "--key-file", __file__),
    }
    for cause, arguments in causes.items():
        line = error("join", *arguments)
        assert cause in line
        assert password not in line
    sql(site.url, "UPDATE treadid.site SET schema_version = 3")
    assert "has schema 3" in error("join", url, *key)
    with Store.open(home) as store:
        assert (view(store), store.site.membership()) == (before, None)


def test_a_door_belongs_to_one_site(site, postgres, tmp_path):
    north = site.door("north")
    (tmp_path / "other").mkdir()
    with Site(postgres.new_database(), tmp_path / "other") as other:
        url = admin.add_door(other.url, "north")
        assert "another site" in error(
            "join", url, "--key-file", other.key_file, "--home", north.home
        )


def test_a_doors_login_can_only_read_and_call(site):
    url = site.door("north").site.membership().url
    for statement in (
        "DELETE FROM treadid.forgotten",
        "DELETE FROM treadid.events",
        "UPDATE treadid.doors SET revoked = false",
        "UPDATE treadid.site SET max_offline_s = 1e9",
        "DELETE FROM treadid.facts",
        "SELECT treadid.revoke_door(session_user)",
    ):
        with pytest.raises(psycopg.errors.InsufficientPrivilege):
            sql(url, statement)
    assert "database's owner" in error("add-door", "mine", url)


@pytest.mark.slow
def test_a_revoked_door_shuts_whether_connected_or_not_and_may_join_anew(site):
    north, south, east = (site.door(name) for name in ("north", "south", "east"))
    with closing(Sync(north)) as running:
        wait_until(lambda: len(running.status().doors) == 3)
        for name in ("north", "south"):
            invoke_json("site", "revoke", name, site.url)
        wait_until(lambda: running.fault)
        assert "revoked" in running.fault
        assert not running.may_open()
        with pytest.raises(Revoked):
            sync(south)
        assert not south.site.membership().may_open()
        enrol(east, "Ann")
        sync(east)
        site.door("north", north)
        wait_until(lambda: running.fault is None)
        assert running.may_open()
    assert (names(north), names(south)) == (["Ann"], [])
    assert "no door in use" in error("revoke", "south", site.url)


def test_a_door_stops_opening_once_out_of_contact_for_too_long(site, monkeypatch):
    north = site.door("north")
    (limits,) = invoke_json("site", "set", site.url, "--max-offline-hours", 2)
    assert limits == {"max_offline_hours": 2, "retention_days": 90}
    sync(north)
    membership, now = north.site.membership(), time.time()
    for hours, may_open in ((1.9, True), (2.1, False), (-1, False)):
        monkeypatch.setattr(time, "time", lambda hours=hours: now + hours * 3600)
        assert membership.may_open() == may_open


def test_a_running_door_joins_and_leaves_without_a_restart(site):
    north, lone = site.door("north"), site.device("lone")
    with closing(Sync(north)), closing(Sync(lone)) as running:
        assert (running.joined, running.may_open(), running.status()) == (False, True, None)
        site.door("south", lone)
        enrol(north, "Ann")
        wait_until(lambda: names(lone) == ["Ann"])
        assert [door.name for door in wait_until(lambda: running.status().doors[1:])] == ["north"]
        leave(lone)
        assert (running.joined, running.may_open(), running.status()) == (False, True, None)


def test_a_door_revoked_by_another_role_loses_its_open_connection(site, postgres):
    """PostgreSQL 16 and later keep a grant that someone else revokes plainly."""
    url = site.door("north").site.membership().url
    with psycopg.connect(url, autocommit=True) as connection:
        invoke_json("site", "revoke", "north", postgres.url("super", connection.info.dbname))
        for statement in ("SELECT * FROM treadid.facts", "SELECT treadid.check_in(true, now())"):
            with pytest.raises(psycopg.errors.InsufficientPrivilege):
                connection.execute(statement)


@pytest.mark.slow
def test_no_door_is_called_in_step_while_the_server_is_down(site, postgres):
    north = site.door("north")
    site.door("south")
    admin.add_door(site.url, "west")

    def states():
        return [door.state for door in running.status().doors]

    with closing(Sync(north)) as running:
        wait_until(lambda: states() == ["in_step", "in_step", "not_heard_from"])
        postgres.crash()
        try:
            wait_until(lambda: running.status().fault)
            assert states() == ["offline", "unknown", "unknown"]
        finally:
            postgres.start()
        wait_until(lambda: running.status().in_contact)
        assert (running.status().fault, states()[0]) == (None, "in_step")
