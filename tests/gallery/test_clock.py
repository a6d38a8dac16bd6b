"""A clock that is wrong lets nobody in and deletes nothing."""

import time
from datetime import date, timedelta

import pytest

from testbed.gallery import PASSPHRASE, match, noise_pass
from testbed.harness import invoke_json
from tests.door.hall import Hall, add_members
from treadid.gallery.backup import write_backup
from treadid.gallery.restore import restore_backup
from treadid.gallery.store import Store
from treadid.recognition.recogniser import Recogniser
from treadid.service.faults import Faults
from treadid.service.housekeeping import Housekeeping
from treadid.settings import Settings


@pytest.fixture(autouse=True)
def members(store):
    add_members(store)
    store.events.append(match(store.named("Ada"), noise_pass(1)), keep_steps=True)


def end_cy(days_from_today):
    invoke_json("people", "end", "Cy", date.today() + timedelta(days=days_from_today))


def outcome_for_cy(home):
    """As after a restart, with nothing but the gallery to go by."""
    with Store.open(home) as store:
        hall = Hall(store)
        hall.card("Cy")
    return hall.doors[-1]


def run_chores(home):
    """Return the faults that they report."""
    with Recogniser.open(home) as recogniser:
        Housekeeping(Settings(), recogniser, faults := Faults()).run_due(0)
    return faults.current()


def test_a_clock_that_is_behind_lets_no_expired_member_in(home, set_clock):
    end_cy(-1)
    set_clock(-3)
    assert outcome_for_cy(home) == "expired"
    assert "3 days behind" in run_chores(home)["clock"]


def test_nor_does_one_that_goes_back_on_days_that_the_door_has_seen(home, set_clock):
    end_cy(2)
    for days in (4, 1):
        set_clock(days)
        assert outcome_for_cy(home) == "expired"
    invoke_json("clock", "--confirm")
    assert (outcome_for_cy(home), run_chores(home)) == ("opened", {})


def test_time_runs_on_while_the_clock_is_behind(store, set_clock, monkeypatch):
    set_clock(-3)
    before, later = store.clock.now(), time.monotonic() + 3600
    monkeypatch.setattr(time, "monotonic", lambda: later)
    assert store.clock.now() - before == pytest.approx(3600, abs=60)


def test_a_leap_forward_deletes_nothing_until_it_is_confirmed(store, home, set_clock):
    set_clock(365)
    for _ in range(2):
        faults = run_chores(home)
        assert [event.has_steps for event in store.events.page()] == [True]
    assert "leapt 365 days forward" in faults["clock"]
    invoke_json("clock", "--confirm")
    assert (run_chores(home), store.events.page()) == ({}, [])


def test_a_leap_that_the_clock_takes_back_shuts_nobody_out_for_good(home, set_clock):
    end_cy(30)
    set_clock(365)
    assert outcome_for_cy(home) == "expired"
    set_clock(0)
    assert (outcome_for_cy(home), run_chores(home)) == ("opened", {})


def test_a_door_that_is_off_each_night_needs_no_confirming(store, home, set_clock):
    for day in range(1, 10):
        set_clock(0.9 * day)
        assert run_chores(home) == {}
    assert [event.has_steps for event in store.events.page()] == [False]


@pytest.mark.parametrize("days", [-3, 365])
def test_a_blank_device_with_a_wrong_clock_goes_by_its_backup(store, tmp_path, set_clock, days):
    end_cy(-1)
    write_backup(store, tmp_path / "door.backup", PASSPHRASE)
    set_clock(days)
    restore_backup(tmp_path / "blank", tmp_path / "door.backup", PASSPHRASE)
    run_chores(tmp_path / "blank")
    assert outcome_for_cy(tmp_path / "blank") == "expired"
    with Store.open(tmp_path / "blank") as restored:
        assert len(restored.events.page()) == 2


def test_an_end_date_does_not_move_with_the_time_zone(monkeypatch):
    def last_day_in(zone, *change):
        monkeypatch.setenv("TZ", zone)
        time.tzset()
        for line in invoke_json("people", *change or ["list"]):
            if line["person"] == "Cy":
                return line["end_date"]

    try:
        assert last_day_in("WEST+8", "end", "Cy", "2090-03-31") == "2090-03-31"
        assert [last_day_in(zone) for zone in ("UTC0", "EAST-13")] == ["2090-03-31"] * 2
    finally:
        monkeypatch.undo()
        time.tzset()
