"""Motion Analysis Cortex .forces: force, centre of pressure and free moment, in lab axes."""

import re
from dataclasses import replace

from treadid.errors import RecordingError
from treadid.recordings.geometry import Axes
from treadid.recordings.options import FileReading
from treadid.recordings.tabular import table
from treadid.recordings.tabular.columns import find_plates, in_numbered_order
from treadid.recordings.tabular.sheet import Sheet

HEADER = r"\[force data\]|numberofforceplates|file_type:\s+analog"


def read(sheet: Sheet, reading: FileReading) -> table.ForceTable:
    if sheet.find("file_type:") is not None:
        raise RecordingError("it holds a converter's raw counts. Export a .forces or C3D file")
    header = sheet.find(r".*\bfx\d")
    if header is None:
        raise RecordingError("it has no row of column names. Copy or export it again")
    names = [re.sub(r"(?i)^(?=[xyz]\d)", "COP", name) for name in sheet.names(header)]
    layout, first = in_numbered_order(find_plates(names)), table.first_samples(sheet, header + 1)
    rows, rate_hz = [sheet.setting("NumberOfSamples")], sheet.setting("SampleRate")
    found = table.read_columns(sheet, first, names, [], layout, reading, rows, rate_hz)
    return replace(found, axes=Axes.LAB, in_newtons=True)
