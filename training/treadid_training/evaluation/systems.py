"""The systems that can be evaluated: a treadid model, a recipe, or a user's own embeddings.

Each has an `embed`, which returns the embeddings of every fold's test passes. A user's own may come
from a torch module, a function, an ONNX file or an array.
"""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from treadid.datasets.format import Dataset, read_npz
from treadid.datasets.options import Filtering
from treadid.errors import ModelError, TreadidError
from treadid.model.inputs import Floats32
from treadid.model.runtime import Model
from treadid.scoring.accuracy import nearest_enrolled
from treadid_training.data import Selection, people_trained_on
from treadid_training.evaluation.protocol import Embedded, EmbeddedFold, Protocol
from treadid_training.evaluation.results import Measured, Scorer
from treadid_training.progress import prefixed
from treadid_training.recipes import RECIPES
from treadid_training.recipes.interface import Run, is_module, recipe_named


@dataclass(frozen=True, eq=False)
class FinishedModel:
    """A treadid model, which is the same for every fold."""

    name: str
    model: Model

    @classmethod
    def shipped(cls) -> "FinishedModel":
        return cls("the shipped model", Model.shipped())

    def embed(self, protocol: Protocol, scorer: Scorer | None = None) -> Embedded:
        scorer, dataset, info = scorer or "door", protocol.dataset, self.model.info
        folds = [protocol.embed(self.model, fold, scorer) for fold in protocol.folds]
        own = Filtering(info.preprocessing.threshold_n, info.preprocessing.cutoff_hz)
        caution = f"the model was trained with {own}, and the data has {dataset.preprocessing}."
        cautions = () if dataset.preprocessing in (None, own) else (caution,)
        return Embedded(self.name, scorer, folds, cautions, people_trained_on(info, dataset))


@dataclass(frozen=True, eq=False)
class RetrainedRecipe:
    """A recipe, which is trained afresh for each fold without that fold's people."""

    run: Run
    int8: bool = False  # whether to test each fold's 8-bit export

    def embed(self, protocol: Protocol, scorer: Scorer | None = None) -> Embedded:
        scorer, run, count = scorer or "door", self.run, len(protocol.folds)
        folds, histories = [], []
        for number, fold in enumerate(protocol.folds, 1):
            progress = prefixed(run.progress, f"{run.name}, fold {number} of {count}")
            progress("training")
            checkpoint = fold.train(replace(run, progress=progress))
            network = checkpoint.export(int8=True).model if self.int8 else checkpoint.trained
            folds.append(protocol.embed(network, fold, scorer))
            histories.append(checkpoint.trained.history)
        return Embedded(run.name + " (int8)" * self.int8, scorer, folds, histories=histories)


@dataclass(frozen=True, eq=False)
class OwnEmbeddings:
    """Embeddings that a user made. They have no prior, so only the paper's rule can score them."""

    name: str
    values: Floats32  # (rows of the dataset, values)
    cautions: tuple[str, ...] = ()

    def embed(self, protocol: Protocol, scorer: Scorer | None = None) -> Embedded:
        if scorer == "door":
            raise ModelError(f"{self.name} has no prior for the door's scorer; export it first")
        if protocol.steps != protocol.dataset.steps:
            raise ModelError(
                "your embeddings are of whole passes; for one step, use a dataset of single steps"
            )
        folds = [
            [EmbeddedFold(foot, self.values[foot.test_rows], nearest_enrolled) for _, foot in feet]
            for feet in map(protocol.by_foot, protocol.folds)
        ]
        return Embedded(self.name, "paper", folds, self.cautions)


System = FinishedModel | RetrainedRecipe | OwnEmbeddings


def systems_of(
    model: Any, recipe: Any, against: Any, data: Selection, run: Run, int8: bool
) -> list[System]:
    """Return the one or two systems that these arguments of `evaluate` ask for.

    `run` says how any recipe among them is to be trained.
    """
    asked = [_as_it_is(model, data) if recipe is None else run.with_recipe(recipe)]
    names_recipe = isinstance(against, str) and against in RECIPES
    if names_recipe or (recipe is not None and is_module(against)):
        asked.append(run.with_recipe(against))
    elif against is not None:
        asked.append(_as_it_is(against, data))
    defaults = [recipe_named(one.recipe).DEFAULTS for one in asked if isinstance(one, Run)]
    if run.settings and not defaults:
        raise TreadidError("training settings need a recipe")
    if int8 and not defaults:
        raise TreadidError("int8 needs a recipe")
    unknown = set(run.settings).difference(*defaults)
    return [
        RetrainedRecipe(_with_own_settings(one, unknown), int8) if isinstance(one, Run) else one
        for one in asked
    ]


