"""The thread that keeps a running door in step with its site."""

import logging
import threading
import time
from contextlib import suppress
from typing import TYPE_CHECKING

from treadid.errors import GalleryError, TreadidError
from treadid.gallery.store import Store
from treadid.site.membership import (
    HEARTBEAT_S,
    RollCall,
    SiteDoor,
    SiteStatus,
    read_membership,
    site_status,
)

if TYPE_CHECKING:
    from treadid.site.link import Link

POLL_S = 0.1  # for changes made on this device; the server announces everyone else's
RETRY_S = 1.0
MAX_RETRY_S = 5.0
HUNG_S = 3 * HEARTBEAT_S  # a hung server keeps its connections open, so no error ever comes
HUNG = "the site's server has stopped answering. Check it"
SHUT = "The door stays shut until it has synced"

logger = logging.getLogger(__name__)


class _Stopped(Exception):
    pass


class Sync:
    """Idles until the device joins a site. None of its methods touches the network."""

    def __init__(self, store: Store) -> None:
        self._outage: str | None = None
        self._store = store
        self._roll_call: RollCall | None = None
        self._retry_s = RETRY_S
        self._turned_at = time.monotonic()
        self._stop = threading.Event()
        self._thread = threading.Thread(target=self._run, name="site sync", daemon=True)
        self._thread.start()

    @property
    def fault(self) -> str | None:
        """What is wrong, worked out now: the thread itself may be stuck on the server."""
        is_hung = time.monotonic() - self._turned_at > HUNG_S
        if (fault := self._outage or (HUNG if is_hung else None)) and not self.may_open():
            return f"{fault}. {SHUT}"
        return fault

    @property
    def joined(self) -> bool:
        with suppress(GalleryError):
            return read_membership(self._store) is not None
        return False

    def may_open(self) -> bool:
        """Return False for a door that is revoked, or has been out of contact for too long."""
        with suppress(GalleryError):
            membership = read_membership(self._store)
            return membership is None or membership.may_open()
        return False

    def status(self) -> SiteStatus | None:
        """Return None unless the device has joined a site."""
        own = read_membership(self._store)
        return site_status(self._store, own, self._roll_call, self.fault) if own else None

    def doors(self) -> list[SiteDoor]:
        status = self.status()
        return status.doors if status else []

    def close(self) -> None:
        self._stop.set()
        self._thread.join(2)  # one stuck on the network is left behind, which loses nothing

    def _run(self) -> None:
        while not self._stop.is_set():
            self._turned_at = time.monotonic()
            try:
                if self.joined:
                    self._follow()
                else:
                    self._outage = self._roll_call = None
            except _Stopped:
                return
            except ModuleNotFoundError as error:
                self._report(f"{error.name} is missing. Install treadid with its 'site' extra")
            except (TreadidError, OSError) as error:
                self._report(str(error))
            except Exception as error:  # were this thread to die, no removal would arrive again
                self._report(f"unexpected {error!r}")
            self._stop.wait(self._retry_s)

    def _follow(self) -> None:
        from treadid.site.link import Link

        with Link(self._store) as link:
            link.listen()
            while link.is_current():
                link.sync(between_steps=self._check_running)
                self._roll_call = link.roll_call()
                if self._outage is not None:
                    logger.info("site: in contact again")
                self._outage, self._retry_s = None, RETRY_S
                self._wait_for_work(link)

    def _wait_for_work(self, link: "Link") -> None:
        heartbeat = time.monotonic() + HEARTBEAT_S
        while time.monotonic() < heartbeat and link.is_current():
            news = link.wait_for_news(POLL_S)
            self._check_running()
            if news or link.has_work():
                return

    def _check_running(self) -> None:
        self._turned_at = time.monotonic()
        if self._stop.is_set():
            raise _Stopped

    def _report(self, outage: str) -> None:
        if self._outage is None:
            logger.warning("site: %s", outage)
        else:
            self._retry_s = min(2 * self._retry_s, MAX_RETRY_S)
        self._outage = outage


def start_sync(store: Store) -> Sync:
    return Sync(store)
