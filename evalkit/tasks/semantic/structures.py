"""Each class in each image on its own, for the metrics that need more than pixel counts."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from evalkit.compute.backend import NumpyBackend
from evalkit.errors import InputError
from evalkit.maps.counting import label_pair
from evalkit.maps.stored import PixelMap
from evalkit.tasks.semantic.data import LabelMaps
from evalkit.tasks.semantic.options import SemanticOptions
from evalkit.tasks.semantic.outcomes import PixelOutcomes


class Spacing(NamedTuple):
    """The size of a case's pixels."""

    sizes: tuple[float, ...]  # along each axis of its arrays
    is_from_nifti: bool

    @property
    def as_written(self) -> tuple[float, ...]:
        """The sizes in the order of the file's axes, without the noise of 32-bit floats."""
        sizes = self.sizes[::-1] if self.is_from_nifti else self.sizes
        return tuple(float(f"{size:.6g}") for size in sizes)


def spacing_setting(spacings: list[Spacing]) -> list[list[float]]:
    """The distinct spacings of some cases, for the report's settings."""
    return [list(sizes) for sizes in sorted({spacing.as_written for spacing in spacings})]


class StructureMasks(NamedTuple):
    """The pixels of one structure on each side, without the ignored ones."""

    number: int  # its position in `Structures`
    true: np.ndarray
    predicted: np.ndarray
    ids: tuple[np.ndarray, np.ndarray] | None = None  # of each side, under --instance-ids


class Structures:
    """A structure is one class in one image, if either side has it and it is not the background.

    The arrays have an entry for each structure, in the order of the images.
    """

    def __init__(self, maps: LabelMaps, outcomes: PixelOutcomes, options: SemanticOptions) -> None:
        self.maps = maps
        self.outcomes = outcomes
        self.options = options

        entries = outcomes.entries()
        class_count = len(outcomes.classes)
        entry_keys = np.stack([entries.true, entries.predicted]) + entries.image * class_count
        keys, position = np.unique(entry_keys, return_inverse=True)
        true_structure, pred_structure = position.reshape(2, -1)
        image, label = np.divmod(keys, class_count)
        kept = outcomes.scored[label] & (label != outcomes.background)

        def totals(structure: np.ndarray, pixels: np.ndarray) -> np.ndarray:
            return np.bincount(structure, pixels, len(keys)).astype(np.int64)[kept]

        self.image = image[kept]
        self.label = label[kept]  # the class's position among all classes
        self.row = np.flatnonzero(outcomes.scored).searchsorted(self.label)  # and among the scored
        self.true_pixels = totals(true_structure, entries.pixels)
        self.predicted_pixels = totals(pred_structure, entries.pixels)
        is_right = true_structure == pred_structure
        self.shared_pixels = totals(true_structure, entries.pixels * is_right)

    def __len__(self) -> int:
        return len(self.image)

    def names(self, number: int) -> dict[str, str]:
        """The cells that name a structure in a table: its case and its class."""
        return {
            "case": self.maps.images[self.image[number]],
            "class": self.outcomes.classes.names[self.label[number]],
        }

    def of_image(self, image: int) -> range:
        """The structures of one image."""
        first, stop = self.image.searchsorted([image, image + 1])
        return range(first, stop)

    def load(self, image: int) -> tuple[PixelMap, Iterator[StructureMasks]]:
        """The image's ground truth, and the masks of its structures, which are made one by one."""
        load = self.maps.load_ids or self.maps.load
        truth, prediction = load(image)
        true, predicted = label_pair(NumpyBackend(), truth, prediction, self.options.resize)
        if self.maps.load_ids:
            return truth, self._masks_of_ids(self.of_image(image), true, predicted)
        return truth, self._masks_of_classes(self.of_image(image), true, predicted)

    def _masks_of_classes(
        self, numbers: range, true_values: np.ndarray, pred_values: np.ndarray
    ) -> Iterator[StructureMasks]:
        outcomes = self.outcomes
        is_labelled = None
        if outcomes.ignored_pixels:
            is_labelled = ~outcomes.truth_reading.mask(true_values, outcomes.unlabelled)
        for number in numbers:
            labels = [outcomes.classes.ids[self.label[number]]]
            layer: Any = labels[0] if outcomes.layers else ...
            true = outcomes.truth_reading.mask(true_values[layer], labels)
            predicted = outcomes.pred_reading.mask(pred_values[layer], labels)
            if is_labelled is not None:
                predicted = predicted & is_labelled[layer]
            yield StructureMasks(number, true, predicted)

    def _masks_of_ids(
        self, numbers: range, true_ids: np.ndarray, pred_ids: np.ndarray
    ) -> Iterator[StructureMasks]:
        """All objects are of one class, so an image has one structure at most."""
        ignored = self.outcomes.ignored
        if ignored:
            is_ignored = np.isin(true_ids, ignored)
            true_ids = np.where(is_ignored, 0, true_ids)
            pred_ids = np.where(is_ignored | np.isin(pred_ids, ignored), 0, pred_ids)
        for number in numbers:
            yield StructureMasks(number, true_ids != 0, pred_ids != 0, (true_ids, pred_ids))

    def spacing(self, truth: PixelMap) -> Spacing:
        """The spacing of a case, from its header or from --spacing. It is 1 without either."""
        axes = 3 if self.maps.volumes else 2
        sizes = truth.spacing or self.options.spacing or (1.0,) * axes
        if len(sizes) != axes:
            problem = f"it has {axes} axes, and --spacing has {len(sizes)} values."
            raise InputError(problem, file=truth.file, fix="Give one for each axis.")
        if not all(0 < size < math.inf for size in sizes):
            problem = "its header's pixdim and affine give different spacings."
            raise InputError(problem, file=truth.file, fix="Correct the header, or pass --spacing.")
        return Spacing(sizes, is_from_nifti=bool(truth.spacing))

    def by_class(self, values: np.ndarray | int, weights: np.ndarray | None) -> np.ndarray:
        """For each scored class, the total of its structures' values under the images' weights."""
        repeats = np.ones(len(self.image)) if weights is None else weights[self.image]
        return np.bincount(self.row, repeats * values, int(self.outcomes.scored.sum()))
