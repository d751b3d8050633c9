"""Pascal VOC: an XML file for each image. roLabelImg's rotated boxes are read too."""

from collections.abc import Iterator
from itertools import accumulate, islice
from math import nan
from typing import Any

import numpy as np
from lxml import etree

from evalkit.errors import InputError
from evalkit.io.entries import ImageEntry
from evalkit.io.fields import FieldError, as_id, as_number, as_side
from evalkit.io.lines.folders import contents
from evalkit.io.names import stem
from evalkit.io.source import Source
from evalkit.io.xml import XmlReader
from evalkit.tasks.detection.catalog import BOX, CORNERS
from evalkit.tasks.detection.data import quadrilaterals
from evalkit.tasks.detection.data.raw import Layout, NumberLists, Origin, RawAnnotations, place_of
from evalkit.tasks.detection.fields.columns import ObjectColumns, boxes_around, used_ids
from evalkit.tasks.detection.fields.records import lenient_flag
from evalkit.tasks.detection.formats.base import Format

UPRIGHT = ("bndbox/xmin", "bndbox/ymin", "bndbox/xmax", "bndbox/ymax")
ROTATED = ("robndbox/cx", "robndbox/cy", "robndbox/w", "robndbox/h", "robndbox/angle")
OF_OBJECT = ("name", "difficult", "score", "confidence", *UPRIGHT, *ROTATED)
OF_IMAGE = ("filename", "size/height", "size/width")
CORNERS_OF_XYXY = [0, 1, 2, 1, 2, 3, 0, 3]
TREES_AT_ONCE = 32  # so few that they stay in the processor's cache from one query to the next
Texts = list[str | None]


class VocFormat(Format):
    """An image is named like its XML file, since <filename> is often stale."""

    title = "Pascal VOC XML"
    kinds = ("folder", "xml")
    fields = (BOX, CORNERS)
    suffixes = (".xml",)
    uses = ("images",)

    @classmethod
    def recognises(cls, source: Source) -> bool:
        return source.kind == "xml" or bool(source.files(".xml"))

    def read(self, truth: RawAnnotations | None) -> RawAnnotations:
        files = self.files_by_image(truth)
        paths = list(files.values())
        documents = _Documents(paths, self._roots(paths))
        columns = ObjectColumns(
            image=used_ids(documents.file_of_object(), list(files), "name"),
            category=used_ids(*documents.classes(), "name"),
            box=np.zeros((0, 4)),
            origins=documents.origins,
        )
        if truth is None:
            columns.difficult = documents.flags("difficult")
        else:
            columns.score = documents.scores()
        if documents.has(ROTATED[0]):
            polygons = documents.corners()
            columns.box = boxes_around(polygons)
            columns.shapes = {"segmentation": polygons}
            raw = columns.raw(self.path, self.field, Layout("file", "name", None))
        else:
            self._refuse_other_shapes()
            columns.box = documents.numbers(UPRIGHT)
            raw = columns.raw(self.path, self.field, Layout("file", "name", "xyxy"))
        raw.images = documents.images(list(files))
        return raw

    def _roots(self, paths: list[str]) -> Iterator[Any]:
        reader = XmlReader(self.source.encoding)
        for path, content in zip(paths, contents(self.source, paths, self.runtime), strict=True):
            root = reader.root(content or self.source.at(path).content(), path)
            if root.tag != "annotation":
                problem = f"its root is <{root.tag}>, and Pascal VOC's is <annotation>."
                raise InputError(problem, file=path, fix="Export it as Pascal VOC or COCO.")
            yield root

    def _refuse_other_shapes(self) -> None:
        if not self.field.reads("bbox"):
            problem = f"{self.field.noun} are needed, and it has no <robndbox>."
            fix = "To score upright boxes, run evalkit detect without a flag for another shape."
            raise InputError(problem, file=self.path, fix=fix)


