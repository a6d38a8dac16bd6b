"""What a model was trained on, and which of a dataset's people it has met."""

from collections.abc import Sequence
from typing import Any, cast

import numpy as np

from treadid.datasets.format import Dataset
from treadid.model.metadata import ModelInfo


def provenance(datasets: Sequence[Dataset], start: ModelInfo | None = None) -> dict[str, Any]:
    by_person = [first_fingerprints(dataset) for dataset in datasets]
    fingerprints = set(_fingerprints(start) if start else ()).union(*by_person)
    return {
        "dataset": " + ".join(dataset.name for dataset in datasets),
        "people": sum(map(len, by_person)),
        "passes": sum(map(len, datasets)),
        "simulated": any(dataset.simulated for dataset in datasets),
        "fingerprints": " ".join(sorted(fingerprints)),
    }


def first_fingerprints(dataset: Dataset) -> list[str]:
    """Identify one pass of each person, which is enough to know the data again."""
    return dataset.subset(np.unique(dataset.person, return_index=True)[1]).fingerprints().tolist()


def people_trained_on(info: ModelInfo, dataset: Dataset) -> list[str]:
    """Return the dataset's people that a model is known to have met."""
    return sorted(set(dataset.person[np.isin(dataset.fingerprints(), _fingerprints(info))]))


def _fingerprints(info: ModelInfo) -> list[str]:
    return cast(str, info.trained_on.get("fingerprints", "")).split()
