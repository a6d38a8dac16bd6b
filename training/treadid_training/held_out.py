"""Keep some people out of training, and compare a new model with the shipped one on them."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from treadid.datasets.cells import UNLABELLED
from treadid.datasets.format import Dataset
from treadid.datasets.selection import folded_values
from treadid.errors import DatasetError, ModelError
from treadid.model.runtime import Model
from treadid.scoring.accuracy import PAPER_FOLD_SHARE, SMALLEST_FOLD
from treadid_training.evaluation import SHIPPED, Protocol
from treadid_training.folds import Fold
from treadid_training.measured import Measured
from treadid_training.splits import PAPERS, Split

ALL_QUERIES = "all"
# How a query may differ from its prior, and the label that tells.
CHANGES = {"other day": "day", "other shoes": "footwear", "other pace": "speed"}


class Finding(NamedTuple):
    dataset: str
    queries: str  # ALL_QUERIES, or one of CHANGES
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
    count = max(SMALLEST_FOLD, round(PAPER_FOLD_SHARE * len(people)))
    tested = np.isin(dataset.person, np.random.default_rng(seed).permutation(people)[:count])
    return dataset.subset(~tested), dataset.subset(tested)


def findings(
    model: Model, tests: Sequence[Dataset], seed: int, progress: Callable[[str], None]
) -> Iterator[Finding]:
    """Each dataset's held-out people are one gallery, with one prior each."""
    for dataset in tests:
        gallery = [Fold.of_everyone(dataset, seed)]
        for queries in (ALL_QUERIES, *CHANGES):
            progress(f"testing on {dataset.name}: {queries}")
            try:
                split = _across(dataset, CHANGES[queries]) if queries in CHANGES else PAPERS
                protocol = Protocol(dataset, gallery, 1, dataset.steps, split, seed)
                new = protocol.of_model(model, "the new model")
                shipped = protocol.of_model(Model.shipped(), SHIPPED)
            except (DatasetError, ModelError) as error:
                yield Finding(dataset.name, queries, None, str(error))
            else:
                yield Finding(dataset.name, queries, new.compare(shipped))


def warnings_of(found: Sequence[Finding]) -> list[str]:
    """Say what weakens the findings, and which datasets gave none."""
    warnings = []
    for finding in found:
        if finding.measured:
            warnings += [f"{finding.dataset}: {text}" for text in finding.measured.warnings]
        elif finding.queries == ALL_QUERIES:
            warnings.append(f"{finding.dataset} could not be tested: {finding.lack}")
    return list(dict.fromkeys(warnings))


def _across(dataset: Dataset, label: str) -> Split:
    """Enrol with the value that most people have, and query with every other."""
    try:
        values = folded_values(dataset, label)
    except DatasetError:
        raise DatasetError(f"{dataset.name} has no label {label!r}") from None
    known = values != UNLABELLED
    pairs = np.unique(np.column_stack([dataset.person, values])[known], axis=0)
    if len(pairs) == len(set(pairs[:, 0])):
        raise DatasetError(f"no held-out person of {dataset.name} has a second {label}")
    names, people = np.unique(pairs[:, 1], return_counts=True)
    usual = names[people == people.max()].tolist()
    return Split(label, enrol="preferred" if "preferred" in usual else usual[0])
