"""Makes a model's input from passes: their curves, their timing and the walker's weight."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from operator import or_

import numpy as np
from numpy.typing import NDArray

from treadid import core
from treadid.gait.step import Pass
from treadid.signals import CHANNELS, FZ, MX, ChannelSet

# The curves that each kind of plate gives.
MEASURED = {
    ChannelSet.SIX_AXIS: CHANNELS,
    ChannelSet.FORCES: CHANNELS[:MX],
    ChannelSet.FZ_COP: ("Fz", "Mx", "My", "Cx", "Cy"),
    ChannelSet.FZ: ("Fz",),
}
_ROWS = {channels: np.isin(CHANNELS, names) for channels, names in MEASURED.items()}
_NOT_MEASURED = {channels: np.flatnonzero(~rows) for channels, rows in _ROWS.items()}
MIRRORED = ("Fx", "My", "Mz", "Cx")  # negated in a right foot, so that it looks like a left


@dataclass(frozen=True, eq=False)
class Features:
    """All that a model may read of a batch of passes, named as in the dataset format."""

    curves: NDArray[np.float32]  # (passes, 2, channels, frames): left foot, then right
    channels: tuple[str, ...]
    unit: str = "N"  # or "BW", for body weights
    first_foot: NDArray[np.str_] | None = None
    stance_s: NDArray[np.float32] | None = None  # (passes, 2)
    step_s: NDArray[np.float32] | None = None  # from the first foot's landing to the second's
    body_weight_n: NDArray[np.float32] | None = None

    def __len__(self) -> int:
        return len(self.curves)


def channels_of(pass_: Pass) -> ChannelSet:
    """Return the channels that the plates measured of both steps."""
    return pass_.steps[0].channels & pass_.steps[-1].channels


def features_of(passes: Sequence[Pass], frames: int = core.FRAMES) -> Features:
    """Return the features of passes, with every channel that any of them has.

    Whatever a pass cannot tell is NaN: a channel that its plates lack, a lone step's other foot,
    or the frames of a step that were not seen.
    """
    curves = np.empty((len(passes), 2, len(CHANNELS), frames), np.float32)
    curves.fill(np.nan)
    measures = np.array(list(map(_normalise, passes, curves)), np.float32)
    fullest = reduce(or_, map(channels_of, passes))
    if fullest is not ChannelSet.SIX_AXIS:
        curves = curves[:, :, _ROWS[fullest]]
    first_foot = np.array([pass_.steps[0].side for pass_ in passes])
    stance_s, step_s, weight_n = measures[:, :2], measures[:, 2], measures[:, 3]
    return Features(curves, MEASURED[fullest], "N", first_foot, stance_s, step_s, weight_n)


def _normalise(pass_: Pass, curves: NDArray[np.float32]) -> tuple[float, float, float, float]:
    """Fill in a pass's curves. Return its two stance times, its step time and the body weight."""
    frames, stance_s, impulses_ns, times_s = curves.shape[-1], [math.nan, math.nan], [], []
    for step in pass_.steps:
        foot = int(step.side == "right")
        # The filtered stance begins and ends between samples, so its times are finer than the
        # step's own. That matters at low rates.
        curves[foot], start_s, end_s = stance = step.stance(frames)
        stance_s[foot] = end_s - start_s
        if step.whole:
            impulses_ns.append(float(stance.curves[FZ, 1:].sum()) / (frames - 1) * stance_s[foot])
        times_s.append((step.start_s + start_s, step.start_s + end_s))
    if len(absent := _NOT_MEASURED[channels_of(pass_)]):
        curves[:, absent] = np.nan
    if len(times_s) < 2 or not impulses_ns:
        return stance_s[0], stance_s[1], math.nan, math.nan
    (first_start_s, first_end_s), (second_start_s, second_end_s) = times_s
    step_s = second_start_s - first_start_s
    # Over a stride the two feet carry the walker between them: weight = both impulses / stride_s.
    # A foot that was seen in part is taken to carry as much as the other.
    stride_s = step_s + second_end_s - first_end_s
    return stance_s[0], stance_s[1], step_s, 2 * sum(impulses_ns) / len(impulses_ns) / stride_s
