"""Finds contacts in a source's raw inputs, for the guard and for `doctor`.

The C core finds contacts by Fz, which may be the very input that has failed. So here a contact is
any stretch in which a plate's inputs leave their resting level. The core's tare tells when a plate
is empty, and so when that level can be read.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from treadid import core
from treadid.sampling import stillness
from treadid.sampling.contacts import split_contacts
from treadid.sampling.stillness import CONTACT_S, ROW_HZ, in_windows
from treadid.signals import Floats
from treadid.sources.converter import Converter, RawBlock

_KEPT_S = 6.0  # how long readings are kept: enough for the longest contact and some empty floor
CALM_S = 0.2  # the window for noise: a whole number of cycles of both 50 and 60 Hz
_CALM_WINDOWS = 3  # the resting level is the median of this many
_RESTING_NOISES = 4  # an input within this many times its noise is at rest
_ACTIVE_N = 30.0  # a contact lasts while the plate's inputs add up to more than this
_LEAST_PEAK_N = 80.0  # low, because with Fz dead only the shear of a step is left
_LULL_S = 0.15  # a shorter pause does not end a contact


@dataclass(frozen=True, eq=False)
class RawContact:
    """What all inputs read during one contact with one plate, averaged down to about 100 Hz."""

    converter: Converter
    plate: int  # from 0
    start_s: float
    end_s: float
    counts: Floats  # (rows, channels), less their resting level
    noise: Floats  # (channels,): RMS counts at rest
    saturated: bool
    finished: bool  # if not, it will be found again, longer

    @property
    def seconds(self) -> float:
        return self.end_s - self.start_s

    @cached_property
    def loads(self) -> Floats:
        """The plate's tared loads, (rows, 6)."""
        return self.counts @ self.converter.plate_matrix(self.plate).T

    def is_wheeled(self) -> bool:
        return stillness.is_wheeled(self.loads, self.seconds)

    def least_movement(self) -> tuple[Floats, float]:
        """Return how much each of the plate's inputs moves if it works, and the peak load."""
        inputs = self.converter.inputs(self.plate)
        newtons = self.converter.newtons[self.plate, inputs]
        peak_n = (np.abs(self.counts[:, inputs]) @ newtons).max()
        return stillness.least_movement(self.noise[inputs], newtons, peak_n), peak_n

    def deadness(self) -> Floats:
        """Return the evidence that each of the plate's inputs is dead or stuck.

        It is -1 for one that moved, and 1 for one that stayed still, or 0 if the touch was too
        light and brief to tell.
        """
        least, peak_n = self.least_movement()
        moved = stillness.movement(self.counts[:, self.converter.inputs(self.plate)])
        return np.where(moved <= least, float(stillness.must_move_inputs(self.seconds, peak_n)), -1)


