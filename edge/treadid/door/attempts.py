"""Joins crossings and cards into attempts. An attempt is one person's try at the door.

People queue, follow each other and come without a card, so the door must work out which crossing
goes with which card:

- A crossing that gait alone names goes with that person's card, whichever came first.
- Any other crossing goes, once it has ended, with the card that has waited longest. If several
  such crossings are waiting when a card comes, the card takes the one that confirms it.
- A card is spent on one crossing. If that crossing does not confirm it, the card is refused, but
  only once nobody close behind can be its holder.
- If the door cannot tell whose a crossing was, card and crossing stay apart and nobody is blamed.

A card's *holder* is the member whom it belongs to, and its *bearer* is whoever showed it. "Card"
also covers a name that another system sends, which is a `Claim` too.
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
    AWAITING_BEARER = auto()
    ANSWERED = auto()  # kept only until it is known whether its crossing can be learnt from
    CLOSED = auto()


_WITHOUT_CROSSING = (State.AWAITING_CROSSING, State.REFUSING, State.AWAITING_BEARER)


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
    cards_spent: int = 0  # it can use up one card, or two if it was two people
    # All the cards that a crossing is checked against share one stranger rate, so that more cards
    # give a stranger no more chances. This is the share that is not yet used up.
    rate_left: float = 1.0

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

        While `direction` is None, no crossing leads away, so that cards can be tried out.
        """
        walked = self.decision and self.decision.direction
        return self.is_usable and direction not in (None, walked)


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
        decision, holder = self.decision, self.claim and self.claim.person_id
        return bool(decision and holder and holder in (decision.person_id, decision.withheld_id))

    @property
    def is_admitted(self) -> bool:
        return self.outcome in OPENINGS


