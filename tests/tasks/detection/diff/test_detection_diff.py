"""`evalkit diff` on boxes and masks, against loops over pycocotools' IoU."""

import json

import numpy as np
import pytest
from PIL import Image
from pycocotools import mask as codec

import evalkit
from commands import advice, refusal, report, table, warnings, write_csv, write_json, write_text
from evalkit.report.provenance import COCO_END, COCO_START

pytestmark = pytest.mark.usefixtures("folder")
NAMES = ["car", "bus", "bike"]
IMAGES = 8
SIZE = 200


def detection(box, score, label=0, image=1):
    return {"image_id": image, "category_id": label, "bbox": list(box), "score": score}


def two_models(seed=0):
    """Crowded images. The second model moves, relabels, drops and repeats the first one's boxes."""
    random = np.random.default_rng(seed)
    first = []
    second = []
    for _ in range(90):
        box = np.append(random.uniform(5, 60, 2), random.uniform(30, 90, 2))
        label = int(random.integers(3))
        image = int(random.integers(IMAGES))
        score = random.uniform(0.1, 0.9)
        first.append(detection(box.tolist(), score, label, image))
        for _ in range(random.choice([0, 1, 1, 1, 1, 1, 2])):
            moved = (box + random.uniform(-5, 5, 4)).tolist()
            relabelled = label if random.random() < 0.9 else (label + 1) % 3
            second.append(detection(moved, score + random.uniform(-0.1, 0.1), relabelled, image))
    return first, second


def brute_force(first, second, conf=0.25, least_iou=0.5, key="bbox"):
    confident = 0
    ious = []
    differences = []
    for seekers, candidates in ((first, second), (second, first)):
        free = list(candidates)
        for one in sorted(seekers, key=lambda one: -one["score"]):
            if one["score"] < conf:
                continue
            confident += 1
            choices = [
                (codec.iou([one[key]], [other[key]], [0])[0, 0], other["score"], n)
                for n, other in enumerate(free)
                if (other["image_id"], other["category_id"])
                == (one["image_id"], one["category_id"])
            ]
            iou, score, n = max(choices, default=(0, 0, 0))
            if iou >= least_iou:
                del free[n]
                ious.append(iou)
                differences.append(abs(score - one["score"]))
    return pytest.approx(
        {
            "agreement": len(ious) / confident,
            "disagreements": confident - len(ious),
            "max_score_difference": max(differences),
            "mean_score_difference": np.mean(differences),
            "partner_iou": np.mean(ious),
        }
    )


def corners(one):
    x, y, width, height = one["bbox"]
    return [x, y, x + width, y + height]


def as_table(name, detections):
    rows = [
        [f"im{one['image_id']}.jpg", NAMES[one["category_id"]], *corners(one), one["score"]]
        for one in detections
    ]
    return write_csv(name, ["filename", "class", "xmin", "ymin", "xmax", "ymax", "score"], rows)


def as_dataset(detections, ids=range(IMAGES), class_ids=(0, 1, 2)):
    """`ids` and `class_ids` are this file's own numbers."""
    return {
        "images": [
            {"id": i, "file_name": f"im{n}.jpg", "width": SIZE, "height": SIZE}
            for n, i in enumerate(ids)
        ],
        "categories": [{"id": i, "name": name} for i, name in zip(class_ids, NAMES, strict=True)],
        "annotations": [
            one | {"image_id": ids[one["image_id"]], "category_id": class_ids[one["category_id"]]}
            for one in detections
            if one["image_id"] < len(ids)
        ],
    }


def as_yolo(folder, detections):
    for image in {one["image_id"] for one in detections}:
        lines = []
        for one in detections:
            x, y, width, height = np.array(one["bbox"]) / SIZE
            box = f"{x + width / 2} {y + height / 2} {width} {height}"
            if one["image_id"] == image:
                lines.append(f"{one['category_id']} {box} {one['score']}\n")
        write_text(f"{folder}/im{image}.txt", "".join(lines))
    return folder


def as_list(detections):
    by_image = [[one for one in detections if one["image_id"] == n] for n in range(IMAGES)]
    return [
        {
            "boxes": np.array([corners(one) for one in ones]),
            "labels": np.array([one["category_id"] for one in ones]),
            "scores": np.array([one["score"] for one in ones]),
        }
        for ones in by_image
    ]


@pytest.mark.parametrize(("seed", "conf", "iou"), [(0, 0.25, 0.5), (1, 0.5, 0.8), (2, 0.0, 0.3)])
def test_against_brute_force(seed, conf, iou, core):
    first, second = two_models(seed)
    result = evalkit.diff(first, second, conf=conf, iou=iou).to_dict()
    assert result["metrics"] == brute_force(first, second, conf, iou)
    assert evalkit.diff(second[::-1], first, conf=conf, iou=iou).metrics == pytest.approx(
        result["metrics"]
    )
    for row in result["classes"]:
        sides = [
            [one for one in side if one["category_id"] == row["id"]] for side in (first, second)
        ]
        expected = brute_force(*sides, conf, iou).expected
        del expected["disagreements"]
        assert {name: row[name] for name in expected} == pytest.approx(expected)


