"""Sending a door's facts and events. Sending one twice does no harm."""

import time
from concurrent.futures import Future, ThreadPoolExecutor
from datetime import UTC, datetime
from typing import Any, NamedTuple

from psycopg.types.json import Jsonb

from treadid.gallery.fact_table import Stored
from treadid.gallery.facts import Fact
from treadid.gallery.store import Store
from treadid.site.sealing import SiteKey
from treadid.site.server import Connection

PEOPLE_A_BATCH = 500
# Up to this many unsent facts go all at once, so that a new member arrives with their passes.
SMALL_BATCH = 20
PASSES_A_BATCH = 50  # about 3.5 MB
BATCHES_A_ROUND = 20
ROUND_S = 1  # of sending passes, before the door looks for decisions again
EVENTS_A_BATCH = 500


class Pushed(NamedTuple):
    numbers: list[int]  # of the facts that the site now has, or has a later word than
    revisions: list[int]  # that the site gave out for them


def push_facts(store: Store, connection: Connection, key: SiteKey) -> Pushed:
    """Send some facts. Decisions go first, so that no bar waits behind a large gallery's steps."""
    with store.snapshot():
        decisions = store.facts.unsent_decisions(PEOPLE_A_BATCH)
        with_passes = not decisions or store.facts.count_unsent() <= SMALL_BATCH
        passes = store.facts.unsent_passes(PASSES_A_BATCH * BATCHES_A_ROUND) if with_passes else []
    if not decisions and not passes:
        return Pushed([], [])
    there = _slots_at_site(connection, [stored.fact.slot for stored in passes])
    done = [stored.number for stored in passes if stored.fact.slot in there]
    lacking = [stored for stored in passes if stored.fact.slot not in there]
    batches = [decisions + lacking[:PASSES_A_BATCH]]
    for at in range(PASSES_A_BATCH, len(lacking), PASSES_A_BATCH):
        batches.append(lacking[at : at + PASSES_A_BATCH])
    sent: list[Future[range]] = []
    deadline = time.monotonic() + ROUND_S
    with ThreadPoolExecutor(1) as sender:  # the next batch is read while the server takes this one
        for batch in batches:
            rows = _sealed_rows(store, key, batch)
            if sent:
                sent[-1].result()
                if time.monotonic() > deadline:
                    break
            sent.append(sender.submit(_put, connection, rows))
            done += [stored.number for stored in batch]
    return Pushed(done, [revision for future in sent for revision in future.result()])


def push_events(store: Store, connection: Connection) -> list[dict[str, Any]]:
    """Send one batch, and return it."""
    if events := store.events.unsent(EVENTS_A_BATCH):
        times = (datetime.fromtimestamp(event["time"], UTC).isoformat() for event in events)
        batch = [event | {"time": at} for event, at in zip(events, times, strict=True)]
        connection.execute("SELECT treadid.log_events(%s)", (Jsonb(batch),))
    return events


def _sealed_rows(store: Store, key: SiteKey, batch: list[Stored]) -> list[tuple[Any, ...]]:
    with store.snapshot():
        facts = [store.facts.with_steps(stored) for stored in batch if store.facts.stands(stored)]
    return [
        (fact.slot, fact.subject, _kind(fact), fact.rank.pack(), key.seal_fact(fact))
        for fact in facts
    ]


def _put(connection: Connection, rows: list[tuple[Any, ...]]) -> range:
    """Return the revisions that the site gave out."""
    if not rows:
        return range(0)
    (base,) = connection.execute(
        "SELECT treadid.put_facts(%b::bytea[], %s::text[], %s::text[], %b::bytea[], %b::bytea[])",
        [list(column) for column in zip(*rows, strict=True)],
    ).fetchall()[0]
    return range(base + 1, base + 1 + len(rows))


def _slots_at_site(connection: Connection, slots: list[bytes]) -> set[bytes]:
    """A pass that the site has, or has removed, need not be uploaded."""
    found = "SELECT slot FROM treadid.facts WHERE slot = ANY(%s)"
    return {row.slot for row in connection.execute(found, (slots,))} if slots else set()


def _kind(fact: Fact) -> str:
    """Return all that the server learns of a fact's topic."""
    if fact.steps:
        return "pass"
    if fact.topic == "merged":  # the doors send its facts and events again, as the heir's
        return "forgotten"
    return fact.topic if fact.topic in ("forgotten", "revoked") else "decision"
