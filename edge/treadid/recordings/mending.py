"""Finding and handling faults in a file's loads: dead channels, lone spikes and short gaps.

A channel that is dead under half of the steps or more is left out of its plate. One that is dead
under fewer spoils only those steps. Files and live plates share the test for a dead channel,
`sampling.stillness`, and the way of filling a gap, `sampling.gaps`.
"""

import itertools
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np
from numpy.typing import NDArray

from treadid.errors import RecordingError
from treadid.plates import LEVERS_M, rotation, to_floor
from treadid.recordings import geometry, physics
from treadid.recordings.limits import block_rows
from treadid.recordings.options import FileReading
from treadid.recordings.wiring import ColumnWiring, as_measured
from treadid.sampling import gaps, stillness
from treadid.signals import FZ, MX, MZ, Block, ChannelSet, Floats, Layout, Plate

# A load depends on a column if more than this share of the column's effect falls on that load.
# A smaller share is only crosstalk.
_LEAST_DIRECT_SHARE = 0.5
_LEAST_SWING = 0.05  # a foot's load varies by at least this share of its peak

_Still = NDArray[np.bool_]  # for each input, whether it stayed still under a step

_SMALLEST_SPIKE = np.array([200.0] * 3 + [50.0] * 3)  # N and N*m
# A spike's jump is over this many times as large as the changes around it. A heel strike or a
# ringing plate moves the neighbouring samples too, and so is left alone.
_TIMES_ITS_NEIGHBOURS = 4
_NEIGHBOURS = 2  # on each side
_CUBIC = np.array([-1, 4, 0, 4, -1]) / 6  # weights that interpolate the middle of five samples
_HALF_STANCE_S = 0.75  # half of the longest stance, so that a step at a block's edge is seen whole

_Repairs = tuple[np.ndarray, np.ndarray, Floats]  # the rows, their plates, and their new loads


def without_dead(
    wiring: ColumnWiring, excerpt: Floats, up: int, rate_hz: float, reading: FileReading
) -> ColumnWiring:
    """Return a wiring, already in SI units, without the loads that depend on a dead column.

    Raises RecordingError if the vertical force is one of them.
    """
    if reading.options.as_stated:
        return wiring
    vertical = np.arange(3) == up
    loads = wiring.loads(excerpt) @ rotation(geometry.floor_axes(vertical * 1.0)).T
    # How much one unit of each column changes each load. A moment is counted as a force on a lever.
    effect_n = np.zeros((excerpt.shape[1], 6))
    effect_n[wiring.force.columns, :MX] = np.abs(wiring.force.weights)
    if wiring.moment:
        effect_n[wiring.moment.columns, MX:] = np.abs(wiring.moment.weights)
    elif wiring.point:
        load_n = physics.span(loads[:, FZ])
        effect_n[wiring.point.columns, MX:] = np.abs(wiring.point.weights) * load_n
    effect_n /= LEVERS_M
    used = np.flatnonzero(effect_n.any(axis=1))
    newtons = np.linalg.norm(effect_n[used], axis=1)
    dead = _mostly(_still_inputs(excerpt[:, used], newtons, loads, rate_hz).values(), len(used))
    spoilt = (effect_n[used] > _LEAST_DIRECT_SHARE * newtons[:, None])[dead].any(axis=0)
    if spoilt[up]:
        raise RecordingError(
            "one of a plate's vertical sensors is dead or stuck under load. Mend it, leave the "
            "plate out with --plates, or give --as-stated"
        )
    if spoilt[:MX].any():
        wiring = replace(wiring, force=wiring.force.scaled(vertical * 1.0))
    if spoilt[MX:][~vertical].any():
        wiring = replace(wiring, moment=None, point=None)
    elif spoilt[MX + up] and wiring.moment:
        wiring = replace(wiring, moment=wiring.moment.scaled(~vertical * 1.0))
    return as_measured(wiring, excerpt, up) if spoilt.any() else wiring


def layout_without_dead(blocks: Iterable[Block], layout: Layout, reading: FileReading) -> Layout:
    """Return the layout without the channels that the steps in these blocks show to be dead."""
    stills: list[list[_Still]] = [[] for _ in layout.plates]
    for block in blocks:
        for at, still in enumerate(stills):
            still += _still_loads(block.loads[:, at], layout.plates[at], layout.rate_hz).values()
    plates = []
    for at, plate in enumerate(layout.plates):
        alive = _alive(plate, _mostly(stills[at], 6))
        note_lost(at, plate.channels, alive, reading)
        plates.append(replace(plate, channels=alive))
    return replace(layout, plates=tuple(plates))


