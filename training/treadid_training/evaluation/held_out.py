"""For `train --report`: compares the new model with the shipped one, on held-out people."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np

from treadid.datasets.format import Dataset
from treadid.datasets.labels import UNLABELLED
from treadid.datasets.selection import folded_values
from treadid.errors import DatasetError, ModelError
from treadid.model.runtime import Model
from treadid.scoring.accuracy import PAPER_FOLD_SHARE, SMALLEST_FOLD
from treadid_training.data import draw_people, split_off
from treadid_training.evaluation.folds import PAPER_SPLIT, Fold, Split
from treadid_training.evaluation.protocol import Protocol
from treadid_training.evaluation.results import Measured
from treadid_training.evaluation.systems import FinishedModel
from treadid_training.progress import Progress

_ALL_QUERIES = "all"
# The ways in which a query may differ from the enrolled pass, each with the label that shows it.
_CHANGES = {"other day": "day", "other shoes": "footwear", "other pace": "speed"}


class Finding(NamedTuple):
    """The comparison on one dataset, for one kind of query."""

    dataset: str
    queries: str  # _ALL_QUERIES, or one of _CHANGES
    measured: Measured | None  # with the shipped model as its `against`
    lack: str = ""  # why nothing was measured


def hold_out(dataset: Dataset, seed: int) -> tuple[Dataset, Dataset]:
    """Return the passes to train on, and those to test on. No one is in both."""
    people = dataset.people
    if len(people) < 2 * SMALLEST_FOLD:
        raise DatasetError(
            f"{dataset.name} has {len(people)} people, and a report needs {2 * SMALLEST_FOLD} so "
            "as to hold some out; train without one"
        )
    return split_off(dataset, draw_people(people, seed, PAPER_FOLD_SHARE, SMALLEST_FOLD))


def compare_with_shipped(
    model: Model, dataset: Dataset, seed: int, progress: Progress
) -> Iterator[Finding]:
    """Yield a finding for each kind of query. The people form one gallery, of one pass each."""
    protocol = Protocol(dataset, [Fold.of_everyone(dataset, seed)], 1, dataset.steps, seed=seed)
    models = FinishedModel("the new model", model), FinishedModel.shipped()
    embedded = cache(FinishedModel.embed)  # every kind of query searches the same embeddings
    for queries in (_ALL_QUERIES, *_CHANGES):
        progress(f"testing on {dataset.name}: {queries}")
        try:
            split = _across(dataset, _CHANGES[queries]) if queries in _CHANGES else PAPER_SPLIT
            searches = replace(protocol, split=split)
            new, shipped = (searches.measure(embedded(one, protocol)) for one in models)
        except (DatasetError, ModelError) as error:
            yield Finding(dataset.name, queries, None, str(error))
        else:
            yield Finding(dataset.name, queries, new.compare(shipped))


def warnings_of(found: Sequence[Finding]) -> list[str]:
    """Return the findings' warnings, and one for each dataset that could not be tested."""
    warnings = []
    for finding in found:
        if finding.measured:
            warnings += [f"{finding.dataset}: {text}" for text in finding.measured.warnings]
        elif finding.queries == _ALL_QUERIES:
            warnings.append(f"{finding.dataset} could not be tested: {finding.lack}")
    return list(dict.fromkeys(warnings))


def _across(dataset: Dataset, label: str) -> Split:
    """Return the split that enrols with the label's commonest value, and queries with the rest."""
    try:
        values = folded_values(dataset, label)
    except DatasetError:
        raise DatasetError(f"{dataset.name} has no label {label!r}") from None
    known = values != UNLABELLED
    # Each distinct (person, value). If no person is in two of them, no one has a second value.
    pairs = np.unique(np.column_stack([dataset.person, values])[known], axis=0)
    if len(pairs) == len(set(pairs[:, 0])):
        raise DatasetError(f"no held-out person of {dataset.name} has a second {label}")
    names, people = np.unique(pairs[:, 1], return_counts=True)
    usual = names[people == people.max()].tolist()
    return Split(label, enrol="preferred" if "preferred" in usual else usual[0])
