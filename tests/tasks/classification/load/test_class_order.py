"""Scores whose classes are not simply numbered from 0, as libraries really give them."""

import numpy as np
import pytest
from sklearn import metrics
from sklearn.linear_model import LogisticRegression

import evalkit
from commands import advice, refusal, report, write_csv, write_json

RANDOM = np.random.default_rng(0)
TRUE = RANDOM.integers(2, size=40)
CHANCE = np.clip(0.3 + 0.3 * TRUE + RANDOM.normal(0, 0.2, 40), 0.01, 0.99)


def ranked(names, probabilities):
    """What a Hugging Face pipeline returns with top_k=None."""
    rows = [
        [{"label": n, "score": p} for n, p in zip(names, row, strict=True)]
        for row in probabilities.tolist()
    ]
    return [sorted(row, key=lambda item: -item["score"]) for row in rows]


@pytest.mark.parametrize("first", [CHANCE.argmin(), CHANCE.argmax()])
def test_the_first_examples_ranking_decides_nothing(first, folder):
    names, order = ["NEGATIVE", "POSITIVE"], np.roll(np.arange(40), -first)
    output = ranked(names, np.c_[1 - CHANCE, CHANCE][order])
    due = pytest.approx(metrics.recall_score(TRUE, CHANCE > 0.5))
    by_name = [names[n] for n in TRUE[order]]
    assert evalkit.classify(preds=output, truth=by_name)["recall"] == due
    files = write_json("output.json", output), write_json("labels.json", TRUE[order].tolist())
    assert (
        report("classify", *files, *advice(refusal("classify", *files), "--names"))["metrics"][
            "recall"
        ]
        == due
    )
    flipped = evalkit.classify(preds=output, truth=1 - TRUE[order], names=names[::-1])
    assert flipped["recall/POSITIVE"] == due


@pytest.mark.parametrize("keywords", [{}, {"class_map": "cat=dog"}])
def test_a_model_that_always_ranks_alike_needs_names_too(keywords):
    output = ranked(["cat", "dog"], np.tile([0.2, 0.8], (40, 1)))
    with pytest.raises(evalkit.InputError, match="--names cat,dog"):
        evalkit.classify(preds=output, truth=TRUE, **keywords)


def test_a_pipelines_default_names_are_their_numbers():
    scores, labels = RANDOM.dirichlet(np.ones(12), 200), RANDOM.integers(12, size=200)
    output = ranked([f"LABEL_{n}" for n in range(12)], scores)
    due = metrics.roc_auc_score(labels, scores, multi_class="ovr")
    assert evalkit.classify(preds=output, truth=labels)["auroc"] == pytest.approx(due)


def test_a_pipelines_top_answers_are_its_decisions():
    output = [row[0] for row in ranked(["no", "yes"], np.c_[1 - CHANCE, CHANCE])]
    result = evalkit.classify(
        preds=output, truth=[["no", "yes"][n] for n in TRUE], pred_key="label"
    )
    assert result["accuracy"] == pytest.approx(metrics.accuracy_score(TRUE, CHANCE > 0.5))


@pytest.mark.parametrize("classes", [(-1, 1), (1, 2), (1, 2, 3), (3, 5, 8), (-1, 0, 1)])
def test_scikit_learns_numeric_classes(classes, folder):
    features = RANDOM.normal(size=(90, 3))
    labels = np.array(classes)[
        (features + RANDOM.normal(size=(90, 3)))[:, : len(classes)].argmax(1)
    ]
    model = LogisticRegression().fit(features, labels)
    scores = model.predict_proba(features)
    due = metrics.recall_score(labels, model.predict(features), average=None)
    header = ["label", *(f"prob_{name}" for name in classes)]
    rows = [[label, *row] for label, row in zip(labels, scores, strict=True)]
    for result in (
        evalkit.classify(preds=scores, truth=labels, names=model.classes_),
        evalkit.classify(write_csv("val.csv", header, rows)),
    ):
        assert [result[f"recall/{name}"] for name in classes] == pytest.approx(due)
