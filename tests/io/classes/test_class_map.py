"""--pred-names and --class-map: each gives the result of the files rewritten so."""

import copy
import json

import numpy as np
import pytest
from scipy.special import softmax
from sklearn import metrics as sk

import evalkit
from commands import (
    SAMPLES,
    advice,
    as_written,
    refusal,
    report,
    suspects,
    warnings,
    write_json,
    write_text,
)
from evalkit.io.classes.presets import CITYSCAPES_IDS, COCO_IDS

pytestmark = pytest.mark.usefixtures("folder")
RNG = np.random.default_rng(0)
TRUE = RNG.integers(0, 3, 90)
LOGITS = RNG.normal(size=(90, 3)) + 2 * np.eye(3)[TRUE]
NAMES, ORDER = ["bus", "car", "van"], [2, 0, 1]
MODEL_NAMES = [NAMES[n] for n in ORDER]
TRUTH, DETECTIONS = (
    json.loads((SAMPLES / name).read_text()) for name in ("coco.json", "dets.json")
)
CLASSES = {category["id"]: category["name"] for category in TRUTH["categories"]}


def metrics(function, *args, **keywords):
    return pytest.approx(function(*args, **keywords).metrics, nan_ok=True)


@pytest.mark.parametrize("predictions", [LOGITS, softmax(LOGITS, 1)])
def test_a_classifiers_own_names(predictions):
    due, theirs = metrics(evalkit.classify, predictions, TRUE), predictions[:, ORDER]
    assert evalkit.classify(theirs, TRUE, names=NAMES, pred_names=MODEL_NAMES).metrics == due
    assert evalkit.classify(theirs, np.take(NAMES, TRUE), pred_names=MODEL_NAMES).metrics == due
    assert evalkit.classify(theirs, TRUE, class_map=dict(enumerate(ORDER))).metrics == due
    decided = evalkit.classify(theirs.argmax(1), TRUE, names=NAMES, pred_names=MODEL_NAMES)
    assert decided.metrics["accuracy"] == sk.accuracy_score(TRUE, LOGITS.argmax(1))


def test_multi_label_columns_by_name():
    true = RNG.random((90, 3)) < 0.5
    found = evalkit.classify(LOGITS[:, ORDER], true, names=NAMES, pred_names=MODEL_NAMES)
    assert found.metrics == metrics(evalkit.classify, LOGITS, true)
    merged = evalkit.classify(LOGITS, true, class_map="both:2=1").metrics["auroc"]
    sides = (np.column_stack([side[:, 0], side[:, 1:].max(1)]) for side in (true, LOGITS))
    assert merged == pytest.approx(sk.roc_auc_score(*sides))


def test_merged_classes_add_their_probabilities():
    found = evalkit.classify(LOGITS, TRUE, names=NAMES, class_map="both:car=light,van=light")
    light = softmax(LOGITS, 1)[:, 1:].sum(1)
    assert [row["name"] for row in found.to_dict()["classes"]] == ["bus", "light"]
    assert found.metrics["log_loss"] == pytest.approx(sk.log_loss(TRUE > 0, light))
    assert found.metrics["accuracy"] == sk.accuracy_score(TRUE > 0, light > 0.5)


def test_advice_on_shifted_labels():
    due = sk.accuracy_score(TRUE, LOGITS.argmax(1))
    np.savez("scores.npz", logits=LOGITS, labels=TRUE + 1)
    flag = advice(refusal("classify", "scores.npz"), "--class-map")
    assert report("classify", "scores.npz", *flag)["metrics"]["accuracy"] == due
    np.savez("classes.npz", preds=LOGITS.argmax(1), labels=TRUE + 1)
    flag = advice(warnings(as_written("classify", "classes.npz"))["labels_shifted"], "--class-map")
    assert report("classify", "classes.npz", *flag)["metrics"]["accuracy"] == due


@pytest.mark.parametrize(
    "text", ["0,2\n1,0\n2,1", "Map of May\nFrom;To\n0;2\n\n1;0\n2;1", '{"0": 2, "1": 0, "2": 1}']
)
def test_a_file_of_pairs(text):
    found = evalkit.classify(LOGITS[:, ORDER], TRUE, class_map=write_text("map.txt", text))
    assert found.metrics == metrics(evalkit.classify, LOGITS, TRUE)


@pytest.mark.parametrize(
    ("keywords", "cause"),
    [
        ({"class_map": "coco91"}, "coco91-to-80"),
        ({"class_map": "0=1,0=2"}, "twice"),
        ({"class_map": ["+1", "-1"]}, "one shift"),
        ({"class_map": "bus=car"}, "only numbers"),
        ({"class_map": "+1"}, "none of its columns"),
        ({"pred_names": NAMES}, "--names"),
        ({"pred_names": "a,b,c", "names": NAMES}, "none of its names"),
        ({"pred_names": "bus,car", "names": NAMES}, "3 columns"),
    ],
)
def test_refusals(keywords, cause):
    with pytest.raises(evalkit.InputError, match=cause):
        evalkit.classify(LOGITS, TRUE, **keywords)


