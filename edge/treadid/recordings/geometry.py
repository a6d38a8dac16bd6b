"""From a lab's axes and the plates' corners to the floor's frame."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from treadid import plates
from treadid.recordings import physics
from treadid.recordings.options import FileReading
from treadid.recordings.wiring import ColumnWiring
from treadid.signals import FZ, MX, ChannelSet, Floats, Plate

_LEAST_TILT_DEG = 1.0  # a smaller one is an error in digitising the corners
_STEEPEST_RAMP_DEG = 30.0
_Z_DOWN = np.diag([1.0, -1.0, -1.0])


@dataclass(frozen=True, eq=False)
class Outline:
    """A plate that its corners place."""

    plate: Plate
    level: Floats  # turns its axes into the floor's, as if it lay level
    sloping: Floats  # likewise, as its corners lie
    tilt_deg: float = 0.0


def up_of(vertical: str) -> Floats:
    """Return the unit vector that points up, given a name such as "z-down"."""
    return np.eye(3)["xyz".index(vertical[0])] * (1 if vertical.endswith("up") else -1)


def floor_axes(up: Floats) -> Floats:
    """Return the rotation from lab axes to the floor's, keeping the lab's x if that is level."""
    ahead = np.eye(3)[0 if abs(up[0]) < 0.9 else 1]
    x = ahead - up * (ahead @ up)
    x /= np.linalg.norm(x)
    return np.array([x, np.cross(up, x), up])


def plate_axes(corners_m: Floats) -> Floats | None:
    """Return a plate's x edge, y edge and unit z as rows, or None if the corners span nothing.

    The four corners are ordered by the plate's quadrants: +x+y, -x+y, -x-y, +x-y.
    """
    first, second, third, fourth = corners_m
    x = (first - second + fourth - third) / 2
    y = (first - fourth + second - third) / 2
    z = np.cross(x, y)
    area = np.linalg.norm(z)
    return np.array([x, y, z / area]) if 0 < area < np.inf else None


def floor_under(corners_m: Floats, z_up_votes: int, reading: FileReading) -> Floats:
    """Return `floor_axes` for plates with (plates, 4, 3) corners.

    By convention a plate's z points down and the vertical lab axis up. Where the corners put
    the two the same way, one convention is broken, and the steps' `z_up_votes` say which.
    """
    if reading.options.vertical:
        return floor_axes(up_of(reading.options.vertical))
    normals = [axes[2] for axes in map(plate_axes, corners_m) if axes is not None]
    if not normals:
        return np.eye(3)
    # A handrail may come first, so the floor is where most of the plates are.
    floor = max(([n for n in normals if abs(n @ first) > 0.99] for first in normals), key=len)
    axis = int(np.abs(floor[0]).argmax())
    up = floor[0] * np.sign(floor[0][axis])
    if _angle_deg(up[axis]) < _STEEPEST_RAMP_DEG:
        up = np.eye(3)[axis]
    if all(normal @ up > 0 for normal in floor) and z_up_votes <= 0:
        note_vertical(axis, down=True, shown=z_up_votes < 0, reading=reading)
        up = -up
    return floor_axes(up)


def note_vertical(axis: int, *, down: bool, shown: bool, reading: FileReading) -> None:
    """Say which way the vertical axis was taken to point, and whether the loads have `shown` it."""
    name, (way, other) = "xyz"[axis], ("down", "up") if down else ("up", "down")
    if shown:
        reading.note(f"The {name} axis is taken to point {way}, as the loads show (--vertical).")
    elif reading.options.channels != ChannelSet.FZ:
        reading.guess(
            f"The {name} axis is assumed to point {way}, as the loads cannot show it. If it points "
            f"{other}, left and right are swapped. Give --vertical {name}-{way} or "
            f"--vertical {name}-{other}."
        )


def outline_of(corners_m: Floats, floor: Floats, z_up_votes: int = 0) -> Outline:
    axes = plate_axes(corners_m)
    if axes is None:
        turn = np.eye(3) if z_up_votes > 0 else _Z_DOWN
        return Outline(Plate(), turn, turn)
    x, y, z = axes @ floor.T
    centre = floor @ corners_m.mean(axis=0)
    tilt_deg = _angle_deg(z[2])
    slope = -z[:2] / z[2] if tilt_deg < _STEEPEST_RAMP_DEG else np.zeros(2)
    plate = Plate(
        centre_m=(float(centre[0]), float(centre[1])),
        size_m=(float(np.linalg.norm(x)), float(np.linalg.norm(y))),
        yaw_rad=float(np.arctan2(x[1], x[0])),
        height_m=float(centre[2]),
        slope=(float(slope[0]), float(slope[1])),
    )
    level = -plates.to_floor(plate.yaw_rad, z_down=bool(z[2] < 0))[:MX, :MX]
    x /= np.linalg.norm(x)
    return Outline(plate, level, np.column_stack([x, np.cross(z, x), z]), tilt_deg)


def onto_floor(
    wirings: Mapping[int, ColumnWiring],
    outlines: Mapping[int, Outline],
    excerpt: Floats,
    reading: FileReading,
) -> dict[int, ColumnWiring]:
    """Turn loads from each plate's own axes to the floor's, in which z is the true vertical."""
    sloping = [at for at in wirings if _LEAST_TILT_DEG < outlines[at].tilt_deg < _STEEPEST_RAMP_DEG]
    tilted = reading.options.tilted
    if sloping and tilted is None:
        pushes = [(outlines[at], _net_push(wirings[at].loads(excerpt))) for at in sloping]
        if_level = sum(_upward(outline.level @ push) for outline, push in pushes)
        if_sloping = sum(_upward(outline.sloping @ push) for outline, push in pushes)
        # A walk's forces add up to a vertical one. The corners stand unless far from giving that.
        tilted = not 4 * np.hypot(*np.ravel(if_level)[:2]) < np.hypot(*np.ravel(if_sloping)[:2])
    for at in sloping:
        tilt = f"Plate {at + 1} is tilted by {outlines[at].tilt_deg:.1f} degrees"
        reading.note(
            f"{tilt}, so its loads are turned to the true vertical (--level)."
            if tilted
            else f"{tilt} by its corners, but is taken to be level (--tilted)."
        )
    turns = {at: outlines[at].level for at in wirings}
    turns |= {at: outlines[at].sloping for at in sloping if tilted}
    return {at: wiring.then(plates.rotation(turns[at])) for at, wiring in wirings.items()}


def _net_push(loads: Floats) -> Floats:
    """Return the sum of the force over all samples, less what the empty plate reads."""
    force_n = loads[np.isfinite(loads[:, FZ]), :MX]
    empty_n = force_n[np.abs(force_n[:, FZ]) < physics.LOADED_N]
    return (force_n - (np.median(empty_n, axis=0) if len(empty_n) else 0)).sum(axis=0)


def _upward(force: Floats) -> Floats:
    return force * np.sign(force[FZ])


def _angle_deg(cosine: float) -> float:
    return float(np.degrees(np.arccos(min(abs(cosine), 1.0))))
