"""`COCOeval.report()`: the same annotations and parameters, through evalkit's pipeline."""

import contextlib
import copy
import io
import re
import threading
from collections.abc import Callable
from typing import Any

import numpy as np
from pycocotools.cocoeval import Params

from evalkit.api import functions as api
from evalkit.api.report import Report
from evalkit.coco.dataset import from_json, unread_file
from evalkit.coco.quirks import QuirkWarning
from evalkit.compute.threads import ignoring_warnings
from evalkit.errors import InputError
from evalkit.tasks.detection.formats.coco import JsonText, encoded
from evalkit.tasks.detection.settings.ranges import ALL_AREAS, LARGEST_AREA

RANGE_LABEL = re.compile("(?!all$)[a-z][a-z0-9_]*")  # what can name an area range in a report
_REDIRECTING = threading.Lock()  # two threads at once would leave stdout redirected
TOLERANCE = 1e-9  # precisions or recalls that differ by less are the same


def make_report(
    evaluator: Any, plain_class: Callable[..., Any], keywords: dict[str, Any]
) -> Report:
    """evalkit's report on the annotations and `params` of a `COCOeval`.

    `plain_class` makes an evaluator that the user has not changed, to check this one against.
    """
    if not evaluator.eval:
        evaluator.evaluate()
        evaluator.accumulate()
    params = evaluator._paramsEval or evaluator.params
    truth_json = encoded(evaluator.cocoGt)
    preds_json = _results_json(evaluator.cocoDt)
    all_keywords = _keywords_for(params, evaluator.cocoGt) | keywords

    truth, preds = from_json(truth_json, preds_json)
    _check_same_numbers(evaluator, plain_class(truth, preds, params.iouType), params)
    evaluate = api.segment if params.iouType == "segm" else api.detect
    return evaluate(JsonText(truth_json), JsonText(preds_json or b"[]"), **all_keywords)


def _results_json(coco: Any) -> bytes | None:
    """The detections as the content of a results file, or None if there are none."""
    if file := unread_file(coco):
        return file.content.tobytes()
    rows = coco.dataset.get("annotations")
    return encoded(rows) if rows else None


def _keywords_for(params: Any, truth: Any) -> dict[str, Any]:
    """The keywords of `evalkit.detect` that stand for `params`.

    Those with their usual values are left out, so that the report equals the command's.
    """
    changed = _changed_params(params)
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
    if "areaRng" in changed and (area_ranges := _area_ranges(params)):
        keywords["area_ranges"] = area_ranges
    if not params.useCats:
        keywords["class_agnostic"] = True

    category_ids = set(params.catIds) & set(truth.cats)
    if len(category_ids) < len(truth.cats):
        keywords["classes"] = _class_references(truth, category_ids)
    image_ids = set(params.imgIds) & set(truth.imgs)
    if len(image_ids) < len(truth.imgs):
        keywords["only_images"] = [image_id for image_id in truth.imgs if image_id in image_ids]
    return keywords


def _changed_params(params: Any) -> set[str]:
    """The names of the `params` that differ from pycocotools' defaults."""
    defaults = vars(Params(params.iouType))
    return {
        name
        for name, default in defaults.items()
        if not np.array_equal(default, getattr(params, name, default))
    }


def _class_references(truth: Any, category_ids: set[Any]) -> list[str]:
    """The chosen categories, as the `classes` keyword takes them.

    Each is given by id, unless that id is also the name of a class: the keyword tries names first.
    """
    names = {str(category.get("name")) for category in truth.cats.values()}
    references = []
    for category_id, category in truth.cats.items():
        if category_id not in category_ids:
            continue
        if str(category_id) in names:
            references.append(str(category.get("name", category_id)))
        else:
            references.append(str(category_id))
    return references


def _area_ranges(params: Any) -> dict[str, tuple[float, float]]:
    """The ranges after the first, by label. The first must cover all areas."""
    (low, high), *ranges = params.areaRng
    if low > ALL_AREAS.low or high < LARGEST_AREA:
        problem = f"a report covers all sizes, and params.areaRng[0] is {low:g} to {high:g}."
        raise InputError(problem, fix="Put [0, 1e10] first, and this range after it.")
    labels = [str(label).lower() for label in params.areaRngLbl[1:]]
    are_valid = all(RANGE_LABEL.fullmatch(label) for label in labels)
    is_one_each = len(labels) == len(set(labels)) == len(ranges)
    if not (are_valid and is_one_each):
        labels = [f"range_{n}" for n in range(1, len(ranges) + 1)]
    return {
        label: (float(smallest), float(largest))
        for label, (smallest, largest) in zip(labels, ranges, strict=True)
    }


def _check_same_numbers(evaluator: Any, plain: Any, params: Any) -> None:
    """Refuse an evaluator whose `eval` differs from that of a plain one with the same input."""
    plain.params = copy.deepcopy(params)
    with _REDIRECTING, contextlib.redirect_stdout(io.StringIO()), ignoring_warnings(QuirkWarning):
        plain.evaluate()
        plain.accumulate()
    for name in ("precision", "recall"):
        expected = plain.eval[name]
        actual = np.asarray(evaluator.eval[name])
        is_same_shape = expected.shape == actual.shape
        if not is_same_shape or not np.allclose(expected, actual, rtol=0, atol=TOLERANCE):
            raise InputError(
                "this evaluator's numbers do not follow from its cocoGt, cocoDt and params, so a "
                "report would describe another evaluation. This happens when evalImgs is gathered "
                "from batches, a method is overridden, or something is changed after evaluate().",
                fix="Give all results to one plain COCOeval. For batches, use "
                "evalkit.BoxAccumulator or evalkit.MaskAccumulator.",
            )
