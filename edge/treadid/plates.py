"""The mechanics of force plates, shared by files, live sources and the simulator.

Each matrix takes a column of channels to the six loads Fx Fy Fz Mx My Mz, in N and N*m. A plate's
own axes are right-handed with z down, and it reports the force applied to it, so a person
standing gives a positive Fz. The whole chain for one plate is, for example,

    to_floor(yaw_rad) @ six_channel(origin_m) @ calibration
"""

from collections.abc import Sequence

import numpy as np

from treadid.signals import FZ, MX, MY, ChannelSet, Floats

# Dividing the six loads by these puts them all in newtons: a moment counts as a force at 0.2 m.
LEVERS_M = np.array([1, 1, 1, 0.2, 0.2, 0.2])


def centre_of_pressure(loads: Floats, least_fz_n: float | None = None) -> Floats:
    """Return the centre of pressure, (..., 2) in m, of loads shaped (..., 6).

    It is measured from the point that the moments are about. If `least_fz_n` is given, a smaller Fz
    counts as that much, which keeps the answer finite on an empty plate.
    """
    fz_n = loads[..., FZ, None]
    return tilt_nm(loads) / (fz_n if least_fz_n is None else np.maximum(fz_n, least_fz_n))


def tilt_nm(loads: Floats) -> Floats:
    """Return the centre of pressure times Fz, (..., 2). Unlike the centre, it can be summed."""
    return np.stack([-loads[..., MY], loads[..., MX]], axis=-1)


def measured(channels: ChannelSet) -> Floats:
    """Return 1 for each of the six loads that such a plate measures, and 0 for the others."""
    shear, cop = channels.has_shear, channels.has_cop
    return np.array([shear, shear, True, cop, cop, shear and cop], np.float64)


def six_channel(origin_m: Sequence[float] = (0.0, 0.0, 0.0)) -> Floats:
    """Return the (6, 6) matrix that moves moments from the sensor to the surface's centre.

    `origin_m` runs from the sensor to that centre, in plate axes, so its z is negative.
    """
    x, y, z = origin_m
    matrix = np.eye(6)
    matrix[3:, :3] = [[0, z, -y], [-z, 0, x], [y, -x, 0]]  # M' = M + F x origin
    return matrix


def kistler(a_m: float, b_m: float, az0_m: float) -> Floats:
    """Return the (6, 8) matrix from fx12 fx34 fy14 fy23 fz1 fz2 fz3 fz4 to loads in plate axes.

    `a_m` and `b_m` are half the sensor spacing along x and y. `az0_m` is the z of the surface,
    seen from the sensors, so it is negative.
    """
    a, b = a_m, b_m
    about_sensors = np.array(
        [
            [1, 1, 0, 0, 0, 0, 0, 0],
            [0, 0, 1, 1, 0, 0, 0, 0],
            [0, 0, 0, 0, 1, 1, 1, 1],
            [0, 0, 0, 0, b, b, -b, -b],
            [0, 0, 0, 0, -a, a, a, -a],
            [-b, b, a, -a, 0, 0, 0, 0],
        ]
    )
    return six_channel((0.0, 0.0, az0_m)) @ about_sensors


def load_cells(places_m: Floats) -> Floats:
    """Return the (6, cells) matrix from each cell's load to loads in plate axes.

    `places_m` is (cells, 2), as seen from above, where y runs against the plate's own.
    """
    matrix = np.zeros((6, len(places_m)))
    matrix[2], matrix[3], matrix[4] = 1, -places_m[:, 1], -places_m[:, 0]
    return matrix


def level_axes(yaw_rad: float) -> Floats:
    """Return a plate's x and y axes, as seen from above, as rows on the floor's axes."""
    cos, sin = np.cos(yaw_rad), np.sin(yaw_rad)
    return np.array([[cos, sin], [-sin, cos]])


def to_floor(yaw_rad: float = 0.0, z_down: bool = True) -> Floats:
    """Return the (6, 6) matrix from loads applied to a level plate to their reaction on the walker.

    `yaw_rad` turns the floor's x axis onto the plate's, anticlockwise from above.
    """
    cos, sin = np.cos(yaw_rad), np.sin(yaw_rad)
    flip = -1.0 if z_down else 1.0
    axes = np.array([[cos, -sin * flip, 0], [sin, cos * flip, 0], [0, 0, flip]])
    return -rotation(axes)


def rotation(axes: Floats) -> Floats:
    """Return the (6, 6) matrix that applies one (3, 3) rotation to forces and moments."""
    return np.kron(np.eye(2), axes).astype(np.float64)
