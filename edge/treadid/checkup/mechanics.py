"""How people walk, as a yardstick for a plate's wiring.

A foot hardly twists. It rolls from heel to toe, braking and then pushing off, and it leans towards
the other foot. Each of these laws gives a misfit, as in `sources/statics.py`: 0 for a usual step, 1
for more than walking explains, and NaN if the contact cannot tell.

Loads are tared and at about 100 Hz, and shaped (wirings, rows, 6), so that all the ways in which a
plate may be wired are tried at once. The first is the wiring in the settings.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from treadid.plates import centre_of_pressure, level_axes
from treadid.signals import FZ, MX, ChannelSet, Floats, Plate

_LEAST_SUM_N = 1.0  # the least Fz to divide by. Under a wrong wiring, Fz may be zero or negative
_TWIST_FLOOR_M = 0.002  # any twist below this is as good as none
_TWIST_RATIO = 2.2  # one wiring twisting this many times as much as another is a misfit of 1
_BALANCE = 0.7  # in a whole stance, the lighter half bears at least this share of the other's load
# How far the centre of pressure moves between those halves. Less is part of a foot, more is two.
_ROLL_M = (0.04, 0.16)
_LEAST_PUSH = 0.05  # as a share of Fz
# The misfit of a roll without a push, or the reverse. It is low, as slow walkers barely push.
_ROLL_PUSH_MISMATCH = 0.6
_ASKEW_COSINE = 0.8  # feet turn out, so they roll somewhat askew of the way they go
_CROSSWISE = 1.5  # the misfit of two directions at a right angle or more
_STEP_M = (0.3, 1.1)  # the distance between one walker's consecutive feet
_LEAST_WIDTH_M = 0.03  # in a narrower step, it is unclear which foot is on which side
_CLEAR_LEAN = 0.02  # sideways shear as a share of Fz. Walkers have about 0.04


@dataclass(frozen=True, eq=False)
class StepSummary:
    """Where a step fell and which ways it points, each (wirings, 2) on the floor's axes.

    NaN is unknown.
    """

    place_m: Floats
    roll_m: Floats  # how far the centre of pressure moves, from the first half to the second
    push: Floats  # the change in shear / Fz from braking to push-off. It points the walker's way
    lean: Floats  # shear / Fz in mid-stance
    mismatched: NDArray[np.bool_]  # (wirings,): it rolls but does not push, or the reverse

    @classmethod
    def of(cls, loads: Floats, plate: Plate) -> Self:
        early, late = (half.sum(axis=1) for half in np.array_split(loads, 2, axis=1))
        fifth = loads.shape[1] // 5
        roll_m = centre_of_pressure(late, _LEAST_SUM_N) - centre_of_pressure(early, _LEAST_SUM_N)
        push = _shear(late) - _shear(early)
        whole = np.minimum(early, late)[:, FZ] > _BALANCE * np.maximum(early, late)[:, FZ]
        rolls, pushes = _length(roll_m) > _ROLL_M[0], _length(push) > _LEAST_PUSH
        mismatched = whole & (rolls != pushes)
        whole &= _length(roll_m) < _ROLL_M[1]
        centre_m = np.array(plate.centre_m or (np.nan, np.nan))
        return cls(
            centre_m + centre_of_pressure(early + late, _LEAST_SUM_N),
            _nan_unless(roll_m, whole & rolls),
            _nan_unless(push, whole & pushes & (rolls | (not plate.channels.has_cop))),
            _shear(loads[:, fifth:-fifth].sum(axis=1)),
            mismatched,
        )

    def as_wired(self) -> Self:
        """Return the summary under the settings' wiring alone."""
        return type(self)(*(wirings[:1] for wirings in vars(self).values()))


def twist(loads: Floats) -> Floats:
    """Return the misfit of the free moment. Only its difference between wirings has meaning."""
    force, moment = loads[..., :MX], loads[..., MX:]
    # A force's moment about any point is at right angles to the force. What is left is twist.
    arm_m = np.abs(_dot(moment, force)).sum(axis=1) / (_dot(force, force).sum(axis=1) + 1)
    return np.log(1 + arm_m / _TWIST_FLOOR_M) / np.log(_TWIST_RATIO)


def askew(step: StepSummary) -> Floats:
    """Return the misfit of rolling one way and pushing another."""
    return np.where(step.mismatched, _ROLL_PUSH_MISMATCH, _angle_misfit(step.roll_m, step.push))


def out_of_step(step: StepSummary, other: StepSummary, first: bool, plate: Plate) -> Floats:
    """Return the misfits, (laws, wirings), between a step and the other foot's step.

    `first` says that `step` is the earlier of the two.
    """
    to_other_m = other.place_m - step.place_m
    apart_m = _length(to_other_m)
    to_other_m = _nan_unless(to_other_m, (_STEP_M[0] < apart_m) & (apart_m < _STEP_M[1]))
    course_m = to_other_m if first else -to_other_m
    misfits = [_angle_misfit(step.push, course_m), _angle_misfit(step.roll_m, course_m)]
    if np.isfinite(other.push).all():  # the other is a whole step, so this one leans towards it
        axes = level_axes(plate.yaw_rad)
        sideways = axes[np.abs(step.push @ axes.T).argmin(axis=1)]
        if plate.channels is ChannelSet.SIX_AXIS:
            inwards = _side_of(to_other_m, sideways, step.push)
        else:  # with no centre of pressure, only the other foot's lean shows which side it is on
            inwards = -np.clip(_dot(sideways, other.lean) / _CLEAR_LEAN, -1, 1)
        misfits.append(np.clip(-inwards * _dot(sideways, step.lean) / _CLEAR_LEAN, 0, 1))
    return np.array(misfits)


def _side_of(to_other_m: Floats, sideways: Floats, push: Floats) -> Floats:
    """Return 1 where the other foot is clearly towards `sideways`, -1 where clearly not."""
    width_m = _dot(sideways, to_other_m)
    # A walker who crosses at a slant seems to have a wider or a crossed stance.
    heading = push / _length(push)[:, None]
    slant_m = np.abs(_dot(sideways, heading) * _dot(heading, to_other_m))
    return np.where(np.abs(width_m) > _LEAST_WIDTH_M + slant_m / 2, np.sign(width_m), np.nan)


def _angle_misfit(one: Floats, other: Floats) -> Floats:
    """Return the misfit of two vectors that should point the same way."""
    cosine = _dot(one, other) / (_length(one) * _length(other))
    return _CROSSWISE * np.clip(1 - cosine / _ASKEW_COSINE, 0, 1)


def _nan_unless(vectors: Floats, where: NDArray[np.bool_]) -> Floats:
    return np.where(where[:, None], vectors, np.nan)


def _shear(total: Floats) -> Floats:
    """Return shear / Fz of summed loads."""
    return total[:, :FZ] / np.maximum(total[:, FZ, None], _LEAST_SUM_N)


def _dot(one: Floats, other: Floats) -> Floats:
    return np.einsum("...i,...i", one, other)


def _length(vectors: Floats) -> Floats:
    return np.sqrt(_dot(vectors, vectors))
