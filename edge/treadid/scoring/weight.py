"""Body weight as evidence. Weights are natural logarithms, so a difference of 0.01 is 1%."""

import math

import numpy as np

from treadid.gait.features import Features
from treadid.signals import Floats

# Standard errors of a weight from a stride's impulse, and of one guessed from a step's mean Fz.
STRIDE_ERROR, GUESS_ERROR = 0.012, 0.05
PARTIAL_ERROR = 0.02  # of a stride of which one step was seen in part
UNKNOWN_ERROR = 10.0  # so wide that the weight tells nothing
MEAN_FZ_PER_WEIGHT = 0.78
USUAL_SHARE = 0.55  # of walks, in which someone weighs what they did when enrolled
# In the others they carry something, or were enrolled carrying it: on average a little more.
LOAD, LOAD_DEVIATION = 0.045, 0.05
STRANGER_DEVIATION = 0.25  # of the difference between two people
# A wholly different weight costs no more than this, since a plate's gain can be wrong.
LEAST_RATIO = 0.003
# People's weights drift by this much in a day, growing with the cube root of the time. It is
# fitted to the changes between sessions in GaitRec (Horsak et al. 2020).
DAILY_DRIFT, LONGEST_DRIFT_DAYS = 0.006, 1000
_EACH_CASE = np.ones(3, np.float32)


def log_weights_of(features: Features) -> tuple[list[float], list[float]]:
    """Return each pass's log weight and its standard error."""
    unknown = [math.nan] * len(features)
    measured_n = unknown if features.body_weight_n is None else features.body_weight_n.tolist()
    weights, errors = [], []
    for row, weight_n in enumerate(measured_n):
        error = STRIDE_ERROR
        if not weight_n > 0:
            weight_n, error = _guess_n(features, row), GUESS_ERROR
        weights.append(math.log(weight_n) if weight_n > 0 else 0.0)
        errors.append(error if weight_n > 0 else UNKNOWN_ERROR)
    return weights, errors


def _guess_n(features: Features, row: int) -> float:
    if features.unit != "N" or "Fz" not in features.channels:
        return math.nan
    means_n = features.curves[row, :, features.channels.index("Fz")].mean(axis=1).tolist()
    whole_n = [mean_n for mean_n in means_n if mean_n > 0]
    return sum(whole_n) / len(whole_n) / MEAN_FZ_PER_WEIGHT if whole_n else math.nan


def drift_variance(days: Floats) -> Floats:
    """Return how far a weight may have drifted since it was measured this many days ago."""
    return (DAILY_DRIFT * np.cbrt(days.clip(0, LONGEST_DRIFT_DAYS))) ** 2


def mixtures(log_weight: Floats, variance: Floats) -> Floats:
    """Return what `log_ratio` needs of some enrolled weights, as (weights, 3 terms, 3 cases).

    The cases are the usual weight, a load, and anything else. `variance` is that of both
    measurements and the drift. A stranger's density is taken at its peak, so that a rare weight,
    such as a child's, earns nothing extra.
    """
    variances = variance[:, None] + [0, LOAD_DEVIATION**2, np.inf]
    peaks = np.sqrt((variance[:, None] + STRANGER_DEVIATION**2) / variances)
    peaks = peaks * [USUAL_SHARE, 1 - USUAL_SHARE, 0] + [0, 0, LEAST_RATIO]
    return np.stack([log_weight[:, None] + [0, LOAD, 0], 0.5 / variances, np.log(peaks)], axis=1)


def log_ratio(log_weight: Floats | float, enrolled: Floats) -> Floats:
    """Return how much likelier a weight is for each of the `mixtures` than for a stranger.

    For several weights, shape them (weights, 1, 1).
    """
    difference = log_weight - enrolled[:, 0]
    # A product with ones sums so short an axis faster than `sum` does. The last case is a
    # constant, so the sum never underflows.
    return np.log(np.exp(enrolled[:, 2] - enrolled[:, 1] * difference * difference) @ _EACH_CASE)
