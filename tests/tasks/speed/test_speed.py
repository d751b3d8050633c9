"""`evalkit speed`: timed calls, and counts that are worked out from the architecture."""

import json
import sys

import pytest
import torch
from torch import nn

from commands import (
    SAMPLES,
    invoke,
    refusal,
    report,
    spawn,
    suspects,
    warnings,
    write_json,
)
from model_files import NET, QUICK, forward, measured, model_file

pytestmark = pytest.mark.usefixtures("fresh_imports")


def test_the_models_prints_stay_out_of_the_json():
    source = "import os; print('hello'); os.system('echo child')" + forward("print('call') or x")
    result = spawn("speed", model_file(source), "--format", "json", *QUICK)
    assert json.loads(result.stdout)["settings"]["inputs"] == ["1,3,224,224:float32"]
    assert {"hello", "child", "call"} <= set(result.stderr.split())


@pytest.mark.parametrize(
    ("source", "flags", "said"),
    [
        (NET, "", "model.py, line 11: running Net on 1,3,224,224:float32 failed at `def forward"),
        ("def broken(:", "", "model.py, line 4"),
        ("import no_such_module", "", "line 4: running the file failed"),
        ("raise SystemExit(0)", "", "SystemExit"),
        (NET + "backbone = nn.Linear(2, 2)", "", "several models: backbone, Net"),
        ("x = 1", "", "holds no model"),
        ("def get_model(depth): ...", "", "get_model(depth) cannot be built"),
        ("def get_model(): return 3", "", "not a network"),
        (NET, "--arg depth=3", "unexpected keyword"),
        (NET, "--input-shape 1,4:flaot32", "Did you mean 'float32'"),
        (NET, "--input-shape 1,4 --channels-last", "four axes"),
        (NET, "--batch-size 0", "positive"),
        (NET, "--seconds 1 --iterations 1", "Give one"),
    ],
)
def test_refusals(source, flags, said):
    assert said in refusal("speed", model_file(source), *flags.split())


COUNTS = {
    "grouped convolution": ("model = nn.Conv2d(4, 6, 3, 2, groups=2)", "2,4,9,9", 6 * 2 * 9 * 16),
    "transposed convolution": (
        "model = nn.ConvTranspose2d(4, 6, 4, 2, 1)",
        "1,4,5,5",
        4 * 6 * 16 * 25,
    ),
    "encoder on its fast path": (
        "model = nn.TransformerEncoderLayer(16, 2, 32, batch_first=True)",
        "3,10,16",
        10 * (4 * 16 * 16 + 2 * 16 * 32) + 2 * 10 * 10 * 16,
    ),
    "attention": (
        forward("F.scaled_dot_product_attention(x, x[:, :, :5], x[:, :, :5])"),
        "1,2,7,8",
        2 * 2 * 7 * 5 * 8,
    ),
    "LSTM": (
        "model = nn.LSTM(3, 5, batch_first=True, bidirectional=True)",
        "2,7,3",
        7 * 2 * 4 * 5 * 8,
    ),
    "GRU": ("model = nn.GRU(3, 5, batch_first=True)", "1,7,3", 7 * 3 * 5 * 8),
    "vectors": (
        forward("(x[0] @ x[0, 0]) @ torch.addmv(x[0, :, 0], x[0], x[0, 0])"),
        "1,3,4",
        12 + 12 + 3,
    ),
    "in place": (forward("x[0].clone().addmm_(x[0], x[0]), torch.addbmm(x[0], x, x)"), "1,3,3", 54),
    "shared": (forward("self.a(self.a(x))", "self.a = self.b = nn.Linear(4, 4)"), "1,4", 32),
    "data-dependent": (
        forward("self.a(x) if x.abs().sum() > 0 else x", "self.a = nn.LazyLinear(3)"),
        "1,4",
        12,
    ),
    "upsampling": ("model = nn.Upsample(scale_factor=2, mode='bilinear')", "1,1,4,4", 0),
}


@pytest.mark.parametrize("name", COUNTS)
def test_macs_for_one_sample(name):
    source, shape, macs = COUNTS[name]
    document = measured(source, shape)
    assert (document["metrics"]["macs"], document["metrics"]["flops"]) == (macs, 2 * macs)
    assert "uncounted_operators" not in warnings(document)


