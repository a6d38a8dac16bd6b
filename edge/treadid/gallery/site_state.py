"""The gallery's side of syncing with a site: which site, how far it has got, and what is unsent.

`treadid.site` talks to the server. It gets the facts and events to send from `SiteState`, and gives
it the facts that arrive. A "small" fact is any that carries no steps.
"""

import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from treadid.gallery.audit import acting_as
from treadid.gallery.database import Database
from treadid.gallery.events import SELECT_PORTABLE
from treadid.gallery.facts import Fact, StoredFact
from treadid.gallery.merge import Facts

# How far the clock may be behind the last sync. One that was set back further could hide an outage
# of any length.
_CLOCK_SLACK_S = 300


@dataclass(frozen=True)
class Membership:
    """A door's credentials at its site and its progress in syncing: the `site` table's one row."""

    id: str  # the site's
    door: str
    url: str = field(repr=False)
    key: str = field(repr=False)
    seen: int  # the site's revision up to which this door has the small facts
    rounds: int  # of sync, as the server last counted them
    synced_at: float | None  # when this door last had all that the site had
    max_offline_s: float | None
    revoked: int  # 1 if the server has refused this door since then
    passes_seen: int  # the site's revision up to which this door has the passes

    def may_open(self) -> bool:
        """Say whether this door has synced recently enough to trust its gallery."""
        if self.revoked or self.synced_at is None or self.max_offline_s is None:
            return False
        return -_CLOCK_SLACK_S <= time.time() - self.synced_at <= self.max_offline_s


class Round(NamedTuple):
    """What one round of sync achieved. The first five fields are as in `Membership`."""

    seen: int
    passes_seen: int
    rounds: int
    synced_at: float | None  # None if the site still has passes that this door lacks
    max_offline_s: float
    sent_facts: Sequence[int]  # their `StoredFact.number`
    sent_events: Sequence[dict[str, Any]]  # as `unsent_events` gave them


