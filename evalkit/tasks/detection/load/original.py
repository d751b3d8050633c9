"""The predictions as they were written, so that they can be read in another way."""

from collections.abc import Sequence

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from evalkit.compute.ranks import ALONE, Ranks
from evalkit.io.classes.presets import PRESETS
from evalkit.io.fields import Id
from evalkit.io.names import UNKNOWN
from evalkit.tasks.detection.data.instances import DetectionData, Instances
from evalkit.tasks.detection.data.raw import IdColumn
from evalkit.tasks.detection.load.across_ranks import gathered_boxes, gathered_rows
from evalkit.tasks.detection.load.join.classes import positions_from
from evalkit.tasks.detection.load.rows import DetectionRows
from evalkit.tasks.detection.settings.box_conventions import BoxConventions, BoxFormat
from evalkit.tasks.detection.settings.options import DetectionOptions


class OriginalDetections(Struct, frozen=True, kw_only=True):
    """The predictions before any were left out, and how they were read."""

    rows: DetectionRows  # this rank's
    ranks: Ranks  # over which the rows are spread
    count: int  # of the rows that all ranks have read
    category_ids: Sequence[Id]  # as in the file
    conventions: BoxConventions  # those that were applied
    options: DetectionOptions  # those that the user gave
    fixed_boxes: bool  # the format allows only one way to write them
    fixed_classes: bool  # they were joined by name, or by a --class-map
    truth_box_format: BoxFormat | None  # the one that was applied; None if no other could be
    other_images: np.ndarray | None  # as in `ImageJoin`

    def joined_by_name(self) -> "OriginalDetections | None":
        """The predictions with their image ids taken for file names, if they could be."""
        if self.other_images is None:
            return None
        detections = self.rows.detections
        image = np.append(self.other_images, [UNKNOWN])[detections.image]
        return replace(self, rows=self.rows._replace(detections=replace(detections, image=image)))

    def on_images(self, is_wanted: np.ndarray) -> "OriginalDetections":
        """All predictions on a few images. Every rank gets them whole."""
        image = self.rows.detections.image
        local_rows = self.rows.take(np.flatnonzero((image >= 0) & is_wanted[image]))
        return replace(self, rows=gathered_rows(local_rows, self.ranks), ranks=ALONE)

    def some_boxes(self, about: int) -> np.ndarray:
        """An evenly spaced sample of all the boxes, as they are written in the files."""
        return gathered_boxes(self.rows, max(self.count // about, 1), self.ranks)

    def scored_boxes(self) -> np.ndarray:
        """The written numbers of the rows that `read_as` gives under the applied conventions."""
        return self.rows.written_box[self.rows.detections.label >= 0]

    def labels(self, classes_from: int | None, data: DetectionData) -> list[int]:
        """The position among the classes of each of `category_ids`, under this numbering."""
        if classes_from is not None:
            return positions_from(classes_from, self.category_ids, len(data.true_classes))
        return _class_positions(self.category_ids, data)

    def ids_as_written(self, data: DetectionData) -> dict[int, Id] | None:
        """The file's number for each true class id, or None if those are the same."""
        if self.conventions.classes_from is None:
            return None
        labels = self.labels(self.conventions.classes_from, data)
        return {
            int(data.classes.ids[label]): written
            for label, written in zip(labels, self.category_ids, strict=True)
            if label >= 0
        }

    def read_as(
        self, conventions: BoxConventions, data: DetectionData, preset: str = ""
    ) -> Instances:
        """The detections of known classes under other conventions, or a preset of --class-map."""
        detections = self.rows.detections
        category = IdColumn(self.rows.category, self.category_ids)
        if preset:
            pairs = PRESETS[preset].pairs
            ids = [pairs.get(i, -1) if isinstance(i, int) else -1 for i in self.category_ids]
            detections = replace(detections, label=category.mapped(_class_positions(ids, data)))
        if conventions.classes_from != self.conventions.classes_from:
            labels = self.labels(conventions.classes_from, data)
            detections = replace(detections, label=category.mapped(labels))
        if detections.shapes is None:
            box = conventions.pixel_boxes(self.rows.written_box, detections.image, data.images.size)
            detections = replace(detections, box=box, area=np.abs(box[:, 2] * box[:, 3]))
        return detections.select(detections.label >= 0)


def _class_positions(ids: Sequence[Id], data: DetectionData) -> list[int]:
    position = {class_id: n for n, class_id in enumerate(data.classes.ids)}
    return [position.get(class_id, UNKNOWN) for class_id in ids]
