"""What goes into a recipe, and what comes out."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from treadid.gait.features import Features
from treadid.gait.step import Side
from treadid.model.inputs import Floats32, input_batches
from treadid.model.metadata import ModelInfo


class Epoch(NamedTuple):
    training_loss: float
    validation_loss: float
    validation_rank1: float


@dataclass(eq=False)
class Trained:
    """A network whose `forward` takes what `graph_inputs` returns, and gives embeddings."""

    network: torch.nn.Module
    info: ModelInfo
    architecture: dict[str, Any]  # the recipe's `build(**architecture)` makes `network` anew
    history: list[Epoch] = field(default_factory=list)
    state: dict[str, Any] = field(default_factory=dict)  # what the recipe needs to resume
    notes: Sequence[str] = ()  # what the user should know of how the data was used

    def embed(self, features: Features, foot: Side | None = None) -> Floats32:
        device, embeddings = device_of(self.network), []
        self.network.eval()
        for feeds in input_batches(self.info.inputs, features, foot):
            tensors = {name: torch.from_numpy(values).to(device) for name, values in feeds.items()}
            with torch.no_grad():
                embeddings.append(self.network(**tensors).cpu().numpy())
        return np.concatenate(embeddings)


@dataclass(frozen=True, eq=False)
class Run:
    """How to train. A recipe ignores what it has no use for."""

    recipe: str
    seed: int = 0
    device: str = "cpu"
    settings: Mapping[str, float] = field(default_factory=dict)  # replace the recipe's DEFAULTS
    validation_people: NDArray[np.str_] | None = None  # by default the recipe picks them
    start: Trained | None = None  # fine-tune this
    resume: Trained | None = None  # an earlier state of this very run
    save: Callable[[Trained], object] | None = None  # a long recipe calls it now and then
    begin: Callable[[Trained], object] = lambda trained: None  # sees it before the first epoch
    progress: Callable[[str], None] = lambda text: None
    own: torch.nn.Module | None = None  # the network of the recipe "own", which trains a copy

    @property
    def name(self) -> str:
        return self.recipe if self.own is None else type(self.own).__name__


def prefixed(progress: Callable[[str], None], prefix: str) -> Callable[[str], None]:
    return lambda text: progress(f"{prefix}: {text}")


def device_of(network: torch.nn.Module) -> torch.device:
    return next(iter(network.state_dict().values()), torch.empty(0)).device
