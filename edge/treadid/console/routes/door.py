"""Routes that act on the door: claims, lock-outs, cards alone, and confirming restore or clock."""

from typing import Self

from pydantic import Field, model_validator

from treadid.console.routing import Call, api_router, needs
from treadid.console.schemas import Answer, Input, Time
from treadid.gallery.store import MAX_CARDS_ALONE_MINUTES

router = api_router("door")

_GAIT = "gait"  # the id of the lock-out of opening on gait alone, which belongs to no person


class Claim(Input):
    person: str | None = None
    """The name of who is at the door."""
    card: str | None = None
    """A card's number, in place of `person`."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (self.person is None) == (self.card is None):
            raise ValueError("give either person or card")
        return self


class Claimed(Answer):
    window_s: float
    """How long the claim waits for its walk."""


class Lockout(Answer):
    id: str
    """`gait` for opening on gait alone, or the id of the person whose cards are locked out."""
    person: str | None
    remaining_s: float


class Lockouts(Answer):
    lockouts: list[Lockout]


class ForMinutes(Input):
    minutes: float = Field(gt=0, le=MAX_CARDS_ALONE_MINUTES)


class CardsAlone(Answer):
    until: Time | None
    """Null unless the door is switched to cards alone."""


class Restore(Answer):
    unconfirmed: bool
    """True while a restore that nobody has confirmed keeps the door in trial mode."""
    backup_made_at: Time | None


@router.post("/claims", status_code=202)
@needs("claims")
def claim(call: Call, body: Claim) -> Claimed:
    """Say who is at the door. The outcome is an event with `claimed` set."""
    doorkeeper = call.service.doorkeeper
    if body.person is not None:
        doorkeeper.claim(body.person)
    elif body.card is not None:
        doorkeeper.claim_card(body.card)
    return Claimed(window_s=call.service.settings.door.claim_window_s)


@router.get("/lockouts")
def list_lockouts(call: Call) -> Lockouts:
    """The lock-outs that are running."""
    found = []
    for person_id, remaining_s in call.service.doorkeeper.lockouts():
        person = call.store.get(person_id) if person_id else None
        name = person.name if person else None
        found.append(Lockout(id=person_id or _GAIT, person=name, remaining_s=remaining_s))
    return Lockouts(lockouts=found)


@router.delete("/lockouts/{id}", status_code=204)
def end_lockout(call: Call, id: str) -> None:
    """End one lock-out, and forget the refusals that count towards the next."""
    doorkeeper, person_id = call.service.doorkeeper, None if id == _GAIT else id
    if person_id in (lockout.person_id for lockout in doorkeeper.lockouts()):
        call.store.audit.record("lockout_ended", "" if person_id else "gait alone", person_id)
    doorkeeper.end_lockout(person_id)


@router.get("/cards-alone")
def show_cards_alone(call: Call) -> CardsAlone:
    """Whether members' cards open this door without a walk for now."""
    return CardsAlone.model_validate({"until": call.store.cards_alone_until()})


@router.put("/cards-alone")
def begin_cards_alone(call: Call, body: ForMinutes) -> CardsAlone:
    """For some minutes from now, open this door for members' cards alone, and ignore walks."""
    return CardsAlone.model_validate({"until": call.store.set_cards_alone(body.minutes)})


@router.delete("/cards-alone", status_code=204)
def end_cards_alone(call: Call) -> None:
    """End a switch to cards alone early."""
    call.store.set_cards_alone(None)


@router.get("/restore")
def show_restore(call: Call) -> Restore:
    """Whether a restore, which may have undone bars and removals, waits to be confirmed."""
    pending = call.store.unconfirmed_restore()
    fields = {"unconfirmed": pending is not None, "backup_made_at": pending and pending.written_at}
    return Restore.model_validate(fields)


@router.delete("/restore", status_code=204)
def accept_restore(call: Call) -> None:
    """Confirm the restore, so that the door opens as its settings say."""
    call.store.confirm_restore()


@router.put("/clock", status_code=204)
def confirm_clock(call: Call) -> None:
    """Take the device's clock as right, after it has jumped."""
    call.store.confirm_clock()
    call.service.housekeeping.check_clock()
