"""Three doors and a server live through a random order of decisions, lists and mishaps.

The judge knows nothing of ranks. It notes which decisions each door has heard of, and which ones
each decision was made in the knowledge of. From that it says whom a door must keep out.
"""

import random
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import date, timedelta

import pytest

from testbed.gallery import PASSPHRASE, noise_pass
from testbed.site import sync, view
from tests.door.hall import CARDS, Hall
from treadid.errors import GalleryError, SiteError
from treadid.gallery.backup import write_backup
from treadid.gallery.lists.importer import import_members
from treadid.gallery.restore import restore_backup
from treadid.site import link

STEPS = 120
TODAY = date.today()
LAST_DAYS = (None, *(TODAY + timedelta(days=days) for days in (-1, -2, -400, 30, 900)))
CLOCK_ERRORS_DAYS = (0, 0, -3, 365)
DOOR = {"lockout_unknowns": 10_000, "tailgating_s": 0}


@dataclass(frozen=True, eq=False)
class Decided:
    """One decision of an operator."""

    subject: str  # a person's UUID, an operator's name or a card's number
    topic: str
    excludes: bool
    restricts: bool  # an end date may restrict, and yet exclude nobody today
    knew: frozenset
    about: str  # the subject or, for a card, the person who got or lost it

    def stands(self, heard):
        rivals = [one for one in heard if (one.subject, one.topic) == (self.subject, self.topic)]
        unknown = {one for one in rivals if one.restricts and one not in self.knew}
        # Of two restrictions made apart either may be the later, and so may what then lifts it.
        return not any(unknown & {one, *one.knew} for one in rivals if not one.excludes)


@dataclass
class Door:
    name: str
    store: object
    heard: set = field(default_factory=set)
    clock_error_days: int = 0
    is_offline: bool = False
    backups: list = field(default_factory=list)