class _Documents:
    """The texts of all files, as a column for each path within an object or an image."""

    def __init__(self, paths: list[str], roots: Iterator[Any]) -> None:
        self._of_image: dict[str, Texts] = {path: [] for path in OF_IMAGE}
        self._of_object: dict[str, Texts] = {path: [] for path in OF_OBJECT}
        self._counts: list[int] = []  # of each file's objects
        count_objects = etree.XPath("count(object)")
        while batch := list(islice(roots, TREES_AT_ONCE)):
            counts = [int(count_objects(root)) for root in batch]
            self._counts += counts
            joined = etree.Element("files")  # so that one query covers many files
            joined.extend(batch)
            _add_texts(self._of_image, joined, "*", len(batch))
            _add_texts(self._of_object, joined, "*/object", sum(counts))
        starts = accumulate(self._counts, initial=0)
        self.origins = [
            Origin(start, path, "object [{}]") for start, path in zip(starts, paths, strict=False)
        ]

    def file_of_object(self) -> np.ndarray:
        return np.repeat(np.arange(len(self._counts)), self._counts)

    def images(self, names: list[str]) -> list[ImageEntry]:
        entries = []
        for name, declared, height, width in zip(names, *self._of_image.values(), strict=True):
            file_name = (declared or "").strip()
            if stem(file_name) != name:
                file_name = f"{name}.jpg"
            size = as_side(height), as_side(width)
            entries.append(ImageEntry(as_id(name, "name"), file_name, *size))
        return entries

    def has(self, path: str) -> bool:
        return any(self._of_object[path])

    def classes(self) -> tuple[np.ndarray, list[str]]:
        """Each object's position among the distinct names, and those."""
        texts = self._of_object["name"]
        position = {text: n for n, text in enumerate(dict.fromkeys(texts))}
        names = [(text or "").strip() for text in position]
        for text, name in zip(position, names, strict=True):
            if not name:
                file, record = place_of(self.origins, texts.index(text))
                raise InputError("it has no <name>.", file=file, record=record, fix="Add it.")
        return np.fromiter(map(position.__getitem__, texts), np.int64, len(texts)), names

    def flags(self, path: str) -> np.ndarray:
        texts = self._of_object[path]
        meaning = {text: lenient_flag(text) for text in set(texts)}
        return np.fromiter(map(meaning.__getitem__, texts), bool, len(texts))

    def scores(self) -> np.ndarray:
        path = "confidence" if self.has("confidence") and not self.has("score") else "score"
        return self.numbers((path,))[:, 0]

    def corners(self) -> NumberLists:
        """roLabelImg's angle is in radians, clockwise. Its files may hold upright boxes too."""
        is_rotated = np.array([text is not None for text in self._of_object[ROTATED[0]]])
        rotated = self.numbers(ROTATED, is_rotated)[is_rotated]
        corners = self.numbers(UPRIGHT, ~is_rotated)[:, CORNERS_OF_XYXY]
        turned = quadrilaterals.from_rotated(rotated[:, :4], rotated[:, 4])
        corners[is_rotated] = turned.reshape(-1, 8)
        return NumberLists.of_rows(corners)

    def numbers(self, paths: tuple[str, ...], is_needed: np.ndarray | bool = True) -> np.ndarray:
        """(objects, paths). Where a number is needed, anything else is refused."""
        values = np.column_stack([_floats(self._of_object[path]) for path in paths])
        is_bad = ~np.isfinite(values) & np.reshape(is_needed, (-1, 1))
        for row, column in np.argwhere(is_bad)[:1].tolist():
            path = paths[column]
            text = self._of_object[path][row]
            file, record = place_of(self.origins, row)
            if text is None:
                raise InputError(f"it has no <{path}>.", file=file, record=record, fix="Add it.")
            try:
                as_number(text, f"<{path}>")
            except FieldError as error:
                raise error.at(file, record) from None
        return values


def _add_texts(columns: dict[str, Texts], joined: Any, parents: str, count: int) -> None:
    """Add to each column the text at its path in each of the `count` parents, or else None."""
    for path, column in columns.items():
        steps = path.split("/")
        texts = []
        if next(joined.iter(steps[0]), None) is not None:  # this is quick for an absent tag
            first_of_each = "/".join(f"{step}[1]" for step in [*steps, "text()"])
            texts = joined.xpath(f"{parents}/{first_of_each}", smart_strings=False)
        if not texts:
            texts = [None] * count
        elif len(texts) < count:
            texts = [parent.findtext(path) or None for parent in joined.xpath(parents)]
        column += texts


def _floats(texts: Texts) -> np.ndarray:
    """NaN stands for any text that is no number."""
    try:
        return np.array(texts, float)
    except ValueError:
        return np.array(list(map(_float_or_nan, texts)))


def _float_or_nan(text: str | None) -> float:
    try:
        return float(text or nan)
    except ValueError:
        return nan
