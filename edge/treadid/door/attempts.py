"""Joins crossings and cards into attempts. An attempt is one person's try at the door.

People queue, follow each other and come without a card, so the door must work out which crossing
goes with which card:

- A crossing that gait alone names goes with that person's card, whichever came first.
- Any other crossing goes, once it has ended, with the card that has waited longest. If several
  such crossings are waiting when a card comes, the card takes the one that confirms it.
- A card is spent on one crossing. If that crossing does not confirm it, the card is refused, but
  only once nobody close behind can be its holder.
- If the door cannot tell whose a crossing was, card and crossing stay apart and nobody is blamed.

A card's *holder* is the member whom it belongs to, and its *bearer* is whoever showed it.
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

_CLOSE_BEHIND_S = 0.4  # someone who is close behind shows on the floor this soon after a crossing
_FIRST_STEP_S = 0.7  # the floor reports a crossing only once its first step is over
_LONGEST_APPROACH_S = 3.5  # from a reader before the floor to the first step on the floor
_LAST_PASS_S = 0.3  # a pass may be decided this long after its walker has left the floor
_SHOWN_TWICE_S = 3.0  # a card that is shown again within this is the same attempt

# Why a card opens the door without a crossing. It becomes the `reason` of the event.
Waiver = Literal["card_only", "learning", "grace", "cards_alone"]

# Checks a crossing against one person. It takes the person's id, what gait alone decided, and the
# share of the stranger rate that this check may use.
Verify = Callable[[str, Decision, float], Decision]


class State(Enum):
    """Where an attempt stands. docs/architecture.md draws the transitions."""

    WALKING = auto()  # a crossing that is under way, and has not been named so far
    AWAITING_CROSSING = auto()  # a card that has no crossing yet
    REFUSING = auto()  # a crossing has failed to confirm the card, but its holder may be next
    DUE = auto()  # ready to be judged, logged and acted on
    AWAITING_CARD = auto()  # a crossing that has been judged, and that a card may still join
    # A card that has been judged without a crossing. Its bearer still has to cross the floor, and
    # that crossing should not be taken for a stranger's.
    ACCOUNTING = auto()
    ANSWERED = auto()  # kept only until it is known whether its crossing can be learnt from
    CLOSED = auto()


@dataclass(eq=False)
class Claim:
    """Who is said to be at the door: by a card, or by a name that another system sends."""

    person_id: str | None  # None for a card that is nobody's
    at: float
    card: ShownCard | None = None
    waiver: Waiver | None = None

    @property
    def needs_crossing(self) -> bool:
        return self.person_id is not None and self.waiver is None


@dataclass(eq=False)
class Crossing:
    """What the door knows of one crossing."""

    id: UUID | None
    began_at: float
    at: float  # when its latest pass came
    ended_at: float | None = None
    decision: Decision | None = None  # by gait alone, against the whole gallery
    during_fault: bool = False
    may_have_left: bool = False  # its walker may no longer be at the door
    admitted: bool = False
    walker_known: bool = False  # it confirmed a card, or was let in
    cards_spent: int = 0
    # All the cards that a crossing is checked against share one stranger rate, so that more cards
    # give a stranger no more chances. This is the share that is left.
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
        """Return whether it is usable and goes any way but `direction`, the way to the door.

        While that setting is unset, no crossing leads away, so that cards can be tried out.
        """
        return self.decision is not None and (
            self.is_usable and direction not in (None, self.decision.direction)
        )


@dataclass(eq=False)
class Attempt:
    """One person's try at the door: by a crossing, a card or both."""

    state: State
    at: float  # when its card or its latest pass came, whichever was later
    claim: Claim | None = None
    crossing: Crossing | None = None
    verified: Decision | None = None  # the crossing, checked against the card's holder alone
    failed: list[Crossing] = field(default_factory=list)  # those that did not confirm the card
    in_doubt: bool = False  # the card failed, and the door cannot tell which was its crossing
    outcome: Outcome | None = None
    event_id: str | None = None
    announced: Outcome | None = None  # the outcome that the console and MQTT last heard

    @property
    def decision(self) -> Decision | None:
        return self.verified or (self.crossing.decision if self.crossing else None)

    @property
    def person_id(self) -> str | None:
        """Who would be let in."""
        if self.claim:
            return self.claim.person_id
        return self.decision.person_id if self.decision else None

    @property
    def is_confirmed(self) -> bool:
        """Whether the crossing was recognised as that of the card's holder."""
        decision, person_id = self.decision, self.claim and self.claim.person_id
        return bool(decision and person_id in {decision.person_id, decision.withheld_id} - {None})

    @property
    def is_admitted(self) -> bool:
        return self.outcome in OPENINGS


