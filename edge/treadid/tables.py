"""Reading and writing CSV files and workbooks, and parsing the numbers in their cells.

A file's content decides whether it is text or a workbook. Its name is never used.
"""

import codecs
import csv
import io
import itertools
import marshal
import re
import shutil
import signal
import subprocess
import sys
import zipfile
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from treadid.errors import TreadidError
from treadid.files import write_atomically

Cell = str | float  # a workbook's numbers and truth values keep their types; all else is text
Row = list[Cell]

# The list is short on purpose. With more code pages, "Núñez" in a short file is misread silently.
ENCODINGS = ("utf_8", "utf_16", "cp1252")
CHUNK_CHARS = 2**19
_LONGEST_LINE_CHARS = 2**21
_MAX_TABLE_BYTES = 4 * 2**30
# How much is read to choose the encoding. It covers all of a members' list or an index, whose only
# accented letter may be in the last row.
_EXAMINED_BYTES = 64 * 2**20
_WORKBOOK_BASE_BYTES = 128 * 2**20  # the memory that the workbook reader may always use
_WORKBOOK_GROWTH = 12  # it may also use this multiple of the unpacked file's size

_ZIP_MAGIC = b"PK\x03\x04"  # .xlsx and .ods
_XLS_MAGIC = b"\xd0\xcf\x11\xe0"
_WORKBOOK_READER = Path(__file__).with_name("workbook_reader.py")
_FORMULA = re.compile(r"'*[=+\-@\t\r]")

# Blanks, and what programs print in place of a number that does not exist.
_MISSING = re.compile(
    r"|-|n/?a|null|none|[+-]?(nan|inf|1[.,]#)(inity|ind|inf|qnan|\(ind\))?0*|#[a-z/0]+[!?]?", re.I
)
# Numbers with thousands separators, by their decimal mark.
_GROUPED = {
    ".": re.compile(r"[+-]?[1-9]\d{0,2}([,'\u00a0\u202f]\d{3})+(\.\d*)?"),
    ",": re.compile(r"[+-]?[1-9]\d{0,2}([.'\u00a0\u202f]\d{3})+(,\d*)?"),
}
# A mark that is followed by any number of digits but three must be a decimal mark.
_DECIMALS = r"(\d{1,2}|\d{4,})(?![\d.,])"


@dataclass(frozen=True)
class Worksheet:
    name: str
    packed_rows: list[bytes]  # marshalled, which takes a quarter of the memory

    def rows(self) -> Iterator[Row]:
        """Yield every row from cell A1 on, all of one length."""
        return map(marshal.loads, self.packed_rows)


@dataclass(frozen=True)
class TableFile:
    """A table in a file or in bytes. Its faults are raised as `error`, beginning with `name`."""

    source: Path | bytes
    name: str
    error: type[TreadidError]
    max_bytes: int = _MAX_TABLE_BYTES  # of a workbook, when unpacked

    def rows(self) -> Iterator[tuple[int, Row]]:
        """Yield the rows that are not blank, numbered as a spreadsheet does.

        Of a workbook, only the first sheet that holds anything is read.
        """
        if isinstance(self.source, Path) and not self.source.is_file():
            raise self._refusal("is missing. Check the path")
        self._checked_size()
        rows = self._first_sheet_rows() if self.is_workbook() else self._csv_rows()
        for number, row in enumerate(rows, 1):
            if any(str(cell).strip() for cell in row if cell != ""):
                yield number, row

    def is_workbook(self) -> bool:
        return self._magic() in (_ZIP_MAGIC, _XLS_MAGIC)

    def texts(
        self, examined_bytes: int = _EXAMINED_BYTES, encodings: Sequence[str] = ENCODINGS
    ) -> Iterator[str]:
        """Yield a text file in runs of whole lines. Its first bytes decide the encoding."""
        with self._open() as content:
            encoding = _encoding_of(_opening(content, examined_bytes), encodings)
            content.seek(0)
            if encoding is None:
                raise self._not_text()
            with io.TextIOWrapper(content, encoding, errors="replace") as file:
                while text := file.read(CHUNK_CHARS):
                    if len(rest := file.readline(_LONGEST_LINE_CHARS)) == _LONGEST_LINE_CHARS:
                        raise self._refusal("has a line that never ends. Export it again")
                    yield text.removeprefix("\ufeff") + rest

    def sheets(self) -> Generator[Worksheet, None, None]:
        """Yield a workbook's sheets that are not empty, the hidden ones last."""
        memory_bytes = _WORKBOOK_BASE_BYTES + _WORKBOOK_GROWTH * self._checked_size()
        command = [sys.executable, "-P", str(_WORKBOOK_READER), str(memory_bytes)]
        with subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
        ) as reader:
            assert reader.stdin
            assert reader.stdout
            try:
                with suppress(BrokenPipeError), reader.stdin, self._open() as content:
                    shutil.copyfileobj(content, reader.stdin)
                with suppress(EOFError):
                    while True:
                        yield Worksheet(*marshal.load(reader.stdout))
                status = reader.wait()
            finally:
                reader.kill()
        if status == -signal.SIGABRT:
            raise self._refusal(
                "has a sheet with too many rows and columns, as when a stray cell lies far from "
                "the table. Press Ctrl+End to find it, or copy the table into a new workbook"
            )
        if status:
            raise self._not_a_workbook()

    def _first_sheet_rows(self) -> Iterator[Row]:
        with closing(self.sheets()) as sheets:
            return next(sheets, Worksheet("", [])).rows()

    def _csv_rows(self) -> Iterator[Row]:
        texts = self.texts()
        opening = next(texts, "")
        if "\0" in opening[:1024]:
            raise self._not_text()
        top = opening.split("\n", 50)[:50]
        # Take the mark that is on the most lines. Commas that are only in numbers or names lose,
        # because the header has none.
        delimiter = max("\t;,", key=lambda mark: sum(mark in line for line in top))
        lines = itertools.chain.from_iterable(map(io.StringIO, itertools.chain([opening], texts)))
        reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
        number = width = last_line = 0
        try:
            for number, row in enumerate(reader, 1):
                width = max(width, len(row))
                spans_lines, last_line = reader.line_num > last_line + 1, reader.line_num
                if spans_lines and any(_holds_rows(cell, delimiter, width) for cell in row):
                    raise self._unclosed_quote(number)
                yield list(row)
        except csv.Error:
            raise self._unclosed_quote(number + 1) from None

    def _open(self) -> BinaryIO:
        return io.BytesIO(self.source) if isinstance(self.source, bytes) else self.source.open("rb")

    def _magic(self) -> bytes:
        with self._open() as content:
            return content.read(4)

    def _checked_size(self) -> int:
        """Return the size in bytes, unpacked if it is a workbook, and refuse one too large."""
        with self._open() as content:
            size_bytes = content.seek(0, io.SEEK_END)
            if size_bytes <= self.max_bytes and self._magic() == _ZIP_MAGIC:
                try:
                    with zipfile.ZipFile(content) as archive:
                        size_bytes = sum(entry.file_size for entry in archive.infolist())
                except (zipfile.BadZipFile, NotImplementedError, ValueError) as error:
                    raise self._not_a_workbook() from error
        if size_bytes > self.max_bytes:
            raise self._refusal(f"holds over {self.max_bytes >> 20:,} MiB. Split it")
        return size_bytes

    def _refusal(self, problem: str) -> TreadidError:
        return self.error(f"{self.name} {problem}")

    def _not_text(self) -> TreadidError:
        return self._refusal("is not a workbook, nor text that can be read. Save it as CSV (UTF-8)")

    def _not_a_workbook(self) -> TreadidError:
        return self._refusal(
            "is not a whole workbook, or has a password. Download it again, or save it without one"
        )

    def _unclosed_quote(self, number: int) -> TreadidError:
        return self._refusal(
            f"has a quote in row {number} that is not closed where its cell ends. "
            "Close or remove it, or save the table as a workbook"
        )


