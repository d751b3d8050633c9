"""Lining predictions up with labels: rows by id, columns by name, class names as indices."""

from collections import Counter

import numpy as np

from evalkit.errors import InputError, counted, has_names_error, short_list
from evalkit.io.classes.names import read_names, renaming_warnings
from evalkit.io.keys import column_key
from evalkit.io.names import (
    CLASS_SPELLINGS,
    UNKNOWN,
    are_generic,
    case_folded,
    normalized,
    positions_by_name,
)
from evalkit.io.samples.join import RowJoin
from evalkit.tasks.classification.load.class_names import (
    class_indices,
    implied_classes,
    unify_names,
)
from evalkit.tasks.classification.load.rows.order import shuffled_index_warnings
from evalkit.tasks.classification.load.tables.score_columns import (
    check_score_columns,
    top_confidence_warnings,
)
from evalkit.tasks.classification.load.tags import split_tags
from evalkit.tasks.classification.load.values import (
    AlignedExamples,
    ExampleValues,
    by_name_and_number,
)
from evalkit.tasks.classification.options import ClassifyOptions
from evalkit.warning_codes import ReportWarning, make_warning


def align(
    predictions: ExampleValues,
    labels: ExampleValues,
    names: dict[int, str],
    options: ClassifyOptions,
) -> AlignedExamples:
    """Both sides with their rows in one order, and their classes as indices.

    It maps no class. It only accepts those that --class-map will, though the other side lacks them.
    """
    pred_names = _given_pred_names(predictions, options)
    mapped = options.class_map.words
    warnings = join_rows(predictions, labels)
    if options.multilabel:
        warnings += split_tags(predictions, labels, names or pred_names)
    check_score_columns(predictions, labels, [*names.values(), *pred_names.values(), *mapped])
    if options.scores is None and options.positive is None:
        warnings += top_confidence_warnings(predictions, labels)
    is_joined_by_name = all(s.is_text or s.columns_name_classes for s in (predictions, labels))
    if pred_names:
        _set_aside_columns(predictions)
    elif _columns_need_a_join(predictions, labels, names, mapped):
        pred_names = _set_aside_columns(predictions)
    classes = _order_columns(predictions, labels, names, warnings)
    numbered = classes is not None and all(map(_is_integer, classes))
    if not numbered and not pred_names:
        require_class_order(predictions, labels, names)
    if classes is None and _labels_are_the_names(predictions, labels, names, options):
        labels.values = class_indices(labels, names)
    has_given_order = bool(names) or not (labels.is_text or numbered or labels.columns_name_classes)
    numbers = []
    if labels.is_text or predictions.is_text or numbered:
        warnings += unify_names(predictions, labels, classes or list(names.values()), mapped)
        known = dict(enumerate(classes)) if classes else names
        if not known:
            known, has_given_order = implied_classes(predictions, labels, options)
        sides = [s for s in (predictions, labels) if s.values.ndim == 1 and (s.is_text or numbered)]
        if options.class_map:
            known = _with_mapped_classes(known, sides, None if numbered else mapped)
        for side in sides:
            side.values = class_indices(side, known)
        if numbered and all(map(_is_integer, known.values())):
            numbers = list(map(int, known.values()))
        if not (numbered and names):
            names = known
    roles = (("predictions", predictions), ("labels", labels))
    note = "; ".join(f"{role} from {side.source}" for role, side in roles if side.source)
    return AlignedExamples(
        predictions.values,
        labels.values,
        predictions.path,
        labels.path,
        names or dict(enumerate(classes or ())),
        warnings,
        [note[0].upper() + note[1:]] if note else [],
        labels.ids or predictions.ids,
        labels.index or predictions.index,
        has_given_order,
        is_joined_by_name,
        labels.id_key or predictions.id_key,
        pred_names,
        numbers,
    )


def _given_pred_names(predictions: ExampleValues, options: ClassifyOptions) -> dict[int, str]:
    """Those of --pred-names, which take the place of any names in the file."""
    pred_names = read_names(options.pred_names, "--pred-names")
    if not pred_names:
        return {}
    if predictions.is_text or predictions.is_by_score:
        raise has_names_error(predictions.path)
    columns = predictions.values.shape[1] if predictions.values.ndim == 2 else 1
    if columns not in (1, len(pred_names)):
        problem = f"there are {len(pred_names):,} names, and {columns:,} columns of scores."
        raise InputError(problem, file="--pred-names", fix="Give one name for each column.")
    predictions.names = None
    return pred_names


