"""One stance: what the ground does to a foot, and how much of that each plate sees.

A plate records only the centre of pressure, so what a foot over a seam gives to each side depends
on an invented pressure map, a `Sole`. `pads` is the usual one.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from treadid.signals import Floats, Plate

_SOLE_HALF_WIDTH_M = 0.035
# The centre of pressure stays this far inside the heel's and the toes' ends.
_HEEL_AND_TOE_M = 0.015


@dataclass(frozen=True, eq=False)
class FootLoad:
    """A stance in the floor's frame, one row a sample."""

    force_n: Floats  # (samples, 3)
    cop_m: Floats  # (samples, 2)
    twist_nm: Floats  # (samples,)
    patch_m: Floats  # (samples, 2): half the width and half the length of the loaded sole


def smooth_curve(phase: Floats, *points: tuple[float, float]) -> Floats:
    """Return a smooth curve through landmarks that never overshoots them (cubic Hermite)."""
    x, y = np.array(points).T
    width, slope = np.diff(x), np.diff(y) / np.diff(x)
    before, after = slope[:-1], slope[1:]
    onward = before * after > 0
    inner = np.where(onward, 2 * before * after / np.where(onward, before + after, 1), 0)
    tangent = np.concatenate([slope[:1], inner, slope[-1:]])
    i = np.clip(np.searchsorted(x, phase, side="right") - 1, 0, len(width) - 1)
    t = (phase - x[i]) / width[i]
    bend = (1 - t) * (tangent[i] - slope[i]) - t * (tangent[i + 1] - slope[i])
    return y[i] + width[i] * t * (slope[i] + (1 - t) * bend)


def _vertical_force(phase: Floats, gait: Mapping[str, float]) -> Floats:
    """Return Fz in body weights, so that one stance carries the walker for one step's time."""
    force = smooth_curve(
        phase,
        (0, 0),
        (gait["impact_at"], gait["impact"]),
        (gait["loading_peak_at"], gait["loading_peak"]),
        (gait["trough_at"], gait["trough"]),
        (gait["push_peak_at"], gait["push_peak"]),
        (0.91, gait["unloading"]),
        (0.975, 0.09),
        (1, 0),
    )
    return force * (1 - gait["double_support"]) / force.mean()


def _forward_force(phase: Floats, gait: Mapping[str, float]) -> Floats:
    """Return Fy in body weights: braking, then a push-off that gives the momentum back."""
    reversal = gait["reversal_at"]
    braking = smooth_curve(
        np.minimum(phase, reversal),
        (0, 0),
        (0.035, 0.008),
        (gait["braking_at"], gait["braking"]),
        (0.37, gait["coasting"]),
        (reversal, 0),
    )
    propulsion = smooth_curve(
        np.maximum(phase, reversal),
        (reversal, 0),
        (reversal + 0.1, 0.17),
        (gait["propulsion_at"], 1),
        (0.975, 0.17),
        (1, 0),
    )
    return propulsion * braking.sum() / propulsion.sum() - braking


def _inward_force(phase: Floats, gait: Mapping[str, float]) -> Floats:
    """Return the force towards the other foot, in body weights."""
    return smooth_curve(
        phase,
        (0, 0),
        (0.02, -0.1 * gait["outward"]),
        (gait["outward_at"], -gait["outward"]),
        (gait["early_inward_at"], gait["early_inward"]),
        (0.5, gait["middle_inward"]),
        (gait["late_inward_at"], gait["late_inward"]),
        (0.95, 0),
        (1, 0),
    )


def left_foot(gait: Mapping[str, float], weight_n: float, roll_m: float, samples: int) -> FootLoad:
    """Return a left foot's stance around the origin, walking along +y.

    `roll_m` is how far the centre of pressure travels from heel to toe.
    """
    phase = np.linspace(0, 1, samples)
    force = np.column_stack(
        [_inward_force(phase, gait), _forward_force(phase, gait), _vertical_force(phase, gait)]
    )
    heel, midfoot, forefoot = sorted(gait[f"{at}_share"] for at in ("heel", "midfoot", "forefoot"))
    rolled = smooth_curve(
        phase, (0, 0), (0.2, heel), (0.5, midfoot), (0.7, forefoot), (0.92, 0.88), (1, 1)
    )
    along_m = (rolled - 0.5) * roll_m
    bow_m = gait["bow_m"] * smooth_curve(phase, (0, 0), (0.55, 1), (0.92, 0.5), (1, -0.8))
    twist_m = smooth_curve(
        phase,
        (0, 0),
        (0.08, 0),
        (0.27, gait["early_twist_m"]),
        (0.7, -gait["late_twist_m"]),
        (1, 0),
    )
    # Heel and forefoot share the load in mid-stance; at either end only a little sole is down.
    half_length_m = roll_m / 2 + _HEEL_AND_TOE_M - np.abs(along_m)
    return FootLoad(
        force * weight_n,
        np.column_stack([-bow_m - along_m * np.tan(gait["toe_out_rad"]), along_m]),
        twist_m * force[:, 2] * weight_n,
        np.column_stack([np.minimum(half_length_m, _SOLE_HALF_WIDTH_M), half_length_m]),
    )


