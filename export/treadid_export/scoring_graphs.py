"""The graphs with which the device's onnxruntime projects steps, and scores and searches templates.

They hold no weights: a gallery's matrices are their inputs, so they serve every model and site.
`python -m treadid_export.scoring_graphs` writes them into the `treadid.scoring` package.
"""

from importlib.resources import files
from pathlib import Path

import onnx

from treadid.scoring.templates import QUERY_STEP, QUERY_ZERO
from treadid_export.model_file import OPSET

# Each piece is its inputs, then its operations, in ONNX's text format. The sizes are S steps,
# E embedding values, K projected dimensions, N templates, U kinds of template, P probes and R rows
# to score. W is 2 K, for both feet, and F is 3 K, for both feet and their sum.
_PROJECT = (
    "float[S, E] steps, float[E, K] projection, float[K] offset",
    """
    centred = Gemm(steps, projection, offset)
    projected = LpNormalization<axis = 1>(centred)
    """,
)

# A search is limited by memory bandwidth, so it first ranks every template roughly, at one byte a
# value. The zero points are folded into `rough_bias`: without them onnxruntime uses a faster
# kernel.
_SHORTLIST = (
    """float[1, 2, S] foot_shares, int8[W, N] rough_templates,
    float[N] rough_scale, float[N] rough_bias, int64[1] count""",
    f"""
    feet = MatMul(foot_shares, projected)
    step = Constant<value_float = {QUERY_STEP}>()
    zero = Constant<value = uint8 {{{QUERY_ZERO}}}>()
    flat = Constant<value_ints = [-1]>()
    levels = QuantizeLinear(feet, step, zero)
    query = Reshape(levels, flat)
    products = MatMulInteger(query, rough_templates)
    as_floats = Cast<to = 1>(products)
    scaled = Mul(as_floats, rough_scale)
    rough = Add(scaled, rough_bias)
    best, rows = TopK<sorted = 0>(rough, count)
    """,
)

# The gait ratio of `treadid/scoring/plda.py` is quadratic in the two feet of each dimension.
# Written in the left foot, the right foot and their sum, it has no cross terms. So for a probe q it
# is [q, q^2, 1] times a matrix.
#
# With a template m, the genuine precision P, the impostor precision P0, and sums over all values:
#
#     length = sum(P m^2)                                  the template's squared length under P
#     even   = sum((P - P0) q^2) + length - constant       the terms that do not change sign with q
#     scores = sum(P m q) - even / 2
_SCORE = (
    """float[N, 2, K] means, int64[N] kinds, float[U, F] precisions, float[F] stranger_precision,
    float[U] constants""",
    """
    with_sum = Constant<value = float[3, 2] {1, 0, 0, 1, 1, 1}>()
    probes = MatMul(with_sum, feet)
    q = Flatten(probes)
    chosen = Gather(means, rows)
    templates = MatMul(with_sum, chosen)
    m = Flatten(templates)
    kind = Gather(kinds, rows)
    precision = Gather(precisions, kind)
    constant = Gather(constants, kind)
    linear = Mul(precision, m)
    quadratic = Sub(precision, stranger_precision)
    squares = Mul(linear, m)
    last_axis = Constant<value = int64[1] {1}>()
    length = ReduceSum<keepdims = 0>(squares, last_axis)
    bias = Sub(length, constant)
    q2 = Mul(q, q)
    even = Gemm<transB = 1>(q2, quadratic, bias)
    scores = Gemm<transB = 1, beta = -0.5>(q, linear, even)
    """,
)
_GIVEN_ROWS = ("float[P, 2, K] feet, int64[R] rows", "")

GRAPHS = {
    "project": ([_PROJECT], "float[S, K] projected"),
    "score": ([_GIVEN_ROWS, _SCORE], "float[P, R] scores"),
    "search": ([_PROJECT, _SHORTLIST, _SCORE], "int64[R] rows, float[1, R] scores"),
}


def build(name: str) -> bytes:
    pieces, outputs = GRAPHS[name]
    inputs, operations = zip(*pieces, strict=True)
    model = onnx.parser.parse_model(
        f'<ir_version: 8, opset_import: ["": {OPSET}]>'
        f"{name} ({', '.join(inputs)}) => ({outputs}) {{{''.join(operations)}}}"
    )
    onnx.checker.check_model(model, full_check=True)
    return model.SerializeToString()


if __name__ == "__main__":
    for graph in GRAPHS:
        Path(str(files("treadid.scoring")), "graphs", f"{graph}.onnx").write_bytes(build(graph))
