"""The options that several tasks have."""

import math
import os
from collections.abc import Callable, Mapping, Sequence
from typing import Annotated, Any, Literal

from msgspec import Struct
from msgspec.structs import replace

from evalkit.errors import InputError
from evalkit.io.arguments import as_names, as_source
from evalkit.io.classes.mapping import parse_class_maps
from evalkit.io.classes.presets import PRESETS
from evalkit.io.source import Source
from evalkit.options.declaration import (
    CHOICE,
    COMMON,
    COMPUTES,
    DETECTIONS,
    DEVICE,
    EXPLAIN,
    GATES,
    INPUT,
    PROBABILITIES,
    SAMPLES,
    SCORES,
    Option,
    declared_options,
)
from evalkit.options.values import Path, Texts, texts, words

Names = str | Sequence[str] | Mapping[int, str]
LEAST_RESAMPLES, MOST_RESAMPLES = 100, 100_000


def _beta(value: float, flag: str) -> float:
    if not 0 < value < 1e100:
        raise InputError(f"{flag} is {value:g}.", fix="Give a positive number: 2 favours recall.")
    return value


def _rate(value: float, flag: str) -> float:
    if not 0 < value <= 1:
        raise InputError(f"{flag} is {value:g}.", fix="Give a rate, such as 0.95.")
    return value


def _ratio(value: float, flag: str) -> float:
    if not 0 < value <= 1:
        raise InputError(f"{flag} is {value:g}.", fix="COCO's is 0.02, and Cityscapes' 0.005.")
    return value


def check_threshold(value: float | None, is_raw: bool) -> None:
    if value is None or (math.isfinite(value) if is_raw else 0 <= value <= 1):
        return
    fix = (
        "It is a probability from 0 to 1, also when the file holds logits. For scores in other "
        "units, pass --scores raw."
    )
    raise InputError(f"--threshold is {value:g}.", fix="Give a finite number." if is_raw else fix)


def _baseline(value: Any, flag: str, encoding: str | None) -> Source:
    if isinstance(value, str) and not value:
        raise InputError(f"{flag} is empty.", fix="Check the variable that it came from.")
    return as_source(value, "the baseline", encoding)


def source_called(name: str) -> Callable[[Any, str, str | None], Source]:
    """The `open` of an option that takes a file, or data that messages will call `name`."""
    return lambda value, flag, encoding: as_source(value, name, encoding)


def _name(value: str, flag: str) -> str:
    if (
        not value.strip()
        or "," in value
        or (os.path.isfile(value) and value.endswith((".txt", ".yaml")))
    ):
        fix = "Give the model's name, without commas. Class names go after --names."
        raise InputError(f"{flag} is '{value}'.", fix=fix)
    return value.strip()


def _several(help: str, needs: str) -> Option:
    return Option(help, "", CHOICE, needs=needs, files_only=True)


RANK_BY = Option(
    "The metric that ranks the models, by its name in the report. Add [CLASS] for one class's "
    "metric. Default: the task's main metric.",
    "METRIC",
    CHOICE,
    files_only=True,
)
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
ONLY_IMAGES = Option(
    "Score only the images in this list of ids or file names.",
    "FILE",
    accepts=Any,
    open=source_called("only_images"),
    may_be_empty=True,
    files_only=True,
)
BETA = Option("The weight of recall in F-beta.", "NUMBER", EXPLAIN, parse=_beta)
IMAGES = Option(
    "The folder of images, for the gallery in the HTML report.", "FOLDER", EXPLAIN, accepts=Path
)
RESIZE = Option("Scale the predictions to the size of the ground truth.", heading="Label maps")
PRED_KEY = Option(
    "The dict key or the table columns that hold the predictions.", "KEY", files_only=True
)
LABEL_KEY = Option(
    "The dict key or the table columns that hold the labels.", "KEY", files_only=True
)
BOUNDARY = Option("Score the outlines too, by boundary IoU.", heading="Matching")
BOUNDARY_RATIO = Option(
    "The width of a boundary, as a share of the image's diagonal.",
    "RATIO",
    BOUNDARY.heading,
    parse=_ratio,
    requires="boundary",
)
USUAL_BOUNDARY_RATIO = 0.02
SCORE_KIND = Option(
    "How to read the predictions, when evalkit cannot tell from their values. Raw scores, such "
    "as anomaly scores, are used as they are.",
    "KIND",
)
NEGATE_SCORES = Option(
    "Change the sign of every score, where the lowest should win, as with distances. Thresholds "
    "apply after that."
)
TRUTH_SUFFIX = Option("Read only the ground truth files with this ending.", "TEXT")
PRED_SUFFIX = Option("Read only the predictions with this ending.", "TEXT")
SKIP_UNKNOWN_IMAGES = Option(
    "Leave out predictions on images that the ground truth does not list.", files_only=True
)


