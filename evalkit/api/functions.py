"""A function for each command. Bad input raises `InputError`; a failed gate raises nothing."""

import os
from collections.abc import Callable
from typing import Any

from evalkit.api import trainer_inputs
from evalkit.api.keywords import Function, with_keywords
from evalkit.api.report import Report, named_reports
from evalkit.compute.runtime import Runtime
from evalkit.io.arguments import paths_of
from evalkit.io.source import Source
from evalkit.options.declaration import given_encoding, given_values
from evalkit.options.saved import (
    COMPARING_OPTIONS,
    COMPARING_TERMS,
    JUDGING_OPTIONS,
    JUDGING_TERMS,
)
from evalkit.options.values import Path
from evalkit.pipeline.configuration import load_configuration, with_configured
from evalkit.pipeline.given_models import explaining_models
from evalkit.pipeline.job import (
    choose_task,
    comparison_plan,
    gather_inputs,
    gather_splits,
    make_job,
)
from evalkit.pipeline.run import run
from evalkit.pipeline.steps import Finished
from evalkit.render.files import write_all
from evalkit.report.storage import read_report
from evalkit.tasks.base import help_terms, options_of, tasks_of


def _command(name: str) -> Callable[[Function], Function]:
    tasks = tasks_of(name)
    return with_keywords(options_of(tasks), help_terms(tasks))


def _run(
    command: str,
    truth: Any,
    preds: Any,
    keywords: dict[str, Any],
    truth_is_named: bool = False,
    **gathering: Any,
) -> Report:
    """Run a command on its two arguments. `gathering` is passed on to `gather_inputs`."""
    tasks = tasks_of(command)
    given = given_values(Report._with_baseline_data(keywords), options_of(tasks))
    config = load_configuration(command, given)
    given = with_configured(given, config, options_of(tasks))
    inputs = gather_inputs(truth, preds, given, **gathering)
    if truth is None and config.truth and paths_of(inputs.pred_sources):
        inputs = inputs._replace(truth=Source(config.truth, given_encoding(given)))
        truth_is_named = True
    if truth_is_named:
        inputs = inputs._replace(truth_is_named=True)
    with explaining_models(command, inputs):
        task = choose_task(tasks, inputs.truth, given)
        job = make_job(task, inputs, given, config)
        finished = run(job, Runtime(job.plan.device, job.plan.backend))
    return Report._with_python_warnings(finished)


def _required(truth: Any) -> Any:
    if truth is None:
        raise TypeError("missing the argument 'truth'")
    return truth


@_command("classify")
def classify(
    preds: Any, *second: Any, labels: Any = None, truth: Any = None, **keywords: Any
) -> Report:
    """Score logits, probabilities or classes. Leave the truth out if `preds` holds both.

    The predictions come first and the truth second, unlike in scikit-learn. So it is safest to name
    both: `preds=`, and `truth=` or `labels=`. `preds` may be a list of files. With `models` or
    `runs`, here and in the other functions, it is a list or a dict by name.

    An `EvalPrediction` or `PredictionOutput` of Hugging Face holds both, and -100 is left out.
    """
    truths = [value for value in (*second, labels, truth) if value is not None]
    if len(truths) > 1:
        raise TypeError("the ground truth is given twice")
    is_named = labels is not None or truth is not None
    truth = truths[0] if truths else None
    preds, keywords = trainer_inputs.unwrapped(preds, truth, keywords)
    return _run("classify", truth, preds, keywords, is_named, truth_noun="labels", may_be_text=True)


@_command("detect")
def detect(truth: Any, preds: Any, **keywords: Any) -> Report:
    """Score boxes: files, parsed COCO JSON, or a list with a dict of tensors for each image."""
    return _run("detect", _required(truth), preds, keywords)


@_command("segment")
def segment(truth: Any, preds: Any, **keywords: Any) -> Report:
    """Score instance masks, given as for `detect`; or label maps, as folders or tensors."""
    return _run("segment", _required(truth), preds, keywords)


@_command("anomaly")
def anomaly(truth: Any, preds: Any, **keywords: Any) -> Report:
    """Score anomaly maps against masks of defects, given as folders or tensors."""
    return _run("anomaly", _required(truth), preds, keywords)


@_command("diff")
def diff(reference: Any, other: Any, **keywords: Any) -> Report:
    """Measure how far two models agree on the same samples, without labels.

    Give each side as `classify`, `detect` or `segment` takes predictions.
    """
    if reference is None:
        raise TypeError("missing the argument 'reference'")
    return _run(
        "diff", reference, other, keywords, noun="other", truth_noun="reference", may_be_text=True
    )


@_command("data")
def data(dataset: Any, **keywords: Any) -> Report:
    """Check a data set for leaks, duplicates, faulty labels and rare classes.

    Give a data.yaml, a folder of splits, or a dict with the ground truth of each split.
    """
    (task,) = tasks_of("data")
    given = given_values(Report._with_baseline_data(keywords), task.declared_options())
    config = load_configuration(task.command, given)
    given = with_configured(given, config, task.declared_options())
    job = make_job(task, gather_splits(dataset, given), given, config, page=True)
    finished = run(job, Runtime())
    write_all(finished.files.items())
    return Report._with_python_warnings(finished)


@_command("speed")
def speed(model: Any, **keywords: Any) -> Report:
    """Measure a copy of a `torch.nn.Module`; or a model's file, which this runs."""
    return _run("speed", None, model, keywords, noun="model")


@with_keywords(JUDGING_OPTIONS, JUDGING_TERMS)
def load_report(path: Path, **keywords: Any) -> Report:
    """Open a saved JSON report, and compare or gate it again if the keywords say so."""
    saved = read_report(Source(os.fspath(path)))
    return Report(Finished(saved))._judged(keywords)


@with_keywords(COMPARING_OPTIONS, COMPARING_TERMS)
def compare(reports: Any, **keywords: Any) -> Report:
    """Rank models by their reports or report files, given as a list or as a dict by name.

    Reports with one name are joined, so that a model's quality meets its speed. In a dict, a name
    can have a list of reports.
    """
    from evalkit.pipeline.compare import compare_reports

    given = given_values(keywords, COMPARING_OPTIONS)
    return Report(compare_reports(named_reports(reports), comparison_plan(given)))
