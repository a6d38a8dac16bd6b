"""`treadid.train`, `evaluate` and `export`. The commands pass their flags to these as keywords.

Nothing here imports torch until it is needed, so `help(treadid)` works without the extra.
"""

import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from treadid.datasets.selection import Where
from treadid.errors import TreadidError
from treadid.files import refuse_overwriting, write_atomically
from treadid.model.runtime import TRUSTED_PEOPLE, Model, ModelLike
from treadid.tables import write_csv
from treadid_training.data import DatasetLike, load, load_all
from treadid_training.evaluation.folds import Split, folds_to_test
from treadid_training.evaluation.held_out import (
    Finding,
    compare_with_shipped,
    hold_out,
    warnings_of,
)
from treadid_training.evaluation.protocol import Protocol
from treadid_training.evaluation.results import SCORERS, Measured, PathLike, Scorer
from treadid_training.evaluation.systems import RetrainedRecipe, measure, systems_of
from treadid_training.progress import Progress, status_line
from treadid_training.recipes import RECIPES, SETTINGS, checked_setting
from treadid_training.recipes.interface import Epoch, Run
from treadid_training.reports.methods import methods_of

if TYPE_CHECKING:
    import matplotlib.axes
    import matplotlib.figure
    import numpy as np
    from torch.nn import Module

MODEL_FILE = "model.onnx"


@dataclass(frozen=True, eq=False, repr=False)
class Training:
    """A model for a door. Give it to `evaluate`, `embed` or `Gallery.use_model`, or `save` it."""

    model: Model
    history: list[Epoch]  # training_loss, validation_loss, validation_rank1; empty for `linear`
    export_error: float  # the most that an embedding differs from torch's, as a share of its length
    network: "Module | None" = None  # as `train` left it, with its standardisation
    notes: Sequence[str] = ()  # on how the data was read and used
    held_out: Sequence[Finding] = ()  # the comparison with the shipped model, if `report` was given

    @property
    def recipe(self) -> str:
        return self.model.info.recipe

    @property
    def summary(self) -> str:
        epochs = f" after {len(self.history)} epochs" if self.history else ""
        return f"{self.recipe}{epochs}, {len(self.model.content) / 1e6:.1f} MB"

    @property
    def warnings(self) -> list[str]:
        if (people := self.model.info.prior.people) >= TRUSTED_PEOPLE:
            return list(self.notes)
        return [
            *self.notes,
            f"the model was checked on only {people} held-out people, so a small gallery may name "
            "strangers far more often than you set. Train on more people before a door uses it.",
        ]

    def save(self, path: PathLike) -> None:
        """Write the model as an .onnx file."""
        with write_atomically(Path(path)) as file:
            file.write(self.model.content)

    def __repr__(self) -> str:
        warnings = (f"Warning: {text}" for text in self.warnings)
        return "\n".join([f"Training: {self.summary}", *warnings])


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation(Measured):
    """The result of `evaluate`: figures in percent, every score, and ways to present them."""

    breakdowns: Sequence[str] = ()  # the labels that were given as `by`

    @property
    def methods(self) -> str:
        """A paragraph for a paper."""
        return methods_of(self)

    def plot_det(
        self, path: PathLike | None = None, axes: "matplotlib.axes.Axes | None" = None
    ) -> "matplotlib.figure.Figure":
        """Draw `det` with its 95% band, on new axes or on yours, and save it if given a path."""
        from treadid_training.reports.plots import det_figure

        return det_figure(self, None if path is None else Path(path), axes)

    def save_report(self, folder: PathLike, by: Sequence[str] = ()) -> Path:
        """Write report.html and its CSV files, with a table for each label in `by`."""
        from treadid_training.reports.accuracy import write_evaluation_report

        return write_evaluation_report(self, Path(folder), _several(by) or self.breakdowns)

    def __repr__(self) -> str:
        subsets = [one for label in self.breakdowns for one in self.by(label).values()]
        breakdowns = [f"Queries of {one.name}\n{one.listing()}" for one in subsets]
        return "\n\n".join([super().__repr__(), *breakdowns])


