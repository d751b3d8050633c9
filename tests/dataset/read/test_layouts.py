"""Every usual layout of a data set gives the same splits, classes and leak."""

from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import evalkit
from commands import SAMPLES, refusal, report, warnings, write_csv, write_text
from photos import HEIGHT, WIDTH, rows_of, save, write_coco

pytestmark = pytest.mark.usefixtures("folder")
NAMES = ["bolt", "nut"]
# The seed and the class of each image. Both splits use the same names, and val's second leaks.
IMAGES = {"train": {"a": (1, 0), "b": (2, 1), "c": (3, 0)}, "val": {"a": (4, 1), "b": (1, 0)}}


def each_image():
    return [(split, name, *rest) for split in IMAGES for name, rest in IMAGES[split].items()]


def pictures(pattern):
    for split, name, seed, label in each_image():
        save(pattern.format(split=split, name=name, label=NAMES[label]), seed)


def yolo_labels(pattern):
    for split, name, _, label in each_image():
        write_text(pattern.format(split=split, name=name), f"{label} 0.5 0.5 0.25 0.25\n")


def coco_files(pattern):
    for split, images in IMAGES.items():
        boxes = {f"{name}.png": [(label, 5, 5, 20, 20)] for name, (_, label) in images.items()}
        write_coco(pattern.format(split=split), boxes)


def voc_file(path, label):
    box = "<bndbox><xmin>5</xmin><ymin>5</ymin><xmax>25</xmax><ymax>25</ymax></bndbox>"
    write_text(path, f"<annotation><object><name>{NAMES[label]}</name>{box}</object></annotation>")


def class_folders():
    pictures("set/{split}/{label}/{name}.png")
    return ["set"]


def yolo_description():
    pictures("set/{split}/images/{name}.png")
    yolo_labels("set/{split}/labels/{name}.txt")
    lines = "train: ../train/images\nval: ../val/images\ntest: ../test/images\nnames: [bolt, nut]"
    return [write_text("set/data.yaml", lines)]


def yolo_folders():
    pictures("set/images/{split}/{name}.png")
    yolo_labels("set/labels/{split}/{name}.txt")
    return ["set", "--names", "bolt,nut"]


def yolo_within_splits():
    pictures("set/{split}/images/{name}.png")
    yolo_labels("set/{split}/labels/{name}.txt")
    return ["set", "--names", "bolt,nut"]


def coco_2017():
    pictures("set/{split}2017/{name}.png")
    coco_files("set/annotations/instances_{split}2017.json")
    write_text("set/annotations/captions_val2017.json", "{}")
    return ["set"]


def roboflow_coco():
    pictures("set/{split}/{name}.png")
    coco_files("set/{split}/_annotations.coco.json")
    return ["set"]


def named_files():
    pictures("photos/{split}/{name}.png")
    coco_files("labels/{split}_v2.json")
    return ["val=labels/val_v2.json", "train=labels/train_v2.json", "--images", "photos"]


def voc_beside_pictures():
    pictures("set/{split}/{name}.png")
    for split, name, _, label in each_image():
        voc_file(f"set/{split}/{name}.xml", label)
    return ["set"]


def voc_devkit():
    pictures("set/JPEGImages/{split}_{name}.png")
    for split, name, _, label in each_image():
        voc_file(f"set/Annotations/{split}_{name}.xml", label)
    for split, images in IMAGES.items():
        write_text(f"set/ImageSets/Main/{split}.txt", "\n".join(f"{split}_{n}" for n in images))
    return ["set"]


def tables_of_classes():
    pictures("set/{split}_images/{name}.png")
    for split, images in IMAGES.items():
        rows = [(f"{name}.png", NAMES[label]) for name, (_, label) in images.items()]
        write_csv(f"set/{split}.csv", ["file", "label"], rows)
    return ["set"]


def one_table_with_a_split_column():
    pictures("images/{split}_{name}.png")
    rows = [(f"{split}_{name}", NAMES[label], split) for split, name, _, label in each_image()]
    return [write_csv("labels.csv", ["file", "label", "split"], rows)]


def label_maps():
    pictures("set/{split}/images/{name}.png")
    for split, name, _, label in each_image():
        values = np.full((HEIGHT, WIDTH), label, np.uint8)
        values[0] = 255
        save(f"set/{split}/masks/{name}_mask.png", Image.fromarray(values))
    return ["set", "--names", "bolt,nut"]