class Attempts:
    """Takes what the floor and the reader report, and moves each attempt from state to state.

    In its methods, `card` is an attempt that began with a card, and `walker` one that began with a
    crossing. `on_accounted` is called when a card in ACCOUNTING takes its bearer's crossing.
    """

    def __init__(
        self, settings: Settings, verify: Verify, on_accounted: Callable[[Attempt], None]
    ) -> None:
        self.recent: list[Attempt] = []  # oldest first
        self._direction, self._window_s = settings.door.direction, settings.door.claim_window_s
        self._reader_place = settings.reader.place
        self._verify = verify
        self._on_accounted = on_accounted
        self._floor_lost_at = float("-inf")

    def floor_changed(self, under_way: Collection[UUID], at: float) -> None:
        """Note which crossings are on the floor. Any other has ended."""
        for crossing_id in under_way:
            self._find_or_add_crossing(crossing_id, at)
        for crossing in self._crossings():
            if crossing.ended_at is None and crossing.id not in under_way:
                crossing.ended_at = at
                self._note_leaving(crossing)

    def add_decision(self, decision: Decision, at: float, during_fault: bool) -> None:
        """Update a crossing with the decision on its latest pass."""
        crossing = self._find_or_add_crossing(decision.crossing_id, at)
        crossing.at = at
        crossing.during_fault |= during_fault
        earlier = crossing.decision
        if earlier and earlier.person_id:  # the first name is final
            crossing.decision = replace(earlier, walks=decision.walks or earlier.walks)
        elif decision.decision != "rejected" or not crossing.is_usable:
            crossing.decision = decision

    def add_claim(self, claim: Claim) -> Attempt:
        """Take a card, and return its attempt. A card that is shown twice makes one attempt."""
        has_walked_again = any(
            attempt.person_id == claim.person_id for attempt in self._in(State.AWAITING_CARD)
        )
        for earlier in self.recent:
            if earlier.claim and claim.person_id and earlier.claim.person_id == claim.person_id:
                if earlier.state == State.AWAITING_CROSSING and claim.needs_crossing:
                    earlier.claim, earlier.at = claim, claim.at
                    return earlier
                if _is_repeat(earlier, claim) and not has_walked_again:
                    return earlier
                if earlier.state == State.ACCOUNTING:
                    earlier.state = State.CLOSED
        attempt = Attempt(State.AWAITING_CROSSING, claim.at, claim)
        self.recent.append(attempt)
        return attempt

    def floor_lost(self, now: float) -> None:
        """Note that the door cannot use the floor, because of a fault or an enrolment.

        Cards stop waiting for a crossing, and whoever has crossed may leave unseen.
        """
        self._floor_lost_at = now
        for crossing in self._crossings():
            crossing.may_have_left = True
        for attempt in self._in(State.AWAITING_CROSSING):
            attempt.state = State.DUE

    def advance(self, now: float) -> list[Attempt]:
        """Pair all that can be paired by now, and return the attempts that are due."""
        self._pair_by_name()
        for card in self._in(State.AWAITING_CROSSING, State.REFUSING, State.ACCOUNTING):
            self._pair_by_order(card)
        for card in self._in(State.AWAITING_CROSSING):
            if not self._may_get_crossing(card, now):
                card.state = State.DUE
        for card in self._in(State.REFUSING):
            if not self._awaits_next_walker(card, now):
                self._refuse(card)
        for walker in self._in(State.WALKING):
            self._finish_walking(walker)
        return self._in(State.DUE)

    def mark_judged(self, attempt: Attempt) -> None:
        """Move an attempt on from DUE, once it has its outcome."""
        if attempt.crossing:
            attempt.state = State.ANSWERED if attempt.claim else State.AWAITING_CARD
        else:
            is_spent = attempt.claim is not None and attempt.claim.needs_crossing
            attempt.state = State.ANSWERED if is_spent else State.ACCOUNTING

    def may_get_card(self, walker: Attempt, now: float) -> bool:
        """Return whether a card that is still to come could join this attempt's crossing."""
        crossing = walker.crossing
        return (
            crossing is not None
            and walker.claim is None
            and self._reader_place != "before_floor"
            and self._is_pairable(crossing)
            and now - crossing.at <= self._window_s
        )

    def expire(self, now: float) -> list[Attempt]:
        """End the wait of crossings that no card can join any more.

        Return them, except for those that a card in ACCOUNTING explains.
        """
        unexplained = []
        for walker in self._in(State.AWAITING_CARD):
            if not (self.may_get_card(walker, now) or self._is_held(walker)):
                walker.state = State.ANSWERED
                cards = (it for it in self._in(State.ACCOUNTING) if walker in self._unnamed(it))
                if card := next(cards, None):
                    self._account(card, walker)
                else:
                    unexplained.append(walker)
        return unexplained

    def close_finished(self, now: float) -> Iterator[tuple[Attempt, bool]]:
        """Close the attempts that nothing can change any more.

        Yield each, with whether the card's bearer has certainly made its crossing.
        """
        for attempt in self._in(State.ANSWERED, State.ACCOUNTING):
            if attempt.crossing and attempt.crossing.ended_at is None:
                continue
            # A card that opened unconfirmed waits out its window, in case a rival crossing comes.
            unproven = attempt.claim and not (attempt.claim.needs_crossing or attempt.is_confirmed)
            if not unproven or now - attempt.at > self._window_s:
                attempt.state = State.CLOSED
                yield attempt, attempt.is_confirmed or self._is_only_pairing(attempt)
        # A closed attempt is kept for a while, as it can still put a nearby pairing in doubt.
        self.recent = [
            attempt
            for attempt in self.recent
            if attempt.state != State.CLOSED or now - attempt.at < 3 * self._window_s
        ]

    def _in(self, *states: State) -> list[Attempt]:
        return [attempt for attempt in self.recent if attempt.state in states]

    def _crossings(self) -> list[Crossing]:
        return [attempt.crossing for attempt in self.recent if attempt.crossing]

    def _find_or_add_crossing(self, crossing_id: UUID | None, at: float) -> Crossing:
        for crossing in self._crossings():
            if crossing.id == crossing_id:
                return crossing
        crossing = Crossing(crossing_id, began_at=at, at=at)
        self.recent.append(Attempt(State.WALKING, at, crossing=crossing))
        return crossing

    def _note_leaving(self, later: Crossing) -> None:
        """Mark the earlier crossings whose walker may have left again by this one.

        That is possible if it leads away or is unusable, unless it was wheels, a pair, or someone
        who was named as another person.
        """
        is_unusable = later.decision and not later.is_usable
        by_others = later.is_wheels or later.is_two_people
        if later.leads_away(self._direction) or (is_unusable and not by_others):
            for earlier in self._crossings():
                ended_before = earlier.ended_at is not None and earlier.ended_at <= later.began_at
                if ended_before and earlier is not later:
                    earlier.may_have_left |= later.person_id in (None, earlier.person_id)

    def _is_pairable(self, crossing: Crossing) -> bool:
        return not (
            crossing.may_have_left or crossing.during_fault or crossing.leads_away(self._direction)
        )

    def _fits_in_time(self, claim: Claim, crossing: Crossing) -> bool:
        """Return whether one person can have made both, given where the reader stands."""
        is_named = crossing.person_id is not None and crossing.person_id == claim.person_id
        stepped_on_at = crossing.began_at - (0 if is_named else _FIRST_STEP_S)
        if self._reader_place == "before_floor" and claim.at > stepped_on_at:
            return False
        if self._reader_place == "at_door" and claim.at < crossing.at - _LAST_PASS_S:
            return False
        return crossing.began_at - self._window_s <= claim.at <= crossing.at + self._window_s

    def _candidates(self, card: Attempt) -> Iterator[tuple[Attempt, Crossing]]:
        """Yield the crossings that have no card, and that this card's bearer can have made."""
        for walker in self._in(State.WALKING, State.AWAITING_CARD, State.ANSWERED):
            crossing = walker.crossing
            is_free = crossing and walker.claim is None and self._is_pairable(crossing)
            if card.claim and crossing and is_free and self._fits_in_time(card.claim, crossing):
                yield walker, crossing

    def _unnamed(self, card: Attempt) -> list[Attempt]:
        """Return the card's candidates that ended without a name, and can still take a card."""
        return [
            walker
            for walker, crossing in self._candidates(card)
            if crossing.decision
            and crossing.ended_at is not None
            and crossing.person_id is None
            and crossing.cards_spent < (2 if crossing.is_two_people else 1)
            and crossing not in card.failed
        ]

    def _on_floor(self, card: Attempt) -> list[Crossing]:
        """Return the card's candidates that are under way, and have no name yet."""
        crossings = (crossing for _, crossing in self._candidates(card))
        return [one for one in crossings if one.ended_at is None and one.person_id is None]

    def _pair_by_name(self) -> None:
        for card in self._in(State.AWAITING_CROSSING, State.REFUSING, State.ACCOUNTING):
            person_id = card.claim and card.claim.person_id
            own = [it for it, one in self._candidates(card) if one.person_id == person_id]
            if person_id and own and card.state == State.ACCOUNTING:
                self._account(card, own[-1])
            elif person_id and own:
                self._join(card, own[-1])

    def _pair_by_order(self, card: Attempt) -> None:
        if card.claim is None or card.verified:
            return
        walkers = self._unnamed(card)
        if card.state == State.ACCOUNTING:
            if len(walkers) == 1:  # of several, `expire` gives it the first that no card takes
                self._account(card, walkers[0])
        elif not card.claim.needs_crossing:
            card.state = State.DUE
        elif walkers and card.claim.person_id:
            self._verify_card(card, card.claim.person_id, walkers)

    def _verify_card(self, card: Attempt, person_id: str, walkers: list[Attempt]) -> None:
        """Join a card to the crossing that confirms it best, or else begin to refuse it.

        The stranger rate is divided among the crossings, so that several strangers together have
        no better chance than one.
        """
        checks: list[tuple[Decision, Attempt]] = []
        crossings = [walker.crossing for walker in walkers if walker.crossing]
        for walker, crossing in zip(walkers, crossings, strict=True):
            if crossing.decision and crossing.is_usable and crossing.rate_share:
                share = crossing.rate_share / len(walkers)
                crossing.rate_share -= share
                checks.append((self._verify(person_id, crossing.decision, share), walker))
        if confirming := [check for check in checks if check[0].person_id]:
            verified, walker = max(confirming, key=lambda check: check[0].score or 0)
            self._join(card, walker, verified)
            return
        card.state, card.verified = State.REFUSING, checks[-1][0] if checks else None
        card.failed += crossings
        if len(crossings) == 1:
            crossings[0].cards_spent += 1

    def _may_get_crossing(self, card: Attempt, now: float) -> bool:
        in_window = now - card.at <= self._window_s
        return bool(self._on_floor(card)) or (in_window and self._reader_place != "at_door")

    def _awaits_next_walker(self, card: Attempt, now: float) -> bool:
        """Return whether a failed card's holder may be a follower whom gait has yet to name."""
        if self._reader_place is None and card.at > card.failed[-1].at:
            # The reader may stand before the floor, and its holder not have crossed yet.
            later = (one for _, one in self._candidates(card) if one.began_at > card.at)
            has_crossed = any(one.ended_at is not None for one in later)
            return not has_crossed and self._may_get_crossing(card, now)
        until = (card.failed[0].ended_at or now) + _CLOSE_BEHIND_S
        if self._reader_place == "before_floor":  # whoever crossed may be ahead of its bearer
            until = max(until, card.at + _LONGEST_APPROACH_S + _FIRST_STEP_S)
        is_early = now < until and self._reader_place != "at_door"
        return is_early or any(one.began_at <= until for one in self._on_floor(card))

    def _refuse(self, card: Attempt) -> None:
        """Make a failed card due: with its crossing if the pairing is certain, or else in doubt."""
        crossing = card.failed[-1]
        other_cards = [other for other in self._other_cards(card, crossing) if not other.crossing]
        rivals = card.failed[:-1] or self._unnamed(card) or other_cards or crossing.is_two_people
        own = [walker for walker, one in self._candidates(card) if one is crossing]
        if own and not rivals:
            self._join(card, own[0], card.verified)
        else:
            card.state, card.verified, card.in_doubt = State.DUE, None, True

    def _is_held(self, walker: Attempt) -> bool:
        """Return whether a crossing must wait, because a card in REFUSING may yet take it."""
        return any(walker.crossing in card.failed for card in self._in(State.REFUSING))

    def _finish_walking(self, walker: Attempt) -> None:
        crossing = walker.crossing
        if crossing is None or self._is_held(walker):
            return
        is_named = crossing.decision is not None and crossing.decision.person_id is not None
        if is_named or crossing.ended_at is not None:
            walker.at = crossing.at
            walker.state = State.DUE if crossing.decision else State.CLOSED

    def _join(self, card: Attempt, walker: Attempt, verified: Decision | None = None) -> None:
        """Move a crossing into a card's attempt, with its event if it has been logged already."""
        self.recent.remove(walker)
        card.crossing, card.verified, card.state = walker.crossing, verified, State.DUE
        if crossing := walker.crossing:
            card.at = max(card.at, crossing.at)
            crossing.walker_known |= card.is_confirmed
        if walker.event_id:
            card.event_id, card.outcome = walker.event_id, walker.outcome
            card.announced = walker.announced

    def _account(self, card: Attempt, walker: Attempt) -> None:
        """Let a card that has had its outcome explain a crossing, which then needs no event."""
        card.state = State.ANSWERED
        if walker.crossing and walker.crossing.is_two_people and not walker.crossing.cards_spent:
            walker.crossing.cards_spent += 1  # the other of the two is still unexplained
            return
        self.recent.remove(walker)
        card.crossing = walker.crossing
        if card.crossing:
            card.crossing.walker_known |= card.is_confirmed
            self._on_accounted(card)

    def _is_only_pairing(self, attempt: Attempt) -> bool:
        """Return whether no other crossing can be this card's, nor another card this crossing's."""
        claim, own = attempt.claim, attempt.crossing
        if claim is None or own is None or self._floor_lost_at > claim.at - self._window_s:
            return False
        other_crossings = (
            other
            for other in self._crossings()
            if other is not own and not (other.walker_known or other.leads_away(self._direction))
        )
        if any(self._fits_in_time(claim, other) for other in other_crossings):
            return False
        return all(other.is_confirmed for other in self._other_cards(attempt, own))

    def _other_cards(self, card: Attempt, crossing: Crossing) -> list[Attempt]:
        """Return the attempts of other people whose cards were in time for a crossing."""
        return [
            other
            for other in self.recent
            if other.claim
            and other.person_id != card.person_id
            and self._fits_in_time(other.claim, crossing)
        ]


def _is_repeat(earlier: Attempt, claim: Claim) -> bool:
    """Return whether someone who crossed, and was let in by their card, shows it again at once."""
    first, crossing = earlier.claim, earlier.crossing
    return bool(
        first
        and crossing
        and claim.needs_crossing
        and earlier.is_admitted
        and crossing.began_at < first.at > claim.at - _SHOWN_TWICE_S
    )
