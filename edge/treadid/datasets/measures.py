"""The usual biomechanical measures of steps, and CSV tables of those measures and of curves.

Forces are also given in body weights. The weight is the one that the index states, or else the one
that the vertical impulses of a pass give.
"""

import io
import itertools
import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from treadid.datasets.labels import UNLABELLED
from treadid.errors import DatasetError
from treadid.files import write_atomically
from treadid.recordings.units import FORCE_UNITS, unit_size
from treadid.signals import Floats
from treadid.tables import header_number, write_csv, write_rows

Row = dict[str, Any]

_LOADING = (0.2, 0.8)  # the loading rate is the slope between these shares of the first peak
_UNITS = {"F": "n", "M": "nm", "C": "m"}
_DIGITS = "%.6g"

_FROM_IMPULSES = "impulses"
_WEIGHT_LABEL = re.compile(r"(?:body_?)?(?:mass|weight)_(kg|lbs?|n)|(?:body_?)?mass")
# Stated and measured weight may differ by this share: more than a bag, less than a wrong unit.
_MOST_DIFFERENCE = 0.25


class Steps(NamedTuple):
    """A batch of filtered steps. Each field has one value a step, which is NaN if unknown."""

    labels: Mapping[str, Sequence[Any]]  # the columns that identify each step in a table
    curves: Mapping[str, NDArray[Any]]  # (steps, frames) by channel; known right feet are mirrored
    stance_s: Floats
    step_s: Floats  # since the other foot landed
    other_stance_s: Floats  # the other foot's stance time
    body_weight_n: Floats
    body_weight_from: NDArray[np.str_]  # a label's name, or "impulses"


def measure_rows(batches: Iterable[Steps], unit: str = "N") -> Iterator[Row]:
    """Yield one row for each step. A measure that its channels cannot give is None."""
    for steps in batches:
        measures = _measures(steps)
        columns = dict(steps.labels)
        for name, values in measures.items():
            columns[_name_in_unit(unit, name)] = _rounded(values)
        if unit == "N":
            columns["body_weight_n"] = _rounded(steps.body_weight_n)
            columns["body_weight_from"] = [name or None for name in steps.body_weight_from.tolist()]
            for name, values in measures.items():
                if (scaled := _name_in_unit("BW", name)) != name:
                    columns[scaled] = _rounded(values / steps.body_weight_n)
        yield from (dict(zip(columns, row, strict=True)) for row in _rows(columns))


def write_table(path: Path, rows: Iterable[Mapping[str, object]]) -> None:
    """Write rows that all have the same keys."""
    rows = iter(rows)
    if (first := next(rows, None)) is None:
        raise _nothing_to_write(path)
    write_csv(path, list(first), (row.values() for row in itertools.chain([first], rows)))


def write_curves(path: Path, batches: Iterable[Steps], unit: str = "N") -> None:
    """Write a row for each frame of each step."""
    batches = iter(batches)
    if (first := next(batches, None)) is None:
        raise _nothing_to_write(path)
    names = [
        _name_in_unit(unit, f"{channel.lower()}_{_UNITS[channel[0]]}") for channel in first.curves
    ]
    frames = next(iter(first.curves.values())).shape[1]
    # There can be millions of rows, so all of a step's are formatted at once. Its labels take
    # the place of each @.
    numbers = f",{_DIGITS}" * len(names)
    layout = "".join(f"@,{at:.6g}{numbers}\r\n" for at in np.linspace(0, 100, frames)).encode()
    with write_atomically(path) as file:
        write_rows(file, [[*first.labels, "stance_percent", *names]])
        for steps in itertools.chain([first], batches):
            by_frame = np.stack(list(steps.curves.values()), axis=-1)
            for labels, values in zip(_rows(steps.labels), by_frame, strict=True):
                write_rows(line := io.BytesIO(), [labels])
                text = (layout % tuple(values.ravel().tolist())).replace(b"nan", b"")
                file.write(text.replace(b"@", line.getvalue().removesuffix(b"\r\n")))


def body_weights(
    labels: Mapping[str, NDArray[Any]], measured_n: Floats
) -> tuple[Floats, NDArray[np.str_]]:
    """Return each row's weight in newtons, or NaN, and the name of where it comes from."""
    name, stated_n = _stated_weights(labels, len(measured_n))
    source = np.where(np.isnan(measured_n), "", _FROM_IMPULSES)
    is_stated = ~np.isnan(stated_n)
    return np.where(is_stated, stated_n, measured_n), np.where(is_stated, name, source)


