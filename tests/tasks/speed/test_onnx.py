"""ONNX files, whose counts must equal those of the torch models that they came from."""

import json
from pathlib import Path

import numpy as np
import onnx
import pytest
import torch
from onnx.helper import make_graph, make_model, make_node, make_opsetid, make_tensor_value_info
from onnx.numpy_helper import from_array
from torch import nn

import evalkit
from commands import refusal, report, suspects, warnings, write_json

pytestmark = [pytest.mark.usefixtures("folder"), pytest.mark.filterwarnings("ignore")]
QUICK = "--warmup", 1, "--iterations", 5, "--device", "cpu"


class Bilinear(nn.Linear):
    def forward(self, x):
        return torch.einsum("...id,...jd->...ij", super().forward(x), x)


def export(network, x):
    axes = {"x": {0: "batch"}}
    torch.onnx.export(
        network.eval(), (x,), "m.onnx", input_names=["x"], dynamic_axes=axes, dynamo=False
    )


def save_graph(*nodes, initializers=()):
    x, y = (make_tensor_value_info(name, onnx.TensorProto.FLOAT, ["n", 6]) for name in "xy")
    graph = make_graph(nodes, "g", [x], [y], initializers)
    opsets = [make_opsetid("", 17), make_opsetid("com.microsoft", 1)]
    onnx.save(make_model(graph, ir_version=8, opset_imports=opsets), "m.onnx")


@pytest.mark.parametrize(
    ("make", "shape"),
    [
        (lambda: nn.Conv2d(4, 6, 3, stride=2, groups=2), (2, 4, 9, 9)),
        (
            lambda: nn.Sequential(nn.ConvTranspose2d(4, 2, 3), nn.Upsample(scale_factor=2)),
            (1, 4, 5, 5),
        ),
        (lambda: nn.Sequential(nn.BatchNorm1d(4), nn.ReLU6(), nn.Linear(4, 3)), (2, 4)),
        (lambda: nn.LSTM(4, 5, 2, batch_first=True, bidirectional=True), (1, 7, 4)),
        (lambda: nn.GRU(4, 5, batch_first=True), (1, 7, 4)),
        (lambda: nn.Sequential(nn.TransformerEncoderLayer(8, 2, 16, batch_first=True)), (2, 5, 8)),
        (lambda: Bilinear(4, 4), (2, 3, 4)),
    ],
)
def test_counts_equal_those_of_the_torch_model(make, shape):
    network = make()
    export(network, torch.ones(shape))
    due = evalkit.speed(network, input_shape=shape, iterations=1, warmup=0, device="cpu").metrics
    document = report("speed", "m.onnx", "--input-shape", ",".join(map(str, shape)), *QUICK)
    assert due["macs"] > 0
    assert [document["metrics"][key] for key in ("params", "macs")] == [due["params"], due["macs"]]
    assert not suspects(document)


def test_it_compares_with_the_torch_model_on_the_same_machine():
    network, tokens = nn.Sequential(nn.Embedding(9, 4), nn.Linear(4, 2)), torch.ones(1, 5).long()
    export(network, tokens)
    evalkit.speed(network, example_inputs=tokens, iterations=5, device="cpu").save("torch.json")
    gate = "--strict", "--gate", "macs <= baseline", *QUICK
    document = report("speed", "m.onnx", "--baseline", "torch.json", *gate)
    assert document["gates"][0]["passed"]

    stored = json.loads(Path("torch.json").read_text())  # as the first release wrote ONNX's
    stored["settings"] |= {"kind": "onnx", "dtype": "int64"}
    del stored["settings"]["autocast"]
    assert report("speed", "m.onnx", "--baseline", write_json("old.json", stored), *gate)["gates"]


def test_batches_and_refusals():
    save_graph(make_node("Relu", ["x"], ["y"]))
    document = report("speed", "m.onnx", "--batch-size", "4", *QUICK)
    assert (document["settings"]["inputs"], document["metrics"]["macs"]) == (["4,6:float32"], 0)
    assert document["metrics"]["fps"] > 0
    assert "1,7:float32" in refusal("speed", "m.onnx", "--input-shape", "1,7")
    assert "--autocast does not apply" in refusal("speed", "m.onnx", "--autocast")


def test_operators_without_a_formula_are_named():
    save_graph(make_node("FusedMatMul", ["x", "x"], ["y"], domain="com.microsoft", transA=1))
    document = report("speed", "m.onnx", "--input-shape", "6,6", *QUICK)
    assert "com.microsoft.FusedMatMul" in warnings(document)["uncounted_operators"]


def test_weights_in_constant_nodes_count_beside_initializers():
    def constant(name, *shape):
        return make_node("Constant", [], [name], value=from_array(np.ones(shape, np.float32)))

    save_graph(
        *(constant("stored", 4, 6), constant("bias", 4), constant("mask", 6)),
        make_node("Transpose", ["stored"], ["weight"]),
        make_node("MatMul", ["x", "weight"], ["product"]),
        make_node("Add", ["product", "bias"], ["hidden"]),
        make_node("MatMul", ["hidden", "last"], ["output"]),
        make_node("Mul", ["output", "mask"], ["y"]),
        initializers=[from_array(np.ones((4, 6), np.float32), "last")],
    )
    metrics = report("speed", "m.onnx", *QUICK)["metrics"]
    assert metrics["params"] == 24 + 4 + 24
    assert metrics["weights_mb"] == pytest.approx((24 + 4 + 24 + 6) * 4e-6)
