"""One scene in every format that tools write. Each must give pycocotools' result for it."""

import base64
import io
import json
import os
import shutil
from enum import Enum
from pathlib import Path

import numpy as np
import openpyxl
import pyarrow as pa
import pytest
import torch
from PIL import Image
from pyarrow import parquet
from pycocotools import mask as codec
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

import evalkit
from commands import (
    advice,
    as_written,
    refusal,
    report,
    spawn,
    suspects,
    warnings,
    write_csv,
    write_json,
    write_text,
)
from evalkit.io.classes.presets import COCO_IDS

pytestmark = pytest.mark.usefixtures("folder")
RNG = np.random.default_rng(0)
WIDTH, HEIGHT, NAMES, IMAGES = 200, 100, ["bolt", "hex nut"], ["a", "b", "train", "d"]
# image, class, x, y, width, height; the last image has no objects
OBJECTS = [
    (image, n % 2, 4 + 48 * n, int(RNG.integers(40)), 40, int(RNG.integers(20, 50)))
    for image in IMAGES[:3]
    for n in range(4)
]
FOUND = [
    (i, c, x + int(RNG.integers(8)), y, w, h, round(RNG.random(), 3))
    for i, c, x, y, w, h in OBJECTS[1:]
]
FOUND.append(("d", 0, 10, 10, 30, 30, 0.99))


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


@pytest.fixture(scope="module")
def due():
    truth = COCO()
    truth.dataset = TRUTH | {"info": {}}
    truth.createIndex()
    oracle = COCOeval(truth, truth.loadRes(list(map(coco, FOUND))), "bbox")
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
    return write_csv("pred.csv", [*HEADER, "score"], table_rows(FOUND))


def csv_table():
    return write_csv("truth.csv", HEADER, [*table_rows(OBJECTS), ["d.jpg", *[""] * 5]])


def spreadsheet():
    book, header = openpyxl.Workbook(), ["Image", "Label", "X", "Y", "Width", "Height"]
    for row in [
        ["Boxes of May"],
        [],
        header,
        *([r[0], NAMES[r[1]], *r[2:]] for r in OBJECTS),
        ["d"],
    ]:
        book.active.append(row)
    book.save("truth.xlsx")
    return "truth.xlsx"


def packed_parquet():
    rows = [{"file_name": r[0], "category": NAMES[r[1]], "bbox": r[2:]} for r in OBJECTS]
    parquet.write_table(pa.Table.from_pylist([*rows, {"file_name": "d"}]), "truth.parquet")
    return "truth.parquet"


def fractions():
    rows = [
        [r[0], NAMES[r[1]], WIDTH, HEIGHT, *(np.array(corners(r)) / (2 * [WIDTH, HEIGHT]))]
        for r in OBJECTS
    ]
    header = ["ImageID", "LabelName", "width", "height", "XMin", "YMin", "XMax", "YMax"]
    return write_csv("truth.csv", header, [*rows, ["d", "", WIDTH, HEIGHT, *[""] * 4]])


def labelme(shapes_of=None):
    def rectangle(row):
        x1, y1, x2, y2 = corners(row)
        return {"label": NAMES[row[1]], "points": [[x2, y1], [x1, y2]], "shape_type": "rectangle"}

    for image in IMAGES:
        shapes = shapes_of(image) if shapes_of else list(map(rectangle, on(image, OBJECTS)))
        document = {
            "shapes": shapes,
            "imagePath": f"..\\{image}.jpg",
            "imageWidth": WIDTH,
            "imageHeight": HEIGHT,
        }
        write_text(f"labelme/{image}.json", json.dumps(document))
    return "labelme"


def studio_result(row):
    value = dict(
        zip(("x", "y", "width", "height"), np.divide(row[2:6], [2, 1, 2, 1]).tolist(), strict=True)
    )
    result = {"from_name": "label", "original_width": WIDTH, "original_height": HEIGHT}
    return (
        result
        | {"value": value | {"rectanglelabels": [NAMES[row[1]]]}}
        | ({"score": row[6]} if row[6:] else {})
    )


