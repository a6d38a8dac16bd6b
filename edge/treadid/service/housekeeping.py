"""The service's chores: stay warm, check the gallery, try impostors, prune the log, back up."""

import ctypes
import math
import threading
import time
from collections.abc import Callable
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import partial

from treadid.errors import GalleryBusy, TreadidError
from treadid.gallery import erasure, ledger
from treadid.gallery.backup import (
    check_mounted,
    dated_backups,
    last_backup_time,
    read_passphrase,
    rotate_backups,
)
from treadid.gallery.clock import DAY_S, NOTE_EVERY_S
from treadid.gallery.database import Database
from treadid.recognition.impostor_trials import try_impostors
from treadid.recognition.recogniser import Recogniser
from treadid.service.faults import Component, Faults
from treadid.service.lifecycle import ServiceThread
from treadid.settings import Settings

HOUR_S = 3600
RETRY_S = 60
CHECKPOINT_S = 30  # too short for a door to log the 4 MB at which its own commit would do it
TRIALS_S = HOUR_S  # each round fits the scorer several times
STEPS_KEPT_DAYS = 7  # time to review a walk, whose steps take about 140 kB
UNDO_REVIEW_S = HOUR_S  # after which a stranger's steps go

_MALLOC_TRIM = getattr(ctypes.CDLL(None), "malloc_trim", None)


def _return_free_memory() -> None:
    """Blocks of every size leave holes in glibc's heap, some 10 MB a day, which it would keep."""
    if _MALLOC_TRIM:
        _MALLOC_TRIM(ctypes.c_size_t(0))


@dataclass
class Chore:
    part: Component | None  # whose fault a failure is
    every_s: float
    run: Callable[[], object]
    due_at: float = -math.inf


class Housekeeping:
    def __init__(self, settings: Settings, recogniser: Recogniser, faults: Faults) -> None:
        self.last_backup: float | None = None
        self._settings = settings
        self._store = recogniser.store
        self._faults = faults
        self._refresh = Chore("gallery", 1, recogniser.refresh)
        self._chores = [
            Chore(None, CHECKPOINT_S, self._store.db.checkpoint),
            Chore(None, NOTE_EVERY_S, self.check_clock),
            Chore("integrity", 24 * HOUR_S, self._verify),
            Chore(None, TRIALS_S, partial(try_impostors, recogniser)),
            Chore("retention", HOUR_S, self._prune),
            Chore("backup", RETRY_S, self._back_up_if_due),
        ]

    def work(self, stopping: threading.Event) -> None:
        """A backup can take minutes, which a newly enrolled person must not wait for."""
        chores = ServiceThread("chores", self._do_chores)
        try:
            while not stopping.is_set():
                self._run_if_due(self._refresh, time.monotonic())
                chores.check()
                _return_free_memory()
                stopping.wait(1)
        finally:
            chores.stop()

    def run_due(self, now: float) -> None:
        for chore in self._chores:
            self._run_if_due(chore, now)

    def check_clock(self) -> None:
        """A leap forward is no fault until it keeps an event beyond its time."""
        self._store.clock.note()
        reading, oldest = self._store.clock.read(), self._store.events.oldest_time()
        due_before = reading.now - self._settings.log.retention_days * DAY_S
        matters = reading.behind_s > 0 or (oldest is not None and oldest < due_before)
        self._faults.report("clock", reading.problem if matters else None)

    def _do_chores(self, stopping: threading.Event) -> None:
        while not stopping.is_set():
            self.run_due(time.monotonic())
            stopping.wait(1)

    def _run_if_due(self, chore: Chore, now: float) -> None:
        if now >= chore.due_at:
            with self._faults.watch(chore.part) if chore.part else suppress(TreadidError):
                chore.run()
            failed = chore.part in self._faults.current()
            chore.due_at = now + min(chore.every_s, RETRY_S if failed else math.inf)

    def _verify(self) -> None:
        # A new connection has no cached pages to hide damage behind.
        with closing(Database(self._store.db.path, self._store.db.key)) as database:
            database.verify()

    def _prune(self) -> None:
        store, log = self._store, self._settings.log
        store.events.prune(log.retention_days)
        store.events.prune_steps(STEPS_KEPT_DAYS)
        if not log.keep_unknown_steps:
            store.events.prune_strangers_steps(UNDO_REVIEW_S)
        with suppress(
            GalleryBusy
        ):  # a forgetting that was cut short, or that a reader was in the way of
            erasure.wipe(store.db)

    def _back_up_if_due(self) -> None:
        store, backup = self._store, self._settings.backup
        if backup.folder is None or backup.passphrase_file is None:
            return
        folder = store.home / backup.folder
        check_mounted(store, folder)
        # The files' own dates carry the schedule over a restart. The clock may have gone back.
        last = self.last_backup = self.last_backup or last_backup_time(folder)
        if last is None or abs(time.time() - last) >= backup.every_hours * HOUR_S:
            passphrase = read_passphrase(store.home / backup.passphrase_file)
            rotate_backups(store, folder, passphrase, backup.keep)
            self.last_backup = time.time()
        for newest in dated_backups(folder)[:1]:
            ledger.note_backup(store.db, newest)
        ledger.publish(store.db)  # what came from the site, or failed to get there at once