def test_the_batch_axis_is_checked_and_can_be_chosen():
    assert "--batch-axis 1" in warnings(measured("model = nn.LSTM(8, 16)", "50,1,8"))["batch_axis"]
    assert "batch_axis" in warnings(measured("model = nn.Conv2d(3, 4, 3)", "3,10,10"))
    document = measured(
        "model = nn.LSTM(8, 16)", "50,1,8", "--batch-axis", "1", "--batch-size", "4"
    )
    assert (document["settings"]["inputs"], document["metrics"]["macs"]) == (
        ["50,4,8:float32"],
        50 * 4 * 16 * 24,
    )
    assert "batch_axis" not in warnings(document)


@pytest.mark.filterwarnings("ignore")
def test_a_frozen_script_has_no_count_in_place_of_zero():
    document = measured("model = torch.jit.freeze(torch.jit.script(nn.Linear(4, 4).eval()))")
    assert (document["metrics"]["params"], document["metrics"]["macs"]) == (None, None)


def test_heavy_operators_without_a_formula_are_named():
    document = measured(forward("self.a(torch.fft.fft(x).real)", "self.a = nn.Linear(4, 2)"))
    assert "fft" in warnings(document)["uncounted_operators"]
    assert document["metrics"]["macs"] is None


def test_a_bilinear_layer_weighs_each_pair_of_features_for_each_output():
    document = measured(forward("self.a(x, x)", "self.a = nn.Bilinear(4, 4, 3)"))
    assert document["metrics"]["macs"] == 4 * 4 * 3


@pytest.mark.filterwarnings("ignore:.*quantiz")
def test_a_quantised_layer_counts_as_the_layer_it_was():
    layer = "torch.ao.quantization.quantize_dynamic(nn.Sequential(nn.Linear(4, 6)))"
    metrics = measured(forward("self.a(x)", f"self.a = {layer}"))["metrics"]
    assert (metrics["macs"], metrics["params"]) == (4 * 6, 4 * 6 + 6)


def test_thop_is_shown_beside_and_may_fail():
    document = measured(forward("self.a(x) @ self.a.weight", "self.a = nn.Linear(4, 4)"), "2,4")
    assert (document["metrics"]["macs"], document["metrics"]["thop_macs"]) == (32, 16)
    assert "0.50 times" in document["display"]["notes"][-1]
    assert document["settings"]["versions"]["thop"].startswith("0.1")
    uncopyable = measured(forward("x", "self.a = (n for n in [])"))
    assert uncopyable["metrics"]["thop_macs"] is None
    assert "thop_failed" in warnings(uncopyable)


def test_timed_calls_run_as_in_deployment():
    source = (
        NET
        + """
calls = []
class Spy(Net):
    def forward(self, x):
        calls.append((
            self.training, torch.is_inference_mode_enabled(),
            torch.backends.mha.get_fastpath_enabled(), torch.backends.mkldnn.enabled,
            torch.backends.cudnn.enabled, len(self.head._forward_hooks),
            len(list(self.buffers())), len(x), x.dtype,
        ))
        return super().forward(x)
"""
    )
    measured(source, "1,4", "--layers", "--batch-size", "3", "--dtype", "bf16")
    assert (
        sys.modules["model"].calls[-6:]
        == [(False, True, True, True, True, 0, 0, 3, torch.bfloat16)] * 6
    )


def test_compiling_is_not_stopped_by_counting(monkeypatch):
    graphs, compile_ = [], torch.compile
    monkeypatch.setattr(
        torch,
        "compile",
        lambda m, **k: compile_(m, backend=lambda g, _: graphs.append(g) or g, **k),
    )
    metrics = measured(NET, "1,4", "--compile", "--batch-size", "1,2")["metrics"]
    assert (len(graphs), metrics["macs"]) == (2, 24)
    assert metrics["first_call_ms"] > 0


def test_example_inputs_by_keyword_are_rebatched():
    source = """
class Net(nn.Embedding):
    def forward(self, tokens, scale): return super().forward(tokens) @ self.weight.T * scale
model = Net(9, 4)
def example_inputs(): return {"tokens": torch.zeros(2, 5, dtype=torch.long), "scale": 2}
"""
    document = measured(source, None, "--batch-size", "3")
    assert (document["settings"]["inputs"], document["metrics"]["macs"]) == (
        ["3,5:int64"],
        5 * 4 * 9,
    )


