"""The options of a run that belong to no task: what to do with the results, and where to compute.

`AnalysisPlan` inherits these fields, so an option that is added here reaches the analysis.
"""

import os
from collections.abc import Mapping
from typing import Annotated, Any, Literal

from msgspec import Struct

from evalkit.errors import InputError
from evalkit.io.arguments import as_source
from evalkit.io.source import Source
from evalkit.options.declaration import (
    CHOICE,
    COMMON,
    COMPUTES,
    DETECTIONS,
    DEVICE,
    EXPLAIN,
    GATES,
    PROBABILITIES,
    SAMPLES,
    SCORES,
    Option,
    build,
)
from evalkit.options.values import Path, Texts, texts, words

LEAST_RESAMPLES = 100
MOST_RESAMPLES = 100_000
BETA_LIMIT = 1e100  # its square must be finite


def _parse_beta(value: float, flag: str) -> float:
    if not 0 < value < BETA_LIMIT:
        raise InputError(f"{flag} is {value:g}.", fix="Give a positive number: 2 favours recall.")
    return value


def _parse_rate(value: float, flag: str) -> float:
    if not 0 < value <= 1:
        raise InputError(f"{flag} is {value:g}.", fix="Give a rate, such as 0.95.")
    return value


def _parse_model_name(value: str, flag: str) -> str:
    looks_like_classes = "," in value or (
        os.path.isfile(value) and value.endswith((".txt", ".yaml"))
    )
    if not value.strip() or looks_like_classes:
        fix = "Give the model's name, without commas. Class names go after --names."
        raise InputError(f"{flag} is '{value}'.", fix=fix)
    return value.strip()


def _parse_commit(value: str, flag: str) -> str:
    if not value.strip():
        raise InputError(f"{flag} is empty.", fix="Check the variable that it came from.")
    return value.strip()


def _parse_date(value: str, flag: str) -> str:
    from datetime import datetime

    try:
        datetime.fromisoformat(value)
    except ValueError:
        fix = "Write 2026-03-31 or 2026-03-31T14:05:00Z, as git show -s --format=%cI prints it."
        raise InputError(f"{flag} is '{value}'.", fix=fix) from None
    return value


def _parse_device(value: Any, flag: str) -> str:
    return str(value)  # it may be a torch.device


def _open_baseline(value: Any, flag: str, encoding: str | None) -> Source:
    if isinstance(value, str) and not value:
        raise InputError(f"{flag} is empty.", fix="Check the variable that it came from.")
    return as_source(value, "the baseline", encoding)


def _open_slices(value: Any, flag: str, encoding: str | None) -> Source:
    return as_source(value, "slices", encoding)


class GateOptions(Struct, frozen=True, kw_only=True):
    """The gates as they were typed, and the file that holds more of them."""

    gates: Annotated[
        tuple[str, ...],
        Option(
            "A condition that must hold, such as '{gate}'.",
            "EXPR",
            COMMON,
            accepts=Texts,
            parse=texts,
            flags=("--gate",),
            repeatable=True,
        ),
    ] = ()
    warn: Annotated[
        tuple[str, ...],
        Option(
            "A gate that only warns.", "EXPR", GATES, accepts=Texts, parse=texts, repeatable=True
        ),
    ] = ()
    config: Annotated[
        str | None,
        Option(
            "A TOML file of gates and options, or the word none. By default, the command line "
            "uses the nearest evalkit.toml or pyproject.toml.",
            "FILE",
            GATES,
            accepts=Path,
            only_once=True,
        ),
    ] = None


