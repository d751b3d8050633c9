"""--pred-names and --class-map for a classifier. They apply after both sides are aligned."""

from collections.abc import Iterable

import numpy as np
from msgspec.structs import replace

from evalkit.compute.score_kinds import is_whole
from evalkit.compute.spread_rows import whole
from evalkit.errors import InputError, short_list
from evalkit.io.classes.indices import NumberedClasses, renumbered
from evalkit.io.classes.mapping import Renumbering
from evalkit.tasks.classification.load import input_checks
from evalkit.tasks.classification.load.scores.merging import mergeable_scores, merged_columns
from evalkit.tasks.classification.load.values import AlignedExamples
from evalkit.tasks.classification.options import ClassifyOptions


def renumber(examples: AlignedExamples, options: ClassifyOptions) -> AlignedExamples:
    """Apply --class-map, and join the model's classes to the truth's if it has other names."""
    numbering = _numbering(examples, options)
    if numbering is None:
        return examples
    truth = input_checks.tidy(examples.truth, examples.truth_file)
    preds = input_checks.tidy(whole(examples.preds), examples.preds_file)
    input_checks.finite_range(preds, examples.preds_file)
    examples = replace(examples, preds=preds, truth=truth)

    if truth.ndim == 2 and (options.multilabel or not input_checks.is_one_hot(truth)):
        if preds.ndim != 2:
            return examples  # the shapes are refused later
        return _renumber_multilabel(examples, numbering, options)
    examples = replace(examples, truth=_renumbered_truth(examples, numbering, options))
    if preds.ndim == 1 and options.scores in (None, "indices") and is_whole(preds):
        return _renumber_decisions(examples, numbering, options)
    return _renumber_scores(examples, numbering, options)


def _numbering(examples: AlignedExamples, options: ClassifyOptions) -> NumberedClasses | None:
    """Return the steps from each side's indices to the final ones; None if nothing changes."""
    if not options.class_map and not examples.pred_names:
        return None
    numbering = NumberedClasses.of(
        options.class_map, _names_by_number(examples), examples.pred_names
    )
    if not any(numbering.truth) and not any(numbering.preds):
        return None
    if not examples.numbers:
        return numbering
    to_numbers = Renumbering(dict(enumerate(examples.numbers)))
    return numbering._replace(
        truth=(to_numbers, *numbering.truth), preds=(to_numbers, *numbering.preds)
    )


def _names_by_number(examples: AlignedExamples) -> dict[int, str]:
    """Return the class names by the numbers in the files, which are what a map refers to."""
    if not examples.numbers:
        return examples.names
    if list(examples.names.values()) == list(map(str, examples.numbers)):
        return {}
    return {examples.numbers[n]: name for n, name in examples.names.items()}


def _renumbered_truth(
    examples: AlignedExamples, numbering: NumberedClasses, options: ClassifyOptions
) -> np.ndarray:
    """Return the new class of each example, from its index or its one-hot row."""
    truth = examples.truth
    file = examples.truth_file
    if truth.ndim == 2:
        truth = input_checks.as_indicators(truth, file).argmax(axis=1)
    if not is_whole(truth):
        input_checks.as_indices(truth, file, options.ignore_index, input_checks.SWAPPED)  # raises
    return renumbered(truth, numbering.truth, file, void=[options.ignore_index])


def _renumber_multilabel(
    examples: AlignedExamples, numbering: NumberedClasses, options: ClassifyOptions
) -> AlignedExamples:
    """A merged class has the highest score of its parts. The model's other classes are left out."""
    truth_targets = _column_targets(examples.truth, numbering.truth, examples.truth_file)
    pred_targets = _column_targets(examples.preds, numbering.preds, examples.preds_file)
    unscored = sorted(set(truth_targets) - set(pred_targets))
    if unscored:
        raise _unscored_error(unscored, numbering.names, examples)
    ids = sorted(set(truth_targets))
    unlabelled = [numbering.unmatched.get(n, n) for n in sorted(set(pred_targets) - set(ids))]
    notes = list(examples.notes)
    if unlabelled:
        notes.append(f"Predicted classes without labels, left out: {short_list(unlabelled)}")
    return replace(
        examples,
        preds=merged_columns(examples.preds, pred_targets, ids, np.maximum),
        truth=_merged_truth(examples.truth, truth_targets, ids, options.ignore_index),
        names=_names_by_position(ids, numbering.names),
        notes=notes,
    )


