"""A baseline is paired by ids and names, never by the order of rows, columns or records."""

import random

import numpy as np
import pytest
from scipy.stats import binomtest

from commands import invoke, refusal, report, write_csv, write_json
from scenes import loose_scenes, one_image, save

pytestmark = pytest.mark.usefixtures("folder")
HEADER = "id", "label", "prediction"
LOST = 6


def decisions(cracks_missed, prefix="img"):
    """40 of each class. Both models miss the first 14 cracks, so that order can hide a drop."""
    labels = ["crack"] * 40 + ["ok"] * 40
    return [(f"{prefix}{n}", c, "ok" if n < cracks_missed else c) for n, c in enumerate(labels)]


def scores(path, columns, rows=None):
    rng = np.random.default_rng(0)
    labels = ["ant", "bee", "cow"] * 20
    drawn = [dict(zip(labels, rng.dirichlet([1, 1, 1]), strict=False)) for _ in labels]
    table = [(f"i{n}", labels[n], *(drawn[n][c] for c in columns)) for n in rows or range(60)]
    return write_csv(path, ["id", "label", *(f"prob_{c}" for c in columns)], table)


def changes(document):
    return {d["difference"] for d in document["comparison"]["differences"]} - {None}


@pytest.mark.parametrize("seed", range(3))
def test_a_drop_is_significant_in_any_order_of_rows(seed):
    earlier = decisions(14)
    random.Random(seed).shuffle(earlier)
    new, old = (
        write_csv("new.csv", HEADER, decisions(14 + LOST)),
        write_csv("o.csv", HEADER, earlier),
    )
    document = report("classify", new, "--baseline", old, "--gate", "accuracy not worse", status=1)
    accuracy = next(d for d in document["comparison"]["differences"] if d["metric"] == "accuracy")
    due = binomtest(LOST, LOST, alternative="greater").pvalue
    assert accuracy["test"]["p_worse"] == pytest.approx(due)


@pytest.mark.parametrize("saved", [False, True])
def test_other_examples_with_the_same_labels_are_refused(saved):
    old = write_csv("old.csv", HEADER, decisions(14, prefix="other"))
    old = write_json("old.json", report("classify", old)) if saved else old
    new = write_csv("new.csv", HEADER, decisions(14))
    assert "different ground truth" in refusal("classify", new, "--baseline", old)


@pytest.mark.parametrize("saved", [False, True])
def test_reordered_columns_and_rows_are_the_same_model(saved):
    old = scores("old.csv", ["cow", "ant", "bee"], range(59, -1, -1))
    old = write_json("old.json", report("classify", old)) if saved else old
    document = report("classify", scores("new.csv", ["ant", "bee", "cow"]), "--baseline", old)
    assert max(map(abs, changes(document))) < 1e-12


def test_the_same_numbers_under_other_names_are_refused():
    np.savez("run.npz", preds=[0, 1, 1, 2], labels=[0, 0, 1, 2])
    old = write_json("old.json", report("classify", "run.npz", "--names", "cat,dog,fox"))
    message = refusal("classify", "run.npz", "--names", "dog,cat,fox", "--baseline", old)
    assert "'cat' there and 'dog' here" in message


def test_renumbered_categories_are_paired_by_name():
    truth, detections = loose_scenes(0)
    old = write_json("old.json", report("detect", *save(truth, detections)))
    for category in truth["categories"]:
        category["id"] = 100 - category["id"]
    for record in (*truth["annotations"], *detections):
        record["category_id"] = 100 - record["category_id"]
    document = report("detect", *save(truth, detections), "--baseline", old)
    assert max(map(abs, changes(document))) < 1e-12


def differences_of(objects, detections, earlier):
    old = write_json("old.json", one_image(objects, earlier)[1])
    document = report("detect", *save(*one_image(objects, detections)), "--baseline", old)
    return [d for d in document["comparison"]["differences"] if d["test"]]


def test_one_object_gives_a_wide_interval_of_possible_changes():
    box = [10, 10, 40, 40]
    tested = differences_of([(1, box)], [(1, [10, 10, 40, 21], 0.9)], [(1, box, 0.9)])
    assert tested
    for entry in tested:
        assert -1 <= entry["test"]["lower"] < 0 < entry["test"]["upper"] <= 1, entry


def test_an_inconclusive_change_whose_interval_excludes_zero_says_why():
    labels = np.repeat(np.arange(10), 30)
    np.savez("old.npz", preds=labels, labels=labels)
    np.savez("new.npz", preds=np.where(np.arange(300) < 7, 1, labels), labels=labels)
    command = "classify", "new.npz", "--baseline", "old.npz", "--resamples", 200
    differences = report(*command)["comparison"]["differences"]
    doubtful = [d for d in differences if d["verdict"] == "inconclusive" and d["test"]["upper"] < 0]
    assert doubtful
    assert all(d["reason"] for d in doubtful)
    assert "Its interval excludes zero" in " ".join(invoke(*command).stdout.split())
