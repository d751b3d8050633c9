"""A score that was stored as the threshold reaches it, in every type and on both backends."""

import pytest
import torch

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
