"""Read and evaluate semantic label maps."""

from evalkit.core.report import Report
from evalkit.core.runtime import Runtime
from evalkit.readers.label_maps import Reading, read_label_maps
from evalkit.tasks.semantic.evaluate import evaluate
from evalkit.tasks.semantic.options import SemanticOptions


def evaluate_label_maps(
    truth: str, predictions: str, reading: Reading, options: SemanticOptions, runtime: Runtime
) -> Report:
    maps = read_label_maps(truth, predictions, reading)
    return runtime.compute(lambda xp: evaluate(xp, maps, options, runtime))
