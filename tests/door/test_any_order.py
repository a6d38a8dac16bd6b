"""Over any order of walks, cards, modes, faults, restarts, reviews and changes to people, the relay
is pulsed and the panel told only for a logged, timely attempt of an allowed person, and nobody is
learnt from another's walk.

The machine keeps its own account of who walked, who showed a card and who may enter, and judges
each opening by that at the moment when it happens.
"""

import shutil
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import count

import pytest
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

from testbed.gallery import LONG_AGO
from tests.door.hall import CARDS, PANEL, Hall, add_members, restore
from treadid.errors import GalleryError
from treadid.gallery.store import Store
from treadid.service.faults import SHUTTING

TIMELY_S, WINDOW_S = 5, 10
MEMBERS = st.sampled_from(list(CARDS))
WALKERS = st.sampled_from(["Ada", "Ben", "Ada", "Ben", "Cy", "Di", "stranger"])
TROUBLES = ["source", "gallery", "integrity", "site", "disk", "slow disk", "restore", "enrolment"]
OF_THE_FLOOR = ("source", "enrolment")
RARELY = st.sampled_from([False] * 5 + [True])
MODES = {"armed": {}, "trial": {"trial": True}, "shadow": {"trial": True, "shadow": True}}


@dataclass
class Seen:
    who: str
    at: float
    named: bool = False
    crossing: int = 0
    is_enough: bool = False  # of a card, when it was shown


