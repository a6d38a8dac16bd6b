"""Passes as the walks that they came from."""

import math
from collections.abc import Iterable
from statistics import fmean

from treadid.gait.step import WHOLE, Pass, Step

Walk = list[Pass]  # the passes of one crossing

# One step read twice, perhaps from two exports, differs by less than this; two steps, by far more.
SAME_STANCE_S, SAME_PEAK_N = 0.002, 0.5
PACE_RATIO = 1.08  # between stance times; walks at one pace differ by about 3%


def crossings_of(passes: Iterable[Pass]) -> list[Walk]:
    """Group passes by crossing. Stored ones have no id, but each shares a step with the next."""
    walks: list[Walk] = []
    for later in passes:
        if own := next((walk for walk in reversed(walks) if _follows(walk[-1], later)), None):
            own.append(later)
        else:
            walks.append([later])
    return walks


def _follows(earlier: Pass, later: Pass) -> bool:
    if earlier.crossing_id and later.crossing_id:
        return (earlier.crossing_id, earlier.crossing) == (later.crossing_id, later.crossing)
    return shares_a_step(earlier, later)


def shares_a_step(earlier: Pass, later: Pass) -> bool:
    return len(later.steps) == 2 and _identity(earlier.steps[-1]) == _identity(later.steps[0])


def _identity(step: Step) -> tuple[float, float, float]:
    return step.start_s, step.end_s, step.peak_n


def count_steps(passes: Iterable[Pass]) -> int:
    """A step that two passes share counts once."""
    return len({_identity(step) for some in passes for step in some.steps})


def is_copy(one: Pass, other: Pass) -> bool:
    """Whether two passes are one measurement."""
    return len(one.steps) == len(other.steps) and all(
        abs(a.peak_n - b.peak_n) < SAME_PEAK_N
        and abs((a.end_s - a.start_s) - (b.end_s - b.start_s)) < SAME_STANCE_S
        for a, b in zip(one.steps, other.steps, strict=True)
    )


def stance_s(walk: Iterable[Pass]) -> float:
    """Return the mean stance of the whole steps, or NaN if none was whole."""
    stances_s = [s.end_s - s.start_s for some in walk for s in some.steps if s.seen == WHOLE]
    return fmean(stances_s) if stances_s else math.nan
