"""Public datasets keep one table a channel: a row for each trial, labels first, then samples."""

import functools
import itertools
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from treadid.datasets import cells
from treadid.errors import DatasetError
from treadid.recordings.numbers import decimal_mark, parse_number
from treadid.tables import TableFile

Samples = NDArray[np.float32]
Fault = tuple[str, str]  # why a trial is left out: a reason and its detail

_BLANKS = dict.fromkeys(("", "NaN", "NA"), np.nan)  # as pandas, MATLAB and R write them


@dataclass(frozen=True, eq=False)
class TrialTable:
    path: Path
    row_numbers: list[int]
    labels: list[tuple[str, ...]]
    samples: list[Samples]  # without the blank tail

    def where(self, row: int) -> str:
        return f"{self.path}, row {self.row_numbers[row]}"

    def refusal(self, row: int, problem: str) -> DatasetError:
        return DatasetError(f"{self.where(row)}: {problem}. Download the file again")

    def fault(self, row: int, length: int) -> Fault | None:
        """Return what is wrong with a row that should have this many samples, and no holes."""
        samples = self.samples[row]
        if len(samples) != length:
            return "misaligned", f"{self.where(row)}: it has {len(samples)} samples, not {length}."
        if (holes := np.isnan(samples)).any():
            return "unreadable", f"{self.where(row)}: sample {holes.argmax() + 1} is blank or NaN."
        return None


def find_files(found: Mapping[str, Path], names: Sequence[str], folder: Path) -> list[Path]:
    """Return the files with these names, given a folder's files by lower-case name."""
    if missing := [name for name in names if name.lower() not in found]:
        raise DatasetError(
            f"{folder} lacks {', '.join(missing)}. Put every file of the download in that folder"
        )
    return [found[name.lower()] for name in names]


def header_and_rows(path: Path) -> tuple[list[str], Iterable[tuple[int, list[Any]]]]:
    rows = TableFile(path, str(path), DatasetError).rows()
    _, header = next(rows, (0, []))
    return [cells.label(cell) for cell in header], rows


def read_trials(path: Path, rows: Iterable[tuple[int, list[Any]]], labels: slice) -> TrialTable:
    table = TrialTable(path, [], [], [])
    label = functools.cache(cells.label)  # each of a few labels stands in thousands of rows
    for number, row in rows:
        table.row_numbers.append(number)
        table.labels.append(tuple(map(label, row[labels])))
        if len(row) < labels.stop or not all(table.labels[-1]):
            raise table.refusal(-1, "one of its labels is blank")
        table.samples.append(_samples(table, row[labels.stop :]))
    if not table.labels:
        raise DatasetError(f"{path} has no trials. Download the file again")
    return table


def _samples(table: TrialTable, row: list[Any]) -> Samples:
    # Most of a row is its blank tail, which is quicker to cut off than to parse.
    filled = list(itertools.dropwhile(_BLANKS.__contains__, reversed(row)))[::-1]
    try:
        values = np.array(list(map(_BLANKS.get, filled, filled)), float)
    except (ValueError, TypeError):
        texts = list(map(str, filled))
        mark = decimal_mark(texts)
        parsed = [parse_number(text, mark) for text in texts]
        if None in parsed:
            text = texts[parsed.index(None)]
            raise table.refusal(-1, f"{text[:20]!r} stands among its samples") from None
        values = np.array(parsed, float)
    values[~(np.abs(values) < 1e12)] = np.nan
    present = np.flatnonzero(~np.isnan(values))
    return values[: present[-1] + 1 if len(present) else 0].astype(np.float32)


def check_aligned(table: TrialTable, reference: TrialTable, labels: int) -> None:
    """Refuse a table whose rows are not the reference's trials, judged by their first labels."""
    for row, (own, other) in enumerate(zip(table.labels, reference.labels, strict=False)):
        if own[:labels] != other[:labels]:
            raise table.refusal(
                row,
                f"the rows are misaligned: it is {' '.join(own[:labels])}, but that row of "
                f"{reference.path.name} is {' '.join(other[:labels])}",
            )
    if len(table.labels) != len(reference.labels):
        raise DatasetError(
            f"the rows are misaligned: {table.path} has {len(table.labels)} trials and "
            f"{reference.path.name} has {len(reference.labels)}. Download the files again"
        )


def repeats(table: TrialTable, labels: int) -> dict[int, Fault]:
    """Return the rows whose first labels are those of an earlier one."""
    seen: dict[tuple[str, ...], int] = {}
    return {
        row: ("duplicate", f"{table.where(row)}: it repeats row {table.row_numbers[first]}.")
        for row, own in enumerate(table.labels)
        if (first := seen.setdefault(own[:labels], row)) != row
    }
