"""Train on several datasets at once: keep their people apart, and give their curves one form."""

import itertools
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from treadid.datasets.format import Dataset
from treadid.datasets.preprocessing import Filtering
from treadid.errors import DatasetError
from treadid.model.inputs import graph_inputs
from treadid.model.metadata import Inputs
from treadid.scoring.weight import weights_of
from treadid_training.provenance import first_fingerprints


def kept_apart(datasets: Sequence[Dataset]) -> tuple[list[Dataset], list[str]]:
    """Give each dataset's people names of their own, since every lab has a subject 1.

    Also returns what the user should know of that.
    """
    notes = []
    for one, other in itertools.combinations(datasets, 2):
        if np.isin(first_fingerprints(one), other.fingerprints()).any():
            raise DatasetError(f"{one.name} and {other.name} hold the same passes; give only one")
        shared = np.intersect1d(one.people, other.people).tolist()
        # Nobody would take two labs' subject numbers for the same people.
        if names := [name for name in shared if not name.isdecimal()]:
            notes.append(
                f"{one.name} and {other.name} share {len(names)} names, such as {names[0]}, which "
                "are taken for different people. If they are the same, make one dataset of both."
            )
    if len(datasets) == 1:
        return list(datasets), notes
    renamed = [
        replace(dataset, person=np.strings.add(f"{number}/", dataset.person))
        for number, dataset in enumerate(datasets)
    ]
    return renamed, notes


def shared_filtering(datasets: Sequence[Dataset]) -> Filtering | None:
    """A model states one threshold and filter, so datasets that state theirs must agree."""
    stated = {dataset.preprocessing: dataset.name for dataset in datasets if dataset.preprocessing}
    if len(stated) > 1:
        made = " and ".join(f"{name} has {filtering}" for filtering, name in stated.items())
        raise DatasetError(f"{made}; make the datasets with the same --threshold and --cutoff")
    return next(iter(stated), None)


def pooled(datasets: Sequence[Dataset], most_frames: int | None = None) -> Dataset:
    """Return one dataset, with the channels that all have and the fewest frames that any has.

    Its notes say what was lost or estimated.
    """
    if len(datasets) == 1:
        return replace(datasets[0], notes=())
    channels = [name for name in datasets[0].channels if all(name in d.channels for d in datasets)]
    if not channels:
        raise DatasetError("the datasets share no channel; try the `default` recipe, or fewer")
    in_newtons = all(d.unit == "N" or d.body_weight_n is not None for d in datasets)
    frames = min(dataset.frames for dataset in datasets)
    inputs = Inputs.model_validate(
        {
            "channels": channels,
            "frames": min(frames, most_frames or frames),
            "unit": "N" if in_newtons else "BW",
        }
    )
    notes, curves = [], []
    for dataset in datasets:
        if lost := [name for name in dataset.channels if name not in channels]:
            notes.append(f"{' '.join(lost)} of {dataset.name} is left out, as another lacks it.")
        if dataset.unit == "N" and not in_newtons and dataset.body_weight_n is None:
            notes.append(f"{dataset.name} has no body weights, so they are estimated from Fz.")
            dataset = _weighed(dataset)
        curves.append(graph_inputs(inputs, dataset)["curves"])
    each = [_columns(dataset) for dataset in datasets]
    columns: dict[str, Any] = {
        key: np.concatenate([own[key] for own in each])
        for key in each[0]
        if all(own[key] is not None for own in each)
    }
    return Dataset(
        curves=np.concatenate(curves),
        channels=inputs.channels,
        unit=inputs.unit,
        name=" + ".join(dataset.name for dataset in datasets),
        notes=notes,
        **columns,
    )


def _weighed(dataset: Dataset) -> Dataset:
    if "Fz" not in dataset.channels:
        raise DatasetError(f"{dataset.name} has neither body weights nor Fz; add body_weight_n")
    return replace(dataset, body_weight_n=np.exp(weights_of(dataset)[0]))


def _columns(dataset: Dataset) -> dict[str, Any]:
    """Return what training reads of each row. A row without a recording is one of its own."""
    rows = np.arange(len(dataset))
    return {
        "person": dataset.person,
        "session": (0 * rows if dataset.session is None else dataset.session).astype(str),
        "recording": (rows if dataset.recording is None else dataset.recording).astype(str),
        "first_foot": dataset.first_foot,
    }
