"""Whether forces can be a person's, in newtons. Each function takes a signal for every plate."""

from collections.abc import Sequence

import numpy as np

from treadid.errors import RecordingError
from treadid.recordings import physics
from treadid.signals import Floats

MAX_FORCE_N = 30_000.0  # beyond the range of plates made for people
_SMALLEST_OFFSET_N = 15.0  # a signal that never passes this is not even drift in newtons
_LIGHTEST_STEP_N = 150.0
_HEAVIEST_STEP_N = 3500.0  # a landing passes this too, but only for a moment
_HEAVIEST_STEP_LBF = 400.0  # the peak of a walker of about 150 kg
_SHORTEST_STEP_S = 0.3


def is_too_light(vertical: Sequence[Floats]) -> bool:
    """Whether the largest event looks like a step, and yet is lighter than a toddler's."""
    signal = max(vertical, key=physics.span)
    size = physics.span(signal)
    jitter = np.abs(np.diff(signal))
    jitter = jitter[np.isfinite(jitter)]
    # Noise on an empty plate is as small as a step in volts or kN, but far less smooth.
    if not len(jitter) or not 30 * jitter.mean() < size < _LIGHTEST_STEP_N:
        return False
    if all(np.abs(physics.extremes(plate)).max() < _SMALLEST_OFFSET_N for plate in vertical):
        return True
    # Drift and sway never rest at one end of their range.
    return size > 2 * _SMALLEST_OFFSET_N and physics.resting_end(signal) != 0


def may_be_pounds(vertical: Sequence[Floats]) -> bool:
    """Whether the heaviest step is a walker's both in newtons and in pounds."""
    return physics.LOADED_N < max(map(physics.span, vertical)) < _HEAVIEST_STEP_LBF


def is_too_heavy(vertical: Sequence[Floats], rate_hz: float) -> bool:
    """Whether a plate bore more than anyone weighs for most of the time that it was loaded."""
    for signal in vertical:
        size_n = np.abs(signal)
        heavy = size_n > _HEAVIEST_STEP_N
        # An unplugged plate may stay at its limit.
        if not (heavy[0] or heavy[-1]):
            loaded = np.count_nonzero(size_n > _LIGHTEST_STEP_N)
            if np.count_nonzero(heavy) > max(loaded / 2, _SHORTEST_STEP_S * rate_hz):
                return True
    return False


def check_unstated_unit(vertical: Sequence[Floats]) -> None:
    """Refuse forces that were only assumed to be in newtons, if they are too small for that."""
    if is_too_light(vertical):
        raise RecordingError(
            f"the vertical force changes by {max(map(physics.span, vertical)):.3g}, too little for "
            "a person in newtons. Give --force-unit, or export calibrated forces if these are "
            "volts or shares of body weight"
        )


def check(vertical: Sequence[Floats]) -> None:
    """Refuse what no walker gives, whatever unit the file states."""
    peak_n = max(np.abs(physics.extremes(plate)).max() for plate in vertical)
    if peak_n > MAX_FORCE_N:
        raise RecordingError(
            f"the vertical force reaches {peak_n:.3g} N, too much for a person. Check the "
            "plate's type and calibration in the program that wrote it, or give --force-unit"
        )
    if peak_n < _SMALLEST_OFFSET_N:
        check_unstated_unit(vertical)
