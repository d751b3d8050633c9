"""The public functions, and the report that they return."""

import json
import os
import pickle
import subprocess
import sys

import numpy as np
import pytest
import torch
from rich.console import Console
from torch import nn
from torch.utils.data import DataLoader, DistributedSampler, SubsetRandomSampler, TensorDataset

import evalkit
from commands import SAMPLES, invoke, report

STREET = SAMPLES / "coco.json", SAMPLES / "dets.json"
DEFECTS = SAMPLES / "preds.pt", SAMPLES / "labels.pt"
MAPS = SAMPLES / "maps" / "truth", SAMPLES / "maps" / "predicted"


def test_importing_loads_nothing_heavy_and_every_public_name_exists():
    code = (
        "import sys, evalkit; evalkit.detect; print({'numpy', 'torch', 'typer'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
    frameworks = {"torch", "torchmetrics", "transformers", "lightning"}
    code = f"import sys; from evalkit import *; print({frameworks} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
    assert all(callable(getattr(evalkit, name)) for name in evalkit.__all__)
    assert not hasattr(evalkit, "Runtime")


@pytest.mark.parametrize(
    ("name", "files", "options", "flags"),
    [
        (
            "classify",
            DEFECTS,
            {"names": list("abcd"), "threshold": {3: 0.1}, "top_k": [2]},
            "--names a,b,c,d --threshold 3=0.1 --top-k 2",
        ),
        (
            "detect",
            STREET,
            {
                "iou": (0.5, 0.6),
                "classes": ["car", 1],
                "max_dets": 5,
                "area_ranges": {"tiny": (0, 400)},
                "conf": 0,
            },
            "--iou 0.5,0.6 --classes car,1 --max-dets 5 --area-ranges tiny=0:400 --conf 0",
        ),
        ("segment", STREET, {"errors": True, "device": torch.device("cpu")}, "--errors"),
        (
            "segment",
            MAPS,
            {"ignore_index": [0, 255], "gates": "miou>0.1"},
            "--ignore-index 0,255 --gate miou>0.1",
        ),
    ],
)
def test_a_function_gives_the_commands_report(name, files, options, flags, capfd, monkeypatch):
    expected = report(name, *files, *flags.split())
    monkeypatch.delattr(os, "fork")
    assert getattr(evalkit, name)(*files, **options).to_dict() == expected
    assert capfd.readouterr() == ("", "")


def test_the_library_does_not_fork(monkeypatch):
    monkeypatch.setattr(os, "fork", lambda: pytest.fail("forked"))
    assert evalkit.detect(*STREET, intervals=True, resamples=200).to_dict()["intervals"]


def test_data_in_memory_equals_its_file():
    logits, labels = map(torch.load, DEFECTS)
    expected = evalkit.classify(*DEFECTS).metrics
    for given in (
        (logits.clone().requires_grad_(), labels),
        (logits.numpy(), labels.tolist()),
        (list(logits.split(300)), DEFECTS[1]),
        ({"logits": logits, "labels": labels},),
    ):
        assert evalkit.classify(*given).metrics == expected
    truth, results = (json.loads(path.read_text()) for path in STREET)
    for record in results:
        record["score"], record["bbox"] = np.float64(record["score"]), np.array(record["bbox"])
        record["segmentation"]["counts"] = record["segmentation"]["counts"].encode()
    for name in ("detect", "segment"):
        assert (
            getattr(evalkit, name)(truth, results).metrics
            == getattr(evalkit, name)(*STREET).metrics
        )
    assert (
        evalkit.classify(["cat", "dog", "dog"], ["cat", "cat", "dog"]).metrics["accuracy"] == 2 / 3
    )


def test_mistakes_raise():
    with pytest.raises(TypeError, match="Did you mean 'gates'"):
        evalkit.detect(*STREET, gate="map > 0.9")
    with pytest.raises(evalkit.InputError, match="lengths differ") as caught:
        evalkit.classify([0, 1], [0, 1, 1])
    assert pickle.loads(pickle.dumps(caught.value)).fix == caught.value.fix
    with pytest.raises(evalkit.InputError, match="--strict"):
        evalkit.detect(STREET[0], [], strict=True)


def test_a_report_is_a_gate(folder):
    (folder / "evalkit.toml").write_text('[classify]\ngates = ["accuracy > 1"]')
    result = evalkit.classify(*DEFECTS, names=SAMPLES / "classes.txt")
    assert result.passed
    result.check("accuracy >= 0.95")
    result.check("accuracy >= baseline", baseline=result)
    with pytest.raises(AssertionError, match=r"recall\[crack\] is 0.1455") as caught:
        result.check("accuracy >= 0.95", "recall[*] >= 0.8")
    assert (result.passed, caught.value.report.passed) == (True, False)
    with pytest.raises(evalkit.InputError, match="no gate"):
        result.check()
    with pytest.raises(evalkit.GateError, match="accuracy"):
        evalkit.classify(*DEFECTS, config="evalkit.toml").check("mcc > 0")


def test_a_report_displays_logs_and_saves(folder):
    names = ["<b>ok</b>", "[bold]", "same", "same"]
    result = evalkit.classify(*DEFECTS, names=names, slices={"site": ["a", "b"] * 1000})
    console = Console(width=80, record=True)
    console.print(result)
    assert "[bold]" in console.export_text()
    assert "hidden_class" in str(result)
    assert "&lt;b&gt;ok" in result._repr_html_()
    flat = result.flat("val/")
    assert flat["val/accuracy"] == pytest.approx(
        (flat["val/accuracy/site=a"] + flat["val/accuracy/site=b"]) / 2
    )
    assert flat["val/recall/same (3)"] == 8 / 55
    assert all(isinstance(value, int | float) for value in flat.values())
    result.save("r.json", folder / "r.md")
    assert evalkit.load_report("r.json").to_dict() == result.to_dict()
    assert not evalkit.load_report("r.json", gates="accuracy > 0.99").passed
    assert invoke("report", "r.json").exit_code == 0
    assert pickle.loads(pickle.dumps(result)).metrics == result.metrics


def test_speed_leaves_a_module_as_it_was():
    model, threads = nn.Linear(8, 4).train(), torch.get_num_threads()
    result = evalkit.speed(
        model, input_shape=(2, 8), dtype=torch.bfloat16, iterations=5, warmup=0, threads=threads + 1
    )
    assert (result.metrics["params"], result.metrics["macs"]) == (36, 32)
    assert (model.training, model.weight.dtype, torch.get_num_threads()) == (
        True,
        torch.float32,
        threads,
    )
    assert (
        evalkit.speed(model, example_inputs=torch.zeros(3, 8), iterations=5, warmup=0).metrics[
            "batch_size"
        ]
        == 3
    )


class Watched(nn.Module):
    def __init__(self):
        super().__init__()
        self.frozen, self.drop, self.linear = (
            nn.BatchNorm1d(4).eval(),
            nn.Dropout(),
            nn.Linear(4, 3),
        )

    def forward(self, x, scale=1):
        assert not torch.is_grad_enabled()
        return {"logits": self.linear(self.drop(self.frozen(x))) * scale}


def test_a_classifier_over_a_loader(capfd):
    torch.manual_seed(0)
    model, x, y = Watched(), torch.randn(50, 4), torch.randint(3, (50,))
    expected = evalkit.classify(model.linear(model.frozen(x)), y).metrics
    loader = DataLoader(TensorDataset(x, y), batch_size=7)
    for batches in (loader, ({"x": a, "scale": 1, "labels": b} for a, b in loader)):
        assert evalkit.evaluate_classifier(model, batches).metrics == pytest.approx(expected)
        assert (model.training, model.drop.training, model.frozen.training) == (True, True, False)
    assert capfd.readouterr() == ("", "")
    with pytest.raises(ValueError, match="expected"):
        evalkit.evaluate_classifier(model, [(x[0], y)])
    assert model.drop.training
    with pytest.raises(evalkit.InputError, match="drop_last"):
        evalkit.evaluate_classifier(model, DataLoader(loader.dataset, 7, drop_last=True))
    whole = evalkit.evaluate_classifier(model, DataLoader(loader.dataset, 10, drop_last=True))
    assert whole.metrics == pytest.approx(expected)


def test_a_loaders_order_cannot_scramble_slices_or_hide_a_part():
    x, y = torch.eye(2)[[0] * 10], torch.tensor([0] * 5 + [1] * 5)
    data, groups = TensorDataset(x, y), ["good"] * 5 + ["bad"] * 5

    def run(loader, **options):
        return evalkit.evaluate_classifier(nn.Identity(), loader, **options)

    with pytest.raises(evalkit.InputError, match="changes their order"):
        run(DataLoader(data, 4, sampler=SubsetRandomSampler(range(10))), slices={"g": groups})
    named = [{"image": x[n], "label": y[n], "id": f"k{n}"} for n in range(10)]
    keyed = {"id": [f"k{n}" for n in range(10)], "g": groups}
    assert run(DataLoader(named, 4, shuffle=True), slices=keyed).flat()["accuracy/g=good"] == 1
    whole = run(
        DataLoader(data, 4, sampler=DistributedSampler(data, 1, 0)),
        slices={"g": groups},
        strict=True,
    )
    assert whole.flat()["accuracy/g=good"] == 1
    half = DataLoader([(x, y)] * 2, None, sampler=DistributedSampler(range(2), 2, 0))
    with pytest.raises(evalkit.InputError, match="part_of_the_data"):
        run(half)
    assert run(half, distributed=False).classes[0]["support"] == 5
