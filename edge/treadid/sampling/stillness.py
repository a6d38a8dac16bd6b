"""Whether an input is dead or stuck: a sound one moves under a step."""

import numpy as np
from numpy.typing import NDArray

from treadid import core
from treadid.signals import FZ, Floats

ROW_HZ = 100  # readings are averaged down to about this
CONTACT_S = (0.3, 4.0)  # a shorter one is a knock, and a longer one is someone standing
LEAST_STANCE_S = 0.45
LEAST_STEP_N = 250.0
LEAST_MOVEMENT_NOISES = 2.5  # times an input's noise
SIGMAS_APART = (0.067, 0.933)  # quantiles that lie three deviations apart
CROSSTALK = 0.002  # of the load: an input that carries no more than this is dead
LEAST_WHEELED_M = 0.3  # longer than a foot, whose pressure keeps up 0.2 m at most
PART_S, PART_WHEELED_M = 0.35, 0.2  # no foot's pressure goes so far so steadily in this time


def in_windows(values: NDArray[np.number], size: int) -> Floats:
    """Return (windows, size, ...), leaving out the samples after the last whole window."""
    windows = len(values) // size
    return values[: windows * size].reshape(windows, size, *values.shape[1:]).astype(np.float64)


def movement(rows: Floats) -> Floats:
    """Return how much each input of (rows, inputs) varies."""
    # Not the deviation, which the jump of an input that has just failed would swell.
    return np.ptp(np.quantile(rows, SIGMAS_APART, axis=0), axis=0) / 3


def least_movement(noise: Floats, newtons: Floats, peak_n: float) -> Floats:
    """Return the movement that a sound input exceeds, given its noise and the worth of its unit."""
    return np.maximum(LEAST_MOVEMENT_NOISES * noise, CROSSTALK * peak_n / newtons)


def must_move_inputs(seconds: float, peak_n: float) -> bool:
    """Under a light and brief touch, a sound input may stay still too."""
    return seconds >= LEAST_STANCE_S or peak_n > LEAST_STEP_N


def is_wheeled(loads: Floats, seconds: float) -> bool:
    """Wheels obey few of a foot's laws and leave shear still, so they say nothing of wires."""
    # A contact may also hold the foot of whoever leads the wheels, so its parts are tried too.
    rows = round(len(loads) * PART_S / seconds)
    parts = (loads[first : first + rows] for first in range(0, len(loads) - rows, rows // 3))
    return _rolls(loads, LEAST_WHEELED_M) or any(_rolls(part, PART_WHEELED_M) for part in parts)


def _rolls(loads: Floats, least_m: float) -> bool:
    borne = bool(np.median(loads[:, FZ]) > core.THRESHOLD_N)  # otherwise the pressure has no centre
    return borne and abs(core.wheeled_m(loads)) > least_m
