"""`evalkit segment`."""

from typing import TYPE_CHECKING, Any

from evalkit.cli import instance_options as instances
from evalkit.cli import options as shared
from evalkit.cli.options import argument, option, switch, takes
from evalkit.cli.run import Planner, run
from evalkit.compute.runtime import Runtime
from evalkit.wiring.values import sources

if TYPE_CHECKING:
    from evalkit.analysis.samples import TaskResult

EXAMPLES = """Examples:

evalkit segment coco.json dets.json

evalkit segment truth/ predicted/ --names classes.txt

evalkit segment labels.pt logits.pt --ignore-index 0 --resize"""
MAPS = "Label maps"


class Files:
    truth: str = argument(
        "TRUTH", "COCO instances or panoptic JSON; or a folder of PNGs, or a tensor of labels."
    )
    preds: list[str] = argument(
        "PREDS...", "COCO results; or a folder of PNGs, or a tensor of labels or logits."
    )


class Maps:
    ignore_index: str | None = option(
        MAPS, "True values to leave out (255), such as 0,255; or none.", metavar="LABELS"
    )
    colors: str | None = option(
        MAPS, "For RGB masks: a line 'name R G B' for each class.", metavar="FILE"
    )
    resize: bool = switch(MAPS, "Scale predictions to the truth's size.", "--resize")
    threshold: float | None = option(
        MAPS,
        "For one score a pixel: the probability from which it is foreground (0.5).",
        metavar="VALUE",
    )
    truth_suffix: str | None = option(
        MAPS, "Read only truth files whose names end so.", metavar="TEXT"
    )
    pred_suffix: str | None = option(MAPS, "Likewise for the predictions.", metavar="TEXT")
    truth_pngs: str | None = option(
        MAPS, "The PNGs of panoptic truth (the folder named like its JSON).", metavar="FOLDER"
    )
    pred_pngs: str | None = option(MAPS, "Likewise for the predictions.", metavar="FOLDER")


@takes(
    *(Files, shared.Common, shared.Errors, instances.Conf, shared.Names),
    *(shared.Explaining, instances.Budget, instances.Matching, Maps),
    *(shared.Gating, shared.Resampling, shared.Output, shared.ClassOutput),
    *(instances.Formats, shared.Keys, shared.Strictness, shared.Device),
)
def command(truth: str, preds: list[str], **given: Any) -> None:
    """Score instance masks (mAP), label maps (mIoU) or panoptic segments (PQ)."""
    from evalkit.wiring.segment import evaluate_segments

    def evaluate(plan: Planner, runtime: Runtime) -> "TaskResult":
        return evaluate_segments(truth, sources(preds, "PREDS"), given, plan("segment"), runtime)

    run(given, [truth, *preds, given["colors"]], evaluate)
