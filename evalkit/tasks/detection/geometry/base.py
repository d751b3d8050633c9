"""What a geometry must do: validate, measure, compare, hash and draw one kind of shape."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from evalkit.compute.runtime import Runtime
from evalkit.tasks.detection.data.instances import DetectionData, Images, Instances
from evalkit.tasks.detection.data.masks import RleMasks
from evalkit.tasks.detection.data.raw import RawAnnotations
from evalkit.tasks.detection.geometry.pairs import Similarity
from evalkit.tasks.detection.settings.options import MatchingOptions
from evalkit.warning_codes import ReportWarning


class JoinedRows(NamedTuple):
    """A source's rows, with their positions in the ground truth's tables; negative if none."""

    raw: RawAnnotations
    image: np.ndarray
    label: np.ndarray
    images: Images
    truth: Instances | None  # for predictions: the objects
    warnings: list[ReportWarning]  # to be added to

    @property
    def known(self) -> np.ndarray:
        return (self.image >= 0) & (self.label >= 0)

    def instances(self, area: np.ndarray, shapes: Any = None) -> Instances:
        """`area` is for the rows that do not state their own."""
        raw = self.raw
        area = area if raw.area is None else np.where(np.isnan(raw.area), area, raw.area)
        return Instances(
            self.image, self.label, raw.box, area, raw.score, raw.crowd, shapes, raw.flags
        )


class Drawing(NamedTuple):
    box: list[float]  # xywh
    points: Sequence[Sequence[float]] = ()
    pixels: np.ndarray | None = None  # (height, width) booleans
    outline: Sequence[Sequence[float]] = ()  # corners, drawn in place of the box


class Geometry(ABC):
    """One kind of shape. The default methods suit a shape that is described by its box."""

    def __init__(self, options: MatchingOptions) -> None:
        self.options = options

    @abstractmethod
    def measure(self, rows: JoinedRows, runtime: Runtime) -> tuple[Instances, np.ndarray]:
        """All rows, checked and with their areas; and which of them are scored."""

    @abstractmethod
    def similarity(self, data: DetectionData) -> Similarity: ...

    def hash_columns(self, objects: Instances) -> dict[str, list[np.ndarray]]:
        """Numbers that change with any change of shape, under "truth".

        Under "truth_v1": those that version 1 of the fingerprint hashed, if they were others.
        """
        return {"truth": list(objects.box.T)}

    def draw(self, instances: Instances, row: int) -> Drawing:
        return Drawing(self.box(instances, row))

    def box(self, instances: Instances, row: int) -> list[float]:
        return instances.box[row].tolist()

    def corners(self, instances: Instances, rows: np.ndarray) -> np.ndarray:
        """(rows, 4) left, top, right and bottom of the shapes themselves."""
        box = np.array([self.box(instances, row) for row in rows.tolist()]).reshape(-1, 4)
        return np.hstack([box[:, :2], box[:, :2] + box[:, 2:]])

    def variants(self, detections: Instances) -> Iterator[tuple[str, Instances]]:
        """The detections under conventions that `corners` cannot show, each with a description."""
        return iter(())

    def bounds(self, instances: Instances) -> np.ndarray:
        """(n, 4) pixel coordinates that are close for shapes that are."""
        return instances.box

    def are_close(
        self, instances: Instances, ours: np.ndarray, theirs: np.ndarray, share: float
    ) -> np.ndarray:
        """For pairs of rows with close bounds: whether the shapes differ by under `share`."""
        return np.ones(len(ours), bool)

    def settings(self) -> dict[str, Any]:
        """The settings that this geometry adds to the report."""
        return {}

    def warnings(self, data: DetectionData) -> Iterator[ReportWarning]:
        return iter(())


def instance_areas(
    raw: RawAnnotations, masks: RleMasks | None = None, by_mask: bool = False
) -> np.ndarray:
    """Those of the boxes; of the masks where a box is missing, or for all if `by_mask`."""
    area = raw.box[:, 2] * raw.box[:, 3]
    if masks is None:
        return area
    return np.where(((masks.size[:, 0] > 0) & by_mask) | np.isnan(area), masks.area, area)
