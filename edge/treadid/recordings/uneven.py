"""Rows that were taken at uneven times, resampled as a live board's lines are."""

from collections.abc import Callable

import numpy as np

from treadid.core import MIN_RATE_HZ
from treadid.recordings import clock, limits
from treadid.recordings.samples import Chunks, with_gaps
from treadid.sampling.resampling import Resampler
from treadid.signals import Floats

_LEAST_RATE_HZ = 100  # a slower one would blur when the foot lands
_PAUSE = 5  # times the usual step: the rows broke off


def resampling(
    opening: Floats, column: int, unit_s: float
) -> tuple[float, Callable[[Chunks], Chunks]]:
    """Return a rate that suits the times in a column, and the stage that gives it."""
    steps_s = np.diff(opening[:, column]) * unit_s
    mean_s = steps_s[steps_s < _PAUSE * np.median(steps_s)].mean()
    limits.check_rate(round(1 / mean_s, -1))
    rate_hz = max(float(np.round(1 / np.median(steps_s), -1)), _LEAST_RATE_HZ)
    # A board that often skips two readings is still joined up, though not over a long wait.
    period_s = min(max(mean_s, np.quantile(steps_s, 0.99) / 2), 1 / MIN_RATE_HZ)

    def stage(chunks: Chunks) -> Chunks:
        resampler, rows, last_s = Resampler(rate_hz, period_s), 0, np.nan
        for chunk in chunks:
            values = chunk[clock.is_timed(chunk[:, column] * unit_s, last_s)]
            if not len(values):
                continue
            times_s = values[:, column] * unit_s
            steps_s = np.diff(times_s, prepend=last_s if rows else times_s[0] - mean_s)
            clock.check_order(steps_s, rows - 1)
            clock.check_jumps(steps_s / mean_s, rows - 1)
            rows, last_s = rows + len(chunk), times_s[-1]
            for first, lost, samples in resampler.feed(np.column_stack([times_s, values])):
                yield from with_gaps(samples, first + np.arange(len(samples)), first - lost)

    return rate_hz, stage
