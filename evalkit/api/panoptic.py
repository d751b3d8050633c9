"""Read and evaluate panoptic segments."""

from evalkit.analysis.plan import Plan
from evalkit.api import values
from evalkit.api.assess import assess
from evalkit.api.values import Options
from evalkit.core import formula
from evalkit.core.evidence import Evaluated
from evalkit.core.runtime import Runtime
from evalkit.core.sources import Source
from evalkit.readers.panoptic import Reading, read_panoptic
from evalkit.tasks.panoptic import metrics
from evalkit.tasks.panoptic.evaluate import evaluate


def evaluate_panoptic(
    truth: Source, predictions: list[Source], given: Options, plan: Plan, runtime: Runtime
) -> Evaluated:
    plan.refuse_idle_images(given.get("images"))

    def score(sources: list[Source]) -> Evaluated:
        # A baseline's PNGs lie beside its own file, never in the folder of the new predictions.
        own = ["pred_pngs"] * (sources is predictions)
        reading = Reading(**values.given(given, "truth_pngs", "skip_unknown_images", *own))
        data = read_panoptic(truth, sources, reading)
        plan.check_classes(data.classes)
        return runtime.compute(lambda xp: evaluate(xp, data, bool(given.get("resize")), runtime))

    plan.check_metrics(formula.names(metrics.OVERALL), formula.names(metrics.PER_CLASS))
    return assess(plan, runtime, lambda: score(predictions), score, predictions)
