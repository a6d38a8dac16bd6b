"""Finds each load cell's gain, sign and place from someone of known weight on a few spots.

Wherever they stand, the cells' loads add up to their weight, which gives the gains without knowing
the spots. The shares of that weight then balance about each spot, which gives the places.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from treadid.checkup.weighing import PATIENCE_S, TOLERANCE, Scales
from treadid.errors import SourceError
from treadid.plates import level_axes
from treadid.settings.plates import CellsPlate
from treadid.signals import GRAVITY_M_S2, Floats
from treadid.sources.mistakes import named

# As seen by someone who looks along the floor's +y; in quarters of the tile from its middle.
SPOTS = {
    "near left": (-1, -1),
    "near right": (1, -1),
    "far right": (1, 1),
    "far left": (-1, 1),
    "middle": (0, 0),
}
# The cells' scales are unknown as yet, so these are shares of all that a tile reads.
SWAY = 0.04
ELSEWHERE = 0.1
NEW_SPOT = 0.15
LEAST_SHARE = 0.4  # of an equal one, which a sound cell bears on some spot
LOADED = 15  # times the noise
LIKE_BEFORE = 0.3  # of the first reading, which drift never reaches
GAIN_PRIOR = 0.02  # a rigid top leaves one pattern of gains unseen; this keeps it alike
GAIN_SPREAD = 3.0  # between the cells of one tile
AS_DRAWN_M = 0.08  # RMS. Nobody stands as exactly as a tape measures


@dataclass(frozen=True)
class TileFit:
    plate: int  # from 1
    scales: tuple[float, ...] = ()
    places_m: tuple[tuple[float, float], ...] = ()
    error_percent: float | None = None  # the worst spot's weight, by these scales
    remedy: str | None = None  # why it cannot be used


def calibrate_tiles(
    scales: Scales, tiles: list[CellsPlate], weight_kg: float, ask: Callable[[int, str], None]
) -> Iterator[TileFit]:
    """Yield each tile's fit, calling `ask` with the tile and the spot to stand on next."""
    least = 0.0
    for index, tile in enumerate(tiles):
        inputs = np.array(tile.channels) - 1
        spots = list(SPOTS) if len(inputs) > 1 else ["middle"]
        readings: list[Floats] = []
        for spot in spots:
            ask(index + 1, spot)
            readings.append(next_spot(scales, inputs, readings, least))
            least = least or LIKE_BEFORE * np.abs(readings[0]).sum()
        volts = np.array(readings) * scales.volts(1.0)[inputs]
        yield fit(index + 1, tile, volts, weight_kg * GRAVITY_M_S2)


def next_spot(
    scales: Scales, inputs: NDArray[np.intp], before: list[Floats], least: float
) -> Floats:
    """Wait until this tile alone is stood on, somewhere new, and return its cells' counts."""
    others = np.setdiff1d(np.flatnonzero(scales.converter.newtons.any(axis=0)), inputs)
    least = max(least, LOADED * scales.empty.noise[inputs].sum())
    for steady in scales.stretches():
        counts = steady.counts - scales.empty.counts
        total = np.abs(counts[inputs]).sum()
        alone = np.abs(counts[others]).sum() < ELSEWHERE * total
        moved = all(np.abs(counts[inputs] - old).sum() > NEW_SPOT * total for old in before)
        if total > least and alone and moved and steady.sway[inputs].max() < SWAY * total:
            return counts[inputs]
    strongest = np.argsort(-np.abs(counts))[: len(inputs)]
    hint = ""
    if np.abs(counts).sum() > least and not set(strongest) <= set(inputs):
        hint = f", though {named(tuple(sorted(strongest)))} read most"
    raise SourceError(
        f"nobody stood still on a new spot of {named(tuple(inputs))} alone for {PATIENCE_S:g} s"
        f"{hint}. Check which tile that is, and its `channels`"
    )


def fit(plate: int, tile: CellsPlate, readings: Floats, weight_n: float) -> TileFit:
    """Fit (spots, cells) readings, in the settings' units."""
    shares = np.abs(readings) / np.abs(readings).sum(axis=1, keepdims=True)
    idle = tuple(np.array(tile.channels)[shares.max(axis=0) < LEAST_SHARE / shares.shape[1]] - 1)
    if idle:
        remedy = f"No load shows on {named(idle)}. Check its wires, and that its foot stands."
        return TileFit(plate, remedy=remedy)
    signs = np.sign(readings.sum(axis=0))
    alike = signs * weight_n / (readings @ signs).mean()
    borne = readings * alike / weight_n
    normal = borne.T @ borne + GAIN_PRIOR**2 * np.eye(len(alike))
    changes = np.linalg.solve(normal, borne.T @ (1 - borne.sum(axis=1)))
    borne *= 1 + changes
    error = float(np.abs(borne.sum(axis=1) - 1).max())
    if error > TOLERANCE or (1 + changes).max() > GAIN_SPREAD * (1 + changes).min():
        remedy = (
            "The spots do not weigh alike. See that the top touches nothing but its cells, and "
            "stand with both feet on it."
        )
        return TileFit(plate, error_percent=round(100 * error, 1), remedy=remedy)
    scales = tuple(float(f"{gain:.5g}") for gain in alike * (1 + changes))
    return TileFit(plate, scales, places_m(tile, borne), round(100 * error, 1))


def places_m(tile: CellsPlate, borne: Floats) -> tuple[tuple[float, float], ...]:
    """Return the cells' places: the settings' own, in the order found, if they are near enough."""
    if len(tile.channels) < 3:
        return ()
    axes = level_axes(tile.plate().yaw_rad)
    spots_m = np.array(list(SPOTS.values())) * (np.abs(axes.T) @ tile.size_m) / 4 @ axes.T
    # A load and its place have three degrees of freedom. The rest is the top's twist, and noise.
    left, sizes, right = np.linalg.svd(borne, full_matrices=False)
    found_m = right[:3].T / sizes[:3] @ left[:, :3].T @ spots_m
    if tile.places_m:
        apart_m = np.linalg.norm(found_m[:, None] - tile.places_m, axis=2)
        nearest = apart_m.argmin(axis=1)
        close = np.sqrt((apart_m.min(axis=1) ** 2).mean()) < AS_DRAWN_M
        if close and len(set(nearest)) == len(nearest):
            return tuple(tile.places_m[index] for index in nearest)
    return tuple((x, y) for x, y in found_m.round(3).tolist())
