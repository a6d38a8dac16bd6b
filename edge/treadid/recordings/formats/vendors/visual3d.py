"""Visual3D text: five rows name each column's file, signal, type, folder and component.

The signals are in lab axes and SI units.
"""

import itertools
from dataclasses import replace

from treadid.errors import RecordingError
from treadid.recordings.geometry import Axes
from treadid.recordings.options import FileReading
from treadid.recordings.tabular import table
from treadid.recordings.tabular.columns import find_plates, in_numbered_order
from treadid.recordings.tabular.sheet import Sheet

HEADER = r"([xyz0-2]\s+)*item(\s+[xyz0-2]\b|\s*$)"
_HEADER_ROWS = 5
_QUANTITIES = {"force": ("force", "N"), "cofp": ("cop", "m"), "freemoment": ("torque", "Nm")}
_COMPONENTS = {"0": "x", "1": "y", "2": "z"}


def read(sheet: Sheet, reading: FileReading) -> table.ForceTable:
    last = sheet.find(HEADER) or 0
    header = [row for row in sheet.head[: last + 1] if any(row)][-_HEADER_ROWS:]
    header = [[]] * (_HEADER_ROWS - len(header)) + header
    columns = [
        [cell.lower() for cell in cells] for cells in itertools.zip_longest(*header, fillvalue="")
    ]
    forces = [column for column in columns if column[2] == "force"]
    if not forces:
        raise RecordingError("it has no FORCE signal. Export FORCE, COFP and FREEMOMENT")
    if len({file for file, *_ in forces}) > 1:
        raise RecordingError("it holds the forces of several trials. Export one trial a file")
    # Prefer the unfiltered signals, because treadid does its own filtering.
    folders = {folder for _, _, _, folder, _ in forces}
    chosen = "original" if "original" in folders else min(folders)
    names = [_usual_name(chosen, *column[1:]) for column in columns]
    first, layout = table.first_samples(sheet, last + 1), in_numbered_order(find_plates(names))
    return replace(table.read_columns(sheet, first, names, [], layout, reading), axes=Axes.LAB)


def _usual_name(chosen_folder: str, signal: str, kind: str, folder: str, component: str) -> str:
    """Return a column's name in a form that `find_plates` understands, or "-" to ignore it."""
    if component == "item":
        return "sample"
    if signal == "analogtime":  # TIME is at the markers' rate
        return "time (s)"
    if kind not in _QUANTITIES or folder != chosen_folder:
        return "-"
    quantity, unit = _QUANTITIES[kind]
    return f"{signal} {quantity} {_COMPONENTS.get(component[:1], component)} ({unit})"
