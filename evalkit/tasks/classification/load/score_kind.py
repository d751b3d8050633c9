"""Whether a classifier's scores are probabilities, logits, or in units of their own."""

import numpy as np

from evalkit.compute.backend import Array, Backend
from evalkit.compute.score_kinds import SUM_TOLERANCE, is_whole, within_unit_range
from evalkit.compute.spread_rows import Matrix, SpreadRows
from evalkit.errors import InputError
from evalkit.tasks.classification.load.input_checks import as_matrix
from evalkit.tasks.classification.load.values import AlignedExamples
from evalkit.tasks.classification.options import ClassifyOptions, ScoreKind
from evalkit.warning_codes import ReportWarning, make_warning

SATURATED = 17  # from this logit on, a float32 probability is 1
MOST_ROUNDING = 0.25  # by which a row of rounded probabilities may miss 1
Extent = tuple[float, float]  # the lowest and the highest score


def score_kind(
    scores: Matrix,
    extent: Extent,
    exclusive: bool,
    examples: AlignedExamples,
    options: ClassifyOptions,
) -> tuple[ScoreKind, list[ReportWarning]]:
    """The kind of the scores, by --scores or by their values. `exclusive`: one class is right."""
    low, high = extent
    file = examples.predictions_file
    in_range = within_unit_range(low, high)
    if options.scores == "probabilities" and not in_range:
        problem = f"its values run from {low:.4g} to {high:.4g}, so they are not probabilities."
        raise InputError(problem, file=file, fix="Leave --scores out, or pass --scores logits.")
    if options.scores:
        return options.scores, []
    if options.negate_scores:
        return "raw", []
    compete = exclusive and scores.ndim == 2
    if not in_range and compete:
        return "logits", _rank_list_warnings(scores, extent, examples)
    if not in_range:
        return _single_score_kind(scores, extent, file)
    if compete and not rows_add_up(scores):
        message = (
            f"The scores in {file} lie between 0 and 1, but their rows do not add up to 1. They "
            "are ranked as they are, and log loss, Brier score and ECE are null. --scores logits "
            "or probabilities gives those; --multilabel is for independent classes."
        )
        return "raw", [make_warning("scores_do_not_sum", message)]
    matrix = as_matrix(scores)
    if all(matrix.ranks.gather("whole", is_whole(matrix.own[:64]) and is_whole(matrix.own))):
        message = (
            f"Every score in {file} is 0 or 1. AUROC, average precision, log loss and calibration "
            "say little about such scores. Save the probabilities instead."
        )
        return "probabilities", [make_warning("hard_scores", message)]
    return "probabilities", []


def rows_add_up(scores: Matrix) -> bool:
    """Whether each row adds up to 1, within what the rounding of its values explains."""
    matrix = SpreadRows.of(scores)
    error = np.abs(matrix.by_row(lambda xp, rows: xp.sum(xp.floats(rows), 1)) - 1).max()
    if error <= SUM_TOLERANCE or error > MOST_ROUNDING:
        return bool(error <= SUM_TOLERANCE)
    # Values with this many decimals could be off by so much together.
    scale = 10 ** np.floor(np.log10(scores.shape[1] / 2 / error))

    def further_digits(xp: Backend, rows: Array) -> Array:
        scaled = xp.floats(rows) * float(scale)
        return xp.sum(abs(scaled - scaled.round()) > 1e-3, 1)

    return bool(scale >= 100 and not matrix.by_row(further_digits).any())


def _rank_list_warnings(
    scores: Matrix, extent: Extent, examples: AlignedExamples
) -> list[ReportWarning]:
    """Top-k indices are distinct class numbers. Votes and quantised logits are not."""
    low, high = extent
    if (
        scores.dtype.kind == "f"
        or low < 0
        or high >= max(scores.shape[1], 2 * examples.labels.max())
    ):
        return []
    matrix = SpreadRows.of(scores)
    are_distinct = bool(np.diff(np.sort(matrix.host[:1000], axis=1), axis=1).all())
    if not all(matrix.ranks.gather("distinct", are_distinct)):
        return []
    message = (
        f"Each row of {examples.predictions_file} holds distinct class numbers, as top-k indices "
        "do. If they are, keep the first column. If they are scores, pass --scores logits."
    )
    return [make_warning("integer_scores", message)]


def _single_score_kind(
    scores: Matrix, extent: Extent, file: str
) -> tuple[ScoreKind, list[ReportWarning]]:
    """For scores beyond 0 and 1 that each decide one label. A logit does so by its sign."""
    low, high = extent
    span = f"The scores in {file} run from {low:.4g} to {high:.4g}"
    if low >= 0:
        message = (
            f"{span}. As logits they would call every example positive, so they are read as raw "
            "scores. Accuracy, precision and recall need --threshold, or else --scores logits."
        )
        return "raw", [make_warning("raw_scores", message)]
    if max(-low, high) > SATURATED:
        large = as_matrix(scores).by_row(lambda xp, rows: xp.sum(abs(rows) > SATURATED, 1))
        if 2 * large.sum() > scores.size:
            message = (
                f"{span}. They are read as logits, so most probabilities are 0 or 1. If they are "
                "in units of their own, as anomaly scores are, pass --scores raw."
            )
            return "logits", [make_warning("raw_scores", message)]
    return "logits", []
