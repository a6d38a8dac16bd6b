"""Which passes enrol and which query, where that is not the paper's protocol."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from treadid.datasets.cells import UNLABELLED, natural_order
from treadid.datasets.format import Dataset
from treadid.datasets.selection import folded_values, has_value
from treadid.errors import DatasetError
from treadid.scoring.accuracy import Rows

Round = tuple[list[Rows], Rows]  # each person's priors, and the queries


@dataclass(frozen=True)
class Split:
    """By default, the paper's."""

    across: str | None = None  # a label: a query's value is never its priors'
    enrol: str | None = None  # only this value enrols
    query: str | None = None  # only this value queries
    later: bool = False  # each person's earlier recordings enrol, and the later ones query

    def __post_init__(self) -> None:
        if self.across and self.later:
            raise DatasetError("split either across a label or into earlier and later, not both")
        if not self.across and (self.enrol or self.query):
            raise DatasetError("to choose the values that enrol and query, name their label too")
        if self.across == "person":
            raise DatasetError("a query cannot be across people; choose another label")

    def __bool__(self) -> bool:
        return bool(self.across or self.later)

    def __str__(self) -> str:
        if self.later:
            return "later walks against earlier ones"
        query, enrol = self.query or "every other value", self.enrol or "each usual value in turn"
        chosen = f" ({query} against {enrol})" if self.enrol or self.query else ""
        return f"across {self.across}{chosen}"

    def check(self, dataset: Dataset) -> None:
        if self.across:
            has_value(dataset, self.across, filter(None, (self.enrol, self.query)))

    def rounds(self, dataset: Dataset, file_rows: Rows, priors: int | None) -> list[Round]:
        """`file_rows` gives each row's place in the whole dataset, which is the order in time."""
        sides = self._across(dataset, self.across) if self.across else [_halves(dataset, file_rows)]
        if rounds := [one for side in sides for one in _rounds(dataset, *side, priors)]:
            return rounds
        raise DatasetError(
            f"no one in a gallery of {dataset.name} has both priors and a query for {self}; "
            "a person needs them in different recordings"
        )

    def _across(self, dataset: Dataset, label: str) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Mark the rows that may enrol and those that may query, for each value that enrols."""
        values = folded_values(dataset, label)
        may_query = has_value(dataset, label, [self.query]) if self.query else values != UNLABELLED
        # With a rare value, most of the gallery would be enrolled under other conditions.
        usual = [
            value
            for value in np.unique(values[values != UNLABELLED])
            if 2 * len(np.unique(dataset.person[values == value])) >= len(dataset.people)
        ]
        chosen = np.unique(values[has_value(dataset, label, [self.enrol])]) if self.enrol else usual
        for value in chosen:
            yield values == value, may_query & (values != value)


PAPERS = Split()


def _halves(dataset: Dataset, file_rows: Rows) -> tuple[np.ndarray, np.ndarray]:
    """Mark the earlier and the later half of each person's recordings."""
    recording = file_rows if dataset.recording is None else dataset.recording
    session = np.zeros(len(dataset)) if dataset.session is None else dataset.session
    in_time = np.lexsort([file_rows, np.array([natural_order(str(name)) for name in session])])
    earlier = np.zeros(len(dataset), bool)
    for person in dataset.people:
        rows = in_time[dataset.person[in_time] == person]
        recordings = list(dict.fromkeys(recording[rows]))
        earlier[rows] = np.isin(recording[rows], recordings[: (len(recordings) + 1) // 2])
    return earlier, ~earlier


def _rounds(
    dataset: Dataset, may_enrol: np.ndarray, may_query: np.ndarray, priors: int | None
) -> Iterator[Round]:
    """Whoever has no pass that may enrol is enrolled from any, and is never queried."""
    recording = np.arange(len(dataset)) if dataset.recording is None else dataset.recording
    own_rows = [np.flatnonzero(dataset.person == name) for name in dataset.people]
    pools = [rows[may_enrol[rows]] if may_enrol[rows].any() else rows for rows in own_rows]
    queries = [rows[may_query[rows] & may_enrol[rows].any()] for rows in own_rows]
    if not (tested := [pool for pool, rows in zip(pools, queries, strict=True) if len(rows)]):
        return
    shortest = min(tested, key=len)
    if priors and len(shortest) < priors:
        raise DatasetError(
            f"{dataset.person[shortest[0]]} has only {len(shortest)} passes that can be priors, "
            f"not {priors}; ask for fewer priors"
        )
    takes_all = not priors or max(map(len, tested)) == priors
    for turn in range(1 if takes_all else len(shortest)):
        gallery = [np.roll(pool, -turn)[:priors] for pool in pools]
        apart = [
            rows[~np.isin(recording[rows], recording[enrolled])]
            for rows, enrolled in zip(queries, gallery, strict=True)
        ]
        if any(map(len, apart)):
            yield gallery, np.concatenate(apart)
