"""What the door can do about an attempt, and which light shows it."""

from enum import StrEnum


class Outcome(StrEnum):
    """The values of an event's `door` field. docs/door/rules.md explains each to the operator."""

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
    # Provisional: shadow mode has passed a card to the panel, and its attempt is not yet judged.
    AWAITING_WALK = "awaiting_walk"
    # Alarms, which are events without an attempt.
    TAILGATING = "tailgating"
    HELD_OPEN = "held_open"
    FORCED = "forced"


RELEASES = (Outcome.OPENED, Outcome.SENT_TO_PANEL)  # only these work the relay or the panel
OPENINGS = (*RELEASES, Outcome.WOULD_OPEN)  # the person passed every rule, in trial mode too


class PanelAnswer(StrEnum):
    """The values of an event's `panel` field."""

    SENT = "sent"
    GRANTED = "granted"
    DENIED = "denied"
    NOT_HEARD = "not_heard"


class Light(StrEnum):
    MATCH = "match"
    UNKNOWN = "unknown"
    WALK_AGAIN = "walk_again"


LIGHT_S = 2.0  # how long a light stays on
PANEL_LIGHTS = {
    PanelAnswer.GRANTED: Light.MATCH,
    PanelAnswer.DENIED: Light.UNKNOWN,
    PanelAnswer.NOT_HEARD: Light.WALK_AGAIN,
}


def light_for(outcome: Outcome) -> Light | None:
    """Return the light that shows an outcome.

    There is none while the panel's answer or a card may still come, or for someone who is leaving.
    """
    match outcome:
        case Outcome.OPENED | Outcome.WOULD_OPEN:
            return Light.MATCH
        case Outcome.SENT_TO_PANEL | Outcome.NEEDS_CLAIM | Outcome.WRONG_WAY:
            return None
        case Outcome.TOO_LATE | Outcome.NO_WALK | Outcome.IN_DOUBT:
            return Light.WALK_AGAIN
        case _:
            return Light.UNKNOWN
