"""The times of a board's lines, and their lone spikes."""

from collections import deque
from dataclasses import dataclass

import numpy as np

from treadid.sampling.resampling import LONGEST_STEP
from treadid.signals import Floats

SPIKE_N = 20.0
SPIKE_RATIO = 4.0  # to the largest step among its neighbours; ringing and heel strikes stay under


@dataclass(eq=False)
class Row:
    time_s: float
    values: Floats


class SpikeFilter:
    """Holds two rows back, to see each between its neighbours."""

    def __init__(self, newtons: Floats) -> None:
        """`newtons` is the worth of a unit on each channel."""
        self._newtons = newtons
        self._rows: deque[Row] = deque(maxlen=5)

    def feed(self, row: Row) -> tuple[Row | None, bool]:
        """Return the row that is now judged, and whether it was mended."""
        rows = self._rows
        rows.append(row)
        if len(rows) < 5:
            return None, False
        second_last, last, middle, following, second_following = (each.values for each in rows)
        steps = [last - second_last, (following - last) / 2, second_following - following]
        beyond = np.abs(middle - np.clip(middle, *np.sort([last, following], axis=0)))
        spiked = (beyond > SPIKE_RATIO * np.abs(steps).max(axis=0)) & (
            beyond * self._newtons > SPIKE_N
        )
        cubic = (4 * (last + following) - second_last - second_following) / 6
        middle[spiked] = cubic[spiked]
        return rows[2], bool(spiked.any())


class BoardClock:
    """Follows a printed 32-bit time, which wraps round, and which a damaged line may garble."""

    def __init__(self, tick_s: float, period_s: float) -> None:
        self._tick_s, self._period_s = tick_s, period_s
        self._ticks: float | None = None
        self._doubted: float | None = None
        self._time_s = 0.0

    def read(self, ticks: float) -> tuple[float | None, bool]:
        """Return the time, or None until the next line bears a jump out; and if it began anew."""
        step_s = 0.0 if self._ticks is None else self._step_s(self._ticks, ticks)
        usual = self._ticks is None or self._is_usual(step_s)
        borne_out = self._doubted is not None and self._is_usual(self._step_s(self._doubted, ticks))
        if not (usual or borne_out):
            self._doubted = ticks
            return None, False
        restarted = step_s < 0
        self._ticks, self._doubted = ticks, None
        self._time_s += abs(step_s)
        return self._time_s, restarted

    def _step_s(self, earlier: float, later: float) -> float:
        return ((later - earlier + 2**31) % 2**32 - 2**31) * self._tick_s

    def _is_usual(self, step_s: float) -> bool:
        return 0 < step_s <= LONGEST_STEP * self._period_s
