"""From the text that was typed on the command line to options and inputs."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from evalkit.cli.outputs import OutputOptions
from evalkit.errors import InputError, short_list
from evalkit.options.declaration import (
    CLASSES,
    Option,
    build,
    declared_options,
    given_values,
    refuse_idle,
)
from evalkit.pipeline.job import SEVERAL, gather_inputs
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
            values[keyword] = _only_value(values[keyword], options[keyword])
    given = given_values(values, options)
    output_options = declared_options([OutputOptions], {CLASSES})
    refuse_idle(given, output_options)
    output = build(OutputOptions, given)
    given = {keyword: value for keyword, value in given.items() if keyword not in output_options}
    if output.errors_csv is not None:
        given["errors"] = True
    return ParsedOptions(given, output)


def _only_value(typed: Sequence[str] | None, option: Option) -> str | None:
    if not typed:
        return None
    distinct = list(dict.fromkeys(typed))
    if len(distinct) > 1:
        problem = f"{option.flag} takes one value, and has {short_list(distinct)}."
        raise InputError(problem, fix="Give it once, or run evalkit once for each.")
    return distinct[0]


def parse_inputs(
    given: Mapping[str, Any],
    truth: str | None = None,
    preds: Sequence[str] = (),
    files: Sequence[str] = (),
    labels: str | None = None,
) -> Inputs:
    """Make the inputs from the arguments of any command.

    TRUTH PREDS... come as `truth` and `preds`, and MODEL as `preds`. PREDS [LABELS] come as
    `files`, and `labels` is the value of --labels.
    """
    if files:
        return _inputs_with_preds_first(given, files, labels)
    if "folds" in given and truth:
        paths = [truth, *preds]  # TRUTH PREDS TRUTH PREDS...
        return gather_inputs(paths[::2], paths[1::2], given)
    return gather_inputs(truth, list(preds), given, noun="PREDS")


def _inputs_with_preds_first(
    given: Mapping[str, Any], files: Sequence[str], labels: str | None
) -> Inputs:
    paths = [files[0], *filter(None, files[1:])]  # "$LABELS" is empty if the variable is unset
    if labels:
        return gather_inputs(labels, paths, given, noun="PREDS")._replace(truth_is_named=True)
    if "folds" in given:  # PREDS LABELS PREDS LABELS...
        return gather_inputs(paths[1::2], paths[::2], given)
    if len(paths) == 2 and not SEVERAL.intersection(given):
        return gather_inputs(paths[1], paths[:1], given, noun="PREDS")
    return gather_inputs(None, paths, given, noun="PREDS")