def label_studio():
    tasks = [
        {
            "annotations": [
                {"was_cancelled": True, "result": []},
                {"result": list(map(studio_result, on(image, OBJECTS)))},
            ],
            "predictions": [{"result": list(map(studio_result, on(image, FOUND)))}],
            "data": {"image": f"/data/upload/3/0a1b2c3d-{image}.jpg"},
        }
        for image in IMAGES
    ]
    return write_json("export.json", [*tasks, {"data": {"image": "later.jpg"}, "annotations": []}])


def label_studio_minimal():
    def region(row):
        return studio_result(row)["value"] | {"original_width": WIDTH, "original_height": HEIGHT}

    tasks = [
        {
            "image": f"/data/local-files/?d=my%20pics/{i}.jpg",
            "label": list(map(region, on(i, OBJECTS))),
            "annotation_id": 1,
        }
        for i in IMAGES
    ]
    return write_json("export.json", tasks)


def cvat(elements_of=None):
    def box(row):
        return '<box label="{}" xtl="{}" ytl="{}" xbr="{}" ybr="{}"/>'.format(
            NAMES[row[1]], *corners(row)
        )

    labels = "".join(f"<label><name>{name}</name></label>" for name in NAMES)
    images = "".join(
        f'<image name="val/{i}.jpg" width="{WIDTH}" height="{HEIGHT}"><tag label="day"/>'
        f"{elements_of(i) if elements_of else ''.join(map(box, on(i, OBJECTS)))}</image>"
        for i in IMAGES
    )
    return write_text(
        "annotations.xml",
        f"<annotations><meta><job><labels>{labels}</labels></job></meta>{images}</annotations>",
    )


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


TRUTHS = [
    csv_table,
    spreadsheet,
    packed_parquet,
    fractions,
    labelme,
    label_studio,
    label_studio_minimal,
    cvat,
    voc,
    yolo,
]


@pytest.mark.parametrize("write", TRUTHS)
def test_ground_truth(write, due):
    assert mean_ap(write(), predictions()) == due


def devkit(name="comp4_det_test_{}"):
    for label, title in enumerate(NAMES):
        lines = (
            f"{r[0]} {r[6]} {' '.join(map(str, corners(r)))}\n" for r in FOUND if r[1] == label
        )
        write_text(f"results/{name.format(title)}.txt", "".join(lines))
    return "results"


def devkit_by_class_name():
    return devkit("{}")


def pipeline_objects(image):
    return [
        {"score": r[6], "label": NAMES[r[1]], "box": dict(zip(HEADER[2:], corners(r), strict=True))}
        for r in on(image, FOUND)
    ]


def pipeline_by_name():
    return write_json("pred.json", {f"{image}.jpg": pipeline_objects(image) for image in IMAGES})


def pipeline_in_order():
    return write_json("pred.json", list(map(pipeline_objects, IMAGES)))


def pipeline_lines():
    lines = (json.dumps({"file_name": f"{i}.jpg", "found": pipeline_objects(i)}) for i in IMAGES)
    return write_text("pred.jsonl", "\n".join(lines))


def ultralytics_json():
    """Its ids are other images' ids in the ground truth."""
    records = [
        coco(r) | {"image_id": 4 - IMAGES.index(r[0]), "file_name": f"{r[0]}.jpg"} for r in FOUND
    ]
    return write_json("predictions.json", records)


def summaries():
    return [
        {
            "image": r[0],
            "name": NAMES[r[1]],
            "class": 1 - r[1],
            "confidence": r[6],
            "box": dict(zip(("x1", "y1", "x2", "y2"), corners(r), strict=True)),
        }
        for r in FOUND
    ]


def summary_json():
    return write_json("pred.json", summaries())


def summary_table():
    return write_csv("pred.csv", list(summaries()[0]), [row.values() for row in summaries()])


def unnamed_classes():
    found = {
        i: [o | {"label": f"LABEL_{NAMES.index(o['label'])}"} for o in pipeline_objects(i)]
        for i in IMAGES
    }
    return write_json("pred.json", found)


def tracked():
    return yolo_files("pred", FOUND, lambda row: f"{yolo_line(row)} {FOUND.index(row) + 1}")


def posed():
    points = "{x} {y} 0.9 {right} {y} 0.8 {x} {low} 0.7 {right} {low} 0.2"
    return yolo_files("pred", FOUND, lambda row: yolo_line(row, points))


