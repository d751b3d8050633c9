"""The ground truth, checked and measured once for all models."""

from typing import NamedTuple

import numpy as np

from evalkit.errors import InputError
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
from evalkit.io.samples.subset import chosen_images
from evalkit.io.source import InMemorySource
from evalkit.tasks.detection.data.instances import Images, Instances
from evalkit.tasks.detection.data.raw import RawAnnotations
from evalkit.tasks.detection.formats.base import Format
from evalkit.tasks.detection.formats.image_folder import with_image_folder
from evalkit.tasks.detection.geometry.base import Geometry, JoinedRows
from evalkit.tasks.detection.load import values
from evalkit.tasks.detection.load.classes import add_categories, followed, mapped_categories
from evalkit.tasks.detection.load.unmatched import unknown_class_warnings, unknown_image_warnings
from evalkit.tasks.detection.settings.box_conventions import BoxFormat, to_xywh
from evalkit.warning_codes import ReportWarning


class GroundTruth(NamedTuple):
    """The objects, and the tables that each model's predictions are joined to."""

    raw: RawAnnotations
    image_entries: list[ImageEntry]  # in id order
    categories: list[CategoryEntry]  # in id order, after the truth's side of --class-map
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
    """Read the ground truth, complete its tables, and measure its objects."""
    options = reader.options
    raw = reader.load(None)
    lists_classes = reader.declares_classes or options.names is not None or bool(raw.categories)
    _complete_tables(raw, reader)
    image_entries = in_id_order(raw.images, raw.path, "image")
    declared_categories = _checked_categories(raw)

    box_format = _convert_boxes(raw, options.truth_box_format)
    values.refuse_huge_boxes(raw)
    if not options.keeps_faults:
        values.refuse_negative_sizes(raw, box_format)

    if raw.federation and (options.class_map.truth or options.class_map.both):
        problem = "LVIS's rules are defined for its own classes."
        raise InputError(problem, fix="Map only the predictions.")
    categories, moved = mapped_categories(declared_categories, options.class_map.truth)
    reported_categories, merged = mapped_categories(categories, options.class_map.both)
    declared_positions = positions_by_id(declared_categories, raw.category.values)
    class_positions = followed(followed(declared_positions, moved), merged)
    image_positions = positions_by_id(image_entries, raw.image.values)

    warnings = [*values.annotation_id_warnings(raw), *raw.warnings]
    if options.only_images is None:
        warnings += unknown_image_warnings(raw, image_positions)
    if not options.matching.rules.federated:  # LVIS's protocol leaves objects of area 0 out
        warnings += values.drop_zero_areas(raw)
    warnings += unknown_class_warnings(raw, class_positions)

    images = _images(image_entries)
    image = raw.image.mapped(image_positions)
    label = raw.category.mapped(class_positions)
    rows = JoinedRows(raw, image, label, images, None, warnings)
    objects, is_scored = geometry.measure(rows, geometry.survey(rows), reader.runtime)
    subset = chosen_images(options.only_images, options.skip_images, images.ids, images.file_names)
    return GroundTruth(
        raw=raw,
        image_entries=image_entries,
        categories=categories,
        images=images,
        objects=objects.select(is_scored),
        classes=classes_of(reported_categories),
        merged=merged,
        subset=None if subset is None else np.array(subset),
        box_format=box_format,
        reader=type(reader),
        lists_classes=lists_classes,
        warnings=warnings,
    )


def _complete_tables(raw: RawAnnotations, reader: Format) -> None:
    """Add what --images and --names say of the images and the classes."""
    options = reader.options
    if not raw.images:
        raise InputError("it lists no images.", file=raw.path, fix="Check the step that wrote it.")
    if raw.in_pixels and not isinstance(reader.source, InMemorySource):
        raw.images = with_image_folder(raw, options.images, not reader.lists_empty_images)
    if not reader.declares_classes:
        add_categories(raw, read_names(options.names))
    if options.matching.rules.federated and raw.federation is None:
        fix = "Give LVIS's own annotations, or leave --protocol lvis out."
        raise InputError("it lacks LVIS's neg_category_ids.", file=raw.path, fix=fix)


def _checked_categories(raw: RawAnnotations) -> list[CategoryEntry]:
    categories = in_id_order(raw.categories, raw.path, "category")
    if len(categories) > MOST_CATEGORIES:
        problem = f"it has {len(categories):,} categories, and the limit is {MOST_CATEGORIES:,}."
        raise InputError(problem, file=raw.path, fix="Evaluate them in parts.")
    return categories


def _images(entries: list[ImageEntry]) -> Images:
    heights = [entry.height for entry in entries]
    widths = [entry.width for entry in entries]
    return Images(
        ids=[entry.id for entry in entries],
        file_names=[entry.name for entry in entries],
        size=np.column_stack([heights, widths]),
    )


def _convert_boxes(truth: RawAnnotations, given: BoxFormat | None) -> BoxFormat | None:
    """Convert the boxes to xywh, and return the format that they were read in."""
    if truth.layout.boxes is None:
        if given:
            problem = (
                "its format fixes how boxes are written, so --truth-box-format does not apply."
            )
            raise InputError(problem, file=truth.path, fix="Leave it out.")
        return None
    box_format = given or truth.layout.boxes
    truth.box = to_xywh(truth.box, box_format)
    return box_format
