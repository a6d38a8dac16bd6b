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

from treadid.plates import level_axes
from treadid.signals import FZ, MX, MY, ChannelSet, Floats, Plate

TWIST_FLOOR_M = 0.002  # any twist below this is as good as none
TWIST_RATIO = 2.2  # one wiring twisting this many times as much as another is a misfit of 1
BALANCE = 0.7  # in a whole stance, the lighter half bears at least this share of the other's load
ROLL_M = (0.04, 0.16)  # between those halves. Less is part of a foot, and more is two feet
LEAST_PUSH = 0.05  # of Fz
# The misfit of a roll without a push, or the reverse. It is low, as slow walkers barely push.
ROLL_PUSH_MISMATCH = 0.6
ASKEW_COSINE = 0.8  # feet turn out, so they roll somewhat askew of the way they go
CROSSWISE = 1.5  # the misfit of two directions at a right angle or more
STEP_M = (0.3, 1.1)  # the distance between one walker's consecutive feet
LEAST_WIDTH_M = 0.03  # of a step, below which it is unclear which foot is on which side
CLEAR_LEAN = 0.02  # of Fz; walkers lean with about 0.04


@dataclass(frozen=True, eq=False)
class StepSummary:
    """Where a step fell and which ways it points, each (wirings, 2) on the floor's axes.

    NaN is unknown.
    """

    place_m: Floats
    roll_m: Floats  # how far the centre of pressure moves, from the first half to the second
    push: Floats  # the change from braking to push-off over Fz: it points the way the walker goes
    lean: Floats  # shear over Fz in mid-stance
    mismatched: NDArray[np.bool_]  # (wirings,): it rolls but does not push, or the reverse

    @classmethod
    def of(cls, loads: Floats, plate: Plate) -> Self:
        early, late = (half.sum(axis=1) for half in np.array_split(loads, 2, axis=1))
        fifth = loads.shape[1] // 5
        roll_m, push = cop_m(late) - cop_m(early), shear(late) - shear(early)
        whole = np.minimum(early, late)[:, FZ] > BALANCE * np.maximum(early, late)[:, FZ]
        rolls, pushes = length(roll_m) > ROLL_M[0], length(push) > LEAST_PUSH
        mismatched = whole & (rolls != pushes)
        whole &= length(roll_m) < ROLL_M[1]
        return cls(
            np.array(plate.centre_m or (np.nan, np.nan)) + cop_m(early + late),
            nan_unless(roll_m, whole & rolls),
            nan_unless(push, whole & pushes & (rolls | (not plate.channels.has_cop))),
            shear(loads[:, fifth:-fifth].sum(axis=1)),
            mismatched,
        )

    def as_wired(self) -> Self:
        """Return the summary under the settings' wiring alone."""
        return type(self)(*(wirings[:1] for wirings in vars(self).values()))


def twist(loads: Floats) -> Floats:
    """Return the misfit of the free moment. Only its difference between wirings has meaning."""
    force, moment = loads[..., :MX], loads[..., MX:]
    # A force's moment about any point is at right angles to the force. What is left is twist.
    arm_m = np.abs(dot(moment, force)).sum(axis=1) / (dot(force, force).sum(axis=1) + 1)
    return np.log(1 + arm_m / TWIST_FLOOR_M) / np.log(TWIST_RATIO)


def askew(step: StepSummary) -> Floats:
    """Return the misfit of rolling one way and pushing another."""
    return np.where(step.mismatched, ROLL_PUSH_MISMATCH, angle_misfit(step.roll_m, step.push))


def out_of_step(step: StepSummary, other: StepSummary, first: bool, plate: Plate) -> Floats:
    """Return the misfits, (laws, wirings), between a step and the other foot's step.

    `first` says that `step` is the earlier of the two.
    """
    to_other_m = other.place_m - step.place_m
    apart_m = length(to_other_m)
    to_other_m = nan_unless(to_other_m, (STEP_M[0] < apart_m) & (apart_m < STEP_M[1]))
    course_m = to_other_m if first else -to_other_m
    misfits = [angle_misfit(step.push, course_m), angle_misfit(step.roll_m, course_m)]
    if np.isfinite(other.push).all():
        axes = level_axes(plate.yaw_rad)
        sideways = axes[np.abs(step.push @ axes.T).argmin(axis=1)]
        if plate.channels is ChannelSet.SIX_AXIS:
            inwards = side_of(to_other_m, sideways, step.push)
        else:  # with no centre of pressure, only the other foot's lean shows which side it is on
            inwards = -np.clip(dot(sideways, other.lean) / CLEAR_LEAN, -1, 1)
        misfits.append(np.clip(-inwards * dot(sideways, step.lean) / CLEAR_LEAN, 0, 1))
    return np.array(misfits)


def side_of(to_other_m: Floats, sideways: Floats, push: Floats) -> Floats:
    """Return 1 where the other foot is clearly towards `sideways`, -1 where clearly not."""
    width_m = dot(sideways, to_other_m)
    # A walker who crosses at a slant seems to have a wider or a crossed stance.
    heading = push / length(push)[:, None]
    slant_m = np.abs(dot(sideways, heading) * dot(heading, to_other_m))
    return np.where(np.abs(width_m) > LEAST_WIDTH_M + slant_m / 2, np.sign(width_m), np.nan)


def angle_misfit(one: Floats, other: Floats) -> Floats:
    """Return the misfit of two vectors that should point the same way."""
    cosine = dot(one, other) / (length(one) * length(other))
    return CROSSWISE * np.clip(1 - cosine / ASKEW_COSINE, 0, 1)


def nan_unless(vectors: Floats, where: NDArray[np.bool_]) -> Floats:
    return np.where(where[:, None], vectors, np.nan)


def cop_m(total: Floats) -> Floats:
    return np.column_stack([-total[:, MY], total[:, MX]]) / np.maximum(total[:, FZ, None], 1)


def shear(total: Floats) -> Floats:
    """Return the shear over Fz of summed loads."""
    return total[:, :FZ] / np.maximum(total[:, FZ, None], 1)


def dot(one: Floats, other: Floats) -> Floats:
    return np.einsum("...i,...i", one, other)


def length(vectors: Floats) -> Floats:
    return np.sqrt(dot(vectors, vectors))
