"""What a `ClassificationAccumulator` keeps of each batch."""

from typing import Any

import numpy as np

from evalkit.compute.backend import Array
from evalkit.errors import InputError
from evalkit.io.batches import checked_ids, kept, on_host
from evalkit.io.fields import id_order
from evalkit.io.repeats import first_occurrences
from evalkit.io.sources import InMemorySource
from evalkit.io.tensors import join_batches
from evalkit.tasks.base import BatchKeeper, Ids, Inputs
from evalkit.tasks.classification.load.shards import hashable_rows
from evalkit.tasks.classification.options import ClassifyOptions
from evalkit.warning_codes import ReportWarning


class ExampleKeeper(BatchKeeper[ClassifyOptions, tuple[Array, Array]]):
    noun = "example"

    def keep(self, preds: Any, truth: Any, ids: Any) -> tuple[list[Any], Any]:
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
        return [((preds, labels), checked_ids(ids, len(labels)))] if len(labels) else [], preds

    def on_host(self, part: tuple[Array, Array]) -> list[np.ndarray]:
        return [
            side.reshape(len(side)) if side.size == len(side) else side
            for side in map(on_host, part)
        ]

    def join(self, parts: list[Any], ids: Ids | None, shards: int) -> Inputs:
        sides = {
            name: join_batches([part[side] for part in parts], name)
            for side, name in enumerate(("preds", "labels"))
        }
        named: dict[str, list[str]] = {}
        warnings: list[ReportWarning] = []
        if ids is not None:
            rows, warnings = first_occurrences(
                ids, self.noun, shards, hashable_rows(sides["labels"])
            )
            rows.sort(key=lambda row: id_order(ids[row]))  # an order that no batching changes
            sides = {name: values[rows] for name, values in sides.items()}
            named = {"id": [str(ids[row]) for row in rows]}
        preds, labels = (InMemorySource(name, {name: sides[name]} | named) for name in sides)
        return Inputs(labels, [[preds]], warnings=warnings)
