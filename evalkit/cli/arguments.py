"""From the text that was typed on the command line to options and inputs."""

import os
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from evalkit.analysis.gates.config import TaskConfig
from evalkit.cli.outputs import OutputOptions
from evalkit.errors import InputError, short_list
from evalkit.io.source import Source
from evalkit.options.declaration import (
    CLASSES,
    Option,
    build,
    declared_options,
    given_encoding,
    given_values,
    refuse_idle,
)
from evalkit.pipeline.job import SEVERAL, gather_inputs, gather_splits
from evalkit.tasks.base import Inputs


class ParsedOptions(NamedTuple):
    """The options that were given: those for the pipeline, and those for the output."""

    given: dict[str, Any]
    output: OutputOptions


def parse_options(values: Mapping[str, Any], options: Mapping[str, Option]) -> ParsedOptions:
    """Check the values that Typer has collected, and set those for the output apart."""
    values = dict(values)
    for keyword in sorted(values):
        if options[keyword].only_once:
            values[keyword] = only_value(values[keyword], options[keyword])
    given = given_values(values, options)
    output_options = declared_options([OutputOptions], {CLASSES})
    refuse_idle(given, output_options)
    output = build(OutputOptions, given)
    given = {keyword: value for keyword, value in given.items() if keyword not in output_options}
    return ParsedOptions(given, output)


def only_value(typed: Sequence[str] | None, option: Option) -> str | None:
    """Return the value of an option that takes only one, however often it was typed."""
    if not typed:
        return None
    distinct = list(dict.fromkeys(typed))
    if len(distinct) > 1:
        problem = f"{option.flag} takes one value, and has {short_list(distinct)}."
        raise InputError(problem, fix="Give it once, or run evalkit once for each.")
    return distinct[0]


def parse_inputs(
    given: Mapping[str, Any],
    config: TaskConfig,
    truth: str | None = None,
    preds: Sequence[str] | None = None,
    files: Sequence[str] = (),
    labels: str | None = None,
    splits: Sequence[str] = (),
) -> Inputs:
    """Make the inputs from the arguments of any command, and from any configured ground truth.

    TRUTH PREDS... come as `truth` and `preds`, and MODEL as `preds`. PREDS [LABELS] come as
    `files`, and `labels` is the value of --labels. DATASET... come as `splits`.
    """
    if splits:
        return gather_splits(splits, given)
    if files:
        return _inputs_with_preds_first(given, config, files, labels)
    if truth is None:
        return gather_inputs(None, list(preds or ()), given, noun="PREDS")
    paths = [truth, *(preds or ())]
    if "folds" in given and len(paths) > 1:  # TRUTH PREDS TRUTH PREDS...
        return gather_inputs(paths[::2], paths[1::2], given)
    if config.truth and not _begin_with_truth(paths, config.truth, given):
        return gather_inputs(config.truth, paths, given, noun="PREDS")
    if len(paths) == 1:
        fix = (
            "Give TRUTH and then PREDS, or set truth in the configuration. For diff, give "
            "REFERENCE and then OTHER."
        )
        raise InputError("the argument PREDS is missing.", fix=fix)
    return gather_inputs(truth, paths[1:], given, noun="PREDS")


def _begin_with_truth(paths: Sequence[str], configured: str, given: Mapping[str, Any]) -> bool:
    """Whether the first path is a ground truth, although the configuration names one."""
    first = Source(paths[0], given_encoding(given))
    if len(paths) == 1:
        return False
    if first.is_same(Source(configured)):
        return True
    if _is_list_with_scores(first):
        return False
    if not SEVERAL.intersection(given):
        return True
    if len(paths) == 2:  # one would be left, and several are needed
        return False
    raise InputError(
        f"this may be a ground truth or predictions, since the configuration has {configured}.",
        file=first.path,
        fix=f"Give {configured} first. For another ground truth, pass --config none.",
    )


def _is_list_with_scores(source: Source) -> bool:
    if not os.path.isfile(source.path):  # a look into a pipe would use it up
        return False
    return source.kind == "json" and source.head.startswith("[") and '"score"' in source.head


def _inputs_with_preds_first(
    given: Mapping[str, Any], config: TaskConfig, files: Sequence[str], labels: str | None
) -> Inputs:
    paths = [files[0], *filter(None, files[1:])]  # "$LABELS" is empty if the variable is unset
    if not labels and "folds" in given:  # PREDS LABELS PREDS LABELS...
        return gather_inputs(paths[1::2], paths[::2], given)
    if not labels and len(paths) == 2 and not SEVERAL.intersection(given):
        return gather_inputs(paths[1], paths[:1], given, noun="PREDS")
    labels = labels or config.truth
    if labels:
        return gather_inputs(labels, paths, given, noun="PREDS")._replace(truth_is_named=True)
    return gather_inputs(None, paths, given, noun="PREDS")
