"""Converting what a site of release 0.1 or 0.2 held into facts, after upgrade.sql has run.

The old tables are sealed with the site key, so only a door can read them. It merges them into its
own gallery, and then sends them back to the site as facts.
"""

import json
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any

from treadid.gallery.facts import Fact, Rank
from treadid.gallery.migrations import old_formats
from treadid.gallery.migrations.old_formats import GALLERY_RANK, forgetting
from treadid.gallery.store import Store
from treadid.site.key import SiteKey
from treadid.site.server import Connection

# The old tables did not say which passes were enrolled together, but their times lie this close.
_ONE_BATCH_S = 2


def convert(
    store: Store, connection: Connection, key: SiteKey, between_people: Callable[[], object]
) -> None:
    """Merge the old tables into a gallery.

    Any number of doors may do this, even at the same time, because all arrive at the same facts.
    """
    old = _OldSite(store, connection, key)
    store.site.merge(([fact] for fact in old.common_facts()), unsent=True)
    for person in connection.execute(
        """SELECT id::text, name, consent, enrolled_at, suspended,
               allowed_in OR lapsed AS allowed_in FROM treadid_old.people"""
    ).fetchall():
        store.site.merge([list(old.facts_of(person))], unsent=True)
        between_people()
    store.site.settle()


class _OldSite:
    """Reads the schema `treadid_old`, and turns its rows into facts."""

    def __init__(self, store: Store, connection: Connection, key: SiteKey) -> None:
        self._store, self._connection, self._key = store, connection, key
        # No door can have seen a later revision, so the site's values outrank a stale door's.
        (site,) = connection.execute("SELECT revision FROM treadid_old.site")
        self._site_rank = Rank(site.revision, 0, GALLERY_RANK.routine + 1)
        self._records = defaultdict(list)
        for record in connection.execute(
            "SELECT kind, id, person_id::text, sealed FROM treadid_old.records"
        ):
            self._records[record.person_id].append(record)

    def common_facts(self) -> list[Fact]:
        """Return the facts that are about no member."""
        gone = self._connection.execute(
            """SELECT id::text FROM treadid_old.forgotten
               UNION SELECT id FROM treadid_old.records WHERE sealed IS NULL"""
        )
        facts = [forgetting(row.id) for row in gone]
        for kind, record_id, content in self._unsealed_records(None):
            facts += old_formats.record_facts(kind, record_id, content, self._rank)
        return facts

    def facts_of(self, person: Any) -> Iterator[Fact]:
        row = person._asdict()
        for field in ("name", "consent"):
            row[field] = self._key.unseal(row[field], field, person.id).decode()
        for kind, record_id, content in self._unsealed_records(person.id):
            if kind == "membership":
                row |= content
            else:
                yield from old_formats.record_facts(kind, record_id, content, self._rank)
        if any(record.sealed is None for record in self._records[person.id]):  # a removed card
            yield old_formats.old_fact(person.id, old_formats.UNKNOWN_CARD, None, Rank())
        passes = self._passes(person.id)
        has_passes = any(not stored.removed for stored in passes)
        yield from old_formats.person_facts(row, has_passes, self._rank)
        yield from self._pass_facts(person.id, passes)

    def _rank(self, topic: str, value: Any) -> Rank:
        return self._site_rank

    def _passes(self, person_id: str) -> list[Any]:
        """Return the rows of a person's passes, without the steps that this door already holds."""
        held = self._store.site.items_of(person_id)
        return self._connection.execute(
            """SELECT id::text, person_id::text, origin, time,
                   coalesce(steps, later_steps) IS NULL AS removed,
                   CASE WHEN id::text <> ALL(%s) THEN coalesce(steps, later_steps) END AS steps
               FROM treadid_old.passes WHERE person_id = %s ORDER BY time, id""",
            (held, person_id),
            binary=True,
        ).fetchall()

    def _pass_facts(self, person_id: str, passes: list[Any]) -> Iterator[Fact]:
        first = None  # the first pass of the enrolment that is being read
        for row in passes:
            is_enrolled = row.origin == "enrolled"
            if is_enrolled and (first is None or row.time - first.time >= _ONE_BATCH_S):
                first = row
            batch = first.id if first and is_enrolled else row.id
            if row.removed or row.steps:
                steps = row.steps and self._key.unseal(row.steps, "steps", person_id, row.id)
                yield old_formats.pass_fact(row._asdict() | {"batch": batch}, steps)

    def _unsealed_records(self, person_id: str | None) -> Iterator[tuple[str, str, Any]]:
        for kind, record_id, _, sealed in self._records[person_id]:
            if sealed is not None:
                yield kind, record_id, json.loads(self._key.unseal(sealed, kind, record_id))
