"""A classifier's predictions and labels, from arrays or tables, in one file or several."""

from collections.abc import Iterator, Sequence
from copy import copy
from typing import TYPE_CHECKING, Any

import numpy as np

from evalkit.compute.runtime import Runtime
from evalkit.compute.spread_rows import SpreadRows, whole
from evalkit.errors import InputError, NoExamplesError, counted
from evalkit.io import tensors
from evalkit.io.classes.names import read_names
from evalkit.io.keys import ID_KEYS, column_key
from evalkit.io.kinds import ARRAY_KINDS
from evalkit.io.samples.shard_names import empty_shard_warnings, missing_shard_warnings
from evalkit.io.source import Source
from evalkit.tasks.base import Inputs
from evalkit.tasks.classification.load import batches
from evalkit.tasks.classification.load.alignment import align
from evalkit.tasks.classification.load.folder import read_class_folders
from evalkit.tasks.classification.load.renumbering import renumber
from evalkit.tasks.classification.load.rows.order import order_warnings
from evalkit.tasks.classification.load.rows.repeated_ids import without_repeats
from evalkit.tasks.classification.load.rows.shards import Shard, join_shards
from evalkit.tasks.classification.load.tables.names import HEADINGS
from evalkit.tasks.classification.load.values import AlignedExamples, ExampleValues
from evalkit.tasks.classification.options import ClassifyOptions
from evalkit.warning_codes import ReportWarning, make_warning

if TYPE_CHECKING:
    from evalkit.tasks.classification.load.tables.roles import ColumnRoles

Unread = tuple[ExampleValues, Any]  # a side, and its values as the file holds them


class TableInput:
    def __init__(self, roles: "ColumnRoles", options: ClassifyOptions) -> None:
        if options.id_key and not roles.has_id_key:
            raise _no_id_key(options)
        self.roles, self.options, self.holds_both = roles, options, roles.holds_both()
        self.holds_predictions, self.warnings = roles.holds_predictions(), roles.table.warnings

    def predictions(self) -> Unread:
        side = self.roles.predictions(self.options.pred_key, both=False)
        return side, side.values

    def labels(self, columns: list[str] | None) -> Unread:
        side = copy(self.roles).labels(self.options.label_key, columns, both=False)
        return side, side.values

    def both(self, label_key: str | None) -> tuple[Unread, Unread]:
        roles = copy(self.roles)  # the labels' columns are taken out of it
        labels = roles.labels(label_key, None, both=True)
        predictions = roles.predictions(self.options.pred_key, both=True)
        return (predictions, predictions.values), (labels, labels.values)


class _Arrays:
    def __init__(self, loaded: Any, path: str, options: ClassifyOptions) -> None:
        if isinstance(loaded, list | tuple) and not loaded:
            raise NoExamplesError.of(path)
        if options.id_key and not tensors.has_names(loaded):
            raise _no_id_key(options)
        self.loaded, self.path, self.options = tensors.by_name(loaded), path, options
        self.holds_both = tensors.names_both(self.loaded)
        self.holds_predictions, self.warnings = self.holds_both, list[ReportWarning]()

    def predictions(self) -> Unread:
        return self._entry(self.options.pred_key, labels=False, both=False)

    def labels(self, columns: list[str] | None) -> Unread:
        return self._entry(self.options.label_key, labels=True, both=False)

    def both(self, label_key: str | None) -> tuple[Unread, Unread]:
        pred_key = self.options.pred_key
        named = pred_key or label_key or tensors.has_names(self.loaded)
        if not named and (pair := batches.split_pair(self.loaded, self.path)):
            return (self._side(), pair[0]), (self._side(), pair[1])
        return self._entry(pred_key, labels=False, both=True), self._entry(
            label_key, labels=True, both=True
        )

    def _entry(self, key: str | None, labels: bool, both: bool) -> Unread:
        return self._side(), tensors.pick(self.loaded, self.path, labels=labels, key=key, both=both)

    def _side(self) -> ExampleValues:
        """With the ids that a dict may hold."""
        typed = self.options.id_key
        keys = (typed,) if typed else (*ID_KEYS, *(f"{name}s" for name in ID_KEYS))
        entries = self.loaded if isinstance(self.loaded, dict) else {}
        key = next((key for key in keys if key in entries), None)
        ids = None if key is None else tensors.as_ids(entries[key], self.path)
        return ExampleValues(self.path, np.zeros(0), ids)


