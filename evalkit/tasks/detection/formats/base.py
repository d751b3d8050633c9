"""Recognising a file or folder of instances. Nothing here imports NumPy."""

import os
import re
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, Literal

from msgspec import Struct

from evalkit.io.files import files_under, peek, read_content
from evalkit.io.recognition import kind_of
from evalkit.io.sources import InMemorySource, Source
from evalkit.tasks.detection.box_conventions import BoxConventions, BoxFormat

if TYPE_CHECKING:
    from evalkit.io.class_names import Names

Shape = Literal["boxes", "masks", "keypoints"]  # what is compared
FORMATS = ("coco", "yolo", "voc", "text", "list")
FIRST_ANNOTATION_BYTES = 1 << 16
NEEDS_SIZES = "Give the truth as its data.yaml, or pass --images FOLDER."
NOT_LABELS = re.compile(r"(classes|labels|train|val|valid|test|README.*)\.txt")


class InstanceReading(Struct, frozen=True, kw_only=True):
    """The options that say how to read the two sides."""

    conventions: BoxConventions = BoxConventions()
    truth_format: str | None = None
    pred_format: str | None = None
    split: str | None = None
    images: str | None = None
    names: "Names | None" = None
    skip_unknown_images: bool = False
    federated: bool = False  # LVIS's fields are needed
    truth_box_format: BoxFormat | None = None
    one_box_format: bool = False  # as in an accumulator: --box-format is the truth's too


def text_files(path: str) -> list[str]:
    if not os.path.isdir(path):
        return [path]
    return [
        f for f in files_under(path, (".txt",)) if not NOT_LABELS.fullmatch(os.path.basename(f))
    ]


def _has_data_yaml(folder: str) -> bool:
    return os.path.exists(os.path.join(folder, "data.yaml"))


def coco_document(value: Any) -> Any:
    """Parsed COCO JSON, also from within a pycocotools object; None for anything else."""
    value = getattr(value, "dataset", value)
    if isinstance(value, Mapping):
        return value if "annotations" in value else None
    is_list = isinstance(value, list | tuple)
    return (
        value
        if is_list and all(isinstance(v, Mapping) and "category_id" in v for v in value[:1])
        else None
    )


def format_of(path: Source) -> str:
    """One of FORMATS."""
    if isinstance(path, InMemorySource):
        return "list" if coco_document(path.value) is None else "coco"
    kind = kind_of(path)
    if kind == "array":
        return "list"
    if kind == "folder":
        if files_under(path, (".xml",)):
            return "voc"
        from evalkit.tasks.detection.formats.text import looks_like_yolo

        return "yolo" if _has_data_yaml(path) or looks_like_yolo(text_files(path)) else "text"
    start = peek(path).lstrip()
    if start.startswith("<"):
        return "voc"
    if start.startswith(("[", "{")):
        per_image = re.search(r'"(boxes|instances)"\s*:\s*\[', start)
        return "list" if per_image and '"annotations"' not in start else "coco"
    return "yolo" if re.search(r"^(names|nc|val|train|path)\s*:", start, re.MULTILINE) else "coco"


def is_panoptic(truth: Source) -> bool:
    if isinstance(truth, InMemorySource):
        listed = truth.value.get("annotations") if isinstance(truth.value, Mapping) else None
        return isinstance(listed, list) and any(
            isinstance(a, Mapping) and "segments_info" in a for a in listed[:1]
        )
    if not peek(truth).lstrip().startswith("{"):
        return False
    content, key = read_content(truth), '"segments_info"'
    # It is a key of the first annotation, which may follow megabytes of images.
    start = content.find(b'"annotations"')
    if start < 0:
        return any(content.find(key.encode(code)) >= 0 for code in ("utf-16-le", "utf-16-be"))
    return content.find(key.encode(), start, start + FIRST_ANNOTATION_BYTES) >= 0


def holds_instances(path: Source) -> bool:
    """Whether this truth is of instances, not of label maps."""
    if isinstance(path, InMemorySource):
        first = path.value[0] if isinstance(path.value, list | tuple) and path.value else None
        return format_of(path) == "coco" or (isinstance(first, Mapping) and "masks" in first)
    kind = kind_of(path)
    if kind == "folder":
        return _has_data_yaml(path) or len(text_files(path)) * 2 > len(files_under(path, (".png",)))
    if kind == "array":
        start = peek(path)  # a .pt file begins with its pickle, and so with the first entry's keys
        return bool(re.search("masks|instances", start) and re.search("labels|category_id", start))
    return kind == "text"
