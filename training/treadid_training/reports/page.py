"""Writes tables and plots as one self-contained HTML file, and each table as a CSV file too."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from importlib.resources import files
from pathlib import Path

import jinja2

from treadid.files import write_atomically
from treadid.tables import write_csv
from treadid_training.evaluation.figures import Figure, span

REPORT_FILE = "report.html"
# A figure's columns in a CSV file.
_FIGURE_SUFFIXES = ("", "_ci_low", "_ci_high", "_fold_min", "_fold_max", "_folds", "_searches")

Value = str | int | Figure | None


@dataclass(frozen=True)
class ReportTable:
    name: str  # of its CSV file
    title: str
    note: str
    rows: Sequence[dict[str, Value]]
    shown_rows: int | None = None  # the CSV file has all

    @property
    def columns(self) -> list[str]:
        """The columns that have a value in any row."""
        names = dict.fromkeys(name for row in self.rows for name in row)
        return [name for name in names if any(row.get(name) is not None for row in self.rows)]


@dataclass(frozen=True)
class Plot:
    title: str
    note: str
    svg_base64: str


def write_report(
    folder: Path,
    title: str,
    warnings: Sequence[str],
    methods: str,
    tables: Sequence[ReportTable],
    plots: Sequence[Plot],
) -> Path:
    """Write the report into a folder, and return the HTML file. Empty tables are left out."""
    tables = [table for table in tables if table.rows]
    for table in tables:
        rows = [dict(_flattened(row, table.columns)) for row in table.rows]
        columns = list(dict.fromkeys(name for row in rows for name in row))
        cells = [[row.get(name) for name in columns] for row in rows]
        write_csv(folder / f"{table.name}.csv", columns, cells)
    environment = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
    environment.filters["span"] = span
    environment.tests["figure"] = lambda value: isinstance(value, Figure)
    template = files("treadid_training.reports").joinpath(REPORT_FILE).read_text("utf-8")
    page = environment.from_string(template).render(
        title=title, warnings=warnings, methods=methods, tables=tables, plots=plots
    )
    with write_atomically(folder / REPORT_FILE) as file:
        file.write(page.encode(errors="replace"))
    return folder / REPORT_FILE


def _flattened(row: dict[str, Value], columns: list[str]) -> Iterator[tuple[str, object]]:
    """Give each number of a figure a column of its own."""
    for name in columns:
        value, key = row.get(name), "_".join(re.findall(r"\w+", name.lower()))
        if not isinstance(value, Figure):
            yield key, value
            continue
        unknown = (None, None)
        numbers = (value.mean, *(value.interval or unknown), *(value.range or unknown))
        counts = (len(value.folds) or None, value.searches)
        for suffix, number in zip(_FIGURE_SUFFIXES, (*numbers, *counts), strict=True):
            if number is not None:
                yield key + suffix, round(number, 3)
