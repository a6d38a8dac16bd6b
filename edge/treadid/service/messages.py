"""An event as the HTTP API, its stream and MQTT all present it."""

from datetime import UTC, datetime

from treadid.decision import Decision
from treadid.door.outcomes import Outcome
from treadid.gait.reasons import ADVICE
from treadid.gallery.events import Event
from treadid.recognition.decider import REASONS
from treadid.service.broadcast import Message

GALLERY_FAULT = "gallery_fault"
# By an event's `reason` or, if it has none, by what the door did.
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
OF_THE_CROSSING = ("decision", "person", "person_id", "score", "threshold", "direction", "reason")


def iso_time(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="milliseconds")


def event_message(event: Event) -> Message:
    return {
        "id": event.id,
        **_crossing(event, event.time, event.action),
        "kind": event.kind,
        "panel": event.panel,
        "claimed": event.claimed,
        "review": event.review,
        "actual": event.actual,
        "has_steps": event.has_steps,
        "in_template": event.in_template,
    }


def unlogged_message(decision: Decision | None, at: float, kind: str, door: Outcome) -> Message:
    """Return the event that the log could not take."""
    return {
        "id": None,
        **_crossing(decision, at, door),
        "kind": kind,
        **dict.fromkeys(("panel", "claimed", "review", "actual")),
        "has_steps": False,
        "in_template": False,
    }


def _crossing(outcome: Decision | Event | None, at: float, door: str | None) -> Message:
    fields = {name: getattr(outcome, name, None) for name in OF_THE_CROSSING}
    return {
        "time": iso_time(at),
        **fields,
        "steps": outcome.steps if outcome else 0,
        "crossing": outcome.crossing if outcome else 0,
        "advice": EXPLANATIONS.get(fields["reason"] or door or ""),
        "simulated": bool(outcome and outcome.simulated),
        "door": door,
    }
