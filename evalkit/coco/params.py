"""`COCOeval.params`, and what they ask of evalkit's engine."""

import copy
from typing import Any, NamedTuple

import numpy as np

from evalkit.coco.originals import NeedsPycocotools, require
from evalkit.errors import InputError
from evalkit.tasks.detection.catalog import Fields
from evalkit.tasks.detection.settings.options import MatchingOptions
from evalkit.tasks.detection.settings.ranges import ALL_AREAS, AreaRange

FIELDS_OF_IOU_TYPE: dict[str, Fields] = {"bbox": "boxes", "segm": "masks", "keypoints": "keypoints"}
ACCUMULATED_PARAMS = ("imgIds", "catIds", "iouThrs", "areaRng", "maxDets", "useCats")
POOLED_CATEGORY_ID = -1  # pycocotools' id for all categories together, when `useCats` is 0


class Selection(NamedTuple):
    """The kind of shape, the images and the categories that `params` ask for."""

    fields: Fields
    image_ids: list[Any]
    category_ids: list[Any]
    by_category: bool

    def groups(self, image: np.ndarray, label: np.ndarray) -> np.ndarray:
        """The group of each annotation. A detection is compared with the objects of its group."""
        if self.by_category:
            return image * len(self.category_ids) + label
        return image


class EngineSettings(NamedTuple):
    """The engine's options, and where its results have each threshold and range of `params`."""

    options: MatchingOptions
    bits: list[int]  # for each of params.iouThrs, its bit in the matches
    ranges: list[int]  # for each of params.areaRng, its position in the outcomes


def put_in_order(params: Any) -> None:
    """Sort the ids and caps in place as pycocotools does, since callers index results by them."""
    params.imgIds = _sorted_unique(params.imgIds)
    if params.useCats:
        params.catIds = _sorted_unique(params.catIds)
    params.maxDets = sorted(params.maxDets)


def selection_of(params: Any) -> Selection:
    """What `params` select. Raises `NeedsPycocotools` if that is empty or unusual."""
    image_ids = np.array(params.imgIds).tolist()
    category_ids = [key.item() if isinstance(key, np.generic) else key for key in params.catIds]
    require(params.iouType in FIELDS_OF_IOU_TYPE)
    require(image_ids and category_ids)
    require(len(category_ids) == len(set(category_ids)))
    require(params.useCats == 1 or (params.useCats == 0 and params.iouType != "keypoints"))
    fields = FIELDS_OF_IOU_TYPE[params.iouType]
    return Selection(fields, image_ids, category_ids, bool(params.useCats))


def engine_settings(params: Any) -> EngineSettings:
    """`params` in the engine's terms. Raises `NeedsPycocotools` if it would refuse them."""
    try:
        thresholds = [float(threshold) for threshold in params.iouThrs]
        limits = [(float(low), float(high)) for low, high in params.areaRng]
        require(thresholds and limits and params.maxDets)
        require(all(isinstance(cap, int | np.integer) for cap in params.maxDets))
        # The engine's first range is always that of all areas. Its options list the others.
        distinct_limits = list(dict.fromkeys([(ALL_AREAS.low, ALL_AREAS.high), *limits]))
        area_ranges = [AreaRange(f"r{n}", *ends) for n, ends in enumerate(distinct_limits[1:])]
        options = MatchingOptions(
            iou=tuple(thresholds),
            conf_iou=thresholds[0],
            max_dets=tuple(map(int, params.maxDets)),
            area_ranges=tuple(area_ranges),
            class_agnostic=not params.useCats,
        )
    except (InputError, TypeError, ValueError):
        raise NeedsPycocotools from None
    return EngineSettings(
        options,
        bits=[options.iou_thresholds.index(threshold) for threshold in thresholds],
        ranges=[distinct_limits.index(ends) for ends in limits],
    )


def has_usable_recall_points(params: Any) -> bool:
    """Whether the recall points start at 0 and rise, as COCO's and torchmetrics' do."""
    points = np.array(params.recThrs, float)
    if points.ndim != 1 or len(points) == 0:
        return False
    return bool(points[0] == 0 and (np.diff(points) > 0).all())


def same_params(first: Any, second: Any) -> bool:
    """Whether two `params` agree on everything that `accumulate` depends on."""
    return all(
        np.array_equal(getattr(first, name), getattr(second, name, ()))
        for name in ACCUMULATED_PARAMS
    )


def copy_params(params: Any) -> Any:
    """A deep copy, except that the many image ids are not copied one by one."""
    already_copied = {id(params.imgIds): list(params.imgIds)}
    return copy.deepcopy(params, already_copied)


def _sorted_unique(ids: Any) -> list[Any]:
    # Without `return_counts`, NumPy imports its masked arrays, which takes 2% of a run on COCO.
    unique, _ = np.unique(ids, return_counts=True)
    return list(unique)
