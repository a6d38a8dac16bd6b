"""One person's try at the door: by a crossing, a card or both.

Which crossing goes with which card, when people queue, follow each other and come without one.

- A crossing that gait alone names goes with that person's card, whatever their order.
- Any other goes by order, once it has ended: with the card that has waited longest. A card that
  finds several waiting takes the one that confirms it.
- A card is spent on one crossing. It is refused only when nobody close behind can be its holder.
- If the door cannot tell whose a crossing was, card and crossing stay apart, and blame nobody.
"""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from typing import Literal
from uuid import UUID

from treadid.decision import Decision
from treadid.door.cards import ShownCard
from treadid.door.outcomes import OPENINGS, Outcome
from treadid.gait.reasons import NOT_A_WALK, TWO_PEOPLE
from treadid.settings import Settings

# Why a card needs no walk. It is the `reason` of its event.
Waiver = Literal["card_only", "learning", "grace", "cards_alone"]


class State(Enum):
    """docs/architecture.md draws the ways between them."""

    WALKING = auto()  # on the floor, and not named so far
    AWAITING_WALK = auto()  # a card that needs one
    REFUSING = auto()  # its crossing failed, but its holder may be the next on the floor
    DUE = auto()  # to be judged, logged and acted on
    AWAITING_CARD = auto()  # a crossing that has been judged, and that a card may still join
    ACCOUNTING = auto()  # a card that needed no walk, though its bearer crosses the floor too
    ANSWERED = auto()  # kept only to tell whether its crossing can be learnt from
    CLOSED = auto()


@dataclass(eq=False)
class Claim:
    """A card that was shown, or a reader's word for whose it was."""

    person_id: str | None  # None for a card that is nobody's
    at: float
    card: ShownCard | None = None
    waiver: Waiver | None = None

    @property
    def needs_walk(self) -> bool:
        return self.person_id is not None and self.waiver is None


@dataclass(eq=False)
class Crossing:
    id: UUID | None
    began_at: float
    at: float  # of its latest pass
    ended_at: float | None = None
    decision: Decision | None = None  # by gait alone
    during_fault: bool = False
    gone: bool = False  # its walker may have left again
    admitted: bool = False
    vouched: bool = False  # the door knows whose it was
    cards_spent: int = 0
    # What is left of the stranger rate. All the cards that it is tried against share that.
    rate_share: float = 1.0

    @property
    def person_id(self) -> str | None:
        """Whom gait alone recognised, even if they are suspended."""
        decision = self.decision
        return (decision.person_id or decision.withheld_id) if decision else None

    @property
    def is_usable(self) -> bool:
        return self.decision is not None and self.decision.decision != "rejected"

    @property
    def is_two_people(self) -> bool:
        return self.decision is not None and self.decision.reason == TWO_PEOPLE

    @property
    def is_wheels(self) -> bool:
        return self.decision is not None and self.decision.reason == NOT_A_WALK

    def leads_away(self, direction: str | None) -> bool:
        """Until the way to the door is set, any walk may be it, so that cards can be tried."""
        return self.decision is not None and (
            self.is_usable and direction not in (None, self.decision.direction)
        )


@dataclass(eq=False)
class Attempt:
    state: State
    at: float  # of the last thing that it waited for
    claim: Claim | None = None
    crossing: Crossing | None = None
    checked: Decision | None = None  # the crossing, as tried against the card
    failed: list[Crossing] = field(default_factory=list)  # that may be the card's, unconfirmed
    in_doubt: bool = False
    verdict: Outcome | None = None
    event_id: str | None = None
    told: Outcome | None = None  # what the listeners have heard of it

    @property
    def decision(self) -> Decision | None:
        return self.checked or (self.crossing.decision if self.crossing else None)

    @property
    def person_id(self) -> str | None:
        """Who would be let in."""
        if self.claim:
            return self.claim.person_id
        return self.decision.person_id if self.decision else None

    @property
    def is_confirmed(self) -> bool:
        """Whether the crossing was recognised as the card's holder's."""
        decision, person_id = self.decision, self.claim and self.claim.person_id
        return bool(decision and person_id in {decision.person_id, decision.withheld_id} - {None})

    @property
    def is_admitted(self) -> bool:
        return self.verdict in OPENINGS


CLOSE_BEHIND_S = 0.4  # after a crossing has ended, until the floor has shown who follows it
FIRST_STEP_S = 0.7  # the floor tells of a crossing once its first step is over
LONGEST_APPROACH_S = 3.5  # from a reader before the floor to the first step on it
LAST_PASS_S = 0.3  # a pass may be decided this long after its walker has left the floor
SHOWN_TWICE_S = 3.0

# Checks a crossing against one person, at a share of the stranger rate.
Verify = Callable[[str, Decision, float], Decision]


