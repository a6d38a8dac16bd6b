"""The gallery's time. A device's clock can be wrong by days or years, in either direction.

End dates and the log go by `now`, which never falls behind what this door or its site has seen.
Deleting goes by `confirmed`, which does not follow a leap forward until someone vouches for it.
"""

import time
from datetime import UTC, datetime
from typing import NamedTuple

from treadid.gallery.database import Database


def iso_time(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="seconds")


DAY_S = 86_400
SLACK_S = 120  # clocks this close agree
ORDINARY_GAP_S = DAY_S  # as when a door is switched off overnight; it needs no confirming
SLIP_S = 30 * DAY_S  # a leap this long was an error, if the clock then takes it back
NOTE_EVERY_S = 30
REMEDY = "Set the clock or, if it is right, run: treadid clock --confirm"


class Marks(NamedTuple):
    """The `clock` table's one row."""

    seen_at: float  # the latest time on this device's clock
    site_at: float  # the latest on the site's, while that is ahead; else 0
    confirmed_at: float


class Reading(NamedTuple):
    system: float  # what the device's clock says
    now: float
    confirmed: float

    @property
    def behind_s(self) -> float:
        return self.now - self.system

    @property
    def lasting(self) -> float:
        """The latest time that cannot turn out to have been a slip, and so may be written down."""
        return self.confirmed if self.now - self.confirmed > SLIP_S else self.now

    @property
    def problem(self) -> str | None:
        if self.behind_s > 0:
            return (
                f"the clock is {_span(self.behind_s)} behind a time that this door or its site has "
                f"seen, so end dates go by the later time. {REMEDY}"
            )
        if self.now - self.confirmed > SLACK_S:
            return (
                f"the clock has leapt {_span(self.now - self.confirmed)} forward, so old events "
                f"are kept for longer. {REMEDY}"
            )
        return None


class Clock:
    def __init__(self, db: Database) -> None:
        self._db = db
        self._stored = Marks(0, 0, 0), 0.0  # as last read, and when this process first saw them

    def now(self) -> float:
        return self.read().now

    def read(self) -> Reading:
        system = time.time()
        marks = self._marks(system)
        return Reading(system, max(marks), marks.confirmed_at)

    def note(self, site_time: float | None = None) -> float:
        """Remember the time across a restart, and return it. A site that agrees confirms it."""
        system = time.time()
        marks = self._marks(system)
        if site_time is not None and abs(site_time - system) <= SLACK_S:
            agreed = _later(marks.confirmed_at, system)
            marks = Marks(agreed, 0, agreed)
        elif site_time is not None:
            marks = marks._replace(site_at=max(marks.site_at, site_time))
        moved_s = (abs(new - old) for new, old in zip(marks, self._stored[0], strict=True))
        if max(moved_s) >= NOTE_EVERY_S:
            self._store(marks)
        return max(marks)

    def confirm(self) -> None:
        """Take the device's clock as right, whatever was seen before."""
        system = time.time()
        self._store(Marks(system, 0, system))

    def learn_from(self, backup: "Clock", whole_device: bool) -> None:
        """A blank device has only its own clock's word, so it takes the backup's in its place."""
        ours, theirs = self._marks(time.time()), backup._read_marks()
        if whole_device:
            self._store(theirs)
        elif theirs.confirmed_at > ours.seen_at:
            self._store(ours._replace(seen_at=theirs.confirmed_at))

    def _marks(self, system: float) -> Marks:
        """Bring the stored marks up to date. They run on even while the clock is behind them."""
        stored = self._read_marks()
        if stored != self._stored[0]:
            self._stored = stored, time.monotonic()
        since_s = time.monotonic() - self._stored[1]
        seen, site, confirmed = (mark + since_s for mark in stored)
        if -SLACK_S <= system - confirmed <= ORDINARY_GAP_S:
            confirmed = system
            if seen - confirmed > SLIP_S:
                seen = confirmed
        return Marks(_later(seen, system), site if site - system > SLACK_S else 0, confirmed)

    def _read_marks(self) -> Marks:
        return Marks(*self._db.peek("SELECT seen_at, site_at, confirmed_at FROM clock"))

    def _store(self, marks: Marks) -> None:
        with self._db.writing():
            self._db.run("UPDATE clock SET seen_at = ?, site_at = ?, confirmed_at = ?", *marks)


def _later(mark: float, system: float) -> float:
    """A clock that is only being trimmed keeps the last word."""
    return mark if mark - system > SLACK_S else system


def _span(seconds: float) -> str:
    """Coarse, so that the message of a lasting fault stays the same."""
    if seconds >= 1.5 * DAY_S:
        return f"{seconds / DAY_S:.0f} days"
    return f"{seconds / 3600:.0f} hours" if seconds >= 5400 else f"{seconds / 60:.0f} minutes"
