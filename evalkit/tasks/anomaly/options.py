"""The options of `anomaly`."""

from typing import Annotated, Any

from msgspec import Struct
from msgspec.structs import replace

from evalkit.errors import InputError
from evalkit.io.source import Source
from evalkit.options.declaration import COMMON, Option
from evalkit.options.shared import (
    LABEL_KEY,
    NEGATE_SCORES,
    PRED_KEY,
    PRED_SUFFIX,
    RESIZE,
    TRUTH_SUFFIX,
    check_threshold,
    source_called,
)
from evalkit.options.values import Integers, integers_or_none

# The traits of tasks, which say how the maps are stored. Some options need one.
IN_FOLDERS = "folders"
IN_TENSORS = "tensors"


class AnomalyOptions(Struct, frozen=True, kw_only=True):
    """How to read and score masks and anomaly maps."""

    threshold: Annotated[
        float | None,
        Option(
            "Reject an image when its score is at least VALUE, in the map's own units. This adds "
            "recall, precision and false_reject_rate.",
            "VALUE",
            COMMON,
        ),
    ] = None
    fpr_limit: Annotated[
        float, Option("The false positive rate up to which AUPRO is measured.", "RATE", COMMON)
    ] = 0.3
    image_scores: Annotated[
        Source | None,
        Option(
            "A table with each image's name and score. Default: the maximum of its map.",
            "FILE",
            accepts=Any,
            open=source_called("image_scores"),
        ),
    ] = None
    resize: Annotated[bool, replace(RESIZE, heading=COMMON)] = False
    ignore_index: Annotated[
        tuple[int, ...] | None,
        Option(
            "The values in the masks that mark unlabelled pixels, such as 255, or the word none.",
            "VALUES",
            accepts=Integers,
            parse=integers_or_none,
            may_be_empty=True,
        ),
    ] = None
    mask_threshold: Annotated[
        float | None,
        Option(
            "In the masks, a defect is at least this share of white. Default: 0.5 for soft or JPEG "
            "masks, and otherwise any value above 0.",
            "SHARE",
        ),
    ] = None
    black_defects: Annotated[bool, Option("The masks show the defects in black, on white.")] = False
    negate_scores: Annotated[bool, NEGATE_SCORES] = False
    truth_suffix: Annotated[str | None, replace(TRUTH_SUFFIX, needs=IN_FOLDERS)] = None
    pred_suffix: Annotated[str | None, replace(PRED_SUFFIX, needs=IN_FOLDERS)] = None
    pred_key: Annotated[str | None, replace(PRED_KEY, needs=IN_TENSORS)] = None
    label_key: Annotated[str | None, replace(LABEL_KEY, needs=IN_TENSORS)] = None

    def __post_init__(self) -> None:
        check_threshold(self.threshold, is_raw=True)
        if not 0 < self.fpr_limit <= 1:
            raise InputError(f"--fpr-limit is {self.fpr_limit:g}.", fix="Give a rate, such as 0.3.")
        if self.mask_threshold is not None and not 0 < self.mask_threshold <= 1:
            problem = f"--mask-threshold is {self.mask_threshold:g}."
            raise InputError(problem, fix="Give a share of white, such as 0.5.")