def test_a_sweep_survives_running_out_of_memory():
    source = forward("x.new_empty(1 << 50) if len(x) == 8 else x + 1")
    document = measured(source, "1,1000", "--batch-size", "8,2,2000000000,4")
    rows = document["tables"][0]["rows"]
    assert [row["fps"] is None for row in rows] == [True, False, True, False]
    assert document["metrics"]["batch_size"] == 2
    assert document["metrics"]["fps"] == pytest.approx(
        2000 / document["metrics"]["latency_mean_ms"]
    )
    untimed = [
        w["message"].split()[2] for w in document["warnings"] if w["code"] == "out_of_memory"
    ]
    assert "out_of_memory" in warnings(document)
    assert untimed == ["8", "2000000000"]
    saved = write_json("saved.json", document)
    assert "Batch size 8" in refusal("report", saved, "--gate", "latency_p95_ms <= 1000")
    assert report("report", saved, "--gate", "params < 1000")["gates"][0]["passed"]


def test_peak_memory_is_weights_inputs_and_the_most_alive_at_once():
    source = forward("((x + 1) + 1) + 1", "self.a = nn.Parameter(torch.ones(500_000))")
    assert measured(source, "1,1000000")["metrics"]["peak_memory_mb"] == pytest.approx(
        2 + 4 + 8, rel=0.1
    )


def test_layers_add_up():
    document = report("speed", SAMPLES / "model.py", "--layers", *QUICK)
    rows = {row["module"]: row for row in document["tables"][1]["rows"]}
    assert rows["stem"]["macs"] == 56 * 56 * 16 * 3 * 4 * 4
    assert rows["attention"]["macs"] == 196 * 4 * 64 * 64 + 2 * 196 * 196 * 64
    top = [rows[name] for name in ("stem", "blocks", "attention", "head")]
    assert all(
        sum(row[key] for row in top) == document["metrics"][key] for key in ("macs", "params")
    )
    assert 0 < sum(row["time_share"] for row in top) <= 1
    text = invoke("speed", SAMPLES / "model.py", "--layers", *QUICK).stdout
    assert all(word in text for word in ("FLOPs (2 x MACs)", "Batch", "thread", "TF32", "blocks.1"))
    assert max(map(len, text.splitlines())) <= 80


@pytest.mark.parametrize("training", [False, True])
def test_an_exported_program(training):
    network = nn.Sequential(nn.Conv2d(3, 2, 3), nn.Dropout(), nn.Flatten(), nn.Linear(18, 5))
    torch.export.save(
        torch.export.export(network.train(training), (torch.ones(2, 3, 5, 5),)), "m.pt2"
    )
    document = report("speed", "m.pt2", *QUICK)
    assert [document["metrics"][key] for key in ("params", "macs", "batch_size")] == [151, 576, 2]
    assert ("training_mode" in warnings(document)) == training


def test_one_failing_batch_size_does_not_end_a_sweep():
    source = forward("x.view(-1, 8) if len(x) > 1 else x")
    document = measured(source, "1,4", "--batch-size", "2,3,4")
    assert [row["fps"] is None for row in document["tables"][0]["rows"]] == [False, True, False]
    assert "Batch size 3" in warnings(document)["batch_size_failed"]
    assert "batch_size_failed" not in suspects(document)
    assert "batch_size_failed" in suspects(measured(source, "1,4", "--batch-size", "3,4"))
    command = "speed", "model.py", "--input-shape", "1,4", *QUICK, "--batch-size"
    assert "leave 3 out" in refusal(*command, "3,5")
    assert "leave 3 out" in refusal(*command, "3,4", "--gate", "fps > 0")


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("traced", [False, True])
def test_a_torchscript_file(traced):
    network = nn.Sequential(nn.Conv2d(3, 2, 3), nn.Flatten(), nn.Linear(18, 5)).eval()
    script = (
        torch.jit.trace(network, torch.ones(1, 3, 5, 5)) if traced else torch.jit.script(network)
    )
    script.save("net.pt")
    script.save("yolo.torchscript", _extra_files={"config.txt": '{"imgsz": [5, 5], "batch": 2}'})
    for given, batch in ((("net.pt", "--input-shape", "1,3,5,5"), 1), (("yolo.torchscript",), 2)):
        document = report("speed", *given, *QUICK)
        metrics = document["metrics"]
        assert (metrics["params"], metrics["macs"], metrics["batch_size"]) == (151, 576, batch)
        assert (document["settings"]["model"], suspects(document)) == (given[0], set())
    assert "--input-shape" in refusal("speed", "net.pt")


def test_macs_are_unknown_if_a_heavy_operator_is_uncounted():
    source = forward("torch.fft.fft(x).abs()")
    document = measured(source)
    assert (document["metrics"]["macs"], document["metrics"]["flops"]) == (None, None)
    assert "fft" in warnings(document)["uncounted_operators"]
    report("report", write_json("saved.json", document), "--gate", "macs <= 1000", status=1)
