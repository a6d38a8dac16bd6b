"""What a door learns from the crossings that a card or an operator vouches for.

A stored pass has one of three origins, and each has its own rule:

- *Confirmed.* A crossing that confirms a member's card beyond doubt joins their template, and keeps
  it fresh. One that only just confirms the card teaches nothing, however often it does so, because
  a look-alike's would too. Nothing is learnt while the card may be in other hands.
- *Candidate.* While a card alone is enough to get in, its crossings are kept as candidates, which
  are in no template. That is so for a new member who is being learnt, and in a grace period.
- *Enrolled.* Candidates that agree over several days are enrolled. So is a crossing that an
  operator says was the member's, as a new way of walking, with no need for others to agree.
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
from treadid.recognition.passes import PACE_RATIO, count_steps, crossings_of, known_stances_s
from treadid.recognition.roster import Roster

# A crossing is beyond doubt if it passes the threshold for the stranger rate times this. A lucky
# impostor only just passes the ordinary one.
SURE_FACTOR = 0.01
# A card teaches nothing for this long after it came with a crossing that was refused, or reviewed
# as someone else's. A look-alike who keeps trying passes even the higher threshold in the end, but
# is often refused on the way.
SUSPECT_DAYS = 14
MAX_CONFIRMED_PASSES = 10
_PASSES_A_CROSSING = 3  # the most that are stored of a candidate or an enrolled crossing
# The most crossings that are kept from one day. A day's crossings are alike, and what a template
# lacks is other days.
_CONFIRMED_A_DAY, _CANDIDATES_A_DAY = 1, 3
# Candidates are enrolled when this many crossings agree, from this many days. A lone step counts as
# half a crossing.
_AGREEING_CROSSINGS, _AGREEING_DAYS = 5, 3
_MAX_CANDIDATE_CROSSINGS = 12
_SETTLED_CROSSINGS = 2  # enrolment waits until this many of the newest have shown no new pace
_PASS_GAP_S = 0.001  # stored passes are sorted by time, so this keeps a crossing's passes in order


class Learning:
    """Adds crossings to people's passes by the rules above.

    Each public method must be called in a transaction. It returns the id of a pass that it stored,
    or None if it stored none.
    """

    def __init__(self, store: Store, roster: Roster, stranger_percent: float) -> None:
        self._store = store
        self._roster = roster
        self._stranger_percent = stranger_percent

    def from_card(
        self, person_id: str, crossing: Sequence[Pass], learnt_from: LearntFrom
    ) -> str | None:
        """Learn from a crossing that nobody but the card's bearer can have made."""
        if (person := self._consenting(person_id)) is None:
            return None
        if self._confirms(person, crossing, SURE_FACTOR) and not person.learning:
            if self._count_of_day(person, "confirmed", learnt_from) >= _CONFIRMED_A_DAY:
                return None
            if self._store.events.card_was_misused(
                person.id, learnt_from.time - SUSPECT_DAYS * DAY_S
            ):
                return None
            return self._add_confirmed(person, crossing, learnt_from)
        if not (person.learning or person.in_grace(learnt_from.time)):
            return None
        if self._count_of_day(person, "candidate", learnt_from) >= _CANDIDATES_A_DAY:
            return None
        pass_id = self._add(person, crossing, "candidate", learnt_from)
        return self._enrol_agreeing(person, learnt_from) or pass_id

    def from_review(
        self, person_id: str, crossing: Sequence[Pass], learnt_from: LearntFrom
    ) -> str | None:
        """Learn from a crossing that an operator says was this person's, however unlike them."""
        if (person := self._consenting(person_id)) is None:
            return None
        if self._confirms(person, crossing):
            return self._add_confirmed(person, crossing, learnt_from)
        advice = self._assessment(person).advise(crossing)
        # If the crossing is clearly another member's, the operator has probably picked the wrong
        # name, and learning it would let that member in as this person.
        if advice.duplicate or not advice.kept:
            return None
        # Once someone has enrolled passes their walk is required, and one crossing is too few.
        if not person.enrolled_passes:
            return self._add(person, crossing, "candidate", learnt_from)
        self._make_room(person, _PASSES_A_CROSSING, learnt_from)
        return self._add(person, crossing, "enrolled", learnt_from)

    def _consenting(self, person_id: str) -> Person | None:
        """Return the person, unless they are gone or do not want their walk to be learnt."""
        person = self._store.get(person_id)
        refuses = person is None or person.entry == "card_only" or person.agreed is False
        return None if refuses else person

    def _confirms(self, person: Person, crossing: Sequence[Pass], rate_factor: float = 1) -> bool:
        decider = Decider(lambda: self._roster, self._stranger_percent * rate_factor)
        return decider.decide_crossing(crossing, person.id).person_id is not None

    def _assessment(self, person: Person) -> Assessment:
        return Assessment(self._roster, self._stranger_percent, person.id, ())

    def _count_of_day(self, person: Person, origin: Origin, learnt_from: LearntFrom) -> int:
        """Return how many crossings of this origin the person has from the same day."""
        day = date.fromtimestamp(learnt_from.time)
        held = self._store.pass_fields(person.id).values()
        of_day = (one for one in held if date.fromtimestamp(one["time"]) == day)
        return len({one["batch"] for one in of_day if one["origin"] == origin})

    def _add(
        self, person: Person, crossing: Sequence[Pass], origin: Origin, learnt_from: LearntFrom
    ) -> str:
        by_pass = {
            pass_: learnt_from._replace(time=learnt_from.time + place * _PASS_GAP_S)
            for place, pass_ in enumerate(_fullest(crossing, _PASSES_A_CROSSING))
        }
        return self._store.add_passes(person.id, list(by_pass), origin, by_pass)[0]

    def _add_confirmed(
        self, person: Person, crossing: Sequence[Pass], learnt_from: LearntFrom
    ) -> str:
        confirmed = _ids(self._store, person.id, lambda one: one["origin"] == "confirmed")
        self._push_out(person, confirmed[: 1 - MAX_CONFIRMED_PASSES], learnt_from)
        return self._add(person, _fullest(crossing, 1), "confirmed", learnt_from)

    def _make_room(self, person: Person, passes: int, learnt_from: LearntFrom) -> None:
        """Push out the oldest enrolled passes that were learnt, but none of an enrolment's."""
        learnt = _ids(
            self._store, person.id, lambda it: it["origin"] == "enrolled" and "event" in it
        )
        surplus = person.enrolled_passes + passes - MAX_ENROLLED_PASSES
        self._push_out(person, learnt[: max(surplus, 0)], learnt_from)

    def _push_out(self, person: Person, pass_ids: list[str], learnt_from: LearntFrom) -> None:
        """Remove passes to make room. A review only sets them aside, for Undo to bring back."""
        store = self._store
        if learnt_from.card is None:  # a review
            store.displace_passes(person.id, pass_ids, by=learnt_from.event)
        else:
            store.remove_passes(person.id, pass_ids)
        # Delete the passes that a review set aside once that review's own pass has left the
        # template. Undoing it would then free no room for them.
        held = store.pass_fields(person.id, displaced_too=True)
        events = {one.get("event") for one in held.values() if not is_displaced(one)}
        needed = {None, learnt_from.event, *events}
        spent = [pass_id for pass_id, one in held.items() if one.get("displaced_by") not in needed]
        store.remove_passes(person.id, spent)

    def _enrol_agreeing(self, person: Person, newest: LearntFrom) -> str | None:
        """Enrol the candidates that agree with the newest, if they are enough."""
        store = self._store
        candidates = [one for one in store.passes(person.id) if one.origin == "candidate"]
        events = list(dict.fromkeys(one.event for one in candidates))
        outdated = [one for one in candidates if one.event in events[:-_MAX_CANDIDATE_CROSSINGS]]
        store.remove_passes(person.id, [one.id for one in outdated])
        by_pass = {
            one.pass_: LearntFrom(one.time, one.event or "", one.card)
            for one in candidates[len(outdated) :]
        }
        if not _are_enough(by_pass, list(by_pass)):
            return None
        advice = self._assessment(person).advise(list(by_pass))
        agreeing = list(advice.kept)
        if advice.looks_like or not _are_enough(by_pass, agreeing):
            return None
        if by_pass[agreeing[-1]].event != newest.event or not _paces_have_settled(agreeing):
            return None
        # Release 0.2 stored confirmed passes for people who had no template to confirm them
        # against. Those may be anybody's, so they go with the candidates.
        unproven = ("candidate",) if person.enrolled_passes else ("candidate", "confirmed")
        store.remove_passes(person.id, _ids(store, person.id, lambda it: it["origin"] in unproven))
        self._make_room(person, len(agreeing), newest)
        return store.add_passes(person.id, agreeing, "enrolled", by_pass)[-1]


