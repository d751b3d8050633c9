"""From each pair of label maps to its few (true value, predicted value, pixels) cells."""

import math
from collections.abc import Sequence

import deflate
import numpy as np

from evalkit import _native
from evalkit.compute.arrays import count_pairs, even_blocks, run_flags, run_lengths
from evalkit.compute.backend import Array, Backend
from evalkit.compute.resize import resized_labels, resized_scores
from evalkit.compute.runtime import Runtime
from evalkit.compute.score_kinds import is_float
from evalkit.compute.threads import map_on_threads
from evalkit.errors import InputError, size_error
from evalkit.tasks.semantic.data import LabelMap, LabelMaps, PixelCounts

IMAGES_AT_ONCE = 512
LARGEST_LABEL = 1 << 30


def count_all(xp: Backend, maps: LabelMaps, resize: bool, runtime: Runtime) -> PixelCounts:
    """Decoding and counting release the GIL, so threads keep every core busy."""
    counts, images = PixelCounts(), range(len(maps.images))

    def count(own: Sequence[int]) -> list[tuple[np.ndarray, int]]:
        found = []
        pairs = map_on_threads(
            lambda n: count_pair(xp, *maps.load(n), resize), own, runtime.threads
        )
        for number, pair in zip(own, pairs, strict=True):
            found.append(pair)
            runtime.progress("Counting pixels", number + 1, len(images))
        return found

    for block in even_blocks(len(images), IMAGES_AT_ONCE):
        for cells, checksum in runtime.share(count, images[block]):
            counts.add(cells, checksum)
    return counts


def label_pair(
    xp: Backend, truth: LabelMap, prediction: LabelMap, resize: bool
) -> tuple[Array, Array]:
    """Both as labels of the truth's size, on the device."""
    values, size = prediction.values, tuple(truth.values.shape)
    has_scores = values.ndim > len(size)
    if (own := tuple(values.shape[-len(size) :])) != size:
        if not resize or len(own) < len(size):
            raise size_error(own, size, truth.file, prediction.file, prediction.record)
        # Scores are interpolated before the argmax, as in training code.
        values = (resized_scores if has_scores else resized_labels)(values, size)
    if has_scores:
        scores = xp.put(values)
        return xp.put(truth.values), xp.argmax(scores if is_float(values) else xp.ints(scores), 0)
    if xp.native:  # it needs no contiguous copies
        return truth.values, values
    return xp.put(truth.values), xp.put(values)


def count_pair(
    xp: Backend, truth: LabelMap, prediction: LabelMap, resize: bool
) -> tuple[np.ndarray, int]:
    """The pair's cells, and a checksum of the truth that no file format or dtype changes."""
    return count_labels(xp, label_pair(xp, truth, prediction, resize), truth, prediction)


def count_labels(
    xp: Backend, sides: tuple[Array, Array], truth: LabelMap, prediction: LabelMap
) -> tuple[np.ndarray, int]:
    """As `count_pair`, from the `sides` that `label_pair` gave."""
    true, predicted = (side.reshape(-1, side.shape[-1]) for side in sides)  # a volume's rows
    if xp.native and (both := _for_native_core(true, predicted)):
        cells, run_starts, run_values = _native.kernels.count_pixels(*both)
        for side, source in enumerate((truth, prediction)):
            _labels(xp, cells[:, side], source)
        runs = np.concatenate([run_starts, run_values])
    else:
        cells, runs = _count_runs(xp, true.reshape(-1), predicted.reshape(-1), truth, prediction)
    return cells, deflate.crc32(runs.tobytes(), math.prod(truth.values.shape) % (1 << 32))


def _for_native_core(true: np.ndarray, predicted: np.ndarray) -> list[np.ndarray]:
    """Both arrays in a type that the native core takes, or nothing if no such type holds them."""
    for dtype in (np.uint8, np.int32, np.int64):
        if np.can_cast(true.dtype, dtype) and np.can_cast(predicted.dtype, dtype):
            sides = (np.require(side, dtype, "A") for side in (true, predicted))
            return [s if s.strides[1] == s.itemsize else np.ascontiguousarray(s) for s in sides]
    return []


def _count_runs(
    xp: Backend, true: Array, predicted: Array, truth: LabelMap, prediction: LabelMap
) -> tuple[np.ndarray, np.ndarray]:
    """The cells; and where each run of the truth starts, followed by each run's value."""
    # Label maps are long runs of one value: counting runs is ten times quicker than pixels.
    changes = true[1:] != true[:-1]
    changes |= predicted[1:] != predicted[:-1]
    starts = xp.concat([xp.zeros(1, "int64"), xp.nonzero(changes) + 1])
    pixels = run_lengths(xp, starts, len(true))
    true, predicted = _labels(xp, true[starts], truth), _labels(xp, predicted[starts], prediction)
    low = int(xp.minimum(true, predicted).min())
    span = int(xp.maximum(true, predicted).max()) - low + 1
    cells = count_pairs(xp, true - low, predicted - low, span, pixels)
    cells[:, :2] += low
    own = run_flags(xp, true)
    return cells, xp.get(xp.concat([starts[own], true[own]]))


def _labels(xp: Backend, values: Array, source: LabelMap) -> Array:
    if (
        source.values.itemsize > 2
        and (largest := float(abs(xp.floats(values)).max())) >= LARGEST_LABEL
    ):
        problem = f"{largest:.0f} is too large to be a class index."
        raise InputError(
            problem, file=source.file, record=source.record, fix="Number the classes from 0."
        )
    return xp.ints(values)
