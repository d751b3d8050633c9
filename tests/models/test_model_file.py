"""Finding the model in a Python file, and loading its weights."""

import sys
import zipfile
from pathlib import Path

import pytest
import torch

from commands import (
    refusal,
    report,
    write_text,
)
from model_files import HEADER, NET, QUICK, forward, measured, model_file

pytestmark = pytest.mark.usefixtures("fresh_imports")


@pytest.mark.parametrize(
    ("source", "name", "params"),
    [
        ("", "Net", 24),
        ("net = Net(3); part = net.part; loss = nn.MSELoss(); act = nn.ReLU()", "Net", 28),
        ("teacher = Net(9); model = Net(3)", "Net", 28),
        ("model = nn.Sequential(Net(3))", "model.py", 28),
        ("def get_model(): return Net(5)\ndef unrelated(): return 1", "Net", 36),
        ("def tiny():\n    net = Net(1)\n    return net.eval()", "tiny", 20),
        ("def train():\n    raise SystemExit\n    return Net()", "Net", 24),
        ("class Scale(nn.Module): pass\npreprocess = Scale()", "Net", 24),
        ("def load_model(path): return Net(9)\ndef conv(n): return nn.Conv2d(n, n, 1)", "Net", 24),
        ("class Frozen(Net):\n    def train(self, mode): super().train(mode)", "Frozen", 24),
        ("small = Net(1)", "small", 20),
        ("class DiceLoss(nn.Module): pass", "Net", 24),
        ("if __name__ == '__main__':\n    raise SystemExit", "Net", 24),
        ("import argparse; argparse.ArgumentParser().parse_args()", "Net", 24),
    ],
)
def test_the_model_is_found(source, name, params):
    document = measured(NET + source)
    assert (document["settings"]["model"], document["metrics"]["params"]) == (name, params)


def test_an_ambiguous_file_lists_its_candidates_and_a_name_settles_it():
    file = model_file(NET + "def small(): return Net(1)\ndef large(): return Net(9)")
    assert "several models: small, large" in refusal("speed", file)
    assert "Did you mean 'large'" in refusal("speed", "model.py:larg")
    document = report("speed", "model.py:Net", "--arg", "width=7", "--input-shape", "1,4", *QUICK)
    assert document["metrics"]["params"] == 44


def test_sibling_and_relative_imports():
    Path("package").mkdir()
    for name, text in {"__init__": "", "sibling": "WIDTH = 3", "parts": HEADER + NET}.items():
        Path("package", f"{name}.py").write_text(text)
    Path("package/model.py").write_text(
        "from sibling import WIDTH\nfrom .parts import Net\nm = Net(WIDTH)"
    )
    assert (
        report("speed", "package/model.py", "--input-shape", "1,4", *QUICK)["metrics"]["params"]
        == 28
    )


def test_weights_are_loaded_and_must_fit():
    source = forward("x if self.a.weight.sum() == 16 else 1 / 0", "self.a = nn.Linear(4, 4, False)")
    torch.save({"epoch": 1, "state_dict": {"module.a.weight": torch.ones(4, 4)}}, "w.pt")
    assert measured(source, "1,4", "--weights", "w.pt")["metrics"]["macs"] == 0
    assert "unexpected: a.weight" in refusal("speed", model_file(NET), "--weights", "w.pt")


def test_the_advice_for_a_class_that_takes_settings_works():
    source = """
class Tagger(nn.Linear):
    def __init__(self, config): super().__init__(4, config.tags, bias=False)
"""
    for flags in ([], ["--arg", "config=3"]):
        message = refusal("speed", model_file(source), *flags)
        assert "`def get_model(): return Tagger(...)`" in message
        assert "--arg key=value" not in message
    building = "import argparse\ndef get_model(): return Tagger(argparse.Namespace(tags=3))"
    assert measured(source + building)["metrics"]["params"] == 12


@pytest.mark.parametrize(
    ("config", "library"),
    [('{"architecture": "a"}', "timm"), ('{"model_type": "a"}', "transformers")],
)
def test_a_missing_library_is_named_with_its_install_line(config, library, monkeypatch):
    monkeypatch.setitem(sys.modules, library, None)
    write_text("saved/config.json", config)
    assert refusal("speed", "saved").endswith(f"pip install {library}")


def test_ultralytics_weights_are_known_without_unpickling_them(monkeypatch):
    monkeypatch.setitem(sys.modules, "ultralytics", None)
    monkeypatch.setenv("YOLO_AUTOINSTALL", "false")
    with zipfile.ZipFile("best.pt", "w") as archive:
        archive.writestr("best/data.pkl", b"\x80\x02cultralytics.nn.tasks\nDetectionModel\n")
    assert refusal("speed", "best.pt").endswith("pip install ultralytics")
