"""Options that several tasks declare alike, as in `resize: Annotated[bool, RESIZE] = False`.

The options that no task need declare, such as --gate and --device, are in `run.py`.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from evalkit.errors import InputError
from evalkit.io.arguments import as_names, as_source
from evalkit.io.classes.mapping import parse_class_maps
from evalkit.io.classes.presets import PRESETS
from evalkit.io.source import Source
from evalkit.options.declaration import COMMON, Option, borrowed_option
from evalkit.options.run import RunOptions
from evalkit.options.values import Path, Texts

Names = str | Sequence[str] | Mapping[int, str]
USUAL_BOUNDARY_RATIO = 0.02


def check_threshold(value: float | None, is_raw: bool) -> None:
    """Refuse a --threshold that is no probability or, for raw scores, no finite number."""
    if value is None:
        return
    if is_raw:
        is_valid = math.isfinite(value)
        fix = "Give a finite number."
    else:
        is_valid = 0 <= value <= 1
        fix = (
            "It is a probability from 0 to 1, also when the file holds logits. For scores in other "
            "units, pass --scores raw."
        )
    if not is_valid:
        raise InputError(f"--threshold is {value:g}.", fix=fix)


def source_called(name: str) -> Callable[[Any, str, str | None], Source]:
    """Make the `open` of an option that takes a file, or data that messages will call `name`."""
    return lambda value, flag, encoding: as_source(value, name, encoding)


def _parse_boundary_ratio(value: float, flag: str) -> float:
    if not 0 < value <= 1:
        raise InputError(f"{flag} is {value:g}.", fix="COCO's is 0.02, and Cityscapes' 0.005.")
    return value


# Options of the run that a task needs for its evaluation too.
BETA = borrowed_option(RunOptions, "beta")
IMAGES = borrowed_option(RunOptions, "images")

# Classes.
NAMES = Option(
    "The class names, in the order of their indices. Give a list such as a,b,c, or a text, JSON "
    "or YAML file.",
    "NAMES",
    COMMON,
    accepts=Path | Names,
    open=as_names,
)
PRED_NAMES = Option(
    "The model's own class names, in any form that --names takes, or its config.json. Its "
    "classes are then matched to the true ones by name.",
    "NAMES",
    accepts=Path | Names,
    open=as_names,
)
CLASS_MAP = Option(
    "Renumber or merge predicted classes. Give pairs such as 3=2,bus=car, a shift such as -1, a "
    f"file of pairs, or a preset ({', '.join(PRESETS)}). Start with truth: to change the ground "
    "truth instead, or with both: to change both.",
    "MAP",
    accepts=Texts | Path | Mapping[Any, Any],
    open=parse_class_maps,
    repeatable=True,
)

# Which part of the input is read.
PRED_KEY = Option(
    "The dict key or the table columns that hold the predictions.", "KEY", files_only=True
)
LABEL_KEY = Option(
    "The dict key or the table columns that hold the labels.", "KEY", files_only=True
)
TRUTH_SUFFIX = Option("Read only the ground truth files with this ending.", "TEXT")
PRED_SUFFIX = Option("Read only the predictions with this ending.", "TEXT")
ONLY_IMAGES = Option(
    "Score only the images in this list of ids or file names.",
    "FILE",
    accepts=Any,
    open=source_called("only_images"),
    may_be_empty=True,
    files_only=True,
)
SKIP_IMAGES = Option(
    "Leave out the images in this list, such as the one that evalkit data --save-leaks writes.",
    "FILE",
    accepts=Any,
    open=source_called("skip_images"),
    only_once=True,
    files_only=True,
)
SKIP_UNKNOWN_IMAGES = Option(
    "Leave out predictions on images that the ground truth does not list.", files_only=True
)

# Scores.
SCORE_KIND = Option(
    "How to read the predictions, when evalkit cannot tell from their values. Raw scores, such "
    "as anomaly scores, are used as they are.",
    "KIND",
)
NEGATE_SCORES = Option(
    "Change the sign of every score, where the lowest should win, as with distances. Thresholds "
    "apply after that."
)

# Masks and maps.
RESIZE = Option("Scale the predictions to the size of the ground truth.", heading="Label maps")
BOUNDARY = Option("Score the outlines too, by boundary IoU.", heading="Matching")
BOUNDARY_RATIO = Option(
    "The width of a boundary, as a share of the image's diagonal.",
    "RATIO",
    BOUNDARY.heading,
    parse=_parse_boundary_ratio,
    requires="boundary",
)