def _merged_truth(
    truth: np.ndarray, targets: list[int], ids: list[int], unknown: int | None
) -> np.ndarray:
    """A merged class is present if any of its parts is, and else unknown if any part is."""
    is_unknown = truth == unknown
    merged = merged_columns(np.where(is_unknown, 0, truth), targets, ids, np.maximum)
    if unknown is None or not is_unknown.any():
        return merged
    has_unknown_part = merged_columns(is_unknown, targets, ids, np.maximum) > 0
    return np.where((merged == 0) & has_unknown_part, unknown, merged)


def _renumber_decisions(
    examples: AlignedExamples, numbering: NumberedClasses, options: ClassifyOptions
) -> AlignedExamples:
    preds = renumbered(
        examples.preds, numbering.preds, examples.preds_file, void=[options.ignore_index]
    )
    predicted = np.unique(preds).tolist()
    strays = {n: name for n, name in numbering.unmatched.items() if n in predicted}
    names = numbering.names | strays
    if options.names is None:  # drop the names of classes that the map has emptied
        names = {n: name for n, name in names.items() if n in predicted or n in examples.truth}
    warnings = examples.warnings + numbering.unmatched_warnings(predicted)
    return replace(examples, preds=preds, names=names, warnings=warnings)


def _renumber_scores(
    examples: AlignedExamples, numbering: NumberedClasses, options: ClassifyOptions
) -> AlignedExamples:
    """Merge and reorder the columns. The classes are then numbered from 0, as their columns are."""
    truth = examples.truth
    ignored = options.ignore_index
    if not any(numbering.preds) and examples.preds.ndim == 1 and np.isin(truth, (0, 1)).all():
        return examples  # only the labels moved, and the score is still that of class 1

    scores, merge = mergeable_scores(examples.preds, options)
    targets = _column_targets(scores, numbering.preds, examples.preds_file)
    ids = sorted(set(targets))
    is_scored = np.isin(truth, ids)
    unscored = np.unique(truth[~is_scored & (truth != ignored)]).tolist()
    if unscored:
        raise _unscored_error(unscored, numbering.names, examples)
    if any(position == ignored and class_id != ignored for position, class_id in enumerate(ids)):
        problem = f"--ignore-index {ignored} is ambiguous once the classes are merged."
        raise InputError(problem, fix="Map that label to -1, and pass --ignore-index -1.")

    merged = merged_columns(scores, targets, ids, merge)
    known_names = numbering.names | numbering.unmatched
    needs_names = bool(known_names) or ids != list(range(len(ids)))
    predicted = np.take(ids, merged.argmax(axis=1)).tolist()
    return replace(
        examples,
        preds=merged,
        truth=np.where(is_scored, np.searchsorted(ids, truth), truth),
        names=_names_by_position(ids, known_names) if needs_names else {},
        warnings=examples.warnings + numbering.unmatched_warnings(predicted),
    )


def _column_targets(table: np.ndarray, steps: Iterable[Renumbering], file: str) -> list[int]:
    """Return the new class of each column."""
    return renumbered(np.arange(table.shape[1]), steps, file).tolist()


def _names_by_position(ids: list[int], names: dict[int, str]) -> dict[int, str]:
    """Name the columns that hold these classes. A class without a name is called by its id."""
    return {position: names.get(class_id, str(class_id)) for position, class_id in enumerate(ids)}


def _unscored_error(ids: list[int], names: dict[int, str], examples: AlignedExamples) -> InputError:
    listed = short_list([names.get(n, n) for n in ids])
    return InputError(
        f"none of its columns is for the true classes {listed}.",
        file=examples.preds_file,
        fix="Check --pred-names, or merge those classes into others with --class-map truth:A=B.",
    )
