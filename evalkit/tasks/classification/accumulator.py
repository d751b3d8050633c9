"""What a `ClassificationAccumulator` keeps of each batch, and how the batches are joined."""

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
from evalkit.tasks.classification.across_ranks import preds_of_all_ranks, truth_of_all_ranks
from evalkit.tasks.classification.load.rows.order import rough_decisions
from evalkit.tasks.classification.load.rows.shards import hashable_rows
from evalkit.tasks.classification.options import ClassifyOptions
from evalkit.warning_codes import ReportWarning


class ExampleKeeper(BatchKeeper[ClassifyOptions, tuple[Array, Array]]):
    """Keeps each batch as a pair of arrays: its predictions and its truth."""

    noun = "example"

    def keep(self, preds: Any, truth: Any, ids: Any) -> list[Any]:
        preds = kept(preds, "preds")
        truth = kept(truth, "labels")
        # Undo squeeze() on a batch of one example.
        if not truth.ndim:
            truth = truth[None]
        is_one_row_of_scores = preds.ndim == 1 and len(truth) == 1 and len(preds) > 1
        if not preds.ndim or is_one_row_of_scores:
            preds = preds[None]
        if len(preds) != len(truth):
            raise InputError(
                f"a batch has {len(preds)} predictions and {len(truth)} labels.",
                fix="Give the predictions first, with one row for each label.",
            )
        if not len(truth):
            return []
        return [((preds, truth), checked_ids(ids, len(truth)))]

    def join(self, parts: list[Any], ids: Ids | None, shards: int, runtime: Runtime) -> Inputs:
        local_truth = _on_host([truth for _, truth in parts], "labels", runtime)
        has_thresholds = any(truth.ndim > 1 for truth in local_truth)
        local_preds = _local_preds([preds for preds, _ in parts], has_thresholds, runtime)
        preds = _joined_preds(preds_of_all_ranks(local_preds, runtime.ranks))
        truth = join_batches(truth_of_all_ranks(local_truth, runtime.ranks), "labels")

        id_entry: dict[str, list[str]] = {}
        warnings: list[ReportWarning] = []
        if ids is not None:
            rows, warnings = first_occurrences(
                ids,
                self.noun,
                shards,
                hashable_rows(truth),
                decisions=lambda: rough_decisions(preds).tolist(),
            )
            rows.sort(key=lambda row: id_order(ids[row]))  # an order that no batching changes
            preds = preds[rows]
            truth = truth[rows]
            id_entry = {"id": [str(ids[row]) for row in rows]}
        preds_source = InMemorySource("preds", {"preds": preds, **id_entry})
        truth_source = InMemorySource("labels", {"labels": truth, **id_entry})
        return Inputs(truth_source, [[preds_source]], warnings=warnings)


def _on_host(batches: list[Array], name: str, runtime: Runtime) -> list[np.ndarray]:
    """Return the batches as one array, or as none if this rank had no batch."""
    if not batches:
        return []
    arrays = all_on_host(batches, one_by_one=runtime.gpu_failure is not None)
    arrays = [array.reshape(len(array)) if array.size == len(array) else array for array in arrays]
    return [join_batches(arrays, name)]


def _local_preds(batches: list[Array], has_thresholds: bool, runtime: Runtime) -> list[Matrix]:
    """Join this rank's predictions. A matrix of scores stays on its device if it is used there."""
    kinds = {(type(batch), batch.device, batch.dtype, batch.shape[1:]) for batch in batches}
    are_score_tensors = len(kinds) == 1 and is_tensor(batches[0]) and SpreadRows.suits(batches[0])
    # Only a host array records that it was bfloat16, which matters where a threshold decides.
    if are_score_tensors and has_thresholds:
        are_score_tensors = in_numpy_type(batches[0]).dtype == batches[0].dtype
    if are_score_tensors and runtime.xp.name == "torch" and not runtime.gpu_failure:
        scores = runtime.xp.put(runtime.xp.concat(batches))
        return [SpreadRows.of(in_numpy_type(scores))]
    arrays = _on_host(batches, "preds", runtime)
    return [SpreadRows.of(array) if SpreadRows.suits(array) else array for array in arrays]


def _joined_preds(parts: list[Matrix]) -> Matrix:
    """Concatenate the ranks' predictions. If all are scores of one width, no row is moved."""
    if all(map(is_spread, parts)) and len({part.shape[1] for part in parts}) == 1:
        return SpreadRows.joined(parts)
    return join_batches(list(map(whole, parts)), "preds")
