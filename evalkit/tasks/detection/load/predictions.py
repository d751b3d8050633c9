"""One model's predictions, joined to the ground truth and measured."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from evalkit.compute.runtime import Runtime
from evalkit.errors import InputError
from evalkit.tasks.detection.data.instances import DetectionData, Images, positions_in
from evalkit.tasks.detection.data.raw import RawAnnotations
from evalkit.tasks.detection.data.tallies import add_up
from evalkit.tasks.detection.geometry.base import Geometry, JoinedRows
from evalkit.tasks.detection.load.across_ranks import share_image_sizes, to_owners
from evalkit.tasks.detection.load.defaults import conventions_for
from evalkit.tasks.detection.load.join.classes import join_classes
from evalkit.tasks.detection.load.join.images import join_images, refuse_unjoined_images
from evalkit.tasks.detection.load.original import OriginalDetections
from evalkit.tasks.detection.load.rows import DetectionRows
from evalkit.tasks.detection.load.truth import GroundTruth
from evalkit.tasks.detection.load.unmatched import unknown_class_warnings, unknown_image_warnings
from evalkit.tasks.detection.load.values import refuse_huge_boxes
from evalkit.tasks.detection.settings.box_conventions import BoxConventions
from evalkit.tasks.detection.settings.options import DetectionOptions
from evalkit.warning_codes import ReportWarning


class LoadedModel(NamedTuple):
    """One model's data, ready to be evaluated."""

    data: DetectionData
    geometry: Geometry
    warnings: list[ReportWarning]
    original: OriginalDetections | None = None
    read_counts: Mapping[str, int] = {}  # how many images, objects and detections the sources hold
    named_classes: Sequence[str] = ()  # the true classes, if --names or a data.yaml lists them


def load_predictions(
    truth: GroundTruth,
    preds: RawAnnotations,
    geometry: Geometry,
    options: DetectionOptions,
    runtime: Runtime,
) -> LoadedModel:
    """Join the predictions to the ground truth, measure them, and give each image to one rank."""
    warnings = [*truth.warnings, *preds.warnings]
    conventions, class_map = conventions_for(truth, preds, options, warnings)

    image_join = join_images(truth, preds, options.image_ids, warnings)
    class_join = join_classes(truth, preds, conventions.classes_from, class_map, warnings)
    image = preds.image.mapped(image_join.positions)
    label = preds.category.mapped(class_join.positions)
    refuse_unjoined_images(truth, preds, image_join.positions, options.skip_unknown_images)
    warnings += unknown_image_warnings(preds, image_join.positions)
    warnings += unknown_class_warnings(preds, class_join.positions)

    images = replace(truth.images, size=truth.images.size.copy())  # masks fill in unknown sizes
    joined = JoinedRows(preds, image, label, images, truth.objects, warnings)
    rows = _measured(truth, joined, conventions, geometry, runtime)
    owned = None
    if preds.share:
        if not truth.images.size.all():
            share_image_sizes(preds, image, images)
        rows, owned = to_owners(rows, len(images), preds.ranks)
    if preds.shard_starts:
        rows = _without_repeats(rows, preds, images, geometry, warnings)

    data = DetectionData(
        images=images,
        classes=class_join.classes,
        objects=truth.objects,
        detections=rows.detections.select(rows.scored),
        sized=truth.raw.in_pixels,
        federation=truth.raw.federation,
        ranks=preds.ranks,
        owned=owned,
        stray_ids=frozenset(class_join.classes.ids[len(truth.classes) :]),
    )
    other_images = image_join.other_images
    if truth.subset is not None:
        data = data.only_images(truth.subset)
        rows = _renumbered(rows, truth.subset)
        other_images = None
    if len(preds.shard_starts) > 1:
        warnings += _missing_shard_warnings(data, len(preds.shard_starts))

    are_joined_by_name = preds.categories and conventions.classes_from is None
    original = OriginalDetections(
        rows=rows,
        ranks=preds.ranks,
        count=preds.total_rows(),
        category_ids=preds.category.values,
        conventions=conventions,
        options=options,
        fixed_boxes=preds.layout.boxes is None,
        fixed_classes=bool(options.class_map or class_map or are_joined_by_name),
        truth_box_format=truth.box_format,
        other_images=other_images,
    )
    read_counts = {"images": len(images), "objects": len(truth.raw), "detections": original.count}
    # COCO's categories are often those of a whole benchmark, or include an exporter's parent.
    are_users_own = truth.lists_classes and not truth.reader.declares_classes
    named_classes = truth.classes.names if are_users_own else ()
    return LoadedModel(data, geometry, warnings, original, read_counts, named_classes)


def _measured(
    truth: GroundTruth,
    joined: JoinedRows,
    conventions: BoxConventions,
    geometry: Geometry,
    runtime: Runtime,
) -> DetectionRows:
    """The rows with their boxes in the truth's pixels, checked and measured by the geometry."""
    preds = joined.raw
    image_size = joined.images.size
    if conventions.needs_image_sizes and not image_size[joined.image[joined.image >= 0]].all():
        problem = "these boxes need each image's width and height."
        fix = "Add them there, or pass --images FOLDER."
        raise InputError(problem, file=truth.raw.path, fix=fix)
    refuse_huge_boxes(preds)
    written_box = preds.box
    preds.box = conventions.pixel_boxes(written_box, joined.image, image_size)
    survey = add_up(preds.ranks, "survey", geometry.survey(joined))
    detections, is_scored = geometry.measure(joined, survey, runtime)
    position = preds.share.position if preds.share else None
    return DetectionRows(detections, written_box, preds.category.codes, is_scored, position)


def _without_repeats(
    rows: DetectionRows,
    preds: RawAnnotations,
    images: Images,
    geometry: Geometry,
    warnings: list[ReportWarning],
) -> DetectionRows:
    """The rows, of which those that repeat an image from an earlier shard are no longer scored."""
    from evalkit.tasks.detection.load.repeats import repeat_warnings, repeated_rows

    starts = preds.shard_starts
    if rows.position is not None:
        starts = rows.position.searchsorted(starts).tolist()
    is_repeated, tally = repeated_rows(rows.detections, starts, len(images), geometry)
    warnings += repeat_warnings(add_up(preds.ranks, "repeats", tally), shards=len(starts))
    return rows._replace(scored=rows.scored & ~is_repeated)


def _renumbered(rows: DetectionRows, kept_images: np.ndarray) -> DetectionRows:
    """The rows with the positions of their images among the kept ones, or else -1."""
    image = positions_in(kept_images, rows.detections.image)
    return rows._replace(detections=replace(rows.detections, image=image))


def _missing_shard_warnings(data: DetectionData, shards: int) -> list[ReportWarning]:
    from evalkit.tasks.detection.load.missing_images import missing_images_warnings

    has_detections = add_up(data.ranks, "images with detections", data.has_detections())
    return missing_images_warnings(data.objects, has_detections, shards)