def renumbered(records, new):
    return [record | {"category_id": new(record["category_id"])} for record in records]


def test_a_detectors_own_numbers():
    due, theirs = (
        metrics(evalkit.detect, TRUTH, DETECTIONS),
        renumbered(DETECTIONS, lambda n: 90 - n),
    )
    names = {90 - n: name.upper() for n, name in CLASSES.items()}
    assert evalkit.detect(TRUTH, theirs, pred_names=names).metrics == due
    assert (
        evalkit.detect(
            TRUTH, theirs, class_map={90 - n: name for n, name in CLASSES.items()}
        ).metrics
        == due
    )
    shifted = renumbered(DETECTIONS, lambda n: n + 7)
    assert evalkit.detect(TRUTH, shifted, class_map="-7").metrics == due
    assert evalkit.detect(TRUTH, shifted, class_map="truth:+7").metrics == due


def test_merged_categories():
    first, second, *_ = CLASSES
    merged, detections = (
        copy.deepcopy(TRUTH),
        renumbered(DETECTIONS, lambda n: first if n == second else n),
    )
    merged["annotations"] = renumbered(TRUTH["annotations"], lambda n: first if n == second else n)
    found = evalkit.detect(TRUTH, DETECTIONS, class_map=f"both:{CLASSES[second]}={CLASSES[first]}")
    assert found.metrics == metrics(evalkit.detect, merged, detections)
    assert CLASSES[second] not in [row["name"] for row in found.to_dict()["classes"]]


def test_cocos_two_numberings():
    box = {"image_id": 1, "bbox": [0, 0, 9, 9], "score": 0.9}
    detections = [box | {"category_id": n} for n in COCO_IDS[20:]]
    truth = {
        "images": [{"id": 1}],
        "categories": [{"id": n} for n in range(80)],
        "annotations": [box | {"category_id": n, "bbox": [20 * n, 0, 9, 9]} for n in range(20, 80)],
    }
    for detection, annotation in zip(detections, truth["annotations"], strict=True):
        detection["bbox"] = annotation["bbox"]
    files = write_json("truth.json", truth), write_json("dets.json", detections)
    flag = advice(warnings(as_written("detect", *files))["class_numbering"], "--class-map")
    assert report("detect", *files, *flag, "--strict")["metrics"]["map"] == pytest.approx(1)


def test_cityscapes_two_numberings():
    true = RNG.integers(0, 19, (3, 20, 20))
    predicted = np.where(RNG.random(true.shape) < 0.8, true, 0)
    np.save("pred.npy", predicted)
    np.save("train.npy", np.where(true == 5, 255, true))
    np.save("label.npy", np.where(true == 5, 4, np.take(CITYSCAPES_IDS, true)))
    message = warnings(as_written("segment", "label.npy", "pred.npy"))["class_numbering"]
    found = report("segment", "label.npy", "pred.npy", *advice(message, "--class-map"))
    assert found["metrics"] == report("segment", "train.npy", "pred.npy")["metrics"]


def test_a_segmenters_own_names():
    true, logits = TRUE.reshape(2, 5, 9), LOGITS.reshape(2, 5, 9, 3)
    found = evalkit.segment(true, logits[..., ORDER], names=NAMES, pred_names=MODEL_NAMES)
    assert found.metrics["miou"] == pytest.approx(
        sk.jaccard_score(TRUE, LOGITS.argmax(1), average="macro")
    )
    stray = evalkit.segment(true, logits, names=NAMES, pred_names="bus,car,tram")
    assert "stray_predictions" in suspects(stray.to_dict())


def test_a_merge_makes_another_ground_truth():
    true, predicted = TRUE.reshape(2, 5, 9), LOGITS.argmax(1).reshape(2, 5, 9)
    with pytest.raises(evalkit.InputError, match="truth"):
        evalkit.segment(
            true, predicted, class_map="both:2=1", baseline=evalkit.segment(true, predicted)
        )


def test_panoptic_classes_and_images():
    folder = SAMPLES.parent / "tests" / "fixtures" / "release_1"
    truth, predicted = folder / "panoptic_truth.json", folder / "panoptic_predicted.json"
    document, due = json.loads(predicted.read_text()), metrics(evalkit.segment, truth, predicted)
    shifted = [
        a | {"segments_info": renumbered(a["segments_info"], lambda n: n + 50)}
        for a in document["annotations"]
    ]
    names = {c["id"] + 50: c["name"] for c in json.loads(truth.read_text())["categories"]}
    files = truth, write_json("pred.json", {"annotations": shifted})
    for keywords in ({"class_map": "-50"}, {"pred_names": names}):
        assert (
            evalkit.segment(*files, pred_pngs=predicted.with_suffix(""), **keywords).metrics == due
        )
    some = evalkit.segment(truth, predicted, only_images=[shifted[0]["image_id"]])
    assert some.to_dict()["counts"]["images"] == 1
