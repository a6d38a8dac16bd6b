"""The data that is trained or tested on: loading it, combining datasets, and holding people out.

It also records which data a model was trained on, so that an evaluation can recognise it.
"""

import itertools
import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, NamedTuple, cast

import numpy as np
from numpy.typing import NDArray

from treadid.datasets.format import Dataset, load_dataset
from treadid.datasets.public.downloads import Download, find_downloads
from treadid.datasets.selection import FaultHandler, Where, refuse, rows_where
from treadid.errors import DatasetError
from treadid.model.inputs import graph_inputs
from treadid.model.metadata import Inputs, ModelInfo, Preprocessing
from treadid.scoring.accuracy import Rows
from treadid.scoring.weight import log_weights_of
from treadid_training.progress import Progress

DatasetLike = Dataset | str | os.PathLike[str]

_VALIDATION_SHARE = 1 / 6  # of the training people
_FEWEST_VALIDATION_PEOPLE = 2
FEWEST_TRAINING_PEOPLE = 2 * _FEWEST_VALIDATION_PEOPLE  # half to fit to, and half to validate on
_EXAMPLE_PASSES = 6


# Loading


class Selection(NamedTuple):
    """A dataset, and what is left of it after `--where` and `--channel`."""

    whole: Dataset
    rows: Rows
    dataset: Dataset  # those rows of `whole`, with the chosen channels


def load(
    source: DatasetLike, where: Where, channels: Sequence[str] = (), absent: FaultHandler = refuse
) -> Selection:
    """Open one dataset, and select its rows and channels.

    `absent` is told of each value in `where` that no row has.
    """
    if not isinstance(source, Dataset | str | os.PathLike):
        raise DatasetError(f"a {type(source).__name__} is no dataset; give a Dataset or its file")
    whole = source if isinstance(source, Dataset) else load_dataset(source)
    rows = rows_where(whole, where, absent) if where else np.arange(len(whole))
    dataset = whole.with_channels(channels) if channels else whole
    return Selection(whole, rows, dataset.subset(rows) if where else dataset)


