"""`evalkit classify`."""

from enum import StrEnum
from typing import Annotated

from evalkit.cli import gate_options as gating
from evalkit.cli import options as shared
from evalkit.cli.options import argument, option
from evalkit.cli.run import run
from evalkit.core.errors import InputError
from evalkit.core.report import Report
from evalkit.core.runtime import Runtime

EXAMPLES = """Examples:

evalkit classify preds.pt labels.pt --names ok,scratch,crack

evalkit classify preds.npy labels.npy --threshold 0.3 --beta 2

evalkit classify new.pt labels.pt --baseline old.pt --gate 'f1[*] not worse'"""


class Scores(StrEnum):
    logits = "logits"
    probabilities = "probabilities"
    indices = "indices"


def command(
    preds: Annotated[
        str, argument("PREDS", "Logits, probabilities or classes: .pt, .npy, CSV, JSON, Parquet...")
    ],
    labels: Annotated[
        str | None,
        argument("[LABELS]", "Classes or 0/1 rows. Leave out if PREDS holds both."),
    ] = None,
    names: Annotated[
        str | None,
        option(
            "Metrics",
            shared.NAMES_HELP,
            "--names",
            metavar="NAMES",
        ),
    ] = None,
    threshold: Annotated[
        list[str] | None,
        option(
            "Metrics",
            "The probability from which a class is predicted (0.5): VALUE, or CLASS=VALUE. "
            "Repeatable.",
            metavar="VALUE",
        ),
    ] = None,
    beta: Annotated[
        float, option("Metrics", "The weight of recall in F-beta (1).", metavar="NUMBER")
    ] = 1.0,
    top_k: Annotated[
        str | None,
        option("Metrics", "Top-k accuracies to add to top-5, such as 2,3.", metavar="K,..."),
    ] = None,
    positive: Annotated[
        str | None, option("Metrics", "The positive class of a binary task (1).", metavar="CLASS")
    ] = None,
    ignore_index: Annotated[
        int | None, option("Metrics", "Leave out the rows with this label.", metavar="LABEL")
    ] = None,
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
    multilabel: Annotated[
        bool,
        option(
            "Input",
            "Each column is its own yes or no, even if labels look one-hot.",
            "--multilabel",
        ),
    ] = False,
    scores: Annotated[
        Scores | None,
        option(
            "Input",
            "Read PREDS as logits, probabilities or indices. By default the values decide.",
            metavar="KIND",
        ),
    ] = None,
    labels_file: Annotated[
        str | None, option("Input", "The same as LABELS.", "--labels", metavar="FILE")
    ] = None,
    pred_key: Annotated[
        str | None,
        option("Input", shared.PRED_KEY_HELP, metavar="KEY"),
    ] = None,
    label_key: Annotated[str | None, option("Input", shared.LABEL_KEY_HELP, metavar="KEY")] = None,
    id_key: Annotated[
        str | None, option("Input", "The column to join the two files on.", metavar="KEY")
    ] = None,
    strict: shared.StrictOption = False,
    allow: shared.AllowOption = None,
    device: shared.DeviceOption = "auto",
    backend: shared.BackendOption = shared.Library.auto,
) -> None:
    """Score a classifier: binary, multi-class or multi-label."""
    given = dict(locals())

    def evaluate(runtime: Runtime) -> Report:
        from evalkit.api.classify import classify
        from evalkit.readers.examples import Reading
        from evalkit.tasks.classification.options import ClassifyOptions

        if labels and labels_file:
            raise InputError("the labels are given twice.", fix="Give LABELS or --labels.")
        overall, by_class = _thresholds(threshold or [])
        options = ClassifyOptions(
            multilabel=multilabel,
            scores=scores.value if scores else None,
            beta=beta,
            top_k=() if top_k is None else shared.whole_numbers(top_k, "--top-k"),
            threshold=overall,
            class_thresholds=by_class,
            ignore_index=ignore_index,
            positive=positive,
        )
        reading = Reading(
            names=names,
            pred_key=pred_key,
            label_key=label_key,
            id_key=id_key,
            multilabel=multilabel,
            positive=positive,
        )
        return classify(
            preds, labels or labels_file, reading, options, gating.plan(given, "classify"), runtime
        )

    run(given, [preds, labels, labels_file, names], evaluate)


def _thresholds(texts: list[str]) -> tuple[float | None, dict[str, float]]:
    values: dict[str, float] = {}
    for text in texts:
        # Commas part thresholds only where each part has its own '=': a name may hold commas.
        several = all("=" in part for part in text.split(","))
        for part in text.split(",") if several else [text]:
            name, _, value = part.rpartition("=")
            if name.strip() in values:
                raise InputError(f"--threshold is given twice for {name or 'all classes'}.")
            values[name.strip()] = shared.number(value, "--threshold")
    return values.pop("", None), values
