"""COCO JSON: a dataset object for truth; a list, or a dataset object, for results.

The native core scans usual files. Any other is parsed as plain JSON, and read record by record.
Nothing here imports NumPy until the native core has begun to scan the file.
"""

import json
import re
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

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
SWAPPED = "The truth comes first, then the predictions: are the arguments swapped?"
PIECE_BYTES = 1 << 18  # of the file, for one task of the native core
RECORD_BYTES = 1 << 12  # enough to hold the first record
PROGRESS_SECONDS = 0.05


class JsonText(bytes):
    """The content of a COCO file, given in place of its path."""


class _CocoParts(NamedTuple):
    raw: "RawAnnotations"
    images: Any  # the parsed JSON of that table; None if the file has none
    categories: Any


class CocoFormat(Format):
    """The native core scans a file in the background, once the ground truth has been scanned."""

    title = "COCO JSON"
    kinds = ("memory", "json", "text")
    declares_classes = True

    def __init__(
        self, source: Source, options: DetectionOptions, runtime: Runtime, truth: Format | None
    ) -> None:
        super().__init__(source, options, runtime, truth)
        self._content = encoded(source.value) if source.kind == "memory" else source.content()
        self._parsed_dataset: dict[str, Any] | None = None
        self._scan: _native.kernels.CocoScan | None = None
        self._start_scan(after=truth._scan if isinstance(truth, CocoFormat) else None)

    @classmethod
    def recognises(cls, source: Source) -> bool:
        if source.kind == "memory":
            return _document_in(source.value) is not None
        if not source.head.startswith(("[", "{")):
            return False
        keys = set(re.findall(r'"(\w+)"\s*:', source.head))
        if source.head.startswith("{") and keys & {"images", "categories", "annotations"}:
            # A task of Label Studio has annotations too, beside its data.
            return "data" not in keys or "categories" in keys or "images" in keys
        has_shapes = any(keys.intersection(field.record_keys) for field in SHAPE_FIELDS.values())
        is_list_of_images = bool(keys & {"boxes", "instances"})
        return has_shapes and "category_id" in keys and not is_list_of_images

    @classmethod
    def can_give(cls, field: ShapeField) -> bool:
        return True

    def read(self, truth: "RawAnnotations | None") -> "RawAnnotations":
        raw, images, categories = self._scanned() or self._parsed()
        if self.field.fallback and raw.lacks_box_or_area():
            self.field = self.field.fallback
            self._start_scan(after=None)
            return self.read(truth)
        raw.images = self._table("images", images, image_entry)
        if not self.is_truth and not raw.images:
            self._add_file_names(raw)
        self._content = b""  # with many files, each mapping would hold a descriptor
        self._parsed_dataset = None
        raw.categories = self._table("categories", categories, category_entry)
        if self.is_truth and self.options.matching.rules.federated:
            from evalkit.tasks.detection.formats.lvis import federated_labels

            raw.federation = federated_labels(raw, images, categories)
        return raw

    def _start_scan(self, after: "_native.kernels.CocoScan | None") -> None:
        shape = self._shape_to_scan()
        if shape and _native.enabled():
            self._scan = _native.kernels.CocoScan(
                self._content,
                truth=self.is_truth,
                shape=shape,
                piece_bytes=PIECE_BYTES,
                threads=self.runtime.threads,
                after=after,
            )

    def _shape_to_scan(self) -> str | None:
        """A scan reads one key. Of a field with several, it is one that the first record has."""
        candidates = self.field.scanned_as
        if len(candidates) == 1:
            return candidates[0]
        first_record = max(self._content.find(b'"category_id"'), 0)
        text = self._content[max(first_record - RECORD_BYTES, 0) : first_record + RECORD_BYTES]
        return next((key for key in candidates if f'"{key}"'.encode() in text), None)

    def _scanned(self) -> _CocoParts | None:
        """The native core's scan. None if the core is off, or if the file is broken or unusual."""
        from evalkit.tasks.detection.fields.records import RecordColumns

        scan = self._scan
        self._scan = None
        if scan is None:
            return None
        while not scan.wait(PROGRESS_SECONDS):
            self.runtime.progress(f"Reading {self.path}", scan.bytes_scanned(), len(self._content))
        scanned = scan.take_columns()
        if scanned is None:
            return None
        columns, images, categories = scanned
        if len(self.field.scanned_as) > 1 and not columns["point_count"].all():
            return None  # some record has its shape under another key
        try:
            for key in ("image_ids", "category_ids"):
                columns[key] = msgspec.json.decode(columns[key])
            raw = RecordColumns(**columns).raw(self.path, self.is_truth, self.field.name)
            return _CocoParts(raw, msgspec.json.decode(images), msgspec.json.decode(categories))
        except (msgspec.DecodeError, ValueError, RecursionError, FieldError):
            return None

    def _parsed(self) -> _CocoParts:
        """The same parts as a scan gives, from any file. A bad one is refused with the reason."""
        from evalkit.tasks.detection.fields.records import read_records

        dataset = self._dataset()
        raw = read_records(dataset["annotations"], self.path, self.is_truth, self.field.name)
        return _CocoParts(raw, dataset.get("images"), dataset.get("categories"))

    def _dataset(self) -> dict[str, Any]:
        """The parsed JSON, as an object with a list of annotations. It is parsed only once."""
        if self._parsed_dataset is None:
            if self.source.kind == "memory":
                document = parse_json(bytes(self._content).decode(), self.path)
            else:
                document = self.source.json()
            self._parsed_dataset = self._as_dataset(document)
        return self._parsed_dataset

    def _as_dataset(self, document: Any) -> dict[str, Any]:
        if isinstance(document, dict):
            if "image_id" in document and not document.get("annotations"):
                document = [document]  # JSON Lines, of one line
            elif isinstance(document.get("annotations"), list):
                return document
        if not isinstance(document, list):
            raise self._no_annotations_error(document)
        if self.is_truth:
            problem = "this is a list, like a results file, but COCO ground truth is a JSON object."
            fix = "Put it under 'annotations', beside lists of 'images' and 'categories'."
            if not document or b'"score"' in self._content[:PEEK_BYTES]:
                fix = SWAPPED
            raise InputError(problem, file=self.path, fix=fix)
        return {"annotations": document}

    def _no_annotations_error(self, document: Any) -> InputError:
        content = short_repr(document)
        if isinstance(document, dict):
            content = f"keys {short_repr(list(document))}"
        expected = (
            "COCO truth is an object" if self.is_truth else "Results are a list, or an object"
        )
        return InputError(
            f"there is no list of annotations; found {content}.",
            file=self.path,
            fix=f"{expected} with an 'annotations' list.",
        )

    def _table(self, key: str, items: Any, read_entry: Callable[[Any], Entry]) -> list[Entry]:
        """The images or the categories. Only results may lack them."""
        if items and isinstance(items, list):
            return read_each(items, read_entry, self.path, key)
        if self.is_truth:
            fix = f"COCO truth lists all its {key}, also those that have no annotation."
            raise InputError(f"'{key}' is missing or empty.", file=self.path, fix=fix)
        return []

    def _add_file_names(self, raw: "RawAnnotations") -> None:
        """Ultralytics writes a file's stem as image_id, and its name beside it."""
        start = self._content[:PEEK_BYTES].replace(b"\0", b"")  # UTF-16 has a zero in each letter
        if b'"file_name"' not in start:
            return
        from evalkit.tasks.detection.formats import file_names

        names = None
        if self._parsed_dataset is None:
            names = file_names.in_scanned_text(self._content, len(raw))
        if names is None:
            names = file_names.in_records(self._dataset()["annotations"])
        file_names.use_as_images(raw, names)


