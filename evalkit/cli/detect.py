"""`evalkit detect`."""

from typing import TYPE_CHECKING, Any

from evalkit.cli import instance_options as instances
from evalkit.cli import options as shared
from evalkit.cli.options import INPUT, argument, option, switch, takes
from evalkit.cli.run import Planner, run
from evalkit.compute.runtime import Runtime
from evalkit.wiring.values import sources

if TYPE_CHECKING:
    from evalkit.analysis.samples import TaskResult

EXAMPLES = """Examples:

evalkit detect coco.json dets.json

evalkit detect coco.json dets.json --errors --target-recall 0.8 -o report.html

evalkit detect coco.json dets.json --gate 'map >= 0.35' -o report.json"""


class Files:
    truth: str = argument("TRUTH", "COCO JSON, a YOLO data.yaml or folder, VOC XML...")
    preds: list[str] = argument("PREDS...", "COCO results, YOLO labels with scores, a .pt list...")


class Keypoints:
    keypoints: bool = switch(
        instances.PANEL, "Score keypoints, by OKS in place of IoU.", "--keypoints"
    )
    sigmas: str | None = option(
        instances.PANEL,
        "For OKS: one for each keypoint or one for all, or a file (COCO's 17).",
        metavar="VALUES",
    )


class Boxes:
    box_format: str | None = option(
        INPUT, "The predicted boxes are xywh, xyxy or cxcywh.", metavar="FORM"
    )
    normalized: bool = switch(INPUT, "They are fractions of the image's size.", "--normalized")
    resized: str | None = option(
        INPUT, "They are on the image stretched to this size.", metavar="WxH"
    )
    letterbox: str | None = option(
        INPUT, "They are on the image fitted and padded to this size.", metavar="WxH"
    )
    box_scale: float | None = option(INPUT, "Multiply them by this.", metavar="NUMBER")
    truth_box_format: str | None = option(
        INPUT, "The true boxes are xywh, xyxy or cxcywh.", metavar="FORM"
    )


@takes(
    *(Files, shared.Common, shared.Errors, instances.Conf, shared.Names),
    *(
        shared.Explaining,
        instances.Budget,
        instances.Matching,
        Keypoints,
        shared.Gating,
        shared.Resampling,
    ),
    *(
        shared.Output,
        shared.ClassOutput,
        Boxes,
        instances.Formats,
        shared.Strictness,
        shared.Device,
    ),
)
def command(truth: str, preds: list[str], **given: Any) -> None:
    """Score an object detector: mAP by size and class, and a confusion matrix."""
    from evalkit.wiring.instances import evaluate_detections

    def evaluate(plan: Planner, runtime: Runtime) -> "TaskResult":
        return evaluate_detections(truth, sources(preds, "PREDS"), given, plan("detect"), runtime)

    run(given, [truth, *preds], evaluate)
