"""Two listings made into one checked set of scenes: joined, with every box, area and mask."""

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from evalkit.compute.runtime import Runtime
from evalkit.errors import InputError, counted
from evalkit.io.entries import classes_of
from evalkit.tasks.detection.box_conventions import BoxConventions, BoxFormat
from evalkit.tasks.detection.data.instances import DetectionData, Images, Instances
from evalkit.tasks.detection.data.raw import LARGEST_COORDINATE, IdColumn, RawAnnotations
from evalkit.tasks.detection.formats.base import InstanceReading, Shape
from evalkit.tasks.detection.load.defaults import conventions_for
from evalkit.tasks.detection.load.join import Join, positions_from
from evalkit.tasks.detection.load.measure import instances_of
from evalkit.warning_codes import ReportWarning, make_warning

LOOKS_LIKE_LVIS = "looks_like_lvis"


class OriginalDetections(Struct, frozen=True):
    """The predictions before any were left out, so that they can be read another way."""

    detections: Instances
    box: np.ndarray
    category: IdColumn
    conventions: BoxConventions  # those that were applied
    typed: BoxConventions  # those that the user gave
    fixed_boxes: bool
    joined_by_name: bool
    numbering_guessed: bool
    truth_box_format: BoxFormat | None  # the one that was applied; None if no other could be
    one_box_format: bool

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
        box = conventions.pixel_boxes(self.box, detections.image, data.images.size)
        detections = replace(
            detections,
            box=box,
            area=np.abs(box[:, 2] * box[:, 3]) if detections.masks is None else detections.area,
        )
        return detections.select(detections.label >= 0)


def assemble(
    truth: RawAnnotations,
    results: RawAnnotations,
    reading: InstanceReading,
    runtime: Runtime,
    shape: Shape,
) -> tuple[DetectionData, OriginalDetections, list[ReportWarning]]:
    warnings, masks = _annotation_id_warnings(truth) + results.warnings, shape == "masks"
    join = Join(truth, warnings)
    conventions = conventions_for(truth, results, reading, warnings)
    truth_box_format = _convert_truth_boxes(truth, reading)
    images = Images(
        [entry.id for entry in join.images],
        [entry.name for entry in join.images],
        np.array([[e.height for e in join.images], [e.width for e in join.images]]).T.copy(),
    )
    classes = classes_of(join.categories)
    federation = None
    if reading.federated:
        from evalkit.tasks.detection.formats.lvis import read_federation

        federation = read_federation(join.images, join.categories, truth.path)
    elif join.images[0].negative is not None:
        message = (
            f"{truth.path} looks like LVIS, which labels each image for only some classes. COCO's "
            "protocol counts detections of the others as false. Pass --protocol lvis."
        )
        warnings.append(make_warning(LOOKS_LIKE_LVIS, message))
    if shape == "keypoints":
        from evalkit.tasks.detection.load.keypoints import complete_poses

        complete_poses(truth, results, conventions, warnings)
    _refuse_huge_boxes(truth)
    _refuse_negative_sizes(truth, truth_box_format)
    objects, kept = instances_of(truth, *join.objects(), images, runtime, masks, warnings)
    image, label = join.detections(results, reading.skip_unknown_images, conventions.classes_from)
    if conventions.needs_image_sizes and not images.size[image[image >= 0]].all():
        raise InputError(
            "these boxes need each image's width and height.",
            file=truth.path,
            fix="Add them there.",
        )
    _refuse_huge_boxes(results)
    written, results.box = results.box, conventions.pixel_boxes(results.box, image, images.size)
    detections, scored = instances_of(results, image, label, images, runtime, masks, warnings)
    if results.parts:
        from evalkit.tasks.detection.load.shards import repeated_rows

        scored &= ~repeated_rows(results, detections, warnings)
    data = DetectionData(
        images,
        classes,
        objects.select(kept),
        detections.select(scored),
        not truth.nominal_sizes,
        federation,
    )
    if len(results.parts) > 1:
        from evalkit.tasks.detection.load.missing_images import missing_images_warnings

        warnings += missing_images_warnings(data, len(results.parts))
    by_name = bool(results.categories) and conventions.classes_from is None
    guessed = conventions.classes_from != reading.conventions.classes_from
    return (
        data,
        OriginalDetections(
            detections,
            written,
            results.category,
            conventions,
            reading.conventions,
            results.fixed_boxes,
            by_name,
            guessed,
            truth_box_format,
            reading.one_box_format,
        ),
        warnings,
    )


def _convert_truth_boxes(truth: RawAnnotations, reading: InstanceReading) -> BoxFormat | None:
    if truth.fixed_boxes:
        if reading.truth_box_format:
            problem = "its boxes have one form, so --truth-box-format does not apply."
            raise InputError(problem, file=truth.path, fix="Leave it out.")
        return None
    box_format = reading.truth_box_format or truth.box_format or "xywh"
    truth.box = BoxConventions(box_format=box_format).pixel_boxes(
        truth.box, np.zeros(0), np.zeros(0)
    )
    return box_format


def _refuse_huge_boxes(raw: RawAnnotations) -> None:
    low, high = (
        np.fmin.reduce(raw.box, None, initial=0),
        np.fmax.reduce(raw.box, None, initial=0),
    )
    if max(-low, high) > LARGEST_COORDINATE:
        row = int((np.abs(raw.box) > LARGEST_COORDINATE).any(axis=1).argmax())
        problem = f"bbox {raw.box[row].tolist()} is beyond any image."
        raise raw.error(row, problem, "Find where the model or the export overflows.")


def _refuse_negative_sizes(truth: RawAnnotations, box_format: BoxFormat | None) -> None:
    assert truth.area is not None
    negative = (truth.box[:, 2] < 0) | (truth.box[:, 3] < 0)
    if negative.any():
        row = int(negative.argmax())
        raise truth.error(
            row,
            f"bbox {truth.box[row].tolist()} has a negative width or height "
            f"({counted(int(negative.sum()), 'such box')}).",
            "These were read as corners. If they are not, pass --truth-box-format xywh or cxcywh."
            if box_format == "xyxy"
            else "A box is [left, top, width, height]: order the corners before subtracting them.",
        )
    if (truth.area < 0).any():
        row = int((truth.area < 0).argmax())
        problem = f"its area {truth.area[row]:g} is negative."
        raise truth.error(row, problem, "Correct it, or leave 'area' out to have it measured.")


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
