"""Reading several models' detections without a ground truth, and joining each to the first."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from evalkit.analysis.agreement.classes import JoinedClasses, SideClasses, join_side_classes
from evalkit.compute.runtime import Runtime
from evalkit.errors import InputError, short_list
from evalkit.io.classes.names import read_names
from evalkit.io.entries import CategoryEntry, ImageEntry, classes_of, in_id_order
from evalkit.io.files import files_under, relative_paths
from evalkit.io.images.sizes import IMAGE_SUFFIXES, image_size
from evalkit.io.names import stem
from evalkit.io.samples.join import RowJoin
from evalkit.io.samples.repeats import repeat_warning
from evalkit.io.source import Source
from evalkit.report.provenance import read_provenance
from evalkit.tasks.detection.catalog import BOX, GeometryEntry, load_class
from evalkit.tasks.detection.data.instances import Images, Instances
from evalkit.tasks.detection.data.raw import NOMINAL_SIZE, Layout, RawAnnotations
from evalkit.tasks.detection.diff import boxes
from evalkit.tasks.detection.diff.images import ImageUnion
from evalkit.tasks.detection.diff.options import DetectionDiffOptions
from evalkit.tasks.detection.fields.records import Records
from evalkit.tasks.detection.formats.base import Format, find_format
from evalkit.tasks.detection.formats.image_folder import with_image_folder
from evalkit.tasks.detection.formats.label_files import label_files
from evalkit.tasks.detection.formats.yolo.labels import YoloFormat
from evalkit.tasks.detection.geometry.base import Geometry, JoinedRows
from evalkit.tasks.detection.load.repeats import repeat_warnings, repeated_rows
from evalkit.tasks.detection.load.shards import read_shards
from evalkit.tasks.detection.load.values import refuse_huge_boxes
from evalkit.tasks.detection.settings.box_conventions import BoxConventions, BoxFormat
from evalkit.tasks.detection.settings.options import DetectionOptions
from evalkit.tasks.diffing import map_of_other
from evalkit.warning_codes import ReportWarning

NEEDS_PICTURES = "Pass --images FOLDER, so that their sizes can be read."


class DetectionPair(NamedTuple):
    """Two models' detections, on one table of images and one of classes."""

    reference: Instances
    other: Instances
    paths: tuple[str, str]
    images: Images
    classes: JoinedClasses
    geometry: Geometry
    notes: list[str]
    warnings: list[ReportWarning]


class NoTruth(Format):
    """It stands in for the ground truth's reader, which a reader of predictions is given."""

    title = "no ground truth"
    kinds = ()

    @classmethod
    def recognises(cls, source: Source) -> bool:
        return False

    @classmethod
    def can_give(cls, field: object) -> bool:
        return True

    def read(self, truth: RawAnnotations | None) -> RawAnnotations:
        return Records(self.path, True, self.field).raw(Layout())


def read_pairs(
    models: Sequence[list[Source]],
    entry: GeometryEntry,
    options: DetectionDiffOptions,
    runtime: Runtime,
) -> Iterator[DetectionPair]:
    """Yield the first model with each of the others.

    All are read first, because resamples are paired only if every pair has the same images.
    """
    reading = options.for_one_side(entry)
    sides = _read_sides(models, reading, options.images, runtime)
    union = ImageUnion(sides, list(map(_lists_all_images, models)), options.image_ids)
    if not union.entries:
        raise InputError("neither side has a detection.", fix="Check the steps that wrote them.")
    if options.scale_of_other.needs_image_sizes:
        listed = replace(sides[0], images=union.entries)
        union.entries = with_image_folder(listed, options.images, adds_images=False)
    images = union.table()
    geometry = load_class("geometry", entry.location)(reading.matching)
    for number in range(1, len(sides)):
        yield _joined_pair(sides, number, union, images, geometry, options, runtime)


def _read_sides(
    models: Sequence[list[Source]], options: DetectionOptions, folder: str | None, runtime: Runtime
) -> list[RawAnnotations]:
    """YOLO's labels are fractions. They are read last, since another side may give the sizes."""
    are_fractions = [_format_of(shards[0], options) is YoloFormat for shards in models]
    sides = {}
    for number, shards in enumerate(models):
        if not are_fractions[number]:
            sides[number] = _read(shards, [], options, runtime)
    if any(are_fractions):
        sized = _sized_images(models, list(sides.values()), folder)
        for number in np.flatnonzero(are_fractions).tolist():
            sides[number] = _read_labels(models[number], sized, options, runtime)
    return [sides[number] for number in range(len(models))]


def _format_of(source: Source, options: DetectionOptions) -> type[Format]:
    return find_format(source, options.pred_format, is_truth=False)


def _read(
    shards: list[Source], images: list[ImageEntry], options: DetectionOptions, runtime: Runtime
) -> RawAnnotations:
    def read_source(source: Source) -> RawAnnotations:
        no_truth = NoTruth(source, options, runtime, None)
        reader = _format_of(source, options)(source, options, runtime, no_truth)
        raw = reader.load(replace(no_truth.read(None), images=images))
        if read_provenance(source):  # `predict` writes boxes in only one way
            raw.layout = replace(raw.layout, boxes=None)
        return raw

    if len(shards) == 1:
        return read_source(shards[0])
    return read_shards(shards, read_source, options, runtime)