def unlearn(store: Store, event: Event) -> str | None:
    """Take out what an event's review taught, and put back the passes that it displaced.

    If the event has no review, take out what its card taught instead. If it has one, what its card
    taught stays, and the id of that pass is returned.
    """
    if not (person_id := event.taught_id):
        return None
    held = store.pass_fields(person_id, displaced_too=True)
    taught = [
        pass_id
        for pass_id, fields in held.items()
        if was_learnt_from(pass_id, fields, event.id, event.pass_id)
    ]
    by_card = [one for one in taught if event.review and held[one].get("card") is not None]
    store.remove_passes(person_id, set(taught) - set(by_card))
    displaced = {key: one for key, one in held.items() if one.get("displaced_by") == event.id}
    # Put back nothing that was taught by a card which the person no longer has. Another door may
    # have removed that card as lost before it heard of the review.
    cards = {None, CLAIMED_BY_NAME, *(card.digest for card in store.cards.of(person_id))}
    suspect = {pass_id for pass_id, one in displaced.items() if one.get("card") not in cards}
    store.remove_passes(person_id, suspect)
    store.displace_passes(person_id, displaced.keys() - suspect, by=None)
    return next(iter(by_card), None)


def _ids(store: Store, person_id: str, is_meant: Callable[[PassFields], bool]) -> list[str]:
    """Return the ids of some of a person's passes, oldest first."""
    held = store.pass_fields(person_id)
    return [pass_id for pass_id, fields in held.items() if is_meant(fields)]


