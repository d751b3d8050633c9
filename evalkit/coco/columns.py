"""The annotations that pycocotools would evaluate, as the columns of evalkit's engine.

Nothing is repaired or explained here. Anything doubtful raises `NeedsPycocotools`, and pycocotools
then gives its result or its error.
"""

from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from evalkit.coco.dataset import unread_file
from evalkit.coco.files import keypoint_table
from evalkit.coco.originals import NeedsPycocotools, inherits, require
from evalkit.coco.params import Selection
from evalkit.coco.records import from_records, uses_boxes
from evalkit.compute.runtime import Runtime
from evalkit.errors import InputError
from evalkit.tasks.detection.data.instances import Instances
from evalkit.tasks.detection.data.masks import RleMasks
from evalkit.tasks.detection.data.raw import LARGEST_COORDINATE, IdColumn, RawAnnotations
from evalkit.tasks.detection.geometry.segmentations import read_masks


class Side(NamedTuple):
    """The selected objects, or the selected detections."""

    instances: Instances
    ids: np.ndarray  # (n,) of the annotations
    image_size: np.ndarray  # (images, 2) height and width; 0 where masks do not need them


def read_side(coco: Any, selection: Selection, truth: Instances | None, runtime: Runtime) -> Side:
    """Read the ground truth if `truth` is None, and otherwise the detections for that truth."""
    is_truth = truth is None
    raw = _raw_annotations(coco, selection, is_truth)
    image = _positions(raw.image, selection.image_ids)
    label = _positions(raw.category, selection.category_ids)
    is_selected = (image >= 0) & (label >= 0)

    box = raw.box
    area = raw.area
    shapes: Any = None
    optional = None
    image_size = np.zeros((len(selection.image_ids), 2), np.int64)
    if selection.fields == "masks" or area is None:
        require(inherits(coco, "annToRLE"))
        image_size = _image_sizes(coco, selection.image_ids)
        is_needed = is_selected
        if truth is not None and area is not None:
            # Most predicted masks share no group with an object, and so are never compared.
            truth_groups = selection.groups(truth.image, truth.label)
            is_needed = is_selected & np.isin(selection.groups(image, label), truth_groups)
        shapes = _masks(raw, image_size.take(image, axis=0), is_needed, runtime)
        if area is None:
            area = shapes.area.astype(float)
        if selection.fields == "boxes":
            mask_box = shapes.boxes(np.arange(len(box)))
            box = np.where(np.isnan(box), mask_box, box)
    elif selection.fields == "keypoints" and len(raw) > 0:
        shapes = keypoint_table(raw)
        _require_usual_range(shapes)
        if is_truth:
            optional = _has_no_labelled_points(raw)

    everything = Instances(image, label, box, area, raw.score, raw.crowd, shapes, optional=optional)
    instances = everything.select(is_selected)
    require(np.isfinite(instances.area).all())
    require(instances.score is None or np.isfinite(instances.score).all())
    if uses_boxes(selection.fields, is_truth):
        _require_usual_range(instances.box)
    return Side(instances, _annotation_ids(raw, is_selected), image_size)


def _raw_annotations(coco: Any, selection: Selection, is_truth: bool) -> RawAnnotations:
    """The columns of the file if they can be trusted, and otherwise those of the user's dicts."""
    file = unread_file(coco)
    if file and file.is_truth == is_truth and inherits(coco, "getAnnIds", "loadAnns"):
        # The file may lack these fields. `loadRes` draws boxes that are evaluated as masks.
        with suppress(NeedsPycocotools):
            return file.annotations(selection.fields)
    if selection.by_category:
        ids = coco.getAnnIds(imgIds=selection.image_ids, catIds=selection.category_ids)
    else:
        ids = coco.getAnnIds(imgIds=selection.image_ids)
    return from_records(coco.loadAnns(ids), selection.fields, is_truth)


def _annotation_ids(raw: RawAnnotations, is_selected: np.ndarray) -> np.ndarray:
    if raw.annotation_ids is None:
        return np.flatnonzero(is_selected) + 1  # `loadRes` numbers the results from 1
    return raw.annotation_ids[is_selected]


def _positions(column: IdColumn, selected_ids: list[Any]) -> np.ndarray:
    """The position of each row's id among the selected ids, or -1 if it is not selected."""
    position = {value: n for n, value in enumerate(selected_ids)}
    return column.mapped([position.get(value, -1) for value in column.values])


def _image_sizes(coco: Any, image_ids: list[Any]) -> np.ndarray:
    images = [coco.imgs.get(image_id, {}) for image_id in image_ids]
    sizes = np.array([(image.get("height", 0), image.get("width", 0)) for image in images])
    require(sizes.dtype.kind in "iuf" and (sizes >= 0).all() and (sizes % 1 == 0).all())
    return sizes.astype(np.int64)


def _masks(
    raw: RawAnnotations, size: np.ndarray, is_needed: np.ndarray, runtime: Runtime
) -> RleMasks:
    """Read the masks that are needed. `size` has the height and width of each one's image."""
    size[~is_needed] = -1  # `read_masks` skips these
    try:
        masks, _ = read_masks(raw, size, runtime)
    except InputError:
        raise NeedsPycocotools from None
    height, width = size.T
    fits_image = (masks.size[:, 0] == height) & (masks.size[:, 1] == width) & (height > 0)
    require((fits_image | ~is_needed).all())
    require(not masks.has_empty_runs.any())
    return masks


def _has_no_labelled_points(raw: RawAnnotations) -> np.ndarray:
    """Whether each object's `num_keypoints` is 0. pycocotools ignores such objects."""
    assert raw.points is not None
    require((raw.points.stated >= 0).all())
    return raw.points.stated == 0


def _require_usual_range(coordinates: np.ndarray) -> None:
    """Raise `NeedsPycocotools` if a coordinate is huge or NaN."""
    low = coordinates.min(initial=0)
    high = coordinates.max(initial=0)
    require(-LARGEST_COORDINATE <= low <= high <= LARGEST_COORDINATE)
