"""A table's sample rate and missing rows, found from its time column, its counter or both.

Rows that were taken at uneven times are resampled, as a live board's lines are. An interval is the
time from one row to the next, and a row's number is its place on an even clock.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from treadid.core import MIN_RATE_HZ
from treadid.errors import RecordingError
from treadid.recordings import limits
from treadid.recordings.options import FileReading
from treadid.recordings.stream import Chunks, with_gaps
from treadid.sampling.resampling import Resampler
from treadid.signals import Floats

_Numbers = NDArray[np.intp]

_SKIPPING = 1.6  # an interval this many times the usual one means that a row is missing
_BUNCHED = 0.5  # an interval below this share of the usual one means that rows arrived in a burst
_LONGEST_JUMP = 10  # with its gaps, a file may have at most this many samples for each row
_SAME_RATE = 0.05  # the rate may vary by this share within a file
_OFTEN = 0.02  # something happens often if it affects more than this share of the rows
_FEWEST_INTERVALS = 20  # with fewer, uneven rows cannot be told from even ones
_JITTER = 0.1  # an even clock's stamps typically stray by at most this share of an interval
_ARRIVAL_JITTER = 0.25  # the same, where a counter numbers the rows
_BUNCHING = "Some time stamps are bunched, so the rows are taken to be evenly spaced"

_LEAST_RATE_HZ = 100  # resampling to a lower rate would blur the moment of landing
_PAUSE = 5  # an interval this many times the usual one is a pause in the recording


@dataclass(frozen=True)
class Clock:
    """The indexes of the columns that tell when a row was sampled."""

    reading: FileReading
    time: int | None = None
    counter: int | None = None
    sub_frame: int | None = None  # counts within each value of `counter`

    def interval(self, values: Floats) -> float:
        """Return how far the time advances in one sample, or 0 if that does not show."""
        return _slope(self._numbers_without_notes(values), values[:, self.time])

    def first_time(self, values: Floats) -> float:
        """Return the time of the first row, even if its stamp is blank."""
        times = values[:, self.time]
        row = int(np.isfinite(times).argmax())
        return float(times[row] - row * self.interval(values))

    def is_uneven(self, values: Floats) -> bool:
        """Whether the rows were taken at uneven times, and not at even ones with a few lost."""
        timed = values[is_timed(values[:, self.time])]
        if len(timed) < (1 - _OFTEN) * len(values):
            return False  # stamps that often repeat were rounded or bunched, which is not uneven
        times, numbers = timed[:, self.time], self._numbers_without_notes(timed)
        intervals = np.diff(times)
        if len(intervals) < _FEWEST_INTERVALS or not intervals.min() > 0:
            return False
        if self.counter is not None and _keeps_pace(timed[:, self.counter], times):
            return False
        if np.mean(np.diff(numbers) > 1) > _OFTEN:
            return True
        off_line = _off_line(numbers, times)
        # Rounding gives intervals of two sizes, and moves no stamp by a whole interval.
        sizes = np.unique(np.round(intervals[np.diff(numbers) == 1] / intervals.mean(), 2))
        rounded = len(sizes) <= 2 and off_line.max() < 1
        return bool(np.median(off_line) > _JITTER and not rounded)

    def _numbers_without_notes(self, values: Floats) -> _Numbers:
        """Number the rows without making a note, as the way to read them is not yet chosen."""
        return replace(self, reading=FileReading(self.reading.options))._numbers(values, 0)

    def fill_gaps(self, chunks: Chunks) -> Chunks:
        """Yield the same samples, with a row of NaN for each that the file skips."""
        last_row, last_number, rows, first_interval = None, -1, 0, 0.0
        for values in filter(len, chunks):
            if last_row is None:
                numbers = self._numbers(values, 0)
            else:
                numbers = self._numbers(np.vstack([last_row, values]), rows - 1)[1:] + last_number
            if self.time is not None:
                interval = _slope(numbers, values[:, self.time])
                if first_interval and interval and abs(interval / first_interval - 1) > _SAME_RATE:
                    raise RecordingError(
                        f"its rate changes near sample {rows + 1}. Keep one trial a file"
                    )
                first_interval = first_interval or interval
            yield from with_gaps(values, numbers, last_number + 1)
            last_row, last_number, rows = values[-1], numbers[-1], rows + len(values)

    def _numbers(self, values: Floats, rows_before: int) -> _Numbers:
        """Return each row's sample number, from the counter or the times, whichever is better."""
        counts = None if self.counter is None else values[:, self.counter]
        if counts is not None and self.sub_frame is not None:
            sub_frames = values[:, self.sub_frame]
            counts = counts * (sub_frames[sub_frames >= 0].max(initial=0) + 1) + sub_frames
        if self.time is None:
            return np.arange(len(values)) if counts is None else _positions(counts, rows_before)
        times = values[:, self.time]
        if counts is not None and _counts_better(counts, times):
            stamps = counts
        elif _caught_up(times):
            stamps = np.arange(len(times), dtype=float)
        else:
            return _positions(times, rows_before)
        if _is_stalled(times) and not self.reading.may_repair(_BUNCHING):
            stamps = times
        return _positions(stamps, rows_before)


