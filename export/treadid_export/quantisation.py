"""Makes a graph store and multiply its large matrices as 8-bit integers.

onnxruntime's dynamic quantisation scales a whole batch at once, so a pass would embed differently
beside other passes. Here each row has a scale of its own.
"""

import math
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper

from treadid.model.inputs import Floats32

_FEWEST_WEIGHTS = 4096  # a smaller matrix saves nothing
# Both factors are unsigned bytes with 128 for zero. A signed byte times an unsigned one overflows
# 16 bits on x86 processors without VNNI.
_ZERO_POINT = 128
_CONSTANTS: dict[str, NDArray[Any]] = {
    "int8.zero": np.array(_ZERO_POINT, np.uint8),
    "int8.offset": np.array(_ZERO_POINT + 0.5, np.float32),  # the cast rounds down
    "int8.steps": np.array(127, np.float32),
    "int8.tiny": np.array(1e-30, np.float32),
    "int8.last_axis": np.array([-1]),
}


def quantise(model: onnx.ModelProto) -> None:
    """Replace each product with a large constant matrix, in place."""
    graph = model.graph
    constants = {tensor.name: tensor for tensor in graph.initializer}
    nodes = []
    for node in graph.node:
        if (matrix := _matrix_of(node, constants)) is None:
            nodes.append(node)
            continue
        name = node.output[0]
        scale = np.maximum(np.abs(matrix).max(axis=0) / 127, _CONSTANTS["int8.tiny"])
        weights = (np.rint(matrix / scale) + _ZERO_POINT).astype(np.uint8)
        for key, values in {f"{name}.weights": weights, f"{name}.scale": scale}.items():
            constants[key] = numpy_helper.from_array(values, key)
        nodes += _integer_product(node.input[0], name, node.input[2:])
    constants |= {key: numpy_helper.from_array(values, key) for key, values in _CONSTANTS.items()}
    used = {name for node in nodes for name in node.input}
    graph.ClearField("node")
    graph.node.extend(nodes)
    graph.ClearField("initializer")
    graph.initializer.extend(tensor for name, tensor in constants.items() if name in used)


def _matrix_of(node: onnx.NodeProto, constants: dict[str, onnx.TensorProto]) -> Floats32 | None:
    """Return W if the node is `x @ W`, with or without a bias, and W is worth quantising."""
    if node.op_type not in ("MatMul", "Gemm") or node.input[1] not in constants:
        return None
    options = {option.name: helper.get_attribute_value(option) for option in node.attribute}
    shape = constants[node.input[1]].dims
    plain = options.get("alpha", 1) == options.get("beta", 1) == 1 and not options.get("transA")
    if not plain or len(shape) != 2 or math.prod(shape) < _FEWEST_WEIGHTS:
        return None
    matrix = numpy_helper.to_array(constants[node.input[1]])
    return matrix.T if options.get("transB") else matrix


def _integer_product(rows: str, out: str, bias: list[str]) -> list[onnx.NodeProto]:
    """Return nodes that quantise each of `rows`, multiply in integers, and scale back to `out`."""
    nodes: list[onnx.NodeProto] = []

    def add(operation: str, *inputs: str, to: int | None = None) -> str:
        nodes.append(helper.make_node(operation, inputs, [f"{out}.{len(nodes)}"], to=to))
        return nodes[-1].output[0]

    peak = add("Max", add("ReduceMax", add("Abs", rows), "int8.last_axis"), "int8.tiny")
    step = add("Div", peak, "int8.steps")
    levels = add(
        "Cast", add("Add", add("Div", rows, step), "int8.offset"), to=onnx.TensorProto.UINT8
    )
    sums = add("MatMulInteger", levels, f"{out}.weights", "int8.zero", "int8.zero")
    product = add(
        "Mul", add("Mul", add("Cast", sums, to=onnx.TensorProto.FLOAT), f"{out}.scale"), step
    )
    if bias:
        add("Add", product, *bias)
    nodes[-1].output[0] = out
    return nodes
