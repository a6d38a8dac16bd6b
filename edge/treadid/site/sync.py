"""The thread that keeps a running door in step with its site."""

import logging
import threading
import time
from contextlib import suppress
from typing import TYPE_CHECKING

from treadid.errors import GalleryError, TreadidError
from treadid.gallery.store import Store
from treadid.site.membership import HEARTBEAT_S, DoorReports, SiteStatus, site_status

if TYPE_CHECKING:
    from treadid.site.link import Link

_POLL_S = 0.1  # how often to look for this door's own changes, which nothing announces
_RETRY_S = 1.0
_MAX_RETRY_S = 5.0
# A server that hangs keeps its connections open and gives no error, so it is detected by time.
HUNG_S = 3 * HEARTBEAT_S
_HUNG = "the site's server has stopped answering. Check it"
_SHUT = "The door stays shut until it has synced"

logger = logging.getLogger(__name__)


class _Stopped(Exception):
    """Raised inside the thread to break off a sync when the door is shutting down."""


class Sync:
    """Starts a thread that syncs whenever the device is a door of a site.

    None of the public methods waits for the network.
    """

    def __init__(self, store: Store) -> None:
        self._outage: str | None = None
        self._store = store
        self._reports: DoorReports | None = None
        self._retry_s = _RETRY_S
        self._alive_at = time.monotonic()
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._run, name="site sync", daemon=True)
        self._thread.start()

    @property
    def fault(self) -> str | None:
        """What is wrong with the link, or None.

        The caller's thread works this out, because the sync's own may be stuck on the server.
        """
        is_hung = time.monotonic() - self._alive_at > HUNG_S
        if (fault := self._outage or (_HUNG if is_hung else None)) and not self.may_open():
            return f"{fault}. {_SHUT}"
        return fault

    @property
    def joined(self) -> bool:
        with suppress(GalleryError):
            return self._store.site.membership() is not None
        return False

    def may_open(self) -> bool:
        """Return False for a door that is revoked, or has been out of contact for too long."""
        with suppress(GalleryError):
            membership = self._store.site.membership()
            return membership is None or membership.may_open()
        return False

    def status(self) -> SiteStatus | None:
        """Return None unless the device has joined a site."""
        own = self._store.site.membership()
        return site_status(self._store, own, self._reports, self.fault) if own else None

    def close(self) -> None:
        self._stop.set()
        self._thread.join(2)  # a thread that is stuck on the network can safely be abandoned

    def _run(self) -> None:
        while not self._stop.is_set():
            self._alive_at = time.monotonic()
            try:
                if self.joined:
                    self._follow()
                else:
                    self._outage = self._reports = None
            except _Stopped:
                return
            except ModuleNotFoundError as error:
                self._report(f"{error.name} is missing. Install treadid with its 'site' extra")
            except (TreadidError, OSError) as error:
                self._report(str(error))
            except Exception as error:  # if this thread died, no removal would reach the door again
                self._report(f"unexpected {error!r}")
            self._stop.wait(self._retry_s)

    def _follow(self) -> None:
        """Connect, and sync on every change until the device leaves the site or gets a new URL."""
        from treadid.site.link import Link

        with Link(self._store) as link:
            link.listen()
            while link.is_current():
                link.sync(between_steps=self._check_running)
                self._reports = link.door_reports()
                if self._outage is not None:
                    logger.info("site: in contact again")
                self._outage, self._retry_s = None, _RETRY_S
                self._wait_for_work(link)

    def _wait_for_work(self, link: "Link") -> None:
        """Return when either side has a change, or when the heartbeat is due."""
        heartbeat = time.monotonic() + HEARTBEAT_S
        while time.monotonic() < heartbeat and link.is_current():
            news = link.wait_for_news(_POLL_S)
            self._check_running()
            if news or link.has_work():
                return

    def _check_running(self) -> None:
        """Note that the thread is not stuck, and raise _Stopped if it should end."""
        self._alive_at = time.monotonic()
        if self._stop.is_set():
            raise _Stopped

    def _report(self, outage: str) -> None:
        """Record an outage. Log it if it is new, and otherwise wait longer before the next try."""
        if self._outage is None:
            logger.warning("site: %s", outage)
        else:
            self._retry_s = min(2 * self._retry_s, _MAX_RETRY_S)
        self._outage = outage
