"""The body weight that measures are scaled by: the index's, or else that of the impulses."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from treadid.datasets.checks import UNLABELLED
from treadid.recordings.numbers import header_number
from treadid.recordings.units import FORCE_UNITS, unit_size
from treadid.signals import Floats

FROM_IMPULSES = "impulses"
_LABEL = re.compile(r"(?:body_?)?(?:mass|weight)_(kg|lbs?|n)|(?:body_?)?mass")
_MOST_DIFFERENCE = 0.25  # more than a bag weighs, and less than a wrong unit gives


def weights(
    labels: Mapping[str, NDArray[Any]], measured_n: Floats
) -> tuple[Floats, NDArray[np.str_]]:
    """Return each row's weight in newtons, or NaN, and the name of where it comes from."""
    name, stated_n = _stated(labels, len(measured_n))
    source = np.where(np.isnan(measured_n), "", FROM_IMPULSES)
    is_stated = ~np.isnan(stated_n)
    return np.where(is_stated, stated_n, measured_n), np.where(is_stated, name, source)


def notes_on(labels: Mapping[str, NDArray[Any]], measured_n: Floats, files: list[str]) -> list[str]:
    """Warn of a stated weight that is no number, or far from what the plates bore."""
    name, stated_n = _stated(labels, len(files))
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


def _stated(labels: Mapping[str, NDArray[Any]], rows: int) -> tuple[str, Floats]:
    """Return the first label that is a body's mass or weight, and its values in newtons."""
    if not (found := next(filter(None, map(_LABEL.fullmatch, labels)), None)):
        return "", np.full(rows, np.nan)
    unit = found[1] or "kg"
    texts, places = np.unique(labels[found[0]].astype(str), return_inverse=True)
    values = np.array([header_number(text.removesuffix(unit).strip()) for text in texts], float)
    values_n = values * (unit_size(unit, FORCE_UNITS) or np.nan)
    return found[0], np.where(values_n > 0, values_n, np.nan)[places]
