"""Read and evaluate boxes or instance masks. NumPy loads late, once the workers are decoding."""

from typing import TYPE_CHECKING

from evalkit.analysis.plan import Plan
from evalkit.api.assess import assess
from evalkit.core.report import Notice, Report
from evalkit.core.runtime import Runtime
from evalkit.readers.coco import CocoFile
from evalkit.tasks.instances.options import InstanceOptions

if TYPE_CHECKING:
    from evalkit.core.evidence import Evaluated
    from evalkit.core.instances import Scenes

PLAUSIBLE_MAP = 0.05  # detections joined to the wrong images do not score this


def read_scenes(
    truth: str,
    predictions: str,
    runtime: Runtime,
    *,
    masks: bool = False,
    skip_unknown_images: bool = False,
) -> tuple["Scenes", list[Notice]]:
    truth_file = CocoFile(truth, runtime, truth=True, masks=masks)
    with CocoFile(predictions, runtime, truth=False, masks=masks) as results_file, truth_file:
        from evalkit.readers.scenes import build_scenes

        listings = truth_file.finish(), results_file.finish()
    return build_scenes(*listings, runtime, masks=masks, skip_unknown_images=skip_unknown_images)


def evaluate_instances(
    truth: str,
    predictions: str,
    options: InstanceOptions,
    plan: Plan,
    runtime: Runtime,
    *,
    masks: bool = False,
    skip_unknown_images: bool = False,
) -> Report:
    def score(path: str) -> "Evaluated":
        scenes, notices = read_scenes(
            truth, path, runtime, masks=masks, skip_unknown_images=skip_unknown_images
        )
        from evalkit.readers.join import AMBIGUOUS_IDS
        from evalkit.tasks.instances.evaluate import evaluate

        if not options.class_agnostic:
            plan.check_classes(scenes.classes)
        evaluated = runtime.compute(lambda xp: evaluate(xp, scenes, options, runtime))
        if (evaluated.report.metrics["map"] or 0) >= PLAUSIBLE_MAP:
            notices = [notice for notice in notices if notice.code != AMBIGUOUS_IDS]
        evaluated.report.warnings[:0] = notices
        return evaluated

    if plan.gates:
        from evalkit.core.formula import names
        from evalkit.tasks.instances.metrics import class_formulas, overall_formulas

        plan.check_metrics(names(overall_formulas(options)), names(class_formulas(options)))
    return assess(plan, runtime, lambda: score(predictions), score)
