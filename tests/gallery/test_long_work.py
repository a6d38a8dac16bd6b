"""Long work lets the door write. No test here depends on how fast anything is."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from testbed.gallery import PASSPHRASE, enrol, match
from testbed.harness import PATIENCE_S
from treadid.decision import Decision
from treadid.gallery import database, events, restore
from treadid.gallery.backup import write_backup
from treadid.gallery.clock import DAY_S
from treadid.gallery.lists.importer import import_members
from treadid.gallery.restore import restore_backup
from treadid.gallery.store import Store

UNKNOWN = Decision("unknown")
ROWS = 12


def test_the_door_logs_between_the_slices_of_long_work(store):
    """The work goes on until the door has got in, so it would never end if it kept the lock."""
    working = threading.Event()

    def work():
        for _ in range(PATIENCE_S * 1000):
            if store.events.page():
                return
            yield

    with ThreadPoolExecutor(1) as pool:
        job = pool.submit(store.db.in_slices, work(), lambda _: (working.set(), time.sleep(0.001)))
        working.wait()
        store.events.append(UNKNOWN)
        assert job.result() < PATIENCE_S * 1000


@pytest.mark.parametrize("job", ["forget", "prune", "restore", "import"])
def test_the_lock_is_free_all_through_each_job(store, tmp_path, monkeypatch, job):
    """With slices of one row, another process gets the lock at every stage of the job."""
    ann, backup = enrol(store, "Ann"), tmp_path / "door.backup"
    for _ in range(ROWS):
        store.events.append(match(ann), at=time.time() - 2 * DAY_S)
    if job == "restore":
        write_backup(store, backup, PASSPHRASE)
        store.events.prune(retention_days=1)
    members = "\n".join(["name", *(f"Member {number}" for number in range(ROWS))]).encode()
    jobs = {
        "forget": lambda: store.forget(ann.id),
        "prune": lambda: store.events.prune(retention_days=1),
        "restore": lambda: restore_backup(store.home, backup, PASSPHRASE),
        "import": lambda: import_members(store, members, "members.csv"),
    }
    stages = set()

    def come_between(_):
        with door.db.writing(wait_s=0):
            stages.add((door.db.value("SELECT count(id) FROM events"), door.count_people()))

    monkeypatch.setattr(database, "SLICE_S", 0)
    monkeypatch.setattr(events, "PRUNED_AT_ONCE", 1)
    monkeypatch.setattr(restore, "EVENTS_AT_ONCE", 1)
    with Store.open(store.home) as door:
        monkeypatch.setattr(database.Database, "give_way", come_between)
        jobs[job]()
    assert len(stages) >= ROWS - 1
