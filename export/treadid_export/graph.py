"""Turn a torch network into an ONNX graph."""

import logging
import warnings
from collections.abc import Mapping

import onnx
import torch

from treadid.errors import ModelError
from treadid.model.inputs import Floats32

OPSET = 18


def to_onnx(network: torch.nn.Module, example: Mapping[str, Floats32]) -> onnx.ModelProto:
    """An example of several passes gives a graph for any number, and one of one a graph for one.

    Raises ModelError if the network does something that ONNX cannot.
    """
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
    for part in (
        graph,
        *graph.node,
        *graph.input,
        *graph.output,
        *graph.value_info,
        *graph.initializer,
    ):
        part.ClearField("metadata_props")
    return model
