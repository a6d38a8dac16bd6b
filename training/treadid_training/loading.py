"""Open the datasets that a command or a function is given, and choose their rows and channels."""

import os
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from treadid.datasets.downloads import Download, find_downloads
from treadid.datasets.format import Dataset, load_dataset
from treadid.datasets.selection import Complaint, Where, refuse, rows_where
from treadid.errors import DatasetError
from treadid.scoring.protocol import Rows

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
    whole: Dataset, where: Where, channels: Sequence[str] = (), absent: Complaint = refuse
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
