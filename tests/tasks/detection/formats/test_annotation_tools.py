"""The exports of LabelMe, Label Studio and CVAT."""

import base64
import io
import json
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from pycocotools import mask as codec

from bolts import (
    DETECTIONS,
    HEADER,
    HEIGHT,
    IMAGES,
    NAMES,
    OBJECTS,
    TRUTH,
    WIDTH,
    corners,
    expected_map,
    mean_ap,
    on,
    predictions,
)
from commands import (
    as_written,
    refusal,
    report,
    suspects,
    warnings,
    write_csv,
    write_json,
    write_text,
)
from evalkit.tasks.detection.formats.tools.shapes import Bitmap

pytestmark = pytest.mark.usefixtures("folder")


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
            "predictions": [{"result": list(map(studio_result, on(image, DETECTIONS)))}],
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


def one_mask(pixels):
    mask = codec.encode(np.asfortranarray(pixels, np.uint8))
    record = {"image_id": "a.jpg", "category_id": "bolt", "score": 1}
    return write_json(
        "mask.json",
        [record | {"segmentation": {"size": mask["size"], "counts": mask["counts"].decode()}}],
    )


@pytest.mark.parametrize("write", [labelme, label_studio, label_studio_minimal, cvat])
def test_ground_truth(write):
    assert mean_ap(write(), predictions()) == expected_map()


def test_predictions(core):
    assert mean_ap(write_json("truth.json", TRUTH), label_studio()) == expected_map()


def test_painted_masks():
    patch, pixels, png = (
        np.random.default_rng(0).random((20, 30)) < 0.6,
        np.zeros((HEIGHT, WIDTH), bool),
        io.BytesIO(),
    )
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
    preds = write_csv("pred.csv", [*HEADER, "score"], [["a", "bolt", *box, 1]])
    assert mean_ap(
        cvat(lambda i: element if i == "a" else ""), preds, "--iou", "0.999"
    ) == pytest.approx(1)


def test_label_studio_turns_about_the_corner():
    result = studio_result(("a", 0, 50, 20, 40, 10))
    result["value"]["rotation"] = 90
    truth = write_json(
        "export.json", [{"data": {"image": "a.jpg"}, "annotations": [{"result": [result]}]}]
    )
    preds = write_csv("pred.csv", [*HEADER, "score"], [["a", "bolt", 40, 20, 50, 60, 1]])
    assert mean_ap(truth, preds, "--iou", "0.999") == pytest.approx(1)


def test_shapes_that_are_no_regions_are_counted():
    line = '<polyline label="bolt" points="1,1;9,9"/>'
    line += '<box label="bolt" xtl="1" ytl="1" xbr="9" ybr="9"/>'
    document = report("detect", cvat(lambda image: line), predictions())
    assert not suspects(document)
    assert "4 x polyline" in warnings(document)["shapes_left_out"]


def minimal_tasks():
    return json.loads(Path(label_studio_minimal()).read_text())


@pytest.mark.parametrize("key", ["annotation_id", "annotator"])
def test_an_unlabelled_minimal_task_is_no_empty_image(key):
    tasks = [*minimal_tasks(), {"image": "later.jpg", key: None}]
    document = report("detect", write_json("export.json", tasks), predictions())
    assert document["counts"]["images"] == len(IMAGES)
    assert "1 task" in warnings(document)["rows_left_out"]


def test_minimal_tasks_with_separate_labels_and_no_annotation_id():
    tasks = minimal_tasks()
    for task in tasks:
        del task["annotation_id"]
        names = [region.pop("rectanglelabels") for region in task["label"]]
        task["kind"] = [r | {"labels": n} for r, n in zip(task["label"], names, strict=True)][::-1]
        task["thumbnail"] = "/small/picture.png"
    assert mean_ap(write_json("export.json", tasks), predictions()) == expected_map()


@pytest.mark.parametrize("as_list", [True, False])
def test_a_task_of_several_images(as_list):
    data = {f"view{n}": f"/data/{image}.jpg" for n, image in enumerate(IMAGES)}
    results = []
    for n, image in enumerate(IMAGES):
        place = {"to_name": "views", "item_index": n} if as_list else {"to_name": f"view{n}"}
        results += [studio_result(row) | place for row in on(image, OBJECTS)]
        results.append(studio_result(OBJECTS[0]) | place | {"value": {"x": 1, "y": 1}})
    if as_list:
        data = {"views": list(data.values())}
    task = {"data": data, "annotations": [{"result": results}]}
    truth = write_json("export.json", [task])
    assert mean_ap(truth, predictions()) == expected_map()

    regions = [result["value"] | {"original_width": 9, "original_height": 9} for result in results]
    truth = write_json("export.json", [data | {"label": regions, "annotation_id": 1}])
    assert "not JSON-MIN" in refusal("detect", truth, predictions())


def test_labelmes_ignore_label_is_no_class():
    folder = Path(labelme())
    document = json.loads((folder / "a.json").read_text())
    document["shapes"].append({"label": "__ignore__", "points": [[0, 0], [9, 0], [9, 9]]})
    write_json(folder / "a.json", document)
    assert mean_ap(str(folder), predictions()) == expected_map()


@pytest.mark.parametrize("seed", range(20))
def test_a_bitmaps_box_and_pixels_come_from_its_runs(seed):
    rng = np.random.default_rng(seed)
    pixels = rng.random((4, 5)) < rng.choice([0.1, 0.6])
    pixels[2, 2] = True
    left, top = rng.integers(-6, 9, 2).tolist()
    bitmap = Bitmap.of(pixels, left, top)
    points = np.argwhere(pixels)[:, ::-1] + np.array([left, top])
    assert np.array_equal(bitmap.outermost_points(), [points.min(0), points.max(0) + 1])
    canvas = np.zeros((7, 8), bool)
    bitmap.paint(canvas)
    inside = points[((points >= 0) & (points < (8, 7))).all(1)]
    assert np.array_equal(np.argwhere(canvas)[:, ::-1], inside)


def test_cvat_masks_are_not_expanded_for_their_boxes():
    side = 20_000
    element = f'<mask label="bolt" rle="1,{side**2 - 1}" left="0" top="0" width="{side}" '
    truth = cvat(lambda image: f'{element}height="{side}"/>')
    tracemalloc.start()
    try:
        as_written("detect", truth, predictions())
        assert tracemalloc.get_traced_memory()[1] < side**2 / 4
    finally:
        tracemalloc.stop()
