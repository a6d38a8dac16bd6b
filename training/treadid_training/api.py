"""`treadid.train` and `treadid.evaluate`, which the commands call too.

Nothing here imports torch until it is needed, so `help(treadid)` works without the extra.
"""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from treadid.api.research import ModelLike, load_model
from treadid.datasets.format import Dataset, load_dataset
from treadid.errors import TreadidError
from treadid.files import write_atomically
from treadid.model.runtime import TRUSTED_PEOPLE, Model
from treadid_training.measured import Measured
from treadid_training.methods import methods_of
from treadid_training.recipes import RECIPES
from treadid_training.splits import Split

if TYPE_CHECKING:
    import matplotlib.axes
    import matplotlib.figure

    from treadid_training.checkpoint import Checkpoint
    from treadid_training.trained import Epoch

__all__ = ["Evaluation", "Training", "evaluate", "train"]

PathLike = str | os.PathLike[str]
Progress = Callable[[str], None]

MODEL_FILE = "model.onnx"


@dataclass(frozen=True, eq=False, repr=False)
class Training:
    """The result of `train`. Give it to `evaluate` or `embed`, or `save` it for a door."""

    model: Model
    history: "list[Epoch]"  # training_loss, validation_loss, validation_rank1; none for `linear`
    export_error: float  # the most that an embedding differs from torch's, as a share of its length

    @classmethod
    def of(cls, checkpoint: "Checkpoint", int8: bool = False) -> "Training":
        exported = checkpoint.export(int8)
        return cls(exported.model, checkpoint.trained.history, exported.error)

    @property
    def recipe(self) -> str:
        return self.model.info.recipe

    @property
    def warnings(self) -> list[str]:
        if (people := self.model.info.prior.people) >= TRUSTED_PEOPLE:
            return []
        return [
            f"it was checked on only {people} held-out people, so a small gallery may name "
            "strangers far more often than you set. Train on more people before a door uses it."
        ]

    def save(self, path: PathLike) -> None:
        """Write the model as an .onnx file."""
        with write_atomically(Path(path)) as file:
            file.write(self.model.content)

    def __repr__(self) -> str:
        epochs = f" after {len(self.history)} epochs" if self.history else ""
        summary = f"{self.recipe}{epochs}, {len(self.model.content) / 1e6:.1f} MB"
        return "\n".join([f"Training: {summary}", *(f"Warning: {text}" for text in self.warnings)])


class Evaluation(Measured):
    """The result of `evaluate`: figures in percent, every score, and ways to present them."""

    @property
    def methods(self) -> str:
        """A paragraph for a paper."""
        return methods_of(self)

    def plot_det(
        self, path: PathLike | None = None, axes: "matplotlib.axes.Axes | None" = None
    ) -> "matplotlib.figure.Figure":
        """Draw `det` with its 95% band, on new axes or on yours, and save it if given a path."""
        from treadid_training.report.plots import det_figure

        return det_figure(self, None if path is None else Path(path), axes)

    def save_report(self, folder: PathLike, by: Sequence[str] = ()) -> Path:
        """Write report.html and its CSV files, with a table for each label in `by`."""
        from treadid_training.report.single import write_evaluation_report

        return write_evaluation_report(self, Path(folder), _several(by))


def train(
    dataset: Dataset | PathLike,
    recipe: str | None = None,
    out: PathLike | None = None,
    *,
    start: PathLike | None = None,
    channels: Sequence[str] = (),
    seed: int = 0,
    device: str = "auto",
    settings: Mapping[str, float] | None = None,
    progress: Progress | None = None,
) -> Training:
    """Train a recipe on everyone in a dataset. It needs the `train` extra.

    recipe: "default", "linear" or one of the paper's, such as "paper-fcnn".
    out: a folder for model.onnx and the checkpoint, from which the same call resumes.
    start: a checkpoint to fine-tune.
    settings: the recipe's, such as {"epochs": 50} or {"shrinkage": 0.3}.
    progress: is told what is being done. By default that goes to stderr.
    """
    data = _loaded(dataset, channels)
    _check_can_train(recipe)
    from treadid_training import training
    from treadid_training.checkpoint import CHECKPOINT_FILE, load_checkpoint
    from treadid_training.trained import Run

    earlier = load_checkpoint(Path(start)).trained if start else None
    recipe = recipe or (earlier.info.recipe if earlier else "default")
    device = training.choose_device(device)
    with _shown(progress) as show:
        run = Run(recipe, seed, device, settings or {}, start=earlier, progress=show)
        result = Training.of(training.train(data, run, Path(out, CHECKPOINT_FILE) if out else None))
    if out:
        result.save(Path(out, MODEL_FILE))
    return result


