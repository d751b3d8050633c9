"""Whether a classifier's scores are probabilities, logits, or in units of their own."""

import numpy as np

from evalkit.compute.backend import Array, Backend
from evalkit.compute.score_kinds import SUM_TOLERANCE, is_whole, within_unit_range
from evalkit.compute.spread_rows import Matrix, SpreadRows
from evalkit.errors import InputError
from evalkit.tasks.classification.across_ranks import holds_on_all_ranks
from evalkit.tasks.classification.load.input_checks import LowAndHigh, as_matrix
from evalkit.tasks.classification.load.values import AlignedExamples
from evalkit.tasks.classification.options import ClassifyOptions, ScoreKind
from evalkit.warning_codes import ReportWarning, make_warning

SATURATED = 17  # from this logit on, a float32 probability is 1
MOST_ROUNDING = 0.25  # by which a row of rounded probabilities may miss 1
LEAST_DECIMALS = 2  # of rounded probabilities
DIGIT_TOLERANCE = 1e-3  # in units of the last decimal
QUICK_LOOK_ROWS = 64  # enough to find a fraction in nearly all scores
TOP_K_ROWS = 1000  # checked for being top-k indices


def score_kind(
    scores: Matrix,
    extent: LowAndHigh,
    examples: AlignedExamples,
    options: ClassifyOptions,
    *,
    exclusive: bool,
) -> tuple[ScoreKind, list[ReportWarning]]:
    """Return the kind of the scores, by --scores or else by their values.

    `exclusive` says that each example has exactly one true class.
    """
    low, high = extent
    file = examples.preds_file
    in_unit_range = within_unit_range(low, high)
    if options.scores == "probabilities" and not in_unit_range:
        problem = f"its values run from {low:.4g} to {high:.4g}, so they are not probabilities."
        raise InputError(problem, file=file, fix="Leave --scores out, or pass --scores logits.")
    columns_compete = exclusive and scores.ndim == 2
    kind = kind_of(scores, extent, options, columns_compete)
    if options.scores or options.negate_scores:
        return kind, []
    if not in_unit_range and columns_compete:
        return kind, _top_k_warnings(scores, extent, examples)
    if not in_unit_range:
        return kind, _independent_score_warnings(scores, extent, file)
    if kind == "raw":
        message = (
            f"The scores in {file} lie between 0 and 1, but their rows do not add up to 1. They "
            "are ranked as they are, and log loss, Brier score and ECE are null. --scores logits "
            "or probabilities gives those; --multilabel is for independent classes."
        )
        return kind, [make_warning("scores_do_not_sum", message)]
    if holds_on_all_ranks(_are_whole, as_matrix(scores)):
        message = (
            f"Every score in {file} is 0 or 1. AUROC, average precision, log loss and calibration "
            "say little about such scores. Save the probabilities instead."
        )
        return kind, [make_warning("hard_scores", message)]
    return kind, []


def kind_of(
    scores: Matrix, extent: LowAndHigh, options: ClassifyOptions, columns_compete: bool
) -> ScoreKind:
    """Return the kind alone. With `columns_compete`, a row has the scores of exclusive classes."""
    if options.scores:
        return options.scores
    if options.negate_scores:
        return "raw"
    if within_unit_range(*extent):
        return "raw" if columns_compete and not rows_add_up(scores) else "probabilities"
    return "logits" if columns_compete or extent.low < 0 else "raw"


def _are_whole(scores: SpreadRows) -> bool:
    """Whether this rank's scores are all whole numbers."""
    return is_whole(scores.local[:QUICK_LOOK_ROWS]) and is_whole(scores.local)


def rows_add_up(scores: Matrix) -> bool:
    """Whether each row adds up to 1, within what the rounding of its values explains."""
    matrix = SpreadRows.of(scores)
    sums = matrix.by_row(lambda xp, rows: xp.sum(xp.floats(rows), 1))
    error = np.abs(sums - 1).max()
    if error <= SUM_TOLERANCE:
        return True
    if error > MOST_ROUNDING:
        return False
    # Rounding moves each value by up to half of its last decimal. It explains the error only if
    # the values have no more decimals than this.
    decimals = np.floor(np.log10(scores.shape[1] / 2 / error))
    scale = float(10**decimals)

    def count_finer_values(xp: Backend, rows: Array) -> Array:
        scaled = xp.floats(rows) * scale
        return xp.sum(abs(scaled - scaled.round()) > DIGIT_TOLERANCE, 1)

    return bool(decimals >= LEAST_DECIMALS and not matrix.by_row(count_finer_values).any())


def _top_k_warnings(
    scores: Matrix, extent: LowAndHigh, examples: AlignedExamples
) -> list[ReportWarning]:
    """Warn if each row holds distinct class numbers. Votes and quantised logits would repeat."""
    if scores.dtype.kind == "f" or extent.low < 0:
        return []
    if extent.high >= max(scores.shape[1], 2 * examples.truth.max()):
        return []  # too large for a class number
    if not holds_on_all_ranks(_rows_are_distinct, SpreadRows.of(scores)):
        return []
    message = (
        f"Each row of {examples.preds_file} holds distinct class numbers, as top-k indices "
        "do. If they are, keep the first column. If they are scores, pass --scores logits."
    )
    return [make_warning("integer_scores", message)]


def _rows_are_distinct(scores: SpreadRows) -> bool:
    """Whether none of this rank's first rows holds a value twice."""
    ascending = np.sort(scores.host[:TOP_K_ROWS], axis=1)
    return bool(np.diff(ascending, axis=1).all())


def _independent_score_warnings(
    scores: Matrix, extent: LowAndHigh, file: str
) -> list[ReportWarning]:
    """Warn of scores that go beyond 0 and 1, and each decide one label alone."""
    low, high = extent
    span = f"The scores in {file} run from {low:.4g} to {high:.4g}"
    if low >= 0:
        message = (
            f"{span}. As logits they would call every example positive, so they are read as raw "
            "scores. Accuracy, precision and recall need --threshold, or else --scores logits."
        )
        return [make_warning("raw_scores", message)]
    if max(-low, high) > SATURATED:
        saturated = as_matrix(scores).by_row(lambda xp, rows: xp.sum(abs(rows) > SATURATED, 1))
        if 2 * saturated.sum() > scores.size:
            message = (
                f"{span}. They are read as logits, so most probabilities are 0 or 1. If they are "
                "in units of their own, as anomaly scores are, pass --scores raw."
            )
            return [make_warning("raw_scores", message)]
    return []
