"""Inferring signs and units from the signal, since headers often omit them or get them wrong.

The rules rest on what is known of walking: how much people weigh, how far the centre of pressure
rolls under a foot, and that the ground first brakes a walker and then pushes. The signals here are
not tared, and their sign and scale are not yet known, so the core's stance detector cannot be used
on them. A parameter called `vertical` holds the vertical force of each plate.
"""

import itertools
from collections.abc import Sequence

import numpy as np

from treadid.core import LIGHTEST_WALKER_N
from treadid.errors import RecordingError
from treadid.plates import centre_of_pressure
from treadid.recordings.units import FORCE_UNITS
from treadid.sampling.contacts import split_contacts
from treadid.signals import FX, FY, FZ, Floats

LOADED_N = 100.0  # more than an empty plate's offset, less than a toddler's weight
_MOST_LOOKED_AT = 200_000  # a longer signal is thinned to this many samples, which is enough
_MOST_CONTACTS = 100  # how many contacts are examined
_DEEPEST_DIP = 0.2  # in mid-stance the load stays above this share of its peak
_LONGEST_DIP = 0.7  # a dip is shorter than this share of the loaded time around it
_LEAST_ROLL_M = 0.08  # a centre of pressure that moves less shows no direction of walking
_LONGEST_FOOT_M = 0.35

_MAX_FORCE_N = 30_000.0  # beyond the range of plates made for people
_SMALLEST_OFFSET_N = 15.0  # in newtons, even an empty plate's drift can reach this
_HEAVIEST_STEP_N = 3500.0  # a jumper's landing exceeds this, but only for a moment
_HEAVIEST_STEP_LBF = 400.0  # the peak of a walker of about 150 kg
_SHORTEST_STEP_S = 0.3

# Weight moves a channel one way, so less than this share of its range lies on the other side of
# zero. Shear swings both ways.
_ONE_SIDED = 0.25

# A foot's centre of pressure rolls about 0.15 m, or 150 mm. This lies far from both numbers.
_MOST_TRAVEL_M = 2.0


