"""Choose a dataset's rows by their labels, as `--where` does."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping

import numpy as np
from numpy.typing import NDArray

from treadid.datasets import cells
from treadid.datasets.format import Dataset
from treadid.errors import DatasetError

SHOWN_VALUES = 12

# "speed=fast,slow", "person!=P3", several of those, or {"speed": ["fast", "slow"]}
Where = str | Iterable[str] | Mapping[str, object]


def rows_where(dataset: Dataset, where: Where) -> NDArray[np.intp]:
    """Return the rows that have one of the wanted values of every label. Case does not matter."""
    wanted: dict[tuple[str, bool], list[str]] = defaultdict(list)
    for label, kept, values in _conditions(where):
        wanted[label, kept] += values
    chosen = np.ones(len(dataset), bool)
    for (label, kept), values in wanted.items():
        chosen &= has_value(dataset, label, values) == kept
    if not chosen.any():
        raise DatasetError(f"no row of {dataset.name} meets every condition; give fewer")
    return np.flatnonzero(chosen)


def has_value(dataset: Dataset, label: str, values: Iterable[str]) -> NDArray[np.bool_]:
    """Mark the rows with any of the values. Raises DatasetError for one that no row has."""
    column = folded(dataset, label)
    known = sorted(set(column.tolist()), key=cells.natural_order)
    found = []
    for value in values:
        # Commas part values, unless the label itself holds them.
        for part in [value] if _fold(value) in known else value.split(","):
            if _fold(part) not in known:
                shown = ", ".join(known[:SHOWN_VALUES]) + ", ..." * (len(known) > SHOWN_VALUES)
                raise DatasetError(f"no {label} in {dataset.name} is {part!r}; choose from {shown}")
            found.append(_fold(part))
    return np.isin(column, found)


def folded(dataset: Dataset, label: str) -> NDArray[np.str_]:
    """Return a label's value for each row, in the form in which values are compared."""
    values, index = np.unique(dataset.values_of(label), return_inverse=True)
    return np.array([_fold(value) for value in values.tolist()])[index]


def _fold(value: str) -> str:
    return cells.label(value).casefold()


def _conditions(where: Where) -> Iterator[tuple[str, bool, list[str]]]:
    """Yield each label, whether rows with its values are kept, and those values."""
    if isinstance(where, Mapping):
        for label, values in where.items():
            several = isinstance(values, Iterable) and not isinstance(values, str)
            yield label, True, list(map(str, values if several else [values]))  # type: ignore[arg-type]
        return
    for condition in [where] if isinstance(where, str) else where:
        label, equals, value = condition.partition("=")
        if not equals:
            raise DatasetError(f"{condition!r} is no condition; write LABEL=VALUE or LABEL!=VALUE")
        yield label.removesuffix("!").strip(), not label.endswith("!"), [value.removeprefix("=")]
