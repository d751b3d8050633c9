"""A good classifier's output, saved by another convention. The refusal's advice must mend it."""

import numpy as np
import pytest
import torch
from sklearn import metrics as sk

import evalkit
from commands import advice, refusal, report, write_csv

pytestmark = pytest.mark.usefixtures("folder")
RNG = np.random.default_rng(0)
LABELS = RNG.integers(0, 6, 400)
LOGITS = RNG.normal(size=(400, 6)) + 3.5 * np.eye(6)[LABELS]
DECISIONS = LOGITS.argmax(axis=1)
DUE = sk.accuracy_score(LABELS, DECISIONS)


def saved(predictions, labels=LABELS, names=("a.npy", "b.npy")):
    np.save(names[0], predictions)
    np.save(names[1], labels)
    return "classify", *names


@pytest.mark.parametrize(
    ("predictions", "labels"),
    [
        (DECISIONS + 1, LABELS),
        (LOGITS[:, ::-1], LABELS),
        (LOGITS[:, [0, 1, 2, 3, 5, 4]], LABELS),
        (np.roll(LOGITS, 2, axis=1), LABELS),
        (DECISIONS, np.where(LABELS == 5, 6, LABELS)),
    ],
    ids=["shifted", "reversed", "one swap", "rotated", "one displaced"],
)
def test_the_advised_class_map_gives_the_right_number(predictions, labels):
    command = saved(predictions, labels)
    flag = advice(refusal(*command), "--class-map")
    assert report(*command, *flag, "--strict")["metrics"]["accuracy"] == pytest.approx(DUE)


def test_distances_for_scores():
    command = saved(10 - LOGITS)
    assert "--negate-scores" in refusal(*command)
    assert report(*command, "--negate-scores")["metrics"]["accuracy"] == pytest.approx(DUE)


def test_an_outlier_detectors_signs():
    is_outlier = LABELS == 0
    command = saved(np.where(DECISIONS == 0, -1, 1), is_outlier * 1)
    flag = advice(refusal(*command), "--class-map")
    due = sk.recall_score(is_outlier, DECISIONS == 0)
    assert report(*command, *flag)["metrics"]["recall"] == pytest.approx(due)


@pytest.mark.parametrize("names", [("y_true.npy", "y_pred.npy"), ("GT.npy", "testPreds.npy")])
def test_file_names_that_contradict_their_order(names):
    command = saved(LABELS, DECISIONS, names)
    message = refusal(*command)
    assert "other order" in message
    assert "--allow arguments_swapped" in message
    for arguments in (names[::-1], (*names, "--allow", "arguments_swapped")):
        assert report("classify", *arguments)["metrics"]["accuracy"] == pytest.approx(DUE)


def test_an_id_counts_once():
    rows = [(f"k{n}", LABELS[n], DECISIONS[n]) for n in range(400)]
    header = ["id", "label", "prediction"]
    document = report("classify", write_csv("all.csv", header, rows + rows[:3]))
    assert document["counts"]["examples"] == 400
    changed = ("k0", LABELS[0], (DECISIONS[0] + 1) % 6)
    assert "k0" in refusal("classify", write_csv("all.csv", header, [*rows, changed]))


def test_functions_and_accumulators_ask_too():
    with pytest.raises(evalkit.InputError, match="classes_permuted"):
        evalkit.classify(LOGITS[:, ::-1], LABELS)
    accumulator = evalkit.ClassificationAccumulator()
    accumulator.update(torch.tensor(LOGITS).flip(1), torch.tensor(LABELS))
    with pytest.raises(evalkit.InputError, match="classes_permuted"):
        accumulator.compute()
    as_written = evalkit.classify(LOGITS[:, ::-1], LABELS, allow="classes_permuted")
    assert as_written["accuracy"] == sk.accuracy_score(LABELS, 5 - DECISIONS)
