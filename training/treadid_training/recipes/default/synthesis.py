"""Invents walkers and their repeated steps, by distorting real steps in physical ways.

A few people in one lab cannot show how gait varies elsewhere: in shoes, behind another filter, from
one step to the next. These steps stand in for that when a dataset is small. They shape the
network; no threshold or accuracy figure comes from them.
"""

from functools import cache

import numpy as np
import torch
from numpy.random import Generator
from scipy.ndimage import gaussian_filter1d

from treadid.signals import Floats
from treadid_training.recipes.default.network import FRAMES, SIGNALS, GaitNetwork
from treadid_training.recipes.default.steps import LabSteps

_STEPS_AN_INVENTED_WALKER = 3

# Where each signal lies on the second axis of an array of steps
_ROW = list(SIGNALS)
_FZ = 0
_FORCES = slice(0, 3)
_SHEARS = slice(1, 3)
_COPS = slice(3, 5)

_TIME = np.linspace(0, 1, FRAMES)  # in stances
# Windows that peak at 1, and confine a distortion to one phase of the stance.
_MID_STANCE = np.sqrt(np.sin(np.pi * _TIME).clip(0))
_HEEL_STRIKE = _TIME / 0.04 * np.exp(1 - _TIME / 0.04)

# Each distortion's standard deviation, by signal. Forces are in units of the step's mean Fz, and
# the rest is in metres. These make one walker differ from another:
_RINGING_MEAN = {"Fx": -0.03, "Fz": 0.25}  # the mean, about which _RINGING varies
_RINGING = {"Fx": 0.04, "Fy": 0.08, "Fz": 0.15}
_OWN_DETAIL = {"Fx": 0.009, "Fy": 0.012, "Fz": 0.02, "twist": 0.001, "Cx": 0.003, "Cy": 0.007}
# These make one of a walker's steps differ from the next:
_STEP_GAIN = {"Fx": 0.06, "Fy": 0.03, "twist": 0.08, "Cx": 0.04, "Cy": 0.012}
_STEP_LEAN = {"Fx": 0.005, "Fy": 0.005}
_STEP_IMPACT = {"Fx": 0.004, "Fy": 0.008, "Fz": 0.016}
_STEP_SWAY = {"Cx": 0.003, "Cy": 0.006}
_STEP_TWIST = {"twist": 0.0007}
# A change of heading turns the shear, and a change in the foot's angle turns the pressure's path.
# Each is (target, source, angle): target += angle * source, with the angle's deviation in radians.
_STEP_TURNS = (("Fx", "Fy", 0.03), ("Cx", "Cy", 0.04))
# Load cells may lie this far from their assumed height. Shear then moves the centre of pressure.
_SHEAR_LEAK_M = 0.015
# Two feet on one plate are separated by estimate, which leaves errors while both are down.
_DOUBLE_SUPPORT = (0.13, 0.2)  # the range of its length, in stances
_SEPARATION_TOE_OFF = {"Fy": 0.08}
_SEPARATION_HEEL_STRIKE = {"Fy": 0.065}
_STEP_WARP = 0.022  # how far events move within the stance, as a share of it
_STEP_TIME = 0.03  # how much the stance time varies, as a share of it


def invent(real: LabSteps, walkers: int, seed: int, importance: float) -> LabSteps:
    """Return invented walkers, each of whom takes a few steps."""
    signals = torch.cat(GaitNetwork(hidden=1).signals(real.curves), dim=1).double().numpy()
    synthesiser = _Synthesiser(np.random.default_rng(seed))
    typical = synthesiser.walkers(np.nan_to_num(signals), real.stance_s[:, 0].numpy(), walkers)
    steps = [synthesiser.step(*typical) for _ in range(_STEPS_AN_INVENTED_WALKER)]
    made, stance_s = (torch.tensor(np.concatenate(x)).float() for x in zip(*steps, strict=True))
    made[:, np.isnan(signals).all(axis=(0, 2))] = torch.nan
    forces, cop, twist = made.split([3, 2, 1], dim=1)
    # The network computes the twist from moments, so make moments that give it back.
    moments = twist * forces / forces.square().sum(dim=1, keepdim=True).clip(min=1e-4)
    person = np.tile(np.arange(walkers), _STEPS_AN_INVENTED_WALKER)
    curves = torch.cat([forces, moments, cop], dim=1)
    return LabSteps(
        curves,
        stance_s[:, None],
        person,
        np.zeros_like(person),
        np.empty((len(person), 0), np.intp),
        invented=True,
        importance=importance,
        centre_importance=1 - real.centre_importance,
    )


