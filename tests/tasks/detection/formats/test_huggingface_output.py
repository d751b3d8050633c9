"""The output of Hugging Face's pipeline, and of Ultralytics' summary()."""

import json

import pytest

from bolts import (
    DETECTIONS,
    HEADER,
    IMAGES,
    NAMES,
    TRUTH,
    corners,
    expected_map,
    mean_ap,
    on,
    summaries,
)
from commands import (
    refusal,
    write_json,
    write_text,
)

pytestmark = pytest.mark.usefixtures("folder")


def pipeline_objects(image):
    return [
        {"score": r[6], "label": NAMES[r[1]], "box": dict(zip(HEADER[2:], corners(r), strict=True))}
        for r in on(image, DETECTIONS)
    ]


def pipeline_by_name():
    return write_json("pred.json", {f"{image}.jpg": pipeline_objects(image) for image in IMAGES})


def pipeline_in_order():
    return write_json("pred.json", list(map(pipeline_objects, IMAGES)))


def pipeline_lines():
    lines = (json.dumps({"file_name": f"{i}.jpg", "found": pipeline_objects(i)}) for i in IMAGES)
    return write_text("pred.jsonl", "\n".join(lines))


def summary_json():
    return write_json("pred.json", summaries())


def unnamed_classes():
    preds = {
        i: [o | {"label": f"LABEL_{NAMES.index(o['label'])}"} for o in pipeline_objects(i)]
        for i in IMAGES
    }
    return write_json("pred.json", preds)


@pytest.mark.parametrize(
    "write", [pipeline_by_name, pipeline_in_order, pipeline_lines, summary_json, unnamed_classes]
)
def test_predictions(write, core):
    assert mean_ap(write_json("truth.json", TRUTH), write()) == expected_map()


def test_ultralytics_summary_of_oriented_boxes():
    diamond = [50, 10, 90, 50, 70, 70, 30, 30]
    record = {"image_id": 1, "category_id": 1, "bbox": [30, 10, 60, 60], "poly": diamond}
    truth = {
        "images": [{"id": 1, "file_name": "a.jpg", "width": 100, "height": 100}],
        "categories": [{"id": 1, "name": "ship"}],
        "annotations": [record],
    }
    box = dict(zip([f"{axis}{n}" for n in "1234" for axis in "xy"], diamond, strict=True))
    preds = {"a.jpg": [{"name": "ship", "class": 0, "confidence": 0.9, "box": box}]}
    files = write_json("truth.json", truth), write_json("pred.json", preds)
    assert mean_ap(*files, "--oriented") == pytest.approx(1)
    assert mean_ap(*files, "--allow", "rotated_boxes") == pytest.approx(1)
    assert "--oriented" in refusal("detect", *files)
