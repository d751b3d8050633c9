"""A gate that no model could fail, by its limit or for lack of data, does not pass."""

import numpy as np
import pytest

import evalkit
from commands import refusal, report
from scenes import one_image, save

pytestmark = pytest.mark.usefixtures("folder")
LABELS = np.array([0] * 16 + [1] * 4)
BOX = [10, 10, 40, 40]


def classifier(labels=LABELS):
    """It misses the last example."""
    scores = np.eye(3)[labels] * 0.7 + 0.1
    scores[-1] = 0.1, 0.1, 0.8
    np.savez("run.npz", probs=scores, labels=labels)
    return "classify", "run.npz"


def message(*command):
    return report(*command, status=1)["gates"][0]["checks"][0]["message"]


@pytest.mark.parametrize(
    "gate",
    [
        *("ece <= 5", "ece < 1.5", "accuracy >= 0", "accuracy <= 95", "recall[*].lower > -1"),
        *("mcc >= -1", "brier <= 2", "log_loss >= 0", "fn[*] >= 0", "accuracy >= baseline - 1"),
        *("ece <= baseline + 2", "accuracy >= baseline * 0", "mcc >= baseline - 2"),
    ],
)
def test_a_limit_beyond_every_value_is_refused(gate):
    assert "cannot fail" in refusal(*classifier(), "--baseline", "run.npz", "--gate", gate)


@pytest.mark.parametrize(
    "gate", ["accuracy > 0", "log_loss <= 5", "mcc >= 0", "ece <= baseline * 2", "fn[*] <= 4"]
)
def test_a_lax_limit_that_some_model_fails_is_judged(gate):
    assert report(*classifier(), "--baseline", "run.npz", "--gate", gate)["gates"][0]["passed"]


@pytest.mark.parametrize(
    "gate", ["fn[1] <= 4", "fp[1] <= 16", "top_5_accuracy >= 0.99", "recall[1] >= baseline - 0.8"]
)
def test_a_limit_that_no_model_misses_on_this_data_fails(gate):
    assert "no model could" in message(*classifier(), "--baseline", "run.npz", "--gate", gate)


def test_a_baseline_of_zero_is_a_fair_bar():
    run = classifier(np.array([0] * 9 + [1]))
    report(*run, "--baseline", "run.npz", "--gate", "recall[1] >= baseline")


def test_misses_need_ground_truth():
    files = save(*one_image([(1, BOX)], [(1, BOX, 0.9)]))
    assert "no ground truth" in message("detect", *files, "--gate", "fn[dog] <= 0")
    files = save(*one_image([], [(1, BOX, 0.9)]))
    assert "no ground truth" in message("detect", *files, "--gate", "fn <= 0")
    report("detect", *files, "--gate", "fp <= 1")


def test_missed_cases_need_ground_truth_and_false_cases_do_not():
    truth = np.eye(4, dtype=int)[None]
    np.save("truth.npy", truth)
    np.save("preds.npy", np.where(np.arange(4) == 3, 2, truth))
    run = "segment", "truth.npy", "preds.npy", "--per-case"
    assert "no ground truth" in message(*run, "--gate", "missed_cases[2] <= 0")
    report(*run, "--gate", "false_cases[2] <= 1")


def test_false_positives_of_a_class_without_truth_count_under_every_class():
    files = save(*one_image([(1, BOX)], [(1, BOX, 0.9), (2, BOX, 0.9)]))
    report("detect", *files, "--gate", "fp[*] <= 0", status=1)


@pytest.mark.parametrize("gate", ["precision >= 0.9", "fp[1] <= 0", "precision[*] >= 0.9"])
def test_precision_needs_negatives(gate):
    np.savez("run.npz", probs=np.linspace(0.6, 0.9, 8), labels=np.ones(8, int))
    assert "no negative" in message("classify", "run.npz", "--gate", gate)
    report("classify", "run.npz", "--gate", "recall >= 0.9")


def test_an_inspections_precision_needs_good_images():
    masks = np.pad(np.ones((3, 2, 2), int), ((0, 0), (2, 2), (2, 2)))
    judged = evalkit.anomaly(masks, masks * 0.9, threshold=0.5, gates=["fp <= 0", "fn <= 0"])
    assert [gate.status for gate in judged.gates] == ["fail", "pass"]
