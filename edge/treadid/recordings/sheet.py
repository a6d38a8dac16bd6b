"""A table as rows of cells, however a spreadsheet saved it.

Its top is kept as text, for a reader to find its header in.
"""

import itertools
import re
from collections import deque
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from treadid.errors import RecordingError
from treadid.recordings.lines import DIGITS, cells_of, delimiter_of, holds_samples
from treadid.recordings.numbers import header_number, parse_number
from treadid.tables import ENCODINGS, Cell, TableFile, Worksheet

MAX_WORKBOOK_BYTES = 2**30  # unpacked. A sheet is held in memory, and has a million rows at most
_WORKBOOK_ROWS = 10_000
# Only a header holds words, and no name of a force depends on its code page, so any will do.
_EXAMINED_BYTES, _ENCODINGS = 2**16, (*ENCODINGS, "latin_1")
_HEAD_LINES, _TAIL_LINES = 1000, 20
_SEARCHED_CHARS = 300


def sheets_of(path: Path) -> Iterator["Sheet"]:
    """Yield each sheet of a workbook, or the one that a text file is."""
    file = TableFile(path, "it", RecordingError, MAX_WORKBOOK_BYTES)
    if not file.is_workbook():
        texts = partial(file.texts, _EXAMINED_BYTES, _ENCODINGS)
        yield Sheet(texts, size_chars=path.stat().st_size)
        return
    for sheet in file.sheets():
        yield Sheet(partial(_sheet_texts, sheet), name=sheet.name)


def _sheet_texts(sheet: Worksheet) -> Iterator[str]:
    """Yield a workbook's sheet as tab-separated text, in runs of whole lines."""
    lines = ("\t".join(map(_cell_text, row)) + "\n" for row in sheet.rows())
    while text := "".join(itertools.islice(lines, _WORKBOOK_ROWS)):
        yield text


def _cell_text(cell: Cell) -> str:
    return " ".join(cell.split()) if isinstance(cell, str) else str(cell)


class Sheet:
    def __init__(
        self, texts: Callable[[], Iterator[str]], size_chars: int = 0, name: str = ""
    ) -> None:
        self.texts = texts  # from the top each time, in runs of whole lines
        self.name = name
        text = next(texts(), "")
        if "\0" in text[:1024]:
            raise RecordingError(
                "it is not C3D, a treadid recording, a workbook or text. "
                "Export it as C3D, or save it as CSV (UTF-8)"
            )
        self.about_rows = size_chars * text.count("\n") // max(len(text), 1)
        lines = text.split("\n", _HEAD_LINES)[:_HEAD_LINES]
        self.delimiter = delimiter_of(lines)
        self.head = [cells_of(line, self.delimiter) for line in lines]
        self._lines = [" ".join(row)[:_SEARCHED_CHARS] for row in self.head]

    def find(self, pattern: str, start: int = 0) -> int | None:
        """Return the first row whose cells, joined by spaces, begin with the pattern."""
        match = re.compile(rf"\s*(?:{pattern})", re.I).match
        return next((row for row in range(start, len(self.head)) if match(self._lines[row])), None)

    def names(self, row: int) -> list[str]:
        """Return a row of names. Some programs space them out although tabs part the numbers."""
        cells = self.head[row]
        return cells if len(cells) > 3 else " ".join(cells).split()

    def setting(self, key: str) -> float | None:
        """Return the number beside a key, as in "Rate=1000" or "1000 // Sampling rate"."""
        after, before = (
            rf"(?:{key})[\s:=]+(?P<value>\S+)",
            rf"(?P<value>\d\S*?)(\s*hz)?\W+(?:{key})",
        )
        for pattern in (after, rf"{before}(?![a-z])"):
            match = re.compile(rf"\s*{pattern}", re.I).match
            for found in filter(None, map(match, self._lines)):
                if (value := header_number(found["value"].lower().removesuffix("hz"))) is not None:
                    return value
        return None

    def first_numbers(self, start: int = 0, fewest: int = 2) -> int | None:
        """Return the first row from `start` that holds samples."""
        rows = range(start, len(self.head))
        return next((row for row in rows if holds_samples(self.head[row], fewest)), None)

    def ends_cut(self) -> bool:
        """Whether the last line is unended, and stops sooner than any of those just before it."""
        text = "".join(deque(self.texts(), maxlen=2))
        rows = [cells_of(line, self.delimiter) for line in text.rsplit("\n", _TAIL_LINES)[1:]]
        sizes = [(len(row), len(row[-1].lstrip("-"))) for row in rows if row]
        return not text.endswith("\n") and len(sizes) > 1 and sizes[-1] < min(sizes[:-1])

    def holds_lost_sample(self, row: int) -> bool:
        """Whether a row has a time or a sample number, and then only blanks or NaN."""
        cells = self.head[row]
        missing = all(parse_number(cell, ".") is not None for cell in cells[1:])
        return bool(cells) and DIGITS.fullmatch(cells[0]) is not None and missing
