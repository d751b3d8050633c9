"""The MACs of an ONNX graph.

Shape inference gives up on the reshapes that exporters write, so the shapes come from one real run.
"""

import numpy as np
import onnx
import onnx.inliner
import onnxruntime

from evalkit.models.onnx_model import CPU_PROVIDER
from evalkit.tasks.speed.counting.onnx_formulas import FORMULAS, Shape
from evalkit.tasks.speed.counting.onnx_weights import subgraphs

STANDARD_DOMAINS = ("", "ai.onnx")
HEAVY_WITHOUT_FORMULA = ("DeformConv", "DFT", "STFT", "Det")
LOG_ONLY_FATAL = 4  # one of ONNX Runtime's severity levels
OMITTED_INPUT = ""  # the name of an optional input that is left out


def load(path: str) -> onnx.ModelProto:
    """The model in a file, with the calls of its local functions replaced by their nodes."""
    model = onnx.load(path)
    if model.functions:
        return onnx.inliner.inline_local_functions(model)
    return model


def count_macs(model: onnx.ModelProto, feed: dict[str, np.ndarray]) -> tuple[int, list[str]]:
    """The MACs of a run, and the uncounted operators that may be heavy. This changes `model`."""
    uncounted = _uncountable_operators(model.graph)
    nodes = [node for node in model.graph.node if _operator(node) in FORMULAS]
    names = {name for node in nodes for name in (*node.input, *node.output[:1])}
    shapes = _shapes_in_a_run(model, feed, names)
    total = 0
    for node in nodes:
        formula = FORMULAS[_operator(node)]
        input_shapes = [shapes[name] for name in node.input]
        macs = formula(node, input_shapes, shapes[node.output[0]])
        if macs is None:
            uncounted.add(_operator(node))
        else:
            total += macs
    return total, sorted(uncounted)


def _uncountable_operators(graph: onnx.GraphProto) -> set[str]:
    """The operators that may be heavy, and have no formula or may run any number of times."""
    operators = {_operator(node) for node in graph.node if _may_be_heavy(node)} - set(FORMULAS)
    for subgraph in subgraphs(graph):
        for node in subgraph.node:
            if _may_be_heavy(node):
                operators.add(f"{_operator(node)} in a loop or branch")
    return operators


def _operator(node: onnx.NodeProto) -> str:
    if node.domain in STANDARD_DOMAINS:
        return node.op_type
    return f"{node.domain}.{node.op_type}"


def _may_be_heavy(node: onnx.NodeProto) -> bool:
    is_known_heavy = node.op_type in FORMULAS or node.op_type in HEAVY_WITHOUT_FORMULA
    return is_known_heavy or node.domain not in STANDARD_DOMAINS


def _shapes_in_a_run(
    model: onnx.ModelProto, feed: dict[str, np.ndarray], names: set[str]
) -> dict[str, Shape]:
    """The shapes of these values. The model is given a further output for each, and is run."""
    shapes: dict[str, Shape] = {OMITTED_INPUT: ()}
    outputs = {name: f"evalkit_shape_of_{name}" for name in sorted(names - {OMITTED_INPUT})}
    if not outputs:
        return shapes
    for name, output in outputs.items():
        declaration = onnx.helper.make_tensor_value_info(output, onnx.TensorProto.INT64, None)
        model.graph.node.append(onnx.helper.make_node("Shape", [name], [output]))
        model.graph.output.append(declaration)

    setup = onnxruntime.SessionOptions()
    setup.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    setup.log_severity_level = LOG_ONLY_FATAL  # an error is raised, and need not be logged too
    session = onnxruntime.InferenceSession(model.SerializeToString(), setup, [CPU_PROVIDER])
    results = session.run(list(outputs.values()), feed)
    for name, shape in zip(outputs, results, strict=True):
        shapes[name] = tuple(shape.tolist())
    return shapes