class ContactFinder:
    """Keeps the last few seconds of one stream, and finds the contacts in them."""

    def __init__(self, converter: Converter) -> None:
        self._converter = converter
        plates, channels = converter.newtons.shape
        self._samples_a_row = max(round(converter.layout.rate_hz / ROW_HZ), 1)
        self._row_hz = converter.layout.rate_hz / self._samples_a_row
        self._blocks: list[RawBlock] = []
        self.waiting_s = 0.0  # the length of the blocks that `find` has yet to look at
        # A row has a column for each channel, then one for each plate, which marks its saturation.
        self._rows = np.empty((0, channels + plates))
        self._spare = self._rows  # the newest samples, too few to make a row
        self._first_row = 0
        self._searched_rows = np.zeros(plates, int)  # each plate's contacts are known up to here
        self._rest = np.full(channels, np.nan)
        self._noise = np.zeros(channels)

    def add(self, block: RawBlock) -> None:
        self._blocks.append(block)
        self.waiting_s += block.seconds

    def find(self, tare_fz_n: Floats) -> list[RawContact]:
        """Return the contacts that are new, or were unfinished last time, the earliest first."""
        self._average_blocks()
        channels = len(self._rest)
        counts, saturated = self._rows[:, :channels], self._rows[:, channels:]
        unsearched = max(self._searched_rows.min() - self._first_row, 0)
        quiet = self._activity_n(counts[unsearched:]).max(initial=0) < _ACTIVE_N
        if quiet or len(counts) < CALM_S * self._row_hz:
            self._searched_rows[:] = self._first_row + len(counts) - 1
            return []
        self._learn_rest(counts, tare_fz_n)
        found = []
        for plate, activity_n in enumerate(np.nan_to_num(self._activity_n(counts)).T):
            for start, end, finished in self._new_contacts(plate, activity_n):
                contact = RawContact(
                    self._converter,
                    plate,
                    start_s=(self._first_row + start) / self._row_hz,
                    end_s=(self._first_row + end) / self._row_hz,
                    counts=counts[start:end] - np.nan_to_num(self._rest),
                    noise=self._noise.copy(),
                    saturated=bool(saturated[start:end, plate].any()),
                    finished=finished,
                )
                found.append(contact)
        return sorted(found, key=lambda contact: contact.start_s)

    def _average_blocks(self) -> None:
        """Turn the waiting blocks into rows, and drop the rows that are too old."""
        marked = [np.hstack([block.counts, self._saturation_of(block)]) for block in self._blocks]
        samples = np.concatenate([self._spare, *marked])
        rows = in_windows(samples, self._samples_a_row).mean(axis=1)
        self._blocks, self.waiting_s = [], 0.0
        self._spare = samples[len(rows) * self._samples_a_row :]
        dropped = max(len(self._rows) - round(_KEPT_S * self._row_hz), 0)
        self._rows = np.concatenate([self._rows[dropped:], rows])
        self._first_row += dropped

    def _saturation_of(self, block: RawBlock) -> NDArray[np.bool_]:
        return np.zeros(block.loads.shape[:2], bool) if block.saturated is None else block.saturated

    def _activity_n(self, counts: Floats) -> Floats:
        """Return how far each plate's inputs are from rest, (rows, plates); NaN if unknown."""
        away = np.maximum(np.abs(counts - self._rest) - _RESTING_NOISES * self._noise, 0)
        newtons = self._converter.newtons
        unknown = np.where(newtons @ np.isnan(self._rest) > 0, np.nan, 0)
        return np.nan_to_num(away) @ newtons.T + unknown

    def _learn_rest(self, counts: Floats, tare_fz_n: Floats) -> None:
        """Take each input's resting level and noise from when its plate was empty and calm."""
        windows = in_windows(counts, round(CALM_S * self._row_hz))
        means, deviations = windows.mean(axis=1), windows.std(axis=1)
        fz_n = self._converter.fz_n(means) - self._converter.zero_fz_n - tare_fz_n
        for plate, newtons in enumerate(self._converter.newtons):
            empty = np.flatnonzero(np.abs(fz_n[:, plate]) < core.THRESHOLD_N)
            calm = empty[calmest(deviations[empty], newtons, _CALM_WINDOWS)]
            if len(calm):
                own = newtons > 0
                self._rest[own] = np.median(means[calm], axis=0)[own]
                self._noise[own] = np.median(deviations[calm], axis=0)[own]

    def _new_contacts(self, plate: int, activity_n: Floats) -> list[tuple[int, int, bool]]:
        """Return each new contact's first row, the row after its last, and if it has finished."""
        searched = max(self._searched_rows[plate] - self._first_row, 0)
        active = searched + np.flatnonzero(activity_n[searched:] > _ACTIVE_N)
        lull = _LULL_S * self._row_hz
        self._searched_rows[plate] = self._first_row + len(activity_n) - 1
        contacts = []
        for rows in split_contacts(active, lull):
            start, end = rows[0], rows[-1] + 1
            finished = len(activity_n) - end > lull
            if not finished:
                self._searched_rows[plate] = self._first_row + start
            seconds = (end - start) / self._row_hz
            may_be_step = seconds >= CONTACT_S[0] and (seconds <= CONTACT_S[1] or not finished)
            if may_be_step and activity_n[start:end].max() > _LEAST_PEAK_N:
                contacts.append((start, end, bool(finished)))
        return contacts


def calmest(deviations: Floats, weights: Floats, count: int) -> NDArray[np.intp]:
    """Return the indexes of the `count` windows in which one plate's inputs vary least.

    `deviations` is each input's standard deviation, (windows, channels), and `weights` is what
    each input counts for on that plate.
    """
    return np.argsort(deviations @ weights)[:count]