def _fullest(crossing: Sequence[Pass], count: int) -> Sequence[Pass]:
    """Return the `count` consecutive passes that have the most whole steps."""
    runs = [crossing[first : first + count] for first in range(max(len(crossing) - count, 0) + 1)]
    return max(runs, key=lambda run: sum(step.whole for pass_ in run for step in pass_.steps))


def _are_enough(by_pass: dict[Pass, LearntFrom], passes: Sequence[Pass]) -> bool:
    """Whether these candidates are of enough crossings and days to be enrolled."""
    crossings = len({by_pass[pass_].event for pass_ in passes})
    days = len({date.fromtimestamp(by_pass[pass_].time) for pass_ in passes})
    return (
        min(crossings, count_steps(passes) // 2) >= _AGREEING_CROSSINGS and days >= _AGREEING_DAYS
    )


def _paces_have_settled(passes: Sequence[Pass]) -> bool:
    """Whether the newest crossings are at paces that the earlier ones have shown."""
    stances_s = known_stances_s(crossings_of(passes))
    earlier, newest = stances_s[:-_SETTLED_CROSSINGS], stances_s[-_SETTLED_CROSSINGS:]
    margin = math.sqrt(PACE_RATIO)
    return bool(earlier) and all(
        min(earlier) / margin <= time_s <= max(earlier) * margin for time_s in newest
    )
