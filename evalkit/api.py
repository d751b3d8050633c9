"""A function for each command. Bad input raises `InputError`; a failed gate raises nothing."""

import os
from collections.abc import Callable
from typing import Any

from evalkit.compute.runtime import Runtime
from evalkit.io.files import remembering_pipes
from evalkit.io.sources import as_source, as_sources
from evalkit.job import choose_task, make_job
from evalkit.keywords import Function, truth_argument, with_keywords
from evalkit.option_values import Path
from evalkit.options import given_values
from evalkit.pipeline import Finished, run
from evalkit.report.storage import read_report
from evalkit.results import Report
from evalkit.shared_options import JUDGING_OPTIONS, SAVED_REPORT_TERMS
from evalkit.tasks.base import Inputs, help_terms, options_of, tasks_of


def _command(name: str) -> Callable[[Function], Function]:
    tasks = tasks_of(name)
    return with_keywords(options_of(tasks), help_terms(tasks))


@remembering_pipes()
def _run(command: str, inputs: Inputs, keywords: dict[str, Any]) -> Report:
    tasks = tasks_of(command)
    given = given_values(Report._unwrapping_baseline(keywords), options_of(tasks))
    job = make_job(choose_task(tasks, inputs.truth, given), inputs, given)
    return Report(run(job, Runtime(job.shared.device, job.shared.backend)))


@_command("classify")
def classify(preds: Any, labels: Any = None, *, truth: Any = None, **keywords: Any) -> Report:
    """Score logits, probabilities or classes. Leave the truth out if `preds` holds both.

    The predictions come first, unlike in scikit-learn, so it is safest to name both: `preds=` and
    `truth=`, which is another name for `labels`. `preds` may be a list of files.
    """
    labels = truth_argument("labels", labels, truth, required=False)
    source = None if labels is None else as_source(labels, "labels")
    models = [as_sources(preds, "preds", may_be_text=True)]
    return _run("classify", Inputs(source, models, truth_is_named=truth is not None), keywords)


@_command("detect")
def detect(truth: Any, preds: Any, **keywords: Any) -> Report:
    """Score boxes: files, parsed COCO JSON, or a list with a dict of tensors for each image."""
    return _run("detect", Inputs(as_source(truth, "truth"), [as_sources(preds, "preds")]), keywords)


@_command("segment")
def segment(truth: Any, preds: Any, **keywords: Any) -> Report:
    """Score instance masks, given as for `detect`; or label maps, as folders or tensors."""
    return _run(
        "segment", Inputs(as_source(truth, "truth"), [as_sources(preds, "preds")]), keywords
    )


@_command("speed")
def speed(model: Any, **keywords: Any) -> Report:
    """Measure a copy of a `torch.nn.Module`; or a model's file, which this runs."""
    return _run("speed", Inputs(None, [[as_source(model, "model")]]), keywords)


@with_keywords(JUDGING_OPTIONS, SAVED_REPORT_TERMS)
@remembering_pipes()
def load_report(path: Path, **keywords: Any) -> Report:
    """Open a saved JSON report, and compare or gate it again if the keywords say so."""
    return Report(Finished(read_report(os.fspath(path))))._judged(keywords)