def train(
    dataset: DatasetLike | Sequence[DatasetLike],
    recipe: "str | Module | None" = None,
    out: PathLike | None = None,
    *,
    start: PathLike | None = None,
    report: PathLike | None = None,
    where: Where = (),
    channels: Sequence[str] = (),
    seed: int = 0,
    device: str = "auto",
    epochs: int | None = None,
    patience: int | None = None,
    batch_size: int | None = None,
    learning_rate: float | None = None,
    margin: float | None = None,
    shrinkage: float | None = None,
    settings: Mapping[str, float] | None = None,
    progress: Progress | None = None,
) -> Training:
    """Train a model on everyone in one dataset, or in several. It needs the `train` extra.

    dataset: a Dataset, its file, a folder of public downloads, or a list of those.
    recipe: "default", "linear", one of the paper's such as "paper-fcnn", or a torch module. The
        module must turn standardised curves, shaped (passes, 2, channels, frames), into embeddings,
        shaped (passes, values). A copy of it is trained, as the paper's networks are.
    out: a folder for model.onnx and the checkpoint. Repeating the call resumes from there.
    start: a checkpoint to fine-tune, as with --from.
    report: a folder. 15% of the people are then held out, to compare with the shipped model on.
    where: use only these rows, such as "speed=fast,slow", "person!=P3" or {"speed": "fast"}.
    epochs, patience, batch_size, learning_rate, margin, shrinkage: replace the recipe's defaults.
    settings: the same, as a dict.
    progress: is called with a line on what is being done. By default that goes to stderr.
    """
    chosen = _settings(locals())
    _check_can_train(recipe)
    from treadid_training import trainer
    from treadid_training.checkpoint import CHECKPOINT_FILE, load_checkpoint

    with nullcontext(progress) if progress else status_line() as show:
        run = Run("default", seed, device, chosen, progress=show)
        run = run if recipe is None else run.with_recipe(recipe)
        if start:
            if not _paths(start):
                raise TreadidError(
                    "start is a checkpoint or its folder; train with `out` to get one"
                )
            earlier = load_checkpoint(Path(start), run.own).trained
            run = replace(
                run, recipe=earlier.info.recipe if recipe is None else run.recipe, start=earlier
            )
        run.check(steps=2)
        trainer.choose_device(device)  # a wrong one is refused before the data is read
        datasets, tests, notes = [], [], list[str]()
        for data in load_all(dataset, where, _several(channels), show, notes.append):
            if report:
                data, test = hold_out(data, seed)
                tests.append(test)
            datasets.append(data)
        path = Path(out, CHECKPOINT_FILE) if out else None
        checkpoint = trainer.train(datasets, run, path, for_export=True)
        trained, exported = checkpoint.trained, checkpoint.export()
        notes += trained.notes
        result = Training(exported.model, trained.history, exported.error, trained.network, notes)
        if out:
            result.save(Path(out, MODEL_FILE))
        if report:
            from treadid_training.reports.comparison import write_held_out_report

            findings = [
                finding
                for test in tests
                for finding in compare_with_shipped(result.model, test, seed, show)
            ]
            result = replace(result, held_out=findings, notes=notes + warnings_of(findings))
            show("writing the report")
            write_held_out_report(Path(report), result.model.info, findings, result.warnings)
    return result


def export(
    source: "PathLike | Module",
    out: PathLike | None = None,
    *,
    dataset: DatasetLike | None = None,
    int8: bool = False,
    where: Where = (),
    channels: Sequence[str] = (),
    seed: int = 0,
) -> Training:
    """Make a door's model of a checkpoint, or of a network that was trained elsewhere.

    source: a checkpoint or its folder; or, with `dataset`, a torch module or an ONNX file that
        turns that dataset's `curves` into embeddings.
    dataset: people whom the network was not trained on. The scorer's prior is measured on them.
    int8: store the large matrices in 8 bits.
    """
    _check_can_train(None)
    from treadid_training.checkpoint import CHECKPOINT_FILE, export_checkpoint
    from treadid_training.pretrained import export_pretrained

    refuse_overwriting(_paths(out), _paths(source, dataset))
    if dataset is not None:
        data = load(dataset, where, _several(channels)).dataset
        exported = export_pretrained(source, data, seed, int8)
        result = Training(exported.model, [], exported.error)
    elif _paths(source) and not (where or channels):
        path = _paths(source)[0]
        refuse_overwriting(_paths(out), [path / CHECKPOINT_FILE])
        exported, history = export_checkpoint(path, int8)
        result = Training(exported.model, history, exported.error)
    else:
        raise TreadidError("give a checkpoint alone, or your own network with a dataset")
    if out:
        result.save(out)
    return result


