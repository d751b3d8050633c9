"""Which columns of a table are taken for the ids, the truth and the predictions."""

import numpy as np
import pytest
from sklearn import metrics as sk
from small_classifier import (
    ACCURACY,
    BINARY,
    FILES,
    GUESS,
    LOGITS,
    NAMES,
    PROBS,
    SCORE,
    TRUE,
    accuracy,
    table,
)

from commands import (
    as_written,
    refusal,
    suspects,
)

pytestmark = pytest.mark.usefixtures("folder")
RNG = np.random.default_rng(1)


@pytest.mark.parametrize("decision", ["predicted_kind", "model_pred", "y_hat"])
def test_features_beside_a_decision(decision):
    features = {"age": RNG.integers(20, 60, 60), "spend": RNG.random(60), "visits": RNG.random(60)}
    assert accuracy(table(**features, label=TRUE, **{decision: GUESS}), "--strict") == ACCURACY


@pytest.mark.parametrize("labels", [TRUE, NAMES[TRUE]])
def test_features_are_not_scores(labels):
    guess = GUESS if labels is TRUE else NAMES[GUESS]
    file = table(a=RNG.random(60) * 9, b=RNG.random(60), c=RNG.random(60), label=labels, out=guess)
    assert "--pred-key" in refusal("classify", file)
    assert accuracy(file, "--pred-key", "out") == ACCURACY


@pytest.mark.parametrize("pattern", ["{}_proba", "prob_{}", "score_{}"])
def test_several_models_are_not_classes(pattern):
    ours, theirs = pattern.format("svm"), pattern.format("tree")
    file = table(y_true=BINARY, **{ours: SCORE, theirs: SCORE**2})
    assert "several models" in refusal("classify", file)
    assert accuracy(file, "--pred-key", ours) == sk.accuracy_score(BINARY, SCORE >= 0.5)


@pytest.mark.parametrize("pattern", ["{}", "{}_prob", "prob_{}"])
def test_scores_beside_features(pattern):
    scores = {pattern.format(name): PROBS[:, n] for n, name in enumerate(NAMES)}
    assert accuracy(table(age=RNG.integers(20, 60, 60), **scores, label=NAMES[TRUE])) == ACCURACY


def test_logits_under_class_names_with_numbered_labels():
    assert accuracy(table(label=TRUE, **dict(zip(NAMES, LOGITS.T, strict=True)))) == ACCURACY


def test_features_called_score_or_class():
    marks = {f"{name}_score": RNG.random(60) * 100 for name in ("math", "art", "sport")}
    assert accuracy(table(**marks, label=TRUE, prediction=GUESS), "--strict") == ACCURACY
    assert "--label-key" in refusal(
        "classify", table(Survived=BINARY, Class=TRUE + 1, Predicted=BINARY)
    )
    assert accuracy(table(age=TRUE, churn=BINARY, predicted_churn=BINARY)) == 1
    assert "--models" in refusal("classify", table(label=BINARY, score_1=SCORE, score_2=SCORE**2))


def test_a_foreign_header():
    labels = table("labels.csv", Bild=FILES, Klasse=NAMES[TRUE])
    assert accuracy(table(Datei=FILES, Vorhersage=NAMES[GUESS]), labels, "--strict") == ACCURACY
    lists = table("a.csv", Vorhersage=NAMES[GUESS]), table("b.csv", Klasse=NAMES[TRUE])
    assert "possible_header" in suspects(as_written("classify", *lists))
    one = table(Klasse=NAMES[TRUE], Vorhersage=NAMES[GUESS])
    assert accuracy(one, "--label-key", "Klasse", "--pred-key", "Vorhersage") == ACCURACY


@pytest.mark.parametrize("keys", [("patient", "patient"), ("Nr", "No")])
def test_ids_under_any_name(keys):
    order = RNG.permutation(60)
    labels = table("labels.csv", label=TRUE, **{keys[0]: np.arange(60) + 700})
    assert accuracy(table(prediction=GUESS[order], **{keys[1]: order + 700}), labels) == ACCURACY
