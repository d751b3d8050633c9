"""A classifier's predictions and labels, from arrays or tables, in one file or several."""

from collections.abc import Sequence
from copy import copy
from typing import Any

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from evalkit.compute.runtime import Runtime
from evalkit.errors import InputError, NoExamplesError, counted
from evalkit.io import tensors
from evalkit.io.class_names import Names, read_names
from evalkit.io.recognition import kind_of
from evalkit.io.shard_names import missing_shard_warnings
from evalkit.io.sources import InMemorySource, Source
from evalkit.io.tables.reader import read_table, table_in_memory
from evalkit.tasks.classification.load import batches
from evalkit.tasks.classification.load.aligned import AlignedExamples
from evalkit.tasks.classification.load.alignment import align
from evalkit.tasks.classification.load.columns import HEADINGS, ID_NAMES, ColumnRoles, ExampleValues
from evalkit.tasks.classification.load.shards import Shard, join_shards, order_warnings
from evalkit.warning_codes import ReportWarning, make_warning

Unread = tuple[ExampleValues, Any]  # a side, and its values as the file holds them


class ExampleReading(Struct, frozen=True, kw_only=True):
    """The options that say how to read the files."""

    names: Names | None = None
    pred_key: str | None = None
    label_key: str | None = None
    id_key: str | None = None
    multilabel: bool = False
    positive: str | None = None
    labels_are_named: bool = False  # by --labels or truth=, not only by their position


class _Table:
    def __init__(self, roles: ColumnRoles, reading: ExampleReading) -> None:
        if reading.id_key and not roles.has_id_key:
            raise _no_id_key(reading)
        self.roles, self.reading, self.holds_both = roles, reading, roles.holds_both()
        self.holds_predictions = roles.holds_predictions()

    def predictions(self, both: bool = False) -> Unread:
        side = self.roles.predictions(self.reading.pred_key, both)
        return side, side.values

    def labels(self, columns: list[str] | None, both: bool = False) -> Unread:
        side = self.roles.labels(self.reading.label_key, columns, both)
        return side, side.values

    def both(self) -> tuple[Unread, Unread]:
        labels = self.labels(None, both=True)
        return self.predictions(both=True), labels


class _Arrays:
    def __init__(self, loaded: Any, path: str, reading: ExampleReading) -> None:
        if isinstance(loaded, list | tuple) and not loaded:
            raise NoExamplesError.of(path)
        if reading.id_key and not tensors.has_names(loaded):
            raise _no_id_key(reading)
        self.loaded, self.path, self.reading = tensors.by_name(loaded), path, reading
        self.holds_both = tensors.names_both(self.loaded)
        self.holds_predictions = self.holds_both

    def predictions(self, both: bool = False) -> Unread:
        key = self.reading.pred_key
        return self._side(), tensors.pick(self.loaded, self.path, labels=False, key=key, both=both)

    def labels(self, columns: list[str] | None, both: bool = False) -> Unread:
        key = self.reading.label_key
        return self._side(), tensors.pick(self.loaded, self.path, labels=True, key=key, both=both)

    def both(self) -> tuple[Unread, Unread]:
        named = self.reading.pred_key or self.reading.label_key or tensors.has_names(self.loaded)
        if not named and (pair := batches.split_pair(self.loaded, self.path)):
            return (self._side(), pair[0]), (self._side(), pair[1])
        return self.predictions(both=True), self.labels(None, both=True)

    def _side(self) -> ExampleValues:
        """With the ids that a dict may hold."""
        typed = self.reading.id_key
        keys = (typed,) if typed else (*ID_NAMES, *(f"{name}s" for name in ID_NAMES))
        entries = self.loaded if isinstance(self.loaded, dict) else {}
        key = next((key for key in keys if key in entries), None)
        ids = None if key is None else tensors.as_ids(entries[key], self.path)
        return ExampleValues(self.path, np.zeros(0), ids)


def _no_id_key(reading: ExampleReading) -> InputError:
    problem = f"--id-key: both files need a column '{reading.id_key}'."
    return InputError(problem, fix="Leave it out.")


def _open(source: Source, reading: ExampleReading) -> _Table | _Arrays:
    if isinstance(source, InMemorySource):
        if hasattr(source.value, "columns") and hasattr(source.value, "items"):  # a data frame
            return _Table(ColumnRoles(table_in_memory(source), reading.id_key), reading)
        return _Arrays(source.value, source.name, reading)
    if kind_of(source, pipe="array") == "array":
        return _Arrays(tensors.load(source), source, reading)
    return _Table(ColumnRoles(read_table(source, HEADINGS), reading.id_key), reading)


def _filled(guessed: Unread, true: Unread, reading: ExampleReading) -> Shard:
    sides = guessed[0], true[0]
    sides[0].values, sides[1].values, warnings = batches.as_arrays(
        (guessed[1], true[1]), (sides[0].path, sides[1].path), reading.multilabel
    )
    warnings += dict.fromkeys(warning for side in sides for warning in _drop_unfitting_ids(side))
    return Shard(*sides, warnings)


