"""A door's connection to its site: joining, and rounds of sync.

Each fact on the server takes the site's next revision and sends a NOTIFY. A door that hears one,
or has heard nothing for a while, merges all above the last revision it saw and sends its own news.
"""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from typing import Any, Self
from urllib.parse import quote

from treadid.gallery import erasure
from treadid.gallery.failures import Busy
from treadid.gallery.files import locked
from treadid.gallery.store import Store
from treadid.site import old_tables, server
from treadid.site.errors import Refused, Revoked, SiteError
from treadid.site.membership import count_unsent, read_membership, require_membership
from treadid.site.pull import pull_decisions, pull_passes
from treadid.site.push import push_events, push_facts
from treadid.site.sealing import SiteKey
from treadid.site.status import Heard, RollCall, SiteStatus, site_status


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
            with suppress(Busy):  # it stays due, for the next round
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
