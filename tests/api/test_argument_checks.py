"""The Python functions check their arguments, and do not let the two sides be mixed up."""

import numpy as np
import pytest

import evalkit
from commands import as_written, warnings
from scenes import loose_scenes, per_image, save

pytestmark = pytest.mark.usefixtures("folder")
TRUTH, PREDS = [0] * 5 + [1] * 5, [0] * 9 + [1]
SCORES = np.linspace(0.1, 0.9, 10)


def as_corners(box):
    return [box[0], box[1], box[0] + box[2], box[1] + box[3]]


@pytest.mark.parametrize(
    "options",
    [
        {"thresholds": 0.3},
        {"strict": "false"},
        {"threshold": True},
        {"resamples": 10.5},
        {"gates": [0.9]},
        {"positive": [1]},
        {"names": 2},
    ],
    ids=str,
)
def test_a_wrong_type_raises(options):
    with pytest.raises(TypeError, match=next(iter(options))):
        evalkit.classify(preds=SCORES, truth=TRUTH, **options)
    with pytest.raises(TypeError, match=next(iter(options))):
        evalkit.ClassificationAccumulator(**options)


def test_text_is_no_switch():
    with pytest.raises(TypeError, match="class_agnostic"):
        evalkit.detect(*loose_scenes(0), class_agnostic="false")


def test_numpy_scalars_are_numbers_and_switches():
    result = evalkit.classify(SCORES, TRUTH, threshold=np.float32(0.25), strict=np.False_)
    assert result.metrics["accuracy"] == 0.7


def test_both_sides_by_keyword():
    due = evalkit.classify(PREDS, TRUTH)
    assert due.classes[1]["recall"] == 0.2
    assert evalkit.classify(truth=TRUTH, preds=PREDS).metrics == due.metrics
    examples = evalkit.ClassificationAccumulator()
    examples.update(truth=TRUTH, preds=PREDS)
    assert examples.compute().metrics == due.metrics
    with pytest.raises(TypeError, match="twice"):
        evalkit.classify(PREDS, TRUTH, truth=TRUTH)

    maps = {"truth": np.reshape(TRUTH, (1, 2, 5)), "preds": np.reshape(PREDS, (1, 2, 5))}
    pixels = evalkit.LabelMapAccumulator()
    pixels.update(**maps)
    for result in (pixels.compute(), evalkit.segment(**maps)):
        assert result.classes[1]["recall"] == 0.2


def test_the_output_says_which_bare_classes_were_the_truth():
    assert "which comes second" in " ".join(str(evalkit.classify(PREDS, TRUTH)).split())
    assert "which comes" not in " ".join(str(evalkit.classify(SCORES, TRUTH)).split())


def test_the_truth_has_its_own_box_format():
    truth, detections = loose_scenes(0)
    due = evalkit.detect(truth=truth, preds=detections).metrics["map"]
    preds, targets = per_image(truth, detections)
    for target in targets:
        target["boxes"][:, 2:] += target["boxes"][:, :2]
    boxes = evalkit.BoxAccumulator(box_format="xywh", truth_box_format="xyxy")
    boxes.update(preds=preds, truth=targets)
    assert boxes.compute().metrics["map"] == pytest.approx(due)

    truth["annotations"] = [a | {"bbox": as_corners(a["bbox"])} for a in truth["annotations"]]
    result = evalkit.detect(truth=truth, preds=detections, truth_box_format="xyxy")
    assert result.metrics["map"] == pytest.approx(due)
    diagnosis = warnings(as_written("detect", *save(truth, detections)))["box_convention"]
    assert "--truth-box-format xyxy" in diagnosis
