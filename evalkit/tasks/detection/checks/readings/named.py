"""The other readings that have an option, and which of them are worth a trial."""

from collections.abc import Iterator
from itertools import product
from typing import get_args

import numpy as np
from msgspec.structs import replace

from evalkit.io.classes.presets import PRESETS
from evalkit.io.names import UNKNOWN
from evalkit.tasks.detection.checks.readings.linear_fit import TINY, Fit
from evalkit.tasks.detection.checks.readings.trial import Reading, read_truth_as
from evalkit.tasks.detection.data.instances import DetectionData, Instances
from evalkit.tasks.detection.load.original import OriginalDetections
from evalkit.tasks.detection.settings.box_conventions import (
    LARGEST_SCALE,
    BoxConventions,
    BoxFormat,
    to_xywh,
)

# Usual sizes of a network's input; and 100 and 1000, for percent and thousandths.
INPUT_SIDES = (100, 224, 300, 320, 384, 416, 512, 608, 640, 768, 800, 960, 1000, 1024, 1280, 1536)
SIDES_TRIED = 3  # the smallest of those that the boxes fit in
USUAL_SCALES = (0.5, 2.0, 4.0)
LARGEST_FRACTION = 2  # a box in fractions of the image may reach outside it
SAMPLE_BOXES = 2000
ORDERED_SHARE = 0.98  # of the boxes, whose last two numbers must exceed the first, to be corners
# The sides that a network's input can have.
SHORTEST_SIDE = 8
LONGEST_SIDE = 1e5


def box_readings(
    data: DetectionData, original: OriginalDetections, is_low: bool
) -> list[BoxConventions]:
    """The other conventions that fit the numbers. For a clean file there is usually none.

    More are tried if the score `is_low`. What the user has said of the format, or of the scale, is
    not doubted.
    """
    box = original.some_boxes(SAMPLE_BOXES)
    box = box[~np.isnan(box[:, 0])]
    if original.fixed_boxes or not len(box):
        return []
    applied = original.conventions
    given = original.options.conventions
    formats = [applied.box_format]
    if given.box_format is None:
        formats += _fitting_formats(box, is_low)
    readings = [replace(applied, box_format=box_format) for box_format in dict.fromkeys(formats)]
    if is_low and not given.gives_scale and data.images.size.all():
        readings += [scaled for plain in readings for scaled in _rescalings(plain, box, data)]
    return [reading for reading in readings if reading != applied]


def _fitting_formats(box: np.ndarray, is_low: bool) -> list[BoxFormat]:
    may_be_corners = (box[:, 2:] >= box[:, :2]).all(axis=1).mean() > ORDERED_SHARE
    if not is_low:
        return ["xyxy"] if may_be_corners else []
    if may_be_corners:
        return ["xyxy", "yxyx", "xywh", "cxcywh"]
    return ["xywh", "cxcywh"]


def _rescalings(
    plain: BoxConventions, box: np.ndarray, data: DetectionData
) -> Iterator[BoxConventions]:
    if box.max() <= LARGEST_FRACTION:
        yield replace(plain, normalized=True)
        return
    reach = np.quantile(_far_corners(box, plain), 0.99)
    size = data.images.size
    are_all_one_size = (size == size[0]).all()
    roomy_sides = [side for side in INPUT_SIDES if side >= 0.95 * reach]
    for side in roomy_sides[:SIDES_TRIED]:
        yield replace(plain, resized=(side, side))
        yield replace(plain, letterbox=(side, side))
        if are_all_one_size and side != size.max():
            yield replace(plain, box_scale=round(float(size.max()) / side, 6))
    for scale in USUAL_SCALES:
        yield replace(plain, box_scale=scale)


def _far_corners(written: np.ndarray, plain: BoxConventions) -> np.ndarray:
    """(n, 2) the right and the bottom of each box, in the units of the file."""
    box = to_xywh(written, plain.box_format)
    return box[:, :2] + box[:, 2:]