def _drop_unfitting_ids(side: ExampleValues) -> list[ReportWarning]:
    if side.ids is None or (side.values.ndim and len(side.ids) == len(side.values)):
        return []
    count, side.ids = len(side.ids), None
    message = (
        f"{side.path} has {count:,} ids for values of shape {side.values.shape}, so they were not "
        "used, and rows were paired in order."
    )
    return [make_warning("ids_not_used", message)] if count > 1 else []  # one is a run's id


def _shard(source: Source, reading: ExampleReading, with_labels: bool) -> Shard:
    opened = _open(source, reading)
    if with_labels:
        return _filled(*opened.both(), reading)
    side, values = opened.predictions()
    side.values = tensors.as_array(values, side.path, text=True)
    return Shard(side, None, _drop_unfitting_ids(side))


def read_examples(
    predictions: Sequence[Source], labels: Source | None, reading: ExampleReading, runtime: Runtime
) -> AlignedExamples:
    """Without `labels`, each of the predictions holds both."""
    names = {} if reading.names is None else read_names(reading.names)
    if len(predictions) > 1:
        read = _from_shards(predictions, labels, reading, runtime)
    elif labels is None:
        read = _shard(predictions[0], reading, with_labels=True)
    else:
        read = _from_two(predictions[0], labels, reading)
    assert read.labels is not None
    examples = align(read.predictions, read.labels, names, reading.positive)
    examples.warnings.extend(read.warnings)
    return examples


def _from_two(predictions: Source, labels: Source, reading: ExampleReading) -> Shard:
    """A pattern that finds two shards, or two models, looks like PREDS LABELS."""
    first, second = _open(predictions, reading), _open(labels, reading)
    is_one = getattr(predictions, "value", predictions) is getattr(labels, "value", labels)
    is_one = is_one or (isinstance(predictions, str) and predictions == labels)
    own = _with_own_labels(predictions, reading) if first.holds_both and not is_one else None
    if own and second.holds_both and not reading.label_key:
        other = _with_own_labels(labels, reading)
        if other and own.is_apart_from(other):
            joined = join_shards([own, other])
            joined.warnings.extend(missing_shard_warnings([predictions, labels]))
            return joined
    guessed = first.predictions()
    read = _filled(guessed, second.labels(guessed[0].columns), reading)
    assert read.labels is not None
    is_meant = is_one or reading.label_key or reading.labels_are_named
    if second.holds_predictions and not is_meant:
        message = (
            f"{predictions} and {labels} each hold predictions. Only the first's were scored, with "
            f"the second as the truth. To compare two models, give one as --baseline. If {labels} "
            "is the truth, give it with --labels. If they are two shards, save ids in them."
        )
        read.warnings.append(make_warning("two_sets_of_labels", message))
    elif own and (count := _differing_labels(own, read)):
        message = (
            f"{predictions} holds labels too, and they differ from those of {labels} in "
            f"{counted(count, 'row')}. Those of {labels} were used. Check that both are of the "
            "same examples, in the same order."
        )
        read.warnings.append(make_warning("two_sets_of_labels", message))
    return read


def _with_own_labels(source: Source, reading: ExampleReading) -> Shard | None:
    try:
        return _shard(source, replace(reading, label_key=None), with_labels=True)
    except InputError:
        return None


def _differing_labels(own: Shard, read: Shard) -> int:
    """The rows in which the predictions' own labels are not the truth. 0 if that cannot be told."""
    assert own.labels is not None
    assert read.labels is not None
    if own.labels.source and own.labels.source == read.predictions.source:
        return 0  # that column is the prediction
    try:
        both = align(copy(own.labels), copy(read.labels), {}, None)
    except InputError:
        return 0
    ours, theirs = (side.reshape(len(side), -1) for side in (both.predictions, both.labels))
    if ours.shape[1] != theirs.shape[1]:  # one side is one-hot
        ours, theirs = (s.argmax(1)[:, None] if s.shape[1] > 1 else s for s in (ours, theirs))
    return int((ours != theirs).any(axis=1).sum()) if ours.shape == theirs.shape else 0


def _from_shards(
    predictions: Sequence[Source], labels: Source | None, reading: ExampleReading, runtime: Runtime
) -> Shard:
    def shard(source: Source) -> Shard:
        try:
            return _shard(source, reading, labels is None)
        except NoExamplesError:  # a rank that had none
            nothing = ExampleValues(str(source), np.zeros(0))
            return Shard(nothing, nothing if labels is None else None, [])

    shards = runtime.share(lambda own: list(map(shard, own)), predictions)
    joined = join_shards(shards)
    if labels is None:
        return joined
    guessed = joined.predictions
    true = _open(labels, reading).labels(guessed.columns)
    read = _filled((guessed, guessed.values), true, reading)
    read.warnings.extend(joined.warnings)
    if not (guessed.ids and true[0].ids):
        read.warnings.extend(order_warnings([shard.predictions for shard in shards], true[0]))
    return read
