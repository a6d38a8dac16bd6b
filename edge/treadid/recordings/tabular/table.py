"""Reading a table with named columns (`read_columns`), and making it a stream (`stream_table`).

Plain tables and the vendors' layouts differ only in how they find their names, units and rate.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from treadid.errors import RecordingError
from treadid.recordings import geometry, limits
from treadid.recordings.geometry import Axes, Placed
from treadid.recordings.mending import without_dead
from treadid.recordings.options import FileReading
from treadid.recordings.stream import (
    Chunks,
    Piece,
    Samples,
    Saturation,
    Stream,
    stream_of,
    take_excerpt,
)
from treadid.recordings.tabular import clock
from treadid.recordings.tabular.channels import force_of, tiles_of, wire, without_derived
from treadid.recordings.tabular.columns import (
    Column,
    PlateColumns,
    find_clocks,
    find_plates,
    in_numbered_order,
    names_a_cell,
    names_a_signal,
    seconds_in,
)
from treadid.recordings.tabular.sheet import Body, Sheet
from treadid.recordings.wiring import ColumnWiring
from treadid.signals import FZ, Floats

# The ways in which a header names the sample rate.
_RATE = (
    r"\W*((sampl|acqui|analog|data|measur|force|plate)\w*[ _]?(rate|freq\w*)|rate|frequency|fs)"
    r"[ _]?([(\[]?hz[)\]]?)?"
)
# A time column without a unit is not in seconds if it advances by more than this in one row.
_LONGEST_INTERVAL_S = 0.09


@dataclass(frozen=True, eq=False)
class ForceTable:
    """A table whose columns have been recognised, with what its format says about them."""

    samples: Samples
    plates: list[PlateColumns]  # their columns are those of `samples`
    rate_hz: float | None
    axes: Axes = Axes.UP
    start_s: float | None = None  # the time in its first row
    handmade: bool = False  # whether a person may have edited it, adding totals and copies
    in_newtons: bool = False  # whether its format is always in newtons, even with no unit stated
    corners_m: Sequence[Floats] = ()  # (4, 3) for each plate, if the file gives them


def read_plain(sheet: Sheet, header: int, reading: FileReading) -> ForceTable:
    """Read a table that has a row of column names, and no vendor's header."""
    names = sheet.head[header]
    first = first_samples(sheet, header + 1, fewest=min(len(names), 2))
    units = units_row(sheet, header, first)
    layout = in_numbered_order(find_plates(names, units))
    table = read_columns(sheet, first, names, units, layout, reading)
    return replace(table, rate_hz=table.rate_hz or rate_in_header(sheet), handmade=True)


def read_columns(
    sheet: Sheet,
    first: int,
    names: Sequence[str],
    units: Sequence[str],
    layout: list[PlateColumns],
    reading: FileReading,
    declared_rows: Sequence[float | None] = (),
    rate_hz: float | None = None,
) -> ForceTable:
    """Return the table whose samples begin in row `first`.

    `layout` is the plates that `find_plates` found among the `names`. `rate_hz` is the rate that
    the header states; without it, the time column gives the rate. `declared_rows` holds the
    header's count of rows, and then any other count that would be right.
    """
    time, counter = find_clocks(names, units)
    if time and ":" in "".join(sheet.head[first][time.index : time.index + 1]):
        time = None  # the time of day is when a sample arrived, not when it was taken
    wanted = signal_columns(layout) + [column.index for column in (time, counter) if column]
    timing = clock.Clock(reading, *(wanted.index(c.index) if c else None for c in (time, counter)))
    body = Body(sheet, first, wanted, len(names))
    table = table_of_pieces(body.pieces, sheet.about_rows, layout, wanted, reading)
    samples = table.samples.through(partial(_checking_row_count, sheet, declared_rows, reading))
    if time is None or timing.time is None:
        return replace(table, samples=samples.through(timing.fill_gaps), rate_hz=rate_hz)
    opening, unit_s = samples.excerpt[: samples.opening], seconds_in(time.unit)
    uneven = not rate_hz and timing.is_uneven(opening)
    if uneven:
        opening = opening[clock.is_timed(opening[:, timing.time])]
    shown_hz = _rate_of_times(time, timing.interval(opening), len(opening))
    start_s = timing.first_time(opening) * (unit_s or 1.0) if shown_hz else None
    fault = "Its rows are unevenly spaced, so they are resampled by their times"
    if shown_hz and uneven and reading.may_repair(fault):
        rate_hz, stage = clock.resampling(opening, timing.time, unit_s or 1.0)
    else:
        rate_hz, stage = rate_hz or shown_hz, timing.fill_gaps
    # Many clocks stamp the first sample one interval after zero, which is not worth a note.
    if start_s and rate_hz and abs(start_s) * rate_hz > 1.5:
        reading.note(
            f"The file's clock begins at {round(start_s, 5)} s, but times here count from its "
            "first sample."
        )
    return replace(table, samples=samples.through(stage), rate_hz=rate_hz, start_s=start_s)


def table_of_pieces(
    pieces: Callable[[], Iterator[Piece]],
    count: int,
    layout: list[PlateColumns],
    wanted: list[int],
    reading: FileReading,
) -> ForceTable:
    """Return a table, as yet without a rate, from pieces that hold a file's `wanted` columns."""
    limits.check_plates(len(layout))
    plates = [plate.moved(wanted.index) for plate in layout]
    samples = take_excerpt(pieces, [force_of(plate, reading.options) for plate in plates], count)
    if not samples.count:
        raise RecordingError("it has a header but no samples. Copy or export it again")
    return ForceTable(samples, plates, None)


