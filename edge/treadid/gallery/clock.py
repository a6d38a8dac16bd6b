"""The time that the gallery goes by, when a device's clock may be wrong by days or years.

End dates and the log use `now`, which is never earlier than a time that this door or its site has
seen. So setting the clock back lets no former member in. Deleting old events uses `confirmed`,
which follows a long leap forward only once an operator or the site agrees. So setting the clock
forward deletes nothing.
"""

import time
from datetime import UTC, datetime
from typing import NamedTuple

from treadid.gallery.database import Database

DAY_S = 86_400
_SLACK_S = 120  # two clocks that differ by less count as agreeing
_ORDINARY_GAP_S = DAY_S  # a shorter leap, as after a night switched off, needs no confirming
_ERRONEOUS_LEAP_S = 30 * DAY_S  # a longer leap counts as an error if the clock later goes back
NOTE_EVERY_S = 30  # the stored times are rewritten once they are this far out of date
_REMEDY = "Set the clock or, if it is right, run: treadid clock --confirm"


def iso_time(seconds: float) -> str:
    """Return seconds since 1970 as an ISO 8601 time in UTC, to the second."""
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="seconds")


class _Times(NamedTuple):
    """The times that are stored: the `clock` table's one row."""

    seen_at: float  # the latest time on this device's clock
    site_at: float  # the latest time on the site's clock, while that is ahead of ours; else 0
    confirmed_at: float  # the latest time that is known to be no leap


class Reading(NamedTuple):
    """One instant by three measures, in seconds since 1970."""

    system: float  # what the device's clock says
    now: float  # what end dates and the log go by
    confirmed: float  # what deleting goes by

    @property
    def behind_s(self) -> float:
        return self.now - self.system

    @property
    def lasting(self) -> float:
        """The time from which to work out a date that will be stored.

        It is `now`, except during a leap so long that it may yet turn out to be an error.
        """
        return self.confirmed if self.now - self.confirmed > _ERRONEOUS_LEAP_S else self.now

    @property
    def problem(self) -> str | None:
        """What is wrong with the clock and how to mend it, or None."""
        if self.behind_s > 0:
            return (
                f"the clock is {_span(self.behind_s)} behind a time that this door or its site has "
                f"seen, so end dates go by the later time. {_REMEDY}"
            )
        if self.now - self.confirmed > _SLACK_S:
            return (
                f"the clock has leapt {_span(self.now - self.confirmed)} forward, so old events "
                f"are kept for longer. {_REMEDY}"
            )
        return None


class Clock:
    def __init__(self, db: Database) -> None:
        self._db = db
        # The times as last read, and the monotonic time at which this process first saw them.
        self._stored = _Times(0, 0, 0), 0.0

    def now(self) -> float:
        return self.read().now

    def read(self) -> Reading:
        system = time.time()
        times = self._current_times(system)
        return Reading(system, max(times), times.confirmed_at)

    def note(self, site_time: float | None = None) -> float:
        """Store the time so that a restart remembers it, and return `now`.

        If `site_time` agrees with the device's clock, that confirms the clock.
        """
        system = time.time()
        times = self._current_times(system)
        if site_time is not None and abs(site_time - system) <= _SLACK_S:
            agreed = _later(times.confirmed_at, system)
            times = _Times(agreed, 0, agreed)
        elif site_time is not None:
            times = times._replace(site_at=max(times.site_at, site_time))
        moved_s = (abs(new - old) for new, old in zip(times, self._stored[0], strict=True))
        if max(moved_s) >= NOTE_EVERY_S:
            self._store(times)
        return max(times)

    def confirm(self) -> None:
        """Take the device's clock as right, whatever was seen before."""
        system = time.time()
        self._store(_Times(system, 0, system))

    def learn_from(self, backup: "Clock", whole_device: bool) -> None:
        """Catch up with the times that a backup holds.

        With `whole_device`, the gallery is blank. Its stored times rest on an unchecked clock, so
        the backup's replace them.
        """
        ours, theirs = self._current_times(time.time()), backup._read_times()
        if whole_device:
            self._store(theirs)
        elif theirs.confirmed_at > ours.seen_at:
            self._store(ours._replace(seen_at=theirs.confirmed_at))

    def _current_times(self, system: float) -> _Times:
        """Return the stored times, brought up to date.

        They advance by the monotonic clock, so they keep running while the system's is behind them.
        """
        stored = self._read_times()
        if stored != self._stored[0]:
            self._stored = stored, time.monotonic()
        since_s = time.monotonic() - self._stored[1]
        seen, site, confirmed = (stored_at + since_s for stored_at in stored)
        if -_SLACK_S <= system - confirmed <= _ORDINARY_GAP_S:  # the system's clock has not leapt
            confirmed = system
            if seen - confirmed > _ERRONEOUS_LEAP_S:  # it once leapt far, and has been put right
                seen = confirmed
        return _Times(_later(seen, system), site if site - system > _SLACK_S else 0, confirmed)

    def _read_times(self) -> _Times:
        return _Times(*self._db.peek("SELECT seen_at, site_at, confirmed_at FROM clock"))

    def _store(self, times: _Times) -> None:
        with self._db.writing():
            self._db.run("UPDATE clock SET seen_at = ?, site_at = ?, confirmed_at = ?", *times)


def _later(stored_at: float, system: float) -> float:
    """Return the later time, but follow the system's clock through a small correction."""
    return stored_at if stored_at - system > _SLACK_S else system


def _span(seconds: float) -> str:
    """Describe a length of time coarsely, so that a lasting fault keeps the same message."""
    if seconds >= 1.5 * DAY_S:
        return f"{seconds / DAY_S:.0f} days"
    return f"{seconds / 3600:.0f} hours" if seconds >= 5400 else f"{seconds / 60:.0f} minutes"
