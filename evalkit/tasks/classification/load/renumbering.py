"""--pred-names and --class-map for a classifier. The probabilities of merged classes are added."""

from collections import defaultdict
from collections.abc import Iterable

import numpy as np
from msgspec.structs import replace

from evalkit.compute.score_kinds import is_whole, within_unit_range
from evalkit.compute.spread_rows import whole
from evalkit.errors import InputError, short_list
from evalkit.io.classes.indices import NumberedClasses, renumbered
from evalkit.io.classes.mapping import Renumbering
from evalkit.tasks.classification.load.input_checks import (
    SWAPPED,
    as_indicators,
    as_indices,
    finite_range,
    tidy,
)
from evalkit.tasks.classification.load.score_kind import rows_add_up
from evalkit.tasks.classification.load.values import (
    AlignedExamples,
)
from evalkit.tasks.classification.options import ClassifyOptions


def renumber(examples: AlignedExamples, options: ClassifyOptions) -> AlignedExamples:
    """The aligned examples with their classes mapped, and joined by the predictions' own names."""
    if not options.class_map and not examples.pred_names:
        return examples
    numbers = examples.numbers
    names = examples.names
    if numbers:  # a map speaks of the numbers in the files
        is_numbered = list(names.values()) == list(map(str, numbers))
        names = {} if is_numbered else {numbers[n]: name for n, name in names.items()}
    numbering = NumberedClasses.of(options.class_map, names, examples.pred_names)
    if not any((*numbering.truth, *numbering.predictions)):
        return examples
    if numbers:
        to_numbers = Renumbering(dict(enumerate(numbers)))
        numbering = numbering._replace(
            truth=(to_numbers, *numbering.truth), predictions=(to_numbers, *numbering.predictions)
        )
    labels = tidy(examples.labels, examples.labels_file)
    predictions = tidy(whole(examples.predictions), examples.predictions_file)
    finite_range(predictions, examples.predictions_file)
    examples = replace(examples, predictions=predictions, labels=labels)
    if labels.ndim == 2 and (options.multilabel or (labels.sum(axis=1) != 1).any()):
        return _multilabel(examples, numbering, options) if predictions.ndim == 2 else examples
    labels = (
        as_indicators(labels, examples.labels_file).argmax(axis=1) if labels.ndim == 2 else labels
    )
    if not is_whole(labels):
        as_indices(labels, examples.labels_file, options.ignore_index, SWAPPED)  # it refuses them
    labels = renumbered(labels, numbering.truth, examples.labels_file, [options.ignore_index])
    are_indices = (
        predictions.ndim == 1 and options.scores in (None, "indices") and is_whole(predictions)
    )
    return (_decisions if are_indices else _scores)(
        replace(examples, labels=labels), numbering, options
    )


def _multilabel(
    examples: AlignedExamples, numbering: NumberedClasses, options: ClassifyOptions
) -> AlignedExamples:
    """A merged class has the highest score of its parts. The model's other classes are left out."""
    true = _targets(examples.labels, numbering.truth, examples.labels_file)
    predicted = _targets(examples.predictions, numbering.predictions, examples.predictions_file)
    if unscored := sorted(set(true) - set(predicted)):
        raise _unscored(unscored, numbering.names, examples)
    ids = sorted(set(true))
    others = [numbering.unmatched.get(n, n) for n in sorted(set(predicted) - set(true))]
    note = f"Predicted classes without labels, left out: {short_list(others)}"
    return replace(
        examples,
        predictions=_merged(examples.predictions, predicted, ids, np.maximum),
        labels=_merged_labels(examples.labels, true, ids, options.ignore_index),
        names={n: numbering.names.get(i, str(i)) for n, i in enumerate(ids)},
        notes=[*examples.notes, *([note] if others else [])],
    )


def _decisions(
    examples: AlignedExamples, numbering: NumberedClasses, options: ClassifyOptions
) -> AlignedExamples:
    steps, void = numbering.predictions, [options.ignore_index]
    predictions = renumbered(examples.predictions, steps, examples.predictions_file, void)
    used = np.unique(predictions).tolist()
    names = numbering.names | {n: name for n, name in numbering.unmatched.items() if n in used}
    if options.names is None:  # a name that only the predictions had goes with them
        names = {n: name for n, name in names.items() if n in used or n in examples.labels}
    warnings = [*examples.warnings, *numbering.unmatched_warnings(used)]
    return replace(examples, predictions=predictions, names=names, warnings=warnings)


