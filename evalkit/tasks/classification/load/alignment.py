"""Lining predictions up with labels: rows by id, columns by name, class names as indices."""

from collections import Counter

import numpy as np

from evalkit.errors import InputError, counted, short_list
from evalkit.io.keys import column_key
from evalkit.io.names import CLASS_SPELLINGS, ID_SPELLINGS, positions_by_name
from evalkit.tasks.classification.load.values import AlignedExamples, ExampleValues
from evalkit.warning_codes import ReportWarning, make_warning

NO_AND_YES = (("no", "yes"), ("negative", "positive"), ("neg", "pos"), ("n", "y"))


def align(
    predictions: ExampleValues, labels: ExampleValues, names: dict[int, str], positive: str | None
) -> AlignedExamples:
    warnings: list[ReportWarning] = []
    if _is_text(labels) and predictions.names is not None:
        predictions.values = predictions.names
    _join_rows(predictions, labels, warnings)
    warnings += _header_warnings(predictions, labels)
    chosen = [
        f"{role} from {side.source}"
        for role, side in (("Predictions", predictions), ("labels", labels))
        if side.source
    ]
    if predictions.values.ndim == 2 and labels.values.ndim == 2:
        _match_columns(predictions, labels, warnings)
        classes = labels.columns or predictions.columns
    else:
        classes = next(
            (
                side.columns
                for side in (predictions, labels)
                if side.values.ndim == 2 and side.columns
            ),
            None,
        )
    if classes and sorted(classes) == sorted(
        map(str, range(len(classes)))
    ):  # indices, in any order
        order = np.argsort(list(map(int, classes)))
        for side in (predictions, labels):
            side.values = side.values[:, order] if side.values.ndim == 2 else side.values
        classes = None
    if classes and names and set(names.values()) == set(classes):  # --names gives their indices
        order = np.array([classes.index(names[n]) for n in sorted(names)])
        for side in (predictions, labels):
            side.values = side.values[:, order] if side.values.ndim == 2 else side.values
        classes = [classes[n] for n in order]
    numbered = classes is not None and all(name.isdecimal() for name in classes)
    if _is_text(labels) or _is_text(predictions) or numbered:
        known = (
            dict(enumerate(classes))
            if classes
            else names or _implied_classes(predictions, labels, positive)
        )
        for side in (predictions, labels):
            if side.values.ndim == 1 and (_is_text(side) or numbered):
                side.values = _indices(side, known)
        names = names if numbered and names else known
    return AlignedExamples(
        predictions.values,
        labels.values,
        predictions.path,
        labels.path,
        names or dict(enumerate(classes or ())),
        warnings,
        [note[0].upper() + note[1:]] if (note := "; ".join(chosen)) else [],
        labels.ids or predictions.ids,
        labels.index or predictions.index,
    )


def _header_warnings(*sides: ExampleValues) -> list[ReportWarning]:
    if not all(_is_text(side) and side.columns is None and len(side.values) > 2 for side in sides):
        return []
    first = sides[0].values[0]
    if not all(np.flatnonzero(side.values == first).tolist() == [0] for side in sides):
        return []
    message = (
        f"'{first}' begins both files and occurs nowhere else. It was scored; if it is a header, "
        "call it 'label'."
    )
    return [make_warning("possible_header", message)]


def _is_text(side: ExampleValues) -> bool:
    return side.values.dtype.kind == "U"


def _join_rows(
    predictions: ExampleValues, labels: ExampleValues, warnings: list[ReportWarning]
) -> None:
    ours, theirs = predictions.ids, labels.ids
    if ours is None or theirs is None:
        ours, theirs = (
            _stands_for_ids(a, b) for a, b in ((predictions, labels), (labels, predictions))
        )
    if ours is None or theirs is None:
        for side in (predictions, labels):
            if (
                side.index
                and side.index != list(map(str, range(len(side.index))))
                and sorted(side.index) == sorted(map(str, range(len(side.index))))
            ):
                message = (
                    f"The index of {side.path} is shuffled, and the other file has no ids, so "
                    "rows were paired in order."
                )
                warnings.append(make_warning("shuffled_index", message))
        return
    if ours == theirs:
        return
    for side, ids in ((predictions, ours), (labels, theirs)):
        if repeated := [i for i, count in Counter(ids).items() if count > 1]:
            raise InputError(
                f"ids are repeated ({short_list(repeated, 3)}), so its rows cannot be joined.",
                file=side.path,
                fix="Give each example one row, or choose another --id-key.",
            )
    rows = np.array(positions_by_name(ours, theirs, ID_SPELLINGS))
    unpredicted = [theirs[n] for n in np.flatnonzero(rows < 0)]
    unlabelled = [ours[n] for n in np.setdiff1d(np.arange(len(ours)), rows)]
    if unpredicted or unlabelled or len(ours) != len(theirs):
        raise InputError(
            f"the ids differ: {counted(len(unpredicted), 'row')} of {labels.path} without a "
            f"prediction ({short_list(unpredicted, 3) or 'none'}), "
            f"and {counted(len(unlabelled), 'row')} of {predictions.path} without a label "
            f"({short_list(unlabelled, 3) or 'none'}).",
            fix="Give the same examples in both files. --id-key chooses the column to join on.",
        )
    predictions.values, predictions.ids = predictions.values[rows], [ours[n] for n in rows]


def _stands_for_ids(side: ExampleValues, other: ExampleValues) -> list[str] | None:
    """Pandas' index is an id beside another index; beside real ids, unless it counts rows."""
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
        [column_key(name) for name in side.columns or ()] for side in (predictions, labels)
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
        message = "The two files' columns have no name in common, so they were paired in order."
        warnings.append(make_warning("names_differ", message))


def _implied_classes(
    predictions: ExampleValues, labels: ExampleValues, positive: str | None
) -> dict[int, str]:
    true = np.unique(labels.values).tolist()
    if _is_text(labels) and _is_text(predictions):  # the truth's come first, whatever is predicted
        return dict(enumerate([*true, *sorted(set(predictions.values.tolist()) - set(true))]))
    if _is_text(labels) and len(true) == 2 and predictions.values.ndim == 1:
        wanted = positive or next(iter(predictions.columns or ()), "")
        for no, yes in (true, true[::-1]):
            if column_key(yes) == column_key(wanted) or (
                not positive
                and (column_key(no), column_key(yes)) in NO_AND_YES
                and column_key(no) != column_key(wanted)
            ):
                return {0: no, 1: yes}
    text = labels if _is_text(labels) else predictions
    seen = ",".join(np.unique(text.values).tolist()[:20])
    raise InputError(
        "it gives classes by name, and the other side by number.",
        file=text.path,
        fix=f"List the names in the order of the numbers; if alphabetical: --names {seen}",
    )


def _indices(side: ExampleValues, classes: dict[int, str]) -> np.ndarray:
    values, codes = np.unique(side.values, return_inverse=True)
    wanted = [str(value).removesuffix(".0") for value in values.tolist()]
    found = positions_by_name(list(classes.values()), wanted, CLASS_SPELLINGS)
    if unknown := [name for name, position in zip(wanted, found, strict=True) if position < 0]:
        raise InputError(
            f"its classes {short_list(unknown)} are not among "
            f"{short_list(list(classes.values()), 8)}.",
            file=side.path,
            fix="Spell them alike in both files, and in --names.",
        )
    return np.array(list(classes))[found][codes]