def test_masks_are_compared_where_the_files_have_them():
    sides = two_models()
    for side, shift in zip(sides, (0, 12), strict=True):
        for one in side:
            left, top, right, bottom = corners(one)
            triangle = [left + shift, top, right, top, left, bottom]
            (encoded,) = codec.frPyObjects([triangle], SIZE, SIZE)
            one["segmentation"] = encoded | {"counts": encoded["counts"].decode()}
    files = write_json("a.json", sides[0]), write_json("b.json", as_dataset(sides[1]))
    assert report("diff", *files)["metrics"] == brute_force(*sides, key="segmentation")
    assert evalkit.diff(*sides).metrics == brute_force(*sides, key="segmentation")
    assert report("diff", *files, "--boxes")["metrics"] == brute_force(*sides)
    assert "--boxes" in refusal("diff", "a.json", write_json("c.json", two_models()[1]))


def test_oriented_boxes():
    def turned(angle):
        return [{"image_id": 1, "category_id": 1, "rbox": [50, 50, 60, 10, angle], "score": 0.9}]

    assert evalkit.diff(turned(0.7), turned(0.72))["agreement"] == 1
    assert evalkit.diff(turned(0.7), turned(-0.7))["agreement"] == 0


def test_formats_are_joined_by_name():
    first, second = two_models()
    expected = brute_force(first, second)
    dataset = write_json("a.json", as_dataset(first))
    renumbered = write_json("b.json", as_dataset(second, range(IMAGES, 0, -1), (7, 3, 5)))
    for files in (
        (dataset, renumbered),
        (dataset, write_json("results.json", second)),
        ("results.json", dataset),
        (as_table("a.csv", first), renumbered),
        ("a.csv", as_table("b.csv", second[::-1])),
        (as_yolo("a", first), as_yolo("b", second)),
        ("b", dataset),
    ):
        assert report("diff", *files)["metrics"] == expected, files
    assert evalkit.diff(as_list(first), as_list(second)).metrics == expected

    assert "--images" in refusal("diff", "a.csv", "b")
    for image in range(IMAGES):
        Image.new("L", (SIZE, SIZE)).save(f"a/im{image}.jpg")
    assert "--names" in refusal("diff", "a.csv", "b", "--images", "a")
    assert (
        report("diff", "a.csv", "b", "--images", "a", "--names", ",".join(NAMES))["metrics"]
        == expected
    )


def test_a_score_that_crosses_conf_is_no_disagreement():
    box = [10, 10, 40, 40]
    metrics = evalkit.diff([detection(box, 0.26)], [detection(box, 0.24)]).metrics
    assert (metrics["agreement"], metrics["max_score_difference"]) == (1, pytest.approx(0.02))


def test_a_repeated_box_needs_a_partner_of_its_own():
    once = [detection([10, 10, 40, 40], 0.9)]
    assert evalkit.diff(once, [*once, detection([11, 10, 40, 40], 0.8)])["agreement"] == 2 / 3


def test_a_model_agrees_with_itself_in_spite_of_ties_and_empty_boxes():
    box = [10, 10, 40, 40]
    odd = [detection(box, 0.9), detection(box, 0.1), detection(box, 0.6)]
    odd.append(detection([5, 5, 0, 9], 0.7))
    metrics = evalkit.diff(odd, odd[::-1]).metrics
    assert (metrics["agreement"], metrics["max_score_difference"]) == (1, 0)
    assert evalkit.diff(odd, odd[:3])["disagreements"] == 1


def test_images_and_classes_of_one_side_are_disagreements():
    shared = detection([10, 10, 40, 40], 0.9)
    car = detection([60, 60, 40, 40], 0.8)
    second = [shared, car | {"category_id": 4}, shared | {"image_id": 2}]
    result = evalkit.diff([shared, car], second).to_dict()
    assert (result["metrics"]["agreement"], result["counts"]["images"]) == (2 / 5, 2)
    changes = [(row["reference"], row["other"]) for row in table(result, "changes")["rows"]]
    assert sorted(changes, key=str) == [("0", "4"), (None, "0")]


def test_nothing_confident_passes_no_gate():
    files = write_json("a.json", []), write_json("b.json", [detection([1, 1, 9, 9], 0.1)])
    result = report("diff", *files, "--gate", "agreement >= 0.5", status=1)
    assert result["metrics"]["agreement"] is None
    assert report("diff", *files, "--conf", "0.05")["metrics"]["agreement"] == 0


