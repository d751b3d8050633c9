"""`evalkit detect`."""

from typing import Annotated

from evalkit.cli import format_options as formats
from evalkit.cli import gate_options as gating
from evalkit.cli import instance_options as engine
from evalkit.cli import options as shared
from evalkit.cli.options import argument
from evalkit.cli.run import run

EXAMPLES = """Examples:

evalkit detect coco.json dets.json

evalkit detect coco.json dets.json --classes car,person --conf 0.5

evalkit detect coco.json dets.json --gate 'map >= 0.35' -o report.json"""


def command(
    truth: Annotated[str, argument("TRUTH", "COCO JSON, a YOLO data.yaml or folder, VOC XML...")],
    preds: Annotated[
        str, argument("PREDS", "COCO results, YOLO labels with scores, a .pt list...")
    ],
    conf: engine.Conf = None,
    conf_iou: engine.ConfIou = None,
    iou: engine.Iou = None,
    max_dets: engine.MaxDets = None,
    area_ranges: engine.AreaRanges = None,
    classes: engine.Classes = None,
    class_agnostic: engine.ClassAgnostic = False,
    box_format: formats.BoxFormat = None,
    normalized: formats.Normalized = False,
    resized: formats.Resized = None,
    letterbox: formats.Letterbox = None,
    box_scale: formats.BoxScale = None,
    names: formats.Names = None,
    classes_from: formats.ClassesFrom = None,
    split: formats.Split = None,
    images: formats.Images = None,
    truth_format: formats.TruthFormat = None,
    pred_format: formats.PredFormat = None,
    gate: gating.Gates = None,
    warn: gating.Warn = None,
    baseline: gating.Baseline = None,
    intervals: gating.Intervals = False,
    resamples: gating.Resamples = 1000,
    config: gating.Config = None,
    format: shared.FormatOption = shared.Format.table,
    output: shared.OutputOption = None,
    confusion: shared.MatrixOption = shared.Matrix.counts,
    full: shared.FullOption = False,
    skip_unknown_images: engine.SkipUnknownImages = False,
    strict: shared.StrictOption = False,
    allow: shared.AllowOption = None,
    device: shared.DeviceOption = "auto",
    backend: shared.BackendOption = shared.Library.auto,
) -> None:
    """Score an object detector: COCO mAP by size and class, and a confusion matrix."""
    given = dict(locals())
    run(given, [truth, preds], lambda runtime: engine.evaluate(given, runtime, masks=False))
