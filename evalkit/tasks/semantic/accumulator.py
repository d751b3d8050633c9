"""What a `LabelMapAccumulator` keeps: counts, in a form that leaves open what the values are."""

import zlib
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from evalkit.analysis.class_warnings import sides_note
from evalkit.compute.runtime import Runtime
from evalkit.errors import InputError
from evalkit.io import tensors
from evalkit.io.batches import backend_of, checked_ids, is_tensor
from evalkit.io.fields import id_order
from evalkit.io.samples.repeats import first_occurrences
from evalkit.io.source import InMemorySource
from evalkit.tasks.base import BatchKeeper, Ids, Inputs
from evalkit.tasks.semantic.counting import count_labels, label_pair
from evalkit.tasks.semantic.data import LabelMap, LabelMaps, PixelCounts
from evalkit.tasks.semantic.load.arrays import (
    SHAPES,
    PixelDecoding,
    ValueRange,
    channel_count,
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
    is_volume: bool = False
    packed: tuple["PackedLabels", ...] = ()  # both sides, for `per_case` and `boundary`
    device: str = "cpu"  # where it was counted


class PackedLabels(NamedTuple):
    shape: tuple[int, ...]
    dtype: str
    content: bytes

    @classmethod
    def of(cls, labels: np.ndarray) -> "PackedLabels":
        labels = labels.astype(np.uint8 if labels.min() >= 0 and labels.max() < 256 else np.int32)
        return cls(labels.shape, labels.dtype.str, zlib.compress(labels.tobytes(), 1))

    def labels(self) -> np.ndarray:
        return np.frombuffer(zlib.decompress(self.content), self.dtype).reshape(self.shape)


class LabelMapKeeper(BatchKeeper[SemanticOptions, CountedMap]):
    applied_options = ("threshold", "resize", "scores", "per_case", "boundary")

    def keep(self, preds: Any, truth: Any, ids: Any) -> list[Any]:
        if not len(truth) and not len(preds):
            return []
        on_torch = self.backend == "torch"
        true = _images(truth, "labels", on_torch, self.options.says_volumes)
        volumes = bool(true) and true[0].ndim == 3
        predicted = _images(preds, "preds", on_torch, volumes)
        if len(true) != len(predicted):
            problem = f"a batch has {len(predicted)} predictions and {len(true)} label maps."
            raise InputError(problem, fix=SHAPES)
        counted = [_count(*pair, self.options) for pair in zip(true, predicted, strict=True)]
        keys = checked_ids(ids, len(counted))
        return [(image, keys and [keys[n]]) for n, image in enumerate(counted)]

    def join(
        self, parts: list[CountedMap], ids: Ids | None, shards: int, runtime: Runtime
    ) -> Inputs:
        parts = list(chain(*runtime.ranks.gather("counts", parts)))
        names = [str(n) for n in range(len(parts))]
        warnings: list[ReportWarning] = []
        if ids is not None:
            rows, warnings = first_occurrences(ids, self.noun, shards, [p.checksum for p in parts])
            rows.sort(key=lambda row: id_order(ids[row]))
            parts, names = [parts[row] for row in rows], [str(ids[row]) for row in rows]
        if len({(image.channels, image.is_volume) for image in parts}) > 1:
            raise InputError("the batches differ in their number of channels or axes.", fix=SHAPES)
        extents, counts = [image.extent for image in parts if image.extent], PixelCounts()
        decided = decide(parts[0].channels, extents, self.options.threshold, self.options.scores)
        for image in parts:
            cells = image.cells.copy()
            cells[:, 1] = _decoded(cells[:, 1], image, decided)
            counts.add(cells, image.checksum)

        def load(number: int) -> tuple[LabelMap, LabelMap]:
            """The pair of label maps.

            If no labels were kept, it has only their names, for messages.
            """
            image, record = parts[number], f"image [{number}]"
            true, predicted = [side.labels() for side in image.packed] or [
                np.zeros((0, 0), int)
            ] * 2
            predicted = _decoded(predicted, image, decided)
            return LabelMap(true, "labels", record), LabelMap(predicted, "preds", record)

        notes = decided.notes if decided.channels else [sides_note("labels", "preds", "second")]
        maps = LabelMaps(
            names,
            load,
            notes,
            {},
            decided.channels,
            bool(ids),
            [],
            counts,
            volumes=parts[0].is_volume,
            counted_on=next((image.device for image in parts if image.device != "cpu"), "cpu"),
        )
        return Inputs(
            InMemorySource("labels", maps), [[InMemorySource("preds", maps)]], warnings=warnings
        )


def _decoded(predicted: np.ndarray, image: CountedMap, decided: PixelDecoding) -> np.ndarray:
    if decided.cutoff is None or not image.extent:
        return predicted
    return predicted >= decided.cutoff if image.extent.whole else predicted >> decided.logits & 1


def _images(batch: Any, name: str, on_torch: bool, volumes: bool) -> list[Any]:
    if isinstance(batch, list | tuple) and all(hasattr(item, "ndim") for item in batch):
        return [image for item in batch for image in _images(item[None], name, on_torch, volumes)]
    stays = is_tensor(batch) and (batch.is_cuda or on_torch)
    batch = batch.detach() if stays else tensors.as_array(batch, name)
    return images_in(batch, name, name == "labels", volumes)


def _count(true: Any, predicted: Any, options: SemanticOptions) -> CountedMap:
    channels = channel_count(predicted, tuple(true.shape))
    predicted = classes_first(predicted, tuple(true.shape))
    truth, guess = LabelMap(true, "labels"), LabelMap(predicted, "preds")
    check_values(truth, guess)
    extent = None if channels else ValueRange.of(predicted)
    if extent and (options.scores or not extent.whole):
        low, high = (
            predicted >= cut for cut in cutoffs(options.threshold, options.scores == "raw")
        )
        guess, extent = LabelMap(low * 1 + high * 2, "preds"), extent._replace(whole=False)
    xp = backend_of(predicted if is_tensor(predicted) else true)
    sides = label_pair(xp, truth, guess, options.resize)
    cells, checksum = count_labels(xp, sides, truth, guess)
    kept = sides if options.per_case or options.boundary else ()
    packed = tuple(PackedLabels.of(xp.get(side)) for side in kept)
    return CountedMap(cells, checksum, channels, extent, true.ndim == 3, packed, xp.device)