def load_all(
    sources: DatasetLike | Sequence[DatasetLike],
    where: Where,
    channels: Sequence[str],
    progress: Progress,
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
            yield load(_imported(source, note), where, channels, absent).dataset
        else:
            yield load(source, where, channels, absent).dataset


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


# Combining several datasets


def with_distinct_people(datasets: Sequence[Dataset]) -> tuple[list[Dataset], list[str]]:
    """Prefix each dataset's names with its number, since every lab has a subject 1.

    Also returns a warning for each two datasets whose shared names may be the same people.
    """
    warnings = []
    for one, other in itertools.combinations(datasets, 2):
        if np.isin(_first_fingerprints(one), other.fingerprints()).any():
            raise DatasetError(f"{one.name} and {other.name} hold the same passes; give only one")
        shared = np.intersect1d(one.people, other.people).tolist()
        # Plain numbers need no warning, since nobody expects them to mean the same in two labs.
        if names := [name for name in shared if not name.isdecimal()]:
            warnings.append(
                f"{one.name} and {other.name} share {len(names)} names, such as {names[0]}, which "
                "are taken for different people. If they are the same, make one dataset of both."
            )
    if len(datasets) == 1:
        return list(datasets), warnings
    renamed = [
        replace(dataset, person=np.strings.add(f"{number}/", dataset.person))
        for number, dataset in enumerate(datasets)
    ]
    return renamed, warnings


def combined(datasets: Sequence[Dataset], most_frames: int | None = None) -> Dataset:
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
    inputs = inputs_of(
        datasets[0],
        channels=channels,
        frames=min(frames, most_frames or frames),
        unit="N" if in_newtons else "BW",
    )
    notes, curves = [], []
    for dataset in datasets:
        if lost := [name for name in dataset.channels if name not in channels]:
            notes.append(f"{' '.join(lost)} of {dataset.name} is left out, as another lacks it.")
        if dataset.unit == "N" and not in_newtons and dataset.body_weight_n is None:
            notes.append(f"{dataset.name} has no body weights, so they are estimated from Fz.")
            dataset = _with_estimated_weights(dataset)
        curves.append(graph_inputs(inputs, dataset)["curves"])
    each = [_training_columns(dataset) for dataset in datasets]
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


def _with_estimated_weights(dataset: Dataset) -> Dataset:
    if "Fz" not in dataset.channels:
        raise DatasetError(f"{dataset.name} has neither body weights nor Fz; add body_weight_n")
    return replace(dataset, body_weight_n=np.exp(log_weights_of(dataset)[0]))


def _training_columns(dataset: Dataset) -> dict[str, Any]:
    """Return the labels that training reads.

    Unlabelled rows count as one session, and each of them as a recording of its own.
    """
    rows = np.arange(len(dataset))
    return {
        "person": dataset.person,
        "session": (0 * rows if dataset.session is None else dataset.session).astype(str),
        "recording": (rows if dataset.recording is None else dataset.recording).astype(str),
        "first_foot": dataset.first_foot,
    }


# Holding people out


def draw_people(
    people: NDArray[Any],
    seed: int,
    share: float = _VALIDATION_SHARE,
    fewest: int = _FEWEST_VALIDATION_PEOPLE,
) -> NDArray[Any]:
    """Draw a share of the distinct names at random. The defaults draw the validation people."""
    shuffled = np.random.default_rng(seed).permutation(np.unique(people))
    return shuffled[: max(fewest, round(share * len(shuffled)))]


def split_off(dataset: Dataset, people: NDArray[Any]) -> tuple[Dataset, Dataset]:
    """Return the passes of everyone else, and those of `people`."""
    theirs = np.isin(dataset.person, people)
    return dataset.subset(~theirs), dataset.subset(theirs)


def split_validation(
    dataset: Dataset, seed: int, people: NDArray[Any] | None = None
) -> tuple[Dataset, Dataset]:
    """Return the passes to fit to, and the passes to validate on. No one is in both.

    The validation people are `people`, or else are drawn from those with two passes or more. They
    show when to stop training, and how high strangers score.
    """
    names, passes = np.unique(dataset.person, return_counts=True)
    repeated = names[passes > 1]
    if len(repeated) < FEWEST_TRAINING_PEOPLE:
        raise DatasetError(
            f"too few people to train on: {len(repeated)} with two passes or more; "
            f"fitting and validating need {FEWEST_TRAINING_PEOPLE}"
        )
    return split_off(dataset, draw_people(repeated, seed) if people is None else people)


# What a model records of its data


def inputs_of(dataset: Dataset, **changes: object) -> Inputs:
    """Describe a network that reads the dataset's channels, frames and unit, but for `changes`."""
    as_stored = {"channels": dataset.channels, "frames": dataset.frames, "unit": dataset.unit}
    return Inputs.model_validate(as_stored | changes)


def preprocessing_of(datasets: Sequence[Dataset]) -> Preprocessing:
    """Return the stance threshold and filter. A model states one, so the datasets must agree."""
    stated = {dataset.preprocessing: dataset.name for dataset in datasets if dataset.preprocessing}
    if len(stated) > 1:
        made = " and ".join(f"{name} has {filtering}" for filtering, name in stated.items())
        raise DatasetError(f"{made}; make the datasets with the same --threshold and --cutoff")
    return Preprocessing(**asdict(next(iter(stated)))) if stated else Preprocessing()


def example_of(dataset: Dataset) -> Dataset:
    """Return a few passes from all through the dataset, to check an export on."""
    return dataset.subset(np.linspace(0, len(dataset) - 1, _EXAMPLE_PASSES).astype(int))


def provenance(datasets: Sequence[Dataset], start: ModelInfo | None = None) -> dict[str, Any]:
    """Return a model's `trained_on`. A fine-tuned model keeps the fingerprints of its `start`."""
    by_person = [_first_fingerprints(dataset) for dataset in datasets]
    fingerprints = set(_stored_fingerprints(start) if start else ()).union(*by_person)
    return {
        "dataset": " + ".join(dataset.name for dataset in datasets),
        "people": sum(map(len, by_person)),
        "passes": sum(map(len, datasets)),
        "simulated": any(dataset.simulated for dataset in datasets),
        "fingerprints": " ".join(sorted(fingerprints)),
    }


def people_trained_on(info: ModelInfo, dataset: Dataset) -> list[str]:
    """Return the dataset's people whom a model is known to have been trained on."""
    return sorted(set(dataset.person[np.isin(dataset.fingerprints(), _stored_fingerprints(info))]))


def _first_fingerprints(dataset: Dataset) -> list[str]:
    """Return the hash of each person's first pass, which is enough to recognise the data."""
    return dataset.subset(np.unique(dataset.person, return_index=True)[1]).fingerprints().tolist()


def _stored_fingerprints(info: ModelInfo) -> list[str]:
    return cast(str, info.trained_on.get("fingerprints", "")).split()
