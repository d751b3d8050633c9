"""Read and evaluate semantic label maps."""

from evalkit.analysis.plan import Plan
from evalkit.api.assess import assess
from evalkit.core import formula
from evalkit.core.classes import Classes
from evalkit.core.evidence import Evaluated
from evalkit.core.report import Report
from evalkit.core.runtime import Runtime
from evalkit.readers.label_maps import Reading, read_label_maps
from evalkit.tasks.semantic import metrics
from evalkit.tasks.semantic.evaluate import evaluate
from evalkit.tasks.semantic.options import SemanticOptions


def evaluate_label_maps(
    truth: str,
    predictions: str,
    reading: Reading,
    options: SemanticOptions,
    plan: Plan,
    runtime: Runtime,
) -> Report:
    def score(path: str) -> Evaluated:
        maps = read_label_maps(truth, path, reading)
        if maps.names:
            plan.check_classes(Classes(list(maps.names), list(maps.names.values())))
        return runtime.compute(lambda xp: evaluate(xp, maps, options, runtime))

    plan.check_metrics(formula.names(metrics.OVERALL), formula.names(metrics.PER_CLASS))
    return assess(plan, runtime, lambda: score(predictions), score)
