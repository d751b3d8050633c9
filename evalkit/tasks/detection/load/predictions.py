"""One model's predictions, joined to the ground truth and measured."""

from typing import NamedTuple

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from evalkit.compute.runtime import Runtime
from evalkit.errors import InputError
from evalkit.io.entries import classes_of
from evalkit.tasks.detection.box_conventions import BoxConventions, BoxFormat
from evalkit.tasks.detection.data.instances import DetectionData, Instances
from evalkit.tasks.detection.data.raw import IdColumn, RawAnnotations
from evalkit.tasks.detection.geometry.base import Geometry, JoinedRows
from evalkit.tasks.detection.load.defaults import conventions_for
from evalkit.tasks.detection.load.join import Join, positions_from
from evalkit.tasks.detection.load.truth import GroundTruth, refuse_huge_boxes
from evalkit.tasks.detection.options import DetectionOptions
from evalkit.warning_codes import ReportWarning


class OriginalDetections(Struct, frozen=True):
    """The predictions before any were left out, so that they can be read another way."""

    detections: Instances
    box: np.ndarray
    category: IdColumn
    conventions: BoxConventions  # those that were applied
    options: DetectionOptions
    fixed_boxes: bool
    joined_by_name: bool
    truth_box_format: BoxFormat | None  # the one that was applied; None if no other could be

    def select(self, keep: np.ndarray) -> "OriginalDetections":
        category = IdColumn(self.category.codes[keep], self.category.values)
        return replace(
            self, detections=self.detections.select(keep), box=self.box[keep], category=category
        )

    def labels(self, classes_from: int | None, data: DetectionData) -> list[int]:
        if classes_from is not None:
            return positions_from(classes_from, self.category.values, len(data.classes))
        position = {class_id: n for n, class_id in enumerate(data.classes.ids)}
        return [position.get(value, -1) for value in self.category.values]

    def read(self, conventions: BoxConventions, data: DetectionData) -> Instances:
        detections = self.detections
        if conventions.classes_from != self.conventions.classes_from:
            detections = replace(
                detections,
                label=self.category.mapped(self.labels(conventions.classes_from, data)),
            )
        if detections.shapes is None:
            box = conventions.pixel_boxes(self.box, detections.image, data.images.size)
            detections = replace(detections, box=box, area=np.abs(box[:, 2] * box[:, 3]))
        return detections.select(detections.label >= 0)


class LoadedModel(NamedTuple):
    data: DetectionData
    geometry: Geometry
    warnings: list[ReportWarning]
    original: OriginalDetections | None = None


def load_predictions(
    truth: GroundTruth,
    raw: RawAnnotations,
    geometry: Geometry,
    options: DetectionOptions,
    runtime: Runtime,
) -> LoadedModel:
    warnings = [*truth.warnings, *raw.warnings]
    conventions = conventions_for(truth, raw, options, warnings)
    images = replace(truth.images, size=truth.images.size.copy())  # masks fill in unknown sizes
    image, label = Join(truth, warnings).detections(
        raw, options.skip_unknown_images, conventions.classes_from
    )
    if conventions.needs_image_sizes and not images.size[image[image >= 0]].all():
        problem = "these boxes need each image's width and height."
        raise InputError(problem, file=truth.raw.path, fix="Add them there.")
    refuse_huge_boxes(raw)
    written, raw.box = raw.box, conventions.pixel_boxes(raw.box, image, images.size)
    rows = JoinedRows(raw, image, label, images, truth.objects, warnings)
    detections, scored = geometry.measure(rows, runtime)
    if raw.shard_starts:
        from evalkit.tasks.detection.load.shards import repeated_rows

        scored &= ~repeated_rows(raw, detections, geometry, warnings)
    classes = classes_of(truth.categories)
    data = DetectionData(
        images,
        classes,
        truth.objects,
        detections.select(scored),
        truth.raw.in_pixels,
        truth.raw.federation,
    )
    if len(raw.shard_starts) > 1:
        from evalkit.tasks.detection.load.missing_images import missing_images_warnings

        warnings += missing_images_warnings(data, len(raw.shard_starts))
    original = OriginalDetections(
        detections=detections,
        box=written,
        category=raw.category,
        conventions=conventions,
        options=options,
        joined_by_name=bool(raw.categories) and conventions.classes_from is None,
        fixed_boxes=raw.layout.boxes is None,
        truth_box_format=truth.box_format,
    )
    return LoadedModel(data, geometry, warnings, original)
