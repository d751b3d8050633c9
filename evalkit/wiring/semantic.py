"""Read and evaluate semantic label maps."""

from evalkit.analysis.metric import metric_names
from evalkit.analysis.plan import AnalysisPlan
from evalkit.analysis.samples import TaskResult
from evalkit.compute.runtime import Runtime
from evalkit.errors import InputError
from evalkit.io.classes import Classes
from evalkit.io.sources import Source
from evalkit.tasks.semantic import metrics
from evalkit.tasks.semantic.evaluate import evaluate
from evalkit.tasks.semantic.load.sources import MapReading, read_label_maps
from evalkit.tasks.semantic.options import SemanticOptions
from evalkit.wiring import values
from evalkit.wiring.assess import assess
from evalkit.wiring.values import Options


def evaluate_label_maps(
    truth: Source, predictions: list[Source], given: Options, plan: AnalysisPlan, runtime: Runtime
) -> TaskResult:
    options, reading = task_options(given), reading_options(given)
    plan.refuse_idle_images(given.get("images"))

    def score(sources: list[Source]) -> TaskResult:
        maps = read_label_maps(truth, sources, reading)
        if maps.names:
            plan.check_classes(Classes(list(maps.names), list(maps.names.values())))
        return runtime.compute(lambda xp: evaluate(xp, maps, options, runtime))

    plan.check_metrics(metric_names(metrics.OVERALL), metric_names(metrics.PER_CLASS))
    return assess(plan, runtime, lambda: score(predictions), score, predictions)


def task_options(given: Options) -> SemanticOptions:
    ignored = given.get("ignore_index")
    if ignored is not None:
        nothing = str(ignored).lower() == "none"
        ignored = () if nothing else values.whole_numbers(ignored, "ignore_index")
    return SemanticOptions(ignore_index=ignored, resize=bool(given.get("resize")))


def reading_options(given: Options) -> MapReading:
    reading = MapReading(**values.given(given, *MapReading.__struct_fields__))
    if reading.threshold is not None and not 0 <= reading.threshold <= 1:
        fix = "It is a probability from 0 to 1."
        raise InputError(f"--threshold is {reading.threshold:g}.", fix=fix)
    return reading
