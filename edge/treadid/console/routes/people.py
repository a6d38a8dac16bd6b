"""Routes for the people in the gallery, their cards and passes, and importing a members' list."""

import json
from collections.abc import Callable
from datetime import date
from typing import Annotated, Any, Literal, Self

from fastapi import Body, Query, Response
from pydantic import Field, Json, computed_field, model_validator

from treadid.console.routing import (
    FILE,
    JSON,
    Call,
    VersionSeen,
    api_router,
    attachment,
    expect_version,
    needs,
)
from treadid.console.schemas import (
    Answer,
    Input,
    Limit,
    Refusal,
    Time,
    version_of,
    with_fields_of,
)
from treadid.gallery import cards, people
from treadid.gallery.lists import importer
from treadid.gallery.lists.reader import FIELDS
from treadid.gallery.names import search_key
from treadid.gallery.people import EntryMode
from treadid.gallery.store import GRACE_DAYS, MAX_GRACE_DAYS, Standing, Store
from treadid.site.export import export_person

# A person's version covers only what an operator decides. If it covered their passes too, a
# crossing made while the operator types would have the change refused.
_VERSIONED_FIELDS = (
    "name",
    "member_id",
    "consent",
    "agreed",
    "suspended",
    "allowed_in",
    "entry",
    "last_day",
)

router = api_router("people")
members_router = api_router("members")
lists_router = api_router("lists")


class Search(Input):
    search: str = ""
    """Part of a name. Case and accents do not matter. Or a whole member ID."""
    standing: Standing | None = None
    limit: Limit = 100
    offset: int = Field(default=0, ge=0, le=10**9)


class PersonChanges(Input):
    """Changes to a person. A field that is left out stays as it is."""

    name: str | None = None
    member_id: str | None = None
    """Null takes the ID away."""
    consent: str | None = None
    """The note of how they agreed."""
    suspended: bool | None = None
    allowed_in: bool | None = None
    entry: EntryMode | None = None
    last_day: date | None = None
    """Null takes the end date away."""


@with_fields_of(people.Person, "id", "name", "consent", "enrolled_at", "passes", "cards")
class Person(Answer):
    version: str
    member_id: str | None
    """The organisation's own ID for them, by which a members' list finds them."""
    agreed: bool | None
    """Whether they agree to be recognised by their walk. Null if nobody has said."""
    suspended: bool
    """A suspended person is not named, and so is not let in."""
    allowed_in: bool
    """False if they are barred. They are then named and logged, but not let in."""
    entry: EntryMode
    """With `learning` their card alone opens, until their walks with it have enrolled them."""
    grace_until: Time | None
    """Their card is enough until then. Null unless a grace period is running."""
    enrolled_passes: int
    """How many of `passes` were enrolled. Without any, the door does not know their walk."""
    two_factor_ready: bool
    last_day: date | None
    """The last day of their membership, by the device's calendar."""
    ended: bool


class Consent(Input):
    note: str
    """How they agreed. It is added to any earlier note."""


class Merge(Input):
    duplicate_id: str
    """The second entry of the same person, which the merge removes."""


class ExportOptions(Input):
    this_door_only: bool = False
    """Leave out the events of a site's other doors, as when its server is away."""


class People(Answer):
    people: list[Person]
    total: int


@router.get("/people")
def list_people(call: Call, query: Annotated[Search, Query()]) -> People:
    """People, by name."""
    with call.store.snapshot():
        found = call.store.people(query.search, query.limit, query.offset, query.standing)
        total = call.store.count_people(query.search, query.standing)
    return People(people=[_answer_for(call, person) for person in found], total=total)


@router.patch("/people/{id}")
def change_person(call: Call, id: str, body: PersonChanges, seen: VersionSeen) -> Person:
    """Change a person. If one of the changes is refused, none is made."""
    with call.store.transaction():
        _change(call.store, _unchanged(call, id, seen), body)
        return _answer_for(call, _existing(call, id))


@router.delete("/people/{id}", status_code=204)
def forget_person(call: Call, id: str, seen: VersionSeen) -> None:
    """Erase a person's name, steps, cards and events."""
    with call.store.transaction():
        _unchanged(call, id, seen)
        call.store.forget(id)


@router.put("/people/{id}/consent")
def give_consent(call: Call, id: str, body: Consent, seen: VersionSeen) -> Person:
    """Record that a person agrees to be recognised by their walk."""
    with call.store.transaction():
        _unchanged(call, id, seen)
        return _answer_for(call, call.store.give_consent(id, body.note))


@router.delete("/people/{id}/consent")
def withdraw_consent(call: Call, id: str, seen: VersionSeen) -> Person:
    """Erase a person's walks and learn no more of them. Their card alone then opens the door."""
    with call.store.transaction():
        _unchanged(call, id, seen)
        return _answer_for(call, call.store.withdraw_consent(id))