def moved(foot: FootLoad, at_m: Floats, signs: Floats) -> FootLoad:
    """Return a stance moved to `at_m`, after mirroring the axes whose sign is -1."""
    return FootLoad(
        foot.force_n * [*signs, 1],
        foot.cop_m * signs + at_m,
        foot.twist_nm * signs.prod(),
        foot.patch_m,
    )


def turned(foot: FootLoad, angle_rad: float) -> FootLoad:
    """Return a stance turned anticlockwise about the origin."""
    cos, sin = np.cos(angle_rad), np.sin(angle_rad)
    rotation = np.array([[cos, sin, 0], [-sin, cos, 0], [0, 0, 1]])
    cop_m = foot.cop_m @ rotation[:2, :2]
    return FootLoad(foot.force_n @ rotation, cop_m, foot.twist_nm, foot.patch_m)


def plate_loads(foot: FootLoad, plates: Sequence[Plate]) -> Floats:
    """Return (samples, plates, 6). Each plate takes the share of the sole that lies on it."""
    centre_m = np.array([plate.centre_m for plate in plates])
    half_m = np.array([plate.size_m for plate in plates]) / 2
    cop_m, patch_m = foot.cop_m[:, None] - centre_m, foot.patch_m[:, None]
    low_m = np.clip(cop_m - patch_m, -half_m, half_m)
    high_m = np.clip(cop_m + patch_m, -half_m, half_m)
    share = ((high_m - low_m) / (2 * patch_m)).prod(axis=2)
    force_n = share[..., None] * foot.force_n[:, None]
    arm_m = np.concatenate([(low_m + high_m) / 2, np.zeros_like(share)[..., None]], axis=2)
    moment_nm = np.cross(arm_m, force_n)
    moment_nm[..., 2] += share * foot.twist_nm[:, None]
    return np.concatenate([force_n, moment_nm], axis=2)


RIM_M = 0.02  # the sole reaches this far beyond the ends of the centre of pressure's path
SHORTEST_SOLE_M = 0.2
STRIPS = np.linspace(0, 1, 21)  # from the heel to the toes

# A pressure map. It takes the centre of pressure along the sole, (samples,), and the sole's ends.
# It returns where each strip is and what share of the load it bears, both (samples, strips).
Sole = Callable[[Floats, float, float], tuple[Floats, Floats]]


def _bump(centre: float, width: float) -> Floats:
    return np.exp(-0.5 * ((STRIPS - centre) / width) ** 2)


def pads(cop_m: Floats, back_m: float, front_m: float) -> tuple[Floats, Floats]:
    """A `Sole` with pads at the heel, arch, ball and toes.

    To shift the load along the foot, each strip's share is multiplied by exp(k * its position).
    Each sample takes the k, of 400, that gives its centre of pressure.
    """
    arch = abs(STRIPS - 0.43) < 0.2
    sole = _bump(0.16, 0.07) + 0.15 * arch + 1.1 * _bump(0.71, 0.06) + 0.3 * _bump(0.91, 0.04)
    tilted = sole * np.exp(np.sinh(np.linspace(-5, 5, 400))[:, None] * (STRIPS - 0.5))
    tilted /= tilted.sum(axis=1, keepdims=True)
    at_m = back_m + STRIPS * (front_m - back_m)
    shares = tilted[np.searchsorted(tilted @ at_m, cop_m).clip(0, len(tilted) - 1)]
    return at_m + (cop_m - shares @ at_m)[:, None], shares


def in_strips(foot: FootLoad, sole: Sole) -> FootLoad:
    """Return a foot that points along +y with each sample cut into rows, one for each strip."""
    along_m = foot.cop_m[:, 1]
    back_m, front_m = np.percentile(along_m, [1, 99]) + np.array([-RIM_M, RIM_M])
    back_m = min(back_m, front_m - SHORTEST_SOLE_M)  # a toe walker's heel is in the air
    at_m, shares = sole(along_m, back_m, front_m)
    half_length_m = np.repeat((at_m[:, 1] - at_m[:, 0]) / 2, len(STRIPS))
    return FootLoad(
        (shares[..., None] * foot.force_n[:, None]).reshape(-1, 3),
        np.column_stack([np.repeat(foot.cop_m[:, 0], len(STRIPS)), at_m.ravel()]),
        (shares * foot.twist_nm[:, None]).ravel(),
        np.column_stack([np.full_like(half_length_m, _SOLE_HALF_WIDTH_M), half_length_m]),
    )
