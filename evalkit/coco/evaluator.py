"""`COCOeval`: each step runs on evalkit's engine if that gives pycocotools' result."""

from contextlib import suppress
from typing import TYPE_CHECKING, Any

import numpy as np

from evalkit.coco import quirks
from evalkit.coco.curves import Curves, has_usable_points
from evalkit.coco.matching import Matching, copied, match, same_params
from evalkit.coco.originals import NeedsPycocotools, OriginalCOCOeval, inherits
from evalkit.coco.per_image import Cells

if TYPE_CHECKING:
    from evalkit.api.report import Report

STEPS = ("_prepare", "computeIoU", "computeOks", "evaluateImg")  # what `evaluate` calls
EVALUATED = ("_gts", "_dts", "ious", "evalImgs")  # what it leaves behind


class COCOeval(OriginalCOCOeval):  # type: ignore[misc]
    """pycocotools' `COCOeval`. `ious`, `evalImgs` and `eval` are made on first use.

    Once one is read or assigned it is an ordinary attribute, and the next step starts from it.
    """

    _matching: Matching | None = None  # of the last `evaluate`, if the engine ran it
    _curves: Curves | None = None  # likewise of the last `accumulate`

    def evaluate(self) -> None:
        """Match the detections to the objects, in every image and category of `params`."""
        self._matching = self._curves = None
        quirks.check_repeated_ids(self.cocoGt)
        if inherits(self, *STEPS) and self.params.useSegm is None:
            _put_in_order(self.params)
            with suppress(NeedsPycocotools):
                self._matching = match(self.cocoGt, self.cocoDt, self.params)
        if self._matching is None:
            super().evaluate()
            return
        for name in EVALUATED:
            self.__dict__.pop(name, None)
        self._evaluated_sets = self.cocoGt, self.cocoDt
        self._paramsEval = copied(self.params)
        self.eval: dict[str, Any] = {}

    def accumulate(self, p: Any = None) -> None:
        """Gather the matches of all images into the curves of `eval`."""
        params, matching = self.params if p is None else p, self._matching
        self._curves = None
        if (
            matching is not None
            and "evalImgs" not in vars(self)
            and same_params(matching.params, params)
            and same_params(matching.params, self._paramsEval)
            and has_usable_points(params)
        ):
            if not params.useCats:
                params.catIds = [-1]
            self._curves = Curves(matching, params)
            self.__dict__.pop("eval", None)
        else:
            super().accumulate(p)
        if self._curves.loses_id_zero if self._curves else quirks.loses_id_zero(self.evalImgs):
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
        elif name not in EVALUATED or self._matching is None:
            raise AttributeError(f"'{type(self).__name__}' object has no attribute '{name}'")
        elif name == "ious":
            self.ious = Cells(self._matching).ious()
        elif name == "evalImgs":
            self.evalImgs = Cells(self._matching).eval_images()
        else:
            prepared = OriginalCOCOeval(iouType=self._matching.params.iouType)
            prepared.cocoGt, prepared.cocoDt = self._evaluated_sets
            prepared.params = self._matching.params
            prepared._prepare()
            self.__dict__.setdefault("_gts", prepared._gts)
            self.__dict__.setdefault("_dts", prepared._dts)
        return vars(self)[name]


def _put_in_order(params: Any) -> None:
    """pycocotools changes `params` in this way, and callers index its results by them."""
    for name in ("imgIds", "catIds") if params.useCats else ("imgIds",):
        # Without the counts, NumPy imports its masked arrays: 2% of a run on COCO.
        setattr(params, name, list(np.unique(getattr(params, name), return_counts=True)[0]))
    params.maxDets = sorted(params.maxDets)
