"""Read and evaluate boxes or instance masks. NumPy loads late, once the workers are decoding."""

import importlib
from contextlib import ExitStack
from typing import TYPE_CHECKING

from msgspec.structs import replace

from evalkit.analysis.plan import Plan
from evalkit.api.assess import assess
from evalkit.api.instance_options import SCALES, engine_options, reading_options
from evalkit.api.values import Options, refuse_given
from evalkit.core.errors import InputError
from evalkit.core.report import Notice
from evalkit.core.runtime import Runtime
from evalkit.core.sources import Source
from evalkit.readers.coco import CocoFile
from evalkit.readers.instance_formats import InstanceReading, Shape, format_of

if TYPE_CHECKING:
    from evalkit.core.evidence import Evaluated
    from evalkit.core.instances import Scenes
    from evalkit.readers.listing import Listing
    from evalkit.readers.scenes import AsWritten

PLAUSIBLE_MAP = 0.05  # detections joined to the wrong images do not score this


def read_scenes(
    truth: Source,
    predictions: list[Source],
    reading: InstanceReading,
    runtime: Runtime,
    shape: Shape,
) -> tuple["Scenes", "AsWritten", list[Notice]]:
    truth_format = reading.truth_format or format_of(truth)
    if truth_format != "yolo" and reading.split:
        raise InputError("--split is for YOLO truth.", fix="Leave it out.")
    with ExitStack() as files:

        def begin(source: Source, format: str, is_truth: bool) -> CocoFile | None:
            if format != "coco":
                return None
            return files.enter_context(CocoFile(source, runtime, truth=is_truth, shape=shape))

        def begin_results(source: Source) -> tuple[Source, str, CocoFile | None]:
            format = reading.pred_format or format_of(source)
            return source, format, begin(source, format, False)

        def finish_results(source: Source, format: str, file: CocoFile | None) -> "Listing":
            if file:
                return file.finish()
            from evalkit.readers.instance_sources import read_predictions

            return read_predictions(source, format, objects, shape)

        # A single file is decoded while the truth is, and while the rest is imported.
        only = begin_results(predictions[0]) if len(predictions) == 1 else None
        truth_file = begin(truth, truth_format, True)
        from evalkit.readers.scenes import build_scenes

        importlib.import_module("evalkit.api.diagnosis")  # and with it the engine
        runtime.meanwhile()
        if truth_file:
            objects = truth_file.finish()
        else:
            from evalkit.readers.instance_sources import read_truth

            objects = read_truth(truth, truth_format, reading, shape)
        if only:
            results = finish_results(*only)
        else:
            from evalkit.readers.instance_shards import join_listings

            results = join_listings(
                runtime.share(
                    lambda own: [finish_results(*begin_results(s)) for s in own], predictions
                )
            )
    return build_scenes(objects, results, reading, runtime, shape)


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
        scenes, written, notices = read_scenes(truth, sources, reading, runtime, shape)
        from evalkit.api.diagnosis import diagnose
        from evalkit.readers.join import AMBIGUOUS_IDS
        from evalkit.readers.scenes import LOOKS_LIKE_LVIS
        from evalkit.tasks.instances.evaluate import evaluate

        if not options.class_agnostic:
            plan.check_classes(scenes.classes)
        fitted = options
        if scenes.objects.keypoints is not None and len(options.sigmas or ()) == 1:
            fitted = replace(
                options, sigmas=(options.sigmas or ()) * scenes.objects.keypoints.shape[1]
            )
        evaluated = runtime.compute(lambda xp: evaluate(xp, scenes, fitted, runtime))
        report = evaluated.report
        if (report.metrics["map"] or 0) >= PLAUSIBLE_MAP:
            notices = [notice for notice in notices if notice.code != AMBIGUOUS_IDS]
        if given.get("protocol"):
            notices = [notice for notice in notices if notice.code != LOOKS_LIKE_LVIS]
        report.warnings[:0] = notices
        report.warnings += diagnose(scenes, written, report, fitted.sigmas)
        return evaluated

    if plan.gates:
        from evalkit.core.formula import names
        from evalkit.tasks.instances.metrics import class_formulas, overall_formulas

        plan.check_metrics(names(overall_formulas(options)), names(class_formulas(options)))
    return assess(plan, runtime, lambda: score(predictions), score)
