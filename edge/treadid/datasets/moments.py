"""Moving each step's moments to its foot, so that files with different origins can be compared."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from treadid.plates import centre_of_pressure
from treadid.signals import FZ, LOADS, MX, MY


def foot_offsets_m(curves: NDArray[Any], channels: Sequence[str]) -> NDArray[Any]:
    """Return each step's mean centre of pressure, seen from the point that its moments are about.

    `curves` is (..., channels, frames), and the result (..., 2).
    """
    sums = np.zeros((*curves.shape[:-2], len(LOADS)), curves.dtype)
    for load in (FZ, MX, MY):
        sums[..., load] = curves[..., channels.index(LOADS[load]), :].sum(axis=-1)
    return centre_of_pressure(sums)


def about_feet(curves: NDArray[Any], channels: Sequence[str]) -> NDArray[Any]:
    """Return the curves with each step's moments about its own mean centre of pressure."""
    x_m, y_m = np.moveaxis(foot_offsets_m(curves, channels), -1, 0)[..., None]
    moved = curves.copy()
    curve = {name: moved[..., row, :] for row, name in enumerate(channels)}
    curve["Mx"] -= y_m * curve["Fz"]
    curve["My"] += x_m * curve["Fz"]
    if "Mz" in curve:
        curve["Mz"] -= x_m * curve["Fy"] - y_m * curve["Fx"]
    return moved
