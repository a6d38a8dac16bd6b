"""The people in the gallery."""

import json
from collections.abc import Callable
from datetime import date
from typing import Any

from aiohttp import web
from pydantic import Field

from treadid.console.endpoints import Call, Routes
from treadid.console.handling import Answer, Input, Limit, Refusal, Time, attachment, version_of
from treadid.gallery import people
from treadid.gallery.people import EntryMode
from treadid.gallery.store import Standing, Store
from treadid.site.export import export_person

route = Routes()


class Search(Input):
    search: str = ""
    """Part of a name. Case and accents do not matter. Or a whole member ID."""
    standing: Standing | None = None
    limit: Limit = 100
    offset: int = Field(default=0, ge=0, le=10**9)


class PersonChanges(Input):
    """What is left out stays as it is."""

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


class Person(Answer):
    id: str
    version: str
    name: str
    member_id: str | None
    """The site's own, by which a members' list finds them."""
    consent: str
    agreed: bool | None
    """To be recognised by their walk. False once withdrawn, and null if nobody has said."""
    enrolled_at: Time
    suspended: bool
    """Not named, and so not let in."""
    allowed_in: bool
    """False if barred: named and logged, but not let in."""
    passes: int
    cards: int
    entry: EntryMode
    """With `learning` their card alone opens, until their walks with it have enrolled them."""
    grace_until: Time | None
    """Their card is enough until then. Null unless a grace period is running."""
    enrolled_passes: int
    """Of `passes`. Without any, the door does not know their walk."""
    two_factor_ready: bool
    last_day: date | None
    """Of their membership, by the device's calendar."""
    ended: bool


class Consent(Input):
    note: str
    """How they agreed. It is added to any earlier note."""


class Merge(Input):
    duplicate_id: str
    """The entry that goes."""


class Scope(Input):
    this_door_only: bool = False
    """Leave out the events of a site's other doors, as when its server is away."""


class People(Answer):
    people: list[Person]
    total: int


@route("GET", "people")
def list_people(call: Call, query: Search) -> People:
    """People, by name."""
    with call.store.snapshot():
        people = call.store.people(query.search, query.limit, query.offset, query.standing)
        total = call.store.count_people(query.search, query.standing)
    return People(people=[shown(call, person) for person in people], total=total)


@route("PATCH", "people/{id}", versioned=True)
def change_person(call: Call, id: str, body: PersonChanges) -> Person:
    """Change a person: all that is asked, or nothing."""
    with call.store.transaction():
        _change(call.store, _unchanged(call, id), body)
        return shown(call, existing(call, id))


@route("DELETE", "people/{id}", versioned=True)
def forget_person(call: Call, id: str) -> None:
    """Erase a person's name, steps, cards and events."""
    with call.store.transaction():
        _unchanged(call, id)
        call.store.forget(id)


@route("PUT", "people/{id}/consent", versioned=True)
def give_consent(call: Call, id: str, body: Consent) -> Person:
    """Record that a person agrees to be recognised by their walk."""
    with call.store.transaction():
        _unchanged(call, id)
        return shown(call, call.store.give_consent(id, body.note))


@route("DELETE", "people/{id}/consent", versioned=True)
def withdraw_consent(call: Call, id: str) -> Person:
    """Erase a person's walks and learn no more of them. Their card alone then opens the door."""
    with call.store.transaction():
        _unchanged(call, id)
        return shown(call, call.store.withdraw_consent(id))


@route("POST", "people/{id}/merge", versioned=True)
def merge_people(call: Call, id: str, body: Merge) -> Person:
    """Give a person the cards, passes and events of a second entry. The stricter rules stand."""
    with call.store.transaction():
        _unchanged(call, id)
        return shown(call, call.store.merge_people(existing(call, body.duplicate_id).id, id))


@route("GET", "people/{id}/export", needs="administer", gives=dict[str, Any])
def export(call: Call, id: str, query: Scope) -> web.Response:
    """All that is held about a person, here and at the site's other doors."""
    data = export_person(call.store, existing(call, id).id, query.this_door_only)
    # json.dumps would hold the GIL for longer than the serial port's buffer lasts.
    text = "".join(json.JSONEncoder().iterencode(data))
    return web.json_response(text=text, headers=attachment(f"treadid-{id}.json"))


def existing(call: Call, person_id: str) -> people.Person:
    if (person := call.store.get(person_id)) is None:
        raise Refusal(404, "not_found", "that person is not in the gallery")
    return person


def _unchanged(call: Call, person_id: str) -> people.Person:
    """Return a person, unless they have changed since the caller saw them."""
    person = existing(call, person_id)
    call.expect_version(shown(call, person).version)
    return person


def shown(call: Call, person: people.Person) -> Person:
    # Not their passes: a walk in between is no reason to refuse a change.
    decided = (
        "name",
        "member_id",
        "consent",
        "agreed",
        "suspended",
        "allowed_in",
        "entry",
        "last_day",
    )
    editable = {key: getattr(person, key) for key in decided}
    counted = ("id", "enrolled_at", "passes", "enrolled_passes", "cards", "two_factor_ready")
    now = call.store.clock.now()
    return Person.model_validate(
        {
            **editable,
            **{key: getattr(person, key) for key in counted},
            "version": version_of(editable),
            "ended": person.has_ended(now),
            "grace_until": person.grace_until if person.in_grace(now) else None,
        }
    )


def _change(store: Store, person: people.Person, changes: PersonChanges) -> None:
    """A field that is sent back as it was is no decision, and must not outrank another door's."""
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
