"""Kills a process at random moments of enrol, forget, model change and restore.

After each kill the gallery must be sound, and hold either what it held before or the whole of the
change; the latter if the change was acknowledged.

    make measure WHAT="kills --kills 500"
"""

import argparse
import multiprocessing
import random
import tempfile
import time
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path

from rich.progress import track

from testbed.gallery import PASSPHRASE, damage_page, decrypted
from testbed.harness import ROOT
from treadid.gait.analysis import analyse
from treadid.gallery import restore
from treadid.gallery.backup import write_backup
from treadid.gallery.home_folder import set_aside_if_unreadable
from treadid.gallery.store import Store
from treadid.recognition.enrolment import passes_to_enrol
from treadid.recognition.recogniser import Recogniser
from treadid.simulator import Walker
from treadid.simulator.floors import FLOORS

KINDS = ("enrol", "forget", "model", "restore")
RELEASED_MODEL = ROOT / "tests" / "released" / "0.1" / "model.onnx"  # it has no check of itself
# A backup serves this many restores, so that it comes to hold people who have been forgotten.
BACKUP_LIFE = 8


@dataclass(frozen=True)
class State:
    passes: dict  # by name
    model: bytes | None


def read_state(home):
    with Store.open(home) as store:
        store.db.verify()
        passes = {person.name: len(store.passes(person.id)) for person in store.people()}
        assert passes == {person.name: person.passes for person in store.people()}
        return State(passes, store.scoring.model())


def in_child(action):
    """Fork, because starting Python takes longer than the changes. Returns a pipe of its news."""
    context = multiprocessing.get_context("fork")
    news, sender = context.Pipe(duplex=False)
    child = context.Process(target=action, args=(sender.send,))
    child.start()
    sender.close()
    return child, news


class Trial:
    def __init__(self, folder, seed):
        self.folder, self.home = folder, folder / "home"
        self.chance = random.Random(seed)
        self.state = read_state(self.home)
        self.forgotten = set()
        self.backup = self.backed_up = None
        self.seconds = {}  # how long each kind of change takes
        self.outcomes = Counter()
        self.serial = self.restores = 0

    def kill_during(self, kind):
        """Make changes of one kind until a kill has come between the start and the reply."""
        while True:
            while len(self.state.passes) < 4:
                self.attempt("enrol", kill=False)
            if self.attempt(kind, kill=kind in self.seconds):
                return

    def attempt(self, kind, kill):
        self.serial += 1
        action, after = getattr(self, kind)()
        child, news = in_child(action)
        assert news.recv() == "started"
        started = time.monotonic()
        if kill:
            time.sleep(self.chance.uniform(0, 1.2 * self.seconds[kind]))
            child.kill()
        try:
            self.seconds[kind] = news.recv() - started
            acknowledged = True
        except EOFError:
            acknowledged = False
        child.join()
        assert child.exitcode in (0, -9)
        self.check(kind, after, acknowledged)
        return not acknowledged

    def check(self, kind, after, acknowledged):
        found = read_state(self.home)
        # A gallery in use takes a backup's people in slices, each of them whole.
        in_part = kind == "restore" and self.state.passes and found.model == after.model
        in_part = (
            in_part and self.state.passes.items() <= found.passes.items() <= after.passes.items()
        )
        cut_short = (found == self.state or in_part) and not acknowledged
        assert found == after or cut_short, (kind, self.serial)
        if not acknowledged:
            self.outcomes[kind, "done" if found == after else "undone"] += 1
        if kind == "forget":
            self.forgotten |= self.state.passes.keys() - found.passes.keys()
        pages = decrypted(self.home)
        assert not [name for name in self.forgotten if name.encode() in pages], (kind, self.serial)
        self.state = found

    def with_recogniser(self, change):
        def action(tell):
            with Recogniser.open(self.home) as recogniser:
                recogniser.refresh()
                tell("started")
                change(recogniser)
            tell(time.monotonic())

        return action

    def enrol(self):
        name = f"Walker {self.serial:05}"
        # With one crossing, enrolment has none to leave out as someone else's.
        enrolled = analyse(Walker(self.serial).cross(FLOORS["grid"], rate_hz=500)).passes
        enrolled = passes_to_enrol(enrolled)
        action = self.with_recogniser(lambda r: r.enroll(name, enrolled, force=True))
        if self.state.passes and self.chance.random() < 0.3:
            name = min(self.state.passes, key=self.state.passes.get)
            action = self.with_recogniser(
                lambda r: r.store.add_passes(r.store.named(name).id, enrolled)
            )
        passes = self.state.passes | {name: self.state.passes.get(name, 0) + len(enrolled)}
        return action, replace(self.state, passes=passes)

    def forget(self):
        name = self.chance.choice(sorted(self.state.passes))
        passes = {other: count for other, count in self.state.passes.items() if other != name}
        action = self.with_recogniser(lambda r: r.store.forget(r.store.named(name).id))
        return action, replace(self.state, passes=passes)

    def model(self):
        path = self.folder / "model.onnx"
        # A protobuf may repeat a field: this appends another doc_string, and so changes the hash.
        content = RELEASED_MODEL.read_bytes() + b"\x32\x05" + b"%05d" % self.serial
        path.write_bytes(content)
        return self.with_recogniser(lambda r: r.use_model(path)), replace(self.state, model=content)

    def restore(self):
        if self.restores % BACKUP_LIFE == 0:
            self.backup, self.backed_up = self.folder / f"{self.serial}.backup", self.state
            with Store.open(self.home) as store:
                write_backup(store, self.backup, PASSPHRASE)
        self.restores += 1
        if self.chance.random() < 0.6:
            damage_page(self.home / "gallery.db", 0)
            set_aside_if_unreadable(self.home)
            self.state = State({}, None)
        kept = {n: count for n, count in self.backed_up.passes.items() if n not in self.forgotten}
        model = self.state.model if self.state.passes else self.backed_up.model

        def action(tell):
            # Most of a restore is deriving the key, in which a kill can do no harm. So the clock
            # starts when it first touches the home folder.
            opening = restore.open_gallery
            restore.open_gallery = lambda *a, **k: (tell("started"), opening(*a, **k))[1]
            restore.restore_backup(self.home, self.backup, PASSPHRASE)
            tell(time.monotonic())

        return action, State(kept | self.state.passes, model)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--kills", type=int, default=500)
    parser.add_argument("--seed", type=int, default=1)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        trial = Trial(Path(folder), arguments.seed)
        # No refresh thread: this process forks.
        for number in track(range(arguments.kills), "Killing", auto_refresh=False):
            trial.kill_during(KINDS[number % len(KINDS)])
    for kind in KINDS:
        done, undone = trial.outcomes[kind, "done"], trial.outcomes[kind, "undone"]
        print(f"{kind}: {done + undone} kills; {undone} left no change, {done} the whole change")
    print(f"{trial.outcomes.total()} kills in {trial.serial} changes: nothing lost, nobody back")


if __name__ == "__main__":
    main()
