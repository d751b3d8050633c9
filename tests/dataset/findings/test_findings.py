"""Faulty pictures and boxes, rare classes, and the files that `data` writes."""

import json
from pathlib import Path

import numpy as np
import pytest
from pycocotools.coco import COCO
from scipy.stats import binomtest

import evalkit
from commands import SAMPLES, refusal, report, warnings, write_csv, write_json, write_text
from photos import photo, rows_of, save, write_coco

pytestmark = pytest.mark.usefixtures("folder")
LEAKY = SAMPLES / "leaky/data.yaml"
BOX = 0, 5, 5, 20, 20


def test_faulty_pictures_and_boxes_are_listed_and_not_refused():
    bad_boxes = [BOX, BOX, (1, 5, 5, 20, 20), (0, 9, 9, 0, 5), (0, 9, 9, -3, 5), (1, 50, 5, 20, 9)]
    files = {"boxes.png": bad_boxes, "cut.jpg": [BOX], "gone.png": [], "small.png": [BOX]}
    write_coco("set/labels.json", files)
    save("set/boxes.png", 1)
    save("set/small.png", photo(2).resize((32, 24)))
    save("set/cut.jpg", 3)
    Path("set/cut.jpg").write_bytes(Path("set/cut.jpg").read_bytes()[:-200])
    document = report("data", "set/labels.json", "-o", "page.html")
    assert rows_of(document, "picture_faults", "image", "fault") == [
        ("gone.png", "not found"),
        ("cut.jpg", "cannot be decoded"),
        ("small.png", "is 32 x 24, stated as 64 x 48"),
    ]
    faults = [("empty", 0), ("empty", -3), ("repeated", 20), ("outside", 20)]
    assert rows_of(document, "box_faults", "fault", "width") == faults
    assert document["metrics"]["unreadable_images"] == 2


def test_a_yolo_picture_without_a_header_is_counted():
    save("set/images/val/good.png", 1)
    write_text("set/images/val/bad.png", "not a picture")
    for name in ("good", "bad"):
        write_text(f"set/labels/val/{name}.txt", "0 0.5 0.5 0.2 0.2")
    document = report("data", write_text("set/data.yaml", "val: images/val\nnames: [bolt]"))
    assert rows_of(document, "picture_faults", "image") == [("bad.png",)]
    assert "bad.png" in refusal("data", "set/data.yaml", "--to-coco", "val.json")


def test_margins_are_those_of_the_exact_interval():
    write_csv("train.csv", ["label"], [["ok"], ["dent"], ["crack"]])
    write_csv("val.csv", ["label"], [["ok"]] * 200 + [["dent"]] * 20)
    document = report("data", "train.csv", "val.csv", "--margin", 0.04)
    classes = {row["name"]: row for row in document["classes"]}
    for name, count in (("ok", 200), ("dent", 20)):
        low, high = binomtest(count * 9 // 10, count).proportion_ci()
        assert classes[name]["margin"] == pytest.approx((high - low) / 2)
    assert document["metrics"]["missing_classes"] == 1
    assert "val has no crack" in warnings(document)["classes_missing_from_split"]

    enough = 20 + classes["dent"]["more_needed"]
    write_csv("val.csv", ["label"], [["ok"]] * enough + [["dent"]] * (enough - 1))
    found = evalkit.data("val.csv")
    assert found["margin/ok"] <= 0.04 < found["margin/dent"]


def test_the_sample_has_what_its_readme_says():
    document = report("data", LEAKY, "-o", "page.html", "-o", "data.json", "--errors-csv", "a.csv")
    assert rows_of(document, "leaks", "image") == [("0101.jpg",), ("0102.jpg",), ("0103.jpg",)]
    assert rows_of(document, "conflicts", "image") == [("0104.jpg",)]
    assert rows_of(document, "box_faults", "fault") == [("repeated",), ("outside",)]
    leaks = Path("page.html").read_text().partition('<section id="leaks"')[2]
    assert leaks.partition("</section>")[0].count("<image ") == 6
    assert "leaks,val,0102.jpg,train: 0002.jpg,mirrored" in Path("a.csv").read_text()
    assert report("data", LEAKY, "--baseline", "data.json", "--gate", "leaked_images <= baseline")


def test_a_model_is_scored_without_the_saved_leaks():
    for _ in range(2):  # the list is evalkit's own, and so may be replaced
        report("data", LEAKY, "--save-leaks", "leaks.txt", "--to-coco", "val.json")
    truth = json.loads(Path("val.json").read_text())
    on_leaks = [
        record | {"score": 0.9} for record in truth["annotations"] if record["image_id"] > 100
    ]
    files = "val.json", write_json("dets.json", on_leaks)
    assert report("detect", *files, "--only-images", "leaks.txt")["metrics"]["map"] == 1
    without = report("detect", *files, "--skip-images", "leaks.txt")
    assert (without["counts"]["images"], without["metrics"]["recall"]) == (6, 0)
    assert "did not write it" in refusal("data", LEAKY, "--save-leaks", "dets.json")


def test_the_saved_list_says_which_leaks_it_lacks():
    for path, seed in (("train/a", 1), ("val/a", 2), ("test/a", 1)):
        save(f"set/{path}.png", seed)
    assert "leaks_not_saved" in warnings(report("data", "set", "--save-leaks", "leaks.txt"))
    assert Path("leaks.txt").read_text().splitlines()[1:] == []
    report("data", "set", "--save-leaks", "leaks.txt", "--split", "test")
    assert Path("leaks.txt").read_text().splitlines()[1:] == ["a.png"]


def test_coco_keeps_its_masks_and_crowds():
    report("data", SAMPLES / "coco.json", "--to-coco", "again.json")
    original = json.loads((SAMPLES / "coco.json").read_text())
    again = COCO("again.json").dataset
    for key in ("images", "categories", "annotations"):
        assert again[key] == original[key]


@pytest.mark.parametrize(
    ("line", "more", "key", "values"),
    [
        ("0 0.25 0.25 0.75 0.25 0.75 0.75", "", "segmentation", [[16, 12, 48, 12, 48, 36]]),
        ("0 0.5 0.5 0.5 0.5 0.5 0.5 2", "kpt_shape: [1, 3]", "keypoints", [32, 24, 2]),
    ],
)
def test_yolo_becomes_coco_in_pixels(line, more, key, values):
    save("set/images/val/a.png", 1)
    write_text("set/labels/val/a.txt", line)
    description = write_text("set/data.yaml", f"val: images/val\nnames: [bolt]\n{more}")
    report("data", description, "--to-coco", "val.json", "-o", "page.html")
    (annotation,) = COCO("val.json").dataset["annotations"]
    assert annotation["bbox"] == [16, 12, 32, 24]
    assert np.allclose(annotation[key], values)
