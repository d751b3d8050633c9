"""The figures of a classification report, each declared beside its arithmetic."""

import math
from collections.abc import Callable

import numpy as np

from evalkit.analysis.metric import Metric
from evalkit.compute.backend import Backend
from evalkit.compute.calibration import Reliability
from evalkit.compute.rates import Counts, mean_defined, ratio
from evalkit.compute.runtime import Runtime
from evalkit.compute.threads import unlocked_cached_property
from evalkit.report.data import Column, count_column
from evalkit.tasks.classification.data import ClassificationData
from evalkit.tasks.classification.options import ClassifyOptions
from evalkit.tasks.classification.outcomes import ExampleOutcomes
from evalkit.tasks.classification.ranking import Ranking, rank


class WeightedExamples:
    """The outcomes under one weighting; each part is computed when first needed.

    Weights are whole numbers, and act as repeating an example.
    """

    def __init__(
        self,
        xp: Backend,
        problem: ClassificationData,
        outcomes: ExampleOutcomes,
        weights: np.ndarray | None = None,
        runtime: Runtime | None = None,
    ) -> None:
        self.xp, self.problem, self.outcomes, self.weights = xp, problem, outcomes, weights
        self.runtime = runtime
        self.classes = len(problem.classes)
        self.total = len(outcomes.labels) if weights is None else int(weights.sum())
        self.exclusive = problem.kind != "multilabel"

    def mean(self, per_example: np.ndarray | None) -> float:
        if per_example is None:
            return math.nan
        weighted = per_example if self.weights is None else per_example * self.weights
        return float(ratio(weighted.sum(), self.total))

    def _sum(self, flags: np.ndarray) -> np.ndarray:
        return flags.sum(axis=0) if self.weights is None else self.weights @ flags

    @unlocked_cached_property
    def decisions(self) -> Counts:
        """Per class, of the decisions that accuracy and the confusion matrix are made of."""
        labels, predicted = self.outcomes.labels, self.outcomes.predicted
        if self.exclusive:
            xp = self.xp
            weights = None if self.weights is None else xp.put(self.weights)
            hits = np.where(labels == predicted, labels, self.classes)
            tp, support, guessed = (
                xp.get(xp.bincount(xp.put(bins), self.classes + 1, weights))[:-1]
                for bins in (hits, labels, predicted)
            )
        else:
            tp, support, guessed = map(self._sum, (labels & predicted, labels, predicted))
        return Counts(tp, guessed - tp, support - tp)

    @unlocked_cached_property
    def counts(self) -> Counts:
        """Per class; one with its own threshold is judged by that alone, one-vs-rest."""
        tp, fp, _ = (count.copy() for count in self.decisions)
        for label, flags in self.outcomes.flagged.items():
            tp[label] = self._sum(flags & (self.outcomes.labels == label))
            fp[label] = self._sum(flags) - tp[label]
        return Counts(tp, fp, self.support - tp)

    @unlocked_cached_property
    def support(self) -> np.ndarray:
        return self.decisions.tp + self.decisions.fn

    @unlocked_cached_property
    def averaged(self) -> Counts:
        """The counts of the classes that enter averages."""
        seen = (self.support + self.counts.fp > 0) | (not self.exclusive)
        if self.problem.ignored is not None:
            seen[self.problem.ignored] = False
        return Counts(*(count[seen] for count in self.counts))

    @unlocked_cached_property
    def right(self) -> np.ndarray:
        same = self.outcomes.labels == self.outcomes.predicted
        return same if self.exclusive else same.all(axis=1)

    @unlocked_cached_property
    def ranking(self) -> Ranking | None:
        if self.outcomes.keys is None:
            return None
        rows: np.ndarray | slice = slice(None)
        if self.weights is not None:
            rows = np.repeat(np.arange(len(self.weights)), self.weights)
        return rank(self.xp, self.outcomes.keys, self.outcomes.labels, rows, self.runtime)

    def auroc(self) -> np.ndarray:
        return self.ranking.auroc() if self.ranking else np.full(self.classes, np.nan)

    def average_precision(self) -> np.ndarray:
        return self.ranking.average_precision() if self.ranking else np.full(self.classes, np.nan)

    def specificity(self) -> np.ndarray:
        negatives = self.total - self.support
        return ratio(negatives - self.counts.fp, negatives)

    def over_classes(self, per_class: np.ndarray) -> np.ndarray:
        binary = self.problem.kind == "binary"
        return per_class[self.problem.positive] if binary else mean_defined(per_class)


