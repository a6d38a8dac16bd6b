"""What a door learns from the crossings that a card or an operator vouches for.

- A crossing that is beyond doubt a member's joins their template, and keeps it fresh. One that only
  just confirms their card teaches nothing, however often it does: so would a look-alike's. Nor
  does any while their card may be in other hands.
- While a card is enough, its crossings are candidates, and name nobody. Candidates that agree over
  several days are enrolled: a learner's first ones, or a new way of walking in a grace period.
- An operator's word needs no such agreement.
"""

import math
from collections.abc import Callable, Sequence
from datetime import date

from treadid.gait.step import Pass
from treadid.gallery.clock import DAY_S
from treadid.gallery.events import Event
from treadid.gallery.people import (
    CLAIMED_BY_NAME,
    LearntFrom,
    Origin,
    PassFields,
    Person,
    is_displaced,
    was_learnt_from,
)
from treadid.gallery.store import Store
from treadid.recognition.decider import Decider
from treadid.recognition.enrolment import MAX_ENROLLED_PASSES, Assessment
from treadid.recognition.passes import PACE_RATIO, Walk, count_steps, crossings_of, stance_s
from treadid.recognition.roster import Roster

# A lucky impostor only just passes. Beyond doubt is what this share of the stranger rate reach.
SURE_SHARE = 0.01
# A look-alike who keeps trying reaches even that in the end, but is often refused on the way.
SUSPECT_DAYS = 14
MAX_CONFIRMED_PASSES = 10
PASSES_A_CROSSING = 3
# Crossings kept of one day. Those of a day are alike, and it is other days that a template lacks.
CONFIRMED_A_DAY, CANDIDATES_A_DAY = 1, 3
AGREEING_WALKS, AGREEING_DAYS = 5, 3  # of two steps; twice as many lone steps
MAX_CANDIDATE_WALKS = 12
SETTLED_WALKS = 2  # the newest, which must show no new pace
PASS_GAP_S = 0.001  # stored passes are sorted by time, so this keeps a crossing's in order


class Learning:
    """Each method needs a transaction, and returns the id of a pass if the gallery gained any."""

    def __init__(self, store: Store, roster: Roster, stranger_percent: float) -> None:
        self._store = store
        self._roster = roster
        self._stranger_percent = stranger_percent

    def from_card(self, person_id: str, walk: Sequence[Pass], lesson: LearntFrom) -> str | None:
        """Learn from a crossing that nobody but the card's bearer can have made."""
        if (person := self._consenting(person_id)) is None:
            return None
        if self._confirms(person, walk, SURE_SHARE) and not person.learning:
            if self._count_of_day(person, "confirmed", lesson) >= CONFIRMED_A_DAY:
                return None
            if self._store.events.card_was_misused(person.id, lesson.time - SUSPECT_DAYS * DAY_S):
                return None
            return self._add_confirmed(person, walk, lesson)
        if not (person.learning or person.in_grace(lesson.time)):
            return None
        if self._count_of_day(person, "candidate", lesson) >= CANDIDATES_A_DAY:
            return None
        pass_id = self._add(person, walk, "candidate", lesson)
        return self._enrol_agreeing(person, lesson) or pass_id

    def from_review(self, person_id: str, walk: Sequence[Pass], lesson: LearntFrom) -> str | None:
        """Learn from a crossing that an operator says was this person's, however unlike them."""
        if (person := self._consenting(person_id)) is None:
            return None
        if self._confirms(person, walk):
            return self._add_confirmed(person, walk, lesson)
        advice = self._assessment(person).advise(walk)
        if advice.duplicate or not advice.kept:  # a slip would let that other member in as them
            return None
        if not person.enrolled_passes:  # one crossing is too little to need from then on
            return self._add(person, walk, "candidate", lesson)
        self._make_room(person, PASSES_A_CROSSING, lesson)
        return self._add(person, walk, "enrolled", lesson)

    def _consenting(self, person_id: str) -> Person | None:
        person = self._store.get(person_id)
        refuses = person is None or person.entry == "card_only" or person.agreed is False
        return None if refuses else person

    def _confirms(self, person: Person, walk: Sequence[Pass], rate_share: float = 1) -> bool:
        percent = self._stranger_percent * rate_share
        decider = Decider(lambda: self._roster, percent, self._store.named)
        return decider.decide_crossing(walk, person.id).person_id is not None

    def _assessment(self, person: Person) -> Assessment:
        return Assessment(self._roster, self._stranger_percent, person.id, ())

    def _count_of_day(self, person: Person, origin: Origin, lesson: LearntFrom) -> int:
        day = date.fromtimestamp(lesson.time)
        held = self._store.pass_fields(person.id).values()
        of_day = (one for one in held if date.fromtimestamp(one["time"]) == day)
        return len({one["batch"] for one in of_day if one["origin"] == origin})

    def _add(self, person: Person, walk: Sequence[Pass], origin: Origin, lesson: LearntFrom) -> str:
        lessons = {
            some: lesson._replace(time=lesson.time + place * PASS_GAP_S)
            for place, some in enumerate(_fullest(walk, PASSES_A_CROSSING))
        }
        return self._store.add_passes(person.id, list(lessons), origin, lessons)[0]

    def _add_confirmed(self, person: Person, walk: Sequence[Pass], lesson: LearntFrom) -> str:
        confirmed = _ids(self._store, person.id, lambda one: one["origin"] == "confirmed")
        self._push_out(person, confirmed[: 1 - MAX_CONFIRMED_PASSES], lesson)
        return self._add(person, _fullest(walk, 1), "confirmed", lesson)

    def _make_room(self, person: Person, passes: int, lesson: LearntFrom) -> None:
        """The oldest of the enrolled passes that were learnt make way. The operator's stay."""
        learnt = _ids(
            self._store, person.id, lambda it: it["origin"] == "enrolled" and "event" in it
        )
        surplus = person.enrolled_passes + passes - MAX_ENROLLED_PASSES
        self._push_out(person, learnt[: max(surplus, 0)], lesson)

    def _push_out(self, person: Person, pass_ids: list[str], lesson: LearntFrom) -> None:
        """Remove passes to make room. For a review, only put them aside, so that Undo is whole."""
        store = self._store
        if lesson.card is None:
            store.displace_passes(person.id, pass_ids, by=lesson.event)
        else:
            store.remove_passes(person.id, pass_ids)
        # Once a review's own pass has left the template, undoing it frees no room.
        held = store.pass_fields(person.id, displaced_too=True)
        events = {one.get("event") for one in held.values() if not is_displaced(one)}
        needed = {None, lesson.event, *events}
        spent = [pass_id for pass_id, one in held.items() if one.get("displaced_by") not in needed]
        store.remove_passes(person.id, spent)

    def _enrol_agreeing(self, person: Person, newest: LearntFrom) -> str | None:
        """Enrol the candidates that agree with the newest, if they are enough."""
        store = self._store
        candidates = [one for one in store.passes(person.id) if one.origin == "candidate"]
        events = list(dict.fromkeys(one.event for one in candidates))
        outdated = [one for one in candidates if one.event in events[:-MAX_CANDIDATE_WALKS]]
        store.remove_passes(person.id, [one.id for one in outdated])
        lessons = {
            one.walk: LearntFrom(one.time, one.event or "", one.card)
            for one in candidates[len(outdated) :]
        }
        if not _are_enough(lessons, list(lessons)):
            return None
        advice = self._assessment(person).advise(list(lessons))
        agreeing = list(advice.kept)
        if advice.looks_like or not _are_enough(lessons, agreeing):
            return None
        if lessons[agreeing[-1]].event != newest.event or not _shows_paces(crossings_of(agreeing)):
            return None
        # Passes that were confirmed against no template, as release 0.2 stored, may be anybody's.
        unproven = ("candidate",) if person.enrolled_passes else ("candidate", "confirmed")
        store.remove_passes(person.id, _ids(store, person.id, lambda it: it["origin"] in unproven))
        self._make_room(person, len(agreeing), newest)
        return store.add_passes(person.id, agreeing, "enrolled", lessons)[-1]


