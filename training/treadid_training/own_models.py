"""What a researcher brings to be measured: a torch module, a function, an ONNX file or embeddings.

Each turns curves of the shape (passes, 2, channels, frames) into (passes, values).
"""

import sys
import weakref
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeGuard

import numpy as np

from treadid.datasets import format
from treadid.datasets.format import Dataset
from treadid.errors import ModelError
from treadid.model.inputs import Floats32
from treadid_training.data import Selection

if TYPE_CHECKING:
    import torch

# In torch a module is usually trained in place, so its owner may take one of these for trained.
COPIED_FOR_TRAINING: "weakref.WeakSet[torch.nn.Module]" = weakref.WeakSet()


@dataclass(frozen=True, eq=False)
class Embeddings:
    name: str
    values: Floats32  # (rows of the dataset, values)
    cautions: tuple[str, ...] = ()


def embeddings_of(model: Any, data: Selection) -> Embeddings:
    """Embed the chosen rows with a module or a function, or take them from an array."""
    whole, rows, chosen = data
    if is_module(model):
        from treadid_training.own_network import OwnNetwork, output_of

        name = type(model).__name__
        values = checked(output_of(OwnNetwork(model), chosen.curves), len(chosen), name)
        caution = f"`train` trained a copy of {name}, and not this one; evaluate what it returned."
        return Embeddings(name, values, (caution,) * (model in COPIED_FOR_TRAINING))
    if callable(model):
        name = getattr(model, "__name__", type(model).__name__).strip("<>")
        return Embeddings(name, checked(model(chosen.curves.copy()), len(chosen), name))
    return Embeddings("the embeddings", checked(model, len(whole), "the array")[rows])


def embeddings_from(path: Path, data: Selection) -> Embeddings | None:
    """The same with a file. Return None unless it holds embeddings, or another's ONNX graph."""
    whole, rows, chosen = data
    if path.suffix.lower() in (".npy", ".npz"):
        return Embeddings(str(path), checked(_stored(path, whole), len(whole), str(path))[rows])
    from treadid_export import foreign

    if (file := foreign.read_foreign(path)) is None:
        return None
    values = foreign.run(foreign.conformed(file, chosen.curves[:2]), chosen.curves)
    return Embeddings(str(path), checked(values, len(chosen), str(path)))


def is_module(model: object) -> "TypeGuard[torch.nn.Module]":
    if isinstance(model, type):
        raise ModelError(f"{model.__name__} is a class; give one network, as {model.__name__}()")
    # Whoever holds a module has imported torch, and others need not wait for it.
    return "torch" in sys.modules and isinstance(model, sys.modules["torch"].nn.Module)


def checked(embeddings: Any, passes: int, giver: str) -> Floats32:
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


def _stored(path: Path, dataset: Dataset) -> Any:
    """Read what `numpy.save` or `treadid embed` wrote."""
    if path.suffix.lower() == ".npy":
        try:
            return np.load(path)
        except (OSError, ValueError, EOFError) as error:
            raise ModelError(f"{path} is no array of numbers; write it with numpy.save") from error
    arrays = format.read_npz(path)
    if "embeddings" not in arrays:
        raise ModelError(f"{path} is not an ONNX model, and has no array called 'embeddings'")
    if not np.array_equal(arrays.get("person", dataset.person).astype(str), dataset.person):
        raise ModelError(f"{path} is of other rows than {dataset.name}; embed all of that dataset")
    return arrays["embeddings"]
