"""A door's life in brief, which trial.py runs under the recorder.

It starts from a gallery of release 0.1. Around each change it puts marks into the recording, with
what the gallery held once the change was acknowledged.
"""

import json
import os
import random
import sys
import time
from pathlib import Path

from testbed.gallery import PASSPHRASE, enrol, match, noise_pass
from treadid.gallery.backup import write_backup
from treadid.gallery.clock import DAY_S
from treadid.gallery.restore import restore_backup
from treadid.gallery.store import Store

EVERYDAY = ("enrol", "enrol", "log", "log", "log", "review", "bar", "forget", "prune")


def facts(store):
    """Return a text for each thing in a gallery that must survive whole or not at all."""
    people = {
        f"{person.name}: {person.id}, {person.passes} passes of {_load_sum(store, person)}, "
        f"{person.cards} cards, {'allowed in' if person.allowed_in else 'barred'}"
        for person in store.people()
    }
    events = store.events.page(limit=None)
    return people | {f"event {event.id}, {event.review}, {event.has_steps}" for event in events}


def _load_sum(store, person):
    steps = [step for stored in store.passes(person.id) for step in stored.pass_.steps]
    return round(sum(step.loads.sum() for step in steps))


class History:
    def __init__(self, root, seed):
        self.root, self.chance = root, random.Random(seed)
        self.home, self.store = root / "door", None
        self.backups, self.serial = [], 0

    def live(self):
        self.step("migrate")
        for ending in (["back up"], ["restore", "back up"], []):
            for kind in ("enrol", "enrol", *self.chance.sample(EVERYDAY, len(EVERYDAY))):
                self.step(kind)
            for kind in ending:
                self.step(kind)

    def step(self, kind):
        self.serial += 1
        if kind == "restore":  # the card has died, and the backup is older than some changes
            self.store.close()
            self.home, self.store = self.root / "spare", None
        _mark("begin", {"kind": kind, "home": self.home.name})
        news = getattr(self, kind.replace(" ", "_"))() or {}
        _mark("acknowledge", news | {"facts": sorted(facts(self.store))})
        if self.chance.random() < 0.3:  # as a command ends, the log is copied in and deleted
            self.store.close()
            self.store = Store.open(self.home)

    def someone(self):
        return self.chance.choice([p for p in self.store.people() if p.name.startswith("Walker")])

    def migrate(self):
        self.store = Store.open(self.home)

    def enrol(self):
        with self.store.transaction():
            person = enrol(self.store, f"Walker {self.serial:04}", self.serial, self.serial + 1000)
            self.store.cards.add(person.id, str(self.serial))

    def log(self):
        at = time.time() - self.chance.choice((0, 2 * DAY_S))
        decision = match(self.someone(), noise_pass(self.serial))
        self.store.events.append(decision, at=at, keep_steps=True)

    def review(self):
        for event in self.store.events.page(limit=1):
            self.store.events.review(event.id, self.someone().id)

    def bar(self):
        return {"barred": self.store.set_allowed_in(self.someone().id, False).id}

    def forget(self):
        person = self.someone()
        self.store.forget(person.id)
        return {"forgotten": [person.id, person.name]}

    def prune(self):
        self.store.events.prune(retention_days=1)

    def back_up(self):
        self.backups.append(self.root / "stick" / f"{self.serial}.backup")
        write_backup(self.store, self.backups[-1], PASSPHRASE)
        return {"backup": self.backups[-1].name}

    def restore(self):
        restore_backup(self.home, self.backups[0], PASSPHRASE)
        self.store = Store.open(self.home)


def _mark(kind, news):
    data = json.dumps(news).encode()
    with Path(os.environ["RECORDING"]).open("ab") as recording:
        recording.write(f"{kind}\t0\t{len(data)}\t\t\n".encode() + data)


if __name__ == "__main__":
    History(Path(os.environ["RECORDED_FOLDER"]), seed=int(sys.argv[1])).live()
