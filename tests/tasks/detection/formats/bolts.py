"""A synthetic scene of bolts and nuts. In every format, it must give pycocotools' result."""

import functools
import os
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from commands import (
    report,
    write_csv,
    write_text,
)

RNG = np.random.default_rng(0)


WIDTH, HEIGHT, NAMES, IMAGES = 200, 100, ["bolt", "hex nut"], ["a", "b", "train", "d"]


# image, class, x, y, width, height; the last image has no objects
OBJECTS = [
    (image, n % 2, 4 + 48 * n, int(RNG.integers(40)), 40, int(RNG.integers(20, 50)))
    for image in IMAGES[:3]
    for n in range(4)
]


DETECTIONS = [
    (i, c, x + int(RNG.integers(8)), y, w, h, round(RNG.random(), 3))
    for i, c, x, y, w, h in OBJECTS[1:]
]
DETECTIONS.append(("d", 0, 10, 10, 30, 30, 0.99))


def coco(row):
    image, label, *box = row[:6]
    x, y, w, h = box
    record = {"image_id": IMAGES.index(image) + 1, "category_id": label + 1, "bbox": box}
    return (
        record
        | {"segmentation": [[x, y, x + w, y, x + w, y + h, x, y + h]]}
        | ({"score": row[6]} if row[6:] else {"area": w * h, "iscrowd": 0})
    )


TRUTH = {
    "images": [
        {"id": n, "file_name": f"{name}.jpg", "width": WIDTH, "height": HEIGHT}
        for n, name in enumerate(IMAGES, 1)
    ],
    "categories": [{"id": n, "name": name} for n, name in enumerate(NAMES, 1)],
    "annotations": [coco(row) | {"id": n} for n, row in enumerate(OBJECTS, 1)],
}


@functools.cache
def expected_map():
    """pycocotools' result for the scene."""
    truth = COCO()
    truth.dataset = TRUTH | {"info": {}}
    truth.createIndex()
    oracle = COCOeval(truth, truth.loadRes(list(map(coco, DETECTIONS))), "bbox")
    oracle.evaluate(), oracle.accumulate(), oracle.summarize()
    return pytest.approx(oracle.stats[0])


def mean_ap(*args, command="detect"):
    return report(command, *args, "--strict")["metrics"]["map"]


def corners(row):
    return [row[2], row[3], row[2] + row[4], row[3] + row[5]]


def on(image, rows):
    return [row for row in rows if row[0] == image]


def save_images(folder="images", suffix="jpg"):
    os.makedirs(folder, exist_ok=True)
    for image in IMAGES:
        Image.new("RGB", (WIDTH, HEIGHT)).save(f"{folder}/{image}.{suffix}")
    return folder


def table_rows(rows):
    return [[f"{row[0]}.jpg", NAMES[row[1]], *corners(row), *row[6:]] for row in rows]


HEADER = ["filename", "class", "xmin", "ymin", "xmax", "ymax"]


def predictions():
    return write_csv("pred.csv", [*HEADER, "score"], table_rows(DETECTIONS))


def csv_table():
    return write_csv("truth.csv", HEADER, [*table_rows(OBJECTS), ["d.jpg", *[""] * 5]])


def voc(size=(WIDTH, HEIGHT), encoding="gb2312"):
    os.makedirs("voc", exist_ok=True)
    box = "<bndbox><xmin>{}</xmin><ymin>{}</ymin><xmax>{}</xmax><ymax>{}</ymax></bndbox>"
    for image in IMAGES:
        spell = str.title if image == "b" else str
        objects = "".join(
            f"<object><name>{spell(NAMES[r[1]])}</name>{box.format(*corners(r))}</object>"
            for r in on(image, OBJECTS)
        )
        head = "<folder>桌面</folder><size><width>{}</width><height>{}</height></size>".format(
            *size
        )
        text = (
            f'<?xml version="1.0" encoding="{encoding}"?><annotation>{head}{objects}</annotation>'
        )
        Path(f"voc/{image}.xml").write_bytes(text.encode("gb2312"))
    return "voc"


def yolo_line(row, between=""):
    x, y, w, h = np.divide(row[2:6], 2 * [WIDTH, HEIGHT])
    points = between.format(x=x, y=y, right=x + w, low=y + h)
    return f"{row[1]} {x + w / 2} {y + h / 2} {w} {h} {points} {' '.join(map(str, row[6:]))}"


def yolo_files(folder, rows, line=yolo_line, name="{}".format):
    for image in {row[0] for row in rows}:
        write_text(f"{folder}/{name(image)}.txt", "".join(line(r) + "\n" for r in on(image, rows)))
    return folder


def yolo(root="data", suffix="jpg", line=yolo_line, more=""):
    save_images(f"{root}/images/val", suffix)
    yolo_files(f"{root}/labels/val", OBJECTS, line)
    return write_text(f"{root}/data.yaml", f"val: images/val\nnames: {NAMES}\n{more}")


def summaries():
    return [
        {
            "image": r[0],
            "name": NAMES[r[1]],
            "class": 1 - r[1],
            "confidence": r[6],
            "box": dict(zip(("x1", "y1", "x2", "y2"), corners(r), strict=True)),
        }
        for r in DETECTIONS
    ]
