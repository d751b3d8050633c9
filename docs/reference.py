"""The reference pages of options, metrics and warnings, written from their declarations."""

import re
from collections.abc import Mapping, Sequence
from itertools import groupby
from typing import NamedTuple

from docs.pages import page, table
from evalkit.analysis.agreement import metrics as agreement
from evalkit.analysis.metric import Metric
from evalkit.cli.program import ALL_COMMANDS, options_for
from evalkit.cli.signature import command_line_help, help_position
from evalkit.dataset.results import metrics as dataset
from evalkit.options.declaration import Option
from evalkit.tasks.anomaly import metrics as anomaly
from evalkit.tasks.anomaly.options import AnomalyOptions
from evalkit.tasks.base import HELP_TERMS
from evalkit.tasks.classification import metrics as classification
from evalkit.tasks.classification.options import ClassifyOptions
from evalkit.tasks.detection.results import metrics as detection
from evalkit.tasks.detection.settings.options import MatchingOptions
from evalkit.tasks.panoptic import metrics as panoptic
from evalkit.tasks.semantic.measures import catalog as semantic
from evalkit.tasks.semantic.options import SemanticOptions
from evalkit.tasks.speed import metrics as speed
from evalkit.warning_codes import ASKS, NOTES, READS, SUSPECT_NOTES

TERMS = HELP_TERMS | {
    "gate": "recall[*] >= 0.9",
    "samples": "examples or images",
    "devices": "cpu, cuda, cuda:N or, for speed, mps",
}
# What the help of an option shows as code: a quoted gate or metric, or else a flag.
CODE_IN_HELP = r"'([^' ]+ [<>]=[^']*|\w+\[\w+\])'|(--[a-z-]+)"


class OptionRow(NamedTuple):
    """An option as the page shows it. Rows sort in the order of the page."""

    position: int  # of its heading
    heading: str
    usage: str
    help: str


class MetricGroup(NamedTuple):
    """The metrics of one kind of task."""

    note: str  # what to know first
    overall: Sequence[Metric]
    per_class: Sequence[Metric]


def options_page() -> str:
    """Write options.md. An option that several commands describe alike has one row."""
    commands_by_row: dict[OptionRow, list[str]] = {}
    for command in ALL_COMMANDS:
        for option in options_for(command).values():
            if option.is_on_command_line:
                commands_by_row.setdefault(_option_row(option), []).append(command)
    sections = []
    for heading, rows in groupby(sorted(commands_by_row), key=lambda row: row.heading):
        cells = [(row.usage, _listed(commands_by_row[row]), row.help) for row in rows]
        sections += [f"## {heading}", table(("Option", "Commands", "What it does"), cells)]
    introduction = (
        "`evalkit COMMAND --help-all` shows one command's options. An option that cannot apply to "
        "your input is refused,\nnever ignored. In [Python](api.md) the options are keywords."
    )
    return page("Options", introduction, *sections)


def _option_row(option: Option) -> OptionRow:
    flags = ", ".join(option.flags or [option.flag])
    usage = f"{flags} {option.metavar}".strip()
    help_text = command_line_help(option, TERMS)
    help_text = re.sub(CODE_IN_HELP, lambda match: f"`{match[1] or match[2]}`", help_text)
    return OptionRow(help_position(option), option.heading, f"`{usage}`", help_text)


def _listed(commands: Sequence[str]) -> str:
    return "all" if len(commands) == len(ALL_COMMANDS) else ", ".join(commands)


