"""Lists with a dict of tensors for each image."""

from enum import Enum

import pytest
import torch

import evalkit


def test_boxes_that_carry_their_format():
    def entry(box, form, **more):
        boxes = torch.tensor([box], dtype=torch.float)
        boxes.format = Enum("Format", form)[form]
        return [{"boxes": boxes, "labels": torch.tensor([1]), **more}]

    truth, preds = (
        entry([10, 10, 20, 30], "XYWH"),
        entry([20, 25, 20, 30], "CXCYWH", scores=torch.ones(1)),
    )
    assert evalkit.detect(truth, preds).metrics["map"] == pytest.approx(1)
    accumulator = evalkit.BoxAccumulator(box_format="xywh")
    accumulator.update(preds, truth)
    assert accumulator.compute().metrics["map"] == pytest.approx(1)
