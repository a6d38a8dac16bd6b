"""Makes the one self-describing ONNX file that the device runs, and checks it against torch.

`trace` turns a network into a graph, and `export_model` adds the metadata and the seal.
"""

import copy
import logging
import warnings
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import onnx
import torch

from treadid.errors import ModelError
from treadid.gait.features import Features
from treadid.gait.step import Side
from treadid.model.inputs import Floats32, graph_inputs, passes_of
from treadid.model.metadata import METADATA_KEY, METADATA_VERSION, Inputs, ModelInfo
from treadid.model.runtime import Model, sealed
from treadid_export.quantisation import quantise

OPSET = 18
# How far an embedding may lie from the original's, as a share of its length.
FLOAT_TOLERANCE = 1e-3
_INT8_TOLERANCE = 0.1


@dataclass(frozen=True, eq=False)
class Graph:
    """A network as ONNX, without treadid's metadata, and the passes to check it on."""

    content: bytes
    example: Features  # two passes or more
    expected: Floats32  # the original's embeddings of them, for each of `_feet`


@dataclass(frozen=True)
class Exported:
    model: Model
    error: float  # the largest that the check met, as a share of the embedding's length


def trace(
    network: torch.nn.Module, inputs: Inputs, example: Features, one_pass: bool = False
) -> Graph:
    """Turn a network into an ONNX graph. This takes seconds, whereas `export_model` is quick.

    With `one_pass`, the graph takes a pass at a time. Ordinary torch code, such as `len(x)`, can
    be exported only for a fixed number of them.

    Raises ModelError if the network does something that ONNX cannot.
    """
    network = copy.deepcopy(network).cpu().eval()
    traced = passes_of(example, slice(1)) if one_pass else example
    content = _to_onnx(network, graph_inputs(inputs, traced)).SerializeToString()
    expected = []
    for foot in _feet(inputs):
        feeds = graph_inputs(inputs, example, foot)
        with torch.no_grad():
            expected.append(network(**{name: torch.from_numpy(x) for name, x in feeds.items()}))
    return Graph(content, example, torch.stack(expected).numpy())


def export_model(graph: Graph, info: ModelInfo, int8: bool = False) -> Exported:
    """Make a model of a graph and its metadata, and check it in the device's runtime.

    Raises ModelError if it does not give the original network's embeddings.
    """
    file = onnx.load_from_string(graph.content)
    if int8:
        quantise(file)
    info = info.model_copy(update={"version": METADATA_VERSION})  # it may be an old checkpoint's
    onnx.helper.set_model_props(file, {METADATA_KEY: info.model_dump_json()})
    model = Model(sealed(file.SerializeToString()))
    error = _error(model, graph)
    if not error <= (_INT8_TOLERANCE if int8 else FLOAT_TOLERANCE):
        remedy = (
            "export it without --int8"
            if int8
            else "a pass must embed the same every time, alone or in any batch"
        )
        raise ModelError(f"the ONNX model differs from torch by {error:.2%}; {remedy}")
    return Exported(model, error)


def _to_onnx(network: torch.nn.Module, example: Mapping[str, Floats32]) -> onnx.ModelProto:
    """Export a network. If the example has only one pass, so must every input to the graph."""
    passes = {0: torch.export.Dim("passes")} if len(example["curves"]) > 1 else None
    # The exporter talks of its own internals, which no user of treadid can act on.
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings(action="ignore"):
            program = torch.onnx.export(
                network,
                kwargs={name: torch.from_numpy(values) for name, values in example.items()},
                dynamic_shapes=dict.fromkeys(example, passes),
                input_names=list(example),
                output_names=["embedding"],
                opset_version=OPSET,
                dynamo=True,
                verbose=False,
            )
    except torch.onnx.OnnxExporterError as error:
        cause = str(error.__cause__ or error).strip().splitlines()[0]
        raise ModelError(
            f"torch cannot export the network to ONNX ({cause}); "
            "keep to tensor operations, with no `if` on a tensor's values"
        ) from error
    assert program is not None
    model = program.model_proto
    # Debugging notes hold stack traces, and with them the paths of the machine that exported.
    graph = model.graph
    for element in (
        graph,
        *graph.node,
        *graph.input,
        *graph.output,
        *graph.value_info,
        *graph.initializer,
    ):
        element.ClearField("metadata_props")
    return model


def _feet(inputs: Inputs) -> list[Side | None]:
    """Return each value of `foot` that the model can be run with."""
    return [None, "left", "right"] if inputs.one_step else [None]


def _error(model: Model, graph: Graph) -> float:
    """Return the largest error against the original, for passes in a batch and one by one."""
    example, errors = graph.example, []
    passes = [passes_of(example, slice(row, row + 1)) for row in range(len(example))]
    for foot, expected in zip(_feet(model.info.inputs), graph.expected, strict=True):
        alone = [model.embed(one, foot)[0] for one in passes]
        differences = np.linalg.norm([model.embed(example, foot), alone] - expected, axis=-1)
        errors.append(differences / np.linalg.norm(expected, axis=-1).clip(1e-30))
    return float(np.max(errors))