def metric_groups() -> dict[str, MetricGroup]:
    """Return every metric that a report can hold, by the title of its section."""
    classify = ClassifyOptions()
    maps = SemanticOptions(per_case=True, per_object=True, boundary=True)
    protocols = [
        MatchingOptions(calibration=True, protocol=name) for name in (None, "lvis", "voc12")
    ]
    rejecting = AnomalyOptions(threshold=0.0)
    of_classifiers = []
    for kind in ("multiclass", "binary", "multilabel"):
        of_classifiers += classification.overall_metrics(kind, 1, classify)
    return {
        "Classification": MetricGroup(
            "The definitions are scikit-learn's; see [classify](classify.md#metrics). A rate such "
            "as `recall` is an overall metric\nonly in a binary task, where it is that of the "
            "positive class. `subset_accuracy` and `hamming_loss` are for multi-label tasks.",
            of_classifiers,
            classification.class_metrics(classify),
        ),
        "Boxes, masks and keypoints": MetricGroup(
            "The conventions are pycocotools'; see [detect](detect.md#metrics). Precision, recall, "
            "F1 and the counts are measured at `--conf`.\nThe names follow `--max-dets` and "
            "`--area-ranges`, and so the [protocol](protocols.md).",
            [metric for options in protocols for metric in detection.overall_metrics(options)],
            detection.class_metrics(protocols[0]),
        ),
        "Label maps": MetricGroup(
            "Pixels are counted over all images together. `boundary_iou` needs `--boundary`. The "
            "metrics of cases and surfaces\nneed [`--per-case`](segment.md#case-by-case), and are "
            "averaged over a class's cases and then over the classes.\nThose of objects "
            "need [`--per-object` or `--instance-ids`](segment.md#object-by-object). Overall, "
            "their rates are means over the classes, and their counts are sums.",
            semantic.overall_metrics(maps),
            semantic.class_metrics(maps),
        ),
        "Panoptic segments": MetricGroup(
            "The rules are [panopticapi's](protocols.md#panoptic).",
            panoptic.OVERALL,
            panoptic.PER_CLASS,
        ),
        "Anomaly maps": MetricGroup(
            "Each kind of defect is a class; see [anomaly](anomaly.md#metrics). The metrics of "
            "rejected images need `--threshold`.",
            anomaly.overall_metrics(rejecting),
            anomaly.kind_metrics(rejecting),
        ),
        "Agreement": MetricGroup(
            "These are the metrics of [diff](diff.md). `partner_iou` is for boxes and masks.",
            agreement.overall_metrics(has_partners=True),
            agreement.class_metrics(has_partners=True),
        ),
        "Data sets": MetricGroup(
            "These are the metrics of [data](data.md). One that could not be checked is null.",
            dataset.OVERALL,
            dataset.class_metrics(splits=[]),
        ),
        "Speed": MetricGroup(
            "[speed](speed.md#timing) says how these are measured.",
            [*speed.SIZE, *speed.SPEED, *speed.COMPILING],
            [],
        ),
    }


def metrics_page() -> str:
    """Write metrics.md."""
    sections = []
    for title, group in metric_groups().items():
        sections += [f"## {title}", group.note, _metric_table(group)]
    introduction = (
        "These names are used in the JSON report and in [gates](gates.md). Write an overall metric "
        "as `map`, and a class's as\n`ap[car]` or `ap[*]`. Rates are fractions from 0 to 1. An "
        "undefined value is `null`."
    )
    return page("Metrics", introduction, *sections)


def _metric_table(group: MetricGroup) -> str:
    names_by_level = {
        "overall": {metric.name for metric in group.overall},
        "class": {metric.name for metric in group.per_class},
    }
    metrics = {metric.name: metric for metric in [*group.overall, *group.per_class]}
    rows = []
    for name, metric in metrics.items():
        levels = [level for level, names in names_by_level.items() if name in names]
        rows.append((f"`{name}`", ", ".join(levels), metric.better or "", metric.meaning))
    return table(("Metric", "Level", "Better", "Meaning"), rows)


def warnings_page() -> str:
    """Write warnings.md."""
    # The backticks set the mark of a suspect note apart from its code, as in `code` `*`.
    notes = {f"{code}` `*": text for code, text in SUSPECT_NOTES.items()} | NOTES
    return page(
        "Warnings",
        "Under default settings, a number from evalkit is the number that you meant. So evalkit "
        "reads the input, asks about it,\nor only notes a fact. Each case has a code. Warnings go "
        "to standard error, and into the report's `warnings`.",
        "## Read",
        "The input has one sensible reading. evalkit takes it, and says so.",
        _code_table(READS),
        "## Ask",
        "The input has two readings, or contradicts itself. The run is refused with exit status "
        "2, or `InputError`, and the message\nnames the option that decides. An option that you "
        "give is never doubted. Where the evidence is weak, the warning is only a note.",
        "`--allow CODE` scores the input as it is written, and the report marks the warning "
        '`"suspect": true`. It can be set in the\n[configuration](gates.md#configuration). '
        "[Inputs](inputs.md#how-mistakes-are-found) says how the evidence is found.",
        _code_table(ASKS),
        "## Note",
        "The number is right. Some notes stop [a gate that they put in doubt]"
        "(gates.md#gates-that-cannot-be-judged). Those with a `*` may point to a mistake:\n"
        "`--strict` refuses them, and from Python they are also Python warnings.",
        _code_table(dict(sorted(notes.items()))),
    )


def _code_table(meanings: Mapping[str, str]) -> str:
    return table(("Code", "Meaning"), [(f"`{code}`", text) for code, text in meanings.items()])
