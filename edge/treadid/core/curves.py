"""Turns one stance's loads into filtered curves of a fixed length, as the paper does."""

import threading
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from treadid.core._native import ffi, lib
from treadid.core.limits import THRESHOLD_N, check_rate
from treadid.signals import CHANNELS, LOADS, Floats

FRAMES = 300  # the points of a curve, as in the paper
CUTOFF_HZ = 30.0  # of the low-pass filter, as in the paper

_DOUBLES = ffi.typeof("double[]")
_SCRATCH_A_SAMPLE = lib.TID_SCRATCH_A_SAMPLE
_allocate_uncleared = ffi.new_allocator(should_clear_after_alloc=False)
_thread = threading.local()


class Stance(NamedTuple):
    """A stance's curves, and when its filtered Fz crosses the threshold."""

    curves: Floats  # (8, frames)
    start_s: float  # from the first sample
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
    """Filter a stance with its margins, (samples, 6), and resample it to `frames` frames.

    The frames run between the two times at which the filtered Fz crosses the threshold. `mirror`
    turns a right foot into a left one. The centre of pressure loses a twentieth of the stance at
    each end, and starts at (0, 0). The cut-off is held to 0.4 of the rate at most.
    """
    method, curves = _method(threshold_n, cutoff_hz, frames), np.empty((len(CHANNELS), frames))
    check_rate(rate_hz)
    if loads.shape[1:] != (len(LOADS),) or len(loads) < 2:
        raise ValueError(f"cannot make frames of loads shaped {loads.shape}")
    times = lib.tid_normalise_stance(
        ffi.from_buffer(_DOUBLES, np.ascontiguousarray(loads, np.float64)),
        len(loads),
        rate_hz,
        mirror,
        method,
        _scratch(_SCRATCH_A_SAMPLE * len(loads)),
        ffi.from_buffer(_DOUBLES, curves),
    )
    return Stance(curves, times.start_s, times.end_s)


@lru_cache
def _method(threshold_n: float, cutoff_hz: float, frames: int) -> Any:
    if not (threshold_n > 0 and cutoff_hz > 0 and frames >= 2):
        raise ValueError(f"cannot make {frames} frames at {cutoff_hz} Hz above {threshold_n} N")
    return ffi.new("tid_method *", (threshold_n, cutoff_hz, frames))


def _scratch(doubles: int) -> Any:
    """Return this thread's working space for C. It is reused, so that it stays in the CPU cache."""
    if len(getattr(_thread, "scratch", ())) < doubles:
        _thread.scratch = _allocate_uncleared(_DOUBLES, doubles)
    return _thread.scratch
