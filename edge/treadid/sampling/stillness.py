"""Finds inputs that are dead or stuck: a working one moves under a step, and they stay still.

An input is one channel of a file or a converter. A row is a mean of a few samples.
"""

import numpy as np
from numpy.typing import NDArray

from treadid import core
from treadid.signals import FZ, Floats

ROW_HZ = 100  # samples are averaged down to about this rate, which removes most of their noise
# A contact may be a step if it lasts this long. A shorter one is a knock, a longer one is standing.
CONTACT_S = (0.3, 4.0)
# A contact that is longer or heavier than this moves every working input.
LEAST_STANCE_S = 0.45
LEAST_STEP_N = 250.0
LEAST_MOVEMENT_NOISES = 2.5  # a working input moves by this many times its noise

_CROSSTALK_SHARE = 0.002  # a dead input may still pick up this much of the load from its neighbours
_QUANTILES = (0.067, 0.933)  # in normal noise these lie three standard deviations apart
_STRETCH_S = 0.35  # wheels are also looked for in stretches of a contact that last this long
_STRETCH_WHEELED_M = 0.2  # no foot's centre of pressure rolls steadily so far in one stretch


def in_windows(values: NDArray[np.number], size: int) -> Floats:
    """Cut samples into (windows, size, ...), leaving out those after the last whole window."""
    windows = len(values) // size
    return values[: windows * size].reshape(windows, size, *values.shape[1:]).astype(np.float64)


def movement(rows: Floats) -> Floats:
    """Return a robust standard deviation of each input in (rows, inputs).

    The ordinary one would be inflated by the jump that an input makes as it fails.
    """
    return np.ptp(np.quantile(rows, _QUANTILES, axis=0), axis=0) / 3


def least_movement(noise: Floats, newtons: Floats, peak_n: float) -> Floats:
    """Return the movement that each working input exceeds under a step that peaks at `peak_n`.

    `newtons` is the force that one unit of each input stands for.
    """
    return np.maximum(LEAST_MOVEMENT_NOISES * noise, _CROSSTALK_SHARE * peak_n / newtons)


def must_move_inputs(seconds: float, peak_n: float) -> bool:
    """Whether a contact is sure to move every working input. A light, brief touch may not."""
    return seconds >= LEAST_STANCE_S or peak_n > LEAST_STEP_N


def is_wheeled(loads: Floats, seconds: float) -> bool:
    """Whether a contact is wheels. Under them the shear stays still, even on working inputs."""
    # A contact may also hold the foot of whoever leads the wheels, so shorter stretches count too.
    rows = round(len(loads) * _STRETCH_S / seconds)
    stretches = (loads[first : first + rows] for first in range(0, len(loads) - rows, rows // 3))
    return _rolls(loads, core.LEAST_WHEELED_M) or any(
        _rolls(stretch, _STRETCH_WHEELED_M) for stretch in stretches
    )


def _rolls(loads: Floats, least_m: float) -> bool:
    # An unloaded plate's centre of pressure is noise, and may seem to roll.
    loaded = bool(np.median(loads[:, FZ]) > core.THRESHOLD_N)
    return loaded and abs(core.wheeled_m(loads)) > least_m
