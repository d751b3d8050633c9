"""Annotations that the user holds as dicts, turned into columns."""

from typing import Any

import numpy as np

from evalkit.coco.originals import NeedsPycocotools, require
from evalkit.tasks.detection.catalog import Fields
from evalkit.tasks.detection.data.raw import IdColumn, Origin, RawAnnotations, RawKeypoints
from evalkit.tasks.detection.fields.records import segmentation_chunks

# Values of NumPy's `dtype.kind`.
NUMBER_KINDS = "biuf"
INTEGER_KINDS = "iu"

RecordList = list[dict[str, Any]]


def uses_boxes(fields: Fields, is_truth: bool) -> bool:
    """Whether pycocotools reads `bbox`. OKS does so for an object without labelled keypoints."""
    return fields == "boxes" or (fields == "keypoints" and is_truth)


def from_records(records: RecordList, fields: Fields, is_truth: bool) -> RawAnnotations:
    """The records as columns. Raises `NeedsPycocotools` if a value is missing or unusual."""
    try:
        return _annotations(records, fields, is_truth)
    except (KeyError, TypeError, ValueError, RuntimeError):  # a tensor can raise RuntimeError
        raise NeedsPycocotools from None


def _annotations(records: RecordList, fields: Fields, is_truth: bool) -> RawAnnotations:
    if uses_boxes(fields, is_truth):
        box = _numbers(records, "bbox").astype(float).reshape(len(records), 4)
    else:
        box = np.zeros((len(records), 4))
    raw = RawAnnotations(
        "",
        _id_column(records, "image_id"),
        _id_column(records, "category_id"),
        box,
        [Origin(0, "")],
        area=_float_column(records, "area"),
        annotation_ids=_numbers(records, "id", INTEGER_KINDS).astype(np.int64),
    )
    if is_truth:
        crowd = _float_column(records, "iscrowd")
        require(np.isin(crowd, (0, 1)).all())
        raw.crowd = crowd == 1
    else:
        raw.score = _float_column(records, "score")
    if fields == "masks":
        raw.segmentations = segmentation_chunks([record["segmentation"] for record in records])
    if fields == "keypoints" and records:
        raw.points = _keypoints(records, is_truth)
    return raw


def _keypoints(records: RecordList, is_truth: bool) -> RawKeypoints:
    points = _numbers(records, "keypoints")
    # pycocotools would compute in the lower precision, and the engine would not.
    is_low_precision = points.dtype.kind == "f" and points.itemsize != 8
    require(points.ndim == 2 and not is_low_precision)
    stated = _float_column(records, "num_keypoints") if is_truth else np.zeros(len(records))
    length = np.full(len(records), points.shape[1])
    return RawKeypoints(points.astype(float).ravel(), length, stated)


def _numbers(records: RecordList, key: str, kinds: str = NUMBER_KINDS) -> np.ndarray:
    values = np.array([record[key] for record in records])
    require(values.dtype.kind in kinds or not records)
    return values


def _float_column(records: RecordList, key: str) -> np.ndarray:
    return _numbers(records, key).astype(float).reshape(len(records))


def _id_column(records: RecordList, key: str) -> IdColumn:
    code_of_id: dict[Any, int] = {}
    codes = [code_of_id.setdefault(record[key], len(code_of_id)) for record in records]
    return IdColumn(np.array(codes, np.int64), list(code_of_id))
