"""A site that release 0.1 made, and its doors, upgraded one at a time."""

import re
import shutil
import subprocess
from dataclasses import replace

import pytest

from tests.gallery.support import LONG_AGO, names, noise_pass
from tests.released.summary import as_far_as, summed_loads
from tests.released.test_stored import EXPECTED, STORED
from tests.site.postgres import sql
from tests.site.support import sync
from tests.support import invoke_json
from treadid.gait.step import Pass
from treadid.gallery.personal_data import personal_data
from treadid.gallery.store import Store
from treadid.signals import ChannelSet
from treadid.site import admin

KEY = ("--key-file", STORED / "site.key")


@pytest.fixture
def owner(postgres):
    """The URL of the dumped site's owner."""
    url, dump = postgres.new_database(), STORED / "site.sql"
    roles = ", ".join(set(re.findall(r"treadid_site_\w+", dump.read_text())))
    sql(url, f"CREATE ROLE {roles}")
    load = [postgres.programs / "psql", "--set=ON_ERROR_STOP=1", "--file", dump, url]
    subprocess.run(load, check=True, capture_output=True)
    yield url
    sql(url, f"DROP SCHEMA treadid CASCADE; DROP ROLE {roles}")


@pytest.mark.parametrize("upgraded", [False, True])
def test_a_new_door_gets_all_of_the_dump(owner, home, upgraded):
    if upgraded:
        assert invoke_json("site", "upgrade", owner) == [{"upgraded": True}]
        assert invoke_json("site", "upgrade", owner) == [{"upgraded": False}]
    invoke_json("site", "join", admin.add_door(owner, "south"), *KEY)
    expected = [{**person, "events": []} for person in EXPECTED["people"]]
    with Store.open(home) as store:
        people = summed_loads([personal_data(store, person.id) for person in store.people()])
    assert as_far_as(expected, people) == expected
    logged = [(event["kind"], event["person"]) for event in invoke_json("site", "events")]
    assert logged == [("walk", name) for name in (None, "Suspended", "Barred", "Zoë")]


def test_an_old_door_and_a_new_one_work_together_until_the_old_one_is_upgraded(
    owner, release, home, tmp_path
):
    old = tmp_path / "old"
    shutil.copytree(STORED / "home", old)
    release.run("site", "join", admin.add_door(owner, "old"), *KEY, "--home", old)
    invoke_json("site", "join", admin.add_door(owner, "new"), *KEY)

    def at_the_old_door(name):
        release.run("site", "sync", "--home", old)
        people = release.run("people", "list", "--home", old)
        return next((p["passes"], p["allowed_in"]) for p in people if p["person"] == name)

    with Store.open(home) as new:
        zoe = new.named("Zoë")
        on_cells = (replace(step, channels=ChannelSet.FZ_COP) for step in noise_pass(1).steps)
        new.add_passes(zoe.id, [Pass(tuple(on_cells))])
        new.cards.add(zoe.id, "13900673")
        new.set_last_day(zoe.id, LONG_AGO)
        new.rename(zoe.id, "Zoe")
        sync(new)
        assert "treadid site upgrade" in invoke_json("site", "status")[0]["fault"]
        assert at_the_old_door("Zoe") == (5, True)

        invoke_json("site", "upgrade", owner)
        sync(new)
        assert invoke_json("site", "status")[0]["fault"] is None
        assert at_the_old_door("Zoe") == (5, False)  # no steps that it would misread, and no entry
        new.set_ends_at(zoe.id, 4e9)
        sync(new)
        assert at_the_old_door("Zoe") == (5, True)
        assert release.run("identify", STORED / "walk.tread", "--home", old)[-1]["person"] == "Zoe"
        release.run("people", "forget", "Barred", "--yes", "--home", old)
        release.run("site", "sync", "--home", old)
        sync(new)
        assert names(new) == ["Suspended", "Zoe"]

    with Store.open(old) as upgraded:
        sync(upgraded)
        zoe = upgraded.cards.holder("13900673")
        assert (zoe.name, zoe.passes, zoe.ends_at) == ("Zoe", 6, 4e9)
