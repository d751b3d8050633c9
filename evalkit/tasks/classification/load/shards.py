"""Several files of a classifier's outputs as one."""

import re
from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from evalkit.compute.spread_rows import Matrix, SpreadRows
from evalkit.errors import InputError, short_list
from evalkit.io.names import ID_SPELLINGS, UNKNOWN, positions_by_name
from evalkit.io.repeats import first_occurrences
from evalkit.tasks.classification.load.same_examples import same_examples_warnings
from evalkit.tasks.classification.load.values import ExampleValues
from evalkit.warning_codes import ReportWarning, make_warning

LEAST_GAIN = 0.1  # in accuracy, for another order of the files to be worth a warning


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
            found = positions_by_name(ours.ids, theirs.ids, ID_SPELLINGS)
            return len(found) - found.count(UNKNOWN) <= min(1, len(ours.ids) - 1)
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
        predictions.ids, "example", len(shards), truth, shard_of, predictions.path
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


def order_warnings(shards: list[ExampleValues], labels: ExampleValues) -> list[ReportWarning]:
    """A shell puts 10 before 2, and DistributedSampler deals rows out in turn."""
    message = (
        f"Without ids on both sides, the rows of {short_list([side.path for side in shards], 3)} "
        f"were paired with {labels.path} in that order."
    )
    parts = {side.path: _decisions(side.values) for side in shards if side.values.size}
    true = _decisions(labels.values)
    if sum(map(len, parts.values())) != len(true) or not parts:
        return []  # the lengths are refused next

    def numerically(path: str) -> list[str]:
        return [piece.zfill(30) for piece in re.split(r"(\d+)", path)]

    ordered = [parts[path] for path in sorted(parts, key=numerically)]
    turn = np.concatenate([np.arange(len(part)) for part in ordered])
    readings = {
        "": np.concatenate(list(parts.values())),
        "in the order of the files' numbers": np.concatenate(ordered),
        "a row from each file in turn": np.concatenate(ordered)[np.argsort(turn, kind="stable")],
    }
    accuracy = {way: float(np.mean(guessed == true)) for way, guessed in readings.items()}
    best = max(accuracy, key=accuracy.__getitem__)
    if (
        suspect := 1 - accuracy[best] < (1 - accuracy[""]) / 2
        or accuracy[best] > accuracy[""] + LEAST_GAIN
    ):
        message += (
            f" Taken {best}, accuracy would be {accuracy[best]:.3f} rather than "
            f"{accuracy['']:.3f}. Save the labels or ids in each file."
        )
    return [make_warning("joined_by_order", message, suspect)]


def _decisions(values: Matrix) -> np.ndarray:
    """Approximate decisions, which are enough to tell one order of the rows from another."""
    if isinstance(values, SpreadRows):
        return values.by_row(lambda xp, rows: xp.argmax(rows, 1))
    if values.ndim > 1 and values[0].size > 1:
        return values.reshape(len(values), -1).argmax(axis=1)
    values = values.reshape(-1)
    return values >= 0.5 if values.dtype.kind == "f" and (values % 1).any() else values
