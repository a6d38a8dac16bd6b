"""The numbers below a table's header.

They are parsed a piece at a time: by NumPy where the piece is regular, and cell by cell where not.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from treadid.errors import RecordingError
from treadid.recordings.lines import WHITESPACE, cells_of, is_row, starts_with_number
from treadid.recordings.numbers import decimal_mark, parse_number
from treadid.recordings.samples import Piece
from treadid.recordings.sheet import Sheet
from treadid.signals import Floats
from treadid.tables import CHUNK_CHARS

_SAMPLED_LINES = 100
_LINE_OF_WORDS = re.compile(r'\n[ \t,;"]*[^\W\d_]{4}')  # longer than NaN


def _count(text: str, mark: str) -> int:
    """Count an ASCII mark, several times faster than `str.count` does."""
    return int(np.count_nonzero(np.frombuffer(text.encode(), np.uint8) == ord(mark)))


@dataclass(frozen=True, eq=False)
class Body:
    sheet: Sheet
    first_row: int
    columns: Sequence[int]  # those to parse
    width: int  # of the table, in cells
    ends_at_text: bool = False  # otherwise a line of text may only be a footer

    def pieces(self) -> Iterator[Piece]:
        texts = self.sheet.texts()
        text, number = next(texts).split("\n", self.first_row)[-1], self.first_row + 1
        while text:
            following = next(texts, "")
            if len(following) < CHUNK_CHARS // 4:  # a footer stays whole, beside the last rows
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
        labelled = not starts_with_number(self.sheet.head[self.first_row][0])
        rows, footer = {}, None
        for number, line in lines.items():
            if line[:1].isdigit() or is_row(line, self.sheet.delimiter, labelled):
                rows[number] = line
            elif line.strip(' \t,;"'):
                footer = footer or number
        if footer and (not is_last or footer < max(rows, default=0)):
            raise RecordingError(f"line {footer} is text among the samples. Remove it")
        return rows

    def _with_nan(self, text: str) -> str:
        """Write NaN into the blank cells, which NumPy refuses."""
        gap = self.sheet.delimiter
        if gap == WHITESPACE:
            return text
        text = f"\n{text}\n"
        for before, after in [(gap, gap), (gap, gap), ("\n", gap), (gap, "\n")]:
            text = text.replace(before + after, f"{before}nan{after}")
        return text[1:-1]

    def _decimal_mark(self, lines: list[str]) -> str:
        some = lines[:: len(lines) // _SAMPLED_LINES + 1]
        rows = [cells_of(line, self.sheet.delimiter) for line in some]
        return decimal_mark([row[at] for row in rows for at in self.columns if at < len(row)])

    def _parse_regular(self, lines: list[str], text: str) -> Floats | None:
        """Return None if any line needs a closer look."""
        gap = self.sheet.delimiter
        cells = cells_of(lines[0], gap)
        if not cells or any(cell != "nan" for cell in cells[self.width :]):
            return None
        if gap != WHITESPACE and _count(text, gap) != lines[0].count(gap) * len(lines):
            return None
        if gap == WHITESPACE and len(text.split()) != len(lines[0].split()) * len(lines):
            return None
        if (gap != "," or '"' in text) and "," in text and self._decimal_mark(lines) == ",":
            if gap == "," or "." in text:
                return None
            lines = text.removesuffix("\n").replace(",", ".").split("\n")
        try:
            values = np.loadtxt(
                lines,
                delimiter=None if gap == WHITESPACE else gap,
                usecols=self.columns,
                comments=None,
                quotechar='"',
                ndmin=2,
            )
        except ValueError:
            return None
        return values if len(values) == len(lines) else None

    def _parse_row(self, number: int, line: str, mark: str, unended: bool) -> list[float]:
        cells = cells_of(line, self.sheet.delimiter)
        short = len(cells) <= max(self.columns)
        if short and unended:
            raise RecordingError(f"it is truncated in line {number}. Copy or export it again")
        if len(cells) > self.width or (short and self.sheet.delimiter == WHITESPACE):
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
