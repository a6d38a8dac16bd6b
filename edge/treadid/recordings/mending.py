"""Faults in a file's loads that the samples around them show: spikes, gaps and dead channels."""

import itertools
from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from treadid.plates import LEVERS_M
from treadid.recordings import failed, physics
from treadid.recordings.options import FileReading
from treadid.recordings.stream import block_rows
from treadid.sampling import bridging
from treadid.signals import FZ, MX, Block, Floats, Layout

_SMALLEST_SPIKE = np.array([200.0] * 3 + [50.0] * 3)  # N and N*m
_TIMES_ITS_NEIGHBOURS = 4  # a heel strike or a ringing plate moves the samples around it too
_NEIGHBOURS = 2  # on each side
_CUBIC = np.array([-1, 4, 0, 4, -1]) / 6  # the middle of five samples, from the other four
_HALF_STANCE_S = 0.75  # at most

Repairs = tuple[np.ndarray, np.ndarray, Floats]  # the rows, their plates, and their new loads


def without_spikes(blocks: Iterator[Block], reading: FileReading) -> Iterator[Block]:
    note = "A lone spike on {} at {:.3f} s is removed{} (--keep-spikes)."
    return _mended(blocks, _NEIGHBOURS, _lone_spikes, note, reading)


def bridged(blocks: Iterator[Block], rate_hz: float, reading: FileReading) -> Iterator[Block]:
    note = "A missing sample on {} at {:.3f} s is filled in{} (--as-stated)."
    margin = bridging.longest_gap(rate_hz) + bridging.flank(rate_hz)
    return _mended(blocks, margin, partial(_short_gaps, rate_hz), note, reading)


def without_spoilt_steps(
    blocks: Iterator[Block], layout: Layout, reading: FileReading
) -> Iterator[Block]:
    """Lose a sample of each step under which a channel fails, so that the step is rejected."""

    def find(loads: Floats) -> Repairs:
        rows, plates = np.array([*failed.spoilt_steps(layout, loads)], int).reshape(-1, 2).T
        return rows, plates, np.full((len(rows), 6), np.nan)

    note = "A step with a dead channel on {} at {:.1f} s counts as lost{} (--as-stated)."
    return _mended(
        blocks, min(round(_HALF_STANCE_S * layout.rate_hz), block_rows(layout)), find, note, reading
    )


def _mended(
    blocks: Iterator[Block],
    margin: int,
    find: Callable[[Floats], Repairs],
    note: str,
    reading: FileReading,
) -> Iterator[Block]:
    """Make the repairs that are found in each block, seen with a margin of its neighbours."""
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
    alike = defaultdict(list)  # a missing row is the same repair on every plate
    for plate in sorted(mended):
        alike[mended[plate]].append(str(plate + 1))
    for (first_s, count), numbers in alike.items():
        named = f"plate{'s' if len(numbers) > 1 else ''} {', '.join(numbers)}"
        more = f", and {count - 1} more later" if count > 1 else ""
        reading.note(note.format(named, first_s, more))


def _padded(before: Floats | None, loads: Floats, after: Floats | None, margin: int) -> Floats:
    """Return the loads between their neighbours. At the ends of the file, they are reflected."""
    joined = np.concatenate([part for part in (before, loads, after) if part is not None])
    lacking = [margin - (0 if part is None else len(part)) for part in (before, after)]
    return np.pad(joined, [lacking, (0, 0), (0, 0)], "reflect") if any(lacking) else joined


def _short_gaps(rate_hz: float, loads: Floats) -> Repairs:
    lost, size = np.isnan(loads[..., FZ]), bridging.flank(rate_hz)
    filled = loads.copy() if lost.any() else loads
    # Each gap has two edges, and those of one plate come in order.
    plates, edges = np.nonzero(np.diff(lost.T, prepend=False, append=False))
    for plate, start, end in zip(plates[::2], edges[::2], edges[1::2], strict=True):
        if (
            end - start <= bridging.longest_gap(rate_hz)
            and size <= start
            and end + size <= len(loads)
        ):
            flanks = np.vstack([loads[start - size : start, plate], loads[end : end + size, plate]])
            if (filling := bridging.bridge(flanks, end - start, 1 / LEVERS_M[None])) is not None:
                filled[start:end, plate] = filling
    rows, plates = np.nonzero(lost & ~np.isnan(filled[..., FZ]))
    return rows, plates, filled[rows, plates]


def _lone_spikes(padded: Floats) -> Repairs:
    """Find each sample that leaves its calm neighbours and returns."""
    steps = np.diff(padded, axis=0)
    large = np.abs(steps) > _SMALLEST_SPIKE
    if not large.any():
        return np.empty(0, int), np.empty(0, int), np.empty((0, 6))
    row, plate, channel = np.nonzero(large[1:-2] & large[2:-1])
    earlier, out, back, later = (steps[row + offset, plate, channel] for offset in range(4))
    calm = np.max(np.abs([earlier, out + back, later]), axis=0)
    lone = np.minimum(np.abs(out), np.abs(back)) > _TIMES_ITS_NEIGHBOURS * calm
    # The centre of pressure of an empty plate is wild by nature, and so are moments made from it.
    lone &= (channel < MX) | (padded[row + 1, plate, FZ] > physics.LOADED_N)
    row, plate = np.unique([row[lone], plate[lone]], axis=1)
    around = padded[row[:, None] + np.arange(len(_CUBIC)), plate[:, None]]
    return row + _NEIGHBOURS, plate, _CUBIC @ around
