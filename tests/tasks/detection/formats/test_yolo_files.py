"""YOLO's data sets and label files, and Ultralytics' JSON."""

import os

import pytest
from PIL import Image

from bolts import (
    DETECTIONS,
    HEIGHT,
    IMAGES,
    NAMES,
    OBJECTS,
    TRUTH,
    WIDTH,
    coco,
    csv_table,
    expected_map,
    mean_ap,
    predictions,
    save_images,
    yolo,
    yolo_files,
    yolo_line,
)
from commands import (
    as_written,
    refusal,
    report,
    warnings,
    write_json,
    write_text,
)
from evalkit.io.classes.presets import COCO_IDS

pytestmark = pytest.mark.usefixtures("folder")


def ultralytics_json():
    """Its ids are other images' ids in the ground truth."""
    records = [
        coco(r) | {"image_id": 4 - IMAGES.index(r[0]), "file_name": f"{r[0]}.jpg"}
        for r in DETECTIONS
    ]
    return write_json("predictions.json", records)


def tracked():
    return yolo_files(
        "pred", DETECTIONS, lambda row: f"{yolo_line(row)} {DETECTIONS.index(row) + 1}"
    )


def posed():
    points = "{x} {y} 0.9 {right} {y} 0.8 {x} {low} 0.7 {right} {low} 0.2"
    return yolo_files("pred", DETECTIONS, lambda row: yolo_line(row, points))


def test_ground_truth():
    assert mean_ap(yolo(), predictions()) == expected_map()


@pytest.mark.parametrize("write", [ultralytics_json, tracked, posed])
def test_predictions(write, core):
    assert mean_ap(write_json("truth.json", TRUTH), write()) == expected_map()


@pytest.mark.parametrize("suffix", ["avif", "jp2", "webp"])
def test_other_types_of_image(suffix):
    assert mean_ap(yolo(suffix=suffix), predictions()) == expected_map()


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "webp", "avif"])
def test_images_are_turned_upright(suffix):
    truth, exif = yolo(suffix=suffix), Image.Exif()
    exif[0x0112] = 6
    Image.new("RGB", (HEIGHT, WIDTH)).save(f"data/images/val/a.{suffix}", exif=exif)
    assert mean_ap(truth, predictions()) == expected_map()


def test_the_datasets_folder_and_a_count_of_classes():
    yolo("datasets/parts")
    truth = write_text("parts.yaml", "path: parts\nvalidation: images/val\nnc: 2")
    assert mean_ap(truth, yolo_files("pred", DETECTIONS)) == expected_map()


def test_subfolders_that_repeat_names():
    paths = dict(zip(IMAGES, ["day/0", "day/1", "night/0", "night/1"], strict=True))
    truth = yolo()
    for image, path in paths.items():
        for kind, suffix in (("images", "jpg"), ("labels", "txt")):
            if os.path.exists(old := f"data/{kind}/val/{image}.{suffix}"):
                os.renames(old, f"data/{kind}/val/{path}.{suffix}")
    flat = yolo_files("flat", DETECTIONS, name=lambda image: paths[image].replace("/", "_"))
    assert mean_ap(truth, flat) == mean_ap("data/labels/val", flat) == expected_map()
    assert mean_ap(truth, yolo_files("nested", DETECTIONS, name=paths.get)) == expected_map()


@pytest.mark.parametrize(
    ("points", "shape"),
    [("{x} {y} 2 0 0 0", "[2, 3]"), ("{x} {y} {right} {y} {x} {low}", "[3, 2]")],
)
def test_pose_labels(points, shape):
    yolo(line=lambda row: yolo_line(row, points), more=f"kpt_shape: {shape}")
    assert mean_ap("data/labels/val", predictions()) == expected_map()
    write_text("data/data.yaml", f"names: {NAMES}")
    document = report("detect", "data/labels/val", "pred.csv")
    assert (document["metrics"]["map"], "pose_lines" in warnings(document)) == (
        expected_map(),
        True,
    )


def test_track_ids_are_no_scores():
    preds = yolo_files(
        "pred", DETECTIONS, lambda row: f"{yolo_line(row[:6])} {DETECTIONS.index(row) + 1}"
    )
    assert "track id" in refusal("detect", yolo(), preds)


def test_cocos_ids_against_yolo_labels():
    yolo(line=lambda row: yolo_line((row[0], row[1] + 78, *row[2:])))
    names = ["person", *(f"class {n}" for n in range(78)), "toothbrush"]
    truth = write_text("data/data.yaml", f"val: images/val\nnames: {names}")
    records = [coco(r) | {"image_id": r[0], "category_id": COCO_IDS[r[1] + 78]} for r in DETECTIONS]
    assert mean_ap(truth, write_json("predictions.json", records)) == expected_map()


def test_names_that_rename_the_truth():
    config = write_json("config.json", {"id2label": {"0": "N/A", "1": NAMES[1], "2": NAMES[0]}})
    records = [coco(r) | {"image_id": r[0], "category_id": 2 - r[1]} for r in DETECTIONS]
    files = yolo(), write_json("pred.json", records)
    assert (
        "--pred-names" in warnings(as_written("detect", *files, "--names", config))["truth_renamed"]
    )
    assert mean_ap(*files, "--pred-names", config) == expected_map()
    assert (
        mean_ap(files[0], yolo_files("pred", DETECTIONS), "--names", "Schraube,Mutter")
        == expected_map()
    )


def test_one_label_file():
    truth = write_text("gt.txt", yolo_line(OBJECTS[0]))
    assert mean_ap(truth, write_text("found.txt", yolo_line((*OBJECTS[0], 0.9)))) == pytest.approx(
        1
    )


def test_repeated_lines_are_scored_and_reported():
    document = as_written("detect", yolo(), yolo_files("pred", DETECTIONS + DETECTIONS))
    assert document["counts"]["detections"] == 2 * len(DETECTIONS)
    assert f"repeats {len(DETECTIONS)} of" in warnings(document)["repeated_rows"]


def test_classes_in_another_order_are_suspected():
    files = (
        csv_table(),
        yolo_files("pred", [(r[0], 1 - r[1], *r[2:]) for r in DETECTIONS]),
        "--images",
        save_images(),
    )
    assert "--pred-names" in refusal("detect", *files)
    assert mean_ap(*files, "--pred-names", ",".join(NAMES[::-1])) == expected_map()