class AnyOrder(RuleBasedStateMachine):
    def __init__(self, home, seen):
        super().__init__()
        self.store, self.seen, self.openings = Store.open(home), seen, []
        self.walks, self.cards = [], []  # that could still open the door
        self.bars = set()  # (name, why), or (None, why) for everyone
        self.waivers = {("Cy", "card_only"), ("Di", "learning")}  # likewise
        self.opened_crossings, self.last = set(), None
        self.commit_s, self.disk_full = 0, False
        self.cards_shown = self.cards_passed_on = 0
        self.stayed_off_the_floor = set()  # those whose card was shown without a walk

    def teardown(self):
        self.store.close()

    @initialize(
        two_factor=st.booleans(),
        relay=st.booleans(),
        mode=st.sampled_from(["armed"] * 4 + ["trial", "shadow"]),
        place=st.sampled_from([None, "before_floor", "at_door"]),
    )
    def start(self, two_factor, relay, mode, place):
        door = {"two_factor": two_factor, "lockout_unknowns": 2, "relay_pin": 17 if relay else None}
        panel = {} if relay and mode != "shadow" else PANEL
        self.mode, self.place = mode, place
        self.hall = Hall(self.store, door | MODES[mode], panel=panel, reader={"place": place})
        self.hall.pulse_relay = self.check_opening
        self.hall.send = self.count_passed_on if mode == "shadow" else self.check_opening
        self.hall.from_card = self.check_lesson
        append = self.store.events.append

        def append_to_a_failing_disk(*args, **options):
            self.hall.now += self.commit_s
            if self.disk_full:
                raise GalleryError("the disk is full")
            self.logged = append(*args, **options)
            return self.logged

        self.store.events.append = append_to_a_failing_disk

    def has(self, things, who, but=()):
        return any(name in (who, None) and why not in but for name, why in things)

    def check_opening(self, *_):
        hall, event = self.hall, self.store.events.get(self.logged.id)
        assert self.mode == "armed"
        assert not self.store.db.in_transaction
        assert event.action in ("opened", "sent_to_panel")
        assert event.id not in self.openings
        who = event.claimed or event.person
        assert not self.has(self.bars, who, but=OF_THE_FLOOR)
        cards = [card for card in self.cards if card.who == who]
        walks = [walk for walk in self.walks if walk.who == who]
        pairs = [(w, c) for w in walks for c in cards if abs(w.at - c.at) <= WINDOW_S]
        grounds = [(max(walk.at, card.at), walk, card) for walk, card in pairs]
        needs_card = hall.settings.door.two_factor or hall.keeper.locked_out_s
        if event.reason:
            assert self.has(self.waivers, who)
            grounds = [(card.at, None, card) for card in cards if card.is_enough]
        elif not (needs_card or self.has(self.waivers, who, but=("grace", "learning"))):
            grounds += [(walk.at, walk, None) for walk in walks if walk.named]
        at, walk, card = max(grounds, key=lambda ground: (ground[0], bool(ground[2])))
        assert hall.now - at <= TIMELY_S
        if walk:
            assert not self.has(self.bars, who)
            self.opened_crossings.add(walk.crossing)
            self.walks = [other for other in self.walks if other.crossing != walk.crossing]
        if card and event.claimed == who:
            self.cards.remove(card)
        self.openings.append(event.id)
        self.seen[f"opened: {event.reason}"] += 1

    def count_passed_on(self, *_):
        self.cards_passed_on += 1
        self.seen["passed on"] += 1

    def check_lesson(self, person_id, walk, lesson):
        """No floor can tell a lone stranger from a learner who showed her card and stayed away."""
        event = self.store.events.get(lesson.event)
        if event.claimed not in self.stayed_off_the_floor:
            assert self.hall.walkers[walk[0].crossing_id] == person_id
        assert not walk[0].simulated
        assert event.reason != "cards_alone"
        self.seen[f"learnt: {event.reason}"] += 1

    @rule(
        who=WALKERS,
        missed=RARELY,
        leaving=RARELY,
        simulated=RARELY,
        delay_s=st.sampled_from([0, 0, 0, 4, 6]),
        ends=st.sampled_from([True, True, False]),
    )
    def walk(self, who, missed, leaving, simulated, delay_s, ends):
        self.leave_the_floor()
        decision = self.hall.decision(who, not missed, "-y" if leaving else "+y")
        walk = replace(decision.walk, simulated=simulated)
        decision = replace(decision, simulated=simulated, walk=walk, walks=(walk,))
        self.hear(who, decision, delay_s, ends)

    @precondition(lambda self: self.last)
    @rule()
    def take_another_step(self):
        who, first = self.last
        later = self.hall.decision(who, direction=first.direction, same_as=first)
        repeated = first.decision == "match"
        same = {"simulated": first.simulated, "walk": first.walk, "walks": first.walks}
        self.hear(who, replace(later, repeated=repeated, **same), 0, ends=True)

    def leave_the_floor(self):
        if self.last:
            self.hall.floor(self.last[1].crossing_id, False)
            self.hall.wait(0)
            self.last = None

    def hear(self, who, decision, delay_s, ends):
        if self.hall.active:  # the enrolment takes the walks
            return
        self.last = None if ends else (who, decision)
        sound = not (decision.simulated or self.hall.faults.any_of(*SHUTTING))
        if decision.direction != "+y":
            self.walks = [walk for walk in self.walks if walk.who != who]
        elif sound and decision.crossing not in self.opened_crossings:
            named = decision.decision == "match"
            self.walks.append(Seen(who, self.hall.now - delay_s, named, decision.crossing))
        self.hall.hear(decision, delay_s, ends)

    @rule(who=st.sampled_from([*CARDS, "Nobody"]))
    def show_card_and_stay_away(self, who):
        self.stayed_off_the_floor.add(who)
        self.show_card(who)

    def show_card(self, who):
        self.cards.append(Seen(who, self.hall.now, is_enough=self.has(self.waivers, who)))
        self.cards_shown += 1
        self.hall.card(who)

    @rule(who=MEMBERS, card_first=st.booleans(), missed=st.booleans(), alone=st.booleans())
    def arrive_with_a_card(self, who, card_first, missed, alone):
        self.leave_the_floor()
        acts = [lambda: self.show_card(who), lambda: self.walk(who, missed, False, False, 0, True)]
        card_first = card_first if self.place is None else self.place == "before_floor"
        self.hall.wait(11 * alone)
        for act in acts if card_first else reversed(acts):
            act()
            self.hall.wait(1)
        self.hall.wait(11 * alone)

    @rule(who=st.sampled_from(["Ada", "Ben", None]), for_good=st.booleans())
    def let_a_card_be_enough_or_end_that(self, who, for_good):
        if (who, "forget") in self.bars:
            return
        why = "cards_alone" if who is None else "card_only" if for_good else "grace"
        earlier = {waiver for waiver in self.waivers if waiver[0] == who}
        self.waivers = self.waivers - earlier if earlier else self.waivers | {(who, why)}
        if who is None:
            self.store.set_cards_alone(None if earlier else 60)
        elif earlier or for_good:
            self.store.set_entry(self.hall.ids[who], "walk" if earlier else "card_only")
        else:
            self.store.set_grace(self.hall.ids[who], 3)

    @rule(who=st.sampled_from(["Ada", "Ben", None]), card_first=st.booleans())
    def arrive_in_a_grace_period_or_by_cards_alone(self, who, card_first):
        if not self.has(self.waivers, who):
            self.let_a_card_be_enough_or_end_that(who, for_good=False)
        self.arrive_with_a_card(who or "Ada", card_first, missed=True, alone=True)
        self.let_a_card_be_enough_or_end_that(who, for_good=False)

    @rule(seconds=st.sampled_from([1, 6, 11, 400]))
    def wait(self, seconds):
        self.leave_the_floor()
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
        elif part == "enrolment":
            self.leave_the_floor()
            self.hall.active = broken
            self.walks = [] if broken else self.walks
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

    @invariant()
    def in_shadow_mode_the_panel_has_heard_every_card(self):
        assert self.cards_passed_on == (self.cards_shown if self.mode == "shadow" else 0)


@pytest.mark.slow
def test_only_a_logged_timely_attempt_opens_and_only_its_own_walk_teaches(home, tmp_path):
    with Store.open(home) as store:
        add_members(store)
    numbers, seen = count(), Counter()
    run_state_machine_as_test(
        lambda: AnyOrder(shutil.copytree(home, tmp_path / str(next(numbers))), seen),
        settings=settings(
            max_examples=150,
            stateful_step_count=40,
            derandomize=True,
            database=None,
            deadline=None,
            suppress_health_check=list(HealthCheck),
        ),
    )
    # A door that never opened, or never learnt, would pass too.
    assert seen["opened: None"] > 30
    assert seen.keys() >= {
        *(f"opened: {reason}" for reason in ("card_only", "learning", "grace", "cards_alone")),
        *(f"learnt: {reason}" for reason in (None, "learning", "grace")),
        "passed on",
    }
