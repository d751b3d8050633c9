"""One model's predictions, joined to the ground truth and measured."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from evalkit.compute.ranks import Ranks
from evalkit.compute.runtime import Runtime
from evalkit.errors import InputError
from evalkit.io.classes.presets import PRESETS
from evalkit.io.fields import Id
from evalkit.tasks.detection.data.instances import DetectionData, Instances, positions_in
from evalkit.tasks.detection.data.raw import IdColumn, RawAnnotations
from evalkit.tasks.detection.geometry.base import Geometry, JoinedRows
from evalkit.tasks.detection.load.defaults import conventions_for
from evalkit.tasks.detection.load.join import Join, positions_from
from evalkit.tasks.detection.load.ownership import DetectionRows, to_owners
from evalkit.tasks.detection.load.truth import GroundTruth, refuse_huge_boxes
from evalkit.tasks.detection.settings.box_conventions import BoxConventions, BoxFormat
from evalkit.tasks.detection.settings.options import DetectionOptions
from evalkit.warning_codes import ReportWarning


class OriginalDetections(Struct, frozen=True):
    """The predictions before any were left out, so that they can be read another way."""

    rows: DetectionRows  # this rank's
    count: int  # on all ranks
    category_ids: Sequence[Id]
    conventions: BoxConventions  # those that were applied
    options: DetectionOptions
    fixed_boxes: bool
    fixed_classes: bool  # joined by name, or by a --class-map
    truth_box_format: BoxFormat | None  # the one that was applied; None if no other could be
    # For each image: the one that has its id as a file name. None unless both joins are complete.
    other_images: np.ndarray | None = None

    def joined_by_name(self) -> "OriginalDetections | None":
        """The predictions with their image ids taken for file names, if they could be."""
        if self.other_images is None:
            return None
        detections = self.rows.detections
        moved = replace(detections, image=np.append(self.other_images, -1)[detections.image])
        return replace(self, rows=self.rows._replace(detections=moved))

    def scored_boxes(self) -> np.ndarray:
        """The written numbers of the rows that `read` gives under the applied conventions."""
        return self.rows.written_box[self.rows.detections.label >= 0]

    def ids_as_written(self, data: DetectionData) -> dict[int, Id] | None:
        """The file's number for each true class id, or None if those are the same."""
        if self.conventions.classes_from is None:
            return None
        positions = zip(
            self.labels(self.conventions.classes_from, data), self.category_ids, strict=True
        )
        return {int(data.classes.ids[n]): written for n, written in positions if n >= 0}

    @property
    def category(self) -> IdColumn:
        return IdColumn(self.rows.category, self.category_ids)

    def on_images(self, wanted: np.ndarray, ranks: Ranks) -> "OriginalDetections":
        """The predictions on a few images, gathered from all ranks."""
        image = self.rows.detections.image
        own = self.rows.take(np.flatnonzero((image >= 0) & wanted[image]))
        return replace(self, rows=DetectionRows.joined(ranks.gather("sample", own.packed())))

    def some_boxes(self, about: int, ranks: Ranks) -> np.ndarray:
        """An evenly spaced sample of the boxes, as they are written in the files."""
        step, box, position = max(self.count // about, 1), self.rows.written_box, self.rows.position
        return ranks.joined(
            "boxes", box[::step] if position is None else box[position % step == 0]
        )[0]

    def labels(self, classes_from: int | None, data: DetectionData) -> list[int]:
        if classes_from is not None:
            return positions_from(classes_from, self.category.values, len(data.true_classes))
        position = {class_id: n for n, class_id in enumerate(data.classes.ids)}
        return [position.get(value, -1) for value in self.category.values]

    def read(self, conventions: BoxConventions, data: DetectionData, preset: str = "") -> Instances:
        detections = self.rows.detections
        if preset:
            pairs, position = PRESETS[preset].pairs, {i: n for n, i in enumerate(data.classes.ids)}
            new = [pairs.get(i, -1) if isinstance(i, int) else -1 for i in self.category.values]
            detections = replace(
                detections, label=self.category.mapped([position.get(i, -1) for i in new])
            )
        if conventions.classes_from != self.conventions.classes_from:
            detections = replace(
                detections,
                label=self.category.mapped(self.labels(conventions.classes_from, data)),
            )
        if detections.shapes is None:
            box = conventions.pixel_boxes(self.rows.written_box, detections.image, data.images.size)
            detections = replace(detections, box=box, area=np.abs(box[:, 2] * box[:, 3]))
        return detections.select(detections.label >= 0)


class LoadedModel(NamedTuple):
    data: DetectionData
    geometry: Geometry
    warnings: list[ReportWarning]
    original: OriginalDetections | None = None
    read: Mapping[str, int] = {}  # how many images, objects and detections the sources hold
    named_classes: Sequence[str] = ()  # the true classes, if they are those of --names


def load_predictions(
    truth: GroundTruth,
    raw: RawAnnotations,
    geometry: Geometry,
    options: DetectionOptions,
    runtime: Runtime,
) -> LoadedModel:
    warnings = [*truth.warnings, *raw.warnings]
    conventions, class_map = conventions_for(truth, raw, options, warnings)
    images = replace(truth.images, size=truth.images.size.copy())  # masks fill in unknown sizes
    join = Join(truth, options.image_ids, warnings)
    image, label = join.detections(
        raw, options.skip_unknown_images, conventions.classes_from, class_map
    )
    if conventions.needs_image_sizes and not images.size[image[image >= 0]].all():
        problem = "these boxes need each image's width and height."
        raise InputError(
            problem, file=truth.raw.path, fix="Add them there, or pass --images FOLDER."
        )
    refuse_huge_boxes(raw)
    written, raw.box = raw.box, conventions.pixel_boxes(raw.box, image, images.size)
    joined = JoinedRows(raw, image, label, images, truth.objects, warnings)
    detections, scored = geometry.measure(joined, runtime)
    rows, owned = DetectionRows(detections, written, raw.category.codes, scored), None
    if raw.share:
        rows = rows._replace(position=raw.share.position)
        rows, owned = to_owners(rows, len(images), raw.ranks)
    if starts := raw.shard_starts:
        from evalkit.tasks.detection.load.repeats import repeated_rows

        starts = starts if rows.position is None else rows.position.searchsorted(starts).tolist()
        repeated, found = repeated_rows(rows.detections, starts, len(images), geometry, raw.ranks)
        rows, warnings = rows._replace(scored=rows.scored & ~repeated), warnings + found
    data = DetectionData(
        images,
        join.classes,
        truth.objects,
        rows.detections.select(rows.scored),
        truth.raw.in_pixels,
        truth.raw.federation,
        raw.ranks,
        owned,
        stray_ids=frozenset(join.classes.ids[len(truth.classes) :]),
    )
    if truth.subset is not None:
        data, image = data.only_images(truth.subset), rows.detections.image
        in_subset = replace(rows.detections, image=positions_in(truth.subset, image))
        rows = rows._replace(detections=in_subset)
    if len(raw.shard_starts) > 1:
        from evalkit.tasks.detection.load.missing_images import missing_images_warnings

        warnings += missing_images_warnings(data, len(raw.shard_starts))
    original = OriginalDetections(
        rows=rows,
        count=raw.total_rows(),
        category_ids=raw.category.values,
        conventions=conventions,
        options=options,
        fixed_classes=bool(
            options.class_map or class_map or (raw.categories and conventions.classes_from is None)
        ),
        fixed_boxes=raw.layout.boxes is None,
        truth_box_format=truth.box_format,
        other_images=join.other_images if truth.subset is None else None,
    )
    read = {"images": len(images), "objects": len(truth.raw), "detections": raw.total_rows()}
    are_named = options.names is not None and not truth.reader.declares_classes
    named = truth.classes.names if are_named else ()
    return LoadedModel(data, geometry, warnings, original, read, named)
