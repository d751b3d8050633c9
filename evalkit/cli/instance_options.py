"""The options of the instance engine, which boxes and masks share."""

from typing import Annotated, Any

from evalkit.cli import format_options, gate_options
from evalkit.cli.options import is_given, number, option, whole_numbers
from evalkit.core.errors import InputError
from evalkit.core.report import Report
from evalkit.core.runtime import Runtime
from evalkit.tasks.instances import options as engine

PANEL = "Instances"
Iou = Annotated[
    str | None,
    option(
        PANEL,
        "IoU thresholds for AP: 0.5, 0.5,0.75 or FIRST:LAST:STEP (0.5:0.95:0.05).",
        metavar="VALUES",
    ),
]
Conf = Annotated[
    float | None,
    option(
        PANEL,
        "The score from which precision, recall and the confusion matrix count a detection (0.25).",
        metavar="SCORE",
    ),
]
ConfIou = Annotated[
    float | None, option(PANEL, "The IoU at which those match (0.5).", metavar="VALUE")
]
MaxDets = Annotated[
    str | None,
    option(PANEL, "Caps on detections for each image and class (1,10,100).", metavar="N,..."),
]
AreaRanges = Annotated[
    str | None,
    option(
        PANEL,
        "Areas in pixels that part small, medium and large (32^2,96^2), or NAME=LOW:HIGH,...",
        metavar="AREAS",
    ),
]
Classes = Annotated[
    list[str] | None, option(PANEL, "Score only these classes, by name or id.", metavar="A,B,...")
]
ClassAgnostic = Annotated[bool, option(PANEL, "Treat all classes as one.", "--class-agnostic")]
SkipUnknownImages = Annotated[
    bool,
    option(
        PANEL,
        "Leave out detections on images that the truth does not list.",
        "--skip-unknown-images",
    ),
]


def evaluate(given: dict[str, Any], runtime: Runtime, *, masks: bool) -> Report:
    from evalkit.api.instances import evaluate_instances

    chosen = {name: parse(given[name]) for name, parse in PARSERS.items() if is_given(given[name])}
    options, reading = engine.InstanceOptions(**chosen), format_options.reading(given)
    plan = gate_options.plan(given, "segment" if masks else "detect")
    return evaluate_instances(
        given["truth"], given["preds"], reading, options, plan, runtime, masks
    )


def _thresholds(text: str) -> tuple[float, ...]:
    if text.count(":") in (1, 2):
        ends = [number(part, "--iou") for part in text.split(":")]
        if len(ends) == 3 and ends[1] < ends[0] < ends[2]:  # the papers' FIRST:STEP:LAST
            ends[1], ends[2] = ends[2], ends[1]
        return engine.threshold_range(*ends)
    return tuple(number(part, "--iou") for part in text.split(","))


def _area_ranges(text: str) -> tuple[engine.AreaRange, ...]:
    def area(part: str) -> float:
        value = number(part.strip().removesuffix("^2"), "--area-ranges")
        return min(value * value if part.strip().endswith("^2") else value, engine.LARGEST_AREA)

    parts = text.split(",")
    if "=" not in text and len(parts) == 2:
        return engine.size_ranges(*map(area, parts))
    ranges = []
    for part in parts:
        name, _, span = part.partition("=")
        if span.count(":") != 1:
            fix = "Give two areas, as 32^2,96^2, or named ranges, as tiny=0:16^2,rest=16^2:inf."
            raise InputError(f"--area-ranges: cannot read '{part}'.", fix=fix)
        ranges.append(engine.AreaRange(name.strip(), *map(area, span.split(":"))))
    return tuple(ranges)


PARSERS: dict[str, Any] = {
    "iou": _thresholds,
    "conf": float,
    "conf_iou": float,
    "max_dets": lambda text: whole_numbers(text, "--max-dets"),
    "area_ranges": _area_ranges,
    "classes": lambda texts: tuple(n.strip() for text in texts for n in text.split(",")),
    "class_agnostic": bool,
}
