"""The ground truth, checked and measured once for all models."""

from typing import NamedTuple

import numpy as np

from evalkit.errors import InputError, counted, short_list
from evalkit.io.classes.names import read_names
from evalkit.io.classes.table import Classes
from evalkit.io.entries import (
    MOST_CATEGORIES,
    CategoryEntry,
    ImageEntry,
    classes_of,
    in_id_order,
    positions_by_id,
)
from evalkit.io.fields import Id, id_order
from evalkit.io.names import UNKNOWN
from evalkit.io.samples.subset import listed_images
from evalkit.io.source import InMemorySource
from evalkit.tasks.detection.data.instances import Images, Instances
from evalkit.tasks.detection.data.raw import LARGEST_COORDINATE, IdColumn, RawAnnotations
from evalkit.tasks.detection.formats.base import Format
from evalkit.tasks.detection.formats.image_folder import with_image_folder
from evalkit.tasks.detection.geometry.base import Geometry, JoinedRows
from evalkit.tasks.detection.load.classes import add_categories, followed, mapped_categories
from evalkit.tasks.detection.settings.box_conventions import BoxConventions, BoxFormat
from evalkit.warning_codes import ReportWarning, make_warning

MISREAD_SHARE = 0.25  # of the boxes. With fewer inside out, the format is right and they are wrong
LEAST_BOX_AREA = 4  # pixels, for an area of 0 to be a placeholder


class GroundTruth(NamedTuple):
    raw: RawAnnotations
    image_entries: list[ImageEntry]  # in id order, as the categories are
    categories: list[CategoryEntry]  # which the predictions are joined to
    images: Images
    objects: Instances
    classes: Classes  # the categories after any merge on both sides
    merged: list[int]  # each category's position in `classes`
    subset: np.ndarray | None  # the positions of the images to score, if not all
    box_format: BoxFormat | None  # the one that was applied; None if no other could be
    reader: type[Format]
    lists_classes: bool  # if not, its classes are just those that its objects have
    warnings: list[ReportWarning]


def load_truth(reader: Format, geometry: Geometry) -> GroundTruth:
    raw, options = reader.load(None), reader.options
    if not raw.images:
        raise InputError("it lists no images.", file=raw.path, fix="Check the step that wrote it.")
    if raw.in_pixels and not isinstance(reader.source, InMemorySource):
        raw.images = with_image_folder(raw, options.images, not reader.lists_empty_images)
    lists_classes = reader.declares_classes or options.names is not None or bool(raw.categories)
    if not reader.declares_classes:
        add_categories(raw, read_names(options.names))
    if options.matching.rules.federated and raw.federation is None:
        fix = "Give LVIS's own annotations, or leave --protocol lvis out."
        raise InputError("it lacks LVIS's neg_category_ids.", file=raw.path, fix=fix)
    entries = in_id_order(raw.images, raw.path, "image")
    categories = in_id_order(raw.categories, raw.path, "category")
    if len(categories) > MOST_CATEGORIES:
        problem = f"it has {len(categories):,} categories, and the limit is {MOST_CATEGORIES:,}."
        raise InputError(problem, file=raw.path, fix="Evaluate them in parts.")
    box_format = _convert_boxes(raw, options.truth_box_format)
    refuse_huge_boxes(raw)
    _refuse_negative_sizes(raw, box_format)

    size = np.array([[e.height for e in entries], [e.width for e in entries]]).T.copy()
    images = Images([e.id for e in entries], [e.name for e in entries], size)
    image, label = (
        positions_by_id(entries, raw.image.values),
        positions_by_id(categories, raw.category.values),
    )
    if raw.federation and (options.class_map.truth or options.class_map.both):
        raise InputError(
            "LVIS's rules are defined for its own classes.", fix="Map only the predictions."
        )
    categories, moved = mapped_categories(categories, options.class_map.truth)
    reported, merged = mapped_categories(categories, options.class_map.both)
    label = followed(followed(label, moved), merged)
    warnings = [
        *_annotation_id_warnings(raw),
        *raw.warnings,
        *(
            left_out_warnings("unlisted_images", raw, raw.image, image, "images")
            if options.only_images is None
            else ()
        ),
        *_measure_zero_areas(raw, options.matching.rules.federated),
        *left_out_warnings("undeclared_category", raw, raw.category, label, "categories"),
    ]
    rows = JoinedRows(
        raw, raw.image.mapped(image), raw.category.mapped(label), images, None, warnings
    )
    objects, kept = geometry.measure(rows, reader.runtime)
    return GroundTruth(
        raw,
        entries,
        categories,
        images,
        objects.select(kept),
        classes_of(reported),
        merged,
        None
        if options.only_images is None
        else np.array(listed_images(options.only_images, images.ids, images.file_names)),
        box_format,
        type(reader),
        lists_classes,
        warnings,
    )