class _Folder:
    holds_predictions = False

    def __init__(self, source: Source, options: ClassifyOptions) -> None:
        if options.label_key:
            problem = "--label-key does not apply to a folder for each class."
            raise InputError(problem, file=source.path, fix="Leave it out.")
        self.side, self.warnings = read_class_folders(source)

    def labels(self, columns: list[str] | None) -> Unread:
        return copy(self.side), self.side.values


Labels = TableInput | _Arrays | _Folder


def _no_id_key(options: ClassifyOptions) -> InputError:
    problem = f"--id-key: both files need a column '{options.id_key}'."
    return InputError(problem, fix="Leave it out.")


def open_source(source: Source, options: ClassifyOptions) -> TableInput | _Arrays:
    if source.kind == "folder":
        fix = "Give a file of predictions. A folder for each class can be the labels, after it."
        raise InputError(f"{source.description()}.", file=source.path, fix=fix)
    is_data_frame = hasattr(source.value, "columns") and hasattr(source.value, "items")
    if source.kind in ARRAY_KINDS and not (is_data_frame or _is_pipeline_output(source.value)):
        return _Arrays(tensors.load(source), source.path, options)
    from evalkit.io.tables.reader import read_table
    from evalkit.tasks.classification.load.tables.roles import ColumnRoles

    table = read_table(source, HEADINGS | _typed_keys(options))
    return TableInput(ColumnRoles(table, options.id_key, options.multilabel), options)


def _is_pipeline_output(value: Any) -> bool:
    """A Hugging Face pipeline gives {label, score}, or a list of those, for each example."""
    first = value[0] if isinstance(value, list) and value else None
    first = first[0] if isinstance(first, list) and first else first
    return isinstance(first, dict) and "score" in first and isinstance(first.get("label"), str)


def _typed_keys(options: ClassifyOptions) -> set[str]:
    typed = ",".join(filter(None, (options.pred_key, options.label_key, options.id_key)))
    return {column_key(key) for key in typed.split(",") if key[:1].isalpha()}


def _open_labels(source: Source, options: ClassifyOptions) -> Labels:
    return _Folder(source, options) if source.kind == "folder" else open_source(source, options)


def _filled(guessed: Unread, true: Unread, options: ClassifyOptions) -> Shard:
    sides = guessed[0], true[0]
    sides[0].values, sides[1].values, warnings = batches.as_arrays(
        (guessed[1], true[1]), (sides[0].path, sides[1].path), options.multilabel
    )
    are_paired = sides[0].path == sides[1].path  # in one file, rows need no ids to meet
    for side in sides:
        warnings += [w for w in _drop_unfitting_ids(side, are_paired) if w not in warnings]
    return Shard(*sides, warnings)


def _drop_unfitting_ids(side: ExampleValues, are_paired: bool = False) -> list[ReportWarning]:
    if side.ids is None or (side.values.ndim and len(side.ids) == len(side.values)):
        return []
    count, side.ids = len(side.ids), None
    message = (
        f"{side.path} has {count:,} ids for values of shape {side.values.shape}, so they cannot "
        "be used. Remove them, or name the right ones with --id-key."
    )
    if count == 1:  # it is a run's id
        return []
    return [make_warning("ids_not_used", message, suspect=not are_paired)]


def _shard(source: Source, options: ClassifyOptions, with_labels: bool) -> Shard:
    opened = open_source(source, options)
    if with_labels and options.pred_key and options.pred_key == options.label_key:
        problem = f"--pred-key and --label-key both name {options.pred_key}."
        raise InputError(problem, file=str(source), fix="Name the predictions' own column.")
    if with_labels:
        shard = _filled(*opened.both(options.label_key), options)
        return shard._replace(warnings=[*opened.warnings, *shard.warnings])
    side, values = opened.predictions()
    side.values = tensors.as_array(values, side.path, text=True)
    return Shard(side, None, [*opened.warnings, *_drop_unfitting_ids(side)])


def read_examples(
    inputs: Inputs, options: ClassifyOptions, runtime: Runtime
) -> Iterator[AlignedExamples]:
    """For each model. Without a ground truth, each file of predictions holds its own labels."""
    names = read_names(options.names)
    labels = None if inputs.truth is None else _open_labels(inputs.truth, options)
    for predictions in inputs.models:
        if len(predictions) > 1:
            read = _from_shards(predictions, labels, options, runtime)
        elif labels is None:
            read = _shard(predictions[0], options, with_labels=True)
        else:
            read = _from_two(predictions[0], inputs, labels, options)
        assert read.labels is not None
        are_tokens = batches.flatten_tokens(read.predictions, read.labels, options)
        if options.negate_scores:
            read.predictions.values = _negated(read.predictions)
        examples = without_repeats(align(read.predictions, read.labels, names, options))
        examples = renumber(examples, options)
        examples.warnings.extend(
            dict.fromkeys([*read.warnings, *(labels.warnings if labels else ())])
        )
        examples.notes.extend(["Each token is an example"] if are_tokens else [])
        yield examples


