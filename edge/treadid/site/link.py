"""A door's connection to its site: joining, and rounds of sync.

Each fact on the server takes the site's next revision and sends a NOTIFY. A door that hears one,
or has heard nothing for a while, merges all above the last revision it saw and sends its own news.

Merging the site's new facts into a door's gallery.

Sending a door's facts and events. Sending one twice does no harm.

Reading the events of all doors.
"""

import os
import time
import uuid
from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from typing import Any, NamedTuple, Self
from urllib.parse import quote

from psycopg.types.json import Jsonb

from treadid.errors import GalleryBusy, SiteError
from treadid.files import locked
from treadid.gallery import erasure
from treadid.gallery.clock import iso_time
from treadid.gallery.facts import Fact, Stored
from treadid.gallery.store import Store
from treadid.site import old_tables, server
from treadid.site.key import SiteKey
from treadid.site.membership import (
    Heard,
    RollCall,
    SiteStatus,
    count_unsent,
    read_membership,
    require_membership,
    site_status,
)
from treadid.site.server import Connection, Refused, Revoked, explained, read_site


def join(store: Store, url: str, key: SiteKey) -> None:
    """Make this device a door, or give a door a new URL. A failure changes nothing."""
    with server.explained(as_door=True), server.connect(url) as connection:
        site, door = _greet(connection, key)
        url = url.strip()
        # These came from this user's environment, which the service will not have.
        from_environment = {
            "password": connection.info.password,
            "sslmode": os.environ.get("PGSSLMODE"),
            "sslrootcert": os.environ.get("PGSSLROOTCERT"),
        }
        for name, value in from_environment.items():
            if value and name not in server.parse_url(url):
                url += f"{'&' if '?' in url else '?'}{name}={quote(value, safe='')}"
    with store.transaction():
        membership = read_membership(store)
        if membership is None:
            row = {"id": str(site.id), "door": door.name, "url": url, "key": key.hex_digits}
            store.db.insert("site", row)
            _offer_everything(store)
        elif membership.id == str(site.id):
            store.db.run("UPDATE site SET door = ?, url = ?", door.name, url)
        else:
            raise SiteError("this device is a door of another site. First run: treadid site leave")


