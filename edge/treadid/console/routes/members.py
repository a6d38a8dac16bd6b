"""A member's cards and passes, and members who come by card, without walking."""

from datetime import date
from typing import Literal, Self

from pydantic import Field, model_validator

from treadid.console.endpoints import Call, Routes
from treadid.console.handling import Answer, Input, Refusal, Time
from treadid.console.routes.people import Person, existing, shown
from treadid.gallery.people import Origin
from treadid.gallery.store import GRACE_DAYS, MAX_GRACE_DAYS, Store

route = Routes()


class NewCard(Input):
    card: str
    """Its number, as in `212:7041`, `13900673` or `0xD41B81`. Only a keyed hash is kept."""
    label: str | None = None


class CardLabel(Input):
    label: str
    """Empty to take it away."""


class LostCard(Input):
    card: str
    """Its number."""


class Loss(Input):
    lost_on: date | None = None
    """Also take out what the card taught the door from this day on."""


class Grace(Input):
    days: float = Field(default=GRACE_DAYS, gt=0, le=MAX_GRACE_DAYS)


class NewMember(NewCard):
    name: str
    member_id: str | None = None
    consent: str | None = None
    """How they agreed to be recognised by their walk. `learning` needs it."""
    entry: Literal["learning", "card_only"]
    last_day: date | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.entry == "learning" and self.consent is None:
            raise ValueError("to learn someone's walk, say in consent how they agreed")
        return self


class Card(Answer):
    id: str
    added_at: Time
    label: str | None
    used_at: Time | None
    """When it was last shown, at any door."""


class FormerHolders(Answer):
    people: list[str]


class Batch(Answer):
    """The passes of one enrolment, or of one crossing that a card or a review taught."""

    id: str
    time: Time
    origin: Origin
    passes: int


class Decided(Answer):
    actor: str
    time: Time


class MemberDetails(Answer):
    person: Person
    barred: Decided | None
    """Who barred them, at any door, if that is known. Only an administrator is told."""
    suspended: Decided | None
    cards: list[Card]
    batches: list[Batch]
    panel_number: str | None
    """In hex, what a panel hears when they are named by gait alone. Null without a panel."""


@route("GET", "people/{id}")
def show_member(call: Call, id: str) -> MemberDetails:
    """A person, with their cards and their batches of passes."""
    store, person = call.store, existing(call, id)
    is_administrator = "administer" in call.caller.rights
    # The number opens the panel as a card's would, so a viewer does not get it.
    has_number = call.service.equipment()["panel"] and is_administrator
    fields = {
        "person": shown(call, person),
        "barred": _decided(store, id, "barred") if is_administrator else None,
        "suspended": _decided(store, id, "suspended") if is_administrator else None,
        "cards": store.cards.of(id),
        "batches": store.batches(id),
        "panel_number": f"{store.cards.panel_number(id):014X}" if has_number else None,
    }
    return MemberDetails.model_validate(fields)


@route("POST", "people", status=201)
def add_member(call: Call, body: NewMember) -> Person:
    """Add someone with a card and, as yet, no walks."""
    store = call.store
    with store.transaction():
        person = store.add_person(body.name, body.consent, body.entry)
        store.cards.add(person.id, body.card, body.label)
        if body.member_id:
            store.set_member_id(person.id, body.member_id)
        if body.last_day:
            store.set_last_day(person.id, body.last_day)
        return shown(call, existing(call, person.id))


@route("POST", "people/{id}/cards", status=201)
def add_card(call: Call, id: str, body: NewCard) -> Card:
    """Give a person a card."""
    return Card.model_validate(call.store.cards.add(existing(call, id).id, body.card, body.label))


@route("PATCH", "people/{id}/cards/{card_id}")
def label_card(call: Call, id: str, card_id: str, body: CardLabel) -> Card:
    """Change a card's label."""
    with call.store.transaction():
        _check_holds(call, id, card_id)
        return Card.model_validate(call.store.cards.set_label(id, card_id, body.label))


@route("DELETE", "people/{id}/cards/{card_id}")
def remove_card(call: Call, id: str, card_id: str, query: Loss) -> None:
    """Take a card away."""
    with call.store.transaction():
        _check_holds(call, id, card_id)
        call.store.remove_lost_card(id, card_id, query.lost_on)


@route("POST", "cards/removals")
def remove_card_by_number(call: Call, body: LostCard) -> FormerHolders:
    """Take a card from whoever has it. The number is in the body, which no log keeps."""
    return FormerHolders(people=[one.name for one in call.store.cards.remove_number(body.card)])


@route("PUT", "people/{id}/grace")
def begin_grace(call: Call, id: str, body: Grace) -> Person:
    """Let a person's card be enough for some days, while the door learns their walk anew."""
    return shown(call, call.store.set_grace(existing(call, id).id, body.days))


@route("DELETE", "people/{id}/grace")
def end_grace(call: Call, id: str) -> Person:
    """End that early."""
    return shown(call, call.store.set_grace(existing(call, id).id, None))


@route("DELETE", "people/{id}/batches/{batch_id}")
def remove_batch(call: Call, id: str, batch_id: str) -> None:
    """Erase a batch of passes, as when they turn out to be another walker's."""
    call.store.remove_batch(existing(call, id).id, batch_id)


def _decided(store: Store, person_id: str, topic: str) -> Decided | None:
    if not ((fact := store.facts.current(person_id, topic)) and fact.value and fact.author):
        return None
    return Decided.model_validate({"actor": fact.author, "time": fact.time})


def _check_holds(call: Call, person_id: str, card_id: str) -> None:
    if card_id not in (card.id for card in call.store.cards.of(person_id)):
        raise Refusal(404, "not_found", "that person no longer has that card")
