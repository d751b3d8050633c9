"""Every file in a folder of labels is used once, or is reported."""

import shutil

import pytest

from bolts import DETECTIONS, OBJECTS, TRUTH, predictions, voc, yolo, yolo_files, yolo_line
from commands import (
    as_written,
    refusal,
    warnings,
    write_json,
    write_text,
)

pytestmark = pytest.mark.usefixtures("folder")


def test_every_file_is_used_once_or_reported():
    truth, preds = yolo(), predictions()
    write_text("data/labels/val/lost.txt", yolo_line(OBJECTS[0]))
    assert "lost.txt" in warnings(as_written("detect", truth, preds))["unused_files"]
    write_text(f"{voc()}/e.json", "{}")
    assert "e.json" in warnings(as_written("detect", "voc", preds))["unused_files"]
    shutil.copytree("voc", "voc/backup")
    assert "same name" in refusal("detect", "voc", preds)
    shutil.copy(f"{yolo_files('pred', DETECTIONS)}/a.txt", "pred/a.jpg.txt")
    assert "twice" in refusal("detect", write_json("truth.json", TRUTH), "pred")
