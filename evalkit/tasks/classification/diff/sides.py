"""What one classifier's outputs are: which classes it has, and what kind of scores."""

from typing import NamedTuple

import numpy as np

from evalkit.analysis.agreement.classes import SideClasses
from evalkit.compute.score_kinds import is_whole, within_unit_range
from evalkit.errors import InputError, counted
from evalkit.io.classes.table import Classes
from evalkit.io.names import CLASS_SPELLINGS, positions_by_name, usual_spellings
from evalkit.tasks.classification.diff.options import ClassifierDiffOptions
from evalkit.tasks.classification.load import input_checks
from evalkit.tasks.classification.load.classes.positive import positive_by_name
from evalkit.tasks.classification.load.classes.tags import joined_tags_warnings, split_tags
from evalkit.tasks.classification.load.scores.columns import top_confidence_warnings
from evalkit.tasks.classification.load.scores.kind import rows_add_up, score_kind
from evalkit.tasks.classification.load.tables.headings import HEADINGS, role_key
from evalkit.tasks.classification.load.values import (
    AlignedExamples,
    ExampleValues,
    as_name,
    index_names,
)
from evalkit.tasks.classification.options import ScoreKind
from evalkit.tasks.classification.scoring.thresholds import DEFAULT_THRESHOLD
from evalkit.warning_codes import ReportWarning


class ClassifierSide(NamedTuple):
    """One model's checked outputs."""

    classes: SideClasses
    kind: ScoreKind
    # Indices: (n,) positions in `classes`. Scores: (n, classes), or (n,) for the second of two.
    values: np.ndarray
    warnings: list[ReportWarning]


def interpret_sides(
    reference: ExampleValues,
    other: ExampleValues,
    names: dict[int, str],
    options: ClassifierDiffOptions,
) -> tuple[ClassifierSide, ClassifierSide]:
    """Work out what each side holds. `names` are those of --names."""
    tag_warnings = []
    if options.multilabel:
        tag_warnings = split_tags(other, reference, names)
    else:
        _refuse_independent_scores([reference, other], options)
        _refuse_possible_map(reference, other, options)
    first = _interpret(reference, other, options)
    second = _interpret(other, reference, options)
    return first, second._replace(warnings=second.warnings + tag_warnings)


def _interpret(
    side: ExampleValues, opposite: ExampleValues, options: ClassifierDiffOptions
) -> ClassifierSide:
    if options.multilabel and side.values.ndim == 1:
        problem = "it has one value for each example, and --multilabel needs one for each class."
        raise InputError(problem, file=side.path, fix="Leave --multilabel out.")
    if _holds_decisions(side, options):
        _refuse_possible_logits(side, options)
        return _of_decisions(side)
    if options.scores == "indices":
        problem = f"there must be one class for each example, but its shape is {side.values.shape}."
        raise InputError(problem, file=side.path, fix="Leave --scores out.")

    values = side.values
    warnings = []
    if values.ndim == 1:
        classes = _two_classes(side, opposite, options)
        if options.scores is None and options.positive is None:
            both_classes = ExampleValues(side.path, np.arange(2))
            warnings += top_confidence_warnings(side, both_classes)
    else:
        classes = _column_classes(side)
    extent = input_checks.finite_range(values, side.path)
    # Without labels, the highest value stands for the highest class number.
    examples = AlignedExamples(values, np.array([extent.high]), side.path)
    kind, kind_warnings = score_kind(
        values, extent, examples, options.for_one_side(), exclusive=not options.multilabel
    )
    # The others are about metrics that need labels.
    warnings += [warning for warning in kind_warnings if warning.asks]
    if kind == "logits" and values.dtype.kind != "f" and options.scores is None:
        kind = "raw"  # quantised logits have a scale of their own
    return ClassifierSide(classes, kind, values, warnings)


def _holds_decisions(side: ExampleValues, options: ClassifierDiffOptions) -> bool:
    if side.values.ndim != 1:
        return False
    if side.is_text or options.scores == "indices":
        return True
    return options.scores is None and is_whole(side.values)


def _refuse_possible_logits(side: ExampleValues, options: ClassifierDiffOptions) -> None:
    """Ask about negative whole numbers, unless they are the usual -1 or the padding -100."""
    if side.is_text or options.scores:
        return
    unusual = side.values[(side.values < -1) & (side.values != -100)]
    if len(unusual):
        raise InputError(
            f"its whole numbers, such as {int(unusual[0])}, may be classes or quantised logits.",
            file=side.path,
            fix="Pass --scores indices for classes, or --scores logits.",
        )


