"""Read and evaluate semantic label maps."""

from evalkit.analysis.plan import Plan
from evalkit.api import values
from evalkit.api.assess import assess
from evalkit.api.values import Options
from evalkit.core import formula
from evalkit.core.classes import Classes
from evalkit.core.errors import InputError
from evalkit.core.evidence import Evaluated
from evalkit.core.runtime import Runtime
from evalkit.core.sources import Source
from evalkit.readers.label_maps import Reading, read_label_maps
from evalkit.tasks.semantic import metrics
from evalkit.tasks.semantic.evaluate import evaluate
from evalkit.tasks.semantic.options import SemanticOptions


def evaluate_label_maps(
    truth: Source, predictions: list[Source], given: Options, plan: Plan, runtime: Runtime
) -> Evaluated:
    options, reading = task_options(given), reading_options(given)
    plan.refuse_idle_images(given.get("images"))

    def score(sources: list[Source]) -> Evaluated:
        maps = read_label_maps(truth, sources, reading)
        if maps.names:
            plan.check_classes(Classes(list(maps.names), list(maps.names.values())))
        return runtime.compute(lambda xp: evaluate(xp, maps, options, runtime))

    plan.check_metrics(formula.names(metrics.OVERALL), formula.names(metrics.PER_CLASS))
    return assess(plan, runtime, lambda: score(predictions), score, predictions)


def task_options(given: Options) -> SemanticOptions:
    ignored = given.get("ignore_index")
    if ignored is not None:
        nothing = str(ignored).lower() == "none"
        ignored = () if nothing else values.whole_numbers(ignored, "ignore_index")
    return SemanticOptions(ignore_index=ignored, resize=bool(given.get("resize")))


def reading_options(given: Options) -> Reading:
    reading = Reading(**values.given(given, *Reading.__struct_fields__))
    if reading.threshold is not None and not 0 <= reading.threshold <= 1:
        fix = "It is a probability from 0 to 1."
        raise InputError(f"--threshold is {reading.threshold:g}.", fix=fix)
    return reading
