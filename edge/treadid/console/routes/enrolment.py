"""Enrolment by walking. Its `id` serves as its version, so a stale page cannot act on the next."""

from typing import Literal

from treadid.console.endpoints import Call, Routes
from treadid.console.handling import Answer, Input, Refusal, Time
from treadid.service.broadcast import Message

route = Routes()


class Start(Input):
    person: str
    consent: str
    """How they agreed."""


class Save(Input):
    force: bool = False
    """Save although `duplicate` or `other_walker` is set."""
    walks: list[int] | None = None
    """The numbers of the walks that the operator saw and approves. Just those are stored."""
    card: int | None = None
    """With `walks`: the `accepted_card` that they saw. Without it, no card is stored."""


class EnrolmentWalk(Answer):
    number: int
    time: Time
    weight_kg: float | None
    usable: bool
    """It counts as the person's."""
    in_doubt: bool
    """It may be someone else's, so it counts only once it is confirmed."""
    confirmed: bool
    feedback: str


class OpenEnrolment(Answer):
    active: Literal[True]
    id: str
    person: str
    started_by: str
    already_enrolled: bool
    restrictions: list[str]
    """A sentence for a bar, or any other decision that enrolling does not change."""
    expires_at: Time
    cards: int
    """1 once a card has been accepted."""
    accepted_card: int | None
    """The number that the accepted card had as `offered_card`."""
    offered_card: int | None
    """The number under which a card that was shown, and is nobody's, can be accepted."""
    card_problem: str | None
    walks: list[EnrolmentWalk]
    """At most 50."""
    walking: bool
    """Someone is on the floor. Their walk is listed once they have left it."""
    progress: float
    """From 0 to 1."""
    enough: bool
    advice: str
    warning: str | None
    looks_like: str | None
    """An enrolled person whose walk is close."""
    duplicate: bool
    """The walker seems to be that person."""
    other_walker: bool
    """The walks do not fit the person who has this name."""


class NoEnrolment(Answer):
    active: Literal[False]
    id: str | None = None
    ended: Literal["saved", "cancelled", "expired", "forgotten", "lost"] | None = None
    """How the last one ended. It is `lost` in a restart."""
    notice: str | None = None


class Enrolled(Answer):
    person: str
    passes: int
    """In all."""
    enough: bool
    advice: str
    looks_like: str | None
    left_out: list[str]
    """A sentence for each walk that was not saved."""
    restrictions: list[str]


def enrolment_of(state: Message) -> OpenEnrolment | NoEnrolment:
    return (
        OpenEnrolment.model_validate(state)
        if state["active"]
        else NoEnrolment.model_validate(state)
    )


@route("GET", "enrolment")
async def show_enrolment(call: Call) -> OpenEnrolment | NoEnrolment:
    """The enrolment under way, if any."""
    return enrolment_of(call.service.enrolling.state)


@route("POST", "enrolment", status=201)
def start_enrolment(call: Call, body: Start) -> OpenEnrolment:
    """Take the walks that follow as this person's. Meanwhile no walk opens the door."""
    return OpenEnrolment.model_validate(call.service.enrolling.start(body.person, body.consent))


@route("DELETE", "enrolment", versioned=True)
def cancel_enrolment(call: Call) -> None:
    """End the enrolment, storing nothing."""
    call.service.enrolling.cancel(call.version_seen)


@route("PUT", "enrolment/walks/{number}", versioned=True)
def confirm_walk(call: Call, number: str) -> OpenEnrolment:
    """Say that a walk which is `in_doubt` is this person's."""
    state = call.service.enrolling.confirm(_numbered(number, "walk"), call.version_seen)
    return OpenEnrolment.model_validate(state)


@route("DELETE", "enrolment/walks/{number}", versioned=True)
def discard_walk(call: Call, number: str) -> OpenEnrolment:
    """Leave a walk out. The others keep their numbers."""
    state = call.service.enrolling.discard(_numbered(number, "walk"), call.version_seen)
    return OpenEnrolment.model_validate(state)


@route("PUT", "enrolment/cards/{number}", versioned=True)
def accept_card(call: Call, number: str) -> OpenEnrolment:
    """Say that the `offered_card` is this person's."""
    state = call.service.enrolling.accept_card(_numbered(number, "card"), call.version_seen)
    return OpenEnrolment.model_validate(state)


@route("POST", "enrolment/save", versioned=True)
def save_enrolment(call: Call, body: Save) -> Enrolled:
    """Store the `walks` that are named, or else the usable ones and the accepted card."""
    done = call.service.enrolling.save(body.force, call.version_seen, body.walks, body.card)
    return Enrolled.model_validate(done)


def _numbered(number: str, what: str) -> int:
    try:
        return int(number)
    except ValueError:
        raise Refusal(404, "not_found", f"no {what} has that number") from None
