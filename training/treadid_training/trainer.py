"""Runs any recipe from start to end: checks the request, trains, and keeps a checkpoint."""

import dataclasses
import hashlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch

from treadid.datasets.format import Dataset
from treadid.errors import ModelError, TreadidError
from treadid.model.metadata import ModelInfo
from treadid_training.checkpoint import Checkpoint, load_checkpoint
from treadid_training.data import example_of, preprocessing_of, provenance, with_distinct_people
from treadid_training.recipes.interface import Run, Trained, recipe_named
from treadid_training.recipes.own_network import COPIED_FOR_TRAINING

# These only say when to stop, so a run may be resumed with other values of them.
_STOPPING_SETTINGS = ("epochs", "patience")


def train(
    datasets: Sequence[Dataset], run: Run, path: Path | None = None, for_export: bool = False
) -> Checkpoint:
    """Train a recipe. With `path`, keep a checkpoint there, and resume the one that is there.

    `for_export` adds the network's ONNX graph to the checkpoint.
    """
    run.check(min(dataset.steps for dataset in datasets))
    run = dataclasses.replace(run, device=choose_device(run.device))
    settings = run.all_settings
    identity = {  # what a checkpoint must share with this run, to be resumed
        "recipe": run.recipe,
        "network": None if run.own is None else hashlib.sha256(repr(run.own).encode()).hexdigest(),
        "dataset": path and " ".join(dataset.digest() for dataset in datasets),
        "seed": run.seed,
        "--from": run.start and run.start.info.model_dump_json(),
        **{name: value for name, value in settings.items() if name not in _STOPPING_SETTINGS},
    }
    record = provenance(datasets, run.start.info if run.start else None)
    preprocessing = preprocessing_of(datasets)
    datasets, notes = with_distinct_people(datasets)
    datasets = [_as_passes(dataset) if dataset.steps == 1 else dataset for dataset in datasets]
    examples = [example_of(dataset) for dataset in datasets]

    def try_export(untrained: Trained) -> None:
        """Export a user's network first, so that it fails now and not after hours of training."""
        run.progress("trying the export")
        Checkpoint(untrained, _best_example(examples, untrained.info), identity).export()

    def save(trained: Trained) -> Checkpoint:
        """Note what the network was trained on, and write its checkpoint if there is a path."""
        trained_on = {**trained.info.trained_on, **record, "seed": run.seed, "settings": settings}
        trained.info = trained.info.model_copy(
            update={"trained_on": trained_on, "preprocessing": preprocessing}
        )
        trained.notes = (*notes, *trained.notes, *_moment_warnings(datasets, trained.info))
        checkpoint = Checkpoint(trained, _best_example(examples, trained.info), identity)
        if path:
            checkpoint.save(path)
        return checkpoint

    if for_export and run.own is not None:
        COPIED_FOR_TRAINING.add(run.own)
        run = dataclasses.replace(run, begin=try_export)
    if path:
        run = dataclasses.replace(run, resume=_state_to_resume(path, identity, run), save=save)
    checkpoint = save(recipe_named(run.recipe).train(datasets, run))
    if for_export:
        run.progress("exporting")
        checkpoint = checkpoint.traced()
        if path:
            checkpoint.save(path)
    return checkpoint


def choose_device(name: str) -> str:
    """Return the device that `--device` means. Raises TreadidError if torch cannot use it."""
    if name == "auto":
        return "cuda" if torch.cuda.is_available() else "cpu"
    try:
        torch.zeros(1, device=name).item()
    except (RuntimeError, AssertionError, ImportError) as error:
        raise TreadidError(
            f"torch cannot use the device {name!r}; try auto, cpu or cuda"
        ) from error
    return name


def _state_to_resume(path: Path, identity: dict[str, Any], run: Run) -> Trained | None:
    """Load the checkpoint at `path`, if any. Raises ModelError if it is from another run."""
    if not path.exists():
        return None
    earlier = load_checkpoint(path, run.own)
    for name, value in identity.items():
        if earlier.identity.get(name) != value:
            raise ModelError(
                f"{path} is from a run with another {name.replace('_', ' ')}; "
                "choose another --out, or delete it to start again"
            )
    return earlier.trained


def _as_passes(steps: Dataset) -> Dataset:
    """Pair single steps into passes: a person's n-th left step with their n-th right.

    The foot with fewer steps repeats them. A right step is stored mirrored, so a person who has
    steps of only one foot can use those for both.
    """
    pairs = []
    for person in steps.people:
        own = np.flatnonzero(steps.person == person)
        is_left = np.isnan(steps.curves[own, 1, 0, 0])
        feet = [rows if len(rows) else own for rows in (own[is_left], own[~is_left])]
        pairs.append(np.column_stack([np.resize(rows, max(map(len, feet))) for rows in feet]))
    rows = np.concatenate(pairs)
    return dataclasses.replace(
        steps.subset(rows[:, 0]),
        curves=np.nansum(steps.curves, axis=1)[rows],
        stance_s=None if steps.stance_s is None else np.nansum(steps.stance_s, axis=1)[rows],
        first_foot=None,
    )


def _best_example(examples: Sequence[Dataset], info: ModelInfo) -> Dataset:
    """Return the example with the most channels, among those in the model's unit if any are."""
    usable = [example for example in examples if info.inputs.unit in ("any", example.unit)]
    return max(usable or examples, key=lambda example: len(example.channels))


def _moment_warnings(datasets: Sequence[Dataset], info: ModelInfo) -> list[str]:
    """Warn of a model that needs moments, if it learnt them about another origin than a door's.

    Moments are optional for `default`, which reads them in a way that no origin changes.
    """
    needs_moments = not {"Mx", "My", "Mz"}.isdisjoint(info.inputs.channels)
    return [
        f"{dataset.name} has its moments about each foot, and a door has them about the plate's "
        "centre. For a door, leave Mx, My and Mz out with --channel."
        for dataset in datasets
        if needs_moments and dataset.moments_about == "foot"
    ]