class Link:
    """One connection, for one thread."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self.membership = require_membership(store)
        self.key = SiteKey(self.membership.key)
        self._role = server.parse_url(self.membership.url).get("user", "")
        self._has_converted = False
        with self._noting_refusal():
            if store.facts.current(self._role, "revoked"):  # whatever a restored server would say
                raise Revoked(server.REVOKED)
            self.connection = server.connect(self.membership.url)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.connection.close()

    def sync(self, between_steps: Callable[[], object] = lambda: None) -> None:
        """Exchange batches until neither side has more. A kill at any moment loses nothing."""
        lock = self._store.home / "site.lock"
        if not lock.exists():
            lock.touch(0o644)
        try:
            with locked(lock), self._noting_refusal(), server.explained(as_door=True):
                while self._round(between_steps):
                    between_steps()
        finally:
            with suppress(GalleryBusy):  # it stays due, for the next round
                erasure.wipe(self._store.db, wait_s=0.5)

    def sync_naming_changes(self, between_steps: Callable[[], object]) -> list[tuple[str, str]]:
        """As `sync`. Return the old and the new name of everyone here whom that renamed."""
        names = {person.id: person.name for person in self._store.people()}
        self.sync(between_steps)
        changes = ((names.get(now.id, now.name), now.name) for now in self._store.people())
        return [(before, now) for before, now in changes if before != now]

    def listen(self) -> None:
        with server.explained(as_door=True):
            self.connection.execute(f"LISTEN {server.CHANNEL}")

    def wait_for_news(self, timeout_s: float) -> bool:
        """Return whether the site has changed since the last call. Call `listen` first."""
        with server.explained(as_door=True):
            return bool(list(self.connection.notifies(timeout=timeout_s, stop_after=1)))

    def roll_call(self) -> RollCall:
        with server.explained(as_door=True):
            server.read_site(self.connection)
            rows = self.connection.execute(
                """SELECT name, extract(epoch FROM synced_at)::float8, revoked,
                       extract(epoch FROM now() - synced_at)::float8 AS age_s
                   FROM treadid.doors WHERE role <> session_user ORDER BY revoked, name"""
            ).fetchall()
        return RollCall(tuple(Heard(*row) for row in rows))

    def has_work(self) -> bool:
        """Return whether anything here can be sent."""
        return any(count_unsent(self._store))

    def is_current(self) -> bool:
        """Return False once the device has left, or joined with another URL."""
        membership = read_membership(self._store)
        return membership is not None and membership.url == self.membership.url

    def _round(self, between_steps: Callable[[], object]) -> bool:
        """Move one batch of each kind, and return whether there may be more."""
        store, connection, key = self._store, self.connection, self.key
        if not self.is_current():
            raise SiteError("this device left its site, or joined anew, during the sync. Try again")
        asked_at = time.time()
        site, door = _greet(connection, key)
        store.clock.note(site.time)
        own = require_membership(store)
        if door.rounds < own.rounds or site.revision < own.seen:
            self._start_over(door.rounds)
            return True
        self._remember_revoked_doors()
        if own.seen < site.revision:
            self._note({"rounds": self._check_in(caught_up=False)})
            pull_decisions(store, connection, key, own.seen, between_steps)
        if site.has_old_tables and not self._has_converted:
            old_tables.convert(store, connection, key, between_steps)
            self._has_converted = True
        passes_seen = pull_passes(store, connection, key, own.passes_seen, site.revision)
        if caught_up := passes_seen == site.revision:
            store.cards.ensure_key()  # before two doors could each make their own
        pushed, events = push_facts(store, connection, key), push_events(store, connection)
        if site.has_old_tables and not pushed.numbers:
            connection.execute("SELECT treadid.drop_old_tables()")
        seen = site.revision
        if pushed.revisions and pushed.revisions[-1] == seen + len(pushed.revisions):
            seen = pushed.revisions[-1]  # nobody else wrote, so there is nothing to read back
            passes_seen = seen if caught_up else passes_seen
        progress: dict[str, Any] = {
            "seen": seen,
            "passes_seen": passes_seen,
            "rounds": self._check_in(caught_up),
        }
        if caught_up:
            progress |= {"synced_at": asked_at, "max_offline_s": site.max_offline_s, "revoked": 0}
        with store.db.writing():
            if self._note(progress):
                store.facts.mark_sent(pushed.numbers)
                store.events.mark_sent(events)
        return bool(pushed.numbers or events or not caught_up)

    def _check_in(self, caught_up: bool) -> int:
        """Have the server count a round, before this door takes it to hold anything new.

        If the server is then restored to any earlier moment, it has counted fewer than this door.
        """
        confirmed = datetime.fromtimestamp(self._store.clock.read().confirmed, UTC)
        counted = self.connection.execute("SELECT treadid.check_in(%s, %s)", (caught_up, confirmed))
        return counted.fetchall()[0][0]

    def _note(self, progress: dict[str, Any]) -> bool:
        """Return False if the device has left the site meanwhile."""
        columns, url = ", ".join(f"{name} = ?" for name in progress), self.membership.url
        with self._store.db.writing():
            changed = self._store.db.run(
                f"UPDATE site SET {columns} WHERE url = ?", *progress.values(), url
            )
        return changed > 0

    def _start_over(self, rounds: int) -> None:
        """The server was restored from a backup: give it back all that this door knows."""
        with self._store.transaction():
            self._store.db.run("UPDATE site SET seen = 0, passes_seen = 0, rounds = ?", rounds)
            _offer_everything(self._store)

    def _remember_revoked_doors(self) -> None:
        for (role,) in self.connection.execute("SELECT role FROM treadid.doors WHERE revoked"):
            self._remember_revoked(role)

    def _remember_revoked(self, role: str) -> None:
        facts = self._store.facts
        if facts.current(role, "revoked") is None:
            with self._store.acting_as("the site's owner", "command"):
                facts.decide(role, revoked=True)

    @contextmanager
    def _noting_refusal(self) -> Iterator[None]:
        try:
            yield
        except Refused as refusal:
            shut = "UPDATE site SET revoked = 1 WHERE url = ? AND NOT revoked"
            self._store.db.run(shut, self.membership.url)
            if isinstance(refusal, Revoked) and self._role:
                self._remember_revoked(self._role)
            raise


def _greet(connection: server.Connection, key: SiteKey) -> tuple[Any, Any]:
    """Return the site's row and this door's."""
    site = server.read_site(connection)
    door = connection.execute("SELECT * FROM treadid.doors WHERE role = session_user").fetchone()
    if door is None:
        raise SiteError("that URL is not a door's. Use the one that `treadid site add-door` prints")
    if door.revoked:
        raise Revoked(server.REVOKED)
    if site.key_fingerprint != key.fingerprint:
        raise SiteError(
            "that is not this site's key. Use the file that `treadid site create` wrote"
        )
    return site, door


def _offer_everything(store: Store) -> None:
    store.facts.mark_all_unsent()
    store.events.mark_all_unsent()


def ask_status(store: Store) -> SiteStatus:
    """Return a joined door's state, with what the server says now."""
    try:
        with Link(store) as link:
            roll_call = link.roll_call()
    except SiteError as error:
        return site_status(store, require_membership(store), None, str(error))
    return site_status(store, require_membership(store), roll_call, None)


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


def site_events(store: Store, limit: int) -> Iterator[dict[str, Any]]:
    """Yield the newest events first. The server has no names, so they come from this gallery."""
    names = {person.id: person.name for person in store.people()}
    with Link(store) as link, explained(as_door=True):
        read_site(link.connection)
        for row in link.connection.cursor().stream(
            """SELECT id::text, time, doors.name AS door, decision, person_id::text AS person,
                   claimed_id::text AS claimed, actual_id::text AS actual, review, score, steps,
                   direction, reason, action, simulated, kind, panel
               FROM treadid.events JOIN treadid.doors ON role = door
               ORDER BY time DESC LIMIT %s""",
            (limit,),
        ):
            event = row._asdict() | {"time": row.time.isoformat(timespec="milliseconds")}
            for column in ("person", "claimed", "actual"):
                event[column] = names.get(event[column], event[column])
            yield event


def events_elsewhere(store: Store, person_id: str) -> list[dict[str, Any]]:
    """Return the site's events of one person that this door lacks, without other people's ids."""
    with Link(store) as link, explained(as_door=True):
        read_site(link.connection)
        rows = link.connection.execute(
            """SELECT id::text, time, doors.name AS door, kind, decision,
                   person_id IS NOT DISTINCT FROM %(who)s AS named,
                   claimed_id IS NOT DISTINCT FROM %(who)s AS claimed,
                   review, score, direction, reason, action, panel
               FROM treadid.events JOIN treadid.doors ON role = door
               WHERE %(who)s IN (person_id, claimed_id, actual_id, withheld_id)""",
            {"who": uuid.UUID(person_id)},
        ).fetchall()
    events = []
    for row in rows:
        event = row._asdict()
        if store.events.get(event.pop("id")) is None:
            events.append(event | {"time": iso_time(row.time.timestamp()), "walk": None})
    return events
