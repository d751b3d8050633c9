"""Read and evaluate boxes, masks or keypoints. NumPy loads late, while the files are scanned."""

from typing import TYPE_CHECKING

from msgspec.structs import replace

from evalkit.analysis.plan import Plan
from evalkit.api.assess import assess
from evalkit.api.instance_options import SCALES, engine_options, reading_options
from evalkit.api.values import Options, refuse_given
from evalkit.core.runtime import Runtime
from evalkit.core.sources import Source
from evalkit.readers.instance_files import InstanceFiles
from evalkit.readers.instance_formats import Shape, format_of

if TYPE_CHECKING:
    from evalkit.core.evidence import Evaluated


def evaluate_detections(
    truth: Source, predictions: list[Source], given: Options, plan: Plan, runtime: Runtime
) -> "Evaluated":
    if not given.get("keypoints"):
        refuse_given(given, ["sigmas"], "a run without --keypoints")
        return evaluate_instances(truth, predictions, given, plan, runtime, "boxes")
    refuse_given(given, SCALES, "keypoints")
    return evaluate_instances(truth, predictions, given, plan, runtime, "keypoints")


def evaluate_instances(
    truth: Source,
    predictions: list[Source],
    given: Options,
    plan: Plan,
    runtime: Runtime,
    shape: Shape,
) -> "Evaluated":
    options, reading = engine_options(given), reading_options(given)
    reading = replace(reading, federated=options.rules.federated)
    if plan.calibration or plan.page or any(gate.metric == "ece" for gate in plan.gates):
        options = replace(options, calibration=True)
    if reading.images and (reading.truth_format or format_of(truth)) != "yolo":
        plan.refuse_idle_images(reading.images)

    def score(sources: list[Source]) -> "Evaluated":
        files = InstanceFiles(truth, sources, reading, runtime, shape)
        from evalkit.api.diagnosis import diagnose, relevant
        from evalkit.tasks.instances.evaluate import evaluate

        scenes, written, notices = files.read()
        if not options.class_agnostic:
            plan.check_classes(scenes.classes)
        evaluated = runtime.compute(lambda xp: evaluate(xp, scenes, options, runtime))
        report = evaluated.report
        report.warnings[:0] = relevant(notices, report, protocol_chosen=bool(given.get("protocol")))
        report.warnings += diagnose(scenes, written, report, options.sigmas)
        return evaluated

    if plan.gates:
        from evalkit.core.formula import names
        from evalkit.tasks.instances.metrics import class_formulas, overall_formulas

        plan.check_metrics(names(overall_formulas(options)), names(class_formulas(options)))
    return assess(plan, runtime, lambda: score(predictions), score, predictions)
