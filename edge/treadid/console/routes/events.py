"""Routes for the event log, its CSV file and its reviews, and for the other doors of a site."""

from collections.abc import Callable
from datetime import UTC, date
from itertools import chain
from typing import Annotated, Any, Literal, Self
from zoneinfo import ZoneInfo

from fastapi import Query
from fastapi.responses import StreamingResponse
from pydantic import Field, field_validator, model_validator

from treadid.console import readiness
from treadid.console.routes.door import end_lockout
from treadid.console.routing import (
    Call,
    VersionSeen,
    answers_text,
    api_router,
    attachment,
    expect_version,
)
from treadid.console.schemas import (
    Answer,
    Cursor,
    Input,
    Limit,
    Refusal,
    Time,
    TimeSpan,
    version_of,
    with_fields_of,
)
from treadid.gallery.events import Check, EventKind
from treadid.gallery.events import Event as LoggedEvent
from treadid.gallery.store import Store
from treadid.recognition.review import review_event, undo_review
from treadid.service.messages import EXPLANATIONS, event_message
from treadid.site import membership

router = api_router("events")
site_router = api_router("site")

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
# What each value of `only` asks of the log.
_SELECTIONS: dict[Selection | None, dict[str, Any]] = {
    None: {},
    "unreviewed": {"kind": "walk", "reviewed": False},
    "walks": {"results": readiness.CROSSINGS},
    "cards_refused": {"results": ("card_refused",)},
    "cards_unsure": {"results": readiness.UNSURE},
    "missed_or_refused": {"results": readiness.MISSED_OR_REFUSED},
    "misnamed": {"results": ("misnamed", "stranger_named")},
    "strangers_named": {"results": ("stranger_named",)},
    "members_missed": {"results": readiness.MISSED},
    "no_answer": {"results": ("rejected",)},
    "cards": {"kind": "card"},
    "alarms": {"kind": "alarm"},
}

# Fields that an event of this door and one of the whole site both show just as they were logged.
_LOGGED_FIELDS = ("time", "person", "score", "steps", "direction", "reason", "simulated")
# Filters that the log takes under the same name and in the same form.
_PLAIN_FILTERS = {"decision", "search", "simulated", "checked_by", "first_week", "last_week"}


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
    checked_by: Check | None = None
    first_week: date | None = None
    """This and `last_week` select the weeks that `readiness` counts by. Give any day of each."""
    last_week: date | None = None

    def criteria(self, store: Store) -> dict[str, Any]:
        """Return the filters as keyword arguments for a query of the log."""
        return {
            **_SELECTIONS[self.only],
            **self.model_dump(include=_PLAIN_FILTERS),
            "person_id": store.named(self.person).id if self.person else self.person_id,
            **self.in_seconds(),
        }


class Page(Filters):
    before: Cursor | None = None
    limit: Limit = 50
    ids: str | None = Field(default=None, max_length=4000)
    """Only the events with these ids, separated by commas. The filters still apply."""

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
    def _refuse_folders(cls, zone: object, parse: Callable[[object], ZoneInfo]) -> ZoneInfo:
        try:
            return parse(zone)
        except OSError as error:  # older releases of pydantic try to read the folder `Europe`
            raise ValueError("there is no such time zone") from error


class Review(Input):
    person: str | None
    """Who really walked, or null for a stranger."""


@with_fields_of(LoggedEvent, *_LOGGED_FIELDS, "threshold", "crossing", "review", "has_steps")
class Event(Answer):
    id: str | None
    """Null, on the stream, for an event that could not be logged."""
    version: str
    kind: EventKind
    """An attempt is a `walk` if it has a crossing, and else a `card`."""
    decision: Literal["match", "unknown", "rejected"] | None
    """What recognition made of the crossing. Null for a card or an alarm."""
    person_id: str | None
    """Unlike the name, this survives a rename."""
    advice: str | None
    """`reason` as a sentence."""
    door: str | None
    """What the door did. To unlock something, act on `opened`, never on `decision`."""
    panel: str | None
    """What the access panel made of it."""
    claimed: str | None
    """Whose card was shown."""
    actual: str | None
    """Who really walked, by the review."""
    in_template: bool
    """A card or a review added its steps to a template, and they are still in it."""


class Events(Answer):
    events: list[Event]
    before: int | None
    """Send this as `before` to get the next page. Null on the last page."""


