"""OpenSim .mot and .sto: a force, its point and a torque for each foot or plate, in lab axes."""

import re
from dataclasses import replace

from treadid.recordings.geometry import Axes
from treadid.recordings.options import FileReading
from treadid.recordings.tabular import table
from treadid.recordings.tabular.columns import find_plates, ordered_if_alike
from treadid.recordings.tabular.sheet import Sheet

HEADER = r"endheader"


def read(sheet: Sheet, reading: FileReading) -> table.ForceTable:
    end = sheet.find(HEADER) or 0
    first = table.first_samples(sheet, end + 1)
    names = [_usual_name(name) for name in max(map(sheet.names, range(end, first)), key=len)]
    layout = ordered_if_alike(find_plates(names))
    rows = [sheet.setting("nRows|datarows")]
    found = table.read_columns(sheet, first, names, [], layout, reading, rows)
    return replace(found, axes=Axes.LAB, in_newtons=True)


def _usual_name(name: str) -> str:
    """Return a column's name in a form that `find_plates` understands.

    OpenSim's C3D adapter numbers the axes, so f1_1 becomes f1_x. What OpenSim calls a moment acts
    at the centre of pressure, so it becomes a torque.
    """
    name = re.sub(r"^([fpm]\d+_)([123])$", lambda found: found[1] + "xyz"[int(found[2]) - 1], name)
    return re.sub(r"^m(?=\d)", "t", re.sub("moment", "torque", name.lower()))
