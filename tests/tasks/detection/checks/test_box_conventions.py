"""A good detector's boxes, saved by another convention. The refusal's advice must mend it."""

import re
import shlex

import numpy as np
import pytest

import evalkit
from commands import refusal, report, suspects, warnings, write_json
from scenes import coco_numbers, one_image, oracle, save

pytestmark = pytest.mark.usefixtures("folder")


def street(images=40):
    """Synthetic scenes of several sizes, and a good detector's boxes."""
    rng = np.random.default_rng(0)
    sizes = rng.choice([480, 640, 800], (images, 2))
    objects = []
    detections = []
    for image, size in enumerate(sizes):
        for label in (1, 2, 3):
            extent = rng.uniform(0.08, 0.35, 2) * size
            box = np.append(rng.random(2) * (size - extent - 10) + 5, extent)
            shared = {"image_id": image, "category_id": label}
            fields = {"id": len(objects) + 1, "area": extent.prod(), "iscrowd": 0}
            objects.append(shared | fields | {"bbox": box.tolist()})
            near = box + rng.normal(0, 1.5, 4)
            detections.append(shared | {"bbox": near.tolist(), "score": rng.uniform(0.5, 1)})
    truth = {
        "images": [{"id": n, "width": w, "height": h} for n, (w, h) in enumerate(sizes.tolist())],
        "categories": [{"id": n, "name": f"c{n}"} for n in (1, 2, 3)],
        "annotations": objects,
    }
    return truth, detections


TRUTH, DETECTIONS = street()


def rewritten(records, change):
    size = {image["id"]: (image["width"], image["height"]) for image in TRUTH["images"]}
    return [row | {"bbox": change(*row["bbox"], *size[row["image_id"]])} for row in records]


def corners(x, y, w, h, *size):
    return [x, y, x + w, y + h]


def centres(x, y, w, h, *size):
    return [x + w / 2, y + h / 2, w, h]


def resized(side):
    return lambda x, y, w, h, W, H: [x / W * side, y / H * side, w / W * side, h / H * side]


def advised(message):
    return shlex.split(re.search(r"were saved, pass (.*?)\. fix", message)[1])


@pytest.fixture(scope="module")
def due():
    return coco_numbers(oracle(TRUTH, DETECTIONS))["map"]


@pytest.mark.parametrize(
    "change",
    [
        corners,
        centres,
        lambda x, y, w, h, W, H: [y, x, y + h, x + w],
        lambda x, y, w, h, W, H: [y / H, x / W, (y + h) / H, (x + w) / W],
        resized(1),
        resized(352),
        lambda x, y, w, h, W, H: [x / 8, y / 8, w / 8, h / 8],
    ],
)
def test_the_advised_options_give_the_right_number(change, due):
    files = save(TRUTH, rewritten(DETECTIONS, change))
    flags = advised(refusal("detect", *files))
    assert report("detect", *files, *flags, "--strict")["metrics"]["map"] == pytest.approx(due)


def test_both_files_can_need_a_format(due):
    truth = TRUTH | {"annotations": rewritten(TRUTH["annotations"], corners)}
    files = save(truth, rewritten(DETECTIONS, centres))
    flags = advised(refusal("detect", *files))
    assert report("detect", *files, *flags)["metrics"]["map"] == pytest.approx(due)


@pytest.mark.parametrize(
    ("change", "said"),
    [
        (lambda x, y, w, h, W, H: [y, x, h, w], "swapped"),
        (lambda x, y, w, h, W, H: [x, H - y - h, w, h], "bottom"),
        (lambda x, y, w, h, W, H: [x + 90, y + 70, w, h], "top left"),
        (lambda x, y, w, h, W, H: [w, h, x, y], "top left"),
    ],
)
def test_a_convention_without_an_option_is_described(change, said):
    assert said in refusal("detect", *save(TRUTH, rewritten(DETECTIONS, change)))


def test_an_explicit_format_is_not_doubted():
    detections = rewritten(DETECTIONS, corners)
    document = report("detect", *save(TRUTH, detections), "--box-format", "xywh")
    assert document["metrics"]["map"] == pytest.approx(oracle(TRUTH, detections).stats[0])


def test_a_misread_baseline_cannot_lower_the_bar():
    old = write_json("old.json", rewritten(DETECTIONS, corners))
    gate = "--gate", "map >= baseline"
    assert "box_convention" in refusal("detect", *save(TRUTH, DETECTIONS), "--baseline", old, *gate)


