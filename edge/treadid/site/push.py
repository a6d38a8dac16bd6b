"""Sending a door's facts and events. Sending one twice does no harm."""

from datetime import UTC, datetime
from typing import Any, NamedTuple

from psycopg.types.json import Jsonb

from treadid.gallery.facts import Fact
from treadid.gallery.store import Store
from treadid.site.sealing import SiteKey
from treadid.site.server import Connection

PEOPLE_A_BATCH = 500
SMALL_BATCH = 20  # so few facts go together, so that a new member arrives with their passes
PASSES_A_BATCH = 100  # about 7 MB
EVENTS_A_BATCH = 500


class Pushed(NamedTuple):
    numbers: list[int]  # of the facts that the site now has, or has a later word than
    revisions: range  # that the site gave out for them


def push_facts(store: Store, connection: Connection, key: SiteKey) -> Pushed:
    """Send one batch. Decisions go first, so that no bar waits behind a large gallery's steps."""
    with store.snapshot():
        unsent = store.facts.unsent_decisions(PEOPLE_A_BATCH)
        if not unsent or store.facts.count_unsent() <= SMALL_BATCH:
            unsent += store.facts.unsent_passes(PASSES_A_BATCH)
    there = _slots_at_site(connection, [one.fact.slot for one in unsent if one.steps_blob])
    with store.snapshot():
        lacking = (stored for stored in unsent if stored.fact.slot not in there)
        facts = [store.facts.with_steps(one) for one in lacking if store.facts.stands(one)]
    numbers = [stored.number for stored in unsent]
    if not facts:
        return Pushed(numbers, range(0))
    rows = [
        (fact.slot, fact.subject, _kind(fact), fact.rank.pack(), key.seal_fact(fact))
        for fact in facts
    ]
    (base,) = connection.execute(
        "SELECT treadid.put_facts(%b::bytea[], %s::text[], %s::text[], %b::bytea[], %b::bytea[])",
        [list(column) for column in zip(*rows, strict=True)],
    ).fetchall()[0]
    return Pushed(numbers, range(base + 1, base + 1 + len(facts)))


def push_events(store: Store, connection: Connection) -> list[dict[str, Any]]:
    """Send one batch, and return it."""
    if events := store.events.unsent(EVENTS_A_BATCH):
        times = (datetime.fromtimestamp(event["time"], UTC).isoformat() for event in events)
        batch = [event | {"time": time} for event, time in zip(events, times, strict=True)]
        connection.execute("SELECT treadid.log_events(%s)", (Jsonb(batch),))
    return events


def _slots_at_site(connection: Connection, slots: list[bytes]) -> set[bytes]:
    """A pass that the site has, or has removed, need not be uploaded."""
    found = "SELECT slot FROM treadid.facts WHERE slot = ANY(%s)"
    return {row.slot for row in connection.execute(found, (slots,))} if slots else set()


def _kind(fact: Fact) -> str:
    """Return all that the server learns of a fact's topic."""
    if fact.steps:
        return "pass"
    return fact.topic if fact.topic in ("forgotten", "revoked") else "decision"
