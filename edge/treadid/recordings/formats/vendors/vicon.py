"""Vicon Nexus CSV: the Devices block, in lab axes."""

import itertools
import re
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from treadid.errors import RecordingError
from treadid.recordings.geometry import Axes
from treadid.recordings.options import FileReading
from treadid.recordings.tabular import columns, table
from treadid.recordings.tabular.clock import Clock
from treadid.recordings.tabular.sheet import Body, Sheet
from treadid.tables import header_number

HEADER = r"devices\s*$|(\w+ )*sub.?frame\b"


def read(sheet: Sheet, reading: FileReading) -> table.ForceTable:
    title = sheet.find(r"devices\s*$") or 0
    rows = range(title, len(sheet.head))
    header = next((row for row in rows if len(_counters(sheet.head[row])) == 2), None)
    if header is None:
        raise RecordingError("its Devices block has no Frame and Sub Frame row. Export it again")
    names, first = sheet.head[header], table.first_samples(sheet, header + 1)
    above = [row for row in sheet.head[title:header] if any(row)]
    units = table.units_row(sheet, header, first)
    titles = max(above, key=lambda row: " ".join(row).lower().count("force"), default=[])
    layout = columns.ordered_if_alike(columns.find_plates(names, units, _devices(titles, names)))
    wanted = table.signal_columns(layout) + _counters(names)
    body = Body(sheet, first, wanted, max(len(names), len(units)), ends_at_text=True)
    found = table.table_of_pieces(body.pieces, sheet.about_rows, layout, wanted, reading)
    clock = Clock(reading, counter=len(wanted) - 2, sub_frame=len(wanted) - 1)
    rates = (header_number(cell) for row in above for cell in row if cell)
    rate_hz = next(filter(None, rates), None)
    frames, sub_frames = np.nan_to_num(found.samples.excerpt[:, -2:]).T
    # A trial that was cropped keeps its frame numbers, which give the time of its first sample.
    skipped = max(frames[0] - 1, 0) * (sub_frames.max() + 1) + sub_frames[0]
    return replace(
        found,
        samples=found.samples.through(clock.fill_gaps),
        rate_hz=rate_hz,
        start_s=float(skipped / rate_hz) if rate_hz else None,
        axes=Axes.LAB,
    )


def _counters(names: list[str]) -> list[int]:
    """Return the indexes of the Frame and Sub Frame columns, leaving out any that is missing."""
    plain = [re.sub(r"[\W_]", "", name.lower()) for name in names]
    return [plain.index(name) for name in ("frame", "subframe") if name in plain]


def _devices(titles: list[str], names: list[str]) -> list[str]:
    """Return each column's device, from titles such as "Plate 1 - Force".

    Nexus prints a title over the x column alone, and someone may have moved its y and z columns.
    """
    names = [name.lower() for name in names]
    devices = [title.rsplit(" - ", 1)[0] for title in titles + [""] * len(names)][: len(names)]
    titled = [at for at, name in enumerate(names) if devices[at] and name.endswith("x")]
    untitled = [
        at for at, name in enumerate(names) if columns.names_a_signal(name) and not devices[at]
    ]
    if any(names[at].endswith("x") for at in untitled):  # one title spans a whole plate
        filled_in: Iterator[str] = itertools.accumulate(devices, lambda last, title: title or last)
        return list(filled_in)
    # Give each title to the y and z that stand beside its x, in any order.
    for at in titled:
        triple = [names[at][:-1] + axis for axis in "xyz"]
        for start in range(max(at - 2, 0), at + 1):
            others = [other for other in range(start, start + 3) if other != at]
            if sorted(names[start : start + 3]) == triple and not any(devices[o] for o in others):
                devices[start : start + 3] = [devices[at]] * 3
    # A y or z that stands elsewhere belongs to the one device that still lacks such a column.
    for at in (at for at in untitled if not devices[at]):
        served = {device for device, name in zip(devices, names, strict=True) if name == names[at]}
        lacking = {devices[x] for x in titled if names[x][:-1] == names[at][:-1]} - served
        if len(lacking) > 1:
            raise RecordingError(
                f"column {at + 1} has no title and stands apart from its plate. "
                "Keep each x, y and z together, or put the device's name above every column"
            )
        devices[at] = next(iter(lacking), "")
    return devices
