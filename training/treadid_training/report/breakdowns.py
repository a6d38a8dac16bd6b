"""Where the errors fall: by person, by any label, and by speed and footwear."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from treadid.datasets.cells import column_name
from treadid.datasets.format import Dataset
from treadid_training.figures import Figure, share_right
from treadid_training.measured import Measured
from treadid_training.report.page import ReportTable, Value

HARDEST = 20
SPEED_LETTERS = {"s": "slow", "p": "preferred", "f": "fast"}
SPEED_ORDER = {speed: index for index, speed in enumerate(SPEED_LETTERS.values())}
EVERY = ("all", "all")
PAIRED = "Where the interval of a difference holds zero, these people do not tell the two apart."


def by_person(evaluations: Sequence[Measured]) -> ReportTable:
    """The evaluations are pooled, and must be of one dataset."""
    dataset = evaluations[0].dataset
    query, _, predicted = _searches(evaluations)
    person = dataset.person[query]
    rows: list[dict[str, Any]] = []
    for name in np.unique(person):
        named, passes = predicted[person == name], dataset.person == name
        mistaken_for = Counter(named[named != name].tolist()).most_common(1)
        rows.append(
            {
                "Person": str(name),
                "Accuracy": Figure(100 * float(np.mean(named == name))),
                "Searches": len(named),
                "Most often taken for": mistaken_for[0][0] if mistaken_for else None,
                "Footwear": None if dataset.footwear is None else _listed(dataset.footwear[passes]),
            }
        )
    rows.sort(key=lambda row: row["Accuracy"].mean)
    note = f"{_described(evaluations)} Everyone is in the CSV file."
    return ReportTable("people", "Hardest people", note, rows, HARDEST)


def figure_rows(evaluation: Measured, name: str) -> list[dict[str, Value]]:
    """Return one row of figures or, with two models, one for each and one for the difference."""
    if not evaluation.against:
        return [{**evaluation.figures}]
    return [
        {"Model": name, **evaluation.figures},
        {"Model": evaluation.against.name, **evaluation.against.figures},
        {"Model": "Difference", **evaluation.differences},
    ]


def by_label(evaluation: Measured, label: str) -> ReportTable:
    rows: list[dict[str, Value]] = [
        {"Value": value, **row}
        for value, part in evaluation.by(label).items()
        for row in figure_rows(part, evaluation.name)
    ]
    note = f"{evaluation.conditions}. A row has the queries of one value."
    return ReportTable(f"by_{column_name(label)}", f"By {label}", note, rows)


def by_condition(
    evaluations: Sequence[Measured],
    published: Mapping[tuple[str, str], Figure] | None = None,
) -> ReportTable:
    """It has no rows unless there is one prior, and the dataset labels speed or footwear."""
    dataset = evaluations[0].dataset
    query, prior, predicted = _searches(evaluations)
    kinds = list(zip(_footwear(dataset, query, prior), _speeds(dataset, query, prior), strict=True))
    groups = sorted(set(kinds), key=lambda kind: (kind[0] != "same", kind[1]))
    labelled = evaluations[0].priors == 1 and groups != [EVERY]
    person = np.unique(dataset.person[query], return_inverse=True)[1]
    correct = predicted == dataset.person[query]
    rows: list[dict[str, Value]] = []
    for group in [*groups, EVERY] if labelled else []:
        chosen = np.array([group in (kind, EVERY) for kind in kinds])
        counts = [np.bincount(person, chosen & correct), np.bincount(person, chosen)]
        pooled = share_right([np.column_stack(counts)])
        rows.append(
            {
                "Footwear": group[0],
                "Speeds": group[1],
                "Searches": int(chosen.sum()),
                "Accuracy": Figure(pooled.mean, pooled.interval),
                "Published on the private set": (published or {}).get(group),
            }
        )
    note = f"{_described(evaluations)} A row compares a query with its own person's prior."
    note += " The paper pools its five networks." if published else ""
    return ReportTable("conditions", "Accuracy by speed and footwear", note, rows)


def _searches(evaluations: Sequence[Measured]) -> list[NDArray[Any]]:
    """Return the query's row, the prior's row and the name given, for every search."""
    folds = [trials for evaluation in evaluations for trials in evaluation.folds]
    columns = [(t.query_row, t.prior_row, t.people[t.predicted]) for t in folds]
    return [np.concatenate(column) for column in zip(*columns, strict=True)]


def _footwear(dataset: Dataset, query: NDArray[Any], prior: NDArray[Any]) -> list[str]:
    if dataset.same_footwear is not None and dataset.session is not None:
        # This knows of two pairs of one kind of shoe, which the `footwear` labels do not.
        same = dataset.same_footwear[query] | (dataset.session[query] == dataset.session[prior])
    elif dataset.footwear is not None:
        same = dataset.footwear[query] == dataset.footwear[prior]
    else:
        return [EVERY[0]] * len(query)
    return np.where(same, "same", "cross").tolist()


def _speeds(dataset: Dataset, query: NDArray[Any], prior: NDArray[Any]) -> list[str]:
    if dataset.speed is None:
        return [EVERY[1]] * len(query)
    labels = [str(speed).lower() for speed in dataset.speed]
    speed = np.array([SPEED_LETTERS.get(label, label) for label in labels])
    return [
        " / ".join(sorted(pair, key=lambda name: (SPEED_ORDER.get(name, len(SPEED_ORDER)), name)))
        for pair in zip(speed[query], speed[prior], strict=True)
    ]


def _listed(labels: NDArray[Any]) -> str:
    return ", ".join(dict.fromkeys(map(str, labels)))


def _described(evaluations: Sequence[Measured]) -> str:
    names = ", ".join(evaluation.name for evaluation in evaluations)
    return f"{evaluations[0].conditions}. All searches of {names}, pooled."
