"""Several files of a classifier's outputs as one."""

from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from evalkit.compute.runtime import Runtime
from evalkit.compute.spread_rows import SpreadRows
from evalkit.errors import InputError, short_list
from evalkit.io.samples.join import RowJoin
from evalkit.io.samples.repeats import first_occurrences
from evalkit.io.source import Source
from evalkit.tasks.classification.load.rows.order import rough_decisions
from evalkit.tasks.classification.load.rows.same_examples import same_examples_warnings
from evalkit.tasks.classification.load.values import ExampleValues
from evalkit.warning_codes import ReportWarning


class Shard(NamedTuple):
    """The predictions for some or all of the examples, with their truth if it has been read."""

    preds: ExampleValues
    truth: ExampleValues | None
    warnings: list[ReportWarning]

    def with_scores(self, change: Callable[[SpreadRows], SpreadRows]) -> "Shard":
        """Apply `change` to the predictions, if they are a matrix that can stay on its rank."""
        preds = self.preds
        if preds.columns or preds.found_by or not SpreadRows.suits(preds.values):
            return self
        scores = change(SpreadRows.of(preds.values))
        return self._replace(preds=replace(preds, values=scores))

    def is_apart_from(self, other: "Shard") -> bool:
        """Whether the two cannot be of the same examples."""
        if self.preds.ids and other.preds.ids:
            # A sampler pads one of two shards with at most one example of the other.
            most_shared = min(1, len(self.preds.ids) - 1)
            return RowJoin(other.preds.ids, self.preds.ids).matches <= most_shared
        return len(self.preds.values) != len(other.preds.values)


def read_shards(
    read: Callable[[Source], Shard], sources: Sequence[Source], runtime: Runtime
) -> list[Shard]:
    """Read each source on one rank. A matrix of scores stays there; all else goes to every rank."""
    ranks = runtime.ranks
    shards = runtime.read_local(read, lambda shard: shard.with_scores(SpreadRows.outline), sources)
    if ranks.size == 1:
        return shards
    return [shard.with_scores(lambda scores: scores.among(ranks)) for shard in shards]


def join_shards(shards: Sequence[Shard]) -> Shard:
    """Concatenate the shards. An id that an earlier shard has counts once."""
    warnings = [warning for shard in shards for warning in shard.warnings]
    filled = [shard for shard in shards if shard.preds.values.size] or shards[:1]
    pred_parts = [shard.preds for shard in filled]
    truth_parts = [shard.truth for shard in filled if shard.truth is not None]
    preds = _concatenated(pred_parts)
    truth = _concatenated(truth_parts) if truth_parts else None
    for shard in filled:
        if shard.truth is not None and len(shard.truth.values) != len(shard.preds.values):
            problem = "its predictions and labels differ in length."
            raise InputError(problem, file=shard.truth.path, fix="Give one of each for a row.")
    if preds.ids is None:
        if len(truth_parts) > 1:
            warnings += same_examples_warnings(pred_parts, truth_parts)
        return Shard(preds, truth, warnings)

    shard_of_row = [n for n, part in enumerate(pred_parts) for _ in range(len(part.values))]
    rows, repeat_warnings = first_occurrences(
        preds.ids,
        "example",
        len(filled),
        truth=None if truth is None else hashable_rows(truth.values),
        shard=shard_of_row,
        source=preds.path,
        decisions=lambda: rough_decisions(preds.values).tolist(),
    )
    if repeat_warnings:
        preds = _only_rows(preds, rows)
        if truth is not None:
            truth = _only_rows(truth, rows)
    return Shard(preds, truth, warnings + repeat_warnings)


def hashable_rows(truth: np.ndarray) -> list[Hashable]:
    """Return a value for each row, which is equal where the rows' labels are."""
    if truth.ndim == 1:
        return truth.tolist()
    return [row.tobytes() for row in truth]


def _concatenated(parts: list[ExampleValues]) -> ExampleValues:
    first = parts[0]
    for part in parts:
        if not part.values.ndim or not _have_same_form(part, first):
            raise InputError(
                f"its shape {part.values.shape}, its columns or its ids are unlike those of "
                f"{first.path}, of shape {first.values.shape}.",
                file=part.path,
                fix="Save every shard in the same way. A file of labels goes after --labels.",
            )
    as_names = [part.as_names for part in parts if part.as_names is not None]
    return replace(
        first,
        path=short_list([part.path for part in parts], 2),
        values=SpreadRows.joined([part.values for part in parts]),
        ids=first.ids and [key for part in parts for key in part.ids or ()],
        index=None,
        as_names=np.concatenate(as_names) if len(as_names) == len(parts) else None,
    )


def _have_same_form(first: ExampleValues, second: ExampleValues) -> bool:
    return (
        first.values.shape[1:] == second.values.shape[1:]
        and first.is_text == second.is_text
        and first.columns == second.columns
        and (first.ids is None) == (second.ids is None)
    )


def _only_rows(side: ExampleValues, rows: list[int]) -> ExampleValues:
    ids = side.ids and [side.ids[row] for row in rows]
    as_names = None if side.as_names is None else side.as_names[rows]
    return replace(side, values=side.values[rows], ids=ids, as_names=as_names)
