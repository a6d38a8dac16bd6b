"""Times the console's pages and the events' CSV on a long log, while someone keeps walking up.

make measure WHAT="console --events 1000000"
"""

import argparse
import statistics
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from rich.progress import track

from testbed.service import ADA, Rig, enrol_regulars, walk_of
from treadid.gallery.store import Store

DAYS = 89
SLICE = 20_000
WALK_EVERY_S = 0.5
PAGES = (
    "readiness?weeks=13",
    "people?search=walker&offset=9000&limit=50",
    "events?search=ker+99",
    "events?search=nobody",  # this and the next read the whole log
    "events?only=misnamed",
    "audit?actions=barred&from_lists=false",
    "audit/actors",
)
# Of 100 walks, 8 are unknown and 3 unusable, and every other one comes with a card.
FILL = """
    WITH RECURSIVE counter(n) AS (SELECT ?1 UNION ALL SELECT n + 1 FROM counter WHERE n + 1 < ?2),
    walks AS MATERIALIZED (
        SELECT n, ?3 + n * ?4 AS time, abs(random()) % 100 AS luck, 1 + abs(random()) % ?5 AS who
        FROM counter)
    INSERT INTO events (id, time, decision, named, claimed, score, threshold, steps,
        crossing, direction, action, simulated, week, days_enrolled)
    SELECT lower(hex(randomblob(18))), time,
        iif(luck < 8, 'unknown', iif(luck < 11, 'rejected', 'match')), iif(luck < 11, NULL, who),
        iif(n % 2, who, NULL), random() / 1e19, 0.7134, 2, n, '+y',
        iif(luck < 11, 'no_match', 'opened'), 0,
        unixepoch(date(time, 'unixepoch', 'localtime', '-6 days', 'weekday 1')) / 86400,
        iif(n % 2, who % 365, NULL)
    FROM walks"""


def fill(home, people, events):
    enrol_regulars(home)
    with Store.open(home) as store:
        with store.transaction():
            for number in range(people - store.count_people()):
                store.add_person(f"Walker {number}")
        span_s = DAYS * 86_400
        for first in track(range(0, events, SLICE), "Filling"):
            last = min(first + SLICE, events)
            store.db.run(FILL, first, last, time.time() - span_s, span_s / events, people)


def timed(api, path):
    """Return the seconds that an answer took, those of CPU, and its lines."""
    wall_s, cpu_s = time.perf_counter(), time.process_time()
    answer = api("GET", path)
    assert answer.status == 200, answer.body
    return time.perf_counter() - wall_s, time.process_time() - cpu_s, answer.body.count(b"\n")


def walk_until(rig, done):
    """Return for each walk the time from its decision to its logged event."""
    delays_s = []
    while not done():
        rig.bridge.play(walk_of(ADA))
        event = rig.next_message("event")
        delays_s.append(time.time() - rig.store.events.get(event["id"]).time)
        time.sleep(WALK_EVERY_S)
    return delays_s


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--people", type=int, default=10_000)
    parser.add_argument("--events", type=int, default=1_000_000)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        home = Path(folder) / "home"
        fill(home, options.people, options.events)
        with Rig(home, Path(folder) / "bridge", console={}) as rig, ThreadPoolExecutor() as pool:
            api = rig.client()
            rig.cross(ADA)
            for path in PAGES:
                wall_s, cpu_s, _ = sorted(timed(api, path) for _ in range(5))[2]
                print(f"{path}: {wall_s:.3f} s, {cpu_s:.3f} s of CPU (median of 5)")
            export = pool.submit(timed, api, "events.csv?zone=Europe/Oslo")
            delays_s = walk_until(rig, export.done)
            wall_s, cpu_s, lines = export.result()
            print(f"events.csv: {wall_s:.1f} s, {cpu_s:.1f} s of CPU, {lines:,} lines")
            median_ms, most_ms = (1000 * f(delays_s) for f in (statistics.median, max))
            print(
                f"{len(delays_s)} walks meanwhile, from decision to logged event: median "
                f"{median_ms:.0f} ms, at most {most_ms:.0f} ms"
            )


if __name__ == "__main__":
    main()
