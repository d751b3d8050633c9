"""The instances of one file as columns, before they are joined to the truth's tables."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from evalkit.errors import InputError
from evalkit.io.classes import Id
from evalkit.io.entries import CategoryEntry, ImageEntry
from evalkit.tasks.detection.box_conventions import BoxFormat
from evalkit.warning_codes import ReportWarning

LARGEST_COORDINATE = 1e15  # beyond this, float64 cannot tell pixels apart


class IdColumn(Struct, frozen=True):
    """Row n has the id `values[codes[n]]`. Joins are then made once per id, not per row."""

    codes: np.ndarray
    values: Sequence[Id]

    def mapped(self, positions: list[int]) -> np.ndarray:
        if positions == list(
            range(len(positions))
        ):  # as when a file goes through the images in order
            return self.codes.astype(np.int64, copy=False)
        return np.array(positions, np.int64).take(self.codes)


class SegmentationChunk(Struct, frozen=True):
    """The unchecked segmentations of consecutive rows."""

    text: bytes | np.ndarray  # their JSON, end to end
    length: np.ndarray  # (n,) bytes


class RawKeypoints(NamedTuple):
    """Unchecked keypoints."""

    values: np.ndarray  # all rows', end to end
    length: np.ndarray  # (n,)
    stated: np.ndarray  # (n,) num_keypoints; -1 where not given


class RawAnnotations(Struct):
    path: str
    image: IdColumn
    category: IdColumn
    box: np.ndarray  # (n, 4) xywh; NaN where not given
    score: np.ndarray | None = None  # for detections; the next three are for objects
    area: np.ndarray | None = None  # NaN where not given
    crowd: np.ndarray | None = None
    annotation_ids: np.ndarray | None = None  # only those that are given
    segmentations: list[SegmentationChunk] | None = None  # None if they were not read
    points: RawKeypoints | None = None
    keypoints: np.ndarray | None = None  # those, once checked
    marks: dict[str, np.ndarray] = {}  # as in Instances
    warnings: list[ReportWarning] = []
    images: list[ImageEntry] = []
    categories: list[CategoryEntry] = []
    parts: list[tuple[int, str]] = []  # of several files: each one's first row, and its path
    # What a format other than COCO's implies.
    origins: list[tuple[str, str]] | None = None  # each row's file and place
    box_format: BoxFormat | None = None
    fixed_boxes: bool = False  # converted by the reader, so no other reading applies
    classes_from: int | None = None
    named_classes: bool = False  # the category ids are names
    named_images: bool = False  # the image ids are files' stems
    images_in_order: int | None = None  # there are no image ids, only so many entries
    implied_ids: bool = False  # truth whose ids no file of predictions can have taken from it
    images_are_listed: bool = False  # `images` is in the order of a loader, which predictions keep
    poses: bool = False  # YOLO lines have keypoints after the box
    nominal_sizes: bool = False  # the images' sizes are made up

    def __len__(self) -> int:
        return len(self.box)

    def lacks_geometry(self) -> bool:
        return bool(
            np.isnan(self.box[:, 0]).any() or (self.area is not None and np.isnan(self.area).any())
        )

    def error(self, row: int, problem: str, fix: str) -> InputError:
        if self.origins:
            return InputError(
                problem, file=self.origins[row][0], record=self.origins[row][1], fix=fix
            )
        noun = "annotation" if self.score is None else "detection"
        start, path = max((part for part in self.parts if part[0] <= row), default=(0, self.path))
        place = f"{noun} [{row - start}] on image {self.image.values[self.image.codes[row]]!r}"
        return InputError(problem, file=path, record=place, fix=fix)


def id_column(ids: np.ndarray) -> IdColumn:
    values, codes = np.unique(ids, return_inverse=True)
    return IdColumn(codes, values.tolist())
