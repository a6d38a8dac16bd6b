"""`treadid.train`, `evaluate` and `export`. The commands hand their flags to these as keywords.

Nothing here imports torch until it is needed, so `help(treadid)` works without the extra.
"""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from treadid.datasets.selection import Where
from treadid.errors import TreadidError
from treadid.files import refuse_overwriting
from treadid.model.runtime import ModelLike
from treadid.tables import write_csv
from treadid_training.data import DatasetLike, load_all, load_one, select
from treadid_training.entrants import entrants_of, measure
from treadid_training.evaluation import Protocol, galleries_of
from treadid_training.measured import SCORERS, PathLike, Scorer
from treadid_training.registry import RECIPES, SETTINGS, checked
from treadid_training.results import Evaluation, Training, several
from treadid_training.runs import Run, check_run, run_of
from treadid_training.splits import Split

if TYPE_CHECKING:
    import numpy as np
    from torch.nn import Module


__all__ = ["Evaluation", "Training", "evaluate", "export", "train"]

Progress = Callable[[str], None]

MODEL_FILE = "model.onnx"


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
    recipe: "default", "linear", one of the paper's such as "paper-fcnn", or a torch module. A copy
        of that is trained as the paper's networks are. It turns standardised curves, shaped
        (passes, 2, channels, frames), into embeddings, shaped (passes, values).
    out: a folder for model.onnx and the checkpoint, from which the same call resumes.
    start: a checkpoint to fine-tune, as with --from.
    report: a folder. 15% of the people are then held out, to compare with the shipped model on.
    where: use only these rows, such as "speed=fast,slow", "person!=P3" or {"speed": "fast"}.
    epochs to shrinkage: replace the recipe's own. `settings` takes the same as a dict.
    progress: is told what is being done. By default that goes to stderr.
    """
    chosen = _settings(locals())
    _check_can_train(recipe)
    from treadid_training import held_out, training
    from treadid_training.checkpoint import CHECKPOINT_FILE, load_checkpoint

    with _shown(progress) as show:
        run = Run("default", seed, device, chosen, progress=show)
        run = run if recipe is None else run_of(recipe, run)
        if start:
            if not _paths(start):
                raise TreadidError(
                    "start is a checkpoint or its folder; train with `out` to get one"
                )
            earlier = load_checkpoint(Path(start), run.own).trained
            run = replace(
                run, recipe=earlier.info.recipe if recipe is None else run.recipe, start=earlier
            )
        check_run(run, steps=2)
        training.choose_device(device)  # a wrong one is refused before the data is read
        datasets, tests, notes = [], [], list[str]()
        for data in load_all(dataset, where, several(channels), show, notes.append):
            if report:
                data, test = held_out.hold_out(data, seed)
                tests.append(test)
            datasets.append(data)
        path = Path(out, CHECKPOINT_FILE) if out else None
        checkpoint = training.train(datasets, run, path, for_export=True)
        trained, exported = checkpoint.trained, checkpoint.export()
        notes += trained.notes
        result = Training(exported.model, trained.history, exported.error, trained.network, notes)
        if out:
            result.save(Path(out, MODEL_FILE))
        if report:
            from treadid_training.report.comparison import write_held_out_report

            findings = list(held_out.findings(result.model, tests, seed, show))
            result = replace(
                result, held_out=findings, notes=notes + held_out.warnings_of(findings)
            )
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
    dataset: people whom the network has not met, on whom the scorer's prior is measured.
    int8: store the large matrices in 8 bits.
    """
    _check_can_train(None)
    from treadid_training.adoption import adopt
    from treadid_training.checkpoint import CHECKPOINT_FILE, export_checkpoint

    refuse_overwriting(_paths(out), _paths(source, dataset))
    if dataset is not None:
        data = select(load_one(dataset), where, several(channels)).dataset
        exported = adopt(source, data, seed, int8)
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
    across: a label, such as "speed". A query's value is then never that of its priors.
    enrol, query: with `across`, take priors, or queries, of this value only.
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
    selection = select(load_one(dataset), where, several(channels))
    data = selection.dataset
    split = Split(across, _text(enrol), _text(query), later)
    split.check(data)
    for label in several(by):
        data.values_of(label)  # a wrong label is refused before hours of training
    _check_can_train(recipe)

    with _shown(progress) as show:
        run = Run("default", seed, device, chosen, progress=show)
        entrants = entrants_of(model, recipe, against, selection, run)
        galleries = galleries_of(data, seed, any(isinstance(one, Run) for one in entrants))
        count, steps = None if priors == "all" else priors, 1 if one_step else data.steps
        protocol = Protocol(data, galleries, count, steps, split, seed)
        first, *other = measure(entrants, protocol, scorer, int8)
    result = Evaluation(**vars(replace(first, source_rows=selection.rows)), breakdowns=several(by))
    result = result.compare(*other) if other else result
    if folds:
        people = [(name, fold) for fold, part in enumerate(result.folds) for name in part.people]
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
    return {name: checked(name, value) for name, value in given.items()}


def _paths(*things: object) -> list[Path]:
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


@contextmanager
def _shown(progress: Progress | None) -> Iterator[Progress]:
    if progress:
        yield progress
        return
    from treadid_training.progress import status_line

    with status_line() as show:
        yield show