def fitted_scales(fit: Fit, original: OriginalDetections) -> Iterator[BoxConventions]:
    """The values of --box-scale and --resized that come nearest to a fitted map."""
    given = original.options.conventions
    if original.fixed_boxes or given.gives_scale:
        return
    pairs = fit.pairs
    fitted_corners = fit.map.corners(pairs)[:, 2:]
    formats = [given.box_format] if given.box_format else get_args(BoxFormat)
    for box_format in formats:
        plain = replace(original.conventions, box_format=box_format)
        scale = fitted_corners / _far_corners(pairs.numbers, plain).clip(TINY)
        factor = float(f"{np.median(scale):.3g}")
        if 0 < factor < LARGEST_SCALE:
            yield replace(plain, box_scale=factor)
        sides = np.median(pairs.size / scale.clip(TINY), axis=0)
        are_sizes_known = (pairs.size > 1).all()
        if are_sizes_known and (sides >= SHORTEST_SIDE).all() and (sides < LONGEST_SIDE).all():
            width, height = (_usual_side(float(side)) for side in sides)
            yield replace(plain, resized=(width, height))


def _usual_side(measured: float) -> int:
    """A network's input is most often a multiple of 32, or a round number."""
    for step in (32, 100, 10, 8):
        rounded = round(measured / step) * step
        if abs(rounded / measured - 1) < 0.01:
            return rounded
    return round(measured)


def described_changes(
    detections: Instances, data: DetectionData
) -> Iterator[tuple[str, Instances]]:
    """The boxes under common conventions that have no option, each with its advice.

    They serve where there are too few pairs to fit a map.
    """
    x, y, width, height = detections.box.T
    changes = {
        "with x and y swapped": (y, x, height, width),
        "with their numbers read as x1, x2, y1, y2": (x, width, y - x, height - width),
    }
    if data.images.size.all():
        from_top = data.images.size[detections.image, 0] - y - height
        changes["with y counted from the bottom"] = x, from_top, width, height
    for description, columns in changes.items():
        box = np.column_stack(columns)
        advice = f"{description}. Save them in the ground truth's pixels, from the top left"
        yield advice, replace(detections, box=box, area=np.abs(box[:, 2] * box[:, 3]))


def truth_readings(
    data: DetectionData, original: OriginalDetections, pred_readings: list[BoxConventions]
) -> list[Reading]:
    """The other formats under which no true box has a negative size.

    Each comes alone, and with the predictions in a third format. If both sides were read alike
    and wrongly, they could overlap more.
    """
    if original.truth_box_format is None or original.options.truth_box_format:
        return []
    unscaled = [reading for reading in pred_readings if not reading.gives_scale]
    readings = []
    for truth_format in ("xywh", "xyxy", "cxcywh"):
        if truth_format == original.truth_box_format:
            continue
        box = read_truth_as(data.objects, original, truth_format).box
        if (box[:, 2:] >= 0).all():
            unlike = [reading for reading in unscaled if reading.box_format != truth_format]
            readings += [Reading(preds, truth_format) for preds in (original.conventions, *unlike)]
    return readings


def class_readings(
    data: DetectionData, original: OriginalDetections, boxes: list[BoxConventions]
) -> list[Reading]:
    """The classes counted from 0 or 1, under each of `boxes`; and the presets that fit the ids."""
    if original.fixed_classes or original.options.conventions.classes_from is not None:
        return []
    applied = original.conventions
    as_read = original.labels(applied.classes_from, data)
    starts = []
    for first in (0, 1):
        labels = original.labels(first, data)
        drops_classes = labels.count(UNKNOWN) > as_read.count(UNKNOWN)
        if labels != as_read and not drops_classes:
            starts.append(first)
    readings = [
        Reading(replace(conventions, classes_from=first))
        for conventions, first in product([applied, *boxes], starts)
    ]
    pred_ids = set(original.category_ids)
    truth_ids = set(data.classes.ids)
    for name, preset in PRESETS.items():
        if pred_ids <= preset.pairs.keys() and truth_ids >= set(preset.pairs.values()):
            readings.append(Reading(applied, preset=name))
    return readings


def flags_for(reading: Reading, original: OriginalDetections) -> str:
    """The options that give this reading. What the format implies anyway is left out."""
    applied = original.conventions
    implied = set(applied.flags()) - set(original.options.conventions.flags())
    flags = [flag for flag in reading.conventions.flags() if flag not in implied]
    changes_format = reading.conventions.box_format != applied.box_format
    if reading.truth_format:
        flags.append(f"--truth-box-format {reading.truth_format}")
    elif original.options.one_box_format and changes_format:  # or the truth would change too
        flags.append(f"--truth-box-format {original.truth_box_format}")
    if reading.preset:
        flags.append(f"--class-map {reading.preset}")
    return " ".join(flags)