def test_swapped_classes(due):
    other = {1: 2, 2: 1, 3: 3}
    files = save(TRUTH, [row | {"category_id": other[row["category_id"]]} for row in DETECTIONS])
    assert "--class-map 1=2,2=1" in refusal("detect", *files)
    mended = report("detect", *files, "--class-map", "1=2,2=1")
    assert mended["metrics"]["map"] == pytest.approx(due)


def test_image_ids_that_are_the_stems_of_other_images(due):
    stem = {n: (n + 7) % 40 for n in range(40)}
    images = [image | {"file_name": f"{stem[image['id']]}.jpg"} for image in TRUTH["images"]]
    detections = [row | {"image_id": stem[row["image_id"]]} for row in DETECTIONS]
    files = save(TRUTH | {"images": images}, detections)
    assert "--image-ids names" in refusal("detect", *files)
    assert report("detect", *files, "--image-ids", "names")["metrics"]["map"] == pytest.approx(due)
    assert report("detect", *files, "--image-ids", "ids")["metrics"]["map"] < 0.05


def test_scores_in_percent_need_a_conf_for_the_counts(due):
    files = save(TRUTH, [row | {"score": 100 * row["score"]} for row in DETECTIONS])
    metrics = report("detect", *files)["metrics"]
    assert (metrics["map"], metrics["recall"]) == (pytest.approx(due), None)
    assert "--conf" in refusal("detect", *files, "--gate", "recall > 0.5")
    recall = report("detect", *files, "--conf", 75)["metrics"]["recall"]
    assert recall == pytest.approx(np.mean([row["score"] >= 0.75 for row in DETECTIONS]))


def test_areas_that_would_let_any_pose_match():
    box = [10, 10, 100, 100]
    truth, detections = one_image([(1, box)] * 3, [(1, box, 0.9)])
    for record in (*truth["annotations"], *detections):
        record |= {"keypoints": [20, 20, 2] * 17, "num_keypoints": 17, "area": 1}
    assert "placeholder_areas" in refusal("detect", *save(truth, detections), "--keypoints")


def test_a_true_oriented_box_without_area():
    truth, detections = one_image([(1, [0, 0, 9, 9])] * 2, [(1, [0, 0, 9, 9], 0.9)])
    square = [0, 0, 9, 0, 9, 9, 0, 9]
    outlines = square, [0, 0, 9, 9, 9, 9, 0, 0], square
    for record, outline in zip((*truth["annotations"], *detections), outlines, strict=True):
        record["segmentation"] = [outline]
    files = save(truth, detections)
    document = report("detect", *files, "--oriented", "--allow", "empty_true_boxes")
    assert document["metrics"]["recall"] == 0.5
    assert "empty_true_boxes" in warnings(document)
    assert "without any area" in refusal("detect", *files, "--oriented")


def test_a_rare_object_without_a_mask_counts_as_missed():
    def outlined(row):
        x, y, w, h = row["bbox"]
        return row | {"segmentation": [[x, y, x + w, y, x + w, y + h, x, y + h]], "score": 1}

    objects = [outlined(row) for row in TRUTH["annotations"]]
    truth = TRUTH | {"annotations": [objects[0] | {"segmentation": []}, *objects[1:]]}
    document = report("segment", *save(truth, objects[1:]))
    assert document["metrics"]["fn"] == 1
    assert "empty_segmentation" in warnings(document).keys() - suspects(document)


def test_a_baseline_without_detections_is_no_bar_even_for_its_like():
    files = save(TRUTH, [])
    gate = "--gate", "map >= baseline"
    assert "no_detections" in refusal("detect", *files, "--baseline", files[1], *gate)


def test_loose_boxes_on_a_few_objects_get_their_number():
    """On so few objects, some other scale often scores a little more by luck."""
    truth, detections = street(images=2)
    for seed in range(40):
        rng = np.random.default_rng(seed)
        loose = []
        for row in detections:
            box = row["bbox"] + rng.normal(0, 0.15, 4) * np.tile(row["bbox"][2:], 2)
            loose.append(row | {"bbox": box.tolist()})
        due = coco_numbers(oracle(truth, loose))["map"]
        assert evalkit.detect(truth, loose).metrics["map"] == pytest.approx(due)
