"""A function for each command. Bad input raises `InputError`; a failed gate raises nothing."""

import os
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Unpack

from evalkit.analysis.plan import AnalysisPlan
from evalkit.compute.runtime import Runtime
from evalkit.results import Report
from evalkit.wiring import keywords, values
from evalkit.wiring.argument_types import checked, truth_argument
from evalkit.wiring.keywords import Data, Path
from evalkit.wiring.planning import make_plan
from evalkit.wiring.values import Options

if TYPE_CHECKING:
    from evalkit.analysis.samples import TaskResult


def run(
    task: str, options: Options, evaluate: Callable[[AnalysisPlan, Runtime], "TaskResult"]
) -> Report:
    runtime = Runtime(options.get("device"), options.get("backend"))
    return Report(evaluate(plan_for(task, options), runtime))


def plan_for(task: str, options: Options) -> AnalysisPlan:
    baseline = Report._unwrapped(options.get("baseline"))
    return make_plan({**options, "baseline": baseline}, task, page=bool(options.get("images")))


def classify(
    preds: Data, labels: Data = None, *, truth: Data = None, **options: Unpack[keywords.Classify]
) -> Report:
    """Score logits, probabilities or classes. Leave the truth out if `preds` holds both.

    The predictions come first, unlike in scikit-learn, so it is safest to name both: `preds=` and
    `truth=`, which is another name for `labels`. `preds` may be a list of files.
    """
    from evalkit.wiring.classify import evaluate_examples

    given = checked(options, keywords.Classify)
    predictions = values.sources(preds, "preds", may_be_text=True)
    given["labels_are_named"] = truth is not None
    labels = truth_argument("labels", labels, truth, required=False)
    source = None if labels is None else values.source(labels, "labels")
    return run("classify", given, lambda *how: evaluate_examples(predictions, source, given, *how))


def detect(truth: Data, preds: Data, **options: Unpack[keywords.Detect]) -> Report:
    """Score boxes: files, parsed COCO JSON, or a list with a dict of tensors for each image."""
    from evalkit.wiring.instances import evaluate_detections

    given = checked(options, keywords.Detect)
    sides = values.source(truth, "truth"), values.sources(preds, "preds")
    return run("detect", given, lambda *how: evaluate_detections(*sides, given, *how))


def segment(truth: Data, preds: Data, **options: Unpack[keywords.Segment]) -> Report:
    """Score instance masks, given as for `detect`; or label maps, as folders or tensors."""
    from evalkit.wiring.segment import evaluate_segments

    given = checked(options, keywords.Segment)
    sides = values.source(truth, "truth"), values.sources(preds, "preds")
    return run("segment", given, lambda *how: evaluate_segments(*sides, given, *how))


def speed(model: Any, **options: Unpack[keywords.Speed]) -> Report:
    """Measure a copy of a `torch.nn.Module`; or a model's file, which this runs."""
    from evalkit.wiring.speed import measure_speed

    given = checked(options, keywords.Speed)
    target = values.source(model, "model")
    return run("speed", given, lambda *how: measure_speed(target, given, *how))


def load_report(path: Path, **options: Unpack[keywords.Judging]) -> Report:
    """A saved JSON report, compared or gated anew if the options say so."""
    from evalkit.analysis.samples import TaskResult
    from evalkit.report.storage import read_report

    given = checked(options, keywords.Judging)
    return Report(TaskResult(read_report(os.fspath(path))))._judged(given)
