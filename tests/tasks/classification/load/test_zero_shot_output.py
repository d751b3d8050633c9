"""Hugging Face's zero-shot pipeline, whose parallel lists have the best class first."""

import numpy as np
import pytest
from sklearn.metrics import accuracy_score, log_loss

import evalkit
from commands import report, write_csv, write_json

NAMES = np.array(["sport", "art", "law"])
RNG = np.random.default_rng(0)
LABELS = np.arange(30) % 3
SCORES = RNG.dirichlet([1, 1, 1], 30) * 0.7 + 0.3 * np.eye(3)[LABELS]
OUTPUT = [
    {"sequence": f"text {n % 20}", "labels": NAMES[order].tolist(), "scores": row[order].tolist()}
    for n, (row, order) in enumerate(zip(SCORES, np.argsort(-SCORES), strict=True))
]


@pytest.mark.usefixtures("folder")
@pytest.mark.parametrize("form", ["json", "csv", "memory", "with truth"])
def test_scores_belong_to_the_labels_beside_them(form):
    truth = write_csv("truth.csv", ["label"], NAMES[LABELS][:, None])
    if form == "memory":
        metrics = evalkit.classify(OUTPUT, LABELS, names=NAMES.tolist()).metrics
    elif form == "json":
        metrics = report("classify", write_json("preds.json", OUTPUT), truth)["metrics"]
    elif form == "csv":
        preds = write_csv("preds.csv", list(OUTPUT[0]), [row.values() for row in OUTPUT])
        metrics = report("classify", preds, truth)["metrics"]
    else:
        rows = [row | {"label": name} for row, name in zip(OUTPUT, NAMES[LABELS], strict=True)]
        metrics = report("classify", write_json("both.json", rows))["metrics"]
    assert metrics["accuracy"] == accuracy_score(LABELS, SCORES.argmax(1))
    assert metrics["log_loss"] == pytest.approx(log_loss(LABELS, SCORES))
