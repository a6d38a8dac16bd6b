"""What the signal itself says of its signs and units, which headers omit or get wrong.

Whether forces can be a person's, in newtons. Each function takes a signal for every plate.
"""

import itertools
from collections.abc import Sequence

import numpy as np

from treadid.errors import RecordingError
from treadid.signals import FX, FY, FZ, MX, MY, Floats

LOADED_N = 100.0  # more than an empty plate's offset, less than a toddler's weight
_MOST_LOOKED_AT = 200_000  # samples; enough to judge a signal of any length
_MOST_CONTACTS = 100
_DEEPEST_DIP = 0.2  # of the peak: the load is no lower until the foot lifts
_LONGEST_DIP = 0.7  # of the loaded time around it
_LEAST_ROLL_M = 0.08
_LONGEST_FOOT_M = 0.35


def thinned(signal: Floats) -> Floats:
    return signal[:: len(signal) // _MOST_LOOKED_AT + 1]


def extremes(signal: Floats) -> tuple[float, float]:
    """Return the lowest and highest values, passing over lost samples and lone spikes."""
    signal = thinned(signal)
    signal = signal[np.isfinite(signal)]
    if len(signal) < 3:
        return 0.0, 0.0
    before, after = signal[:-2], signal[2:]
    signal = np.sort(signal[1:-1].clip(np.minimum(before, after), np.maximum(before, after)))
    spikes = min(3, len(signal) // 20)
    return float(signal[spikes]), float(signal[-1 - spikes])


def span(signal: Floats) -> float:
    low, high = extremes(signal)
    return high - low


def resting_end(signal: Floats) -> int:
    """Return -1 or 1 if the samples pile up at the bottom or the top, as an empty plate's do."""
    (low, high), signal = extremes(signal), thinned(signal)
    near = 0.03 * (high - low)
    at_low, at_high = np.mean(signal < low + near), np.mean(signal > high - near)
    if max(at_low, at_high) <= 0.15:
        return 0
    return -1 if at_low > at_high else 1


def load_sign(force_n: Floats) -> int:
    """Return which way a person's weight moves this channel: 1, -1, or 0 if nobody stood there."""
    low, high = extremes(force_n)
    if max(high, -low) < LOADED_N:
        return 0
    large_offset = min(abs(low), abs(high)) > LOADED_N and high - low > 2 * LOADED_N
    if large_offset and (end := resting_end(force_n)):
        return -end
    return 1 if high >= -low else -1


def under_load(vertical_n: Floats) -> np.ndarray:
    """Return the indexes of samples that carry enough weight to give a centre of pressure."""
    low, high = extremes(vertical_n)
    return np.flatnonzero(np.abs(vertical_n) > max(LOADED_N, 0.4 * max(high, -low)))


def contacts(loaded: np.ndarray) -> list[np.ndarray]:
    """Split the indexes of loaded samples into unbroken runs, and return the first few."""
    runs = np.split(loaded, np.flatnonzero(np.diff(loaded) > 1)[:_MOST_CONTACTS] + 1)
    return [run for run in runs[:_MOST_CONTACTS] if len(run) >= 10]


def spread(values: Floats) -> float:
    """Return the widest 5% to 95% range among the columns, or 0 if there is nothing to measure."""
    values = thinned(values)
    values = values[np.isfinite(values).all(axis=1)]
    if not len(values):
        return 0.0
    values = np.sort(values, axis=0)
    ends = len(values) // 20
    return float(np.max(values[-1 - ends] - values[ends]))


def loaded_rows(loads: Floats) -> np.ndarray:
    rows = under_load(loads[:, FZ])
    return rows[np.isfinite(loads[rows]).all(axis=1)]


def centre_of_pressure(loads: Floats) -> Floats:
    return np.column_stack([-loads[:, MY], loads[:, MX]]) / loads[:, FZ, None]


def z_up_votes(loads: Floats) -> int:
    """Count the steps that show z to point up, less those that show it to point down.

    The ground first brakes a walker and then pushes. So the shear swings the way that they go if z
    is up, and against it if z is down, whether the loads are the applied ones or their reaction.
    The centre of pressure goes their way on a floor, and the other way on a belt.
    """
    steps = _stances(loads)
    on_belt, votes = _is_belt(steps), 0
    for contact in steps:
        point_m = centre_of_pressure(loads[contact])
        slope = loads[contact][:, [FX, FY]] / loads[contact, FZ, None]
        whole = contact[0] > 0 and contact[-1] < len(loads) - 1
        travel_m = np.linalg.norm(point_m[-1] - point_m[0])
        if whole and travel_m > _LEAST_ROLL_M and (on_belt or travel_m < _LONGEST_FOOT_M):
            swing = np.sum((point_m - point_m.mean(axis=0)) * slope)
            votes += int(swing > 0) - int(swing < 0)
    return -votes if on_belt else votes


def _stances(loads: Floats) -> list[np.ndarray]:
    """Return the loaded rows of each step. A fast walker's load dips deep in mid-stance."""
    lifted = np.abs(loads[:, FZ]) < max(LOADED_N, _DEEPEST_DIP * span(loads[:, FZ]))
    stances: list[np.ndarray] = []
    for rows in contacts(loaded_rows(loads)):
        if stances and _is_dip(stances[-1], rows, lifted):
            stances[-1] = np.concatenate([stances[-1], rows])
        else:
            stances.append(rows)
    return stances


def _is_dip(before: np.ndarray, after: np.ndarray, lifted: np.ndarray) -> bool:
    """The foot stays down, and the load is back sooner than it is between a jumper's impacts."""
    between = lifted[before[-1] : after[0]]
    return not between.any() and len(between) < _LONGEST_DIP * (len(before) + len(after))


def _is_belt(steps: list[np.ndarray]) -> bool:
    """Only on a treadmill is a foot back on the same plate after one swing."""
    swings = [later[0] - step[-1] for step, later in itertools.pairwise(steps)]
    return bool(swings) and 0.3 < np.median(swings) / np.median(list(map(len, steps))) < 1.3


def mend_scale(size: float, travel: float) -> float:
    """Return a stated unit's size, unless the centre of pressure shows it a thousandfold out.

    `travel` is how far that centre moves in the file's numbers. Under a foot it is about 0.15 m.
    """
    if travel * size > 20:
        return size / 1000
    if size <= 0.001 and 0.02 < travel < 1:
        return size * 1000
    return size


def torque_unit(torque: Floats, vertical_n: Floats, expected: float) -> float:
    """Return the size in N*m of a free moment's unit, given samples under load.

    Writers use N*m or N*mm whatever their unit of length. A foot's free moment is that of its
    load on a lever of about 5 mm, which tells the two apart.
    """
    lever = spread((torque / vertical_n)[:, None])
    if lever * expected > 0.2:
        return expected / 1000
    return expected * 1000 if expected <= 0.001 and lever < 0.2 else expected


MAX_FORCE_N = 30_000.0  # beyond the range of plates made for people
_SMALLEST_OFFSET_N = 15.0  # a signal that never passes this is not even drift in newtons
_LIGHTEST_STEP_N = 150.0
_HEAVIEST_STEP_N = 3500.0  # a landing passes this too, but only for a moment
_HEAVIEST_STEP_LBF = 400.0  # the peak of a walker of about 150 kg
_SHORTEST_STEP_S = 0.3


def is_too_light(vertical: Sequence[Floats]) -> bool:
    """Whether the largest event looks like a step, and yet is lighter than a toddler's."""
    signal = max(vertical, key=span)
    size = span(signal)
    jitter = np.abs(np.diff(signal))
    jitter = jitter[np.isfinite(jitter)]
    # Noise on an empty plate is as small as a step in volts or kN, but far less smooth.
    if not len(jitter) or not 30 * jitter.mean() < size < _LIGHTEST_STEP_N:
        return False
    if all(np.abs(extremes(plate)).max() < _SMALLEST_OFFSET_N for plate in vertical):
        return True
    # Drift and sway never rest at one end of their range.
    return size > 2 * _SMALLEST_OFFSET_N and resting_end(signal) != 0


def may_be_pounds(vertical: Sequence[Floats]) -> bool:
    """Whether the heaviest step is a walker's both in newtons and in pounds."""
    return LOADED_N < max(map(span, vertical)) < _HEAVIEST_STEP_LBF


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
            f"the vertical force changes by {max(map(span, vertical)):.3g}, too little for "
            "a person in newtons. Give --force-unit, or export calibrated forces if these are "
            "volts or shares of body weight"
        )


def check_forces(vertical: Sequence[Floats]) -> None:
    """Refuse what no walker gives, whatever unit the file states."""
    peak_n = max(np.abs(extremes(plate)).max() for plate in vertical)
    if peak_n > MAX_FORCE_N:
        raise RecordingError(
            f"the vertical force reaches {peak_n:.3g} N, too much for a person. Check the "
            "plate's type and calibration in the program that wrote it, or give --force-unit"
        )
    if peak_n < _SMALLEST_OFFSET_N:
        check_unstated_unit(vertical)
