"""Scores in their own units."""

import numpy as np
import pytest
from sklearn import metrics as sk

import evalkit
from commands import invoke, refusal, report, table, warnings, write_csv

pytestmark = pytest.mark.usefixtures("folder")
RNG = np.random.default_rng(0)
LABELS = RNG.integers(0, 2, 200)
SCORES = (RNG.uniform(43, 200, 200) + 100 * LABELS).round(1)
RAW = "classify", "scores.csv", "--scores", "raw"


@pytest.fixture(autouse=True)
def _scores(folder):
    write_csv("scores.csv", ["label", "score"], zip(LABELS, SCORES, strict=True))


@pytest.mark.parametrize("backend", ["numpy", "torch"])
def test_thresholds_are_in_the_scores_units(backend):
    row = table(report(*RAW, "--target-recall", 0.9), "target_recall")["rows"][0]
    found = report(*RAW, "--threshold", row["threshold"], "--errors", "--backend", backend)
    metrics, decided = found["metrics"], row["threshold"] <= SCORES
    assert metrics["recall"] == row["recall"] == sk.recall_score(LABELS, decided) >= 0.9
    assert metrics["precision"] == row["precision"] == sk.precision_score(LABELS, decided)
    assert metrics["auroc"] == pytest.approx(sk.roc_auc_score(LABELS, SCORES))
    assert [metrics[name] for name in ("log_loss", "brier", "ece")] == [None] * 3
    worst = abs(SCORES - row["threshold"])[decided != LABELS].max()
    assert table(found, "confident_mistakes")["rows"][0]["margin"] == pytest.approx(worst)
    assert "not probabilities" in refusal(*RAW, "--threshold", 100, "--calibration")


def test_without_a_threshold_no_gate_on_decisions_passes():
    assert report(*RAW, "--gate", "recall >= 0.5", status=1)["metrics"]["accuracy"] is None
    write_csv("slices.csv", ["line"], [["a"], ["b"]] * 100)
    others = "--slices", "slices.csv", "--intervals", "--baseline", "scores.csv", "-o", "page.html"
    assert invoke(*RAW, *others, "--resamples", 100, "--gate", "auroc >= 0.8").exit_code == 0


def test_a_threshold_for_class_0_is_an_upper_limit():
    found = report(*RAW, "--positive", 0, "--threshold", 160)["metrics"]
    assert found["recall"] == sk.recall_score(LABELS == 0, SCORES <= 160)


def test_columns_are_ranked_as_they_are():
    scores, labels = RNG.uniform(0, 300, (200, 3)), RNG.integers(0, 3, 200)
    tags = RNG.random((200, 3)) < 0.4
    found = evalkit.classify(scores, labels, scores="raw", errors=True).metrics
    assert found["accuracy"] == sk.accuracy_score(labels, scores.argmax(1))
    assert found["auroc"] == pytest.approx(sk.roc_auc_score(np.eye(3)[labels], scores))
    found = evalkit.classify(scores, tags, scores="raw", threshold=[150, "1=20"], errors=True)
    due = sk.f1_score(tags, scores >= [150, 20, 150], average="macro")
    assert found.metrics["macro_f1"] == pytest.approx(due)
    with pytest.raises(evalkit.InputError, match="no default threshold"):
        evalkit.classify(scores, tags, scores="raw", threshold="1=20")


def test_raw_scores_are_recognised():
    assert "raw_scores" in warnings(report(*RAW[:2]))
    for flags in ([], ["--threshold", 75]):
        assert report(*RAW[:2], *flags)["metrics"] == report(*RAW, *flags)["metrics"]