@router.post("/people/{id}/merge")
def merge_people(call: Call, id: str, body: Merge, seen: VersionSeen) -> Person:
    """Give a person the cards, passes and events of a second entry. The stricter rules stand."""
    with call.store.transaction():
        _unchanged(call, id, seen)
        return _answer_for(call, call.store.merge_people(_existing(call, body.duplicate_id).id, id))


@router.get("/people/{id}/export", response_model=dict[str, Any])
@needs("administer")
def export(call: Call, id: str, query: Annotated[ExportOptions, Query()]) -> Response:
    """All that is held about a person, here and at the site's other doors."""
    data = export_person(call.store, _existing(call, id).id, query.this_door_only)
    # Encoded piece by piece, as json.dumps would hold the GIL until the serial buffer overflows.
    text = "".join(json.JSONEncoder().iterencode(data))
    return Response(text, headers=attachment(f"treadid-{id}.json"), media_type=JSON)


def _existing(call: Call, person_id: str) -> people.Person:
    if (person := call.store.get(person_id)) is None:
        raise Refusal(404, "not_found", "that person is not in the gallery")
    return person


def _unchanged(call: Call, person_id: str, seen: str | None) -> people.Person:
    """Return a person, or refuse if they are gone or have changed since the caller saw them."""
    person = _existing(call, person_id)
    expect_version(seen, _answer_for(call, person).version)
    return person


def _answer_for(call: Call, person: people.Person) -> Person:
    now = call.store.clock.now()
    return Person.model_validate(
        {
            **{name: getattr(person, name, None) for name in Person.model_fields},
            "version": version_of({name: getattr(person, name) for name in _VERSIONED_FIELDS}),
            "ended": person.has_ended(now),
            "grace_until": person.grace_until if person.in_grace(now) else None,
        }
    )


def _change(store: Store, person: people.Person, changes: PersonChanges) -> None:
    """Apply the changes, skipping each field that is sent with the value that it already has.

    Storing such a field would count as a new decision, and outrank a real one at another door.
    """
    setters: dict[str, Callable[[str, Any], object]] = {
        "name": store.rename,
        "member_id": store.set_member_id,
        "consent": store.set_consent_note,
        "suspended": store.set_suspended,
        "allowed_in": store.set_allowed_in,
        "entry": store.set_entry,
        "last_day": store.set_last_day,
    }
    for field, value in changes.model_dump(exclude_unset=True).items():
        is_given = value is not None or field in ("member_id", "last_day")
        if is_given and value != getattr(person, field):
            setters[field](person.id, value)


class NewCard(Input):
    card: str
    """Its number, as in `212:7041`, `13900673` or `0xD41B81`. Only a keyed hash is kept."""
    label: str | None = None


class CardLabel(Input):
    label: str
    """An empty label removes the card's label."""


class LostCard(Input):
    card: str
    """The card's number."""


class Loss(Input):
    lost_on: date | None = None
    """Also erase the passes that the door learnt with this card, from this day on."""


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


@with_fields_of(cards.Card, "id", "added_at", "label")
class Card(Answer):
    used_at: Time | None
    """When it was last shown, at any door."""


class FormerHolders(Answer):
    people: list[str]


@with_fields_of(people.Batch, "id", "time", "origin", "passes")
class Batch(Answer):
    """The passes of one enrolment, or of one crossing that a card or a review taught."""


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
    """The hex number that the panel is sent when gait alone names them. Null without a panel."""


@members_router.get("/people/{id}")
def show_member(call: Call, id: str) -> MemberDetails:
    """A person, with their cards and their batches of passes."""
    store, person = call.store, _existing(call, id)
    is_administrator = "administer" in call.caller.rights
    # The number opens the panel as a card's would, so a viewer does not get it.
    has_number = call.service.equipment()["panel"] and is_administrator
    fields = {
        "person": _answer_for(call, person),
        "barred": _decided(store, id, "barred") if is_administrator else None,
        "suspended": _decided(store, id, "suspended") if is_administrator else None,
        "cards": store.cards.of(id),
        "batches": store.batches(id),
        "panel_number": f"{store.cards.panel_number(id):014X}" if has_number else None,
    }
    return MemberDetails.model_validate(fields)


@members_router.post("/people", status_code=201)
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
        return _answer_for(call, _existing(call, person.id))


@members_router.post("/people/{id}/cards", status_code=201)
def add_card(call: Call, id: str, body: NewCard) -> Card:
    """Give a person a card."""
    return Card.model_validate(call.store.cards.add(_existing(call, id).id, body.card, body.label))