class World:
    def __init__(self, site, postgres, set_clock, monkeypatch, seed):
        self.site, self.postgres, self.monkeypatch = site, postgres, monkeypatch
        self.set_clock, self.chance = set_clock, random.Random(seed)
        self.doors = [Door(name, site.door(name)) for name in ("north", "south", "east")]
        self.server_heard, self.dumps, self.seen = set(), [], Counter()
        self.member_ids = {}  # of the forgotten
        self.doors[0].store.accounts.add("Olga", "administrator", "a hash")
        for door in self.doors:
            self.exchange(door)

    def step(self):
        rules = {
            self.import_list: 5,
            self.bar_or_suspend: 6,
            self.set_last_day: 5,
            self.change_card: 5,
            self.set_entry: 3,
            self.change_consent: 3,
            self.learn: 4,
            self.change_operator: 3,
            self.forget: 0.5,
            self.try_to_sync: 12,
            self.cut_or_mend_line: 2,
            self.jump_clock: 3,
            self.back_up: 1.5,
            self.restore_door: 1.5,
            self.dump_server: 1,
            self.restore_server: 1,
        }
        door, (rule,) = (
            self.chance.choice(self.doors),
            self.chance.choices([*rules], rules.values()),
        )
        self.set_clock(door.clock_error_days)
        rule(door)
        self.judge(door)

    def note(self, door, subject, topic, excludes, restricts=None, about=None):
        restricts = excludes if restricts is None else restricts
        door.heard.add(
            Decided(subject, topic, excludes, restricts, frozenset(door.heard), about or subject)
        )

    def some_people(self, door):
        people = door.store.people()
        return self.chance.sample(people, min(len(people), 1))

    def import_list(self, door):
        rows = ["id,name,card,end date,consent"]
        for number, (name, card) in enumerate(CARDS.items(), 1):
            last_day = self.chance.choice(LAST_DAYS[-2:])
            rows.append(f"{number},{name},{card},{last_day},yes")
        content, store = "\n".join(rows).encode(), door.store
        held = import_members(store, content, "members.csv", dry_run=True).held
        accepted = [one.row for one in held if self.chance.random() < 0.2]
        before = {person.member_id for person in store.people()}
        forgotten = {self.member_ids[one.subject] for one in door.heard if one.topic == "forgotten"}
        import_members(store, content, "members.csv", accept=accepted)
        self.seen["held"] += len(held)
        for row, card in enumerate(CARDS.values(), 2):
            people = store.with_member_id(str(row - 1))
            if row in accepted:
                for person in people:
                    self.note(door, card, "card", False, about=person.id)
                    self.note(door, person.id, "last_day", False, restricts=True)
                    for topic in ("consent", "entry"):
                        self.note(door, person.id, topic, False)
            elif str(row - 1) not in before and str(row - 1) in forgotten:
                assert people == [], "a list brought back someone who was forgotten"

    def bar_or_suspend(self, door):
        for person in self.some_people(door):
            shut_out = self.chance.random() < 0.4
            if (topic := self.chance.choice(("barred", "suspended"))) == "barred":
                door.store.set_allowed_in(person.id, not shut_out)
            else:
                door.store.set_suspended(person.id, shut_out)
            self.note(door, person.id, topic, shut_out)

    def set_last_day(self, door):
        for person in self.some_people(door):
            day = door.store.set_last_day(person.id, self.chance.choice(LAST_DAYS)).last_day
            restricts = day is not None and day <= (person.last_day or date.max)
            self.note(door, person.id, "last_day", restricts and day < TODAY, restricts)

    def change_card(self, door):
        number, cards = self.chance.choice(list(CARDS.values())), door.store.cards
        for person in self.some_people(door):
            if holder := cards.holder(number):
                cards.remove_number(number)
                self.note(door, number, "card", True, about=holder.id)
            else:
                with suppress(GalleryError):  # two doors have given it to two people
                    cards.add(person.id, number)
                    self.note(door, number, "card", False, about=person.id)

    def set_entry(self, door):
        for person in self.some_people(door):
            entry = self.chance.choice(("walk", "learning", "card_only"))
            after = door.store.set_entry(person.id, entry)
            self.note(door, person.id, "entry", entry == "walk", entry != "card_only")
            if entry == "learning" or after.agreed != person.agreed:
                self.note(door, person.id, "consent", not after.agreed)

    def change_consent(self, door):
        for person in self.some_people(door):
            if withdraws := self.chance.random() < 0.6:
                door.store.withdraw_consent(person.id)
                self.note(door, person.id, "entry", False)
            else:
                door.store.give_consent(person.id, "a form")
            self.note(door, person.id, "consent", withdraws)

    def learn(self, door):
        for person in self.some_people(door):
            if person.agreed is not False:
                origin = self.chance.choice(("enrolled", "confirmed"))
                with door.store.acting_as("door", "door"):
                    door.store.add_passes(
                        person.id, [noise_pass(self.chance.randrange(99), 8)], origin
                    )

    def change_operator(self, door):
        accounts = door.store.accounts
        if role := self.chance.choice(("viewer", "administrator", None)):
            accounts.set_role("Olga", role)
            self.note(door, "Olga", "role", role == "viewer")
        else:
            accounts.set_password("Olga", f"hash {self.chance.random()}")

    def forget(self, door):
        for person in self.some_people(door):
            door.store.forget(person.id)
            self.note(door, person.id, "forgotten", True)
            self.member_ids[person.id] = person.member_id

    def try_to_sync(self, door):
        """An offline door may still get as far as reading, before its line fails."""
        if not door.is_offline:
            return self.exchange(door)

        def fail(*_):
            raise SiteError("the line is down")

        with self.monkeypatch.context() as patch, suppress(SiteError):
            patch.setattr(link.Link, "_push_facts", fail)
            sync(door.store)
        door.heard |= self.server_heard

    def exchange(self, door):
        sync(door.store)
        door.heard |= self.server_heard
        self.server_heard |= door.heard

    def cut_or_mend_line(self, door):
        door.is_offline = not door.is_offline

    def jump_clock(self, door):
        door.clock_error_days = self.chance.choice(CLOCK_ERRORS_DAYS)
        self.set_clock(door.clock_error_days)
        assert door.store.events.prune(retention_days=90) == 0

    def back_up(self, door):
        (stick := self.site.folder / f"{door.name}'s stick").mkdir(exist_ok=True)
        path = stick / f"{len(door.backups)}.backup"
        write_backup(door.store, path, PASSPHRASE)
        door.backups.append(path)

    def restore_door(self, door):
        """By its ledger, a blank device hears all about the people whom its backup has."""
        if door.backups:
            if self.chance.random() < 0.6:
                self.seen["dead cards"] += 1
                door.store.close()
                door.store = self.site.device(f"spare {self.seen['dead cards']}")
            restore_backup(door.store.home, self.chance.choice(door.backups), PASSPHRASE)
            door.store.confirm_restore()
            back = {"Olga", *(person.id for person in door.store.people())}
            door.heard = {
                one for one in door.heard if one.topic == "forgotten" or one.about in back
            }

    def dump_server(self, _):
        self.dumps.append((self.postgres.dump(self.site.url), set(self.server_heard)))

    def restore_server(self, _):
        if self.dumps:
            dump, heard = self.chance.choice(self.dumps)
            self.postgres.load(self.site.url, dump)
            self.server_heard = set(heard)
            self.seen["server restores"] += 1

    def judge(self, door):
        store = door.store
        forgotten = {one.subject for one in door.heard if one.topic == "forgotten"}
        standing = {
            (one.subject, one.topic)
            for one in door.heard
            if one.excludes and one.about not in forgotten and one.stands(door.heard)
        }
        people = {person.id: person for person in store.people()}
        assert not forgotten & people.keys()
        if ("Olga", "role") in standing:
            assert store.accounts.find("Olga").role == "viewer"
        for person in people.values():
            assert not ((person.id, "consent") in standing and (person.passes or person.learning))
        for name, number in CARDS.items():
            holder = store.cards.holder(number)
            topics = ("barred", "suspended", "last_day", "entry")
            must_not = (number, "card") in standing or (
                holder and any((holder.id, topic) in standing for topic in topics)
            )
            hall = Hall(store, DOOR)
            hall.card(name)
            assert not (must_not and hall.pulses), f"{door.name} opened for the card of {name}"
            self.seen["opened" if hall.pulses else "kept out" if must_not else "shut"] += 1

    def settle(self):
        self.set_clock(0)
        for door in self.doors * 3:
            self.exchange(door)
            self.judge(door)
        for door in self.doors * 2:
            self.exchange(door)


def state_of(store):
    cards = [(person.id, store.cards.of(person.id)) for person in store.people()]
    return view(store), cards, store.accounts.all(), store.site.count_unsent()


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(4))
def test_no_standing_decision_is_undone_and_the_doors_end_up_agreeing(
    site, postgres, set_clock, monkeypatch, seed
):
    world = World(site, postgres, set_clock, monkeypatch, seed)
    for _ in range(STEPS):
        world.step()
    world.settle()
    north, south, east = (state_of(door.store) for door in world.doors)
    assert north == south == east
    assert north[-1] == (0, 0)
    assert min(world.seen["opened"], world.seen["kept out"]) > 0
