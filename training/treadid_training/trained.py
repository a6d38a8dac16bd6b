"""What comes out of a recipe."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import torch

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


def device_of(network: torch.nn.Module) -> torch.device:
    return next(iter(network.state_dict().values()), torch.empty(0)).device
