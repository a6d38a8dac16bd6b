"""Turns an event into the JSON object that the HTTP API, its stream and MQTT all send."""

from datetime import UTC, datetime
from typing import Literal

from treadid.decision import Decision
from treadid.door.outcomes import Outcome
from treadid.gait.reasons import ADVICE
from treadid.gallery.events import Event
from treadid.recognition.decider import REASONS
from treadid.service.broadcast import Message

# What the doorkeeper announces: a new event, a change to one, the panel's answer, or a greeting.
MessageType = Literal["event", "event_changed", "panel", "greeting"]

GALLERY_FAULT = "gallery_fault"  # the reason for rejecting a crossing when the gallery fails
# An event's `advice`. It is looked up by the event's `reason` or, if it has none, by its outcome.
EXPLANATIONS = {
    **ADVICE,
    **REASONS,
    GALLERY_FAULT: "The gallery could not be read, so nobody can be recognised.",
    "card_only": "This member's card needs no walk.",
    "learning": "This member's card is enough until their walk is learnt.",
    "grace": "This member's card is enough during their grace period.",
    "cards_alone": "The door was switched to cards alone.",
    "visitor": "A card that was never a member's is left to the panel.",
    Outcome.UNKNOWN_CARD: "A card was shown that is nobody's.",
    Outcome.NO_WALK: "A card was shown, but no usable walk went with it.",
    Outcome.IN_DOUBT: "No walk confirmed the card, and several people could have shown it.",
    Outcome.ENROLLING: "The floor was in use for an enrolment.",
    Outcome.TAILGATING: "Someone who was not let in came up to the door as it opened for another.",
    Outcome.HELD_OPEN: "The door has stood open for too long.",
    Outcome.FORCED: "The door was opened, though nobody was let in or seen to leave.",
}
_DECISION_FIELDS = ("decision", "person", "person_id", "score", "threshold", "direction", "reason")


def iso_time_ms(seconds: float) -> str:
    """Return seconds since 1970 as an ISO 8601 time in UTC, to the millisecond."""
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="milliseconds")


def event_message(event: Event) -> Message:
    return unlogged_message(event, event.time, event.kind, event.action) | {
        "id": event.id,
        "panel": event.panel,
        "claimed": event.claimed,
        "review": event.review,
        "actual": event.actual,
        "has_steps": event.has_steps,
        "in_template": event.in_template,
    }


def unlogged_message(
    source: Decision | Event | None, at: float, kind: str, outcome: str | None
) -> Message:
    """Return the message for an event, with the fields that only the log can give left empty."""
    fields = {name: getattr(source, name, None) for name in _DECISION_FIELDS}
    return {
        "id": None,
        "time": iso_time_ms(at),
        **fields,
        "steps": source.steps if source else 0,
        "crossing": source.crossing if source else 0,
        "advice": EXPLANATIONS.get(fields["reason"] or outcome or ""),
        "simulated": bool(source and source.simulated),
        "door": outcome,
        "kind": kind,
        **dict.fromkeys(("panel", "claimed", "review", "actual")),
        "has_steps": False,
        "in_template": False,
    }


def greeting_message(event: Event, likeliest: str, probability: float) -> Message:
    return {
        "likeliest": likeliest,
        "probability": probability,
        "time": iso_time_ms(event.time),
        "direction": event.direction,
        "simulated": event.simulated,
    }
