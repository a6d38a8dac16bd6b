"""Makes evenly spaced samples from rows that were taken at uneven times."""

from typing import NamedTuple

import numpy as np

from treadid.signals import Floats

# Two rows up to this far apart are joined, so one may be missing. Any further apart leave a gap.
LONGEST_INTERVAL_PERIODS = 2.5
# A row's place among the samples is rounded, so that one which falls on a sample gives it exactly.
_SAMPLE_DECIMALS = 5


class Run(NamedTuple):
    """Consecutive samples."""

    first_sample: int
    lost_before: int  # the samples that are missing between the last run and this one
    values: Floats  # (samples, channels)


class Resampler:
    """Interpolates samples at `rate_hz` linearly, between rows that are about `period_s` apart."""

    def __init__(self, rate_hz: float, period_s: float) -> None:
        self._rate_hz, self._longest_interval_s = rate_hz, LONGEST_INTERVAL_PERIODS * period_s
        self._last: Floats | None = None  # the newest row, with its time in the first column
        self._origin_s = 0.0
        self._due_sample = self._given_samples = 0

    def feed(self, rows: Floats) -> list[Run]:
        """Return the samples that these rows complete. Their first column is a rising time in s."""
        if self._last is None:
            self._origin_s = rows[0, 0]
        else:
            rows = np.vstack([self._last, rows])
        self._last = rows[-1]
        places = (rows[:, 0] - self._origin_s) * self._rate_hz  # in samples
        places = places.round(_SAMPLE_DECIMALS)
        ends = np.floor(places).astype(int) + 1
        ends[0] = self._due_sample
        self._due_sample = int(ends[-1])
        breaks = np.flatnonzero(np.diff(rows[:, 0]) > self._longest_interval_s) + 1
        runs = []
        for joined in np.split(np.arange(len(rows)), breaks):
            first, end = ends[joined[[0, -1]]].tolist()
            if first < end:
                numbers = np.arange(first, end)
                values = [np.interp(numbers, places[joined], each) for each in rows[joined, 1:].T]
                runs.append(Run(first, first - self._given_samples, np.column_stack(values)))
                self._given_samples = end
        return runs
