"""What the signal itself says of its signs and units, which headers omit or get wrong."""

import itertools

import numpy as np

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
