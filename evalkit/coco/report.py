"""`COCOeval.report()`: the same annotations and parameters, through evalkit's own pipeline."""

import contextlib
import copy
import io
import re
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from pycocotools.cocoeval import Params

from evalkit.api import functions as api
from evalkit.api.report import Report
from evalkit.coco.dataset import from_json, unread_file
from evalkit.coco.quirks import QuirkWarning
from evalkit.errors import InputError
from evalkit.tasks.detection.formats.coco import JsonText, encoded
from evalkit.tasks.detection.ranges import ALL_AREAS, LARGEST_AREA


def make_report(evaluator: Any, plain: Callable[..., Any], keywords: dict[str, Any]) -> Report:
    """`plain` makes an evaluator that nobody has changed."""
    if not evaluator.eval:
        evaluator.evaluate()
        evaluator.accumulate()
    params = evaluator._paramsEval or evaluator.params
    truth, results = encoded(evaluator.cocoGt), _results(evaluator.cocoDt)
    chosen = _keywords(params, evaluator.cocoGt)
    _check_same_numbers(evaluator, plain(*from_json(truth, results), params.iouType), params)
    function = api.segment if params.iouType == "segm" else api.detect
    return function(JsonText(truth), JsonText(results or b"[]"), **chosen | keywords)


def _results(coco: Any) -> bytes | None:
    """As a results file. None if there are none."""
    if file := unread_file(coco):
        return file.content.tobytes()
    rows = coco.dataset.get("annotations")
    return encoded(rows) if rows else None


def _keywords(params: Any, truth: Any) -> dict[str, Any]:
    """Only where `params` differ from the usual, so that the report equals the command's."""
    usual = Params(params.iouType)
    changed = {
        name
        for name, value in vars(usual).items()
        if not np.array_equal(value, getattr(params, name, value))
    }
    if "recThrs" in changed:
        problem = "a report has COCO's 101 recall points, and params.recThrs has others."
        raise InputError(problem, fix="For VOC's 11, call evalkit.detect with protocol='voc07'.")
    keywords: dict[str, Any] = {}
    if params.iouType == "keypoints":
        keywords["keypoints"] = True
    if "kpt_oks_sigmas" in changed:
        keywords["sigmas"] = list(map(float, params.kpt_oks_sigmas))
    if "iouThrs" in changed:
        keywords["iou"] = list(map(float, params.iouThrs))
    if "maxDets" in changed:
        keywords["max_dets"] = list(map(int, params.maxDets))
    if "areaRng" in changed:
        keywords["area_ranges"] = _area_ranges(params)
    if not params.useCats:
        keywords["class_agnostic"] = True
    if len(classes := set(params.catIds) & set(truth.cats)) < len(truth.cats):
        keywords["classes"] = _class_names(truth, classes)
    if len(images := set(params.imgIds) & set(truth.imgs)) < len(truth.imgs):
        keywords["only_images"] = [image for image in truth.imgs if image in images]
    return {name: value for name, value in keywords.items() if value != {}}


def _class_names(truth: Any, chosen: set[Any]) -> list[str]:
    """By id, unless that is the name of a class: the option tries names first."""
    names = {str(category.get("name")) for category in truth.cats.values()}
    return [
        str(category.get("name", key) if str(key) in names else key)
        for key, category in truth.cats.items()
        if key in chosen
    ]


def _area_ranges(params: Any) -> dict[str, tuple[float, float]]:
    (low, high), *others = params.areaRng
    if low > ALL_AREAS.low or high < LARGEST_AREA:
        problem = f"a report covers all sizes, and params.areaRng[0] is {low:g} to {high:g}."
        raise InputError(problem, fix="Put [0, 1e10] first, and this range after it.")
    labels = [str(label).lower() for label in params.areaRngLbl[1:]]
    usable = all(re.fullmatch("(?!all$)[a-z][a-z0-9_]*", label) for label in labels)
    if not usable or not len(labels) == len(set(labels)) == len(others):
        labels = [f"range_{n}" for n in range(1, len(others) + 1)]
    return {label: (float(a), float(b)) for label, (a, b) in zip(labels, others, strict=True)}


def _check_same_numbers(evaluator: Any, plain: Any, params: Any) -> None:
    """The report is made from the annotations, so `eval` must follow from those alone."""
    plain.params = copy.deepcopy(params)
    with warnings.catch_warnings(), contextlib.redirect_stdout(io.StringIO()):
        warnings.simplefilter("ignore", QuirkWarning)
        plain.evaluate()
        plain.accumulate()
    for name in ("precision", "recall"):
        ours, theirs = plain.eval[name], np.asarray(evaluator.eval[name])
        if ours.shape != theirs.shape or not np.allclose(ours, theirs, rtol=0, atol=1e-9):
            raise InputError(
                "this evaluator's numbers do not follow from its cocoGt, cocoDt and params, so a "
                "report would describe another evaluation. This happens when evalImgs is gathered "
                "from batches, a method is overridden, or something is changed after evaluate().",
                fix="Give all results to one plain COCOeval. For batches, use "
                "evalkit.BoxAccumulator or evalkit.MaskAccumulator.",
            )
