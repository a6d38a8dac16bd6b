"""Work out what `evaluate` is asked to measure: a recipe, a treadid model, or embeddings."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from treadid.errors import ModelError, TreadidError
from treadid.model.runtime import Model, load_model
from treadid_training.data import Selection
from treadid_training.evaluation import SHIPPED, Protocol
from treadid_training.measured import Measured, Scorer
from treadid_training.own_models import Embeddings, embeddings_from, embeddings_of, is_module
from treadid_training.registry import RECIPES
from treadid_training.results import Training
from treadid_training.runs import Run, recipe_named, run_of


class Named(NamedTuple):
    name: str
    model: Model


Entrant = Run | Named | Embeddings


def entrants_of(model: Any, recipe: Any, against: Any, data: Selection, run: Run) -> list[Entrant]:
    """`run` says how any recipe among them is to be trained."""
    entrants = [_as_it_is(model, data) if recipe is None else run_of(recipe, run)]
    names_recipe = isinstance(against, str) and against in RECIPES
    if names_recipe or (recipe is not None and is_module(against)):
        entrants.append(run_of(against, run))
    elif against is not None:
        entrants.append(_as_it_is(against, data))
    return _sharing_settings(entrants, run.settings)


def measure(
    entrants: Sequence[Entrant], protocol: Protocol, scorer: Scorer | None, int8: bool
) -> list[Measured]:
    runs = [entrant for entrant in entrants if isinstance(entrant, Run)]
    if int8 and not runs:
        raise TreadidError("int8 needs a recipe")
    for run in runs:
        protocol.check(run)
    measured: dict[int, Measured] = {}
    # Training comes last, so that nothing else fails after hours of it.
    for place, entrant in sorted(enumerate(entrants), key=lambda pair: isinstance(pair[1], Run)):
        if isinstance(entrant, Run):
            measured[place] = protocol.of_recipe(entrant, int8, scorer or "door")
        elif isinstance(entrant, Named):
            measured[place] = protocol.of_model(entrant.model, entrant.name, scorer or "door")
        elif scorer == "door":
            raise ModelError(f"{entrant.name} has no prior for the door's scorer; export it first")
        else:
            measured[place] = protocol.of_embeddings(entrant)
    return [measured[place] for place in range(len(entrants))]


def _as_it_is(model: Any, data: Selection) -> Entrant:
    word = os.fspath(model) if isinstance(model, str | os.PathLike) else ""
    if word and not Path(word).suffix and not Path(word).exists() and word != "shipped":
        raise ModelError(
            f"there is no model {word!r}; give a file or `shipped`, "
            f"or as --recipe or --against one of {', '.join(RECIPES)}"
        )
    if model is None or word == "shipped":
        return Named(SHIPPED, Model.shipped())
    if isinstance(model, Model | Training):
        loaded = load_model(model)
        return Named(f"the trained {loaded.info.recipe} model", loaded)
    if not word:
        return embeddings_of(model, data)
    try:
        return Named(word, Model.load(word))
    except ModelError:
        if embeddings := embeddings_from(Path(word), data):
            return embeddings
        raise


def _sharing_settings(entrants: list[Entrant], settings: Mapping[str, float]) -> list[Entrant]:
    """Give each recipe the settings that it has. One that no recipe has is left, to be refused."""
    known = [recipe_named(e.recipe).DEFAULTS if isinstance(e, Run) else {} for e in entrants]
    if settings and not any(known):
        raise TreadidError("training settings need a recipe")
    unknown = set(settings).difference(*known)
    return [
        replace(entrant, settings={k: v for k, v in settings.items() if k in own or k in unknown})
        if isinstance(entrant, Run)
        else entrant
        for entrant, own in zip(entrants, known, strict=True)
    ]
