"""What a `LabelMapAccumulator` keeps: counts, in a form that leaves open what the values are."""

from typing import Any, NamedTuple

import numpy as np

from evalkit.analysis.class_warnings import sides_note
from evalkit.compute.score_kinds import is_float
from evalkit.errors import InputError
from evalkit.io import tensors
from evalkit.io.batches import backend_of, checked_ids, is_tensor
from evalkit.io.fields import id_order
from evalkit.io.repeats import first_occurrences
from evalkit.io.sources import InMemorySource
from evalkit.tasks.base import BatchKeeper, Ids, Inputs
from evalkit.tasks.semantic.counting import count_pair
from evalkit.tasks.semantic.data import LabelMap, LabelMaps, PixelCounts
from evalkit.tasks.semantic.load.arrays import (
    SHAPES,
    ValueRange,
    check_values,
    classes_first,
    cutoffs,
    decide,
    images_in,
)
from evalkit.tasks.semantic.options import SemanticOptions
from evalkit.warning_codes import ReportWarning


class CountedMap(NamedTuple):
    # (cells, 3) true value, predicted value, pixels. Where the extent is not whole, the predicted
    # value has a bit for each of the cutoffs that it reaches.
    cells: np.ndarray
    checksum: int
    channels: int | None
    extent: ValueRange | None  # for one value a pixel


class LabelMapKeeper(BatchKeeper[SemanticOptions, CountedMap]):
    applied_options = ("threshold", "resize")

    def keep(self, preds: Any, truth: Any, ids: Any) -> tuple[list[Any], Any]:
        if not len(truth) and not len(preds):
            return [], None
        true = _images(truth, "labels", self.backend == "torch")
        if getattr(preds, "ndim", 0) == 3 and len(true) == 1 < len(preds) and is_float(preds):
            preds = preds[None]  # one image's scores
        predicted = _images(preds, "preds", self.backend == "torch")
        if len(true) != len(predicted):
            problem = f"a batch has {len(predicted)} predictions and {len(true)} label maps."
            raise InputError(problem, fix=SHAPES)
        counted = [_count(*pair, self.options) for pair in zip(true, predicted, strict=True)]
        keys = checked_ids(ids, len(counted))
        return [(image, keys and [keys[n]]) for n, image in enumerate(counted)], predicted[0]

    def join(self, parts: list[CountedMap], ids: Ids | None, shards: int) -> Inputs:
        names = [str(n) for n in range(len(parts))]
        warnings: list[ReportWarning] = []
        if ids is not None:
            rows, warnings = first_occurrences(ids, self.noun, shards, [p.checksum for p in parts])
            rows.sort(key=lambda row: id_order(ids[row]))
            parts, names = [parts[row] for row in rows], [str(ids[row]) for row in rows]
        if len({image.channels for image in parts}) > 1:
            raise InputError("the batches differ in their number of channels.", fix=SHAPES)
        extents, counts = [image.extent for image in parts if image.extent], PixelCounts()
        decided = decide(parts[0].channels, extents, self.options.threshold)
        for image in parts:
            cells = image.cells.copy()
            if decided.cutoff is not None and image.extent:
                bit = cells[:, 1] >> decided.logits & 1
                cells[:, 1] = cells[:, 1] >= decided.cutoff if image.extent.whole else bit
            counts.add(cells, image.checksum)
        notes = decided.notes if decided.channels else [sides_note("labels", "preds", "second")]
        maps = LabelMaps(names, _without_pixels, notes, {}, decided.channels, bool(ids), [], counts)
        return Inputs(
            InMemorySource("labels", maps), [[InMemorySource("preds", maps)]], warnings=warnings
        )


def _without_pixels(number: int) -> tuple[LabelMap, LabelMap]:
    """What messages call an image's two sides."""
    nothing, record = np.zeros((0, 0), int), f"image [{number}]"
    return LabelMap(nothing, "labels", record), LabelMap(nothing, "preds", record)


def _images(batch: Any, name: str, on_torch: bool) -> list[Any]:
    if isinstance(batch, list | tuple) and all(hasattr(item, "ndim") for item in batch):
        return [image for item in batch for image in _images(item[None], name, on_torch)]
    stays = is_tensor(batch) and (batch.is_cuda or on_torch)
    batch = batch.detach() if stays else tensors.as_array(batch, name)
    return images_in(batch, name, truth=name == "labels")


def _count(true: Any, predicted: Any, options: SemanticOptions) -> CountedMap:
    predicted = classes_first(predicted, tuple(true.shape))
    truth, guess = LabelMap(true, "labels"), LabelMap(predicted, "preds")
    check_values(truth, guess)
    extent = None if predicted.ndim == 3 else ValueRange.of(predicted)
    if extent and not extent.whole:
        low, high = (predicted >= cut for cut in cutoffs(options.threshold))
        guess = LabelMap(low * 1 + high * 2, "preds")
    xp = backend_of(predicted if is_tensor(predicted) else true)
    cells, checksum = count_pair(xp, truth, guess, options.resize)
    return CountedMap(cells, checksum, None if extent else len(predicted), extent)
