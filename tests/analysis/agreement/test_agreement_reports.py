"""What a report of `diff` offers, whatever was compared: gates, slices, intervals and the page."""

import csv
import json
from pathlib import Path

import numpy as np
import pytest
from scipy.stats import binomtest

import evalkit
from commands import SAMPLES, invoke, refusal, report, write_csv, write_json

pytestmark = pytest.mark.usefixtures("folder")


@pytest.fixture
def detections():
    """The sample's detections, and the same without those of every fifth image."""
    original = json.loads((SAMPLES / "dets.json").read_text())
    return original, [one for one in original if one["image_id"] % 5]


def test_a_classifiers_interval_is_exact():
    first = np.arange(60) % 3
    second = np.where(np.arange(60) < 6, 3, first)
    (interval, *_) = evalkit.diff(first, second, intervals=True, resamples=100).to_dict()[
        "intervals"
    ]
    exact = binomtest(54, 60).proportion_ci()
    assert (interval["lower"], interval["upper"]) == pytest.approx(tuple(exact))
    assert not evalkit.diff(first, second, gates="agreement.lower >= 0.85").passed


def test_a_slice_is_the_diff_of_its_images(detections):
    ids = sorted({one["image_id"] for one in detections[0]})
    slices = {"image_id": ids, "half": ["low" if i < 20 else "high" for i in ids]}
    whole = evalkit.diff(*detections, slices=slices, intervals=True, resamples=100).to_dict()
    (low,) = (part for part in whole["slices"] if part["value"] == "low")
    alone = evalkit.diff(*([one for one in side if one["image_id"] < 20] for side in detections))
    assert low["metrics"] == pytest.approx(alone.metrics)
    assert low["intervals"][0]["lower"] < alone["agreement"] < low["intervals"][0]["upper"]


def test_saved_reports_baselines_and_several_models(detections):
    original, damaged = detections
    write_json("a.json", original)
    write_json("good.json", original[1:])
    write_json("bad.json", damaged)
    invoke("diff", "a.json", "good.json", "-o", "saved.json")
    report("report", "saved.json", "--gate", "agreement[*] >= 0.9")
    for baseline in ("saved.json", "good.json"):
        gate = "--gate", "agreement >= baseline - 0.01", "--resamples", 100
        report("diff", "a.json", "bad.json", "--baseline", baseline, *gate, status=1)
    assert "different" in refusal("diff", "bad.json", "a.json", "--baseline", "saved.json")
    ranked = report("diff", "a.json", "bad.json", "good.json", "--models", "--resamples", "100")
    assert ranked["leaderboard"]["recommended"] == "good"
    assert "given twice" in refusal("diff", "a.json", "a.json", "--gate", "agreement >= 0.9")


def test_the_page_shows_both_sides_of_the_images_that_differ_most(detections):
    dataset = json.loads((SAMPLES / "coco.json").read_text())
    files = [
        write_json(name, dataset | {"annotations": side})
        for name, side in zip(("a.json", "b.json"), detections, strict=True)
    ]
    pictures = "--images", SAMPLES / "street"
    result = invoke("diff", *files, *pictures, "-o", "page.html", "--errors-csv", "rows.csv")
    assert result.exit_code == 0, result.stderr
    with open("rows.csv") as file:
        worst = next(csv.DictReader(file))
    page = Path("page.html").read_text()
    assert f"{worst['image']}: they disagree on {worst['disagreements']} of" in page
    assert "differs: " in page


def test_two_exports_are_not_taken_for_shards_of_one(detections):
    rows = [[f"{n}.jpg", 0.1 * n, 1 - 0.1 * n] for n in range(10)]
    tables = [write_csv(f"{name}.csv", ["file", "prob_a", "prob_b"], rows) for name in "abc"]
    lists = [write_json(f"{name}.json", detections[0]) for name in "abc"]
    assert "--models" in refusal("diff", *tables)
    assert "--models" in refusal("diff", *lists)
    assert "a.json: it seems to hold masks, and a.csv does not" in refusal(
        "diff", "a.csv", "a.json"
    )
