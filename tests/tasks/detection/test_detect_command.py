"""`evalkit detect`, through the command."""

import json
import os

import pytest

from commands import SAMPLES, as_written, invoke, refusal, report, spawn, warnings
from scenes import coco_numbers, one_image, oracle, random_scenes, save

pytestmark = pytest.mark.usefixtures("folder")
FILES = SAMPLES / "coco.json", SAMPLES / "dets.json"
SAMPLE = [json.loads(path.read_text()) for path in FILES]
BOX, FAR = [10, 10, 40, 40], [100, 100, 40, 40]


def assert_equals(metrics, due):
    assert {name: metrics[name] for name in due} == pytest.approx(due, abs=1e-12)


@pytest.mark.parametrize("backend", ["numpy", "torch"])
def test_the_real_program_gives_the_twelve_coco_numbers(backend):
    result = spawn("detect", *FILES, "--format", "json", "--backend", backend)
    assert_equals(json.loads(result.stdout)["metrics"], coco_numbers(oracle(*SAMPLE)))


def test_classes_tables_and_curves_follow_pycocotools():
    document, precision = report("detect", *FILES), oracle(*SAMPLE).eval["precision"][..., -1]
    person = document["classes"][0]
    assert person["ap"] == pytest.approx(precision[:, :, 0, 0].mean())
    assert person["ap_large"] == pytest.approx(precision[:, :, 0, 3].mean())
    assert document["classes"][4]["ap_large"] is None
    sizes, ious = document["tables"]
    small = [a for a in SAMPLE[0]["annotations"] if a["area"] <= 1024 and not a["iscrowd"]]
    assert sizes["rows"][1]["objects"] == len(small)
    assert [row["map"] for row in ious["rows"]] == pytest.approx(
        precision[..., 0].mean(axis=(1, 2))
    )
    curve = next(curve for curve in document["curves"] if curve["class_id"] == 1)
    assert curve["y"] == pytest.approx(precision[0, :, 0, 0])


@pytest.mark.parametrize(
    ("flags", "params"),
    [
        ("--classes car,5", {"catIds": [2, 5]}),
        ("--class-agnostic", {"useCats": 0}),
        ("--class-agnostic --classes car --classes truck", {"useCats": 0, "catIds": [2, 3]}),
    ],
)
def test_class_options(flags, params):
    assert_equals(
        report("detect", *FILES, *flags.split())["metrics"], coco_numbers(oracle(*SAMPLE, **params))
    )


def test_one_threshold_leaves_the_others_undefined_and_the_counts_at_one_half():
    usual, metrics = (
        report("detect", *FILES, *flags)["metrics"] for flags in ([], ["--iou", "0.75"])
    )
    assert (metrics["map"], metrics["map_50"], metrics["tp"]) == (
        usual["map_75"],
        None,
        usual["tp"],
    )


def test_area_ranges_by_boundaries_and_by_name():
    usual = report("detect", *FILES)["metrics"]
    assert report("detect", *FILES, "--area-ranges", "1024,96^2")["metrics"] == usual
    named = report("detect", *FILES, "--area-ranges", "wee=0:32^2,big=96^2:inf")["metrics"]
    assert (named["map_wee"], named["mar_big"]) == (usual["map_small"], usual["mar_large"])


def test_a_raised_cap_finds_what_the_default_cuts_off():
    boxes = [[x * 10, y * 10, 8, 8] for x in range(12) for y in range(10)]
    files = save(*one_image([(1, b) for b in boxes], [(1, b, 0.9) for b in boxes]))
    capped = report("detect", *files)
    assert capped["metrics"]["mar_100"] == pytest.approx(100 / 120)
    assert "--max-dets 1,10,300" in warnings(capped)["detection_cap"]
    raised = report("detect", *files, "--max-dets", "1,10,300")
    assert_equals(raised["metrics"], {"map": 1, "mar_300": 1})
    assert not raised["warnings"]


def test_a_wrong_class_is_off_the_diagonal_and_a_crowd_is_nowhere():
    objects = [(1, BOX), (1, FAR), (2, [60, 0, 30, 30]), (2, [0, 90, 60, 60], True)]
    detections = [
        (1, BOX, 0.25),
        (2, FAR, 0.8),
        (1, BOX, 0.3),
        (2, [60, 0, 30, 30], 0.2),
        (2, [5, 95, 9, 9], 0.9),
    ]
    document = report("detect", *save(*one_image(objects, detections)))
    assert document["confusion"]["labels"] == ["cat", "dog", "background"]
    assert document["confusion"]["cells"] == [[0, 0, 1], [0, 1, 1], [1, 2, 1], [2, 0, 1]]
    assert_equals(document["metrics"], {"tp": 1, "fp": 2, "fn": 2, "precision": 1 / 3, "f1": 1 / 3})


def test_a_failing_class_is_named():
    boxes = [[x * 20, 0, 15, 15] for x in range(6)]
    objects = [(category, box) for category in (1, 2) for box in boxes]
    document = report("detect", *save(*one_image(objects, [(1, box, 0.9) for box in boxes])))
    assert "dog (AP 0.000, 6 objects)" in warnings(document)["hidden_class"]


@pytest.mark.parametrize(
    ("objects", "detections", "code", "due"),
    [
        ([(1, BOX)], [], "no_detections", 0),
        ([], [(1, BOX, 0.9)], "no_objects", None),
        ([(1, BOX, True)], [(1, BOX, 0.9)], "all_crowd", None),
        ([(1, BOX)], [(1, [10, 10, 0, 40], 0.9)], "empty_boxes", 0),
        ([(1, BOX)], [(1, BOX, 0.9), (47, FAR, 1)], "undeclared_category", 1),
    ],
)
def test_odd_scenes_are_scored_with_a_warning(objects, detections, code, due):
    files = save(*one_image(objects, detections))
    document = as_written("detect", *files)
    assert list(warnings(document)) == [code]
    assert_equals(document["metrics"], {"map": due})
    strict = invoke("detect", *files, "--strict")
    is_what_real_models_write = code in ("empty_boxes", "undeclared_category")
    assert strict.exit_code == (0 if is_what_real_models_write else 2)
    assert report("detect", *files, "--strict", "--allow", code)["metrics"] == document["metrics"]


def test_results_for_a_part_of_the_images_are_pointed_out():
    half = [d for d in SAMPLE[1] if d["image_id"] <= 20]
    assert (
        "20 of the 40"
        in warnings(report("detect", *save(SAMPLE[0], half)))["images_without_detections"]
    )


def test_the_same_input_gives_the_same_bytes():
    files = save(*random_scenes(3))
    first, second = (spawn("detect", *files, "--format", "json").stdout for _ in range(2))
    assert first == second != ""


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        ("--iou 50", "up to 1"),
        ("--iou nan", "up to 1"),
        ("--iou 0.5:0.93", "steps of"),
        ("--max-dets 0", "positive"),
        ("--max-dets ten", "whole number"),
        ("--area-ranges 9216,1024", "smaller first"),
        ("--area-ranges 50=0:9", "cannot name"),
        ("--classes persn", "Did you mean 'person'"),
        ("--conf nan", "--conf"),
    ],
)
def test_bad_options(flags, said):
    assert said in refusal("detect", *FILES, *flags.split())


def test_a_closed_standard_output():
    result = spawn(
        "detect",
        *FILES,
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