def measure(systems: Sequence[System], protocol: Protocol, scorer: Scorer | None) -> Measured:
    """Measure the first system. A second one makes the same searches, and is its `against`."""
    recipes = [system for system in systems if isinstance(system, RetrainedRecipe)]
    for recipe in recipes:
        recipe.run.check(protocol.steps)
        protocol.check()
    # Recipes come last, so that nothing else fails after hours of training.
    in_order = sorted(systems, key=lambda system: system in recipes)
    measured = {system: protocol.measure(system.embed(protocol, scorer)) for system in in_order}
    first, *other = (measured[system] for system in systems)
    return first.compare(*other) if other else first


def checked_embeddings(embeddings: Any, passes: int, giver: str) -> Floats32:
    """Return the embeddings as an array. Raises ModelError unless there is a row for each pass."""
    if hasattr(embeddings, "detach"):  # a torch tensor
        embeddings = embeddings.detach().cpu().float()
    try:
        with np.errstate(over="ignore"):
            values = np.asarray(embeddings).astype(np.float32, casting="same_kind")
    except (TypeError, ValueError) as error:
        raise ModelError(
            f"{giver} gives no numbers; a model is an .onnx file, what `train` returned, a torch "
            "module, a function, or an array of embeddings"
        ) from error
    if values.ndim != 2 or len(values) != passes or not values.size:
        raise ModelError(
            f"{giver} gives the shape {values.shape} for {passes} passes; "
            f"embeddings have a row for each, as ({passes}, values)"
        )
    if len(bad := np.flatnonzero(~np.isfinite(values).all(axis=1))):
        raise ModelError(f"{giver} gives NaN or infinity for {len(bad)} of {passes} passes")
    return values


def _with_own_settings(run: Run, unknown: set[str]) -> Run:
    """Drop the settings that only the other recipe takes.

    Those that neither takes, the `unknown`, are kept so that `Run.check` refuses them.
    """
    kept = {*recipe_named(run.recipe).DEFAULTS, *unknown}
    settings = {name: value for name, value in run.settings.items() if name in kept}
    return replace(run, settings=settings)


def _as_it_is(model: Any, data: Selection) -> System:
    """Return the system for a `model` or an `against` that is tested as it is."""
    if model is None:
        return FinishedModel.shipped()
    if isinstance(model, str | os.PathLike) and (word := os.fspath(model)):
        return _from_file(word, data)
    whole, rows, chosen = data
    if is_module(model):
        from treadid_training.recipes.own_network import COPIED_FOR_TRAINING, OwnNetwork, output_of

        name = type(model).__name__
        values = checked_embeddings(output_of(OwnNetwork(model), chosen.curves), len(chosen), name)
        caution = f"`train` trained a copy of {name}, and not this one; evaluate what it returned."
        return OwnEmbeddings(name, values, (caution,) * (model in COPIED_FOR_TRAINING))
    if callable(model):
        name = getattr(model, "__name__", type(model).__name__).strip("<>")
        values = checked_embeddings(model(chosen.curves.copy()), len(chosen), name)
        return OwnEmbeddings(name, values)
    # What `train` returns holds its model as `model`.
    if isinstance(loaded := getattr(model, "model", model), Model):
        return FinishedModel(f"the trained {loaded.info.recipe} model", loaded)
    return OwnEmbeddings("the embeddings", checked_embeddings(model, len(whole), "the array")[rows])


def _from_file(word: str, data: Selection) -> System:
    """Return the shipped model, or the model, other ONNX graph or embeddings in a file."""
    if word == "shipped":
        return FinishedModel.shipped()
    path, (whole, rows, chosen) = Path(word), data
    if not path.suffix and not path.exists():
        raise ModelError(
            f"there is no model {word!r}; give a file or `shipped`, "
            f"or as --recipe or --against one of {', '.join(RECIPES)}"
        )
    try:
        return FinishedModel(word, Model.load(word))
    except ModelError:
        name = str(path)
        if path.suffix.lower() in (".npy", ".npz"):
            stored = checked_embeddings(_stored_embeddings(path, whole), len(whole), name)
            return OwnEmbeddings(name, stored[rows])
        from treadid_export import foreign

        if (file := foreign.read_foreign(path)) is None:
            raise
        values = foreign.run(foreign.conformed(file, chosen.curves[:2]), chosen.curves)
        return OwnEmbeddings(name, checked_embeddings(values, len(chosen), name))


def _stored_embeddings(path: Path, dataset: Dataset) -> Any:
    """Read what `numpy.save` or `treadid embed` wrote."""
    if path.suffix.lower() == ".npy":
        try:
            return np.load(path)
        except (OSError, ValueError, EOFError) as error:
            raise ModelError(f"{path} is no array of numbers; write it with numpy.save") from error
    arrays = read_npz(path)
    if "embeddings" not in arrays:
        raise ModelError(f"{path} is not an ONNX model, and has no array called 'embeddings'")
    if not np.array_equal(arrays.get("person", dataset.person).astype(str), dataset.person):
        raise ModelError(f"{path} is of other rows than {dataset.name}; embed all of that dataset")
    return arrays["embeddings"]
