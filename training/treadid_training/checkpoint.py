"""Checkpoints: a run's weights, optimiser, history and settings in one file.

The file holds only tensors, lists and text, so loading it executes nothing. It names no class or
module, but its weights are keyed by the attribute names of each recipe's network.
"""

import pickle
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch

from treadid.errors import ModelError
from treadid.files import write_atomically
from treadid.gait.features import Features
from treadid.model.metadata import parse_info
from treadid_export.model_file import FLOAT_TOLERANCE, Exported, Graph, export_model, trace
from treadid_training.recipes import OWN
from treadid_training.recipes.interface import Epoch, Trained, recipe_named

_VERSION = 1
CHECKPOINT_FILE = "checkpoint.pt"


@dataclass(frozen=True, eq=False)
class Checkpoint:
    trained: Trained
    example: Features  # a few passes that an export is checked on
    identity: dict[str, Any]  # what a run must share with this one to resume it
    # A finished run keeps its ONNX graph, so that it exports quickly and needs no network's code.
    graph: Graph | None = None

    def traced(self) -> Self:
        """Return the checkpoint with its ONNX graph."""
        return replace(self, graph=self._graph())

    def export(self, int8: bool = False) -> Exported:
        return export_model(self._graph(), self.trained.info, int8)

    def save(self, path: Path) -> None:
        content = {
            "version": _VERSION,
            "info": self.trained.info.model_dump_json(),
            "architecture": self.trained.architecture,
            "weights": self.trained.network.state_dict(),
            "history": [list(epoch) for epoch in self.trained.history],
            "state": self.trained.state,
            "example": {
                field.name: _plain(getattr(self.example, field.name)) for field in fields(Features)
            },
            "embeddings": torch.from_numpy(self.trained.embed(self.example)),
            "identity": self.identity,
        }
        if self.graph:
            content["graph"] = torch.frombuffer(bytearray(self.graph.content), dtype=torch.uint8)
            content["graph_embeddings"] = torch.from_numpy(self.graph.expected)
        with write_atomically(path) as file:
            torch.save(content, file)

    def _graph(self) -> Graph:
        network, info = self.trained.network, self.trained.info
        return self.graph or trace(network, info.inputs, self.example, one_pass=info.recipe == OWN)


def load_checkpoint(path: Path, own: torch.nn.Module | None = None) -> Checkpoint:
    """Read a checkpoint, or the one in a run's folder.

    A checkpoint holds no code. So for a user's own network, give the module again as `own`.
    """
    with _opened(path) as content:
        return _checkpoint_of(content, path, own)


def export_checkpoint(path: Path, int8: bool) -> tuple[Exported, list[Epoch]]:
    """Return a checkpoint's model and history. If it holds its graph, no network is built."""
    with _opened(path) as content:
        info, history = parse_info(content["info"]), _history(content)
        graph = _stored_graph(content) or _checkpoint_of(content, path, None)._graph()
    return export_model(graph, info, int8), history


@contextmanager
def _opened(path: Path) -> Iterator[dict[str, Any]]:
    """Yield the file's content. An error in the caller's block is reported as a damaged file."""
    if path.is_dir():
        path /= CHECKPOINT_FILE
    with path.open("rb") as file:
        try:
            content = torch.load(file, map_location="cpu", weights_only=True)
            if content["version"] > _VERSION:
                raise ModelError(f"{path} is from a newer treadid; upgrade to read it")
            yield content
        except (
            pickle.UnpicklingError,
            EOFError,
            LookupError,
            OSError,
            RuntimeError,
            TypeError,
            ValueError,
        ) as error:
            raise ModelError(
                f"{path} is not a treadid checkpoint, or is damaged; "
                f"give the {CHECKPOINT_FILE} that `treadid train` wrote, "
                "or your own ONNX file with --dataset"
            ) from error


def _checkpoint_of(content: dict[str, Any], path: Path, own: torch.nn.Module | None) -> Checkpoint:
    info, architecture = parse_info(content["info"]), content["architecture"]
    if info.recipe == OWN and own is None:
        raise ModelError(
            f"{path} is of your own network, and holds no code; "
            "give that module to `treadid.train` to go on with it"
        )
    code = {"own": own} if info.recipe == OWN else {}
    network = recipe_named(info.recipe).build(**architecture, **code)
    trained = Trained(network, info, architecture, _history(content), content["state"])
    if info.recipe != OWN:
        network.load_state_dict(content["weights"])
    elif not _takes_weights(trained, content):
        raise ModelError(f"{path} is from a run with another network; choose another folder")
    identity = content["identity"]
    # Resuming compares this JSON as text, so an older release's is rewritten in the present form.
    if start := identity.get("--from"):
        identity["--from"] = parse_info(start).model_dump_json()
    return Checkpoint(trained, _example(content), identity)


def _takes_weights(trained: Trained, content: dict[str, Any]) -> bool:
    """Load the weights into a user's network, and return whether it is the one that was saved.

    A module whose code was edited may accept the weights, so its embeddings are compared too.
    """
    try:
        trained.network.load_state_dict(content["weights"])
        difference = content["embeddings"] - torch.from_numpy(trained.embed(_example(content)))
    except RuntimeError:
        return False
    return bool(difference.norm() <= FLOAT_TOLERANCE * content["embeddings"].norm())


def _history(content: dict[str, Any]) -> list[Epoch]:
    return [Epoch(*epoch) for epoch in content["history"]]


def _example(content: dict[str, Any]) -> Features:
    example: dict[str, Any] = {
        name: np.array(value) if isinstance(value, list) else value
        for name, value in content["example"].items()
    }
    return Features(**example)


def _stored_graph(content: dict[str, Any]) -> Graph | None:
    if "graph" not in content:
        return None
    expected = content["graph_embeddings"].numpy()
    return Graph(content["graph"].numpy().tobytes(), _example(content), expected)


def _plain(value: object) -> object:
    return value.tolist() if isinstance(value, np.ndarray) else value
