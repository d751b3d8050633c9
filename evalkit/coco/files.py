"""A COCO file as bytes and columns. Python objects for its annotations are made on request."""

import contextlib
import io
import json
import os
import weakref
from abc import ABC, abstractmethod
from functools import cached_property
from typing import Any, NamedTuple

import msgspec
import numpy as np
from msgspec.structs import replace

from evalkit import _native
from evalkit.coco.content import parse_content
from evalkit.coco.originals import NeedsPycocotools, OriginalCOCO, require
from evalkit.compute.threads import thread_count
from evalkit.tasks.detection.catalog import Fields
from evalkit.tasks.detection.data.raw import IdColumn, RawAnnotations
from evalkit.tasks.detection.fields.records import RecordColumns
from evalkit.tasks.detection.formats.coco import PIECE_BYTES

# The attributes of a `COCO` that hold annotations.
INDEX_ATTRIBUTES = ("dataset", "anns", "imgToAnns", "catToImgs")
FIRST_RECORD_BYTES = 1 << 18  # a results file whose first record is longer goes to pycocotools
Table = list[dict[str, Any]]


class _ScannedFile(NamedTuple):
    annotations: RawAnnotations
    images_json: bytes
    categories_json: bytes


class CocoFile(ABC):
    """A COCO file that evalkit's engine can read.

    It holds a copy of the content, since a script may overwrite the file before its annotations are
    read. The constructors raise `NeedsPycocotools` if the file is broken or unusual.
    """

    is_truth: bool
    images: Table
    categories: Table

    def __init__(self, content: np.ndarray) -> None:
        self.content = content
        self._scans: dict[Fields, _ScannedFile] = {}

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_scans": {}}

    @property
    def is_indexed(self) -> bool:
        """Whether `index` was made. The user then holds the annotations, and may change them."""
        return "index" in vars(self)

    @cached_property
    def index(self) -> dict[str, Any]:
        """The `INDEX_ATTRIBUTES`, as pycocotools makes them. The bytes and columns are freed."""
        with contextlib.redirect_stdout(io.StringIO()):
            coco = self._load()
        self.content = np.empty(0, np.uint8)
        self._scans = {}
        return {name: getattr(coco, name) for name in INDEX_ATTRIBUTES}

    @abstractmethod
    def annotations(self, fields: Fields) -> RawAnnotations:
        """The annotations, with their ids as written: to pycocotools, 7 and "7" are two images."""

    def has_tables_as_written(self) -> bool:
        """Whether `images` and `categories` still agree with the content."""
        return True

    @abstractmethod
    def _load(self) -> Any:
        """The file as an instance of pycocotools' `COCO`."""

    def _scan(self, fields: Fields) -> _ScannedFile:
        if fields not in self._scans:
            self._scans[fields] = _scan_content(self.content, self.is_truth, fields)
        return self._scans[fields]


class TruthFile(CocoFile):
    """A file of ground truth, in which every annotation has a different id."""

    is_truth = True

    def __init__(self, content: np.ndarray) -> None:
        super().__init__(content)
        scanned = self._scan("masks")
        self._written_tables = [scanned.images_json, scanned.categories_json]
        self.images = _parse_table(scanned.images_json)
        self.categories = _parse_table(scanned.categories_json)
        require(_has_distinct_ids(scanned.annotations))
        _TRUTH_FILES.add(self)

    def annotations(self, fields: Fields) -> RawAnnotations:
        if fields == "boxes":
            fields = "masks"  # that scan has been made, and has the boxes too
        return self._scan(fields).annotations

    def has_tables_as_written(self) -> bool:
        written = [json.loads(table) for table in self._written_tables]
        return [self.images, self.categories] == written

    def _load(self) -> Any:
        tables = {"images": self.images, "categories": self.categories}
        return _original_coco(parse_content(self.content) | tables)


class _InfoOnly(msgspec.Struct):
    """Decodes the `info` of a ground truth file, and skips the rest."""

    info: Any = {}


