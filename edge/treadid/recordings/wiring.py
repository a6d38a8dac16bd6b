"""A plate's wiring: the map from a row of a file's numbers to the plate's six loads.

A reader works it out once, from an excerpt, and then applies it to the file chunk by chunk.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from treadid.core import THRESHOLD_N
from treadid.recordings import physics
from treadid.signals import MX, ChannelSet, Floats

_WALKWAY_REACH_M = 10.0  # a centre of pressure further than this from its plate is not real


@dataclass(frozen=True, eq=False)
class Vector:
    """Three components, each a weighted sum of some of the file's columns."""

    columns: Sequence[int]
    weights: Floats  # (columns, 3)

    def of(self, values: Floats) -> Floats:
        """Return (rows, 3), given the file's values as (rows, columns)."""
        return values.take(self.columns, axis=1) @ self.weights

    def without_blanks(self, values: Floats) -> "Vector":
        """Return the vector without the columns that hold no number, unless all are blank."""
        filled = np.flatnonzero(~np.isnan(values[:, self.columns]).all(axis=0)).tolist()
        if not filled:
            return self
        return Vector([self.columns[at] for at in filled], self.weights[filled])

    def turned(self, axes: Floats) -> "Vector":
        return Vector(self.columns, self.weights @ axes.T)

    def scaled(self, size: float | Floats) -> "Vector":
        return Vector(self.columns, self.weights * size)


@dataclass(frozen=True, eq=False)
class ColumnWiring:
    """The vectors that a file gives for one plate, and how they combine into loads."""

    force: Vector
    moment: Vector | None = None  # about a fixed point
    point: Vector | None = None  # the centre of pressure; used if there is no moment
    torque: Vector | None = None  # the free moment, which acts at the centre of pressure
    has_shear: bool = True
    lacking: Floats | None = None  # the vertical unit vector, if the file has no moment about it
    correct: Callable[[Floats], Floats] | None = None  # the maker's correction of the loads
    matrix: Floats = field(default_factory=lambda: np.eye(6))  # applied last
    centre_m: Floats | None = None  # the plate's centre, if `point` is in the lab's axes
    declared: ChannelSet = ChannelSet.FZ  # the channels that it has columns for, working or not

    @property
    def channels(self) -> ChannelSet:
        cop = self.moment is not None or self.point is not None
        return ChannelSet.of(shear=self.has_shear, cop=cop)

    def then(self, matrix: Floats) -> "ColumnWiring":
        """Return the wiring with a further (6, 6) matrix applied to its loads."""
        return replace(self, matrix=matrix @ self.matrix)

    def turned(self, axes: Floats) -> "ColumnWiring":
        """Return the wiring with its vectors rotated into other axes. Call it before `then`."""
        moment, point, torque = (
            vector and vector.turned(axes) for vector in (self.moment, self.point, self.torque)
        )
        lacking = None if self.lacking is None else axes @ self.lacking
        force = self.force.turned(axes)
        return replace(
            self, force=force, moment=moment, point=point, torque=torque, lacking=lacking
        )

    def loads(self, values: Floats) -> Floats:
        """Return (samples, 6), in N and N*m."""
        loads = np.zeros((len(values), 6))
        loads[:, :MX] = force = self.force.of(values)
        unplaced = None
        if self.moment:
            loads[:, MX:] = self._moment(self.moment.of(values), force)
        elif self.point:
            point = self.point.of(values)
            # A centre of pressure is undefined on an empty plate; there it adds no moment.
            loads[:, MX:] = _finite(np.cross(point, force))
            if self.centre_m is not None:
                # Some files give zero or a wild point for an empty plate. The plate's force offset
                # would then act on a lever of metres, and taring would subtract that false moment
                # from every step. So the moments of those rows are set to zero.
                near = np.abs(point[:, :2] - self.centre_m).max(axis=1) < _WALKWAY_REACH_M
                unplaced = ~(near & point.any(axis=1))
        if self.torque:
            loads[:, MX:] += _finite(self.torque.of(values))
        loads = (self.correct(loads) if self.correct else loads) @ self.matrix.T
        if unplaced is not None:
            loads[unplaced, MX:] = 0.0
        return loads

    def _moment(self, moment: Floats, force: Floats) -> Floats:
        if np.isnan(moment).any():  # some programs leave the moments of an empty plate blank
            moment[np.isnan(moment[:, 0]) & (np.linalg.norm(force, axis=1) < THRESHOLD_N)] = 0.0
        if self.lacking is not None:
            # Fill in the vertical moment by taking the free moment as zero. The moment about any
            # point is then at right angles to the force: Mz = -(Mx Fx + My Fy) / Fz.
            vertical_n = force @ self.lacking
            vertical_n[np.abs(vertical_n) < THRESHOLD_N / 2] = np.inf
            moment -= np.outer(np.einsum("ij,ij->i", moment, force) / vertical_n, self.lacking)
        return moment


def as_measured(plate: ColumnWiring, excerpt: Floats, up: int) -> ColumnWiring:
    """Return the wiring without the channels that hold only zeros or blanks under load."""
    vertical = np.eye(3)[up]
    level = vertical == 0
    loaded = excerpt[physics.under_load(plate.force.of(excerpt)[:, up])]

    def filled(vector: Vector | None) -> np.ndarray:
        """Mark the axes that hold values under load; on an unused plate, those with a column."""
        if vector is None:
            return np.zeros(3, bool)
        return np.abs(_finite(vector.of(loaded)) if len(loaded) else vector.weights).sum(axis=0) > 0

    has_shear = bool(filled(plate.force)[level].all())
    moment = plate.moment if filled(plate.moment)[level].all() else None
    point = plate.point if filled(plate.point)[level].all() else None
    lacks_mz = moment is not None and not filled(moment)[up]
    torque = plate.torque if lacks_mz or (point and not moment) else None
    force = plate.force if has_shear else plate.force.scaled(vertical)
    lacking = vertical if lacks_mz and has_shear else None
    declared = ChannelSet.of(
        shear=bool(plate.force.weights[:, level].any()), cop=plate.channels.has_cop
    )
    return replace(
        plate,
        force=force,
        moment=moment,
        point=point,
        torque=torque,
        has_shear=has_shear,
        lacking=lacking,
        declared=plate.declared | declared,
    )


def _finite(values: Floats) -> Floats:
    return np.where(np.isfinite(values), values, 0.0)
