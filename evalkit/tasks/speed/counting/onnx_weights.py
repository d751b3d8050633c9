"""How many weights an ONNX graph has, and how many bytes they take."""

import math
from collections.abc import Iterator

import onnx
import onnx.numpy_helper

from evalkit.tasks.speed.counting.onnx_formulas import FORMULAS, attribute_of

WEIGHT_TYPES = ("float", "bfloat", "int8", "uint8", "int4", "uint4")
# The positions of the inputs that hold statistics, scales and limits. torch does not count those
# as parameters.
NOT_WEIGHTS = {
    "BatchNormalization": (3, 4),
    "Resize": (1, 2),
    "Upsample": (1,),
    "Clip": (1, 2),
    "QuantizeLinear": (1, 2),
    "DequantizeLinear": (1, 2),
    "ConvInteger": (2, 3),
    "MatMulInteger": (2, 3),
    "QLinearConv": (1, 2, 4, 5, 6, 7),
    "QLinearMatMul": (1, 2, 4, 5, 6, 7),
}
# Operators that learn what they are given, besides those with a formula for their MACs.
LIGHT_LAYERS = (
    *("Gather", "PRelu", "BatchNormalization", "InstanceNormalization"),
    *("LayerNormalization", "GroupNormalization", "RMSNormalization"),
)
# Operators through which a weight may pass on the way to its layer.
PASSING = ("Identity", "Cast", "Transpose", "Reshape", "QuantizeLinear", "DequantizeLinear")


def count_parameters(graph: onnx.GraphProto) -> int:
    """The number of weights. Scalars, shapes and indices are not counted."""
    nodes = _all_nodes(graph)
    stored = _initializers(graph)
    constants = _constants(nodes)
    if stored:  # the other constants are then such things as masks and grids
        constants = {name: constants[name] for name in _layer_inputs(nodes) & set(constants)}
    stored |= constants
    # torch stores equal weights once, and copies them with Identity. Each copy is counted.
    original_of = {node.output[0]: node.input[0] for node in nodes if node.op_type == "Identity"}
    total = 0
    for name in _possible_weights(nodes):
        tensor = stored.get(original_of.get(name, name))
        if tensor and _is_weight(tensor):
            total += math.prod(tensor.dims)
    return total


def weight_bytes(graph: onnx.GraphProto) -> int:
    """The size of the stored tensors, without the scalars, shapes and indices among the nodes."""
    constants = filter(_is_weight, _constants(_all_nodes(graph)).values())
    tensors = [*_initializers(graph).values(), *constants]
    return sum(map(_tensor_bytes, tensors))


def subgraphs(graph: onnx.GraphProto) -> Iterator[onnx.GraphProto]:
    """The bodies of the graph's loops and branches, at any depth."""
    for node in graph.node:
        for attribute in node.attribute:
            if attribute.HasField("g"):
                yield attribute.g
                yield from subgraphs(attribute.g)


def _all_nodes(graph: onnx.GraphProto) -> list[onnx.NodeProto]:
    return [node for inner in (graph, *subgraphs(graph)) for node in inner.node]


def _initializers(graph: onnx.GraphProto) -> dict[str, onnx.TensorProto]:
    graphs = (graph, *subgraphs(graph))
    return {tensor.name: tensor for inner in graphs for tensor in inner.initializer}


def _constants(nodes: list[onnx.NodeProto]) -> dict[str, onnx.TensorProto]:
    """The tensors that are written as nodes. Some exporters write weights so."""
    tensors = {}
    for node in nodes:
        tensor = attribute_of(node, "value") if node.op_type == "Constant" else None
        if tensor is not None:
            tensors[node.output[0]] = tensor
    return tensors


def _layer_inputs(nodes: list[onnx.NodeProto]) -> set[str]:
    """The names of the values that reach a layer, or that are added to a product as its bias."""
    products = {node.output[0] for node in nodes if node.op_type in FORMULAS and node.output}
    names: set[str] = set()
    for node in reversed(nodes):  # a node comes after those that give it its inputs
        is_layer = node.op_type in FORMULAS or node.op_type in LIGHT_LAYERS
        adds_bias = node.op_type == "Add" and not products.isdisjoint(node.input)
        if is_layer or adds_bias:
            names.update(node.input)
        elif node.op_type in PASSING and node.output[0] in names:
            names.add(node.input[0])
    return names


def _possible_weights(nodes: list[onnx.NodeProto]) -> set[str]:
    """The names of the values that a node uses in a place where a weight can stand."""
    names = set()
    for node in nodes:
        if node.op_type == "Identity":
            continue
        for position, name in enumerate(node.input):
            if position not in NOT_WEIGHTS.get(node.op_type, ()):
                names.add(name)
    return names


def _is_weight(tensor: onnx.TensorProto) -> bool:
    if not tensor.dims:
        return False
    dtype = onnx.helper.tensor_dtype_to_np_dtype(tensor.data_type)
    return dtype.name.startswith(WEIGHT_TYPES)


def _tensor_bytes(tensor: onnx.TensorProto) -> int:
    """Raw data comes first, since it packs two 4-bit weights into a byte and NumPy does not."""
    return len(tensor.raw_data) or onnx.numpy_helper.to_array(tensor).nbytes
