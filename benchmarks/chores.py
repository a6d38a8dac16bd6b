"""Someone walks up every 3 s while each long job runs, at a door with a large gallery.

    make measure WHAT="chores --people 10000 --events 1000000"

The service is real, and the bridge simulated in real time. Commands run as an operator would run
them, in a process of their own. A delay runs from when the last foot leaves the floor, by the
bridge's schedule, until the crossing's event is on disk.
"""

import math
import os
import subprocess
import sys
import threading
import time
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from unittest.mock import patch

import numpy as np

from benchmarks.kills import RELEASED_MODEL
from benchmarks.large_gallery import LOG_DAYS, add_events, add_people, large_home, size_options
from testbed import service
from testbed.gallery import PASSPHRASE
from testbed.harness import wait_until
from testbed.service import ADA, Rig, enrol_regulars, walk_of
from treadid.door.rules import MAX_DELAY_S, is_late
from treadid.gait.analysis import analyse
from treadid.gallery.store import Store
from treadid.simulator import Walker

EVERY_S = 3
# A short job is run once for each of these leads before a step, so that each stage of it meets one.
LEADS_S = (0.1, 0.7, 1.3)
SHORT_JOBS = ("nothing", "forget", "readiness")
PRUNED_SHARE = 0.09
WALKERS = 12  # members who have passes of their own, besides the regulars
MEMBER_RATE_HZ = 250  # of the one pass that all the made-up members share
SETTINGS = {
    "console": {},
    "door": {"direction": "+y", "open_on_simulated": True},
    "log": {"keep_unknown_steps": True},  # so that every event is a large one
}


def build(home: Path, people: int, events: int) -> None:
    enrol_regulars(home)
    with Store.open(home) as store:
        for seed in range(100, 100 + WALKERS):
            passes = [analyse(Walker(seed).walk(number)).passes[0] for number in range(3)]
            store.add_passes(store.add_person(f"Walker {seed}").id, passes)
        (shared,) = analyse(Walker(99).walk(rate_hz=MEMBER_RATE_HZ)).passes
        add_people(store, people - store.count_people(), shared)
        add_events(store, events)


class Crossings(ExitStack):
    """Keeps one walker coming, and notes when each crossing ended and each event was logged."""

    def __init__(self, rig: Rig) -> None:
        super().__init__()
        self.ends_s: list[float] = []  # each is known as soon as its crossing begins
        self.logged_s: list[float] = []
        self.outcomes: Counter[str] = Counter()
        self._bridge, self._stopping = rig.bridge, threading.Event()
        self._listener = self.enter_context(rig.service.broadcast.listen(self._note_events))
        walking = threading.Thread(target=self._walk)
        walking.start()
        self.callback(walking.join)
        self.callback(self._stopping.set)

    def wait_for_next(self, lead_s: float) -> None:
        coming = wait_until(lambda: [s for s in self.ends_s[-2:] if s - lead_s > time.monotonic()])
        time.sleep(max(coming[0] - lead_s - time.monotonic(), 0))

    def delays_s(self, start_s: float, end_s: float) -> list[float]:
        """Return the delay of each crossing that ended in a span of time.

        Events are matched to crossings in order, so a lost event makes all later ones late.
        """
        crossings = range(bisect_left(self.ends_s, start_s), bisect_left(self.ends_s, end_s))
        while len(self.logged_s) < crossings.stop and time.monotonic() < end_s + MAX_DELAY_S:
            time.sleep(0.1)
        logged_s = self.logged_s + [math.inf] * crossings.stop
        return [logged_s[at] - self.ends_s[at] for at in crossings]

    def _walk(self) -> None:
        walk = walk_of(ADA)
        last_step = analyse(walk).passes[0].steps[-1]
        pause_s = EVERY_S - len(walk.loads) / walk.layout.rate_hz
        while not self._stopping.is_set():
            playback = self._bridge.play(walk, pause_s)
            playback.started.wait()
            self.ends_s.append(playback.clock_s + last_step.end_s)

    def _note_events(self) -> None:
        while self._listener.backlog:
            if (message := self._listener.backlog.popleft())["type"] == "event":
                self.logged_s.append(time.monotonic())
                self.outcomes[message["door"]] += 1


def jobs(rig: Rig, folder: Path) -> dict[str, Callable[[], object]]:
    client, backup, members = rig.client(), folder / "door.backup", folder / "members.csv"
    people = rig.store.count_people()
    rows = (f"Newcomer {number},{number},2099-01-01,yes" for number in range(people // 2))
    members.write_text("\n".join(["name,card,end date,consent", *rows]))
    leavers = (f"Member {number}" for number in range(people))

    def command(*arguments: object) -> None:
        treadid = [sys.executable, "-m", "treadid", "--home", rig.store.home, *arguments]
        environment = os.environ | {"TREADID_BACKUP_PASSPHRASE": PASSPHRASE}
        subprocess.run(treadid, env=environment, check=True, capture_output=True)

    def download(path: str) -> None:
        assert client("GET", path).status == 200

    return {
        "check the gallery, as at each start": rig.store.verify,
        "nothing": lambda: None,
        "forget": lambda: command("people", "forget", next(leavers), "--yes"),
        "readiness": lambda: download("readiness"),
        "events as CSV": lambda: download("events.csv"),
        "back up": lambda: command("backup", backup),
        "shorten retention": lambda: rig.store.events.prune((1 - PRUNED_SHARE) * LOG_DAYS),
        "restore those events": lambda: command("restore", backup),
        "import half as many members again": lambda: command("people", "import", members),
        "change the model": lambda: command("model", "use", RELEASED_MODEL),
    }


def run_job(
    rig: Rig, crossings: Crossings, job: Callable[[], object], lead_s: float
) -> tuple[float, list[float]]:
    """Return how long a job took, and the delay of each crossing until the door had caught up."""
    crossings.wait_for_next(lead_s)
    start_s = time.monotonic()
    job()
    took_s = time.monotonic() - start_s
    time.sleep(max(LEADS_S))  # the service looks for changes once a second
    while rig.service.recogniser.rebuilding:
        time.sleep(0.1)
    return took_s, crossings.delays_s(start_s, time.monotonic())


def measure(home: Path) -> None:
    delays_s = []
    with (
        patch.object(service, "SPEED", 1),
        Rig(home, home.parent / "plates", **SETTINGS) as rig,
        Crossings(rig) as crossings,
    ):
        for name, job in jobs(rig, home.parent).items():
            leads_s = LEADS_S if name in SHORT_JOBS else LEADS_S[-1:]
            runs = [run_job(rig, crossings, job, lead_s) for lead_s in leads_s]
            during = [delay_s for _, delays in runs for delay_s in delays]
            delays_s += during
            print(
                f"{name}: {np.median([took_s for took_s, _ in runs]):.2f} s; {len(during)} walks, "
                f"{sum(map(is_late, during))} late, slowest {1000 * max(during):.0f} ms",
                flush=True,
            )
    median_ms, p99_ms = 1000 * np.percentile(delays_s, [50, 99])
    print(
        f"{len(delays_s)} walks, {sum(map(is_late, delays_s))} late. From step to logged event: "
        f"median {median_ms:.0f} ms, 99th percentile {p99_ms:.0f} ms"
    )
    print(f"The door's outcomes: {', '.join(f'{n} {v}' for v, n in crossings.outcomes.items())}")


def main() -> None:
    with large_home(size_options(__doc__).parse_args(), "chores", build) as home:
        measure(home)


if __name__ == "__main__":
    main()
