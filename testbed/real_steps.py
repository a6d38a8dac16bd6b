"""Lays real steps on a simulated floor, as if their walker had not aimed at its plates."""

import itertools
from collections.abc import Iterator, Sequence

import numpy as np

from treadid import core
from treadid.gait.step import FEET, Pass, Step
from treadid.plates import centre_of_pressure
from treadid.signals import FX, FY, FZ, MX, MZ, Floats, RecordedLoads
from treadid.simulator.crossing import ANY_ROUTE, Footfall, Route, walk_over
from treadid.simulator.floors import Floor
from treadid.simulator.foot import RIM_M, FootLoad, left_foot
from treadid.simulator.walker import TRAITS

RATE_HZ = 500.0
FADE_S = 0.012  # a step's margins stop short of an empty floor
# People keep their step length in proportion to their cadence: 0.69 m at 0.55 s a step.
WALK_RATIO_M_S = 0.38
STEP_RANGE_M = (0.4, 0.9)
STEP_WIDTHS_M = (0.07, 0.16)
ROLLS_M = (0.18, 0.22)


def lay(
    passes: Sequence[Pass],
    floor: Floor,
    random: np.random.Generator,
    route: Route = ANY_ROUTE,
    rate_hz: float = RATE_HZ,
) -> RecordedLoads:
    """Return one crossing, chained from one person's two-step, six-axis passes at one pace."""
    return walk_over(footfalls_of(passes, random, rate_hz), floor, rate_hz, random, route).recording


def footfalls_of(
    passes: Sequence[Pass], random: np.random.Generator, rate_hz: float
) -> Iterator[Footfall]:
    """Yield the passes' steps in turn and for ever. Where they fell is lost, so it is invented."""
    half_width_m = random.uniform(*STEP_WIDTHS_M) / 2
    walk_ratio_m_s = WALK_RATIO_M_S * random.uniform(0.92, 1.08)
    first_side = FEET[random.integers(2)]
    for index in itertools.cycle(random.permutation(len(passes))):
        first, second = steps = passes[index].steps
        double_support_s = first.end_s - second.start_s
        for step in steps if first.side == first_side else steps[::-1]:
            step_s = step.end_s - step.start_s - double_support_s
            beside_m = -half_width_m if step.side == "left" else half_width_m
            step_m = float(np.clip(walk_ratio_m_s / step_s, *STEP_RANGE_M))
            foot = foot_of(step, beside_m, rate_hz)
            yield Footfall(foot, step_s, step_m)


def foot_of(step: Step, beside_m: float, rate_hz: float) -> FootLoad:
    measured_s = np.arange(len(step.loads)) / step.rate_hz
    time_s = np.arange(-FADE_S, measured_s[-1] + FADE_S, 1 / rate_hz)
    fade = np.minimum(time_s - time_s[0], time_s[-1] - time_s).clip(max=FADE_S) / FADE_S
    loads = np.column_stack([np.interp(time_s, measured_s, load) * fade for load in step.loads.T])
    firm = loads[:, FZ] > 2 * core.THRESHOLD_N  # elsewhere the centre of pressure is held
    x_m, y_m = (
        np.interp(time_s, time_s[firm], axis_m) for axis_m in centre_of_pressure(loads[firm]).T
    )
    twist_nm = (loads[:, MZ] - x_m * loads[:, FY] + y_m * loads[:, FX]) * firm
    cop_m = np.column_stack([x_m - x_m.mean() + beside_m, y_m - (y_m.min() + y_m.max()) / 2])
    return FootLoad(loads[:, :MX], cop_m, twist_nm, np.full_like(cop_m, RIM_M))


def pass_of(
    forces_bw: Floats, weight_n: float, stance_s: float, random: np.random.Generator
) -> Pass:
    """Return a pass from a dataset's Fx Fy Fz, (2, 3, frames), inventing the centre of pressure."""
    frames = forces_bw.shape[2]
    rate_hz = (frames - 1) / stance_s
    # Each foot carries the walker for one step's time.
    step_s = stance_s * float(forces_bw[:, FZ].mean())
    steps = []
    for number, (side, forces) in enumerate(zip(FEET, forces_bw * weight_n, strict=True)):
        gait = {
            name: trait.typical + trait.sd * random.uniform(-1, 1) for name, trait in TRAITS.items()
        }
        cop_m = left_foot(gait, weight_n, random.uniform(*ROLLS_M), frames).cop_m
        mirror = [-1 if side == "right" else 1, 1, 1]
        force_n, arm_m = forces.T * mirror, np.pad(cop_m, ((0, 0), (0, 1))) * mirror
        loads = np.hstack([force_n, np.cross(arm_m, force_n)])
        start_s, peak_n = number * step_s, float(forces[FZ].max())
        steps.append(Step(number + 1, rate_hz, start_s, start_s + stance_s, peak_n, side, loads))
    return Pass(tuple(steps))
