"""The event log: pages, CSV, and the operator's reviews."""

import asyncio
from collections.abc import Callable
from datetime import UTC, date
from typing import Any, Literal, Self
from zoneinfo import ZoneInfo

from aiohttp import web
from pydantic import Field, field_validator, model_validator

from treadid.console import readiness
from treadid.console.endpoints import Call, Routes
from treadid.console.handling import (
    STALL_S,
    Answer,
    Cursor,
    Input,
    Limit,
    Refusal,
    Time,
    TimeSpan,
    attachment,
    version_of,
)
from treadid.console.routes.door import end_lockout
from treadid.console.spreadsheets import event_chunks
from treadid.gallery import events
from treadid.gallery.store import Store
from treadid.recognition.review import review_event, undo_review
from treadid.service.messages import event_message

Selection = Literal[
    "walks",
    "unreviewed",
    "cards_refused",
    "cards_unsure",
    "missed_or_refused",
    "misnamed",
    "strangers_named",
    "members_missed",
    "no_answer",
    "cards",
    "alarms",
]
SELECTIONS: dict[Selection | None, dict[str, Any]] = {
    None: {},
    "unreviewed": {"kind": "walk", "reviewed": False},
    "walks": {"outcomes": readiness.WALKS},
    "cards_refused": {"outcomes": ("card_refused",)},
    "cards_unsure": {"outcomes": readiness.UNSURE},
    "missed_or_refused": {"outcomes": readiness.MISSED_OR_REFUSED},
    "misnamed": {"outcomes": ("misnamed", "stranger_named")},
    "strangers_named": {"outcomes": ("stranger_named",)},
    "members_missed": {"outcomes": readiness.MISSED},
    "no_answer": {"outcomes": ("rejected",)},
    "cards": {"kind": "card"},
    "alarms": {"kind": "alarm"},
}

AS_THEY_ARE = {"decision", "search", "simulated", "checked_by", "first_week", "last_week"}

route = Routes()


class Filters(TimeSpan):
    decision: Literal["match", "unknown", "rejected"] | None = None
    only: Selection | None = None
    person: str | None = None
    """The name of who walked: as reviewed, or else as named or claimed."""
    person_id: str | None = None
    """Their id, in place of their name."""
    search: str | None = None
    """Part of their name. Case and accents do not matter."""
    simulated: bool | None = None
    checked_by: events.Check | None = None
    first_week: date | None = None
    """With `last_week`, the weeks that `readiness` counts by, each given by any day in it."""
    last_week: date | None = None

    def criteria(self, store: Store) -> dict[str, Any]:
        return {
            **SELECTIONS[self.only],
            **self.model_dump(include=AS_THEY_ARE),
            "person_id": store.named(self.person).id if self.person else self.person_id,
            **self.in_seconds(),
        }


class Page(Filters):
    before: Cursor | None = None
    limit: Limit = 50
    ids: str | None = Field(default=None, max_length=4000)
    """The events with these ids, with commas between, if they fit the filters."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.ids and self.model_fields_set & {"before", "limit"}:
            raise ValueError("ids takes no other parameter than the filters")
        return self


class Export(Filters):
    zone: ZoneInfo | None = None
    """The time zone of `time`, as in `Europe/Oslo`. By default UTC."""

    @field_validator("zone", mode="wrap")
    @classmethod
    def _is_no_folder(cls, zone: object, parse: Callable[[object], ZoneInfo]) -> ZoneInfo:
        try:
            return parse(zone)
        except OSError as error:  # as for `Europe`, under older releases of pydantic
            raise ValueError("there is no such time zone") from error


class Review(Input):
    person: str | None
    """Who really walked, or null for a stranger."""


class Event(Answer):
    id: str | None
    """Null, on the stream, for an event that could not be logged."""
    version: str
    time: Time
    kind: events.EventKind
    """An attempt is a `walk` if it has a crossing, and else a `card`."""
    decision: Literal["match", "unknown", "rejected"] | None
    """About the crossing, so null for a card or an alarm."""
    person: str | None
    person_id: str | None
    """Unlike the name, this survives a rename."""
    score: float | None
    threshold: float | None
    steps: int
    crossing: int
    direction: str | None
    reason: str | None
    advice: str | None
    """`reason` as a sentence."""
    simulated: bool
    door: str | None
    """What the door did. To unlock something, act on `opened`, never on `decision`."""
    panel: str | None
    """What the access panel made of it."""
    claimed: str | None
    """Whose card was shown."""
    review: Literal["confirmed", "corrected"] | None
    actual: str | None
    """Who really walked, by the review."""
    has_steps: bool
    in_template: bool
    """Its steps were learnt, by a card or a review, and have not been taken out since."""


class Events(Answer):
    events: list[Event]
    before: int | None
    """Asks for the next page, if there is one."""


def event_of(message: dict[str, Any]) -> Event:
    version = version_of(message["review"], message["actual"], message["claimed"])
    return Event.model_validate({**message, "version": version})


@route("GET", "events")
def list_events(call: Call, query: Page) -> Events:
    """Events, newest first."""
    events, criteria = call.store.events, query.criteria(call.store)
    if query.ids:
        found = [it for one in query.ids.split(",") for it in events.page(event_id=one, **criteria)]
        return Events(events=list(map(_shown, found)), before=None)
    found = events.page(**criteria, before=query.before, limit=query.limit + 1)
    page = found[: query.limit]
    before = page[-1].number if len(found) > len(page) else None
    return Events(events=list(map(_shown, page)), before=before)


@route("GET", "events.csv", gives=str, media="text/csv")
async def export_events(call: Call, query: Export) -> web.StreamResponse:
    """All such events, as UTF-8 CSV. A name that looks like a formula gains a leading `'`."""
    criteria = await asyncio.to_thread(query.criteria, call.store)
    chunks = event_chunks(call.store.events, criteria, query.zone or UTC)
    chunk = await asyncio.to_thread(next, chunks, b"")  # while a failure can still be answered
    response = web.StreamResponse(headers=attachment("treadid-events.csv"))
    response.content_type, response.charset = "text/csv", "utf-8"
    await response.prepare(call.request)
    while chunk:
        async with asyncio.timeout(STALL_S):
            await response.write(chunk)
        chunk = await asyncio.to_thread(next, chunks, b"")
    return response


@route("PUT", "events/{id}/review", versioned=True)
def review(call: Call, id: str, body: Review) -> Event:
    """Say who walked. The steps, if kept, join that person's template, however unlike it.

    If it was the holder of the card that was shown, a lock-out of their cards ends.
    """
    with call.store.transaction():
        if _unchanged(call, id).kind not in ("walk", "superseded"):
            raise Refusal(422, "refused", "that event is no walk, so it takes no review")
        event = review_event(call.service.recogniser, id, body.person)
        if event.actual_id and event.actual_id == event.claimed_id:
            end_lockout(call, event.actual_id)
        return _shown(event)


@route("DELETE", "events/{id}/review", versioned=True)
def unreview(call: Call, id: str) -> Event:
    """Undo a review, and what it taught. Without one, take out what the door learnt here."""
    with call.store.transaction():
        return _shown(undo_review(call.service.recogniser, _unchanged(call, id).id))


def _shown(event: events.Event) -> Event:
    return event_of(event_message(event))


def _unchanged(call: Call, event_id: str) -> events.Event:
    if (event := call.store.events.get(event_id)) is None:
        raise Refusal(404, "not_found", "that event is not in the log")
    call.expect_version(_shown(event).version)
    return event
