"""Invent walkers and their repeated steps by bending real steps in physical ways.

A few people in one lab cannot show how gait varies elsewhere: in shoes, behind another filter, from
one step to the next. These steps stand in for that when a dataset is small. They shape the
network; no threshold or accuracy figure comes from them.
"""

from functools import cache

import numpy as np
from numpy.random import Generator
from scipy.ndimage import gaussian_filter1d

from treadid.signals import Floats
from treadid_training.recipes.default.network import FRAMES, SIGNALS

FZ, FORCES, SHEARS, COPS = 0, slice(0, 3), slice(1, 3), slice(3, 5)  # within SIGNALS
ROW = list(SIGNALS)
TIME = np.linspace(0, 1, FRAMES)  # in stances
MID_STANCE = np.sqrt(np.sin(np.pi * TIME).clip(0))
HEEL_STRIKE = TIME / 0.04 * np.exp(1 - TIME / 0.04)

# Standard deviations by channel. Forces are in mean Fz, and the rest is in metres.
RINGING_MEAN = {"Fx": -0.03, "Fz": 0.25}
RINGING = {"Fx": 0.04, "Fy": 0.08, "Fz": 0.15}
OWN_DETAIL = {"Fx": 0.009, "Fy": 0.012, "Fz": 0.02, "twist": 0.001, "Cx": 0.003, "Cy": 0.007}
STEP_GAIN = {"Fx": 0.06, "Fy": 0.03, "twist": 0.08, "Cx": 0.04, "Cy": 0.012}
STEP_LEAN = {"Fx": 0.005, "Fy": 0.005}
STEP_IMPACT = {"Fx": 0.004, "Fy": 0.008, "Fz": 0.016}
STEP_SWAY = {"Cx": 0.003, "Cy": 0.006}
STEP_TWIST = {"twist": 0.0007}
# (to, from, radians): the heading turns the force, and the foot's angle turns the pressure's path.
STEP_TURNS = (("Fx", "Fy", 0.03), ("Cx", "Cy", 0.04))
# Load cells lie this far from the height that was assumed, so shear moves the centre of pressure.
SHEAR_LEAK_M = 0.015
# Two feet on one plate are parted by a guess at how the trailing one leans as it pushes off.
DOUBLE_SUPPORT = (0.13, 0.2)  # of a stance
PARTED_TOE_OFF, PARTED_HEEL_STRIKE = {"Fy": 0.08}, {"Fy": 0.065}
STEP_WARP = 0.022  # of a stance
STEP_TIME = 0.03  # of a stance time


