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
from evalkit.readers.instance_formats import holds_instances

if TYPE_CHECKING:
    from evalkit.core.evidence import Evaluated

FOR_MAPS = (
    *("colors", "truth_suffix", "pred_suffix", "label_key", "pred_key"),
    *("threshold", "ignore_index", "resize"),
)
FOR_INSTANCES = (
    *(*PARSERS, "conf", "skip_unknown_images", "classes_from", "split"),
    *(*TARGETS, "thresholds", "calibration"),
)


def evaluate_segments(
    truth: Source, predictions: list[Source], options: Options, plan: Plan, runtime: Runtime
) -> "Evaluated":
    if values.given(options, "truth_format", "pred_format") or holds_instances(truth):
        values.refuse_given(options, FOR_MAPS, "instance masks")
        return evaluate_instances(truth, predictions, options, plan, runtime, masks=True)
    values.refuse_given(options, FOR_INSTANCES, "semantic label maps")
    from evalkit.api.semantic import evaluate_label_maps

    return evaluate_label_maps(truth, predictions, options, plan, runtime)
