"""COCO JSON: a dataset object for truth; a list, or a dataset object, for results.

Nothing here imports NumPy until the native core has begun to scan the file.
"""

import functools
import json
import re
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, NotRequired, TypedDict, TypeVar

import msgspec

from evalkit import _native
from evalkit.compute.runtime import Runtime
from evalkit.errors import InputError, short_repr
from evalkit.io.entries import category_entry, image_entry
from evalkit.io.fields import FieldError, read_each
from evalkit.io.json_text import parse_json
from evalkit.io.source import PEEK_BYTES, Source
from evalkit.tasks.detection.catalog import SHAPE_FIELDS, ShapeField
from evalkit.tasks.detection.formats.base import Format
from evalkit.tasks.detection.settings.options import DetectionOptions

if TYPE_CHECKING:
    from evalkit.tasks.detection.data.raw import RawAnnotations

Entry = TypeVar("Entry")
Parts = tuple["RawAnnotations", Any, Any]  # the records, the images and the categories
SWAPPED = "The truth comes first, then the predictions: are the arguments swapped?"
PIECE_BYTES = 1 << 18  # of the file, for one task of the native core
RECORD_BYTES = 1 << 12  # enough to hold the first record
PROGRESS_SECONDS = 0.05
NOT_DECODED = (msgspec.DecodeError, ValueError, RecursionError)


class JsonText(bytes):
    """The content of a COCO file, given in place of its path."""


class _NamedRecord(msgspec.Struct, gc=False):
    file_name: Any = None


class CocoFormat(Format):
    title, kinds = "COCO JSON", ("memory", "json", "text")
    declares_classes = True

    def __init__(
        self, source: Source, options: DetectionOptions, runtime: Runtime, truth: Format | None
    ) -> None:
        """The native core scans it in the background, once the ground truth has been scanned."""
        super().__init__(source, options, runtime, truth)
        self._content = encoded(source.value) if source.kind == "memory" else source.content()
        self._scan: _native.kernels.CocoScan | None = None
        self._start_scan(truth._scan if isinstance(truth, CocoFormat) else None)

    @classmethod
    def recognises(cls, source: Source) -> bool:
        if source.kind == "memory":
            return _document(source.value) is not None
        start = (
            set(re.findall(r'"(\w+)"\s*:', source.head))
            if source.head.startswith(("[", "{"))
            else set()
        )
        is_dataset = source.head.startswith("{") and start & {"images", "categories", "annotations"}
        if is_dataset:
            return "data" not in start or "categories" in start or "images" in start
        has_shapes = any(start & set(field.record_keys) for field in SHAPE_FIELDS.values())
        return bool(has_shapes and "category_id" in start and not start & {"boxes", "instances"})

    @classmethod
    def can_give(cls, field: ShapeField) -> bool:
        return True

    def read(self, truth: "RawAnnotations | None") -> "RawAnnotations":
        raw, images, categories = self._scanned() or self._parsed()
        if self.field.fallback and raw.lacks_box_or_area():
            self.field = self.field.fallback  # a missing box or area is the mask's
            self._start_scan(None)
            return self.read(truth)
        raw.images = self._table("images", images, image_entry)
        if truth is not None and not raw.images:
            self._add_file_names(raw)
        self._content = b""  # with many files, each mapping would hold a descriptor
        raw.categories = self._table("categories", categories, category_entry)
        if truth is None:
            from evalkit.tasks.detection.formats.lvis import add_federation

            add_federation(raw, images, categories, self.options.matching)
        return raw

    def _add_file_names(self, raw: "RawAnnotations") -> None:
        """Ultralytics writes a file's stem as image_id, and its name beside it."""
        from evalkit.tasks.detection.formats.file_names import use_file_names

        if b'"file_name"' not in self._content[:PEEK_BYTES].replace(b"\0", b""):
            return
        try:
            records = msgspec.json.decode(memoryview(self._content), type=list[_NamedRecord])
            names = [record.file_name for record in records]
        except NOT_DECODED:
            document = self._as_dataset(self._document())
            names = [record.get("file_name") for record in document["annotations"]]
        use_file_names(raw, [name if isinstance(name, str) and name else None for name in names])

    def _start_scan(self, after: "_native.kernels.CocoScan | None") -> None:
        shape = next(iter(self.field.scanned_as), None)
        if (
            len(self.field.scanned_as) > 1
        ):  # the scan reads one key; without any, the polygons are parsed
            first = max(self._content.find(b'"category_id"'), 0)
            near = self._content[max(first - RECORD_BYTES, 0) : first + RECORD_BYTES]
            shape = next(
                (key for key in self.field.scanned_as if f'"{key}"'.encode() in near), None
            )
        if _native.enabled() and shape:
            self._scan = _native.kernels.CocoScan(
                self._content,
                truth=self.truth is None,
                shape=shape,
                piece_bytes=PIECE_BYTES,
                threads=self.runtime.threads,
                after=after,
            )

    def _scanned(self) -> Parts | None:
        """The native core's scan. None if the core is off, or if the file is broken or unusual."""
        from evalkit.tasks.detection.fields.records import RecordColumns

        scan, self._scan = self._scan, None
        if scan is None:
            return None
        while not scan.wait(PROGRESS_SECONDS):
            self.runtime.progress(f"Reading {self.path}", scan.bytes_scanned(), len(self._content))
        if (scanned := scan.take_columns()) is None:
            return None
        columns, images, categories = scanned
        if len(self.field.scanned_as) > 1 and not columns["point_count"].all():
            return None
        try:
            ids = {key: msgspec.json.decode(columns[key]) for key in ("image_ids", "category_ids")}
            raw = RecordColumns(**columns | ids).raw(self.path, self.truth is None, self.field.name)
            return raw, msgspec.json.decode(images), msgspec.json.decode(categories)
        except (*NOT_DECODED, FieldError):
            return None

    def _parsed(self) -> Parts:
        from evalkit.tasks.detection.fields.records import read_records

        try:
            document = _decoder(self.truth is None, self.field).decode(memoryview(self._content))
        except NOT_DECODED:  # it may be JSON Lines, UTF-16, or hold Python's NaN
            document = self._document()
        dataset = self._as_dataset(document)
        raw = read_records(dataset["annotations"], self.path, self.truth is None, self.field.name)
        return raw, dataset.get("images"), dataset.get("categories")

    def _document(self) -> Any:
        if self.source.kind == "memory":
            return parse_json(bytes(self._content).decode(), self.path)
        return self.source.json()

    def _as_dataset(self, document: Any) -> dict[str, Any]:
        if (
            isinstance(document, dict)
            and "image_id" in document
            and not document.get("annotations")
        ):
            document = [document]  # JSON Lines, of one line
        if isinstance(document, dict) and isinstance(document.get("annotations"), list):
            return document
        if not isinstance(document, list):
            found = (
                f"keys {short_repr(list(document))}"
                if isinstance(document, dict)
                else short_repr(document)
            )
            expected = (
                "COCO truth is an object"
                if self.truth is None
                else "Results are a list, or an object"
            )
            raise InputError(
                f"there is no list of annotations; found {found}.",
                file=self.path,
                fix=f"{expected} with an 'annotations' list.",
            )
        if self.truth is None:
            problem = "this is a list, like a results file, but COCO ground truth is a JSON object."
            has_scores = not document or b'"score"' in self._content[:PEEK_BYTES]
            fix = "Put it under 'annotations', beside lists of 'images' and 'categories'."
            raise InputError(problem, file=self.path, fix=SWAPPED if has_scores else fix)
        return {"annotations": document}

    def _table(self, key: str, items: Any, entry: Callable[[Any], Entry]) -> list[Entry]:
        if not items or not isinstance(items, list):
            if self.truth is not None:
                return []
            fix = f"COCO truth lists all its {key}, also those that have no annotation."
            raise InputError(f"'{key}' is missing or empty.", file=self.path, fix=fix)
        return read_each(items, entry, self.path, key)


