"""Oriented boxes, against Shapely's overlaps in pycocotools' protocol."""

import contextlib
import copy
import io
from functools import lru_cache
from pathlib import Path

import numpy as np
import pytest
import shapely
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval
from shapely import affinity

import evalkit
from commands import as_written, refusal, report, suspects, warnings, write_json, write_text
from evalkit.compute.runtime import Runtime
from evalkit.tasks.detection.evaluate import evaluate
from evalkit.tasks.detection.geometry.pairs import GroupedRows
from scenes import coco_numbers, loaded, save

pytestmark = pytest.mark.usefixtures("folder")
NAMES, WIDTH, HEIGHT, IMAGES = ["plane", "ship"], 512, 256, 6


def corners(cx, cy, width, height, angle):
    upright = shapely.box(cx - width / 2, cy - height / 2, cx + width / 2, cy + height / 2)
    return np.array(affinity.rotate(upright, angle, use_radians=True).exterior.coords)[:4]


def dataset(objects):
    return {
        "images": [
            {"id": n, "file_name": f"P{n}.png", "width": WIDTH, "height": HEIGHT}
            for n in range(IMAGES)
        ],
        "categories": [{"id": n, "name": name} for n, name in enumerate(NAMES)],
        "annotations": [own | {"id": n} for n, own in enumerate(objects, 1)],
    }


