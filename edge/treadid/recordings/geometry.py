"""Turning a file's plates into the floor's frame: which way is up, and where each plate lies.

A file that gives its plates' corners is placed by them (`floor_under`, `outline_of`, `onto_floor`).
A table without corners is placed by where the feet fell (`place_by_loads`).
"""

import enum
from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from treadid import plates
from treadid.core import is_placed
from treadid.errors import RecordingError
from treadid.recordings import physics
from treadid.recordings.options import FileReading
from treadid.recordings.wiring import ColumnWiring
from treadid.signals import FX, FY, FZ, MX, ChannelSet, Floats, Plate

_LEAST_TILT_DEG = 1.0  # a smaller tilt is only an error in measuring the corners
_STEEPEST_RAMP_DEG = 30.0
_Z_DOWN = np.diag([1.0, -1.0, -1.0])

_PLATE_REACH_M = 0.65  # no point of a walking plate is further from its centre
OFF_CENTRE_M = 0.25  # the middle of a whole foot is seldom further from its plate's centre
_DEEPEST_SENSOR_M = 0.15  # below the plate's surface

# Each plate's place on the floor, and its wiring to loads in the floor's frame.
Placed = list[tuple[Plate, ColumnWiring]]


class Axes(enum.Enum):
    """The axes that a format usually has. They are assumed unless the loads show otherwise."""

    LAB = enum.auto()  # all plates share them, and the vertical one points up
    UP = enum.auto()  # the lab's axes or each plate's own, with the vertical one pointing up
    DOWN = enum.auto()  # the same, but pointing down
    OWN = enum.auto()  # treadid's own axes, with z up by definition


@dataclass(frozen=True, eq=False)
class Outline:
    """A plate's place and orientation, as its corners give them."""

    plate: Plate
    level: Floats  # the rotation from its axes to the floor's, if it is taken to lie level
    sloping: Floats  # the same rotation, if it slopes as its corners say
    tilt_deg: float = 0.0


def floor_axes(up: Floats) -> Floats:
    """Return the rotation from lab axes to the floor's, keeping the lab's x if that is level."""
    ahead = np.eye(3)[0 if abs(up[0]) < 0.9 else 1]
    x = ahead - up * (ahead @ up)
    x /= np.linalg.norm(x)
    return np.array([x, np.cross(up, x), up])


def floor_under(corners_m: Floats, z_up_votes: int, reading: FileReading) -> Floats:
    """Return the rotation from lab axes to the floor's, given (plates, 4, 3) corners.

    By convention a plate's z points down and the lab's vertical axis up. If the corners have both
    pointing the same way, one convention is broken. A positive `z_up_votes`, which is counted in
    the plates' own axes, means that their z points up. Otherwise the lab's axis points down.
    """
    if reading.options.vertical:
        return floor_axes(_up_of(reading.options.vertical))
    normals = [axes[2] for axes in map(_plate_axes, corners_m) if axes is not None]
    if not normals:
        return np.eye(3)
    # One plate may be in a handrail or a wall, so the floor is the plane that most are parallel to.
    floor = max(([n for n in normals if abs(n @ first) > 0.99] for first in normals), key=len)
    axis = int(np.abs(floor[0]).argmax())
    up = floor[0] * np.sign(floor[0][axis])
    if _angle_deg(up[axis]) < _STEEPEST_RAMP_DEG:
        up = np.eye(3)[axis]
    if all(normal @ up > 0 for normal in floor) and z_up_votes <= 0:
        note_vertical(axis, down=True, shown=z_up_votes < 0, reading=reading)
        up = -up
    return floor_axes(up)


def outline_of(corners_m: Floats, floor: Floats, z_up_votes: int = 0) -> Outline:
    """Place a plate by its corners. If it has none, `z_up_votes` says which way its z points."""
    axes = _plate_axes(corners_m)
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
        # Over a walk, the horizontal forces should cancel. Trust the corners, unless they leave a
        # horizontal sum over four times as large as level plates would.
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