@members_router.patch("/people/{id}/cards/{card_id}")
def label_card(call: Call, id: str, card_id: str, body: CardLabel) -> Card:
    """Change a card's label."""
    with call.store.transaction():
        _check_holds(call, id, card_id)
        return Card.model_validate(call.store.cards.set_label(id, card_id, body.label))


@members_router.delete("/people/{id}/cards/{card_id}", status_code=204)
def remove_card(call: Call, id: str, card_id: str, query: Annotated[Loss, Query()]) -> None:
    """Take a card away."""
    with call.store.transaction():
        _check_holds(call, id, card_id)
        call.store.remove_lost_card(id, card_id, query.lost_on)


@members_router.post("/cards/removals")
def remove_card_by_number(call: Call, body: LostCard) -> FormerHolders:
    """Take a card from whoever has it. Its number goes in the body, so that no proxy logs it."""
    return FormerHolders(people=[one.name for one in call.store.cards.remove_number(body.card)])


@members_router.put("/people/{id}/grace")
def begin_grace(call: Call, id: str, body: Grace) -> Person:
    """Let a person's card be enough for some days, while the door learns their walk anew."""
    return _answer_for(call, call.store.set_grace(_existing(call, id).id, body.days))


@members_router.delete("/people/{id}/grace")
def end_grace(call: Call, id: str) -> Person:
    """End a person's grace period early."""
    return _answer_for(call, call.store.set_grace(_existing(call, id).id, None))


@members_router.delete("/people/{id}/batches/{batch_id}", status_code=204)
def remove_batch(call: Call, id: str, batch_id: str) -> None:
    """Erase a batch of passes, as when they turn out to be another walker's."""
    call.store.remove_batch(_existing(call, id).id, batch_id)


def _decided(store: Store, person_id: str, topic: str) -> Decided | None:
    """Return who barred or suspended a person and when, if that still holds and is known."""
    if not ((fact := store.fact(person_id, topic)) and fact.value and fact.author):
        return None
    return Decided.model_validate({"actor": fact.author, "time": fact.time})


def _check_holds(call: Call, person_id: str, card_id: str) -> None:
    if card_id not in (card.id for card in call.store.cards.of(person_id)):
        raise Refusal(404, "not_found", "that person no longer has that card")


class ListOptions(Input):
    filename: str
    dry_run: bool = False
    columns: Json[dict[str, str]] = Field(default_factory=dict)
    """A JSON object that gives a heading one of `fields`, or `ignore`."""
    accept: str = ""
    """The numbers of the held rows to import after all, as in `4,7-9`."""
    end_missing: bool = False
    """The list is complete, so end the membership of everyone who is not on it."""


class Column(Answer):
    heading: str
    field: str | None
    """The field that the column is read as, or `ignore`. Null if it is not understood."""


class Named(Answer):
    person: str

    @computed_field  # type: ignore[prop-decorator]
    @property
    def search_key(self) -> str:
        """The name without case or accents."""
        return search_key(self.person)


@with_fields_of(importer.Changed, "row", "added", "changes")
class ChangedRow(Named):
    """A row that adds a member or changes one."""


@with_fields_of(importer.Held, "row", "reasons")
class HeldRow(Named):
    """A row that waits for `accept`, because it overrules an operator or rests on a guess."""


@with_fields_of(importer.Refused, "row", "reason")
class RefusedRow(Answer):
    """A row that changes nothing, because it cannot be used."""


class MissingMember(Named):
    ended: bool
    kept_because: str | None
    """Why `end_missing` does not end them."""


@with_fields_of(importer.Imported, "ignored_columns", "added", "updated", "unchanged")
class Imported(Answer):
    fields: tuple[str, ...] = FIELDS
    columns: list[Column]
    unknown_columns: list[str]
    """Columns that are not understood. With any, a dry run reads no row and an import fails."""
    ended: int
    changed: list[ChangedRow]
    held: list[HeldRow]
    refused: list[RefusedRow]
    missing: list[MissingMember]


# FastAPI takes an empty body for a missing one. The default lets the import explain what is wrong.
@lists_router.post("/people/import", openapi_extra={"requestBody": {"required": True}})
def import_list(
    call: Call,
    query: Annotated[ListOptions, Query()],
    body: Annotated[bytes, Body(media_type=FILE)] = b"",
) -> Imported:
    """Add or update members from a CSV file or a workbook of at most 4 MiB."""
    done = importer.import_members(
        call.store,
        body,
        query.filename,
        dry_run=query.dry_run,
        mapping=query.columns,
        accept=importer.RowNumbers(query.accept),
        end_missing=query.end_missing,
    )
    if done.unknown_columns and not query.dry_run:
        raise Refusal(
            422,
            "unknown_columns",
            f"nothing is imported while these columns are not understood: "
            f"{', '.join(done.unknown_columns)}. Say in `columns` what each one holds",
        )
    return Imported.model_validate(done)
