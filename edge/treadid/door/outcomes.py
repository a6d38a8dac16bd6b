"""What the door can do about an attempt, and the light that says so."""

from enum import StrEnum


class Outcome(StrEnum):
    """The values of an event's `door` field."""

    OPENED = "opened"
    SENT_TO_PANEL = "sent_to_panel"
    WOULD_OPEN = "would_open"
    NO_MATCH = "no_match"
    CLAIM_MISMATCH = "claim_mismatch"
    SIMULATED = "simulated"
    NOT_ALLOWED = "not_allowed"
    EXPIRED = "expired"
    NO_DIRECTION = "no_direction"
    WRONG_WAY = "wrong_way"
    NEEDS_CLAIM = "needs_claim"
    LOCKED_OUT = "locked_out"
    SITE_OFFLINE = "site_offline"
    TOO_LATE = "too_late"
    FAULT = "fault"
    UNKNOWN_CARD = "unknown_card"
    NO_WALK = "no_walk"
    IN_DOUBT = "in_doubt"
    ENROLLING = "enrolling"
    AWAITING_WALK = "awaiting_walk"  # a card that shadow mode has passed on, until its answer
    TAILGATING = "tailgating"
    HELD_OPEN = "held_open"
    FORCED = "forced"


class Light(StrEnum):
    MATCH = "match"
    UNKNOWN = "unknown"
    WALK_AGAIN = "walk_again"


class PanelAnswer(StrEnum):
    """The values of an event's `panel` field."""

    SENT = "sent"
    GRANTED = "granted"
    DENIED = "denied"
    NOT_HEARD = "not_heard"


RELEASES = (Outcome.OPENED, Outcome.SENT_TO_PANEL)  # only these work the relay or the panel
OPENINGS = (*RELEASES, Outcome.WOULD_OPEN)
PANEL_LIGHTS = {
    PanelAnswer.GRANTED: Light.MATCH,
    PanelAnswer.DENIED: Light.UNKNOWN,
    PanelAnswer.NOT_HEARD: Light.WALK_AGAIN,
}


def light_for(verdict: Outcome) -> Light | None:
    """Return None while the answer is still to come, or if nobody is waiting for one."""
    match verdict:
        case Outcome.OPENED | Outcome.WOULD_OPEN:
            return Light.MATCH
        case Outcome.SENT_TO_PANEL | Outcome.NEEDS_CLAIM | Outcome.WRONG_WAY:
            return None
        case Outcome.TOO_LATE | Outcome.NO_WALK | Outcome.IN_DOUBT:
            return Light.WALK_AGAIN
        case _:
            return Light.UNKNOWN
