"""`--errors`: the TIDE breakdown, and the worst examples of every task."""

import csv

import hotcoco
import numpy as np
import pytest
from PIL import Image

from commands import SAMPLES, invoke, refusal, report, table
from scenes import loose_scenes, one_image, random_scenes, save

HOTCOCO = ["Cls", "Loc", "Both", "Dupe", "Bkg", "Miss"]


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("backend", ["numpy", "torch"])
def test_the_breakdown_equals_hotcoco(seed, backend, folder):
    files = save(*loose_scenes(seed))
    dataset = hotcoco.COCO(files[0])
    run = hotcoco.COCOeval(dataset, dataset.loadRes(files[1]), "bbox")
    run.evaluate()
    theirs = run.tide_errors(0.5, 0.1)
    rows = table(report("detect", *files, "--errors", "--backend", backend), "errors")["rows"]
    assert [row["count"] for row in rows] == [theirs["counts"][name] for name in HOTCOCO]
    expected = [theirs["delta_ap"][name] for name in HOTCOCO]
    assert [row["ap_lost"] for row in rows] == pytest.approx(expected, abs=1e-12)


def test_the_breakdown_of_masks_equals_hotcoco(folder):
    files = save(*loose_scenes(1, masks=True))
    dataset = hotcoco.COCO(files[0])
    run = hotcoco.COCOeval(dataset, dataset.loadRes(files[1]), "segm")
    run.evaluate()
    theirs = run.tide_errors(0.5, 0.1)
    rows = table(report("segment", *files, "--errors"), "errors")["rows"]
    assert [row["count"] for row in rows] == [theirs["counts"][name] for name in HOTCOCO]
    expected = [theirs["delta_ap"][name] for name in HOTCOCO]
    assert [row["ap_lost"] for row in rows] == pytest.approx(expected, abs=1e-12)


def test_one_error_of_each_kind(folder):
    def at(x):
        return [x, 0, 10, 10]

    objects = [(1, at(0)), (1, at(20)), (1, at(40)), (1, at(60)), (1, [100, 50, 60, 60], True)]
    detections = [
        (1, at(0), 0.9),
        (1, at(1), 0.8),  # a duplicate
        (2, at(20), 0.7),  # the wrong class
        (1, at(45), 0.6),  # a poor location
        (2, at(65), 0.5),  # both, which leaves its object missed
        (1, [0, 100, 10, 10], 0.1),  # background
        (1, [110, 60, 10, 10], 0.95),  # in a crowd, so no error
    ]
    document = report("detect", *save(*one_image(objects, detections)), "--errors")
    rows = table(document, "errors")["rows"]
    assert [(row["count"], row["confident"]) for row in rows] == [(1, 1)] * 4 + [(1, 0), (1, None)]
    # Recall 1/4 covers 26 of the 101 points, and 1/3 covers 34. A mended error is a second hit.
    lost = [25 * 2 / 3, 25 * 2 / 3, 0, 0, 0, 8]
    assert [101 * row["ap_lost"] for row in rows] == pytest.approx(lost)
    mistakes = table(document, "confident_mistakes")["rows"]
    assert [row["error"] for row in mistakes] == [
        "duplicate",
        "wrong class",
        "poor location",
        "both",
    ]


@pytest.mark.parametrize("seed", range(25))
def test_the_counts_add_up_to_the_false_positives(seed, folder):
    files = save(*random_scenes(seed))
    document = report("detect", *files, "--errors", "--calibration", "--thresholds")
    rows = table(document, "errors")["rows"]
    assert sum(row["confident"] for row in rows[:-1]) == document["metrics"]["fp"]
    worst = table(document, "worst_examples")["rows"]
    assert sum(row["missed"] for row in worst) == document["metrics"]["fn"]


