"""Working space for the C core, kept from call to call so that it stays in the cache.

The paper's preprocessing of one stance.
"""

import threading
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from treadid.core._native import ffi, lib
from treadid.core.limits import THRESHOLD_N, check_rate
from treadid.signals import CHANNELS, LOADS, Floats

_uncleared = ffi.new_allocator(should_clear_after_alloc=False)


class Scratch(threading.local):
    """An array of a C type for each thread, which grows to the most that was asked for."""

    def __init__(self, c_type: str) -> None:
        self._array_type = f"{c_type}[]"
        self._array = _uncleared(self._array_type, 0)

    def of(self, length: int) -> Any:
        array = self._array
        if len(array) < length:
            array = self._array = _uncleared(self._array_type, length)
        return array


FRAMES = 300
CUTOFF_HZ = 30.0

_DOUBLES = ffi.typeof("double[]")
_SCRATCH_A_SAMPLE = lib.TID_SCRATCH_A_SAMPLE
_scratch = Scratch("double")


class Stance(NamedTuple):
    curves: Floats  # (8, frames)
    start_s: float  # where the filtered Fz crosses the threshold, from the first sample
    end_s: float


def normalise(
    loads: Floats,
    rate_hz: float,
    frames: int = FRAMES,
    mirror: bool = False,
    *,
    threshold_n: float = THRESHOLD_N,
    cutoff_hz: float = CUTOFF_HZ,
) -> Stance:
    """Filter a stance with its margins, (samples, 6), and resample it between its crossings.

    The centre of pressure loses a twentieth of the stance at each end, and starts at (0, 0).
    The cut-off is held to 0.4 of the rate at most.
    """
    method, curves = _method(threshold_n, cutoff_hz, frames), np.empty((len(CHANNELS), frames))
    times = lib.tid_normalise_stance(
        _readable(loads, rate_hz),
        len(loads),
        rate_hz,
        mirror,
        method,
        _scratch.of(_SCRATCH_A_SAMPLE * len(loads)),
        ffi.from_buffer(_DOUBLES, curves),
    )
    return Stance(curves, times.start_s, times.end_s)


@lru_cache
def _method(threshold_n: float, cutoff_hz: float, frames: int) -> Any:
    if not (threshold_n > 0 and cutoff_hz > 0 and frames >= 2):
        raise ValueError(f"cannot make {frames} frames at {cutoff_hz} Hz above {threshold_n} N")
    return ffi.new("tid_method *", (threshold_n, cutoff_hz, frames))


def _readable(loads: Floats, rate_hz: float) -> Any:
    check_rate(rate_hz)
    if loads.shape[1:] != (len(LOADS),) or len(loads) < 2:
        raise ValueError(f"cannot make frames of loads shaped {loads.shape}")
    return ffi.from_buffer(_DOUBLES, np.ascontiguousarray(loads, np.float64))