def thinned(signal: Floats) -> Floats:
    """Return evenly spaced samples of a long signal, or all of a short one."""
    return signal[:: len(signal) // _MOST_LOOKED_AT + 1]


def extremes(signal: Floats) -> tuple[float, float]:
    """Return the lowest and highest values, passing over lost samples and lone spikes."""
    signal = thinned(signal)
    signal = signal[np.isfinite(signal)]
    if len(signal) < 3:
        return 0.0, 0.0
    # Clipping each sample between its two neighbours is a median filter of three samples.
    before, after = signal[:-2], signal[2:]
    signal = np.sort(signal[1:-1].clip(np.minimum(before, after), np.maximum(before, after)))
    spikes = min(3, len(signal) // 20)
    return float(signal[spikes]), float(signal[-1 - spikes])


def span(signal: Floats) -> float:
    """Return the distance between a signal's `extremes`."""
    low, high = extremes(signal)
    return high - low


def central_range(values: Floats) -> float:
    """Return the widest 5% to 95% range among the columns, or 0 if there is nothing to measure."""
    values = thinned(values)
    values = values[np.isfinite(values).all(axis=1)]
    if not len(values):
        return 0.0
    values = np.sort(values, axis=0)
    ends = len(values) // 20
    return float(np.max(values[-1 - ends] - values[ends]))


def under_load(vertical_n: Floats) -> np.ndarray:
    """Return the indexes of samples that carry enough weight to give a centre of pressure."""
    low, high = extremes(vertical_n)
    return np.flatnonzero(np.abs(vertical_n) > max(LOADED_N, 0.4 * max(high, -low)))


def loaded_rows(loads: Floats) -> np.ndarray:
    """Return the indexes of the rows of (samples, 6) that are under load and not lost."""
    rows = under_load(loads[:, FZ])
    return rows[np.isfinite(loads[rows]).all(axis=1)]


def contacts(loaded: np.ndarray) -> list[np.ndarray]:
    """Return the first contacts of ten samples or more, given the indexes of loaded samples."""
    return [run for run in split_contacts(loaded, limit=_MOST_CONTACTS) if len(run) >= 10]


def vertical_axis(forces: list[Floats]) -> int:
    """Return the axis that carries the weight: z, unless x or y clearly does."""
    ends = np.array([[extremes(axis) for axis in force.T] for force in forces])
    # Judge by the range of each axis first, because an unplugged plate may read any constant.
    # If someone stands still throughout, nothing changes, so then judge by size.
    for sizes in (np.ptp(ends, axis=2).max(axis=0), np.abs(ends).max(axis=(0, 2))):
        if sizes.max() > LOADED_N:
            return int(np.argmax(sizes * [1, 1, 2]))
    return 2


def check_vertical(forces: list[Floats], up: int) -> None:
    """Refuse a plate that has shear but no vertical force. It could pass for a light walker."""
    for number, force in enumerate(forces, 1):
        spans_n = np.array([span(axis) for axis in force.T])
        low_n, high_n = extremes(force[:, up])
        # If z is flat and the axis taken for the vertical swings both ways, that axis is shear.
        swings = up != 2 and not spans_n[2] and min(-low_n, high_n) > _ONE_SIDED * spans_n[up]
        if spans_n.max() > LOADED_N / 2 and (swings or not spans_n[up]):
            raise RecordingError(
                f"the vertical force of plate {number} is blank or zero. Export it again"
            )


def load_sign(force_n: Floats) -> int:
    """Return which way a person's weight moves this channel: 1, -1, or 0 if nobody stood there."""
    low, high = extremes(force_n)
    if max(high, -low) < LOADED_N:
        return 0
    large_offset = min(abs(low), abs(high)) > LOADED_N and high - low > 2 * LOADED_N
    if large_offset and (end := _resting_end(force_n)):
        return -end
    return 1 if high >= -low else -1


def z_up_votes(loads: Floats) -> int:
    """Count the steps that show z to point up, minus those that show it to point down.

    The ground first brakes a walker and then pushes. So the ratio of shear to vertical force swings
    in the direction of walking if z is up, and against it if z is down. That holds for applied
    loads and for their reaction alike. The direction of walking is that in which the centre of
    pressure moves on a floor, and the opposite on a treadmill.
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


def is_too_light(vertical: Sequence[Floats]) -> bool:
    """Whether the largest event looks like a step, and yet is lighter than a toddler's."""
    signal = max(vertical, key=span)
    size = span(signal)
    jitter = np.abs(np.diff(signal))
    jitter = jitter[np.isfinite(jitter)]
    # Noise on an empty plate is as small as a step in volts or kN, but far less smooth.
    if not len(jitter) or not 30 * jitter.mean() < size < LIGHTEST_WALKER_N:
        return False
    if all(np.abs(extremes(plate)).max() < _SMALLEST_OFFSET_N for plate in vertical):
        return True
    # Between steps the signal rests at one end of its range. Drift and sway do not.
    return size > 2 * _SMALLEST_OFFSET_N and _resting_end(signal) != 0


def is_too_heavy(vertical: Sequence[Floats], rate_hz: float) -> bool:
    """Whether a plate bore more than anyone weighs for most of the time that it was loaded."""
    for signal in vertical:
        size_n = np.abs(signal)
        heavy = size_n > _HEAVIEST_STEP_N
        # Skip a plate that is heavy at either end of the excerpt: it may be unplugged.
        if not (heavy[0] or heavy[-1]):
            loaded = np.count_nonzero(size_n > LIGHTEST_WALKER_N)
            if np.count_nonzero(heavy) > max(loaded / 2, _SHORTEST_STEP_S * rate_hz):
                return True
    return False


def may_be_pounds(vertical: Sequence[Floats]) -> bool:
    """Whether the heaviest step could be a child's in newtons or an adult's in pounds."""
    return LOADED_N < max(map(span, vertical)) < _HEAVIEST_STEP_LBF


def check_unstated_unit(vertical: Sequence[Floats]) -> None:
    """Refuse forces that were only assumed to be in newtons, if they are too small for that."""
    if is_too_light(vertical):
        raise RecordingError(
            f"the vertical force changes by {max(map(span, vertical)):.3g}, too little for "
            "a person in newtons. Give --force-unit, or export calibrated forces if these are "
            "volts or shares of body weight"
        )


def check_forces(vertical: Sequence[Floats]) -> None:
    """Refuse forces that are too large or too small for a person, whatever the stated unit."""
    peak_n = max(np.abs(extremes(plate)).max() for plate in vertical)
    if peak_n > _MAX_FORCE_N:
        raise RecordingError(
            f"the vertical force reaches {peak_n:.3g} N, too much for a person. Check the "
            "plate's type and calibration in the program that wrote it, or give --force-unit"
        )
    if peak_n < _SMALLEST_OFFSET_N:
        check_unstated_unit(vertical)


def looks_like_metres(travel: float) -> bool:
    """Whether a centre of pressure that moves this far under a foot is in metres, and not mm."""
    return travel < _MOST_TRAVEL_M


def lever_travel(levers: list[tuple[Floats, Floats]]) -> tuple[float, float, float]:
    """Measure how the centre of pressure moves, given each plate's vertical force and lever.

    A lever is the centre of pressure, or else the two level moments divided by the vertical force.
    Returns its greatest travel in any contact, its greatest travel in a contact that the excerpt
    holds whole, and its greatest distance from the origin.
    """
    travel = whole_travel = reach = 0.0
    for vertical_n, lever in levers:
        for contact in contacts(under_load(vertical_n)):
            travel = max(travel, moved := central_range(lever[contact]))
            reach = max(reach, float(np.nan_to_num(np.abs(np.median(lever[contact], 0)).max())))
            if contact[0] > 0 and contact[-1] < len(lever) - 1:
                whole_travel = max(whole_travel, moved)
    return travel, whole_travel, reach


def unstated_length_unit(
    travel: float, whole_travel: float, reach: float, force_n: float, flag: str
) -> str:
    """Name the unit of a length that has none, from the three results of `lever_travel`.

    `force_n` is the size of the forces' unit, since pounds go with feet or inches. If the unit
    cannot be told, RecordingError asks for `flag`.
    """
    if looks_like_metres(travel) and reach < 30:
        return "ft" if force_n == FORCE_UNITS["lbf"] else "m"
    if _MOST_TRAVEL_M <= whole_travel == travel < 30:
        if force_n == FORCE_UNITS["lbf"]:
            return "in"
        raise RecordingError(
            f"it does not state its units, and a foot's centre of pressure moves {travel:.1f} of "
            f"them: perhaps inches or centimetres. Give {flag}, and --force-unit unless it is N"
        )
    return "mm"


def lever_unit(size: float, travel: float) -> float:
    """Return the size in metres of a stated unit, corrected if it is out by a factor of 1000.

    `travel` is how far the centre of pressure moves in the file's numbers. Under a foot it moves
    about 0.15 m.
    """
    if travel * size > 20:
        return size / 1000
    if size <= 0.001 and 0.02 < travel < 1:
        return size * 1000
    return size


def torque_unit(torque: Floats, vertical_n: Floats, expected: float) -> float:
    """Return the size in N*m of a free moment's unit: `expected`, or 1000 times more or less.

    Writers use N*m or N*mm whatever their unit of length. Under a foot, torque / vertical_n is
    about 5 mm, which tells the two apart. The samples must be under load.
    """
    lever = central_range((torque / vertical_n)[:, None])
    if lever * expected > 0.2:
        return expected / 1000
    return expected * 1000 if expected <= 0.001 and lever < 0.2 else expected


def _resting_end(signal: Floats) -> int:
    """Return -1 or 1 if the samples pile up at the bottom or the top, as an empty plate's do."""
    (low, high), signal = extremes(signal), thinned(signal)
    near = 0.03 * (high - low)
    at_low, at_high = np.mean(signal < low + near), np.mean(signal > high - near)
    if max(at_low, at_high) <= 0.15:
        return 0
    return -1 if at_low > at_high else 1


def _stances(loads: Floats) -> list[np.ndarray]:
    """Return the loaded rows of each step, joining the two peaks of a fast walker's step."""
    lifted = np.abs(loads[:, FZ]) < max(LOADED_N, _DEEPEST_DIP * span(loads[:, FZ]))
    stances: list[np.ndarray] = []
    for rows in contacts(loaded_rows(loads)):
        if stances and _is_dip(stances[-1], rows, lifted):
            stances[-1] = np.concatenate([stances[-1], rows])
        else:
            stances.append(rows)
    return stances


def _is_dip(before: np.ndarray, after: np.ndarray, lifted: np.ndarray) -> bool:
    """Whether two loaded runs are the peaks of one step, with a dip between them.

    The foot must stay down, and the load must return sooner than it does between a jumper's
    impacts.
    """
    between = lifted[before[-1] : after[0]]
    return not between.any() and len(between) < _LONGEST_DIP * (len(before) + len(after))


def _is_belt(steps: list[np.ndarray]) -> bool:
    """Whether these are steps on a treadmill, where the next comes after one swing of the leg."""
    swings = [later[0] - step[-1] for step, later in itertools.pairwise(steps)]
    return bool(swings) and 0.3 < np.median(swings) / np.median(list(map(len, steps))) < 1.3
