"""Gates from a configuration file."""

from pathlib import Path

import numpy as np
import pytest

from commands import SAMPLES, refusal, report

pytestmark = pytest.mark.usefixtures("folder")
DETECT = "detect", SAMPLES / "coco.json", SAMPLES / "dets.json"


@pytest.fixture
def classify():
    """Accuracy 0.93; crack is found in 3 of 10; nothing is a dent."""
    np.save("l.npy", [0] * 90 + [1] * 10)
    np.save("p.npy", [0] * 97 + [1] * 3)
    return "classify", "p.npy", "l.npy", "--names", "ok,crack [a],dent"


CONFIG = 'gates = ["accuracy >= 0.9"]\nwarn = ["recall[*] >= 0.9"]\n'


@pytest.mark.parametrize(
    ("name", "table"), [("evalkit.toml", "classify"), ("pyproject.toml", "tool.evalkit.classify")]
)
def test_configuration_is_found_from_a_subfolder(classify, name, table, monkeypatch):
    Path(name).write_text(f"[{table}]\n{CONFIG}")
    Path("below").mkdir()
    monkeypatch.chdir("below")
    command = "classify", "../p.npy", "../l.npy"
    verdicts = report(*command, "--gate", "mcc > 0")["gates"]
    assert [(v["level"], v["status"]) for v in verdicts] == [
        ("fail", "pass"),
        ("warn", "fail"),
        ("fail", "pass"),
    ]
    assert report(*command, "--config", "none")["gates"] == report(*DETECT)["gates"] == []


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (f"[clasify]\n{CONFIG}", "Did you mean 'classify'"),
        ("[detect]\ngate = []", "Did you mean 'gates'"),
        ("[classify]\ngates = 'accuracy > 0'", "Write gates = ["),
        ("[classify]\ngates = ['accuracy 0.9']", "c.toml: gate"),
        (f"[detect]\n{CONFIG}", "no gates for classify"),
        ("[classify", "not valid TOML"),
    ],
)
def test_bad_configuration(classify, text, said):
    Path("c.toml").write_text(text)
    assert said in refusal(*classify, "--config", "c.toml")