class SiteState:
    """What a gallery stores about its site.

    A method that takes the door's `url` does nothing if the device has since left that site or
    joined with another URL, as another process may do in the middle of a sync.
    """

    def __init__(self, db: Database, facts: Facts) -> None:
        self._db = db
        self._facts = facts

    def membership(self) -> Membership | None:
        """Return None unless this device is a door of a site."""
        rows = self._db.rows("SELECT * FROM site")
        return Membership(*rows[0]) if rows else None

    def join(self, site_id: str, door: str, url: str, key: str) -> bool:
        """Join a site, or take a new name and URL at it. Return False if joined to another."""
        with self._db.writing():
            membership = self.membership()
            if membership is None:
                self._db.insert("site", {"id": site_id, "door": door, "url": url, "key": key})
                self._mark_all_unsent()
            elif membership.id == site_id:
                self._db.run("UPDATE site SET door = ?, url = ?", door, url)
            return membership is None or membership.id == site_id

    def leave(self) -> None:
        """Drop the site's credentials. The people and the log stay."""
        self._db.run("DELETE FROM site")

    def start_over(self, rounds: int) -> None:
        """Arrange to read the whole site again, and to send it all that this gallery holds."""
        with self._db.writing():
            self._db.run("UPDATE site SET seen = 0, passes_seen = 0, rounds = ?", rounds)
            self._mark_all_unsent()

    def note_check_in(self, url: str, rounds: int) -> None:
        """Record the server's count of this door's rounds."""
        with self._db.writing():
            self._db.run("UPDATE site SET rounds = ? WHERE url = ?", rounds, url)

    def note_round(self, url: str, done: Round) -> None:
        """Record how far a round got, and mark what it sent, in one transaction."""
        db = self._db
        progress = "UPDATE site SET seen = ?, passes_seen = ?, rounds = ? WHERE url = ?"
        with db.writing():
            if not db.run(progress, done.seen, done.passes_seen, done.rounds, url):
                return
            if done.synced_at is not None:
                in_step = "UPDATE site SET synced_at = ?, max_offline_s = ?, revoked = 0"
                db.run(in_step, done.synced_at, done.max_offline_s)
            db.run_many("UPDATE facts SET unsent = 0 WHERE number = ?", zip(done.sent_facts))
            db.run_many(
                "UPDATE events SET sent_version = ? WHERE number = ? AND id = ?",
                [(event["version"], event["number"], event["id"]) for event in done.sent_events],
            )

    def note_refusal(self, url: str) -> None:
        """Record that the server refused this door, which stays shut until it syncs again."""
        self._db.run("UPDATE site SET revoked = 1 WHERE url = ? AND NOT revoked", url)

    def is_revoked(self, role: str) -> bool:
        """Say whether this gallery has heard that the door with this login was revoked."""
        return self._facts.current(role, "revoked") is not None

    def note_revoked(self, role: str) -> None:
        """Keep a door's revocation as a fact, so that restoring the server cannot undo it."""
        if not self.is_revoked(role):
            with acting_as("the site's owner", "command"):
                self._facts.change(role, revoked=True)

    def merge(self, groups: Iterable[Iterable[Fact]], *, unsent: bool) -> None:
        """Merge groups of facts, each group whole, in short transactions.

        With `unsent` they will be sent on to the site. Call `settle` after the last new person.
        """
        self._db.in_slices(groups, lambda facts: self._facts.merge(facts, unsent))

    def settle(self) -> None:
        """Finish merging: join the entries that were merged elsewhere, and rename namesakes."""
        self._facts.settle()

    def lacks(self, person_id: str, slot: bytes) -> bool:
        """Say whether a person is in this gallery, but has no fact in a slot."""
        owner = self._facts.owner(person_id)
        return owner is not None and self._facts.in_slot(owner, slot) is None

    def items_of(self, person_id: str) -> list[str]:
        """Return the `Fact.item` of all a person's facts: their passes' ids are among them."""
        return [stored.fact.item for stored in self._facts.about(person_id)]

    def count_unsent(self) -> tuple[int, int]:
        """Return how many facts and how many events the site has yet to be sent."""
        events = self._db.value("SELECT count(*) FROM events WHERE sent_version < version")
        return self.count_unsent_facts(), events

    def count_unsent_facts(self) -> int:
        # Passes and other facts are counted apart, because each has its own partial index.
        count = "SELECT count(*) FROM facts WHERE unsent AND steps_blob"
        return self._db.value(f"SELECT ({count} IS NULL) + ({count} IS NOT NULL)")

    def unsent_small_facts(self, people: int) -> list[StoredFact]:
        """Return the unsent small facts of at most `people` people.

        Facts that belong to no member, such as who was forgotten, are in the first batch.
        """
        unsent = "unsent AND steps_blob IS NULL"
        some = f"SELECT DISTINCT person FROM facts WHERE {unsent} ORDER BY person LIMIT {people}"
        return self._facts.select(f"{unsent} AND person IN ({some})")

    def unsent_passes(self, count: int) -> list[StoredFact]:
        """Return the oldest unsent passes, without their steps."""
        return self._facts.select(
            f"unsent AND steps_blob IS NOT NULL ORDER BY facts.number LIMIT {count}"
        )

    def with_steps(self, batch: Iterable[StoredFact]) -> list[Fact]:
        """Return facts with their steps, leaving out any that was replaced since it was listed."""
        is_there = "SELECT 1 FROM facts WHERE number = ?"
        with self._db.reading():
            return [
                self._facts.with_steps(stored)
                for stored in batch
                if self._db.value(is_there, stored.number)
            ]

    def unsent_events(self, limit: int) -> list[dict[str, Any]]:
        """Return the oldest events that the site lacks, or has in an earlier version."""
        unsent = f"{SELECT_PORTABLE} AND sent_version < version ORDER BY events.number LIMIT ?"
        return list(self._db.records(unsent, limit))

    def _mark_all_unsent(self) -> None:
        self._db.run("UPDATE facts SET unsent = 1 WHERE NOT unsent")
        self._db.run("UPDATE events SET sent_version = 0 WHERE sent_version > 0")