def note_lost(at: int, declared: ChannelSet, alive: ChannelSet, reading: FileReading) -> None:
    """Note the channels that plate `at` has lost, unless the user did not want them anyway."""
    wanted = declared & ChannelSet(reading.options.channels or declared)
    shear, cop = wanted.has_shear > alive.has_shear, wanted.has_cop > alive.has_cop
    if lost := " and ".join(["the shear"] * shear + ["the centre of pressure"] * cop):
        reading.may_repair(
            f"Plate {at + 1} has a dead or missing channel in {lost}, so it is read as {alive}"
        )


def without_spoilt_steps(
    blocks: Iterator[Block], layout: Layout, reading: FileReading
) -> Iterator[Block]:
    """Mark one sample as lost in each step that has a dead channel, so that it is rejected."""

    def find(loads: Floats) -> _Repairs:
        rows, plates = np.array([*_spoilt_steps(layout, loads)], int).reshape(-1, 2).T
        return rows, plates, np.full((len(rows), 6), np.nan)

    note = "A step with a dead channel on {} at {:.1f} s counts as lost{} (--as-stated)."
    margin = min(round(_HALF_STANCE_S * layout.rate_hz), block_rows(layout))
    return _mended(blocks, margin, find, note, reading)


def without_spikes(blocks: Iterator[Block], reading: FileReading) -> Iterator[Block]:
    """Replace each one-sample spike with a value interpolated from its neighbours."""
    note = "A lone spike on {} at {:.3f} s is removed{} (--keep-spikes)."
    return _mended(blocks, _NEIGHBOURS, _lone_spikes, note, reading)


def gaps_filled(blocks: Iterator[Block], rate_hz: float, reading: FileReading) -> Iterator[Block]:
    """Fill the gaps that are short enough not to matter."""
    note = "A missing sample on {} at {:.3f} s is filled in{} (--as-stated)."
    margin = gaps.longest_gap(rate_hz) + gaps.flank(rate_hz)
    return _mended(blocks, margin, partial(_short_gaps, rate_hz), note, reading)


def _spoilt_steps(layout: Layout, loads: Floats) -> Iterator[tuple[int, int]]:
    """Yield the middle row and the plate of each step under which a channel is dead."""
    for at, plate in enumerate(layout.plates):
        if plate.channels is not ChannelSet.FZ:
            for row, still in _still_loads(loads[:, at], plate, layout.rate_hz).items():
                if _alive(plate, still) is not plate.channels:
                    yield row, at


def _alive(plate: Plate, dead: _Still) -> ChannelSet:
    """Return the channels that a plate has left, given which of its six loads are dead."""
    return plate.channels & ChannelSet.of(shear=not dead[:FZ].any(), cop=not dead[MX:MZ].any())


def _mostly(stills: Collection[_Still], inputs: int) -> _Still:
    """Mark the inputs that stay still during at least half of the steps."""
    return np.mean(list(stills), axis=0) >= 0.5 if stills else np.zeros(inputs, bool)


def _still_loads(loads: Floats, plate: Plate, rate_hz: float) -> dict[int, _Still]:
    """Return `_still_inputs` for a plate whose inputs are its six loads, in its own axes."""
    in_plate_axes = loads @ to_floor(plate.yaw_rad) if plate.yaw_rad else loads
    return _still_inputs(in_plate_axes, 1 / LEVERS_M, loads, rate_hz)


