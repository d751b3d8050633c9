"""`evalkit segment`."""

from typing import Annotated, Any

from evalkit.cli import format_options as formats
from evalkit.cli import gate_options as gating
from evalkit.cli import instance_options as engine
from evalkit.cli import options as shared
from evalkit.cli.options import argument, option
from evalkit.cli.run import run
from evalkit.core.errors import InputError
from evalkit.core.report import Report
from evalkit.core.runtime import Runtime

EXAMPLES = """Examples:

evalkit segment coco.json dets.json

evalkit segment truth/ predicted/ --names classes.txt

evalkit segment labels.pt logits.pt --ignore-index 0 --resize"""

MAPS = "Label maps"
READING = ("names", "colors", "truth_suffix", "pred_suffix", "label_key", "pred_key", "threshold")
FOR_MAPS = (*(name for name in READING if name != "names"), "ignore_index", "resize")
FOR_INSTANCES = (*engine.PARSERS, "skip_unknown_images", "classes_from", "split", "images")


def command(
    truth: Annotated[
        str, argument("TRUTH", "COCO annotations; or a folder of PNGs, or a tensor of labels.")
    ],
    preds: Annotated[
        str,
        argument("PREDS", "COCO results; or a folder of PNGs, or a tensor of labels or logits."),
    ],
    conf: engine.Conf = None,
    conf_iou: engine.ConfIou = None,
    iou: engine.Iou = None,
    max_dets: engine.MaxDets = None,
    area_ranges: engine.AreaRanges = None,
    classes: engine.Classes = None,
    class_agnostic: engine.ClassAgnostic = False,
    skip_unknown_images: engine.SkipUnknownImages = False,
    classes_from: formats.ClassesFrom = None,
    split: formats.Split = None,
    images: formats.Images = None,
    truth_format: formats.TruthFormat = None,
    pred_format: formats.PredFormat = None,
    names: Annotated[
        str | None, option(MAPS, shared.NAMES_HELP, "--names", metavar="NAMES")
    ] = None,
    ignore_index: Annotated[
        str | None,
        option(MAPS, "True values to leave out (255), such as 0,255; or none.", metavar="LABELS"),
    ] = None,
    colors: Annotated[
        str | None,
        option(MAPS, "For RGB masks: a line 'name R G B' for each class.", metavar="FILE"),
    ] = None,
    resize: Annotated[
        bool, option(MAPS, "Scale predictions to the truth's size.", "--resize")
    ] = False,
    threshold: Annotated[
        float | None,
        option(
            MAPS,
            "For one score a pixel: the probability from which it is foreground (0.5).",
            metavar="VALUE",
        ),
    ] = None,
    truth_suffix: Annotated[
        str | None, option(MAPS, "Read only truth files whose names end so.", metavar="TEXT")
    ] = None,
    pred_suffix: Annotated[
        str | None, option(MAPS, "Likewise for the predictions.", metavar="TEXT")
    ] = None,
    pred_key: Annotated[str | None, option(MAPS, shared.PRED_KEY_HELP, metavar="KEY")] = None,
    label_key: Annotated[str | None, option(MAPS, shared.LABEL_KEY_HELP, metavar="KEY")] = None,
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
    strict: shared.StrictOption = False,
    allow: shared.AllowOption = None,
    device: shared.DeviceOption = "auto",
    backend: shared.BackendOption = shared.Library.auto,
) -> None:
    """Score instance masks (mask mAP) or semantic label maps (mIoU), as the input is."""
    given = dict(locals())

    def evaluate(runtime: Runtime) -> Report:
        from evalkit.readers.instance_formats import holds_instances

        if truth_format or pred_format or holds_instances(truth):
            shared.refuse_given(given, FOR_MAPS, "instance masks")
            return engine.evaluate(given, runtime, masks=True)
        shared.refuse_given(given, FOR_INSTANCES, "semantic label maps")
        return _label_maps(given, runtime)

    run(given, [truth, preds, names, colors], evaluate)


def _label_maps(given: dict[str, Any], runtime: Runtime) -> Report:
    from evalkit.api.semantic import evaluate_label_maps
    from evalkit.readers.label_maps import Reading
    from evalkit.tasks.semantic.options import SemanticOptions

    if given["threshold"] is not None and not 0 <= given["threshold"] <= 1:
        raise InputError(
            f"--threshold is {given['threshold']:g}.", fix="It is a probability from 0 to 1."
        )
    ignored = given["ignore_index"]
    if ignored is not None:
        ignored = (
            () if ignored.lower() == "none" else shared.whole_numbers(ignored, "--ignore-index")
        )
    options = SemanticOptions(ignore_index=ignored, resize=given["resize"])
    reading = Reading(**{name: given[name] for name in READING})
    return evaluate_label_maps(
        given["truth"], given["preds"], reading, options, gating.plan(given, "segment"), runtime
    )
