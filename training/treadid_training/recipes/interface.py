"""What every recipe is given (a `Run`), and what it returns (a `Trained` network).

Importing this does not import torch, so that evaluating a finished model starts quickly.
"""

import importlib
import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, TypeGuard

import numpy as np
from numpy.typing import NDArray

from treadid.datasets.format import Dataset
from treadid.errors import ModelError, TreadidError
from treadid.gait.features import Features
from treadid.gait.step import Side
from treadid.model.inputs import Floats32, input_batches
from treadid.model.metadata import ModelInfo
from treadid_training.progress import Progress
from treadid_training.recipes import OWN, RECIPES, TWO_STEP_RECIPES

if TYPE_CHECKING:
    import torch


class Recipe(Protocol):
    """What a recipe's module defines."""

    DEFAULTS: Mapping[str, float]  # the settings that it takes
    build: "Callable[..., torch.nn.Module]"  # makes an untrained network from its `architecture`

    def train(self, datasets: Sequence[Dataset], run: "Run") -> "Trained": ...


def recipe_named(name: str) -> Recipe:
    module = "paper" if name == OWN else RECIPES[name]
    return importlib.import_module(f"treadid_training.recipes.{module}")


@dataclass(frozen=True, eq=False)
class Run:
    """A request to train. A recipe ignores the fields that it has no use for."""

    recipe: str
    seed: int = 0
    device: str = "cpu"
    settings: Mapping[str, float] = field(default_factory=dict)  # replace the recipe's DEFAULTS
    validation_people: NDArray[np.str_] | None = None  # by default the recipe draws them
    start: "Trained | None" = None  # a network to fine-tune
    resume: "Trained | None" = None  # an earlier state of this same run
    # A long recipe calls `begin` before its first epoch, and `save` now and then.
    begin: "Callable[[Trained], object]" = lambda trained: None
    save: "Callable[[Trained], object] | None" = None
    progress: Progress = lambda text: None
    own: "torch.nn.Module | None" = None  # the user's network. The recipe OWN trains a copy

    def __post_init__(self) -> None:
        object.__setattr__(self, "seed", checked_seed(self.seed))

    @property
    def name(self) -> str:
        return self.recipe if self.own is None else type(self.own).__name__

    @property
    def all_settings(self) -> dict[str, float]:
        """The recipe's defaults, with this run's own settings in their place."""
        return {**recipe_named(self.recipe).DEFAULTS, **self.settings}

    def with_recipe(self, recipe: object) -> "Run":
        """Return the same request for another recipe: a name, or a user's torch module."""
        if isinstance(recipe, str):
            return replace(self, recipe=recipe)
        if not is_module(recipe):
            kind = type(recipe).__name__
            raise TreadidError(f"a {kind} is no recipe; give a name or a torch module")
        return replace(self, recipe=OWN, own=recipe)

    def check(self, steps: int) -> None:
        """Raise TreadidError unless the recipe can do this run, on rows of so many steps."""
        for name in self.settings.keys() - recipe_named(self.recipe).DEFAULTS.keys():
            raise TreadidError(f"`{self.name}` has no --{name.replace('_', '-')}; leave it out")
        if self.start and (earlier := self.start.info.recipe) != self.recipe:
            raise ModelError(f"the checkpoint is a `{earlier}`; give that as --recipe")
        if steps == 1 and self.recipe in TWO_STEP_RECIPES:
            raise ModelError(f"`{self.name}` needs two steps; use --recipe linear or default")


class Epoch(NamedTuple):
    training_loss: float
    validation_loss: float
    validation_rank1: float  # in percent


@dataclass(eq=False)
class Trained:
    """A network whose `forward` takes what `graph_inputs` returns, and gives embeddings."""

    network: "torch.nn.Module"
    info: ModelInfo
    architecture: dict[str, Any]  # the recipe's `build(**architecture)` makes `network` anew
    history: list[Epoch] = field(default_factory=list)
    state: dict[str, Any] = field(default_factory=dict)  # what the recipe needs to resume
    notes: Sequence[str] = ()  # what the user should know of how the data was used

    def embed(self, features: Features, foot: Side | None = None) -> Floats32:
        """Embed passes with torch, as the exported model will with onnxruntime."""
        import torch

        device, embeddings = device_of(self.network), []
        self.network.eval()
        for feeds in input_batches(self.info.inputs, features, foot):
            tensors = {name: torch.from_numpy(values).to(device) for name, values in feeds.items()}
            with torch.no_grad():
                embeddings.append(self.network(**tensors).cpu().numpy())
        return np.concatenate(embeddings)


def checked_seed(seed: object) -> int:
    """Return the seed as a plain int, since a checkpoint can hold no NumPy type."""
    if not (isinstance(seed, int | np.integer) and 0 <= seed < 2**32):
        raise TreadidError(f"seed is {seed!r}; give a whole number from 0")
    return int(seed)


def device_of(network: "torch.nn.Module") -> "torch.device | str":
    return next((tensor.device for tensor in network.state_dict().values()), "cpu")


def is_module(value: object) -> "TypeGuard[torch.nn.Module]":
    """Return whether this is a torch module. Raises ModelError for a class, a common slip."""
    if isinstance(value, type):
        raise ModelError(f"{value.__name__} is a class; give one network, as {value.__name__}()")
    # A caller who holds a module has imported torch already, so there is no need to import it.
    return "torch" in sys.modules and isinstance(value, sys.modules["torch"].nn.Module)