def is_timed(times: Floats, earlier: float = np.nan) -> NDArray[np.bool_]:
    """Mark the rows whose stamp is neither blank nor that of the row before."""
    return np.isfinite(times) & (np.diff(times, prepend=earlier) != 0)


def rate_of(interval_s: float, samples: int) -> float:
    """Return the rate, rounded to a whole number if it is one within the stamps' precision."""
    rate_hz = 1 / interval_s
    slack_hz = rate_hz * max(0.5 / samples, 1e-6)
    roundest = (float(np.round(rate_hz, digits)) for digits in (-1, 0))
    return next((near for near in roundest if abs(near - rate_hz) <= slack_hz), rate_hz)


def resampling(
    opening: Floats, column: int, unit_s: float
) -> tuple[float, Callable[[Chunks], Chunks]]:
    """Return an even rate for the uneven times in a column, and a stage that resamples to it."""
    intervals_s = np.diff(opening[:, column]) * unit_s
    mean_s = intervals_s[intervals_s < _PAUSE * np.median(intervals_s)].mean()
    limits.check_rate(round(1 / mean_s, -1))
    rate_hz = max(float(np.round(1 / np.median(intervals_s), -1)), _LEAST_RATE_HZ)
    # The resampler treats a wait of a few periods as a loss. Lengthen the period for a board that
    # often skips readings, but not beyond that of the lowest supported rate.
    period_s = min(max(mean_s, np.quantile(intervals_s, 0.99) / 2), 1 / MIN_RATE_HZ)

    def stage(chunks: Chunks) -> Chunks:
        resampler, rows, last_s = Resampler(rate_hz, period_s), 0, np.nan
        for chunk in chunks:
            values = chunk[is_timed(chunk[:, column] * unit_s, last_s)]
            if not len(values):
                continue
            times_s = values[:, column] * unit_s
            intervals_s = np.diff(times_s, prepend=last_s if rows else times_s[0] - mean_s)
            _check_order(intervals_s, rows - 1)
            _check_jumps(intervals_s / mean_s, rows - 1)
            rows, last_s = rows + len(chunk), times_s[-1]
            for first, lost, samples in resampler.feed(np.column_stack([times_s, values])):
                yield from with_gaps(samples, first + np.arange(len(samples)), first - lost)

    return rate_hz, stage


def _counts_better(counts: Floats, times: Floats) -> bool:
    """Whether to number the rows by the counter rather than by the times.

    Times may record when a sample arrived, and so come in bursts. But a counter may have been added
    afterwards, and then it hides lost rows. So the counter is used only if the times are bunched.
    """
    advances, intervals = np.diff(counts), np.diff(times)
    if not len(intervals) or advances.min() != 1:
        return False
    usual = (times[-1] - times[0]) / (counts[-1] - counts[0])
    return bool(-usual < intervals.min() < _BUNCHED * min(usual, np.median(intervals) or usual))