@pytest.mark.parametrize("objects", [[], [(1, [0, 0, 9, 9])]])
@pytest.mark.parametrize("detections", [[], [(1, [0, 0, 9, 9], 0.5)]])
def test_an_empty_side(objects, detections, folder):
    flags = "--errors", "--calibration", "--thresholds", "--target-recall", 0.9, "-o", "page.html"
    document = report("detect", *save(*one_image(objects, detections)), *flags)
    counts = {row["error"]: row["count"] for row in table(document, "errors")["rows"]}
    assert counts["missed"] == (len(objects) > len(detections))
    assert counts["background"] == (len(objects) < len(detections))


def test_flipped_labels_are_suspected_but_a_failing_class_is_not(folder):
    rng = np.random.default_rng(0)
    labels = np.arange(300) % 3
    logits = rng.normal(0, 0.1, (300, 3)) + 4 * np.eye(3)[np.where(labels == 2, 0, labels)]
    logits[[4, 7], 1] += 3
    labels[[4, 7]] = 0
    np.savez("both.npz", logits=logits, labels=labels, ids=[f"n{n}" for n in range(300)])
    document = report("classify", "both.npz", "--errors")
    assert {row["example"] for row in table(document, "label_suspects")["rows"]} == {"n4", "n7"}
    mistakes = table(document, "confident_mistakes")["rows"]
    assert len(mistakes) == 102
    top = np.exp(logits) / np.exp(logits).sum(axis=1, keepdims=True)
    expected = np.sort(top.max(axis=1)[logits.argmax(axis=1) != labels])[::-1]
    assert [row["score"] for row in mistakes] == pytest.approx(expected)


def test_multilabel_mistakes_are_single_labels(folder):
    np.savez(
        "both.npz", probs=[[0.9, 0.8], [0.05, 0.1], [0.9, 0.6]], labels=[[1, 0], [1, 1], [1, 1]]
    )
    document = report("classify", "both.npz", "--errors", "--names", "a,b")
    rows = table(document, "confident_mistakes")["rows"]
    assert [(r["example"], r["predicted"]) for r in rows] == [
        ("1", "no a"),
        ("1", "no b"),
        ("0", "b"),
    ]
    assert [row["mistakes"] for row in table(document, "worst_examples")["rows"]] == [2, 1]


def test_ignored_rows_keep_the_numbers_of_the_others(folder):
    np.savez("both.npz", preds=[0, 1, 2, 0], labels=[9, 1, 2, 2])
    document = report("classify", "both.npz", "--errors", "--ignore-index", 9)
    assert table(document, "confident_mistakes")["rows"] == [
        {"example": "3", "truth": "2", "predicted": "0"}
    ]


def test_label_maps(folder):
    for side in ("truth", "predicted"):
        (folder / side).mkdir()
        for name in "abc":
            labels = np.repeat([[0], [1], [2], [255 * (side == "truth")]], 10, axis=1).astype(
                np.uint8
            )
            if side == "truth" and name == "b":
                labels[1] = 2
            labels[0, 0] = side == "predicted" and name == "c"
            Image.fromarray(labels).save(f"{side}/{name}.png")
    document = report("segment", "truth", "predicted", "--errors")
    assert table(document, "worst_examples")["rows"] == [
        {"image": "b.png", "pixels": 10, "share": 10 / 30},
        {"image": "c.png", "pixels": 1, "share": 1 / 30},
    ]
    assert table(document, "confident_mistakes")["rows"][0]["share"] == 0.5


def test_the_examples_are_saved_as_csv_also_from_a_report(folder):
    files = SAMPLES / "coco.json", SAMPLES / "dets.json"
    document = report("detect", *files, "--errors-csv", "worst.csv", "-o", "saved.json")
    with open("worst.csv") as file:
        rows = [row for row in csv.DictReader(file) if row["list"] == "confident_mistakes"]
    assert len(rows) == document["metrics"]["fp"]
    assert float(rows[0]["width"]) > 0
    assert invoke("report", "saved.json", "--errors-csv", "again.csv").exit_code == 0
    assert (folder / "again.csv").read_text() == (folder / "worst.csv").read_text()
    report("detect", *files, "-o", "plain.json")
    assert "--errors" in refusal("report", "plain.json", "--errors-csv", "again.csv")
