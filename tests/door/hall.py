"""The door's rules and the real gallery, with a clock and a recogniser that the test dictates."""

import itertools
from collections import Counter
from contextlib import suppress
from functools import partial
from uuid import uuid4

import numpy as np

from treadid.decision import Decision
from treadid.door.alarms import DoorState
from treadid.gait.step import Pass, Step
from treadid.service.doorkeeper import DoorContext, Doorkeeper, NobodyClaimed
from treadid.service.faults import Faults
from treadid.settings import Settings

CARDS = {"Ada": "212:7041", "Ben": "212:7042", "Cy": "212:7043", "Di": "212:7044"}
ENTRIES = {"Ada": "walk", "Ben": "walk", "Cy": "card_only", "Di": "learning"}
WEIGHTS_N = {"Ada": 500, "Ben": 700, "Cy": 600, "Di": 800, "stranger": 900}
ARMED = {"trial": False, "direction": "+y", "relay_pin": 17}
PANEL = {"port": "unused", "key_file": "unused"}
UNUSABLE = ("two_people", "running", "not_a_walk")
TICK_S = 0.1
# From a walker's first heel strike on four plates: when the floor tells of it, of the first pass
# and of the end, and when they are at a reader before the floor or at the door.
BEGUN_S, PASS_S, ENDED_S = 0.7, 1.3, 2.7
CARD_S = {"before_floor": -2.4, "at_door": 3.8}


def add_members(store):
    for name, card in CARDS.items():
        store.cards.add(store.add_person(name, entry=ENTRIES[name]).id, card)


def restore(store):
    store.db.run("INSERT INTO restored (written_at, restored_at) VALUES (0, 0)")


def pass_of(weight_n, crossing_id, direction="+y"):
    step = Step(1, 100.0, 0.0, 0.6, weight_n, "left", np.full((8, 6), float(weight_n)))
    return Pass((step,), direction=direction, crossing_id=crossing_id)


