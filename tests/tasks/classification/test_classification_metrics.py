"""Every classification metric against scikit-learn or a closed form."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit, softmax
from sklearn import metrics as sk

from evalkit.compute.runtime import Runtime
from evalkit.options.values import ByClass
from evalkit.tasks.classification import metrics
from evalkit.tasks.classification.data import interpret
from evalkit.tasks.classification.evaluate import evaluate
from evalkit.tasks.classification.load.values import AlignedExamples
from evalkit.tasks.classification.options import ClassifyOptions
from evalkit.tasks.classification.scoring import ranking
from evalkit.tasks.classification.scoring.outcomes import find_outcomes
from evalkit.tasks.classification.scoring.weighted import WeightedExamples

pytestmark = pytest.mark.filterwarnings("ignore:::sklearn")
seeds = st.integers(0, 2**32)
few = settings(max_examples=15)


def run(xp, predictions, labels, **options):
    threshold = ByClass(options.pop("threshold", None), options.pop("class_thresholds", {}))
    options = ClassifyOptions(threshold=threshold, **options)
    problem = interpret(AlignedExamples(np.asarray(predictions), np.asarray(labels)), options)
    return evaluate(xp, problem, options, Runtime()).report


def assert_equals(ours, due):
    due = {name: None if value is None or np.isnan(value) else value for name, value in due.items()}
    assert {name: ours[name] for name in due} == pytest.approx(due, abs=1e-12)


def averages(labels, predicted, /, beta=1.0, **kwargs):
    due = {}
    for average in ("macro", "micro", "weighted"):
        kwargs |= {"average": average, "zero_division": 0}
        precision, recall, f1, _ = sk.precision_recall_fscore_support(labels, predicted, **kwargs)
        fbeta = sk.fbeta_score(labels, predicted, beta=beta, **kwargs)
        values = {"precision": precision, "recall": recall, "f1": f1, "fbeta": fbeta}
        due |= {f"{average}_{name}": value for name, value in values.items()}
    return due


def agreement(labels, predicted):
    return {
        "accuracy": sk.accuracy_score(labels, predicted),
        "balanced_accuracy": sk.balanced_accuracy_score(labels, predicted),
        "mcc": sk.matthews_corrcoef(labels, predicted),
        "cohen_kappa": sk.cohen_kappa_score(labels, predicted),
    }


def one_vs_rest(indicators, scores):
    columns = list(zip(indicators.T, scores.T, strict=True))
    auroc = [sk.roc_auc_score(y, s) for y, s in columns if 0 < y.sum() < len(y)]
    precision = [sk.average_precision_score(y, s) for y, s in columns if y.any()]
    return {
        "auroc": np.mean(auroc) if auroc else None,
        "average_precision": np.mean(precision) if precision else None,
    }


def calibration_error(confidence, right):
    bins = [(confidence > n / 15) & (confidence <= (n + 1) / 15) for n in range(15)]
    return sum(b.mean() * abs(right[b].mean() - confidence[b].mean()) for b in bins if b.any())


def multiclass_data(seed):
    """Rows repeat, so that scores tie; some classes never occur."""
    rng = np.random.default_rng(seed)
    classes, count = rng.integers(3, 9), rng.integers(2, 60)
    logits = (rng.normal(size=(20, classes)) * 2)[rng.integers(0, 20, count)]
    return logits, rng.integers(0, rng.integers(2, classes + 1), count)


@few
@given(seeds, st.booleans())
def test_multiclass(xp, monkeypatch, seed, as_logits):
    monkeypatch.setattr(ranking, "LEAST_BLOCK", 1)
    xp.block_size = 50
    logits, labels = multiclass_data(seed)
    probabilities, columns = softmax(logits, axis=1), np.arange(logits.shape[1])
    predicted = logits.argmax(axis=1)
    result = run(xp, logits if as_logits else probabilities, labels, beta=2.0, top_k=(2,))
    due = agreement(labels, predicted) | averages(labels, predicted, 2.0)
    due |= one_vs_rest(labels[:, None] == columns, probabilities)
    due["log_loss"] = sk.log_loss(labels, probabilities, labels=columns)
    due["brier"] = sk.brier_score_loss(labels, probabilities, labels=columns)
    due["ece"] = calibration_error(probabilities.max(axis=1), predicted == labels)
    for k in (2, 5):
        due[f"top_{k}_accuracy"] = (
            sk.top_k_accuracy_score(labels, logits, k=k, labels=columns)
            if len(set(labels)) > 2
            else (logits.argsort(axis=1)[:, -k:] == labels[:, None]).any(axis=1).mean()
        )
    assert_equals(result.metrics, due)

    matrix = sk.confusion_matrix(labels, predicted, labels=columns)
    assert result.confusion.cells == [(r, c, matrix[r, c]) for r, c in np.argwhere(matrix)]
    tables = sk.multilabel_confusion_matrix(labels, predicted, labels=columns)
    for row, ((tn, fp), (fn, tp)) in zip(result.classes, tables, strict=True):
        assert_equals(
            row, {"tp": tp, "fp": fp, "fn": fn, "specificity": tn / (tn + fp) if tn + fp else None}
        )


@few
@given(
    seeds,
    st.sampled_from(["logit", "probability", "two logits", "two probabilities"]),
    st.sampled_from([None, 0.3]),
)
def test_binary_in_all_four_forms(xp, seed, form, threshold):
    rng = np.random.default_rng(seed)
    logit, labels = rng.integers(-9, 9, 40) / 2 + 0.25, rng.integers(0, 2, 40)
    p = expit(logit)
    scores = {
        "logit": logit,
        "probability": p[:, None],
        "two logits": np.stack([0 * logit, logit], axis=1) + rng.integers(-5, 5, (40, 1)),
        "two probabilities": np.stack([1 - p, p], axis=1),
    }[form]
    predicted = (p >= (threshold or 0.5)).astype(int)
    due = (
        agreement(labels, predicted)
        | averages(labels, predicted)
        | one_vs_rest(labels[:, None], p[:, None])
    )
    due |= {
        "precision": sk.precision_score(labels, predicted),
        "recall": sk.recall_score(labels, predicted),
        "f1": sk.f1_score(labels, predicted),
        "specificity": sk.recall_score(labels, predicted, pos_label=0),
        "log_loss": sk.log_loss(labels, p),
        "brier": sk.brier_score_loss(labels, p),
        "ece": calibration_error(np.maximum(p, 1 - p), (p >= 0.5) == labels),
    }
    assert_equals(run(xp, scores, labels, threshold=threshold).metrics, due)
    flipped = run(xp, scores, labels, positive="0", threshold=threshold).metrics
    due = {"average_precision": sk.average_precision_score(1 - labels, -p)}
    assert_equals(
        flipped, due | {"recall": sk.recall_score(1 - labels, 1 - p >= (threshold or 0.5))}
    )


@few
@given(seeds, st.booleans())
def test_multilabel(xp, seed, as_logits):
    rng = np.random.default_rng(seed)
    logits, labels = rng.normal(size=(30, 4)).round(1) * 2, rng.random((30, 4)) < [0, 0.2, 0.5, 0.9]
    p = expit(logits)
    predicted = p >= [0.5, 0.2, 0.5, 0.5]
    due = averages(labels, predicted) | one_vs_rest(labels, p)
    due |= {
        "subset_accuracy": sk.accuracy_score(labels, predicted),
        "hamming_loss": sk.hamming_loss(labels, predicted),
        "log_loss": sk.log_loss(labels.ravel(), p.ravel()),
        "brier": sk.brier_score_loss(labels.ravel(), p.ravel()),
        "mcc": None,
    }
    assert_equals(
        run(xp, logits if as_logits else p, labels, class_thresholds={"1": 0.2}).metrics, due
    )


@few
@given(seeds)
def test_class_indices_with_gaps_and_an_ignored_class(xp, seed):
    rng = np.random.default_rng(seed)
    labels, predicted = rng.choice([0, 3, 7, 10**12], (2, 50))
    result = run(xp, predicted, labels, ignore_index=3)
    labels, predicted = labels[labels != 3], predicted[labels != 3]
    due = agreement(labels, predicted) | averages(labels, predicted, labels=[0, 7, 10**12])
    assert_equals(result.metrics, due | {"auroc": None, "log_loss": None, "top_5_accuracy": None})
    assert [row["id"] for row in result.classes] == [0, 7, 10**12]


@few
@given(seeds)
def test_a_weight_equals_repeating_the_example_in_any_order(xp, seed):
    logits, labels = multiclass_data(seed)
    rng, options = np.random.default_rng(seed), ClassifyOptions(threshold=ByClass(None, {"1": 0.2}))
    weights = rng.integers(0, 4, len(labels)) + (np.arange(len(labels)) == 0)
    rows = rng.permutation(np.repeat(np.arange(len(labels)), weights))
    problem = interpret(AlignedExamples(logits, labels), options)
    measured = WeightedExamples(
        xp, problem, find_outcomes(xp, problem, options, Runtime()), weights
    )
    due = {
        f.name: float(f.compute(measured))
        for f in metrics.overall_metrics(problem.kind, problem.positive, options)
    }
    assert_equals(run(xp, logits[rows], labels[rows], class_thresholds={"1": 0.2}).metrics, due)


def test_curves_are_scikit_learns_points(xp):
    rng = np.random.default_rng(0)
    scores, labels = rng.random(80).round(1), rng.integers(0, 2, 80)
    curves = {c.kind: c for c in run(xp, scores, labels).curves if c.class_id == 1}
    precision, recall, _ = sk.precision_recall_curve(labels, scores)
    assert set(zip(curves["pr"].x, curves["pr"].y, strict=True)) <= set(
        zip(recall, precision, strict=True)
    )
    assert set(curves["pr"].x) == set(recall) - {0}
    assert sk.auc(curves["roc"].x, curves["roc"].y) == pytest.approx(
        sk.roc_auc_score(labels, scores)
    )


def test_tied_top_scores_follow_scikit_learn(xp):
    scores = np.random.default_rng(1).integers(-1, 2, (60, 7)).astype(float)
    labels = np.arange(60) % 7
    due = {f"top_{k}_accuracy": sk.top_k_accuracy_score(labels, scores, k=k) for k in (1, 3)}
    due["accuracy"] = sk.accuracy_score(labels, scores.argmax(axis=1))
    assert_equals(run(xp, scores, labels, top_k=(1, 3)).metrics, due)


@pytest.mark.parametrize("columns", [1, 2, 3])
def test_saturation_makes_no_ties(xp, columns):
    margin = np.array([50, 60, 70, 80], np.float16)
    scores = np.stack(
        [0 * margin, margin, 0 * margin][:columns] if columns > 1 else [margin], axis=1
    )
    result = run(xp, scores, [0, 0, 1, 1], scores="logits")
    assert result.classes[1]["auroc"] == 1
    assert result.metrics["log_loss"] == pytest.approx(-np.log(np.finfo(float).eps) / 2)


def test_rows_with_the_same_logits_in_another_order_tie(xp):
    rng = np.random.default_rng(0)
    others = rng.normal(size=30)
    scores = np.array([[0.3, *rng.permutation(others)] for _ in range(40)])
    assert run(xp, scores, np.arange(40) % 2).classes[0]["auroc"] == 0.5


def test_a_stored_probability_reaches_its_own_threshold(xp):
    assert run(xp, np.array([0.7, 0.2], np.float32), [1, 0], threshold=0.7).metrics["recall"] == 1


def test_class_thresholds_are_one_vs_rest(xp):
    logits, labels = np.random.default_rng(2).normal(size=(200, 4)), np.arange(200) % 4
    p = softmax(logits, axis=1)
    both = run(xp, logits, labels, class_thresholds={"1": 0.2, "2": 0.25})
    for n, threshold in ((1, 0.2), (2, 0.25)):
        assert_equals(both.classes[n], {"f1": sk.f1_score(labels == n, p[:, n] >= threshold)})
    assert "thresholds_overlap" in [notice.code for notice in both.warnings]
    predicted = np.where(p[:, 1] >= 0.6, 1, (p * [1, 0, 1, 1]).argmax(axis=1))
    assert_equals(
        run(xp, logits, labels, class_thresholds={"1": 0.6}).metrics, agreement(labels, predicted)
    )
