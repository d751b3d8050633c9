"""The work of `COCOeval.evaluate`, done by evalkit's engine."""

from typing import Any, NamedTuple

import numpy as np

from evalkit.coco.columns import read_side
from evalkit.coco.originals import require
from evalkit.coco.params import copy_params, engine_settings, selection_of
from evalkit.compute.backend import Backend, NumpyBackend
from evalkit.compute.runtime import Runtime
from evalkit.compute.threads import thread_count
from evalkit.io.classes.table import Classes
from evalkit.tasks.detection.catalog import Fields
from evalkit.tasks.detection.data.instances import DetectionData, Images
from evalkit.tasks.detection.geometry.boxes import BoxIou
from evalkit.tasks.detection.geometry.pairs import Similarity
from evalkit.tasks.detection.matching.outcomes import MatchOutcomes, find_outcomes


class Matching(NamedTuple):
    """The result of `evaluate`. It holds copies, so the user's later changes do not affect it."""

    params: Any
    outcomes: MatchOutcomes
    similarity: Similarity
    object_ids: np.ndarray  # the annotation ids, in the order of the outcomes' objects
    detection_ids: np.ndarray  # the annotation ids, indexed by RankedDetections.row
    bits: list[int]  # for each of params.iouThrs, its bit in the matches
    ranges: list[int]  # for each of params.areaRng, its position in the outcomes


def cpu_backend() -> Backend:
    """The backend that `COCOeval` computes on. It never uses a GPU."""
    return NumpyBackend(thread_count())


def match(truth_coco: Any, preds_coco: Any, params: Any) -> Matching:
    """Match the detections to the objects. `params` must have been through `put_in_order`.

    Raises `NeedsPycocotools` where pycocotools might give another result.
    """
    selection = selection_of(params)
    settings = engine_settings(params)
    runtime = Runtime("cpu")
    truth = read_side(truth_coco, selection, None, runtime)
    preds = read_side(preds_coco, selection, truth.instances, runtime)
    # pycocotools does not see an object as taken by a detection whose id is 0 or less.
    require(preds.ids.min(initial=1) > 0)
    require(_sizes_agree(truth.image_size, preds.image_size))

    file_names: list[str | None] = [None] * len(selection.image_ids)
    class_names = [str(category_id) for category_id in selection.category_ids]
    data = DetectionData(
        Images(selection.image_ids, file_names, truth.image_size),
        Classes(selection.category_ids, class_names),
        truth.instances,
        preds.instances,
    )
    similarity = _similarity(data, selection.fields, params)
    options = settings.options
    outcomes = find_outcomes(cpu_backend(), data, similarity, options, options.cap)
    return Matching(
        params=copy_params(params),
        outcomes=outcomes,
        similarity=similarity,
        object_ids=truth.ids[outcomes.objects.row],
        detection_ids=preds.ids,
        bits=settings.bits,
        ranges=settings.ranges,
    )


def _sizes_agree(truth_size: np.ndarray, preds_size: np.ndarray) -> bool:
    is_unknown = (truth_size == 0) | (preds_size == 0)
    return bool(((truth_size == preds_size) | is_unknown).all())


def _similarity(data: DetectionData, fields: Fields, params: Any) -> Similarity:
    if fields == "masks":
        from evalkit.tasks.detection.geometry.masks import MaskIou

        return MaskIou(data)
    if fields == "boxes":
        return BoxIou(data)
    if len(data.objects) == 0 or len(data.detections) == 0:
        return BoxIou(data)  # any similarity will do, since nothing is compared
    return _keypoint_similarity(data, params.kpt_oks_sigmas)


def _keypoint_similarity(data: DetectionData, sigmas: Any) -> Similarity:
    from evalkit.tasks.detection.geometry.keypoints import Oks

    require(isinstance(sigmas, np.ndarray) and sigmas.dtype == float and (sigmas > 0).all())
    truth_points = data.objects.shapes.shape[1]
    preds_points = data.detections.shapes.shape[1]
    require(sigmas.shape == (truth_points,) and preds_points == truth_points)
    require((data.objects.area >= 0).all())
    return Oks(data, tuple(sigmas))
