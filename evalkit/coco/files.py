"""A COCO file as bytes and columns. Python objects for its annotations are made on request."""

import contextlib
import io
import json
import os
import weakref
from abc import ABC, abstractmethod
from functools import cached_property
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from msgspec.structs import replace

from evalkit import _native
from evalkit.coco.originals import NeedsPycocotools, OriginalCOCO, require
from evalkit.compute.arrays import even_blocks
from evalkit.compute.threads import map_on_threads, thread_count
from evalkit.tasks.detection.catalog import Fields
from evalkit.tasks.detection.data.raw import IdColumn, RawAnnotations
from evalkit.tasks.detection.formats.coco import PIECE_BYTES
from evalkit.tasks.detection.formats.coco_records import RecordColumns

INDEX = ("dataset", "anns", "imgToAnns", "catToImgs")  # the attributes that hold annotations
FIRST_RECORD_BYTES, BYTES_PER_TASK = 1 << 18, 1 << 23
Table = list[dict[str, Any]]


class CocoFile(ABC):
    """The content is a copy, since a script may overwrite the file before its annotations are read.

    Making one raises `NeedsPycocotools` if the file is broken or unusual.
    """

    is_truth: bool
    images: Table
    categories: Table

    def __init__(self, content: np.ndarray) -> None:
        self.content = content
        self._scans: dict[Fields, tuple[RawAnnotations, bytes, bytes]] = {}

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_scans": {}}

    @property
    def is_indexed(self) -> bool:
        """From then on users hold the annotations, and may have changed them."""
        return "index" in vars(self)

    @cached_property
    def index(self) -> dict[str, Any]:
        """The attributes in `INDEX`, as pycocotools makes them."""
        with contextlib.redirect_stdout(io.StringIO()):
            loaded = self._load()
        self.content, self._scans = np.empty(0, np.uint8), {}
        return {name: getattr(loaded, name) for name in INDEX}

    @abstractmethod
    def annotations(self, fields: Fields) -> RawAnnotations:
        """With their ids as written: to pycocotools, 7 and "7" are two images."""

    def has_tables_as_written(self) -> bool:
        return True

    @abstractmethod
    def _load(self) -> Any:
        """As one of pycocotools' own objects."""

    def _scan(self, fields: Fields) -> tuple[RawAnnotations, bytes, bytes]:
        """The annotations, and the JSON of the images and of the categories."""
        if fields in self._scans:
            return self._scans[fields]
        require(_native.enabled())
        scan = _native.kernels.CocoScan(
            self.content.data,
            truth=self.is_truth,
            shape=fields,
            piece_bytes=PIECE_BYTES,
            threads=thread_count(),
            after=None,
        )
        scan.wait(0)  # this gives it every thread
        if (scanned := scan.take_columns()) is None:
            raise NeedsPycocotools
        columns, images, categories = scanned
        ids = {key: json.loads(columns[key]) for key in ("image_ids", "category_ids")}
        require(all(isinstance(value, int | float | str) for own in ids.values() for value in own))
        columns.update(dict.fromkeys(ids, ()))  # `raw` would merge the spellings of an id
        raw = RecordColumns(**columns).raw("", self.is_truth, fields)
        image = IdColumn(columns["image"], ids["image_ids"])
        category = IdColumn(columns["category"], ids["category_ids"])
        self._scans[fields] = replace(raw, image=image, category=category), images, categories
        return self._scans[fields]


class TruthFile(CocoFile):
    is_truth = True

    def __init__(self, content: np.ndarray) -> None:
        super().__init__(content)
        raw, *self._written_tables = self._scan("masks")
        self.images, self.categories = map(_table, self._written_tables)
        assert raw.annotation_ids is not None
        ids = np.sort(raw.annotation_ids)
        require(len(ids) == len(raw) and (ids[1:] != ids[:-1]).all())
        _TRUTH_FILES.add(self)

    def annotations(self, fields: Fields) -> RawAnnotations:
        return self._scan("masks" if fields == "boxes" else fields)[0]

    def has_tables_as_written(self) -> bool:
        return [self.images, self.categories] == list(map(json.loads, self._written_tables))

    def _load(self) -> Any:
        tables = {"images": self.images, "categories": self.categories}
        return indexed(parsed(self.content) | tables)


