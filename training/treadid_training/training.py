"""Run any recipe: check the request, record what it was trained on, keep a checkpoint."""

import dataclasses
import hashlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch

from treadid.datasets.format import Dataset
from treadid.errors import ModelError, TreadidError
from treadid.model.metadata import ModelInfo, Preprocessing
from treadid_training.checkpoint import Checkpoint, load_checkpoint
from treadid_training.data import kept_apart, provenance, shared_filtering
from treadid_training.own_models import COPIED_FOR_TRAINING
from treadid_training.runs import Run, check_run, recipe_named
from treadid_training.trained import Trained

EXAMPLE_PASSES = 6
# These only say when to stop, so a run may be resumed with others.
STOPPING_SETTINGS = ("epochs", "patience")


def train(
    datasets: Sequence[Dataset], run: Run, path: Path | None = None, for_export: bool = False
) -> Checkpoint:
    """Train a recipe. With `path`, keep a checkpoint there, and resume the one that is there.

    `for_export` adds the network's graph to the checkpoint.
    """
    recipe = recipe_named(run.recipe)
    check_run(run, min(dataset.steps for dataset in datasets))
    run = dataclasses.replace(run, device=choose_device(run.device))
    settings = {**recipe.DEFAULTS, **run.settings}
    identity = {
        "recipe": run.recipe,
        "network": None if run.own is None else _described(run.own),
        "dataset": path and " ".join(dataset.digest() for dataset in datasets),
        "seed": run.seed,
        "--from": run.start and run.start.info.model_dump_json(),
        **{name: value for name, value in settings.items() if name not in STOPPING_SETTINGS},
    }
    record = provenance(datasets, run.start.info if run.start else None)
    preprocessing = preprocessing_of(datasets)
    datasets, notes = kept_apart(datasets)
    datasets = [_paired(dataset) if dataset.steps == 1 else dataset for dataset in datasets]
    examples = [example_of(dataset) for dataset in datasets]

    def try_export(untrained: Trained) -> None:
        """A researcher's network that ONNX cannot hold is refused now, not hours later."""
        run.progress("trying the export")
        Checkpoint(untrained, _fullest(examples, untrained.info), identity).export()

    def keep(trained: Trained) -> Checkpoint:
        trained_on = {**trained.info.trained_on, **record, "seed": run.seed, "settings": settings}
        trained.info = trained.info.model_copy(
            update={"trained_on": trained_on, "preprocessing": preprocessing}
        )
        trained.notes = (*notes, *trained.notes, *moment_cautions(datasets, trained.info))
        checkpoint = Checkpoint(trained, _fullest(examples, trained.info), identity)
        if path:
            checkpoint.save(path)
        return checkpoint

    if for_export and run.own is not None:
        COPIED_FOR_TRAINING.add(run.own)
        run = dataclasses.replace(run, begin=try_export)
    if path:
        run = dataclasses.replace(run, resume=_earlier_state(path, identity, run), save=keep)
    checkpoint = keep(recipe.train(datasets, run))
    if for_export:
        run.progress("exporting")
        checkpoint = checkpoint.traced()
        if path:
            checkpoint.save(path)
    return checkpoint


def preprocessing_of(datasets: Sequence[Dataset]) -> Preprocessing:
    filtering = shared_filtering(datasets)
    return Preprocessing(**dataclasses.asdict(filtering)) if filtering else Preprocessing()


def moment_cautions(datasets: Sequence[Dataset], info: ModelInfo) -> list[str]:
    """The `default` recipe reads moments only in a way that no origin changes."""
    reads_moments = not {"Mx", "My", "Mz"}.isdisjoint(info.inputs.channels)
    return [
        f"{dataset.name} has its moments about each foot, and a door has them about the plate's "
        "centre. For a door, leave Mx, My and Mz out with --channel."
        for dataset in datasets
        if reads_moments and dataset.moments_about == "foot"
    ]


def example_of(dataset: Dataset) -> Dataset:
    return dataset.subset(np.linspace(0, len(dataset) - 1, EXAMPLE_PASSES).astype(int))


def _fullest(examples: Sequence[Dataset], info: ModelInfo) -> Dataset:
    """Of the examples in the model's unit, return the one that tries most of its channels."""
    usable = [example for example in examples if info.inputs.unit in ("any", example.unit)]
    return max(usable or examples, key=lambda example: len(example.channels))


def _described(network: torch.nn.Module) -> str:
    return hashlib.sha256(repr(network).encode()).hexdigest()


def _paired(steps: Dataset) -> Dataset:
    """Make passes of single steps: a person's n-th left foot with their n-th right.

    The rarer foot is used again. The right is stored mirrored, so either can stand for the other.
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


def choose_device(name: str) -> str:
    if name == "auto":
        return "cuda" if torch.cuda.is_available() else "cpu"
    try:
        torch.zeros(1, device=name).item()
    except (RuntimeError, AssertionError, ImportError) as error:
        raise TreadidError(
            f"torch cannot use the device {name!r}; try auto, cpu or cuda"
        ) from error
    return name


def _earlier_state(path: Path, identity: dict[str, Any], run: Run) -> Trained | None:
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