def evaluate(
    dataset: Dataset | PathLike,
    model: ModelLike | None = None,
    *,
    recipe: str | None = None,
    across: str | None = None,
    enrol: str | None = None,
    query: str | None = None,
    later: bool = False,
    priors: int | Literal["all"] = 1,
    one_step: bool = False,
    channels: Sequence[str] = (),
    int8: bool = False,
    seed: int = 0,
    device: str = "auto",
    settings: Mapping[str, float] | None = None,
    progress: Progress | None = None,
) -> Evaluation:
    """Measure the shipped model, another, or a recipe. It needs the `train` extra.

    recipe: train this afresh for each fold, without the people that the fold tests.
    across: a label, such as "speed". A query's value is then never that of its priors.
    enrol, query: with `across`, take priors, or queries, of this value only.
    later: enrol from the earlier half of each person's recordings, and query with the rest.
    priors: how many passes of each person are in the gallery.
    one_step: search with each foot alone.
    The rest are as for `train`; `int8` tests each fold's 8-bit export.
    """
    if recipe and model is not None:
        raise TreadidError("give a model or a recipe, not both")
    if not recipe and (settings or int8):
        raise TreadidError("training settings and int8 need a recipe")
    if priors != "all" and not (isinstance(priors, int) and priors >= 1):
        raise TreadidError("priors is a number from 1, or 'all'")
    data = _loaded(dataset, channels)
    split = Split(across, _text(enrol), _text(query), later)
    split.check(data)
    _check_can_train(recipe)
    from treadid_training.evaluation import evaluate_model, evaluate_recipe
    from treadid_training.trained import Run
    from treadid_training.training import choose_device

    count, steps = None if priors == "all" else priors, 1 if one_step else data.steps
    if recipe:
        with _shown(progress) as show:
            run = Run(recipe, seed, choose_device(device), settings or {}, progress=show)
            return Evaluation(**vars(evaluate_recipe(data, run, count, steps, int8, split)))
    loaded = load_model(model)
    name = str(model) if isinstance(model, str | os.PathLike) else f"a {loaded.info.recipe} model"
    name = "the shipped model" if model is None else name
    return Evaluation(**vars(evaluate_model(data, loaded, name, count, steps, seed, split)))


def _several(names: Sequence[str]) -> Sequence[str]:
    return [names] if isinstance(names, str) else names


def _text(value: object) -> str | None:
    return None if value is None else str(value)


def _loaded(dataset: Dataset | PathLike, channels: Sequence[str]) -> Dataset:
    loaded = dataset if isinstance(dataset, Dataset) else load_dataset(dataset)
    return loaded.with_channels(_several(channels)) if channels else loaded


def _check_can_train(recipe: str | None) -> None:
    if recipe not in (None, *RECIPES):
        raise TreadidError(f"there is no recipe {recipe!r}; choose from {', '.join(RECIPES)}")
    if find_spec("torch") is None:
        raise TreadidError(
            "this needs the 'train' extra (torch is missing). "
            "In a treadid checkout, run: pip install '.[train]'"
        )


@contextmanager
def _shown(progress: Progress | None) -> Iterator[Progress]:
    if progress:
        yield progress
        return
    from treadid_training.progress import status_line

    with status_line() as show:
        yield show
