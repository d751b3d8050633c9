"""Choosing the kind of segmentation by what the truth holds."""

from typing import TYPE_CHECKING

from evalkit.analysis.plan import Plan
from evalkit.api import values
from evalkit.api.instance_options import PARSERS
from evalkit.api.instances import evaluate_instances
from evalkit.api.planning import TARGETS
from evalkit.api.values import Options
from evalkit.core.runtime import Runtime
from evalkit.core.sources import Source
from evalkit.readers.instance_formats import holds_instances, is_panoptic

if TYPE_CHECKING:
    from evalkit.core.evidence import Evaluated

# The options that apply to only some kinds.
APPLIES = {
    "instance masks": {
        *(*PARSERS, "protocol", "conf", "names", "skip_unknown_images", "classes_from", "split"),
        *(*TARGETS, "thresholds", "calibration"),
    },
    "semantic label maps": {
        *("names", "colors", "truth_suffix", "pred_suffix", "label_key", "pred_key"),
        *("threshold", "ignore_index", "resize"),
    },
    "panoptic segments": {"truth_pngs", "pred_pngs", "skip_unknown_images", "resize"},
}


def evaluate_segments(
    truth: Source, predictions: list[Source], options: Options, plan: Plan, runtime: Runtime
) -> "Evaluated":
    def allow_only(kind: str) -> None:
        values.refuse_given(options, sorted(set().union(*APPLIES.values()) - APPLIES[kind]), kind)

    typed = values.given(options, "truth_format", "pred_format")
    if not typed and is_panoptic(truth):
        from evalkit.api.panoptic import evaluate_panoptic

        allow_only("panoptic segments")
        return evaluate_panoptic(truth, predictions, options, plan, runtime)
    if typed or holds_instances(truth):
        allow_only("instance masks")
        return evaluate_instances(truth, predictions, options, plan, runtime, "masks")
    from evalkit.api.semantic import evaluate_label_maps

    allow_only("semantic label maps")
    return evaluate_label_maps(truth, predictions, options, plan, runtime)