def test_other_images_are_refused_where_the_files_show_it():
    first, second = two_models()
    whole = write_json("a.json", as_dataset(first))
    part = write_json("b.json", as_dataset(second, range(IMAGES - 1)))
    assert "b.json: it lacks 1 image of the other side (im7.jpg)" in refusal("diff", whole, part)
    half = write_json("c.json", [one for one in second if one["image_id"] < 4])
    assert "4 images" in warnings(report("diff", whole, half))["images_without_detections"]
    with pytest.raises(evalkit.InputError, match="no image in common"):
        evalkit.diff(first, [one | {"image_id": 99} for one in second])
    with pytest.raises(evalkit.InputError, match="has 8 images"):
        evalkit.diff(as_list(first), as_list(second)[1:])
    with pytest.raises(evalkit.InputError, match="no image ids"):
        evalkit.diff(first, as_list(second))


def test_other_conventions_are_asked_about():
    first, second = two_models()
    for one in first + second:
        one["bbox"][0] += 200
    expected = brute_force(first, second)
    write_json("a.json", as_dataset(first))
    write_json("corners.json", [one | {"bbox": corners(one)} for one in first])
    changes = {
        "--box-format": lambda one: {"bbox": corners(one)},
        "--class-map": lambda one: {"category_id": one["category_id"] + 1},
    }
    for flag, change in changes.items():
        other = write_json(f"{flag[2:]}.json", [one | change(one) for one in second])
        option = advice(refusal("diff", "a.json", other), flag)
        assert report("diff", "a.json", other, *option)["metrics"] == expected
    both = "corners.json", "box-format.json"
    assert "xyxy" in refusal("diff", *both)
    assert report("diff", *both, "--box-format", "xyxy")["metrics"] == expected

    write_json("b.json", [one | {"bbox": [v / SIZE for v in one["bbox"]]} for one in second])
    assert "--normalized" in refusal("diff", "a.json", "b.json")
    assert report("diff", "a.json", "b.json", "--normalized")["metrics"] == expected
    write_json("b.json", [one | {"score": 100 * one["score"]} for one in second])
    assert "Save probabilities" in refusal("diff", "a.json", "b.json")


def test_shards_are_one_model():
    first, second = two_models()
    shards = [
        write_json("b0.json", [one for one in second if one["image_id"] <= 4]),
        write_json("b1.json", [one for one in second if one["image_id"] >= 4]),
    ]
    result = report("diff", write_json("a.json", first), *shards)
    assert result["metrics"] == brute_force(first, second)


def test_numbers_that_fit_both_ids_and_file_names_are_asked_about():
    first, second = two_models()
    dataset = as_dataset(first, range(IMAGES)[::-1])
    for image in dataset["images"]:
        image["file_name"] = image["file_name"].removeprefix("im")
    for sides in ((dataset, second), (second, dataset)):
        with pytest.raises(evalkit.InputError, match="--image-ids"):
            evalkit.diff(*sides)
        assert evalkit.diff(*sides, image_ids="names").metrics == brute_force(first, second)


def test_files_of_one_name_in_two_folders_are_two_images():
    def on(*names):
        return [detection([10, 10, 40, 40], 0.9, image=name) for name in names]

    shared = ["cat/2.jpg", "cat/3.jpg"]
    assert evalkit.diff(on("cat/1.jpg", *shared), on("dog/1.jpg", *shared))["disagreements"] == 2
    assert evalkit.diff(on("cat/1.jpg", *shared), on("1.jpg", "2.jpg", "3.jpg"))["agreement"] == 1


def test_the_boxes_that_predict_wrote_are_never_doubted():
    like_corners = as_dataset([detection([10, 10, 11, 11 + n], 0.9) for n in range(12)])
    made_by = json.dumps({"model": "model.py", "preprocessing": "none", "device": "cpu"})
    text = (COCO_START + made_by.encode() + COCO_END).decode() + json.dumps(like_corners)[1:]
    files = write_text("a.json", text), write_text("b.json", text)
    assert report("diff", *files)["metrics"]["agreement"] == 1
    assert "xyxy" in refusal("diff", "a.json", write_json("plain.json", like_corners))


@pytest.mark.parametrize("has_classes", [True, False])
def test_named_fields_read_both_sides(has_classes):
    for side, detections in zip("ab", two_models(), strict=True):
        if not has_classes:
            detections = [row | {"category_id": 0} for row in detections]
        write_json(f"{side}.json", detections)
        rows = [[r["image_id"], *r["bbox"], r["score"], r["category_id"]] for r in detections]
        write_text(f"{side}.txt", "\n".join(",".join(map(str, row)) for row in rows))
    fields = "image,x,y,w,h,score," + ("class" if has_classes else "_")
    named = report("diff", "a.txt", "b.txt", "--fields", fields)
    assert named["metrics"] == pytest.approx(report("diff", "a.json", "b.json")["metrics"])
