"""Read and evaluate panoptic segments."""

from evalkit.analysis.metric import metric_names
from evalkit.analysis.plan import AnalysisPlan
from evalkit.analysis.samples import TaskResult
from evalkit.compute.runtime import Runtime
from evalkit.io.sources import Source
from evalkit.tasks.panoptic import metrics
from evalkit.tasks.panoptic.evaluate import evaluate
from evalkit.tasks.panoptic.reader import PanopticReading, read_panoptic
from evalkit.wiring import values
from evalkit.wiring.assess import assess
from evalkit.wiring.values import Options


def evaluate_panoptic(
    truth: Source, predictions: list[Source], given: Options, plan: AnalysisPlan, runtime: Runtime
) -> TaskResult:
    plan.refuse_idle_images(given.get("images"))

    def score(sources: list[Source]) -> TaskResult:
        # A baseline's PNGs lie beside its own file, never in the folder of the new predictions.
        own = ["pred_pngs"] * (sources is predictions)
        reading = PanopticReading(**values.given(given, "truth_pngs", "skip_unknown_images", *own))
        data = read_panoptic(truth, sources, reading)
        plan.check_classes(data.classes)
        return runtime.compute(lambda xp: evaluate(xp, data, bool(given.get("resize")), runtime))

    plan.check_metrics(metric_names(metrics.OVERALL), metric_names(metrics.PER_CLASS))
    return assess(plan, runtime, lambda: score(predictions), score, predictions)
