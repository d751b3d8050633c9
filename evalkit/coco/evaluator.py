"""`COCOeval`: each step runs on evalkit's engine if that gives pycocotools' result."""

from contextlib import suppress
from typing import TYPE_CHECKING, Any

from evalkit.coco import quirks
from evalkit.coco.curves import Curves
from evalkit.coco.matching import Matching, match
from evalkit.coco.originals import NeedsPycocotools, OriginalCOCOeval, inherits
from evalkit.coco.params import (
    POOLED_CATEGORY_ID,
    copy_params,
    has_usable_recall_points,
    put_in_order,
    same_params,
)
from evalkit.coco.per_image import Cells

if TYPE_CHECKING:
    from evalkit.api.report import Report

# The methods that pycocotools' `evaluate` calls, and the attributes that it sets.
EVALUATE_METHODS = ("_prepare", "computeIoU", "computeOks", "evaluateImg")
EVALUATE_ATTRIBUTES = ("_gts", "_dts", "ious", "evalImgs")


class COCOeval(OriginalCOCOeval):  # type: ignore[misc]
    """pycocotools' `COCOeval`. `ious`, `evalImgs` and `eval` are made on first use.

    Once one is read or assigned it is an ordinary attribute, and the next step starts from it.
    """

    _matching: Matching | None = None  # from the last `evaluate`, if the engine ran it
    _curves: Curves | None = None  # from the last `accumulate`, if the engine ran it

    def evaluate(self) -> None:
        """Match the detections to the objects, in every image and category of `params`."""
        self._matching = None
        self._curves = None
        quirks.check_repeated_ids(self.cocoGt)
        if inherits(self, *EVALUATE_METHODS) and self.params.useSegm is None:
            put_in_order(self.params)
            with suppress(NeedsPycocotools):
                self._matching = match(self.cocoGt, self.cocoDt, self.params)
        if self._matching is None:
            super().evaluate()
            return
        for name in EVALUATE_ATTRIBUTES:
            self.__dict__.pop(name, None)  # `__getattr__` makes it when it is asked for
        self._evaluated_sets = self.cocoGt, self.cocoDt
        self._paramsEval = copy_params(self.params)
        self.eval: dict[str, Any] = {}

    def accumulate(self, p: Any = None) -> None:
        """Gather the matches of all images into the curves of `eval`."""
        params = self.params if p is None else p
        self._curves = None
        if self._matching is not None and self._can_accumulate(self._matching, params):
            if not params.useCats:
                params.catIds = [POOLED_CATEGORY_ID]
            self._curves = Curves(self._matching, params)
            self.__dict__.pop("eval", None)
            loses_id_zero = self._curves.loses_id_zero
        else:
            super().accumulate(p)
            loses_id_zero = quirks.loses_id_zero(self.evalImgs)
        if loses_id_zero:
            quirks.warn_of_id_zero()

    def summarize(self) -> None:
        """Print the usual summary, and keep its numbers in `stats`."""
        if self._curves is None or "eval" in vars(self):
            super().summarize()
        else:
            self.eval = self._curves.for_summary(self.params)
            try:
                super().summarize()
            finally:
                del self.eval
        quirks.check_caps(self.params)

    def report(self, **keywords: Any) -> "Report":
        """evalkit's report of the same evaluation, without pycocotools' quirks.

        It takes the keywords of `evalkit.detect`, such as `gates`, `baseline` and `errors`.
        """
        from evalkit.coco.report import make_report

        return make_report(self, COCOeval, keywords)

    def __getattr__(self, name: str) -> Any:
        if name == "eval" and self._curves is not None:
            self.eval = self._curves.whole()
        elif name not in EVALUATE_ATTRIBUTES or self._matching is None:
            raise AttributeError(f"'{type(self).__name__}' object has no attribute '{name}'")
        elif name == "ious":
            self.ious = Cells(self._matching).ious()
        elif name == "evalImgs":
            self.evalImgs = Cells(self._matching).eval_images()
        else:
            self._make_gts_and_dts(self._matching.params)
        return vars(self)[name]

    def _can_accumulate(self, matching: Matching, params: Any) -> bool:
        """Whether the engine's matches still stand for what pycocotools would accumulate."""
        return (
            "evalImgs" not in vars(self)  # the user may have changed or replaced it
            and same_params(matching.params, params)
            and same_params(matching.params, self._paramsEval)
            and has_usable_recall_points(params)
        )

    def _make_gts_and_dts(self, params: Any) -> None:
        """Have pycocotools group the annotations that were evaluated by image and category."""
        original = OriginalCOCOeval(iouType=params.iouType)
        original.cocoGt, original.cocoDt = self._evaluated_sets
        original.params = params
        original._prepare()
        self.__dict__.setdefault("_gts", original._gts)
        self.__dict__.setdefault("_dts", original._dts)
