"""The other readings that have an option, and which of them are worth a trial."""

from collections.abc import Iterator
from itertools import product
from typing import get_args

import numpy as np
from msgspec.structs import replace

from evalkit.io.classes.presets import PRESETS
from evalkit.tasks.detection.checks.readings.linear_fit import Fit
from evalkit.tasks.detection.checks.readings.trial import Reading, read_truth_as
from evalkit.tasks.detection.data.instances import DetectionData, Instances
from evalkit.tasks.detection.load.original import OriginalDetections
from evalkit.tasks.detection.settings.box_conventions import BoxConventions, BoxFormat

# Usual sizes of a network's input; and 100 and 1000, for percent and thousandths.
INPUT_SIDES = (100, 224, 300, 320, 384, 416, 512, 608, 640, 768, 800, 960, 1000, 1024, 1280, 1536)
LARGEST_FRACTION = 2


def box_readings(
    data: DetectionData, written: OriginalDetections, is_low: bool
) -> list[BoxConventions]:
    """The other conventions that fit the numbers. For a clean file there is usually none.

    What the user has said of the format, or of the scale, is not doubted.
    """
    box = written.some_boxes(2000)
    box = box[~np.isnan(box[:, 0])]
    if written.fixed_boxes or not len(box):
        return []
    current = written.conventions
    typed = written.options.conventions
    are_ordered = (box[:, 2:] >= box[:, :2]).all(axis=1).mean() > 0.98
    formats = [current.box_format]
    if typed.box_format is None:
        formats += ["xyxy", "yxyx"] if are_ordered and is_low else ["xyxy"] if are_ordered else []
        formats += ["xywh", "cxcywh"] if is_low else []
    readings = [replace(current, box_format=form) for form in dict.fromkeys(formats)]
    if is_low and not typed.gives_scale and data.images.size.all():
        readings += [scaled for plain in readings for scaled in _rescalings(plain, box, data)]
    return [reading for reading in readings if reading != current]


def _rescalings(
    plain: BoxConventions, box: np.ndarray, data: DetectionData
) -> Iterator[BoxConventions]:
    if box.max() <= LARGEST_FRACTION:
        yield replace(plain, normalized=True)
        return
    pixels = plain.pixel_boxes(box, np.zeros(0), np.zeros(0))
    reach = np.quantile(pixels[:, :2] + pixels[:, 2:], 0.99)
    size = data.images.size
    for side in [side for side in INPUT_SIDES if side >= 0.95 * reach][:3]:
        yield replace(plain, resized=(side, side))
        yield replace(plain, letterbox=(side, side))
        if (size == size[0]).all() and side != size.max():
            yield replace(plain, box_scale=round(float(size.max()) / side, 6))
    yield from (replace(plain, box_scale=scale) for scale in (0.5, 2.0, 4.0))


def fitted_scales(found: Fit, written: OriginalDetections) -> Iterator[BoxConventions]:
    """The values of --box-scale and --resized that come nearest to a fitted map."""
    typed = written.options.conventions
    if written.fixed_boxes or typed.gives_scale:
        return
    pairs = found.pairs
    meant = found.map.corners(pairs)[:, 2:]
    for form in [typed.box_format] if typed.box_format else get_args(BoxFormat):
        plain = replace(written.conventions, box_format=form)
        box = plain.pixel_boxes(pairs.numbers, np.zeros(0), np.zeros(0))
        scale = meant / (box[:, :2] + box[:, 2:]).clip(1e-12)
        if 0 < (factor := float(f"{np.median(scale):.3g}")) < 1e6:
            yield replace(plain, box_scale=factor)
        sides = np.median(pairs.size / scale.clip(1e-12), axis=0)
        if (pairs.size > 1).all() and (sides >= 8).all() and (sides < 1e5).all():
            width, height = (_usual_side(float(side)) for side in sides)
            yield replace(plain, resized=(width, height))


def _usual_side(measured: float) -> int:
    """A network's input is most often a multiple of 32, or a round number."""
    for step in (32, 100, 10, 8):
        if abs(round(measured / step) * step / measured - 1) < 0.01:
            return round(measured / step) * step
    return round(measured)


def described_changes(
    detections: Instances, data: DetectionData
) -> Iterator[tuple[str, Instances]]:
    """Common conventions that have no option, for where too few pairs allow no fit."""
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
    data: DetectionData, written: OriginalDetections, formats: list[BoxConventions]
) -> list[Reading]:
    """The other formats under which no true box has a negative size.

    Each comes alone, and with the predictions in a third format. If both sides were read alike
    and wrongly, they could overlap more.
    """
    if written.truth_box_format is None or written.options.truth_box_format:
        return []
    readings = []
    for form in ("xywh", "xyxy", "cxcywh"):
        fits = (read_truth_as(data.objects, written, form).box[:, 2:] >= 0).all()
        if fits and form != written.truth_box_format:
            unlike = [box for box in formats if not box.gives_scale and box.box_format != form]
            readings += [Reading(box, form) for box in (written.conventions, *unlike)]
    return readings


def class_readings(
    data: DetectionData, written: OriginalDetections, boxes: list[BoxConventions]
) -> list[Reading]:
    """The classes counted from 0 or 1, under each of `boxes`; and the presets that fit the ids."""
    if written.fixed_classes or written.options.conventions.classes_from is not None:
        return []
    current = written.conventions
    as_read = written.labels(current.classes_from, data)
    starts = [
        first
        for first in (0, 1)
        if (labels := written.labels(first, data)) != as_read
        and labels.count(-1) <= as_read.count(-1)  # dropping a class is no better reading
    ]
    readings = [
        Reading(replace(box, classes_from=first))
        for box, first in product([current, *boxes], starts)
    ]
    predicted = set(written.category_ids)
    true = set(data.classes.ids)
    return readings + [
        Reading(current, preset=name)
        for name, (pairs, _) in PRESETS.items()
        if predicted <= pairs.keys() and true >= set(pairs.values())
    ]


def flags_for(reading: Reading, written: OriginalDetections) -> str:
    """The options that give this reading."""
    current = written.conventions
    typed = written.options.conventions.flags()
    flags = [f for f in reading.conventions.flags() if f not in current.flags() or f in typed]
    if reading.truth_format:
        flags.append(f"--truth-box-format {reading.truth_format}")
    elif written.options.one_box_format and reading.conventions.box_format != current.box_format:
        flags.append(f"--truth-box-format {written.truth_box_format}")
    if reading.preset:
        flags.append(f"--class-map {reading.preset}")
    return " ".join(flags)