class Attempts:
    """Takes the news of the floor and the reader, and moves each attempt on from state to state."""

    def __init__(
        self, settings: Settings, verify: Verify, accounted: Callable[[Attempt], None]
    ) -> None:
        self.attempts: list[Attempt] = []  # oldest first
        self._direction, self._window_s = settings.door.direction, settings.door.claim_window_s
        self._place = settings.reader.place
        self._verify = verify
        self._accounted = accounted  # hears of a crossing that a card without a walk explains
        self._blind_at = float("-inf")  # when the floor last could not be used

    def floor_changed(self, under_way: Collection[UUID], at: float) -> None:
        for crossing_id in under_way:
            self._crossing(crossing_id, at)
        for crossing in self._crossings():
            if crossing.ended_at is None and crossing.id not in under_way:
                crossing.ended_at = at
                self._note_leaving(crossing)

    def walked(self, decision: Decision, at: float, during_fault: bool) -> None:
        crossing = self._crossing(decision.crossing_id, at)
        crossing.at = at
        crossing.during_fault |= during_fault
        earlier = crossing.decision
        if earlier and earlier.person_id:  # the first name is final
            crossing.decision = replace(earlier, walks=decision.walks or earlier.walks)
        elif decision.decision != "rejected" or not crossing.is_usable:
            crossing.decision = decision

    def shown(self, claim: Claim) -> Attempt:
        """Take a card, and return its attempt. One that is shown twice makes one attempt."""
        has_walked_again = any(
            attempt.person_id == claim.person_id for attempt in self._in(State.AWAITING_CARD)
        )
        for earlier in self.attempts:
            if earlier.claim and claim.person_id and earlier.claim.person_id == claim.person_id:
                if earlier.state == State.AWAITING_WALK and claim.needs_walk:
                    earlier.claim, earlier.at = claim, claim.at
                    return earlier
                if _is_repeat(earlier, claim) and not has_walked_again:
                    return earlier
                if earlier.state == State.ACCOUNTING:
                    earlier.state = State.CLOSED
        attempt = Attempt(State.AWAITING_WALK, claim.at, claim)
        self.attempts.append(attempt)
        return attempt

    def floor_lost(self, now: float) -> None:
        """No card can expect a walk, and whoever crossed may leave unseen."""
        self._blind_at = now
        for crossing in self._crossings():
            crossing.gone = True
        for attempt in self._in(State.AWAITING_WALK):
            attempt.state = State.DUE

    def advance(self, now: float) -> list[Attempt]:
        """Pair all that can be paired by now, and return the attempts that are due."""
        self._pair_by_name()
        for attempt in self._in(State.AWAITING_WALK, State.REFUSING, State.ACCOUNTING):
            self._pair_by_order(attempt)
        for attempt in self._in(State.AWAITING_WALK):
            if not self._may_get_walk(attempt, now):
                attempt.state = State.DUE
        for attempt in self._in(State.REFUSING):
            if not self._awaits_next_walker(attempt, now):
                self._refuse(attempt)
        for attempt in self._in(State.WALKING):
            self._finish_walking(attempt)
        return self._in(State.DUE)

    def judged(self, attempt: Attempt) -> None:
        if attempt.crossing:
            attempt.state = State.ANSWERED if attempt.claim else State.AWAITING_CARD
        else:
            is_spent = attempt.claim is not None and attempt.claim.needs_walk
            attempt.state = State.ANSWERED if is_spent else State.ACCOUNTING

    def may_get_card(self, attempt: Attempt, now: float) -> bool:
        """Whether a card that is still to come could join a crossing."""
        crossing = attempt.crossing
        return (
            crossing is not None
            and attempt.claim is None
            and self._place != "before_floor"
            and self._leads_in(crossing)
            and now - crossing.at <= self._window_s
        )

    def given_up(self, now: float) -> list[Attempt]:
        """Return the crossings that no card will join."""
        lonely = []
        for attempt in self._in(State.AWAITING_CARD):
            if not (self.may_get_card(attempt, now) or self._is_held(attempt)):
                attempt.state = State.ANSWERED
                cards = (it for it in self._in(State.ACCOUNTING) if attempt in self._unnamed(it))
                if card := next(cards, None):
                    self._account(card, attempt)
                else:
                    lonely.append(attempt)
        return lonely

    def finished(self, now: float) -> Iterator[tuple[Attempt, bool]]:
        """Close the attempts that nothing can change, and say of each if its walker is certain."""
        for attempt in self._in(State.ANSWERED, State.ACCOUNTING):
            if attempt.crossing and attempt.crossing.ended_at is None:
                continue
            unproven = attempt.claim and not (attempt.claim.needs_walk or attempt.is_confirmed)
            if not unproven or now - attempt.at > self._window_s:
                attempt.state = State.CLOSED
                yield attempt, attempt.is_confirmed or self._is_alone(attempt)
        # A closed attempt is still a rival to any that lay within a window of it.
        self.attempts = [
            attempt
            for attempt in self.attempts
            if attempt.state != State.CLOSED or now - attempt.at < 3 * self._window_s
        ]

    def _in(self, *states: State) -> list[Attempt]:
        return [attempt for attempt in self.attempts if attempt.state in states]

    def _crossings(self) -> list[Crossing]:
        return [attempt.crossing for attempt in self.attempts if attempt.crossing]

    def _crossing(self, crossing_id: UUID | None, at: float) -> Crossing:
        for crossing in self._crossings():
            if crossing.id == crossing_id:
                return crossing
        crossing = Crossing(crossing_id, began_at=at, at=at)
        self.attempts.append(Attempt(State.WALKING, at, crossing=crossing))
        return crossing

    def _note_leaving(self, later: Crossing) -> None:
        """Whoever walked away, or in no known direction, may be someone who came earlier."""
        unreadable = later.decision and not later.is_usable
        by_others = later.is_wheels or later.is_two_people
        if later.leads_away(self._direction) or (unreadable and not by_others):
            for earlier in self._crossings():
                ended_before = earlier.ended_at is not None and earlier.ended_at <= later.began_at
                if ended_before and earlier is not later:
                    earlier.gone |= later.person_id in (None, earlier.person_id)

    def _leads_in(self, crossing: Crossing) -> bool:
        return not (crossing.gone or crossing.during_fault or crossing.leads_away(self._direction))

    def _fits_in_time(self, claim: Claim, crossing: Crossing) -> bool:
        is_named = crossing.person_id is not None and crossing.person_id == claim.person_id
        stepped_on_at = crossing.began_at - (0 if is_named else FIRST_STEP_S)
        if self._place == "before_floor" and claim.at > stepped_on_at:
            return False
        if self._place == "at_door" and claim.at < crossing.at - LAST_PASS_S:
            return False
        return crossing.began_at - self._window_s <= claim.at <= crossing.at + self._window_s

    def _without_card(self, card: Attempt) -> Iterator[tuple[Attempt, Crossing]]:
        """Yield the crossings that a card's bearer can have made, and that have no card."""
        for attempt in self._in(State.WALKING, State.AWAITING_CARD, State.ANSWERED):
            crossing = attempt.crossing
            is_free = crossing and attempt.claim is None and self._leads_in(crossing)
            if card.claim and crossing and is_free and self._fits_in_time(card.claim, crossing):
                yield attempt, crossing

    def _unnamed(self, card: Attempt) -> list[Attempt]:
        """Return those that have ended without a name, and on which no other card was spent."""
        return [
            attempt
            for attempt, crossing in self._without_card(card)
            if crossing.decision
            and crossing.ended_at is not None
            and crossing.person_id is None
            and crossing.cards_spent < (2 if crossing.is_two_people else 1)
            and crossing not in card.failed
        ]

    def _on_floor(self, card: Attempt) -> list[Crossing]:
        """Return those that are under way, and have no name yet."""
        crossings = (crossing for _, crossing in self._without_card(card))
        return [one for one in crossings if one.ended_at is None and one.person_id is None]

    def _pair_by_name(self) -> None:
        for card in self._in(State.AWAITING_WALK, State.REFUSING, State.ACCOUNTING):
            person_id = card.claim and card.claim.person_id
            own = [it for it, one in self._without_card(card) if one.person_id == person_id]
            if person_id and own and card.state == State.ACCOUNTING:
                self._account(card, own[-1])
            elif person_id and own:
                self._join(card, own[-1])

    def _pair_by_order(self, card: Attempt) -> None:
        if card.claim is None or card.checked:
            return
        found = self._unnamed(card)
        if card.state == State.ACCOUNTING:
            if len(found) == 1:  # of several, it takes the first that no other card does
                self._account(card, found[0])
        elif not card.claim.needs_walk:
            card.state = State.DUE
        elif found and card.claim.person_id:
            self._try(card, card.claim.person_id, found)

    def _try(self, card: Attempt, person_id: str, found: list[Attempt]) -> None:
        """Check a card against crossings. Together they have the chance that one would."""
        tried: list[tuple[Decision, Attempt]] = []
        crossings = [attempt.crossing for attempt in found if attempt.crossing]
        for attempt, crossing in zip(found, crossings, strict=True):
            if crossing.decision and crossing.is_usable and crossing.rate_share:
                share = crossing.rate_share / len(found)
                crossing.rate_share -= share
                tried.append((self._verify(person_id, crossing.decision, share), attempt))
        if confirming := [one for one in tried if one[0].person_id]:
            checked, attempt = max(confirming, key=lambda one: one[0].score or 0)
            self._join(card, attempt, checked)
            return
        card.state, card.checked = State.REFUSING, tried[-1][0] if tried else None
        card.failed += crossings
        if len(crossings) == 1:
            crossings[0].cards_spent += 1

    def _may_get_walk(self, card: Attempt, now: float) -> bool:
        in_window = now - card.at <= self._window_s
        return bool(self._on_floor(card)) or (in_window and self._place != "at_door")

    def _awaits_next_walker(self, card: Attempt, now: float) -> bool:
        """Whether someone who may yet be named can be a failed card's holder."""
        if self._place is None and card.at > card.failed[-1].at:
            # The reader may stand before the floor, and its holder not have crossed yet.
            later = (one for _, one in self._without_card(card) if one.began_at > card.at)
            has_crossed = any(one.ended_at is not None for one in later)
            return not has_crossed and self._may_get_walk(card, now)
        until = (card.failed[0].ended_at or now) + CLOSE_BEHIND_S
        if self._place == "before_floor":  # whoever crossed may have been ahead of its bearer
            until = max(until, card.at + LONGEST_APPROACH_S + FIRST_STEP_S)
        is_early = now < until and self._place != "at_door"
        return is_early or any(one.began_at <= until for one in self._on_floor(card))

    def _refuse(self, card: Attempt) -> None:
        """Spend a card: on its crossing if that is certain, and else on none."""
        crossing = card.failed[-1]
        other_cards = [other for other in self._other_cards(card, crossing) if not other.crossing]
        rivals = card.failed[:-1] or self._unnamed(card) or other_cards or crossing.is_two_people
        own = [attempt for attempt, one in self._without_card(card) if one is crossing]
        if own and not rivals:
            self._join(card, own[0], card.checked)
        else:
            card.state, card.checked, card.in_doubt = State.DUE, None, True

    def _is_held(self, attempt: Attempt) -> bool:
        return any(attempt.crossing in card.failed for card in self._in(State.REFUSING))

    def _finish_walking(self, attempt: Attempt) -> None:
        crossing = attempt.crossing
        if crossing is None or self._is_held(attempt):
            return
        is_named = crossing.decision is not None and crossing.decision.person_id is not None
        if is_named or crossing.ended_at is not None:
            attempt.at = crossing.at
            attempt.state = State.DUE if crossing.decision else State.CLOSED

    def _join(self, card: Attempt, walker: Attempt, checked: Decision | None = None) -> None:
        """Make one attempt of two. If the crossing has an event already, the card shares it."""
        self.attempts.remove(walker)
        card.crossing, card.checked, card.state = walker.crossing, checked, State.DUE
        if crossing := walker.crossing:
            card.at = max(card.at, crossing.at)
            crossing.vouched |= card.is_confirmed
        if walker.event_id:
            card.event_id, card.verdict, card.told = walker.event_id, walker.verdict, walker.told

    def _account(self, card: Attempt, walker: Attempt) -> None:
        """Let a card that has had its answer explain a crossing, which then needs no event."""
        card.state = State.ANSWERED
        if walker.crossing and walker.crossing.is_two_people and not walker.crossing.cards_spent:
            walker.crossing.cards_spent += 1  # the other of the two is still unexplained
            return
        self.attempts.remove(walker)
        card.crossing = walker.crossing
        if card.crossing:
            card.crossing.vouched |= card.is_confirmed
            self._accounted(card)

    def _is_alone(self, attempt: Attempt) -> bool:
        """Whether a card's bearer can have made no other crossing, and nobody else made this."""
        claim, own = attempt.claim, attempt.crossing
        if claim is None or own is None or self._blind_at > claim.at - self._window_s:
            return False
        other_crossings = (
            other
            for other in self._crossings()
            if other is not own and not (other.vouched or other.leads_away(self._direction))
        )
        if any(self._fits_in_time(claim, other) for other in other_crossings):
            return False
        return all(other.is_confirmed for other in self._other_cards(attempt, own))

    def _other_cards(self, card: Attempt, crossing: Crossing) -> list[Attempt]:
        """Return the attempts of other people whose cards were in time for a crossing."""
        return [
            other
            for other in self.attempts
            if other.claim
            and other.person_id != card.person_id
            and self._fits_in_time(other.claim, crossing)
        ]


def _is_repeat(earlier: Attempt, claim: Claim) -> bool:
    """Whether someone who has walked, and been let in by their card, shows it again at once."""
    first, crossing = earlier.claim, earlier.crossing
    return bool(
        first
        and crossing
        and claim.needs_walk
        and earlier.is_admitted
        and crossing.began_at < first.at > claim.at - SHOWN_TWICE_S
    )
