"""AMTI NetForce text: no header, and Fx Fy Fz Mx My Mz for each plate, perhaps after the time."""

from dataclasses import replace

from treadid.errors import RecordingError
from treadid.recordings.geometry import Axes
from treadid.recordings.options import FileReading
from treadid.recordings.physics import vertical_axis
from treadid.recordings.tabular import table
from treadid.recordings.tabular.channels import force_of
from treadid.recordings.tabular.columns import find_plates
from treadid.recordings.tabular.sheet import Sheet
from treadid.signals import FZ, LOADS

_NAME_THEM = "Add a row of column names, such as time,Fx1,Fy1,Fz1,Mx1,My1,Mz1"


def read(sheet: Sheet, reading: FileReading) -> table.ForceTable:
    first = sheet.first_numbers() or 0
    width = max(map(len, sheet.head[first : first + 10]))
    if any(len(row) >= max(width - 1, 2) for row in sheet.head[:first]):
        raise RecordingError("it has no force columns. Name them Fx, Fy and Fz, for each plate")
    plates, timed = divmod(width, len(LOADS))
    if not plates or timed > 1:
        raise RecordingError(f"it has {width} unnamed columns, not six a plate. {_NAME_THEM}")
    names = ["time"] * timed + list(LOADS) * plates
    found = table.read_columns(sheet, first, names, [], find_plates(names), reading)
    forces = [force_of(plate, reading.options).of(found.samples.excerpt) for plate in found.plates]
    if vertical_axis(forces) != FZ:
        raise RecordingError(f"its unnamed columns are not in AMTI's order. {_NAME_THEM}")
    reading.note(f"Its columns have no names, so each plate's are taken to be {' '.join(LOADS)}.")
    return replace(found, axes=Axes.DOWN, rate_hz=found.rate_hz or table.rate_in_header(sheet))