def unlearn(store: Store, event: Event) -> str | None:
    """Take out what an event's review taught, and put back the passes that it displaced.

    Of an event without a review, take out what its card taught. If a reviewed event keeps such a
    pass, return its id.
    """
    if not (person_id := event.taught_id):
        return None
    held = store.pass_fields(person_id, displaced_too=True)
    taught = [
        pass_id
        for pass_id, described in held.items()
        if was_learnt_from(pass_id, described, event.id, event.pass_id)
    ]
    by_card = [one for one in taught if event.review and held[one].get("card") is not None]
    store.remove_passes(person_id, set(taught) - set(by_card))
    displaced = {key: one for key, one in held.items() if one.get("displaced_by") == event.id}
    # Another door may have removed a lost card, and what it taught, before it heard of the review.
    cards = {None, CLAIMED_BY_NAME, *(card.digest for card in store.cards.of(person_id))}
    suspect = {pass_id for pass_id, one in displaced.items() if one.get("card") not in cards}
    store.remove_passes(person_id, suspect)
    store.displace_passes(person_id, displaced.keys() - suspect, by=None)
    return next(iter(by_card), None)


def _ids(store: Store, person_id: str, is_meant: Callable[[PassFields], bool]) -> list[str]:
    """Return the ids of some of a person's passes, oldest first."""
    held = store.pass_fields(person_id)
    return [pass_id for pass_id, described in held.items() if is_meant(described)]


def _fullest(walk: Sequence[Pass], count: int) -> Sequence[Pass]:
    """Return the run of passes that has the most whole steps."""
    runs = [walk[first : first + count] for first in range(max(len(walk) - count, 0) + 1)]
    return max(runs, key=lambda run: sum(step.whole for some in run for step in some.steps))


def _are_enough(lessons: dict[Pass, LearntFrom], passes: Sequence[Pass]) -> bool:
    crossings = len({lessons[some].event for some in passes})
    days = len({date.fromtimestamp(lessons[some].time) for some in passes})
    return min(crossings, count_steps(passes) // 2) >= AGREEING_WALKS and days >= AGREEING_DAYS


def _shows_paces(walks: Sequence[Walk]) -> bool:
    """Whether the newest walks are at paces that the earlier ones have shown."""
    stances_s = [time_s for walk in walks if not math.isnan(time_s := stance_s(walk))]
    earlier, newest = stances_s[:-SETTLED_WALKS], stances_s[-SETTLED_WALKS:]
    margin = math.sqrt(PACE_RATIO)
    return bool(earlier) and all(
        min(earlier) / margin <= time_s <= max(earlier) * margin for time_s in newest
    )
