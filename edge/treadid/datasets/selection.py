"""Choosing a dataset's rows by their labels, as `--where` does."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping

import numpy as np
from numpy.typing import NDArray

from treadid.datasets.format import Dataset
from treadid.datasets.labels import as_label, natural_order
from treadid.errors import DatasetError

_SHOWN_VALUES = 12

# "speed=fast,slow", "person!=P3", several of those, or {"speed": ["fast", "slow"]}
Where = str | Iterable[str] | Mapping[str, object]
FaultHandler = Callable[[str], object]


def refuse(fault: str) -> None:
    """Raise the fault as DatasetError. This is the default FaultHandler."""
    raise DatasetError(fault)


def rows_where(dataset: Dataset, where: Where, absent: FaultHandler = refuse) -> NDArray[np.intp]:
    """Return the rows that have one of the wanted values of every label. Case does not matter.

    `absent` is called with a message for each value that no row has. By default it raises it.
    """
    wanted: dict[tuple[str, bool], list[str]] = defaultdict(list)
    for label, kept, values in _conditions(where):
        wanted[label, kept] += values
    chosen = np.ones(len(dataset), bool)
    for (label, kept), values in wanted.items():
        chosen &= has_value(dataset, label, values, absent) == kept
    if not chosen.any():
        raise DatasetError(f"no row of {dataset.name} meets every condition; give fewer")
    return np.flatnonzero(chosen)


def has_value(
    dataset: Dataset, label: str, values: Iterable[str], absent: FaultHandler = refuse
) -> NDArray[np.bool_]:
    """Mark the rows with any of the values."""
    column = folded_values(dataset, label)
    known = sorted(set(column.tolist()), key=natural_order)
    # Commas separate values, unless the whole text is itself a value of the label.
    listed = [value for v in values for value in ([v] if _fold(v) in known else v.split(","))]
    for value in listed:
        if _fold(value) not in known:
            shown = ", ".join(known[:_SHOWN_VALUES]) + ", ..." * (len(known) > _SHOWN_VALUES)
            absent(f"no {label} in {dataset.name} is {value!r}; choose from {shown}")
    return np.isin(column, list(map(_fold, listed)))


def folded_values(dataset: Dataset, label: str) -> NDArray[np.str_]:
    """Return a label's value for each row, in the form in which values are compared."""
    values, index = np.unique(dataset.values_of(label), return_inverse=True)
    return np.array([_fold(value) for value in values.tolist()])[index]


def _fold(value: str) -> str:
    return as_label(value).casefold()


def _conditions(where: Where) -> Iterator[tuple[str, bool, list[str]]]:
    """Yield each label, whether rows with its values are kept, and those values."""
    if isinstance(where, Mapping):
        for label, values in where.items():
            if isinstance(values, Iterable) and not isinstance(values, str):
                yield label, True, list(map(str, values))
            else:
                yield label, True, [str(values)]
        return
    for condition in [where] if isinstance(where, str) else where:
        label, equals, value = condition.partition("=")
        if not equals:
            raise DatasetError(f"{condition!r} is no condition; write LABEL=VALUE or LABEL!=VALUE")
        yield label.removesuffix("!").strip(), not label.endswith("!"), [value.removeprefix("=")]
