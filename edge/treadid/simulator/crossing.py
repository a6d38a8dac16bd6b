"""Lays a walker's footfalls wherever they fall on a floor, and works out each plate's loads."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np

from treadid.signals import Floats, Layout, RecordedLoads
from treadid.simulator.floors import Floor
from treadid.simulator.foot import (
    STRIPS,
    FootLoad,
    Sole,
    in_strips,
    moved,
    pads,
    plate_loads,
    turned,
)

EMPTY_FLOOR_S = 0.4  # before and after the crossing
NOISE = np.array([0.2, 0.2, 0.4, 0.04, 0.04, 0.02])  # RMS of each load, in N and N*m
HALF_FOOT_M = 0.16
_TREADMILL_STEPS = 8

Direction = Literal["+y", "-y"]


class Footfall(NamedTuple):
    """One stance, and when and where the next one begins."""

    foot: FootLoad  # beside the origin, walking along +y
    step_s: float  # until the other foot lands
    step_m: float  # how far ahead the other foot lands


@dataclass(frozen=True)
class Route:
    """The limits on how a walker crosses. Within them, the way is left to chance."""

    direction: Direction | None = None
    aside_m: float = 0.1  # at most, from the walker's usual line
    slant_deg: float = 4.0  # at most
    sole: Sole = pads
    line_m: float = 0.0  # of the walker's usual line from the middle of the floor, along x


ANY_ROUTE = Route()


class SimulatedCrossing(NamedTuple):
    """What the plates measured, and the true feet behind it."""

    recording: RecordedLoads
    feet: list[tuple[int, FootLoad]]  # each foot's first sample, and its load in the floor's frame


def walk_over(
    footfalls: Iterator[Footfall],
    floor: Floor,
    rate_hz: float,
    random: np.random.Generator,
    route: Route = ANY_ROUTE,
) -> SimulatedCrossing:
    """Return one crossing of a floor, made of as many of the footfalls as reach it."""
    by_chance = "+y" if random.random() < 0.5 else "-y"
    slant_rad = np.radians(route.slant_deg) * random.uniform(-1, 1)
    heading_rad = slant_rad + (0 if (route.direction or by_chance) == "+y" else np.pi)
    aside_m = np.array([route.line_m + route.aside_m * random.uniform(-1, 1), 0])

    def put_down(foot: FootLoad) -> FootLoad:
        return moved(turned(foot, heading_rad), aside_m, np.ones(2))

    course = (
        _on_belt(footfalls, rate_hz) if floor.is_treadmill else _on_foot(footfalls, floor, random)
    )
    feet, loads, start_s = [], [], EMPTY_FLOOR_S
    for footfall, ahead_m in course:
        strips = in_strips(footfall.foot, route.sole)
        strips = put_down(_moved_on(strips, np.repeat(ahead_m, len(STRIPS))))
        start = round(start_s * rate_hz)
        feet.append((start, put_down(_moved_on(footfall.foot, ahead_m))))
        loads.append((start, _pressed(strips, floor)))
        start_s += footfall.step_s
    layout = Layout(rate_hz, floor.plates, simulated=True)
    return SimulatedCrossing(measure(loads, layout, random), feet)


def _on_foot(
    footfalls: Iterator[Footfall], floor: Floor, random: np.random.Generator
) -> Iterator[tuple[Footfall, Floats]]:
    """Yield each footfall that may touch the floor, with its position along y at each sample."""
    footfall, end_m = next(footfalls), floor.length_m / 2 + HALF_FOOT_M
    ahead_m = -end_m + random.random() * footfall.step_m
    while ahead_m < end_m:
        yield footfall, np.full(len(footfall.foot.cop_m), ahead_m)
        ahead_m += footfall.step_m
        footfall = next(footfalls)


def _on_belt(footfalls: Iterator[Footfall], rate_hz: float) -> Iterator[tuple[Footfall, Floats]]:
    """As `_on_foot`, but a treadmill's belt carries each foot backwards."""
    for footfall in itertools.islice(footfalls, _TREADMILL_STEPS):
        elapsed_s = np.arange(len(footfall.foot.cop_m)) / rate_hz
        carried_m = elapsed_s * footfall.step_m / footfall.step_s
        yield footfall, carried_m.mean() - carried_m


def _moved_on(foot: FootLoad, ahead_m: Floats) -> FootLoad:
    return replace(foot, cop_m=foot.cop_m + np.outer(ahead_m, [0, 1]))


def _pressed(strips: FootLoad, floor: Floor) -> Floats:
    """Return the plates' loads under a foot's strips, (samples, plates, 6)."""
    loads = np.zeros((len(strips.cop_m) // len(STRIPS), len(floor.plates), 6))
    # For speed, only the plates near the foot are worked out.
    low_m, high_m = strips.cop_m.min(axis=0), strips.cop_m.max(axis=0)
    for number, plate in enumerate(floor.plates):
        reach_m = np.array(plate.size_m) / 2 + strips.patch_m.max(axis=0)
        if np.all(low_m - reach_m < plate.centre_m) and np.all(plate.centre_m < high_m + reach_m):
            loads[:, number] = plate_loads(strips, [plate]).reshape(-1, len(STRIPS), 6).sum(axis=1)
    return loads


def measure(
    feet: list[tuple[int, Floats]], layout: Layout, random: np.random.Generator
) -> RecordedLoads:
    """Return the sum of the feet's loads, with noise. A foot is its first sample and its loads."""
    last = max(start + len(loads) for start, loads in feet)
    samples = last + round(EMPTY_FLOOR_S * layout.rate_hz)
    measured = NOISE * random.standard_normal((samples, len(layout.plates), len(NOISE)))
    for start, loads in feet:
        measured[start : start + len(loads)] += loads
    return RecordedLoads(layout, measured)