@pytest.mark.parametrize(
    "layout",
    [
        class_folders,
        yolo_description,
        yolo_folders,
        yolo_within_splits,
        coco_2017,
        roboflow_coco,
        named_files,
        voc_beside_pictures,
        voc_devkit,
        tables_of_classes,
        one_table_with_a_split_column,
        label_maps,
    ],
)
def test_layout(layout):
    document = report("data", *layout(), "--gate", "unreadable_images == 0")
    assert rows_of(document, "splits", "images", "labels", "leaked") == [(3, 3, None), (2, 2, 1)]
    assert [(row["name"], row["support"]) for row in document["classes"]] == [
        ("bolt", 3),
        ("nut", 2),
    ]
    assert set(warnings(document)) == ({"missing_split"} if layout is yolo_description else set())


def test_the_function_takes_splits_by_name():
    class_folders()
    found = evalkit.data({"train": Path("set/train"), "test": "set/val"})
    assert (found["leaked_images"], found["support_test/nut"]) == (1, 1)
    assert evalkit.data(Path("set")).metrics == found.metrics


def test_a_class_called_train_is_no_split():
    for seed, name in enumerate(("train", "bus")):
        save(f"set/{name}/1.png", seed)
    assert [row["name"] for row in report("data", "set")["classes"]] == ["bus", "train"]


def test_what_was_not_checked_passes_no_gate():
    gate = "--gate", "leaked_images == 0"
    class_folders()
    assert report("data", "set/val", *gate, status=1)["metrics"]["leaked_images"] is None
    coco_files("elsewhere/{split}.json")
    assert report("data", "elsewhere")["metrics"]["leaked_images"] is None
    assert "pictures_not_checked" in refusal("data", "elsewhere", *gate)


def test_splits_that_are_not_clear_are_refused():
    class_folders()
    assert "train=FILE" in refusal("data", "a=set/train", "b=set/val")
    assert "no such file" in refusal("data", "train=set/train", "val=set/vall")
    Path("set/valid").mkdir()
    assert "could each be the split val" in refusal("data", "set")


def test_an_anomaly_set_is_read_without_its_masks():
    document = report("data", SAMPLES / "plates")
    assert rows_of(document, "splits", "split", "images") == [("test", 34)]


def test_volumes_are_refused():
    assert "no pictures" in refusal("data", SAMPLES / "scans")


def test_arrays_of_labels_are_counted():
    found = evalkit.data({"train": np.array([0, 1, 1]), "val": np.array([1])}, names="ok,dent")
    assert (found["support_train/dent"], found["missing_classes"]) == (2, 1)


def test_tags_and_groups_come_from_each_splits_table():
    header = ["file", "label", "patient"]
    write_csv("train.csv", header, [("a.png", "cyst|scar", 1), ("b.png", "scar", 2)])
    write_csv("val.csv", header, [("c.png", "cyst", 2), ("d.png", "scar", 3)])
    found = evalkit.data(["train.csv", "val.csv"], groups="patient", multilabel=True)
    assert (found["leaked_images"], found["support/scar"]) == (1, 3)


def test_a_picture_beside_the_class_folders_stops_a_gate_on_leaks():
    class_folders()
    copied = next(path for path in Path("set/train").rglob("*") if path.is_file())
    Path("set/val", f"copy{copied.suffix}").write_bytes(copied.read_bytes())
    assert "outside the folders" in refusal("data", "set", "--gate", "leaked_images <= 1")


def test_a_leak_that_is_cut_short_does_not_pass_the_gate():
    class_folders()
    gate = "--gate", "leaked_images == 0"
    report("data", "set", *gate, status=1)
    leak = Path("set/val/bolt/b.png")
    leak.write_bytes(leak.read_bytes()[:-500])
    assert "cannot be decoded" in refusal("data", "set", *gate)


def test_a_damaged_picture_lets_a_gate_on_copies_fail_but_not_pass():
    class_folders()
    leak = Path("set/val/bolt/b.png")
    leak.with_name("cut.png").write_bytes(leak.read_bytes()[:-500])
    report("data", "set", "--gate", "leaked_images == 0", status=1)
    for gate in ("leaked_images <= 1", "duplicate_images == 0"):
        assert "cannot be decoded" in refusal("data", "set", "--gate", gate)
        report("data", "set", "--gate", gate, "--allow", "pictures_not_checked")
        report("data", "set", "--warn", gate)
