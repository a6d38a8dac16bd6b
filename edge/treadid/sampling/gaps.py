"""Fills a short gap, where the samples on either side leave no doubt of what it held.

A cubic is fitted to the samples before and after the gap: its "flanks". If it fits them well, the
gap can hide nothing that would pass the 30 Hz filter, and the cubic fills it. If it does not, as at
a hard heel strike, the gap stays and its step is rejected.
"""

import functools

import numpy as np

from treadid.signals import Floats

LONGEST_GAP_S = 0.005  # a longer gap could hide part of a heel strike
_LEAST_FLANK_SAMPLES = 3  # on each side: with fewer, a cubic would fit any signal
_DEGREE = 3
_MOST_MISFIT_N = 8.0  # RMS, between the cubic and the flanks; an empty plate's noise is less


def longest_gap(rate_hz: float) -> int:
    """Return how many lost samples in a row may be filled. It is always at least one."""
    return max(round(LONGEST_GAP_S * rate_hz), 1)


def flank(rate_hz: float) -> int:
    """Return how many samples are needed on each side of a gap."""
    return max(longest_gap(rate_hz), _LEAST_FLANK_SAMPLES)


def fill(flanks: Floats, gap: int, newtons: Floats) -> Floats | None:
    """Return the samples that fill a gap, (gap, channels), or None if the cubic fits badly.

    `flanks` holds the samples before the gap, then as many after it. `newtons`, (plates, channels),
    is the force on each plate that one unit of a channel stands for.
    """
    fitted, filled = _cubic(len(flanks) // 2, gap)
    variance = ((fitted @ flanks - flanks) ** 2).mean(axis=0)
    return filled @ flanks if np.sqrt(newtons**2 @ variance).max() <= _MOST_MISFIT_N else None


@functools.lru_cache
def _cubic(size: int, gap: int) -> tuple[Floats, Floats]:
    """Return two matrices, which give the flanks' best cubic at the flanks and in the gap."""
    powers = np.vander(np.linspace(-1, 1, 2 * size + gap), _DEGREE + 1)
    seen = np.delete(powers, slice(size, size + gap), axis=0)
    fit = np.linalg.pinv(seen)
    return seen @ fit, powers[size:-size] @ fit
