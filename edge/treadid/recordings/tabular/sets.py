"""Recordings that are saved as one file a plate."""

import re
from dataclasses import replace
from pathlib import Path

from treadid.errors import RecordingError
from treadid.recordings.stream import side_by_side, unlike_members
from treadid.recordings.tabular.table import ForceTable

# walk_FP1.csv, Plate 2 walk.txt. A bare number is more often a trial's than a plate's.
_MEMBER = r"(.*(?<![a-z])(?:fp|(?:force[ _-]?)?(?:plate|platform){})[ _#-]?)(\d+)(?!\d)(.*)(\.\w+)"


def members(path: Path, is_qualisys: bool) -> list[Path]:
    """Return the files of the set that `path` belongs to, in plate order."""
    fits = re.compile(_MEMBER.format("|f" * is_qualisys), re.I | re.A).fullmatch
    if not (own := fits(path.name)):
        return [path]
    found = filter(None, (fits(other.name) for other in path.parent.iterdir()))
    # A spreadsheet may have saved some under another extension. Prefer the one that was named.
    same = sorted(
        (
            other
            for other in found
            if other.group(1, 3) == own.group(1, 3)
            and other[4].lower() in (own[4].lower(), ".csv", ".tsv", ".txt", ".xlsx")
        ),
        key=lambda other: (other[0] == own[0], other[4] == own[4], other[4]),
    )
    by_plate = {int(other[2]): path.with_name(other[0]) for other in same}
    return [by_plate[plate] for plate in sorted(by_plate)]


def joined(tables: list[ForceTable]) -> ForceTable:
    first = tables[0]
    if len({(table.axes, bool(table.corners_m)) for table in tables}) > 1:
        raise RecordingError("the files of its set differ in format or axes. Export them together")
    half_sample_s = 0.5 / (first.rate_hz or 1.0)
    for table in tables:
        late_s = abs((table.start_s or 0) - (first.start_s or 0))
        if abs((table.rate_hz or 0) - (first.rate_hz or 0)) > 0.01 or late_s > half_sample_s:
            raise unlike_members(len(tables))
    plates, width = [], 0
    for table in tables:
        plates += [plate.moved(width.__add__) for plate in table.plates]
        width += table.samples.excerpt.shape[1]
    return replace(
        first,
        samples=side_by_side([table.samples for table in tables]),
        plates=plates,
        handmade=False,
        corners_m=[corners_m for table in tables for corners_m in table.corners_m],
    )
