"""The shapes that Hugging Face's Trainer hands over. tests/integration runs the real one."""

from typing import Any, NamedTuple

import numpy as np
import pytest
import torch
from scipy.special import softmax
from sklearn import metrics

import evalkit


class Output(NamedTuple):
    predictions: Any
    label_ids: Any
    metrics: Any = None


RNG = np.random.default_rng(0)
TAGS = RNG.integers(3, size=(30, 6))
SCORES = RNG.normal(size=(30, 6, 3)) + 2 * np.eye(3)[TAGS]
KEPT = np.arange(6) < np.repeat([3, 6, 4], 10)[:, None]
PADDED = np.where(KEPT, TAGS, -100)
LOGITS, LABELS = SCORES[:, 0], TAGS[:, 0]
ACCURACY = metrics.accuracy_score(LABELS, LOGITS.argmax(1))
TOKEN_F1 = pytest.approx(metrics.f1_score(TAGS[KEPT], SCORES[KEPT].argmax(1), average="macro"))
BATCHES = [(slice(n, n + 10), slice(length)) for n, length in ((0, 3), (10, 6), (20, 4))]


def test_the_logits_are_found_among_other_outputs():
    for outputs in (LOGITS, (LOGITS, SCORES), (LOGITS, (-LOGITS, -LOGITS))):
        assert evalkit.classify(Output(outputs, LABELS))["accuracy"] == ACCURACY
    two_heads = Output((-LOGITS, LOGITS), LABELS)
    with pytest.raises(evalkit.InputError, match=r"(?s)0: \(30, 3\), 1: \(30, 3\).*pred_key"):
        evalkit.classify(two_heads)
    assert evalkit.classify(two_heads, pred_key="1")["accuracy"] == ACCURACY
    assert evalkit.TrainerMetrics(pred_key="1")(two_heads)["accuracy"] == ACCURACY


def test_tokens_without_their_padding():
    classes = np.where(KEPT, SCORES.argmax(2), -100)
    for output in (
        Output(SCORES, PADDED),
        Output(classes, PADDED),
        Output([(SCORES[own], ()) for own in BATCHES], [PADDED[own] for own in BATCHES]),
    ):
        assert evalkit.classify(output)["macro_f1"] == TOKEN_F1


def test_padding_does_not_turn_probabilities_into_logits():
    probabilities = np.where(KEPT[..., None], softmax(SCORES, 2), -100)
    due = metrics.log_loss(TAGS[KEPT], probabilities[KEPT])
    assert evalkit.classify(Output(probabilities, PADDED))["log_loss"] == pytest.approx(due)


def test_another_ignored_label_beside_the_padding():
    kept = PADDED > 0
    report = evalkit.classify(Output(SCORES, PADDED), ignore_index=0)
    assert report["accuracy"] == metrics.accuracy_score(TAGS[kept], SCORES[kept].argmax(1))


def test_binary_tokens_or_multi_label():
    true, predicted = TAGS % 2, SCORES.argmax(2) % 2
    with pytest.raises(evalkit.InputError, match="tokens or multi-label"):
        evalkit.classify(Output(predicted, true))
    tokens = evalkit.classify(Output(predicted, np.where(KEPT, true, -100)), scores="indices")
    assert tokens["f1"] == pytest.approx(metrics.f1_score(true[KEPT], predicted[KEPT]))
    due = pytest.approx(metrics.f1_score(true, predicted, average="macro"))
    assert evalkit.classify(Output(predicted, true), multilabel=True)["macro_f1"] == due
    assert evalkit.classify(Output(predicted - 0.5, true * 1.0))["macro_f1"] == due


def test_a_language_model_is_refused_until_its_labels_are_shifted():
    text = RNG.integers(60, size=(8, 12))
    logits = 5 * np.eye(60)[np.roll(text, -1, 1)]
    for predictions in (logits, logits.argmax(2)):
        with pytest.raises(evalkit.InputError, match="neighbouring token"):
            evalkit.classify(Output(predictions, text))
    assert evalkit.classify(Output(logits[:, :-1], text[:, 1:]))["accuracy"] == 1


@pytest.mark.parametrize(
    ("output", "message"),
    [
        (Output(LOGITS, None), "label_names"),
        (Output((LOGITS, LOGITS), (LABELS, LABELS)), "several labels"),
        (Output([LOGITS], [{"boxes": LOGITS}]), "evaluate_detector"),
        (Output(LOGITS[:, :1], LOGITS[:, 1]), "not a class index"),
        (Output(SCORES, PADDED * 0 - 100), "nothing is left"),
        (Output(TAGS[:, :4], TAGS), "Generated text"),
        ([Output(LOGITS, LABELS)] * 2, "models=True"),
    ],
)
def test_what_is_not_classification_is_refused(output, message):
    with pytest.raises(evalkit.InputError, match=message):
        evalkit.classify(output)


def test_a_second_truth_is_refused():
    with pytest.raises(evalkit.InputError, match="its own labels"):
        evalkit.classify(Output(LOGITS, LABELS), LABELS)


def test_as_a_baseline_and_as_models():
    good, bad = Output(SCORES, PADDED), Output(SCORES[::-1], PADDED)
    assert not evalkit.classify(bad, baseline=good, gates="accuracy not worse").passed
    assert evalkit.classify(good, baseline=evalkit.classify(bad), gates="mcc > baseline").passed
    board = evalkit.classify({"bad": bad, "good": good}, models=True)
    assert (board.name, board["macro_f1"]) == ("good", TOKEN_F1)
    assert evalkit.classify([bad, good], models=True).name == "model 2"
    with pytest.raises(evalkit.InputError, match="models"):
        evalkit.classify(good, models=True)


def test_batch_by_batch_equals_the_whole_each_time():
    compute = evalkit.TrainerMetrics(per_class=True)
    whole = compute(Output(SCORES, PADDED))
    assert (whole["macro_f1"], whole["support/0"]) == (TOKEN_F1, (PADDED == 0).sum())
    assert compute(Output(SCORES, PADDED), compute_result=False) == {}
    compute.reset()
    for _ in range(2):
        for own in BATCHES:
            batch = Output(torch.tensor(SCORES[own]), torch.tensor(PADDED[own]))
            values = compute(batch, compute_result=own is BATCHES[-1])
        assert values == whole == compute.report.flat()


def test_mistakes_reach_someone_who_sees_only_numbers():
    with pytest.raises(TypeError, match="Did you mean 'names'"):
        evalkit.TrainerMetrics(name_s=["a"])
    with pytest.raises(evalkit.InputError, match="scores_inverted"):
        evalkit.TrainerMetrics()(Output(-SCORES, PADDED))
    with pytest.warns(UserWarning, match="stray_predictions"):
        evalkit.TrainerMetrics()(Output(np.array([12, 97, 55]), np.array([0, 1, 1])))


def test_a_missing_baseline_is_refused_before_training():
    with pytest.raises(evalkit.InputError, match="no such file"):
        evalkit.TrainerMetrics(baseline="nowhere.json")
    with pytest.raises(evalkit.InputError, match="needs a baseline"):
        evalkit.TrainerMetrics(gates="accuracy >= baseline")
