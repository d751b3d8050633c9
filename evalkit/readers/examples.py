"""A classifier's predictions and labels, from arrays or tables, in one file or several."""

from collections.abc import Sequence
from copy import copy
from typing import Any

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from evalkit.core.errors import InputError, NoExamplesError, counted
from evalkit.core.examples import Examples
from evalkit.core.report import Notice
from evalkit.core.runtime import Runtime
from evalkit.core.sources import Held, Source
from evalkit.readers import arrays, batches
from evalkit.readers.alignment import align
from evalkit.readers.example_shards import Shard, join_shards, order_notices
from evalkit.readers.kinds import kind_of
from evalkit.readers.names import Names, read_names
from evalkit.readers.shard_names import missing_shard_notices
from evalkit.readers.sheet_roles import HEADINGS, ID_NAMES, Roles, Side
from evalkit.readers.sheets import held_sheet, read_sheet

Unread = tuple[Side, Any]  # a side, and its values as the file holds them


class Reading(Struct, frozen=True, kw_only=True):
    """The options that say how to read the files."""

    names: Names | None = None
    pred_key: str | None = None
    label_key: str | None = None
    id_key: str | None = None
    multilabel: bool = False
    positive: str | None = None
    labels_are_named: bool = False  # by --labels or truth=, not only by their position


class _Table:
    def __init__(self, roles: Roles, reading: Reading) -> None:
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
    def __init__(self, held: Any, path: str, reading: Reading) -> None:
        if isinstance(held, list | tuple) and not held:
            raise NoExamplesError.of(path)
        if reading.id_key and not arrays.has_names(held):
            raise _no_id_key(reading)
        self.held, self.path, self.reading = arrays.by_name(held), path, reading
        self.holds_both = arrays.names_both(self.held)
        self.holds_predictions = self.holds_both

    def predictions(self, both: bool = False) -> Unread:
        key = self.reading.pred_key
        return self._side(), arrays.pick(self.held, self.path, labels=False, key=key, both=both)

    def labels(self, columns: list[str] | None, both: bool = False) -> Unread:
        key = self.reading.label_key
        return self._side(), arrays.pick(self.held, self.path, labels=True, key=key, both=both)

    def both(self) -> tuple[Unread, Unread]:
        named = self.reading.pred_key or self.reading.label_key or arrays.has_names(self.held)
        if not named and (pair := batches.split_pair(self.held, self.path)):
            return (self._side(), pair[0]), (self._side(), pair[1])
        return self.predictions(both=True), self.labels(None, both=True)

    def _side(self) -> Side:
        """With the ids that a dict may hold."""
        typed = self.reading.id_key
        keys = (typed,) if typed else (*ID_NAMES, *(f"{name}s" for name in ID_NAMES))
        entries = self.held if isinstance(self.held, dict) else {}
        key = next((key for key in keys if key in entries), None)
        ids = None if key is None else arrays.as_ids(entries[key], self.path)
        return Side(self.path, np.zeros(0), ids)


def _no_id_key(reading: Reading) -> InputError:
    problem = f"--id-key: both files need a column '{reading.id_key}'."
    return InputError(problem, fix="Leave it out.")


def _open(source: Source, reading: Reading) -> _Table | _Arrays:
    if isinstance(source, Held):
        if hasattr(source.value, "columns") and hasattr(source.value, "items"):  # a data frame
            return _Table(Roles(held_sheet(source), reading.id_key), reading)
        return _Arrays(source.value, source.name, reading)
    if kind_of(source, pipe="array") == "array":
        return _Arrays(arrays.load(source), source, reading)
    return _Table(Roles(read_sheet(source, HEADINGS), reading.id_key), reading)


def _filled(guessed: Unread, true: Unread, reading: Reading) -> Shard:
    sides = guessed[0], true[0]
    sides[0].values, sides[1].values, notices = batches.as_arrays(
        (guessed[1], true[1]), (sides[0].path, sides[1].path), reading.multilabel
    )
    notices += dict.fromkeys(notice for side in sides for notice in _drop_unfitting_ids(side))
    return Shard(*sides, notices)


def _drop_unfitting_ids(side: Side) -> list[Notice]:
    if side.ids is None or (side.values.ndim and len(side.ids) == len(side.values)):
        return []
    count, side.ids = len(side.ids), None
    message = (
        f"{side.path} has {count:,} ids for values of shape {side.values.shape}, so they were not "
        "used, and rows were paired in order."
    )
    return [Notice("ids_not_used", message, suspect=True)] if count > 1 else []  # one is a run's id


def _shard(source: Source, reading: Reading, with_labels: bool) -> Shard:
    opened = _open(source, reading)
    if with_labels:
        return _filled(*opened.both(), reading)
    side, values = opened.predictions()
    side.values = arrays.as_array(values, side.path, text=True)
    return Shard(side, None, _drop_unfitting_ids(side))


def read_examples(
    predictions: Sequence[Source], labels: Source | None, reading: Reading, runtime: Runtime
) -> Examples:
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
    examples.notices.extend(read.notices)
    return examples


def _from_two(predictions: Source, labels: Source, reading: Reading) -> Shard:
    """A pattern that finds two shards, or two models, looks like PREDS LABELS."""
    first, second = _open(predictions, reading), _open(labels, reading)
    is_one = getattr(predictions, "value", predictions) is getattr(labels, "value", labels)
    is_one = is_one or (isinstance(predictions, str) and predictions == labels)
    own = _with_own_labels(predictions, reading) if first.holds_both and not is_one else None
    if own and second.holds_both and not reading.label_key:
        other = _with_own_labels(labels, reading)
        if other and own.is_apart_from(other):
            joined = join_shards([own, other])
            joined.notices.extend(missing_shard_notices([predictions, labels]))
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
        read.notices.append(Notice("two_sets_of_labels", message, suspect=True))
    elif own and (count := _differing_labels(own, read)):
        message = (
            f"{predictions} holds labels too, and they differ from those of {labels} in "
            f"{counted(count, 'row')}. Those of {labels} were used. Check that both are of the "
            "same examples, in the same order."
        )
        read.notices.append(Notice("two_sets_of_labels", message, suspect=True))
    return read


def _with_own_labels(source: Source, reading: Reading) -> Shard | None:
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
    predictions: Sequence[Source], labels: Source | None, reading: Reading, runtime: Runtime
) -> Shard:
    def shard(source: Source) -> Shard:
        try:
            return _shard(source, reading, labels is None)
        except NoExamplesError:  # a rank that had none
            nothing = Side(str(source), np.zeros(0))
            return Shard(nothing, nothing if labels is None else None, [])

    shards = runtime.share(lambda own: list(map(shard, own)), predictions)
    joined = join_shards(shards)
    if labels is None:
        return joined
    guessed = joined.predictions
    true = _open(labels, reading).labels(guessed.columns)
    read = _filled((guessed, guessed.values), true, reading)
    read.notices.extend(joined.notices)
    if not (guessed.ids and true[0].ids):
        read.notices.extend(order_notices([shard.predictions for shard in shards], true[0]))
    return read
