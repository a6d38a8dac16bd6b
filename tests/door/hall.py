"""The door's rules and the real gallery, with a clock and a recogniser that the test dictates."""

import itertools
from collections import Counter
from contextlib import suppress
from uuid import uuid4

import numpy as np

from treadid.decision import Decision
from treadid.door.alarms import DoorState
from treadid.gait.step import Pass, Step
from treadid.service.acting import DoorParts
from treadid.service.doorkeeper import Doorkeeper, NobodyClaimed
from treadid.service.faults import Faults
from treadid.settings import Settings

CARDS = {"Ada": "212:7041", "Ben": "212:7042", "Cy": "212:7043"}  # Cy's needs no walk
WEIGHTS_N = {"Ada": 500, "Ben": 700, "Cy": 600, "stranger": 900}
ARMED = {"trial": False, "direction": "+y", "relay_pin": 17}


def add_members(store):
    for name, card in CARDS.items():
        store.cards.add(
            store.add_person(name, entry="card_only" if name == "Cy" else "walk").id, card
        )


def restore(store):
    store.db.run("INSERT INTO restored (written_at, restored_at) VALUES (0, 0)")


def pass_of(weight_n, crossing_id, direction="+y"):
    step = Step(1, 100.0, 0.0, 0.6, weight_n, "left", np.full((8, 6), float(weight_n)))
    return Pass((step,), direction=direction, crossing_id=crossing_id)


class Hall:
    """Stands in for the recogniser, the outputs and the panel, and notes what they are told."""

    connected = True

    def __init__(self, store, door=(), **tables):
        self.store = store
        self.settings = Settings.model_validate({"door": ARMED | dict(door), **tables})
        self.ids = {person.name: person.id for person in store.people()}
        self.now, self.faults, self.site_in_contact = 1000.0, Faults(), True
        self.events, self.lights, self.pulses, self.credentials, self.learnt = [], [], [], [], []
        self.walkers = {}  # who really made each crossing
        self._numbers = itertools.count(1)
        self.restart()

    def restart(self):
        parts = DoorParts(
            self.settings,
            recogniser=self,
            outputs=self,
            faults=self.faults,
            drops=Counter(),
            site_in_contact=lambda: self.site_in_contact,
            announce=lambda _, event: self.events.append(event),
            panel=self if self.settings.panel.port else None,
            clock=lambda: self.now,
        )
        self.keeper = Doorkeeper(parts, offer_card=lambda card: False)

    @property
    def doors(self):
        return [event["door"] for event in self.events]

    def decision(self, walker, named=True, direction="+y", same_as=None, weight_n=None, **fields):
        """What gait alone makes of a pass. `named` may be someone else's name."""
        crossing_id = same_as.crossing_id if same_as else uuid4()
        self.walkers[crossing_id] = self.ids.get(walker)
        walk = pass_of(weight_n or WEIGHTS_N[walker], crossing_id, direction)
        name = walker if named is True and walker in ("Ada", "Ben") else named
        person_id = self.ids.get(name)
        return Decision(
            "match" if person_id else "unknown",
            person=name if person_id else None,
            person_id=person_id,
            crossing=same_as.crossing if same_as else next(self._numbers),
            crossing_id=crossing_id,
            direction=direction,
            walk=walk,
            walks=(walk,),
            **fields,
        )

    def hear(self, decision, delay_s=0):
        self.keeper.walked(decision, self.now - delay_s, self.faults.shut_the_door)
        self.wait(0.1)
        return decision

    def walk(self, walker, **options):
        return self.hear(self.decision(walker, **options))

    def card(self, holder):
        with suppress(NobodyClaimed):
            self.keeper.claim_card(CARDS.get(holder, "1:1"))
        self.wait(0.1)

    def contact(self, is_open, exit_requested=False):
        self.keeper.contact_changed(DoorState(is_open, exit_requested))
        self.wait(0.1)

    def wait(self, seconds):
        self.keeper.turn(0)
        self.now += seconds
        self.keeper.turn(0)

    def play(self, order):
        """Act out words such as `Ada`, `Ada?` (not named), `Ada-` (leaving), `#Ada` and `9s`."""
        for word in order.split():
            if word.startswith("#"):
                self.card(word[1:])
            elif word[0].isdigit():
                for _ in range(int(word[:-1])):
                    self.wait(1)
            elif word in ("open", "shut", "exit"):
                self.contact(word == "open", word == "exit")
            elif word in ("two_people", "running"):
                self.hear(Decision("rejected", reason=word, crossing_id=uuid4()))
            else:
                direction = "-y" if word.endswith("-") else "+y"
                self.walk(word.rstrip("?-"), named="?" not in word, direction=direction)
        return self.doors

    def verify_crossing(self, person_id, walks):
        walk, person = walks[-1], self.store.get(person_id)
        right = person and not person.suspended and self.walkers[walk.crossing_id] == person_id
        return Decision(
            "match" if right else "unknown",
            person=person.name if right else None,
            person_id=person_id if right else None,
            direction=walk.direction,
            simulated=walk.simulated,
            crossing_id=walk.crossing_id,
            walk=walk,
        )

    def confirm(self, person_id, walk):
        self.learnt.append((person_id, self.walkers.get(walk.crossing_id)))

    def show(self, light):
        self.lights.append(light)

    def pulse_relay(self):
        if self.settings.door.relay_pin is not None:
            self.pulses.append(self.now)

    def send(self, event_id, bits):
        self.credentials.append(bits)
