"""`COCO`: a set of annotations, which stays in columns until somebody asks for one of them."""

import copy
import os
from contextlib import suppress
from types import SimpleNamespace
from typing import Any

import numpy as np

from evalkit.coco.content import as_content, parse_content, read_content
from evalkit.coco.files import INDEX_ATTRIBUTES, CocoFile, ResultsFile, TruthFile
from evalkit.coco.originals import NeedsPycocotools, OriginalCOCO, inherits


class COCO(OriginalCOCO):  # type: ignore[misc]
    """pycocotools' `COCO`. `dataset`, `anns`, `imgToAnns` and `catToImgs` are made on first use."""

    def __init__(self, annotation_file: str | os.PathLike[str] | None = None) -> None:
        super().__init__()
        if annotation_file is not None:
            self._read(read_content(annotation_file))

    def __getattr__(self, name: str) -> Any:
        file = vars(self).get("_file")
        if name not in INDEX_ATTRIBUTES or file is None:
            raise AttributeError(f"'{type(self).__name__}' object has no attribute '{name}'")
        for key, value in file.index.items():
            self.__dict__.setdefault(key, value)  # an attribute that the user has assigned stays
        return vars(self)[name]

    def getCatIds(self, *filters: Any, **named: Any) -> list[Any]:
        """The ids of the categories, chosen by `catNms`, `supNms` and `catIds`."""
        # The inherited method reads `dataset`, which would make every annotation.
        stand_in = SimpleNamespace(dataset={"categories": _table(self, "categories")})
        return OriginalCOCO.getCatIds(stand_in, *filters, **named)

    def loadRes(self, resFile: Any) -> "COCO":
        """Results for this ground truth: a file, a list of dicts, or an array of seven columns."""
        if isinstance(resFile, str | os.PathLike):
            return _read_results(self, read_content(resFile))
        results = COCO()
        results.__dict__.update(vars(OriginalCOCO.loadRes(self, resFile)))
        return results

    @property
    def _unchanged_json(self) -> bytes | None:
        """The file's content, or None if the user may have changed anything since it was read.

        evalkit's COCO reader looks for this attribute, to save encoding the annotations again.
        """
        file = unread_file(self)
        if file is None or not file.has_tables_as_written():
            return None
        return file.content.tobytes()

    def _read(self, content: np.ndarray) -> None:
        if inherits(self, "createIndex"):
            with suppress(NeedsPycocotools):
                self._hold(TruthFile(content))
                return
        dataset = parse_content(content)
        if not isinstance(dataset, dict):
            raise AssertionError(f"COCO truth is a JSON object, not a {type(dataset).__name__}")
        self.dataset = dataset
        self.createIndex()

    def _hold(self, file: CocoFile) -> None:
        """Keep the file in place of the annotations, which `__getattr__` makes when asked."""
        for name in INDEX_ATTRIBUTES:
            delattr(self, name)
        self._file = file
        self.imgs = {image["id"]: image for image in file.images}
        self.cats = {category["id"]: category for category in file.categories}


def unread_file(coco: Any) -> CocoFile | None:
    """The file behind a `COCO`, or None once an annotation has been read or assigned."""
    attributes = getattr(coco, "__dict__", {})
    file = attributes.get("_file")
    if not isinstance(file, CocoFile) or file.is_indexed:
        return None
    if any(name in attributes for name in INDEX_ATTRIBUTES):
        return None
    return file


def from_json(truth_json: bytes, results_json: bytes | None) -> tuple[COCO, COCO]:
    """The ground truth and the results in this JSON. None stands for no results."""
    truth = COCO()
    truth._read(as_content(truth_json))
    if results_json is None:
        return truth, COCO()
    return truth, _read_results(truth, as_content(results_json))


def _table(coco: Any, name: str) -> Any:
    """The list of "images" or "categories", without making the annotations."""
    if file := unread_file(coco):
        return getattr(file, name)
    return coco.dataset[name]


def _read_results(truth: Any, content: np.ndarray) -> COCO:
    with suppress(NeedsPycocotools, KeyError):
        file = ResultsFile(
            content,
            images=list(_table(truth, "images")),
            categories=copy.deepcopy(_table(truth, "categories")),
            info=_info_or_content(truth),
        )
        if set(file.image_ids) <= set(truth.getImgIds()):
            results = COCO()
            results._hold(file)
            return results
    rows = parse_content(content)
    if not isinstance(rows, list):
        raise AssertionError(f"COCO results are a JSON list, not a {type(rows).__name__}")
    return COCO.loadRes(truth, rows)


def _info_or_content(truth: Any) -> Any:
    """The ground truth's `info`, or the content that holds it if that is still unparsed."""
    file = unread_file(truth)
    if isinstance(file, TruthFile):
        return file.content
    return truth.dataset.get("info", {})
