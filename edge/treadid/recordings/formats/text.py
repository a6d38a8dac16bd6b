"""Which text format a file is in. Its header decides, as spreadsheets change the extension."""

from dataclasses import replace
from pathlib import Path
from types import ModuleType

from treadid.errors import RecordingError
from treadid.recordings import limits
from treadid.recordings.formats.vendors import (
    amti,
    bioware,
    cortex,
    opensim,
    qualisys,
    vicon,
    visual3d,
)
from treadid.recordings.options import FileReading
from treadid.recordings.stream import Stream
from treadid.recordings.tabular import sets, table
from treadid.recordings.tabular.sheet import Sheet, sheets_of
from treadid.recordings.tabular.table import ForceTable, stream_table

_VENDORS = (vicon, qualisys, bioware, opensim, cortex, visual3d)


def read(paths: list[Path], reading: FileReading) -> Stream:
    """Read the files as one recording. One file may bring the others of its set."""
    named, own = paths[0], _table(paths[0], reading)
    if len(paths) == 1 and len(own.plates) == 1 and not reading.options.alone:
        paths = sets.members(named, is_qualisys=bool(own.corners_m))
    if len(paths) == 1:
        return stream_table(own, reading)
    limits.check_plates(len(paths), replace(reading.options, plates=()))
    tables = [own if path == named else _member(path, reading) for path in paths]
    reading.note(f"Read as one recording: {', '.join(path.name for path in paths)} (--alone).")
    return replace(stream_table(sets.joined(tables), reading), files=paths)


def _member(path: Path, reading: FileReading) -> ForceTable:
    try:
        limits.check_file(path)
        return _table(path, reading)
    except RecordingError as error:
        raise RecordingError(f"in {path.name}, of the same set, {error}") from error


def _table(path: Path, reading: FileReading) -> ForceTable:
    """Read the first sheet that names its forces, or else the first that holds numbers."""
    unnamed: list[Sheet] = []
    for sheet in sheets_of(path):
        vendor, header = _vendor(sheet), None
        if vendor or (header := table.header_row(sheet)) is not None:
            if unnamed:
                reading.note(f"The forces are read from the sheet {sheet.name!r}.")
            return (
                vendor.read(sheet, reading) if vendor else table.read(sheet, header or 0, reading)
            )
        unnamed.append(sheet)
    if numeric := [sheet for sheet in unnamed if sheet.first_numbers() is not None]:
        return amti.read(numeric[0], reading)
    raise RecordingError(
        "it is not a force recording in a format that treadid reads. "
        "See docs/research/recordings.md"
    )


def _vendor(sheet: Sheet) -> ModuleType | None:
    return next((vendor for vendor in _VENDORS if sheet.find(vendor.HEADER) is not None), None)