def _columns_need_a_join(
    predictions: ExampleValues, labels: ExampleValues, names: dict[int, str], mapped: list[str]
) -> bool:
    """Whether the score columns are named for other classes than the truth's list, in part."""
    if labels.is_text or not predictions.columns_name_classes:
        return False
    columns = set(map(case_folded, predictions.columns or ()))
    listed = labels.columns or () if labels.columns_name_classes else names.values()
    true = set(map(case_folded, listed))
    if not true or columns == true:
        return False
    if (columns ^ true).intersection(map(case_folded, mapped)):
        return True
    return bool(columns & true) and not labels.columns_name_classes


def _set_aside_columns(predictions: ExampleValues) -> dict[int, str]:
    """The names of the score columns, which `renumber` then joins to the true classes."""
    columns = predictions.columns or []
    if predictions.values.ndim == 2 and columns and not predictions.columns_name_classes:
        predictions.values = predictions.values[:, np.argsort(list(map(int, columns)))]
    if predictions.values.ndim == 2:
        predictions.columns = None
    return dict(enumerate(columns))


def _with_mapped_classes(
    known: dict[int, str], sides: list[ExampleValues], mapped: list[str] | None
) -> dict[int, str]:
    """`known` with the further classes of these sides that are `mapped`. None stands for all."""
    used = {
        str(value).removesuffix(".0") for side in sides for value in np.unique(side.values).tolist()
    }
    further = sorted(used)
    if mapped is not None:
        is_mapped = positions_by_name(list(dict.fromkeys(mapped)), further, CLASS_SPELLINGS)
        further = [name for name, n in zip(further, is_mapped, strict=True) if n != UNKNOWN]
    positions = positions_by_name(list(known.values()), further, CLASS_SPELLINGS)
    further = [name for name, n in zip(further, positions, strict=True) if n == UNKNOWN]
    return known | dict(enumerate(further, max(known) + 1))


def require_class_order(
    predictions: ExampleValues, labels: ExampleValues, names: dict[int, str]
) -> None:
    """Classes that were listed by score have no order, so numbered labels need --names."""
    own = predictions.columns or []
    has_names = labels.is_text or (labels.values.ndim == 2 and labels.columns)
    if has_names or not predictions.is_by_score:
        return
    if min(positions_by_name(list(names.values()), own, CLASS_SPELLINGS)) < 0:
        raise by_name_and_number(predictions.path, own)


def _is_integer(name: str) -> bool:
    return name.removeprefix("-").isdecimal()


def _labels_are_the_names(
    predictions: ExampleValues,
    labels: ExampleValues,
    names: dict[int, str],
    options: ClassifyOptions,
) -> bool:
    """Whether labels that cannot be indices are all names, as with scikit-learn's `classes_`."""
    has_columns = predictions.values.ndim == 2 and predictions.values.shape[1] == len(names)
    are_numbers = labels.values.ndim == 1 and not labels.is_text
    if not (has_columns and are_numbers and all(map(_is_integer, names.values()))):
        return False
    used = set(np.unique(labels.values).tolist())
    are_indices = used <= {*names, options.ignore_index}
    return not are_indices and used <= set(map(int, names.values()))


def _order_columns(
    predictions: ExampleValues,
    labels: ExampleValues,
    names: dict[int, str],
    warnings: list[ReportWarning],
) -> list[str] | None:
    """Brings both sides' columns into the order of the classes, and gives any names of theirs."""
    tables = [side for side in (labels, predictions) if side.values.ndim == 2]
    if len(tables) == 2:
        _match_columns(predictions, labels, warnings)
    classes = next((side.columns for side in tables if side.columns), None)
    if not classes:
        return None
    are_indices = sorted(classes) == sorted(map(str, range(len(classes))))
    wanted = (
        list(map(str, range(len(classes)))) if are_indices else [names[n] for n in sorted(names)]
    )
    order = positions_by_name(classes, wanted, CLASS_SPELLINGS)
    if sorted(order) != list(range(len(classes))):  # --names does not give their order
        if labels.values.ndim == 2 and labels.columns:
            warnings += renaming_warnings(dict(enumerate(classes)), names)
        return classes
    for side in tables:
        side.values = side.values[:, order]
    return None if are_indices else wanted


