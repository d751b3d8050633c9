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
NOT_STATED = -1  # in place of a record's num_keypoints


class IdColumn(Struct, frozen=True):
    """Row n has the id `values[codes[n]]`. Joins are then made once for each id, not each row."""

    codes: np.ndarray
    values: Sequence[Id]

    def mapped(self, positions: list[int]) -> np.ndarray:
        """A position for each row, from a position for each of the `values`."""
        if positions == list(range(len(positions))):  # a file that lists the images in order
            return self.codes.astype(np.int64, copy=False)
        return np.array(positions, np.int64).take(self.codes)


def id_column(codes: np.ndarray, written: Sequence[Any], field: str) -> IdColumn:
    """A column of the ids as `written`, in which spellings such as 7 and "7" become one id."""
    ids = [as_id(value, field) for value in written]
    distinct = list(dict.fromkeys(ids))
    if len(distinct) == len(ids):
        return IdColumn(codes, ids)
    position = {value: n for n, value in enumerate(distinct)}
    return IdColumn(np.take([position[value] for value in ids], codes), distinct)


class SegmentationChunk(Struct, frozen=True):
    """The unchecked segmentations of consecutive rows, as JSON text."""

    text: bytes | np.ndarray
    span: np.ndarray  # (n, 2) where the JSON of each starts and stops; empty if the row has none

    @classmethod
    def of(cls, texts: Sequence[bytes]) -> "SegmentationChunk":
        """From the JSON of each row."""
        length = np.array([len(text) for text in texts], np.int64)
        stop = length.cumsum()
        return cls(b"".join(texts), np.column_stack([stop - length, stop]))

    def texts(self, rows: np.ndarray) -> list[bytes]:
        """The JSON of each of these rows, which is null if the row has none."""
        text = bytes(self.text) if len(rows) else b""
        return [text[start:stop] or b"null" for start, stop in self.span[rows].tolist()]


class NumberLists(NamedTuple):
    """Unchecked shapes that are a list of numbers each."""

    values: np.ndarray  # the numbers of all rows, end to end
    length: np.ndarray  # (n,) how many belong to each row

    @classmethod
    def of_rows(cls, rows: np.ndarray) -> "NumberLists":
        """From an array with as many numbers for each row."""
        return cls(rows.ravel(), np.full(len(rows), rows.shape[1]))

    def select(self, is_kept: np.ndarray) -> "NumberLists":
        """The rows for which this mask is true."""
        if is_kept.all():
            return self
        return NumberLists(self.values[is_kept.repeat(self.length)], self.length[is_kept])


class RawKeypoints(NamedTuple):
    """Unchecked keypoints."""

    values: np.ndarray  # the numbers of all rows, end to end
    length: np.ndarray  # (n,) how many belong to each row
    stated: np.ndarray  # (n,) num_keypoints, or NOT_STATED


class Layout(Struct, frozen=True):
    """How a source refers to images and classes, and how it writes boxes."""

    # By ids from a table; by file names; or by position in a list.
    images: Literal["id", "file", "position"] = "id"
    # By ids from a table; by position among the classes, from 0; or by name.
    classes: Literal["id", "index", "name"] = "id"
    # None if the format allows only one way, which its reader has converted to xywh in pixels.
    boxes: BoxFormat | None = "xywh"


class Origin(NamedTuple):
    """Where some consecutive rows came from, for messages."""

    first_row: int
    file: str
    record: str = ""  # {} stands for a row's number
    numbers: np.ndarray | None = None  # of these rows. By default, they count from 0


def place_of(origins: Sequence[Origin], row: int) -> tuple[str, str]:
    """The file that a row came from, and its origin's `record` with the row's number."""
    origin = next(origin for origin in reversed(origins) if origin.first_row <= row)
    position = row - origin.first_row
    number = position if origin.numbers is None else origin.numbers[position]
    return origin.file, origin.record.format(number)


class RowShare(NamedTuple):
    """Which of the detections of several files this rank has read."""

    ranks: Ranks
    position: np.ndarray  # (n,) among the rows of all files
    total: int  # the number of rows in all files
    first_has_box: bool  # the first row of all files


class RawAnnotations(Struct):
    """The objects or the detections of a source, with a row for each, and its tables."""

    path: str
    image: IdColumn
    category: IdColumn
    box: np.ndarray  # (n, 4) as the layout says; NaN where not given
    origins: list[Origin]
    layout: Layout = Layout()
    # Only for detections.
    score: np.ndarray | None = None
    # Only for objects.
    area: np.ndarray | None = None  # NaN where not given
    crowd: np.ndarray | None = None
    annotation_ids: np.ndarray | None = None  # only those that are given
    flags: dict[str, np.ndarray] = {}  # as in Instances
    # The shapes. The reader of the geometry's field sets one of these, unless that is the box.
    segmentations: list[SegmentationChunk] | None = None
    points: RawKeypoints | None = None
    numbers: NumberLists | None = None
    # What the source says beyond its rows.
    images: list[ImageEntry] = []
    categories: list[CategoryEntry] = []
    federation: FederatedLabels | None = None
    in_pixels: bool = True  # false if the images' sizes are unknown, and so were made up
    sigmas: tuple[float, ...] = ()  # of its keypoints, where the source gives them
    shard_starts: list[int] = []  # the first row of each source, if several were joined
    share: RowShare | None = None  # None if this rank has all rows. It always has the tables
    warnings: list[ReportWarning] = []

    def __len__(self) -> int:
        return len(self.box)

    @property
    def is_truth(self) -> bool:
        """Whether the rows are objects, not detections."""
        return self.score is None

    @property
    def noun(self) -> str:
        """What messages call a row."""
        return "annotation" if self.is_truth else "detection"

    @property
    def ranks(self) -> Ranks:
        """The ranks over which the rows are spread."""
        return self.share.ranks if self.share else ALONE

    def total_rows(self) -> int:
        """The number of rows on all ranks."""
        return self.share.total if self.share else len(self)

    def boxless(self) -> np.ndarray:
        """(n,) whether each row lacks a box."""
        return np.isnan(self.box[:, 0])

    def is_sized_by_shapes(self) -> bool:
        """Whether areas are those of the shapes, not of the boxes.

        As in pycocotools, results are sized by their boxes only if the first comes with one.
        """
        if self.share:
            return not self.share.first_has_box
        return self.is_truth or bool(np.isnan(self.box[:1, 0]).any())

    def lacks_box_or_area(self) -> bool:
        """Whether some row has no box, or some object has no area."""
        lacks_area = self.area is not None and np.isnan(self.area).any()
        return bool(lacks_area or self.boxless().any())

    def without_sizes(self) -> "RawAnnotations":
        """These annotations, marked as fractions that were scaled to the nominal size."""
        message = (
            f"No images were found for {self.path}, so there are no metrics by object size, and "
            "images without labels are unknown. Pass --images FOLDER."
        )
        warnings = [*self.warnings, make_warning("no_image_sizes", message)]
        return replace(self, in_pixels=False, warnings=warnings)

    def place(self, row: int) -> tuple[str, str]:
        """The file that a row came from, and where it is in that file."""
        file, record = place_of(self.origins, row)
        if not record:  # the file is one list of records
            start = max(origin.first_row for origin in self.origins if origin.first_row <= row)
            image = self.image.values[self.image.codes[row]]
            record = f"{self.noun} [{row - start}] on image {image!r}"
        return file, record

    def error(self, row: int, problem: str, fix: str) -> InputError:
        """The refusal of one row, which names its file and its place."""
        file, record = self.place(row)
        return InputError(problem, file=file, record=record, fix=fix)
