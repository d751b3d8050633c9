"""The options of the instance engine and of its readers, from what a user gave."""

import os
import re
from collections.abc import Mapping
from typing import Any, get_args

from evalkit.errors import InputError
from evalkit.io.files import read_text
from evalkit.tasks.detection import options as engine
from evalkit.tasks.detection.box_conventions import BoxConventions, BoxFormat
from evalkit.tasks.detection.formats.base import FORMATS, InstanceReading
from evalkit.tasks.detection.options import AreaRange, MatchingOptions
from evalkit.tasks.detection.protocols import PERSON_SIGMAS, PROTOCOLS
from evalkit.wiring import values
from evalkit.wiring.values import Options

CHOICES = {
    "box_format": get_args(BoxFormat),
    "truth_box_format": get_args(BoxFormat),
    "classes_from": (0, 1),
    "truth_format": FORMATS,
    "pred_format": FORMATS,
}
SCALES = ("normalized", "resized", "letterbox", "box_scale")


def engine_options(options: Options) -> MatchingOptions:
    chosen = {name: PARSERS[name](value) for name, value in values.given(options, *PARSERS).items()}
    conf, chosen["class_conf"] = values.by_class(options.get("conf"), "conf")
    values.check_choice(options, "protocol", PROTOCOLS)
    if options.get("keypoints"):
        chosen["sigmas"] = _sigmas(values.given(options, "sigmas").get("sigmas", PERSON_SIGMAS))
    return MatchingOptions.of(
        **chosen | values.given({**options, "conf": conf}, "conf", "protocol")
    )


def reading_options(options: Options) -> InstanceReading:
    for keyword, choices in CHOICES.items():
        values.check_choice(options, keyword, choices)
    if len(values.given(options, *SCALES)) > 1:
        raise InputError(
            "--normalized, --resized, --letterbox and --box-scale each give the scale.",
            fix="Pass one.",
        )
    if options.get("box_scale") is not None and not 0 < options["box_scale"] < 1e6:
        raise InputError("--box-scale takes a positive number.")
    conventions = BoxConventions(
        resized=values.image_size(options.get("resized"), "resized"),
        letterbox=values.image_size(options.get("letterbox"), "letterbox"),
        **values.given(options, "box_format", "normalized", "box_scale", "classes_from"),
    )
    others = values.given(options, *InstanceReading.__struct_fields__[1:])
    return InstanceReading(conventions=conventions, **others)


def _thresholds(value: Any) -> tuple[float, ...]:
    if isinstance(value, str) and value.count(":") in (1, 2):
        ends = [values.number(part, "iou") for part in value.split(":")]
        if len(ends) == 3 and ends[1] < ends[0] < ends[2]:  # the papers' FIRST:STEP:LAST
            ends[1], ends[2] = ends[2], ends[1]
        return engine.threshold_range(*ends)
    return tuple(values.number(part, "iou") for part in values.parts(value))


def _sigmas(value: Any) -> tuple[float, ...]:
    """Numbers, or a file of them: a JSON list, or parted by commas, spaces or lines."""
    if isinstance(value, str):
        is_path = os.path.isfile(value) or re.search(r"/|\.[a-z]{2,4}$", value)
        text = read_text(value) if is_path else value
        value = re.findall(r"[^\s,\[\]]+", text)
    return tuple(values.number(part, "sigmas") for part in values.several(value))


def _area(value: Any) -> float:
    text = str(value).strip()
    number = values.number(text.removesuffix("^2"), "area_ranges")
    return min(number * number if text.endswith("^2") else number, engine.LARGEST_AREA)


def _area_ranges(value: Any) -> tuple[AreaRange, ...]:
    if isinstance(value, Mapping):
        value = [f"{name}={':'.join(map(str, span))}" for name, span in value.items()]
    parts = list(map(str, values.parts(value)))
    if len(parts) == 2 and "=" not in "".join(parts):
        return engine.size_ranges(*map(_area, parts))
    ranges = []
    for part in parts:
        name, _, span = part.partition("=")
        if span.count(":") != 1:
            fix = "Give two areas, as 32^2,96^2, or named ranges, as tiny=0:16^2,rest=16^2:inf."
            raise InputError(f"--area-ranges: cannot read '{part}'.", fix=fix)
        ranges.append(AreaRange(name.strip(), *map(_area, span.split(":"))))
    return tuple(ranges)


PARSERS: dict[str, Any] = {
    "iou": _thresholds,
    "conf_iou": float,
    "max_dets": lambda value: values.whole_numbers(value, "max_dets"),
    "area_ranges": _area_ranges,
    "classes": lambda value: tuple(map(str, values.parts(value))),
    "class_agnostic": bool,
}
