"""Reading a public dataset's tables of trials, and turning their rows into curves by the C core.

There is one table for each channel. It has a row for each trial: labels first, and then samples.
"""

import functools
import itertools
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from treadid import core
from treadid.datasets.format import Exclusion, nothing_usable
from treadid.datasets.labels import as_label
from treadid.datasets.options import Filtering
from treadid.errors import DatasetError
from treadid.progress import track
from treadid.signals import CHANNELS, CX, CY, FZ, LOADS, MX, MY, Floats
from treadid.tables import TableFile, decimal_mark, parse_number

Samples = NDArray[np.float32]
Fault = tuple[str, str]  # why a trial is left out: a reason and its detail

_BLANKS = dict.fromkeys(("", "NaN", "NA"), np.nan)  # as pandas, MATLAB and R write them


@dataclass(frozen=True, eq=False)
class TrialTable:
    """One channel's table. Each list has an item for each trial."""

    path: Path
    row_numbers: list[int]  # as a spreadsheet numbers them, for messages
    labels: list[tuple[str, ...]]
    samples: list[Samples]  # without the blank tail

    def where(self, row: int) -> str:
        return f"{self.path}, row {self.row_numbers[row]}"

    def refusal(self, row: int, problem: str) -> DatasetError:
        return DatasetError(f"{self.where(row)}: {problem}. Download the file again")

    def fault(self, row: int, length: int) -> Fault | None:
        """Return why a trial is unusable, unless it has `length` samples and none is blank."""
        samples = self.samples[row]
        if len(samples) != length:
            return "misaligned", f"{self.where(row)}: it has {len(samples)} samples, not {length}."
        if (holes := np.isnan(samples)).any():
            return "unreadable", f"{self.where(row)}: sample {holes.argmax() + 1} is blank or NaN."
        return None


Tables = Mapping[str, TrialTable]  # the tables of one plate or one foot, by channel


class _BadTrialError(Exception):
    """One trial cannot be used. The arguments are a Fault: the reason and its detail."""


class Stances:
    """The curves of both steps of every trial, in the source's own signs and units.

    They take most of an import's memory, so they are filled in, and faulty trials removed, in
    place.
    """

    def __init__(self, trials: int, channels: int) -> None:
        self.curves = np.empty((trials, 2, channels, core.FRAMES), np.float32)
        self.stance_s = np.empty((trials, 2), np.float32)
        self.faults: dict[int, Fault] = {}  # by trial

    def fill(self, step: int, tables: Tables, rate_hz: float, preprocessing: Filtering) -> None:
        """Preprocess the first or second step of each trial that has no fault yet."""
        vertical, channels = tables["Fz"], [CHANNELS.index(name) for name in tables]
        for row in track(range(len(self.curves)), f"Filtering {vertical.path.stem}"):
            if row in self.faults:
                continue
            try:
                stance = _stance(tables, row, rate_hz, preprocessing)
            except _BadTrialError as bad:
                self.faults[row] = bad.args
            else:
                self.curves[row, step] = stance.curves[channels]
                self.stance_s[row, step] = stance.end_s - stance.start_s

    def drop_faulty(
        self, names: Sequence[str], folder: Path
    ) -> tuple[list[int], tuple[Exclusion, ...]]:
        """Remove the faulty trials. Return the indexes of the rest, and why each was removed."""
        exclusions = [Exclusion(names[row], *self.faults[row]) for row in sorted(self.faults)]
        if not (kept := [row for row in range(len(names)) if row not in self.faults]):
            raise nothing_usable(folder, exclusions)
        for place, row in enumerate(kept):
            self.curves[place] = self.curves[row]
        self.curves, self.stance_s = self.curves[: len(kept)], self.stance_s[kept]
        return kept, tuple(exclusions)


def find_files(found: Mapping[str, Path], names: Sequence[str], folder: Path) -> list[Path]:
    """Return the files with these names, given a folder's files by lower-case name."""
    if missing := [name for name in names if name.lower() not in found]:
        raise DatasetError(
            f"{folder} lacks {', '.join(missing)}. Put every file of the download in that folder"
        )
    return [found[name.lower()] for name in names]