def _keeps_pace(counts: Floats, times: Floats) -> bool:
    """Whether the stamps rise in proportion to the counter, which shows a steady clock."""
    return bool(np.median(_off_line(counts, times)) < _ARRIVAL_JITTER)


def _off_line(numbers: _Numbers | Floats, times: Floats) -> Floats:
    """Return how many intervals each stamp lies from where even sampling would put it."""
    late = times / (_slope(numbers, times) or 1.0) - numbers
    return np.abs(late - np.median(late))


def _caught_up(times: Floats) -> bool:
    """Whether each pause in the stamps is followed by a burst, so that no row is missing."""
    intervals = np.diff(times)
    if not _is_stalled(times) or intervals.min() < 0:
        return False
    return bool(np.round(intervals / np.median(intervals)).sum() == len(intervals))


def _is_stalled(times: Floats) -> bool:
    """Whether the times hold a pause that is clearly longer than the usual interval."""
    intervals = np.diff(times)
    if not len(intervals) or not intervals.max() > 2 * intervals.min():
        return False
    return bool(0 < _SKIPPING * np.median(intervals) < intervals.max())


def _positions(stamps: Floats, rows_before: int) -> _Numbers:
    """Return each row's sample number, from 0, given its stamps.

    `rows_before` is how many rows of the file come before these.
    """
    rows, intervals = np.arange(len(stamps)), np.diff(stamps)
    if len(intervals) and 0 < intervals.max() <= _SKIPPING * intervals.min():
        return rows
    known = np.flatnonzero(np.isfinite(stamps))
    if len(known) < 2 or stamps[known[-1]] == stamps[known[0]]:
        return rows
    interval = (stamps[known[-1]] - stamps[known[0]]) / (known[-1] - known[0])
    even = stamps[known[0]] + interval * (rows - known[0])
    inside = (rows >= known[0]) & (rows <= known[-1])
    stamps = np.where(inside, np.interp(rows, known, stamps[known]), even)
    intervals = np.diff(stamps)
    uneven = (intervals <= 0) | (intervals > _SKIPPING * np.median(intervals))
    # Stamps printed with too few decimals look uneven throughout, but stay near an even clock.
    rounded = (
        uneven.mean() > _OFTEN
        and np.abs(stamps - even).max() <= 1.01 * intervals.max() < 25 * interval
    )
    if intervals.min() >= 0 and (rounded or not uneven.any()):
        return rows
    _check_order(intervals, rows_before)
    counts = np.where(uneven, np.round(intervals / intervals[~uneven].mean()), 1)
    _check_jumps(counts, rows_before)
    return np.append(0, np.cumsum(counts)).astype(np.intp)


def _check_order(intervals: Floats, rows_before: int) -> None:
    if not np.all(intervals > 0):
        raise RecordingError(
            f"its time or sample column repeats or runs backwards at sample "
            f"{rows_before + np.argmin(intervals > 0) + 2}. "
            "Keep one trial a file, in the order recorded"
        )


def _check_jumps(counts: Floats, rows_before: int) -> None:
    """Refuse gaps that dwarf the file. `counts` has each interval's length in samples."""
    if not counts.sum() < _LONGEST_JUMP * (rows_before + len(counts) + 1):
        raise RecordingError(
            f"its time or sample column jumps at sample {rows_before + np.argmax(counts) + 2}, by "
            "far more than the file holds. Correct that row"
        )


def _slope(numbers: _Numbers | Floats, times: Floats) -> float:
    """Return the time per sample, by a line fit that averages out rounding and drops outliers."""
    kept, slope = np.isfinite(times), 0.0
    for _ in range(3):
        if kept.sum() < 2:
            break
        centred, middle = numbers - numbers[kept].mean(), times[kept].mean()
        slope = float(centred[kept] @ (times[kept] - middle) / (centred[kept] @ centred[kept]))
        error = np.abs(times - middle - slope * centred)
        if not error[kept].max() > slope / 2:
            break
        kept = error <= 4 * np.median(error[kept])
    return slope
