"""The metrics of a classifier, each declared beside its arithmetic."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from msgspec.structs import replace

from evalkit.analysis.metric import Metric, Trials, metric_names
from evalkit.analysis.rate_metrics import (
    F1,
    FN,
    FP,
    PRECISION,
    RECALL,
    TP,
    of_counts,
    rate_metrics,
    support_metric,
)
from evalkit.compute.calibration import Reliability
from evalkit.compute.rates import Counts, mean_defined, ratio
from evalkit.report.metric_roles import FalseAlarms, Precision, TopK
from evalkit.tasks.classification.load.classes.positive import POSITIVE_METRICS
from evalkit.tasks.classification.options import ClassifyOptions
from evalkit.tasks.classification.scoring.weighted import WeightedExamples

ExampleMetric = Metric[WeightedExamples]

USUAL_TOP_K = 5  # always reported
OF_EXAMPLES = Precision("other_classes")  # the role of every kind of precision
COUNTS = (TP, replace(FP, role=FalseAlarms("other_classes")), FN)


class _Agreement(NamedTuple):
    """The terms of MCC and of Cohen's kappa, each times the square of the number of examples.

    They are Python's integers, since the products outgrow float64 at 100 million examples.
    """

    beyond_chance: int  # the observed agreement, less that expected by chance
    most_beyond_chance: int  # the same for a perfect model
    truth_variance: int
    preds_variance: int

    @classmethod
    def of(cls, state: WeightedExamples) -> "_Agreement":
        counts = state.decision_counts
        support = state.support.astype(object)
        predicted = (counts.tp + counts.fp).astype(object)
        square = state.total**2
        by_chance = support @ predicted
        return cls(
            beyond_chance=int(counts.tp.sum()) * state.total - by_chance,
            most_beyond_chance=square - by_chance,
            truth_variance=square - support @ support,
            preds_variance=square - predicted @ predicted,
        )


def balanced_accuracy(state: WeightedExamples) -> float:
    """Return the mean recall of the classes that have examples."""
    if not state.is_exclusive:
        return math.nan
    return float(mean_defined(ratio(state.decision_counts.tp, state.support)))


def mcc(state: WeightedExamples) -> float:
    """Return the Matthews correlation coefficient, in Gorodkin's form for many classes."""
    if not state.is_exclusive:
        return math.nan
    terms = _Agreement.of(state)
    deviations = math.sqrt(terms.truth_variance * terms.preds_variance)
    return float(ratio(terms.beyond_chance, deviations, 0.0))


def cohen_kappa(state: WeightedExamples) -> float:
    """Return Cohen's kappa: (observed - chance agreement) / (1 - chance agreement)."""
    if not state.is_exclusive:
        return math.nan
    terms = _Agreement.of(state)
    return float(ratio(terms.beyond_chance, terms.most_beyond_chance))


def calibration_error(state: WeightedExamples) -> float:
    """Return the expected calibration error of each example's top class."""
    confidence = state.outcomes.confidence
    top_is_right = state.outcomes.top_is_right
    if confidence is None or top_is_right is None:
        return math.nan
    return Reliability.of(confidence, top_is_right, state.weights).error()


def hamming_loss(state: WeightedExamples) -> float:
    """Return the share of the known labels that are predicted wrongly."""
    counts = state.decision_counts
    return float(ratio((counts.fp + counts.fn).sum(), state.known.sum()))


def _positives(state: WeightedExamples, label: int | None) -> np.ndarray:
    assert label is not None
    is_true, _ = state.outcomes.one_vs_rest(label)
    return np.flatnonzero(is_true)


def _true_or_predicted(state: WeightedExamples, label: int | None) -> np.ndarray:
    assert label is not None
    is_true, is_predicted = state.outcomes.one_vs_rest(label)
    return np.flatnonzero(is_true | is_predicted)


def _class_trials(
    among: Callable[[np.ndarray, np.ndarray], np.ndarray], paired: bool = True
) -> Callable[[WeightedExamples, int | None], Trials]:
    """Make the `trials` of a rate over the examples that `among(is_true, is_predicted)` marks."""

    def trials(state: WeightedExamples, label: int | None) -> Trials:
        assert label is not None
        is_true, is_predicted = state.outcomes.one_vs_rest(label)
        is_trial = among(is_true, is_predicted)
        if state.data.unknown is not None:
            is_trial = is_trial & ~state.data.unknown[:, label]
        rows = np.flatnonzero(is_trial)
        return Trials(rows, is_true[rows] == is_predicted[rows], paired)

    return trials


def _share(
    name: str, label: str, success: Callable[[WeightedExamples], np.ndarray | None], meaning: str
) -> ExampleMetric:
    """Make the metric that is the share of all examples that are a success."""

    def trials(state: WeightedExamples, label: int | None) -> Trials | None:
        is_success = success(state)
        if is_success is None:
            return None
        return Trials(np.arange(len(is_success)), is_success)

    return Metric(
        name, label, lambda state: state.mean(success(state)), trials=trials, meaning=meaning
    )


def _top_k(k: int) -> ExampleMetric:
    def within_top(state: WeightedExamples) -> np.ndarray | None:
        place = state.outcomes.place
        return None if place is None else place < k

    metric = _share(
        f"top_{k}_accuracy",
        f"Top-{k}",
        within_top,
        meaning=f"The share of examples whose true class is among the {k} highest scores",
    )
    return replace(metric, role=TopK(k))


