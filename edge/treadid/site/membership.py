"""What a door knows of its site without asking the server.

What can truly be said of a door and its site, given when the server was last heard.
"""

import time
from dataclasses import asdict, dataclass, field
from typing import Any, Literal, NamedTuple

from treadid.errors import SiteError
from treadid.gallery.clock import iso_time
from treadid.gallery.store import Store

# A clock set back further than this could hide any length of outage.
CLOCK_SLACK_S = 300


@dataclass(frozen=True)
class Membership:
    """The gallery's `site` row."""

    id: str
    door: str
    url: str = field(repr=False)
    key: str = field(repr=False)
    seen: int
    rounds: int
    synced_at: float | None
    max_offline_s: float | None
    revoked: int
    passes_seen: int

    def may_open(self) -> bool:
        """Say whether this door has heard from the site lately enough to trust its gallery."""
        if self.revoked or self.synced_at is None or self.max_offline_s is None:
            return False
        return -CLOCK_SLACK_S <= time.time() - self.synced_at <= self.max_offline_s


def read_membership(store: Store) -> Membership | None:
    rows = store.db.rows("SELECT * FROM site")
    return Membership(*rows[0]) if rows else None


def require_membership(store: Store) -> Membership:
    if (membership := read_membership(store)) is None:
        raise SiteError("this device is not a door of a site. Run: treadid site join URL")
    return membership


def count_unsent(store: Store) -> tuple[int, int]:
    """Return how many changes and how many events the site has yet to hear of."""
    return store.facts.count_unsent(), store.events.count_unsent()


def leave(store: Store) -> None:
    """Stop sharing. The gallery stays as it is."""
    with store.transaction():
        require_membership(store)
        store.db.run("DELETE FROM site")


HEARTBEAT_S = 10.0
SILENCE_S = 6 * HEARTBEAT_S

DoorState = Literal["in_step", "not_heard_from", "revoked", "unknown", "offline"]


class Heard(NamedTuple):
    name: str
    synced_at: float | None
    revoked: bool
    age_s: float | None  # by the server's clock alone, so that no device's clock can skew it


@dataclass(frozen=True)
class RollCall:
    """The server's word on the other doors, at one moment."""

    others: tuple[Heard, ...]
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
        for part in (line, *line["doors"]):
            part["synced_at"] = part["synced_at"] and iso_time(part["synced_at"])
        return line


def site_status(
    store: Store, own: Membership, roll_call: RollCall | None, outage: str | None
) -> SiteStatus:
    """`roll_call` is the latest that was taken, and `outage` what has gone wrong since."""
    since_s = time.monotonic() - roll_call.taken_at if roll_call else 0.0
    in_contact = roll_call is not None and outage is None and since_s < SILENCE_S
    age_s = own.synced_at and max(time.time() - own.synced_at, 0)
    state = _state(bool(own.revoked), age_s, None if in_contact else "offline")
    doors = [SiteDoor(own.door, own.synced_at, bool(own.revoked), True, age_s, state)]
    for name, synced_at, revoked, age_s in roll_call.others if roll_call else ():
        state = _state(revoked, age_s, None if in_contact else "unknown")
        later_s = None if age_s is None else age_s + since_s
        doors.append(SiteDoor(name, synced_at, revoked, False, later_s, state))
    unsent = count_unsent(store)
    return SiteStatus(own.door, in_contact, outage, own.synced_at, own.may_open(), *unsent, doors)


def _state(revoked: bool, age_s: float | None, out_of_contact: DoorState | None) -> DoorState:
    if revoked:
        return "revoked"
    if out_of_contact:
        return out_of_contact
    return "in_step" if age_s is not None and age_s < SILENCE_S else "not_heard_from"
