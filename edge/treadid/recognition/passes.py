"""Relates passes to each other: which belong to one crossing, which are copies, and their pace."""

import math
from collections.abc import Iterable
from statistics import fmean

from treadid.gait.step import Pass, Step

# Two crossings are at different paces if their stance times differ by this ratio. At one pace they
# differ by about 3%.
PACE_RATIO = 1.08
# One step that is read twice, perhaps from two exports, differs by less than these. Two different
# steps differ by far more.
_SAME_STANCE_S, _SAME_PEAK_N = 0.002, 0.5


def crossings_of(passes: Iterable[Pass]) -> list[list[Pass]]:
    """Group passes by the crossing that they came from."""
    crossings: list[list[Pass]] = []
    for pass_ in passes:
        if own := next((some for some in reversed(crossings) if _follows(some[-1], pass_)), None):
            own.append(pass_)
        else:
            crossings.append([pass_])
    return crossings


def shares_a_step(earlier: Pass, later: Pass) -> bool:
    """Whether the later pass begins with the earlier one's last step."""
    return len(later.steps) == 2 and _identity(earlier.steps[-1]) == _identity(later.steps[0])


def count_steps(passes: Iterable[Pass]) -> int:
    """Return the number of different steps. One that two passes share counts once."""
    return len({_identity(step) for pass_ in passes for step in pass_.steps})


def is_copy(one: Pass, other: Pass) -> bool:
    """Whether two passes are the same measurement."""
    return len(one.steps) == len(other.steps) and all(
        abs(a.peak_n - b.peak_n) < _SAME_PEAK_N
        and abs((a.end_s - a.start_s) - (b.end_s - b.start_s)) < _SAME_STANCE_S
        for a, b in zip(one.steps, other.steps, strict=True)
    )


def stance_s(passes: Iterable[Pass]) -> float:
    """Return the mean stance time of the whole steps, or NaN if none was whole."""
    times_s = [step.end_s - step.start_s for pass_ in passes for step in pass_.steps if step.whole]
    return fmean(times_s) if times_s else math.nan


def known_stances_s(crossings: Iterable[Iterable[Pass]]) -> list[float]:
    """Return the mean stance time of each crossing that has a whole step."""
    return [time_s for time_s in map(stance_s, crossings) if not math.isnan(time_s)]


def _follows(earlier: Pass, later: Pass) -> bool:
    if earlier.crossing_id and later.crossing_id:
        return (earlier.crossing_id, earlier.crossing) == (later.crossing_id, later.crossing)
    # Stored passes have no crossing id, but each shares a step with the next of its crossing.
    return shares_a_step(earlier, later)


def _identity(step: Step) -> tuple[float, float, float]:
    return step.start_s, step.end_s, step.peak_n