def balanced_accuracy(m: WeightedExamples) -> float:
    return float(mean_defined(ratio(m.decisions.tp, m.support))) if m.exclusive else math.nan


def top_k_accuracy(m: WeightedExamples, k: int) -> float:
    return m.mean(None if m.outcomes.place is None else m.outcomes.place < k)


def _agreement(m: WeightedExamples) -> tuple[int, int, int, int]:
    """Agreement beyond chance, and n² less each of true·true, guessed·guessed and true·guessed.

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
    return float(ratio((m.decisions.fp + m.decisions.fn).sum(), m.total * m.classes))


Rate = Callable[[Counts], np.ndarray]


def _rates(beta: float) -> list[tuple[str, str, Rate]]:
    return [
        ("precision", "Precision", Counts.precision),
        ("recall", "Recall", Counts.recall),
        ("f1", "F1", Counts.f_score),
        ("fbeta", f"F{beta:g}", lambda counts: counts.f_score(beta)),
    ]


def _averages(name: str, label: str, rate: Rate) -> list[Metric[WeightedExamples]]:
    def weighted(m: WeightedExamples) -> np.ndarray:
        support = m.averaged.tp + m.averaged.fn
        return ratio((rate(m.averaged) * support).sum(), support.sum(), 0.0)

    label = label if label[0] == "F" else label.lower()
    return [
        Metric(Column(f"macro_{name}", f"Macro {label}"), lambda m: mean_defined(rate(m.averaged))),
        Metric(Column(f"micro_{name}", f"Micro {label}"), lambda m: rate(m.averaged.pooled())),
        Metric(Column(f"weighted_{name}", f"Weighted {label}"), weighted),
    ]


def class_metrics(options: ClassifyOptions) -> list[Metric[WeightedExamples]]:
    def per_class(name: str, label: str, rate: Rate) -> Metric[WeightedExamples]:
        return Metric(Column(name, label), lambda m: rate(m.counts))

    return [
        Metric(count_column("support", "Support"), lambda m: m.support),
        *(per_class(*rate) for rate in _rates(options.beta)),
        Metric(Column("specificity", "Specificity"), WeightedExamples.specificity),
        Metric(Column("auroc", "AUROC"), WeightedExamples.auroc),
        Metric(Column("average_precision", "AP"), WeightedExamples.average_precision),
        Metric(Column("tp", "TP", "count"), lambda m: m.counts.tp),
        Metric(Column("fp", "FP", "count", "lower"), lambda m: m.counts.fp),
        Metric(Column("fn", "FN", "count", "lower"), lambda m: m.counts.fn),
    ]


def overall_metrics(
    problem: ClassificationData, options: ClassifyOptions
) -> list[Metric[WeightedExamples]]:
    def top(k: int) -> Metric[WeightedExamples]:
        return Metric(Column(f"top_{k}_accuracy", f"Top-{k}"), lambda m: top_k_accuracy(m, k))

    def of_positive(formula: Metric[WeightedExamples]) -> Metric[WeightedExamples]:
        return Metric(formula.metric, lambda m: m.over_classes(formula.compute(m)))

    per_class = {formula.metric.name: formula for formula in class_metrics(options)}
    lifted = ["auroc", "average_precision"]
    if problem.kind == "binary":
        lifted += ["precision", "recall", "f1", "fbeta", "specificity"]
    formulas: list[Metric[WeightedExamples]] = [
        Metric(Column("accuracy", "Accuracy"), lambda m: m.mean(m.right)),
        Metric(Column("balanced_accuracy", "Balanced accuracy"), balanced_accuracy),
        *map(top, sorted({5, *options.top_k})),
        *(formula for rate in _rates(options.beta) for formula in _averages(*rate)),
        Metric(Column("mcc", "MCC", "number"), mcc),
        Metric(Column("cohen_kappa", "Kappa", "number"), cohen_kappa),
        *(of_positive(per_class[name]) for name in lifted),
        Metric(
            Column("log_loss", "Log loss", "number", "lower"), lambda m: m.mean(m.outcomes.log_loss)
        ),
        Metric(Column("brier", "Brier", "number", "lower"), lambda m: m.mean(m.outcomes.brier)),
        Metric(Column("ece", "ECE", better="lower"), calibration_error),
    ]
    if problem.kind == "multilabel":
        formulas += [
            Metric(Column("subset_accuracy", "Subset accuracy"), lambda m: m.mean(m.right)),
            Metric(Column("hamming_loss", "Hamming loss", better="lower"), hamming_loss),
        ]
    return formulas