@pytest.mark.parametrize(
    "write",
    [
        predictions,
        label_studio,
        devkit,
        devkit_by_class_name,
        pipeline_by_name,
        pipeline_in_order,
        pipeline_lines,
        ultralytics_json,
        summary_json,
        summary_table,
        unnamed_classes,
        tracked,
        posed,
    ],
)
def test_predictions(write, due, core):
    assert mean_ap(write_json("truth.json", TRUTH), write()) == due


def test_images_without_objects_come_from_the_folder(due):
    truth = write_csv("truth.csv", HEADER, table_rows(OBJECTS))
    assert "--images FOLDER" in refusal("detect", truth, predictions())
    assert mean_ap(truth, "pred.csv", "--images", save_images()) == due


def test_sizes_come_from_the_folder(due):
    files = voc(size=(0, 0)), yolo_files("pred", FOUND)
    assert "--images FOLDER" in refusal("detect", *files)
    assert mean_ap(*files, "--images", save_images()) == due


def test_xml_in_an_undeclared_encoding(due):
    files = voc(encoding="utf-8"), predictions()
    assert "--encoding" in refusal("detect", *files)
    assert mean_ap(*files, "--encoding", "gbk") == due


def one_mask(pixels):
    mask = codec.encode(np.asfortranarray(pixels, np.uint8))
    record = {"image_id": "a.jpg", "category_id": "bolt", "score": 1}
    return write_json(
        "mask.json",
        [record | {"segmentation": {"size": mask["size"], "counts": mask["counts"].decode()}}],
    )


def test_painted_masks():
    patch, pixels, png = RNG.random((20, 30)) < 0.6, np.zeros((HEIGHT, WIDTH), bool), io.BytesIO()
    pixels[7:27, 50:80] = patch
    Image.fromarray(patch).save(png, "PNG")
    shape = {
        "label": "bolt",
        "points": [[50, 7], [79, 26]],
        "shape_type": "mask",
        "mask": base64.b64encode(png.getvalue()).decode(),
    }
    runs = np.diff(np.flatnonzero(np.diff(patch.ravel() * 1, prepend=0, append=2)), prepend=0)
    rle = ", ".join(map(str, runs))
    element = f'<mask label="bolt" rle="{rle}" left="50" top="7" width="30" height="20"/>'
    for truth in (
        labelme(lambda i: [shape] if i == "a" else []),
        cvat(lambda i: element if i == "a" else ""),
    ):
        assert mean_ap(truth, one_mask(pixels), "--iou", "1", command="segment") == pytest.approx(1)


def test_a_group_of_polygons_is_one_object():
    parts, pixels = (
        ([[x, 0], [x + 9, 0], [x + 9, 9], [x, 9]] for x in (0, 20)),
        np.zeros((HEIGHT, WIDTH)),
    )
    pixels[:9, :9] = pixels[:9, 20:29] = 1
    shapes = [{"label": "bolt", "points": points, "group_id": 1} for points in parts]
    truth = labelme(lambda image: shapes if image == "a" else [])
    assert mean_ap(truth, one_mask(pixels), command="segment") == pytest.approx(1)


@pytest.mark.parametrize(
    ("element", "box"),
    [
        ('<box label="bolt" xtl="30" ytl="40" xbr="70" ybr="50" rotation="90"/>', [45, 25, 55, 65]),
        ('<ellipse label="bolt" cx="50" cy="45" rx="20" ry="5" rotation="90"/>', [45, 25, 55, 65]),
        ('<polygon label="bolt" points="45,25;55,30;50,65"/>', [45, 25, 55, 65]),
    ],
)
def test_the_box_around_a_shape(element, box):
    found = write_csv("pred.csv", [*HEADER, "score"], [["a", "bolt", *box, 1]])
    assert mean_ap(
        cvat(lambda i: element if i == "a" else ""), found, "--iou", "0.999"
    ) == pytest.approx(1)


def test_label_studio_turns_about_the_corner():
    result = studio_result(("a", 0, 50, 20, 40, 10))
    result["value"]["rotation"] = 90
    truth = write_json(
        "export.json", [{"data": {"image": "a.jpg"}, "annotations": [{"result": [result]}]}]
    )
    found = write_csv("pred.csv", [*HEADER, "score"], [["a", "bolt", 40, 20, 50, 60, 1]])
    assert mean_ap(truth, found, "--iou", "0.999") == pytest.approx(1)