def header_and_rows(path: Path) -> tuple[list[str], Iterable[tuple[int, list[Any]]]]:
    """Return a table's header, and its other rows with their numbers."""
    rows = TableFile(path, str(path), DatasetError).rows()
    _, header = next(rows, (0, []))
    return [as_label(cell) for cell in header], rows


def read_trials(path: Path, rows: Iterable[tuple[int, list[Any]]], labels: slice) -> TrialTable:
    """Parse rows into a table. `labels` is the columns of labels, which the samples follow."""
    table = TrialTable(path, [], [], [])
    label = functools.cache(as_label)  # a few labels repeat over thousands of rows
    for number, row in rows:
        table.row_numbers.append(number)
        table.labels.append(tuple(map(label, row[labels])))
        if len(row) < labels.stop or not all(table.labels[-1]):
            raise table.refusal(-1, "one of its labels is blank")
        table.samples.append(_samples(table, row[labels.stop :]))
    if not table.labels:
        raise DatasetError(f"{path} has no trials. Download the file again")
    return table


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


def _stance(tables: Tables, row: int, rate_hz: float, preprocessing: Filtering) -> core.Stance:
    """Find, filter and time-normalise the stance in one row of the tables."""
    signals = _signals(tables, row)
    if signals[:, FZ].sum() < 0:
        signals[:, FZ] *= -1
    signals = signals[_longest_contact(signals[:, FZ], rate_hz, preprocessing.threshold_n)]
    fz_n = signals[:, FZ]
    peak_n = fz_n.max()
    if max(fz_n[0], fz_n[-1]) > peak_n / 2:
        raise _BadTrialError("cut_off", "The row begins or ends in the middle of a stance.")
    normalise = functools.partial(
        core.normalise,
        rate_hz=rate_hz,
        threshold_n=preprocessing.threshold_n,
        cutoff_hz=preprocessing.cutoff_hz,
    )
    stance = normalise(signals[:, :CX])
    # The dataset gives the centre of pressure, but the core derives it from moments. So make the
    # moments that would give this centre of pressure, and run the core again on them.
    loads = signals[:, :CX].copy()
    for channel, moment, sign in [(CX, MY, -1), (CY, MX, 1)]:
        known = ~np.isnan(signals[:, channel])
        if not known[fz_n > peak_n / 3].all():
            where = tables[CHANNELS[channel]].where(row)
            raise _BadTrialError("unreadable", f"{where}: it is blank or NaN during the stance.")
        position = np.interp(np.arange(len(known)), np.flatnonzero(known), signals[known, channel])
        loads[:, moment] = sign * position * np.maximum(fz_n, preprocessing.threshold_n)
    stance.curves[CX:] = normalise(loads).curves[CX:]
    return stance


def _signals(tables: Tables, row: int) -> Floats:
    """Return a trial as (samples, 8). Only the centre of pressure may have blanks in it."""
    length = len(tables["Fz"].samples[row])
    signals = np.zeros((length, len(CHANNELS)))
    signals[:, CX:] = np.nan
    for name, table in tables.items():
        if name in LOADS and (fault := table.fault(row, length)):
            raise _BadTrialError(*fault)
        samples = table.samples[row][:length]
        signals[: len(samples), CHANNELS.index(name)] = samples
    return signals


def _longest_contact(fz_n: Floats, rate_hz: float, threshold_n: float) -> slice:
    """Return the samples of the longest contact that the core's detector finds in a row."""
    loads = np.zeros((len(fz_n), 1, 6))
    loads[:, 0, FZ] = fz_n
    detector = core.StanceDetector(rate_hz, 1, tare=np.zeros((1, 6)), threshold_n=threshold_n)
    contacts = detector.feed(0, loads) + detector.flush()
    longest = max(contacts, key=lambda contact: len(contact.loads), default=None)
    if longest is None or len(longest.loads) < 0.1 * rate_hz:
        raise _BadTrialError("no_steps", "The vertical force never stays above the threshold.")
    return slice(longest.first_sample, longest.first_sample + len(longest.loads))
