"""What acts on the door: claims, lock-outs, cards alone, and confirming a restore or the clock."""

from typing import Self

from pydantic import Field, model_validator

from treadid.console.endpoints import Call, Routes
from treadid.console.handling import Answer, Input, Time
from treadid.gallery.store import MAX_CARDS_ALONE_MINUTES

GAIT = "gait"

route = Routes()


class Claim(Input):
    person: str | None = None
    """A name."""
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
    """A restore holds the door in trial mode."""
    backup_made_at: Time | None


@route("POST", "claims", needs="claims", status=202)
def claim(call: Call, body: Claim) -> Claimed:
    """Say who is at the door. The outcome is an event with `claimed` set."""
    doorkeeper = call.service.doorkeeper
    if body.person is not None:
        doorkeeper.claim(body.person)
    elif body.card is not None:
        doorkeeper.claim_card(body.card)
    return Claimed(window_s=call.service.settings.door.claim_window_s)


@route("GET", "lockouts")
def list_lockouts(call: Call) -> Lockouts:
    """The lock-outs that are running."""
    found = []
    for person_id, remaining_s in call.service.doorkeeper.lockouts():
        person = call.store.get(person_id) if person_id else None
        name = person.name if person else None
        found.append(Lockout(id=person_id or GAIT, person=name, remaining_s=remaining_s))
    return Lockouts(lockouts=found)


@route("DELETE", "lockouts/{id}")
def end_lockout(call: Call, id: str) -> None:
    """End one lock-out, and forget the refusals that count towards the next."""
    doorkeeper, person_id = call.service.doorkeeper, None if id == GAIT else id
    if person_id in (lockout.person_id for lockout in doorkeeper.lockouts()):
        call.store.audit.record("lockout_ended", "" if person_id else "gait alone", person_id)
    doorkeeper.end_lockout(person_id)


@route("GET", "cards-alone")
def show_cards_alone(call: Call) -> CardsAlone:
    """Whether members' cards open this door without a walk for now."""
    return CardsAlone.model_validate({"until": call.store.cards_alone_until()})


@route("PUT", "cards-alone")
def begin_cards_alone(call: Call, body: ForMinutes) -> CardsAlone:
    """For some minutes from now, let members' cards open this door, and no walk."""
    return CardsAlone.model_validate({"until": call.store.set_cards_alone(body.minutes)})


@route("DELETE", "cards-alone")
def end_cards_alone(call: Call) -> None:
    """End that early."""
    call.store.set_cards_alone(None)


@route("GET", "restore")
def show_restore(call: Call) -> Restore:
    """Whether a restore, which may have undone bars and removals, waits to be confirmed."""
    pending = call.store.unconfirmed_restore()
    fields = {"unconfirmed": pending is not None, "backup_made_at": pending and pending.written_at}
    return Restore.model_validate(fields)


@route("DELETE", "restore")
def accept_restore(call: Call) -> None:
    """Confirm the restore, so that the door opens as its settings say."""
    call.store.confirm_restore()


@route("PUT", "clock")
def confirm_clock(call: Call) -> None:
    """Take the device's clock as right, after it has jumped."""
    call.store.confirm_clock()
    call.service.housekeeping.check_clock()
