"""The instances of one file as columns, before they are joined to the truth's tables."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from msgspec import Struct

from evalkit.core.arrays import even_blocks
from evalkit.core.classes import Id
from evalkit.core.errors import InputError
from evalkit.core.report import Notice
from evalkit.readers import coco_records as records
from evalkit.readers.conventions import BoxFormat
from evalkit.readers.instance_formats import Shape
from evalkit.readers.tables import CategoryEntry, ImageEntry

LARGEST_COORDINATE = 1e15  # beyond this, float64 cannot tell pixels apart
PIECES_AT_ONCE = 6
SEGMENTATION_ROW = np.dtype(records.SEGMENTATION_FIELDS)
DENSE_IDS = 1 << 22


class IdColumn(Struct, frozen=True):
    """Row n has the id `values[codes[n]]`. Joins are then made once per id, not per row."""

    codes: np.ndarray
    values: Sequence[Id]

    def mapped(self, positions: list[int]) -> np.ndarray:
        return np.array(positions, np.int64).take(self.codes)


class SegmentationChunk(Struct, frozen=True):
    """The unchecked segmentations of consecutive rows, end to end."""

    data: bytes
    length: np.ndarray  # (n,) bytes
    size: np.ndarray | None  # (n, 2) if the data is compressed run lengths; None if it is JSON


class Points(NamedTuple):
    """Unchecked keypoints."""

    values: np.ndarray  # all rows', end to end
    length: np.ndarray  # (n,)
    stated: np.ndarray  # (n,) num_keypoints; -1 where not given


class Listing(Struct):
    path: str
    image: IdColumn
    category: IdColumn
    box: np.ndarray  # (n, 4) xywh; NaN where not given
    score: np.ndarray | None = None  # for detections; the next three are for objects
    area: np.ndarray | None = None  # NaN where not given
    crowd: np.ndarray | None = None
    annotation_ids: np.ndarray | None = None  # only those that are given
    segmentations: list[SegmentationChunk] | None = None  # None if they were not read
    points: Points | None = None
    keypoints: np.ndarray | None = None  # those, once checked
    marks: dict[str, np.ndarray] = {}  # as in Instances
    notices: list[Notice] = []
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
    if not len(ids):
        return IdColumn(np.zeros(0, np.int64), [])
    low, high = int(ids.min()), int(ids.max())
    if high - low >= DENSE_IDS:
        values, codes = np.unique(ids, return_inverse=True)
        return IdColumn(codes, values.tolist())
    offsets = ids - low
    present = np.zeros(high - low + 1, bool)
    present[offsets] = True
    used = np.flatnonzero(present)
    code_of = np.empty(len(present), np.int32)
    code_of[used] = np.arange(len(used))
    return IdColumn(code_of.take(offsets), (used + low).tolist())


def listing_from_pieces(
    path: str,
    pieces: list[records.Piece],
    truth: bool,
    shape: Shape,
    id_tables: tuple[list[Id], list[Id]] | None,
) -> Listing:
    """With `id_tables`, the pieces hold positions in those tables in place of ids."""
    column = _columns(pieces, records.OBJECT_FIELDS if truth else records.DETECTION_FIELDS)
    if id_tables:
        image, category = map(IdColumn, (column["image"], column["category"]), id_tables)
    else:
        image, category = id_column(column["image"]), id_column(column["category"])
    listing = Listing(path, image, category, column["box"], column.get("score"), column.get("area"))
    if truth:
        listing.crowd = column["crowd"] != 0
        listing.annotation_ids = column["id"][column["id"] != records.NO_ID]
        listing.marks = {mark: column[mark] for mark in records.MARKS}
    if shape == "keypoints":
        counts = np.frombuffer(b"".join(piece.point_rows for piece in pieces), np.int64)
        values = np.frombuffer(b"".join(piece.points for piece in pieces))
        listing.points = Points(values, counts[::2], counts[1::2])
    if shape == "masks":
        listing.segmentations = [_chunk(piece) for piece in pieces if piece.segmentation_rows]
    return listing


def _columns(pieces: list[records.Piece], fields: list[tuple[str, str]]) -> dict[str, np.ndarray]:
    """It empties the pieces' rows, so as to hold one copy at a time."""
    kinds = {name: np.dtype(code) for name, code in fields}
    # A box is copied as one value of 32 bytes, which is three times quicker than as four.
    layout = np.dtype(
        [(name, f"V{kind.itemsize}" if kind.shape else kind) for name, kind in kinds.items()]
    )
    count = sum(len(piece.rows) for piece in pieces) // layout.itemsize
    columns, start = {name: np.empty(count, layout[name]) for name in kinds}, 0
    for block in even_blocks(len(pieces), PIECES_AT_ONCE):
        rows = np.frombuffer(b"".join([piece.rows for piece in pieces[block]]), layout)
        for name, values in columns.items():
            values[start : start + len(rows)] = rows[name]
        start += len(rows)
        for piece in pieces[block]:
            piece.rows = b""
    return {name: columns[name].view(k.base).reshape(count, *k.shape) for name, k in kinds.items()}


def _chunk(piece: records.Piece) -> SegmentationChunk:
    rows = np.frombuffer(piece.segmentation_rows, SEGMENTATION_ROW)
    is_json = rows["size"][0, 0] < 0
    return SegmentationChunk(piece.segmentations, rows["length"], None if is_json else rows["size"])
