"""`COCO`: a set of annotations, which stays in columns until somebody asks for one of them."""

import copy
import os
from contextlib import suppress
from types import SimpleNamespace
from typing import Any

import numpy as np

from evalkit.coco.files import (
    INDEX,
    CocoFile,
    ResultsFile,
    TruthFile,
    as_content,
    parsed,
    read_copy,
)
from evalkit.coco.originals import NeedsPycocotools, OriginalCOCO, inherits


class COCO(OriginalCOCO):  # type: ignore[misc]
    """pycocotools' `COCO`. `dataset`, `anns`, `imgToAnns` and `catToImgs` are made on first use."""

    def __init__(self, annotation_file: str | os.PathLike[str] | None = None) -> None:
        super().__init__()
        if annotation_file is not None:
            self._read(read_copy(annotation_file))

    def __getattr__(self, name: str) -> Any:
        file = vars(self).get("_file")
        if name not in INDEX or file is None:
            raise AttributeError(f"'{type(self).__name__}' object has no attribute '{name}'")
        for key, value in file.index.items():
            self.__dict__.setdefault(key, value)  # what was assigned meanwhile stays
        return vars(self)[name]

    def getCatIds(self, *filters: Any, **named: Any) -> list[Any]:
        """The ids of the categories, chosen by `catNms`, `supNms` and `catIds`."""
        tables = SimpleNamespace(dataset={"categories": _table(self, "categories")})
        return OriginalCOCO.getCatIds(tables, *filters, **named)

    def loadRes(self, resFile: Any) -> "COCO":
        """Results for this ground truth: a file, a list of dicts, or an array of seven columns."""
        if isinstance(resFile, str | os.PathLike):
            return _results_in(self, read_copy(resFile))
        results = COCO()
        results.__dict__.update(vars(OriginalCOCO.loadRes(self, resFile)))
        return results

    @property
    def _unchanged_json(self) -> bytes | None:
        """The file's content, if the annotations have not been changed since it was read.

        evalkit's COCO reader takes it.
        """
        file = unread_file(self)
        return file.content.tobytes() if file and file.has_tables_as_written() else None

    def _read(self, content: np.ndarray) -> None:
        if inherits(self, "createIndex"):
            with suppress(NeedsPycocotools):
                return self._hold(TruthFile(content))
        dataset = parsed(content)
        if not isinstance(dataset, dict):
            raise AssertionError(f"COCO truth is a JSON object, not a {type(dataset).__name__}")
        self.dataset = dataset
        self.createIndex()

    def _hold(self, file: CocoFile) -> None:
        for name in INDEX:
            delattr(self, name)
        self._file = file
        self.imgs = {image["id"]: image for image in file.images}
        self.cats = {category["id"]: category for category in file.categories}


def unread_file(coco: Any) -> CocoFile | None:
    """The file behind a `COCO`, unless an annotation has been read or assigned."""
    attributes = getattr(coco, "__dict__", {})
    file = attributes.get("_file")
    is_unread = isinstance(file, CocoFile) and not file.is_indexed
    return file if is_unread and attributes.keys().isdisjoint(INDEX) else None


def from_json(truth: bytes, results: bytes | None) -> tuple[COCO, COCO]:
    dataset = COCO()
    dataset._read(as_content(truth))
    return dataset, COCO() if results is None else _results_in(dataset, as_content(results))


def _table(coco: Any, name: str) -> Any:
    return getattr(file, name) if (file := unread_file(coco)) else coco.dataset[name]


def _results_in(truth: Any, content: np.ndarray) -> COCO:
    with suppress(NeedsPycocotools, KeyError):
        source = unread_file(truth)
        is_truth = isinstance(source, TruthFile)
        file = ResultsFile(
            content,
            images=list(_table(truth, "images")),
            categories=copy.deepcopy(_table(truth, "categories")),
            info=source.content if source and is_truth else truth.dataset.get("info", {}),
        )
        if set(file.image_ids) <= set(truth.getImgIds()):
            results = COCO()
            results._hold(file)
            return results
    rows = parsed(content)
    if not isinstance(rows, list):
        raise AssertionError(f"COCO results are a JSON list, not a {type(rows).__name__}")
    return COCO.loadRes(truth, rows)
