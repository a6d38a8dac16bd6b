"""Make the one self-describing ONNX file that the device runs, and check it against torch."""

import copy
from dataclasses import dataclass, fields
from typing import Any

import numpy as np
import onnx
import torch

from treadid.errors import ModelError
from treadid.gait.features import Features
from treadid.gait.step import Side
from treadid.model.inputs import graph_inputs
from treadid.model.metadata import METADATA_KEY, METADATA_VERSION, ModelInfo
from treadid.model.runtime import Model
from treadid.model.seal import sealed
from treadid_export.graph import to_onnx
from treadid_export.quantise import quantise

# How far an embedding may lie from torch's, as a share of its length.
FLOAT_TOLERANCE = 1e-3
INT8_TOLERANCE = 0.1


@dataclass(frozen=True)
class Exported:
    model: Model
    error: float  # the largest that the check met, as a share of the embedding's length


def export_model(
    network: torch.nn.Module, info: ModelInfo, example: Features, int8: bool = False
) -> Exported:
    """`example` holds two passes or more. Raises ModelError if the check fails."""
    network = copy.deepcopy(network).cpu().eval()
    graph = to_onnx(network, graph_inputs(info.inputs, example))
    if int8:
        quantise(graph)
    info = info.model_copy(update={"version": METADATA_VERSION})  # it may be an old checkpoint's
    onnx.helper.set_model_props(graph, {METADATA_KEY: info.model_dump_json()})
    model = Model.from_bytes(sealed(graph.SerializeToString()))
    feet: list[Side | None] = [None, "left", "right"] if info.inputs.one_step else [None]
    error = float(np.max([_error(network, model, example, foot) for foot in feet]))
    if not error <= (INT8_TOLERANCE if int8 else FLOAT_TOLERANCE):
        remedy = "export it without --int8" if int8 else "train it again, or report this as a bug"
        raise ModelError(f"the ONNX model differs from torch by {error:.2%}; {remedy}")
    return Exported(model, error)


def _error(network: torch.nn.Module, model: Model, example: Features, foot: Side | None) -> float:
    """Compare torch's batch with the device's runtime, on the batch and on each pass alone."""
    inputs = graph_inputs(model.info.inputs, example, foot)
    with torch.no_grad():
        expected = network(**{name: torch.from_numpy(x) for name, x in inputs.items()}).numpy()
    alone = [model.embed(_one_pass(example, row), foot)[0] for row in range(len(example))]
    differences = np.linalg.norm([model.embed(example, foot), alone] - expected, axis=-1)
    return float(np.max(differences / np.linalg.norm(expected, axis=-1)))


def _one_pass(features: Features, row: int) -> Features:
    columns: dict[str, Any] = {
        field.name: getattr(features, field.name) for field in fields(Features)
    }
    columns |= {name: x[[row]] for name, x in columns.items() if isinstance(x, np.ndarray)}
    return Features(**columns)
