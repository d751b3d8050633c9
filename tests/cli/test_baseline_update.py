"""--update-baseline."""

import json
from pathlib import Path

import numpy as np
import pytest

from commands import SAMPLES, invoke, refusal, report, write_json, write_text

BASELINE = Path("reports/main.json")


@pytest.fixture(autouse=True)
def _project(folder):
    """Each file of predictions is named for its accuracy."""
    labels = np.arange(100) % 2
    np.save("labels.npy", labels)
    for right in (60, 80, 90):
        np.save(f"{right}.npy", np.where(np.arange(100) < right, labels, 1 - labels))
    configure("accuracy >= 0.7", "accuracy >= baseline")


def configure(*gates, baseline=BASELINE):
    settings = f'truth = "labels.npy"\nbaseline = "{baseline}"\ngates = {json.dumps(gates)}'
    write_text("evalkit.toml", f"[classify]\n{settings}")


def update(preds):
    return invoke("classify", preds, "--update-baseline", columns=300)


def stored_accuracy():
    return json.loads(BASELINE.read_text())["metrics"]["accuracy"]


def test_the_first_baseline_must_pass_the_gates_that_need_none():
    assert "add --update-baseline" in refusal("classify", "80.npy")
    assert update("60.npy").exit_code == 1
    assert not BASELINE.parent.exists()
    first = update("80.npy")
    assert first.exit_code == 0
    assert "1 gate did not run: accuracy >= baseline" in first.stderr
    assert stored_accuracy() == 0.8


def test_a_later_baseline_must_pass_every_gate_and_depends_on_its_model_alone():
    update("90.npy")
    as_first = BASELINE.read_bytes()
    worse = update("80.npy")
    assert (worse.exit_code, BASELINE.read_bytes()) == (1, as_first)
    assert "delete that file" in worse.stderr
    BASELINE.unlink()
    update("80.npy")
    assert update("90.npy").exit_code == 0
    assert BASELINE.read_bytes() == as_first


def test_a_saved_report_can_become_the_baseline():
    update("80.npy")
    report("classify", "90.npy", "-o", "90.json")
    report("classify", "80.npy", "-o", "80.json")
    assert invoke("report", "90.json", "--update-baseline").exit_code == 0
    assert invoke("report", "80.json", "--update-baseline").exit_code == 1
    assert stored_accuracy() == 0.9


def test_other_ground_truth_needs_a_new_start():
    update("80.npy")
    np.save("labels.npy", np.load("90.npy"))
    assert "delete this one" in refusal("classify", "90.npy", "--update-baseline")
    assert stored_accuracy() == 0.8


def test_updates_that_cannot_work_write_nothing():
    command = "classify", "80.npy", "--update-baseline"
    assert "needs the baseline's path" in refusal(*command, "labels.npy", "--config", "none")
    assert "one model" in refusal(*command, "90.npy", "--models")
    assert "-o writes it too" in refusal(*command, "--baseline", "b.json", "-o", "b.json")
    write_json("preds.json", [0, 1])
    assert "never replaced" in refusal(*command, "--baseline", "preds.json")
    configure("accuracy not worse")
    assert "needs predictions" in refusal(*command)
    configure("acuracy >= baseline")
    assert "Did you mean 'accuracy'" in refusal(*command)
    assert not BASELINE.parent.exists()


def test_a_model_that_would_be_refused_as_a_baseline_is_not_stored():
    command = "detect", SAMPLES / "coco.json", write_json("none.json", []), "--baseline", BASELINE
    assert "no_detections" in refusal(*command, "--gate", "map >= baseline", "--update-baseline")
    assert not BASELINE.exists()
