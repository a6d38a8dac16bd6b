"""The Python API for research: building datasets, and embedding passes."""

import os
import warnings
from collections.abc import Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from treadid.api.walks import PathLike, Walks, iter_walks
from treadid.datasets import archive, sides
from treadid.datasets.format import Dataset, load_dataset
from treadid.datasets.importer import first_notes, import_dataset, note_unused_flags
from treadid.datasets.options import Filtering, ImportOptions, flags_in_signature, with_flags
from treadid.datasets.recording import Recording
from treadid.datasets.selection import Where, rows_where
from treadid.errors import DatasetError, ModelError
from treadid.files import refuse_overwriting, write_atomically
from treadid.gait.features import features_of
from treadid.gait.step import FEET, Pass
from treadid.model.runtime import Model, ModelLike, load_model
from treadid.recordings import ReadOptions

_EMBEDDINGS_VERSION = 1


@flags_in_signature
def build_dataset(
    source: PathLike | Iterable[tuple[Recording, Mapping[str, object]]],
    options: ReadOptions | None = None,
    *,
    pattern: str | None = None,
    single_steps: bool = False,
    threshold_n: float = Filtering.threshold_n,
    cutoff_hz: float = Filtering.cutoff_hz,
    moments_about: str | None = None,
    out: PathLike | None = None,
    measures: PathLike | None = None,
    curves: PathLike | None = None,
    draft_index_beside: PathLike | None = None,
    **flags: Any,
) -> Dataset:
    """Make a dataset. What gave no row is in its `excluded`. Its `notes` are also a warning.

    source: an index, or a folder that holds index.csv; a folder of recordings, with a `pattern`
        such as "{person}/{speed}_*.c3d"; a public dataset's folder; or pairs of a Recording and
        its labels, such as {"person": "P1", "load": "bag"}.
    single_steps: a row for each good step, rather than for each two in a row.
    threshold_n, cutoff_hz: the force that bounds a stance, and the low-pass filter's cut-off.
    moments_about: "plate" or "foot". By default the plate's centre, unless a file's is doubtful.
    out, measures, curves: write the .npz file, and CSV files of the measures and the curves.
    draft_index_beside: with a pattern, write an index to edit beside this path. By default `out`.
    The rest are the other flags of `treadid dataset`, such as rate=1000 or force_unit="lbf".

    Raises DatasetError.
    """
    options, preprocessing = with_flags(options, Filtering(threshold_n, cutoff_hz), flags)
    plan = ImportOptions(preprocessing, single_steps, moments_about)
    outputs = [
        (out, Dataset.save),
        (measures, Dataset.save_measures),
        (curves, Dataset.save_curves),
    ]
    if isinstance(source, str | os.PathLike):
        path = Path(source)
        refuse_overwriting([Path(file) for file, _ in outputs if file], [path], DatasetError)
        beside = draft_index_beside or out
        dataset = import_dataset(path, options, plan, pattern, Path(beside) if beside else None)
        name = (path.resolve().parent if path.stem == "index" else path.resolve()).stem
        dataset = replace(dataset, name=name)
    else:
        dataset = replace(archive.import_recordings(source, plan), name="recordings")
        dataset = note_unused_flags(options, dataset)
    for file, save in outputs:
        if file:
            save(dataset, file)
    if dataset.notes:
        warnings.warn("\n".join(first_notes(dataset, "the dataset's .notes")), stacklevel=2)
    return dataset


def embed(
    walks: Walks | Dataset,
    model: ModelLike | None = None,
    *,
    out: PathLike | None = None,
    where: Where = (),
    options: ReadOptions | None = None,
) -> NDArray[np.float32]:
    """Return (rows, dimensions): a row for each pass or lone step, or for each of a dataset's.

    model: an .onnx file or what `train` made; by default the shipped model.
    out, where: for a dataset or its .npz file, write the embeddings with their labels, and use
        only some rows.

    Raises ModelError.
    """
    loaded = load_model(model)
    files = [Path(given) for given in (walks, model) if isinstance(given, str | os.PathLike)]
    refuse_overwriting([Path(out)] if out else [], files)
    if isinstance(walks, str | os.PathLike) and Path(walks).suffix.lower() == ".npz":
        walks = load_dataset(walks)
    if isinstance(walks, Dataset):
        dataset = walks.subset(rows_where(walks, where)) if where else walks
        embeddings = _embed_rows(dataset, loaded)
        if out:
            about: dict[str, Any] = {"version": _EMBEDDINGS_VERSION, "model": loaded.hash}
            about |= dataset.columns()
            with write_atomically(Path(out)) as file:
                np.savez(file, embeddings=embeddings, **about)
        return embeddings
    if out or where:
        raise DatasetError("`out` and `where` need a dataset; make one with `build_dataset`")
    passes = (result for result in iter_walks(walks, options) if isinstance(result, Pass))
    if not (embedded := [_embed_pass(pass_, loaded) for pass_ in passes]):
        raise ModelError("there is no good step to embed. A Recording's steps say why")
    return np.concatenate(embedded)


def _embed_rows(dataset: Dataset, model: Model) -> NDArray[np.float32]:
    if dataset.steps == 2:
        return model.embed(dataset)
    # A dataset of single steps is embedded a foot at a time, and then put back in its order.
    rows = {foot: np.flatnonzero(sides.stored_as(dataset, foot)) for foot in FEET}
    by_foot = [model.embed(dataset.subset(own), foot) for foot, own in rows.items() if len(own)]
    return np.concatenate(by_foot)[np.argsort(np.concatenate(list(rows.values())))]


def _embed_pass(pass_: Pass, model: Model) -> NDArray[np.float32]:
    whole = tuple(step for step in pass_.steps if step.whole)
    foot = whole[0].side if len(whole) == 1 else None
    return model.embed(features_of([Pass(whole)], model.frames), foot)
