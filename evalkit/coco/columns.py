"""The annotations that pycocotools would evaluate, as the columns of evalkit's engine.

Nothing is repaired or explained here. Anything doubtful raises `NeedsPycocotools`, and pycocotools
then gives its own result or error.
"""

from typing import Any, NamedTuple

import numpy as np

from evalkit.coco.dataset import unread_file
from evalkit.coco.files import keypoint_table
from evalkit.coco.originals import NeedsPycocotools, inherits, require
from evalkit.compute.runtime import Runtime
from evalkit.errors import InputError
from evalkit.tasks.detection.catalog import Fields
from evalkit.tasks.detection.data.instances import Instances
from evalkit.tasks.detection.data.masks import RleMasks
from evalkit.tasks.detection.data.raw import (
    LARGEST_COORDINATE,
    IdColumn,
    Origin,
    RawAnnotations,
    RawKeypoints,
)
from evalkit.tasks.detection.formats.coco_records import segmentation_chunks
from evalkit.tasks.detection.geometry.segmentations import read_masks


class Selection(NamedTuple):
    """What `COCOeval.params` asks for."""

    fields: Fields
    image_ids: list[Any]
    category_ids: list[Any]
    by_category: bool

    def groups(self, image: np.ndarray, label: np.ndarray) -> np.ndarray:
        """A detection is compared with the objects of its group."""
        return image * len(self.category_ids) + label if self.by_category else image


class Side(NamedTuple):
    """The selected objects, or the selected detections."""

    instances: Instances
    ids: np.ndarray  # (n,) of the annotations
    image_size: np.ndarray  # (images, 2) height and width; 0 where masks do not need them


def read_side(coco: Any, selection: Selection, objects: Instances | None, runtime: Runtime) -> Side:
    """The ground truth if `objects` is None, else the detections for those."""
    is_truth = objects is None
    raw = _annotations(coco, selection, is_truth)
    image = _positions(raw.image, selection.image_ids)
    label = _positions(raw.category, selection.category_ids)
    keep = (image >= 0) & (label >= 0)
    box, area, optional = raw.box, raw.area, None
    shapes: Any = None
    image_size = np.zeros((len(selection.image_ids), 2), np.int64)
    if selection.fields == "masks" or area is None:
        require(inherits(coco, "annToRLE"))
        image_size = _image_sizes(coco, selection.image_ids)
        needed = keep
        if objects is not None and area is not None:  # most masks are never compared
            needed = keep & np.isin(
                selection.groups(image, label), selection.groups(objects.image, objects.label)
            )
        shapes = _masks(raw, image_size.take(image, axis=0), needed, runtime)
        area = shapes.area.astype(float) if area is None else area
        if selection.fields == "boxes":
            box = np.where(np.isnan(box), shapes.boxes(np.arange(len(box))), box)
    elif selection.fields == "keypoints" and len(raw):
        shapes = keypoint_table(raw)
        _require_ordinary(shapes)
        if is_truth:
            assert raw.points is not None
            require((raw.points.stated >= 0).all())
            optional = raw.points.stated == 0
    instances = Instances(
        image, label, box, area, raw.score, raw.crowd, shapes, optional=optional
    ).select(keep)
    require(np.isfinite(instances.area).all())
    require(instances.score is None or np.isfinite(instances.score).all())
    if selection.fields == "boxes" or (selection.fields == "keypoints" and is_truth):
        _require_ordinary(instances.box)
    ids = np.flatnonzero(keep) + 1 if raw.annotation_ids is None else raw.annotation_ids[keep]
    return Side(instances, ids, image_size)


def _annotations(coco: Any, selection: Selection, is_truth: bool) -> RawAnnotations:
    file = unread_file(coco)
    if file and file.is_truth == is_truth and inherits(coco, "getAnnIds", "loadAnns"):
        try:
            return file.annotations(selection.fields)
        except NeedsPycocotools:
            pass  # such as boxes that are evaluated as masks, which loadRes draws
    filters = {"catIds": selection.category_ids} if selection.by_category else {}
    records = coco.loadAnns(coco.getAnnIds(imgIds=selection.image_ids, **filters))
    try:
        return _from_dicts(records, selection.fields, is_truth)
    except (KeyError, TypeError, ValueError, RuntimeError):  # the last from a tensor
        raise NeedsPycocotools from None


def _from_dicts(records: list[dict[str, Any]], fields: Fields, is_truth: bool) -> RawAnnotations:
    def numbers(key: str, kinds: str = "biuf") -> np.ndarray:
        values = np.array([record[key] for record in records])
        require(values.dtype.kind in kinds or not records)
        return values

    def column(key: str) -> np.ndarray:
        return numbers(key).astype(float).reshape(len(records))

    def id_column(key: str) -> IdColumn:
        code: dict[Any, int] = {}
        codes = [code.setdefault(record[key], len(code)) for record in records]
        return IdColumn(np.array(codes, np.int64), list(code))

    has_box = fields == "boxes" or (fields == "keypoints" and is_truth)
    box = numbers("bbox").astype(float) if has_box else np.zeros((len(records), 4))
    raw = RawAnnotations(
        "",
        id_column("image_id"),
        id_column("category_id"),
        box.reshape(len(records), 4),
        [Origin(0, "")],
        area=column("area"),
        annotation_ids=numbers("id", "iu").astype(np.int64),
    )
    if is_truth:
        crowd = column("iscrowd")
        require(np.isin(crowd, (0, 1)).all())
        raw.crowd = crowd == 1
    else:
        raw.score = column("score")
    if fields == "masks":
        raw.segmentations = segmentation_chunks([record["segmentation"] for record in records])
    if fields == "keypoints" and records:
        points = numbers("keypoints")
        require(points.ndim == 2 and (points.dtype.kind != "f" or points.itemsize == 8))
        stated = column("num_keypoints") if is_truth else np.zeros(len(records))
        length = np.full(len(records), points.shape[1])
        raw.points = RawKeypoints(points.astype(float).ravel(), length, stated)
    return raw


def _positions(column: IdColumn, selected: list[Any]) -> np.ndarray:
    position = {value: n for n, value in enumerate(selected)}
    return column.mapped([position.get(value, -1) for value in column.values])


def _image_sizes(coco: Any, image_ids: list[Any]) -> np.ndarray:
    images = [coco.imgs.get(image_id, {}) for image_id in image_ids]
    sizes = np.array([(image.get("height", 0), image.get("width", 0)) for image in images])
    require(sizes.dtype.kind in "iuf" and (sizes >= 0).all() and (sizes % 1 == 0).all())
    return sizes.astype(np.int64)


def _masks(raw: RawAnnotations, size: np.ndarray, keep: np.ndarray, runtime: Runtime) -> RleMasks:
    size[~keep] = -1
    try:
        masks, _ = read_masks(raw, size, runtime)
    except InputError:
        raise NeedsPycocotools from None
    fits = (masks.size[:, 0] == size[:, 0]) & (masks.size[:, 1] == size[:, 1]) & (size[:, 0] > 0)
    require((fits | ~keep).all() and not masks.has_empty_runs.any())
    return masks


def _require_ordinary(coordinates: np.ndarray) -> None:
    """Raises `NeedsPycocotools` unless the values are in the usual range. NaN is not."""
    low, high = coordinates.min(initial=0), coordinates.max(initial=0)
    require(-LARGEST_COORDINATE <= low <= high <= LARGEST_COORDINATE)
