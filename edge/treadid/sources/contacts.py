"""Contacts as the inputs show them.

The gait tracker finds steps by Fz, which may be the very channel that has failed. Here a contact is
any spell in which a plate's inputs leave their rest.
"""

from dataclasses import dataclass

import numpy as np

from treadid.sampling.stillness import CONTACT_S, ROW_HZ, in_windows
from treadid.signals import FZ, Floats
from treadid.sources.converter import Converter, RawBlock

KEPT_S = 6.0
CALM_S = 0.2  # a whole number of cycles of both 50 and 60 Hz
CALM_WINDOWS = 3
EMPTY_N = 50.0
NOISES = 4  # an input within this many times its noise is at rest
STIRRED_N = 30.0
LEAST_PEAK_N = 80.0  # with Fz dead, shear is what is left of a step
LULL_S = 0.15  # a shorter one does not end a contact
ALIKE = 0.8
DOUBLE_SUPPORT = 0.35  # the most of a stance that the next one shares


@dataclass(frozen=True, eq=False)
class Spell:
    plate: int
    start_s: float
    end_s: float
    counts: Floats  # (rows, channels), less their rest
    noise: Floats  # (channels,): RMS counts at rest
    saturated: bool
    over: bool  # if not, it will be found again

    @property
    def seconds(self) -> float:
        return self.end_s - self.start_s

    def follows(self, before: "Spell") -> bool:
        """Whether the two overlap and last as one walker's consecutive steps do."""
        overlap = (before.end_s - self.start_s) / before.seconds
        alike = min(self.seconds, before.seconds) > ALIKE * max(self.seconds, before.seconds)
        return alike and 0 < overlap < DOUBLE_SUPPORT


class SpellFinder:
    """Keeps the last few seconds of one stream."""

    def __init__(self, converter: Converter) -> None:
        self._converter = converter
        plates, channels = converter.newtons.shape
        self._samples_a_row = max(round(converter.layout.rate_hz / ROW_HZ), 1)
        self._row_hz = converter.layout.rate_hz / self._samples_a_row
        self._blocks: list[RawBlock] = []
        self.waiting_s = 0.0  # of the blocks that `find` has yet to look at
        # After the channels comes a column for each plate, which marks its saturation.
        self._spare = self._rows = np.empty((0, channels + plates))
        self._first_row = 0
        self._settled_rows = np.zeros(plates, int)  # each plate's contacts are known up to here
        self._rest = np.full(channels, np.nan)
        self._noise = np.zeros(channels)

    def add(self, block: RawBlock) -> None:
        self._blocks.append(block)
        self.waiting_s += len(block.counts) / block.layout.rate_hz

    def find(self, empty_fz_n: Floats) -> list[Spell]:
        """Return the contacts that were not over last time, given each plate's tare."""
        self._average()
        channels = len(self._rest)
        counts, saturated = self._rows[:, :channels], self._rows[:, channels:]
        unsettled = self._settled_rows.min() - self._first_row
        quiet = self._stirred_n(counts[max(unsettled, 0) :]).max(initial=0) < STIRRED_N
        if quiet or len(counts) < CALM_S * self._row_hz:
            self._settled_rows[:] = self._first_row + len(counts) - 1
            return []
        self._learn_rest(counts, empty_fz_n)
        found = []
        for plate, stirred_n in enumerate(np.nan_to_num(self._stirred_n(counts)).T):
            for start, end, over in self._spells(plate, stirred_n):
                start_s, end_s = (self._first_row + np.array([start, end])) / self._row_hz
                tared = counts[start:end] - np.nan_to_num(self._rest)
                railed = bool(saturated[start:end, plate].any())
                found.append(Spell(plate, start_s, end_s, tared, self._noise.copy(), railed, over))
        return sorted(found, key=lambda contact: contact.start_s)

    def _average(self) -> None:
        plates, size = len(self._settled_rows), self._samples_a_row
        marked = [
            np.hstack(
                [
                    b.counts,
                    np.zeros((len(b.counts), plates)) if b.saturated is None else b.saturated,
                ]
            )
            for b in self._blocks
        ]
        samples = np.concatenate([self._spare, *marked])
        used = len(samples) // size * size
        rows = samples[:used].reshape(-1, size, samples.shape[1]).mean(axis=1)
        self._blocks, self.waiting_s, self._spare = [], 0.0, samples[used:]
        dropped = max(len(self._rows) - round(KEPT_S * self._row_hz), 0)
        self._rows = np.concatenate([self._rows[dropped:], rows])
        self._first_row += dropped

    def _stirred_n(self, counts: Floats) -> Floats:
        """Return how far each plate's inputs are from rest, (rows, plates); NaN if unknown."""
        away = np.maximum(np.abs(counts - self._rest) - NOISES * self._noise, 0)
        newtons = self._converter.newtons
        unknown = np.where(newtons @ np.isnan(self._rest) > 0, np.nan, 0)
        return np.nan_to_num(away) @ newtons.T + unknown

    def _learn_rest(self, counts: Floats, empty_fz_n: Floats) -> None:
        windows = in_windows(counts, round(CALM_S * self._row_hz))
        means, spreads = windows.mean(axis=1), windows.std(axis=1)
        fz_n = means @ self._converter.matrix[FZ::6].T - empty_fz_n
        if self._converter.zero is not None:
            fz_n -= self._converter.zero[:, FZ]
        for plate, newtons in enumerate(self._converter.newtons):
            empty = np.flatnonzero(np.abs(fz_n[:, plate]) < EMPTY_N)
            calmest = empty[np.argsort(spreads[empty] @ newtons)[:CALM_WINDOWS]]
            if len(calmest):
                own = newtons > 0
                self._rest[own] = np.median(means[calmest], axis=0)[own]
                self._noise[own] = np.median(spreads[calmest], axis=0)[own]

    def _spells(self, plate: int, stirred_n: Floats) -> list[tuple[int, int, bool]]:
        """Return the first and last row of each new contact, and whether it is over."""
        settled = max(self._settled_rows[plate] - self._first_row, 0)
        stirred = settled + np.flatnonzero(stirred_n[settled:] > STIRRED_N)
        lull = LULL_S * self._row_hz
        self._settled_rows[plate] = self._first_row + len(stirred_n) - 1
        spells = []
        for rows in np.split(stirred, np.flatnonzero(np.diff(stirred) > lull) + 1):
            if not len(rows):
                continue
            start, end = rows[0], rows[-1] + 1
            over = len(stirred_n) - end > lull
            if not over:
                self._settled_rows[plate] = self._first_row + start
            seconds = (end - start) / self._row_hz
            walked = CONTACT_S[0] <= seconds and (seconds <= CONTACT_S[1] or not over)
            if walked and stirred_n[start:end].max() > LEAST_PEAK_N:
                spells.append((start, end, bool(over)))
        return spells
