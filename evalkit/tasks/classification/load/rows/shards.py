"""Several files of a classifier's outputs as one."""

from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from evalkit.compute.spread_rows import SpreadRows
from evalkit.errors import InputError, short_list
from evalkit.io.samples.join import RowJoin
from evalkit.io.samples.repeats import first_occurrences
from evalkit.tasks.classification.load.rows.order import rough_decisions
from evalkit.tasks.classification.load.rows.same_examples import same_examples_warnings
from evalkit.tasks.classification.load.values import ExampleValues
from evalkit.warning_codes import ReportWarning


class Shard(NamedTuple):
    predictions: ExampleValues
    labels: ExampleValues | None
    warnings: list[ReportWarning]

    def with_scores(self, change: Callable[[SpreadRows], SpreadRows]) -> "Shard":
        """Only a matrix of scores is changed, if it is one that can stay on its rank."""
        side = self.predictions
        if side.columns or side.found_by or not SpreadRows.suits(side.values):
            return self
        return self._replace(predictions=replace(side, values=change(SpreadRows.of(side.values))))

    def is_apart_from(self, other: "Shard") -> bool:
        """Whether the two cannot be of the same examples. Padding repeats one of two shards'."""
        ours, theirs = self.predictions, other.predictions
        if ours.ids and theirs.ids:
            return RowJoin(theirs.ids, ours.ids).matches <= min(1, len(ours.ids) - 1)
        return len(ours.values) != len(theirs.values)


def join_shards(shards: Sequence[Shard]) -> Shard:
    """An id that an earlier file has counts once."""
    warnings = [warning for shard in shards for warning in shard.warnings]
    shards = [shard for shard in shards if shard.predictions.values.size] or shards[:1]
    predictions = _joined([shard.predictions for shard in shards])
    labelled = [shard.labels for shard in shards if shard.labels is not None]
    labels = _joined(labelled) if labelled else None
    for shard in shards:
        if shard.labels is not None and len(shard.labels.values) != len(shard.predictions.values):
            problem = "its predictions and labels differ in length."
            raise InputError(problem, file=shard.labels.path, fix="Give one of each for a row.")
    if predictions.ids is None:
        if len(labelled) > 1:
            warnings += same_examples_warnings([shard.predictions for shard in shards], labelled)
        return Shard(predictions, labels, warnings)
    shard_of = [n for n, shard in enumerate(shards) for _ in range(len(shard.predictions.values))]
    truth = None if labels is None else hashable_rows(labels.values)
    rows, repeats = first_occurrences(
        predictions.ids,
        "example",
        len(shards),
        truth,
        shard_of,
        predictions.path,
        lambda: rough_decisions(predictions.values).tolist(),
    )
    if repeats:
        predictions, labels = _rows(predictions, rows), labels and _rows(labels, rows)
    return Shard(predictions, labels, warnings + repeats)


def hashable_rows(labels: np.ndarray) -> list[Hashable]:
    return labels.tolist() if labels.ndim == 1 else [row.tobytes() for row in labels]


def _joined(sides: list[ExampleValues]) -> ExampleValues:
    first = sides[0]

    def form(side: ExampleValues) -> tuple[object, ...]:
        return side.values.shape[1:], side.values.dtype.kind == "U", side.columns, side.ids is None

    for side in sides:
        if not side.values.ndim or form(side) != form(first):
            raise InputError(
                f"its shape {side.values.shape}, its columns or its ids are unlike those of "
                f"{first.path}, of shape {first.values.shape}.",
                file=side.path,
                fix="Save every shard in the same way. A file of labels goes after --labels.",
            )
    named = [side.names for side in sides if side.names is not None]
    return replace(
        first,
        path=short_list([side.path for side in sides], 2),
        values=SpreadRows.joined([side.values for side in sides]),
        ids=first.ids and [key for side in sides for key in side.ids or ()],
        index=None,
        names=np.concatenate(named) if len(named) == len(sides) else None,
    )


def _rows(side: ExampleValues, keep: list[int]) -> ExampleValues:
    ids = side.ids and [side.ids[row] for row in keep]
    names = None if side.names is None else side.names[keep]
    return replace(side, values=side.values[keep], ids=ids, names=names)