def scene(seed=0):
    rng, objects, detections = np.random.default_rng(seed), [], []
    for n in range(40):
        box = rng.uniform((60, 60, 10, 8, -1.5), (450, 200, 160, 90, 1.5))
        record = {"image_id": n % IMAGES, "category_id": n // 7 % 2}
        objects.append(record | {"rbox": box.tolist(), "poly": corners(*box).ravel().tolist()})
        for _ in range(rng.integers(3)):
            guess = box + rng.uniform(-1, 1, 5) * (5, 5, 5, 5, 0.15)
            poly = np.roll(corners(*guess)[:: rng.choice([1, -1])], rng.integers(4), axis=0)
            shapes = {"rbox": guess.tolist(), "poly": poly.ravel().tolist()}
            detections.append(record | shapes | {"score": rng.random()})
    return objects, detections


def polygon(record):
    return polygon_through(*record["poly"])


@lru_cache(256)
def polygon_through(*coordinates):
    return shapely.Polygon(np.reshape(coordinates, (4, 2)))


def iou(ours, theirs):
    common = polygon(ours).intersection(polygon(theirs)).area
    return common and common / (polygon(ours).area + polygon(theirs).area - common)


class OrientedEval(COCOeval):
    def computeIoU(self, image, category):
        detections = sorted(self._dts[image, category], key=lambda own: -own["score"])
        return np.array([[iou(d, g) for g in self._gts[image, category]] for d in detections])


def oracle(objects, detections):
    sides = []
    with contextlib.redirect_stdout(io.StringIO()):
        for records in (objects, detections):
            sides.append(COCO())
            sides[-1].dataset = dataset(
                [r | {"area": polygon(r).area, "iscrowd": 0} for r in copy.deepcopy(records)]
            )
            sides[-1].createIndex()
        run = OrientedEval(*sides, "bbox")
        run.evaluate()
        run.accumulate()
        run.summarize()
    return coco_numbers(run)


def assert_equal(found, due):
    assert {name: found[name] for name in due} == pytest.approx(due, abs=1e-12)


def without(key, records):
    return [{name: value for name, value in own.items() if name != key} for own in records]


def text(values):
    return " ".join(map(str, values))


def write_lines(lines):
    for file in dict(lines):
        write_text(file, "".join(f"{line}\r\n" for own, line in lines if own == file))


def write_dota(objects, detections):
    write_lines(
        [
            (f"labels/P{n}.txt", line)
            for n in range(IMAGES)
            for line in ("imagesource:GF", "gsd:0.1")
        ]
        + [
            (
                f"labels/P{r['image_id']}.txt",
                text([*r["poly"], NAMES[r["category_id"]], r.get("difficult", 0)]),
            )
            for r in objects
        ]
        + [
            (
                f"results/Task1_{NAMES[r['category_id']]}.txt",
                text([f"P{r['image_id']}", r["score"], *r["poly"]]),
            )
            for r in detections
        ]
    )
    return "detect", "labels", "results"


@settings(max_examples=8)
@given(st.integers(0, 1000))
def test_overlaps_of_any_simple_quadrilaterals(xp, seed):
    """On a small grid many are concave, flat or share a side."""
    drawn = np.random.default_rng(seed).integers(0, 5, (90, 8)).tolist()
    records = [{"image_id": 0, "category_id": 0, "poly": poly} for poly in drawn]
    records = [r for r in records if polygon(r).is_valid or not polygon(r).convex_hull.area]
    model = loaded(dataset(records), [r | {"score": 1} for r in records], "oriented")
    rows = GroupedRows(xp.arange(len(records)), xp.zeros(len(records), "int64"))
    pairs, found = (
        model.geometry.similarity(model.data).pairs(xp, rows, rows, 1e-9),
        np.zeros((len(records),) * 2),
    )
    found[xp.get(pairs.detection), xp.get(pairs.object)] = xp.get(pairs.similarity)
    shapes = np.array([polygon(record) for record in records])
    has_area = shapely.area(shapes) > 0
    solid = shapes[has_area]
    common = shapely.area(shapely.intersection(solid[:, None], solid))
    union = shapely.area(solid)[:, None] + shapely.area(solid) - common
    due = np.zeros_like(found)
    due[np.ix_(has_area, has_area)] = common / union
    np.testing.assert_allclose(found, due, rtol=0, atol=1e-12)


@pytest.mark.parametrize("left_out", ["poly", "rbox"])
def test_json(xp, left_out):
    objects, detections = scene()
    model = loaded(dataset(without(left_out, objects)), without(left_out, detections), "oriented")
    assert_equal(evaluate(xp, model, Runtime()).report.metrics, oracle(objects, detections))


def test_coco_polygons_and_mixed_records():
    objects, detections = scene()
    outlined = [r | {"segmentation": [r["poly"] + r["poly"][:2]], "area": 1} for r in objects]
    mixed = without("poly", detections[:9]) + detections[9:]
    files = save(dataset(without("poly", without("rbox", outlined))), mixed)
    assert_equal(report("detect", *files, "--oriented")["metrics"], oracle(objects, detections))


def test_yolo_lines_and_the_page():
    objects, detections = scene()
    Path("images/val").mkdir(parents=True)
    for n in range(IMAGES):
        Image.new("L", (WIDTH, HEIGHT)).save(f"images/val/P{n}.png")
    write_lines(
        [
            (
                f"{folder}/P{r['image_id']}.txt",
                text(
                    [
                        r["category_id"],
                        *np.divide(r["poly"], [WIDTH, HEIGHT] * 4),
                        r.get("score", ""),
                    ]
                ),
            )
            for folder, records in (("labels/val", objects), ("results", detections))
            for r in records
        ]
    )
    files = "detect", write_text("data.yaml", f"val: images/val\nnames: {NAMES}"), "results"
    more = "--errors", "--thresholds", "--images", "images/val", "-o", "page.html"
    assert_equal(report(*files, "--oriented", *more)["metrics"], oracle(objects, detections))
    assert "<polygon" in Path("page.html").read_text()
    assert suspects(as_written(*files)) == {"rotated_boxes"}
    assert report(*files, "--protocol", "dota")["settings"]["kind"] == "oriented"


def test_dota_needs_no_flag():
    objects, detections = scene()
    found = report(*write_dota(objects, detections))
    assert_equal(found["metrics"], oracle(objects, detections))
    assert not suspects(found)
    assert "first" in refusal("detect", "results", "labels")


def test_the_dota_protocol():
    def box(left, width, **more):
        poly = [left, 0, left + width, 0, left + width, 10, left, 10]
        return {"image_id": 0, "category_id": 0, "poly": poly, **more}

    objects = [box(0, 20), box(100, 20), box(200, 20, difficult=1)]
    # On the difficult one, then exactly half of one, then a hit: precision 1/2 up to recall 1/2.
    detections = [box(200, 20, score=0.9), box(0, 10, score=0.8), box(100, 19, score=0.7)]
    files = write_dota(objects, detections)
    assert report(*files, "--protocol", "dota")["metrics"]["map"] == pytest.approx(0.5 * 6 / 11)
    assert report(*files, "--iou", 0.5)["metrics"]["map"] == pytest.approx(1)


@pytest.mark.parametrize(
    ("unit", "scale"), [("radians", 1), ("degrees", 180 / np.pi), ("degrees-ccw", -180 / np.pi)]
)
def test_tensors_and_the_accumulator(unit, scale):
    def entries(records):
        return [
            {
                "boxes": torch.tensor(
                    np.reshape([r["rbox"] for r in own], (-1, 5)) * [1, 1, 1, 1, scale]
                ),
                "labels": torch.tensor([r["category_id"] for r in own]),
                **({"scores": [r["score"] for r in own]} if "score" in records[0] else {}),
            }
            for own in ([r for r in records if r["image_id"] == n] for n in range(IMAGES))
        ]

    due, (truth, predicted) = oracle(*scene()), map(entries, scene())
    assert_equal(evalkit.detect(truth, predicted, oriented=True, angle_unit=unit).metrics, due)
    accumulator = evalkit.BoxAccumulator(oriented=True, angle_unit=unit)
    for batch in (slice(4), slice(4, None)):
        accumulator.update(predicted[batch], truth[batch])
    assert_equal(accumulator.compute().metrics, due)
    with pytest.raises(evalkit.InputError, match="--angle-unit"):
        evalkit.detect(
            truth, predicted, oriented=True, angle_unit=None if scale == 1 else "radians"
        )


def test_rotated_rectangles_of_cvat():
    box = '<box label="ship" xtl="10" ytl="40" xbr="90" ybr="60" rotation="30"/>'
    image = f'<image name="a.png" width="100" height="100">{box}</image>'
    truth = write_text("cvat.xml", f"<annotations><version>1.1</version>{image}</annotations>")
    guess = {"image_id": "a.png", "category_id": "ship", "score": 1}
    for degrees, due in ((30, 1), (-30, 0)):
        results = write_json("r.json", [guess | {"rbox": [50, 50, 80, 20, np.radians(degrees)]}])
        assert as_written("detect", truth, results, "--oriented")["metrics"][
            "map"
        ] == pytest.approx(due)


@pytest.mark.parametrize(
    ("shape", "says"),
    [
        ({"poly": [0, 0, 9, 9, 9, 0, 0, 9]}, "its sides cross"),
        ({"poly": [0, 0, 9, 9, 9, 0]}, "6 numbers"),
        ({"bbox": [0, 0, 9, 9]}, "no oriented box"),
        ({"rbox": [5, 5, -9, 9, 0]}, "negative"),
        ({"poly": [0, 0, 1e300, 0, 9, 9, 0, 9]}, "too large for any image"),
    ],
)
def test_bad_shapes(core, shape, says):
    objects, detections = scene()
    files = save(
        dataset(objects), [*detections[:3], {"image_id": 0, "category_id": 0, "score": 1} | shape]
    )
    message = refusal("detect", *files, "--oriented")
    assert says in message
    assert "[3]" in message


def test_a_baseline_knows_the_corners_but_not_their_order():
    objects, detections = scene()
    before = evalkit.detect(dataset(objects), detections, oriented=True)
    options = {"oriented": True, "baseline": before, "gates": "map >= baseline"}
    turned = [r | {"poly": np.reshape(r["poly"], (4, 2))[::-1].tolist()} for r in objects]
    assert evalkit.detect(dataset(turned), detections, **options).passed
    objects[0]["poly"][0] += 1
    with pytest.raises(evalkit.InputError, match="ground truth"):
        evalkit.detect(dataset(objects), detections, **options)


def test_ultralytics_writes_spaces_in_result_files_as_hyphens():
    objects, detections = scene()
    write_dota(objects, detections)
    Path("results/Task1_ship.txt").rename("results/Task1_small-ship.txt")
    truth = dataset(objects)
    truth["categories"][1]["name"] = "small ship"
    found = evalkit.detect(truth, "results", oriented=True)
    assert_equal(found.metrics, oracle(objects, detections))


def test_thin_slanted_boxes_raise_no_doubt_about_their_areas():
    corners = "0 0 900 900 900 901 0 1"
    write_text("truth/a.txt", f"{corners} wire 0")
    write_text("out/Task1_wire.txt", f"a 0.9 {corners}")
    assert "area_exceeds_box" not in warnings(report("detect", "truth", "out"))