class ThresholdTargets(Struct, frozen=True, kw_only=True):
    """What to find thresholds for."""

    thresholds: Annotated[
        bool, Option("Find the thresholds with the best F-beta.", heading=EXPLAIN, needs=SCORES)
    ] = False
    beta: Annotated[
        float | None,
        Option(
            "The weight of recall in F-beta.",
            "NUMBER",
            EXPLAIN,
            parse=_parse_beta,
            needs=SCORES,
            requires="thresholds",
        ),
    ] = 1.0
    target_recall: Annotated[
        float | None,
        Option(
            "Find thresholds that give this recall.",
            "RATE",
            EXPLAIN,
            parse=_parse_rate,
            needs=SCORES,
        ),
    ] = None
    target_precision: Annotated[
        float | None,
        Option(
            "Find thresholds that give this precision.",
            "RATE",
            EXPLAIN,
            parse=_parse_rate,
            needs=SCORES,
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


class RunOptions(Struct, frozen=True, kw_only=True):
    """What to do with a task's results, and where to compute them."""

    gate_options: GateOptions = GateOptions()
    baseline: Annotated[
        Source | None,
        Option(
            "An earlier model to compare with: {baseline}.",
            "FILE",
            COMMON,
            accepts=Any,
            open=_open_baseline,
            only_once=True,
            may_be_empty=True,
        ),
    ] = None

    # Several models, or several runs of one.
    models: Annotated[
        bool,
        Option(
            "Each file is a model. Rank them, and recommend the best that passes the gates.",
            heading=CHOICE,
            needs=COMPUTES,
            files_only=True,
        ),
    ] = False
    rank_by: Annotated[
        str | None,
        Option(
            "The metric that ranks the models, by its name in the report. Add [CLASS] for one "
            "class's metric. Default: the task's main metric.",
            "METRIC",
            CHOICE,
            needs=COMPUTES,
            requires="models",
            files_only=True,
        ),
    ] = None
    runs: Annotated[
        bool,
        Option(
            "Each file of predictions is a fold or a seed. Show their mean and standard deviation.",
            heading=CHOICE,
            needs=SAMPLES,
            files_only=True,
        ),
    ] = False
    folds: Annotated[
        bool,
        Option(
            "Like --runs, but each fold has its own ground truth. Repeat both arguments for each "
            "fold.",
            heading=CHOICE,
            needs=SAMPLES,
            files_only=True,
        ),
    ] = False
    name: Annotated[
        str | None,
        Option(
            "The model's name. evalkit compare joins the reports that have the same name.",
            "NAME",
            CHOICE,
            parse=_parse_model_name,
        ),
    ] = None
    commit: Annotated[
        str | None,
        Option(
            "The commit that was evaluated. It labels the run in evalkit history.",
            "TEXT",
            GATES,
            parse=_parse_commit,
        ),
    ] = None
    date: Annotated[
        str | None,
        Option(
            "The run's date, as 2026-03-31 or with a time. It orders the runs in evalkit history.",
            "DATE",
            GATES,
            parse=_parse_date,
        ),
    ] = None

    # Explaining the results.
    errors: Annotated[
        bool,
        Option(
            "Show where the model fails, and its worst {samples}.", heading=COMMON, needs=SAMPLES
        ),
    ] = False
    all_suspects: Annotated[
        bool,
        Option(
            "List every suspect label and every missed object, as --errors-csv does, and not only "
            "the first 1,000.",
            flags=(),
            needs=SAMPLES,
            requires="errors",
        ),
    ] = False
    slices: Annotated[
        Source | None,
        Option(
            "Show metrics for each group in this table of {samples}.",
            "FILE",
            EXPLAIN,
            accepts=Any,
            open=_open_slices,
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
            accepts=Texts,
            parse=words,
            repeatable=True,
            needs=SAMPLES,
        ),
    ] = ()
    threshold_options: ThresholdTargets = ThresholdTargets()
    calibration: Annotated[
        bool,
        Option(
            "Show how well the scores match how often the model is right.",
            heading=EXPLAIN,
            needs=PROBABILITIES,
        ),
    ] = False
    images: Annotated[
        str | None,
        Option(
            "The folder of images, for the gallery in the HTML report.",
            "FOLDER",
            EXPLAIN,
            accepts=Path,
            needs=SAMPLES,
        ),
    ] = None
    gallery: Annotated[
        bool,
        Option(
            "Like --images, where the ground truth says where its pictures are, as a data.yaml or "
            "a folder for each class does.",
            heading=EXPLAIN,
            needs=SAMPLES,
            files_only=True,
        ),
    ] = False

    # Uncertainty.
    intervals: Annotated[
        bool, Option("Add 95% confidence intervals.", heading=GATES, needs=SAMPLES)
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

    # Reading the input.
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
            accepts=Texts,
            parse=words,
            repeatable=True,
        ),
    ] = ()

    # Where to compute.
    device: Annotated[
        str | None,
        Option(
            "Where to compute: auto, {devices}. The default is EVALKIT_DEVICE, or else auto, "
            "which uses a GPU if there is one.",
            "NAME",
            DEVICE,
            accepts=Any,
            parse=_parse_device,
            needs=COMPUTES,
        ),
    ] = None
    backend: Annotated[
        Literal["auto", "numpy", "torch"],
        Option("The array library.", "NAME", DEVICE, needs=SAMPLES),
    ] = "auto"


def run_options(given: Mapping[str, Any]) -> RunOptions:
    """Make the options of a run from the given values, and refuse any that do not go together."""
    options = build(RunOptions, given)
    if options.models and (options.runs or options.folds):
        problem = "the files are either several models or several runs of one."
        fix = "Save each model's --runs with -o, and rank the reports with evalkit compare."
        raise InputError(problem, fix=fix)
    if options.models and options.name:
        raise InputError("--name is for one model.", fix="Name each of several as NAME=FILE.")
    ranks_without_tests = options.models and options.resamples == 0
    if not (ranks_without_tests or LEAST_RESAMPLES <= options.resamples <= MOST_RESAMPLES):
        raise InputError(f"--resamples is from {LEAST_RESAMPLES} to {MOST_RESAMPLES:,}.")
    fp_per_image = options.threshold_options.target_fp_per_image
    if fp_per_image is not None and not fp_per_image >= 0:  # this refuses NaN too
        raise InputError("--target-fp-per-image must be 0 or more.")
    return options