def body_weight_notes(
    labels: Mapping[str, NDArray[Any]], measured_n: Floats, files: list[str]
) -> list[str]:
    """Return notes on stated weights that are not numbers, or are far from those measured."""
    name, stated_n = _stated_weights(labels, len(files))
    if not name:
        return []
    unread = np.isnan(stated_n) & (labels[name] != UNLABELLED)
    far = np.abs(stated_n / measured_n - 1) > _MOST_DIFFERENCE
    return [
        f"{name} is {fault} in {rows.sum()} of the rows, first {str(labels[name][row])!r} for "
        f"{files[row]}. {advice}"
        for rows, fault, advice in [
            (unread, "not a number above zero", "It is not used there. Correct it in the index."),
            (far, "far from the weight on the plates", "Measures are scaled by it, so check it."),
        ]
        for row in np.flatnonzero(rows)[:1]
    ]


def _nothing_to_write(path: Path) -> DatasetError:
    return DatasetError(f"there is no step to write to {path}. `treadid inspect` says why")


def _rows(columns: Mapping[str, Sequence[Any]]) -> Iterator[tuple[Any, ...]]:
    return zip(*columns.values(), strict=True)


def _measures(steps: Steps) -> dict[str, Floats]:
    """Return each measure for every step. It is NaN where its channels are missing."""
    unmeasured = np.full(next(iter(steps.curves.values())).shape, np.nan)
    inward, forward, vertical, cx, cy = (
        np.asarray(steps.curves.get(name, unmeasured), float)
        for name in ("Fx", "Fy", "Fz", "Cx", "Cy")
    )
    frames = np.arange(vertical.shape[1])
    frame_s, half = steps.stance_s / frames[-1], len(frames) // 2
    first, second = vertical[:, :half].argmax(axis=1), half + vertical[:, half:].argmax(axis=1)
    first_peak = vertical[:, :half].max(axis=1)
    between = (first[:, None] <= frames) & (frames <= second[:, None])
    braking, propulsion = np.maximum(-forward, 0), np.maximum(forward, 0)
    return {
        "stance_s": steps.stance_s,
        "first_peak_n": first_peak,
        "valley_n": vertical.min(axis=1, where=between, initial=np.inf),
        "second_peak_n": vertical[:, half:].max(axis=1),
        "first_peak_s": np.where(np.isnan(first_peak), np.nan, first * frame_s),
        "loading_rate_n_per_s": _rise_per_frame(vertical, first_peak) / frame_s,
        "braking_peak_n": braking.max(axis=1),
        "propulsive_peak_n": propulsion.max(axis=1),
        "medial_peak_n": np.maximum(inward, 0).max(axis=1),
        "lateral_peak_n": np.maximum(-inward, 0).max(axis=1),
        "vertical_impulse_n_s": np.trapezoid(vertical) * frame_s,
        "braking_impulse_n_s": np.trapezoid(braking) * frame_s,
        "propulsive_impulse_n_s": np.trapezoid(propulsion) * frame_s,
        "cop_path_m": np.hypot(np.diff(cx), np.diff(cy)).sum(axis=1),
        "step_s": steps.step_s,
        "double_support_s": np.maximum(steps.other_stance_s - steps.step_s, 0),
    }


def _rise_per_frame(vertical: Floats, peak: Floats) -> Floats:
    """Return the mean slope, per frame, between the two `_LOADING` shares of the first peak."""
    levels = np.maximum(np.outer(peak, _LOADING), vertical[:, :1])
    passed = np.maximum((vertical[:, None] > levels[..., None]).argmax(axis=-1), 1)
    above, below = (np.take_along_axis(vertical, at, axis=1) for at in (passed, passed - 1))
    with np.errstate(divide="ignore", invalid="ignore"):  # a curve that never rises gives NaN
        frames = passed - (above - levels) / (above - below)
        return (np.diff(levels) / np.diff(frames))[:, 0]


def _name_in_unit(unit: str, name: str) -> str:
    """Rename a column in newtons for values that are in body weights."""
    words = name.split("_")
    return name if unit == "N" else "_".join({"n": "bw", "nm": "bw_m"}.get(w, w) for w in words)


def _rounded(values: Floats) -> list[float | None]:
    """Round the values to six digits for a table, with None for NaN."""
    return [float(_DIGITS % value) if math.isfinite(value) else None for value in values.tolist()]


def _stated_weights(labels: Mapping[str, NDArray[Any]], rows: int) -> tuple[str, Floats]:
    """Return the first label that is a body's mass or weight, and its values in newtons."""
    if not (found := next(filter(None, map(_WEIGHT_LABEL.fullmatch, labels)), None)):
        return "", np.full(rows, np.nan)
    unit = found[1] or "kg"
    texts, places = np.unique(labels[found[0]].astype(str), return_inverse=True)
    values = np.array([header_number(text.removesuffix(unit).strip()) for text in texts], float)
    values_n = values * (unit_size(unit, FORCE_UNITS) or np.nan)
    return found[0], np.where(values_n > 0, values_n, np.nan)[places]
