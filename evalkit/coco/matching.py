"""What `COCOeval.evaluate` finds, by evalkit's engine."""

import copy
from typing import Any, NamedTuple

import numpy as np

from evalkit.coco.columns import Selection, read_side
from evalkit.coco.originals import NeedsPycocotools, require
from evalkit.compute.backend import Backend, NumpyBackend
from evalkit.compute.runtime import Runtime
from evalkit.compute.threads import thread_count
from evalkit.errors import InputError
from evalkit.io.classes.table import Classes
from evalkit.tasks.detection.catalog import Fields
from evalkit.tasks.detection.data.instances import DetectionData, Images
from evalkit.tasks.detection.geometry.boxes import BoxIou
from evalkit.tasks.detection.geometry.pairs import Similarity
from evalkit.tasks.detection.matching.outcomes import MatchOutcomes, find_outcomes
from evalkit.tasks.detection.options import MatchingOptions
from evalkit.tasks.detection.ranges import ALL_AREAS, AreaRange

FIELDS: dict[str, Fields] = {"bbox": "boxes", "segm": "masks", "keypoints": "keypoints"}


class Matching(NamedTuple):
    """The result of `evaluate`. It holds copies, so the user's later changes do not affect it."""

    params: Any
    outcomes: MatchOutcomes
    similarity: Similarity
    object_ids: np.ndarray  # the annotation ids, in the order of the outcomes' objects
    detection_ids: np.ndarray  # by row, as in RankedDetections.row
    bits: list[int]  # for each of params.iouThrs, its bit in the matches
    ranges: list[int]  # for each of params.areaRng, its position in the outcomes


def cpu_backend() -> Backend:
    return NumpyBackend(thread_count())


def match(truth: Any, results: Any, params: Any) -> Matching:
    """`params` are in order, as `evaluate` leaves them."""
    selection, runtime = _selection(params), Runtime("cpu")
    options, bits, ranges = _options(params)
    objects = read_side(truth, selection, None, runtime)
    detections = read_side(results, selection, objects.instances, runtime)
    # pycocotools does not see an object as taken by a detection whose id is 0 or less.
    require(detections.ids.min(initial=1) > 0)
    sizes = objects.image_size, detections.image_size
    require(((sizes[0] == sizes[1]) | (sizes[0] == 0) | (sizes[1] == 0)).all())
    data = DetectionData(
        Images(selection.image_ids, [None] * len(selection.image_ids), sizes[0]),
        Classes(selection.category_ids, list(map(str, selection.category_ids))),
        objects.instances,
        detections.instances,
    )
    similarity = _similarity(data, selection.fields, params)
    outcomes = find_outcomes(cpu_backend(), data, similarity, options, options.cap)
    object_ids = objects.ids[outcomes.objects.row]
    return Matching(copied(params), outcomes, similarity, object_ids, detections.ids, bits, ranges)


def _selection(params: Any) -> Selection:
    images = np.array(params.imgIds).tolist()
    categories = [n.item() if isinstance(n, np.generic) else n for n in params.catIds]
    require(params.iouType in FIELDS and images and 0 < len(categories) == len(set(categories)))
    require(params.useCats == 1 or (params.useCats == 0 and params.iouType != "keypoints"))
    return Selection(FIELDS[params.iouType], images, categories, bool(params.useCats))


def _options(params: Any) -> tuple[MatchingOptions, list[int], list[int]]:
    try:
        thresholds = [float(threshold) for threshold in params.iouThrs]
        limits = [(float(low), float(high)) for low, high in params.areaRng]
        require(thresholds and limits and params.maxDets)
        require(all(isinstance(cap, int | np.integer) for cap in params.maxDets))
        distinct = list(dict.fromkeys([(ALL_AREAS.low, ALL_AREAS.high), *limits]))
        options = MatchingOptions(
            iou=tuple(thresholds),
            conf_iou=thresholds[0],
            max_dets=tuple(map(int, params.maxDets)),
            area_ranges=tuple(AreaRange(f"r{n}", *ends) for n, ends in enumerate(distinct[1:])),
            class_agnostic=not params.useCats,
        )
    except (InputError, TypeError, ValueError):
        raise NeedsPycocotools from None
    bits = list(map(options.iou_thresholds.index, thresholds))
    return options, bits, list(map(distinct.index, limits))


def _similarity(data: DetectionData, fields: Fields, params: Any) -> Similarity:
    if fields == "masks":
        from evalkit.tasks.detection.geometry.masks import MaskIou

        return MaskIou(data)
    if fields == "boxes" or not len(data.objects) or not len(data.detections):
        return BoxIou(data)  # with one side empty, nothing is compared
    from evalkit.tasks.detection.geometry.keypoints import Oks

    sigmas = params.kpt_oks_sigmas
    require(isinstance(sigmas, np.ndarray) and sigmas.dtype == float and (sigmas > 0).all())
    require(sigmas.shape == data.objects.shapes.shape[1:2] == data.detections.shapes.shape[1:2])
    require((data.objects.area >= 0).all())
    return Oks(data, tuple(sigmas))


def same_params(first: Any, second: Any) -> bool:
    """Whether two `params` agree on everything that `accumulate` depends on."""
    names = "imgIds", "catIds", "iouThrs", "areaRng", "maxDets", "useCats"
    return all(np.array_equal(getattr(first, n), getattr(second, n, ())) for n in names)


def copied(params: Any) -> Any:
    """A deep copy. The ids, which are many, need no copying one by one."""
    return copy.deepcopy(params, {id(params.imgIds): list(params.imgIds)})
