"""COCO JSON: a dataset object for truth; a list, or a dataset object, for results."""

import json
import re
from collections.abc import Callable
from contextlib import ExitStack
from typing import TYPE_CHECKING, Any, Self, TypeVar

import msgspec
from msgspec import Raw, Struct

from evalkit.core.errors import InputError, show
from evalkit.core.runtime import Runtime
from evalkit.core.sources import Held, Source
from evalkit.core.workers import Job
from evalkit.readers import coco_records as records
from evalkit.readers.coco_lenient import Normaliser, as_id, as_side, read_each, required
from evalkit.readers.files import decode_json, read_content
from evalkit.readers.instance_formats import Shape, coco_document
from evalkit.readers.tables import CategoryEntry, ImageEntry

if TYPE_CHECKING:
    from evalkit.readers.listing import Listing

Entry = TypeVar("Entry")
SWAPPED = "The truth comes first, then the predictions: are the arguments swapped?"


class Dataset(Struct):
    annotations: Raw
    images: Any = None
    categories: Any = None


class CocoFile:
    """A file that is decoded in the background from the start of a `with` block."""

    def __init__(self, source: Source, runtime: Runtime, *, truth: bool, shape: Shape) -> None:
        self.path, self.runtime, self.truth, self.shape = str(source), runtime, truth, shape
        self._content = _encoded(source) if isinstance(source, Held) else read_content(source)
        self._jobs = ExitStack()
        self._job: Job[tuple[int, int], records.Piece] | None = None
        self._images: Any = None
        self._categories: Any = None

    def __enter__(self) -> Self:
        self._start()
        return self

    def __exit__(self, *exception: object) -> None:
        self._jobs.close()

    def finish(self) -> "Listing":
        listing = self._listing()
        if self.shape == "boxes" and listing.lacks_geometry():
            self.shape = "masks"  # a missing box or area is the mask's
            self._start()
            listing = self._listing()
        self._content = b""  # with many files, each mapping would hold a descriptor
        return listing

    def _start(self) -> None:
        array: Any = self._content
        if re.compile(rb"\s*\{").match(array):
            try:
                dataset = msgspec.json.decode(memoryview(array), type=Dataset)
            except (msgspec.DecodeError, ValueError, RecursionError):
                return
            array = memoryview(dataset.annotations)
            self._images, self._categories = dataset.images, dataset.categories
        elif self.truth:
            return
        if spans := records.cut_into_pieces(array):
            decode = records.piece_decoder(array, records.record_types(self.truth, self.shape))
            job = self.runtime.start(f"Reading {self.path}", decode, spans)
            self._job = self._jobs.enter_context(job)

    def _listing(self) -> "Listing":
        from evalkit.readers.listing import listing_from_pieces

        id_tables = None
        try:
            pieces = self._job.results() if self._job else None
        except records.OddRecordError:
            pieces = None
        self._jobs.close()
        self._job = None
        if pieces is None:
            normaliser = Normaliser(self.path, self.truth, self.shape)
            pieces = normaliser.pieces(self._parse_whole())
            id_tables = list(normaliser.image_ids), list(normaliser.category_ids)
        listing = listing_from_pieces(self.path, pieces, self.truth, self.shape, id_tables)
        listing.images = self._table("images", self._images, _image_entry)
        listing.categories = self._table("categories", self._categories, category_entry)
        return listing

    def _parse_whole(self) -> list[Any]:
        document = decode_json(self._content, self.path)
        if isinstance(document, dict) and "image_id" in document:
            document = [document]  # JSON Lines, of one line
        if isinstance(document, list):
            if self.truth:
                problem = "this is a list, as results are, and COCO truth is an object."
                raise InputError(problem, file=self.path, fix=SWAPPED)
            return document
        if not isinstance(document, dict) or not isinstance(document.get("annotations"), list):
            found = f"keys {show(list(document))}" if isinstance(document, dict) else show(document)
            expected = (
                "COCO truth is an object" if self.truth else "Results are a list, or an object"
            )
            raise InputError(
                f"there is no list of annotations; found {found}.",
                file=self.path,
                fix=f"{expected} with an 'annotations' list.",
            )
        self._images, self._categories = document.get("images"), document.get("categories")
        return document["annotations"]

    def _table(self, key: str, items: Any, entry: Callable[[Any], Entry]) -> list[Entry]:
        if not items or not isinstance(items, list):
            if not self.truth:
                return []
            fix = f"COCO truth lists all its {key}, also those that have no annotation."
            raise InputError(f"'{key}' is missing or empty.", file=self.path, fix=fix)
        return read_each(items, entry, self.path, key)


def _encoded(held: Held) -> bytes:
    """Parsed JSON takes the way of a file, so that there is one reader."""

    def plain(value: Any) -> Any:
        if isinstance(value, bytes):  # run lengths, as the codec gives them
            return value.decode(errors="replace")
        return value.tolist() if hasattr(value, "tolist") else str(value)

    return json.dumps(coco_document(held.value), default=plain, skipkeys=True).encode()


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
