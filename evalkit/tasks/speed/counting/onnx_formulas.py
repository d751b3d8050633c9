"""The MACs of each ONNX operator that multiplies a lot.

A formula takes a node, the shapes of its inputs, and the shape of its first output. It returns None
if it cannot count that node.
"""

import math
from collections.abc import Callable
from typing import Any

import onnx

Shape = tuple[int, ...]
Formula = Callable[[onnx.NodeProto, list[Shape], Shape], int | None]

PAST_KEY_INPUT = 4  # the position of Attention's optional cache of keys


def attribute_of(node: onnx.NodeProto, name: str) -> Any:
    """The value of a node's attribute, or None if it has none of that name."""
    for attribute in node.attribute:
        if attribute.name == name:
            return onnx.helper.get_attribute_value(attribute)
    return None


def _convolution(node: onnx.NodeProto, inputs: list[Shape], output: Shape) -> int:
    weight = inputs[1]
    return math.prod(output) * math.prod(weight[1:])


def _quantised_convolution(node: onnx.NodeProto, inputs: list[Shape], output: Shape) -> int:
    weight = inputs[3]  # after the data, its scale and its zero point
    return math.prod(output) * math.prod(weight[1:])


def _transposed_convolution(node: onnx.NodeProto, inputs: list[Shape], output: Shape) -> int:
    data, weight = inputs[:2]
    return math.prod(data) * math.prod(weight[1:])


def _product(node: onnx.NodeProto, inputs: list[Shape], output: Shape) -> int:
    left = inputs[0]
    summed_axis = -2 if attribute_of(node, "transA") else -1
    return math.prod(output) * left[summed_axis]


def _recurrent(node: onnx.NodeProto, inputs: list[Shape], output: Shape) -> int:
    """Every weight is used once for each step of each sequence."""
    data, input_weight, hidden_weight = inputs[:3]
    steps = math.prod(data[:2])
    return steps * (math.prod(input_weight) + math.prod(hidden_weight))


def _attention(node: onnx.NodeProto, inputs: list[Shape], output: Shape) -> int:
    """Each element of the query, and each of the output, takes one MAC for each key."""
    query, key = inputs[:2]
    key_count = key[-2]
    if len(inputs) > PAST_KEY_INPUT and inputs[PAST_KEY_INPUT]:
        key_count += inputs[PAST_KEY_INPUT][-2]
    return (math.prod(query) + math.prod(output)) * key_count


def _einsum(node: onnx.NodeProto, inputs: list[Shape], output: Shape) -> int | None:
    """With more than two operands, the work depends on their order, and is not counted."""
    equation = attribute_of(node, "equation").decode().replace(" ", "")
    operands, arrow, output_letters = equation.partition("->")
    if len(inputs) == 1:
        return 0
    if len(inputs) != 2 or not arrow:
        return None
    left_letters, right_letters = operands.split(",")
    left = _axis_lengths(left_letters, inputs[0])
    right = _axis_lengths(right_letters, inputs[1])
    summed = (left.keys() & right.keys()) - set(output_letters)
    if not summed:
        return 0
    return math.prod(output) * math.prod(left[letter] for letter in summed)


def _axis_lengths(letters: str, shape: Shape) -> dict[str, int]:
    """The length of the axis that each letter of an einsum's operand names."""
    front, _, back = letters.partition("...")
    lengths = shape[: len(front)] + shape[len(shape) - len(back) :]
    return dict(zip(front + back, lengths, strict=True))


FORMULAS: dict[str, Formula] = {
    "Conv": _convolution,
    "ConvInteger": _convolution,
    "com.microsoft.FusedConv": _convolution,
    "QLinearConv": _quantised_convolution,
    "ConvTranspose": _transposed_convolution,
    "MatMul": _product,
    "Gemm": _product,
    "MatMulInteger": _product,
    "QLinearMatMul": _product,
    "RNN": _recurrent,
    "GRU": _recurrent,
    "LSTM": _recurrent,
    "Attention": _attention,
    "Einsum": _einsum,
}
