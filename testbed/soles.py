"""More pressure maps, so that finding steps is not tuned to the simulator's usual one."""

import numpy as np

from treadid.signals import Floats
from treadid.simulator.foot import RIM_M, STRIPS, Sole, pads


def patch(cop_m: Floats, back_m: float, front_m: float) -> tuple[Floats, Floats]:
    """Even pressure on the longest stretch of sole that is centred on the centre of pressure."""
    half_m = np.minimum(cop_m - back_m, front_m - cop_m).clip(0.005)
    at_m = cop_m[:, None] + half_m[:, None] * (2 * STRIPS - 1)
    return at_m, np.full_like(at_m, 1 / len(STRIPS))


def rocker(cop_m: Floats, back_m: float, front_m: float) -> tuple[Floats, Floats]:
    """A stiff, curved sole, which touches the floor only close to the centre of pressure."""
    at_m = cop_m[:, None] + RIM_M * (2 * STRIPS - 1)
    return at_m, np.full_like(at_m, 1 / len(STRIPS))


SOLES: tuple[Sole, ...] = (pads, patch, rocker)
