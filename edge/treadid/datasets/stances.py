"""From a public dataset's raw rows to curves, by the C core."""

from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from treadid import core
from treadid.datasets.format import Exclusion
from treadid.datasets.imported import nothing_usable, track
from treadid.datasets.preprocessing import Filtering
from treadid.datasets.trial_tables import Fault, TrialTable
from treadid.signals import CHANNELS, CX, CY, FZ, LOADS, MX, MY, Floats

Tables = Mapping[str, TrialTable]  # one plate's or one foot's, by channel


class _BadTrialError(Exception):
    """Its arguments are a Fault."""


class Stances:
    """Both steps of every trial, in the source's own signs and units.

    The curves are most of an import's memory, so they are filled and thinned out in place.
    """

    def __init__(self, trials: int, channels: int) -> None:
        self.curves = np.empty((trials, 2, channels, core.FRAMES), np.float32)
        self.stance_s = np.empty((trials, 2), np.float32)
        self.faults: dict[int, Fault] = {}  # by trial

    def fill(self, step: int, tables: Tables, rate_hz: float, preprocessing: Filtering) -> None:
        """Preprocess the first or second step of each trial that has no fault yet."""
        vertical, channels = tables["Fz"], [CHANNELS.index(name) for name in tables]
        for row in track(range(len(self.curves)), f"Filtering {vertical.path.stem}"):
            if row in self.faults:
                continue
            try:
                stance = _stance(tables, row, rate_hz, preprocessing)
            except _BadTrialError as bad:
                self.faults[row] = bad.args
            else:
                self.curves[row, step] = stance.curves[channels]
                self.stance_s[row, step] = stance.end_s - stance.start_s

    def drop_faulty(
        self, names: Sequence[str], folder: Path
    ) -> tuple[list[int], tuple[Exclusion, ...]]:
        """Return the trials that are left, and why the others are not."""
        exclusions = [Exclusion(names[row], *self.faults[row]) for row in sorted(self.faults)]
        if not (kept := [row for row in range(len(names)) if row not in self.faults]):
            raise nothing_usable(folder, exclusions)
        for place, row in enumerate(kept):
            self.curves[place] = self.curves[row]
        self.curves, self.stance_s = self.curves[: len(kept)], self.stance_s[kept]
        return kept, tuple(exclusions)


def _stance(tables: Tables, row: int, rate_hz: float, preprocessing: Filtering) -> core.Stance:
    signals = _signals(tables, row)
    if signals[:, FZ].sum() < 0:
        signals[:, FZ] *= -1
    signals = signals[_longest_contact(signals[:, FZ], rate_hz, preprocessing.threshold_n)]
    fz_n = signals[:, FZ]
    peak_n = fz_n.max()
    if max(fz_n[0], fz_n[-1]) > peak_n / 2:
        raise _BadTrialError("cut_off", "The row begins or ends in the middle of a stance.")
    normalise = partial(
        core.normalise,
        rate_hz=rate_hz,
        threshold_n=preprocessing.threshold_n,
        cutoff_hz=preprocessing.cutoff_hz,
    )
    stance = normalise(signals[:, :CX])
    # The core derives the centre of pressure from moments, so hand it those of the one given.
    loads = signals[:, :CX].copy()
    for channel, moment, sign in [(CX, MY, -1), (CY, MX, 1)]:
        known = ~np.isnan(signals[:, channel])
        if not known[fz_n > peak_n / 3].all():
            where = tables[CHANNELS[channel]].where(row)
            raise _BadTrialError("unreadable", f"{where}: it is blank or NaN during the stance.")
        position = np.interp(np.arange(len(known)), np.flatnonzero(known), signals[known, channel])
        loads[:, moment] = sign * position * np.maximum(fz_n, preprocessing.threshold_n)
    stance.curves[CX:] = normalise(loads).curves[CX:]
    return stance


def _signals(tables: Tables, row: int) -> Floats:
    """Return (samples, 8). Only the centre of pressure may have holes, as it has when unloaded."""
    length = len(tables["Fz"].samples[row])
    signals = np.zeros((length, len(CHANNELS)))
    signals[:, CX:] = np.nan
    for name, table in tables.items():
        if name in LOADS and (fault := table.fault(row, length)):
            raise _BadTrialError(*fault)
        samples = table.samples[row][:length]
        signals[: len(samples), CHANNELS.index(name)] = samples
    return signals


def _longest_contact(fz_n: Floats, rate_hz: float, threshold_n: float) -> slice:
    loads = np.zeros((len(fz_n), 1, 6))
    loads[:, 0, FZ] = fz_n
    detector = core.StanceDetector(rate_hz, 1, tare=np.zeros((1, 6)), threshold_n=threshold_n)
    contacts = detector.feed(0, loads) + detector.flush()
    longest = max(contacts, key=lambda contact: len(contact.loads), default=None)
    if longest is None or len(longest.loads) < 0.1 * rate_hz:
        raise _BadTrialError("no_steps", "The vertical force never stays above the threshold.")
    return slice(longest.first_sample, longest.first_sample + len(longest.loads))