def test_shapes_that_are_no_regions_are_counted():
    line = '<polyline label="bolt" points="1,1;9,9"/>'
    line += '<box label="bolt" xtl="1" ytl="1" xbr="9" ybr="9"/>'
    document = report("detect", cvat(lambda image: line), predictions())
    assert not suspects(document)
    assert "4 x polyline" in warnings(document)["shapes_left_out"]


@pytest.mark.parametrize("suffix", ["avif", "jp2", "webp"])
def test_other_types_of_image(suffix, due):
    assert mean_ap(yolo(suffix=suffix), predictions()) == due


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif", "webp", "avif"])
def test_images_are_turned_upright(suffix, due):
    truth, exif = yolo(suffix=suffix), Image.Exif()
    exif[0x0112] = 6
    Image.new("RGB", (HEIGHT, WIDTH)).save(f"data/images/val/a.{suffix}", exif=exif)
    assert mean_ap(truth, predictions()) == due


def test_the_datasets_folder_and_a_count_of_classes(due):
    yolo("datasets/parts")
    truth = write_text("parts.yaml", "path: parts\nvalidation: images/val\nnc: 2")
    assert mean_ap(truth, yolo_files("pred", FOUND)) == due


def test_subfolders_that_repeat_names(due):
    paths = dict(zip(IMAGES, ["day/0", "day/1", "night/0", "night/1"], strict=True))
    truth = yolo()
    for image, path in paths.items():
        for kind, suffix in (("images", "jpg"), ("labels", "txt")):
            if os.path.exists(old := f"data/{kind}/val/{image}.{suffix}"):
                os.renames(old, f"data/{kind}/val/{path}.{suffix}")
    flat = yolo_files("flat", FOUND, name=lambda image: paths[image].replace("/", "_"))
    assert mean_ap(truth, flat) == mean_ap("data/labels/val", flat) == due
    assert mean_ap(truth, yolo_files("nested", FOUND, name=paths.get)) == due


@pytest.mark.parametrize(
    ("points", "shape"),
    [("{x} {y} 2 0 0 0", "[2, 3]"), ("{x} {y} {right} {y} {x} {low}", "[3, 2]")],
)
def test_pose_labels(points, shape, due):
    yolo(line=lambda row: yolo_line(row, points), more=f"kpt_shape: {shape}")
    assert mean_ap("data/labels/val", predictions()) == due
    write_text("data/data.yaml", f"names: {NAMES}")
    document = report("detect", "data/labels/val", "pred.csv")
    assert (document["metrics"]["map"], "pose_lines" in warnings(document)) == (due, True)


def test_track_ids_are_no_scores():
    found = yolo_files("pred", FOUND, lambda row: f"{yolo_line(row[:6])} {FOUND.index(row) + 1}")
    assert "track id" in refusal("detect", yolo(), found)


def test_cocos_ids_against_yolo_labels(due):
    yolo(line=lambda row: yolo_line((row[0], row[1] + 78, *row[2:])))
    names = ["person", *(f"class {n}" for n in range(78)), "toothbrush"]
    truth = write_text("data/data.yaml", f"val: images/val\nnames: {names}")
    records = [coco(r) | {"image_id": r[0], "category_id": COCO_IDS[r[1] + 78]} for r in FOUND]
    assert mean_ap(truth, write_json("predictions.json", records)) == due


def test_names_that_rename_the_truth(due):
    config = write_json("config.json", {"id2label": {"0": "N/A", "1": NAMES[1], "2": NAMES[0]}})
    records = [coco(r) | {"image_id": r[0], "category_id": 2 - r[1]} for r in FOUND]
    files = yolo(), write_json("pred.json", records)
    assert (
        "--pred-names" in warnings(as_written("detect", *files, "--names", config))["truth_renamed"]
    )
    assert mean_ap(*files, "--pred-names", config) == due
    assert mean_ap(files[0], yolo_files("pred", FOUND), "--names", "Schraube,Mutter") == due