def place_by_loads(
    wirings: list[ColumnWiring], excerpt: Floats, up: int, axes: Axes, reading: FileReading
) -> Placed:
    """Turn plates without corners into the floor's frame, and estimate their centres.

    `up` is the index of the file's vertical axis.
    """
    floor, shown = _floor_of_loads(wirings, excerpt, up, axes, reading)
    turned = [wiring.turned(floor) for wiring in wirings]
    in_lab = axes is Axes.LAB and all(wiring.point for wiring in wirings)
    about_origins = [about_origin(wiring, excerpt) for wiring in turned]
    level = np.delete(floor, up, axis=1)[:2]  # from the file's two level axes to the floor's
    if len(reading.options.plate_centres_m):
        centres_m = np.array(reading.options.plate_centres_m, float) @ level.T
        placed = _at_given_centres([wiring for wiring, _ in about_origins], excerpt, centres_m)
    else:
        placed = _at_seen_centres(about_origins, excerpt, in_lab, reading)
    if (size_m := reading.options.plate_size_m) is not None:
        x_m, y_m = (np.abs(level) @ size_m).tolist()
        placed = [(replace(plate, size_m=(x_m, y_m)), wiring) for plate, wiring in placed]
    down = bool(floor[FZ, up] < 0)
    # A wrong sign of the vertical mirrors the floor. That matters only if left can be told from
    # right, by the shear or by where the feet fell.
    sided = any(
        wiring.has_shear or is_placed(replace(plate, channels=wiring.channels))
        for plate, wiring in placed
    )
    if not reading.options.vertical and (down if shown else sided):
        note_vertical(up, down=down, shown=shown, reading=reading)
    return placed


def about_origin(wiring: ColumnWiring, excerpt: Floats) -> tuple[ColumnWiring, Floats | None]:
    """Return the wiring with its moments about the origin of the centre of pressure's axes.

    The second result is the plate's centre in those axes, if the file reveals it.

    When a file has both moments and a centre of pressure, the moments are used, because they stay
    valid on an empty plate and can be tared. The centre of pressure then only shows which point
    they are about.
    """
    if wiring.point is None:
        return wiring, None
    if wiring.moment is None:
        return wiring, _resting_point(wiring.point.of(excerpt))
    pivot_m = _pivot(wiring.loads(excerpt), wiring.point.of(excerpt))
    if pivot_m is None:
        return wiring, None
    return wiring.then(plates.six_channel((-pivot_m).tolist())), pivot_m[:2]


def about_centre(wiring: ColumnWiring, centre_m: Floats) -> ColumnWiring:
    """Return the wiring with its moments moved from the origin to the plate's centre."""
    return replace(wiring.then(plates.six_channel([*centre_m, 0.0])), centre_m=centre_m)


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


def _up_of(vertical: str) -> Floats:
    """Return the unit vector that points up, given a name such as "z-down"."""
    return np.eye(3)["xyz".index(vertical[0])] * (1 if vertical.endswith("up") else -1)


def _plate_axes(corners_m: Floats) -> Floats | None:
    """Return a plate's x edge, y edge and unit z as rows, or None if the corners span nothing.

    The four corners are ordered by the plate's quadrants: +x+y, -x+y, -x-y, +x-y.
    """
    first, second, third, fourth = corners_m
    x = (first - second + fourth - third) / 2
    y = (first - fourth + second - third) / 2
    z = np.cross(x, y)
    area = np.linalg.norm(z)
    return np.array([x, y, z / area]) if 0 < area < np.inf else None


def _net_push(loads: Floats) -> Floats:
    """Return the sum of the force over all samples, less what the empty plate reads."""
    force_n = loads[np.isfinite(loads[:, FZ]), :MX]
    empty_n = force_n[np.abs(force_n[:, FZ]) < physics.LOADED_N]
    return (force_n - (np.median(empty_n, axis=0) if len(empty_n) else 0)).sum(axis=0)


def _upward(force: Floats) -> Floats:
    return force * np.sign(force[FZ])


def _angle_deg(cosine: float) -> float:
    return float(np.degrees(np.arccos(min(abs(cosine), 1.0))))


def _floor_of_loads(
    wirings: list[ColumnWiring], excerpt: Floats, up: int, axes: Axes, reading: FileReading
) -> tuple[Floats, bool]:
    """Return the rotation from the file's axes to the floor's, and whether it is certain.

    A positive vertical force may be the reaction with z up, or the applied force with z down, and
    the two are mirror images. If the roll of the feet cannot tell them apart, the format's usual
    `axes` decide.
    """
    if reading.options.vertical:
        return floor_axes(_up_of(reading.options.vertical)), True
    floor = floor_axes(np.eye(3)[up])
    votes = 1
    if axes is not Axes.LAB:
        turned = (wiring.turned(floor) for wiring in wirings)
        votes = sum(physics.z_up_votes(about_origin(w, excerpt)[0].loads(excerpt)) for w in turned)
    # The votes decide. On a tie, the format's usual direction does.
    down = votes < 0 or (votes == 0 and axes is Axes.DOWN)
    return _Z_DOWN @ floor if down else floor, votes != 0 or axes is Axes.OWN


