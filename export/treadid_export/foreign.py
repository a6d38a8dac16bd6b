"""Adapts an ONNX file that was made elsewhere, so that its input and output have treadid's form."""

from pathlib import Path

import numpy as np
import onnx
from onnx import helper

from treadid.errors import ModelError
from treadid.model.inputs import Floats32
from treadid.model.metadata import METADATA_KEY
from treadid.model.runtime import open_session

_INPUT = "curves"


def read_foreign(path: Path) -> onnx.ModelProto | None:
    """Load an ONNX file with its weights. Return None if it is treadid's own, or is not ONNX."""
    try:
        file = onnx.load(path, format="protobuf")
    except onnx.checker.ValidationError as error:
        raise ModelError(f"{path} keeps its weights in another file; put that beside it") from error
    except Exception:  # protobuf's and the system's errors share no other base
        return None
    is_own = any(entry.key == METADATA_KEY for entry in file.metadata_props)
    return file if file.graph.node and not is_own else None


def conformed(file: onnx.ModelProto, curves: Floats32) -> bytes:
    """Make the graph read one pass, shaped like those of `curves`, and check that it runs.

    Raises ModelError if it needs any other input.
    """
    graph, wanted = file.graph, curves.shape[1:]
    weights = {tensor.name for tensor in graph.initializer}
    inputs = [value for value in graph.input if value.name not in weights]
    if len(inputs) != 1 or not _reads(inputs[0], wanted):
        found = " and ".join(map(helper.printable_value_info, inputs))
        raise ModelError(
            f"the graph reads {found}, and must read only float32 curves of the shape "
            f"(passes, {', '.join(map(str, wanted))}); export it so, or choose other channels"
        )
    if inputs[0].name != _INPUT:
        graph.node.insert(0, helper.make_node("Identity", [_INPUT], [inputs[0].name]))
    inputs[0].CopyFrom(_declared(_INPUT, wanted))
    output = graph.output[0].name
    graph.ClearField("value_info")  # these may fix the number of passes
    graph.ClearField("output")
    graph.output.append(helper.make_empty_tensor_value_info(output))
    embeddings = run(file.SerializeToString(), curves)
    graph.output[0].CopyFrom(_declared(output, embeddings.shape[1:]))
    return file.SerializeToString()


def run(content: bytes, curves: Floats32) -> Floats32:
    """Embed passes one by one. Raises ModelError if the graph fails."""
    session = open_session(content)
    try:
        return np.concatenate([session.run(None, {_INPUT: one[None]})[0] for one in curves])
    except Exception as error:  # onnxruntime's errors share no other base
        raise ModelError(
            "the graph fails on one pass alone; export it with an example of one pass"
        ) from error


def _reads(value: onnx.ValueInfoProto, shape: tuple[int, ...]) -> bool:
    tensor = value.type.tensor_type
    sizes = [axis.dim_value for axis in tensor.shape.dim[1:]]  # 0 where any size will do
    return (
        tensor.elem_type == onnx.TensorProto.FLOAT
        and len(sizes) == len(shape)
        and all(size in (0, wanted) for size, wanted in zip(sizes, shape, strict=True))
    )


def _declared(name: str, shape: tuple[int, ...]) -> onnx.ValueInfoProto:
    return helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [1, *shape])
