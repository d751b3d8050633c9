"""From scores to one row of outcomes for each example."""

from typing import NamedTuple

import numpy as np
from msgspec import Struct

from evalkit import _native
from evalkit.compute.backend import Array, Backend, NumpyBackend
from evalkit.compute.runtime import Runtime
from evalkit.compute.spread_rows import Matrix, SpreadRows, whole
from evalkit.tasks.classification.data import ClassificationData
from evalkit.tasks.classification.options import ClassifyOptions
from evalkit.tasks.classification.scoring.blocks import by_row, suits_native_core
from evalkit.tasks.classification.scoring.ranking import Positives
from evalkit.tasks.classification.scoring.sort_keys import SortKeys
from evalkit.tasks.classification.scoring.thresholds import (
    DEFAULT_THRESHOLD,
    class_thresholds,
    decide_by_flags,
    flag_classes,
)

EPSILON = float(np.finfo(np.float64).eps)
STEADY_BITS = 42  # of float64's 53
LARGEST_EXPONENT = 700.0  # exp() overflows float64 a little above it


class ExampleOutcomes(Struct, kw_only=True):
    """Each array has a row for each example. What the input cannot tell is None."""

    truth: np.ndarray  # (n,) classes; multi-label: (n, classes) booleans
    decisions: np.ndarray  # the same shape
    flagged: dict[int, np.ndarray] = {}  # one-vs-rest decisions of the classes with a threshold
    keys: SortKeys | None = None
    positives: Positives | None = None
    log_loss: np.ndarray | None = None
    brier: np.ndarray | None = None
    place: np.ndarray | None = None  # of the true class: 0 if it has the top score
    confidence: np.ndarray | None = None  # the top probability
    top_is_right: np.ndarray | None = None

    def one_vs_rest(self, label: int) -> tuple[np.ndarray, np.ndarray]:
        """Return which examples are of the class, and which are predicted as it."""
        if self.truth.ndim == 2:
            return self.truth[:, label], self.decisions[:, label]
        return self.truth == label, self.flagged.get(label, self.decisions == label)


class _RowTerms(NamedTuple):
    """What is read off each row of scores."""

    top: Array  # the class with the highest score
    place: Array  # of the true class
    top_score: Array
    true_score: Array
    scores: Array  # as float64. Of logits, the top one is subtracted, and is itself set to -inf


def find_outcomes(
    xp: Backend, data: ClassificationData, options: ClassifyOptions, runtime: Runtime
) -> ExampleOutcomes:
    """Decide each example, and work out its losses and the keys that rank it."""
    if data.score_kind == "indices":
        return ExampleOutcomes(truth=data.truth, decisions=whole(data.preds))
    thresholds = class_thresholds(data, options)
    if data.score_kind == "raw":
        outcomes = _raw_outcomes(data, thresholds)
    elif data.kind == "multilabel":
        outcomes = _multilabel_outcomes(xp, data, thresholds, runtime)
    else:
        outcomes = _exclusive_outcomes(xp, data, runtime)
    assert outcomes.keys is not None
    if thresholds and data.kind != "multilabel":
        outcomes.flagged = flag_classes(outcomes.keys, thresholds)
        outcomes.decisions = decide_by_flags(outcomes.keys, outcomes.flagged)
    outcomes.positives = Positives.of(outcomes.keys, data.truth)
    return outcomes


def _exclusive_outcomes(xp: Backend, data: ClassificationData, runtime: Runtime) -> ExampleOutcomes:
    """Score the logits or probabilities of a binary or multi-class task. The top score decides."""
    are_logits = data.score_kind == "logits"
    scores = _with_column_per_class(data.preds, are_logits)
    local_scores = scores.local_for(xp)
    local_truth = scores.local_part(data.truth)

    def summarise(block: slice) -> list[Array]:
        row = _row_terms(xp, local_scores[block], local_truth[block], are_logits)
        terms = xp.exp(row.scores) if are_logits else row.scores
        total = xp.sum(terms, 1)
        terms *= terms
        return [row.top, row.place, row.top_score, row.true_score, total, xp.sum(terms, 1)]

    top, place, top_score, true_score, total, squares = by_row(xp, scores, summarise, runtime)
    if data.preds.ndim == 1:  # a tie goes to class 1
        boundary = 0 if are_logits else DEFAULT_THRESHOLD
        top = (whole(data.preds) >= boundary).astype(np.int64)

    if are_logits:
        # Softmax. The top class's term is 1, and `total` and `squares` are over the other classes.
        others = _steady(total)
        keys = SortKeys(scores, "log_probability", (top_score, np.log1p(others)))
        true_probability = np.exp(true_score - top_score) / (1 + others)
        confidence = 1 / (1 + others)
        squared_probabilities = (1 + squares) / (1 + others) ** 2
    else:
        keys = SortKeys(scores, "probability")
        true_probability = true_score
        confidence = top_score
        squared_probabilities = squares

    brier = np.maximum(squared_probabilities - 2 * true_probability + 1, 0)
    if scores.shape[1] == 2:
        brier /= 2  # as scikit-learn does, so that it equals the form for one column
        keys = _binary_keys(data.preds, scores, are_logits) or keys
    return ExampleOutcomes(
        truth=data.truth,
        decisions=top,
        keys=keys,
        log_loss=-np.log(np.clip(true_probability, EPSILON, 1 - EPSILON)),
        brier=brier,
        place=place,
        confidence=confidence,
        top_is_right=top == data.truth,
    )