def _of_decisions(side: ExampleValues) -> ClassifierSide:
    """A side with a class for each example. Its classes are just those that occur."""
    if not side.is_text and not is_whole(side.values):
        raise InputError("it holds fractions.", file=side.path, fix="Leave --scores out.")
    distinct, codes, counts = np.unique(side.values, return_inverse=True, return_counts=True)
    if not side.is_text:
        numbers = [int(value) for value in distinct.tolist()]
        table = Classes(list(numbers), list(map(str, numbers)))
        return ClassifierSide(SideClasses(table, side.path, False), "indices", codes, [])

    written = [as_name(value) for value in distinct.tolist()]
    uses = dict(zip(written, counts.tolist(), strict=True))
    usual, warnings = usual_spellings(uses, f"the classes of {side.path}")
    names = sorted(set(usual.values()))
    position_of = {name: position for position, name in enumerate(names)}
    labels = np.array([position_of[usual[name]] for name in written])[codes]
    classes = SideClasses.of_names(names, side.path, is_complete=False, in_order=False)
    return ClassifierSide(classes, "indices", labels, warnings + joined_tags_warnings(names))


def _column_classes(side: ExampleValues) -> SideClasses:
    names = side.class_columns or index_names(side.values.shape[1])
    return SideClasses.of_names(names, side.path, is_complete=True, in_order=not side.is_by_score)


def _two_classes(
    side: ExampleValues, opposite: ExampleValues, options: ClassifierDiffOptions
) -> SideClasses:
    """The classes of a single score, which is that of the second.

    They have only numbers, unless the opposite side names them.
    """
    names = opposite.class_columns
    if opposite.is_text:
        names = np.unique(opposite.values).tolist()
    elif not opposite.columns_name_classes:
        _refuse_scores_of_two_classes(side, opposite, options)
        return SideClasses.of_names(index_names(2), side.path, is_complete=True, in_order=True)

    if len(names) != 2:
        raise InputError(
            f"it has one score for each example, and {opposite.path} has "
            f"{counted(len(names), 'class')}.",
            file=side.path,
            fix="Save a score for each class, or the predicted class.",
        )
    scored = options.positive or _scored_class(side)
    (positive,) = positions_by_name(names, [scored], CLASS_SPELLINGS)
    if positive < 0:
        by_meaning = None if options.positive else positive_by_name(names)
        if by_meaning is None:
            problem = f"nothing says whether its score is that of {names[0]} or of {names[1]}."
            raise InputError(problem, file=side.path, fix="Name the class with --positive.")
        positive = by_meaning
    ordered = [names[1 - positive], names[positive]]
    return SideClasses.of_names(ordered, side.path, is_complete=True, in_order=True)


def _scored_class(side: ExampleValues) -> str | None:
    """The class that a single column of scores is named for, as in prob_dog."""
    if side.values.ndim != 1 or not side.columns or is_whole(side.values):
        return None
    heading = side.columns[0]
    if heading == "0":  # the reader has turned it into the score of class 1
        return "1"
    return None if role_key(heading) in HEADINGS else heading


def _refuse_scores_of_two_classes(
    side: ExampleValues, opposite: ExampleValues, options: ClassifierDiffOptions
) -> None:
    """prob_cat beside prob_dog could be the same score, or one minus the other."""
    scored = [_scored_class(side), _scored_class(opposite)]
    if None in scored or options.positive:
        return
    if positions_by_name(scored[:1], scored[1:], CLASS_SPELLINGS)[0] < 0:
        raise InputError(
            f"{side.path} has the score of {scored[0]}, and {opposite.path} that of {scored[1]}.",
            fix="Save the same class's score in both. If they are, name it with --positive.",
        )


def _refuse_independent_scores(sides: list[ExampleValues], options: ClassifierDiffOptions) -> None:
    """Ask about rows in which several classes reach one half. Top classes could hide a change."""
    if options.scores or not all(side.values.ndim == 2 for side in sides):
        return
    if not all(within_unit_range(side.values.min(), side.values.max()) for side in sides):
        return
    if any(rows_add_up(side.values) for side in sides):
        return
    for side in sides:
        rows = int(((side.values >= DEFAULT_THRESHOLD).sum(axis=1) > 1).sum())
        if rows:
            raise InputError(
                f"its rows do not add up to 1, and several classes reach 0.5 in {rows:,} of them.",
                file=side.path,
                fix="To compare each class's decision, pass --multilabel. To compare the top "
                "class, pass --scores raw.",
            )


def _refuse_possible_map(
    reference: ExampleValues, other: ExampleValues, options: ClassifierDiffOptions
) -> None:
    """Ask about two plain matrices of whole numbers, unless they are negative or one-hot."""
    values = reference.values
    if options.scores or reference.columns or values.ndim != 2 or other.values.ndim != 2:
        return
    if values.min() < 0 or not (is_whole(values) and is_whole(other.values)):
        return
    if not input_checks.is_one_hot(values):
        raise InputError(
            f"its whole numbers, in the shape {values.shape}, may be scores or one label map.",
            file=reference.path,
            fix="Pass --scores raw for a score for each class, or else --label-maps. Of top-k "
            "indices, keep the first column.",
        )
