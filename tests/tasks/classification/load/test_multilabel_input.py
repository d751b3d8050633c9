"""The forms of multi-label input: tags in a cell, lists, columns and unknown entries."""

import numpy as np
import pytest
from sklearn import metrics as sk
from small_classifier import table

from commands import (
    advice,
    as_written,
    refusal,
    report,
    warnings,
)

pytestmark = pytest.mark.usefixtures("folder")
RNG = np.random.default_rng(2)
TAGS = np.array(["cloud", "road", "water"])
PRESENT = RNG.random((60, 3)) < 0.5
CHANCES = RNG.random((60, 3))


@pytest.mark.parametrize("separator", ["|", "; ", ",", " "])
def test_joined_tags(separator):
    true, predicted = (
        [separator.join(TAGS[row]) for row in side] for side in (PRESENT, CHANCES > 0.5)
    )
    due = pytest.approx(sk.f1_score(PRESENT, CHANCES > 0.5, average="macro"))
    both = table(id=range(60), labels=true, prediction=predicted)
    assert report("classify", both, "--multilabel")["metrics"]["macro_f1"] == due
    scores = table(
        "scores.csv", id=range(60), **dict(zip(TAGS[::-1], CHANCES.T[::-1], strict=True))
    )
    assert (
        report("classify", scores, "--labels", both, "--multilabel")["metrics"]["macro_f1"] == due
    )
    filled = table(labels=[tags or "road" for tags in true], prediction=["road"] * 60)
    assert "--multilabel" in warnings(as_written("classify", filled))["joined_tags"]


def test_tags_that_are_indices():
    np.save("scores.npy", CHANCES)
    labels = table(
        id=range(60), target=[" ".join(map(str, np.flatnonzero(row))) for row in PRESENT]
    )
    for names in ([], ["--names", ",".join(TAGS)]):
        found = report("classify", "scores.npy", labels, "--multilabel", *names)["metrics"]
        assert found["auroc"] == pytest.approx(sk.roc_auc_score(PRESENT, CHANCES))


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [
        ("|".join, ", ".join),
        ("|".join, " ".join),
        (lambda tags: str(tuple(tags)), lambda tags: str(set(tags))),
    ],
)
def test_tags_spelled_in_two_ways(ours, theirs):
    true, predicted = (
        [spell(TAGS[row].tolist()) for row in side]
        for spell, side in ((ours, PRESENT), (theirs, CHANCES > 0.5))
    )
    found = report("classify", table(id=range(60), labels=true, preds=predicted), "--multilabel")
    assert found["metrics"]["micro_f1"] == pytest.approx(
        sk.f1_score(PRESENT, CHANCES > 0.5, average="micro")
    )


def test_other_layouts_of_several_labels():
    due = pytest.approx(sk.f1_score(PRESENT, CHANCES > 0.5, average="micro"))
    true, predicted = (
        [np.flatnonzero(row).tolist() for row in side] for side in (PRESENT, CHANCES > 0.5)
    )
    assert (
        report("classify", table(labels=true, preds=predicted), "--multilabel")["metrics"][
            "micro_f1"
        ]
        == due
    )
    columns = dict(zip(TAGS, PRESENT.T * 1, strict=True)) | {
        f"{tag}_pred": CHANCES[:, n] for n, tag in enumerate(TAGS)
    }
    assert report("classify", table(**columns))["metrics"]["micro_f1"] == due
    genres = table(labels=["Science Fiction", "Drama"], preds=["Drama", "Drama"])
    assert report("classify", genres, "--multilabel")["counts"]["classes"] == 2


@pytest.mark.parametrize("backend", ["numpy", "torch"])
@pytest.mark.parametrize("logits", [False, True])
def test_unknown_entries(backend, logits, core):
    known = np.random.default_rng(1).random((60, 3)) < 0.7
    np.savez(
        "val.npz",
        scores=np.log(CHANCES / (1 - CHANCES)) if logits else CHANCES,
        labels=np.where(known, PRESENT, -1),
    )
    flag = advice(refusal("classify", "val.npz"), "--ignore-index")
    extras = "--errors", "--thresholds", "--calibration", "--intervals", "--resamples", 100
    document = report("classify", "val.npz", *flag, "--backend", backend, *extras)
    for row, rows, true, score in zip(
        document["classes"], known.T, PRESENT.T, CHANCES.T, strict=True
    ):
        true, score = true[rows], score[rows]
        assert row["auroc"] == pytest.approx(sk.roc_auc_score(true, score))
        assert row["average_precision"] == pytest.approx(sk.average_precision_score(true, score))
        assert row["f1"] == pytest.approx(sk.f1_score(true, score >= 0.5))
        assert row["specificity"] == pytest.approx(sk.recall_score(~true, score < 0.5))
    true, score, found = PRESENT[known], CHANCES[known], document["metrics"]
    assert found["hamming_loss"] == pytest.approx(sk.hamming_loss(true, score >= 0.5))
    assert found["log_loss"] == pytest.approx(sk.log_loss(true, score))
    assert found["brier"] == pytest.approx(sk.brier_score_loss(true, score))
