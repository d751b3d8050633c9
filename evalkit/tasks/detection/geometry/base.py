"""What a geometry must do: validate, measure, compare, hash and draw one kind of shape."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from evalkit.compute.runtime import Runtime
from evalkit.errors import counted
from evalkit.tasks.detection.data.instances import DetectionData, Images, Instances
from evalkit.tasks.detection.data.masks import RleMasks
from evalkit.tasks.detection.data.raw import RawAnnotations
from evalkit.tasks.detection.geometry.bands import InBands
from evalkit.tasks.detection.geometry.pairs import Similarity
from evalkit.tasks.detection.settings.options import MatchingOptions
from evalkit.warning_codes import ReportWarning


class JoinedRows(NamedTuple):
    """A source's rows, with their positions in the ground truth's tables; negative if none."""

    raw: RawAnnotations
    image: np.ndarray
    label: np.ndarray
    images: Images
    truth: Instances | None  # the objects, if the rows are predictions
    warnings: list[ReportWarning]  # the geometry adds its own

    @property
    def known(self) -> np.ndarray:
        """(n,) whether the ground truth has both the row's image and its class."""
        return (self.image >= 0) & (self.label >= 0)

    def instances(self, area: np.ndarray, shapes: Any = None) -> Instances:
        """The rows as instances. `area` is used for those that do not state one."""
        raw = self.raw
        if raw.area is not None:
            area = np.where(np.isnan(raw.area), area, raw.area)
        return Instances(
            self.image, self.label, raw.box, area, raw.score, raw.crowd, shapes, raw.flags
        )


class Drawing(NamedTuple):
    """One shape, as the gallery shows it."""

    box: list[float]  # xywh
    points: Sequence[Sequence[float]] = ()
    pixels: np.ndarray | None = None  # (height, width) booleans
    outline: Sequence[Sequence[float]] = ()  # corners, drawn in place of the box


class Geometry(ABC):
    """One kind of shape. The default methods suit a shape that is described by its box.

    Its entry in the catalog declares the field that it reads. It may see only one rank's share of
    the detections. What it must know of them all, it counts in `survey` or `tally`, as a value
    that `add_up` takes. It then gets the total.
    """

    def __init__(self, options: MatchingOptions) -> None:
        self.options = options

    def survey(self, rows: JoinedRows) -> Any:
        """The counts that `measure` needs, from rows that have not been checked yet."""
        return ()

    @abstractmethod
    def measure(
        self, rows: JoinedRows, survey: Any, runtime: Runtime
    ) -> tuple[Instances, np.ndarray]:
        """All rows, checked and with their areas; and whether each is scored.

        Shapes that tell the size of their image fill it in, where `rows.images` lacks it.
        """

    def tally(self, data: DetectionData) -> Any:
        """The counts of the detections that `warnings` needs."""
        return ()

    def warnings(self, data: DetectionData, tally: Any) -> Iterator[ReportWarning]:
        """Warnings about the objects in `data`, and about the detections that were tallied."""
        return iter(())

    @abstractmethod
    def similarity(self, data: DetectionData) -> Similarity:
        """What compares these detections with these objects."""

    def in_bands(self, similarity: Similarity, data: DetectionData) -> Similarity:
        """The same similarity, quick in crowded images. It must be 0 for shapes that lie apart."""
        detections = partial(self.corners, data.detections)
        return InBands(similarity, detections, partial(self.corners, data.objects))

    def settings(self) -> dict[str, Any]:
        """The settings that this geometry adds to the report."""
        return {}

    def hash_columns(self, objects: Instances) -> dict[str, list[np.ndarray]]:
        """Columns of numbers that change with any change of shape, under the key "truth".

        If version 1 of the fingerprint hashed other columns, those are under "truth_v1".
        """
        return {"truth": list(objects.box.T)}

    def draw(self, instances: Instances, row: int) -> Drawing:
        """One shape, for the gallery."""
        return Drawing(self.box(instances, row))

    def box(self, instances: Instances, row: int) -> list[float]:
        """The xywh box of one shape."""
        return instances.box[row].tolist()

    def corners(self, instances: Instances, rows: np.ndarray) -> np.ndarray:
        """(rows, 4) the left, top, right and bottom of the shapes themselves."""
        return as_corners(instances.box[rows])

    def variants(self, detections: Instances) -> Iterator[tuple[str, Instances]]:
        """The detections under conventions that `corners` cannot show, each with a description."""
        return iter(())

    def bounds(self, instances: Instances) -> np.ndarray:
        """(n, 4) pixel coordinates, which are close to each other for similar shapes."""
        return instances.box

    def are_close(
        self, instances: Instances, rows: np.ndarray, other_rows: np.ndarray, share: float
    ) -> np.ndarray:
        """For pairs of rows with close bounds: whether the shapes differ by under `share`."""
        return np.ones(len(rows), bool)


def as_corners(box: np.ndarray) -> np.ndarray:
    """(n, 4) xywh boxes as left, top, right and bottom."""
    return np.hstack([box[:, :2], box[:, :2] + box[:, 2:]])


def instance_areas(
    raw: RawAnnotations, masks: RleMasks | None = None, by_mask: bool = False
) -> np.ndarray:
    """The area of each box. It is the mask's where a box is missing, or for all if `by_mask`."""
    box_area = raw.box[:, 2] * raw.box[:, 3]
    if masks is None:
        return box_area
    is_sized_by_mask = (masks.size[:, 0] > 0) & by_mask
    return np.where(is_sized_by_mask | np.isnan(box_area), masks.area, box_area)


def refuse_wrong_sizes(
    raw: RawAnnotations, is_checked: np.ndarray, mask_size: np.ndarray, image_size: np.ndarray
) -> None:
    """Refuse the first checked row whose mask has another size than its image. Both are (n, 2)."""
    differs = (mask_size[:, 0] != image_size[:, 0]) | (mask_size[:, 1] != image_size[:, 1])
    is_wrong = is_checked & differs
    if is_wrong.any():
        row = int(is_wrong.argmax())
        masks = counted(int(is_wrong.sum()), "mask")
        problem = (
            f"the mask's size is {mask_size[row].tolist()}, and the image's height and width "
            f"are {image_size[row].tolist()} ({masks} of a wrong size)."
        )
        raise raw.error(row, problem, "Resize masks to the original image before encoding them.")
