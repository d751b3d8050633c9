"""From scores to one row of outcomes for each example."""

from collections.abc import Callable

import numpy as np
from msgspec import Struct

from evalkit import _native
from evalkit.compute.arrays import even_blocks
from evalkit.compute.backend import Array, Backend, NumpyBackend
from evalkit.compute.runtime import Runtime
from evalkit.compute.spread_rows import SpreadRows, whole
from evalkit.errors import InputError
from evalkit.tasks.classification.data import ClassificationData
from evalkit.tasks.classification.options import ClassifyOptions
from evalkit.tasks.classification.ranking import Positives, SortKeys, suits_native_core

EPSILON = float(np.finfo(np.float64).eps)
STEADY_BITS = 42


class ExampleOutcomes(Struct, kw_only=True):
    """Each array has a row for each example. What the input cannot tell is None."""

    labels: np.ndarray  # (n,) positions; multi-label: (n, classes) booleans
    predicted: np.ndarray  # the same shape
    flagged: dict[int, np.ndarray] = {}  # one-vs-rest decisions of classes with own thresholds
    keys: SortKeys | None = None
    positives: Positives | None = None
    log_loss: np.ndarray | None = None
    brier: np.ndarray | None = None
    place: np.ndarray | None = None  # of the true class: 0 if it has the top score
    confidence: np.ndarray | None = None  # the top probability
    top_is_right: np.ndarray | None = None


def find_outcomes(
    xp: Backend, problem: ClassificationData, options: ClassifyOptions, runtime: Runtime
) -> ExampleOutcomes:
    if problem.scores == "indices":
        return ExampleOutcomes(labels=problem.labels, predicted=whole(problem.predictions))
    thresholds = class_thresholds(problem, options)
    if problem.scores == "raw":
        outcomes = _raw(problem, thresholds)
    elif problem.kind == "multilabel":
        outcomes = _independent(xp, problem, thresholds, runtime)
    else:
        outcomes = _exclusive(xp, problem, runtime)
    if thresholds and problem.kind != "multilabel":
        _apply_thresholds(outcomes, thresholds)
    assert outcomes.keys is not None
    outcomes.positives = Positives.of(outcomes.keys, problem.labels)
    return outcomes


def class_thresholds(problem: ClassificationData, options: ClassifyOptions) -> dict[int, float]:
    """The threshold of each class that has one, by position."""
    own = {problem.classes.find(c, "--threshold"): t for c, t in options.threshold.classes.items()}
    if not problem.decides:
        return {}
    if problem.kind == "multilabel":
        is_partial = options.threshold.overall is None and len(own) < len(problem.classes)
        if is_partial and problem.scores == "raw":
            fix = "Add --threshold VALUE for the other classes."
            raise InputError("raw scores have no default threshold.", fix=fix)
        default = 0.5 if options.threshold.overall is None else options.threshold.overall
        return dict.fromkeys(range(len(problem.classes)), default) | own
    if options.threshold.overall is None:
        return own
    if own:
        raise InputError("a binary task has one --threshold.", fix="Give VALUE or CLASS=VALUE.")
    if problem.positive is not None:
        return {problem.positive: options.threshold.overall}
    raise InputError(
        f"--threshold is for the positive class, and nothing says whether that is "
        f"{' or '.join(problem.classes.names)}.",
        fix="Pass --positive CLASS, or write --threshold CLASS=VALUE.",
    )


