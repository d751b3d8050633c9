"""Precision and recall count every confident detection, whatever AP leaves out."""

import pytest

import evalkit
from commands import refusal, report, table, warnings, write_csv, write_json
from scenes import one_image, oracle, save

pytestmark = pytest.mark.usefixtures("folder", "core")
GRID = [[x * 10, y * 10, 8, 8] for x in range(20) for y in range(15)]
COLUMNS = ["filename", "class", "xmin", "ymin", "xmax", "ymax"]


def scored(boxes):
    return [(1, box, 0.9 - n / 1000) for n, box in enumerate(boxes)]


def test_false_positives_beyond_the_cap_count():
    scene = one_image([(1, box) for box in GRID[:100]], scored(GRID))
    document = report("detect", *save(*scene), "--gate", "map >= 0.9")
    assert [document["metrics"][name] for name in ("tp", "fp", "map")] == pytest.approx(
        [100, 200, 1]
    )
    assert sum(count for *_, count in document["confusion"]["cells"]) == 300


def test_a_perfect_model_of_a_dense_scene_has_recall_one():
    scene = one_image([(1, box) for box in GRID[:150]], scored(GRID[:150]))
    run = "detect", *save(*scene)
    document = report(*run, "--gate", "recall >= 1", "--target-recall", 1)
    assert document["metrics"]["map"] == pytest.approx(oracle(*scene).stats[0])
    assert table(document, "target_recall")["rows"][0]["recall"] == 1
    assert "--max-dets 1,10,300" in refusal(*run, "--gate", "ap[*] >= 0.5")
    report(*run, "--gate", "ap[*] >= 0.5", "--max-dets", 100)


def test_a_box_without_area_is_a_false_positive():
    scene = one_image([(1, GRID[0])], scored([[50, 50, 8, -8], [70, 70, 0, 8], GRID[0]]))
    metrics = report("detect", *save(*scene))["metrics"]
    assert (metrics["fp"], metrics["map"]) == (2, pytest.approx(oracle(*scene).stats[0]))


def test_a_class_that_a_table_lacks_is_false_and_no_other_truth():
    car, person = ["a.jpg", "car", 0, 0, 9, 9], ["a.jpg", "person", 20, 20, 30, 30]
    truth = write_csv("truth.csv", COLUMNS, [car])
    old = write_csv("old.csv", [*COLUMNS, "score"], [[*car, 0.9]])
    new = write_csv("new.csv", [*COLUMNS, "score"], [[*car, 0.9], [*person, 0.9]])
    saved = write_json("old.json", report("detect", truth, old))
    gate = "--gate", "precision >= baseline"
    for baseline in (old, saved):
        document = report("detect", truth, new, "--baseline", baseline, *gate, status=1)
        assert [(row["name"], row["fp"]) for row in document["classes"]] == [
            ("car", 0),
            ("person", 1),
        ]
        assert "person" in warnings(document)["stray_classes"]
    assert report("detect", truth, new, "--classes", "car")["metrics"]["precision"] == 1


def test_an_accumulator_counts_a_class_without_objects():
    boxes = [[1, 1, 20, 20], [30, 30, 50, 50]]
    accumulator = evalkit.BoxAccumulator()
    preds = {"boxes": boxes, "labels": [5, 2], "scores": [0.9, 0.9]}
    accumulator.update(preds=[preds], truth=[{"boxes": boxes[:1], "labels": [5]}])
    values = accumulator.compute()
    assert (values["precision"], values["fp/2"], values["map"]) == (0.5, 1, pytest.approx(1))
