"""The metrics of a classifier, each declared beside its arithmetic."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from msgspec.structs import replace

from evalkit.analysis.metric import Metric, Trials, metric_names
from evalkit.analysis.rate_metrics import (
    COUNTS,
    F1,
    PRECISION,
    RECALL,
    of_counts,
    rate_metrics,
    support_metric,
)
from evalkit.compute.calibration import Reliability
from evalkit.compute.rates import Counts, mean_defined, ratio
from evalkit.tasks.classification.load.positive_class import POSITIVE_METRICS
from evalkit.tasks.classification.options import ClassifyOptions
from evalkit.tasks.classification.weighted import WeightedExamples

ExampleMetric = Metric[WeightedExamples]


def balanced_accuracy(m: WeightedExamples) -> float:
    return float(mean_defined(ratio(m.decisions.tp, m.support))) if m.exclusive else math.nan


def _agreement(m: WeightedExamples) -> tuple[int, int, int, int]:
    """Agreement beyond chance, and n² minus each of true·true, guessed·guessed and true·guessed.

    In Python's integers: the products outgrow float64 at 100 million examples.
    """
    true, guessed = m.support.astype(object), (m.decisions.tp + m.decisions.fp).astype(object)
    square, chance = m.total**2, true @ guessed
    beyond = int(m.decisions.tp.sum()) * m.total - chance
    return beyond, square - true @ true, square - guessed @ guessed, square - chance


def mcc(m: WeightedExamples) -> float:
    if not m.exclusive:
        return math.nan
    beyond, true_spread, guessed_spread, _ = _agreement(m)
    return float(ratio(beyond, math.sqrt(true_spread * guessed_spread), 0.0))


def cohen_kappa(m: WeightedExamples) -> float:
    beyond, _, _, room = _agreement(m)
    return float(ratio(beyond, room)) if m.exclusive else math.nan


def calibration_error(m: WeightedExamples) -> float:
    confidence, right = m.outcomes.confidence, m.outcomes.top_is_right
    if confidence is None or right is None:
        return math.nan
    return Reliability.of(confidence, right, m.weights).error()


def hamming_loss(m: WeightedExamples) -> float:
    return float(ratio((m.decisions.fp + m.decisions.fn).sum(), m.known.sum()))


def _one_vs_rest(m: WeightedExamples, label: int | None) -> tuple[np.ndarray, np.ndarray]:
    """Which examples are of the class, and which are predicted as it."""
    assert label is not None
    labels, predicted = m.outcomes.labels, m.outcomes.predicted
    if labels.ndim == 2:
        return labels[:, label], predicted[:, label]
    return labels == label, m.outcomes.flagged.get(label, predicted == label)


def _positives(m: WeightedExamples, label: int | None) -> np.ndarray:
    return np.flatnonzero(_one_vs_rest(m, label)[0])


def _true_or_predicted(m: WeightedExamples, label: int | None) -> np.ndarray:
    return np.flatnonzero(np.logical_or(*_one_vs_rest(m, label)))


def _class_trials(
    among: Callable[[np.ndarray, np.ndarray], np.ndarray], paired: bool = True
) -> Callable[[WeightedExamples, int | None], Trials]:
    """For a rate over the examples that `among(true, predicted)` marks."""

    def trials(m: WeightedExamples, label: int | None) -> Trials:
        true, predicted = _one_vs_rest(m, label)
        known = True if m.problem.unknown is None else ~m.problem.unknown[:, label]
        rows = np.flatnonzero(among(true, predicted) & known)
        return Trials(rows, true[rows] == predicted[rows], paired)

    return trials


def _share(
    name: str, label: str, success: Callable[[WeightedExamples], np.ndarray | None], meaning: str
) -> ExampleMetric:
    """The share of all examples that are a success."""

    def trials(m: WeightedExamples, label: int | None) -> Trials | None:
        return None if (flags := success(m)) is None else Trials(np.arange(len(flags)), flags)

    return Metric(name, label, lambda m: m.mean(success(m)), trials=trials, meaning=meaning)


def _top_k(k: int) -> ExampleMetric:
    def within_top(m: WeightedExamples) -> np.ndarray | None:
        return None if m.outcomes.place is None else m.outcomes.place < k

    return _share(
        f"top_{k}_accuracy",
        f"Top-{k}",
        within_top,
        meaning=f"The share of examples whose true class is among the {k} highest scores",
    )


def _rates(beta: float) -> list[Metric[Counts]]:
    return [
        PRECISION,
        RECALL,
        F1,
        Metric(
            "fbeta",
            f"F{beta:g}",
            lambda counts: counts.f_score(beta),
            meaning="Like F1, but recall counts `--beta` times as much",
        ),
    ]


def _averages(rate: Metric[Counts]) -> list[ExampleMetric]:
    def weighted(m: WeightedExamples) -> np.ndarray:
        support = m.averaged.tp + m.averaged.fn
        return ratio((rate.compute(m.averaged) * support).sum(), support.sum(), 0.0)

    name, label = rate.name, rate.label if rate.label[0] == "F" else rate.label.lower()
    return [
        Metric(
            f"macro_{name}",
            f"Macro {label}",
            lambda m: mean_defined(rate.compute(m.averaged)),
            meaning=f"The plain mean of `{name}` over the classes",
        ),
        Metric(
            f"micro_{name}",
            f"Micro {label}",
            lambda m: rate.compute(m.averaged.pooled()),
            meaning=f"`{name}` from the counts of all classes added up",
        ),
        Metric(
            f"weighted_{name}",
            f"Weighted {label}",
            weighted,
            meaning=f"The mean of `{name}` over the classes, weighted by their support",
        ),
    ]


def _class_rates(beta: float) -> list[ExampleMetric]:
    def of_class(rate: Metric[Counts], **uncertainty: Any) -> ExampleMetric:
        return of_counts(rate, lambda m: m.counts, **uncertainty)

    precision, recall, f1, fbeta = _rates(beta)
    of_predicted = _class_trials(lambda true, predicted: predicted, paired=False)
    of_positives = _class_trials(lambda true, predicted: true)
    of_negatives = _class_trials(lambda true, predicted: ~true)
    return [
        of_class(precision, trials=of_predicted, involved=_true_or_predicted),
        of_class(recall, trials=of_positives, involved=_positives),
        of_class(f1, involved=_true_or_predicted),
        of_class(fbeta, involved=_true_or_predicted),
        Metric(
            "specificity",
            "Specificity",
            WeightedExamples.specificity,
            trials=of_negatives,
            meaning="The share of negatives that are predicted as negative",
        ),
    ]


RANKING_METRICS: list[ExampleMetric] = [
    Metric(
        "auroc",
        "AUROC",
        WeightedExamples.auroc,
        involved=_positives,
        meaning="The area under the ROC curve, for one class against the rest",
    ),
    Metric(
        "average_precision",
        "AP",
        WeightedExamples.average_precision,
        involved=_positives,
        meaning="The area under the precision-recall curve, without interpolation",
    ),
]


def _where_defined(metrics: list[ExampleMetric]) -> list[ExampleMetric]:
    """Raw scores without a threshold are only ranked. The metrics of decisions are then null."""

    def if_decided(metric: ExampleMetric) -> ExampleMetric:
        compute, trials = metric.compute, metric.trials
        return replace(
            metric,
            compute=lambda m: compute(m) if m.problem.decides else compute(m) * np.nan,
            trials=trials and (lambda m, row: trials(m, row) if m.problem.decides else None),
        )

    ranked = ["support", *metric_names(RANKING_METRICS)]
    return [metric if metric.name in ranked else if_decided(metric) for metric in metrics]


def class_metrics(options: ClassifyOptions) -> list[ExampleMetric]:
    metrics: list[ExampleMetric] = [
        support_metric(
            "Support", "The number of examples of the class", lambda m: m.support, _positives
        ),
        *_class_rates(options.beta),
        *RANKING_METRICS,
        *rate_metrics(COUNTS, lambda m: m.counts, _positives, _true_or_predicted),
    ]
    return _where_defined(metrics)


def _of_positive_class(metric: ExampleMetric, positive: int | None) -> ExampleMetric:
    if positive is None and metric.name in POSITIVE_METRICS:
        return replace(metric, compute=lambda m: math.nan, trials=None, involved=None)
    if positive is None:  # AUROC is the same for both classes
        positive = 1
    trials, involved = metric.trials, metric.involved
    return replace(
        metric,
        compute=lambda m: metric.compute(m)[positive],
        trials=None if trials is None else lambda m, _: trials(m, positive),
        involved=None if involved is None else lambda m, _: involved(m, positive),
    )


def _mean_over_classes(metric: ExampleMetric) -> ExampleMetric:
    return replace(metric, compute=lambda m: mean_defined(metric.compute(m)), involved=None)


def overall_metrics(
    kind: str, positive: int | None, options: ClassifyOptions
) -> list[ExampleMetric]:
    if kind == "binary":
        per_class = [*RANKING_METRICS, *_class_rates(options.beta)]
        from_classes = [_of_positive_class(metric, positive) for metric in per_class]
    else:
        from_classes = list(map(_mean_over_classes, RANKING_METRICS))
    metrics: list[ExampleMetric] = [
        _share(
            "accuracy",
            "Accuracy",
            lambda m: m.right,
            meaning="The share of examples that are predicted correctly",
        ),
        Metric(
            "balanced_accuracy",
            "Balanced accuracy",
            balanced_accuracy,
            meaning="The mean recall of the classes. Null for multi-label tasks",
        ),
        *map(_top_k, sorted({5, *options.top_k})),
        *(metric for rate in _rates(options.beta) for metric in _averages(rate)),
        Metric(
            "mcc",
            "MCC",
            mcc,
            "number",
            bounds=(-1, 1),
            meaning="Matthews correlation coefficient. Null for multi-label tasks",
        ),
        Metric(
            "cohen_kappa",
            "Kappa",
            cohen_kappa,
            "number",
            bounds=(-1, 1),
            meaning="Cohen's kappa: agreement beyond chance. Null for multi-label tasks",
        ),
        *from_classes,
        Metric(
            "log_loss",
            "Log loss",
            lambda m: m.entry_mean(m.outcomes.log_loss),
            "number",
            "lower",
            meaning="Cross-entropy, with probabilities clipped at float64's epsilon",
        ),
        Metric(
            "brier",
            "Brier",
            lambda m: m.entry_mean(m.outcomes.brier),
            "number",
            "lower",
            bounds=(0, 2),
            meaning="Squared error of the probabilities, summed over classes; halved for two",
        ),
        Metric(
            "ece",
            "ECE",
            calibration_error,
            better="lower",
            meaning="Expected calibration error of the top class. Null for multi-label tasks",
        ),
    ]
    if kind == "multilabel":
        metrics += [
            _share(
                "subset_accuracy",
                "Subset accuracy",
                lambda m: m.right,
                meaning="The share of examples whose labels are all right",
            ),
            Metric(
                "hamming_loss",
                "Hamming loss",
                hamming_loss,
                better="lower",
                meaning="The share of single labels that are wrong",
            ),
        ]
    return _where_defined(metrics)
