"""The labels of a dataset, such as person and session: cleaning, ordering and checking them."""

import re
import unicodedata
from collections.abc import Mapping
from contextlib import suppress
from datetime import datetime

import numpy as np
from numpy.typing import NDArray

from treadid.tables import unescaped

UNLABELLED = "unknown"  # the value of a label that a row lacks

_Labels = NDArray[np.str_]

# The date formats to try, with a space for each separator. Only a four-digit year can come first.
_DATES = ["%Y %m %d"] + [
    f"{order} {year}"
    for order in ("%d %m", "%m %d", "%d %b", "%b %d", "%d %B", "%B %d")
    for year in ("%Y", "%y")
]


def as_label(cell: object) -> str:
    """Return a cell as a label. 12.0 becomes 12, and extra spaces and CSV escapes are removed."""
    text = " ".join(unicodedata.normalize("NFC", unescaped(str(cell))).split())
    return re.sub(r"^(\d+)\.0+$", r"\1", text)


def column_name(cell: object) -> str:
    """Return a heading as an identifier: "Body mass (kg)" becomes "body_mass_kg"."""
    return re.sub(r"[\W_]+", "_", as_label(cell).lower()).strip("_")


def natural_order(text: str) -> str:
    """Return a key that puts "day 2" before "day 10"."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), text)


def printable(name: str) -> str:
    """Return a file's name as Unicode, even if its bytes are not UTF-8."""
    return name.encode(errors="surrogateescape").decode(errors="replace")


def dated_sessions(sessions: _Labels) -> tuple[_Labels, list[str]]:
    """Rewrite sessions that are dates as 2024-01-31, so that they sort by time.

    The second result holds a note if they are dates, but the day cannot be told from the month.
    """
    typed = np.unique(sessions).tolist()
    spaced = [" ".join(re.split(r"[-./, ]+", session)) for session in typed]
    candidates = set()
    for form in _DATES:
        with suppress(ValueError):
            candidates.add(tuple(datetime.strptime(day, form).date().isoformat() for day in spaced))
    if len(candidates) == 1:
        return np.array(candidates.pop())[np.searchsorted(typed, sessions)], []
    note = (
        f"Sessions such as {typed[0]} may have the day or the month first, so they may be taken "
        "in the wrong order. Write dates as 2024-01-31."
    )
    return sessions, [note] if candidates and len(typed) > 1 else []


def lookalikes(columns: Mapping[str, _Labels]) -> list[str]:
    """Return a note for each two values of a label that are probably one, spelt two ways.

    They differ only in spaces, letter case, final punctuation or full-width letters.
    """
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
