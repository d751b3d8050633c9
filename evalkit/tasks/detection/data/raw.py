"""What a format reads from one source, before it is joined to the ground truth's tables."""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from evalkit.compute.ranks import ALONE, Ranks
from evalkit.errors import InputError
from evalkit.io.entries import CategoryEntry, ImageEntry
from evalkit.io.fields import Id, as_id
from evalkit.tasks.detection.data.instances import FederatedLabels
from evalkit.tasks.detection.settings.box_conventions import BoxFormat
from evalkit.warning_codes import ReportWarning, make_warning

LARGEST_COORDINATE = 1e15  # beyond this, float64 cannot tell pixels apart
NEEDS_SIZES = "Pass --images FOLDER, or give YOLO labels as their data.yaml."
NOMINAL_SIZE = 1000, 1000  # for images of unknown size; overlaps do not depend on it


class IdColumn(Struct, frozen=True):
    """Row n has the id `values[codes[n]]`. Joins are then made once per id, not per row."""

    codes: np.ndarray
    values: Sequence[Id]

    def mapped(self, positions: list[int]) -> np.ndarray:
        if positions == list(range(len(positions))):  # a file that lists the images in order
            return self.codes.astype(np.int64, copy=False)
        return np.array(positions, np.int64).take(self.codes)


class SegmentationChunk(Struct, frozen=True):
    """The unchecked segmentations of consecutive rows."""

    text: bytes | np.ndarray
    span: np.ndarray  # (n, 2) where the JSON of each starts and stops; empty if the row has none

    @classmethod
    def of(cls, texts: Sequence[Any]) -> "SegmentationChunk":
        stop = np.cumsum(length := [len(text) for text in texts], dtype=np.int64)
        return cls(b"".join(texts), np.column_stack([stop - np.array(length, np.int64), stop]))

    def json(self, row: int) -> bytes:
        return bytes(self.text[slice(*self.span[row])]) or b"null"


class RawKeypoints(NamedTuple):
    """Unchecked keypoints, or the numbers of oriented boxes."""

    values: np.ndarray  # all rows', end to end
    length: np.ndarray  # (n,)
    stated: np.ndarray  # (n,) num_keypoints; -1 where not given


class Layout(Struct, frozen=True):
    """How a source refers to images and classes, and how it writes boxes."""

    # By ids from a table; by file names; or by position in a list.
    images: Literal["id", "file", "position"] = "id"
    # By ids from a table; by position among the classes, from 0; or by name.
    classes: Literal["id", "index", "name"] = "id"
    boxes: BoxFormat | None = "xywh"  # None: the format allows only one way, now xywh in pixels


class Origin(NamedTuple):
    """Where some rows came from, for messages."""

    first_row: int
    file: str
    record: str = ""  # {} stands for a row's position among these


class RowShare(NamedTuple):
    """Which of the detections of several files this rank has read."""

    ranks: Ranks
    position: np.ndarray  # (n,) among the rows of all files
    total: int  # of those
    first_has_box: bool


class RawAnnotations(Struct):
    path: str
    image: IdColumn
    category: IdColumn
    box: np.ndarray  # (n, 4) as the layout says; NaN where not given
    origins: list[Origin]
    layout: Layout = Layout()
    score: np.ndarray | None = None  # for detections; the next four are for objects
    area: np.ndarray | None = None  # NaN where not given
    crowd: np.ndarray | None = None
    annotation_ids: np.ndarray | None = None  # only those that are given
    flags: dict[str, np.ndarray] = {}  # as in Instances
    segmentations: list[SegmentationChunk] | None = None  # None if they were not read
    points: RawKeypoints | None = None
    images: list[ImageEntry] = []
    categories: list[CategoryEntry] = []
    federation: FederatedLabels | None = None
    in_pixels: bool = True  # false if the images' sizes are unknown, and so were made up
    sigmas: tuple[float, ...] = ()  # of its keypoints, where the source gives them
    shard_starts: list[int] = []  # the first row of each, if several sources were joined
    share: RowShare | None = None  # None: it has all rows. The tables are whole either way
    warnings: list[ReportWarning] = []

    def __len__(self) -> int:
        return len(self.box)

    @property
    def ranks(self) -> Ranks:
        return self.share.ranks if self.share else ALONE

    def total_rows(self) -> int:
        return self.share.total if self.share else len(self)

    def is_sized_by_shapes(self) -> bool:
        """As in pycocotools, results are sized by their boxes only if the first comes with one."""
        if self.share:
            return not self.share.first_has_box
        return self.score is None or bool(np.isnan(self.box[:1, 0]).any())

    def lacks_geometry(self) -> bool:
        return bool(
            np.isnan(self.box[:, 0]).any() or (self.area is not None and np.isnan(self.area).any())
        )

    def without_sizes(self) -> "RawAnnotations":
        """For fractions that were scaled to the nominal size."""
        message = (
            f"No images were found for {self.path}, so there are no metrics by object size, and "
            "images without labels are unknown. Pass --images FOLDER."
        )
        return replace(
            self,
            in_pixels=False,
            warnings=[*self.warnings, make_warning("no_image_sizes", message)],
        )

    def error(self, row: int, problem: str, fix: str) -> InputError:
        start, file, record = next(o for o in reversed(self.origins) if o.first_row <= row)
        noun = "annotation" if self.score is None else "detection"
        image = self.image.values[self.image.codes[row]]
        record = record.format(row - start) or f"{noun} [{row - start}] on image {image!r}"
        return InputError(problem, file=file, record=record, fix=fix)

    def first_error(self, wrong: np.ndarray, problem: str, fix: str) -> InputError:
        """The error for the first bad row. Every rank must call this, whichever has the row."""
        own = []
        if wrong.any():
            row = int(wrong.argmax())
            own.append(
                (self.share.position[row] if self.share else row, self.error(row, problem, fix))
            )
        found = dict(entry for entries in self.ranks.gather("error", own) for entry in entries)
        return found[min(found)] if found else InputError(problem, file=self.path, fix=fix)


def id_column(codes: np.ndarray, written: Sequence[Any], field: str) -> IdColumn:
    """`written` may spell one id in several ways, as 7 and "7"."""
    ids = [as_id(value, field) for value in written]
    if len(distinct := dict.fromkeys(ids)) == len(ids):
        return IdColumn(codes, ids)
    position = {value: n for n, value in enumerate(distinct)}
    return IdColumn(np.take([position[value] for value in ids], codes), list(distinct))
