"""Binary, multi-class and multi-label classification, as a task."""

from collections.abc import Generator
from typing import TYPE_CHECKING

from evalkit.compute.runtime import Runtime
from evalkit.io.source import Source
from evalkit.options.declaration import CLASSES, COMPUTES, PROBABILITIES, SAMPLES, SCORES
from evalkit.tasks.base import Inputs, Outline, Task, Usage
from evalkit.tasks.classification.options import ClassifyOptions

if TYPE_CHECKING:
    from evalkit.analysis.result import TaskResult
    from evalkit.tasks.classification.data import ClassificationData


class ClassificationTask(Task[ClassifyOptions, "ClassificationData"]):
    """The task behind `evalkit classify`."""

    command = "classify"
    name = "classification"
    options = ClassifyOptions
    traits = frozenset({COMPUTES, SAMPLES, CLASSES, SCORES, PROBABILITIES})
    usage = Usage(
        summary="a classifier: binary, multi-class or multi-label",
        truth="",
        predictions="The predictions (logits, probabilities or classes), then the true labels, "
        "as .pt, .npy, CSV, JSON, Parquet or .xlsx. The labels can also be a folder with a "
        "subfolder for each class. Leave LABELS out if PREDS holds both",
        examples=[
            "classify preds.pt labels.pt --names ok,scratch,crack",
            "classify preds.npy labels.npy --target-recall 0.95 -o report.html",
            "classify new.pt labels.pt --baseline old.pt --gate 'f1[*] not worse'",
        ],
        terms={"gate": "recall[*] >= 0.9", "samples": "examples"},
        predictions_first=True,
    )

    def picture_folder(self, truth: Source, options: ClassifyOptions) -> str | None:
        return truth.path if truth.kind == "folder" else None

    def models_in(self, inputs: Inputs, options: ClassifyOptions) -> tuple[Inputs, ClassifyOptions]:
        from evalkit.tasks.classification.load.model_columns import models_in_table

        return models_in_table(inputs, options)

    def read(
        self, inputs: Inputs, options: ClassifyOptions, runtime: Runtime
    ) -> Generator["ClassificationData", None, None]:
        from evalkit.tasks.classification.data import interpret
        from evalkit.tasks.classification.load.examples import read_examples

        return (
            interpret(examples, options, runtime.ranks)
            for examples in read_examples(inputs, options, runtime)
        )

    def outline(
        self, data: "ClassificationData | None", options: ClassifyOptions
    ) -> Outline | None:
        from evalkit.tasks.classification.metrics import class_metrics, overall_metrics

        if data is None:  # the metrics depend on whether the task is binary or multi-label
            return None
        overall = overall_metrics(data.kind, data.positive, options)
        return Outline(overall, class_metrics(options), data.classes)

    def evaluate(
        self, data: "ClassificationData", options: ClassifyOptions, runtime: Runtime
    ) -> "TaskResult":
        from evalkit.tasks.classification.evaluate import evaluate

        return evaluate(runtime.xp, data, options, runtime)


CLASSIFICATION = ClassificationTask()
TASKS = [CLASSIFICATION]
