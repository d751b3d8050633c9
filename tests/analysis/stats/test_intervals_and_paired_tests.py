"""Confidence intervals, and paired tests against a baseline's predictions."""

import json

import numpy as np
import pytest
from scipy import stats

from commands import (
    SAMPLES,
    invoke,
    report,
    write_json,
)
from scenes import one_image, save

pytestmark = pytest.mark.usefixtures("folder")
TRUTH, RESULTS = (json.loads((SAMPLES / name).read_text()) for name in ("coco.json", "dets.json"))
DETECT = "detect", SAMPLES / "coco.json", SAMPLES / "dets.json"
QUICK = "--resamples", "100"


def models(supports, old_misses, new_misses):
    """Each model misses the given examples of class 0, and is otherwise right."""
    labels = np.repeat(np.arange(len(supports)), supports)
    np.save("l.npy", labels)
    for name, misses in (("old.npy", old_misses), ("new.npy", new_misses)):
        np.save(name, np.where(np.isin(np.arange(len(labels)), misses), 1, labels))
    return "classify", "new.npy", "l.npy", "--baseline", "old.npy", *QUICK


def entry(entries, metric, class_id=None):
    return next(e for e in entries if (e["metric"], e["class_id"]) == (metric, class_id))


def test_proportions_have_exact_intervals_and_mcnemars_test():
    document = report(*models([60, 40], range(3), range(1, 15)), "--intervals")
    interval, due = (
        entry(document["intervals"], "recall", 0),
        stats.binomtest(46, 60).proportion_ci(),
    )
    assert (interval["lower"], interval["upper"]) == pytest.approx((due.low, due.high))
    difference = entry(document["comparison"]["differences"], "recall", 0)
    assert difference["test"]["p_worse"] == pytest.approx(
        stats.binomtest(12, 13, alternative="greater").pvalue
    )
    assert (difference["baseline"], difference["support"], difference["verdict"]) == (
        0.95,
        60,
        "worse",
    )
    assert difference["test"]["lower"] < difference["difference"] < difference["test"]["upper"] < 0
    flips = document["comparison"]["flips"]
    assert (flips["worse_count"], flips["better"]) == (
        12,
        [{"sample": "0 (0)", "baseline": "1", "new": "0"}],
    )


def test_the_bootstrap_is_seeded_and_agrees_with_the_normal_interval_of_a_mean():
    p = np.random.default_rng(0).uniform(0.1, 0.9, 2000)
    np.save("p.npy", p)
    np.save("l.npy", np.arange(2000) % 2)
    command = "classify", "p.npy", "l.npy", "--gate", "brier.upper < 1"
    (interval,), errors = report(*command)["intervals"], (p - np.arange(2000) % 2) ** 2
    assert interval["upper"] - interval["lower"] == pytest.approx(
        2 * 1.96 * stats.sem(errors), rel=0.1
    )
    assert report(*command)["intervals"] == [interval]


@pytest.mark.parametrize("metric", ["mcc", "cohen_kappa"])
@pytest.mark.parametrize("examples", [16, 60])
def test_a_perfect_score_with_a_bounded_range_is_still_uncertain(metric, examples):
    """With two classes of one size, both metrics are about 2 * accuracy - 1."""
    run = models([examples // 2] * 2, [], [])
    (interval,) = report(*run, "--gate", f"{metric}.lower >= 0.99", status=1)["intervals"]
    accuracy = stats.binomtest(examples, examples).proportion_ci()
    assert (interval["lower"], interval["upper"]) == pytest.approx((2 * accuracy.low - 1, 1))


@pytest.mark.parametrize("metric", ["macro_f1", "mcc"])
def test_few_perfect_examples_rule_out_no_drop(metric):
    report(*models([8, 8], [], []), "--gate", f"{metric} not worse by 0.01", status=1)


def test_a_bootstrap_test_can_fail_under_correction_with_few_resamples():
    command = models([200] * 80, [], range(60))
    (verdict,) = report(*command, "--gate", "f1[*] not worse", status=1)["gates"]
    assert [check["class_id"] for check in verdict["checks"] if check["status"] == "fail"] == [
        0,
        1,
        None,
    ]


def test_three_changed_examples_are_no_evidence_for_the_bootstrap_either():
    command = (
        *models([200, 200], [], range(3)),
        "--resamples",
        "1000",
        "--gate",
        "macro_f1 not worse",
    )
    test = entry(report(*command)["comparison"]["differences"], "macro_f1")["test"]
    assert test["p_worse"] == pytest.approx(1 / 8, rel=0.3)


def test_not_worse_is_one_sided_and_knows_which_way_is_better():
    gates = "--gate", "accuracy not worse", "--gate", "fn[0] not worse"
    assert [v["status"] for v in report(*models([99, 99], range(40), []), *gates)["gates"]] == [
        "pass"
    ] * 2
    assert [
        v["status"] for v in report(*models([99, 99], [], range(40)), *gates, status=1)["gates"]
    ] == ["fail"] * 2


def test_detectors_are_compared_image_by_image():
    fewer = write_json(
        "fewer.json", [d for d in RESULTS if d["category_id"] != 2 or d["image_id"] % 2]
    )
    command = "detect", DETECT[1], fewer, "--baseline", DETECT[2], *QUICK
    verdicts = report(*command, "--gate", "map not worse", "--gate", "ap[*] not worse", status=1)[
        "gates"
    ]
    assert [c["subject"] for v in verdicts for c in v["checks"] if c["status"] != "pass"] == [
        "map",
        "ap[car]",
        "ap (mean over classes)",
    ]
    text = invoke(*command).stdout
    assert all(part in text for part in ("95% interval", "worse", "inconclusive", "street_"))
    assert max(map(len, text.splitlines())) <= 80


def test_many_boxes_in_one_image_are_one_sample():
    boxes = [[x * 10, y * 10, 8, 8] for x in range(9) for y in range(9)]
    files = save(*one_image([(1, b) for b in boxes], [(1, b, 0.9) for b in boxes]))
    assert (
        report("detect", *files, "--gate", "recall[cat].lower >= 0.1", *QUICK, status=1)["metrics"][
            "recall"
        ]
        == 1
    )


def test_label_maps_are_compared():
    truth, predicted = SAMPLES / "maps" / "truth", SAMPLES / "maps" / "predicted"
    document = report(
        "segment",
        truth,
        predicted,
        "--baseline",
        truth,
        "--gate",
        "miou not worse",
        *QUICK,
        status=1,
    )
    assert document["comparison"]["flips"]["worse_count"] == 8