def _scores(
    examples: AlignedExamples, numbering: NumberedClasses, options: ClassifyOptions
) -> AlignedExamples:
    """The classes are numbered anew from 0, as their columns are."""
    labels = examples.labels
    if (
        not any(numbering.predictions)
        and set(labels.tolist()) <= {0, 1}
        and examples.predictions.ndim == 1
    ):
        return examples  # only the labels moved, and the score is still that of class 1
    scores, join = _score_table(examples.predictions, options)
    predicted = _targets(scores, numbering.predictions, examples.predictions_file)
    ids = sorted(set(predicted))
    is_scored = np.isin(labels, ids)
    if unscored := np.unique(labels[~is_scored & (labels != options.ignore_index)]).tolist():
        raise _unscored(unscored, numbering.names, examples)
    if any(n == options.ignore_index != old for n, old in enumerate(ids)):
        problem = f"--ignore-index {options.ignore_index} is ambiguous once the classes are merged."
        raise InputError(problem, fix="Map that label to -1, and pass --ignore-index -1.")
    merged = _merged(scores, predicted, ids, join)
    known = numbering.names | numbering.unmatched
    names = {n: known.get(i, str(i)) for n, i in enumerate(ids)}
    return replace(
        examples,
        predictions=merged,
        labels=np.where(is_scored, np.searchsorted(ids, labels), labels),
        names=names if known or ids != list(names) else {},
        warnings=[
            *examples.warnings,
            *numbering.unmatched_warnings(np.take(ids, merged.argmax(1)).tolist()),
        ],
    )


def _targets(table: np.ndarray, steps: Iterable[Renumbering], file: str) -> list[int]:
    """The new class of each column."""
    return renumbered(np.arange(table.shape[1]), steps, file).tolist()


def _score_table(scores: np.ndarray, options: ClassifyOptions) -> tuple[np.ndarray, np.ufunc]:
    """The scores with a column for each class, and what joins those of merged classes."""
    kind = options.scores
    if kind is None and options.negate_scores:
        kind = "raw"
    elif kind is None and within_unit_range(scores.min(), scores.max()):
        kind = "probabilities" if scores.ndim == 1 or rows_add_up(scores) else "raw"
    elif kind is None:
        kind = "raw" if scores.ndim == 1 and scores.min() >= 0 else "logits"
    if scores.ndim == 1 and kind == "raw":
        problem = "a single column of raw scores cannot be renumbered."
        raise InputError(problem, fix="Map the labels instead, with --class-map truth:...")
    if scores.ndim == 1:
        first = np.zeros(len(scores)) if kind == "logits" else 1.0 - scores
        scores = np.stack([first, scores], axis=1)
    joins: dict[str, np.ufunc] = {"logits": np.logaddexp, "raw": np.maximum}
    return scores, joins.get(kind, np.add)


def _merged(table: np.ndarray, targets: list[int], ids: list[int], join: np.ufunc) -> np.ndarray:
    """A column for each of `ids`, from the columns with that target."""
    groups = defaultdict(list)
    for column, target in enumerate(targets):
        groups[target].append(column)
    if all(len(groups[n]) == 1 for n in ids):
        return table[:, [groups[n][0] for n in ids]]
    return np.stack([join.reduce(table[:, groups[n]], axis=1, dtype=float) for n in ids], axis=1)


def _merged_labels(
    labels: np.ndarray, targets: list[int], ids: list[int], unknown: int | None
) -> np.ndarray:
    """A merged class is present if any of its parts is, and else unknown if any part is."""
    is_unknown = labels == unknown
    merged = _merged(np.where(is_unknown, 0, labels), targets, ids, np.maximum)
    if not is_unknown.any():
        return merged
    return np.where(
        (merged == 0) & (_merged(is_unknown, targets, ids, np.maximum) > 0), unknown or 0, merged
    )


def _unscored(ids: list[int], names: dict[int, str], examples: AlignedExamples) -> InputError:
    return InputError(
        "none of its columns is for the true classes "
        f"{short_list([names.get(n, n) for n in ids])}.",
        file=examples.predictions_file,
        fix="Check --pred-names, or merge those classes into others with --class-map truth:A=B.",
    )
