"""From each pair of label maps to its few (true value, predicted value, pixels) cells."""

import math
import zlib
from array import array
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from evalkit.core.arrays import count_pairs, even_blocks, run_flags, run_lengths
from evalkit.core.backend import Array, Backend
from evalkit.core.devices import usable_cores
from evalkit.core.errors import InputError
from evalkit.core.label_maps import LabelMap, LabelMaps
from evalkit.core.runtime import Runtime
from evalkit.core.scores import is_float

MOST_THREADS = 16
IMAGES_QUEUED = 512
LARGEST_LABEL = 1 << 30


class PixelCounts:
    """The (true value, predicted value) cells that occur, and each image's pixels in them."""

    def __init__(self) -> None:
        self._cells: dict[tuple[int, int], int] = {}
        self._cell, self._pixels, self._per_image = array("i"), array("d"), array("q")
        self.checksums: list[int] = []  # of each image's truth

    def add(self, cells: np.ndarray, checksum: int) -> None:
        """One image's (cells, 3): true value, predicted value, pixels."""
        for true, predicted, pixels in cells.tolist():
            self._cell.append(self._cells.setdefault((true, predicted), len(self._cells)))
            self._pixels.append(pixels)
        self._per_image.append(len(cells))
        self.checksums.append(checksum)

    def values(self) -> np.ndarray:
        """(2, cells) true and predicted."""
        return np.array(list(self._cells)).T.copy()

    def totals(self, weights: np.ndarray | None = None) -> np.ndarray:
        """(cells,) Weights are whole numbers per image, and act as repeating it."""
        pixels = np.asarray(self._pixels)
        if weights is not None:
            pixels = pixels * np.repeat(weights, self._per_image)
        return np.bincount(self._cell, pixels).astype(np.int64)

    def entries(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Image, cell and pixels, for each cell that occurs in each image."""
        images = np.repeat(np.arange(len(self._per_image)), self._per_image)
        return images, np.asarray(self._cell), np.asarray(self._pixels)

    def by_image(self, cells: np.ndarray) -> np.ndarray:
        """(images,) the pixels in some of the cells."""
        image, cell, pixels = self.entries()
        return np.bincount(image, np.isin(cell, cells) * pixels).astype(np.int64)

    def first_image(self, cell: int) -> int:
        return int(np.cumsum(self._per_image).searchsorted(self._cell.index(cell), "right"))


def count_all(xp: Backend, maps: LabelMaps, resize: bool, runtime: Runtime) -> PixelCounts:
    """Pillow and the array libraries release the GIL, so threads keep every core busy."""
    counts, images = PixelCounts(), range(len(maps.images))
    with ThreadPoolExecutor(min(usable_cores(), MOST_THREADS)) as pool:

        def count(own: Sequence[int]) -> list[tuple[np.ndarray, int]]:
            found = []
            counted = pool.map(lambda n: count_pair(xp, *maps.load(n), resize), own)
            for number, pair in zip(own, counted, strict=True):
                found.append(pair)
                runtime.progress("Counting pixels", number + 1, len(images))
            return found

        for block in even_blocks(len(images), IMAGES_QUEUED):
            for cells, checksum in runtime.share(count, images[block]):
                counts.add(cells, checksum)
    return counts


def label_pair(
    xp: Backend, truth: LabelMap, prediction: LabelMap, resize: bool
) -> tuple[Array, Array]:
    """Both as labels of the truth's size, on the device."""
    values = prediction.values
    if values.shape[-2:] != truth.values.shape:
        values = _resized(prediction, truth, resize)
    predicted = xp.put(values)
    if values.ndim == 3:
        predicted = xp.argmax(predicted if is_float(values) else xp.ints(predicted), 0)
    return xp.put(truth.values), predicted


def count_pair(
    xp: Backend, truth: LabelMap, prediction: LabelMap, resize: bool
) -> tuple[np.ndarray, int]:
    """The pair's cells, and a checksum of the truth that no file format or dtype changes."""
    true, predicted = (side.reshape(-1) for side in label_pair(xp, truth, prediction, resize))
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
    checksum = zlib.crc32(
        xp.get(xp.concat([starts[own], true[own]])).tobytes(), math.prod(truth.values.shape)
    )
    return cells, checksum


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


def _resized(prediction: LabelMap, truth: LabelMap, allowed: bool) -> Array:
    values: Array = prediction.values
    size = tuple(truth.values.shape)
    channels_last = values.ndim == 3 and values.shape[:2] == size
    if not allowed or channels_last:
        fix = "Pass --resize to scale predictions to the truth's size."
        raise InputError(
            f"its size is {values.shape[-1]} x {values.shape[-2]}, and that of {truth.file} is "
            f"{size[1]} x {size[0]}.",
            file=prediction.file,
            record=prediction.record,
            fix="Put the classes before height and width: permute(0, 3, 1, 2)."
            if channels_last
            else fix,
        )
    if values.ndim == 3:  # scores are interpolated before the argmax, as in training code
        import torch

        on_host = isinstance(values, np.ndarray)
        scores = torch.as_tensor(values.astype(np.float32) if on_host else values).float()
        scores = torch.nn.functional.interpolate(scores[None], size, mode="bilinear")[0]
        return scores.numpy() if on_host else scores
    rows, columns = (
        (2 * np.arange(new) + 1) * old // (2 * new)
        for old, new in zip(values.shape, size, strict=True)
    )
    return values[rows][:, columns]
