import os
import time

import pytest

from testbed.gallery import PAGE, match, names
from testbed.service import ADA, enrol_regulars, passes_of
from treadid.gallery.restore import restore_backup
from treadid.gallery.store import Store
from treadid.recognition.recogniser import Recogniser
from treadid.service.faults import Faults
from treadid.service.housekeeping import Housekeeping
from treadid.settings import Settings

DAY_S = 86_400
BACKUP = {"folder": "backups", "passphrase_file": "passphrase"}


@pytest.fixture
def recogniser(home):
    enrol_regulars(home)
    with Recogniser.open(home) as opened:
        yield opened


def chores(recogniser, **tables):
    faults = Faults()
    return Housekeeping(Settings.model_validate(tables), recogniser, faults), faults


def test_events_lose_their_steps_after_a_week_and_go_after_the_retention_period(recogniser):
    events, decision = (
        recogniser.store.events,
        match(recogniser.store.named("Ada"), passes_of(ADA)[0]),
    )
    for age_days in (31, 8, 6):
        events.append(decision, at=time.time() - age_days * DAY_S, keep_steps=True)
    chores(recogniser, log={"retention_days": 30})[0].run_due(0)
    assert [event.has_steps for event in events.page()] == [True, False]


def test_a_scheduled_backup_restores_onto_a_blank_device(recogniser, home, tmp_path):
    (home / "passphrase").write_text("a long passphrase\n")
    chores(recogniser, backup=BACKUP)[0].run_due(0)
    (backup,) = (home / "backups").glob("*.backup")
    restore_backup(tmp_path / "blank", backup, "a long passphrase")
    with Store.open(tmp_path / "blank") as store:
        assert names(store) == ["Ada", "Ben"]


@pytest.mark.parametrize(("age_days", "due"), [(0.5, False), (1.1, True), (-400, True)])
def test_the_schedule_survives_a_restart_and_a_wrong_clock(recogniser, home, age_days, due):
    (home / "passphrase").write_text("a long passphrase")
    (home / "backups").mkdir()
    earlier = home / "backups" / "treadid-20200101T000000Z.backup"
    earlier.touch()
    os.utime(earlier, (time.time() - age_days * DAY_S,) * 2)
    housekeeping, faults = chores(recogniser, backup=BACKUP)
    for now in (0, 100):
        housekeeping.run_due(now)
    assert (len(list((home / "backups").glob("*.backup"))), faults.current()) == (1 + due, {})


def test_a_backup_that_fails_is_a_fault_and_is_tried_again(recogniser, home):
    housekeeping, faults = chores(recogniser, backup=BACKUP)
    housekeeping.run_due(0)
    assert "cannot read the passphrase" in faults.current()["backup"]
    (home / "passphrase").write_text("a long passphrase")
    housekeeping.run_due(60)
    assert faults.current() == {}
    assert housekeeping.last_backup


def test_the_log_is_copied_into_the_gallery_before_a_walk_has_to_do_it(recogniser, home):
    store, (housekeeping, _) = recogniser.store, chores(recogniser)
    decision = match(store.named("Ada"), passes_of(ADA)[0])
    for walk in range(80):
        store.events.append(decision, keep_steps=True)
        housekeeping.run_due(3 * walk)
    assert (home / "gallery.db-wal").stat().st_size < 1000 * PAGE  # SQLite's own threshold
