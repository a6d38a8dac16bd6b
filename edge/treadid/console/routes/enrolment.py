"""Routes that enrol someone by walking.

An enrolment's `id` serves as its version, so that a stale page cannot act on the next enrolment.
"""

from typing import Literal

from treadid.console.routing import Call, VersionSeen, api_router
from treadid.console.schemas import Answer, Input, Refusal, Time, with_fields_of
from treadid.recognition.enrolment import Enrolment
from treadid.service.broadcast import Message

router = api_router("enrolment")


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
    """The `accepted_card` that the operator saw. With `walks`, no other card is stored."""


class EnrolmentWalk(Answer):
    number: int
    time: Time
    weight_kg: float | None
    usable: bool
    """The walk counts as the person's, and will be saved."""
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
    """A sentence for each decision about them, such as a bar, that enrolling leaves standing."""
    expires_at: Time
    cards: int
    """1 once a card has been accepted."""
    accepted_card: int | None
    """The number that the accepted card had as `offered_card`."""
    offered_card: int | None
    """Set when a card that is nobody's was shown. Accept the card by this number."""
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
    """The walker seems to be the person in `looks_like`."""
    other_walker: bool
    """The walks do not fit the person who has this name."""


class NoEnrolment(Answer):
    active: Literal[False]
    id: str | None = None
    ended: Literal["saved", "cancelled", "expired", "forgotten", "lost"] | None = None
    """How the last enrolment ended. `lost` means that the service restarted during it."""
    notice: str | None = None


@with_fields_of(Enrolment, "person", "enough", "advice", "looks_like", "restrictions")
class Enrolled(Answer):
    passes: int
    """How many passes they have in all."""
    left_out: list[str]
    """A sentence for each walk that was not saved."""


def enrolment_of(state: Message) -> OpenEnrolment | NoEnrolment:
    """Return the service's state of enrolment as an answer."""
    if state["active"]:
        return OpenEnrolment.model_validate(state)
    return NoEnrolment.model_validate(state)


@router.get("/enrolment")
async def show_enrolment(call: Call) -> OpenEnrolment | NoEnrolment:
    """The enrolment under way, if any."""
    return enrolment_of(call.service.enrolling.state)


@router.post("/enrolment", status_code=201)
def start_enrolment(call: Call, body: Start) -> OpenEnrolment:
    """Take the walks that follow as this person's. Meanwhile no walk opens the door."""
    return OpenEnrolment.model_validate(call.service.enrolling.start(body.person, body.consent))


@router.delete("/enrolment", status_code=204)
def cancel_enrolment(call: Call, seen: VersionSeen) -> None:
    """End the enrolment, storing nothing."""
    call.service.enrolling.cancel(seen)


@router.put("/enrolment/walks/{number}")
def confirm_walk(call: Call, number: str, seen: VersionSeen) -> OpenEnrolment:
    """Say that a walk which is `in_doubt` is this person's."""
    state = call.service.enrolling.confirm(_numbered(number, "walk"), seen)
    return OpenEnrolment.model_validate(state)


@router.delete("/enrolment/walks/{number}")
def discard_walk(call: Call, number: str, seen: VersionSeen) -> OpenEnrolment:
    """Leave a walk out. The others keep their numbers."""
    state = call.service.enrolling.discard(_numbered(number, "walk"), seen)
    return OpenEnrolment.model_validate(state)


@router.put("/enrolment/cards/{number}")
def accept_card(call: Call, number: str, seen: VersionSeen) -> OpenEnrolment:
    """Say that the `offered_card` is this person's."""
    state = call.service.enrolling.accept_card(_numbered(number, "card"), seen)
    return OpenEnrolment.model_validate(state)


@router.post("/enrolment/save")
def save_enrolment(call: Call, body: Save, seen: VersionSeen) -> Enrolled:
    """Store the `walks` that are named, or else the usable ones and the accepted card."""
    done = call.service.enrolling.save(body.force, seen, body.walks, body.card)
    return Enrolled.model_validate(done)


def _numbered(number: str, what: str) -> int:
    """Read a number from the path. Anything else names nothing, so it is a 404 and not a 400."""
    try:
        return int(number)
    except ValueError:
        raise Refusal(404, "not_found", f"no {what} has that number") from None