class SharedOptions(Struct, frozen=True, kw_only=True):
    """What to do with a task's results, and where to compute them."""

    gates: Annotated[
        tuple[str, ...],
        Option(
            "A condition that must hold, such as '{gate}'.",
            "EXPR",
            COMMON,
            Texts,
            texts,
            flags=("--gate",),
            repeatable=True,
        ),
    ] = ()
    baseline: Annotated[
        Source | None,
        Option(
            "An earlier model to compare with: {baseline}.",
            "FILE",
            COMMON,
            Any,
            open=_baseline,
            only_once=True,
            may_be_empty=True,
        ),
    ] = None
    models: Annotated[
        bool,
        _several(
            "Each file is a model. Rank them, and recommend the best that passes the gates.",
            COMPUTES,
        ),
    ] = False
    rank_by: Annotated[str | None, replace(RANK_BY, needs=COMPUTES, requires="models")] = None
    runs: Annotated[
        bool,
        _several(
            "Each file of predictions is a fold or a seed. Show their mean and standard deviation.",
            SAMPLES,
        ),
    ] = False
    folds: Annotated[
        bool,
        _several(
            "Like --runs, but each fold has its own ground truth. Repeat both arguments for each "
            "fold.",
            SAMPLES,
        ),
    ] = False
    name: Annotated[
        str | None,
        Option(
            "The model's name. evalkit compare joins the reports that have the same name.",
            "NAME",
            CHOICE,
            parse=_name,
        ),
    ] = None
    errors: Annotated[
        bool,
        Option("Show where the model fails, and its worst {samples}.", "", COMMON, needs=SAMPLES),
    ] = False
    slices: Annotated[
        Source | None,
        Option(
            "Show metrics for each group in this table of {samples}.",
            "FILE",
            EXPLAIN,
            Any,
            open=source_called("slices"),
            only_once=True,
            may_be_empty=True,
            needs=SAMPLES,
        ),
    ] = None
    slice_by: Annotated[
        tuple[str, ...],
        Option(
            "Slice by these columns only. Without --slices, they are taken from the input's own "
            "table.",
            "A,B,...",
            EXPLAIN,
            Texts,
            words,
            repeatable=True,
            needs=SAMPLES,
        ),
    ] = ()
    thresholds: Annotated[
        bool, Option("Find the thresholds with the best F-beta.", "", EXPLAIN, needs=SCORES)
    ] = False
    beta: Annotated[float, replace(BETA, needs=SCORES, requires="thresholds")] = 1.0
    target_recall: Annotated[
        float | None,
        Option(
            "Find thresholds that give this recall.", "RATE", EXPLAIN, parse=_rate, needs=SCORES
        ),
    ] = None
    target_precision: Annotated[
        float | None,
        Option(
            "Find thresholds that give this precision.", "RATE", EXPLAIN, parse=_rate, needs=SCORES
        ),
    ] = None
    target_fp_per_image: Annotated[
        float | None,
        Option(
            "Find thresholds that give at most N false positives per image.",
            "N",
            EXPLAIN,
            needs=DETECTIONS,
        ),
    ] = None
    calibration: Annotated[
        bool,
        Option(
            "Show how well the scores match how often the model is right.",
            "",
            EXPLAIN,
            needs=PROBABILITIES,
        ),
    ] = False
    images: Annotated[str | None, replace(IMAGES, needs=SAMPLES)] = None
    warn: Annotated[
        tuple[str, ...],
        Option("A gate that only warns.", "EXPR", GATES, Texts, texts, repeatable=True),
    ] = ()
    config: Annotated[
        str | None,
        Option(
            "A TOML file of gates, or the word none. By default, the command line uses the "
            "nearest evalkit.toml or pyproject.toml.",
            "FILE",
            GATES,
            Path,
            only_once=True,
        ),
    ] = None
    intervals: Annotated[
        bool, Option("Add 95% confidence intervals.", "", GATES, needs=SAMPLES)
    ] = False
    groups: Annotated[
        str | None,
        Option(
            "The column that groups related {samples}, such as those of one patient or video. "
            "Intervals and tests then resample whole groups. It is a column of --slices or of "
            "the input's own table. The word none says that they are independent.",
            "COLUMN",
            GATES,
            needs=SAMPLES,
        ),
    ] = None
    resamples: Annotated[
        int,
        Option(
            "The number of bootstrap resamples. With --models, 0 ranks the models without tests.",
            "N",
            GATES,
            needs=SAMPLES,
        ),
    ] = 1000
    encoding: Annotated[
        str | None,
        Option(
            "The encoding of the text files, such as cp1252. Default: UTF-8 or UTF-16.",
            "NAME",
            needs=SAMPLES,
            files_only=True,
        ),
    ] = None
    strict: Annotated[
        bool, Option("Also refuse the notes that may point to a mistake, such as no detections.")
    ] = False
    allow: Annotated[
        tuple[str, ...],
        Option(
            "Go on in spite of the check with this code, which would refuse the input.",
            "CODE",
            INPUT,
            Texts,
            words,
            repeatable=True,
        ),
    ] = ()
    device: Annotated[
        str | None,
        Option(
            "Where to compute: auto, {devices}. The default is EVALKIT_DEVICE, or else auto, "
            "which uses a GPU if there is one.",
            "NAME",
            DEVICE,
            Any,
            lambda value, flag: str(value),
            needs=COMPUTES,
        ),
    ] = None
    backend: Annotated[
        Literal["auto", "numpy", "torch"],
        Option("The array library.", "NAME", DEVICE, needs=SAMPLES),
    ] = "auto"

    def __post_init__(self) -> None:
        if self.models and (self.runs or self.folds):
            problem = "the files are either several models or several runs of one."
            fix = "Save each model's --runs with -o, and rank the reports with evalkit compare."
            raise InputError(problem, fix=fix)
        if self.models and self.name:
            raise InputError("--name is for one model.", fix="Name each of several as NAME=FILE.")
        only_ranks = self.models and not self.resamples
        if not (only_ranks or LEAST_RESAMPLES <= self.resamples <= MOST_RESAMPLES):
            raise InputError(f"--resamples is from {LEAST_RESAMPLES} to {MOST_RESAMPLES:,}.")
        if self.target_fp_per_image is not None and not self.target_fp_per_image >= 0:
            raise InputError("--target-fp-per-image must be 0 or more.")


# For a saved report, which is judged again but not computed.
JUDGING_OPTIONS = declared_options([SharedOptions], ())
SAVED_REPORT_TERMS = {
    "gate": "map >= baseline - 0.01",
    "baseline": "its saved report",
}


COMPARING_OPTIONS = {"rank_by": replace(RANK_BY, keyword="rank_by", accepts=str)} | {
    keyword: option
    for keyword, option in JUDGING_OPTIONS.items()
    if keyword not in ("baseline", "name")
}
COMPARING_TERMS = {"gate": "latency_p95_ms <= 20"}
