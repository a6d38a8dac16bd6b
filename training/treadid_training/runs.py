"""What goes into a recipe. This imports no torch, so measuring a finished model starts quickly."""

import dataclasses
import importlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Protocol

import numpy as np
from numpy.typing import NDArray

from treadid.datasets.format import Dataset
from treadid.errors import ModelError, TreadidError
from treadid_training.own_models import is_module
from treadid_training.registry import OWN, RECIPES, TWO_STEP_RECIPES

if TYPE_CHECKING:
    import torch

    from treadid_training.trained import Trained


@dataclass(frozen=True, eq=False)
class Run:
    """How to train. A recipe ignores what it has no use for."""

    recipe: str
    seed: int = 0
    device: str = "cpu"
    settings: Mapping[str, float] = field(default_factory=dict)  # replace the recipe's DEFAULTS
    validation_people: NDArray[np.str_] | None = None  # by default the recipe picks them
    start: "Trained | None" = None  # fine-tune this
    resume: "Trained | None" = None  # an earlier state of this very run
    save: "Callable[[Trained], object] | None" = None  # a long recipe calls it now and then
    begin: "Callable[[Trained], object]" = lambda trained: None  # sees it before the first epoch
    progress: Callable[[str], None] = lambda text: None
    own: "torch.nn.Module | None" = None  # the network of the recipe "own", which trains a copy

    def __post_init__(self) -> None:
        if not (isinstance(self.seed, int | np.integer) and 0 <= self.seed < 2**32):
            raise TreadidError(f"seed is {self.seed!r}; give a whole number from 0")
        object.__setattr__(self, "seed", int(self.seed))  # a checkpoint holds no NumPy type

    @property
    def name(self) -> str:
        return self.recipe if self.own is None else type(self.own).__name__


def prefixed(progress: Callable[[str], None], prefix: str) -> Callable[[str], None]:
    return lambda text: progress(f"{prefix}: {text}")


class Recipe(Protocol):
    DEFAULTS: Mapping[str, float]  # the settings that it takes
    build: "Callable[..., torch.nn.Module]"

    def train(self, datasets: Sequence[Dataset], run: Run) -> "Trained": ...


def recipe_named(name: str) -> Recipe:
    """A recipe is imported when it is first used."""
    module = "paper.recipe" if name == OWN else RECIPES[name]
    return importlib.import_module(f"treadid_training.{module}")


def run_of(recipe: object, how: Run) -> Run:
    """Return a run like `how`, of a recipe's name or a researcher's torch module."""
    if isinstance(recipe, str):
        return dataclasses.replace(how, recipe=recipe)
    if not is_module(recipe):
        raise TreadidError(f"a {type(recipe).__name__} is no recipe; give a name or a torch module")
    return dataclasses.replace(how, recipe=OWN, own=recipe)


def check_run(run: Run, steps: int) -> None:
    """Raises TreadidError if the recipe cannot do this, with passes of so many steps."""
    for name in run.settings.keys() - recipe_named(run.recipe).DEFAULTS.keys():
        raise TreadidError(f"`{run.name}` has no --{name.replace('_', '-')}; leave it out")
    if run.start and run.start.info.recipe != run.recipe:
        raise ModelError(f"the checkpoint is a `{run.start.info.recipe}`; give that as --recipe")
    if steps == 1 and run.recipe in TWO_STEP_RECIPES:
        raise ModelError(f"`{run.name}` needs two steps; use --recipe linear or default")
