"""Boundary AP, against faster-coco-eval."""

import copy

import faster_coco_eval as peer
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pycocotools import mask as codec
from scipy import ndimage

import evalkit
from commands import SAMPLES, refusal, report
from evalkit.compute.runtime import Runtime
from evalkit.tasks.detection.evaluate import evaluate
from evalkit.tasks.detection.geometry.pairs import GroupedRows
from evalkit.tasks.detection.settings.options import MatchingOptions
from scenes import coco_numbers, compressed, loaded, loose_scenes, per_image


@pytest.mark.parametrize("ratio", [0.02, 0.05])
def test_boundary_ap(xp, ratio):
    truth, detections = loose_scenes(0, masks=True)
    dataset = peer.COCO(copy.deepcopy(truth))
    results = dataset.loadRes(copy.deepcopy(detections))
    run = peer.COCOeval_faster(
        dataset, results, "boundary", boundary_dilation_ratio=ratio, boundary_cpu_count=1
    )
    run.run()
    run.stats = run.stats[:12]
    model = loaded(truth, detections, "boundary", MatchingOptions(boundary_ratio=ratio))
    found, due = evaluate(xp, model, Runtime()).report.metrics, coco_numbers(run)
    assert {name: found[name] for name in due} == pytest.approx(due, abs=1e-12)
    assert 0 < found["map"] < evalkit.segment(truth, detections).metrics["map"]


@settings(max_examples=10)
@given(st.integers(0, 1000), st.sampled_from([(0.001, 1), (0.05, 2), (0.07, 4), (0.4, 20)]))
def test_overlaps_of_masks_with_holes_and_on_the_border(xp, seed, ratio_and_reach):
    ratio, reach = ratio_and_reach
    field = ndimage.gaussian_filter(np.random.default_rng(seed).normal(size=(6, 30, 40)), (0, 3, 3))
    masks = field > np.quantile(field, [0.02, 0.1, 0.2, 0.4, 0.6, 0])[:, None, None] - 1e-9
    records = [
        {
            "image_id": 1,
            "category_id": 1,
            "segmentation": compressed(codec.encode(np.asfortranarray(m, np.uint8))),
        }
        for m in masks
    ]
    tables = {"images": [{"id": 1, "height": 30, "width": 40}], "categories": [{"id": 1}]}
    results, options = [r | {"score": 1} for r in records], MatchingOptions(boundary_ratio=ratio)
    model = loaded(tables | {"annotations": records}, results, "boundary", options)
    rows, found = GroupedRows(xp.arange(6), xp.zeros(6, "int64")), np.zeros((6, 6))
    pairs = model.geometry.similarity(model.data).pairs(xp, rows, rows, 1e-9)
    found[xp.get(pairs.detection), xp.get(pairs.object)] = xp.get(pairs.similarity)
    bands = masks & ~ndimage.binary_erosion(masks, np.ones((1, 3, 3)), iterations=reach)
    overlaps = [(m[:, None] & m).sum((2, 3)) / (m[:, None] | m).sum((2, 3)) for m in (masks, bands)]
    assert found == pytest.approx(np.minimum(*overlaps), abs=1e-12)


def test_the_accumulator():
    truth, detections = loose_scenes(0, masks=True)
    preds, targets = per_image(truth, detections, masks=True)
    accumulator = evalkit.MaskAccumulator(boundary=True)
    accumulator.update(preds, targets)
    due = evalkit.segment(truth, detections, boundary=True).metrics["map"]
    assert accumulator.compute().metrics["map"] == pytest.approx(due)


def test_the_command(folder):
    files = "segment", SAMPLES / "coco.json", SAMPLES / "dets.json"
    found = report(*files, "--boundary", "--errors", "-o", "report.json")
    assert found["settings"]["boundary_ratio"] == 0.02
    assert "kind" in refusal(*files, "--baseline", "report.json")
    assert "--boundary" in refusal(*files, "--boundary-ratio", 0.01)
