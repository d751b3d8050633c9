"""Choosing the kind of segmentation by what the truth holds."""

from typing import TYPE_CHECKING

from evalkit.analysis.plan import AnalysisPlan
from evalkit.compute.runtime import Runtime
from evalkit.io.sources import Source
from evalkit.tasks.detection.formats.base import holds_instances, is_panoptic
from evalkit.wiring import values
from evalkit.wiring.instance_options import PARSERS
from evalkit.wiring.instances import evaluate_instances
from evalkit.wiring.planning import TARGETS
from evalkit.wiring.values import Options

if TYPE_CHECKING:
    from evalkit.analysis.samples import TaskResult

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
    truth: Source, predictions: list[Source], options: Options, plan: AnalysisPlan, runtime: Runtime
) -> "TaskResult":
    def allow_only(kind: str) -> None:
        values.refuse_given(options, sorted(set().union(*APPLIES.values()) - APPLIES[kind]), kind)

    typed = values.given(options, "truth_format", "pred_format")
    if not typed and is_panoptic(truth):
        from evalkit.wiring.panoptic import evaluate_panoptic

        allow_only("panoptic segments")
        return evaluate_panoptic(truth, predictions, options, plan, runtime)
    if typed or holds_instances(truth):
        allow_only("instance masks")
        return evaluate_instances(truth, predictions, options, plan, runtime, "masks")
    from evalkit.wiring.semantic import evaluate_label_maps

    allow_only("semantic label maps")
    return evaluate_label_maps(truth, predictions, options, plan, runtime)
