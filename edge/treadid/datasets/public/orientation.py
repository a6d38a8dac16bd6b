"""Bringing a public dataset's curves into the walker's frame and SI units.

Its signs, units and walking directions are undocumented or differ between releases, so they are
read from the curves: weight is positive, braking comes first, the centre of pressure rolls forward,
and in mid-stance the ground pushes towards the other foot.

`recordings.physics` finds the axes of one raw file, and leaves each step's direction and side to
`gait`. Here the steps are already cut out, their sides are given, and the plates' places are
unknown, so each step's direction is found from its own curves and the signs from all trials
together.
"""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from treadid.datasets.public.trials import Samples
from treadid.errors import DatasetError
from treadid.recordings.physics import looks_like_metres

_NEWTONS = (100.0, 5000.0)  # a typical walker's peak force lies in this range


def orient(
    curves: Samples, channels: Sequence[str], is_right: NDArray[np.bool_], where: str
) -> None:
    """Fix the signs and units of (trials, channels, frames) in place, mirroring right feet.

    The curves are those of one plate or one foot. `where` names them in errors.
    """
    signal = {name: curves[:, place] for place, name in enumerate(channels)}
    frames = curves.shape[-1]
    middle = slice(frames // 5, -(frames // 5))
    signal["Fz"] *= _sign(signal["Fz"].sum())
    _check_newtons(signal["Fz"], where)
    for name in ("Cx", "Cy"):
        signal[name] -= signal[name][:, :1].copy()

    # Each trial's direction of walking as 1 or -1, as its shear and its roll each suggest it.
    pushes, rolls = _sign(_rise(signal["Fy"])), _sign(_rise(signal["Cy"]))
    # A table stores all its shear either as the reaction or as applied, so take a majority.
    reaction = _sign(np.sum(pushes * rolls))
    if abs(np.mean(pushes * rolls)) < 0.5:
        raise DatasetError(
            f"in {where}, Fy and Cy disagree on which way people walked. Check that the files "
            "have their original names"
        )
    # The roll has a vote of 1, and the shear a vote of its size relative to a typical trial's.
    forward = _sign(reaction * _rise(signal["Fy"]) / np.median(np.abs(_rise(signal["Fy"]))) + rolls)
    # One walker may push outwards, so take the majority of the trials with one foot and direction.
    inward = _sign(signal["Fx"][:, middle].sum(axis=1))
    for group in (2 * is_right + (forward > 0) == kind for kind in range(4)):
        inward[group] = _sign(inward[group].sum())

    signs = {"Fx": inward, "Fy": reaction * forward, "Cx": reaction * inward, "Cy": forward}
    units = dict.fromkeys(("Cx", "Cy"), _length_unit_m(signal["Cy"][:, middle]))
    if "Mx" in signal:
        # Mx / Fz is the centre of pressure along the walk, so it must rise as the foot rolls.
        lever = signal["Mx"][:, middle] / np.maximum(signal["Fz"][:, middle], 1)
        agrees = _sign(np.sum(_sign(_rise(lever)) * forward))
        signs |= {"Mx": agrees * forward, "My": agrees * signs["Cx"]}
        signs["Mz"] = agrees * np.where(is_right, -1.0, 1.0)
        units |= dict.fromkeys(("Mx", "My", "Mz"), _length_unit_m(lever))
    for name, sign in signs.items():
        signal[name] *= sign[:, None] * units.get(name, 1.0)


def _sign(values: np.ndarray | np.floating) -> np.ndarray:
    return np.where(values < 0, -1.0, 1.0)


def _rise(curves: np.ndarray) -> np.ndarray:
    """Return how much higher each curve is in its second half than in its first."""
    half = curves.shape[1] // 2
    return curves[:, half:].mean(axis=1) - curves[:, :half].mean(axis=1)


def _length_unit_m(position: np.ndarray) -> float:
    """Return 1 for metres or 0.001 for mm, by the trials' median roll in mid-stance."""
    return 1.0 if looks_like_metres(float(np.median(np.ptp(position, axis=1)))) else 0.001


def _check_newtons(fz: Samples, where: str) -> None:
    if not _NEWTONS[0] < (peak := np.median(fz.max(axis=1))) < _NEWTONS[1]:
        raise DatasetError(
            f"in {where}, the vertical force typically peaks at {peak:.3g}, which is not a "
            "person's in newtons. Check that the files have their original names"
        )
