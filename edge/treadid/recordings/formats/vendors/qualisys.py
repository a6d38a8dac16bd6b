"""Qualisys force TSV: one file a plate, named NAME_f_1.tsv, NAME_f_2.tsv and so on."""

from dataclasses import replace

import numpy as np

from treadid.errors import RecordingError
from treadid.recordings.geometry import Axes
from treadid.recordings.options import FileReading
from treadid.recordings.tabular import table
from treadid.recordings.tabular.columns import find_plates
from treadid.recordings.tabular.sheet import Sheet

HEADER = r"force_plate_(type|name|corner)"
_CORNERS = ("POSX_POSY", "NEGX_POSY", "NEGX_NEGY", "POSX_NEGY")
_UNITS = {"for": "N", "cop": "mm"}  # by the first three letters of a column's name
# Column names are optional in the export, as are the first two columns.
_COLUMNS = ["Sample", "Time"] + [
    f"{name}_{axis}" for name in ("Force", "Moment", "COP") for axis in "XYZ"
]


def read(sheet: Sheet, reading: FileReading) -> table.ForceTable:
    header = sheet.find(r".*\bforce.?[xyz]\b")
    setting_rows = [
        row for row, cells in enumerate(sheet.head) if cells and cells[0][:6].upper() == "FORCE_"
    ]
    first = table.first_samples(sheet, max([header or 0, *setting_rows]) + 1)
    width = len(sheet.head[first])
    if header is None and width not in (9, 11):
        raise RecordingError(f"it has {width} unnamed columns. Export it with its column header")
    names = _COLUMNS[-width:] if header is None else sheet.head[header]
    units = [_UNITS.get(name[:3].lower(), "") for name in names]
    rows, rate_hz = [sheet.setting("NO_OF_SAMPLES")], sheet.setting("FREQUENCY")
    layout = find_plates(names, units)[:1]
    found = table.read_columns(sheet, first, names, [], layout, reading, rows, rate_hz)
    corners_mm = [
        [sheet.setting(f"FORCE_PLATE_CORNER_{corner}_{axis}") or 0.0 for axis in "XYZ"]
        for corner in _CORNERS
    ]
    in_lab_axes = sheet.find(r"description.*\b(world|lab|global)") is not None
    return replace(
        found,
        axes=Axes.LAB if in_lab_axes else Axes.DOWN,
        corners_m=[np.array(corners_mm) / 1000],
    )
