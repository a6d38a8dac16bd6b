"""Times a site of many doors, all on this machine, against a PostgreSQL that syncs to disk.

    make measure WHAT="site --doors 50 --people 10000"

One door uploads everyone and a second fetches them. The rest start as doors that have already
caught up: they hold every person, pass and template, but not the old steps, which would take
gigabytes each. Every door is a process of its own that runs the service's sync thread.
"""

import argparse
import multiprocessing
import resource
import shutil
import statistics
import tempfile
import time
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path

from rich.progress import track

from benchmarks.gallery import TEMPLATE_BYTES
from testbed.gallery import noise_pass
from testbed.harness import wait_until
from testbed.postgres import Postgres
from testbed.site import Site
from treadid.decision import Decision
from treadid.gait.analysis import analyse
from treadid.gallery.facts import NOBODY
from treadid.gallery.steps import encode_pass
from treadid.gallery.store import Store
from treadid.simulator import Walker
from treadid.site import Sync, admin
from treadid.site.key import SiteKey
from treadid.site.link import join

PASSES_A_PERSON = 3
REPEATS = 5
EVENTS_A_DOOR = 1000
LOOK_S = 0.02  # how often a door looks for the change that is being timed
PATIENCE_S = 900


@contextmanager
def timed(what):
    wall_s, cpu_s = time.monotonic(), time.process_time()
    yield
    wall_s, cpu_s = time.monotonic() - wall_s, time.process_time() - cpu_s
    print(f"{what}: {wall_s:.1f} s, {cpu_s:.1f} s of it the door's CPU", flush=True)


def fill(store, people, passes):
    for start in track(range(0, people, 100), "Enrolling", auto_refresh=False):
        with store.transaction():
            for number in range(start, min(start + 100, people)):
                store.add_passes(store.add_person(f"Walker {number}").id, passes)


def write_caught_up_gallery(source, home):
    stand_in = encode_pass(noise_pass(0, samples=4))
    with Store.open(home) as store, store.transaction():
        owners = [NOBODY, *(source.facts.owner(person.id) for person in source.people())]
        for owner in owners:
            facts = (stored.fact for stored in source.facts.select("person = ?", owner.number))
            light = (
                replace(fact, steps=stand_in) if fact.kind == "pass:" else fact for fact in facts
            )
            store.facts.merge(light, unsent=False)
        store.db.insert("site", next(source.db.records("SELECT * FROM site")) | {"rounds": 0})
        entries = store.embeddings.load("bench").entries
        store.embeddings.save("bench", [e._replace(packed=bytes(TEMPLATE_BYTES)) for e in entries])


def is_settled(store):
    return store.db.value("SELECT wiped_revision >= erased_revision FROM state")


def run_door(home, orders):
    """Obey the orders that come down a pipe, and answer each."""
    with Store.open(home) as store, closing(Sync(store)) as sync:
        wait_until(lambda: len(sync.status().doors) > 1, PATIENCE_S)
        orders.send("ready")
        while order := orders.recv():
            if order == "events":
                with store.transaction():
                    for _ in range(EVENTS_A_DOOR):
                        store.events.append(Decision("unknown", score=0.1, steps=2))
            elif order == "settle":
                wait_until(lambda: is_settled(store), PATIENCE_S)
            elif order == "cpu":
                orders.send(time.process_time())
                continue
            else:
                person_id, expected = order
                orders.send("looking")
                while store.get(person_id) != expected:
                    time.sleep(LOOK_S)
            orders.send(time.monotonic())


class Doors:
    def __init__(self, homes):
        context = multiprocessing.get_context("spawn")
        self.pipes, self.processes = [], []
        for home in homes:
            ours, theirs = context.Pipe()
            self.pipes.append(ours)
            self.processes.append(
                context.Process(target=run_door, args=(home, theirs), daemon=True)
            )
            self.processes[-1].start()
        self.answers()

    def ask(self, order):
        for pipe in self.pipes:
            pipe.send(order)
        return self.answers()

    def answers(self):
        return [pipe.recv() for pipe in self.pipes]

    def close(self):
        for process in self.processes:
            process.kill()
            process.join()


def time_changes(store, doors, passes):
    """Time each kind of change from its commit at one door until the last door has it."""
    delays_s = {"enrol": [], "rename": [], "suspend": [], "forget": []}

    def measure(kind, change):
        with store.db.writing():
            person_id = change()
            doors.ask((person_id, store.get(person_id)))
        committed = time.monotonic()
        delays_s[kind].append(max(doors.answers()) - committed)
        doors.ask("settle")
        time.sleep(1)
        return person_id

    def enrol(name):
        person = store.add_person(name)
        store.add_passes(person.id, passes)
        return person.id

    for number in range(REPEATS):
        who = measure("enrol", lambda number=number: enrol(f"Newcomer {number}"))
        measure("rename", lambda who=who: store.rename(who, "Renamed").id)
        measure("suspend", lambda who=who: store.set_suspended(who, True).id)
        measure("forget", lambda who=who: store.forget(who) or who)
    for kind, times_s in delays_s.items():
        median_s = statistics.median(times_s)
        print(f"{kind} reaches every door: median {median_s:.2f} s, worst {max(times_s):.2f} s")


def time_idling(doors):
    before = doors.ask("cpu")
    time.sleep(20)
    used_s = statistics.mean(now - then for now, then in zip(doors.ask("cpu"), before, strict=True))
    print(f"an idle door's sync: {100 * used_s / 20:.2f}% of a core")


def time_backlog(site, doors):
    total, started = EVENTS_A_DOOR * len(doors.pipes), time.monotonic()
    doors.ask("events")
    while site.column("SELECT count(*) FROM treadid.events") != [total]:
        time.sleep(0.25)
    print(f"{total} events, logged and collected: {time.monotonic() - started:.1f} s")


def benchmark(site, door_count, people):
    passes = [analyse(Walker(1).walk(seed=seed)).passes[0] for seed in range(PASSES_A_PERSON)]
    first = site.device("door 1")
    fill(first, people, passes)
    with timed(f"first door uploads {people} people"):
        site.door("door 1", first)
    with timed("a blank door fetches them"):
        second = site.door("door 2")
    assert second.people() == first.people()
    (server_bytes,) = site.column("SELECT pg_database_size(current_database())")
    print(
        f"gallery {second.db.path.stat().st_size / 1e9:.2f} GB, server {server_bytes / 1e9:.2f} GB"
    )
    print(f"peak memory so far: {resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024:.0f} MB")
    write_caught_up_gallery(second, site.folder / "caught up")
    homes = [second.home]
    for number in track(range(3, door_count + 1), "Adding doors", auto_refresh=False):
        homes.append(shutil.copytree(site.folder / "caught up", site.folder / f"door {number}"))
        with Store.open(homes[-1]) as store:
            join(store, admin.add_door(site.url, f"door {number}"), SiteKey.read(site.key_file))
    with Store.open(site.folder / "caught up") as store, timed("wiping one person from a door"):
        store.forget(store.named("Walker 0").id)
    with closing(Doors(homes)) as doors, closing(Sync(first)):
        time_changes(first, doors, passes)
        time_idling(doors)
        time_backlog(site, doors)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--doors", type=int, default=50)
    parser.add_argument("--people", type=int, default=10_000)
    arguments = parser.parse_args()
    with (
        tempfile.TemporaryDirectory() as folder,
        Postgres(durable=True) as postgres,
        Site(postgres.new_database(), Path(folder)) as site,
    ):
        benchmark(site, arguments.doors, arguments.people)


if __name__ == "__main__":
    main()