class Attempts:
    """Takes what the floor and the reader report, and moves each attempt from state to state.

    Each card and each crossing begins an attempt of its own. When the two are paired, the crossing
    moves into the card's attempt, and its own is dropped.

    `on_bearer_crossed` is called when an attempt in AWAITING_BEARER gets its crossing.
    """

    def __init__(
        self, settings: Settings, verify: Verify, on_bearer_crossed: Callable[[Attempt], None]
    ) -> None:
        self.recent: list[Attempt] = []  # oldest first
        self._direction, self._window_s = settings.door.direction, settings.door.claim_window_s
        self._reader_place = settings.reader.place
        self._verify = verify
        self._on_bearer_crossed = on_bearer_crossed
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
        # The first name is final, and a rejected pass does not undo a usable one.
        if earlier and earlier.person_id:
            crossing.decision = replace(earlier, walks=decision.walks or earlier.walks)
        elif decision.decision != "rejected" or not crossing.is_usable:
            crossing.decision = decision

    def add_claim(self, claim: Claim) -> Attempt:
        """Take a card, and return its attempt. A card that is shown twice makes one attempt."""
        has_crossed_again = any(
            attempt.person_id == claim.person_id for attempt in self._in(State.AWAITING_CARD)
        )
        for earlier in self.recent:
            if earlier.claim and claim.person_id and earlier.claim.person_id == claim.person_id:
                if earlier.state == State.AWAITING_CROSSING and claim.needs_crossing:
                    earlier.claim, earlier.at = claim, claim.at
                    return earlier
                if _is_repeat(earlier, claim) and not has_crossed_again:
                    return earlier
                if earlier.state == State.AWAITING_BEARER:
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
        for attempt in self._in(*_WITHOUT_CROSSING):
            self._pair_by_name(attempt)
        for attempt in self._in(*_WITHOUT_CROSSING):
            self._pair_by_order(attempt)
        for attempt in self._in(State.AWAITING_CROSSING):
            if not self._may_get_crossing(attempt, now):
                attempt.state = State.DUE
        for attempt in self._in(State.REFUSING):
            if not self._awaits_next_walker(attempt, now):
                self._refuse(attempt)
        for attempt in self._in(State.WALKING):
            self._finish_walking(attempt)
        return self._in(State.DUE)

    def mark_judged(self, attempt: Attempt) -> None:
        """Move an attempt on from DUE, once it has its outcome."""
        if attempt.crossing:
            attempt.state = State.ANSWERED if attempt.claim else State.AWAITING_CARD
        else:
            is_spent = attempt.claim is not None and attempt.claim.needs_crossing
            attempt.state = State.ANSWERED if is_spent else State.AWAITING_BEARER

    def may_get_card(self, attempt: Attempt, now: float) -> bool:
        """Return whether a card that is still to come could join this attempt's crossing."""
        crossing = attempt.crossing
        return (
            crossing is not None
            and attempt.claim is None
            and self._reader_place != "before_floor"
            and self._is_pairable(crossing)
            and now - crossing.at <= self._window_s
        )

    def expire(self, now: float) -> list[Attempt]:
        """End the wait of crossings that no card can join any more.

        Return their attempts, except where the crossing can be that of an awaited bearer.
        """
        unexplained = []
        for attempt in self._in(State.AWAITING_CARD):
            crossing = attempt.crossing
            if crossing is None or self.may_get_card(attempt, now) or self._is_held(crossing):
                continue
            attempt.state = State.ANSWERED
            for card_attempt in self._in(State.AWAITING_BEARER):
                if crossing in self._unnamed(card_attempt):
                    self._join_bearer(card_attempt, crossing)
                    break
            else:
                unexplained.append(attempt)
        return unexplained

    def close_finished(self, now: float) -> Iterator[tuple[Attempt, bool]]:
        """Close the attempts that nothing can change any more.

        Yield each, with whether the card's bearer has certainly made its crossing.
        """
        for attempt in self._in(State.ANSWERED, State.AWAITING_BEARER):
            if attempt.crossing and attempt.crossing.ended_at is None:
                continue
            # Unless gait confirmed it, a card that needs no crossing waits until its window ends.
            # Another crossing may still come, and make it uncertain which was its bearer's.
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
        """Mark the earlier crossings whose walker may have left the door again.

        The `later` crossing may be that walker going back if it leads away or is unusable. It is
        not if it was wheels, two people, or someone who was named as another person.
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
        # If gait names the card's holder, a card shown during the first step is still in time.
        stepped_on_at = crossing.began_at - (0 if is_named else _FIRST_STEP_S)
        if self._reader_place == "before_floor" and claim.at > stepped_on_at:
            return False
        if self._reader_place == "at_door" and claim.at < crossing.at - _LAST_PASS_S:
            return False
        return crossing.began_at - self._window_s <= claim.at <= crossing.at + self._window_s

    def _candidates(self, attempt: Attempt) -> list[Crossing]:
        """Return the crossings that have no card, and that this card's bearer can have made."""
        others = self._in(State.WALKING, State.AWAITING_CARD, State.ANSWERED)
        free = [other.crossing for other in others if other.crossing and other.claim is None]
        pairable = filter(self._is_pairable, free)
        return [one for one in pairable if attempt.claim and self._fits_in_time(attempt.claim, one)]

    def _unnamed(self, attempt: Attempt) -> list[Crossing]:
        """Return a card's candidates that ended without a name, and can still take a card."""
        return [
            crossing
            for crossing in self._candidates(attempt)
            if crossing.decision
            and crossing.ended_at is not None
            and crossing.person_id is None
            and crossing.cards_spent < (2 if crossing.is_two_people else 1)
            and crossing not in attempt.failed
        ]

    def _on_floor(self, attempt: Attempt) -> list[Crossing]:
        """Return a card's candidates that are under way, and have no name yet."""
        crossings = self._candidates(attempt)
        return [one for one in crossings if one.ended_at is None and one.person_id is None]

    def _pair_by_name(self, attempt: Attempt) -> None:
        """Pair a card with the latest crossing that gait alone named as its holder's."""
        holder = attempt.person_id
        own = [one for one in self._candidates(attempt) if holder and one.person_id == holder]
        if own and attempt.state == State.AWAITING_BEARER:
            self._join_bearer(attempt, own[-1])
        elif own:
            self._join(attempt, own[-1])

    def _pair_by_order(self, attempt: Attempt) -> None:
        """Pair a card with a crossing that has no name, or make it due if it needs none."""
        if attempt.claim is None or attempt.verified:
            return
        crossings = self._unnamed(attempt)
        if attempt.state == State.AWAITING_BEARER:
            if len(crossings) == 1:  # of several, `expire` gives it the first that no card takes
                self._join_bearer(attempt, crossings[0])
        elif not attempt.claim.needs_crossing:
            attempt.state = State.DUE
        elif crossings and attempt.claim.person_id:
            self._verify_card(attempt, attempt.claim.person_id, crossings)

    def _verify_card(self, attempt: Attempt, holder: str, crossings: list[Crossing]) -> None:
        """Join a card to the crossing that confirms it best, or else begin to refuse it.

        The stranger rate is divided among the crossings, so that several strangers together have
        no better chance than one.
        """
        checks: list[tuple[Decision, Crossing]] = []
        for crossing in crossings:
            if crossing.decision and crossing.is_usable and crossing.rate_left:
                share = crossing.rate_left / len(crossings)
                crossing.rate_left -= share
                checks.append((self._verify(holder, crossing.decision, share), crossing))
        if confirming := [check for check in checks if check[0].person_id]:
            verified, crossing = max(confirming, key=lambda check: check[0].score or 0)
            self._join(attempt, crossing, verified)
            return
        attempt.state, attempt.verified = State.REFUSING, checks[-1][0] if checks else None
        attempt.failed += crossings
        if len(crossings) == 1:
            crossings[0].cards_spent += 1

    def _may_get_crossing(self, attempt: Attempt, now: float) -> bool:
        in_window = now - attempt.at <= self._window_s
        return bool(self._on_floor(attempt)) or (in_window and self._reader_place != "at_door")

    def _awaits_next_walker(self, attempt: Attempt, now: float) -> bool:
        """Return whether a failed card's holder may be a follower whom gait has yet to name."""
        if self._reader_place is None and attempt.at > attempt.failed[-1].at:
            # The reader may stand before the floor, and the card's holder not have crossed yet.
            later = (one for one in self._candidates(attempt) if one.began_at > attempt.at)
            has_crossed = any(one.ended_at is not None for one in later)
            return not has_crossed and self._may_get_crossing(attempt, now)
        until = (attempt.failed[0].ended_at or now) + _CLOSE_BEHIND_S
        if self._reader_place == "before_floor":  # whoever crossed may be ahead of its bearer
            until = max(until, attempt.at + _LONGEST_APPROACH_S + _FIRST_STEP_S)
        is_early = now < until and self._reader_place != "at_door"
        return is_early or any(one.began_at <= until for one in self._on_floor(attempt))

    def _refuse(self, attempt: Attempt) -> None:
        """Make a failed card due: with its crossing if the pairing is certain, or else in doubt."""
        crossing = attempt.failed[-1]
        rival_crossings = attempt.failed[:-1] or self._unnamed(attempt) or crossing.is_two_people
        rival_cards = [one for one in self._other_cards(attempt, crossing) if not one.crossing]
        if crossing in self._candidates(attempt) and not (rival_crossings or rival_cards):
            self._join(attempt, crossing, attempt.verified)
        else:
            attempt.state, attempt.verified, attempt.in_doubt = State.DUE, None, True

    def _is_held(self, crossing: Crossing) -> bool:
        """Return whether a crossing must wait, because a card in REFUSING may yet take it."""
        return any(crossing in attempt.failed for attempt in self._in(State.REFUSING))

    def _finish_walking(self, attempt: Attempt) -> None:
        """Move an attempt on from WALKING, if its crossing has been named or has ended."""
        crossing = attempt.crossing
        if crossing is None or self._is_held(crossing):
            return
        is_named = crossing.decision is not None and crossing.decision.person_id is not None
        if is_named or crossing.ended_at is not None:
            attempt.at = crossing.at
            attempt.state = State.DUE if crossing.decision else State.CLOSED

    def _join(self, attempt: Attempt, crossing: Crossing, verified: Decision | None = None) -> None:
        """Give a card its crossing, and make it due. It takes over the crossing's event, if any."""
        attempt.state, attempt.verified = State.DUE, verified
        attempt.at = max(attempt.at, crossing.at)
        dropped = self._move_crossing(crossing, attempt)
        if dropped.event_id:
            attempt.event_id, attempt.outcome = dropped.event_id, dropped.outcome
            attempt.announced = dropped.announced

    def _join_bearer(self, attempt: Attempt, crossing: Crossing) -> None:
        """Give a card that has been judged its bearer's crossing, which then needs no event."""
        attempt.state = State.ANSWERED
        if crossing.is_two_people and not crossing.cards_spent:
            crossing.cards_spent += 1  # the other of the two is still unexplained
        else:
            self._move_crossing(crossing, attempt)
            self._on_bearer_crossed(attempt)

    def _move_crossing(self, crossing: Crossing, card_attempt: Attempt) -> Attempt:
        """Move a crossing into a card's attempt. Drop the crossing's own attempt, and return it."""
        dropped = next(attempt for attempt in self.recent if attempt.crossing is crossing)
        self.recent.remove(dropped)
        card_attempt.crossing = crossing
        crossing.walker_known |= card_attempt.is_confirmed
        return dropped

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

    def _other_cards(self, attempt: Attempt, crossing: Crossing) -> list[Attempt]:
        """Return the attempts of other people whose cards were in time for a crossing."""
        return [
            other
            for other in self.recent
            if other.claim
            and other.person_id != attempt.person_id
            and self._fits_in_time(other.claim, crossing)
        ]


def _is_repeat(earlier: Attempt, claim: Claim) -> bool:
    """Return whether someone who crossed, and was let in by their card, shows it again at once."""
    if not (earlier.claim and earlier.crossing and earlier.is_admitted):
        return False
    crossed_first = earlier.crossing.began_at < earlier.claim.at
    is_soon_after = earlier.claim.at > claim.at - _SHOWN_TWICE_S
    return claim.needs_crossing and crossed_first and is_soon_after
