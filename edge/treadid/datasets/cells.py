"""A table's cells as labels, and the tables that a dataset writes."""

import itertools
import re
import unicodedata
from collections.abc import Iterable, Mapping
from pathlib import Path

from treadid.errors import DatasetError
from treadid.tables import unescaped, write_csv


def write_table(path: Path, rows: Iterable[Mapping[str, object]]) -> None:
    """Write rows that all have the same keys."""
    rows = iter(rows)
    if (first := next(rows, None)) is None:
        raise nothing_to_write(path)
    write_csv(path, list(first), (row.values() for row in itertools.chain([first], rows)))


def nothing_to_write(path: Path) -> DatasetError:
    return DatasetError(f"there is no step to write to {path}. `treadid inspect` says why")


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
