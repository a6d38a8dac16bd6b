"""A text file or a worksheet as rows of cells, however a spreadsheet saved it.

`Sheet` keeps the first rows as text, for a reader to find its header in. `Body` parses the numbers
below the header a piece at a time: with NumPy where a piece is regular, and otherwise cell by cell.
"""

import csv
import itertools
import re
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from treadid.errors import RecordingError
from treadid.recordings.stream import Piece
from treadid.signals import Floats
from treadid.tables import (
    CHUNK_CHARS,
    ENCODINGS,
    Cell,
    TableFile,
    Worksheet,
    decimal_mark,
    header_number,
    parse_number,
)

_WHITESPACE = " "
_DIGITS = re.compile(r"[+\-\u2212]?[.,]?\d[\d.,'\u00a0\u202f]*([eE][+-]?\d+)?")

_MAX_WORKBOOK_BYTES = 2**30  # when unpacked. A worksheet is held in memory whole
_WORKBOOK_ROWS = 10_000  # how many rows of a worksheet are turned into text at once
_EXAMINED_BYTES = 2**16  # enough to choose the encoding, since only the header holds words
# Latin-1 accepts any bytes, and is a safe last resort because the names of forces are ASCII.
_ENCODINGS = (*ENCODINGS, "latin_1")
_HEAD_LINES = 1000  # how many lines are searched for the header
_TAIL_LINES = 20  # how many are compared to see whether the last is cut short
_SEARCHED_CHARS = 300  # how much of each line `Sheet.find` and `Sheet.setting` look at

_SAMPLED_LINES = 100  # how many lines are examined to choose the decimal mark
_LINE_OF_WORDS = re.compile(r'\n[ \t,;"]*[^\W\d_]{4}')  # four letters, so that NaN does not count


def sheets_of(path: Path) -> Iterator["Sheet"]:
    """Yield each sheet of a workbook. A text file is a single sheet."""
    file = TableFile(path, "it", RecordingError, _MAX_WORKBOOK_BYTES)
    if not file.is_workbook():
        texts = partial(file.texts, _EXAMINED_BYTES, _ENCODINGS)
        yield Sheet(texts, size_chars=path.stat().st_size)
        return
    for sheet in file.sheets():
        yield Sheet(partial(_sheet_texts, sheet), name=sheet.name)


class Sheet:
    """A table's text, with its first rows split into cells in `head`."""

    def __init__(
        self, texts: Callable[[], Iterator[str]], size_chars: int = 0, name: str = ""
    ) -> None:
        self.texts = texts  # each call yields the text from the top, in runs of whole lines
        self.name = name
        text = next(texts(), "")
        if "\0" in text[:1024]:
            raise RecordingError(
                "it is not C3D, a treadid recording, a workbook or text. "
                "Export it as C3D, or save it as CSV (UTF-8)"
            )
        self.about_rows = size_chars * text.count("\n") // max(len(text), 1)
        lines = text.split("\n", _HEAD_LINES)[:_HEAD_LINES]
        self.delimiter = _delimiter_of(lines)
        self.head = [_cells_of(line, self.delimiter) for line in lines]
        self._lines = [" ".join(row)[:_SEARCHED_CHARS] for row in self.head]

    def find(self, pattern: str) -> int | None:
        """Return the first row whose cells, joined by spaces, begin with the pattern."""
        match = re.compile(rf"\s*(?:{pattern})", re.I).match
        return next((row for row, line in enumerate(self._lines) if match(line)), None)

    def names(self, row: int) -> list[str]:
        """Return a row of names. Some programs separate names by spaces but numbers by tabs."""
        cells = self.head[row]
        return cells if len(cells) > 3 else " ".join(cells).split()

    def setting(self, key: str) -> float | None:
        """Return the number beside a key, as in "Rate=1000" or "1000 // Sampling rate"."""
        key_first = rf"(?:{key})[\s:=]+(?P<value>\S+)"
        value_first = rf"(?P<value>\d\S*?)(\s*hz)?\W+(?:{key})(?![a-z])"
        for pattern in (key_first, value_first):
            match = re.compile(rf"\s*{pattern}", re.I).match
            for found in filter(None, map(match, self._lines)):
                if (value := header_number(found["value"].lower().removesuffix("hz"))) is not None:
                    return value
        return None

    def first_numbers(self, start: int = 0, fewest: int = 2) -> int | None:
        """Return the first row from `start` that holds samples."""
        rows = range(start, len(self.head))
        return next((row for row in rows if _holds_samples(self.head[row], fewest)), None)

    def ends_cut(self) -> bool:
        """Whether the last line looks cut short: no newline, and shorter than those before it."""
        text = "".join(deque(self.texts(), maxlen=2))
        rows = [_cells_of(line, self.delimiter) for line in text.rsplit("\n", _TAIL_LINES)[1:]]
        sizes = [(len(row), len(row[-1].lstrip("-"))) for row in rows if row]
        return not text.endswith("\n") and len(sizes) > 1 and sizes[-1] < min(sizes[:-1])

    def holds_lost_sample(self, row: int) -> bool:
        """Whether a row has a time or a sample number, and then only blanks or NaN."""
        cells = self.head[row]
        missing = all(parse_number(cell, ".") is not None for cell in cells[1:])
        return bool(cells) and _DIGITS.fullmatch(cells[0]) is not None and missing


