"""The `default` recipe: a fully connected network that starts from a closed-form answer."""

from typing import Any

from torch import nn

from treadid_training.recipes.default.network import GaitNetwork
from treadid_training.recipes.default.recipe import DEFAULTS, train
from treadid_training.recipes.default.released_networks import FirstNetwork, SecondNetwork

__all__ = ["DEFAULTS", "build", "train"]


def build(**architecture: Any) -> nn.Module:
    """Each release's checkpoints describe their network in their own way."""
    if "hidden" in architecture:
        return GaitNetwork(**architecture)
    return FirstNetwork(**architecture) if architecture else SecondNetwork()
