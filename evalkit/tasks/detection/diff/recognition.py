"""Whether predictions are detections, and of which shape, without a command to say so."""

import re
from collections.abc import Mapping
from typing import Any

from evalkit.io.kinds import ARRAY_KINDS
from evalkit.io.source import PEEK_BYTES, Source
from evalkit.tasks.detection.catalog import BOX, CORNERS, SEGMENTATION, ShapeField
from evalkit.tasks.detection.formats.base import Format, formats_for, implied_field
from evalkit.tasks.detection.formats.headings import BOXES, PACKED, POLYGON, heading_key
from evalkit.tasks.detection.formats.label_files import (
    LabelFilesFormat,
    ends_in_box,
    first_lines,
    label_files,
)

FILLED_MASK = re.compile(r'"(segmentation|masks)"\s*:\s*(\{|\[\s*[\[{])')
CORNER_KEY = re.compile(r'"(poly|rbox|obb)"\s*:')
LONGEST_BOX_LINE = 7  # words: a class, a box, a score and a track
MOST_DEPTH = 4  # of lists and dicts around a detection's keys


def shapes_in(source: Source) -> ShapeField | None:
    """The most exact shapes that a source holds, or None if it holds no detections."""
    if source.kind == "memory":
        return _shapes_in_memory(source)
    if source.kind in ARRAY_KINDS:  # a .pt file begins with its pickle, and so with its keys
        keys = set(re.findall("boxes|bbox|masks|segmentation|labels|category_id", source.head))
        return _shapes_under(keys)
    if source.kind == "folder":
        return _shapes_in_folder(source)
    if source.kind in ("parquet", "workbook"):
        return _shapes_in_columns(_column_names(source))
    if re.fullmatch(r"\[\s*\]\s*", source.head):  # a detector that found nothing
        return BOX
    format = next((format for format in formats_for(source) if format.recognises(source)), None)
    if format is None:
        return None
    return _shapes_in_text(source, format)


def _shapes_in_text(source: Source, format: type[Format]) -> ShapeField | None:
    if issubclass(format, LabelFilesFormat):  # one file of numbers may be a classifier's scores
        return CORNERS if format.main_field == CORNERS else None
    if source.kind != "json":
        header = source.head.partition("\n")[0]
        return _shapes_in_columns(re.split(r'[,;|\t"]', header)) or BOX
    content = source.content()
    start = max(content.find(b'"annotations"'), 0)  # they may follow megabytes of images
    first_records = source.head + content[start : start + PEEK_BYTES].decode(errors="replace")
    if FILLED_MASK.search(first_records):
        return SEGMENTATION
    return CORNERS if CORNER_KEY.search(first_records) else BOX


def _shapes_in_folder(source: Source) -> ShapeField | None:
    """YOLO's polygons differ in length. Lines of one length are boxes, or poses with boxes."""
    if implied_field(source) == CORNERS:
        return CORNERS
    lines = [words for words in first_lines(source) if ends_in_box(words)]
    if not lines:
        has_only_labels = label_files(source) and not source.files(".png", ".npy", ".gz", ".tif")
        return BOX if has_only_labels else None
    lengths = set(map(len, lines))
    are_polygons = len(lengths) > 1 and min(lengths) > LONGEST_BOX_LINE
    return SEGMENTATION if are_polygons else BOX


def _column_names(source: Source) -> list[str]:
    if source.kind == "parquet":
        from pyarrow import ArrowException, parquet

        try:
            return list(parquet.read_schema(source.seekable()).names)
        except (ArrowException, OSError):  # the reader explains it
            return []
    from evalkit.io.tables.reader import read_table

    return list(read_table(source, frozenset(), header=True).names or ())


def _shapes_in_columns(names: list[str]) -> ShapeField | None:
    keys = {heading_key(str(name)) for name in names}
    if keys.intersection(POLYGON):
        return SEGMENTATION
    if keys.intersection(PACKED) or any(keys.issuperset(corners) for corners, _ in BOXES):
        return BOX
    return None


def _shapes_in_memory(source: Source) -> ShapeField | None:
    value = getattr(source.value, "dataset", source.value)  # as in a pycocotools object
    if hasattr(value, "columns"):
        return _shapes_in_columns(list(value.columns))
    if isinstance(value, list) and not value:
        return BOX
    return _shapes_under(_filled_keys(value, MOST_DEPTH))


def _filled_keys(value: Any, depth: int) -> set[str]:
    """The keys that have a value, in a dict and in the first record within it."""
    if not depth:
        return set()
    if isinstance(value, list | tuple):
        first = next((item for item in value if not _is_blank(item)), None)
        return _filled_keys(first, depth - 1)
    if not isinstance(value, Mapping):
        return set()
    keys = {str(key) for key, item in value.items() if not _is_blank(item)}
    if "boxes" in value:
        keys.add("boxes")
    inner = value.get("annotations", value.get("instances"))
    if inner is None:  # a dict by image
        inner = list(value.values())
    return keys | _filled_keys(inner, depth - 1)


def _is_blank(value: Any) -> bool:
    return value is None or (isinstance(value, list) and not value)


def _shapes_under(keys: set[str]) -> ShapeField | None:
    if keys & {"masks", "segmentation"} and keys & {"labels", "category_id", "boxes", "bbox"}:
        return SEGMENTATION
    if keys.intersection(CORNERS.record_keys):
        return CORNERS
    return BOX if keys & {"boxes", "bbox", "box"} else None
