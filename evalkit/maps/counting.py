"""Counting the pixels of each pair of maps by their true and their predicted value.

A cell is one such combination of values. An image has only a few, so they are all that is kept.
"""

import math
from array import array
from collections.abc import Callable, Sequence
from typing import NamedTuple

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
from evalkit.maps.stored import MapPair, PixelMap

IMAGES_AT_ONCE = 512
LARGEST_LABEL = 1 << 30
NATIVE_TYPES = (np.uint8, np.int32, np.int64)


class CellEntries(NamedTuple):
    """A row for each cell that occurs in each image."""

    image: np.ndarray
    cell: np.ndarray
    pixels: np.ndarray


class PixelCounts:
    """The cells that occur in any image, and how many pixels each image has in them."""

    def __init__(self) -> None:
        self._position_of_cell: dict[tuple[int, int], int] = {}
        self._entry_cell = array("i")
        self._entry_pixels = array("d")
        self._entries_per_image = array("q")
        self.checksums: list[int] = []  # of each image's truth

    def add(self, cells: np.ndarray, checksum: int) -> None:
        """Add an image. Each row of `cells` has a true value, a predicted value and its pixels."""
        positions = self._position_of_cell
        for true, predicted, pixels in cells.tolist():
            self._entry_cell.append(positions.setdefault((true, predicted), len(positions)))
            self._entry_pixels.append(pixels)
        self._entries_per_image.append(len(cells))
        self.checksums.append(checksum)

    def values(self) -> np.ndarray:
        """A new (2, cells) array with the true and the predicted value of each cell."""
        return np.array(list(self._position_of_cell)).T.copy()

    def totals(self, weights: np.ndarray | None = None) -> np.ndarray:
        """The pixels in each cell. An image's weight is a whole number, and acts as repetition."""
        pixels = np.asarray(self._entry_pixels)
        if weights is not None:
            pixels = pixels * np.repeat(weights, self._entries_per_image)
        return np.bincount(self._entry_cell, pixels).astype(np.int64)

    def entries(self) -> CellEntries:
        """The counts, image by image."""
        image = np.repeat(np.arange(len(self._entries_per_image)), self._entries_per_image)
        return CellEntries(image, np.asarray(self._entry_cell), np.asarray(self._entry_pixels))

    def by_image(self, cells: np.ndarray) -> np.ndarray:
        """The pixels that each image has in the cells at these positions."""
        image, cell, pixels = self.entries()
        return np.bincount(image, np.isin(cell, cells) * pixels).astype(np.int64)

    def first_image(self, cell: int) -> int:
        """The first image in which this cell occurs."""
        entry = self._entry_cell.index(cell)
        return int(np.cumsum(self._entries_per_image).searchsorted(entry, "right"))


def count_all(
    xp: Backend, load: Callable[[int], MapPair], images: int, resize: bool, runtime: Runtime
) -> PixelCounts:
    """The counts of so many images. `load` gives the maps of one, and is called from threads."""

    def count_image(number: int) -> tuple[np.ndarray, int]:
        return count_pair(xp, *load(number), resize)

    def count_share(numbers: Sequence[int]) -> list[tuple[np.ndarray, int]]:
        # Decoding and counting release the GIL, so threads keep every core busy.
        counted = map_on_threads(count_image, numbers, runtime.threads)
        results = []
        for number, result in zip(numbers, counted, strict=True):
            results.append(result)
            runtime.progress("Counting pixels", number + 1, images)
        return results

    counts = PixelCounts()
    for block in even_blocks(images, IMAGES_AT_ONCE):
        for cells, checksum in runtime.share(count_share, range(images)[block]):
            counts.add(cells, checksum)
    return counts