@functools.cache
def _decoder(truth: bool, shape: ShapeField) -> msgspec.json.Decoder[Any]:
    """For only the fields that are read, so that the others cost no memory and may hold junk."""
    optional = ["bbox"]
    if truth:
        optional += ["area", "id", "iscrowd", "ignore", "difficult"]
    optional += [*shape.record_keys, "num_keypoints", "segmentation"]
    fields: dict[str, Any] = dict.fromkeys(optional, NotRequired[Any])
    fields |= dict.fromkeys(["image_id", "category_id", *([] if truth else ["score"])], Any)
    typed_dict: Any = TypedDict
    records: Any = list[typed_dict("Record", fields)]  # type: ignore[misc]
    tables = dict.fromkeys(("images", "categories"), NotRequired[Any])
    tables["image_id"] = NotRequired[None]  # a single record is never a dataset
    return msgspec.json.Decoder(records | typed_dict("Dataset", {"annotations": records} | tables))


def encoded(value: Any) -> bytes:
    """Parsed JSON is written out again, so that there is one reader."""

    def plain(value: Any) -> Any:
        if isinstance(value, bytes):  # run lengths, as the codec gives them
            return value.decode(errors="replace")
        return value.tolist() if hasattr(value, "tolist") else str(value)

    if isinstance(document := _document(value), bytes):
        return document
    if isinstance(document, Mapping):
        document = {**document, "annotations": _without_added_boxes(document["annotations"])}
    else:
        document = _without_added_boxes(document)
    return json.dumps(document, default=plain, skipkeys=True).encode()


def _without_added_boxes(records: Any) -> Any:
    """pycocotools' `loadRes` gives masks a box and sizes them by their pixels. In a file, a box
    would size them. Only its boxes are arrays beside an area of type uint32."""
    first = records[0] if isinstance(records, list) and records else None
    if not isinstance(first, Mapping) or getattr(first.get("area"), "dtype", None) != "uint32":
        return records
    return [
        {key: own for key, own in record.items() if key != "bbox" or not hasattr(own, "dtype")}
        for record in records
    ]


def _document(value: Any) -> Any:
    """COCO JSON, parsed or as text, also from within a pycocotools object; else None."""
    if isinstance(value, JsonText):
        return value
    if text := getattr(value, "_unchanged_json", None):  # of an `evalkit.coco.COCO`
        return text
    value = getattr(value, "dataset", value)
    if isinstance(value, Mapping):
        return value if "annotations" in value else None
    is_list = isinstance(value, list | tuple)
    return (
        value
        if is_list and all(isinstance(v, Mapping) and "category_id" in v for v in value[:1])
        else None
    )
