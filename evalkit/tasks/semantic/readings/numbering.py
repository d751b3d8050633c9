"""Signs that the two sides number their classes differently, or that they number objects."""

from typing import NamedTuple

import numpy as np

from evalkit.analysis.misnumbering import ConfusionCells, numbering_warnings
from evalkit.io.classes.table import Classes
from evalkit.maps.counting import PixelCounts
from evalkit.tasks.semantic.data import LabelMaps
from evalkit.tasks.semantic.readings.cells import CellValues
from evalkit.warning_codes import ReportWarning, make_warning

SAMPLES_PER_IMAGE = 30  # what the pixels of one class in one image are worth as evidence

# The values are taken for the numbers of objects only if all of these hold.
MOST_AGREEMENT = 0.8  # the share of foreground pixels that have the same value on both sides
LEAST_OBJECTS = 3
LEAST_ONE_TO_ONE = 0.9  # the share of matches that have a predicted value to themselves
LEAST_RENUMBERED = 0.3  # the share of matches whose two values differ
LEAST_CONNECTED = 0.8  # the share of values that are one blob, among the first SHAPES_INSPECTED
SHAPES_INSPECTED = 50


class _ValueEntries(NamedTuple):
    """A row for each scored cell in each image."""

    image: np.ndarray
    true: np.ndarray
    predicted: np.ndarray
    pixels: np.ndarray


def numbering_doubts(
    counts: PixelCounts, cells: CellValues, kept: np.ndarray, maps: LabelMaps
) -> list[ReportWarning]:
    """A warning if the values seem not to be the same classes. `kept` marks the scored cells."""
    image, cell, pixels = counts.entries()
    rows = kept[cell]
    cell = cell[rows]
    entries = _ValueEntries(image[rows], cells.true[cell], cells.predicted[cell], pixels[rows])
    if not maps.channels and _are_object_numbers(entries, maps):
        message = (
            "Each value seems to be one object with its own number, as Cellpose and StarDist write "
            "instances, and not a class. Pass --instance-ids."
        )
        return [make_warning("instance_ids", message)]
    scored = CellValues(cells.true[kept], cells.predicted[kept], cells.pixels[kept])
    evidence = _as_samples(scored, entries, len(maps.images))
    confusion = ConfusionCells(scored.true, scored.predicted, evidence)
    names = Classes.of(maps.names).by_id
    return numbering_warnings(confusion, "pixels of a class", names, bool(maps.channels))


def _as_samples(cells: CellValues, entries: _ValueEntries, images: int) -> np.ndarray:
    """What each cell is worth in independent samples, by the images that its class is in."""
    labels, label = np.unique(cells.true, return_inverse=True)
    class_in_image = np.unique(labels.searchsorted(entries.true) * images + entries.image)
    worth = SAMPLES_PER_IMAGE * np.bincount(class_in_image // images)
    support = np.bincount(label, cells.pixels)
    return cells.pixels * (np.minimum(worth, support) / support)[label]


def _are_object_numbers(entries: _ValueEntries, maps: LabelMaps) -> bool:
    """Whether shapes match one to one within each image, under numbers that differ by image."""
    is_foreground = entries.true != 0
    if not is_foreground.any():
        return False
    image, true, predicted, pixels = (column[is_foreground] for column in entries)
    if pixels[true == predicted].sum() > MOST_AGREEMENT * pixels.sum():
        return False
    if np.bincount(image).max() < LEAST_OBJECTS:
        return False

    # A shape is one true value in one image. It matches the value that covers most of it.
    shapes, shape = np.unique(np.column_stack([image, true]), axis=0, return_inverse=True)
    shape_pixels = np.bincount(shape.ravel(), pixels)[shape.ravel()]
    is_match = (2 * pixels > shape_pixels) & (predicted != 0)
    match_image = image[is_match]
    match_true = true[is_match]
    match_pred = predicted[is_match]
    matches = len(match_image)
    if 2 * matches < len(shapes):
        return False
    if _count_distinct(match_image, match_pred) < LEAST_ONE_TO_ONE * matches:
        return False
    if np.count_nonzero(match_pred != match_true) < max(LEAST_OBJECTS, LEAST_RENUMBERED * matches):
        return False

    # One renumbering would serve all images if the numbers were classes.
    is_one_renumbering = _count_distinct(match_pred, match_true) == _count_distinct(match_true)
    if is_one_renumbering and _count_distinct(match_image) > 1:
        return False
    if maps.counts:  # an accumulator has kept no pixels
        return not is_one_renumbering
    fullest_image = int(np.bincount(shapes[:, 0]).argmax())
    truth, _ = maps.load(fullest_image)
    return _each_is_one_blob(truth.values)


def _count_distinct(*columns: np.ndarray) -> int:
    return len(np.unique(np.column_stack(columns), axis=0))


def _each_is_one_blob(labels: np.ndarray) -> bool:
    from scipy import ndimage

    values, numbered = np.unique(labels, return_inverse=True)
    numbered = numbered.reshape(labels.shape)
    neighbours = np.ones((3,) * labels.ndim, bool)
    boxes = ndimage.find_objects(numbered)[:SHAPES_INSPECTED]
    blobs = [ndimage.label(numbered[box] == n, neighbours)[1] for n, box in enumerate(boxes, 1)]
    return len(values) > LEAST_OBJECTS and bool(np.mean(np.equal(blobs, 1)) >= LEAST_CONNECTED)