def _still_inputs(
    inputs: Floats, newtons: Floats, loads: Floats, rate_hz: float
) -> dict[int, _Still]:
    """Return which inputs stay still under each step, keyed by the step's middle row.

    `newtons` is the force that one unit of each input stands for. `loads` has z up.
    """
    size = max(round(rate_hz / stillness.ROW_HZ), 1)
    sign = physics.load_sign(loads[::size, FZ])
    load_n = sign * loads[::size, FZ]
    load_n -= physics.extremes(load_n)[0]
    found = {}
    for contact in physics.contacts(np.flatnonzero(load_n > physics.LOADED_N)):
        seconds, peak_n = len(contact) * size / rate_hz, load_n[contact].max()
        walked = stillness.CONTACT_S[0] <= seconds <= stillness.CONTACT_S[1]
        if not (walked and stillness.must_move_inputs(seconds, peak_n)):
            continue
        samples = slice(contact[0] * size, (contact[-1] + 1) * size)
        rows = stillness.in_windows(inputs[samples], size).mean(axis=1)
        still = stillness.movement(rows) <= stillness.least_movement(_noise(rows), newtons, peak_n)
        if not still.any() or _is_foot(sign * loads[samples], size, seconds):
            found[(samples.start + samples.stop) // 2] = still
    return found


def _noise(rows: Floats) -> Floats:
    """Estimate noise from the step itself, since a file may zero or omit the empty plate."""
    # The second difference of white noise has 1 + 4 + 1 = 6 times its variance.
    return stillness.movement(np.diff(rows, 2, axis=0)) / np.sqrt(6)


def _is_foot(samples: Floats, window: int, seconds: float) -> bool:
    """Whether a contact is a foot. Under a parcel or wheels, working inputs stay still too."""
    loads = stillness.in_windows(samples, window).mean(axis=1)
    fz_n = loads[:, FZ]
    least_n = max(_LEAST_SWING * fz_n.max(), stillness.LEAST_MOVEMENT_NOISES * float(_noise(fz_n)))
    varies = stillness.movement(fz_n) > least_n
    return bool(varies) and not stillness.is_wheeled(loads, seconds)


def _mended(
    blocks: Iterator[Block],
    margin: int,
    find: Callable[[Floats], _Repairs],
    note: str,
    reading: FileReading,
) -> Iterator[Block]:
    """Yield the blocks with the repairs that `find` returns, and note them at the end.

    `find` sees each block with `margin` samples of its neighbours on either side. `note` has places
    for the plates, the time of the first repair, and the number of others.
    """
    mended: dict[int, tuple[float, int]] = {}  # by plate: the time of the first, and how many
    before = None
    for block, following in itertools.pairwise(itertools.chain(blocks, [None])):
        assert block is not None
        after = following.loads[:margin] if following else None
        padded = _padded(before, block.loads, after, margin)
        before = padded[-2 * margin : -margin].copy()
        rows, plates, loads = find(padded)
        own = (rows >= margin) & (rows < len(padded) - margin)
        rows, plates = rows[own] - margin, plates[own]
        block.loads[rows, plates] = loads[own]
        if block.saturated is not None:
            block.saturated[rows, plates] = False
        for row, plate in zip(rows.tolist(), plates.tolist(), strict=True):
            time_s = (block.first_sample + row) / block.layout.rate_hz
            first_s, count = mended.get(plate, (time_s, 0))
            mended[plate] = first_s, count + 1
        yield block
    alike = defaultdict(list)  # plates with the same repairs, as after a missing row, share a note
    for plate in sorted(mended):
        alike[mended[plate]].append(str(plate + 1))
    for (first_s, count), numbers in alike.items():
        named = f"plate{'s' if len(numbers) > 1 else ''} {', '.join(numbers)}"
        more = f", and {count - 1} more later" if count > 1 else ""
        reading.note(note.format(named, first_s, more))


def _padded(before: Floats | None, loads: Floats, after: Floats | None, margin: int) -> Floats:
    """Return the loads with a margin from each neighbour, reflected at the file's ends."""
    joined = np.concatenate([each for each in (before, loads, after) if each is not None])
    lacking = [margin - (0 if each is None else len(each)) for each in (before, after)]
    return np.pad(joined, [lacking, (0, 0), (0, 0)], "reflect") if any(lacking) else joined


def _short_gaps(rate_hz: float, loads: Floats) -> _Repairs:
    """Find the gaps that can be filled, and the values to fill them with."""
    lost, size = np.isnan(loads[..., FZ]), gaps.flank(rate_hz)
    filled = loads.copy() if lost.any() else loads
    # The edges come plate by plate and in order, so they alternate: a gap's start, then its end.
    plates, edges = np.nonzero(np.diff(lost.T, prepend=False, append=False))
    for plate, start, end in zip(plates[::2], edges[::2], edges[1::2], strict=True):
        has_flanks = size <= start and end + size <= len(loads)
        if has_flanks and end - start <= gaps.longest_gap(rate_hz):
            flanks = np.vstack([loads[start - size : start, plate], loads[end : end + size, plate]])
            if (filling := gaps.fill(flanks, end - start, 1 / LEVERS_M[None])) is not None:
                filled[start:end, plate] = filling
    rows, plates = np.nonzero(lost & ~np.isnan(filled[..., FZ]))
    return rows, plates, filled[rows, plates]


def _lone_spikes(padded: Floats) -> _Repairs:
    """Find each sample that jumps away from steady neighbours and straight back."""
    changes = np.diff(padded, axis=0)
    large = np.abs(changes) > _SMALLEST_SPIKE
    if not large.any():
        return np.empty(0, int), np.empty(0, int), np.empty((0, 6))
    row, plate, channel = np.nonzero(large[1:-2] & large[2:-1])
    # Four changes in a row: the one before the spike, the jump out, the jump back, and the next.
    earlier, out, back, later = (changes[row + offset, plate, channel] for offset in range(4))
    calm = np.max(np.abs([earlier, out + back, later]), axis=0)
    lone = np.minimum(np.abs(out), np.abs(back)) > _TIMES_ITS_NEIGHBOURS * calm
    # Ignore moments on an empty plate. They may come from its centre of pressure, which is erratic.
    lone &= (channel < MX) | (padded[row + 1, plate, FZ] > physics.LOADED_N)
    row, plate = np.unique([row[lone], plate[lone]], axis=1)
    around = padded[row[:, None] + np.arange(len(_CUBIC)), plate[:, None]]
    return row + _NEIGHBOURS, plate, _CUBIC @ around