class Synthesiser:
    """Works on (steps, SIGNALS, FRAMES), with forces divided by their step's mean Fz."""

    def __init__(self, random: Generator) -> None:
        self._random = random

    def walkers(self, steps: Floats, stance_s: Floats, count: int) -> tuple[Floats, Floats]:
        """Return a typical step of each invented walker, and its duration."""
        base, towards, away = self._random.integers(len(steps), size=(3, count))
        blend = self._random.normal(0, 0.35, count)
        made = steps[base] + blend[:, None, None] * (steps[towards] - steps[away])
        made = _resample(made, TIME + 0.025 * self._wander((count, 1), 0.25) * MID_STANCE)
        made += self._ringing(count) + self._noise(count, OWN_DETAIL, 0.06) * MID_STANCE
        return self._other_threshold(made), stance_s[base] * self._random.lognormal(0, 0.05, count)

    def step(self, typical: Floats, stance_s: Floats) -> tuple[Floats, Floats]:
        """Return one more step of each walker, and its duration."""
        count = len(typical)
        made = _resample(typical, TIME + STEP_WARP * self._wander((count, 1), 0.25) * MID_STANCE)
        made[:, FORCES] *= 1 + 0.03 * self._wander((count, 1), 0.15)
        made *= 1 + self._noise(count, STEP_GAIN, 0.4)
        made += made[:, FZ, None] * self._noise(count, STEP_LEAN, 0.15)
        made += self._noise(count, STEP_IMPACT, 0.04) * HEEL_STRIKE
        made += self._noise(count, STEP_TWIST, 0.12)
        # The centre of pressure divides by Fz, so it is least sure at the ends.
        made += self._noise(count, STEP_SWAY, 0.12) / (0.2 + 0.8 * MID_STANCE)
        for target, source, angle_rad in STEP_TURNS:
            angle = self._random.normal(0, angle_rad, (count, 1))
            made[:, ROW.index(target)] += angle * made[:, ROW.index(source)]
        made += self._parting_error(made)
        leak_m = self._random.normal(0, SHEAR_LEAK_M, (count, 1, 1))
        made[:, COPS] += leak_m * made[:, SHEARS] / made[:, FZ, None].clip(0.3)
        # What changes from step to step has passed the same low-pass filter as the rest.
        made = typical + gaussian_filter1d(made - typical, 1, mode="nearest")
        return made, stance_s * self._random.lognormal(0, STEP_TIME, count)

    def _parting_error(self, steps: Floats) -> Floats:
        count = len(steps)
        shared = self._random.uniform(*DOUBLE_SUPPORT, (count, 1, 1))
        leaving, landing = ((TIME - 1) / shared + 1).clip(0), (TIME / shared).clip(max=1)
        own = steps[:, FZ, None] * leaving * self._noise(count, PARTED_TOE_OFF, 0.08)
        return own + landing * (1 - landing**2) * self._noise(count, PARTED_HEEL_STRIKE, 0.08)

    def _ringing(self, count: int) -> Floats:
        """The damped oscillation of a heel strike, which a low filter or a soft heel hides."""
        period, decay = self._random.uniform([0.09, 0.03], [0.2, 0.08], (count, 1, 1, 2)).transpose(
            3, 0, 1, 2
        )
        size = self._by_channel(RINGING_MEAN) + self._noise(count, RINGING, 0.3)
        return size * np.sin(2 * np.pi * TIME / period) * np.exp(-TIME / decay)

    def _other_threshold(self, steps: Floats) -> Floats:
        """Move the ends, as a lab does that cuts the stance at another force than 50 N."""
        early = self._random.uniform(-0.005, 0.01, (len(steps), 1, 1))
        late = self._random.uniform(-0.01, 0.04, (len(steps), 1, 1))
        time = TIME * (1 + early + late) - early
        steps = _resample(steps, time)
        steps[:, FORCES] *= np.exp(-np.abs(time - time.clip(0, 1)) / 0.025)
        return steps

    def _noise(self, count: int, sizes: dict[str, float], length: float) -> Floats:
        size = self._by_channel(sizes)
        noise, rows = np.zeros((count, len(size), FRAMES)), np.flatnonzero(size)
        noise[:, rows] = size[rows] * self._wander((count, len(rows)), length)
        return noise

    def _by_channel(self, sizes: dict[str, float]) -> Floats:
        return np.array([[sizes.get(name, 0.0)] for name in SIGNALS])

    def _wander(self, shape: tuple[int, int], length: float) -> Floats:
        """Smooth noise of unit variance that forgets itself over `length` of a stance."""
        white = self._random.standard_normal((shape[0] * shape[1], FRAMES))
        return (white @ _matern_root(length)).reshape(*shape, FRAMES)


@cache
def _matern_root(length: float) -> Floats:
    lag = np.sqrt(3) * np.abs(TIME[:, None] - TIME) / length
    return np.linalg.cholesky((1 + lag) * np.exp(-lag) + 1e-9 * np.eye(FRAMES)).T


def _resample(steps: Floats, time: Floats) -> Floats:
    frame = time.clip(0, 1) * (FRAMES - 1)
    before = np.minimum(frame.astype(int), FRAMES - 2)
    earlier, later = (np.take_along_axis(steps, before + i, axis=2) for i in (0, 1))
    return earlier + (frame - before) * (later - earlier)