def _sized_images(
    models: Sequence[list[Source]], in_pixels: list[RawAnnotations], folder: str | None
) -> list[ImageEntry]:
    """The images that scale YOLO's fractions: those of --images, or of a side in pixels."""
    if folder is not None:
        paths = files_under(folder, IMAGE_SUFFIXES)
        names = relative_paths(paths, folder)
        return [
            ImageEntry(stem(name), name, *reversed(image_size(path)))
            for name, path in zip(names, paths, strict=True)
        ]
    if in_pixels:
        return [image for raw in in_pixels[:1] for image in raw.images if image.width]
    sources = [source for shards in models for source in shards]
    files = [file for source in sources for file in label_files(source) or [source.path]]
    return [ImageEntry(name, name, *NOMINAL_SIZE) for name in dict.fromkeys(map(stem, files))]


def _read_labels(
    shards: list[Source], sized: list[ImageEntry], options: DetectionOptions, runtime: Runtime
) -> RawAnnotations:
    """YOLO's labels in pixels, with the size of each image in their table."""
    raw = _read(shards, sized, options, runtime)
    keys = [str(image.id) for image in raw.images]
    join = RowJoin(keys, files=[image.name or str(image.id) for image in sized])
    if join.stray_keys():
        problem = (
            f"its boxes are fractions, and the size of {short_list(join.stray_keys(), 3)} is "
            "not known."
        )
        raise InputError(problem, file=raw.path, fix=NEEDS_PICTURES)
    images = [
        replace(sized[position], id=image.id)
        for image, position in zip(raw.images, join.position.tolist(), strict=True)
    ]
    return replace(raw, images=images)


def _lists_all_images(shards: list[Source]) -> bool:
    """Whether these are COCO data sets, whose tables also have the images without detections."""
    for source in shards:
        if isinstance(source.value, dict):
            has_table = bool(source.value.get("images"))
        else:
            has_table = source.head.startswith("{") and source.has_key("images")
        if not has_table:
            return False
    return True


def _joined_pair(
    sides: list[RawAnnotations],
    number: int,
    union: ImageUnion,
    images: Images,
    geometry: Geometry,
    options: DetectionDiffOptions,
    runtime: Runtime,
) -> DetectionPair:
    """The first side and the one with this number, joined and measured."""
    reference = replace(sides[0])  # measuring changes them
    other = replace(sides[number])
    warnings = [*reference.warnings, *other.warnings]
    reference_image = union.positions(0, reference)
    other_image = union.positions(number, other)
    notes = []
    if geometry.options.geometry.field == BOX:
        reference_format, other_format = boxes.box_formats(reference, other, options)
        warnings += _format_doubts(reference, other, reference_format, options)
        notes += _format_notes(reference_format, other_format, options)
        as_written = BoxConventions()
        scale = options.scale_of_other
        reference.box = boxes.pixel_boxes(
            reference, reference_format, as_written, reference_image, images
        )
        other.box = boxes.pixel_boxes(other, other_format, scale, other_image, images)
        warnings += boxes.unit_doubts(reference, other, options)

    reference_classes, reference_label = _classes_of(reference)
    other_classes, other_label = _classes_of(other)
    join = join_side_classes(
        reference_classes,
        other_classes,
        read_names(options.names),
        read_names(options.pred_names, "--pred-names"),
        map_of_other(options.class_map),
    )

    def measured(raw: RawAnnotations, image: np.ndarray, label: np.ndarray) -> Instances:
        refuse_huge_boxes(raw)
        rows = JoinedRows(raw, image, label, images, None, warnings)
        detections, _ = geometry.measure(rows, geometry.survey(rows), runtime)
        if len(raw.shard_starts) < 2:
            return detections
        is_repeated, tally = repeated_rows(detections, raw.shard_starts, len(images), geometry)
        warnings.extend(repeat_warnings(tally, shards=len(raw.shard_starts)))
        if 2 * tally.repeats > len(images):  # two exports differ too little to be told from padding
            warnings.append(repeat_warning(tally.repeats, "image", are_other_runs=True))
        return detections.select(~is_repeated)

    return DetectionPair(
        reference=measured(reference, reference_image, reference_label),
        other=measured(other, other_image, join.other_positions[other_label]),
        paths=(reference.path, other.path),
        images=images,
        classes=join,
        geometry=geometry,
        notes=notes,
        warnings=warnings + join.warnings,
    )


def _format_doubts(
    reference: RawAnnotations,
    other: RawAnnotations,
    reference_format: BoxFormat | None,
    options: DetectionDiffOptions,
) -> Iterator[ReportWarning]:
    """The doubts about each side whose format no option gave."""
    if options.box_format is None:
        yield from boxes.format_doubts(other, "--box-format")
    if options.reference_box_format is None and reference_format != options.box_format:
        yield from boxes.format_doubts(reference, "--reference-box-format")


def _format_notes(
    reference_format: BoxFormat | None,
    other_format: BoxFormat | None,
    options: DetectionDiffOptions,
) -> list[str]:
    if not options.box_format or reference_format is None:
        return []
    return [
        f"Boxes read as {reference_format} in the reference, and as {other_format} in the other"
    ]


def _classes_of(raw: RawAnnotations) -> tuple[SideClasses, np.ndarray]:
    """A side's classes, and the position among them of each detection's."""
    used = raw.category.values
    declared = {entry.id for entry in raw.categories}
    undeclared = [CategoryEntry(class_id, None) for class_id in used if class_id not in declared]
    table = classes_of(in_id_order([*raw.categories, *undeclared], raw.path, "category"))
    position_of = {class_id: position for position, class_id in enumerate(table.ids)}
    label = raw.category.mapped([position_of[class_id] for class_id in used])
    return SideClasses(table, raw.path, is_complete=bool(raw.categories)), label