def stream_table(
    table: ForceTable, reading: FileReading, saturation: Saturation = lambda values: None
) -> Stream:
    """Wire a table's plates, place them on the floor, and return the stream of their loads."""
    rate_hz, excerpt = reading.sample_rate_hz(table.rate_hz), table.samples.excerpt
    limits.check_rate(rate_hz)
    vertical_n = [force_of(plate, reading.options).of(excerpt)[:, FZ] for plate in table.plates]
    layout = tiles_of(table.plates, np.column_stack(vertical_n), reading)
    wirings, up = wire(layout, excerpt, table.in_newtons, reading)
    wirings = [
        without_dead(wiring, excerpt, up, rate_hz, reading) if reading.options.wants(at) else wiring
        for at, wiring in enumerate(wirings)
    ]
    if table.handmade and not len(reading.options.plates):
        kept = without_derived(wirings, excerpt, up)
        for number in (at + 1 for at, wiring in enumerate(wirings) if wiring not in kept):
            reading.note(
                f"Force {number} of {len(wirings)} is a copy or the sum of others, so it is "
                "skipped as no plate (--plates)."
            )
        wirings = kept
    if table.corners_m:
        placed = _by_corners(table, wirings, reading)
    else:
        only_tiles = layout[0].cells and not any(wiring.has_shear for wiring in wirings)
        axes = Axes.LAB if only_tiles else table.axes  # a tile's axes are our own
        placed = geometry.place_by_loads(wirings, excerpt, up, axes, reading)
    stream = stream_of(table.samples, rate_hz, placed, reading, saturation)
    return replace(stream, first_time_s=table.start_s or 0.0)


def header_row(sheet: Sheet) -> int | None:
    """Return the row that names the most signals, if any does."""
    first_numbers = sheet.find(r"([-+.,\d]+\s+){3}") or 0
    rows = sheet.head[: first_numbers + 100]
    counts = [sum(map(names_a_signal, row)) for row in rows]
    if not any(counts):
        counts = [sum(map(names_a_cell, row)) for row in rows]
    needed = 3 if sheet.first_numbers() is None and len(sheet.head) < 100 else 1
    return counts.index(max(counts)) if max(counts) >= needed else None


def rate_in_header(sheet: Sheet) -> float | None:
    return sheet.setting(_RATE)


def units_row(sheet: Sheet, header: int, first: int) -> list[str]:
    """Return the row between the names and the first samples, which holds units, if any."""
    return next((row for row in sheet.head[header + 1 : first] if any(row)), [])


def first_samples(sheet: Sheet, start: int, fewest: int = 2) -> int:
    """Return the first row of samples from `start` on, counting rows whose values are blank."""
    if (first := sheet.first_numbers(start, fewest)) is None:
        raise RecordingError("it has a header but no samples. Copy or export it again")
    while first > start and sheet.holds_lost_sample(first - 1):
        first -= 1
    return first


def signal_columns(layout: list[PlateColumns]) -> list[int]:
    return [column.index for plate in layout for column in plate.columns.values()]


def _checking_row_count(
    sheet: Sheet, declared_rows: Sequence[float | None], reading: FileReading, chunks: Chunks
) -> Chunks:
    """Pass the chunks on, and at the end report if the header declared more rows."""
    rows = 0
    for values in chunks:
        rows += len(values)
        yield values
    # Writers disagree by one on whether the first sample counts.
    declared = next(iter(declared_rows), None)
    if declared is None or rows >= declared - 1 or rows in declared_rows:
        return
    present = f"{rows:,} of the {declared:,.0f} samples in its header are there"
    if sheet.ends_cut():
        raise RecordingError(
            f"it is truncated: {present}, and its last line is cut short. Export it again"
        )
    reading.note(f"Only {present}. If it was not cut on purpose, export it again.")


def _rate_of_times(time: Column, interval: float, samples: int) -> float | None:
    unit_s = seconds_in(time.unit)
    if not interval > 0 or (unit_s is None and interval > _LONGEST_INTERVAL_S):
        return None
    return clock.rate_of(interval * (unit_s or 1.0), samples)


def _by_corners(table: ForceTable, wirings: list[ColumnWiring], reading: FileReading) -> Placed:
    """Place the plates of a table whose header gives their corners."""
    excerpt = table.samples.excerpt
    floor = geometry.floor_under(np.array(table.corners_m), z_up_votes=1, reading=reading)
    outlines = {
        at: geometry.outline_of(corners, floor) for at, corners in enumerate(table.corners_m)
    }
    if table.axes is not Axes.LAB:
        # A plate reports the force applied to it, which is the opposite of its reaction.
        own = [geometry.about_origin(wiring, excerpt)[0].then(-np.eye(6)) for wiring in wirings]
        turned = geometry.onto_floor(dict(enumerate(own)), outlines, excerpt, reading)
        return [(outline.plate, turned[at]) for at, outline in outlines.items()]
    placed = []
    for outline, in_lab in zip(outlines.values(), wirings, strict=True):
        wiring, pivot_m = geometry.about_origin(in_lab.turned(floor), excerpt)
        if pivot_m is not None or wiring.moment is None:
            wiring = geometry.about_centre(wiring, np.array(outline.plate.centre_m or (0.0, 0.0)))
        placed.append((outline.plate, wiring))
    return placed
