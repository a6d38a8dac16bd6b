"""Tables with named columns: the plain kind, and the part that vendors' formats share."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

from treadid.errors import RecordingError
from treadid.recordings import clock, limits
from treadid.recordings.assembly import Axes
from treadid.recordings.body import Body
from treadid.recordings.channels import force_of
from treadid.recordings.columns import (
    Column,
    PlateColumns,
    find_clocks,
    find_plates,
    in_numbered_order,
    names_a_signal,
    seconds_in,
)
from treadid.recordings.options import FileReading
from treadid.recordings.samples import Chunks, Piece, Samples, survey
from treadid.recordings.sheet import Sheet
from treadid.signals import Floats

_RATE = (
    r"\W*((sampl|acqui|analog|data|measur|force|plate)\w*[ _]?(rate|freq\w*)|rate|frequency|fs)"
    r"[ _]?([(\[]?hz[)\]]?)?"
)
_LONGEST_STEP_S = 0.09  # longer steps are not seconds, and may be milliseconds or a mere count


@dataclass(frozen=True, eq=False)
class ForceTable:
    samples: Samples
    plates: list[PlateColumns]  # their columns are those of `samples`
    rate_hz: float | None
    axes: Axes = Axes.UP
    start_s: float | None = None  # the time in its first row
    handmade: bool = False  # so that an analyst may have added totals and copies
    in_newtons: bool = False  # by the format's own rule, so that its columns need not say so
    corners_m: Sequence[Floats] = ()  # (4, 3) for each plate, if the file gives them


def header_row(sheet: Sheet) -> int | None:
    """Return the row that names the most signals, if any does."""
    last = sheet.find(r"([-+.,\d]+\s+){3}")
    counts = [sum(map(names_a_signal, row)) for row in sheet.head[: (last or 0) + 100]]
    needed = 3 if sheet.first_numbers() is None and len(sheet.head) < 100 else 1
    return counts.index(max(counts)) if max(counts) >= needed else None


def read(sheet: Sheet, header: int, reading: FileReading) -> ForceTable:
    names = sheet.head[header]
    first = first_samples(sheet, header + 1, fewest=min(len(names), 2))
    units = units_row(sheet, header, first)
    layout = in_numbered_order(find_plates(names, units))
    table = read_columns(sheet, first, names, units, layout, reading)
    return replace(table, rate_hz=table.rate_hz or rate_in_header(sheet), handmade=True)


def rate_in_header(sheet: Sheet) -> float | None:
    return sheet.setting(_RATE)


def units_row(sheet: Sheet, header: int, first: int) -> list[str]:
    return next((row for row in sheet.head[header + 1 : first] if any(row)), [])


def first_samples(sheet: Sheet, start: int, fewest: int = 2) -> int:
    if (first := sheet.first_numbers(start, fewest)) is None:
        raise RecordingError("it has a header but no samples. Copy or export it again")
    while first > start and sheet.holds_lost_sample(first - 1):
        first -= 1
    return first


def read_columns(
    sheet: Sheet,
    first: int,
    names: Sequence[str],
    units: Sequence[str],
    layout: list[PlateColumns],
    reading: FileReading,
    check_count: Callable[[int], None] = lambda samples: None,
) -> ForceTable:
    """Return the table, with the rate that a time column shows, if any."""
    time, counter = find_clocks(names, units)
    if time and ":" in "".join(sheet.head[first][time.index : time.index + 1]):
        time = None  # the time of day is when a sample arrived, not when it was taken
    wanted = signal_columns(layout) + [column.index for column in (time, counter) if column]
    ticks = clock.Clock(reading, *(wanted.index(c.index) if c else None for c in (time, counter)))
    body = Body(sheet, first, wanted, len(names))
    table = surveyed(body.pieces, sheet.about_rows, layout, wanted, reading)
    samples = table.samples.through(lambda chunks: _counted(ticks.fill_gaps(chunks), check_count))
    if time is None or ticks.time is None:
        return replace(table, samples=samples)
    opening = samples.excerpt[: samples.opening]
    rate_hz = _rate_of_times(time, ticks.step(opening), len(opening))
    start_s = opening[0, ticks.time] * (seconds_in(time.unit) or 1.0) if rate_hz else None
    return replace(table, samples=samples, rate_hz=rate_hz, start_s=start_s)


def surveyed(
    pieces: Callable[[], Iterator[Piece]],
    count: int,
    layout: list[PlateColumns],
    wanted: list[int],
    reading: FileReading,
) -> ForceTable:
    """Return the table whose pieces hold the `wanted` columns of a file."""
    limits.check_plates(len(layout), replace(reading.options, plates=()))
    plates = [plate.moved(wanted.index) for plate in layout]
    samples = survey(pieces, [force_of(plate, reading.options) for plate in plates], count)
    if not samples.count:
        raise RecordingError("it has a header but no samples. Copy or export it again")
    return ForceTable(samples, plates, None)


def signal_columns(layout: list[PlateColumns]) -> list[int]:
    return [column.index for plate in layout for column in plate.columns.values()]


def declaring(declared: float | None, or_exactly: float | None = None) -> Callable[[int], None]:
    """Return a check that the file has as many samples as its header declares."""

    def check_count(samples: int) -> None:
        # Writers disagree by one on whether the first sample counts.
        if declared is not None and samples < declared - 1 and samples != or_exactly:
            raise RecordingError(
                f"it is truncated: {samples:,} of the {declared:,.0f} samples in its header are "
                "there. Export it again, or correct that count if you cut it on purpose"
            )

    return check_count


def _counted(chunks: Chunks, check_count: Callable[[int], None]) -> Chunks:
    samples = 0
    for values in chunks:
        samples += len(values)
        yield values
    check_count(samples)


def _rate_of_times(time: Column, step: float, samples: int) -> float | None:
    unit_s = seconds_in(time.unit)
    if not step > 0 or (unit_s is None and step > _LONGEST_STEP_S):
        return None
    return clock.rate_of(step * (unit_s or 1.0), samples)
