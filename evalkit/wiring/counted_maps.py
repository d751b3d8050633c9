"""Label maps counted batch by batch, in a way that leaves open what their values are."""

from typing import Any, NamedTuple

import numpy as np

from evalkit.analysis.class_warnings import sides_note
from evalkit.analysis.plan import AnalysisPlan
from evalkit.analysis.samples import TaskResult
from evalkit.compute.runtime import Runtime
from evalkit.compute.score_kinds import is_float
from evalkit.errors import InputError
from evalkit.io import tensors
from evalkit.io.class_names import read_names
from evalkit.tasks.semantic.counting import PixelCounts, count_pair
from evalkit.tasks.semantic.data import LabelMap, LabelMaps
from evalkit.tasks.semantic.evaluate import evaluate_counts
from evalkit.tasks.semantic.load import arrays
from evalkit.tasks.semantic.load.arrays import ValueRange
from evalkit.wiring import batches, semantic
from evalkit.wiring.assess import assess
from evalkit.wiring.values import Options


class CountedMap(NamedTuple):
    # (cells, 3) true value, predicted value, pixels. Where the extent is not whole, the predicted
    # value has a bit for each of the cutoffs that it reaches.
    cells: np.ndarray
    checksum: int
    channels: int | None
    extent: ValueRange | None  # for one value a pixel


def count_batch(preds: Any, labels: Any, options: Options) -> list[CountedMap]:
    on_torch = options.get("backend") == "torch"
    if not len(labels) and not len(preds):
        return []
    true = _images(labels, "labels", on_torch)
    if getattr(preds, "ndim", 0) == 3 and len(true) == 1 < len(preds) and is_float(preds):
        preds = preds[None]  # one image's scores
    predicted = _images(preds, "preds", on_torch)
    if len(true) != len(predicted):
        problem = f"a batch has {len(predicted)} predictions and {len(true)} label maps."
        raise InputError(problem, fix=arrays.SHAPES)
    return [_count(*pair, options) for pair in zip(true, predicted, strict=True)]


def _images(batch: Any, name: str, on_torch: bool) -> list[Any]:
    if isinstance(batch, list | tuple) and all(hasattr(item, "ndim") for item in batch):
        return [image for item in batch for image in _images(item[None], name, on_torch)]
    stays = batches.is_tensor(batch) and (batch.is_cuda or on_torch)
    batch = batch.detach() if stays else tensors.as_array(batch, name)
    return list(arrays.images_in(batch, name, truth=name == "labels"))


def _count(true: Any, predicted: Any, options: Options) -> CountedMap:
    truth, guess = LabelMap(true, "labels"), LabelMap(predicted, "preds")
    arrays.check_values(truth, guess)
    extent = None if predicted.ndim == 3 else ValueRange.of(predicted)
    if extent and not extent.whole:
        low, high = (predicted >= cut for cut in arrays.cutoffs(options.get("threshold")))
        guess = LabelMap(low * 1 + high * 2, "preds")
    xp = batches.backend_of(predicted if batches.is_tensor(predicted) else true)
    cells, checksum = count_pair(xp, truth, guess, bool(options.get("resize")))
    return CountedMap(cells, checksum, None if extent else len(predicted), extent)


def evaluate_counted(
    images: list[CountedMap],
    ids: list[str] | None,
    options: Options,
    plan: AnalysisPlan,
    runtime: Runtime,
) -> TaskResult:
    if len({image.channels for image in images}) > 1:
        raise InputError("the batches differ in their number of channels.", fix=arrays.SHAPES)
    reading, counts = semantic.reading_options(options), PixelCounts()
    extents = [image.extent for image in images if image.extent]
    decided = arrays.decide(images[0].channels, extents, reading.threshold)
    for image in images:
        cells = image.cells.copy()
        if decided.cutoff is not None and image.extent:
            bit = cells[:, 1] >> decided.logits & 1
            cells[:, 1] = cells[:, 1] >= decided.cutoff if image.extent.whole else bit
        counts.add(cells, image.checksum)

    def place(number: int) -> tuple[LabelMap, LabelMap]:
        """For messages; the pixels are gone."""
        nothing, record = np.zeros((0, 0), int), f"image [{number}]"
        return LabelMap(nothing, "labels", record), LabelMap(nothing, "preds", record)

    names = {} if reading.names is None else read_names(reading.names)
    numbers = [str(n) for n in range(len(images))]
    sides = [] if decided.channels else [sides_note("labels", "preds", "second")]
    maps = LabelMaps(
        ids or numbers, place, [*decided.notes, *sides], names, decided.channels, bool(ids)
    )
    task = semantic.task_options(options)
    return assess(
        plan, runtime, lambda: runtime.compute(lambda xp: evaluate_counts(counts, maps, task))
    )
