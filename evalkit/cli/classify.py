"""`evalkit classify`."""

from typing import TYPE_CHECKING, Any

import typer

from evalkit.cli import options as shared
from evalkit.cli.options import COMMON, INPUT, argument, option, switch, takes
from evalkit.cli.run import plan_of, run
from evalkit.core.errors import InputError
from evalkit.core.runtime import Runtime

if TYPE_CHECKING:
    from evalkit.core.evidence import Evaluated

EXAMPLES = """Examples:

evalkit classify preds.pt labels.pt --names ok,scratch,crack

evalkit classify preds.npy labels.npy --target-recall 0.95 -o report.html

evalkit classify new.pt labels.pt --baseline old.pt --gate 'f1[*] not worse'"""
METRICS = "Metrics"


class Files:
    preds: str = argument(
        "PREDS", "Logits, probabilities or classes: .pt, .npy, CSV, JSON, Parquet..."
    )
    second: str | None = typer.Argument(None, metavar="[LABELS]")


class Metrics:
    threshold: list[str] | None = option(
        COMMON,
        "The probability from which a class is predicted (0.5): VALUE, or CLASS=VALUE. Repeatable.",
        metavar="VALUE",
    )
    top_k: str | None = option(
        METRICS, "Top-k accuracies to add to top-5, such as 2,3.", metavar="K,..."
    )
    positive: str | None = option(
        METRICS, "The positive class of a binary task (1).", metavar="CLASS"
    )
    ignore_index: int | None = option(
        METRICS, "Leave out the rows with this label.", metavar="LABEL"
    )


class Reading:
    labels: str | None = option(INPUT, "The same as LABELS.", "--labels", metavar="FILE")
    multilabel: bool = switch(
        INPUT, "Each column is its own yes or no, even if labels look one-hot.", "--multilabel"
    )
    scores: str | None = option(
        INPUT,
        "Read PREDS as logits, probabilities or indices. By default the values decide.",
        metavar="KIND",
    )
    id_key: str | None = option(INPUT, "The column to join the two files on.", metavar="KEY")


@takes(
    *(Files, shared.Common, shared.Errors, shared.Names, Metrics, shared.Explaining),
    *(shared.Gating, shared.Resampling, shared.Output, shared.ClassOutput),
    *(Reading, shared.Keys, shared.Strictness, shared.Device),
)
def command(preds: str, second: str | None, labels: str | None, **given: Any) -> None:
    """Score a classifier: binary, multi-class or multi-label."""

    def evaluate(runtime: Runtime) -> "Evaluated":
        from evalkit.api.classify import classify

        if labels and second:
            raise InputError("the labels are given twice.", fix="Give LABELS or --labels.")
        return classify(preds, labels or second, given, plan_of(given, "classify"), runtime)

    run(given, [preds, second, labels], evaluate)
