"""Pairs of label maps, which are loaded one at a time, and the pixels counted in them."""

from array import array
from collections.abc import Callable

import numpy as np
from msgspec import Struct

from evalkit.io.classes.indices import NumberedClasses
from evalkit.warning_codes import ReportWarning


class LabelMap(Struct, frozen=True):
    # Whole numbers, as (height, width) or (depth, height, width). A prediction with one more axis
    # than its ground truth has scores, with the classes first.
    values: np.ndarray
    file: str
    record: str = ""
    spacing: tuple[float, ...] = ()  # along each axis of the labels, where a header gives it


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


class LabelMaps(Struct, frozen=True):
    images: list[str]
    load: Callable[[int], tuple[LabelMap, LabelMap]]  # truth and prediction; safe from threads
    notes: list[str] = []  # how the input was read
    names: dict[int, str] = {}
    channels: int | None = None  # the number of classes, where scores fix it
    named: bool = True  # false if `images` are only their positions
    warnings: list[ReportWarning] = []
    counts: PixelCounts | None = None  # where an accumulator has counted them already
    numbering: NumberedClasses | None = None  # from --pred-names and --class-map
    volumes: bool = False
    lossy: tuple[str, str] = ("", "")  # a JPEG file of each side, if it is read without --threshold
    counted_on: str = "cpu"  # the device that gave `counts`
