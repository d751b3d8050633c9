"""Reading two classifiers' outputs, with their rows in one order."""

from collections.abc import Iterator
from copy import copy
from typing import NamedTuple

import numpy as np

from evalkit.compute.score_kinds import SUM_TOLERANCE
from evalkit.compute.spread_rows import whole
from evalkit.errors import InputError, counted, short_list
from evalkit.io.samples.join import RowJoin
from evalkit.io.samples.repeats import repeat_warning
from evalkit.io.source import Source
from evalkit.tasks.classification.diff.options import ClassifierDiffOptions
from evalkit.tasks.classification.load import input_checks
from evalkit.tasks.classification.load.rows.join import join_rows
from evalkit.tasks.classification.load.rows.repeated_ids import without_repeats
from evalkit.tasks.classification.load.rows.shards import join_shards
from evalkit.tasks.classification.load.scores.columns import check_score_columns
from evalkit.tasks.classification.load.sources import OpenedFile, open_file, read_preds_alone
from evalkit.tasks.classification.load.values import AlignedExamples, ExampleValues
from evalkit.warning_codes import ReportWarning, make_warning


class ModelOutputs(NamedTuple):
    """One model's scores or classes, and the warnings from reading them."""

    side: ExampleValues
    warnings: list[ReportWarning]


def read_outputs(
    reference: Source, others: list[list[Source]], options: ClassifierDiffOptions
) -> Iterator[tuple[ModelOutputs, ModelOutputs]]:
    """Yield the reference with each other model, whose rows are put in the reference's order."""
    reading = options.for_one_side()
    opened_reference = open_file(reference, reading)
    for sources in others:
        opened = [open_file(source, reading) for source in sources]
        if len(opened) == 1:
            opened[0].share_ids(opened_reference)
        reference_outputs = _read([opened_reference])
        other_outputs = _read(opened)
        other_outputs.warnings.extend(_join(reference_outputs.side, other_outputs.side))
        yield reference_outputs, other_outputs


def _read(files: list[OpenedFile]) -> ModelOutputs:
    shards = [read_preds_alone(file.preds()) for file in files]
    joined = shards[0] if len(shards) == 1 else join_shards(shards)
    side = copy(joined.preds)
    side.values = input_checks.tidy(whole(side.values), side.path)
    if side.is_text and side.values.ndim > 1:
        problem = f"it holds names in the shape {side.values.shape}, not one for each example."
        raise InputError(problem, file=side.path, fix="Save the names as one list.")
    if not side.is_text:
        input_checks.finite_range(side.values, side.path)
        _check_columns(side)
    warnings = [warning for file in files for warning in file.warnings]
    warnings += joined.warnings
    repeats = sum(len(shard.preds.values) for shard in shards) - len(side.values)
    if 2 * repeats > len(side.values):  # two exports differ too little to be told from padding
        warnings.append(repeat_warning(repeats, "example", are_other_runs=True))
    warnings += _drop_repeats(side)
    return ModelOutputs(side, warnings)


def _check_columns(side: ExampleValues) -> None:
    """Refuse columns that no option named, if they are not a score for each class."""
    scores = side.values
    if not side.found_by or scores.ndim != 2:
        return
    decisions = ExampleValues(side.path, scores.argmax(axis=1))
    check_score_columns(side, decisions, side.class_columns)
    is_whole_column = (scores % 1 == 0).all(axis=0) & scores.any(axis=0)
    are_mixed = is_whole_column.any() and (scores % 1).any()
    adds_up = np.abs(scores.sum(axis=1) - 1).max() <= SUM_TOLERANCE
    if side.found_by == "leftover" and are_mixed and not adds_up:
        raise InputError(
            f"its columns {side.read_from} do not look like a score for each class.",
            file=side.path,
            fix="Name those to compare with --pred-key A,B,... If they are boxes, pass --boxes.",
        )


def _drop_repeats(side: ExampleValues) -> list[ReportWarning]:
    """Count an id once if it comes again with the same output, as a sampler's padding does."""
    if not side.ids or len(set(side.ids)) == len(side.ids):
        return []
    numbers = np.unique(side.values, return_inverse=True)[1] if side.is_text else side.values
    no_labels = np.zeros(len(numbers))
    examples = AlignedExamples(numbers, no_labels, side.path, ids=side.ids, id_key=side.id_key)
    examples = without_repeats(examples)
    if len(examples.preds) < len(numbers):
        first_rows = np.unique(side.ids, return_index=True)[1]
        _keep_rows(side, np.sort(first_rows))
    return examples.warnings


def _keep_rows(side: ExampleValues, rows: np.ndarray) -> None:
    side.values = side.values[rows]
    side.index = None
    if side.ids:
        side.ids = [side.ids[row] for row in rows.tolist()]
    if side.as_names is not None:
        side.as_names = side.as_names[rows]


def _join(reference: ExampleValues, other: ExampleValues) -> list[ReportWarning]:
    """Put the other side's rows in the reference's order. Both must have the same examples."""
    _refuse_other_examples(reference, other)
    _prefer_names(reference, other)
    _prefer_names(other, reference)
    warnings = join_rows(other, reference)
    if bool(reference.ids) != bool(other.ids) and not (reference.index and other.index):
        nameless = other if reference.ids else reference
        message = f"{nameless.path} has no ids, so the two sides' rows were paired in order."
        warnings.append(make_warning("joined_by_order", message, suspect=False))
    return warnings


def _prefer_names(side: ExampleValues, opposite: ExampleValues) -> None:
    """timm gives a class as a number and as a name. Use the name if the opposite side has one."""
    has_names = opposite.is_text or opposite.as_names is not None or opposite.columns_name_classes
    if side.as_names is not None and side.values.dtype.kind != "f" and has_names:
        side.values = side.as_names


def _refuse_other_examples(reference: ExampleValues, other: ExampleValues) -> None:
    """An example that one side lacks is neither an agreement nor a disagreement."""
    fix = "Run both models on the same examples."
    if reference.ids and other.ids and set(reference.ids) != set(other.ids):
        join = RowJoin(reference.ids, other.ids)
        only_other = [other.ids[row] for row in join.unnamed_targets().tolist()]
        alone = {reference.path: join.stray_keys(), other.path: only_other}
        parts = [
            f"only {path} has {counted(len(ids), 'example')} ({short_list(ids, 3)})"
            for path, ids in alone.items()
            if ids
        ]
        if parts:
            problem = f"the two sides differ in their examples: {', and '.join(parts)}."
            raise InputError(problem, fix=f"{fix} --id-key chooses the column to join on.")
    if len(reference.values) != len(other.values):
        raise InputError(
            f"{reference.path} has {counted(len(reference.values), 'row')}, and {other.path} has "
            f"{len(other.values):,}.",
            fix=f"{fix} If each file is another model, pass --models.",
        )