def evaluate(
    dataset: DatasetLike,
    model: "ModelLike | Callable[..., Any] | np.ndarray | None" = None,
    *,
    recipe: "str | Module | None" = None,
    against: "ModelLike | Callable[..., Any] | np.ndarray | None" = None,
    across: str | None = None,
    enrol: str | None = None,
    query: str | None = None,
    later: bool = False,
    by: Sequence[str] = (),
    priors: int | Literal["all"] = 1,
    one_step: bool = False,
    scorer: Scorer | None = None,
    int8: bool = False,
    folds: PathLike | None = None,
    predictions: PathLike | None = None,
    report: PathLike | None = None,
    where: Where = (),
    channels: Sequence[str] = (),
    seed: int = 0,
    device: str = "auto",
    epochs: int | None = None,
    patience: int | None = None,
    batch_size: int | None = None,
    learning_rate: float | None = None,
    margin: float | None = None,
    shrinkage: float | None = None,
    settings: Mapping[str, float] | None = None,
    progress: Progress | None = None,
) -> Evaluation:
    """Measure the shipped model, another, or a recipe. It needs the `train` extra.

    model: an .onnx file, or what `train` returned. Or a torch module, or a function of an array,
        that turns the dataset's `curves` into embeddings. Or the embeddings, one for each row.
    recipe: a name or a torch module, to train afresh for each fold without that fold's people.
    against: a second model, the name of a recipe, or "shipped", to make the same searches. The
        result then has `differences`. A module is trained for each fold if `recipe` is given.
    across: a label, such as "speed". A query then never has the value of the enrolled passes.
    enrol, query: with `across`, enrol, or query, with this value only.
    later: enrol from the earlier half of each person's recordings, and query with the rest.
    by: labels whose values each get figures of their own.
    priors: how many passes of each person are in the gallery.
    one_step: search with each foot alone.
    scorer: "door", or "paper" for the L2 distance. Only treadid's models have the first.
    int8: test each fold's 8-bit export.
    folds, predictions, report: where to write each person's fold, every search, and a report.
    The rest are as for `train`.
    """
    chosen = _settings(locals())
    if recipe is not None and model is not None:
        raise TreadidError("give a model or a recipe, not both")
    if priors != "all" and not (isinstance(priors, int) and priors >= 1):
        raise TreadidError("priors is a number from 1, or 'all'")
    if scorer not in (None, *SCORERS):
        raise TreadidError(f"there is no scorer {scorer!r}; choose from {', '.join(SCORERS)}")
    refuse_overwriting(_paths(folds, predictions), _paths(dataset, model, against))
    selection = load(dataset, where, _several(channels))
    data = selection.dataset
    split = Split(across, _text(enrol), _text(query), later)
    split.check(data)
    for label in _several(by):
        data.values_of(label)  # a wrong label is refused before hours of training
    _check_can_train(recipe)

    with nullcontext(progress) if progress else status_line() as show:
        run = Run("default", seed, device, chosen, progress=show)
        systems = systems_of(model, recipe, against, selection, run, int8)
        trains = any(isinstance(system, RetrainedRecipe) for system in systems)
        enrolled, steps = None if priors == "all" else priors, 1 if one_step else data.steps
        protocol = Protocol(data, folds_to_test(data, seed, trains), enrolled, steps, split, seed)
        measured = replace(measure(systems, protocol, scorer), source_rows=selection.rows)
    result = Evaluation(**vars(measured), breakdowns=_several(by))
    if folds:
        people = [(name, fold) for fold, one in enumerate(result.folds) for name in one.people]
        write_csv(Path(folds), ("person", "fold"), people)
    if predictions:
        result.save_predictions(predictions)
    if report:
        result.save_report(report)
    return result


def _settings(arguments: Mapping[str, Any]) -> dict[str, float]:
    """Return the recipe's settings that a call gave, as keywords or in `settings`."""
    given = {name: arguments[name] for name in SETTINGS if arguments[name] is not None}
    given = {**(arguments["settings"] or {}), **given}
    return {name: checked_setting(name, value) for name, value in given.items()}


def _several(names: Sequence[str]) -> Sequence[str]:
    """Allow one name in place of a list of them."""
    return [names] if isinstance(names, str) else names


def _paths(*things: object) -> list[Path]:
    """Return those of the arguments that name files."""
    return [Path(thing) for thing in things if isinstance(thing, str | os.PathLike)]


def _text(value: object) -> str | None:
    return None if value is None else str(value)


def _check_can_train(recipe: object) -> None:
    if isinstance(recipe, str) and recipe not in RECIPES:
        raise TreadidError(f"there is no recipe {recipe!r}; choose from {', '.join(RECIPES)}")
    if find_spec("torch") is None:
        raise TreadidError(
            "this needs the 'train' extra (torch is missing). "
            "In a treadid checkout, run: pip install '.[train]'"
        )
