"""What a `ClassificationAccumulator` keeps of each batch."""

from itertools import chain
from typing import Any

import numpy as np

from evalkit.compute.backend import Array
from evalkit.compute.runtime import Runtime
from evalkit.compute.spread_rows import Matrix, SpreadRows, is_spread, whole
from evalkit.errors import InputError
from evalkit.io.batches import all_on_host, checked_ids, is_tensor, kept
from evalkit.io.fields import id_order
from evalkit.io.samples.repeats import first_occurrences
from evalkit.io.source import InMemorySource
from evalkit.io.tensors import in_numpy_type, join_batches
from evalkit.tasks.base import BatchKeeper, Ids, Inputs
from evalkit.tasks.classification.load.rows.order import rough_decisions
from evalkit.tasks.classification.load.rows.shards import hashable_rows
from evalkit.tasks.classification.options import ClassifyOptions
from evalkit.warning_codes import ReportWarning


class ExampleKeeper(BatchKeeper[ClassifyOptions, tuple[Array, Array]]):
    noun = "example"

    def keep(self, preds: Any, truth: Any, ids: Any) -> list[Any]:
        preds, labels = kept(preds, "preds"), kept(truth, "labels")
        if not labels.ndim:  # squeeze() on a batch of one
            labels = labels[None]
        if not preds.ndim or (preds.ndim == 1 and len(labels) == 1 < len(preds)):
            preds = preds[None]
        if len(preds) != len(labels):
            raise InputError(
                f"a batch has {len(preds)} predictions and {len(labels)} labels.",
                fix="Give the predictions first, with one row for each label.",
            )
        return [((preds, labels), checked_ids(ids, len(labels)))] if len(labels) else []

    def join(self, parts: list[Any], ids: Ids | None, shards: int, runtime: Runtime) -> Inputs:
        labels = _on_host([part[1] for part in parts], "labels", runtime)
        sides: dict[str, Any] = {
            "preds": _predictions([part[0] for part in parts], runtime),
            "labels": join_batches(list(chain(*runtime.ranks.gather("labels", labels))), "labels"),
        }
        named: dict[str, list[str]] = {}
        warnings: list[ReportWarning] = []
        if ids is not None:
            rows, warnings = first_occurrences(
                ids,
                self.noun,
                shards,
                hashable_rows(sides["labels"]),
                decisions=lambda: rough_decisions(sides["preds"]).tolist(),
            )
            rows.sort(key=lambda row: id_order(ids[row]))  # an order that no batching changes
            sides = {name: values[rows] for name, values in sides.items()}
            named = {"id": [str(ids[row]) for row in rows]}
        preds, truth = (InMemorySource(name, {name: sides[name]} | named) for name in sides)
        return Inputs(truth, [[preds]], warnings=warnings)


def _on_host(batches: list[Array], name: str, runtime: Runtime) -> list[np.ndarray]:
    """As one array, or none if this rank had no batch."""
    arrays = all_on_host(batches, one_by_one=runtime.gpu_failure is not None)
    arrays = [a.reshape(len(a)) if a.size == len(a) else a for a in arrays]
    return [join_batches(arrays, name)] if arrays else []


def _predictions(batches: list[Array], runtime: Runtime) -> Matrix:
    """The predictions of all ranks. A matrix of scores stays on its own rank and device."""
    ranks = runtime.ranks
    kinds = {(type(b), b.device, b.dtype, b.shape[1:]) for b in batches}
    are_scores = len(kinds) == 1 and is_tensor(batches[0]) and SpreadRows.suits(batches[0])
    own: list[Any]
    if are_scores and runtime.xp.name == "torch" and not runtime.gpu_failure:
        own = [SpreadRows.of(in_numpy_type(runtime.xp.put(runtime.xp.concat(batches))))]
    else:
        own = _on_host(batches, "preds", runtime)
        own = [SpreadRows.of(a) if SpreadRows.suits(a) else a for a in own]
    by_rank = ranks.gather("preds", [p.outline() if is_spread(p) else p for p in own])
    by_rank[ranks.rank] = own
    parts = [p.among(ranks) if is_spread(p) else p for p in chain(*by_rank)]
    if all(map(is_spread, parts)) and len({part.shape[1] for part in parts}) == 1:
        return SpreadRows.joined(parts)
    return join_batches(list(map(whole, parts)), "preds")