def event_of(message: dict[str, Any]) -> Event:
    """Return one of the service's event messages as an answer, which also has a version."""
    version = version_of(message["review"], message["actual"], message["claimed"])
    return Event.model_validate({**message, "version": version})


@router.get("/events")
def list_events(call: Call, query: Annotated[Page, Query()]) -> Events:
    """Events, newest first."""
    events, criteria = call.store.events, query.criteria(call.store)
    if query.ids:
        found = [it for one in query.ids.split(",") for it in events.page(event_id=one, **criteria)]
        return Events(events=list(map(_answer_for, found)), before=None)
    found = events.page(**criteria, before=query.before, limit=query.limit + 1)
    page = found[: query.limit]
    before = page[-1].number if len(found) > len(page) else None
    return Events(events=list(map(_answer_for, page)), before=before)


@router.get("/events.csv", **answers_text("text/csv"))
def export_events(call: Call, query: Annotated[Export, Query()]) -> StreamingResponse:
    """Every event that fits, as UTF-8 CSV. A name that looks like a formula gains a leading `'`."""
    chunks = call.store.events.as_csv(query.zone or UTC, **query.criteria(call.store))
    first = next(chunks)  # read before the answer begins, while a failure can still be explained
    headers = attachment("treadid-events.csv")
    return StreamingResponse(chain([first], chunks), headers=headers, media_type="text/csv")


@router.put("/events/{id}/review")
def review(call: Call, id: str, body: Review, seen: VersionSeen) -> Event:
    """Say who walked. If the steps were kept, they join that person's template, even if unlike it.

    If that person holds the card that was shown, any lock-out of their cards ends.
    """
    with call.store.transaction():
        if _unchanged(call, id, seen).kind not in ("walk", "superseded"):
            raise Refusal(422, "refused", "that event is no walk, so it takes no review")
        event = review_event(call.service.recogniser, id, body.person)
        if event.actual_id and event.actual_id == event.claimed_id:
            end_lockout(call, event.actual_id)
        return _answer_for(event)


@router.delete("/events/{id}/review")
def unreview(call: Call, id: str, seen: VersionSeen) -> Event:
    """Undo a review and what it taught. If there is none, remove what the door learnt by itself."""
    with call.store.transaction():
        return _answer_for(undo_review(call.service.recogniser, _unchanged(call, id, seen).id))


def _answer_for(event: LoggedEvent) -> Event:
    return event_of(event_message(event))


def _unchanged(call: Call, event_id: str, seen: str | None) -> LoggedEvent:
    """Return an event, or refuse if it is gone or has changed since the caller saw it."""
    if (event := call.store.events.get(event_id)) is None:
        raise Refusal(404, "not_found", "that event is not in the log")
    expect_version(seen, _answer_for(event).version)
    return event


@with_fields_of(membership.SiteDoor, "name", "this_door", "revoked", "state")
class SiteDoor(Answer):
    synced_at: Time | None
    age_s: float | None
    """The seconds since it synced. This is right even if the client's clock is wrong."""


class Site(Answer):
    joined: bool = True
    may_open: bool = True
    """False if this door is revoked, or too long out of contact."""
    in_contact: bool = False
    unsent_changes: int = 0
    doors: list[SiteDoor]


@with_fields_of(LoggedEvent, *_LOGGED_FIELDS, "id", "decision", "claimed", "actual", "panel")
class SiteEvent(Answer):
    door: str
    """Where it happened."""
    action: str | None
    """What that door did."""
    kind: str = "walk"
    review: str | None
    advice: str | None
    """`reason` as a sentence."""


class SiteEvents(Answer):
    events: list[SiteEvent]


class Newest(Input):
    limit: Limit = 50


@site_router.get("/doors")
def list_doors(call: Call) -> Site:
    """The site's doors, as of this door's last contact with the server."""
    site = call.service.site
    if (status := site.status()) is None:
        return Site(joined=False, may_open=site.may_open(), doors=[])
    return Site.model_validate(status)


@site_router.get("/doors/events")
def list_events_of_all_doors(call: Call, query: Annotated[Newest, Query()]) -> SiteEvents:
    """The events of all doors, newest first. This asks the site's server."""
    if not call.service.site.joined:
        return SiteEvents(events=[])
    from treadid.site.link import site_events  # needs the `site` extra

    events = [
        {**event, "advice": EXPLANATIONS.get(event["reason"] or event["action"])}
        for event in site_events(call.store, query.limit)
    ]
    return SiteEvents.model_validate({"events": events})