def label_pair(
    xp: Backend, truth: PixelMap, prediction: PixelMap, resize: bool
) -> tuple[Array, Array]:
    """Both maps as labels of the truth's size, on the device."""
    values = prediction.values
    size = tuple(truth.values.shape)
    has_scores = values.ndim > len(size)
    pred_size = tuple(values.shape[-len(size) :])
    if pred_size != size:
        if not resize or len(pred_size) < len(size):
            raise size_error(pred_size, size, truth.file, prediction.file, prediction.record)
        # Scores are interpolated before the argmax, as in training code.
        values = resized_scores(values, size) if has_scores else resized_labels(values, size)
    if has_scores:
        scores = xp.put(values)
        if not is_float(values):
            scores = xp.ints(scores)
        return xp.put(truth.values), xp.argmax(scores, 0)
    if xp.native:  # it needs no contiguous copies
        return truth.values, values
    return xp.put(truth.values), xp.put(values)


def count_pair(
    xp: Backend, truth: PixelMap, prediction: PixelMap, resize: bool
) -> tuple[np.ndarray, int]:
    """The pair's cells, and a checksum of the truth that no file format or dtype changes."""
    return count_labels(xp, label_pair(xp, truth, prediction, resize), truth, prediction)


def count_labels(
    xp: Backend, labels: tuple[Array, Array], truth: PixelMap, prediction: PixelMap
) -> tuple[np.ndarray, int]:
    """As `count_pair`, from the `labels` that `label_pair` gave."""
    true, predicted = (side.reshape(-1, side.shape[-1]) for side in labels)  # a volume's rows
    native_labels = _for_native_core(true, predicted) if xp.native else None
    if native_labels:
        cells, run_starts, run_values = _native.kernels.count_pixels(*native_labels)
        _check_labels(xp, cells[:, 0], truth)
        _check_labels(xp, cells[:, 1], prediction)
        runs = np.concatenate([run_starts, run_values])
    else:
        cells, runs = _count_runs(xp, true.reshape(-1), predicted.reshape(-1), truth, prediction)
    # Fingerprints are made of this checksum. If it changed, no stored report could be a baseline.
    checksum = deflate.crc32(runs.tobytes(), math.prod(truth.values.shape) % (1 << 32))
    return cells, checksum


def _for_native_core(true: np.ndarray, predicted: np.ndarray) -> list[np.ndarray] | None:
    """Both arrays in a type that the native core takes, or None if no such type holds them."""
    for dtype in NATIVE_TYPES:
        if np.can_cast(true.dtype, dtype) and np.can_cast(predicted.dtype, dtype):
            return [_with_contiguous_rows(side, dtype) for side in (true, predicted)]
    return None


def _with_contiguous_rows(labels: np.ndarray, dtype: type) -> np.ndarray:
    labels = np.require(labels, dtype, "A")
    if labels.strides[1] == labels.itemsize:
        return labels
    return np.ascontiguousarray(labels)


def _count_runs(
    xp: Backend, true: Array, predicted: Array, truth: PixelMap, prediction: PixelMap
) -> tuple[np.ndarray, np.ndarray]:
    """The cells, and the truth's runs: where each one starts, followed by the value of each."""
    # Label maps are long runs of one value: counting runs is ten times quicker than pixels.
    changes = true[1:] != true[:-1]
    changes |= predicted[1:] != predicted[:-1]
    starts = xp.concat([xp.zeros(1, "int64"), xp.nonzero(changes) + 1])
    pixels = run_lengths(xp, starts, len(true))
    true_values = _as_labels(xp, true[starts], truth)
    pred_values = _as_labels(xp, predicted[starts], prediction)
    low = int(xp.minimum(true_values, pred_values).min())
    span = int(xp.maximum(true_values, pred_values).max()) - low + 1
    cells = count_pairs(xp, true_values - low, pred_values - low, span, pixels)
    cells[:, :2] += low
    starts_true_run = run_flags(xp, true_values)
    return cells, xp.get(xp.concat([starts[starts_true_run], true_values[starts_true_run]]))


def _as_labels(xp: Backend, values: Array, origin: PixelMap) -> Array:
    _check_labels(xp, values, origin)
    return xp.ints(values)


def _check_labels(xp: Backend, values: Array, origin: PixelMap) -> None:
    if origin.values.itemsize <= 2:
        return
    largest = float(abs(xp.floats(values)).max())
    if largest >= LARGEST_LABEL:
        problem = f"{largest:.0f} is too large to be a class index."
        fix = "Number the classes from 0."
        raise InputError(problem, file=origin.file, record=origin.record, fix=fix)
