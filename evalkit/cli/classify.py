"""`evalkit classify`."""

from typing import TYPE_CHECKING, Any

from evalkit.cli import options as shared
from evalkit.cli.options import COMMON, INPUT, argument, option, switch, takes
from evalkit.cli.run import Planner, run
from evalkit.compute.runtime import Runtime
from evalkit.wiring.values import sources

if TYPE_CHECKING:
    from evalkit.analysis.samples import TaskResult

EXAMPLES = """Examples:

evalkit classify preds.pt labels.pt --names ok,scratch,crack

evalkit classify preds.npy labels.npy --target-recall 0.95 -o report.html

evalkit classify new.pt labels.pt --baseline old.pt --gate 'f1[*] not worse'"""
METRICS = "Metrics"


class Files:
    files: list[str] = argument(
        "PREDS [LABELS]",
        "Logits, probabilities or classes, then the labels: .pt, .npy, CSV, JSON, Parquet... "
        "Several PREDS each hold both, or take --labels.",
    )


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
    labels: str | None = option(
        INPUT, "The labels, after several PREDS.", "--labels", metavar="FILE"
    )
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
def command(files: list[str], labels: str | None, **given: Any) -> None:
    """Score a classifier: binary, multi-class or multi-label."""

    def evaluate(plan: Planner, runtime: Runtime) -> "TaskResult":
        from evalkit.wiring.classify import evaluate_examples

        named = files[:1] + [file for file in files[1:] if file]  # an unset "$LABELS" is none
        preds, truth = (
            (named[:1], named[1]) if len(named) == 2 and not labels else (named, labels or None)
        )
        options = given | {"labels_are_named": bool(labels)}
        return evaluate_examples(sources(preds, "PREDS"), truth, options, plan("classify"), runtime)

    run(given, [*files, labels], evaluate)
