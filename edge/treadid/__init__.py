"""Identify people from their footsteps on force plates. See docs/reference/python.md.

The names in `__all__` are the public API; the modules behind them are not.
"""

import importlib
import os
from typing import Any

from treadid.errors import (
    DatasetError,
    DuplicateWalker,
    GalleryError,
    ModelError,
    RecordingError,
    RecordingWarning,
    SettingsError,
    SourceError,
    TreadidError,
)

# Loaded on first use, so that `treadid --help` need not import NumPy. Type checkers find the same
# names in __init__.pyi.
_MODULES = {
    "Dataset": "treadid.datasets.format",
    "Decision": "treadid.decision",
    "Enrolment": "treadid.recognition.enrolment",
    "Gallery": "treadid.api.gallery",
    "Pass": "treadid.gait.step",
    "ReadOptions": "treadid.recordings",
    "Recording": "treadid.datasets.recording",
    "Rejection": "treadid.gait.step",
    "Step": "treadid.gait.step",
    "build_dataset": "treadid.api.research",
    "embed": "treadid.api.research",
    "live_walks": "treadid.api.walks",
    "load_dataset": "treadid.datasets.format",
    "read_walks": "treadid.api.walks",
}
_FROM_TRAINING = ("Evaluation", "evaluate", "export", "train")

__all__ = [
    "DatasetError",
    "DuplicateWalker",
    "GalleryError",
    "ModelError",
    "RecordingError",
    "RecordingWarning",
    "SettingsError",
    "SourceError",
    "TreadidError",
]
__all__ += [*_MODULES, *_FROM_TRAINING]

# onnxruntime reads this once, on import; without it, official builds report usage to Microsoft.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"


def __getattr__(name: str) -> Any:
    if name in _MODULES:
        return getattr(importlib.import_module(_MODULES[name]), name)
    if name in _FROM_TRAINING:
        from importlib.metadata import entry_points

        return entry_points(group="treadid.api")[name].load()
    raise AttributeError(f"module 'treadid' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted(__all__)