def write_csv(path: Path, columns: Sequence[str], rows: Iterable[Iterable[object]]) -> None:
    """Write a CSV file atomically, with `columns` as its header."""
    with write_atomically(path) as file:
        write_rows(file, itertools.chain([columns], rows))


def write_rows(file: BinaryIO, rows: Iterable[Iterable[object]]) -> None:
    """Write CSV in UTF-8, in which text stays text when a spreadsheet opens it."""
    writer = csv.writer(codecs.getwriter("utf-8")(file, "replace"))
    for row in rows:
        writer.writerow([_escaped(cell) if isinstance(cell, str) else cell for cell in row])


def unescaped(text: str) -> str:
    """Remove the apostrophe that `write_rows` puts before text that looks like a formula."""
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text


def decimal_mark(cells: list[str]) -> str:
    """Return "." or ",", whichever the cells use for fractions."""
    text = " ".join(cells)

    def evidence(mark: str) -> tuple[int, int]:
        # Other proofs of a decimal mark: a lone 0 before it, or a group of thousands before it.
        certain = rf"\d[{mark}]{_DECIMALS}|(?<![\d.,])0[{mark}]\d|[.,]\d\d\d[{mark}]\d+(?![\d.,])"
        return len(re.findall(certain, text)), text.count(mark)

    return max(".,", key=evidence)


def parse_number(cell: str, mark: str) -> float | None:
    """Return a cell's value, NaN if it marks a missing one, or None if it is no number."""
    if mark == ".":
        try:
            return float(cell)
        except ValueError:
            pass
    cell = cell.strip().replace("\u2212", "-")
    if _MISSING.fullmatch(cell):
        return float("nan")
    if _GROUPED[mark].fullmatch(cell):
        cell = re.sub(rf"[^\d{mark}+-]", "", cell)
    elif mark == "," and "." in cell:
        return None
    try:
        return float(cell.replace(mark, "."))
    except ValueError:
        return None


def header_number(cell: str) -> float | None:
    """Return the finite number in a single cell, taking its last "." or "," as the decimal mark."""
    for mark in sorted(".,", key=cell.rfind, reverse=True):
        value = parse_number(cell, mark)
        if value is not None and abs(value) < float("inf"):
            return value
    return None


def _opening(content: BinaryIO, size_bytes: int) -> bytes:
    """Return about the first `size_bytes`, without cutting a character in two."""
    opening = content.read(size_bytes)
    for _ in range(100):
        if not opening[-1:].isascii():
            opening += content.read(2)
    return opening


def _encoding_of(content: bytes, encodings: Sequence[str]) -> str | None:
    from charset_normalizer import from_bytes

    # The arguments ask which encoding is valid, and turn off the guess at which reads better.
    # A table has too few words for that guess, which takes a UTF-8 "€" for three letters.
    match = from_bytes(
        content,
        steps=1,
        chunk_size=1,
        threshold=float("inf"),
        cp_isolation=list(encodings),
        preemptive_behaviour=False,
    ).best()
    return match.encoding if match else None


def _holds_rows(cell: str, delimiter: str, width: int) -> bool:
    """Whether a cell of several lines is really rows that follow an unclosed quote.

    A true cell of several lines, such as an address, has far fewer separators.
    """
    line_breaks = cell.count("\n")
    return line_breaks > 0 and 2 * cell.count(delimiter) >= line_breaks * (width - 1)


def _escaped(text: str) -> str:
    """Keep a spreadsheet from running the text as a formula."""
    return f"'{text}" if _FORMULA.match(text) else text
