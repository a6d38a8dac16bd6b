"""Open the datasets that a command or a function is given, and choose their rows and channels.

What a model was trained on, and which of a dataset's people it has met.

Train on several datasets at once: keep their people apart, and give their curves one form.
"""

import itertools
import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple, cast

import numpy as np

from treadid.datasets.format import Dataset, load_dataset
from treadid.datasets.options import Filtering
from treadid.datasets.public.downloads import Download, find_downloads
from treadid.datasets.selection import FaultHandler, Where, refuse, rows_where
from treadid.errors import DatasetError
from treadid.model.inputs import graph_inputs
from treadid.model.metadata import Inputs, ModelInfo
from treadid.scoring.accuracy import Rows
from treadid.scoring.weight import log_weights_of

DatasetLike = Dataset | str | os.PathLike[str]


def load_one(source: DatasetLike) -> Dataset:
    if isinstance(source, Dataset):
        return source
    if not isinstance(source, str | os.PathLike):
        raise DatasetError(f"a {type(source).__name__} is no dataset; give a Dataset or its file")
    return load_dataset(source)


class Selection(NamedTuple):
    whole: Dataset
    rows: Rows
    dataset: Dataset  # those rows of `whole`, with the chosen channels


def select(
    whole: Dataset, where: Where, channels: Sequence[str] = (), absent: FaultHandler = refuse
) -> Selection:
    rows = rows_where(whole, where, absent) if where else np.arange(len(whole))
    dataset = whole.with_channels(channels) if channels else whole
    return Selection(whole, rows, dataset.subset(rows) if where else dataset)


def load_all(
    sources: DatasetLike | Sequence[DatasetLike],
    where: Where,
    channels: Sequence[str],
    progress: Callable[[str], None],
    note: Callable[[str], None],
) -> Iterator[Dataset]:
    """Yield each dataset in turn. A folder gives every public download in it."""
    several: Sequence[Any] = sources if isinstance(sources, list | tuple) else [sources]
    if not (found := [one for source in several for one in _found_at(source)]):
        raise DatasetError("there is no dataset to train on; give one or more")
    # One of several datasets may well lack a value that the others have.
    absent = note if len(found) > 1 else refuse
    for source in found:
        if isinstance(source, Download):
            progress(f"importing {source.name}")
            yield select(_imported(source, note), where, channels, absent).dataset
        else:
            yield select(load_one(source), where, channels, absent).dataset


def _found_at(source: DatasetLike) -> Sequence[DatasetLike | Download]:
    if not (isinstance(source, str | os.PathLike) and Path(source).is_dir()):
        return [source]
    if not (downloads := find_downloads(Path(source))):
        raise DatasetError(
            f"{source} holds no GaitRec, Gutenberg or ForceID A. "
            "Turn your own recordings into a dataset first, with `treadid dataset`"
        )
    return downloads


def _imported(download: Download, note: Callable[[str], None]) -> Dataset:
    dataset = download.load()
    for text in dataset.notes:
        note(f"{download.name}: {text}")
    if dataset.excluded:
        note(
            f"{download.name}: {len(dataset.excluded):,} trials are left out, which "
            "`treadid dataset` lists."
        )
    return dataset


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
    return replace(dataset, body_weight_n=np.exp(log_weights_of(dataset)[0]))


def _columns(dataset: Dataset) -> dict[str, Any]:
    """Return what training reads of each row. A row without a recording is one of its own."""
    rows = np.arange(len(dataset))
    return {
        "person": dataset.person,
        "session": (0 * rows if dataset.session is None else dataset.session).astype(str),
        "recording": (rows if dataset.recording is None else dataset.recording).astype(str),
        "first_foot": dataset.first_foot,
    }
