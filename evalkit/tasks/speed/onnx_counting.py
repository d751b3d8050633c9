"""Parameters and multiply-accumulates of an ONNX graph.

Shape inference gives up on the reshapes that exporters write, so the shapes come from one real run.
"""

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import onnx
import onnx.inliner
import onnxruntime

Shape = tuple[int, ...]
Formula = Callable[[onnx.NodeProto, list[Shape], Shape], int | None]  # a node, inputs, output
STANDARD_DOMAINS = ("", "ai.onnx")
HEAVY_WITHOUT_FORMULA = ("DeformConv", "DFT", "STFT", "Det")
WEIGHT_TYPES = ("float", "bfloat", "int8", "uint8", "int4", "uint4")
# The inputs that hold statistics, scales and limits, which torch does not count as parameters.
NOT_WEIGHTS = {
    "BatchNormalization": (3, 4),
    "Resize": (1, 2),
    "Upsample": (1,),
    **dict.fromkeys(("Clip", "QuantizeLinear", "DequantizeLinear"), (1, 2)),
    **dict.fromkeys(("ConvInteger", "MatMulInteger"), (2, 3)),
    **dict.fromkeys(("QLinearConv", "QLinearMatMul"), (1, 2, 4, 5, 6, 7)),
}


def _attribute(node: onnx.NodeProto, name: str, default: Any = None) -> Any:
    return next(
        (onnx.helper.get_attribute_value(a) for a in node.attribute if a.name == name), default
    )


def _convolution(weight: int) -> Formula:
    return lambda node, given, result: math.prod(result) * math.prod(given[weight][1:])


def _transposed_convolution(node: onnx.NodeProto, given: list[Shape], result: Shape) -> int:
    return math.prod(given[0]) * math.prod(given[1][1:])


def _product(node: onnx.NodeProto, given: list[Shape], result: Shape) -> int:
    return math.prod(result) * given[0][-2 if _attribute(node, "transA") else -1]


def _recurrent(node: onnx.NodeProto, given: list[Shape], result: Shape) -> int:
    return math.prod(given[0][:2]) * (math.prod(given[1]) + math.prod(given[2]))


def _attention(node: onnx.NodeProto, given: list[Shape], result: Shape) -> int:
    past = given[4][-2] if len(given) > 4 and given[4] else 0
    return (math.prod(given[0]) + math.prod(result)) * (given[1][-2] + past)


def _einsum(node: onnx.NodeProto, given: list[Shape], result: Shape) -> int | None:
    """With more than two operands, the work depends on their order."""
    operands, arrow, kept = _attribute(node, "equation").decode().replace(" ", "").partition("->")
    if len(given) != 2 or not arrow:
        return 0 if len(given) == 1 else None
    sides = []
    for letters, shape in zip(operands.split(","), given, strict=True):
        front, _, back = letters.partition("...")
        sides.append(
            dict(
                zip(
                    front + back, shape[: len(front)] + shape[len(shape) - len(back) :], strict=True
                )
            )
        )
    summed = (sides[0].keys() & sides[1].keys()) - set(kept)
    return math.prod(result) * math.prod(sides[0][s] for s in summed) if summed else 0


FORMULAS: dict[str, Formula] = {
    **dict.fromkeys(("Conv", "ConvInteger", "com.microsoft.FusedConv"), _convolution(1)),
    "QLinearConv": _convolution(3),
    "ConvTranspose": _transposed_convolution,
    **dict.fromkeys(("MatMul", "Gemm", "MatMulInteger", "QLinearMatMul"), _product),
    **dict.fromkeys(("RNN", "GRU", "LSTM"), _recurrent),
    "Attention": _attention,
    "Einsum": _einsum,
}


def load(path: str) -> onnx.ModelProto:
    model = onnx.load(path)
    return onnx.inliner.inline_local_functions(model) if model.functions else model


def count_parameters(graph: onnx.GraphProto) -> int:
    """The number of weights. Scalars, shapes and indices are not counted."""
    graphs = [graph, *_subgraphs(graph)]
    nodes = [node for inner in graphs for node in inner.node]
    stored = {tensor.name: tensor for inner in graphs for tensor in inner.initializer}
    if not stored:  # some exporters write every weight as a node
        constants = (node for node in nodes if node.op_type == "Constant")
        stored = {node.output[0]: _attribute(node, "value") for node in constants}
    source = {node.output[0]: node.input[0] for node in nodes if node.op_type == "Identity"}
    used = {
        name
        for node in nodes
        for position, name in enumerate(node.input)
        if node.op_type != "Identity" and position not in NOT_WEIGHTS.get(node.op_type, ())
    }
    total = 0
    for name in sorted(used):  # torch stores equal weights once, and copies them with Identity
        if (tensor := stored.get(source.get(name, name))) and tensor.dims:
            dtype = onnx.helper.tensor_dtype_to_np_dtype(tensor.data_type).name
            total += math.prod(tensor.dims) if dtype.startswith(WEIGHT_TYPES) else 0
    return total


def count_macs(model: onnx.ModelProto, feed: dict[str, np.ndarray]) -> tuple[int, list[str]]:
    """The MACs, and the uncounted operators that may be heavy. This changes `model`."""
    counted = [node for node in model.graph.node if _operator(node) in FORMULAS]
    uncounted = {_operator(n) for n in model.graph.node if _may_be_heavy(n)} - set(FORMULAS)
    inner = (node for graph in _subgraphs(model.graph) for node in graph.node)
    uncounted |= {f"{_operator(n)} in a loop or branch" for n in inner if _may_be_heavy(n)}
    shapes = _shapes(model, feed, {name for n in counted for name in (*n.input, *n.output[:1])})
    total = 0
    for node in counted:
        given, result = [shapes[name] for name in node.input], shapes[node.output[0]]
        if (macs := FORMULAS[_operator(node)](node, given, result)) is None:
            uncounted.add(_operator(node))
        total += macs or 0
    return total, sorted(uncounted)


def _operator(node: onnx.NodeProto) -> str:
    return node.op_type if node.domain in STANDARD_DOMAINS else f"{node.domain}.{node.op_type}"


def _may_be_heavy(node: onnx.NodeProto) -> bool:
    is_known = node.op_type in FORMULAS or node.op_type in HEAVY_WITHOUT_FORMULA
    return is_known or node.domain not in STANDARD_DOMAINS


def _subgraphs(graph: onnx.GraphProto) -> Iterator[onnx.GraphProto]:
    for attribute in (a for node in graph.node for a in node.attribute if a.HasField("g")):
        yield attribute.g
        yield from _subgraphs(attribute.g)


def _shapes(
    model: onnx.ModelProto, feed: dict[str, np.ndarray], names: set[str]
) -> dict[str, Shape]:
    """An optional input that is left out has the name '' and the shape ()."""
    outputs = {name: f"evalkit_shape_of_{name}" for name in sorted(names) if name}
    if not outputs:
        return {}
    for name, output in outputs.items():
        model.graph.node.append(onnx.helper.make_node("Shape", [name], [output]))
        model.graph.output.append(
            onnx.helper.make_tensor_value_info(output, onnx.TensorProto.INT64, None)
        )
    setup = onnxruntime.SessionOptions()
    setup.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    setup.log_severity_level = 4  # errors are raised as well
    session = onnxruntime.InferenceSession(
        model.SerializeToString(), setup, ["CPUExecutionProvider"]
    )
    found = session.run(list(outputs.values()), feed)
    return {"": ()} | {name: tuple(s.tolist()) for name, s in zip(outputs, found, strict=True)}
