"""Kistler BioWare text: the columns that the user chose, each plate in its own axes."""

from dataclasses import replace

from treadid.errors import RecordingError
from treadid.recordings.geometry import Axes
from treadid.recordings.options import FileReading
from treadid.recordings.tabular import table
from treadid.recordings.tabular.columns import find_plates
from treadid.recordings.tabular.sheet import Sheet

HEADER = r"bioware version"


def read(sheet: Sheet, reading: FileReading) -> table.ForceTable:
    header = sheet.find(r"(abs|rel) time") or table.header_row(sheet)
    if header is None:
        raise RecordingError("it has no row of column names. Copy or export it again")
    first = table.first_samples(sheet, header + 1)
    names = sheet.head[header]
    units = table.units_row(sheet, header, first)
    if "mx'" in map(str.lower, names):
        # Mx' and My' are about the plate's surface. Ignore Mx and My, which are about its sensors
        # and would be mistaken for the moments of a second plate.
        names = ["-" if name.lower() in ("mx", "my") else name for name in names]
    device_row = sheet.find("device:")
    layout = find_plates(names, units, [] if device_row is None else sheet.head[device_row])
    # An export may cover only the contact period, which the header also gives.
    start, end = (
        sheet.setting(rf"contact period {edge} \(sample #\)") or 0 for edge in ("start", "end")
    )
    rows = [sheet.setting(r"samples \(#\)"), end - start + 1]
    rate_hz = sheet.setting(r"rate \(hz\)")
    found = table.read_columns(sheet, first, names, units, layout, reading, rows, rate_hz)
    return replace(found, axes=Axes.DOWN)
