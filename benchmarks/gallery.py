"""Times the gallery's own operations, without a model or a door.

    make measure WHAT="gallery --people 10000 --events 1000000"

Each long job runs in a process of its own, which shows the memory that it adds. "Lock" is the
longest that one of its writes took, which is the most that a door could have waited for it.
"""

import multiprocessing
import resource
import statistics
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

from benchmarks.large_gallery import LOG_DAYS, add_events, add_people, large_home, size_options
from testbed.gallery import PASSPHRASE, match, noise_pass
from treadid.console.readiness import MIN_MISSES
from treadid.gallery.backup import write_backup
from treadid.gallery.clock import DAY_S
from treadid.gallery.database import Database
from treadid.gallery.restore import restore_backup
from treadid.gallery.store import Store

TEMPLATE_BYTES = 1716  # as with the shipped model
PAGE_EVENTS = 1000  # read at a time
PRUNED_SHARE = 0.09


def build(home: Path, people: int, events: int) -> None:
    with Store.open(home) as store:
        add_people(store, people, noise_pass(0, samples=4))
        entries = store.embeddings.load("bench").entries
        store.embeddings.save("bench", [e._replace(packed=bytes(TEMPLATE_BYTES)) for e in entries])
        add_events(store, events)


def count_crossings(store: Store) -> object:
    since = time.time() - (LOG_DAYS + 7) * DAY_S
    return store.tallies.by("week", since), store.tallies.of_missed_people(since, MIN_MISSES)


def read_log(store: Store) -> None:
    page = store.events.page(limit=PAGE_EVENTS)
    while page:
        page = store.events.page(before=page[-1].number, limit=PAGE_EVENTS)


def jobs(home: Path) -> dict[str, tuple[int, Callable[[Store], object]]]:
    """Return how often to repeat each job, and the job."""
    backup = home.parent / "door.backup"
    return {
        "open": (21, lambda store: Store.open(home).close()),
        "load every template": (1, lambda store: store.embeddings.load("bench")),
        "log an event": (101, lambda store: store.events.append(match(store.named("Member 9")))),
        "count walks for the Rates page": (5, count_crossings),
        "read the whole log": (1, read_log),
        "forget and wipe": (5, lambda store: store.forget(store.people(limit=1)[0].id)),
        "back up": (1, lambda store: write_backup(store, backup, PASSPHRASE)),
        "shorten retention": (1, lambda store: store.events.prune((1 - PRUNED_SHARE) * LOG_DAYS)),
        "restore those events": (1, lambda store: restore_backup(home, backup, PASSPHRASE)),
    }


@contextmanager
def timed_writes() -> Iterator[list[float]]:
    writes_s, writing = [0.0], Database.writing

    @contextmanager
    def timed(db: Database, *wait_s: float) -> Iterator[None]:
        with writing(db, *wait_s):
            start_s = time.perf_counter()
            yield
        writes_s[0] = max(writes_s[0], time.perf_counter() - start_s)

    with patch.object(Database, "writing", timed):
        yield writes_s


def report(home: Path, name: str, repeats: int, job: Callable[[Store], object]) -> None:
    times_s = []
    with Store.open(home) as store, timed_writes() as longest_s:
        before_kib = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
        for _ in range(repeats):
            wall_s, cpu_s = time.perf_counter(), time.process_time()
            job(store)
            times_s.append((time.perf_counter() - wall_s, time.process_time() - cpu_s))
    added_kib = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before_kib
    wall_ms, cpu_ms = (1000 * statistics.median(each) for each in zip(*times_s, strict=True))
    print(
        f"{name}: {wall_ms:,.1f} ms, {cpu_ms:,.1f} ms of CPU, {added_kib / 1024:.0f} MB; "
        f"lock {1000 * longest_s[0]:.0f} ms",
        flush=True,
    )


def main() -> None:
    parser = size_options(__doc__)
    parser.add_argument("--only", default="", help="run just the jobs whose names hold this")
    options = parser.parse_args()
    with large_home(options, "gallery", build) as home:
        for name, (repeats, job) in jobs(home).items():
            if options.only in name:
                arguments = (home, name, repeats, job)
                child = multiprocessing.get_context("fork").Process(target=report, args=arguments)
                child.start()
                child.join()
                if child.exitcode:
                    raise SystemExit(child.exitcode)


if __name__ == "__main__":
    main()
