"""The options that say how files of boxes and masks are written."""

import re
from typing import Annotated, Any

from evalkit.cli.options import option
from evalkit.core.errors import InputError, nearest
from evalkit.readers.conventions import Conventions
from evalkit.readers.instance_formats import FORMATS, InstanceReading

PANEL = "Formats"
BoxFormat = Annotated[
    str | None, option(PANEL, "The predicted boxes are xywh, xyxy or cxcywh.", metavar="FORM")
]
Normalized = Annotated[
    bool, option(PANEL, "They are fractions of the image's size.", "--normalized")
]
Resized = Annotated[
    str | None, option(PANEL, "They are on the image stretched to this size.", metavar="WxH")
]
Letterbox = Annotated[
    str | None,
    option(PANEL, "They are on the image fitted and padded to this size.", metavar="WxH"),
]
BoxScale = Annotated[float | None, option(PANEL, "Multiply them by this.", metavar="NUMBER")]
ClassesFrom = Annotated[
    int | None,
    option(PANEL, "Predicted classes count the truth's, in id order, from 0 or 1.", metavar="N"),
]
Names = Annotated[
    str | None,
    option(
        PANEL,
        "Names for class indices: a,b,c or a text, JSON or YAML file.",
        "--names",
        metavar="NAMES",
    ),
]
Split = Annotated[str | None, option(PANEL, "The split of a data.yaml (val).", metavar="NAME")]
Images = Annotated[
    str | None, option(PANEL, "The images of YOLO labels, for their sizes.", metavar="FOLDER")
]
TruthFormat = Annotated[
    str | None,
    option(PANEL, f"{', '.join(FORMATS)}. By default the content decides.", metavar="NAME"),
]
PredFormat = Annotated[str | None, option(PANEL, "Likewise for the predictions.", metavar="NAME")]
CHOICES = {
    "box_format": ("xywh", "xyxy", "cxcywh"),
    "classes_from": (0, 1),
    "truth_format": FORMATS,
    "pred_format": FORMATS,
}


def reading(given: dict[str, Any]) -> InstanceReading:
    for name, choices in CHOICES.items():
        if (value := given.get(name)) is not None and value not in choices:
            raise InputError(
                f"--{name.replace('_', '-')} is '{value}'.",
                fix=nearest(str(value), map(str, choices)),
            )
    if (
        sum(bool(given.get(name)) for name in ("normalized", "resized", "letterbox", "box_scale"))
        > 1
    ):
        raise InputError(
            "--normalized, --resized, --letterbox and --box-scale each give the scale.",
            fix="Pass one.",
        )
    if given.get("box_scale") is not None and not 0 < given["box_scale"] < 1e6:
        raise InputError("--box-scale takes a positive number.")
    conventions = Conventions(
        box_format=given.get("box_format"),
        normalized=given.get("normalized", False),
        resized=_size(given.get("resized"), "--resized"),
        letterbox=_size(given.get("letterbox"), "--letterbox"),
        box_scale=given.get("box_scale"),
        classes_from=given["classes_from"],
    )
    others = {name: given[name] for name in InstanceReading.__struct_fields__[1:]}
    return InstanceReading(conventions=conventions, **others)


def _size(text: str | None, flag: str) -> tuple[int, int] | None:
    if text is None:
        return None
    if not (found := re.fullmatch(r"([1-9][0-9]{0,5})(?:[x,]([1-9][0-9]{0,5}))?", text)):
        raise InputError(
            f"{flag}: cannot read '{text}'.", fix="Give a width and height, as 640x480."
        )
    return int(found[1]), int(found[2] or found[1])
