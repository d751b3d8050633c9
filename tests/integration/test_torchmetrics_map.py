"""torchmetrics' own MeanAveragePrecision gives the same under the patch, on evalkit's engine."""

import sys

import pytest
import torch

import evalkit.coco
from commands import manual_example
from scenes import loose_scenes, per_image


@pytest.fixture
def metric_class(monkeypatch):
    """It needs torchvision to convert boxes, which does not import beside the pinned torch."""
    from torchmetrics.detection import helpers, mean_ap

    for module in (helpers, mean_ap):
        monkeypatch.setattr(module, "_TORCHVISION_AVAILABLE", True, raising=False)
    ops = type("ops", (), {"box_convert": staticmethod(lambda boxes, in_fmt, out_fmt: boxes)})
    monkeypatch.setitem(sys.modules, "torchvision.ops", ops)
    monkeypatch.setattr(
        "torchmetrics.detection.MeanAveragePrecision", mean_ap.MeanAveragePrecision, raising=False
    )
    return mean_ap.MeanAveragePrecision


@pytest.mark.parametrize("kind", ["bbox", "segm"])
@pytest.mark.parametrize(
    "options", [{"class_metrics": True}, {"extended_summary": True}, {"average": "micro"}]
)
def test_the_same_values(metric_class, monkeypatch, kind, options):
    preds, targets = per_image(*loose_scenes(0, masks=True), masks=kind == "segm")
    for entry in [*preds, *targets] if kind == "segm" else ():
        entry["masks"] = entry["masks"][:, 0].bool()

    def computed():
        metric = metric_class(box_format="xywh", iou_type=kind, **options)
        metric.update(preds, targets)
        return metric.compute()

    due = computed()
    with evalkit.coco.patch_pycocotools():
        monkeypatch.delattr(evalkit.coco.COCOeval.__base__, "evaluate")
        monkeypatch.delattr(evalkit.coco.COCOeval.__base__, "accumulate")
        found = computed()
    assert due["map"] > 0.05
    torch.testing.assert_close(found, due, rtol=0, atol=0)


def test_the_manual(metric_class):
    preds, targets = per_image(*loose_scenes(0))
    names = manual_example("pycocotools.md", "MeanAveragePrecision", preds=preds, targets=targets)
    due = evalkit.detect(targets, preds, box_format="xywh", truth_box_format="xywh")["map"]
    assert float(names["values"]["map"]) == pytest.approx(due, abs=1e-3)