class Hall:
    """Stands in for the recogniser, the outputs and the panel, and notes what they are told."""

    connected = True  # the panel
    active = False  # an enrolment

    def __init__(self, store, door=(), **tables):
        self.store = store
        self.settings = Settings.model_validate({"door": ARMED | dict(door), **tables})
        self.ids = {person.name: person.id for person in store.people()}
        self.now, self.faults, self.site_in_contact = 1000.0, Faults(), True
        self.events, self.lights, self.pulses, self.credentials = [], [], [], []
        self.lit_at, self.learnt, self.tried = [], [], []
        self.walkers = {}  # who really made each crossing
        self.changed = set()  # the crossings that are too unlike their walker to confirm a card
        self._numbers = itertools.count(1)
        self.restart()

    def restart(self):
        parts = DoorContext(
            self.settings,
            recogniser=self,
            outputs=self,
            faults=self.faults,
            drops=Counter(),
            site_in_contact=lambda: self.site_in_contact,
            announce=self.announce,
            enrolling=self,
            panel=self if self.settings.panel.port else None,
            clock=lambda: self.now,
        )
        self.keeper, self.on_floor = Doorkeeper(parts), set()

    @property
    def doors(self):
        return [event["door"] for event in self.events]

    @property
    def rows(self):
        """The log's attempts, oldest first: whose card, whom gait named, and the outcome."""
        events = reversed(self.store.events.page())
        return [(one.claimed, one.person, one.action) for one in events if one.kind != "alarm"]

    def decision(self, walker, named=True, direction="+y", same_as=None, weight_n=None, **fields):
        """What gait alone makes of a pass. `named` may be someone else's name."""
        crossing_id = same_as.crossing_id if same_as else uuid4()
        self.walkers[crossing_id] = self.ids.get(walker)
        pass_ = pass_of(weight_n or WEIGHTS_N[walker], crossing_id, direction)
        name = walker if named is True and walker in ("Ada", "Ben") else named
        person_id = self.ids.get(name)
        return Decision(
            "match" if person_id else "unknown",
            person=name if person_id else None,
            person_id=person_id,
            crossing=same_as.crossing if same_as else next(self._numbers),
            crossing_id=crossing_id,
            direction=direction,
            walk=pass_,
            walks=(pass_,),
            **fields,
        )

    def decision_on(self, word):
        """`Ada` is named, `Ada?` only confirms her card, `Ada!` not even that; `Ada-` leaves."""
        if word in UNUSABLE:
            return Decision("rejected", reason=word, crossing_id=uuid4())
        direction = "-y" if word.endswith("-") else "+y"
        decision = self.decision(word.rstrip("?!-"), not {"?", "!"} & set(word), direction)
        if "!" in word:
            self.changed.add(decision.crossing_id)
        return decision

    def floor(self, crossing_id, under_way, delay_s=0):
        (self.on_floor.add if under_way else self.on_floor.discard)(crossing_id)
        self.keeper.floor_changed(frozenset(self.on_floor), self.now - delay_s)

    def judge(self, decision, delay_s=0):
        self.keeper.decided(decision, self.now - delay_s, self.faults.any_of("source"))

    def hear(self, decision, delay_s=0, ends=True):
        self.floor(decision.crossing_id, True, delay_s)
        self.judge(decision, delay_s)
        self.floor(decision.crossing_id, not ends, delay_s)
        self.wait(0.5)
        return decision

    def walk(self, walker, ends=True, **options):
        return self.hear(self.decision(walker, **options), ends=ends)

    def show_card(self, holder):
        with suppress(NobodyClaimed):
            self.keeper.claim_card(CARDS.get(holder, "1:1"))

    def card(self, holder):
        self.show_card(holder)
        self.wait(TICK_S)

    def door_contact(self, is_open, exit_requested=False):
        self.keeper.door_contact_changed(DoorState(is_open, exit_requested))
        self.wait(TICK_S)

    def wait(self, seconds):
        while self.keeper.run_once(0):
            pass
        self.now += seconds
        self.keeper.run_once(0)

    def play(self, order):
        """Act out crossings as `decision_on` spells them, cards such as `#Ada`, and `9s`."""
        for word in order.split():
            if word.startswith("#"):
                self.card(word[1:])
            elif word[0].isdigit():
                for _ in range(int(word[:-1])):
                    self.wait(1)
            elif word in ("open", "shut", "exit"):
                self.door_contact(word == "open", word == "exit")
            else:
                self.hear(self.decision_on(word))
        return self.doors

    def queue(self, people, headway_s=1.5, place=None):
        """Send people over the floor in single file, and return the log's attempts.

        `Ada?#Ada` crosses as `decision_on` spells it, and shows Ada's card where the reader is.
        """
        acts, place = [], place or self.settings.reader.place
        for number, word in enumerate(people.split()):
            walker, _, card = word.partition("#")
            decision, at = self.decision_on(walker), 3 + number * headway_s
            passed_s = ENDED_S if decision.decision == "rejected" else PASS_S
            acts += [
                (at + BEGUN_S, partial(self.floor, decision.crossing_id, True)),
                (at + passed_s, partial(self.judge, decision)),
                (at + ENDED_S, partial(self.floor, decision.crossing_id, False)),
            ]
            acts += [(at + CARD_S[place], partial(self.show_card, card))] if card else []
        began_at = self.now
        for at, act in sorted(acts, key=lambda timed: timed[0]):
            while self.now < began_at + at - TICK_S / 2:
                self.wait(TICK_S)
            act()
        self.last_act_at = self.now
        for seconds in [TICK_S] * 15 + [1] * 15:
            self.wait(seconds)
        return self.rows

    def verify_crossing(self, person_id, walks, share):
        walk, person = walks[-1], self.store.get(person_id)
        self.tried.append((person_id, walk.crossing_id, share))
        fits = self.walkers[walk.crossing_id] == person_id and walk.crossing_id not in self.changed
        right = person and not person.suspended and fits
        return Decision(
            "match" if right else "unknown",
            person=person.name if right else None,
            person_id=person_id if right else None,
            direction=walk.direction,
            simulated=walk.simulated,
            crossing_id=walk.crossing_id,
            walk=walk,
            walks=walks,
        )

    def learning(self):
        return self

    def from_card(self, person_id, walk, lesson):
        self.learnt.append((person_id, self.walkers.get(walk[0].crossing_id)))
        return str(uuid4())

    def announce(self, news, message):
        # A listener reads the gallery at once, and would not find what is yet to be committed.
        assert not self.store.in_transaction
        if news == "event":
            self.events.append(message)

    def offer_card(self, card):
        pass

    def show(self, light):
        self.lights.append(light)
        self.lit_at.append(self.now)

    def pulse_relay(self):
        if self.settings.door.relay_pin is not None:
            self.pulses.append(self.now)

    def send(self, event_id, bits):
        self.credentials.append(bits)
