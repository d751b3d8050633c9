"""What a `LabelMapAccumulator` keeps of each image: its pixel counts.

Whether single scores are probabilities or logits is known only when all batches are in. So each
such pixel is counted by two bits, which say whether it is foreground under either reading.
"""

import zlib
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from evalkit.analysis.class_warnings import sides_note
from evalkit.compute.backend import Array, Backend
from evalkit.compute.runtime import Runtime
from evalkit.compute.score_kinds import as_stored
from evalkit.errors import InputError
from evalkit.io import tensors
from evalkit.io.batches import backend_of, checked_ids, has_kernels, is_tensor
from evalkit.io.fields import id_order
from evalkit.io.samples.repeats import first_occurrences
from evalkit.io.source import InMemorySource
from evalkit.maps.arrays import is_list_of_arrays, split_batch
from evalkit.maps.counting import PixelCounts, count_labels, label_pair
from evalkit.maps.stored import MapKind, MapPair, PixelMap
from evalkit.tasks.base import BatchKeeper, Ids, Inputs
from evalkit.tasks.semantic.data import LabelMaps
from evalkit.tasks.semantic.load.arrays import (
    PREDICTED_MAPS,
    SHAPES,
    TRUE_MAPS,
    channel_count,
    classes_first,
    map_of_batch,
)
from evalkit.tasks.semantic.load.channels import StoredPair, coded_pair
from evalkit.tasks.semantic.load.instances import object_or_background
from evalkit.tasks.semantic.load.scores import (
    PixelDecoding,
    PredictedValues,
    ValueRange,
    check_values,
    cutoffs,
    decide,
)
from evalkit.tasks.semantic.measures.catalog import SWITCHES, wanted_measures
from evalkit.tasks.semantic.options import SemanticOptions
from evalkit.warning_codes import ReportWarning

PROBABILITY_BIT = 0
LOGIT_BIT = 1


class PackedLabels(NamedTuple):
    """A label map, compressed."""

    shape: tuple[int, ...]
    dtype: str
    content: bytes

    @classmethod
    def of(cls, labels: np.ndarray) -> "PackedLabels":
        """Compress the labels."""
        lowest = int(labels.min())
        highest = int(labels.max())
        if lowest >= 0:
            labels = labels.astype(np.min_scalar_type(highest))
        else:
            labels = labels.astype(np.int64)
        return cls(labels.shape, labels.dtype.str, zlib.compress(labels.tobytes(), 1))

    def labels(self) -> np.ndarray:
        """The labels again."""
        return np.frombuffer(zlib.decompress(self.content), self.dtype).reshape(self.shape)


class CountedMap(NamedTuple):
    """All that is kept of one image."""

    # Each row has a true value, a predicted value and its pixels. Unless `value_range` is whole or
    # None, the predicted value is the two bits.
    cells: np.ndarray
    checksum: int
    channels: int | None
    value_range: ValueRange | None  # of the prediction, if a pixel has one value
    is_volume: bool
    packed: tuple[PackedLabels, ...]  # both sides, for the measures of structures
    device: str  # where it was counted


class LabelMapKeeper(BatchKeeper[SemanticOptions, CountedMap]):
    """It counts each batch on the batch's own device, and joins the counts at the end."""

    def applied_options(self) -> list[str]:
        applied = ["threshold", "resize", "scores", "multilabel", "regions", *SWITCHES]
        if self.options.classes_overlap or self.options.instance_ids:
            applied.append("ignore_index")
        return applied

    def keep(self, preds: Any, truth: Any, ids: Any) -> list[tuple[CountedMap, Ids | None]]:
        if not len(truth) and not len(preds):
            return []
        volumes = self.options.says_volumes
        true_maps = self._maps_in(truth, TRUE_MAPS, volumes)
        if true_maps and not self.options.classes_overlap:
            volumes = true_maps[0].ndim == 3
        pred_maps = self._maps_in(preds, PREDICTED_MAPS, volumes)
        if len(true_maps) != len(pred_maps):
            problem = f"a batch has {len(pred_maps)} predictions and {len(true_maps)} label maps."
            raise InputError(problem, fix=SHAPES)
        count = _count_channels if self.options.classes_overlap else _count
        counted = [count(*pair, self.options) for pair in zip(true_maps, pred_maps, strict=True)]
        keys = checked_ids(ids, len(counted))
        if keys is None:
            return [(image, None) for image in counted]
        return [(image, [key]) for image, key in zip(counted, keys, strict=True)]

    def _maps_in(self, batch: Any, kind: MapKind, volumes: bool) -> list[Any]:
        """The maps of a batch, or of a list with one in each item. Tensors stay on their GPU."""
        if is_list_of_arrays(batch):
            return list(chain(*(self._maps_in(item[None], kind, volumes) for item in batch)))
        name = "labels" if kind.is_truth else "preds"
        if is_tensor(batch) and has_kernels(batch) and (batch.is_cuda or self.backend == "torch"):
            batch = batch.detach()
        else:
            batch = tensors.as_array(batch, name)
        items = split_batch(batch, kind, name, volumes)
        if self.options.classes_overlap:
            return items
        return [map_of_batch(values, kind, name, volumes) for values in items]

    def join(
        self, parts: list[CountedMap], ids: Ids | None, shards: int, runtime: Runtime
    ) -> Inputs:
        images = list(chain(*runtime.ranks.gather("counts", parts)))
        names = [str(number) for number in range(len(images))]
        warnings: list[ReportWarning] = []
        if ids is not None:
            checksums = [image.checksum for image in images]
            rows, warnings = first_occurrences(ids, self.noun, shards, checksums)
            rows.sort(key=lambda row: id_order(ids[row]))
            images = [images[row] for row in rows]
            names = [str(ids[row]) for row in rows]
        maps = _joined(images, names, bool(ids), self.options)
        truth = InMemorySource("labels", maps)
        return Inputs(truth, [[InMemorySource("preds", maps)]], warnings=warnings)