def join_rows(predictions: ExampleValues, labels: ExampleValues) -> list[ReportWarning]:
    """Puts the predictions in the order of the labels, and by name if they have both forms."""
    if labels.is_text and predictions.names is not None:
        is_decision = predictions.values.dtype.kind != "f"  # else they are percentages
        if is_decision or np.isin(predictions.names, labels.values).any():
            predictions.values = predictions.names
    ours, theirs, warnings = predictions.ids, labels.ids, list[ReportWarning]()
    if ours is None or theirs is None:
        ours, theirs = (
            _stands_for_ids(a, b) for a, b in ((predictions, labels), (labels, predictions))
        )
    if ours is None or theirs is None:
        if labels.is_folder:
            message = (
                f"{predictions.path} has no file names, so its rows were paired with the files of "
                f"{labels.path} in sorted order, as ImageFolder lists them."
            )
            warnings.append(make_warning("joined_by_order", message, suspect=False))
        return warnings + shuffled_index_warnings(predictions, labels)
    if ours == theirs:
        return []
    for side, ids in ((predictions, ours), (labels, theirs)):
        if repeated := [i for i, count in Counter(ids).items() if count > 1]:
            raise InputError(
                f"ids are repeated ({short_list(repeated, 3)}), so its rows cannot be joined.",
                file=side.path,
                fix="Give each example one row, or choose another --id-key.",
            )
    join = RowJoin(theirs, ours)
    rows = join.position
    if not join.is_one_to_one:
        unpredicted = join.stray_keys()
        unlabelled = [ours[n] for n in join.unnamed_targets()]
        raise InputError(
            f"the ids differ: {counted(len(unpredicted), 'row')} of {labels.path} without a "
            f"prediction ({short_list(unpredicted, 3) or 'none'}), "
            f"and {counted(len(unlabelled), 'row')} of {predictions.path} without a label "
            f"({short_list(unlabelled, 3) or 'none'}).",
            fix="Give the same examples in both files. --id-key chooses the column to join on.",
        )
    predictions.values, predictions.ids = predictions.values[rows], [ours[n] for n in rows]
    return []


def _stands_for_ids(side: ExampleValues, other: ExampleValues) -> list[str] | None:
    """Whether pandas' index serves as the ids.

    It does if the other table has an index too, or if that has real ids and this index is not just
    the row numbers.
    """
    counts_rows = side.index == list(map(str, range(len(side.index or ()))))
    return side.ids or (None if other.ids and counts_rows else side.index)


def _match_columns(
    predictions: ExampleValues, labels: ExampleValues, warnings: list[ReportWarning]
) -> None:
    if not predictions.columns or not labels.columns:
        return
    every = sorted({*predictions.columns, *labels.columns})
    for side, own in ((predictions, predictions.columns), (labels, labels.columns)):
        if side.lists_names:
            padded = np.column_stack([side.values, np.zeros(len(side.values), int)])
            side.values, side.columns = (
                padded[:, [own.index(n) if n in own else -1 for n in every]],
                every,
            )
    ours, theirs = (
        [column_key(normalized(name)) for name in side.columns or ()]
        for side in (predictions, labels)
    )
    if len(set(ours)) < len(ours):
        ours, theirs = predictions.columns, labels.columns
    if set(ours) == set(theirs):
        predictions.values = predictions.values[:, [ours.index(name) for name in theirs]]
    elif set(ours) & set(theirs):
        raise InputError(
            f"the columns differ: only {predictions.path} has "
            f"{short_list(sorted(set(ours) - set(theirs))) or 'none'}, and only "
            f"{labels.path} has {short_list(sorted(set(theirs) - set(ours))) or 'none'}.",
            fix="Choose the classes' columns with --pred-key A,B,... and --label-key A,B,...",
        )
    elif ours != list(map(str, range(len(ours)))):
        message = (
            "The two files' columns have no name in common, so they can be paired only in order. "
            "Give the true name of each score column with --pred-names."
        )
        are_numbered = are_generic(ours) or are_generic(theirs)
        warnings.append(make_warning("names_differ", message, suspect=not are_numbered))
