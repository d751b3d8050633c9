"""A report starts with the answer, is short, and says nothing twice."""

import html
import json
from pathlib import Path

import numpy as np
import pytest

from commands import ROOT, SAMPLES, invoke, write_json
from evalkit.render.ownership import is_written_by_evalkit

pytestmark = pytest.mark.usefixtures("folder")
STREET = "detect", SAMPLES / "coco.json", SAMPLES / "dets.json"
STORED = sorted((ROOT / "tests/fixtures").glob("release_1/reports/*.json"))
TOO_SMALL = "too small to tell close models apart"


def lead(*args):
    return invoke(*args, columns=400).stdout.split("\n\n")[0].splitlines()


def classifier(labels, predicted):
    np.savez("run.npz", preds=predicted, labels=labels)
    return "classify", "run.npz"


def detector(names, occurring=None, file_name="{}.jpg"):
    """Each class has one image, with two objects that are found and one taken for its neighbour."""
    count = occurring or len(names)
    boxes = [[0, 0, 20, 20], [30, 0, 50, 50], [0, 90, 100, 100]]
    objects = [
        {"image_id": n, "category_id": n, "bbox": box} for n in range(count) for box in boxes
    ]
    detections = [row | {"score": 0.9} for row in objects]
    for row in detections[::3]:
        row["category_id"] = (row["category_id"] + 1) % count
    images = [{"id": n, "file_name": file_name.format(n)} for n in range(count)]
    categories = [{"id": n, "name": name} for n, name in enumerate(names)]
    truth = {"images": images, "categories": categories, "annotations": objects}
    return "detect", write_json("truth.json", truth), write_json("dets.json", detections)


def test_every_format_starts_with_the_same_sentences():
    labels = np.repeat([0, 1, 2], [80, 15, 5])
    command = classifier(labels, np.where(labels == 2, 0, labels))
    options = "--names", "ok,dent,crack", "--gate", "accuracy > 0.9", "--gate", "recall[*] > 0.5"
    verdict, *sentences = lead(*command, *options, "-o", "r.md", "-o", "r.html")
    assert verdict == "1 of 2 gates failed"
    assert sentences[:2] == ["Accuracy is 0.950.", "The weakest class by F1 is crack (0.000)."]
    assert sentences[2].startswith("The commonest mistake is crack taken for ok (5 of 5)")
    assert TOO_SMALL in sentences[3]

    answer = " ".join(sentences)
    assert Path("r.md").read_text().replace("**", "").startswith(f"## {verdict}\n\n{answer}\n")
    page = html.unescape(Path("r.html").read_text()).replace("</b>", "")
    assert page.index(answer) < page.index("<table")


def test_a_perfect_model_on_enough_data_gets_one_sentence():
    labels = np.arange(600) % 3
    assert lead(*classifier(labels, labels)) == ["Accuracy is 1.000."]


def test_rare_classes_and_measured_intervals_decide_whether_the_data_is_too_small():
    labels = np.repeat([0, 1, 2], [500, 500, 4])
    assert lead(*classifier(labels, labels))[-1] == f"For 1 class, the data is {TOO_SMALL}."
    labels = np.arange(100) % 2
    intervals = "--intervals", "--resamples", 100
    assert TOO_SMALL in lead(*classifier(labels, labels))[-1]
    assert TOO_SMALL not in lead(*classifier(labels, labels), *intervals)[-1]
    noisy = np.where(np.arange(100) < 30, 1 - labels, labels)
    assert lead(*classifier(labels, noisy), *intervals)[-1] == f"The data is {TOO_SMALL}."


@pytest.mark.parametrize(
    ("name", "occurring"), [("c{}", 80), ("a_class_with_a_very_long_name_{}", 80), ("c{}", 12)]
)
def test_eighty_classes_fit_in_fifty_lines(name, occurring):
    text = invoke(*detector([name.format(n) for n in range(80)], occurring)).stdout
    assert 40 <= text.count("\n") <= 50
    assert all(title in text for title in ("By object size", "AP by class", "Confusion at"))


def test_full_adds_what_the_default_leaves_out():
    command = detector(["cat", "dog"])
    truth = json.loads(Path("truth.json").read_text())
    truth["annotations"] = [row for row in truth["annotations"] if row["bbox"][2] != 50]
    write_json("truth.json", truth)
    short = invoke(*command, columns=200).stdout
    full = invoke(*command, "--full", columns=200).stdout
    for part in ("By IoU threshold", "Classes at confidence", "Computed on", "AP medium", "\nall "):
        assert part in full
        assert part not in short
    assert "Classes at confidence 0.5" in invoke(*command, "--conf", 0.5).stdout


def test_what_was_asked_for_comes_first_and_the_verdict_is_said_once():
    text = invoke(*STREET, "--errors", "--gate", "map > 0.9").stdout
    assert text.index("Errors at IoU") < text.index("Worst images") < text.index("mAR@100")
    assert text.count("gate failed") == 1
    assert "\nFAIL  map > 0.9\n" in text


@pytest.mark.parametrize("columns", [40, 80])
def test_file_names_are_never_broken(columns):
    pattern = "line 3 camera left 2024-05-01 rf 0f1cd9b1075e5dd451288597633a6905 {}.png"
    command = detector(["cat", "dog"], file_name=pattern)
    saved = "the report of last week before the new labels.json"
    text = invoke(*command, "--errors", "-o", saved, columns=columns).stdout
    assert text.count("line 3 camera") == text.count(pattern.format(0)) * 2 > 0

    text = invoke(*command, "--baseline", saved, columns=columns).stdout
    assert text.count("the report of") == text.count(saved) > 0


@pytest.mark.parametrize("stored", STORED, ids=lambda path: path.stem)
def test_a_stored_report_gets_a_headline_and_its_markdown_is_recognised(stored):
    result = invoke("report", stored, "-o", "r.md")
    assert " is " in result.stdout.split("\n\n")[0]
    assert "Computed on" not in result.stdout
    assert is_written_by_evalkit("r.md")