def _negated(side: ExampleValues) -> np.ndarray:
    if side.is_text:
        problem = "--negate-scores needs scores, and it holds class names."
        raise InputError(problem, file=side.path, fix="Leave it out.")
    return -whole(side.values).astype(np.promote_types(side.values.dtype, np.float32))


def _from_two(
    predictions: Source, inputs: Inputs, second: Labels, options: ClassifyOptions
) -> Shard:
    """Read two files. A shell pattern that finds two shards or models looks like PREDS LABELS."""
    labels = inputs.truth
    assert labels is not None
    is_one = predictions.is_same(labels)
    first = open_source(predictions, options)
    if isinstance(first, TableInput) and isinstance(second, TableInput) and not is_one:
        first.roles.share_ids(second.roles, _typed_keys(options))
    own = _with_own_labels(first, options) if first.holds_both and not is_one else None
    if own and not isinstance(second, _Folder) and second.holds_both and not options.label_key:
        other = _with_own_labels(second, options)
        if other and own.is_apart_from(other):
            joined = join_shards([own, other])
            joined.warnings.extend(missing_shard_warnings([predictions, labels]))
            return joined
    guessed = first.predictions()
    read = _filled(guessed, second.labels(guessed[0].columns), options)
    assert read.labels is not None
    read.warnings.extend(first.warnings)
    is_meant = is_one or options.label_key or inputs.truth_is_named
    if second.holds_predictions and not is_meant:
        message = (
            f"{predictions} and {labels} each hold predictions, so the second may not be the "
            "ground truth. To compare two models, pass --models, or give one "
            f"as --baseline. If {labels} is the truth, give it with --labels. If they are two "
            "shards, save ids in them."
        )
        read.warnings.append(make_warning("two_sets_of_labels", message))
    elif own and not inputs.truth_is_named and (count := _differing_labels(own, read)):
        message = (
            f"{predictions} holds labels too, and they differ from those of {labels} in "
            f"{counted(count, 'row')}. Check that both files describe the same examples, in the "
            f"same order. If {labels} has the right labels, give it with --labels."
        )
        read.warnings.append(make_warning("two_sets_of_labels", message))
    return read


def _with_own_labels(opened: TableInput | _Arrays, options: ClassifyOptions) -> Shard | None:
    try:
        return _filled(*opened.both(None), options)
    except InputError:
        return None


def _differing_labels(own: Shard, read: Shard) -> int:
    """The rows in which the predictions' own labels are not the truth. 0 if that cannot be told."""
    assert own.labels is not None
    assert read.labels is not None
    if own.labels.source and own.labels.source == read.predictions.source:
        return 0  # that column is the prediction
    try:
        both = align(copy(own.labels), copy(read.labels), {}, ClassifyOptions())
    except InputError:
        return 0
    ours, theirs = (side.reshape(len(side), -1) for side in (both.predictions, both.labels))
    if ours.shape[1] != theirs.shape[1]:  # one side is one-hot
        ours, theirs = (s.argmax(1)[:, None] if s.shape[1] > 1 else s for s in (ours, theirs))
    return int((ours != theirs).any(axis=1).sum()) if ours.shape == theirs.shape else 0


def _from_shards(
    predictions: Sequence[Source],
    labels: Labels | None,
    options: ClassifyOptions,
    runtime: Runtime,
) -> Shard:
    def shard(source: Source) -> Shard:
        try:
            return _shard(source, options, labels is None)
        except NoExamplesError:  # a rank that had none
            nothing = ExampleValues(str(source), np.zeros(0))
            return Shard(nothing, nothing if labels is None else None, empty_shard_warnings(source))

    ranks = runtime.ranks
    shards = runtime.read_own(shard, lambda s: s.with_scores(SpreadRows.outline), predictions)
    if ranks.size > 1:
        shards = [own.with_scores(lambda scores: scores.among(ranks)) for own in shards]
    joined = join_shards(shards)
    if labels is None:
        return joined
    guessed = joined.predictions
    true = labels.labels(guessed.columns)
    read = _filled((guessed, guessed.values), true, options)
    read.warnings.extend(joined.warnings)
    if not (guessed.ids and true[0].ids):
        read.warnings.extend(order_warnings([shard.predictions for shard in shards], true[0]))
    return read
