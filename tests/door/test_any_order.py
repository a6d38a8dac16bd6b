"""Over any order of walks, cards, faults, restarts, reviews and changes to people, the relay is
pulsed and the panel told only for a logged, timely match of an allowed person.

The machine keeps its own account of who walked, who showed a card and who may enter, and judges
each opening by that at the moment when it happens.
"""

import shutil
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import count

from hypothesis import HealthCheck, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

from tests.door.hall import CARDS, Hall, add_members, restore
from tests.gallery.support import LONG_AGO
from treadid.errors import GalleryError
from treadid.gallery.store import Store

TIMELY_S, WINDOW_S = 5, 10
MEMBERS = st.sampled_from(list(CARDS))
WALKERS = st.sampled_from(["Ada", "Ben", "Ada", "Ben", "Cy", "stranger"])
TROUBLES = ["source", "gallery", "integrity", "site", "disk", "slow disk", "restore"]
RARELY = st.sampled_from([False] * 5 + [True])


@dataclass
class Seen:
    who: str
    at: float
    named: bool = False
    crossing: int = 0


class AnyOrder(RuleBasedStateMachine):
    def __init__(self, home, openings):
        super().__init__()
        self.store, self.openings = Store.open(home), openings
        self.walks, self.cards = [], []  # that could still open the door
        self.bars = set()  # (name, why), or (None, why) for everyone
        self.opened_crossings, self.last = set(), None
        self.commit_s, self.disk_full = 0, False

    def teardown(self):
        self.store.close()

    @initialize(two_factor=st.booleans(), relay=st.booleans())
    def start(self, two_factor, relay):
        door = {"two_factor": two_factor, "lockout_unknowns": 2, "relay_pin": 17 if relay else None}
        panel = {} if relay else {"port": "unused", "key_file": "unused"}
        self.hall = Hall(self.store, door, panel=panel)
        self.hall.pulse_relay = self.check_opening if relay else lambda: None
        self.hall.send = lambda *_: self.check_opening()
        append = self.store.events.append

        def append_to_a_failing_disk(*args, **options):
            self.hall.now += self.commit_s
            if self.disk_full:
                raise GalleryError("the disk is full")
            return append(*args, **options)

        self.store.events.append = append_to_a_failing_disk

    def check_opening(self):
        hall = self.hall
        assert not self.store.db.in_transaction
        (event,) = self.store.events.page(limit=1)
        assert event.action in ("opened", "sent_to_panel")
        assert event.id not in self.openings
        who = event.person or event.claimed
        assert not [why for name, why in self.bars if name in (who, None)]
        cards = [card for card in self.cards if card.who == who]
        walks = [walk for walk in self.walks if walk.who == who]
        pairs = [(w, c) for w in walks for c in cards if abs(w.at - c.at) <= WINDOW_S]
        grounds = [(max(walk.at, card.at), walk, card) for walk, card in pairs]
        if who == "Cy":
            grounds = [(card.at, None, card) for card in cards]
        elif not (hall.settings.door.two_factor or hall.keeper.locked_out_s):
            grounds += [(walk.at, walk, None) for walk in walks if walk.named]
        at, walk, card = max(grounds, key=lambda ground: (ground[0], ground[1] and ground[1].at))
        assert hall.now - at <= TIMELY_S
        if walk:
            self.opened_crossings.add(walk.crossing)
            self.walks = [other for other in self.walks if other.crossing != walk.crossing]
        if card and event.claimed == who:
            self.cards = [other for other in self.cards if other.who != who]
        self.openings.append(event.id)

    @rule(
        who=WALKERS,
        missed=RARELY,
        leaving=RARELY,
        simulated=RARELY,
        delay_s=st.sampled_from([0, 0, 0, 4, 6]),
    )
    def walk(self, who, missed, leaving, simulated, delay_s):
        decision = self.hall.decision(who, not missed, "-y" if leaving else "+y")
        walk = replace(decision.walk, simulated=simulated)
        self.hear(who, replace(decision, simulated=simulated, walk=walk, walks=(walk,)), delay_s)

    @precondition(lambda self: self.last)
    @rule()
    def take_another_step(self):
        who, first = self.last
        later = self.hall.decision(who, direction=first.direction, same_as=first)
        repeated = first.decision == "match"
        same = {"simulated": first.simulated, "walk": first.walk, "walks": first.walks}
        self.hear(who, replace(later, repeated=repeated, **same), 0)

    def hear(self, who, decision, delay_s):
        self.last = who, decision
        sound = not (decision.simulated or self.hall.faults.shut_the_door)
        if decision.direction != "+y":
            self.walks = []
        elif sound and decision.crossing not in self.opened_crossings:
            named = decision.decision == "match"
            self.walks.append(Seen(who, self.hall.now - delay_s, named, decision.crossing))
        self.hall.hear(decision, delay_s)

    @rule(who=st.sampled_from([*CARDS, "Nobody"]))
    def show_card(self, who):
        self.cards.append(Seen(who, self.hall.now))
        self.hall.card(who)

    @rule(who=MEMBERS, card_first=st.booleans())
    def arrive_with_a_card(self, who, card_first):
        acts = [lambda: self.show_card(who), lambda: self.walk(who, False, False, False, 0)]
        for act in acts if card_first else reversed(acts):
            act()

    @rule(seconds=st.sampled_from([1, 6, 11, 400]))
    def wait(self, seconds):
        self.hall.wait(seconds)

    @rule(part=st.sampled_from(TROUBLES))
    def break_or_mend(self, part):
        broken = self.toggle(None, part)
        if part == "site":
            self.hall.site_in_contact = not broken
        elif part == "restore":
            restore(self.store) if broken else self.store.confirm_restore()
        elif part == "disk":
            self.disk_full = broken
        elif part == "slow disk":
            self.commit_s = 6 * broken
        else:
            self.hall.faults.report(part, "broken" if broken else None)
            self.walks = [] if broken else self.walks
        self.hall.wait(0)

    @rule()
    def mend_everything(self):
        for name, part in sorted(self.bars, key=str):
            if name is None:
                self.break_or_mend(part)

    @rule()
    def restart(self):
        locked_out = dict(self.hall.keeper.lockouts())
        self.hall.restart()
        self.walks, self.cards, self.last = [], [], None
        assert dict(self.hall.keeper.lockouts()).keys() >= locked_out.keys()

    @rule(who=MEMBERS, change=st.sampled_from(["bar", "suspend", "end", "bar", "forget"]))
    def change_a_person(self, who, change):
        person_id = self.hall.ids[who]
        if (who, "forget") in self.bars:
            return
        barred = self.toggle(who, change)
        match change:
            case "bar":
                self.store.set_allowed_in(person_id, not barred)
            case "suspend":
                self.store.set_suspended(person_id, barred)
            case "end":
                self.store.set_last_day(person_id, LONG_AGO if barred else None)
            case "forget":
                self.store.forget(person_id)

    @rule(who=st.none() | MEMBERS)
    def review(self, who):
        for event in self.store.events.page(limit=1):
            with suppress(GalleryError):  # for someone who is forgotten
                self.store.events.review(event.id, self.hall.ids.get(who))

    def toggle(self, name, why):
        self.bars ^= {(name, why)}
        return (name, why) in self.bars

    @invariant()
    def the_log_tells_of_no_other_opening(self):
        events = self.store.events.page(limit=5)
        opened = {event.id for event in events if event.action in ("opened", "sent_to_panel")}
        assert opened <= set(self.openings)


def test_only_a_logged_timely_match_of_an_allowed_person_opens(home, tmp_path):
    with Store.open(home) as store:
        add_members(store)
    numbers, openings = count(), []
    run_state_machine_as_test(
        lambda: AnyOrder(shutil.copytree(home, tmp_path / str(next(numbers))), openings),
        settings=settings(
            max_examples=60,
            stateful_step_count=40,
            derandomize=True,
            database=None,
            deadline=None,
            suppress_health_check=list(HealthCheck),
        ),
    )
    assert len(openings) > 30  # a door that never opened would pass too
