"""A door's membership of its site, and its status, worked out without asking the server."""

import time
from dataclasses import asdict, dataclass, field
from typing import Any, Literal

from treadid.errors import SiteError
from treadid.gallery.clock import iso_time
from treadid.gallery.site_state import Membership
from treadid.gallery.store import Store

HEARTBEAT_S = 10.0  # a door syncs this often even if nothing has changed
_SILENCE_S = 6 * HEARTBEAT_S  # a door that has not synced for this long is no longer in step

DoorState = Literal["in_step", "not_heard_from", "revoked", "unknown", "offline"]


@dataclass(frozen=True)
class DoorReports:
    """What the server said about all the other doors, at one moment."""

    # Each door's name, when it synced, whether it is revoked, and how many seconds ago it synced.
    # That age is by the server's clock alone, so no device's clock can skew it.
    others: list[tuple[str, float | None, bool, float | None]]
    taken_at: float = field(default_factory=time.monotonic)


@dataclass(frozen=True)
class SiteDoor:
    name: str
    synced_at: float | None
    revoked: bool
    this_door: bool
    age_s: float | None
    state: DoorState


@dataclass(frozen=True)
class SiteStatus:
    door: str
    in_contact: bool
    fault: str | None
    synced_at: float | None
    may_open: bool
    unsent_changes: int
    unsent_events: int
    doors: list[SiteDoor]  # this one first

    def as_dict(self) -> dict[str, Any]:
        """Return the fields of a `--json` line."""
        line: dict[str, Any] = {"joined": True, **asdict(self)}
        for entry in (line, *line["doors"]):
            entry["synced_at"] = entry["synced_at"] and iso_time(entry["synced_at"])
        return line


def require_membership(store: Store) -> Membership:
    """Return this device's membership, or raise SiteError if it has joined no site."""
    if (membership := store.site.membership()) is None:
        raise SiteError("this device is not a door of a site. Run: treadid site join URL")
    return membership


def leave(store: Store) -> None:
    """Leave the site. The gallery keeps its people and its log."""
    with store.transaction():
        require_membership(store)
        store.site.leave()


def site_status(
    store: Store, own: Membership, reports: DoorReports | None, outage: str | None
) -> SiteStatus:
    """Return the state of this door and the others.

    `reports` is the latest that the server gave, and `outage` what has gone wrong since.
    """
    since_s = time.monotonic() - reports.taken_at if reports else 0.0
    in_contact = reports is not None and outage is None and since_s < _SILENCE_S
    age_s = own.synced_at and max(time.time() - own.synced_at, 0)
    state = _state(bool(own.revoked), age_s, None if in_contact else "offline")
    doors = [SiteDoor(own.door, own.synced_at, bool(own.revoked), True, age_s, state)]
    for name, synced_at, revoked, age_s in reports.others if reports else ():
        state = _state(revoked, age_s, None if in_contact else "unknown")
        later_s = None if age_s is None else age_s + since_s
        doors.append(SiteDoor(name, synced_at, revoked, False, later_s, state))
    unsent = store.site.count_unsent()
    return SiteStatus(own.door, in_contact, outage, own.synced_at, own.may_open(), *unsent, doors)


def _state(revoked: bool, age_s: float | None, out_of_contact: DoorState | None) -> DoorState:
    if revoked:
        return "revoked"
    if out_of_contact:
        return out_of_contact
    return "in_step" if age_s is not None and age_s < _SILENCE_S else "not_heard_from"
