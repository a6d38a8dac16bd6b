"""A table's cells as labels, and the tables that a dataset writes.

Labels that a spreadsheet or a slip of the hand has spelt in a way that would mislead.
"""

import re
import unicodedata
from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime

import numpy as np
from numpy.typing import NDArray

from treadid.tables import unescaped

UNLABELLED = "unknown"


def column_name(cell: object) -> str:
    return re.sub(r"[\W_]+", "_", label(cell).lower()).strip("_")


def natural_order(text: str) -> str:
    """Return a key that puts "day 2" before "day 10"."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), text)


def printable(name: str) -> str:
    """Return a file's name as Unicode, even if its bytes are not UTF-8."""
    return name.encode(errors="surrogateescape").decode(errors="replace")


def label(cell: object) -> str:
    """Return a cell as a name: 12.0 is 12, and stray spaces and escapes are gone."""
    text = " ".join(unicodedata.normalize("NFC", unescaped(str(cell))).split())
    return re.sub(r"^(\d+)\.0+$", r"\1", text)


Labels = NDArray[np.str_]

# With a space for each separator. The year is first only where it has four digits.
_DATES = ["%Y %m %d"] + [
    f"{order} {year}"
    for order in ("%d %m", "%m %d", "%d %b", "%b %d", "%d %B", "%B %d")
    for year in ("%Y", "%y")
]


def dated_sessions(sessions: Labels) -> tuple[Labels, list[str]]:
    """Return dates as 2024-01-31, which sorts by time, or else a note of why that cannot be."""
    typed = np.unique(sessions).tolist()
    spaced = [" ".join(re.split(r"[-./, ]+", session)) for session in typed]
    readings = set()
    for form in _DATES:
        with suppress(ValueError):
            readings.add(tuple(datetime.strptime(day, form).date().isoformat() for day in spaced))
    if len(readings) == 1:
        return np.array(readings.pop())[np.searchsorted(typed, sessions)], []
    doubt = (
        f"Sessions such as {typed[0]} may have the day or the month first, so they may be taken "
        "in the wrong order. Write dates as 2024-01-31."
    )
    return sessions, [doubt] if readings and len(typed) > 1 else []


def lookalikes(columns: Mapping[str, Labels]) -> list[str]:
    """Return a note for each value that only spaces, a final stop or wide letters set apart."""
    notes = []
    for name, column in columns.items():
        seen: dict[str, str] = {}
        for value in np.unique(column).tolist():
            bare = re.sub(r"\s|[.,;:]+$", "", unicodedata.normalize("NFKC", value).casefold())
            if (other := seen.setdefault(bare, value)) != value:
                notes.append(
                    f"{other!r} and {value!r} count as two values of {name}. "
                    "If they are one, spell them alike."
                )
    return notes