class _Header(msgspec.Struct):
    info: Any = {}


class ResultsFile(CocoFile):
    """As in pycocotools, the first result decides what gives every result its area."""

    is_truth = False

    def __init__(self, content: np.ndarray, images: Table, categories: Table, info: Any) -> None:
        """`info` is the ground truth's, or the content of the file that holds it."""
        super().__init__(content)
        self.images, self.categories, self._info = images, categories, info
        first = _first_record(content)
        require("caption" not in first and first.get("bbox") != [])
        keys: dict[str, Fields] = {"segmentation": "masks", "keypoints": "keypoints"}
        self._fields: Fields = next(
            (fields for key, fields in keys.items() if key in first), "boxes"
        )
        self._sized_by = "boxes" if "bbox" in first else self._fields
        if self._sized_by == "masks":
            mask = first["segmentation"]
            require(isinstance(mask, dict) and isinstance(mask.get("counts"), str))
        raw = self._scan(self._fields)[0]
        self.image_ids = raw.image.values
        require(self._sized_by != "boxes" or not np.isnan(raw.box[:, 0]).any())

    def annotations(self, fields: Fields) -> RawAnnotations:
        """Without `area` if that is the masks'."""
        require(fields in ("boxes", self._fields))
        raw = self._scan(self._fields)[0]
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
            info = msgspec.json.decode(info.data, type=_Header).info
        truth = indexed({"info": info, "images": self.images, "categories": self.categories})
        results = OriginalCOCO.loadRes(truth, parsed(self.content))
        results.dataset["categories"] = self.categories  # `cats` holds these, and not a copy
        return results


def read_copy(path: str | os.PathLike[str]) -> np.ndarray:
    """A file's bytes. Filling new memory is the cost, so the threads share it."""
    if not os.path.isfile(path):  # such as a pipe
        return as_content(Path(path).read_bytes())
    content = np.empty(os.path.getsize(path), np.uint8)

    def read(block: slice) -> int:
        with open(path, "rb") as file:
            file.seek(block.start)
            return file.readinto(content[block].data)

    blocks = even_blocks(len(content), BYTES_PER_TASK)
    return content[: sum(map_on_threads(read, blocks, thread_count()))]


def as_content(text: bytes) -> np.ndarray:
    return np.frombuffer(text, np.uint8)


def parsed(content: np.ndarray) -> Any:
    return json.loads(content.tobytes())


def keypoint_table(raw: RawAnnotations) -> np.ndarray:
    """(annotations, points, 3)"""
    assert raw.points is not None
    values, length, _ = raw.points
    require(length[0] > 0 and length[0] % 3 == 0 and (length == length[0]).all())
    return values.reshape(len(length), -1, 3)


def indexed(dataset: dict[str, Any]) -> Any:
    coco = OriginalCOCO()
    coco.dataset = dataset
    coco.createIndex()
    return coco


def _table(text: bytes) -> Table:
    rows = json.loads(text)
    require(isinstance(rows, list) and all(isinstance(row, dict) and "id" in row for row in rows))
    return rows


def _first_record(content: np.ndarray) -> dict[str, Any]:
    start = content[:FIRST_RECORD_BYTES].tobytes().decode(errors="replace").lstrip()
    require(start.startswith("["))
    try:
        first = json.JSONDecoder().raw_decode(start[1:].lstrip())[0]
    except ValueError:
        raise NeedsPycocotools from None
    require(isinstance(first, dict))
    return first


def _index_before_fork() -> None:
    """Otherwise each worker of a DataLoader would parse the file for itself, in every epoch."""
    for file in list(_TRUTH_FILES):
        file.index  # noqa: B018


_TRUTH_FILES: weakref.WeakSet[TruthFile] = weakref.WeakSet()
if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_index_before_fork)
