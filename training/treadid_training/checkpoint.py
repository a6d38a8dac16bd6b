"""A checkpoint: weights, optimiser, history and settings, as plain tensors, lists and text."""

import pickle
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import numpy as np
import torch

from treadid.errors import ModelError
from treadid.files import write_atomically
from treadid.gait.features import Features
from treadid.model.metadata import parse_info
from treadid_export.model_file import Exported, export_model
from treadid_training.recipes import recipe_named
from treadid_training.trained import Epoch, Trained

VERSION = 1
CHECKPOINT_FILE = "checkpoint.pt"


@dataclass(frozen=True, eq=False)
class Checkpoint:
    trained: Trained
    example: Features  # a few passes that an export is checked on
    identity: dict[str, Any]  # what a run must share with this one to resume it

    def export(self, int8: bool = False) -> Exported:
        return export_model(self.trained.network, self.trained.info, self.example, int8)

    def save(self, path: Path) -> None:
        content = {
            "version": VERSION,
            "info": self.trained.info.model_dump_json(),
            "architecture": self.trained.architecture,
            "weights": self.trained.network.state_dict(),
            "history": [list(epoch) for epoch in self.trained.history],
            "state": self.trained.state,
            "example": {
                field.name: _plain(getattr(self.example, field.name)) for field in fields(Features)
            },
            "identity": self.identity,
        }
        with write_atomically(path) as file:
            torch.save(content, file)


def load_checkpoint(path: Path) -> Checkpoint:
    """Read a checkpoint, or the one in a run's folder. Nothing in the file is executed."""
    if path.is_dir():
        path /= CHECKPOINT_FILE
    with path.open("rb") as file:
        try:
            content = torch.load(file, map_location="cpu", weights_only=True)
            if content["version"] > VERSION:
                raise ModelError(f"{path} is from a newer treadid; upgrade to read it")
            return _checkpoint_of(content)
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
                f"give the {CHECKPOINT_FILE} that `treadid train` wrote"
            ) from error


def _checkpoint_of(content: dict[str, Any]) -> Checkpoint:
    info = parse_info(content["info"])
    network = recipe_named(info.recipe).build(**content["architecture"])
    network.load_state_dict(content["weights"])
    history = [Epoch(*epoch) for epoch in content["history"]]
    trained = Trained(network, info, content["architecture"], history, content["state"])
    example: dict[str, Any] = {
        name: np.array(value) if isinstance(value, list) else value
        for name, value in content["example"].items()
    }
    identity = content["identity"]
    if start := identity.get("--from"):  # described as this release would describe it
        identity["--from"] = parse_info(start).model_dump_json()
    return Checkpoint(trained, Features(**example), identity)


def _plain(value: object) -> object:
    return value.tolist() if isinstance(value, np.ndarray) else value
