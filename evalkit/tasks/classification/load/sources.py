"""Opening a file as arrays, a table or a folder, and taking either side out of it."""

from copy import copy
from typing import Any, Protocol

import numpy as np

from evalkit.errors import InputError, NoExamplesError
from evalkit.io import tensors
from evalkit.io.keys import ID_KEYS
from evalkit.io.kinds import ARRAY_KINDS
from evalkit.io.source import Source
from evalkit.tasks.classification.load import batches
from evalkit.tasks.classification.load.folder import read_class_folders
from evalkit.tasks.classification.load.rows.shards import Shard
from evalkit.tasks.classification.load.values import (
    ExampleValues,
    StoredSide,
    are_ranked_labels,
    as_name,
    no_id_key_error,
)
from evalkit.tasks.classification.options import ClassifyOptions
from evalkit.warning_codes import ReportWarning, make_warning


class OpenedFile(Protocol):
    """A table or a file of arrays. It may hold the predictions, the truth, or both."""

    warnings: list[ReportWarning]
    holds_both: bool  # by the names of its columns or entries
    holds_preds: bool  # likewise

    def preds(self) -> StoredSide:
        """Return the predictions, when the truth is in another file."""

    def truth(self, pred_columns: list[str] | None) -> StoredSide:
        """Return the truth, when the predictions are in another file and have these columns."""

    def both(self, label_key: str | None) -> tuple[StoredSide, StoredSide]:
        """Return the predictions and the truth."""

    def share_ids(self, truth: object) -> None:
        """Look for a column of ids that this file and the opened `truth` have in common."""


class ArrayFile:
    """An `OpenedFile` of arrays or tensors, which may lie in lists and dicts."""

    def __init__(self, source: Source, options: ClassifyOptions) -> None:
        loaded = tensors.load(source)
        if isinstance(loaded, list | tuple) and not loaded:
            raise NoExamplesError.of(source.path)
        if options.id_key and not tensors.has_names(loaded):
            raise no_id_key_error(options.id_key)
        self._loaded = tensors.by_name(loaded)
        self._path = source.path
        self._options = options
        self.holds_both = tensors.names_both(self._loaded)
        self.holds_preds = self.holds_both
        self.warnings: list[ReportWarning] = []

    def preds(self) -> StoredSide:
        return self._entry(self._options.pred_key, is_truth=False, both=False)

    def truth(self, pred_columns: list[str] | None) -> StoredSide:
        return self._entry(self._options.label_key, is_truth=True, both=False)

    def both(self, label_key: str | None) -> tuple[StoredSide, StoredSide]:
        pred_key = self._options.pred_key
        if not (pred_key or label_key or tensors.has_names(self._loaded)):
            pair = batches.split_pair(self._loaded, self._path)
            if pair:
                return StoredSide(self._new_side(), pair[0]), StoredSide(self._new_side(), pair[1])
        preds = self._entry(pred_key, is_truth=False, both=True)
        truth = self._entry(label_key, is_truth=True, both=True)
        return preds, truth

    def share_ids(self, truth: object) -> None:
        """Do nothing: among arrays, ids are known only by their name."""

    def _entry(self, key: str | None, is_truth: bool, both: bool) -> StoredSide:
        side = self._new_side()
        stored = tensors.pick(self._loaded, self._path, labels=is_truth, key=key, both=both)
        return StoredSide(side, stored)

    def _new_side(self) -> ExampleValues:
        side = ExampleValues(self._path, np.zeros(0), ids=self._ids())
        series_index = getattr(self._loaded, "index", None)
        if hasattr(series_index, "nlevels"):  # pandas' Series, whose index is read as a table's
            side.index = list(map(as_name, self._loaded.index))
            side.has_named_index = any(name is not None for name in self._loaded.index.names)
        return side

    def _ids(self) -> list[str] | None:
        """Return the ids that a dict holds under --id-key, or else under a usual name."""
        if not isinstance(self._loaded, dict):
            return None
        keys = [*ID_KEYS, *(f"{key}s" for key in ID_KEYS)]
        if self._options.id_key:
            keys = [self._options.id_key]
        for key in keys:
            if key in self._loaded:
                return tensors.as_ids(self._loaded[key], self._path)
        return None


class ClassFolders:
    """A folder with a subfolder for each class. It can only be the truth."""

    holds_preds = False

    def __init__(self, source: Source, options: ClassifyOptions) -> None:
        if options.label_key:
            problem = "--label-key does not apply to a folder for each class."
            raise InputError(problem, file=source.path, fix="Leave it out.")
        self._side, self.warnings = read_class_folders(source)

    def truth(self, pred_columns: list[str] | None) -> StoredSide:
        """Return the class of each example."""
        return StoredSide.of(copy(self._side))


OpenedTruth = OpenedFile | ClassFolders


def open_truth(source: Source, options: ClassifyOptions) -> OpenedTruth:
    """Open the source of the truth, which may also be a folder."""
    if source.kind == "folder":
        return ClassFolders(source, options)
    return open_file(source, options)


def open_file(source: Source, options: ClassifyOptions) -> OpenedFile:
    """Open a source as arrays or as a table."""
    if source.kind == "folder":
        fix = "Give a file of predictions. A folder for each class can be the labels, after it."
        raise InputError(f"{source.description()}.", file=source.path, fix=fix)
    is_data_frame = hasattr(source.value, "columns") and hasattr(source.value, "items")
    if source.kind in ARRAY_KINDS and not (is_data_frame or _is_pipeline_output(source.value)):
        return ArrayFile(source, options)
    from evalkit.tasks.classification.load.tables.file import TableFile  # it imports pyarrow

    return TableFile(source, options)


def _is_pipeline_output(value: Any) -> bool:
    """Whether each example has {label, score}, a list of those, or ranked labels and scores."""
    if not isinstance(value, list) or not value:
        return False
    first = value[0]
    if isinstance(first, list) and first:
        first = first[0]
    if not isinstance(first, dict):
        return False
    has_top_label = "score" in first and isinstance(first.get("label"), str)
    return has_top_label or are_ranked_labels(first.get("labels"), first.get("scores"))


def read_sides(preds: StoredSide, truth: StoredSide, options: ClassifyOptions) -> Shard:
    """Turn both sides' stored values into arrays. Each side's shape helps to read the other."""
    preds.side.values, truth.side.values, warnings = batches.as_arrays(
        preds.stored, truth.stored, preds.side.path, truth.side.path, options.multilabel
    )
    in_one_file = preds.side.path == truth.side.path
    for side in (preds.side, truth.side):
        for warning in _drop_unfitting_ids(side, needs_ids=not in_one_file):
            if warning not in warnings:
                warnings.append(warning)
    return Shard(preds.side, truth.side, warnings)


def read_preds_alone(preds: StoredSide) -> Shard:
    """Turn the stored predictions into an array, before their truth is known."""
    side = preds.side
    side.values = tensors.as_array(preds.stored, side.path, text=True)
    return Shard(side, None, _drop_unfitting_ids(side, needs_ids=True))


def _drop_unfitting_ids(side: ExampleValues, needs_ids: bool) -> list[ReportWarning]:
    """Forget ids that are not one for each row. The warning asks only if the rows need ids."""
    if side.ids is None or (side.values.ndim and len(side.ids) == len(side.values)):
        return []
    count = len(side.ids)
    side.ids = None
    if count == 1:  # it is the id of a run
        return []
    message = (
        f"{side.path} has {count:,} ids for values of shape {side.values.shape}, so they cannot "
        "be used. Remove them, or name the right ones with --id-key."
    )
    return [make_warning("ids_not_used", message, suspect=needs_ids)]
