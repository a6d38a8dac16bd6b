"""One person's try at the door: by a crossing, a card or both."""

from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Literal
from uuid import UUID

from treadid.decision import Decision
from treadid.door.cards import ShownCard
from treadid.door.verdicts import OPENINGS, Verdict
from treadid.gait.reasons import NOT_A_WALK, TWO_PEOPLE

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
    verdict: Verdict | None = None
    event_id: str | None = None
    told: Verdict | None = None  # what the listeners have heard of it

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