def _convert_boxes(truth: RawAnnotations, given: BoxFormat | None) -> BoxFormat | None:
    if truth.layout.boxes is None:
        if given:
            problem = (
                "its format fixes how boxes are written, so --truth-box-format does not apply."
            )
            raise InputError(problem, file=truth.path, fix="Leave it out.")
        return None
    box_format = given or truth.layout.boxes
    truth.box = BoxConventions(box_format=box_format).pixel_boxes(
        truth.box, np.zeros(0), np.zeros(0)
    )
    return box_format


def refuse_huge_boxes(raw: RawAnnotations) -> None:
    low, high = (
        np.fmin.reduce(raw.box, None, initial=0),
        np.fmax.reduce(raw.box, None, initial=0),
    )
    if max(-low, high) > LARGEST_COORDINATE:
        row = int((np.abs(raw.box) > LARGEST_COORDINATE).any(axis=1).argmax())
        problem = f"bbox {raw.box[row].tolist()} is too large for any image."
        raise raw.error(row, problem, "Find where the model or the export overflows.")


def _refuse_negative_sizes(truth: RawAnnotations, box_format: BoxFormat | None) -> None:
    assert truth.area is not None
    negative = (truth.box[:, 2] < 0) | (truth.box[:, 3] < 0)
    if negative.any():
        row = int(negative.argmax())
        fix = "Correct or delete those boxes: their corners are the wrong way round."
        if box_format in ("xyxy", "yxyx") and negative.mean() > MISREAD_SHARE:
            fix = (
                "They are read as corners. If they are not, pass --truth-box-format xywh or cxcywh."
            )
        elif box_format == "xywh":
            fix = "A box is [left, top, width, height]. Correct them by ordering their corners."
        raise truth.error(
            row,
            f"bbox {truth.box[row].tolist()} has a negative width or height "
            f"({counted(int(negative.sum()), 'such box')}).",
            fix,
        )
    if (truth.area < 0).any():
        row = int((truth.area < 0).argmax())
        problem = f"its area {truth.area[row]:g} is negative."
        raise truth.error(row, problem, "Correct it, or leave 'area' out to have it measured.")


def _measure_zero_areas(truth: RawAnnotations, is_federated: bool) -> list[ReportWarning]:
    """An area of 0 beside a real box is a missing area. LVIS's protocol leaves such objects out."""
    assert truth.area is not None
    is_missing = (truth.area == 0) & (truth.box[:, 2] * truth.box[:, 3] > LEAST_BOX_AREA)
    if is_federated or not is_missing.any():
        return []
    truth.area = np.where(is_missing, np.nan, truth.area)
    message = f"The area of {counted(int(is_missing.sum()), 'object')} is 0, and was measured anew."
    return [make_warning("zero_areas", message)]


def _annotation_id_warnings(truth: RawAnnotations) -> list[ReportWarning]:
    if truth.annotation_ids is None:
        return []
    ids = np.sort(truth.annotation_ids)
    warnings = []
    if (ids == 0).any():
        message = (
            f"{truth.path} has an annotation with id 0. It is scored like any other; pycocotools "
            "never counts it as found, and can report less."
        )
        warnings.append(make_warning("annotation_id_zero", message))
    if len(repeated := ids[1:][ids[1:] == ids[:-1]]):
        message = (
            f"{truth.path} repeats annotation ids ({counted(len(repeated), 'time')}, first "
            f"{repeated[0]}). Each annotation is scored; pycocotools mixes them up, and will "
            "differ."
        )
        warnings.append(make_warning("repeated_annotation_ids", message))
    return warnings


def left_out_warnings(
    code: str, raw: RawAnnotations, column: IdColumn, positions: list[int], what: str
) -> list[ReportWarning]:
    if UNKNOWN not in positions:
        return []
    rows = counted(
        raw.ranks.count("left out", (column.mapped(positions) < 0).sum()),
        "annotation" if raw.score is None else "detection",
    )
    named = {
        c.id: f"{c.id} ({c.name})"
        for c in raw.categories
        if what == "categories" and c.name not in (None, str(c.id))
    }
    unknown = [named.get(i, i) for i in unmatched_ids(column, positions)]
    fix = "match them with --pred-names or --class-map" if what == "categories" else "fix the ids"
    if code == "unlisted_images":
        fix = "list the images to score with --only-images"
    message = (
        f"{rows} of {raw.path} cannot be scored: the ground truth's {what} do not include "
        f"{short_list(unknown, 8)}. Declare them there, or {fix}."
    )
    return [make_warning(code, message, suspect=raw.score is None)]


def unmatched_ids(column: IdColumn, positions: list[int]) -> list[Id]:
    return sorted((i for i, n in zip(column.values, positions, strict=True) if n < 0), key=id_order)
