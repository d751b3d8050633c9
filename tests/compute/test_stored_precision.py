"""A score that was stored as the threshold reaches it, in every type and on both backends."""

import numpy as np
import pyarrow
import pytest
import torch
from pyarrow.parquet import write_table

import evalkit

BACKENDS = pytest.mark.parametrize("backend", ["numpy", "torch"])
# Each type rounds its threshold down.
FLOATS = pytest.mark.parametrize(
    ("dtype", "threshold"),
    [
        (torch.float32, 0.7),
        (torch.float16, 0.9),
        (torch.bfloat16, 0.7),
        (torch.float8_e4m3fn, 0.7),
    ],
)
MASKS = torch.tensor([[[0, 1, 1], [1, 0, 0]], [[0, 0, 0], [0, 0, 0]]])


def scores_of(truth, dtype, threshold):
    return torch.where(truth > 0, threshold, 0.2).to(dtype)


def accumulated(accumulator, preds, truth):
    for batch in (slice(1), slice(1, None)):
        accumulator.update(preds=preds[batch], truth=truth[batch])
    return accumulator.compute()


@BACKENDS
@FLOATS
def test_label_maps(backend, dtype, threshold):
    scores = scores_of(MASKS, dtype, threshold)
    options = {"threshold": threshold, "backend": backend}
    assert evalkit.segment(MASKS, scores, **options)["miou"] == 1
    assert accumulated(evalkit.LabelMapAccumulator(**options), scores, MASKS)["miou"] == 1


@FLOATS
@pytest.mark.parametrize("sign", [1, -1])
def test_anomaly_maps(dtype, threshold, sign):
    scores = (sign * scores_of(MASKS, torch.float32, threshold)).to(dtype)
    metrics = evalkit.anomaly(MASKS, scores, threshold=threshold, negate_scores=sign < 0).metrics
    assert (metrics["recall"], metrics["fp"]) == (1, 0)


@BACKENDS
@FLOATS
@pytest.mark.parametrize("truth", [[0, 1, 1, 0], [[1, 0, 1], [0, 1, 1], [1, 1, 0]]])
def test_classifiers(backend, dtype, threshold, truth):
    truth = torch.tensor(truth)
    scores = scores_of(truth, dtype, threshold)
    options = {"threshold": threshold, "backend": backend}
    assert evalkit.classify(scores, truth, **options)["macro_f1"] == 1
    accumulator = evalkit.ClassificationAccumulator(**options)
    assert accumulated(accumulator, scores, truth)["macro_f1"] == 1


@BACKENDS
@pytest.mark.parametrize("dtype", [torch.uint16, torch.uint32, torch.uint64, torch.bfloat16])
@pytest.mark.parametrize("options", [{}, {"per_case": True}, {"resize": True}])
def test_labels_of_any_type(backend, dtype, options):
    labels = (MASKS * 300).to(dtype)
    preds = labels
    if "resize" in options:
        preds = (MASKS * 300).repeat_interleave(2, 2).to(dtype)
    accumulator = evalkit.LabelMapAccumulator(backend=backend, **options)
    assert accumulated(accumulator, preds, labels)["miou"] == 1


@pytest.mark.usefixtures("folder")
def test_float32_detections_and_columns():
    truth = [{"boxes": torch.tensor([[1.0, 1, 9, 9]]), "labels": torch.tensor([1]), "image_id": 1}]
    preds = [truth[0] | {"scores": torch.tensor([0.7])}]
    accumulator = evalkit.BoxAccumulator(conf=0.7)
    accumulator.update(preds=preds, truth=truth)
    assert evalkit.detect(truth, preds, conf=0.7)["tp"] == accumulator.compute()["tp"] == 1
    assert evalkit.detect(truth, preds, conf=0.7001)["tp"] == 0

    row = {"image_id": [1], "class": [1], "xmin": [1], "ymin": [1], "xmax": [9], "ymax": [9]}
    write_table(pyarrow.table(row | {"score": np.float32([0.7])}), "boxes.parquet")
    assert evalkit.detect(truth, "boxes.parquet", conf=0.7)["tp"] == 1
    write_table(pyarrow.table({"label": [1, 0], "score": np.float32([0.7, 0.2])}), "rows.parquet")
    assert evalkit.classify("rows.parquet", threshold=0.7)["accuracy"] == 1
