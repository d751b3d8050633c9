"""Cutting a crowded image into bands must lose no pair, and add none."""

import numpy as np
import pytest
from pycocotools import mask as codec

from evalkit.tasks.detection.geometry import bands
from evalkit.tasks.detection.geometry.pairs import GroupedRows
from scenes import loaded, one_image


@pytest.mark.parametrize("floor", [1e-9, 0.5])
def test_the_pairs_are_those_of_all_against_all(xp, floor, monkeypatch):
    monkeypatch.setattr(bands, "CROWDED", 50)
    rng = np.random.default_rng(0)
    true_boxes = np.hstack([rng.uniform(0, (60, 900), (400, 2)), rng.uniform(2, 20, (400, 2))])
    true_boxes[:3, 3] = 700
    pred_boxes = np.abs(true_boxes + rng.normal(0, 2, true_boxes.shape))
    pred_boxes[3:6, 1] = -50, 0, 5000
    group = rng.choice([0, 2, 5], 400, p=[0.6, 0.05, 0.35])
    objects = [(1, box) for box in true_boxes.tolist()]
    model = loaded(*one_image(objects, [(1, box, 0.5) for box in pred_boxes.tolist()]))
    side = GroupedRows(xp.arange(400), xp.put(group))

    pairs = model.geometry.similarity(model.data).pairs(xp, side, side, floor)

    iou = codec.iou(pred_boxes, true_boxes, [0] * 400) * (group[:, None] == group)
    detection = xp.get(pairs.detection).tolist()
    listed = sorted(zip(detection, xp.get(pairs.object).tolist(), strict=True))
    assert listed == list(map(tuple, np.argwhere(iou >= floor).tolist()))
    assert detection == sorted(detection)