def _rates(beta: float) -> list[Metric[Counts]]:
    return [
        replace(PRECISION, role=OF_EXAMPLES),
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
    """Make the macro, micro and weighted average of a rate."""

    def weighted(state: WeightedExamples) -> np.ndarray:
        support = state.averaged.tp + state.averaged.fn
        return ratio((rate.compute(state.averaged) * support).sum(), support.sum(), 0.0)

    name = rate.name
    label = rate.label if rate.label.startswith("F") else rate.label.lower()  # F1 keeps its capital
    return [
        Metric(
            f"macro_{name}",
            f"Macro {label}",
            lambda state: mean_defined(rate.compute(state.averaged)),
            meaning=f"The plain mean of `{name}` over the classes",
            role=rate.role,
        ),
        Metric(
            f"micro_{name}",
            f"Micro {label}",
            lambda state: rate.compute(state.averaged.pooled()),
            meaning=f"`{name}` from the counts of all classes added up",
            role=rate.role,
        ),
        Metric(
            f"weighted_{name}",
            f"Weighted {label}",
            weighted,
            meaning=f"The mean of `{name}` over the classes, weighted by their support",
            role=rate.role,
        ),
    ]


def _class_rates(beta: float) -> list[ExampleMetric]:
    def of_class(rate: Metric[Counts], **uncertainty: Any) -> ExampleMetric:
        return of_counts(rate, lambda state: state.counts, **uncertainty)

    precision, recall, f1, fbeta = _rates(beta)
    of_predicted = _class_trials(lambda is_true, is_predicted: is_predicted, paired=False)
    of_positives = _class_trials(lambda is_true, is_predicted: is_true)
    of_negatives = _class_trials(lambda is_true, is_predicted: ~is_true)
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
        role=OF_EXAMPLES,
    ),
]


def _where_defined(metrics: list[ExampleMetric]) -> list[ExampleMetric]:
    """Raw scores without a threshold are only ranked. Make the other metrics null for them."""
    always_defined = ["support", *metric_names(RANKING_METRICS)]
    return [metric if metric.name in always_defined else _if_decided(metric) for metric in metrics]


def _if_decided(metric: ExampleMetric) -> ExampleMetric:
    def compute(state: WeightedExamples) -> Any:
        value = metric.compute(state)
        return value if state.data.decides else value * np.nan  # NaN, in the value's shape

    def trials(state: WeightedExamples, label: int | None) -> Trials | None:
        assert metric.trials is not None
        return metric.trials(state, label) if state.data.decides else None

    return replace(metric, compute=compute, trials=trials if metric.trials else None)


def class_metrics(options: ClassifyOptions) -> list[ExampleMetric]:
    """Return the metrics that have a value for each class."""
    metrics: list[ExampleMetric] = [
        support_metric(
            "Support",
            "The number of examples of the class",
            lambda state: state.support,
            _positives,
        ),
        *_class_rates(options.beta),
        *RANKING_METRICS,
        *rate_metrics(COUNTS, lambda state: state.counts, _positives, _true_or_predicted),
    ]
    return _where_defined(metrics)


def _of_positive_class(metric: ExampleMetric, positive: int | None) -> ExampleMetric:
    """Make the overall metric of a binary task from the one by class."""
    if positive is None and metric.name in POSITIVE_METRICS:
        return replace(metric, compute=lambda state: math.nan, trials=None, involved=None)
    if positive is None:  # AUROC is the same for both classes
        positive = 1
    trials = metric.trials
    involved = metric.involved
    return replace(
        metric,
        compute=lambda state: metric.compute(state)[positive],
        trials=None if trials is None else lambda state, _: trials(state, positive),
        involved=None if involved is None else lambda state, _: involved(state, positive),
    )


def _mean_over_classes(metric: ExampleMetric) -> ExampleMetric:
    return replace(metric, compute=lambda state: mean_defined(metric.compute(state)), involved=None)


def overall_metrics(
    kind: str, positive: int | None, options: ClassifyOptions
) -> list[ExampleMetric]:
    """Return the overall metrics of this kind of task. `positive` is a binary task's class."""
    if kind == "binary":
        per_class = [*RANKING_METRICS, *_class_rates(options.beta)]
        from_classes = [_of_positive_class(metric, positive) for metric in per_class]
    else:
        from_classes = list(map(_mean_over_classes, RANKING_METRICS))
    metrics: list[ExampleMetric] = [
        _share(
            "accuracy",
            "Accuracy",
            lambda state: state.right,
            meaning="The share of examples that are predicted correctly",
        ),
        Metric(
            "balanced_accuracy",
            "Balanced accuracy",
            balanced_accuracy,
            meaning="The mean recall of the classes. Null for multi-label tasks",
        ),
        *map(_top_k, sorted({USUAL_TOP_K, *options.top_k})),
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
            lambda state: state.entry_mean(state.outcomes.log_loss),
            "number",
            "lower",
            meaning="Cross-entropy, with probabilities clipped at float64's epsilon",
        ),
        Metric(
            "brier",
            "Brier",
            lambda state: state.entry_mean(state.outcomes.brier),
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
                lambda state: state.right,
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
