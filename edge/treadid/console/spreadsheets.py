"""The log as CSV files."""

import csv
import io
from collections.abc import Iterable, Iterator
from datetime import datetime, tzinfo
from typing import Any

from treadid.gallery.events import EventQueries

CSV_PAGE = 2000  # a few milliseconds of the interpreter, which the door shares


def _name(field: str) -> str:
    """A leading apostrophe keeps a spreadsheet from running a name as a formula."""
    return f"iif({field} GLOB '[-=+@]*', char(39) || {field}, {field})"


# After `time`: each column's SQL. SQLite writes the lines, as it needs no interpreter for that.
TEXT, BARE = '"%w"', "%s"
CELLS = {
    "decision": (TEXT, "decision"),
    "person": (TEXT, _name("person")),
    "score": (BARE, "score"),
    "threshold": (BARE, "threshold"),
    "steps": (BARE, "steps"),
    "direction": (TEXT, "direction"),
    "reason": (TEXT, "reason"),
    "door": (TEXT, "action"),
    "claimed": (TEXT, _name("claimed")),
    "review": (TEXT, "review"),
    "actual": (TEXT, _name("actual")),
    "simulated": (BARE, "iif(simulated, 'True', 'False')"),
    "id": (TEXT, "id"),
    "kind": (TEXT, "kind"),
    "panel": (TEXT, "panel"),
}
_FORMATS = ",".join(form for form, _ in CELLS.values())
_VALUES = ", ".join(f"ifnull({value}, '')" for _, value in CELLS.values())
# No cell can hold a line break: names have no control characters, and the rest are codes.
LINES = f"min(number), group_concat(printf('%.6f,{_FORMATS}', time, {_VALUES}), char(10))"


def event_chunks(log: EventQueries, criteria: dict[str, Any], zone: tzinfo) -> Iterator[bytes]:
    """Yield the file a page at a time, so that no log is too long for the memory."""
    ((last, lines),) = log.select(LINES, **criteria, limit=CSV_PAGE)
    # Excel takes a file for UTF-8 only if it begins with the byte order mark.
    yield as_csv([("time", *CELLS)]).encode("utf-8-sig")
    while lines:
        yield "".join([_with_local_time(line, zone) for line in lines.split("\n")]).encode()
        ((last, lines),) = log.select(LINES, **criteria, before=last, limit=CSV_PAGE)


def _with_local_time(line: str, zone: tzinfo) -> str:
    time, _, rest = line.partition(",")
    local = datetime.fromtimestamp(float(time), zone).isoformat("T", "milliseconds")
    return f'"{local}",{rest}\r\n'


def as_csv(rows: Iterable[Iterable[object]]) -> str:
    text = io.StringIO()
    csv.writer(text, quoting=csv.QUOTE_NONNUMERIC).writerows(rows)
    return text.getvalue()
