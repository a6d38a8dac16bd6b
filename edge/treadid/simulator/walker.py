"""Invented walkers, each with a lasting gait that varies by step, speed, shoe and day."""

import itertools
from collections.abc import Iterator

import numpy as np

from treadid.gait.step import Side
from treadid.signals import GRAVITY_M_S2, Floats, Layout, Plate, Recording
from treadid.simulator.crossing import (
    ANY_ROUTE,
    EMPTY_FLOOR_S,
    Direction,
    Route,
    Stride,
    measure,
    walk_over,
)
from treadid.simulator.crossing import NOISE as NOISE
from treadid.simulator.floors import Floor
from treadid.simulator.foot import left_foot, placed, plate_loads
from treadid.simulator.traits import BETWEEN_DAYS, BETWEEN_FEET, BETWEEN_STEPS, TRAITS

RATE_HZ = 2000.0
PLATE_SIZE_M = (0.5, 0.6)
SPEEDS = (0.4, 1.5)
# A walker who aims for the plates lands no further than this from the middle of one.
AIM_M = 0.1

TYPICAL, SPREAD, WITH_SPEED, WITH_SHOE = np.array(list(TRAITS.values())).T
# Each source of variation has a random stream of its own, so that none disturbs another.
BODY, SHOE, DAY, WALK, CROSSING = range(5)


def walkway(plates: int = 2, rate_hz: float = RATE_HZ) -> Layout:
    """Return the simulated floor: plates end to end along y, centred on the origin."""
    centres_m = (np.arange(plates) - (plates - 1) / 2) * PLATE_SIZE_M[1]
    row = tuple(Plate((0.0, round(float(y), 3)), PLATE_SIZE_M) for y in centres_m)
    return Layout(rate_hz, row, simulated=True)


def deviations(random: np.random.Generator) -> Floats:
    """Draw a deviation for each trait, bounded so that a stance's landmarks stay in order."""
    return np.clip(random.standard_normal(len(TRAITS)), -2, 2) * SPREAD


class Walker:
    """A person who does not exist. The same seed always gives the same one."""

    def __init__(self, seed: int, mass_kg: float | None = None) -> None:
        self.seed = seed
        random = np.random.default_rng([seed, BODY])
        drawn_kg = float(np.clip(random.lognormal(np.log(72), 0.18), 45, 115))
        self.mass_kg = drawn_kg if mass_kg is None else mass_kg
        self._roll_m = 0.21 * (self.mass_kg / 72) ** 0.25 * random.uniform(0.93, 1.07)
        self._own = deviations(random)
        self._left_minus_right = BETWEEN_FEET * deviations(random)

    def walk(
        self,
        seed: int = 0,
        *,
        speed: float = 1.0,
        shoe: int = 0,
        day: int = 0,
        carried_kg: float = 0.0,
        first_foot: Side | None = None,
        direction: Direction = "+y",
        offset_m: tuple[float, float] = (0.0, 0.0),
        plates: int = 2,
        rate_hz: float = RATE_HZ,
    ) -> Recording:
        """Return one crossing of `walkway(plates, rate_hz)`, a step to a plate.

        `speed` is relative to the walker's preferred one. `offset_m` shifts the footprints along
        the floor's x and y; what then lands beside a plate is not measured.
        """
        layout = walkway(plates, rate_hz)
        random = np.random.default_rng([self.seed, WALK, seed, shoe, day, round(speed * 1000)])
        strides = self.strides(random, speed, shoe, day, carried_kg, first_foot, rate_hz)
        heading = 1.0 if direction == "+y" else -1.0
        line_m = offset_m + random.uniform(-0.03, 0.03, 2)
        feet, start_s = [], EMPTY_FLOOR_S
        for step in range(plates):
            stride = next(strides)
            place = step - (plates - 1) / 2
            overstep_m = np.clip(place * (stride.step_m - PLATE_SIZE_M[1]), -AIM_M, AIM_M)
            at_m = np.array([0, place * PLATE_SIZE_M[1] + overstep_m])
            foot = placed(stride.foot, heading * at_m + line_m, np.full(2, heading))
            feet.append((round(start_s * rate_hz), plate_loads(foot, layout.plates)))
            start_s += stride.step_s
        return measure(feet, layout, random)

    def cross(
        self,
        floor: Floor,
        seed: int = 0,
        *,
        speed: float = 1.0,
        day: int = 0,
        route: Route = ANY_ROUTE,
        rate_hz: float = RATE_HZ,
    ) -> Recording:
        """Return one crossing of a floor by a walker who does not aim at its plates."""
        random = np.random.default_rng([self.seed, CROSSING, seed, day, round(speed * 1000)])
        strides = self.strides(random, speed, day=day, rate_hz=rate_hz)
        return walk_over(strides, floor, rate_hz, random, route).recording

    def strides(
        self,
        random: np.random.Generator,
        speed: float = 1.0,
        shoe: int = 0,
        day: int = 0,
        carried_kg: float = 0.0,
        first_foot: Side | None = None,
        rate_hz: float = RATE_HZ,
    ) -> Iterator[Stride]:
        """Return the steps of one endless walk."""
        if not SPEEDS[0] <= speed <= SPEEDS[1]:
            raise ValueError(f"speed must be from {SPEEDS[0]} to {SPEEDS[1]}, not {speed}")
        by_chance = "left" if random.random() < 0.5 else "right"
        mirrors = (1.0, -1.0) if (first_foot or by_chance) == "left" else (-1.0, 1.0)
        today, weight_n = self._on_the_day(shoe, day)
        weight_n += carried_kg * GRAVITY_M_S2
        speed *= random.lognormal(0, 0.015)
        today = today + WITH_SPEED * np.log(max(speed, 0.6))

        def stride(mirror: float) -> Stride:
            values = (
                today + mirror * self._left_minus_right / 2 + BETWEEN_STEPS * deviations(random)
            )
            gait = dict(zip(TRAITS, values.tolist(), strict=True))
            stance_s = gait["stance_s"] * speed**-0.62
            foot = left_foot(gait, weight_n, self._roll_m, round(stance_s * rate_hz))
            beside_m = np.array([-mirror * gait["step_width_m"] / 2, 0])
            foot = placed(foot, beside_m, np.array([mirror, 1.0]))
            return Stride(foot, stance_s * (1 - gait["double_support"]), gait["step_length_m"])

        return map(stride, itertools.cycle(mirrors))

    def _on_the_day(self, shoe: int, day: int) -> tuple[Floats, float]:
        """Return the traits and the weight of this walker in those shoes on that day."""
        shod = np.random.default_rng([self.seed, SHOE, shoe])
        daily = np.random.default_rng([self.seed, DAY, day])
        traits = TYPICAL + self._own + WITH_SHOE * deviations(shod)
        mass_kg = self.mass_kg * daily.normal(1, 0.006) + shod.normal(0, 0.15)
        return traits + BETWEEN_DAYS * deviations(daily), mass_kg * GRAVITY_M_S2
