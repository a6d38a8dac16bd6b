"""Taring the plates, and weighing a known mass on each."""

import itertools
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from treadid.checkup.capture import require_connected
from treadid.errors import SourceError
from treadid.signals import FZ, GRAVITY_M_S2, Floats
from treadid.sources.base import Source
from treadid.sources.converter import Converter, RawBlock
from treadid.sources.watching import reads

WINDOW_S = 0.5
STEADY_WINDOWS = 4
STEADY_N = 3.0  # between those windows' means; someone standing still manages it
LIGHTEST_N = 15.0  # low, so that a plate whose scale is far too small is still reported
PATIENCE_S = 120.0
TOLERANCE = 0.02
CORRECTABLE = (0.8, 1.25)


@dataclass(frozen=True)
class Weighing:
    plate: int  # from 1
    weight_kg: float
    measured_kg: float

    @property
    def ratio(self) -> float:
        return self.measured_kg / self.weight_kg

    @property
    def ok(self) -> bool:
        return abs(self.ratio - 1) <= TOLERANCE

    @property
    def correctable(self) -> bool:
        return CORRECTABLE[0] <= self.ratio <= CORRECTABLE[1]

    @property
    def remedy(self) -> str | None:
        if self.ok:
            return None
        if self.ratio < 0:
            return "The sign is wrong: swap the Fz wires, or negate the scale in the settings."
        if self.correctable:
            return "Check the weight and the plate's calibration sheet, or rerun with --correct."
        return (
            f"It reads {self.ratio:.2f} times the weight, which is no small error. Check the "
            "gain, excitation and units in the settings, and the ADC's range."
        )


@dataclass(frozen=True, eq=False)
class Stretch:
    """The last few windows, as counts on each channel."""

    means: Floats  # (windows, channels)
    noise: Floats  # (channels,): RMS within a window

    @property
    def counts(self) -> Floats:
        return self.means.mean(axis=0)

    @property
    def sway(self) -> Floats:
        return np.ptp(self.means, axis=0)


class Scales:
    """Reads a source as a set of scales, once the empty plates have been steady.

    Raises SourceError if the source is lost, or never steady.
    """

    converter: Converter

    def __init__(self, source: Source) -> None:
        self._windows = self._read_windows(source)
        for stretch in self.stretches():
            # The second test needs no scale, for cells that have none yet.
            used = self.converter.newtons.any(axis=0)
            if self._is_steady(stretch) or (stretch.sway <= stretch.noise)[used].all():
                self.empty = stretch
                return
        raise SourceError(
            f"the plates were not steady once in {PATIENCE_S:g} s. Clear them, then check their "
            "noise with `treadid doctor`"
        )

    @property
    def offsets_n(self) -> Floats:
        """Each empty plate's Fz, by the settings as they are."""
        return self.converter.block(0, self.empty.counts[None]).loads[0, :, FZ]

    def volts(self, counts: Floats | float) -> Floats:
        assert self.converter.volts is not None
        return self.converter.volts * counts

    def weigh(self, weight_kg: float) -> Iterator[Weighing]:
        """Yield a result for each plate, in whatever order the weight visits them."""
        waiting = set(range(len(self.converter.layout.plates)))
        while waiting:
            for stretch in filter(self._is_steady, self.stretches()):
                fz_n = self._fz_n(stretch.counts - self.empty.counts)
                plate = int(np.abs(fz_n).argmax())
                elsewhere_n = np.abs(np.delete(fz_n, plate)).sum()
                if plate in waiting and abs(fz_n[plate]) > LIGHTEST_N > elsewhere_n:
                    waiting.remove(plate)
                    yield Weighing(plate + 1, weight_kg, float(fz_n[plate]) / GRAVITY_M_S2)
                    break
            else:
                raise SourceError(
                    f"no steady weight was seen on plate {min(waiting) + 1} for {PATIENCE_S:g} s. "
                    "Put it on that plate alone, or check the wiring with `treadid doctor`"
                )

    def stretches(self) -> Iterator[Stretch]:
        """Yield a stretch after each window, until patience runs out."""
        recent: deque[Floats] = deque(maxlen=STEADY_WINDOWS)
        for window in itertools.islice(self._windows, round(PATIENCE_S / WINDOW_S)):
            recent.append(window)
            if len(recent) == STEADY_WINDOWS:
                windows = np.array(recent)
                yield Stretch(windows.mean(axis=1), windows.std(axis=1).min(axis=0))

    def _fz_n(self, counts: Floats) -> Floats:
        return counts @ self.converter.matrix[FZ::6].T

    def _is_steady(self, stretch: Stretch) -> bool:
        return bool(np.ptp(self._fz_n(stretch.means), axis=0).max() < STEADY_N)

    def _read_windows(self, source: Source) -> Iterator[Floats]:
        held: Floats | None = None
        railed_s = 0.0
        for blocks in reads(source):
            require_connected(source)
            for block in blocks:
                assert isinstance(block, RawBlock)
                if held is not None and block.layout != self.converter.layout:
                    raise SourceError("the source changed its plates midway. Calibrate again")
                if block.saturated is not None and block.saturated.all(axis=0).any():
                    railed_s += len(block.loads) / block.layout.rate_hz
                    if railed_s < WINDOW_S:  # an ADC that is starting reads so too
                        continue
                    raise SourceError(
                        "a channel is at the end of its range, so nothing can be weighed. "
                        "`treadid doctor` says which"
                    )
                railed_s = 0.0
                self.converter, counts = block.converter, block.counts.astype(np.float64)
                held = counts if held is None else np.concatenate([held, counts])
                size = round(WINDOW_S * block.layout.rate_hz)
                while len(held) >= size:
                    yield held[:size]
                    held = held[size:]