def encoded(value: Any) -> bytes:
    """COCO data in memory as JSON text, so that it is read just as a file is."""
    document = _document_in(value)
    if isinstance(document, bytes):
        return document
    if isinstance(document, Mapping):
        document = {**document, "annotations": _without_added_boxes(document["annotations"])}
    else:
        document = _without_added_boxes(document)
    return json.dumps(document, default=_as_json_value, skipkeys=True).encode()


def _as_json_value(value: Any) -> Any:
    if isinstance(value, bytes):  # run lengths, as the codec gives them
        return value.decode(errors="replace")
    return value.tolist() if hasattr(value, "tolist") else str(value)


def _without_added_boxes(records: Any) -> Any:
    """The records without the boxes that pycocotools' `loadRes` has added to their masks.

    It sizes such results by their pixels, but in a file the box would size them. Its boxes are
    known by being arrays, beside an area of type uint32.
    """
    if not isinstance(records, list) or not records or not isinstance(records[0], Mapping):
        return records
    if getattr(records[0].get("area"), "dtype", None) != "uint32":
        return records

    def is_added(key: str, value: Any) -> bool:
        return key == "bbox" and hasattr(value, "dtype")

    return [
        {key: value for key, value in record.items() if not is_added(key, value)}
        for record in records
    ]


def _document_in(value: Any) -> Any:
    """COCO JSON, parsed or as text, also from within a pycocotools object; else None."""
    if isinstance(value, JsonText):
        return value
    if text := getattr(value, "_unchanged_json", None):  # of an `evalkit.coco.COCO`
        return text
    value = getattr(value, "dataset", value)
    if isinstance(value, Mapping):
        return value if "annotations" in value else None
    if not isinstance(value, list | tuple):
        return None
    are_results = not value or (isinstance(value[0], Mapping) and "category_id" in value[0])
    return value if are_results else None
