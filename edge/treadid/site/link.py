"""A door's connection to its site: joining, syncing, and reading the log of all doors.

Each fact that the server stores takes the site's next revision number, and sends a NOTIFY. A door
syncs when it hears one, and also at intervals. In each round it pulls the facts above the last
revision that it saw, and then pushes its own unsent facts and events. Sending one twice does no
harm.

Passes are large, so they travel in batches of their own, after all the other, "small" facts.
"""

import os
import time
import uuid
from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import Any, NamedTuple, Self
from urllib.parse import quote

from psycopg.types.json import Jsonb

from treadid.errors import SiteError
from treadid.files import locked
from treadid.gallery.clock import iso_time
from treadid.gallery.facts import Fact, StoredFact
from treadid.gallery.site_state import Round
from treadid.gallery.store import Store
from treadid.site import server, upgrade
from treadid.site.key import SiteKey
from treadid.site.membership import DoorReports, SiteStatus, require_membership, site_status
from treadid.site.server import Connection, Refused, Revoked

PASSES_A_PAGE = 100  # about 7 MB
PEOPLE_A_BATCH = 500
# Up to this many unsent facts go all at once, so that a new member arrives with their passes.
SMALL_BATCH = 20
PASSES_A_BATCH = 50  # about 3.5 MB
_BATCHES_A_ROUND = 20
_ROUND_S = 1  # the time spent sending passes before the door looks for news again
EVENTS_A_BATCH = 500


class _Pushed(NamedTuple):
    """What `_push_facts` achieved."""

    numbers: list[int]  # of the facts that need not be sent again
    revisions: list[int]  # that the site gave to those that were uploaded


def join(store: Store, url: str, key: SiteKey) -> None:
    """Make this device a door of a site, or give a door a new URL. A failure changes nothing."""
    with server.explained(as_door=True), server.connect(url) as connection:
        site, door = _greet(connection, key)
        url = url.strip()
        # Store in the URL what came from this user's environment, which the service will not have.
        from_environment = {
            "password": connection.info.password,
            "sslmode": os.environ.get("PGSSLMODE"),
            "sslrootcert": os.environ.get("PGSSLROOTCERT"),
        }
        for name, value in from_environment.items():
            if value and name not in server.parse_url(url):
                url += f"{'&' if '?' in url else '?'}{name}={quote(value, safe='')}"
    if not store.site.join(str(site.id), door.name, url, key.hex_digits):
        raise SiteError("this device is a door of another site. First run: treadid site leave")


