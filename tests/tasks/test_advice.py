"""Each task's sentence on the step that would gain most."""

from itertools import permutations

import numpy as np
import pytest
from sklearn.metrics import jaccard_score, roc_auc_score

import evalkit
from commands import report
from evalkit.report.data import Table
from evalkit.tasks.panoptic.advice import advice as panoptic_advice
from evalkit.tasks.speed.advice import advice as speed_advice

pytestmark = pytest.mark.usefixtures("folder")


def classifier_advice(preds, labels):
    np.savez("run.npz", preds=preds, labels=labels)
    return report("classify", "run.npz")["advice"]


def test_a_classifier_whose_mistakes_are_spread_out_is_not_sent_after_one():
    labels = np.arange(400) % 40
    preds = np.where(np.arange(400) < 40, (labels + 7) % 40, labels)
    said = classifier_advice(preds, labels)
    assert said.startswith("No one fix would gain much")
    assert "only 1 of 40" in said


def test_a_multilabel_classifier_is_told_which_way_to_move_a_threshold():
    labels = np.array([[1, 1, 0], [1, 0, 1], [0, 1, 1], [1, 1, 1]] * 5)
    scores = np.where(labels, 0.9, 0.1)
    scores[:4, 2] = 0.3
    scores[2, 0] = 0.8
    said = classifier_advice(scores, labels)
    assert "to miss class 2 (3 of 4 wrong labels)" in said
    assert "lower threshold" in said


@pytest.mark.parametrize("classes", [2, 4])
def test_label_maps_gain_what_mending_the_named_cell_gives(classes):
    rng = np.random.default_rng(classes)
    truth = rng.integers(0, classes, (2, 12, 12)) * (rng.random((2, 12, 12)) < 0.6)
    preds = np.where(rng.random(truth.shape) < 0.3, rng.integers(0, classes, truth.shape), truth)

    def score(maps):
        average = "binary" if classes == 2 else "macro"
        return jaccard_score(truth.ravel(), maps.ravel(), average=average)

    gains = {
        (a, b): score(np.where((truth == a) & (preds == b), a, preds)) - score(preds)
        for a, b in permutations(range(classes), 2)
    }
    a, b = max(gains, key=gains.get)
    said = evalkit.segment(truth, preds).to_dict()["advice"]
    assert f"{gains[a, b]:.3f}, comes from class {a} taken for class {b}:" in said


def test_overlapping_classes_and_counted_objects_get_their_own_advice():
    truth = np.zeros((1, 2, 12, 12), np.uint8)
    truth[:, :, :4, :4] = 1
    truth[:, 1, 8:, 8:] = 1
    preds = truth.copy()
    preds[:, 1, 8:, 8:] = 0
    said = evalkit.segment(truth, preds, multilabel=True).to_dict()["advice"]
    assert "mIoU, 0.250, comes from missed parts of class 1" in said
    said = evalkit.segment(preds[:, 1], truth[:, 1], per_object=True).to_dict()["advice"]
    assert "a false object (1 of 1)" in said


def test_panoptic_losses():
    def row(tp, fp, fn, sq):
        rq = tp / (tp + fp / 2 + fn / 2)
        return {"tp": tp, "fp": fp, "fn": fn, "rq": rq, "pq": rq * sq}

    assert "0.400, comes from loose outlines" in panoptic_advice([row(4, 0, 0, 0.6)])
    assert "0.500, comes from missed" in panoptic_advice([row(1, 0, 0, 1), row(0, 0, 3, 0)])
    assert "0.250, comes from false" in panoptic_advice([row(3, 2, 0, 0.9)])
    assert panoptic_advice([row(3, 0, 0, 1)]) == ""


def test_an_anomaly_detector_loses_what_its_image_auroc_lacks():
    masks = np.zeros((8, 4, 4), np.uint8)
    masks[4:, :2, :2] = 1
    maps = np.zeros((8, 4, 4))
    peaks = [0.1, 0.2, 0.5, 0.6, 0.3, 0.7, 0.8, 0.9]
    maps[:, 0, 0] = peaks
    lost = 1 - roc_auc_score([0] * 4 + [1] * 4, peaks)
    assert f"image AUROC, {lost:.3f}, " in evalkit.anomaly(masks, maps).to_dict()["advice"]


def test_speed_names_a_better_batch_size_or_else_the_slowest_module():
    def table(name, keys, rows):
        return Table(name, "", [], [dict(zip(keys, row, strict=True)) for row in rows])

    def timings(*rows):
        return table("by_batch_size", ["batch_size", "fps"], rows)

    shares = [("(whole model)", 1), ("body", 0.6), ("body.0", 0.3), ("body.1", 0.3), ("head", 0.4)]
    layers = table("layers", ["module", "time_share"], shares)
    faster = speed_advice(timings((1, 100), (8, 250), (64, None)), 1, [layers])
    assert faster.startswith("Batch size 8 runs 2.5 times")
    assert "head, with 40%" in speed_advice(timings((1, 100), (8, 105)), 1, [layers])
    assert "--batch-size" in speed_advice(timings((1, 100)), 1, [])