class _Synthesiser:
    """Distorts arrays of (steps, SIGNALS, FRAMES), whose forces are in units of mean Fz."""

    def __init__(self, random: Generator) -> None:
        self._random = random

    def walkers(self, steps: Floats, stance_s: Floats, count: int) -> tuple[Floats, Floats]:
        """Return a typical step of each invented walker, and its duration."""
        base, towards, away = self._random.integers(len(steps), size=(3, count))
        blend = self._random.normal(0, 0.35, count)
        made = steps[base] + blend[:, None, None] * (steps[towards] - steps[away])
        made = self._warped(made, 0.025)
        made += self._ringing(count) + self._noise(count, _OWN_DETAIL, 0.06) * _MID_STANCE
        return self._other_threshold(made), stance_s[base] * self._random.lognormal(0, 0.05, count)

    def step(self, typical: Floats, stance_s: Floats) -> tuple[Floats, Floats]:
        """Return one more step of each walker, and its duration."""
        count = len(typical)
        made = self._warped(typical, _STEP_WARP)
        made[:, _FORCES] *= 1 + 0.03 * self._smooth_noise((count, 1), 0.15)
        made *= 1 + self._noise(count, _STEP_GAIN, 0.4)
        made += made[:, _FZ, None] * self._noise(count, _STEP_LEAN, 0.15)
        made += self._noise(count, _STEP_IMPACT, 0.04) * _HEEL_STRIKE
        made += self._noise(count, _STEP_TWIST, 0.12)
        # The centre of pressure divides by Fz, so it is noisiest at the ends.
        made += self._noise(count, _STEP_SWAY, 0.12) / (0.2 + 0.8 * _MID_STANCE)
        for target, source, angle_rad in _STEP_TURNS:
            angle = self._random.normal(0, angle_rad, (count, 1))
            made[:, _ROW.index(target)] += angle * made[:, _ROW.index(source)]
        made += self._separation_error(made)
        leak_m = self._random.normal(0, _SHEAR_LEAK_M, (count, 1, 1))
        made[:, _COPS] += leak_m * made[:, _SHEARS] / made[:, _FZ, None].clip(0.3)
        # What changes from step to step has passed the same low-pass filter as the rest.
        made = typical + gaussian_filter1d(made - typical, 1, mode="nearest")
        return made, stance_s * self._random.lognormal(0, _STEP_TIME, count)

    def _warped(self, steps: Floats, size: float) -> Floats:
        """Move the events within each stance by about `size` of its length. The ends stay."""
        noise = self._smooth_noise((len(steps), 1), 0.25)
        return _resample(steps, _TIME + size * noise * _MID_STANCE)

    def _separation_error(self, steps: Floats) -> Floats:
        """Return the error that separating two feet leaves at toe-off and at heel strike."""
        count = len(steps)
        shared = self._random.uniform(*_DOUBLE_SUPPORT, (count, 1, 1))
        leaving, landing = ((_TIME - 1) / shared + 1).clip(0), (_TIME / shared).clip(max=1)
        own = steps[:, _FZ, None] * leaving * self._noise(count, _SEPARATION_TOE_OFF, 0.08)
        return own + landing * (1 - landing**2) * self._noise(count, _SEPARATION_HEEL_STRIKE, 0.08)

    def _ringing(self, count: int) -> Floats:
        """Return a heel strike's damped oscillation, which a low cutoff or a soft heel hides."""
        drawn = self._random.uniform([0.09, 0.03], [0.2, 0.08], (count, 1, 1, 2))
        period, decay = drawn[..., 0], drawn[..., 1]  # in stances
        size = _by_signal(_RINGING_MEAN) + self._noise(count, _RINGING, 0.3)
        return size * np.sin(2 * np.pi * _TIME / period) * np.exp(-_TIME / decay)

    def _other_threshold(self, steps: Floats) -> Floats:
        """Move the ends, as a lab does that cuts the stance at another force than 50 N."""
        early = self._random.uniform(-0.005, 0.01, (len(steps), 1, 1))
        late = self._random.uniform(-0.01, 0.04, (len(steps), 1, 1))
        time = _TIME * (1 + early + late) - early
        steps = _resample(steps, time)
        steps[:, _FORCES] *= np.exp(-np.abs(time - time.clip(0, 1)) / 0.025)
        return steps

    def _noise(self, count: int, sizes: dict[str, float], length: float) -> Floats:
        """Return smooth noise with these standard deviations, and none in the other signals."""
        size = _by_signal(sizes)
        noise, rows = np.zeros((count, len(size), FRAMES)), np.flatnonzero(size)
        noise[:, rows] = size[rows] * self._smooth_noise((count, len(rows)), length)
        return noise

    def _smooth_noise(self, shape: tuple[int, int], length: float) -> Floats:
        """Return smooth noise of unit variance. `length` is its correlation length, in stances."""
        white = self._random.standard_normal((shape[0] * shape[1], FRAMES))
        return (white @ _matern_root(length)).reshape(*shape, FRAMES)


def _by_signal(sizes: dict[str, float]) -> Floats:
    """Return the sizes as a column, (SIGNALS, 1), with zero for a signal that has none."""
    return np.array([[sizes.get(name, 0.0)] for name in SIGNALS])


@cache
def _matern_root(length: float) -> Floats:
    """Return the matrix that gives white noise a Matérn 3/2 covariance over the frames."""
    lag = np.sqrt(3) * np.abs(_TIME[:, None] - _TIME) / length
    return np.linalg.cholesky((1 + lag) * np.exp(-lag) + 1e-9 * np.eye(FRAMES)).T


def _resample(steps: Floats, time: Floats) -> Floats:
    """Interpolate each step linearly at its own times, which are in stances."""
    frame = time.clip(0, 1) * (FRAMES - 1)
    before = np.minimum(frame.astype(int), FRAMES - 2)
    earlier, later = (np.take_along_axis(steps, before + i, axis=2) for i in (0, 1))
    return earlier + (frame - before) * (later - earlier)