def test_one_label_file():
    truth = write_text("gt.txt", yolo_line(OBJECTS[0]))
    assert mean_ap(truth, write_text("found.txt", yolo_line((*OBJECTS[0], 0.9)))) == pytest.approx(
        1
    )


def test_every_file_is_used_once_or_reported():
    truth, found = yolo(), predictions()
    write_text("data/labels/val/lost.txt", yolo_line(OBJECTS[0]))
    assert "lost.txt" in warnings(as_written("detect", truth, found))["unused_files"]
    write_text(f"{voc()}/e.json", "{}")
    assert "e.json" in warnings(as_written("detect", "voc", found))["unused_files"]
    shutil.copytree("voc", "voc/backup")
    assert "same name" in refusal("detect", "voc", found)
    shutil.copy(f"{yolo_files('pred', FOUND)}/a.txt", "pred/a.jpg.txt")
    assert "twice" in refusal("detect", write_json("truth.json", TRUTH), "pred")


def test_repeated_lines_are_scored_and_reported():
    document = as_written("detect", yolo(), yolo_files("pred", FOUND + FOUND))
    assert document["counts"]["detections"] == 2 * len(FOUND)
    assert f"repeats {len(FOUND)} of" in warnings(document)["repeated_rows"]


def test_an_empty_shard(due):
    document = as_written("detect", csv_table(), predictions(), write_text("none.csv", ""))
    assert (document["metrics"]["map"], "empty_shard" in warnings(document)) == (due, True)


def test_boxes_that_carry_their_format():
    def entry(box, form, **more):
        boxes = torch.tensor([box], dtype=torch.float)
        boxes.format = Enum("Format", form)[form]
        return [{"boxes": boxes, "labels": torch.tensor([1]), **more}]

    truth, found = (
        entry([10, 10, 20, 30], "XYWH"),
        entry([20, 25, 20, 30], "CXCYWH", scores=torch.ones(1)),
    )
    assert evalkit.detect(truth, found).metrics["map"] == pytest.approx(1)
    accumulator = evalkit.BoxAccumulator(box_format="xywh")
    accumulator.update(found, truth)
    assert accumulator.compute().metrics["map"] == pytest.approx(1)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("image_id,PredictionString\na,0 0.5 1 1 5 5", "PredictionString"),
        ("ImageId,EncodedPixels\na,1 3 10 5", "run lengths"),
        ("a.jpg,1,1,5,5,bolt", "a table with a header"),
        ("filename,class,xmin,ymin,xmax,ymax\na,bolt,1,1,5,5", "the scores"),
        (
            "filename,class,xmin,ymin,xmax,ymax,score\n\na,bolt,1,1,5,5,1\nb,bolt,1,,5,5,1",
            "line 4: ymin",
        ),
        (
            "filename,class,xmin,ymin,xmax,ymax,score\na,bolt,,,,,1",
            "line 2: it has a class and no box",
        ),
    ],
)
def test_refusals_name_the_cause(text, cause):
    assert cause in refusal("detect", write_json("truth.json", TRUTH), write_text("pred.csv", text))


def test_a_closed_standard_output():
    files = write_json("truth.json", TRUTH), predictions()
    result = spawn(
        "detect",
        *files,
        "--gate",
        "map >= 1",
        "-o",
        "a.json",
        stdout=None,
        preexec_fn=lambda: os.close(1),
    )
    assert (result.returncode, "Traceback" in result.stderr, os.path.exists("a.json")) == (
        1,
        False,
        True,
    )


def test_classes_in_another_order_are_suspected(due):
    files = (
        csv_table(),
        yolo_files("pred", [(r[0], 1 - r[1], *r[2:]) for r in FOUND]),
        "--images",
        save_images(),
    )
    assert "--pred-names" in refusal("detect", *files)
    assert mean_ap(*files, "--pred-names", ",".join(NAMES[::-1])) == due


def test_corners_in_a_bbox_column(due):
    rows = [[r[0], NAMES[r[1]], corners(r)] for r in OBJECTS]
    files = (
        write_csv("truth.csv", ["image", "class", "bbox"], [*rows, ["d", "", ""]]),
        predictions(),
    )
    flag = advice(warnings(as_written("detect", *files))["box_convention"], "--truth-box-format")
    assert mean_ap(*files, *flag) == due
