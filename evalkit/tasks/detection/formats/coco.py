"""COCO JSON: a dataset object for truth; a list, or a dataset object, for results.

Nothing here imports NumPy until the native core has begun to scan the file.
"""

import functools
import json
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, NotRequired, TypedDict, TypeVar

import msgspec

from evalkit import _native
from evalkit.compute.runtime import Runtime
from evalkit.errors import InputError, short_repr
from evalkit.io.entries import CategoryEntry, ImageEntry
from evalkit.io.fields import FieldError, as_id, as_side, read_each, required
from evalkit.io.files import decode_json, read_content
from evalkit.io.sources import InMemorySource, Source
from evalkit.tasks.detection.formats.base import Shape, coco_document

if TYPE_CHECKING:
    from evalkit.tasks.detection.data.raw import RawAnnotations

Entry = TypeVar("Entry")
Parts = tuple["RawAnnotations", Any, Any]  # the records, the images and the categories
SWAPPED = "The truth comes first, then the predictions: are the arguments swapped?"
PIECE_BYTES = 1 << 18  # of the file, for one task of the native core
PROGRESS_SECONDS = 0.05
NOT_DECODED = (msgspec.DecodeError, ValueError, RecursionError)


class CocoFile:
    """The native core scans it in the background from now on, or once `after` has been scanned."""

    def __init__(
        self,
        source: Source,
        runtime: Runtime,
        *,
        truth: bool,
        shape: Shape,
        after: "CocoFile | None" = None,
    ) -> None:
        self.path, self.runtime, self.truth, self.shape = str(source), runtime, truth, shape
        self._content = (
            _encoded(source) if isinstance(source, InMemorySource) else read_content(source)
        )
        self._scan: _native.kernels.CocoScan | None = None
        self._start_scan(after._scan if after else None)

    def finish(self) -> "RawAnnotations":
        raw, images, categories = self._scanned() or self._parsed()
        if self.shape == "boxes" and raw.lacks_geometry():
            self.shape = "masks"  # a missing box or area is the mask's
            self._start_scan(None)
            return self.finish()
        self._content = b""  # with many files, each mapping would hold a descriptor
        raw.images = self._table("images", images, _image_entry)
        raw.categories = self._table("categories", categories, category_entry)
        return raw

    def _start_scan(self, after: "_native.kernels.CocoScan | None") -> None:
        if _native.enabled():
            self._scan = _native.kernels.CocoScan(
                self._content,
                truth=self.truth,
                shape=self.shape,
                piece_bytes=PIECE_BYTES,
                threads=self.runtime.threads,
                after=after,
            )

    def _scanned(self) -> Parts | None:
        """By the native core. None if it is off, or if the file is broken or unusual."""
        from evalkit.tasks.detection.formats.coco_records import RecordColumns

        scan, self._scan = self._scan, None
        if scan is None:
            return None
        while not scan.wait(PROGRESS_SECONDS):
            self.runtime.progress(f"Reading {self.path}", scan.bytes_scanned(), len(self._content))
        if (scanned := scan.take_columns()) is None:
            return None
        columns, images, categories = scanned
        try:
            ids = {key: msgspec.json.decode(columns[key]) for key in ("image_ids", "category_ids")}
            raw = RecordColumns(**columns | ids).raw(self.path, self.truth, self.shape)
            return raw, msgspec.json.decode(images), msgspec.json.decode(categories)
        except (*NOT_DECODED, FieldError):
            return None

    def _parsed(self) -> Parts:
        from evalkit.tasks.detection.formats.coco_records import read_records

        try:
            document = _decoder(self.truth, self.shape).decode(memoryview(self._content))
        except NOT_DECODED:  # it may be JSON Lines, UTF-16, or hold Python's NaN
            document = decode_json(self._content, self.path)
        dataset = self._as_dataset(document)
        raw = read_records(dataset["annotations"], self.path, self.truth, self.shape)
        return raw, dataset.get("images"), dataset.get("categories")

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
                "COCO truth is an object" if self.truth else "Results are a list, or an object"
            )
            raise InputError(
                f"there is no list of annotations; found {found}.",
                file=self.path,
                fix=f"{expected} with an 'annotations' list.",
            )
        if self.truth:
            problem = "this is a list, as results are, and COCO truth is an object."
            raise InputError(problem, file=self.path, fix=SWAPPED)
        return {"annotations": document}

    def _table(self, key: str, items: Any, entry: Callable[[Any], Entry]) -> list[Entry]:
        if not items or not isinstance(items, list):
            if not self.truth:
                return []
            fix = f"COCO truth lists all its {key}, also those that have no annotation."
            raise InputError(f"'{key}' is missing or empty.", file=self.path, fix=fix)
        return read_each(items, entry, self.path, key)


@functools.cache
def _decoder(truth: bool, shape: Shape) -> msgspec.json.Decoder[Any]:
    """For only the fields that are read, so that the others cost no memory and may hold junk."""
    optional = ["bbox"]
    if truth:
        optional += ["area", "id", "iscrowd", "ignore", "difficult"]
    if shape == "keypoints":
        optional += ["keypoints", "num_keypoints"]
    fields: dict[str, Any] = dict.fromkeys(optional, NotRequired[Any])
    fields |= dict.fromkeys(["image_id", "category_id", *([] if truth else ["score"])], Any)
    if shape == "masks":
        fields["segmentation"] = NotRequired[msgspec.Raw]
    typed_dict: Any = TypedDict
    records: Any = list[typed_dict("Record", fields)]  # type: ignore[misc]
    tables = dict.fromkeys(("images", "categories"), NotRequired[Any])
    tables["image_id"] = NotRequired[None]  # a record is no dataset, whatever else it holds
    return msgspec.json.Decoder(records | typed_dict("Dataset", {"annotations": records} | tables))


def _encoded(loaded: InMemorySource) -> bytes:
    """Parsed JSON takes the way of a file, so that there is one reader."""

    def plain(value: Any) -> Any:
        if isinstance(value, bytes):  # run lengths, as the codec gives them
            return value.decode(errors="replace")
        return value.tolist() if hasattr(value, "tolist") else str(value)

    return json.dumps(coco_document(loaded.value), default=plain, skipkeys=True).encode()


def _image_entry(item: Any) -> ImageEntry:
    image_id = as_id(required(item, "id"), "id")
    name = item.get("file_name")
    name = name if isinstance(name, str) and name else None
    return ImageEntry(
        image_id,
        name,
        as_side(item.get("height")),
        as_side(item.get("width")),
        item.get("neg_category_ids"),
        item.get("not_exhaustive_category_ids"),
    )


def category_entry(item: Any) -> CategoryEntry:
    category_id = as_id(required(item, "id"), "id")
    name = item.get("name")
    return CategoryEntry(
        category_id,
        None if name in (None, "") else str(name),
        str(item.get("supercategory")),
        item.get("frequency"),
    )
