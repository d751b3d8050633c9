"""Comparing two classifiers, as a task. It takes whatever the other tasks of `diff` do not."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from evalkit.compute.runtime import Runtime
from evalkit.io.source import Source
from evalkit.tasks.base import Usage
from evalkit.tasks.classification.diff.options import ClassifierDiffOptions
from evalkit.tasks.diffing import DiffTask, alone_on_cpu

if TYPE_CHECKING:
    from evalkit.analysis.agreement.outcomes import AgreementOutcomes


class ClassifierDiffTask(DiffTask[ClassifierDiffOptions]):
    """Two models agree on an example if they give it the same class, or the same set of them."""

    name = "classifiers"
    switch = "classifiers"
    options = ClassifierDiffOptions
    usage = Usage(
        verb="Measure",
        summary="how far two models agree, without labels",
        argument_names=("REFERENCE", "OTHER..."),
        truth="The predictions of the model to agree with, such as the original. Give any file "
        "that classify, detect or segment reads as predictions",
        predictions="The predictions of the other model, such as its export, on the same samples",
        examples=[
            "diff original.csv exported.csv --gate 'agreement >= 0.99'",
            "diff original.json exported.json --images val/ -o diff.html",
            "diff original.pt fp16.pt int8.pt --models",
        ],
        terms={"gate": "agreement >= 0.99", "samples": "examples or images"},
    )

    def compare(
        self,
        reference: Source,
        others: list[list[Source]],
        options: ClassifierDiffOptions,
        runtime: Runtime,
    ) -> Iterator["AgreementOutcomes"]:
        from evalkit.tasks.classification.diff.compare import compare_classifiers
        from evalkit.tasks.classification.diff.reading import read_outputs

        runtime = alone_on_cpu(runtime)
        for reference_outputs, other_outputs in read_outputs(reference, others, options):
            yield compare_classifiers(reference_outputs, other_outputs, options, runtime)


TASKS = [ClassifierDiffTask()]