def _at_seen_centres(
    about_origins: list[tuple[ColumnWiring, Floats | None]],
    excerpt: Floats,
    in_lab: bool,
    reading: FileReading,
) -> Placed:
    """Place each plate at the centre that its file reveals, or else at the middle of its feet.

    `about_origins` has the results of `about_origin` for each plate.
    """
    wirings, revealed = zip(*about_origins, strict=True)
    feet = [_middle_of_feet(wiring, excerpt) for wiring in wirings]
    centres = [
        revealed_m if feet_m is None or _is_near(feet_m, revealed_m) else feet_m
        for feet_m, revealed_m in zip(feet, revealed, strict=True)
    ]
    # If each plate used its own axes, every centre would be near the origin.
    in_lab = in_lab or any(c is not None and not _is_near(c, np.zeros(2)) for c in centres)
    placed = []
    for at, (wiring, centre_m, feet_m) in enumerate(zip(wirings, centres, feet, strict=True)):
        if in_lab and centre_m is not None:
            placed.append((_plate_at(centre_m), about_centre(wiring, centre_m)))
            if centre_m is feet_m:
                reading.note(
                    "The file gives no plate centres, so moments are taken about the middle of "
                    "the feet (--plate-centre)."
                )
            continue
        placed.append((Plate(), wiring))
        if feet_m is not None and (away_m := np.linalg.norm(feet_m)) > OFF_CENTRE_M:
            reading.note(
                f"The moments of plate {at + 1} are about a point {away_m:.2f} m from the feet, "
                "which may not be its centre. That origin is kept (--plate-centre)."
            )
    return placed


def _at_given_centres(wirings: list[ColumnWiring], excerpt: Floats, centres_m: Floats) -> Placed:
    """Place the plates at the centres that the user gave with --plate-centre."""
    if len(centres_m) == 1:
        return [(Plate(), about_centre(wiring, centres_m[0])) for wiring in wirings]
    if len(centres_m) != len(wirings):
        raise RecordingError(
            f"it has {len(wirings)} plates, not {len(centres_m)}. "
            "Give --plate-centre once, or once for each plate"
        )
    pairs = list(zip(wirings, centres_m, strict=True))
    # The moments may be about the lab's origin, or about these centres already. In the first case
    # the feet lie nearer to the centres than to the origin.
    nearer_centre_m = sum(
        np.linalg.norm(feet_m) - np.linalg.norm(feet_m - centre_m)
        for wiring, centre_m in pairs
        if (feet_m := _middle_of_feet(wiring, excerpt)) is not None
    )
    return [
        (_plate_at(centre_m), about_centre(wiring, centre_m) if nearer_centre_m > 0 else wiring)
        for wiring, centre_m in pairs
    ]


def _plate_at(centre_m: Floats) -> Plate:
    return Plate(centre_m=(float(centre_m[0]), float(centre_m[1])))


def _is_near(point_m: Floats, centre_m: Floats | None) -> bool:
    return centre_m is not None and bool(np.abs(point_m - centre_m).max() <= _PLATE_REACH_M)


def _middle_of_feet(wiring: ColumnWiring, excerpt: Floats) -> Floats | None:
    """Return a plate's mean centre of pressure under load, or None if it has none."""
    loads = wiring.loads(excerpt)
    if not wiring.channels.has_cop or not len(rows := physics.loaded_rows(loads)):
        return None
    return plates.centre_of_pressure(loads[rows]).mean(axis=0)


def _pivot(loads: Floats, point_m: Floats) -> Floats | None:
    """Return the point that a plate's moments are about, given its stated centre of pressure.

    Returns None if the moments and the centre of pressure do not agree on one point.
    """
    rows = physics.loaded_rows(loads)
    rows = rows[np.isfinite(point_m[rows]).all(axis=1)]
    if len(rows) < 10:
        resting_m = _resting_point(point_m)
        return None if resting_m is None else np.append(resting_m, 0.0)
    # (stated centre of pressure) - (that of the moments) = pivot - height * slope, where slope is
    # shear / Fz. Fit the height by least squares, and check that the pivot is then constant.
    offset_m = point_m[rows, :2] - plates.centre_of_pressure(loads[rows])
    slope = loads[rows][:, [FX, FY]] / loads[rows, FZ, None]
    varying = slope - slope.mean(axis=0)
    height_m = -np.sum(varying * offset_m) / max(np.sum(varying**2), 1e-9)
    pivots_m = offset_m + height_m * slope
    agree = abs(height_m) < _DEEPEST_SENSOR_M and pivots_m.std(axis=0).max() < 0.01
    return np.append(pivots_m.mean(axis=0), height_m) if agree else None


def _resting_point(point_m: Floats) -> Floats | None:
    """Return the fixed point that many programs give for an empty plate, usually its centre."""
    points = physics.thinned(point_m[:, :2])
    still = points[1:][(points[1:] == points[:-1]).all(axis=1) & np.isfinite(points[1:, 0])]
    return np.median(still, axis=0) if len(still) > 0.05 * len(points) else None
