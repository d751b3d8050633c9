"""Signs that label maps were saved by another convention: other numbers, or another orientation."""

import numpy as np

from evalkit.analysis.misnumbering import ConfusionCells, numbering_warnings
from evalkit.compute.backend import NumpyBackend
from evalkit.io.classes.table import Classes
from evalkit.maps.counting import PixelCounts, label_pair
from evalkit.maps.orientation import orientation_warnings, sample_of
from evalkit.tasks.semantic.data import LabelMaps
from evalkit.warning_codes import ReportWarning, make_warning

SAMPLES_PER_IMAGE = 30  # what the pixels of one class in one image are worth as evidence
LEAST_OBJECTS = 3
LOW_KAPPA = 0.6  # above it, no flip could gain enough


def numbering_doubts(
    counts: PixelCounts, true: np.ndarray, predicted: np.ndarray, kept: np.ndarray, maps: LabelMaps
) -> list[ReportWarning]:
    """`true` and `predicted` have the values of each cell of `counts`, and `kept` those scored."""
    image, cell, pixels = counts.entries()
    image, cell, pixels = image[kept[cell]], cell[kept[cell]], pixels[kept[cell]]
    if not maps.channels and _number_objects(image, true[cell], predicted[cell], pixels, maps):
        message = (
            "Each value seems to be one object with its own number, as Cellpose and StarDist write "
            "instances, and not a class. Save each pixel's class, or give instance masks as COCO "
            "JSON."
        )
        return [make_warning("instance_ids", message)]
    # Pixels are not independent, so each class weighs by the images that it is in.
    labels, label = np.unique(true[kept], return_inverse=True)
    in_images = np.unique(labels.searchsorted(true[cell]) * len(maps.images) + image)
    worth = SAMPLES_PER_IMAGE * np.bincount(in_images // len(maps.images))
    totals = counts.totals()[kept]
    support = np.bincount(label, totals)
    sizes = totals * (np.minimum(worth, support) / support)[label]
    cells = ConfusionCells(true[kept], predicted[kept], sizes)
    return numbering_warnings(
        cells, "pixels of a class", Classes.of(maps.names).by_id, bool(maps.channels)
    )


def _number_objects(
    image: np.ndarray, true: np.ndarray, predicted: np.ndarray, pixels: np.ndarray, maps: LabelMaps
) -> bool:
    """Whether shapes match one to one within each image, under numbers that differ by image."""
    inside = true != 0
    if not inside.any() or pixels[inside & (true == predicted)].sum() > 0.8 * pixels[inside].sum():
        return False
    image, true, predicted, pixels = (side[inside] for side in (image, true, predicted, pixels))
    shapes, shape = np.unique(np.column_stack([image, true]), axis=0, return_inverse=True)
    is_usual = (2 * pixels > np.bincount(shape.ravel(), pixels)[shape.ravel()]) & (predicted != 0)
    matches = np.column_stack([image, predicted, true])[is_usual]
    is_one_to_one = len(np.unique(matches[:, :2], axis=0)) >= 0.9 * len(matches)
    if (
        not is_one_to_one
        or 2 * len(matches) < len(shapes)
        or np.bincount(image).max() < LEAST_OBJECTS
    ):
        return False
    moved = np.count_nonzero(matches[:, 1] != matches[:, 2])
    # One renumbering would serve all images if the numbers were classes.
    is_one_renumbering = len(np.unique(matches[:, 1:], axis=0)) == len(np.unique(matches[:, 2]))
    if moved < max(LEAST_OBJECTS, 0.3 * len(matches)):
        return False
    if is_one_renumbering and len(np.unique(matches[:, 0])) > 1:
        return False
    if maps.counts:  # an accumulator has kept no pixels
        return not is_one_renumbering
    return _each_is_one_blob(maps.load(int(np.bincount(shapes[:, 0]).argmax()))[0].values)


def _each_is_one_blob(labels: np.ndarray) -> bool:
    from scipy import ndimage

    values, numbered = np.unique(labels, return_inverse=True)
    numbered = numbered.reshape(labels.shape)
    neighbours = np.ones((3,) * labels.ndim, bool)
    boxes = ndimage.find_objects(numbered)[:50]
    blobs = [ndimage.label(numbered[box] == n, neighbours)[1] for n, box in enumerate(boxes, 1)]
    return len(values) > LEAST_OBJECTS and bool(np.mean(np.equal(blobs, 1)) >= 0.8)


def flip_doubts(
    maps: LabelMaps,
    stored: np.ndarray,
    read_as: np.ndarray,
    ignored: list[int],
    pixels: np.ndarray,
    resize: bool,
) -> list[ReportWarning]:
    """`stored` and `read_as` are (2, cells): the values in the files, and what they stand for."""
    if maps.counts or _kappa(read_as[0], read_as[1], ignored, pixels) >= LOW_KAPPA:
        return []
    pairs = []
    for image in sample_of(range(len(maps.images))):
        true, predicted = label_pair(NumpyBackend(), *maps.load(image), resize)
        pairs.append((true, predicted))
    values = [np.unique(side, return_index=True) for side in stored]

    def agreement(*sides: np.ndarray) -> float:
        true, predicted = (
            meant[first][known.searchsorted(side)]
            for side, (known, first), meant in zip(sides, values, read_as, strict=True)
        )
        return _kappa(true, predicted, ignored, np.ones(len(true)))

    return orientation_warnings(pairs, agreement, certain=0.8)


def _kappa(
    true: np.ndarray, predicted: np.ndarray, ignored: list[int], pixels: np.ndarray
) -> float:
    """Cohen's kappa. It is 1 where both sides hold a single class, which no flip can improve."""
    kept = ~np.isin(true, ignored)
    values, position = np.unique(np.append(true[kept], predicted[kept]), return_inverse=True)
    shares = pixels[kept] / max(pixels[kept].sum(), 1)
    true, predicted = position.reshape(2, -1)
    chance = np.bincount(true, shares, len(values)) @ np.bincount(predicted, shares, len(values))
    return (
        1.0
        if chance > 1 - 1e-12
        else float((shares[true == predicted].sum() - chance) / (1 - chance))
    )
