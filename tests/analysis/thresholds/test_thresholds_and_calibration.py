"""Operating thresholds and calibration."""

import numpy as np
import pytest
from scipy import stats
from sklearn.calibration import calibration_curve
from sklearn.metrics import precision_recall_curve

from benchmarks.threshold_simulation import precision_misses, recall_misses
from commands import SAMPLES, invoke, refusal, report, table, warnings
from scenes import loose_scenes, one_image, random_scenes, save

GOALS = "--thresholds", "--target-recall", 0.8, "--target-precision", 0.7
NAMES = "best_f", "target_recall", "confident_recall", "target_precision", "confident_precision"


def scored(form, seed=0, count=400):
    rng = np.random.default_rng(seed)
    columns = 3 if "three" in form or "multilabel" in form else 2
    labels = rng.integers(0, columns, count)
    truth = rng.random((count, 3)) < 0.4 if "multilabel" in form else np.eye(columns)[labels]
    scores = rng.normal(0, 1, truth.shape) + 2 * truth
    if "probabilities" in form:
        scores = np.exp(scores)
        scores /= 1 + scores if "multilabel" in form else scores.sum(axis=1, keepdims=True)
    scores = scores[:, 1] * (60 if "saturated" in form else 1) if "one" in form else scores
    scores = scores.astype(np.float16 if "half" in form else np.float32)
    np.savez("both.npz", scores=scores, labels=truth if "multilabel" in form else labels)
    return scores, labels


def rows_of(document, names=NAMES):
    rows = [row for name in names for row in table(document, name)["rows"]]
    return [row for row in rows if row["threshold"] is not None]


@pytest.mark.parametrize("beta", [0.5, 1, 2])
def test_choices_equal_a_search_of_scikit_learns_curve(beta, folder):
    scores, labels = scored("one column of half probabilities")
    document = report("classify", "both.npz", *GOALS, "--beta", beta)
    precision, recall, _ = precision_recall_curve(labels, scores.astype(float))
    f = (1 + beta**2) * precision * recall / np.maximum(beta**2 * precision + recall, 1e-300)
    best, by_recall, by_precision = rows_of(
        document, ["best_f", "target_recall", "target_precision"]
    )
    assert best["fbeta"] == pytest.approx(f.max())
    last = np.flatnonzero(recall >= 0.8)[-1]
    assert (by_recall["recall"], by_recall["precision"]) == (recall[last], precision[last])
    assert by_precision["recall"] == recall[precision >= 0.7].max()


@pytest.mark.parametrize(
    ("form", "flags"),
    [
        ("one column of logits", ()),
        ("one column of saturated logits", ()),
        ("one column of probabilities", ("--positive", 0)),
        ("one column of half probabilities", ()),
        ("two logits", ("--positive", 0)),
        ("three logits", ()),
        ("three half probabilities", ()),
        ("multilabel logits", ()),
        ("multilabel probabilities", ()),
    ],
)
def test_a_classifiers_threshold_gives_its_figures_when_typed_back(form, flags, folder):
    scored(form)
    document, shown = (
        report("classify", "both.npz", *GOALS, *flags),
        invoke("classify", "both.npz", *GOALS, *flags),
    )
    assert ("saturated_scores" in warnings(document)) == ("saturated" in form)
    assert len(rows_of(document)) >= 4
    for row in rows_of(document):
        typed = repr(row["threshold"])
        assert typed in shown.stdout
        own = "" if row["class_id"] is None else f"{row['class_id']}="
        again = report("classify", "both.npz", "--threshold", own + typed, *flags)["classes"]
        again = [again[row["class_id"]]] if own else again
        assert [sum(c[key] for c in again) for key in ("tp", "fp", "fn")] == [
            row["tp"],
            row["fp"],
            row["fn"],
        ]


@pytest.mark.parametrize("seed", range(6))
def test_a_detectors_threshold_gives_its_figures_when_typed_back(seed, folder):
    files = save(*(random_scenes(seed + 1) if seed % 2 else loose_scenes(seed, classes=2)))
    goals = "--thresholds", "--target-recall", 0.2, "--target-precision", 0.3
    document = report("detect", *files, *goals, "--target-fp-per-image", 1, "--conf-iou", 0.6)
    assert rows_of(document)
    for row in rows_of(document, [*NAMES, "target_fp_per_image"]):
        own = "" if row["class_id"] is None else f"{row['class_id']}="
        again = report("detect", *files, "--conf", f"{own}{row['threshold']!r}", "--conf-iou", 0.6)
        figures = next(
            (c for c in again["classes"] if c["id"] == row["class_id"]), again["metrics"]
        )
        assert all(figures[key] == row[key] for key in ("tp", "fp", "fn", "precision", "recall"))
    assert all(row["fp_per_image"] <= 1 for row in rows_of(document, ["target_fp_per_image"]))


