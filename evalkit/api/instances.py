"""Read and evaluate boxes or instance masks."""

from evalkit.core.report import Report
from evalkit.core.runtime import Runtime
from evalkit.readers.coco import CocoFile
from evalkit.tasks.instances.options import InstanceOptions


def evaluate_instances(
    truth: str,
    predictions: str,
    options: InstanceOptions,
    runtime: Runtime,
    *,
    masks: bool = False,
    skip_unknown_images: bool = False,
) -> Report:
    truth_file = CocoFile(truth, runtime, truth=True, masks=masks)
    with CocoFile(predictions, runtime, truth=False, masks=masks) as results_file, truth_file:
        # These bring NumPy, which loads while the workers are already decoding.
        from evalkit.readers.scenes import build_scenes
        from evalkit.tasks.instances.evaluate import evaluate

        scenes, notices = build_scenes(
            truth_file.finish(),
            results_file.finish(),
            runtime,
            masks=masks,
            skip_unknown_images=skip_unknown_images,
        )
    report = runtime.compute(lambda xp: evaluate(xp, scenes, options, runtime))
    report.warnings[:0] = notices
    return report
