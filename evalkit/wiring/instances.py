"""Read and evaluate boxes, masks or keypoints. NumPy loads late, while the files are scanned."""

from typing import TYPE_CHECKING

from msgspec.structs import replace

from evalkit.analysis.plan import AnalysisPlan
from evalkit.compute.runtime import Runtime
from evalkit.io.sources import Source
from evalkit.tasks.detection.formats.base import Shape, format_of
from evalkit.tasks.detection.load.files import InstanceFiles
from evalkit.wiring.assess import assess
from evalkit.wiring.instance_options import SCALES, engine_options, reading_options
from evalkit.wiring.values import Options, refuse_given

if TYPE_CHECKING:
    from evalkit.analysis.samples import TaskResult


def evaluate_detections(
    truth: Source, predictions: list[Source], given: Options, plan: AnalysisPlan, runtime: Runtime
) -> "TaskResult":
    if not given.get("keypoints"):
        refuse_given(given, ["sigmas"], "a run without --keypoints")
        return evaluate_instances(truth, predictions, given, plan, runtime, "boxes")
    refuse_given(given, SCALES, "keypoints")
    return evaluate_instances(truth, predictions, given, plan, runtime, "keypoints")


def evaluate_instances(
    truth: Source,
    predictions: list[Source],
    given: Options,
    plan: AnalysisPlan,
    runtime: Runtime,
    shape: Shape,
) -> "TaskResult":
    options, reading = engine_options(given), reading_options(given)
    reading = replace(reading, federated=options.rules.federated)
    if plan.calibration or plan.page or any(gate.metric == "ece" for gate in plan.gates):
        options = replace(options, calibration=True)
    if reading.images and (reading.truth_format or format_of(truth)) != "yolo":
        plan.refuse_idle_images(reading.images)

    def score(sources: list[Source]) -> "TaskResult":
        files = InstanceFiles(truth, sources, reading, runtime, shape)
        from evalkit.tasks.detection.evaluate import evaluate
        from evalkit.tasks.detection.other_readings import other_reading_warnings, relevant

        data, written, warnings = files.read()
        if not options.class_agnostic:
            plan.check_classes(data.classes)
        result = runtime.compute(lambda xp: evaluate(xp, data, options, runtime))
        report = result.report
        report.warnings[:0] = relevant(
            warnings, report, protocol_chosen=bool(given.get("protocol"))
        )
        report.warnings += other_reading_warnings(data, written, report, options.sigmas)
        return result

    if plan.gates:
        from evalkit.analysis.metric import metric_names
        from evalkit.tasks.detection.metrics import class_metrics, overall_metrics

        plan.check_metrics(
            metric_names(overall_metrics(options)), metric_names(class_metrics(options))
        )
    return assess(plan, runtime, lambda: score(predictions), score, predictions)
