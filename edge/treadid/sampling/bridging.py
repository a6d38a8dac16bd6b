"""Fills a short gap, where the samples on either side leave no doubt of what it held.

Steps are filtered at 30 Hz, so where one cubic runs through the samples before and after, nothing
that matters fits in between. Where none does, as at a hard heel strike, the gap stays and its step
is rejected.
"""

import functools

import numpy as np

from treadid.signals import Floats

LONGEST_GAP_S = 0.005  # or one sample, if that is longer
LEAST_FLANK = 3  # samples on each side, so that the cubic has something to miss
DEGREE = 3
MISS_N = 8.0  # RMS; an empty plate's noise is less


def longest_gap(rate_hz: float) -> int:
    return max(round(LONGEST_GAP_S * rate_hz), 1)


def flank(rate_hz: float) -> int:
    """Return how many samples are needed on each side of a gap."""
    return max(longest_gap(rate_hz), LEAST_FLANK)


def bridge(flanks: Floats, gap: int, newtons: Floats) -> Floats | None:
    """Return the (gap, channels) that belong in the middle of `flanks`, or None if in doubt.

    `newtons` is what a unit on each channel is worth to each plate, (plates, channels).
    """
    fitted, filled = _cubic(len(flanks) // 2, gap)
    variance = ((fitted @ flanks - flanks) ** 2).mean(axis=0)
    return filled @ flanks if np.sqrt(newtons**2 @ variance).max() <= MISS_N else None


@functools.lru_cache
def _cubic(size: int, gap: int) -> tuple[Floats, Floats]:
    """Return the matrices from both flanks to their best cubic: on the flanks, and in the gap."""
    powers = np.vander(np.linspace(-1, 1, 2 * size + gap), DEGREE + 1)
    seen = np.delete(powers, slice(size, size + gap), axis=0)
    fit = np.linalg.pinv(seen)
    return seen @ fit, powers[size:-size] @ fit