@pytest.mark.parametrize("positives", [58, 59, 93, 500])
def test_the_confident_threshold_is_the_binomial_order_statistic(positives, folder):
    scores = np.random.default_rng(0).random(2 * positives)
    np.savez("both.npz", scores=scores, labels=np.arange(2 * positives) % 2)
    found = table(report("classify", "both.npz", "--target-recall", 0.95), "confident_recall")
    allowed = np.flatnonzero(stats.binom.cdf(np.arange(positives), positives, 0.05) <= 0.05)
    assert found["rows"][0]["fn"] == (allowed[-1] if len(allowed) else None)
    assert ("needs 59" in found["note"]) == (positives < 59)


def test_the_confident_threshold_misses_its_target_in_at_most_5_percent_of_trials():
    plain, confident = recall_misses(positives=200, trials=2000)
    assert 0.4 < plain < 0.6
    assert confident <= 0.05


def test_it_allows_for_objects_that_are_missed_together():
    assert recall_misses(positives=1500, trials=500, together=10)[1] <= 0.05


def test_and_so_does_the_one_for_precision():
    plain, confident = precision_misses(examples=3000, trials=300)
    assert plain > 0.35
    assert confident <= 0.05


def test_a_file_that_was_cut_gets_a_warning(folder):
    truth, detections = loose_scenes(0)
    assert "scores_cut" not in warnings(report("detect", *save(truth, detections), "--thresholds"))
    files = save(truth, [d for d in detections if d["score"] >= 0.25])
    assert "0.25" in warnings(report("detect", *files, "--thresholds"))["scores_cut"]


def test_a_classifiers_reliability_equals_scikit_learn(folder):
    scores, labels = scored("three probabilities")
    document = report("classify", "both.npz", "--calibration")
    rows = table(document, "reliability")["rows"]
    right, mean = calibration_curve(
        scores.argmax(axis=1) == labels, scores.max(axis=1), n_bins=15, strategy="uniform"
    )
    assert [row["accuracy"] for row in rows] == pytest.approx(right)
    assert [row["confidence"] for row in rows] == pytest.approx(mean)
    ece = sum(row["count"] * abs(row["gap"]) for row in rows) / len(labels)
    assert document["metrics"]["ece"] == pytest.approx(ece)


def test_a_detectors_calibration_leaves_out_what_a_crowd_absorbs(folder):
    box, crowd = [0, 0, 10, 10], [50, 50, 90, 90]
    detections = [(1, box, 0.9), (1, box, 0.88), (2, box, 0.1), (1, [60, 60, 9, 9], 0.5)]
    files = save(*one_image([(1, box), (1, crowd, True)], detections))
    document = report("detect", *files, "--gate", "ece <= 0.2", status=1)
    assert document["metrics"]["ece"] == pytest.approx(0.78 / 2)
    document = report("detect", *files, "--calibration", "--conf", 0)
    assert document["metrics"]["ece"] == pytest.approx((0.78 + 0.1) / 3)


def test_detections_near_score_zero_do_not_swamp_a_detectors_ece(folder):
    box = [0, 0, 10, 10]
    overconfident = [(1, box, 0.95), (1, [30, 30, 9, 9], 0.95)]
    clutter = [(1, [60, n, 9, 9], 0.001) for n in range(90)]
    files = save(*one_image([(1, box)], overconfident + clutter))
    document = report("detect", *files, "--calibration", "--gate", "ece <= 0.05", status=1)
    assert document["metrics"]["ece"] == pytest.approx(0.45)
    assert [row["count"] for row in table(document, "reliability")["rows"]] == [2]


def test_what_cannot_apply_is_refused(folder):
    np.savez("both.npz", preds=[0, 1, 2], labels=[0, 1, 1])
    assert "class indices" in refusal("classify", "both.npz", "--thresholds")
    assert "class indices" in refusal("classify", "both.npz", "--calibration")
    assert "0.95" in refusal("classify", "both.npz", "--target-recall", 95)
    files = save(*one_image([(1, [0, 0, 9, 9])], [(1, [0, 0, 9, 9], 7.0)]))
    assert "from 0 to 1" in refusal("detect", *files, "--calibration")
    assert "--thresholds" in refusal("detect", *files, "--beta", 2)
    assert "no class 'cow'" in refusal("detect", *files, "--conf", "cow=0.5")
    maps = SAMPLES / "maps" / "truth", SAMPLES / "maps" / "predicted"
    assert "does not apply" in refusal("segment", *maps, "--target-recall", 0.9)