def _count(true: Any, predicted: Any, options: SemanticOptions) -> CountedMap:
    size = tuple(true.shape)
    channels = channel_count(predicted, size)
    predicted = classes_first(predicted, size)
    truth = PixelMap(true, "labels")
    prediction = PixelMap(predicted, "preds")
    check_values(truth, prediction)
    value_range = None if channels else ValueRange.of(predicted)
    if value_range and (options.scores or not value_range.is_whole):
        probability, logit = cutoffs(options.threshold, options.scores)
        probability = as_stored(probability, predicted.dtype)
        logit = as_stored(logit, predicted.dtype)
        bits = (predicted >= probability) * 2**PROBABILITY_BIT + (predicted >= logit) * 2**LOGIT_BIT
        prediction = PixelMap(bits, "preds")
        value_range = value_range._replace(is_whole=False)
    xp = backend_of(predicted if is_tensor(predicted) else true)
    labels = label_pair(xp, truth, prediction, options.resize)
    classes = labels
    if options.instance_ids:
        true_ids, pred_ids = map(xp.ints, labels)
        ignored = options.ignore_index or ()
        classes = object_or_background(true_ids, ignored), object_or_background(pred_ids, ignored)
    cells, checksum = count_labels(xp, classes, truth, prediction)
    packed = _packed(xp, labels, options)
    return CountedMap(cells, checksum, channels, value_range, true.ndim == 3, packed, xp.device)


def _count_channels(true: Any, predicted: Any, options: SemanticOptions) -> CountedMap:
    stored = StoredPair(
        PixelMap(true, "labels"), PixelMap(predicted, "preds"), options.says_volumes
    )
    truth, prediction = coded_pair(stored, options)
    xp = backend_of(predicted if is_tensor(predicted) else true)
    codes = label_pair(xp, truth, prediction, resize=False)
    cells, checksum = count_labels(xp, codes, truth, prediction)
    packed = _packed(xp, codes, options)
    is_volume = truth.values.ndim == 4
    return CountedMap(cells, checksum, len(truth.values), None, is_volume, packed, xp.device)


def _packed(
    xp: Backend, labels: tuple[Array, Array], options: SemanticOptions
) -> tuple[PackedLabels, ...]:
    if not wanted_measures(options):
        return ()
    return tuple(PackedLabels.of(xp.get(side)) for side in labels)


def _joined(
    images: list[CountedMap], names: list[str], named: bool, options: SemanticOptions
) -> LabelMaps:
    """The label maps of all batches, now that it can be decided what their values are."""
    if len({(image.channels, image.is_volume) for image in images}) > 1:
        raise InputError("the batches differ in their number of channels or axes.", fix=SHAPES)
    layers = None
    if options.classes_overlap:
        layers = images[0].channels
        decoding = PixelDecoding(None, [])  # their codes are read with the outcomes
    else:
        ranges = [image.value_range for image in images if image.value_range]
        values = PredictedValues(images[0].channels, ranges)
        decoding = decide(values, options.threshold, options.scores)
    counts = PixelCounts()
    for image in images:
        cells = image.cells.copy()
        cells[:, 1] = _decoded(cells[:, 1], image, decoding)
        counts.add(cells, image.checksum)

    def load(number: int) -> MapPair:
        """If no labels were kept, the maps are empty. They then serve only for messages."""
        image = images[number]
        true = predicted = np.zeros((0, 0), int)
        if image.packed:
            true, predicted = (side.labels() for side in image.packed)
        predicted = _decoded(predicted, image, decoding)
        record = f"image [{number}]"
        return PixelMap(true, "labels", record), PixelMap(predicted, "preds", record)

    return LabelMaps(
        images=names,
        load=load,
        named=named,
        volumes=images[0].is_volume,
        notes=decoding.notes if decoding.channels else [sides_note("labels", "preds", "second")],
        channels=decoding.channels,
        layers=layers,
        counts=counts,
        counted_on=next((image.device for image in images if image.device != "cpu"), "cpu"),
    )


def _decoded(predicted: np.ndarray, image: CountedMap, decoding: PixelDecoding) -> np.ndarray:
    """The classes that an image's kept values stand for."""
    if decoding.cutoff is None or not image.value_range:
        return predicted
    if image.value_range.is_whole:  # these scores were kept as they are
        return predicted >= decoding.cutoff
    bit = LOGIT_BIT if decoding.logits else PROBABILITY_BIT
    return predicted >> bit & 1
