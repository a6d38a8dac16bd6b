"""Merging the site's new facts into a door's gallery."""

from collections import defaultdict
from collections.abc import Callable
from typing import Any

from treadid.gallery.store import Store
from treadid.site.sealing import SiteKey
from treadid.site.server import Connection

PASSES_A_PAGE = 100  # about 7 MB


def pull_decisions(
    store: Store,
    connection: Connection,
    key: SiteKey,
    seen: int,
    between_people: Callable[[], object],
) -> None:
    """Merge all but the passes after a revision, each person's together.

    They are read in one statement, so that nobody arrives with a card and without their bar.
    """
    by_subject = defaultdict(list)
    for row in connection.execute(
        """SELECT subject, slot, kind, sealed FROM treadid.facts
           WHERE revision > %s AND kind <> 'pass'""",
        (seen,),
        binary=True,
    ):
        by_subject[row.kind == "forgotten", row.subject].append(row)

    def merge(rows: list[Any]) -> None:
        facts = [key.unseal_fact(row.sealed, row.subject, row.slot) for row in rows]
        store.facts.merge(facts, unsent=False)
        between_people()

    # Removals go first and apart, so that they arrive even if another fact has been damaged.
    for removals in (True, False):
        groups = (rows for (is_removal, _), rows in by_subject.items() if is_removal == removals)
        store.db.in_slices(groups, merge)
    store.settle()


def pull_passes(store: Store, connection: Connection, key: SiteKey, seen: int, latest: int) -> int:
    """Merge one page of the passes after `seen`, and return the revision that it reached.

    The decisions up to `latest` must have been merged, since they add the passes' people.
    """
    listed = connection.execute(
        """SELECT subject, slot, revision FROM treadid.facts
           WHERE revision > %s AND revision <= %s AND kind = 'pass' ORDER BY revision LIMIT %s""",
        (seen, latest, PASSES_A_PAGE),
    ).fetchall()
    if lacking := [row.slot for row in listed if _lacks(store, row)]:
        rows = connection.execute(
            "SELECT sealed, subject, slot FROM treadid.facts WHERE slot = ANY(%s)",
            (lacking,),
            binary=True,
        ).fetchall()
        store.db.in_slices(rows, lambda row: store.facts.merge([key.unseal_fact(*row)], False))
    return listed[-1].revision if len(listed) == PASSES_A_PAGE else latest


def _lacks(store: Store, row: Any) -> bool:
    owner = store.facts.owner(row.subject)
    return owner is not None and store.facts.in_slot(owner, row.slot) is None