def _by_row(
    xp: Backend, scores: SpreadRows, work: Callable[[slice], list[Array]], runtime: Runtime
) -> list[np.ndarray]:
    """Columns with a row for each example, from work on blocks of this rank's rows."""
    blocks = even_blocks(len(scores.own), 2 * xp.block_size // scores.shape[1])
    done = xp.map(lambda block: list(map(xp.get, work(block))), blocks)
    parts = zip(*runtime.track("Scoring", done, len(blocks)), strict=True)
    return scores.for_all_rows(*map(np.concatenate, parts))


def _exclusive(xp: Backend, problem: ClassificationData, runtime: Runtime) -> ExampleOutcomes:
    stored, logits = problem.predictions, problem.scores == "logits"
    if stored.ndim == 1:
        single = whole(stored).astype(np.float64)
        scores = SpreadRows.of(
            np.stack([np.zeros_like(single) if logits else 1 - single, single], 1)
        )
    else:
        scores = SpreadRows.of(stored)
    own, labels = scores.own_for(xp), scores.own_part(problem.labels)

    def summarise(block: slice) -> list[Array]:
        *facts, terms = _row_terms(xp, own[block], labels[block], logits)
        terms = xp.exp(terms) if logits else terms
        total = xp.sum(terms, 1)
        terms *= terms
        return [*facts, total, xp.sum(terms, 1)]

    top, place, peak, true, rest, squares = _by_row(xp, scores, summarise, runtime)
    if stored.ndim == 1:
        top = (whole(stored) >= (0 if logits else 0.5)).astype(np.int64)
    if logits:
        rest = _steady(rest)
        keys = SortKeys(scores, "log_probability", (peak, np.log1p(rest)))
        true, peak, squares = (
            np.exp(true - peak) / (1 + rest),
            1 / (1 + rest),
            (1 + squares) / (1 + rest) ** 2,
        )
    else:
        keys = SortKeys(scores, "probability")
    if scores.shape[1] == 2 and (logits or stored.ndim == 1):
        pair = whole(scores)
        signed = pair[:, 1].astype(np.float64) - (pair[:, 0] if logits else 0)
        if not logits and stored.dtype.kind == "f":
            signed = whole(stored)  # thresholds are compared at the precision that was stored
        keys = SortKeys(_both_signs(signed), "log_odds" if logits else "signed")
    return ExampleOutcomes(
        labels=problem.labels,
        predicted=top,
        keys=keys,
        log_loss=-np.log(np.clip(true, EPSILON, 1 - EPSILON)),
        # scikit-learn halves the binary score, so that it equals the one-column form.
        brier=np.maximum(squares - 2 * true + 1, 0) / (2 if scores.shape[1] == 2 else 1),
        place=place,
        confidence=peak,
        top_is_right=top == problem.labels,
    )


def _both_signs(scores: np.ndarray) -> SpreadRows:
    return SpreadRows.of(np.stack([-scores, scores], axis=1))


def _raw(problem: ClassificationData, thresholds: dict[int, float]) -> ExampleOutcomes:
    """Scores in their own units are ranked as they are. They give no losses and no confidence."""
    scores, labels = whole(problem.predictions), problem.labels
    scores = scores if scores.dtype.kind == "f" else scores.astype(np.float64)
    if scores.ndim == 1:
        keys = SortKeys(_both_signs(scores), "signed_raw")
    else:
        keys = SortKeys(_unknown_last(SpreadRows.of(scores), problem.unknown), "raw")
    outcomes = ExampleOutcomes(labels=labels, predicted=labels, keys=keys)  # so far no mistakes
    if problem.kind == "multilabel":
        if thresholds:
            cutoffs = np.array([keys.cutoff(t, label) for label, t in thresholds.items()])
            outcomes.predicted = whole(keys.values) >= cutoffs
        return outcomes
    if scores.ndim == 2:
        outcomes.predicted, outcomes.place, *_ = _row_terms(NumpyBackend(), scores, labels, False)
    return outcomes


def _unknown_last(scores: SpreadRows, unknown: np.ndarray | None) -> SpreadRows:
    """Ranked last, an unknown entry is ahead of no positive, and adds nothing to the losses."""
    if unknown is None:
        return scores
    own = np.where(scores.own_part(unknown), -np.inf, scores.host)
    return SpreadRows(own, scores.rows, len(scores), scores.ranks)


def _row_terms(xp: Backend, values: Array, labels: Array, logits: bool) -> tuple[Array, ...]:
    """Per row: the top class, the true class's place, the top and the true score, and the scores.

    The top logit is subtracted from the others and set to -inf. If it were added as exp(0), a
    confident row's other terms would be lost to rounding.
    """
    if xp.native and suits_native_core(values):
        return _native.kernels.summarise_rows(values, labels, logits)
    scores, labels = xp.floats(xp.put(values)), xp.put(labels)
    row = xp.arange(len(scores))
    top = xp.argmax(scores, 1)
    peak, true = scores[row, top], scores[row, labels]
    place = xp.sum(scores >= true[:, None], 1) - 1
    if (scores == true[:, None]).sum() > len(scores):  # scikit-learn puts the later class first
        earlier = xp.arange(scores.shape[1]) < labels[:, None]
        place -= xp.sum((scores == true[:, None]) & earlier, 1)
    if logits:
        scores -= peak[:, None]
        scores[row, top] = -np.inf
    return top, place, peak, true, scores


def _steady(sums: np.ndarray) -> np.ndarray:
    """Without the last bits, which depend on the order of adding and would break true ties."""
    mantissa, exponent = np.frexp(sums)
    return np.ldexp(np.round(np.ldexp(mantissa, STEADY_BITS)), exponent - STEADY_BITS)


def _apply_thresholds(outcomes: ExampleOutcomes, thresholds: dict[int, float]) -> None:
    """A class with a threshold is predicted if it reaches it; else the best of the others is."""
    keys, host = outcomes.keys, NumpyBackend()
    assert keys is not None
    for label, threshold in thresholds.items():
        column = keys.columns(slice(label, label + 1))[0]
        outcomes.flagged[label] = column >= keys.cutoff(threshold, label)
    flagged = {label: keys.values.own_part(flags) for label, flags in outcomes.flagged.items()}

    def decide(block: slice) -> list[Array]:
        scores = keys.values.host[block].astype(np.float64)
        if keys.scale == "signed":
            scores[:, 0] += 1
        standing = np.ones(
            scores.shape, np.int8
        )  # 2: reached its threshold; 1: has none; 0: missed
        for label, flags in flagged.items():
            standing[:, label] = 2 * flags[block]
        scores[standing < standing.max(axis=1, keepdims=True)] = -np.inf
        return [scores.argmax(axis=1)]

    (outcomes.predicted,) = _by_row(host, keys.values, decide, Runtime())


def _independent(
    xp: Backend, problem: ClassificationData, thresholds: dict[int, float], runtime: Runtime
) -> ExampleOutcomes:
    logits = problem.scores == "logits"
    matrix = _unknown_last(SpreadRows.of(problem.predictions), problem.unknown)
    keys = SortKeys(matrix, "log_odds" if logits else "probability")
    own, true = matrix.own_for(xp), matrix.own_part(problem.labels)
    cutoffs = xp.put(np.array([keys.cutoff(t, label) for label, t in thresholds.items()], float))

    def summarise(block: slice) -> list[Array]:
        scores, labels = xp.floats(xp.put(own[block])), xp.put(true[block])
        if logits:
            right = 1 / (1 + xp.exp(xp.clip(xp.where(labels, -scores, scores), None, 700.0)))
        else:
            right = xp.where(labels, scores, 1 - xp.where(scores == -np.inf, 0.0, scores))
        loss = -xp.log(xp.clip(right, EPSILON, 1 - EPSILON))
        return [scores >= cutoffs, xp.sum(loss, 1), xp.sum((1 - right) ** 2, 1)]

    predicted, loss, brier = _by_row(xp, matrix, summarise, runtime)
    columns = len(problem.classes)
    return ExampleOutcomes(
        labels=problem.labels,
        predicted=predicted if problem.unknown is None else predicted & ~problem.unknown,
        keys=keys,
        log_loss=loss / columns,
        brier=brier / columns,
    )
