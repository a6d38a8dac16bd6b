"""A user's own torch module: copying it, running it, and checking that a door could use it."""

import copy
import weakref

import numpy as np
import torch
from torch import Tensor, nn

from treadid.errors import ModelError
from treadid.model.inputs import BATCH_PASSES, Floats32
from treadid_training.recipes.interface import device_of

# The modules that `train` was given. It trains a copy, whereas torch code usually trains in place,
# so `evaluate` warns a user who hands it one of these.
COPIED_FOR_TRAINING: weakref.WeakSet[nn.Module] = weakref.WeakSet()

# The widest embedding. The scorer's work grows with its cube, and the model file with its square.
_MOST_VALUES = 2048
_TRIAL_PASSES = 3
_ROUNDING = 1e-3  # the most that rounding may move the embeddings, as a share of their length


class OwnNetwork(nn.Module):
    """Wraps a copy of the module, so that its input is called `curves` as a model file needs."""

    def __init__(self, module: nn.Module) -> None:
        super().__init__()
        try:
            self.module = copy.deepcopy(module)
        except (RuntimeError, TypeError) as error:
            raise ModelError(
                f"the network cannot be copied ({str(error).splitlines()[0]}); keep no computed "
                "tensor in it, and take weight_norm from torch.nn.utils.parametrizations"
            ) from error

    def forward(self, curves: Tensor) -> Tensor:
        output = self.module(curves)
        if not isinstance(output, Tensor):
            raise ModelError(f"the network gives a {type(output).__name__}; return one tensor")
        # A network that ends with squeeze() loses the first axis of a batch of one.
        return output[None] if output.ndim == 1 and curves.shape[0] == 1 else output


def output_of(network: nn.Module, curves: Floats32) -> Floats32:
    """Embed the curves.

    Raises ModelError unless each pass gives one row, which the rest of its batch does not change.
    """
    network.eval()
    batches = np.split(curves, range(BATCH_PASSES, len(curves), BATCH_PASSES))
    embeddings = np.concatenate([_run(network, batch) for batch in batches])
    together = embeddings[:_TRIAL_PASSES]
    alone = np.concatenate([_run(network, one[None]) for one in curves[:_TRIAL_PASSES]])
    if np.linalg.norm(alone - together) > _ROUNDING * np.linalg.norm(together):
        raise ModelError(
            "the network embeds a pass differently beside other passes, or at random; "
            "give an LSTM or a transformer batch_first=True"
        )
    return embeddings


def check_for_door(network: nn.Module, curves: Floats32) -> None:
    """Try the network on a few passes, which also gives lazy layers their sizes."""
    if any(isinstance(layer, torch.jit.ScriptModule) for layer in network.modules()):
        raise ModelError("TorchScript can only be evaluated; give the module that it was made from")
    check_width(output_of(network, curves[:_TRIAL_PASSES]))


def check_width(embeddings: Floats32) -> None:
    if embeddings.shape[1] > _MOST_VALUES:
        raise ModelError(
            f"the network gives {embeddings.shape[1]:,} values a pass, and a door takes at most "
            f"{_MOST_VALUES:,}; end it with a narrower layer"
        )


def _run(network: nn.Module, batch: Floats32) -> Floats32:
    # The network gets a copy, as it may change its input in place, or need it contiguous.
    curves = torch.from_numpy(batch.copy()).to(device_of(network))
    shape = tuple(curves.shape)
    try:
        with torch.no_grad():
            output = network(curves)
    except (RuntimeError, ValueError, IndexError) as error:
        raise ModelError(
            f"the network fails on float32 curves of the shape {shape}, which is "
            f"(passes, feet, channels, frames): {error}"
        ) from error
    if output.ndim != 2 or len(output) != len(batch):
        raise ModelError(
            f"the network turns curves of the shape {shape} into {tuple(output.shape)}; "
            "it must give (passes, values)"
        )
    return output.float().cpu().numpy()