@dataclass(frozen=True, eq=False)
class Body:
    """The rows of numbers below a sheet's header."""

    sheet: Sheet
    first_row: int
    columns: Sequence[int]  # those to parse
    width: int  # of the table, in cells
    # Whether the first line of words ends the table. If not, words are allowed only in a footer.
    ends_at_text: bool = False

    def pieces(self) -> Iterator[Piece]:
        """Yield the body in stretches, each of which is parsed only when it is called."""
        texts = self.sheet.texts()
        text, number = next(texts).split("\n", self.first_row)[-1], self.first_row + 1
        while text:
            following = next(texts, "")
            if len(following) < CHUNK_CHARS // 4:  # keep a footer in one piece with the last rows
                text, following = text + following, next(texts, "")
            if self.ends_at_text and (words := _LINE_OF_WORDS.search(f"\n{text}")):
                text, following = text[: words.start()], ""
            yield partial(self._parse, text, number, not following)
            text, number = following, number + _count(text, "\n")

    def _parse(self, text: str, number: int, is_last: bool, every: int) -> Floats:
        """Return (rows, columns), with NaN for a blank cell. `number` is that of the first line."""
        lines = text.removesuffix("\n").split("\n")[::every]
        values = self._parse_regular(lines, text if every == 1 else "\n".join(lines))
        if values is not None:
            return values
        numbers = range(number, number + every * len(lines), every)
        if not (rows := self._rows(dict(zip(numbers, lines, strict=True)), is_last)):
            return np.empty((0, len(self.columns)))
        lines = list(rows.values())
        filled = self._with_nan("\n".join(lines))
        if (values := self._parse_regular(filled.split("\n"), filled)) is not None:
            return values
        mark, unended = self._decimal_mark(lines), number + text.count("\n")
        return np.array(
            [self._parse_row(at, line, mark, at == unended) for at, line in rows.items()]
        )

    def _rows(self, lines: dict[int, str], is_last: bool) -> dict[int, str]:
        """Return the lines that hold samples, by their numbers."""
        labelled = not _starts_with_number(self.sheet.head[self.first_row][0])
        rows, footer = {}, None
        for number, line in lines.items():
            if line[:1].isdigit() or _is_row(line, self.sheet.delimiter, labelled):
                rows[number] = line
            elif line.strip(' \t,;"'):
                footer = footer or number
        if footer and (not is_last or footer < max(rows, default=0)):
            raise RecordingError(f"line {footer} is text among the samples. Remove it")
        return rows

    def _with_nan(self, text: str) -> str:
        """Write NaN into the blank cells, which NumPy refuses."""
        delimiter = self.sheet.delimiter
        if delimiter == _WHITESPACE:
            return text
        text = f"\n{text}\n"
        # Twice, because `replace` skips overlapping matches, as in ",,,".
        between_cells = [(delimiter, delimiter)] * 2
        for before, after in [*between_cells, ("\n", delimiter), (delimiter, "\n")]:
            text = text.replace(before + after, f"{before}nan{after}")
        return text[1:-1]

    def _decimal_mark(self, lines: list[str]) -> str:
        some = lines[:: len(lines) // _SAMPLED_LINES + 1]
        rows = [_cells_of(line, self.sheet.delimiter) for line in some]
        return decimal_mark([row[at] for row in rows for at in self.columns if at < len(row)])

    def _parse_regular(self, lines: list[str], text: str) -> Floats | None:
        """Parse lines with NumPy. Return None if any of them has to be parsed cell by cell."""
        delimiter = self.sheet.delimiter
        cells = _cells_of(lines[0], delimiter)
        if not cells or any(cell != "nan" for cell in cells[self.width :]):
            return None
        if delimiter == _WHITESPACE:
            same_widths = len(text.split()) == len(lines[0].split()) * len(lines)
        else:
            same_widths = _count(text, delimiter) == lines[0].count(delimiter) * len(lines)
        if not same_widths:
            return None
        cells_may_hold_commas = (delimiter != "," or '"' in text) and "," in text
        if cells_may_hold_commas and self._decimal_mark(lines) == ",":
            if delimiter == "," or "." in text:
                return None
            lines = text.removesuffix("\n").replace(",", ".").split("\n")
        try:
            values = np.loadtxt(
                lines,
                delimiter=None if delimiter == _WHITESPACE else delimiter,
                usecols=self.columns,
                comments=None,
                quotechar='"',
                ndmin=2,
            )
        except ValueError:
            return None
        return values if len(values) == len(lines) else None

    def _parse_row(self, number: int, line: str, mark: str, unended: bool) -> list[float]:
        """Parse one line cell by cell. `unended` says that it is the last, and has no newline."""
        cells = _cells_of(line, self.sheet.delimiter)
        short = len(cells) <= max(self.columns)
        if short and unended:
            raise RecordingError(f"it is truncated in line {number}. Copy or export it again")
        if len(cells) > self.width or (short and self.sheet.delimiter == _WHITESPACE):
            raise RecordingError(
                f"line {number} has {len(cells)} values for {self.width} columns. Correct that line"
            )
        cells += [""] * (self.width - len(cells))
        values = []
        for column in self.columns:
            if (value := parse_number(cells[column], mark)) is None:
                raise RecordingError(
                    f"line {number}, column {column + 1} holds {cells[column][:20]!r}, which is "
                    f"not a number with {mark!r} as its decimal mark. Correct or clear that cell"
                )
            values.append(value)
        return values


def _cells_of(line: str, delimiter: str) -> list[str]:
    """Split a line, dropping the blank cells that pad its end."""
    if delimiter == _WHITESPACE:
        return line.replace('"', "").split()
    if '"' in line and len(line) < csv.field_size_limit():
        cells = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
    else:
        cells = line.split(delimiter)
    cells = [cell.strip() for cell in cells]
    while cells and not cells[-1]:
        cells.pop()
    return cells


def _holds_samples(cells: list[str], fewest: int = 2) -> bool:
    """Whether a row has at least `fewest` numbers, and more numbers than words."""
    filled = [cell for cell in cells if parse_number(cell, ".") is None or _DIGITS.fullmatch(cell)]
    numbers = sum(_DIGITS.fullmatch(cell) is not None for cell in filled)
    return numbers >= fewest and 2 * numbers > len(filled)


def _delimiter_of(lines: list[str]) -> str:
    """Return the delimiter, by how many lines each candidate splits into numbers.

    The candidates are tried in order, and the first with over half of the best count is taken.
    """
    sample = [line[:2000] for line in lines[:: len(lines) // 50 + 1] + lines[:40]]
    rows = {
        delimiter: sum(_holds_samples(_cells_of(line, delimiter)) for line in sample)
        for delimiter in ("\t", ";", ",", _WHITESPACE)
    }
    most = max(rows.values())
    if not most:
        return max("\t;,", key="".join(sample).count)
    return next(delimiter for delimiter in rows if 2 * rows[delimiter] > most)


def _starts_with_number(cell: str) -> bool:
    return cell[:1].isdigit() or any(parse_number(cell, mark) is not None for mark in ".,")


def _is_row(line: str, delimiter: str, labelled: bool) -> bool:
    """Tell samples from blank lines and text. In a `labelled` table, rows open with a word."""
    if line[:1] == "-" and line[1:2].isdigit():
        return True
    cells = _cells_of(line, delimiter)
    return bool(cells) and (_holds_samples(cells) if labelled else _starts_with_number(cells[0]))


def _sheet_texts(sheet: Worksheet) -> Iterator[str]:
    """Yield a workbook's sheet as tab-separated text, in runs of whole lines."""
    lines = ("\t".join(map(_cell_text, row)) + "\n" for row in sheet.rows())
    while text := "".join(itertools.islice(lines, _WORKBOOK_ROWS)):
        yield text


def _cell_text(cell: Cell) -> str:
    return " ".join(cell.split()) if isinstance(cell, str) else str(cell)


def _count(text: str, mark: str) -> int:
    """Count an ASCII mark, several times faster than `str.count` does."""
    return int(np.count_nonzero(np.frombuffer(text.encode(), np.uint8) == ord(mark)))
