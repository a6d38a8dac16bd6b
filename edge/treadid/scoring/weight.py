"""The body-weight half of the score.

Weights are natural logarithms of newtons, so a difference of 0.01 is 1%. If a probe's log weight
exceeds a template's by d, and v is the variance of both measurements plus the drift since
enrolment, the log-likelihood ratio is

    weight = log((0.55 Normal(d; 0, v) + 0.45 Normal(d; 0.045, v + 0.05^2)) / stranger + 0.003)

The first density is for a person who weighs what they did, and the second for one who carries a
load. `stranger` is Normal(0; 0, v + 0.25^2), the density of a stranger's difference at its peak.
Taking the peak means that a rare weight, such as a child's, earns nothing extra. So an equal weight
adds about 2 to a score, and a wholly different one takes off about 6.
"""

import math

import numpy as np

from treadid.gait.features import Features
from treadid.signals import Floats

# The standard error of a log weight, by how it was found.
STRIDE_ERROR = 0.012  # from the impulse of two whole steps
PARTIAL_ERROR = 0.02  # from two steps, of which one was partly seen
GUESS_ERROR = 0.05  # guessed from a step's mean Fz
UNKNOWN_ERROR = 10.0  # not found at all: so wide an error that the weight tells nothing
_MEAN_FZ_PER_WEIGHT = 0.78

USUAL_SHARE = 0.55  # the share of crossings in which someone weighs what they did when enrolled
# In the others they carry a load, or were enrolled carrying one. This is the difference's mean and
# standard deviation.
LOAD, LOAD_DEVIATION = 0.045, 0.05
STRANGER_DEVIATION = 0.25  # the standard deviation of the difference between two people
# The likelihood ratio never falls below this, since a plate's gain can be wrong.
LEAST_RATIO = 0.003
# The standard deviation of a day's drift in weight. It grows with the cube root of the time, as
# fitted to the changes between sessions in GaitRec (Horsak et al. 2020).
_DAILY_DRIFT, _LONGEST_DRIFT_DAYS = 0.006, 1000
_EACH_CASE = np.ones(3, np.float32)


def log_ratio(log_weight: Floats | float, enrolled: Floats) -> Floats:
    """Return a probe's weight ratio against each enrolled weight, as `mixtures` prepared them.

    To score several probes at once, shape their log weights (probes, 1, 1).
    """
    difference = log_weight - enrolled[:, 0]
    # A product with ones sums so short an axis faster than `sum` does. The last case is a
    # constant, so the sum never underflows.
    return np.log(np.exp(enrolled[:, 2] - enrolled[:, 1] * difference * difference) @ _EACH_CASE)


def mixtures(log_weight: Floats, variance: Floats) -> Floats:
    """Prepare enrolled weights for `log_ratio`, as an array shaped (weights, 3 terms, 3 cases).

    The cases are the usual weight, a load, and the constant `LEAST_RATIO`. Each is a bell curve,
    whose terms are its mean, half its precision, and the log of its peak over a stranger's.
    """
    variances = variance[:, None] + [0, LOAD_DEVIATION**2, np.inf]
    peaks = np.sqrt((variance[:, None] + STRANGER_DEVIATION**2) / variances)
    peaks = peaks * [USUAL_SHARE, 1 - USUAL_SHARE, 0] + [0, 0, LEAST_RATIO]
    return np.stack([log_weight[:, None] + [0, LOAD, 0], 0.5 / variances, np.log(peaks)], axis=1)


def drift_variance(days: Floats) -> Floats:
    """Return the variance of the drift in a log weight that was measured this many days ago."""
    return (_DAILY_DRIFT * np.cbrt(days.clip(0, _LONGEST_DRIFT_DAYS))) ** 2


def log_weights_of(features: Features) -> tuple[list[float], list[float]]:
    """Return the walker's log weight in each pass, and the standard error of each."""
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
    """Guess a body weight from the mean Fz of a pass's whole steps. Return NaN if there is none."""
    if features.unit != "N" or "Fz" not in features.channels:
        return math.nan
    means_n = features.curves[row, :, features.channels.index("Fz")].mean(axis=1).tolist()
    whole_n = [mean_n for mean_n in means_n if mean_n > 0]
    return sum(whole_n) / len(whole_n) / _MEAN_FZ_PER_WEIGHT if whole_n else math.nan