class Link:
    """A door's open connection to its site, for use by one thread."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self.membership = require_membership(store)
        self._key = SiteKey(self.membership.key)
        self._role = server.parse_url(self.membership.url).get("user", "")
        self._has_converted = False
        with self._noting_refusal():
            if store.site.is_revoked(self._role):  # a server restored from a dump may not know
                raise Revoked(server.REVOKED)
            self.connection = server.connect(self.membership.url)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.connection.close()

    def sync(self, between_steps: Callable[[], object] = lambda: None) -> None:
        """Run rounds until neither side has more. A kill at any moment loses nothing.

        `between_steps` is called often, to show progress. It may raise to stop the sync.
        """
        lock = self._store.home / "site.lock"
        if not lock.exists():
            lock.touch(0o644)
        try:
            with locked(lock), self._noting_refusal(), server.explained(as_door=True):
                while self._round(between_steps):
                    between_steps()
        finally:
            self._store.finish_erasures(wait_s=0.5)

    def sync_naming_changes(self, between_steps: Callable[[], object]) -> list[tuple[str, str]]:
        """As `sync`, and return the old and the new name of each person whom it renamed."""
        names = {person.id: person.name for person in self._store.people()}
        self.sync(between_steps)
        changes = ((names.get(now.id, now.name), now.name) for now in self._store.people())
        return [(before, now) for before, now in changes if before != now]

    def listen(self) -> None:
        """Ask the server to announce changes, for `wait_for_news`."""
        with server.explained(as_door=True):
            self.connection.execute(f"LISTEN {server.CHANNEL}")

    def wait_for_news(self, timeout_s: float) -> bool:
        """Return whether the site has changed since the last call. Call `listen` first."""
        with server.explained(as_door=True):
            return bool(list(self.connection.notifies(timeout=timeout_s, stop_after=1)))

    def door_reports(self) -> DoorReports:
        """Ask the server when each of the other doors last synced."""
        with server.explained(as_door=True):
            server.read_site(self.connection)
            rows = self.connection.execute(
                """SELECT name, extract(epoch FROM synced_at)::float8, revoked,
                       extract(epoch FROM now() - synced_at)::float8 AS age_s
                   FROM treadid.doors WHERE role <> session_user ORDER BY revoked, name"""
            ).fetchall()
        return DoorReports(rows)

    def has_work(self) -> bool:
        """Return whether this door has anything to send."""
        return any(self._store.site.count_unsent())

    def is_current(self) -> bool:
        """Return False once the device has left, or joined with another URL."""
        membership = self._store.site.membership()
        return membership is not None and membership.url == self.membership.url

    def _round(self, between_steps: Callable[[], object]) -> bool:
        """Pull and push one batch of each kind, and return whether there may be more."""
        store, connection, key = self._store, self.connection, self._key
        if not self.is_current():
            raise SiteError("this device left its site, or joined anew, during the sync. Try again")
        asked_at = time.time()
        site, door = _greet(connection, key)
        store.clock.note(site.time)
        own = require_membership(store)
        if door.rounds < own.rounds or site.revision < own.seen:
            store.site.start_over(door.rounds)  # the server was restored from a dump
            return True
        for (role,) in connection.execute("SELECT role FROM treadid.doors WHERE revoked"):
            store.site.note_revoked(role)
        if own.seen < site.revision:
            store.site.note_check_in(self.membership.url, self._check_in(caught_up=False))
            self._pull_small_facts(own.seen, between_steps)
        if site.has_old_tables and not self._has_converted:
            upgrade.convert(store, connection, key, between_steps)
            self._has_converted = True
        passes_seen = self._pull_passes(own.passes_seen, site.revision)
        if caught_up := passes_seen == site.revision:
            store.cards.ensure_key()  # share a card key now, before two doors each make one
        pushed, events = self._push_facts(), self._push_events()
        if site.has_old_tables and not pushed.numbers:  # their content is all at the site as facts
            connection.execute("SELECT treadid.drop_old_tables()")
        seen = site.revision
        if pushed.revisions and pushed.revisions[-1] == seen + len(pushed.revisions):
            seen = pushed.revisions[-1]  # nobody else wrote, so there is nothing to read back
            passes_seen = seen if caught_up else passes_seen
        done = Round(
            seen=seen,
            passes_seen=passes_seen,
            rounds=self._check_in(caught_up),
            synced_at=asked_at if caught_up else None,
            max_offline_s=site.max_offline_s,
            sent_facts=pushed.numbers,
            sent_events=events,
        )
        store.site.note_round(self.membership.url, done)
        return bool(pushed.numbers or events or not caught_up)

    def _pull_small_facts(self, seen: int, between_people: Callable[[], object]) -> None:
        """Merge every fact after the revision `seen`, except the passes.

        One statement reads them all, and each person's are merged together. So nobody can arrive
        with their card but without the bar that was put on them.
        """
        forgettings: dict[str, list[Any]] = defaultdict(list)
        others: dict[str, list[Any]] = defaultdict(list)
        for row in self.connection.execute(
            """SELECT subject, slot, kind, sealed FROM treadid.facts
               WHERE revision > %s AND kind <> 'pass'""",
            (seen,),
            binary=True,
        ):
            (forgettings if row.kind == "forgotten" else others)[row.subject].append(row)

        def unsealed(rows: list[Any]) -> Iterator[Fact]:
            yield from (self._key.unseal_fact(row.sealed, row.subject, row.slot) for row in rows)
            between_people()

        # Forgettings go first and by themselves, so that a damaged fact cannot keep them out.
        for by_subject in (forgettings, others):
            self._store.site.merge(map(unsealed, by_subject.values()), unsent=False)
        self._store.site.settle()

    def _pull_passes(self, seen: int, latest: int) -> int:
        """Merge one page of the passes after `seen`, and return the revision that it reached.

        The small facts up to `latest` must have been merged, since they add the passes' people.
        """
        listed = self.connection.execute(
            """SELECT subject, slot, revision FROM treadid.facts
               WHERE revision > %s AND revision <= %s AND kind = 'pass'
               ORDER BY revision LIMIT %s""",
            (seen, latest, PASSES_A_PAGE),
        ).fetchall()
        if lacking := [row.slot for row in listed if self._store.site.lacks(row.subject, row.slot)]:
            rows = self.connection.execute(
                "SELECT sealed, subject, slot FROM treadid.facts WHERE slot = ANY(%s)",
                (lacking,),
                binary=True,
            ).fetchall()
            self._store.site.merge(([self._key.unseal_fact(*row)] for row in rows), unsent=False)
        return listed[-1].revision if len(listed) == PASSES_A_PAGE else latest

    def _push_facts(self) -> _Pushed:
        """Send some unsent facts. Small ones go first, so that no bar waits behind passes."""
        state = self._store.site
        with self._store.snapshot():
            small_facts = state.unsent_small_facts(PEOPLE_A_BATCH)
            with_passes = not small_facts or state.count_unsent_facts() <= SMALL_BATCH
            passes = state.unsent_passes(PASSES_A_BATCH * _BATCHES_A_ROUND) if with_passes else []
        if not small_facts and not passes:
            return _Pushed([], [])
        there = self._slots_at_site([stored.fact.slot for stored in passes])
        done = [stored.number for stored in passes if stored.fact.slot in there]
        lacking = [stored for stored in passes if stored.fact.slot not in there]
        batches = [small_facts + lacking[:PASSES_A_BATCH]]
        for at in range(PASSES_A_BATCH, len(lacking), PASSES_A_BATCH):
            batches.append(lacking[at : at + PASSES_A_BATCH])
        sent: list[Future[range]] = []
        deadline = time.monotonic() + _ROUND_S
        # A second thread uploads each batch while this one reads and seals the next.
        with ThreadPoolExecutor(1) as sender:
            for batch in batches:
                rows = self._sealed_rows(batch)
                if sent:
                    sent[-1].result()
                    if time.monotonic() > deadline:
                        break
                sent.append(sender.submit(self._put, rows))
                done += [stored.number for stored in batch]
        return _Pushed(done, [revision for future in sent for revision in future.result()])

    def _push_events(self) -> list[dict[str, Any]]:
        """Send one batch of unsent events, and return it."""
        if events := self._store.site.unsent_events(EVENTS_A_BATCH):
            times = (datetime.fromtimestamp(event["time"], UTC).isoformat() for event in events)
            batch = [event | {"time": at} for event, at in zip(events, times, strict=True)]
            self.connection.execute("SELECT treadid.log_events(%s)", (Jsonb(batch),))
        return events

    def _sealed_rows(self, batch: list[StoredFact]) -> list[tuple[Any, ...]]:
        return [
            (fact.slot, fact.subject, _kind(fact), fact.rank.pack(), self._key.seal_fact(fact))
            for fact in self._store.site.with_steps(batch)
        ]

    def _put(self, rows: list[tuple[Any, ...]]) -> range:
        """Upload sealed facts, and return the revisions that the site gave them."""
        if not rows:
            return range(0)
        (base,) = self.connection.execute(
            """SELECT treadid.put_facts(
                   %b::bytea[], %s::text[], %s::text[], %b::bytea[], %b::bytea[])""",
            [list(column) for column in zip(*rows, strict=True)],
        ).fetchall()[0]
        return range(base + 1, base + 1 + len(rows))

    def _slots_at_site(self, slots: list[bytes]) -> set[bytes]:
        """Return which of some slots the site has filled. Those passes need not be uploaded."""
        found = "SELECT slot FROM treadid.facts WHERE slot = ANY(%s)"
        return {row.slot for row in self.connection.execute(found, (slots,))} if slots else set()

    def _check_in(self, caught_up: bool) -> int:
        """Have the server count a round for this door, and return its count.

        The door does this before it records any progress. So if the server is later restored from a
        dump, its count is below the door's, and the door knows to start over.
        """
        confirmed = datetime.fromtimestamp(self._store.clock.read().confirmed, UTC)
        counted = self.connection.execute("SELECT treadid.check_in(%s, %s)", (caught_up, confirmed))
        return counted.fetchall()[0][0]

    @contextmanager
    def _noting_refusal(self) -> Iterator[None]:
        """If the server refuses this door, record that in the gallery, which shuts the door."""
        try:
            yield
        except Refused as refusal:
            self._store.site.note_refusal(self.membership.url)
            if isinstance(refusal, Revoked) and self._role:
                self._store.site.note_revoked(self._role)
            raise


def ask_status(store: Store) -> SiteStatus:
    """Connect to the server, and return the state of this door and the others."""
    try:
        with Link(store) as link:
            reports = link.door_reports()
    except SiteError as error:
        return site_status(store, require_membership(store), None, str(error))
    return site_status(store, require_membership(store), reports, None)


def site_events(store: Store, limit: int) -> Iterator[dict[str, Any]]:
    """Yield the events of all doors, newest first. The names come from this door's gallery."""
    names = {person.id: person.name for person in store.people()}
    with Link(store) as link, server.explained(as_door=True):
        server.read_site(link.connection)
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
    with Link(store) as link, server.explained(as_door=True):
        server.read_site(link.connection)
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


def _kind(fact: Fact) -> str:
    """Return the kind of a fact, which is all that the server learns about its topic.

    The kind "decision" stands for any other change. It has nothing to do with recognition.
    """
    if fact.steps:
        return "pass"
    # The server may erase a merged entry, because the doors send its facts and events again as the
    # heir's.
    if fact.topic == "merged":
        return "forgotten"
    return fact.topic if fact.topic in ("forgotten", "revoked") else "decision"


def _greet(connection: Connection, key: SiteKey) -> tuple[Any, Any]:
    """Check that this is a door with the right key, and return the site's row and the door's."""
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
