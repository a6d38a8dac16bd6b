"""Tells whether a contact's loads are ones that nothing standing on a plate can produce.

A misfit is 0 for a possible contact, and 1 or more for one that noise and a roughly measured plate
cannot explain. Loads are tared and at about 100 Hz. They have a first axis of wirings, because
`doctor` tries many wirings of one contact at once; the guard tries only the one in the settings.
"""

import itertools

import numpy as np

from treadid.plates import centre_of_pressure, level_axes, tilt_nm
from treadid.signals import FZ, MX, ChannelSet, Floats, Plate

_FRICTION = 0.6  # the largest ratio of shear to Fz. A hurried push-off needs 0.4
_SLACK_N = 20.0  # for noise, and for the floor shaking under a step on the next plate
_SLACK_M = 0.03  # for a tape measure, and for shear's lever on load cells
_IMPOSSIBLE_SHARE = 0.03  # this much of a contact's load beyond the limits is a misfit of 1

_ALLOWED_WARP = 0.08  # as a share of Fz. Twice this much is a misfit of 1
_MOST_UNEVEN = 0.3  # the most warp, as a share of Fz, that is put down to a tile's uneven feet
_REMEMBERED_CONTACTS = 8  # that share is a running mean over about this many


def impossibility(loads: Floats, plate: Plate) -> Floats:
    """Return the misfit of pulling, of slipping and of pressing beside the plate, (wirings,).

    `loads` is (wirings, rows, 6).
    """
    fz_n = loads[..., FZ]
    excess_n = _beyond_slack(np.linalg.norm(loads[..., :FZ], axis=-1) - _FRICTION * fz_n)
    if plate.channels.has_cop and plate.size_m:
        lever_nm = tilt_nm(loads) @ level_axes(plate.yaw_rad).T
        reach_m = np.array(plate.size_m) / 2 + _SLACK_M
        excess_n += _beyond_slack(np.abs(lever_nm) / reach_m - fz_n[..., None]).sum(axis=-1)
    total_n = np.linalg.norm(loads[..., :MX], axis=-1).sum(axis=1) + 1
    return excess_n.sum(axis=1) / total_n / _IMPOSSIBLE_SHARE


class Warp:
    """Checks a tile's four cells against each other. Four measure three loads, so one is spare.

    Under a rigid top the cells' loads lie in a plane. Warp is how much more one diagonal bears than
    the other. A top that bends allows some, towards the load's corner. Uneven feet add a steady
    share, which is learnt from contact to contact, for each wiring.
    """

    def __init__(self, places_m: Floats) -> None:
        about_middle_m = places_m - places_m.mean(axis=0)
        x, y = (about_middle_m / np.abs(about_middle_m).max(axis=0)).T
        self._modes = np.column_stack([np.ones(len(x)), x, y, x * y])
        self._uneven: Floats | float = 0.0
        self._contacts = 0

    @classmethod
    def of(cls, matrix: Floats, plate: Plate) -> "Warp | None":
        """Return the check if the (6, inputs) matrix is that of a cell at each corner."""
        if plate.channels is not ChannelSet.FZ_COP or matrix.shape[1] != 4 or not matrix[FZ].all():
            return None
        places_m = centre_of_pressure(matrix.T) @ level_axes(plate.yaw_rad).T
        quadrants = set(map(tuple, np.sign(places_m - places_m.mean(axis=0)).tolist()))
        return cls(places_m) if quadrants == set(itertools.product((-1, 1), repeat=2)) else None

    def misfit(self, cells_n: Floats, learn: bool) -> Floats:
        """Return the misfit of the cells' loads, (wirings, rows, 4), for each wiring."""
        fz_n, x_n, y_n, warp_n = np.moveaxis(cells_n @ self._modes, -1, 0)
        limp_top_n = x_n * y_n / np.maximum(np.abs(fz_n), _SLACK_N)  # the most that bending gives
        total_n = np.abs(fz_n).sum(axis=1) + 1

        def excess_n(uneven: Floats | float) -> Floats:
            left_n = warp_n - np.reshape(uneven, (-1, 1)) * fz_n
            return left_n - np.clip(left_n, np.minimum(limp_top_n, 0), np.maximum(limp_top_n, 0))

        contacts = min(self._contacts + 1, _REMEMBERED_CONTACTS)
        change = excess_n(self._uneven).sum(axis=1) / total_n / contacts
        uneven = np.clip(self._uneven + change, -_MOST_UNEVEN, _MOST_UNEVEN)
        if learn:
            self._uneven, self._contacts = uneven, contacts
        return np.maximum(np.abs(excess_n(uneven)).sum(axis=1) / total_n / _ALLOWED_WARP - 1, 0)


def _beyond_slack(excess_n: Floats) -> Floats:
    return np.maximum(excess_n - _SLACK_N, 0)