class ResultsFile(CocoFile):
    """A file of results.

    As in pycocotools, the first result decides whether the areas of all results come from their
    boxes, masks or keypoints. Areas of masks are not known here, so `annotations` then has none.
    """

    is_truth = False

    def __init__(self, content: np.ndarray, images: Table, categories: Table, info: Any) -> None:
        """`info` is the ground truth's, or the content of the file that holds it."""
        super().__init__(content)
        self.images = images
        self.categories = categories
        self._info = info

        first = _first_record(content)
        require("caption" not in first and first.get("bbox") != [])
        self._fields = _fields_of(first)
        self._sized_by = "boxes" if "bbox" in first else self._fields
        if self._sized_by == "masks":
            mask = first["segmentation"]
            require(isinstance(mask, dict) and isinstance(mask.get("counts"), str))

        raw = self._scan(self._fields).annotations
        self.image_ids = raw.image.values
        if self._sized_by == "boxes":
            lacks_box = np.isnan(raw.box[:, 0])
            require(not lacks_box.any())

    def annotations(self, fields: Fields) -> RawAnnotations:
        require(fields in ("boxes", self._fields))
        raw = self._scan(self._fields).annotations
        if self._sized_by == "masks":
            return raw
        box = raw.box
        if self._sized_by == "keypoints":
            points = keypoint_table(raw)[..., :2]
            box = np.hstack([points.min(axis=1), np.ptp(points, axis=1)])
        return replace(raw, box=box, area=box[:, 2] * box[:, 3])

    def _load(self) -> Any:
        info = self._info
        if isinstance(info, np.ndarray):
            info = msgspec.json.decode(info.data, type=_InfoOnly).info
        truth = _original_coco({"info": info, "images": self.images, "categories": self.categories})
        results = OriginalCOCO.loadRes(truth, parse_content(self.content))
        # `loadRes` copied the categories, but the user's `cats` already holds these.
        results.dataset["categories"] = self.categories
        return results


def keypoint_table(raw: RawAnnotations) -> np.ndarray:
    """The keypoints as (annotations, points, 3). All annotations must have equally many."""
    assert raw.points is not None
    values, length, _ = raw.points
    require(length[0] > 0 and length[0] % 3 == 0 and (length == length[0]).all())
    return values.reshape(len(length), -1, 3)


def _scan_content(content: np.ndarray, is_truth: bool, fields: Fields) -> _ScannedFile:
    """Read the content into columns with the native scanner."""
    require(_native.enabled())
    scan = _native.kernels.CocoScan(
        content.data,
        truth=is_truth,
        shape=fields,
        piece_bytes=PIECE_BYTES,
        threads=thread_count(),
        after=None,
    )
    scan.wait(0)  # this lets the scan use every thread
    scanned = scan.take_columns()
    if scanned is None:
        raise NeedsPycocotools
    columns, images_json, categories_json = scanned
    image = IdColumn(columns["image"], _parse_ids(columns["image_ids"]))
    category = IdColumn(columns["category"], _parse_ids(columns["category_ids"]))
    # `RecordColumns.raw` would take 7 and "7" for one id, so it is given none.
    columns.update(image_ids=(), category_ids=())
    raw = RecordColumns(**columns).raw("", is_truth, fields)
    return _ScannedFile(replace(raw, image=image, category=category), images_json, categories_json)


def _parse_ids(text: bytes) -> list[Any]:
    ids = json.loads(text)
    require(all(isinstance(value, int | float | str) for value in ids))
    return ids


def _parse_table(text: bytes) -> Table:
    rows = json.loads(text)
    require(isinstance(rows, list) and all(isinstance(row, dict) and "id" in row for row in rows))
    return rows


def _has_distinct_ids(raw: RawAnnotations) -> bool:
    assert raw.annotation_ids is not None
    ids = np.sort(raw.annotation_ids)
    return len(ids) == len(raw) and bool((ids[1:] != ids[:-1]).all())


def _first_record(content: np.ndarray) -> dict[str, Any]:
    start = content[:FIRST_RECORD_BYTES].tobytes().decode(errors="replace").lstrip()
    require(start.startswith("["))
    try:
        first, _ = json.JSONDecoder().raw_decode(start[1:].lstrip())
    except ValueError:
        raise NeedsPycocotools from None
    require(isinstance(first, dict))
    return first


def _fields_of(record: dict[str, Any]) -> Fields:
    if "segmentation" in record:
        return "masks"
    if "keypoints" in record:
        return "keypoints"
    return "boxes"


def _original_coco(dataset: dict[str, Any]) -> Any:
    coco = OriginalCOCO()
    coco.dataset = dataset
    coco.createIndex()
    return coco


def _index_before_fork() -> None:
    """Index the ground truth once, or each worker of a DataLoader would do so in every epoch."""
    for file in list(_TRUTH_FILES):
        file.index  # noqa: B018


_TRUTH_FILES: weakref.WeakSet[TruthFile] = weakref.WeakSet()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_index_before_fork)
