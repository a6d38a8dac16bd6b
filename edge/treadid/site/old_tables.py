"""Reading what a site held before its upgrade into a gallery, which then sends it as facts."""

import json
from collections import defaultdict
from collections.abc import Callable, Iterator
from typing import Any

from treadid.gallery import old_formats
from treadid.gallery.facts import Fact, Rank
from treadid.gallery.old_formats import GALLERY_RANK, ONE_BATCH_S, forgetting
from treadid.gallery.store import Store
from treadid.site.key import SiteKey
from treadid.site.server import Connection


def convert(
    store: Store, connection: Connection, key: SiteKey, between_people: Callable[[], object]
) -> None:
    """Any number of doors may do this, at the same time too: they arrive at the same facts."""
    old = _OldSite(store, connection, key)
    store.db.in_slices(old.common_facts(), lambda fact: store.facts.merge([fact]))
    for person in connection.execute(
        """SELECT id::text, name, consent, enrolled_at, suspended,
               allowed_in OR lapsed AS allowed_in FROM treadid_old.people"""
    ).fetchall():
        store.facts.merge(list(old.facts_of(person)))
        between_people()
    store.settle()


class _OldSite:
    def __init__(self, store: Store, connection: Connection, key: SiteKey) -> None:
        self._store, self._connection, self._key = store, connection, key
        # No door can have seen a later revision, so the site's word outranks a stale door's.
        (site,) = connection.execute("SELECT revision FROM treadid_old.site")
        self._site_rank = Rank(site.revision, 0, GALLERY_RANK.routine + 1)
        self._records = defaultdict(list)
        for record in connection.execute(
            "SELECT kind, id, person_id::text, sealed FROM treadid_old.records"
        ):
            self._records[record.person_id].append(record)

    def common_facts(self) -> list[Fact]:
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
        if any(record.sealed is None for record in self._records[person.id]):
            yield old_formats.old_fact(person.id, old_formats.UNKNOWN_CARD, None, Rank())
        passes = self._passes(person.id)
        has_passes = any(not stored.removed for stored in passes)
        yield from old_formats.person_facts(row, has_passes, self._rank)
        yield from self._pass_facts(person.id, passes)

    def _rank(self, topic: str, value: Any) -> Rank:
        return self._site_rank

    def _passes(self, person_id: str) -> list[Any]:
        """Steps that this door holds are not fetched again."""
        held = [stored.fact.item for stored in self._store.facts.about(person_id)]
        return self._connection.execute(
            """SELECT id::text, person_id::text, origin, time,
                   coalesce(steps, later_steps) IS NULL AS removed,
                   CASE WHEN id::text <> ALL(%s) THEN coalesce(steps, later_steps) END AS steps
               FROM treadid_old.passes WHERE person_id = %s ORDER BY time, id""",
            (held, person_id),
            binary=True,
        ).fetchall()

    def _pass_facts(self, person_id: str, passes: list[Any]) -> Iterator[Fact]:
        first = None  # of the enrolment that is being read
        for row in passes:
            if row.origin == "enrolled" and (first is None or row.time - first.time >= ONE_BATCH_S):
                first = row
            batch = first.id if first and row.origin == "enrolled" else row.id
            if row.removed or row.steps:
                steps = row.steps and self._key.unseal(row.steps, "steps", person_id, row.id)
                yield old_formats.pass_fact(row._asdict() | {"batch": batch}, steps)

    def _unsealed_records(self, person_id: str | None) -> Iterator[tuple[str, str, Any]]:
        for kind, record_id, _, sealed in self._records[person_id]:
            if sealed is not None:
                yield kind, record_id, json.loads(self._key.unseal(sealed, kind, record_id))