def _with_column_per_class(stored: Matrix, are_logits: bool) -> SpreadRows:
    """Add the column of class 0 to a single score, which is that of class 1."""
    if stored.ndim == 2:
        return SpreadRows.of(stored)
    class_1 = whole(stored).astype(np.float64)
    class_0 = np.zeros_like(class_1) if are_logits else 1 - class_1
    return SpreadRows.of(np.stack([class_0, class_1], axis=1))


def _binary_keys(stored: Matrix, scores: SpreadRows, are_logits: bool) -> SortKeys | None:
    """Return the keys of two classes from one number; None for two columns of probabilities."""
    if are_logits:
        pair = whole(scores)
        return SortKeys.of_one_score(pair[:, 1].astype(np.float64) - pair[:, 0], "log_odds")
    if stored.ndim == 1:
        return SortKeys.of_one_score(_as_stored_floats(stored), "signed")
    return None


def _as_stored_floats(scores: Matrix) -> np.ndarray:
    """Make integers float64. Floats keep their precision, at which thresholds are compared."""
    values = whole(scores)
    return values if values.dtype.kind == "f" else values.astype(np.float64)


def _row_terms(xp: Backend, values: Array, truth: Array, are_logits: bool) -> _RowTerms:
    """Summarise each row of scores.

    The top logit is left out of the scores. If it were added to a sum as exp(0), a confident row's
    other terms would be lost to rounding.
    """
    if xp.native and suits_native_core(values):
        return _RowTerms(*_native.kernels.summarise_rows(values, truth, are_logits))
    scores = xp.floats(xp.put(values))
    truth = xp.put(truth)
    rows = xp.arange(len(scores))
    top = xp.argmax(scores, 1)
    top_score = scores[rows, top]
    true_score = scores[rows, truth]
    place = xp.sum(scores >= true_score[:, None], 1) - 1
    equals_true_score = scores == true_score[:, None]
    if equals_true_score.sum() > len(scores):  # in a tie, scikit-learn puts the later class first
        is_earlier = xp.arange(scores.shape[1]) < truth[:, None]
        place -= xp.sum(equals_true_score & is_earlier, 1)
    if are_logits:
        scores -= top_score[:, None]
        scores[rows, top] = -np.inf
    return _RowTerms(top, place, top_score, true_score, scores)


def _steady(sums: np.ndarray) -> np.ndarray:
    """Round off the last bits, which depend on the order of adding and would break true ties."""
    mantissa, exponent = np.frexp(sums)
    return np.ldexp(np.round(np.ldexp(mantissa, STEADY_BITS)), exponent - STEADY_BITS)


def _multilabel_outcomes(
    xp: Backend, data: ClassificationData, thresholds: dict[int, float], runtime: Runtime
) -> ExampleOutcomes:
    """Score logits or probabilities that each decide one label. The losses are means over them."""
    are_logits = data.score_kind == "logits"
    matrix = _with_unknown_last(SpreadRows.of(data.preds), data.unknown)
    keys = SortKeys(matrix, "log_odds" if are_logits else "probability")
    local_scores = matrix.local_for(xp)
    local_truth = matrix.local_part(data.truth)
    cutoffs = xp.put(_cutoffs(keys, thresholds))

    def summarise(block: slice) -> list[Array]:
        scores = xp.floats(xp.put(local_scores[block]))
        truth = xp.put(local_truth[block])
        # The probability of the right answer. It is 1 for an unknown entry.
        if are_logits:
            against_truth = xp.where(truth, -scores, scores)
            right = 1 / (1 + xp.exp(xp.clip(against_truth, None, LARGEST_EXPONENT)))
        else:
            right = xp.where(truth, scores, 1 - xp.where(scores == -np.inf, 0.0, scores))
        log_loss = -xp.log(xp.clip(right, EPSILON, 1 - EPSILON))
        return [scores >= cutoffs, xp.sum(log_loss, 1), xp.sum((1 - right) ** 2, 1)]

    decisions, log_loss, brier = by_row(xp, matrix, summarise, runtime)
    if data.unknown is not None:
        decisions = decisions & ~data.unknown
    return ExampleOutcomes(
        truth=data.truth,
        decisions=decisions,
        keys=keys,
        log_loss=log_loss / len(data.classes),
        brier=brier / len(data.classes),
    )


def _raw_outcomes(data: ClassificationData, thresholds: dict[int, float]) -> ExampleOutcomes:
    """Rank scores in their own units as they are. They give no losses and no confidence.

    Where only a threshold can decide, the truth stands in for the decisions until one does.
    """
    scores = _as_stored_floats(data.preds)
    if scores.ndim == 1:
        keys = SortKeys.of_one_score(scores, "signed_raw")
        return ExampleOutcomes(truth=data.truth, decisions=data.truth, keys=keys)
    keys = SortKeys(_with_unknown_last(SpreadRows.of(scores), data.unknown), "raw")
    if data.kind != "multilabel":
        row = _row_terms(NumpyBackend(), scores, data.truth, are_logits=False)
        return ExampleOutcomes(truth=data.truth, decisions=row.top, keys=keys, place=row.place)
    decisions = data.truth
    if thresholds:
        decisions = whole(keys.values) >= _cutoffs(keys, thresholds)
    return ExampleOutcomes(truth=data.truth, decisions=decisions, keys=keys)


def _cutoffs(keys: SortKeys, thresholds: dict[int, float]) -> np.ndarray:
    return np.array([keys.cutoff(value, label) for label, value in thresholds.items()], float)


def _with_unknown_last(scores: SpreadRows, unknown: np.ndarray | None) -> SpreadRows:
    """Score the unknown entries -inf, so that they are ahead of no positive, and add no loss."""
    if unknown is None:
        return scores
    local_scores = np.where(scores.local_part(unknown), -np.inf, scores.host)
    return SpreadRows(local_scores, scores.rows, len(scores), scores.ranks)
