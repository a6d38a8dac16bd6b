"""The doors that share this gallery."""

from typing import Literal

from treadid.console.endpoints import Call, Routes
from treadid.console.handling import Answer, Input, Limit, Time
from treadid.service.messages import EXPLANATIONS

route = Routes()


class SiteDoor(Answer):
    name: str
    this_door: bool
    revoked: bool
    synced_at: Time | None
    age_s: float | None
    """The time since it synced, whatever the asker's clock says."""
    state: Literal["in_step", "not_heard_from", "revoked", "offline", "unknown"]


class Site(Answer):
    joined: bool = True
    may_open: bool = True
    """False if this door is revoked, or too long out of contact."""
    in_contact: bool = False
    unsent_changes: int = 0
    doors: list[SiteDoor]


class SiteEvent(Answer):
    id: str
    time: Time
    door: str
    """Where it happened."""
    action: str | None
    """What that door did."""
    kind: str = "walk"
    decision: str | None
    person: str | None
    claimed: str | None
    actual: str | None
    review: str | None
    panel: str | None
    score: float | None
    steps: int
    direction: str | None
    reason: str | None
    advice: str | None
    """`reason` as a sentence."""
    simulated: bool


class SiteEvents(Answer):
    events: list[SiteEvent]


class Newest(Input):
    limit: Limit = 50


@route("GET", "doors")
def list_doors(call: Call) -> Site:
    """The site's doors, as of this door's last contact with the server."""
    site = call.service.site
    if (status := site.status()) is None:
        return Site(joined=False, may_open=site.may_open(), doors=[])
    return Site.model_validate(status)


@route("GET", "doors/events")
def list_events_of_all_doors(call: Call, query: Newest) -> SiteEvents:
    """The events of all doors, newest first. This asks the site's server."""
    if not call.service.site.joined:
        return SiteEvents(events=[])
    from treadid.site.link import site_events  # needs the `site` extra

    events = [
        {**event, "advice": EXPLANATIONS.get(event["reason"] or event["action"])}
        for event in site_events(call.store, query.limit)
    ]
    return SiteEvents.model_validate({"events": events})
