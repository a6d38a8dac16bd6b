"""What a door knows of its site without asking the server."""

import time
from dataclasses import dataclass, field

from treadid.gallery.store import Store
from treadid.site.errors import SiteError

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
